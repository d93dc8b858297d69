--- What the model sees now, item by item, in a float.
local actions = require("pitree.actions")
local entry_edits = require("pitree.tree.entry_edits")
local operations = require("pitree.tree.operations")
local panel = require("pitree.panel")
local panes = require("pitree.ui.pane")
local rows = require("pitree.tree.rows")
local sessions = require("pitree.sessions.session")
local task = require("pitree.task")
local ui = require("pitree.ui")

local M = {}

local HEADER_LINES = 3

local pane = panes.none()
---@type pitree.Session
local session
local items = {}

---@param view table
local function draw(view)
  local lines = { { { " " .. view.bar, "PiTreeActive" } }, { { " " .. view.compaction, "PiTreeDim" } }, {} }
  items = view.items
  for _, item in ipairs(items) do
    local lead =
      { { (" %6s "):format(item.tokensText), "PiTreeDim" }, { item.wouldSummarize and "≈ " or "  ", "PiTreeLabel" } }
    table.insert(lines, vim.list_extend(lead, rows.speaker_and_text(item)))
  end
  ui.draw(pane.buffer, 0, -1, lines)
end

local refresh = task.coalesced(function()
  local view = session:request("contextView")
  if pane:is_open() then
    draw(view)
  end
end)

---@return string
local function entry()
  return (items[vim.fn.line(".") - HEADER_LINES] or {}).entryId or task.fail("There is no entry on this line.")
end

---@param shown pitree.Session
function M.open(shown)
  local view, buffer = shown:request("contextView"), ui.scratch("pitree-context")
  pane:close()
  session = shown
  local window = ui.float(buffer, {
    width = 110,
    height = #view.items + HEADER_LINES,
    title = " What the model sees ",
    footer = {
      {
        (" %s  ≈ would be summarised "):format(actions.hint("context", { "omit", "replace", "restore", "compact" })),
        "PiTreeDim",
      },
    },
  }, true)
  pane = panes.new(window)
  ui.set_options(window, { wrap = false, cursorline = true, list = true, listchars = "extends:…" })
  draw(view)
  vim.fn.cursor(HEADER_LINES + 1, 1)
  local handlers = entry_edits.context_handlers(function()
    return shown, entry()
  end)
  function handlers.close()
    pane:close()
  end
  function handlers.reveal()
    local id = entry()
    pane:close()
    panel.open(shown, id)
  end
  function handlers.compact()
    operations.compact(shown, {}, true)
  end
  function handlers.compact_before()
    local id = entry()
    pane:close()
    operations.compact(shown, { keepFrom = id })
  end
  pane:bind("context", handlers)
end

sessions.listen(function(changed, event)
  if changed ~= session or not pane:is_open() then
    return
  elseif event.changed and event.changed.tree then
    refresh()
  elseif session.closed then
    pane:close()
  end
end)

return M
