--- The question before a compaction: what will go, and the user's say in that.
local dialog = require("pitree.ui.dialog")
local model_picker = require("pitree.sessions.model_picker")
local picker = require("pitree.ui.picker")
local task = require("pitree.task")

local M = {}

---@alias pitree.CompactionWishes { instructions: string?, keepFrom: string?, model: string? }

---@param session pitree.Session
---@return string
local function pick_turn(session)
  local prompts = vim.tbl_filter(function(item)
    return item.kind == "user"
  end, session:request("contextView").items)
  return picker.pick_from("Keep everything from", vim.fn.reverse(prompts)).entryId
end

--- Adds the user's choices to `wishes`. A no ends the flow.
---@param session pitree.Session
---@param wishes pitree.CompactionWishes
function M.ask(session, wishes)
  local compact, turn, model = "Compact", "Keep everything from a turn on", "Let another model write it"
  while true do
    local view = session:request("contextView", { keepFrom = wishes.keepFrom })
    if session.info.running then
      task.fail(view.compaction)
    end
    local options = view.compactable and { compact, "Cancel", turn, model } or { "Cancel", turn }
    local writer = wishes.model and ("\n%s writes the summary."):format(wishes.model) or ""
    local choice = options[dialog.choose(view.compaction .. writer, options)]
    if choice == compact then
      return
    elseif choice == turn then
      wishes.keepFrom = pick_turn(session)
    elseif choice == model then
      wishes.model = model_picker.pick(session, "The summary's model").text
    else
      task.cancel()
    end
  end
end

return M
