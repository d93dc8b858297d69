--- Requests that may write the project's files: the questions that the server puts during one, and its report.
local buffers = require("pitree.server.buffers")
local dialog = require("pitree.ui.dialog")
local hold = require("pitree.ui.hold")
local notices = require("pitree.ui.notices")
local rows = require("pitree.tree.rows")
local server = require("pitree.server")
local ui = require("pitree.ui")

local M = {}

--- The lines of the screen that a menu needs besides its list of files.
local MENU_LINES = 16

--- The keys that had been typed when the user last asked for something, or answered.
local keys_before = 0

--- A menu takes keys at once if it comes before the user's next key.
function M.expect_questions()
  keys_before = notices.keys_typed()
end

--- The plan's files, as far as they leave room for a menu's options.
---@param plan pitree.Restored
---@return pitree.Chunk[][]
local function details_of(plan)
  local room, lines = math.max(2, vim.o.lines - MENU_LINES), { { { " " .. plan.message } } }
  local shown = #plan.files <= room and #plan.files or room - 1
  for _, file in ipairs(vim.list_slice(plan.files, 1, shown)) do
    local conflict = vim.list_contains(plan.conflicts, file.path) and "  cannot be merged" or ""
    table.insert(lines, vim.list_extend(rows.file(file), { { conflict, "PiTreeFailed" } }))
  end
  lines[#lines + 1] = shown < #plan.files and { { (" and %d more"):format(#plan.files - shown), "PiTreeDim" } } or nil
  return lines
end

--- Where files are at stake the cursor starts on no option, so that a second Enter changes none.
---@param params pitree.ChooseParams
server.handlers["pi/choose"] = function(params)
  local safe = vim.fn.index(params.options, params.safe) + 1
  local settings = params.plan and { details = details_of(params.plan), start = 0 } or { start = safe }
  settings.unexpected = notices.keys_typed() ~= keys_before or vim.fn.getchar(1) ~= 0
  local choice = dialog.menu(params.title, params.options, settings)
  M.expect_questions()
  return params.options[choice]
end

---@param params pitree.InputParams
server.handlers["pi/input"] = function(params)
  hold.is_asking = true
  local line = ui.read_line(params.title)
  -- It may be a secret, and the history is saved.
  if line and vim.fn.histget("input") == line then
    vim.fn.histdel("input", -1)
  end
  hold.is_asking = false
  M.expect_questions()
  return line
end

--- Sends a request that may restore files, and says what it has done to them.
---@param session pitree.Session
---@param method string
---@param params table
---@return any
function M.request(session, method, params)
  M.expect_questions()
  local result = buffers.lend_for_restore(session, method, params)
  ---@type pitree.Restored?
  local restored = result and (result.restored or result.differing and result)
  if restored then
    local has_more = params.entryId and method ~= "fork" and #restored.differing + #restored.ignored > 0
    local sentences = { restored.message }
    sentences[#sentences + 1] = has_more and (":PiTree restore %s offers those too."):format(params.entryId) or nil
    sentences[#sentences + 1] = method ~= "undoRestore" and #restored.files > 0 and ":PiTree undo_last takes it back."
      or nil
    notices.notify(table.concat(sentences, " "))
  end
  return result
end

return M
