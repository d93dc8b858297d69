--- Puts the server's questions to the user, and withdraws them when their run ends.
local dialog = require("pitree.dialog")
local server = require("pitree.server")
local sessions = require("pitree.session")
local task = require("pitree.task")
local workspace = require("pitree.workspace")

--- The server's open and waiting questions. The first is on screen.
---@type { close: function?, wake: function?, dropped: boolean? }[]
local queue = {}

--- Shows the server's questions one after another.
---@param ask fun(entry: table): any
---@return any
local function in_turn(ask)
  local entry = {}
  table.insert(queue, entry)
  if #queue > 1 then
    task.await(function(done)
      entry.wake = done
    end)
  end
  local ok, answer = pcall(function()
    return not entry.dropped and ask(entry) or nil
  end)
  table.remove(queue, 1)
  if queue[1] then
    queue[1].wake()
  end
  return ok and answer or nil
end

---@param params lsp.ShowMessageRequestParams
server.handlers["window/showMessageRequest"] = function(params)
  return in_turn(function(entry)
    local titles = vim.tbl_map(function(action)
      return action.title
    end, params.actions)
    return params.actions[dialog.menu(params.message, titles, entry)]
  end)
end

---@param params { title: string, prefill: string }
server.handlers["pi/input"] = function(params)
  return in_turn(function(entry)
    return dialog.edit(params.title, params.prefill, entry)
  end)
end

sessions.listen(function(session, event)
  if session == workspace.shown() and (event.type == "end" or event.type == "crashed") then
    for _, entry in ipairs(queue) do
      entry.dropped = true
      if entry.close then
        entry.close()
      end
    end
  end
end)
