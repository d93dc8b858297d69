--- Marks the words of the prompt that attach something, and says why one cannot be sent.
local box = require("pitree.prompt.box")
local panes = require("pitree.ui.pane")
local sessions = require("pitree.sessions.session")
local task = require("pitree.task")

local M = {}

local marks = vim.api.nvim_create_namespace("pitree.attached")

local pane = panes.none()
---@type pitree.Session, function
local session, on_drawn
---@type pitree.AttachedItem[]
local items = {}

--- The row and the column of its words, from 0.
---@param item pitree.AttachedItem
---@return integer?, integer?
local function place_of(item)
  for row, line in ipairs(vim.api.nvim_buf_get_lines(pane.buffer, 0, -1, false)) do
    local column = line:find(item.mark, 1, true)
    if column then
      return row - 1, column - 1
    end
  end
end

local function draw()
  vim.api.nvim_buf_clear_namespace(pane.buffer, marks, 0, -1)
  for _, item in ipairs(items) do
    local row, column = place_of(item)
    if row and column then
      vim.api.nvim_buf_set_extmark(pane.buffer, marks, row, column, {
        end_col = column + #item.mark,
        hl_group = item.problem and "PiTreeFailed" or "PiTreeFiles",
        virt_lines = item.problem and { { { item.problem, "PiTreeFailed" } } } or nil,
      })
    end
  end
  on_drawn()
end

local refresh = task.coalesced(function()
  task.sleep(50)
  if not pane:is_open() then
    return
  end
  local asked, text = session, box.text(session)
  local ok, found = true, { items = {} }
  if text ~= "" then
    ok, found = pcall(asked.request, asked, "attached", { text = text })
  end
  if ok and pane:is_open() and asked == session and #items + #found.items > 0 then
    items = found.items
    draw()
  end
end)

---@return integer
function M.count()
  return #items
end

--- Deletes the words of the attachment under the cursor, or else of the last.
function M.remove()
  local cursor, chosen = vim.api.nvim_win_get_cursor(pane.window), nil
  for _, item in ipairs(items) do
    local row, column = place_of(item)
    chosen = row and { row, column, row, column + #item.mark } or chosen
    if row == cursor[1] - 1 and cursor[2] >= column and cursor[2] < column + #item.mark then
      break
    end
  end
  chosen = chosen or task.fail("Nothing is attached.")
  vim.api.nvim_buf_set_text(pane.buffer, chosen[1], chosen[2], chosen[3], chosen[4], {})
end

---@param into pitree.Pane
---@param shown pitree.Session
---@param redraw function Called when the count may have changed.
function M.attach(into, shown, redraw)
  pane, session, on_drawn, items = into, shown, redraw, {}
  draw()
  refresh()
end

-- Each change of the text is saved, and so reported here.
sessions.listen(function(changed, event)
  if changed == session and (event.type == "drafts" or event.type == "changed") then
    refresh()
  end
end)

return M
