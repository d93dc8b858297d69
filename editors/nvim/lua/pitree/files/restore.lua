--- Moving the project's files to an entry and reverting or applying a turn, with the questions that go with it.
local buffers = require("pitree.server.buffers")
local config = require("pitree.config")
local dialog = require("pitree.ui.dialog")
local rows = require("pitree.tree.rows")
local task = require("pitree.task")
local ui = require("pitree.ui")

local M = {}

--- The lines of the screen that a menu needs besides its list of files.
local MENU_LINES = 15
local IGNORED_OFFERED = 5

--- A line for each item, as far as they leave room for a menu's options.
---@generic T
---@param items T[]
---@param line_of fun(item: T): pitree.Chunk[]
---@return pitree.Chunk[][]
local function listing(items, line_of)
  local room = math.max(2, vim.o.lines - MENU_LINES)
  local shown = #items <= room and #items or room - 1
  local lines = vim.tbl_map(line_of, vim.list_slice(items, 1, shown))
  if shown < #items then
    table.insert(lines, { { (" and %d more"):format(#items - shown), "PiTreeDim" } })
  end
  return lines
end

--- The cursor starts on no option, so that a second Enter changes no file.
---@param question string
---@param options string[]
---@param details pitree.Chunk[][]
---@param unexpected boolean
---@return integer
local function choose(question, options, details, unexpected)
  return dialog.menu(question, options, { details = details, start = 0, unexpected = unexpected }) or task.cancel()
end

--- Shows what a restore would write, and returns the number of the option taken.
---@param plan pitree.Restored
---@param options string[]
---@param keys_before integer The keys typed when the user asked.
---@return integer
local function offer(plan, options, keys_before)
  local details = listing(plan.files, function(file)
    local conflict = vim.list_contains(plan.conflicts, file.path) and "  conflicts with your edits" or ""
    return vim.list_extend(rows.file(file), { { conflict, "PiTreeFailed" } })
  end)
  return choose(plan.message, options, details, ui.keys_typed() ~= keys_before)
end

--- What selecting an entry would leave behind, and which of `options` the user or the setting takes for its files.
--- The first option is to restore them and the second to leave them, which is also the answer if they do not differ.
---@param session pitree.Session
---@param id string
---@param options string[]
---@return integer choice
---@return { offerSummary: boolean, restore: pitree.Restored? } departure
function M.ask_on_leaving(session, id, options)
  local setting, keys_before = config.get().restore_files, ui.keys_typed()
  local departure = buffers.lend_for_restore(session, "departure", { entryId = id })
  if not departure.restore or setting == "never" then
    return 2, departure
  end
  return setting == "always" and 1 or offer(departure.restore, options, keys_before), departure
end

--- Sends a request that may restore files. After a conflict it asks, and sends it again with the answer.
---@param session pitree.Session
---@param method string
---@param params table
---@return any
function M.request(session, method, params)
  local ok, result = pcall(buffers.lend_for_restore, session, method, params)
  if ok then
    return result
  elseif task.kind(result) ~= "conflict" then
    error(result)
  end
  local details = listing(result.data.files, function(path)
    return { { " " .. vim.fn.strtrans(path), "PiTreeFailed" } }
  end)
  local options = { "Keep these files as they are, and restore the others", "Overwrite my edits", "Cancel" }
  local choice = choose("Your edits to these files cannot be merged. Nothing was written.", options, details, true)
  local conflicts = ({ "keep", "overwrite" })[choice] or task.cancel()
  return buffers.lend_for_restore(session, method, vim.tbl_extend("force", params, { conflicts = conflicts }))
end

---@param restored pitree.Restored
---@param id string? The entry that it was to restore.
function M.report(restored, id)
  local sentences = { restored.message }
  if id and #restored.differing + #restored.ignored > 0 then
    table.insert(sentences, (":PiTree restore %s offers those too."):format(id))
  end
  if #restored.files > 0 then
    table.insert(sentences, ":PiTree undo_restore takes it back.")
  end
  ui.notify(table.concat(sentences, " "))
end

--- Restores at once. The conversation stays where it is.
---@param session pitree.Session
---@param id string
---@param paths string[]? Default: all that differ.
function M.files(session, id, paths)
  M.report(M.request(session, "restore", { entryId = id, paths = paths }), id)
end

--- Shows what a request would change, and sends it if the user takes `action`.
---@param session pitree.Session
---@param method "restore"|"revert"|"apply"
---@param params table
---@param action string
local function write_after_asking(session, method, params, action)
  local keys_before = ui.keys_typed()
  local plan = buffers.lend_for_restore(session, method, vim.tbl_extend("error", params, { dryRun = true }))
  local ways = {}
  if #plan.files + #plan.conflicts > 0 then
    ways[1] = { action, params }
  end
  if #plan.differing > 0 and not params.exact then
    table.insert(ways, { "Take the files that still differ too", { entryId = params.entryId, exact = true } })
  end
  for _, path in ipairs(vim.list_slice(plan.ignored, 1, IGNORED_OFFERED)) do
    table.insert(ways, { "Only bring back " .. vim.fn.strtrans(path), { entryId = params.entryId, paths = { path } } })
  end
  if #ways == 0 then
    return ui.notify(plan.message)
  end
  local titles = vim.tbl_map(function(way)
    return way[1]
  end, ways)
  local chosen = (ways[offer(plan, vim.list_extend(titles, { "Cancel" }), keys_before)] or task.cancel())[2]
  if chosen.exact and not params.exact then
    write_after_asking(session, method, chosen, "Restore exactly, whoever changed them")
  else
    M.report(M.request(session, method, chosen), params.entryId)
  end
end

---@param session pitree.Session
---@param id string
function M.files_after_asking(session, id)
  write_after_asking(session, "restore", { entryId = id }, "Restore the files")
end

--- Takes the turn's changes out of the files, or puts them in.
---@param session pitree.Session
---@param method "revert"|"apply"
---@param id string
---@param at_once boolean?
function M.turn(session, method, id, at_once)
  if at_once then
    return M.report(M.request(session, method, { entryId = id }))
  end
  write_after_asking(session, method, { entryId = id }, method == "revert" and "Revert the turn" or "Apply the turn")
end

---@param session pitree.Session
function M.undo(session)
  ui.notify(M.request(session, "undoRestore", {}).message)
end

return M
