--- What the bars and the status line say of pending changes, and of the sessions that are not shown.
local sessions = require("pitree.sessions.session")

local M = {}

--- Such as "1 waiting for you elsewhere". A question hides the count of runs, since there is little room.
---@param shown pitree.Session?
---@return pitree.Chunk?
function M.elsewhere(shown)
  local waiting, running = 0, 0
  for _, session in ipairs(sessions.all()) do
    if session ~= shown and session:question() then
      waiting = waiting + 1
    elseif session ~= shown and session:is_at_work() then
      running = running + 1
    end
  end
  if waiting > 0 then
    return { ("%d waiting for you elsewhere"):format(waiting), "PiTreeQuestion" }
  elseif running > 0 then
    return { ("%d running elsewhere"):format(running), "PiTreeDim" }
  end
end

--- Such as "3 changes to review".
---@param session pitree.Session
---@return string?
function M.pending(session)
  local count = session.pending and session.pending.hunks or 0
  return count > 0 and ("%d %s to review"):format(count, count == 1 and "change" or "changes") or nil
end

return M
