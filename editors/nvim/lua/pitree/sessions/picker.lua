--- The pickers over sessions: resume, and full-text search.
local notices = require("pitree.ui.notices")
local picker = require("pitree.ui.picker")
local pins_and_archive = require("pitree.sessions.pins_and_archive")
local server = require("pitree.server")
local sessions = require("pitree.sessions.session")
local task = require("pitree.task")
local ui = require("pitree.ui")
local workspace = require("pitree.sessions.workspace")

local M = {}

local SCOPES = {
  { name = "this project", params = {} },
  { name = "this repository", params = { repository = true } },
  { name = "all projects", params = { all = true } },
}
local NEXT_SORT = { threaded = "recent", recent = "relevance", relevance = "threaded" }
local STATE_GROUPS =
  { running = "PiTreePosition", waiting = "PiTreeQuestion", failed = "PiTreeFailed", cutOff = "PiTreeAborted" }

--- Updates the list of sessions, if that is open, so that its marks stay true.
local fetch_again = function() end

---@param item { path: string, entryId: string? }
---@param query string
---@return { markdown: string, match: string? }
local function peek(item, query)
  return server.request("pi/peek", { path = item.path, entryId = item.entryId, query = query })
end

--- It may run in another pitree, and not be open in this one.
---@param root string
---@param item pitree.Listed
local function stop(root, item)
  if item.state == "running" or item.state == "waiting" then
    sessions.of(workspace.request(root, "resume", { target = item.path })):stop()
  end
end

--- The parts that are there, for a title.
---@param ... string|false|nil
---@return string
local function joined(...)
  local parts = {}
  for at = 1, select("#", ...) do
    parts[#parts + 1] = select(at, ...) or nil
  end
  return table.concat(parts, " · ")
end

---@param item table
---@param place string
---@param marked boolean
---@param width integer
---@return pitree.Chunk[]
local function session_line(item, place, marked, width)
  local active = workspace.shown()
  -- The end of a path tells the most.
  local excess = vim.fn.strchars(place) - math.floor(width * 0.6) + 12
  place = (excess > 0 and "…" .. vim.fn.strcharpart(place, excess + 1) or place):gsub("%c", " ")
  return picker.two_columns({
    { marked and "✓ " or active and active.info.path == item.path and "◆ " or "  ", "PiTreePosition" },
    { item.prefix, "PiTreeConnector" },
    { item.pinned and "pinned " or item.archived and "archived " or "", "PiTreeKey" },
    { item.standing and item.standing .. " " or "", STATE_GROUPS[item.state] or "PiTreeFiles" },
    { item.title, item.name and "PiTreeLabel" },
  }, ("%s %5d %4s"):format(place, item.messageCount, item.age), width)
end

--- Returns the path of the session that the user picks.
---@param root string
---@return string
function M.pick_session(root)
  local params = { root = server.start_for(root), sort = "threaded", moved = true }
  local scope, paths, total = 1, false, 0
  --- By path. They stay marked through other queries.
  local marked = {}
  --- Acts on the marked sessions, or else on the one at hand.
  local function on_chosen(act)
    return function(item)
      act(next(marked) and vim.tbl_values(marked) or { item or task.cancel() })
      marked = {}
    end
  end
  return picker.pick({
    title = function()
      local named, archived = params.namedOnly and "named", params.archived and "archived"
      local count = next(marked) and vim.tbl_count(marked) .. " marked"
      return joined("Resume", SCOPES[scope].name, params.sort, named, archived, tostring(total), count)
    end,
    fetch = function(query, on_sent, limit)
      local asked = vim.tbl_extend("force", params, SCOPES[scope].params, { query = query, limit = limit })
      local listing = server.request("pi/list", asked, on_sent)
      total = listing.total
      return listing.sessions, total > limit
    end,
    line = function(item, width)
      return session_line(item, paths and item.path or item.place or "", marked[item.path] ~= nil, width)
    end,
    preview = peek,
    key = function(item)
      return item.path
    end,
    on_open = function(fetch)
      fetch_again = fetch
    end,
    switches = {
      scope = function()
        scope = scope % #SCOPES + 1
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
      archived = function()
        params.archived = not params.archived
      end,
    },
    actions = {
      mark = function(item)
        marked[(item or task.cancel()).path] = not marked[item.path] and item or nil
        return true
      end,
      rename = function(item)
        server.request("pi/rename", { path = (item or task.cancel()).path, name = ui.input("Name", item.name) })
      end,
      stop = function(item)
        stop(root, item or task.cancel())
      end,
      pin = on_chosen(function(items)
        pins_and_archive.toggle("pin", items)
      end),
      archive = on_chosen(function(items)
        pins_and_archive.toggle("archive", items)
      end),
      delete = on_chosen(pins_and_archive.delete),
    },
  }).path
end

--- Returns the hit that the user picks.
---@param root string
---@param query string?
---@return { path: string, entryId: string }
function M.pick_entry(root, query)
  local uri, scope, count = server.start_for(root), 1, nil
  return picker.pick({
    query = query,
    title = function()
      return joined("Search", SCOPES[scope].name, count)
    end,
    fetch = function(typed, on_sent, limit)
      local asked = vim.tbl_extend("force", SCOPES[scope].params, { root = uri, query = typed, limit = limit })
      local found = server.request("pi/search", asked, on_sent)
      count = typed ~= "" and (found.more and "the first " or "") .. #found.hits or nil
      return found.hits, found.more
    end,
    line = function(hit, width)
      local words = { { hit.role == "" and "" or hit.role .. " ", "PiTreeOther" }, { hit.snippet } }
      return picker.two_columns(words, ("%s %4s"):format(ui.truncate(hit.title, 18), hit.age), width)
    end,
    preview = peek,
    switches = {
      scope = function()
        scope = scope % #SCOPES + 1
      end,
    },
  })
end

---@param found pitree.FoundSession
server.handlers["pi/didFind"] = function(found)
  notices.notify(found.message .. " :PiTree resume offers it.")
end

server.handlers["pi/didChangeList"] = function()
  fetch_again()
end

return M
