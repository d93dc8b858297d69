--- Choosing one of the models that can be reached.
local picker = require("pitree.ui.picker")
local task = require("pitree.task")

local M = {}

---@param session pitree.Session
---@param title string
---@param typed string?
---@return { provider: string, modelId: string, text: string }
function M.pick(session, title, typed)
  local models = session:request("models").models
  if #models == 0 then
    task.fail(session.info.blocked or "No model is set up.")
  end
  for _, model in ipairs(models) do
    model.text = model.provider .. "/" .. model.modelId
  end
  return picker.pick_from(title, models, typed)
end

return M
