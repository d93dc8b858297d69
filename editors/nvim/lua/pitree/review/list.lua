--- A window that lists the files with pending changes, by turn or summed up.
local actions = require("pitree.actions")
local code_window = require("pitree.ui.code_window")
local commit = require("pitree.review.commit")
local panes = require("pitree.ui.pane")
local pending = require("pitree.review.pending")
local review = require("pitree.review")
local rows = require("pitree.tree.rows")
local sessions = require("pitree.sessions.session")
local status = require("pitree.sessions.status")
local task = require("pitree.task")
local ui = require("pitree.ui")

local M = {}

--- A line of the list: a turn, a file of a turn, or a file with the changes of all turns.
---@alias pitree.ReviewItem { entryId: string?, file: pitree.FileChange?, files: pitree.FileChange[]? }

local pane = panes.none()
---@type pitree.Session
local session
---@type pitree.ReviewItem[]
local items = {}
local by_turn = true

---@param shown pitree.Pending
---@return pitree.ReviewItem[], pitree.Chunk[][]
local function list(shown)
  local listed, lines = {}, {}
  for _, turn in ipairs(by_turn and shown.turns or { { files = shown.files } }) do
    if turn.entryId then
      table.insert(listed, { entryId = turn.entryId, files = turn.files })
      table.insert(lines, { { " you ", "PiTreeUser" }, { turn.title, "PiTreeTitle" } })
    end
    for _, file in ipairs(turn.files) do
      table.insert(listed, { entryId = turn.entryId, file = file })
      table.insert(lines, vim.list_extend({ { turn.entryId and "  " or "" } }, rows.file(file)))
    end
  end
  return listed, lines
end

---@return pitree.ReviewItem?
local function item_at_cursor()
  return items[vim.api.nvim_win_get_cursor(pane.window)[1]]
end

--- The cursor stays with its item, if that is still listed.
local function draw()
  local at, view = item_at_cursor(), vim.api.nvim_win_call(pane.window, vim.fn.winsaveview)
  local shown, lines = session.pending or { files = {}, turns = {} }, nil
  items, lines = list(shown)
  if #items == 0 then
    local hint = actions.hint("pending", { "commit", shown.canRedo and "redo" or nil })
    lines = { { { session.pending and " Nothing to review.  " .. hint or " Waiting for the server.", "PiTreeDim" } } }
  end
  ui.draw(pane.buffer, 0, -1, lines)
  for line, item in ipairs(items) do
    if at and item.entryId == at.entryId and (item.file or {}).path == (at.file or {}).path then
      view.lnum = line
    end
  end
  vim.api.nvim_win_call(pane.window, function()
    vim.fn.winrestview(view)
  end)
  local hint = actions.hint("pending", { "open", "diff", "keep", "undo", "help" })
  if #hint > vim.api.nvim_win_get_width(pane.window) / 2 then
    hint = actions.hint("pending", { "help" })
  end
  ui.winbar(pane.window, { { status.pending(session) or "Review", "PiTreeTitle" } }, hint)
end

---@return pitree.ReviewItem
local function chosen()
  return item_at_cursor() or task.fail("Nothing to review.")
end

---@param undo boolean
---@return function
local function deciding(undo)
  return function()
    local item = chosen()
    review.decide(session, undo, { entryId = item.entryId, paths = item.file and { item.file.path } })
  end
end

--- Goes to the item's first hunk. A file that is gone can be seen only in the diff.
local function open_item()
  local item = chosen()
  local file = item.file or item.files[1]
  local path = pending.absolute(session, file.path)
  if vim.fn.filereadable(path) == 0 and file.status == "deleted" then
    return review.diff(session, file.path)
  end
  code_window.open(path, 1)
  local buffer, window = vim.api.nvim_get_current_buf(), vim.api.nvim_get_current_win()
  local first = vim.iter(pending.hunks(session, buffer).hunks):find(function(hunk)
    return not item.entryId or hunk.entryId == item.entryId
  end)
  if first and vim.api.nvim_get_current_win() == window and vim.api.nvim_get_current_buf() == buffer then
    code_window.open(path, first.start + 1)
  end
end

local handlers = {
  open = open_item,
  diff = function()
    local item = chosen()
    review.diff(session, (item.file or item.files[1]).path)
  end,
  keep = deciding(false),
  undo = deciding(true),
  keep_all = function()
    review.decide(session, false, { all = true })
  end,
  commit = function()
    commit.start(session)
  end,
  undo_last = function()
    review.go_back("undo", session)
  end,
  redo = function()
    review.go_back("redo", session)
  end,
  group = function()
    by_turn = not by_turn
    draw()
  end,
  close = function()
    pane:close()
  end,
}

local function lay_out()
  pane, items = panes.under_code("review"), {}
  pane:bind("pending", handlers)
  pane:on("WinResized", draw, "*")
end

--- Opens the list, and goes there.
---@param wanted pitree.Session
function M.open(wanted)
  pending.fetch(wanted)
  session = wanted
  if not pane:is_in_this_tab() then
    pane:close()
    lay_out()
  end
  draw()
  vim.api.nvim_win_set_height(pane.window, math.max(3, math.min(#items, math.floor(vim.o.lines / 3))) + 1)
  vim.api.nvim_set_current_win(pane.window)
end

sessions.listen(function(changed, event)
  if not pane:is_open() then
    return
  elseif event.type == "switched" and changed.root == session.root then
    session = changed
    draw()
  elseif event.type == "pending" and changed == session then
    draw()
  end
end)

return M
