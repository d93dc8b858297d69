--- The session in use for each workspace root: opening one, leaving one, and getting it back after a restart.
local dialog = require("pitree.dialog")
local remedy = require("pitree.remedy")
local server = require("pitree.server")
local sessions = require("pitree.session")
local task = require("pitree.task")
local ui = require("pitree.ui")
local unsaved = require("pitree.unsaved")

local M = {}

--- A server that stops again within this time is not restarted.
local CRASH_LOOP_MS = 10000

---@type table<string, pitree.Session>
local by_root = {}
---@type string?
local last_root
local last_crash = -math.huge

--- For whoever shows the list of sessions.
---@type fun()[]
M.list_listeners = {}

--- Opening and releasing take turns, or a session could be released just as it is opened again.
local in_turn = task.one_at_a_time()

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

--- The session of the root used last, if it has been opened.
---@return pitree.Session?
function M.shown()
  return by_root[last_root]
end

--- The root's session, if it has been opened. Its server may have ended since.
---@param root string
---@return pitree.Session?
function M.in_use(root)
  return by_root[root]
end

---@param root string
---@return pitree.Session?
local function connected(root)
  local session = by_root[root]
  return session and not session.disconnected and session or nil
end

---@param session pitree.Session
---@return boolean
local function is_needed(session)
  return by_root[session.root] == session or session.users > 0
end

--- The server closes it, unless it is busy or something would be lost.
---@param session pitree.Session
local function release(session)
  task.run(in_turn, function()
    if is_needed(session) or session.disconnected then
      return
    end
    unsaved.flush(session)
    if session:request("release").closed then
      session:forget()
    end
  end)
end

--- Asks before a session is ended with something in it. Returns whether it asked; a no ends the flow.
---@param session pitree.Session?
---@return boolean
local function confirm_end(session)
  if not session or session.disconnected or session.info.path then
    return false
  end
  unsaved.flush(session)
  local warning = session:request("info").endWarning
  if warning and dialog.menu(warning, { "End it", "Cancel" }, { unexpected = true, start = 2 }) ~= 1 then
    task.cancel()
  end
  return warning ~= nil
end

--- Makes it the session in use for `root`.
---@param root string
---@param session pitree.Session
---@param end_old boolean? The user has agreed to end the one before it.
local function use(root, session, end_old)
  local old = by_root[root]
  if by_root[session.root] == session then
    by_root[session.root] = nil
  end
  session.root, by_root[root] = root, session
  task.run(session.request, session, "use")
  session:emit({ type = "switched" })
  if old and old ~= session then
    if old.disconnected then
      old:forget()
    elseif end_old then
      task.run(old.request, old, "close")
      old:forget()
    else
      release(old)
    end
  end
  unsaved.hand_over(session)
end

--- The root's session in use, which is opened if need be.
---@param root string?
---@return pitree.Session
function M.get(root)
  root = root or M.root()
  local info = not connected(root)
    and remedy.attempt(function()
      return in_turn(function()
        if connected(root) then
          return nil
        end
        local old = by_root[root]
        local previous = old
          and vim.tbl_extend("force", vim.empty_dict(), { path = old.info.path, name = old.info.name })
        return server.request("pi/reopen", { root = server.start_for(root), previous = previous })
      end)
    end)
  if info and not connected(root) then
    if by_root[root] then
      by_root[root]:connect(info)
    end
    local session = sessions.of(info)
    session.stand_in = info.standIn
    use(root, session)
  end
  return by_root[root]
end

--- Shows the session that `open` gives, under the root that it belongs to.
---@param root string Where the user is.
---@param open fun(): pitree.Info
---@return pitree.Session
function M.switch(root, open)
  if by_root[root] then
    -- After a crash, so that it gets the text that is held for it.
    pcall(M.get, root)
  end
  local end_old = confirm_end(by_root[root])
  local info = remedy.attempt(function()
    return in_turn(open)
  end)
  local session = sessions.of(info)
  session:keep_open(function()
    if info.rootPath ~= root then
      end_old = by_root[info.rootPath] ~= session and confirm_end(by_root[info.rootPath])
    end
    last_root = info.rootPath
    use(info.rootPath, session, end_old)
  end)
  return session
end

--- Sends a request that opens a session in `root`, and shows that session.
---@param root string
---@param method string
---@param params table
---@return pitree.Session
function M.open(root, method, params)
  return M.switch(root, function()
    return server.request("pi/" .. method, vim.tbl_extend("force", params, { root = server.start_for(root) }))
  end)
end

--- Runs `work` on the session at `path`, which is opened for the moment and not shown.
---@param root string
---@param path string
---@param work fun(session: pitree.Session)
function M.borrow(root, path, work)
  local session = sessions.of(in_turn(function()
    return server.request("pi/resume", { root = server.start_for(root), target = path })
  end))
  session:keep_open(function()
    work(session)
  end)
end

--- Shows a session that is open already.
---@param info pitree.Info
---@return pitree.Session
function M.show(info)
  local session = sessions.of(info)
  if by_root[info.rootPath] == session then
    last_root = info.rootPath
    return session
  end
  session:keep_open(function()
    M.switch(info.rootPath, function()
      return session:request("info")
    end)
  end)
  return session
end

server.handlers["pi/didClose"] = function(params)
  for _, session in ipairs(sessions.all()) do
    if session.info.session == params.session then
      local in_use = by_root[session.root] == session
      session:forget()
      if in_use then
        by_root[session.root] = nil
        task.run(M.get, session.root)
      end
    end
  end
end

local function disconnect_all()
  for _, session in ipairs(sessions.all()) do
    if session.info.running and session ~= M.shown() then
      ui.notify(("The run of “%s” ended with the server."):format(ui.truncate(session.info.title, 40)), "warning")
    end
    if by_root[session.root] == session then
      session:disconnect()
    else
      session:forget()
    end
  end
end

function M.restart()
  for _, session in ipairs(sessions.all()) do
    confirm_end(session)
  end
  in_turn(function()
    vim.tbl_map(unsaved.flush, sessions.all())
    disconnect_all()
    server.stop()
  end)
  if M.shown() then
    M.get(last_root)
  end
end

---@param cause string
function server.handlers.exit(cause)
  local again = vim.uv.now() - last_crash < CRASH_LOOP_MS
  last_crash = vim.uv.now()
  local advice = again and "Run :PiTree restart." or "Restarting it."
  ui.notify(("The server stopped (%s). %s"):format(cause, advice), "warning")
  disconnect_all()
  if not again and M.shown() then
    task.run(M.get, last_root)
  end
end

---@param session pitree.Session?
---@return boolean
local function is_untouched_stand_in(session)
  return session ~= nil and session.stand_in == true and session.info.stats.entries == 0 and not session:doing()
end

-- The first session that another program writes takes the place of a stand-in.
server.handlers["pi/didChangeList"] = function(params)
  local root = params.root and vim.fs.normalize(vim.uri_to_fname(params.root))
  for _, listener in ipairs(M.list_listeners) do
    listener()
  end
  task.run(in_turn, function()
    if not is_untouched_stand_in(connected(root)) then
      return
    end
    local found, info = pcall(server.request, "pi/resume", { root = params.root })
    if found and is_untouched_stand_in(connected(root)) then
      use(root, sessions.of(info))
    elseif found then
      release(sessions.of(info))
    end
  end)
end

--- Whose progress each token reports.
---@type table<string|integer, pitree.Session>
local in_progress = {}

-- Progress names no session. A run has its own events, so this is for slow requests such as an export.
server.handlers["$/progress"] = function(params)
  local session = M.shown()
  local any_runs = vim.iter(sessions.all()):any(function(open)
    return open:doing() ~= nil
  end)
  if params.value.kind == "begin" and session and not any_runs then
    in_progress[params.token], session.activity = session, params.value.title
    session:emit({ type = "activity" })
  elseif params.value.kind == "report" and params.value.message and in_progress[params.token] then
    in_progress[params.token].activity = params.value.message
    in_progress[params.token]:emit({ type = "activity" })
  elseif params.value.kind == "end" and in_progress[params.token] then
    in_progress[params.token].refresh()
    in_progress[params.token] = nil
  end
end

sessions.listen(function(session, event)
  local idle = not session.disconnected and not session.info.running
  if event.type == "changed" and idle and not is_needed(session) then
    release(session)
  end
end)

return M
