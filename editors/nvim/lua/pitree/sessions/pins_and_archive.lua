--- Putting sessions in order: pinning, archiving and deleting one or several.
local dialog = require("pitree.ui.dialog")
local notices = require("pitree.ui.notices")
local remedy = require("pitree.server.remedy")
local server = require("pitree.server")
local task = require("pitree.task")
local ui = require("pitree.ui")

local M = {}

--- Of a question that lists them.
local TITLES_SHOWN = 8

--- A session, open or not. One that has no file yet says so.
---@alias pitree.SessionFile { path: string?, title: string, pinned: boolean?, archived: boolean?, saved: boolean?, running: boolean?, state: string? }

---@param sessions pitree.SessionFile[]
---@return string[]
local function paths_of(sessions)
  return vim.tbl_map(function(session)
    return session.path or task.fail("An ephemeral session has no file.")
  end, sessions)
end

--- Takes it back if all of them are so already.
---@param method "pin"|"archive"
---@param sessions pitree.SessionFile[]
function M.toggle(method, sessions)
  local mark = method == "pin" and "pinned" or "archived"
  local undo = vim.iter(sessions):all(function(session)
    return session[mark]
  end)
  for _, session in ipairs(sessions) do
    -- A second press may come before the list is fetched again.
    session[mark] = not undo
  end
  notices.notify(server.request("pi/" .. method, { paths = paths_of(sessions), undo = undo }).message)
end

---@param sessions pitree.SessionFile[]
function M.delete(sessions)
  local paths = paths_of(sessions)
  for _, session in ipairs(sessions) do
    if session.running or session.state then
      task.fail("A running session cannot be deleted. Stop it, or wait.")
    end
  end
  local lines = { ("Move %d sessions to the trash?"):format(#sessions) }
  for at, session in ipairs(vim.list_slice(sessions, 1, TITLES_SHOWN + 1)) do
    lines[at + 1] = at > TITLES_SHOWN and "…" or ui.truncate(session.title, 60)
  end
  if #sessions > 1 then
    dialog.confirm(table.concat(lines, "\n"), "Move them to the trash")
  elseif sessions[1].saved ~= false then
    dialog.confirm(("Move “%s” to the trash?"):format(sessions[1].title), "Move it to the trash")
  end
  remedy.attempt(function()
    return server.request("pi/delete", { paths = paths })
  end)
end

return M
