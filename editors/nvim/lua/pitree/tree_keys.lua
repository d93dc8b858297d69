--- What the keys of the tree window do.
local diff_tab = require("pitree.diff_tab")
local entry_edits = require("pitree.entry_edits")
local operations = require("pitree.operations")
local restore = require("pitree.restore")
local review = require("pitree.review")
local review_list = require("pitree.review_list")
local server = require("pitree.server")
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

local function search()
  local before = view().query
  local function apply(query)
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
  local function leaving_for(act)
    return function()
      local edit = act(view().session, tree.row_at_cursor().id)
      tree.refresh("")
      if edit then
        panel.edit()
      end
    end
  end
  local function paging(direction)
    return function()
      tree.jump(vim.fn.line(".") + direction * (vim.api.nvim_win_get_height(0) - 2))
    end
  end
  local edits = entry_edits.context_handlers(function()
    return view().session, tree.row_at_cursor().id
  end)
  return vim.tbl_extend("error", panel, edits, {
    select = leaving_for(operations.select),
    fork = leaving_for(operations.fork),
    page_up = paging(-1),
    page_down = paging(1),
    search = search,
    position = function()
      tree.refresh("")
    end,
    fold_or_up = function()
      local row, below, above =
        tree.row_at_cursor(), view().rows[vim.fn.line(".") + 1], view().rows[vim.fn.line(".") - 1]
      if row.segment.id ~= row.id then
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
      end
      tree.jump(row.segment["end"] + 1)
    end,
    fold = function()
      local id = tree.row_at_cursor().segment.id
      fold(id, not view().folded[id])
    end,
    unfold_all = function()
      view().folded = {}
      tree.refresh()
    end,
    label = function()
      entry_edits.label(view().session, tree.row_at_cursor())
    end,
    label_times = function()
      view().label_times = not view().label_times
      tree.refresh()
    end,
    filter = function()
      local filters = server.lists.filters
      view().filter, view().folded = filters[(vim.fn.index(filters, view().filter) + 1) % #filters + 1], {}
      tree.refresh()
    end,
    compare = function()
      local first, id = view().marked, tree.row_at_cursor().id
      view().marked = not first and id or nil
      tree.refresh()
      if first then
        diff_tab.compare(view().session, first, first ~= id and id or nil)
      else
        ui.notify("Marked. Do the same on a second entry, or here for the position.")
      end
    end,
    diff = function()
      diff_tab.changes(view().session, tree.row_at_cursor().id)
    end,
    restore_files = function()
      restore.files_after_asking(view().session, tree.row_at_cursor().id)
    end,
    undo_restore = function()
      restore.undo(view().session)
    end,
    review = function()
      review_list.open(view().session)
    end,
    keep_turn = function()
      review.decide(view().session, false, { entryId = tree.row_at_cursor().id })
    end,
    undo_turn = function()
      review.decide(view().session, true, { entryId = tree.row_at_cursor().id })
    end,
    redo = function()
      review.redo(view().session)
    end,
    yank = function()
      operations.yank(view().session:request("entry", { entryId = tree.row_at_cursor().id }).text)
      ui.notify("Yanked.")
    end,
    back = function()
      if not view().query and not view().marked then
        return panel.close()
      end
      view().query, view().marked = nil, nil
      tree.refresh()
    end,
  })
end

return M
