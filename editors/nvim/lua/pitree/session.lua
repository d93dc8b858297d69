--- The open sessions, and the news of them that the views draw.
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

---@type table<string, pitree.Session>
M.by_handle = {}
---@type fun(session: pitree.Session, event: pitree.Event)[]
local listeners = {}

---@param session pitree.Session
---@param event pitree.Event
function M.emit(session, event)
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

---@param root string
---@param info pitree.Info
---@return pitree.Session
function M.new(root, info)
  local session = setmetatable({ root = root, info = info, edits = {} }, Session)
  session.refresh = task.coalesced(function()
    local ok, fresh = pcall(session.request, session, "info")
    if ok then
      session.info, session.activity = fresh, fresh.running and (session.activity or "Working") or nil
      M.emit(session, { type = "changed" })
    end
  end)
  return session
end

server.handlers["pi/didChange"] = function(params)
  if M.by_handle[params.session] then
    M.by_handle[params.session].refresh()
  end
end

---@param event pitree.Event
server.handlers["pi/event"] = function(event)
  local session = M.by_handle[event.session]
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
  M.emit(session, event)
end

return M
