--- A prompt that is sent from a code buffer, with the place that the user is at.
local buffer_text = require("pitree.server.buffer_text")
local code_window = require("pitree.ui.code_window")
local drafts = require("pitree.prompt.drafts")
local inline = require("pitree.inline")
local operations = require("pitree.tree.operations")
local task = require("pitree.task")
local ui = require("pitree.ui")
local workspace = require("pitree.sessions.workspace")

local M = {}

--- The current buffer's lines `first` to `last`, or else the cursor's place, as an attachment.
---@param first integer?
---@param last integer?
---@return table
local function attachment(first, last)
  local start = { line = (first or code_window.cursor_line()) - 1, character = 0 }
  local diagnostics = vim.tbl_map(function(found)
    local at = { line = found.lnum, character = 0 }
    return { range = { start = at, ["end"] = at }, message = found.message, severity = found.severity }
  end, vim.diagnostic.get(0))
  local range = { start = start, ["end"] = last and { line = last, character = 0 } or start }
  return { uri = vim.uri_from_bufnr(0), range = range, diagnostics = diagnostics }
end

---@param root string
---@param draft pitree.Draft
---@param place "inline"|"aside"
local function save(root, draft, place)
  drafts.save(workspace.shown(root), { id = draft.id, text = draft.text, place = place }, root)
end

--- Reads the draft's text from the user. Dismissing the input ends the flow, and sets aside what was typed.
---@param root string
---@param draft pitree.Draft
local function read(root, draft)
  local opening = false
  local text = ui.read_line("Ask Pi", nil, function(typed)
    draft.text = typed
    save(root, draft, "inline")
    if not opening then
      -- Only a session can keep the text. Opening it first would send the first keys to the code buffer.
      opening = true
      task.run(pcall, workspace.get, root)
    end
  end)
  if not text and draft.text ~= "" then
    save(root, draft, "aside")
  end
  draft.text = text or task.cancel()
end

--- Runs a prompt, and shows its answer under line `last`, or else under the cursor.
---@param text string? Default: the user is asked for it.
---@param first integer?
---@param last integer?
function M.send(text, first, last)
  local root, buffer, line = workspace.root(), vim.api.nvim_get_current_buf(), last or code_window.cursor_line()
  local attachments = buffer_text.is_file(buffer) and { attachment(first, last) } or nil
  local draft = { id = drafts.new_id(), text = text or "" }
  if not text then
    read(root, draft)
  end
  save(root, draft, "inline")
  local opened, session = pcall(workspace.get, root)
  if not opened then
    save(root, draft, "aside")
    error(session)
  end
  local finish = function(_) end
  local ok, result = pcall(
    operations.send,
    session,
    draft,
    { method = "prompt", attachments = attachments },
    function(target)
      if vim.api.nvim_buf_is_loaded(buffer) and not vim.startswith(vim.bo[buffer].filetype, "pitree") then
        finish = inline.begin(target, draft.id, buffer, line)
      end
    end
  )
  finish(ok and result or nil)
  if not ok then
    error(result)
  end
end

return M
