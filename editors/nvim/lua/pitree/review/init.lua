--- Keeping and undoing pending changes, and going from one to the next.
local buffer_text = require("pitree.server.buffer_text")
local buffers = require("pitree.server.buffers")
local code_window = require("pitree.ui.code_window")
local dialog = require("pitree.ui.dialog")
local diff_tab = require("pitree.files.diff_tab")
local pending = require("pitree.review.pending")
local restore = require("pitree.files.restore")
local task = require("pitree.task")
local ui = require("pitree.ui")
local workspace = require("pitree.sessions.workspace")

local M = {}

--- As for `pi/review`. Empty means the latest turn that changed files.
---@alias pitree.ReviewScope { entryId: string?, paths: string[]?, hunks: string[]?, all: boolean? }

--- Keys come faster than answers, and each must act on what the one before it has left.
local in_turn = task.one_at_a_time()

--- The session whose changes the current buffer shows, or else the one in use.
---@return pitree.Session
function M.session()
  return pending.of_buffer(vim.api.nvim_get_current_buf()) or workspace.get()
end

--- Shows the server's account of what it did.
---@param session pitree.Session
---@param method "review"|"redo"
---@param params table
local function send(session, method, params)
  local lend = (method == "redo" or params.undo) and buffers.lend_for_restore or buffers.show_unsaved_during
  local keys_before = ui.keys_typed()
  local ok, result = pcall(lend, session, method, params)
  ---@type pitree.Remedy?
  local revert = not ok and type(result) == "table" and result.data and result.data.remedy or nil
  if revert and ui.keys_typed() == keys_before then
    if dialog.menu(result.message, { revert.title, "Cancel" }, { start = 0 }) == 1 then
      restore.request(session, "revert", revert.params)
    end
  elseif ok then
    ui.notify(result.message .. (params.undo and " :PiTree redo brings it back." or ""))
  elseif task.kind(result) == "nothingToDo" or task.kind(result) == "conflict" then
    ui.notify(result.message, task.kind(result) == "conflict" and "warning" or "info")
  else
    error(result)
  end
  pending.fetch(session)
  if method == "review" and (ok or not params.undo) then
    session:emit({ type = "decided" })
  end
end

--- Keeps or undoes.
---@param session pitree.Session
---@param undo boolean
---@param scope pitree.ReviewScope
function M.decide(session, undo, scope)
  in_turn(function()
    send(session, "review", vim.tbl_extend("error", scope, { undo = undo }))
  end)
end

---@param session pitree.Session
function M.redo(session)
  in_turn(function()
    send(session, "redo", {})
  end)
end

--- The hunks on lines `first` to `last`, from 1. Lines that were only removed belong to the line below them, or,
--- if nothing else is there, to the line above.
---@param hunks pitree.Hunk[]
---@param first integer
---@param last integer
---@return pitree.Hunk[]
function M.hunks_on(hunks, first, last)
  local on, below = {}, {}
  for _, hunk in ipairs(hunks) do
    if hunk.start < last and math.max(hunk["end"], hunk.start + 1) >= first then
      table.insert(on, hunk)
    elseif hunk.start == last and hunk["end"] == last then
      table.insert(below, hunk)
    end
  end
  return #on > 0 and on or below
end

---@return integer
local function current_file()
  return buffer_text.is_file(0) and vim.api.nvim_get_current_buf() or task.fail("This buffer is no file.")
end

--- Keeps or undoes what `scope_of` makes of the hunks on some lines, or else at the cursor.
---@param undo boolean
---@param range pitree.CommandOptions
---@param scope_of fun(hunks: pitree.Hunk[]): pitree.ReviewScope
local function decide_here(undo, range, scope_of)
  in_turn(function()
    local buffer, line = current_file(), code_window.cursor_line()
    local session = M.session()
    local hunks = M.hunks_on(pending.hunks(session, buffer), range.first or line, range.last or line)
    if #hunks == 0 then
      return ui.notify("There is no pending change here.")
    end
    send(session, "review", vim.tbl_extend("error", scope_of(hunks), { undo = undo }))
  end)
end

---@param undo boolean
---@param range pitree.CommandOptions?
function M.decide_hunk(undo, range)
  decide_here(undo, range or {}, function(hunks)
    return { hunks = vim.tbl_map(function(hunk)
      return hunk.id
    end, hunks) }
  end)
end

--- For the turn that made the hunk at the cursor.
---@param undo boolean
function M.decide_turn(undo)
  decide_here(undo, {}, function(hunks)
    return { entryId = hunks[1].entryId }
  end)
end

---@param undo boolean
function M.decide_file(undo)
  in_turn(function()
    local path = buffer_text.path(current_file())
    send(M.session(), "review", { undo = undo, paths = { path } })
  end)
end

--- Goes to the next or the previous hunk, in this file or another.
---@param backwards boolean
function M.step(backwards)
  in_turn(function()
    local path, line = buffer_text.is_file(0) and buffer_text.path(0) or nil, code_window.cursor_line()
    local session = M.session()
    local params = { path = path, line = path and line - 1, backwards = backwards }
    local found = buffers.show_unsaved_during(session, "nextHunk", params)
    if not found.path then
      local has_others = session.pending and #session.pending.files > 0
      return ui.notify(
        has_others and "No change has a line to go to. :PiTree review lists them." or "Nothing to review."
      )
    end
    code_window.open(pending.absolute(session, found.path), found.line + 1)
    ui.notify(("Change %d of %d."):format(found.number, found.total))
  end)
end

--- A file with its pending changes undone, and as it is.
---@param session pitree.Session
---@param file pitree.FileChange
---@return pitree.FileTexts
local function texts_of(session, file)
  local path = pending.absolute(session, file.path)
  local buffer = buffers.find(vim.fn.resolve(path))
  local unsaved = buffer and vim.bo[buffer].modified and buffer_text.get(buffer) or nil
  local before = session:request("hunks", { path = path, text = unsaved, withBefore = true }).before
  local after = unsaved or buffer_text.read_file(path)
  if (after or ""):find("%z") or (not before and file.status ~= "added") then
    return { before = "Not shown as text.", after = "Not shown as text.", binary = true }
  end
  return { before = (file.status ~= "added" or before ~= "") and before or nil, after = after }
end

--- Opens all pending changes in a diff tab, at one of the files.
---@param session pitree.Session
---@param path string?
function M.diff(session, path)
  local files = session.pending and session.pending.files or {}
  if #files == 0 then
    return ui.notify("Nothing to review.")
  end
  diff_tab.open({
    session = session,
    changes = { title = "Pending changes", files = files, exact = true },
    sides = { { title = "Before" }, { title = "Now" } },
    start = path,
    read = function(file)
      return texts_of(session, file)
    end,
  })
end

return M
