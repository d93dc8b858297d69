--- Offers the way out that the server gives with an error. It knows no kind of error.
local dialog = require("pitree.ui.dialog")
local notices = require("pitree.ui.notices")
local server = require("pitree.server")
local task = require("pitree.task")

local M = {}

--- Gives the result of `send`. If that fails and the user takes the remedy, it is tried again, or else the remedy's
--- result stands in for its own.
---@param send fun(): any
---@param before_retry fun(info: pitree.Info)? Gets the session that the remedy left us on.
---@return any
function M.attempt(send, before_retry)
  while true do
    local keys_before = notices.keys_typed()
    local ok, result = pcall(send)
    if ok then
      return result
    end
    ---@type pitree.Remedy?
    local remedy = type(result) == "table" and result.data and result.data.remedy or nil
    -- Whoever has typed on would answer by accident. They get the message, and the offer when they try again.
    if not remedy or notices.keys_typed() ~= keys_before or vim.fn.mode() == "c" then
      error(result)
    end
    local titles = remedy.other and { remedy.title, remedy.other.title, "Cancel" } or { remedy.title, "Cancel" }
    remedy = ({ remedy, remedy.other })[dialog.menu(result.message, titles, { unexpected = true })] or task.cancel()
    local outcome = server.request(remedy.method, remedy.params)
    if not remedy.retry then
      return outcome
    elseif before_retry and outcome and outcome.session then
      before_retry(outcome)
    end
  end
end

return M
