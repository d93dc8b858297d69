--- Committing turns, with a message that the user sees and may edit first.
local dialog = require("pitree.ui.dialog")
local buffers = require("pitree.server.buffers")
local hold = require("pitree.ui.hold")
local notices = require("pitree.ui.notices")
local task = require("pitree.task")
local ui = require("pitree.ui")

local M = {}

--- The message of a commit that has failed, without its list of files. The next one starts with it.
---@type table<pitree.Session, string>
local unused = setmetatable({}, { __mode = "k" })

---@param template string
---@return string message
---@return string notes
local function split(template)
  local at = template:find("\n# %-+ >8 %-+") or #template + 1
  return template:sub(1, at - 1), template:sub(at)
end

---@param session pitree.Session
---@param entries string[]? One of each turn. Default: all that is kept.
---@param asks_model boolean?
function M.start(session, entries, asks_model)
  local preview
  hold.while_awaiting(function()
    local method = asks_model and "commitMessage" or "commit"
    preview = buffers.show_unsaved_during(session, method, { entryIds = entries, dryRun = true }, true)
  end)
  local message, notes = split(preview.template)
  local text = dialog.edit("Commit", (not asks_model and unused[session] or message) .. vim.trim(notes):gsub("^", "\n"))
  unused[session] = text and split(text)
  if not text then
    return notices.notify("Nothing was committed.")
  end
  local ok, result = pcall(buffers.show_unsaved_during, session, "commit", { entryIds = entries, message = text }, true)
  if ok then
    unused[session] = nil
    notices.notify(result.message)
  elseif task.kind(result) == "git" then
    ui.show_output("git commit", task.message(result) .. "\n\nYour message is kept for the next commit.")
  else
    error(result)
  end
end

return M
