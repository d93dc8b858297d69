--- Holds the keys that follow one which leads elsewhere, so that they arrive where the user is about to be.
local task = require("pitree.task")

local M = {}

local HOLD_MS = 1000

--- How many are under way.
M.flows = 0

--- A question waits for the user, and so for their keys.
M.is_asking = false

--- Never for long.
---@param is_over fun(): boolean
function M.keys_until(is_over)
  vim.wait(HOLD_MS, is_over, 1)
end

--- Until the flows have ended or ask something.
function M.keys()
  M.keys_until(function()
    return M.flows == 0 or M.is_asking
  end)
end

--- Starts `work` as a task. Keys are held now, and again after each answer that it gets.
---@param work function
function M.during(work)
  M.flows = M.flows + 1
  task.run(function()
    local ok, failure = pcall(work)
    M.flows = M.flows - 1
    assert(ok, failure)
  end)
  M.keys()
end

--- The same for a step of the task that is running, which has ended when this returns.
---@param work function
function M.while_awaiting(work)
  M.flows = M.flows + 1
  vim.schedule(M.keys)
  local ok, failure = pcall(work)
  M.flows = M.flows - 1
  assert(ok, failure)
end

return M
