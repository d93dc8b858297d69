--- The one server process: starting it, requests in both directions, and its end.
---
--- It is not registered as a language server, so `:lsp stop` and other plugins' LSP hooks leave it alone.
local config = require("pitree.config")
local task = require("pitree.task")

local M = {}

local PROTOCOL = 2
--- How long a server that was told to end is waited for.
local STOP_PATIENCE_MS = 5000

--- The lists that the server offers, once one has started.
---@type { thinkingLevels: string[], filters: string[] }
M.lists = { thinkingLevels = {}, filters = {} }

--- Requests and notifications from the server, by method, and "exit".
---@type table<string, fun(params: any): any>
M.handlers = {}

---@class pitree.Connection
---@field rpc table
---@field roots table<string, boolean>
---@field pending table<function, boolean>
---@field waiting function[]? Those who wait for `initialize`.

---@type pitree.Connection?
local connection

---@param root string
---@return lsp.WorkspaceFolder
local function folder(root)
  return { uri = vim.uri_from_fname(root), name = vim.fs.basename(root) }
end

local cancelled = { message = "Cancelled.", data = { kind = "cancelled" } }
local server_ended = { message = "The server ended.", data = { kind = "crashed" } }

---@param over pitree.Connection
---@param method string
---@param params table
---@param on_sent fun(cancel: function)?
---@return any
local function send(over, method, params, on_sent)
  local failure, result = task.await(function(done)
    over.pending[done] = true
    -- Neovim passes on no answer to a cancelled request. It only says that there was one, just ahead of any other.
    local after_answer = vim.schedule_wrap(function()
      over.pending[done] = nil
      done(cancelled)
    end)
    local sent, id = over.rpc.request(method, params, done, after_answer)
    if not sent then
      done(server_ended)
    elseif on_sent then
      on_sent(function()
        over.rpc.notify("$/cancelRequest", { id = id })
      end)
    end
  end)
  if failure then
    error(failure)
  end
  return result ~= vim.NIL and result or nil
end

---@return pitree.Connection
local function spawn()
  local command = vim.list_extend(vim.deepcopy(config.get().cmd or {}), { "--stdio" })
  if vim.fn.executable(command[1]) == 0 then
    task.fail(("`%s` is not on PATH. See :help pitree-install."):format(command[1]))
  end
  local new = { roots = {}, pending = {}, waiting = {} }
  new.rpc = vim.lsp.rpc.start(command, {
    notification = function(method, params)
      if connection == new and M.handlers[method] then
        M.handlers[method](params)
      end
    end,
    server_request = function(method, params)
      local result = M.handlers[method] and M.handlers[method](params)
      return result == nil and vim.NIL or result
    end,
    on_error = function() end,
    on_exit = vim.schedule_wrap(function(code, signal)
      local unexpected, started = connection == new, not new.waiting
      connection = not unexpected and connection or nil
      local cause = signal ~= 0 and ("signal " .. signal) or ("exit code " .. code)
      local failure = started and server_ended or { message = ("The server did not start (%s)."):format(cause) }
      for done in pairs(new.pending) do
        done(failure)
      end
      if unexpected and started and vim.v.exiting == vim.NIL then
        M.handlers.exit(cause)
      end
    end),
  })
  return new
end

---@param new pitree.Connection
---@param root string
local function initialize(new, root)
  new.roots[root] = true
  local result = send(new, "initialize", {
    processId = vim.uv.os_getpid(),
    capabilities = {
      window = { workDoneProgress = true },
      experimental = { pitree = { questions = true, choices = true } },
    },
    workspaceFolders = { folder(root) },
    initializationOptions = config.for_server(),
  })
  local offered = vim.tbl_get(result, "capabilities", "experimental", "pitree") or {}
  if offered.version ~= PROTOCOL then
    task.fail("The server and the plugin are of different versions. Update both.")
  end
  M.lists = offered
  new.rpc.notify("initialized", vim.empty_dict())
end

--- Makes sure that a server runs and has `root` among its folders. Returns the root's URI.
---@param root string
---@return string
function M.start_for(root)
  local failure
  if not connection then
    local new = spawn()
    connection = new
    local ok, why = pcall(initialize, new, root)
    failure = not ok and why or nil
    for _, done in ipairs(new.waiting) do
      done(failure and server_ended)
    end
    new.waiting = nil
  elseif connection.waiting then
    failure = task.await(function(done)
      table.insert(connection.waiting, done)
    end)
  end
  if failure or not connection then
    M.stop()
    error(failure or server_ended)
  end
  if not connection.roots[root] then
    connection.roots[root] = true
    M.notify("workspace/didChangeWorkspaceFolders", { event = { added = { folder(root) }, removed = {} } })
  end
  return folder(root).uri
end

--- Waits for the result. Raises a `pitree.Error`.
---@param method string
---@param params table
---@param on_sent fun(cancel: function)? Gets the function that cancels the request.
---@return any
function M.request(method, params, on_sent)
  return send(connection or error(server_ended), method, params, on_sent)
end

---@param method string
---@param params table
function M.notify(method, params)
  if connection then
    connection.rpc.notify(method, params)
  end
end

---@return boolean
function M.is_ready()
  return connection ~= nil and not connection.waiting
end

--- Waits until the server has let go of the drafts. It stays for as long as its runs go on.
function M.stop()
  local stopping = connection
  connection = nil
  if not stopping then
    return
  end
  task.await(function(done)
    stopping.pending[done] = true
    stopping.rpc.request("shutdown", nil, done)
    vim.defer_fn(done, STOP_PATIENCE_MS)
  end)
  stopping.rpc.notify("exit", vim.empty_dict())
  for done in pairs(stopping.pending) do
    done(server_ended)
  end
end

return M
