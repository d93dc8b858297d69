--- From a line of code to the prompt that wrote it: a menu for some lines, and annotations for a whole buffer.
local buffer_text = require("pitree.server.buffer_text")
local dialog = require("pitree.ui.dialog")
local diff_tab = require("pitree.files.diff_tab")
local notices = require("pitree.ui.notices")
local operations = require("pitree.tree.operations")
local panel = require("pitree.panel")
local picker = require("pitree.ui.picker")
local server = require("pitree.server")
local sessions = require("pitree.sessions.session")
local task = require("pitree.task")
local ui = require("pitree.ui")
local workspace = require("pitree.sessions.workspace")

local M = {}

local namespace = vim.api.nvim_create_namespace("pitree.blame")
--- While the user types, annotations are fetched this often at most.
local PAUSE_MS = 300

--- For each annotated buffer, the function that fetches its annotations again.
---@type table<integer, function>
local annotated = {}

---@return integer buffer
---@return string root
local function current_file()
  if not buffer_text.is_file(0) then
    task.fail("Blame is for the lines of a file. Go to one first.")
  end
  return vim.api.nvim_get_current_buf(), workspace.root()
end

---@param buffer integer
---@param root string
---@return pitree.BlameRange[]
local function ranges_of(buffer, root)
  local params = { uri = vim.uri_from_bufnr(buffer), text = buffer_text.get(buffer), repository = true }
  server.start_for(root)
  return server.request("pi/blame", params).ranges
end

---@param range pitree.BlameRange
local function read(range)
  local turn = server.request("pi/peek", { path = range.path, entryId = range.entryId, turn = true })
  local buffer = ui.scratch("pitree-turn")
  ui.set_lines(buffer, 0, -1, vim.split(turn.markdown, "\n"))
  ui.as_markdown(buffer)
  local window = ui.show_sheet(buffer, range.timeText .. " · " .. range.sessionTitle, 100)
  ui.set_options(window, { conceallevel = 2, concealcursor = "nc" })
end

---@param range pitree.BlameRange
---@param root string
local function show_diff(range, root)
  diff_tab.changes(sessions.of(workspace.request(root, "resume", { target = range.path })), range.entryId)
end

---@param range pitree.BlameRange
---@param root string
local function continue_from(range, root)
  local session = sessions.of(workspace.request(root, "resume", { target = range.path }))
  local function move()
    operations.select(session, session:request("turn", { entryId = range.entryId }).leafId)
    return session.info
  end
  -- Another session is shown only once the user has agreed to the move.
  if session == workspace.shown() then
    move()
  else
    workspace.switch(root, move)
  end
  panel.open(session, "")
  panel.focus("prompt")
end

--- Lines count from 1. Default: the cursor's.
---@param first integer?
---@param last integer?
function M.show(first, last)
  first, last = first or vim.fn.line("."), last or vim.fn.line(".")
  local buffer, root = current_file()
  local turns, seen = {}, {}
  for _, range in ipairs(ranges_of(buffer, root)) do
    if range.start < last and range["end"] >= first and not seen[range.path .. range.promptId] then
      seen[range.path .. range.promptId] = true
      table.insert(turns, { text = range.prompt, detail = range.timeText, range = range })
    end
  end
  if #turns == 0 then
    return notices.notify(
      ("Unknown: no session has a record of %s."):format(first == last and "this line" or "these lines")
    )
  end
  local range = (#turns == 1 and turns[1] or picker.pick_from("Written by", turns)).range
  local details = { { { (" %s · %s"):format(range.timeText, range.sessionTitle), "PiTreeDim" } } }
  local options = { "Read the turn", "See its diff", "Continue from it" }
  local choice = dialog.menu(range.prompt, options, { title = "Written by", details = details }) or task.cancel()
  local act = ({ read, show_diff, continue_from })[choice]
  act(range, root)
end

---@param buffer integer
---@param ranges pitree.BlameRange[]
local function draw(buffer, ranges)
  vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
  local function mark(row, text, group)
    local options = { virt_text = { { text, group } }, virt_text_pos = "eol_right_align", hl_mode = "combine" }
    vim.api.nvim_buf_set_extmark(buffer, namespace, row, 0, options)
  end
  local lines, next_range, last = vim.api.nvim_buf_get_lines(buffer, 0, -1, false), 1, nil
  local window = vim.fn.bufwinid(buffer)
  local room = math.floor((window == -1 and vim.o.columns or vim.api.nvim_win_get_width(window)) * 0.4)
  for row = 0, #lines - 1 do
    next_range = next_range + ((ranges[next_range] and ranges[next_range]["end"] <= row) and 1 or 0)
    local range = ranges[next_range] and ranges[next_range].start <= row and ranges[next_range] or nil
    if range then
      local text = ("%s %s"):format(ui.truncate(range.prompt, math.max(12, room - 13)), range.timeText:sub(1, 10))
      mark(row, range ~= last and text .. " ┐" or "│", "PiTreeActive")
      last = range
    elseif last ~= false and lines[row + 1]:find("%S") then
      mark(row, "unknown  ", "PiTreeDim")
      last = false
    end
  end
end

function M.toggle_annotations()
  local buffer, root = current_file()
  local group = vim.api.nvim_create_augroup("pitree.blame." .. buffer, {})
  if annotated[buffer] then
    annotated[buffer] = nil
    return vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
  end
  annotated[buffer] = task.coalesced(function()
    if not annotated[buffer] or not buffer_text.is_file(buffer) then
      return
    end
    local stamp = buffer_text.stamp(buffer)
    local ok, ranges = pcall(ranges_of, buffer, root)
    if not ok then
      annotated[buffer] = task.kind(ranges) == "crashed" and annotated[buffer] or nil
      error(ranges)
    elseif annotated[buffer] and buffer_text.is_file(buffer) and stamp == buffer_text.stamp(buffer) then
      draw(buffer, ranges)
    end
    task.sleep(PAUSE_MS)
  end)
  local events = { "TextChanged", "TextChangedI", "BufEnter", "BufReadPost" }
  vim.api.nvim_create_autocmd(events, { group = group, buffer = buffer, callback = annotated[buffer] })
  annotated[buffer]()
end

sessions.listen(function(_, event)
  for _, fetch in pairs(event.type == "end" and annotated or {}) do
    fetch()
  end
end)

return M
