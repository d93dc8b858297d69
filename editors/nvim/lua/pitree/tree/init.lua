--- The tree window. It has a line for every row, but only those near the screen are fetched and drawn.
local actions = require("pitree.actions")
local config = require("pitree.config")
local conversation = require("pitree.conversation")
local notices = require("pitree.ui.notices")
local panes = require("pitree.ui.pane")
local rows = require("pitree.tree.rows")
local sessions = require("pitree.sessions.session")
local status = require("pitree.sessions.status")
local task = require("pitree.task")
local ui = require("pitree.ui")

local M = {}

local MARGIN = 100
--- How long a key may hold Neovim while its row is on the way.
local HOLD_MS = 1000

---@class pitree.TreeView
---@field session pitree.Session
---@field filter string?
---@field query string?
---@field turns boolean One row for each turn.
---@field unfolded table<string, boolean> The turns whose steps are shown, each by an entry; "" is the position's.
---@field shut string? The position's turn, if the user has folded it.
---@field folded table<string, boolean> The rows whose branches are hidden.
---@field label_times boolean?
---@field marked string? The first entry of a comparison.
---@field rows table<integer, pitree.Row> By line.
---@field first integer The lines that are drawn, from 0.
---@field last integer
---@field total integer
---@field stale boolean The rows may have moved.
---@field settling boolean? The row at the cursor is about to change, so keys wait.
---@field target string? The entry that the cursor is to go to; "" is the position.
---@field target_from integer? The line that the cursor was on when `target` was asked for.
---@field place { id: string, line: integer }? The entry that the cursor stands for, hidden or not, until it moves.
---@field hidden boolean? Hidden branches are shown.
---@field also string? An entry that is shown whatever the filter.
---@field width integer? What the rows were fitted to.
---@field cancel function? Ends the request that is under way.

local pane = panes.none()
---@type pitree.TreeView
local view

---@return integer
local function cursor_line()
  return vim.api.nvim_win_get_cursor(pane.window)[1]
end

local function draw_bar()
  local notes = { view.filter ~= "default" and view.filter or nil }
  notes[#notes + 1] = view.session.info.filesAt and "▣ files elsewhere"
  local hidden = view.session.info.hiddenBranches
  notes[#notes + 1] = hidden > 0 and hidden .. " hidden" or nil
  notes[#notes + 1] = view.query and "/" .. view.query
  notes[#notes + 1] = view.total > 0 and ("%d/%d"):format(cursor_line(), view.total) or nil
  local waiting = { view.session:question() and "Waiting for you · " or "", "PiTreeQuestion" }
  ui.winbar(pane.window, { waiting, { view.session.info.title, "PiTreeTitle" } }, table.concat(notes, " · "))
  local pending = status.pending(view.session)
  local hint = pending and pending .. "  " .. actions.hint("tree", { "review", "help" })
  local line = status.elsewhere(view.session) or { hint or actions.hint("tree", { "select", "write", "help" }) }
  local group = line[2] and ("%%#%s#"):format(line[2]) or ""
  vim.wo[pane.window][0].statusline = group .. " " .. ui.escape_percent(line[1])
end

local function follow_cursor()
  local row = view.rows[cursor_line()]
  if row and pane:has_focus() then
    conversation.preview(not rows.is_position(row) and row.id or nil, view.query)
  end
  if view.place and view.place.line ~= cursor_line() then
    view.place = nil
  end
  vim.api.nvim_win_call(pane.window, function()
    -- Neovim shows no virtual line above the first unless it is told to.
    if vim.fn.line("w0") == 1 and vim.fn.winline() < vim.fn.winheight(0) and vim.tbl_get(view.rows, 1, "turn") then
      vim.fn.winrestview({ topfill = 1 })
    end
  end)
  draw_bar()
end

---@param page { rows: pitree.Row[], offset: integer, total: integer, filter: string }
local function draw(page)
  local function blank(count)
    return vim.fn["repeat"]({ "" }, count)
  end
  local count, lines = vim.api.nvim_buf_line_count(pane.buffer), {}
  local saved = vim.api.nvim_win_call(pane.window, vim.fn.winsaveview)
  ui.set_lines(pane.buffer, view.first, view.last, blank(view.last - view.first))
  ui.set_lines(pane.buffer, math.min(count, page.total), count, blank(math.max(0, page.total - count)))
  view.rows, view.total, view.filter = {}, page.total, view.filter or page.filter
  view.width = vim.api.nvim_win_get_width(pane.window)
  for at, row in ipairs(page.rows) do
    view.rows[page.offset + at] = row
    lines[at] = rows.tree(row, view.label_times == true, view.marked == row.target, view.width)
  end
  if page.total == 0 then
    local empty = view.session.info.stats.totalMessages > 0 and " No rows match." or " Nothing here yet."
    lines = { { { empty .. "  " .. actions.hint("tree", { "write" }), "PiTreeDim" } } }
  end
  view.first, view.last = page.offset, page.offset + #lines
  ui.draw(pane.buffer, view.first, view.last, lines)
  vim.api.nvim_win_call(pane.window, function()
    vim.fn.winrestview(saved)
  end)
end

--- Fetches the rows around the cursor. If rows may have moved, the cursor stays with its entry.
local update
update = task.coalesced(function()
  if not pane:is_open() then
    return
  end
  local drawn_in = pane
  local asked, from, height = view, cursor_line(), vim.api.nvim_win_get_height(pane.window)
  local params = {
    filter = asked.filter,
    query = asked.query,
    also = asked.also,
    hidden = asked.hidden,
    turns = asked.turns,
    unfolded = vim.tbl_keys(asked.unfolded),
    folded = vim.tbl_keys(asked.folded),
    limit = 2 * (height + MARGIN),
  }
  local row, target = asked.rows[from], asked.target
  if target or (asked.stale and row) then
    local place = asked.place and asked.place.line == from and asked.place.id or row and row.id
    params.around = target or (place == row.id and rows.is_position(row) and "" or place)
  else
    params.offset = math.max(0, from - height - MARGIN)
  end
  asked.stale, asked.target, asked.target_from = false, nil, nil
  local ok, page = pcall(asked.session.request, asked.session, "tree", params, function(cancel)
    asked.cancel = cancel
  end)
  asked.cancel, asked.settling = nil, asked.settling and asked.stale
  if not drawn_in:is_open() or view ~= asked then
    return
  elseif not ok then
    -- A pattern is often invalid while it is being typed.
    return task.kind(page) == "invalidParams" and ui.winbar(pane.window, { { page.message, "PiTreeFailed" } })
      or task.report(page)
  end
  if row and asked.target_from and asked.target_from ~= cursor_line() then
    -- A jump has waited behind this request, and the user has gone elsewhere since.
    asked.target, asked.target_from = nil, nil
  end
  local moved, above = cursor_line() - from, from - vim.fn.line("w0", pane.window)
  if moved ~= 0 and target and row and row.id ~= target then
    -- The user has gone elsewhere meanwhile, and stays there.
    asked.settling = true
    return M.refresh()
  end
  draw(page)
  if params.around then
    moved = target and not row and 0 or moved
    local to = math.max(1, math.min(page.total, (page.index or 0) + 1 + moved))
    local top = math.max(1, math.min(to - (target and math.floor(height / 2) or above), page.total - height + 2))
    local visible = to >= vim.fn.line("w0", pane.window)
      and to <= vim.fn.line("w$", pane.window)
      and page.total >= height
    vim.api.nvim_win_call(pane.window, function()
      vim.fn.winrestview({ lnum = to, topline = not (visible and (target or params.around == "")) and top or nil })
    end)
    asked.place = moved == 0 and not asked.query and { id = params.around, line = to } or nil
  end
  for _, drawn in ipairs(asked.shut and page.rows or {}) do
    if drawn.turn and drawn.turn.hasPosition and drawn.id ~= asked.shut then
      asked.shut, asked.unfolded[""] = nil, true
      M.refresh()
    end
  end
  follow_cursor()
  if vim.fn.mode() == "c" then
    vim.cmd.redraw()
  end
end)

---@param target string?
function M.refresh(target)
  view.stale = true
  if target then
    view.target, view.target_from, view.settling = target, pane:is_open() and cursor_line() or nil, true
  end
  update()
end

--- Goes to the position after a move from the row `id`, unless the user has gone to another row meanwhile.
---@param id string
function M.follow_move(id)
  local row = pane:is_open() and view.rows[cursor_line()]
  local has_left = row and row.id ~= id and not rows.is_position(row) and vim.tbl_get(view, "place", "id") ~= id
  M.refresh(not has_left and "" or nil)
end

local function on_scroll()
  local near = math.max(0, vim.fn.line("w0", pane.window) - MARGIN / 2) < view.first
    or math.min(view.total, vim.fn.line("w$", pane.window) + MARGIN / 2) > view.last
  if near or view.width ~= vim.api.nvim_win_get_width(pane.window) then
    update()
  end
  follow_cursor()
end

--- The row under the cursor, once it has arrived.
---@return pitree.Row
function M.row_at_cursor()
  local function has_arrived()
    return not pane:is_open()
      or view.total == 0
      or view.session.disconnected == true
      or (not view.settling and view.rows[cursor_line()] ~= nil)
  end
  if not has_arrived() then
    update()
    -- Holds the keys that follow, which may be meant for what this one opens.
    vim.wait(HOLD_MS, has_arrived, 1)
  end
  local keys = notices.keys_typed()
  while not has_arrived() do
    update()
    task.sleep(5)
    -- The key was not meant for a row that the user has gone to since.
    if notices.keys_typed() ~= keys then
      task.cancel()
    end
  end
  return pane:is_open() and view.rows[cursor_line()] or task.cancel()
end

--- What the row under the cursor stands for, if the user is in the tree.
---@return string?
function M.entry()
  return pane:has_focus() and view.total > 0 and M.row_at_cursor().target or nil
end

---@param id string "" is the position.
function M.reveal(id)
  if view.also then
    view.unfolded[view.also] = nil
  end
  view.query, view.folded, view.also, view.unfolded[id] = nil, {}, id ~= "" and id or nil, true
  M.refresh(id)
end

---@param to integer
function M.jump(to)
  vim.api.nvim_win_set_cursor(pane.window, { math.max(1, math.min(to, view.total)), 0 })
end

---@return pitree.TreeView
function M.view()
  return view
end

---@param into pitree.Pane
function M.attach(into)
  pane = into
  ui.set_options(
    pane.window,
    { wrap = false, cursorline = true, winfixheight = true, scrolloff = 2, sidescrolloff = 0 }
  )
  ui.set_options(pane.window, { list = true, listchars = "extends:…,precedes:…" })
  pane:on({ "CursorMoved", "WinEnter" }, on_scroll)
  pane:on("WinScrolled", on_scroll, "*")
end

--- The same file keeps its filter, folds and cursor, also through a restart of the server.
---@param session pitree.Session
function M.show(session)
  if not (view and view.session == session) then
    local turns = not view and config.get().view == "turns" or view and view.turns
    view = {
      session = session,
      turns = turns,
      unfolded = { [""] = true },
      folded = {},
      rows = {},
      first = 0,
      last = 0,
      total = 0,
      stale = true,
    }
  end
  if vim.api.nvim_buf_line_count(pane.buffer) ~= view.total or view.total <= 1 then
    ui.set_lines(pane.buffer, 0, -1, {})
    view.first, view.last, view.target, view.target_from, view.settling = 0, 0, "", nil, true
  end
  M.refresh()
end

sessions.listen(function(session, event)
  if not pane:is_open() or not view then
    return
  elseif session == view.session and event.changed and event.changed.tree then
    M.refresh()
  elseif event.type == "changed" or event.type == "disconnected" or event.type == "pending" then
    draw_bar()
  end
end)

return M
