--- The pickers over sessions: resume, and full-text search.
local dialog = require("pitree.dialog")
local picker = require("pitree.picker")
local remedy = require("pitree.remedy")
local server = require("pitree.server")
local sessions = require("pitree.session")
local task = require("pitree.task")
local ui = require("pitree.ui")
local workspace = require("pitree.workspace")

local M = {}

local LIMIT = 300
local NEXT_SORT = { threaded = "recent", recent = "relevance", relevance = "threaded" }
local STATES = { running = { "running ", "PiTreePosition" }, waiting = { "waiting for you ", "PiTreeQuestion" } }

--- Updates the list of sessions, if that is open, so that its marks stay true.
local fetch_again = function() end

---@param item { path: string, entryId: string? }
---@param query string
---@return { markdown: string, match: string? }
local function peek(item, query)
  return server.request("pi/peek", { path = item.path, entryId = item.entryId, query = query })
end

---@param item { path: string, title: string }
local function delete(item)
  dialog.confirm(("Move “%s” to the trash?"):format(item.title), "Move it to the trash")
  remedy.attempt(function()
    return server.request("pi/delete", { path = item.path })
  end)
  workspace.forget(item.path)
end

---@param item { path: string }
local function stop(item)
  for _, session in ipairs(sessions.all()) do
    if session.info.path == item.path then
      session:stop()
    end
  end
end

--- Returns the path of the session that the user picks.
---@param root string
---@return string
function M.pick_session(root)
  local params, paths, total = { root = server.start_for(root), sort = "threaded", limit = LIMIT }, false, 0
  local active = workspace.shown()
  return picker.pick({
    title = function()
      local scope = params.all and "all projects" or "this project"
      return ("Resume · %s · %s%s · %d"):format(scope, params.sort, params.namedOnly and " · named" or "", total)
    end,
    fetch = function(query, on_sent)
      local listing = server.request("pi/list", vim.tbl_extend("force", params, { query = query }), on_sent)
      total = listing.total
      return listing.sessions
    end,
    line = function(item, width)
      local place = paths and item.path or params.all and vim.fs.basename(item.cwd) or ""
      -- The end of a path tells the most.
      place = vim.fn.strcharpart(place, vim.fn.strchars(place) - math.floor(width * 0.6) + 12):gsub("%c", " ")
      return picker.two_columns({
        { active and active.info.path == item.path and "◆ " or "  ", "PiTreePosition" },
        { item.prefix, "PiTreeConnector" },
        STATES[item.state] or { "" },
        { item.title, item.name and "PiTreeLabel" },
      }, ("%s %5d %4s"):format(place, item.messageCount, item.age), width)
    end,
    preview = peek,
    key = function(item)
      return item.path
    end,
    on_open = function(fetch)
      fetch_again = fetch
    end,
    actions = {
      scope = function()
        params.all = not params.all
      end,
      paths = function()
        paths = not paths
      end,
      sort = function()
        params.sort = NEXT_SORT[params.sort]
      end,
      named = function()
        params.namedOnly = not params.namedOnly
      end,
      rename = function(item)
        server.request("pi/rename", { path = (item or task.cancel()).path, name = ui.input("Name", item.name) })
      end,
      stop = function(item)
        stop(item or task.cancel())
      end,
      delete = function(item)
        delete(item or task.cancel())
      end,
    },
  }).path
end

--- Returns the hit that the user picks.
---@param root string
---@param query string?
---@return { path: string, entryId: string }
function M.pick_entry(root, query)
  local uri, all = server.start_for(root), false
  return picker.pick({
    query = query,
    title = function()
      return "Search · " .. (all and "all projects" or "this project")
    end,
    fetch = function(typed, on_sent)
      return server.request("pi/search", { root = uri, all = all, query = typed }, on_sent).hits
    end,
    line = function(hit, width)
      local words = { { hit.role == "" and "" or hit.role .. " ", "PiTreeOther" }, { hit.snippet } }
      return picker.two_columns(words, ("%s %4s"):format(ui.truncate(hit.title, 18), hit.age), width)
    end,
    preview = peek,
    actions = {
      scope = function()
        all = not all
      end,
    },
  })
end

sessions.listen(function(_, event)
  if event.type == "changed" then
    fetch_again()
  end
end)

return M
