--- The root that the user is in, and the session that the server shows for each root.
local dialog = require("pitree.ui.dialog")
local drafts = require("pitree.prompt.drafts")
local hold = require("pitree.ui.hold")
local notices = require("pitree.ui.notices")
local remedy = require("pitree.server.remedy")
local server = require("pitree.server")
local sessions = require("pitree.sessions.session")
local task = require("pitree.task")
local ui = require("pitree.ui")

-- It follows the sessions from the first one on.
require("pitree.prompt.box")

local M = {}

--- A server that stops again within this time is not restarted.
local CRASH_LOOP_MS = 10000

---@type table<string, pitree.Session>
local by_root = {}
---@type string?
local last_root
local last_crash = -math.huge

--- The workspace of the current buffer: the working directory, unless the file belongs to another repository.
--- A buffer that is no file stays with the root used last.
---@return string
function M.root()
  local cwd, name = vim.fs.normalize(vim.fn.getcwd()), vim.api.nvim_buf_get_name(0)
  if vim.bo.buftype ~= "" then
    last_root = last_root or cwd
    return last_root
  end
  local repository = name ~= "" and vim.fs.root(name, { ".git", ".jj", ".hg" })
  local in_cwd = repository and vim.fs.relpath(cwd, name) and vim.fs.relpath(repository, cwd)
  last_root = not in_cwd and repository or cwd
  return last_root
end

--- The session of a root, by default the one used last, if it has been opened. Its server may have ended since.
---@param root string?
---@return pitree.Session?
function M.shown(root)
  return by_root[root or last_root]
end

--- The root's session, which is opened if need be.
---@param root string?
---@return pitree.Session
function M.get(root)
  root = root or M.root()
  local old = by_root[root]
  if old and not old.disconnected then
    return old
  end
  local is_lost = old and not old.closed and not old.info.standIn
  local previous = is_lost and vim.tbl_extend("force", vim.empty_dict(), { path = old.info.path, name = old.info.name })
  local session = sessions.of(remedy.attempt(function()
    local uri = server.start_for(root)
    return server.request("pi/reopen", { root = uri, previous = previous or nil, draftFile = drafts.file(root) })
  end))
  local shown = by_root[session.root]
  if not shown or shown.disconnected then
    -- It is a mended copy.
    session:request("use")
  end
  return by_root[session.root]
end

--- Asks before a session is ended with something in it. Returns whether it asked; a no ends the flow.
---@param session pitree.Session?
---@return boolean
local function confirm_end(session)
  local warning = session and not session.disconnected and not session.info.path and session:request("info").endWarning
  if warning and dialog.menu(warning, { "End it", "Cancel" }, { unexpected = true, start = 2 }) ~= 1 then
    task.cancel()
  end
  return warning and true or false
end

--- Shows the session that `open` gives, under the root that it belongs to.
---@param root string Where the user is.
---@param open fun(): pitree.Info
---@return pitree.Session
function M.switch(root, open)
  local ends_old = confirm_end(by_root[root])
  local session = sessions.of(remedy.attempt(open))
  local old = by_root[session.root]
  if session.root ~= root then
    ends_old = old ~= session and confirm_end(old)
  end
  last_root = session.root
  -- It is drawn before the answer comes, and the caller may move the focus after that.
  hold.while_awaiting(task.with(session.request, session, "use"))
  if ends_old and old ~= session then
    old:request("close")
  end
  return session
end

--- Sends a request that opens a session in `root`. It does not show that.
---@param root string
---@param method string
---@param params table
---@return pitree.Info
function M.request(root, method, params)
  return server.request("pi/" .. method, vim.tbl_extend("force", params, { root = server.start_for(root) }))
end

--- The same, and shows it.
---@param root string
---@param method string
---@param params table
---@return pitree.Session
function M.open(root, method, params)
  return M.switch(root, function()
    return M.request(root, method, params)
  end)
end

--- Shows a session that is open already.
---@param info pitree.Info
---@return pitree.Session
function M.show(info)
  if by_root[info.rootPath] == sessions.of(info) then
    last_root = info.rootPath
    return sessions.of(info)
  end
  return M.switch(info.rootPath, function()
    return info
  end)
end

---@param shown pitree.Drafts
server.handlers["pi/didShow"] = function(shown)
  local session = sessions.of(shown)
  for root, other in pairs(by_root) do
    by_root[root] = other ~= session and other or nil
  end
  session.root, by_root[session.info.rootPath] = session.info.rootPath, session
  session:take_drafts(shown)
  session:emit({ type = "switched" })
end

function M.restart()
  vim.tbl_map(confirm_end, sessions.all())
  for _, session in ipairs(sessions.all()) do
    session:disconnect()
  end
  server.stop()
  if M.shown() then
    M.get(last_root)
  end
end

---@param cause string
function server.handlers.exit(cause)
  local again = vim.uv.now() - last_crash < CRASH_LOOP_MS
  last_crash = vim.uv.now()
  local advice = again and "Run :PiTree restart." or "Restarting it."
  notices.notify(("The server stopped (%s). %s"):format(cause, advice), "warning")
  for _, session in ipairs(sessions.all()) do
    if session.info.running and not session.info.runsElsewhere and session ~= M.shown() then
      notices.notify(
        ("The run of “%s” ended with the server."):format(ui.truncate(session.info.title, 40)),
        "warning"
      )
    end
    session:disconnect()
  end
  if not again and M.shown() then
    task.run(M.get, last_root)
  end
end

--- Whose progress each token reports.
---@type table<string|integer, pitree.Session?>
local in_progress = {}

-- Progress names no session. A run has its own activity, so this is for slow requests such as an export.
server.handlers["$/progress"] = function(params)
  local is_beginning = params.value.kind == "begin" and params.token ~= "unseen"
  local any_runs = vim.iter(sessions.all()):any(function(open)
    return open.info.running
  end)
  local session = in_progress[params.token] or is_beginning and not any_runs and M.shown()
  if session then
    in_progress[params.token], session.progress = is_beginning and session or nil, params.value.title
    session:emit({ type = "progress" })
  end
end

return M
