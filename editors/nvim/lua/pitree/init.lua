--- The public Lua API: one function per subcommand of :PiTree, and what a status line needs.
local M = {}

--- Optional. `vim.g.pitree` takes the same table.
---@param options pitree.Options?
function M.setup(options)
  vim.g.pitree = options
end

--- The session in use as the server last described it. It starts nothing.
---@return pitree.Info?
function M.info()
  local session = package.loaded["pitree.sessions.workspace"] and require("pitree.sessions.workspace").shown()
  return session and vim.deepcopy(session.info) or nil
end

--- Name, model, context used, cost, what runs or waits, and pending changes, with `%` escaped. Empty until a session is open.
---@return string
function M.statusline()
  local session = package.loaded["pitree.sessions.workspace"] and require("pitree.sessions.workspace").shown()
  if not session then
    return ""
  end
  local status, ui = require("pitree.sessions.status"), require("pitree.ui")
  local parts = { ui.truncate(session.info.title, 30), session.info.status }
  local doing, elsewhere = session:doing(), status.elsewhere(session)
  parts[#parts + 1] = doing and ui.truncate(doing, 30)
  parts[#parts + 1] = status.pending(session)
  parts[#parts + 1] = elsewhere and elsewhere[1]
  return ui.escape_percent(table.concat(parts, " · "))
end

return setmetatable(M, {
  __index = function(_, name)
    return require("pitree.commands").callable(name)
  end,
})
