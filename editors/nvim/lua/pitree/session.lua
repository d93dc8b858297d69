--- The open sessions, shown or not, and the news of them that the views draw.
local server = require("pitree.server")
local task = require("pitree.task")
local ui = require("pitree.ui")

local M = {}

--- A session that is in use stays the same object through a restart of the server.
---@class pitree.Session
---@field root string
---@field info pitree.Info
---@field activity string? What it is doing now, by the latest news.
---@field activity_changes integer
---@field stream { text: string, thinking: string }? What has arrived and is not recorded yet.
---@field live pitree.LiveItem[]? The commands and the retry that it waits for.
---@field pending pitree.Pending? What waits to be kept or undone, while it is in use.
---@field pending_fetch integer? The number of the request that gave `pending`.
---@field stoppable table<table, function> What cancels each slow request that is under way.
---@field stand_in boolean? It was made only because the root had no session, and is untouched.
---@field users integer How many flows need it to stay open.
---@field disconnected boolean? Its handle has ended.
---@field closed boolean? It will get no other handle.
---@field refresh function Fetches `info` again.
local Session = {}
Session.__index = Session

---@type table<string, pitree.Session>
local by_handle = {}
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
function Session:stop()
  for _, cancel in pairs(self.stoppable) do
    cancel()
  end
  self:request("stop")
end

--- The oldest question that waits for the user.
---@return pitree.Question?
function Session:question()
  return self.info.questions[1]
end

--- What it is doing, in a line, unless it is idle.
---@return string?
function Session:doing()
  return self:question() and "Waiting for you" or self.activity
end

--- Runs `work`, during which the session stays open even if another is shown.
---@param work function
function Session:keep_open(work)
  self.users = self.users + 1
  local ok, failure = pcall(work)
  self.users = self.users - 1
  self.refresh()
  if not ok then
    error(failure)
  end
end

--- Gives it a handle, at first or after the server was restarted.
---@param info pitree.Info
function Session:connect(info)
  self.info, self.activity, self.disconnected = info, info.activity, nil
  by_handle[info.session] = self
  self:emit({ type = "connected" })
  -- What changed since the server wrote `info` was reported for a handle that we did not know.
  self.refresh()
end

function Session:disconnect()
  if self.disconnected then
    return
  end
  by_handle[self.info.session] = nil
  self.disconnected, self.activity, self.stream, self.live = true, nil, nil, nil
  self.info.running, self.info.queued, self.info.questions, self.info.waiting = false, 0, {}, {}
  self:emit({ type = "disconnected" })
end

--- After the server has closed it.
function Session:forget()
  self.closed = true
  self:disconnect()
  self:emit({ type = "closed" })
end

---@param session pitree.Session
local function fetch_info(session)
  local changes = session.activity_changes
  local ok, info = pcall(session.request, session, "info")
  if not ok or session.disconnected then
    return
  end
  session.info = info
  -- An event can overtake an answer that was written before it.
  if changes == session.activity_changes or not info.running then
    session.activity = info.running and (info.activity or "Working") or nil
  end
  session:emit({ type = "changed" })
end

--- The session that `info` describes, which may be open already.
---@param info pitree.Info
---@return pitree.Session
function M.of(info)
  local session = by_handle[info.session]
  if not session then
    local fields = { root = info.rootPath, stoppable = {}, users = 0, activity_changes = 0 }
    session = setmetatable(fields, Session)
    session.refresh = task.coalesced(function()
      fetch_info(session)
    end)
    session:connect(info)
  end
  return session
end

---@return pitree.Session[]
function M.all()
  return vim.tbl_values(by_handle)
end

---@param listener fun(session: pitree.Session, event: pitree.Event)
function M.listen(listener)
  table.insert(listeners, listener)
end

server.handlers["pi/didChange"] = function(params)
  if by_handle[params.session] then
    by_handle[params.session].refresh()
  end
end

---@param drafts pitree.Drafts
server.handlers["pi/didChangeDrafts"] = function(drafts)
  if by_handle[drafts.session] then
    by_handle[drafts.session]:emit({ type = "drafts", drafts = drafts })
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
  if event.activity then
    session.activity, session.activity_changes = event.activity, session.activity_changes + 1
  end
  if event.delta then
    session.stream = session.stream or { text = "", thinking = "" }
    session.stream[event.type] = session.stream[event.type] .. event.delta
  elseif event.type == "settled" or event.type == "retry" or event.type == "end" then
    session.stream = nil
  elseif event.type == "live" then
    session.live = event.items
  end
  session:emit(event)
end

return M
