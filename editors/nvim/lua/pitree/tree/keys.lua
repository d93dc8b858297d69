--- What the keys of the tree window do.
local attempts = require("pitree.attempts")
local code_window = require("pitree.ui.code_window")
local commit = require("pitree.review.commit")
local dialog = require("pitree.ui.dialog")
local diff_tab = require("pitree.files.diff_tab")
local entry_edits = require("pitree.tree.entry_edits")
local hold = require("pitree.ui.hold")
local notices = require("pitree.ui.notices")
local operations = require("pitree.tree.operations")
local restore = require("pitree.files.restore")
local review = require("pitree.review")
local review_list = require("pitree.review.list")
local server = require("pitree.server")
local task = require("pitree.task")
local tree = require("pitree.tree")
local ui = require("pitree.ui")

local M = {}

local view = tree.view

---@param id string
---@param folded boolean
local function fold(id, folded)
  view().folded[id] = folded or nil
  tree.refresh(id)
end

---@param row pitree.Row A turn, or one of its steps.
---@param open boolean
local function open_turn(row, open)
  if row.turnId then
    tree.refresh(row.turnId)
    row = tree.row_at_cursor()
  end
  local unfolded = view().unfolded
  if row.turn and row.turn.hasPosition then
    unfolded[""], view().shut = open or nil, not open and row.id or nil
  end
  -- What was revealed stands for its turn among the unfolded.
  local also = view().also
  for _, step in pairs(view().rows) do
    if also and step.id == also and step.turnId == row.id then
      unfolded[also], view().also = nil, nil
    end
  end
  unfolded[row.id] = open or nil
  tree.refresh(row.id)
end

--- Changes which rows there are. The cursor keeps its entry, so that must have arrived first.
---@param change fun(view: pitree.TreeView, row: pitree.Row?)
---@return function
local function rearranging(change)
  return function()
    change(view(), view().total > 0 and tree.row_at_cursor() or nil)
    view().settling = true
    tree.refresh()
  end
end

local function search()
  local before = view().query
  local function apply(query)
    if view().cancel and view().query then
      view().cancel()
    end
    view().query = query ~= "" and query or nil
    tree.refresh()
  end
  local typing = vim.api.nvim_create_autocmd("CmdlineChanged", {
    callback = function()
      apply(vim.fn.getcmdline())
    end,
  })
  local ok, query = pcall(vim.fn.input, { prompt = "/", cancelreturn = before or "" })
  vim.api.nvim_del_autocmd(typing)
  apply(ok and query or before)
end

---@param panel table<string, function> The actions that concern the other windows.
---@return table<string, function>
function M.handlers(panel)
  ---@param act fun(session: pitree.Session, id: string): boolean
  ---@param field "id"|"target" Of the row. A prompt's `id` leads to the moment before it.
  local function leaving_for(act, field)
    return function()
      local row = tree.row_at_cursor()
      hold.during(function()
        local edit = act(view().session, row[field])
        tree.follow_move(row.id)
        if edit then
          panel.edit()
        end
      end)
    end
  end
  local function writing(method)
    return function()
      restore.request(view().session, method, { entryId = tree.row_at_cursor().target, ask = true })
    end
  end
  local function paging(direction)
    return function()
      tree.jump(vim.fn.line(".") + direction * (vim.api.nvim_win_get_height(0) - 2))
    end
  end
  local edits = entry_edits.context_handlers(function()
    return view().session, tree.row_at_cursor().target
  end)
  return vim.tbl_extend("force", panel, edits, {
    select = leaving_for(operations.select, "id"),
    continue = leaving_for(function(session, id)
      return operations.select(session, session:request("turn", { entryId = id }).leafId)
    end, "id"),
    fork = leaving_for(operations.fork, "target"),
    try = function()
      attempts.try_again(view().session, tree.row_at_cursor().id)
    end,
    page_up = paging(-1),
    page_down = paging(1),
    search = search,
    position = function()
      tree.refresh("")
    end,
    fold_or_up = function()
      local row, below, above =
        tree.row_at_cursor(), view().rows[vim.fn.line(".") + 1], view().rows[vim.fn.line(".") - 1]
      if row.turnId then
        tree.refresh(row.turnId)
      elseif row.turn and row.turn.open and row.turn.steps > 0 then
        open_turn(row, false)
      elseif row.segment.id ~= row.id then
        tree.jump(row.segment.start + 1)
      elseif below and below.parentId == row.id then
        fold(row.id, true)
      elseif above then
        tree.jump(above.segment.start + 1)
      end
    end,
    unfold_or_down = function()
      local row = tree.row_at_cursor()
      if row.folded then
        return fold(row.id, false)
      elseif row.turn and not row.turn.open and row.turn.steps > 0 then
        return open_turn(row, true)
      end
      tree.jump(row.segment["end"] + 1)
    end,
    fold = function()
      local row = tree.row_at_cursor()
      if (row.turn or row.turnId) and not row.folded then
        return open_turn(row, row.turn ~= nil and not row.turn.open)
      end
      fold(row.segment.id, not view().folded[row.segment.id])
    end,
    unfold_all = rearranging(function(shown)
      shown.folded, shown.turns = {}, false
    end),
    turns = rearranging(function(shown)
      shown.turns, shown.folded = not shown.turns, {}
    end),
    label = function()
      entry_edits.label(view().session, tree.row_at_cursor())
    end,
    label_times = function()
      view().label_times = not view().label_times
      tree.refresh()
    end,
    filter = rearranging(function(shown)
      local filters = server.lists.filters
      shown.filter, shown.folded, shown.also =
        filters[(vim.fn.index(filters, shown.filter) + 1) % #filters + 1], {}, nil
    end),
    hide = function()
      local row = tree.row_at_cursor()
      view().session:request("hide", { entryId = row.id, undo = row.hidden })
      view().also = nil
      tree.refresh(row.id)
    end,
    hidden = rearranging(function(shown)
      shown.hidden, shown.also = not shown.hidden, nil
    end),
    compact_before = function()
      operations.compact(view().session, { keepFrom = tree.row_at_cursor().target })
    end,
    compare = function()
      local first, id = view().marked, tree.row_at_cursor().target
      view().marked = not first and id or nil
      tree.refresh()
      if first then
        diff_tab.compare(view().session, first, first ~= id and id or nil)
      else
        notices.notify("Marked. Do the same on a second entry, or here for the position.")
      end
    end,
    diff = function()
      diff_tab.changes(view().session, tree.row_at_cursor().target)
    end,
    restore_files = writing("restore"),
    revert = writing("revert"),
    apply = writing("apply"),
    undo_last = function()
      review.go_back("undo", view().session)
    end,
    commit = function()
      commit.start(view().session)
    end,
    commit_turn = function()
      local range, entries = code_window.take_selection(), { tree.row_at_cursor().target }
      for line = range.first or 1, range.last or 0 do
        table.insert(entries, (view().rows[line] or task.fail("Select fewer rows.")).target)
      end
      commit.start(view().session, entries)
    end,
    omit = function()
      local row = tree.row_at_cursor()
      local question = "Leave this out of what the model sees?\n" .. ui.truncate(row.text, 200)
      if dialog.menu(question, { "Omit it", "Cancel" }, { start = 0 }) == 1 then
        view().session:request("editContext", { entryId = row.target })
      end
    end,
    review = function()
      review_list.open(view().session)
    end,
    keep_turn = function()
      review.decide(view().session, false, { entryId = tree.row_at_cursor().target })
    end,
    undo_turn = function()
      review.decide(view().session, true, { entryId = tree.row_at_cursor().target })
    end,
    redo = function()
      review.go_back("redo", view().session)
    end,
    yank = function()
      operations.yank(view().session:request("entry", { entryId = tree.row_at_cursor().target }).text)
      notices.notify("Yanked.")
    end,
    back = function()
      if not view().query and not view().marked then
        return
      end
      local turn = (view().rows[vim.fn.line(".")] or {}).turnId
      if turn and view().query then
        view().unfolded[turn] = true
      end
      if view().cancel then
        view().cancel()
      end
      view().query, view().marked = nil, nil
      tree.refresh()
    end,
  })
end

return M
