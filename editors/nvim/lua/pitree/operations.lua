--- What the user can do to a session, with the questions that go with it. Keys and commands both end here.
local buffers = require("pitree.buffers")
local dialog = require("pitree.dialog")
local drafts = require("pitree.drafts")
local panes = require("pitree.pane")
local task = require("pitree.task")
local ui = require("pitree.ui")
local workspace = require("pitree.workspace")

local M = {}

--- For errors that have a way out: offers it, and returns the session to try again in.
---@param session pitree.Session
---@param failure pitree.Error
---@return pitree.Session
local function offer_remedy(session, failure)
  local kind = task.kind(failure)
  local fallback = kind == "noModel" and failure.data.fallback
  if fallback then
    dialog.confirm(failure.message, ("Switch to %s/%s"):format(fallback.provider, fallback.modelId))
    session.info = session:request("setModel", fallback)
    return session
  elseif kind == "wrongFolder" then
    dialog.confirm(failure.message, "Fork it here")
    return workspace.open(session.root, "forkTree", { session = session.info.session })
  elseif kind == "damaged" then
    dialog.confirm(failure.message, "Repair it")
    return workspace.open(session.root, "repair", { path = session.info.path })
  end
  error(failure)
end

--- Runs a prompt to its end. If it could not be recorded, its text goes back among the drafts.
--- Returns why the run failed, if it did.
---@param root string
---@param text string
---@param attachments table[]?
---@param watch fun(session: pitree.Session)? Called before each attempt.
---@return string?
function M.send(root, text, attachments, watch)
  local ok, answer = pcall(function()
    local session = workspace.get(root)
    drafts.hold(root, text)
    while true do
      local leaf = not session.info.running and (session.info.leafId or "") or nil
      if watch then
        watch(session)
      end
      local sent, result =
        pcall(buffers.lend_during, session, "prompt", { text = text, leafId = leaf, attachments = attachments })
      if sent then
        session.info.leafId = result.leafId
        return result
      end
      session = offer_remedy(session, result)
    end
  end)
  if not ok then
    drafts.give_back(root, text)
    error(answer)
  end
  return answer.errorMessage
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
  local moved = session:request("navigate", { entryId = id, summary = summary })
  session.info.leafId = moved.leafId
  drafts.offer(session.root, moved.editorText)
  return moved.editorText ~= nil
end

---@param session pitree.Session
---@param id string
---@return boolean
function M.fork(session, id)
  local info = session:request("fork", { entryId = id })
  workspace.activate(session.root, info)
  drafts.offer(session.root, info.editorText)
  ui.notify("Forked into a new session.")
  return info.editorText ~= nil
end

---@param session pitree.Session
---@param instructions string?
---@param asked boolean? The user has seen what it would do.
function M.compact(session, instructions, asked)
  local view = session:request("contextView")
  if view.compactable and not asked then
    dialog.confirm(view.compaction, "Compact")
  end
  ui.notify(session:request("compact", { instructions = instructions }).message)
end

--- The handlers that change what the model sees of the entry that `pick` gives.
---@param pick fun(): pitree.Session, string
---@return table<string, function>
function M.context_edits(pick)
  return {
    omit = function()
      local session, id = pick()
      session:request("editContext", { entryId = id })
    end,
    restore = function()
      local session, id = pick()
      session:request("editContext", { entryId = id, restore = true })
    end,
    replace = function()
      local session, id = pick()
      local entry = session:request("entry", { entryId = id })
      local text = dialog.edit("What the model sees instead", entry.replacement or entry.text) or task.cancel()
      local ok, failure = pcall(session.request, session, "editContext", { entryId = id, replacement = text })
      if not ok then
        vim.fn.setreg('"', text)
        task.fail(failure.message .. " Your text was yanked.")
      end
    end,
  }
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
  local exported, exists =
    task.catch("exists", session.request, session, "export", { path = path, overwrite = overwrite })
  if exists then
    dialog.confirm(exists, "Replace it")
    return M.export(session, path, true)
  end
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
