--- Moving the project's files to an entry, with the questions that go with it.
local buffers = require("pitree.buffers")
local config = require("pitree.config")
local dialog = require("pitree.dialog")
local rows = require("pitree.rows")
local task = require("pitree.task")
local ui = require("pitree.ui")

local M = {}

--- The lines of the screen that a menu needs besides its list of files.
local MENU_LINES = 15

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
  local departure = buffers.lend_unsaved_during(session, "departure", { entryId = id })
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
  local ok, result = pcall(buffers.lend_unsaved_during, session, method, params)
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
  return buffers.lend_unsaved_during(session, method, vim.tbl_extend("force", params, { conflicts = conflicts }))
end

---@param restored pitree.Restored
function M.report(restored)
  ui.notify(restored.message .. (#restored.files > 0 and " :PiTree undo_restore takes it back." or ""))
end

--- Restores at once. The conversation stays where it is.
---@param session pitree.Session
---@param id string
---@param paths string[]? Default: all that differ.
function M.files(session, id, paths)
  M.report(M.request(session, "restore", { entryId = id, paths = paths }))
end

--- Shows what would change, and restores if the user agrees.
---@param session pitree.Session
---@param id string
function M.files_after_asking(session, id)
  local keys_before = ui.keys_typed()
  local plan = buffers.lend_unsaved_during(session, "restore", { entryId = id, dryRun = true })
  if #plan.files == 0 and #plan.conflicts == 0 then
    ui.notify(plan.message)
  elseif offer(plan, { "Restore the files", "Cancel" }, keys_before) == 1 then
    M.files(session, id)
  end
end

---@param session pitree.Session
function M.undo(session)
  ui.notify(M.request(session, "undoRestore", {}).message)
end

return M
