--- The session in use for each workspace root.
local dialog = require("pitree.dialog")
local server = require("pitree.server")
local sessions = require("pitree.session")
local task = require("pitree.task")
local ui = require("pitree.ui")

local M = {}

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
  local old, session = by_root[root], sessions.by_handle[info.session]
  if not session then
    session = sessions.new(root, info)
  end
  session.root, by_root[root], sessions.by_handle[info.session] = root, session, session
  if old ~= session then
    local in_use = old and (old.activity or next(old.edits) or vim.list_contains(vim.tbl_values(by_root), old))
    if old and not old.disconnected and not in_use then
      task.run(pcall, old.request, old, "close")
      old.disconnected, sessions.by_handle[old.info.session] = true, nil
    end
    sessions.emit(session, { type = "switched" })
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
      session.disconnected, by_root[root], sessions.by_handle[session.info.session] = true, nil, nil
      M.get(root)
    end
  end
end

---@param reopen boolean
local function lose_all(reopen)
  local lost = sessions.by_handle
  sessions.by_handle = {}
  for _, session in pairs(lost) do
    session.disconnected, session.activity, session.stream = true, nil, nil
    sessions.emit(session, { type = "reviewed", paths = vim.tbl_keys(session.edits) })
    sessions.emit(session, { type = "crashed" })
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
    sessions.emit(session, { type = "activity" })
  end
end

return M
