--- The open sessions, shown or not, and the news of them that the views draw.
local notices = require("pitree.ui.notices")
local server = require("pitree.server")
local task = require("pitree.task")

local M = {}

--- A session that has a file stays the same object through a restart of the server.
---@class pitree.Session
---@field root string
---@field info pitree.Info
---@field so_far pitree.SoFar? That of `info`, with what has arrived since.
---@field drafts pitree.Drafts? The newest that this server has sent.
---@field progress string? The title of a slow request.
---@field pending pitree.Pending? What waits to be kept or undone, while it is in use.
---@field pending_fetch integer? The number of the request that gave `pending`.
---@field stoppable table<table, function> What cancels each slow request that is under way.
---@field disconnected boolean? Its handle has ended.
---@field closed boolean? The server has closed it, and is still there.
local Session = {}
Session.__index = Session

---@type table<string, pitree.Session>
local by_handle = {}
---@type table<string, pitree.Session>
local by_path = setmetatable({}, { __mode = "v" })
---@type fun(session: pitree.Session, event: pitree.Event)[]
local listeners = {}

---@param event pitree.Event
function Session:emit(event)
  for _, listener in ipairs(listeners) do
    listener(self, event)
  end
  if not event.delta and event.type ~= "drafts" and event.type ~= "live" then
    vim.api.nvim_exec_autocmds("User", { pattern = "PiTreeChanged", modeline = false })
    vim.cmd.redrawstatus({ bang = true })
  end
end

--- Sends `pi/<method>` for this session, and waits.
---@param method string
---@param params table?
---@param on_sent fun(cancel: function)?
---@return any
function Session:request(method, params, on_sent)
  if self.disconnected then
    task.cancel()
  end
  params = vim.tbl_extend("force", params or {}, { session = self.info.session })
  local ok, result = pcall(server.request, "pi/" .. method, params, on_sent)
  if ok then
    return result
  elseif self.closed and task.kind(result) == "notFound" then
    task.cancel()
  end
  error(result, 0)
end

--- For a request that is no run, but may be slow: `stop` cancels it.
---@param method string
---@param params table
---@return any
function Session:request_stoppable(method, params)
  local key = {}
  local ok, result = pcall(self.request, self, method, params, function(cancel)
    self.stoppable[key] = cancel
  end)
  self.stoppable[key] = nil
  if not ok then
    error(result)
  end
  return result
end

--- Stops the run, the prompts that wait and the slow requests.
---@param with_attempts boolean?
function Session:stop(with_attempts)
  for _, cancel in pairs(self.stoppable) do
    cancel()
  end
  self:request("stop", { withAttempts = with_attempts })
end

--- Whether a run or an attempt is under way.
---@return boolean
function Session:is_at_work()
  return self.info.running or #self.info.runningAttempts > 0
end

--- The oldest question that waits for the user.
---@return pitree.Question?
function Session:question()
  return not self.disconnected and self.info.questions[1] or nil
end

---@return pitree.WaitingMessage[]
function Session:waiting()
  return self.disconnected and {} or self.info.waiting
end

--- What it is doing, in a line, unless it is idle.
---@return string?
function Session:doing()
  return not self.disconnected and (self.info.activity or self.progress) or nil
end

---@param drafts pitree.Drafts
function Session:take_drafts(drafts)
  if not self.disconnected and drafts.revision >= (self.drafts and self.drafts.revision or 0) then
    self.drafts = drafts
    self:emit({ type = "drafts", offered = drafts.offered })
  end
end

function Session:disconnect()
  by_handle[self.info.session] = nil
  self.disconnected, self.so_far, self.drafts, self.progress = true, nil, nil, nil
  self:emit({ type = "disconnected" })
end

--- The server tells of a session before any answer names it.
---@param named { session: string }
---@return pitree.Session
function M.of(named)
  return by_handle[named.session] or task.cancel()
end

---@return pitree.Session[]
function M.all()
  return vim.tbl_values(by_handle)
end

---@param listener fun(session: pitree.Session, event: pitree.Event)
function M.listen(listener)
  table.insert(listeners, listener)
end

---@param params { info: pitree.Info, changed: pitree.Changed }
server.handlers["pi/didChange"] = function(params)
  local info, session = params.info, by_handle[params.info.session]
  if session and info.revision < session.info.revision then
    return
  elseif not session then
    session = by_path[info.path] or setmetatable({ stoppable = {} }, Session)
    session.root, session.disconnected, session.closed = info.rootPath, nil, nil
    by_handle[info.session], by_path[info.path or ""] = session, info.path and session
  end
  session.info, session.so_far = info, vim.deepcopy(info.soFar)
  session:emit({ type = "changed", changed = params.changed })
end

---@param params { session: string }
server.handlers["pi/didClose"] = function(params)
  local session = by_handle[params.session]
  if session then
    session.closed = true
    session:disconnect()
  end
end

---@param drafts pitree.Drafts
server.handlers["pi/didChangeDrafts"] = function(drafts)
  if by_handle[drafts.session] then
    by_handle[drafts.session]:take_drafts(drafts)
  end
end

---@param event pitree.Event
server.handlers["pi/event"] = function(event)
  local session = by_handle[event.session]
  if event.type == "notice" then
    return notices.notify(event.message, event.level)
  end
  local so_far = session and session.so_far
  if not so_far then
    return
  elseif event.delta then
    so_far[event.type] = so_far[event.type] .. event.delta
  elseif event.type == "settled" or event.type == "retry" or event.type == "end" then
    so_far.text, so_far.thinking = "", ""
  elseif event.type == "live" then
    so_far.live = event.items
  end
  session:emit(event)
end

return M
