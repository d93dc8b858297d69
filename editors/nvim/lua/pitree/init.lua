--- The public Lua API: one function per subcommand of :PiTree, and what a status line needs.
local M = {}

--- Optional. `vim.g.pitree` takes the same table.
---@param options pitree.Options?
function M.setup(options)
  vim.g.pitree = options
end

--- The active session as the server last described it. It starts nothing.
---@return pitree.Info?
function M.info()
  local session = package.loaded["pitree.workspace"] and require("pitree.workspace").shown()
  return session and vim.deepcopy(session.info) or nil
end

--- Name, model, context used and cost, with `%` escaped. Empty until a session is open.
---@return string
function M.statusline()
  local session = package.loaded["pitree.workspace"] and require("pitree.workspace").shown()
  if not session then
    return ""
  end
  local ui = require("pitree.ui")
  local parts = { ui.truncate(session.info.title, 30), session.info.status }
  parts[3] = session.activity and ui.truncate(session.activity, 30)
  return ui.escape_percent(table.concat(parts, " · "))
end

return setmetatable(M, {
  __index = function(_, name)
    return require("pitree.commands").callable(name)
  end,
})
