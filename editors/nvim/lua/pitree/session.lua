--- The active session of each workspace root, and the news of it that the views draw.
local dialog = require("pitree.dialog")
local server = require("pitree.server")
local task = require("pitree.task")
local ui = require("pitree.ui")

local M = {}

---@class pitree.Session
---@field root string
---@field info pitree.Info
---@field activity string? What it is doing now.
---@field stream { text: string, thinking: string }? What has arrived and is not recorded yet.
---@field edits table<string, pitree.Change[]> By path: what waits to be kept or undone.
---@field stand_in boolean? It was made only because the root had no session.
---@field disconnected boolean? Its server has ended.
---@field refresh function
local Session = {}
Session.__index = Session

---@type table<string, pitree.Session>, table<string, pitree.Session>
local by_root, by_handle = {}, {}
---@type fun(session: pitree.Session, event: pitree.Event)[]
local listeners = {}
---@type string?
local last_root
local last_crash = -math.huge

---@param session pitree.Session
---@param event pitree.Event
local function emit(session, event)
  for _, listener in ipairs(listeners) do
    listener(session, event)
  end
  if not event.delta then
    vim.api.nvim_exec_autocmds("User", { pattern = "PiTreeChanged", modeline = false })
    vim.cmd.redrawstatus({ bang = true })
  end
end

--- Sends `pi/<method>` for this session, and waits.
---@param method string
---@param params table?
---@return any
function Session:request(method, params)
  if self.disconnected then
    task.cancel()
  end
  return server.request("pi/" .. method, vim.tbl_extend("force", params or {}, { session = self.info.session }))
end

---@param listener fun(session: pitree.Session, event: pitree.Event)
function M.listen(listener)
  table.insert(listeners, listener)
end

--- The workspace of the current buffer: the working directory, unless the file belongs to another repository.
--- A buffer that is no file stays with the root used last.
---@return string
function M.root()
  local cwd, name = vim.fs.normalize(vim.fn.getcwd()), vim.api.nvim_buf_get_name(0)
  if vim.bo.buftype ~= "" then
    return last_root or cwd
  end
  local repository = name ~= "" and vim.fs.root(name, { ".git", ".jj", ".hg" })
  local in_cwd = repository and vim.fs.relpath(cwd, name) and vim.fs.relpath(repository, cwd)
  last_root = not in_cwd and repository or cwd
  return last_root
end

--- The session of the root used last, if it is open.
---@return pitree.Session?
function M.shown()
  return by_root[last_root]
end

--- Makes the session that `info` describes the active one of `root`.
---@param root string
---@param info pitree.Info
---@return pitree.Session
function M.activate(root, info)
  local old, session = by_root[root], by_handle[info.session]
  if not session then
    session = setmetatable({ root = root, info = info, edits = {} }, Session)
    session.refresh = task.coalesced(function()
      local ok, fresh = pcall(session.request, session, "info")
      if ok then
        session.info, session.activity = fresh, fresh.running and (session.activity or "Working") or nil
        emit(session, { type = "changed" })
      end
    end)
  end
  session.root, by_root[root], by_handle[info.session] = root, session, session
  if old ~= session then
    local in_use = old and (old.activity or next(old.edits) or vim.list_contains(vim.tbl_values(by_root), old))
    if old and not old.disconnected and not in_use then
      task.run(pcall, old.request, old, "close")
      old.disconnected, by_handle[old.info.session] = true, nil
    end
    emit(session, { type = "switched" })
  end
  return session
end

--- Sends a request that opens a session in `root`, and makes that session the active one.
---@param root string
---@param method string
---@param params table?
---@return pitree.Session
function M.open(root, method, params)
  params = vim.tbl_extend("force", params or {}, { root = server.start_for(root) })
  local ok, answer = pcall(server.request, "pi/" .. method, params)
  if ok then
    return M.activate(root, answer)
  elseif method == "resume" and task.kind(answer) == "damaged" then
    dialog.confirm(answer.message, "Repair it")
    return M.open(root, "repair", { path = answer.data.path })
  end
  error(answer)
end

--- The root's active session: the one in use, or else the latest, or else a new one.
---@param root string?
---@return pitree.Session
function M.get(root)
  root = root or M.root()
  local known = by_root[root]
  if known and not known.disconnected then
    return known
  end
  local path = known and known.info.path
  if known and not (path and vim.uv.fs_stat(path)) then
    return M.open(root, "new", { name = known.info.name, ephemeral = not path })
  end
  local session = task.catch("notFound", M.open, root, "resume", { target = path })
  if not session then
    session = M.open(root, "new")
    session.stand_in = true
  end
  return session
end

--- After the file at `path` was deleted.
---@param path string
function M.forget(path)
  for root, session in pairs(by_root) do
    if session.info.path == path then
      session.disconnected, by_root[root], by_handle[session.info.session] = true, nil, nil
      M.get(root)
    end
  end
end

---@param reopen boolean
local function lose_all(reopen)
  local lost = by_handle
  by_handle = {}
  for _, session in pairs(lost) do
    session.disconnected, session.activity, session.stream = true, nil, nil
    emit(session, { type = "reviewed", paths = vim.tbl_keys(session.edits) })
    emit(session, { type = "crashed" })
  end
  if reopen and M.shown() then
    task.run(M.get, last_root)
  end
end

function M.restart()
  server.stop()
  lose_all(true)
end

---@param cause string
function server.handlers.exit(cause)
  local again = vim.uv.now() - last_crash < 10000
  last_crash = vim.uv.now()
  local advice = again and "Run :PiTree restart." or "Restarting it."
  ui.notify(("The server stopped (%s). %s"):format(cause, advice), "warning")
  lose_all(not again)
end

server.handlers["pi/didChange"] = function(params)
  if by_handle[params.session] then
    by_handle[params.session].refresh()
  end
end

server.handlers["pi/didChangeList"] = function(params)
  local session = params.root and by_root[vim.fs.normalize(vim.uri_to_fname(params.root))]
  if session and session.stand_in and session.info.stats.entries == 0 and not session.activity then
    task.run(pcall, M.open, session.root, "resume")
  end
end

server.handlers["$/progress"] = function(params)
  local session = M.shown()
  if session and not session.info.running then
    session.activity = params.value.title
    emit(session, { type = "activity" })
  end
end

---@param event pitree.Event
server.handlers["pi/event"] = function(event)
  local session = by_handle[event.session]
  if event.type == "notice" then
    return ui.notify(event.message, event.level)
  elseif not session then
    return
  end
  session.activity = event.activity or session.activity
  if event.delta then
    session.stream = session.stream or { text = "", thinking = "" }
    session.stream[event.type] = session.stream[event.type] .. event.delta
  elseif event.type == "settled" or event.type == "retry" or event.type == "end" then
    session.stream = nil
  end
  emit(session, event)
end

return M
