--- Keeping and undoing pending changes, and going from one to the next.
local buffer_text = require("pitree.server.buffer_text")
local buffers = require("pitree.server.buffers")
local code_window = require("pitree.ui.code_window")
local dialog = require("pitree.ui.dialog")
local diff_tab = require("pitree.files.diff_tab")
local hold = require("pitree.ui.hold")
local notices = require("pitree.ui.notices")
local pending = require("pitree.review.pending")
local restore = require("pitree.files.restore")
local task = require("pitree.task")
local ui = require("pitree.ui")
local workspace = require("pitree.sessions.workspace")

local M = {}

--- As for `pi/review`. Empty means the latest turn that changed files.
---@alias pitree.ReviewScope { entryId: string?, paths: string[]?, hunks: string[]?, all: boolean? }

--- The file that the user is looking at, in its buffer or in a diff.
---@class pitree.Sight
---@field session pitree.Session
---@field path string
---@field text string? Without it, as on disk.
---@field line integer From 1.
---@field tab pitree.DiffTab?

local in_turn = task.one_at_a_time()

--- Keys come faster than answers, and each must act on what the one before it has left.
---@param work function
local function holding_keys(work)
  hold.during(task.with(in_turn, work))
end

--- The session whose changes the current buffer shows, or else the one in use.
---@return pitree.Session
function M.session()
  local tab = diff_tab.current()
  return tab and tab.session or pending.of_buffer(vim.api.nvim_get_current_buf()) or workspace.get()
end

--- In a diff it is the right side.
---@return pitree.Sight
local function sight()
  local tab = diff_tab.current()
  if tab then
    local file = tab.shown and tab.shown.file or task.fail("Move to a file first.")
    local line = vim.api.nvim_win_get_cursor(tab.texts[2].window)[1]
    return { session = tab.session, path = file.path, text = (tab.file_texts or {}).after, line = line, tab = tab }
  end
  local buffer = buffer_text.is_file(0) and vim.api.nvim_get_current_buf() or task.fail("This buffer is no file.")
  local path, text, line = buffer_text.path(buffer), pending.text_of(buffer), code_window.cursor_line()
  return { session = M.session(), path = path, text = text, line = line }
end

---@param seen pitree.Sight
---@return pitree.Hunk[]
local function hunks_in(seen)
  return seen.session:request("hunks", { path = seen.path, text = seen.text }).hunks
end

--- Shows the server's account of what it did. Returns whether it has done all.
---@param session pitree.Session
---@param method "review"|"undo"|"redo"
---@param params table
---@return boolean
local function send(session, method, params)
  local lend = (method ~= "review" or params.undo) and buffers.lend_for_restore or buffers.show_unsaved_during
  local keys_before = notices.keys_typed()
  restore.expect_questions()
  local ok, result = pcall(lend, session, method, params)
  ---@type pitree.Remedy?
  local revert = not ok and type(result) == "table" and result.data and result.data.remedy or nil
  if revert and notices.keys_typed() == keys_before then
    if dialog.menu(result.message, { revert.title, "Cancel" }, { start = 0 }) == 1 then
      restore.request(session, "revert", revert.params)
    end
  elseif ok then
    notices.notify(result.message .. ((params.undo or method == "undo") and " :PiTree redo brings it back." or ""))
  elseif task.kind(result) == "nothingToDo" or task.kind(result) == "conflict" then
    notices.notify(result.message, task.kind(result) == "conflict" and "warning" or "info")
  else
    error(result)
  end
  pending.fetch(session)
  vim.iter(diff_tab.all()):each(diff_tab.refresh)
  if method == "review" and (ok or not params.undo) then
    session:emit({ type = "decided" })
  end
  return ok
end

--- Keeps or undoes.
---@param session pitree.Session
---@param undo boolean
---@param scope pitree.ReviewScope
function M.decide(session, undo, scope)
  holding_keys(task.with(send, session, "review", vim.tbl_extend("error", scope, { undo = undo })))
end

--- Takes back the last thing that was done to the files, or the last undo.
---@param method "undo"|"redo"
---@param session pitree.Session?
function M.go_back(method, session)
  holding_keys(function()
    send(session or M.session(), method, {})
  end)
end

--- To the first pending change from a line on, in a diff's file or those after it.
---@param seen pitree.Sight
---@param line integer From 0.
local function go_on_in_diff(seen, line)
  local tab = diff_tab.current()
  local function is_pending(file)
    return vim.iter(seen.session.pending.files):any(function(other)
      return other.path == file.path
    end)
  end
  local files = tab and seen.session.pending and vim.tbl_filter(is_pending, tab.changes.files) or {}
  local function goes_to(file, from)
    diff_tab.go_to(tab --[[@as pitree.DiffTab]], file.path)
    local hunk = vim.iter(hunks_in(sight())):find(function(it)
      return it.start >= from
    end)
    diff_tab.go_to(tab --[[@as pitree.DiffTab]], file.path, hunk and hunk.start + 1)
    return hunk ~= nil
  end
  for _, file in ipairs(files) do
    if file.path >= seen.path and goes_to(file, file.path == seen.path and line or 0) then
      return
    end
  end
  if files[1] then
    goes_to(files[1], 0)
  end
end

--- Returns where it has gone, if anywhere.
---@param session pitree.Session
---@param params table As for `pi/nextHunk`.
---@return pitree.NextHunk?
local function go_to_next(session, params)
  local keys = notices.keys_typed()
  local found = buffers.show_unsaved_during(session, "nextHunk", params)
  if found.path and (not params.inclusive or notices.keys_typed() == keys) then
    code_window.open(pending.absolute(session, found.path), found.line + 1)
    return found
  end
end

--- Keeps or undoes the hunks on some lines, or else at the cursor, and goes on to the next.
---@param undo boolean
---@param range pitree.CommandOptions
function M.decide_hunk(undo, range)
  local tab = diff_tab.current()
  if tab and tab.list:has_focus() then
    return M.decide_file(undo)
  end
  range = tab and tab.texts[1]:has_focus() and {} or range
  holding_keys(function()
    local seen, keys = sight(), notices.keys_typed()
    local hunks = code_window.hunks_on(hunks_in(seen), range.first or seen.line, range.last or seen.line)
    if #hunks == 0 then
      return notices.notify("There is no pending change here.")
    end
    local ids = vim.tbl_map(function(hunk)
      return hunk.id
    end, hunks)
    if not send(seen.session, "review", { hunks = ids, undo = undo }) or notices.keys_typed() ~= keys then
      return
    elseif seen.tab then
      return go_on_in_diff(seen, hunks[1].start)
    end
    go_to_next(seen.session, { path = seen.path, line = hunks[1].start, inclusive = true })
  end)
end

--- For the turn that made the hunk at the cursor.
---@param undo boolean
function M.decide_turn(undo)
  holding_keys(function()
    local seen = sight()
    local hunk = code_window.hunks_on(hunks_in(seen), seen.line, seen.line)[1]
    if not hunk then
      return notices.notify("There is no pending change here.")
    end
    send(seen.session, "review", { entryId = hunk.entryId, undo = undo })
  end)
end

--- For the turn of an inline answer, or else of the change nearest to the cursor. Files out of sight are asked about.
---@param undo boolean
---@param session pitree.Session?
---@param turn string?
function M.decide_in_sight(undo, session, turn)
  holding_keys(function()
    if not session then
      local seen = sight()
      local hunks = hunks_in(seen)
      table.sort(hunks, function(a, b)
        local function distance(hunk)
          return math.max(hunk.start + 1 - seen.line, seen.line - hunk["end"])
        end
        return distance(a) < distance(b)
      end)
      if not hunks[1] then
        return notices.notify("No change is pending in this file.")
      end
      session, turn = seen.session, hunks[1].entryId
    end
    pending.fetch(session)
    local shown, others = {}, {}
    for _, listed in ipairs(session.pending and session.pending.turns or {}) do
      for _, file in ipairs(listed.entryId == turn and listed.files or {}) do
        local buffer = buffers.find(vim.fn.resolve(pending.absolute(session, file.path)))
        table.insert(buffer and vim.fn.bufwinid(buffer) ~= -1 and shown or others, file.path)
      end
    end
    local params = { entryId = turn, undo = undo }
    if #others > 0 then
      local verb = undo and "Undo" or "Keep"
      local question = "That turn also changed what is not on screen:\n" .. ui.truncate(table.concat(others, ", "), 500)
      local options = { verb .. " the whole turn", #shown > 0 and verb .. " only what is on screen" or nil }
      params.paths = (dialog.menu(question, options, { start = 0 }) or task.cancel()) == 2 and shown or nil
    end
    send(session, "review", params)
  end)
end

---@param undo boolean
function M.decide_file(undo)
  holding_keys(function()
    local seen = sight()
    send(seen.session, "review", { undo = undo, paths = { seen.path } })
  end)
end

--- Goes to the next or the previous hunk, in this file or another.
---@param backwards boolean
function M.step(backwards)
  holding_keys(function()
    local tab = diff_tab.current()
    if tab then
      return diff_tab.step(tab, backwards)
    end
    local path, line = buffer_text.is_file(0) and buffer_text.path(0) or nil, code_window.cursor_line()
    local session = M.session()
    local found = go_to_next(session, { path = path, line = path and line - 1, backwards = backwards })
    if found then
      return notices.notify(("Change %d of %d."):format(found.number, found.total))
    end
    local has_others = session.pending and #session.pending.files > 0
    notices.notify(has_others and "No change has a line to go to. :PiTree review lists them." or "Nothing to review.")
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
    return { before = "Not shown as text.", after = "Not shown as text.", binary = true, hunks = {} }
  end
  return { before = (file.status ~= "added" or before ~= "") and before or nil, after = after, hunks = {} }
end

--- Opens all pending changes in a diff tab, at one of the files.
---@param session pitree.Session
---@param path string?
function M.diff(session, path)
  local function files()
    return session.pending and session.pending.files or {}
  end
  if #files() == 0 then
    return notices.notify("Nothing to review.")
  end
  diff_tab.open({
    session = session,
    changes = { title = "Pending changes", files = files(), exact = true },
    list_again = files,
    sides = { { title = "Before" }, { title = "Now" } },
    start = path,
    read = function(file)
      return texts_of(session, file)
    end,
  })
end

return M
