--- What the user can do to a session, with the questions that go with it. Keys and commands both end here.
local buffers = require("pitree.buffers")
local dialog = require("pitree.dialog")
local drafts = require("pitree.drafts")
local panes = require("pitree.pane")
local remedy = require("pitree.remedy")
local ui = require("pitree.ui")
local unsaved = require("pitree.unsaved")
local workspace = require("pitree.workspace")

local M = {}

--- Gives the result of `work`. If a remedy leads to a copy of the session, that is shown and the work is done there.
---@param session pitree.Session
---@param work fun(session: pitree.Session): any
---@return any
local function with_remedy(session, work)
  return remedy.attempt(function()
    return work(session)
  end, function(info)
    session = workspace.show(info)
  end)
end

--- Runs a draft as a prompt, to its end. If it could not be recorded, it goes back among the drafts.
--- Returns why the run failed, if it did.
---@param session pitree.Session
---@param draft pitree.Draft
---@param attachments table[]?
---@param before_attempt fun(session: pitree.Session)?
---@return string?
function M.send(session, draft, attachments, before_attempt)
  return with_remedy(session, function(target)
    if before_attempt then
      before_attempt(target)
    end
    drafts.mark_sent(target, draft)
    local sent, result = pcall(buffers.lend_during, target, "prompt", {
      text = vim.trim(draft.text),
      draftId = draft.id,
      leafId = not target.info.running and (target.info.leafId or "") or nil,
      attachments = attachments,
    })
    if not sent then
      drafts.give_back(target, draft)
      error(result)
    end
    unsaved.drop(draft.id)
    target.info.leafId = result.leafId
    return result.errorMessage
  end)
end

--- Returns whether a prompt came back for editing.
---@param session pitree.Session
---@param id string
---@return boolean
function M.select(session, id)
  local summary
  if session:request("departure", { entryId = id }).offerSummary then
    local options = { "No summary", "Summarise it", "Summarise it with instructions" }
    local choice = dialog.choose("You are leaving a branch. Bring a summary of it along?", options)
    summary = choice == 2 and vim.empty_dict() or choice == 3 and { instructions = ui.input("Instructions") } or nil
  end
  unsaved.flush(session)
  local moved = session:request("navigate", { entryId = id, summary = summary })
  session.info.leafId = moved.leafId
  return moved.editorText ~= nil
end

---@param session pitree.Session
---@param id string
---@return boolean
function M.fork(session, id)
  local has_prompt = false
  workspace.switch(session.root, function()
    unsaved.flush(session)
    local info = session:request("fork", { entryId = id })
    has_prompt = info.editorText ~= nil
    return info
  end)
  ui.notify("Forked into a new session.")
  return has_prompt
end

---@param session pitree.Session
---@param instructions string?
---@param asked boolean? The user has seen what it would do.
function M.compact(session, instructions, asked)
  local view = session:request("contextView")
  if view.compactable and not asked then
    dialog.confirm(view.compaction, "Compact")
  end
  local compacted = with_remedy(session, function(target)
    return target:request("compact", { instructions = instructions })
  end)
  ui.notify(compacted.message)
end

--- Opens two branches in a diff, in a tab of their own.
---@param session pitree.Session
---@param left string
---@param right string?
function M.compare(session, left, right)
  local comparison = session:request("compare", { leftId = left, rightId = right })
  local sides = {}
  local function close()
    for _, pane in ipairs(sides) do
      pane:close()
    end
  end
  for at, side in ipairs({ comparison.left, comparison.right }) do
    local buffer = ui.scratch("pitree-compare")
    ui.set_lines(buffer, 0, -1, vim.split(vim.trim(side.markdown), "\n"))
    ui.as_markdown(buffer)
    ui.name_buffer(buffer, at == 1 and "A" or "B")
    vim.cmd((at == 1 and "tab sbuffer " or "rightbelow vertical sbuffer ") .. buffer)
    vim.cmd.diffthis()
    ui.set_options(0, { wrap = true, linebreak = true, foldenable = false, foldcolumn = "0", cursorline = false })
    ui.winbar(0, { { side.title, "PiTreeTitle" } }, "q close")
    sides[at] = panes.new(vim.api.nvim_get_current_win())
    vim.keymap.set("n", "q", close, { buffer = buffer, nowait = true })
  end
end

---@param session pitree.Session
---@param path string?
---@param overwrite boolean?
function M.export(session, path, overwrite)
  local exported = with_remedy(session, function(target)
    return target:request("export", { path = path, overwrite = overwrite })
  end)
  ui.notify(exported.message)
end

--- Into the register that a yank would use.
---@param text string
function M.yank(text)
  vim.fn.setreg('"', text)
  if vim.v.register ~= '"' then
    vim.fn.setreg(vim.v.register, text)
  end
end

return M
