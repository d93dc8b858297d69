--- The progress and the answer of an inline prompt: under its line while there is room, and otherwise in a float.
local code_keys = require("pitree.review.code_keys")
local notices = require("pitree.ui.notices")
local panes = require("pitree.ui.pane")
local questions = require("pitree.sessions.questions")
local review = require("pitree.review")
local sessions = require("pitree.sessions.session")
local task = require("pitree.task")
local ui = require("pitree.ui")

local M = {}

--- Of a longer answer the end is shown, and `read` has all of it.
local MAX_LINES = 14
--- More than that many lines can hold.
local MAX_BYTES = 8000

local answer_marks = vim.api.nvim_create_namespace("pitree.spot")

---@class pitree.InlineAnswer
---@field session pitree.Session
---@field draft string The id of the prompt's draft.
---@field run any Its run, once that has started.
---@field prompt string? The id of its prompt, once it has ended.
---@field buffer integer
---@field mark integer
---@field recorded string What its finished steps said.
---@field streaming string What the step under way has said so far.
---@field failure string?
---@field running boolean
---@field decided_at string? Its text when the user last kept or undid something.
---@field follows boolean It shows even where its buffer does not: until it has ended and the user has moved on.

---@type pitree.InlineAnswer?
local answer
local float = panes.none()

---@param shown pitree.InlineAnswer
---@return string
local function text_of(shown)
  return vim.trim(shown.recorded .. "\n\n" .. shown.streaming)
end

---@param shown pitree.InlineAnswer
---@return boolean
local function has_changes(shown)
  return vim.iter(shown.session.pending and shown.session.pending.turns or {}):any(function(turn)
    return turn.entryId == shown.prompt
  end)
end

function M.dismiss()
  if answer and vim.api.nvim_buf_is_valid(answer.buffer) then
    vim.api.nvim_buf_clear_namespace(answer.buffer, answer_marks, 0, -1)
    code_keys.set(answer.buffer, "answer", nil)
  end
  answer = nil
  float:close()
end

--- Opens the whole answer in a window of its own.
function M.read()
  local shown = answer or task.fail("There is no inline answer.")
  local buffer = ui.scratch("pitree-answer")
  ui.set_lines(buffer, 0, -1, vim.split(vim.trim(text_of(shown) .. "\n\n" .. (shown.failure or "")), "\n"))
  ui.as_markdown(buffer)
  local window = ui.show_sheet(buffer, "Answer", 100)
  ui.set_options(window, { smoothscroll = true })
  vim.api.nvim_win_set_config(window, { footer = " q close " })
end

---@param shown pitree.InlineAnswer
local function bind(shown)
  local handlers = { read = M.read, dismiss = M.dismiss }
  if shown.running then
    function handlers.stop()
      shown.session:stop()
    end
  end
  -- These are for this answer's turn alone, also if it has changed nothing.
  for name, undo in pairs({ keep = false, undo = true }) do
    handlers[name] = function()
      if shown.prompt then
        review.decide_in_sight(undo, shown.session, shown.prompt)
      elseif shown.running then
        notices.notify("This turn has not ended yet.")
      else
        M.dismiss()
      end
    end
  end
  code_keys.set(shown.buffer, "answer", handlers)
end

--- What the run is doing and which keys apply, in as few lines as the width allows.
---@param shown pitree.InlineAnswer
---@param width integer
---@param keys_in integer The buffer whose keys the user has at hand.
---@return string[]
local function footer(shown, width, keys_in)
  local function hint(name)
    return code_keys.hint(keys_in, name)
  end
  local parts = { hint("dismiss") }
  if shown.running and shown.session:question() then
    parts = { "Waiting for you", ":PiTree answer", hint("stop") }
  elseif shown.running and not shown.run and shown.session.info.running then
    parts = { "Queued behind the run under way…", hint("stop") }
  elseif shown.running then
    parts = { ui.truncate(shown.session:doing() or "Working", width - 12) .. "…", hint("stop") }
  elseif has_changes(shown) then
    parts = { hint("keep"), hint("undo"), code_keys.hint(keys_in, "next_hunk", "next"), hint("dismiss") }
  end
  local lines = {}
  for _, part in ipairs(parts) do
    local joined = lines[#lines] and lines[#lines] .. "  " .. part
    if joined and vim.fn.strdisplaywidth(joined) <= width then
      lines[#lines] = joined
    else
      table.insert(lines, part)
    end
  end
  return lines
end

--- The lines of the answer, at most `height`.
---@param shown pitree.InlineAnswer
---@param width integer
---@param height integer
---@param keys_in integer
---@return pitree.Chunk[][]
local function box(shown, width, height, keys_in)
  local lines, last = {}, footer(shown, width, keys_in)
  local room = math.max(2, height - #last)
  local function add(texts, group)
    for _, text in ipairs(texts) do
      table.insert(lines, { text, group })
    end
  end
  local text = text_of(shown)
  add(text ~= "" and ui.wrap(text:sub(-MAX_BYTES), width) or {})
  add(shown.failure and ui.wrap(shown.failure, width) or {}, "PiTreeFailed")
  local question = shown.running and shown.session:question()
  if question then
    local asked = ui.wrap(questions.text(question):sub(1, MAX_BYTES), width)
    -- Rather none of a command than its harmless end.
    add(#asked < room and asked or ui.wrap(question.message, width), "PiTreeQuestion")
  end
  if #lines > room or #text > MAX_BYTES then
    lines = vim.list_slice(lines, math.max(1, #lines - room + 2))
    table.insert(lines, 1, { "↑ more  " .. code_keys.hint(keys_in, "read"), "PiTreeKey" })
  end
  add(last, "PiTreeDim")
  return vim.tbl_map(function(line)
    return {
      { "▎ ", { "PiTreeInline", "PiTreeActive" } },
      { ui.pad(line[1], width + 1), { "PiTreeInline", line[2] } },
    }
  end, lines)
end

--- How many rows of the window are left under a line. None if the line is folded away or out of sight.
---@param window integer
---@param line integer
---@return integer
local function rows_under(window, line)
  return vim.api.nvim_win_call(window, function()
    local view = vim.fn.winsaveview()
    if line < view.topline or line > vim.fn.line("w$") or vim.fn.foldclosed(line) ~= -1 then
      return 0
    end
    local range = { start_row = view.topline - 1, start_vcol = view.skipcol, end_row = line - 1 }
    return vim.fn.winheight(0) - view.topfill - vim.api.nvim_win_text_height(0, range).all
  end)
end

--- At the window's top or bottom, whichever is further from its cursor.
---@param window integer
---@param lines pitree.Chunk[][]
---@param width integer
local function draw_float(window, lines, width)
  local height = vim.fn.winheight(window)
  local cursor_is_low = vim.api.nvim_win_call(window, vim.fn.winline) > height / 2
  local row = cursor_is_low and 0 or math.max(0, height - #lines)
  local column = vim.fn.getwininfo(window)[1].textoff
  local shape = { relative = "win", win = window, row = row, col = column, width = width + 3, height = #lines }
  if float:is_open() and vim.api.nvim_win_get_tabpage(float.window) == vim.api.nvim_get_current_tabpage() then
    vim.api.nvim_win_set_config(float.window, shape)
  else
    float:close()
    local look = { style = "minimal", border = "none", focusable = false, zindex = 40, noautocmd = true }
    float = panes.new(vim.api.nvim_open_win(ui.scratch("pitree-inline"), false, vim.tbl_extend("error", shape, look)))
    ui.set_options(float.window, { wrap = false, foldenable = false })
  end
  ui.draw(float.buffer, 0, -1, lines)
end

--- The window of this tab to draw in, if any.
---@param shown pitree.InlineAnswer
---@return integer?
local function host_window(shown)
  local current = vim.api.nvim_get_current_win()
  if vim.api.nvim_get_current_buf() == shown.buffer then
    return current
  elseif vim.fn.bufwinid(shown.buffer) ~= -1 then
    return vim.fn.bufwinid(shown.buffer)
  end
  return shown.follows and (vim.fn.win_gettype() == "" and current or vim.fn.win_getid(1)) or nil
end

--- Not in the first column, where replacing the line above would take the mark along.
---@param buffer integer
---@param row integer
---@param mark vim.api.keyset.set_extmark
---@return integer
local function set_mark(buffer, row, mark)
  mark.right_gravity, mark.strict = false, false
  return vim.api.nvim_buf_set_extmark(buffer, answer_marks, row, 1, mark)
end

---@param shown pitree.InlineAnswer
local function place(shown)
  local window = host_window(shown)
  if not window then
    return float:close()
  end
  local info = vim.fn.getwininfo(window)[1]
  local width = math.max(12, math.min(info.width - info.textoff - 3, 100))
  local lines = box(shown, width, math.min(MAX_LINES + 1, math.floor(info.height / 2)), info.bufnr)
  local fits = false
  if vim.api.nvim_buf_is_loaded(shown.buffer) then
    local row = vim.api.nvim_buf_get_extmark_by_id(shown.buffer, answer_marks, shown.mark, {})[1] or 0
    row = math.min(row, vim.api.nvim_buf_line_count(shown.buffer) - 1)
    fits = info.bufnr == shown.buffer and rows_under(window, row + 1) >= #lines
    set_mark(shown.buffer, row, { id = shown.mark, virt_lines = fits and lines or nil })
  end
  if fits then
    float:close()
  else
    draw_float(window, lines, width)
  end
end

local draw = task.coalesced(function()
  -- Not from within an autocommand, where windows may be locked.
  task.sleep(15)
  if answer and vim.fn.getcmdwintype() == "" then
    place(answer)
  end
end)

--- Shows the run of a draft under a line. Returns the function to call when it has ended.
---@param session pitree.Session
---@param draft string
---@param buffer integer
---@param line integer
---@return fun(ended: pitree.Submitted?)
function M.begin(session, draft, buffer, line)
  M.dismiss()
  ---@type pitree.InlineAnswer
  local begun = {
    session = session,
    draft = draft,
    buffer = buffer,
    mark = set_mark(buffer, line - 1, {}),
    recorded = "",
    streaming = "",
    running = true,
    follows = true,
  }
  answer = begun
  bind(begun)
  draw()
  return function(ended)
    if ended and ended.firstPromptId and answer == begun then
      -- What was streamed goes on with the replies to the steering messages.
      begun.recorded, begun.streaming = session:request("turn", { entryId = ended.firstPromptId }).answer, ""
    end
    if answer ~= begun then
      return
    elseif not ended then
      return M.dismiss()
    end
    begun.running, begun.failure, begun.prompt = false, ended.errorMessage, ended.firstPromptId or ended.promptId
    -- Its last change may have been decided between its last word and the run's end.
    if begun.decided_at ~= "" and begun.decided_at == text_of(begun) and not (has_changes(begun) or begun.failure) then
      return M.dismiss()
    elseif text_of(begun) == "" and not begun.failure then
      begun.recorded = ended.stopReason == "aborted" and "Stopped." or "The turn ended with no answer."
    end
    bind(begun)
    draw()
  end
end

---@param shown pitree.InlineAnswer
---@param event pitree.Event
local function follow_run(shown, event)
  if event.type == "text" then
    shown.streaming = shown.streaming .. event.delta
  elseif event.type == "settled" then
    shown.recorded, shown.streaming = text_of(shown), ""
  elseif event.type == "retry" then
    shown.streaming = ""
  end
end

sessions.listen(function(session, event)
  if not answer or answer.session ~= session then
    return
  end
  local crashed = event.type == "disconnected" and not session.closed
  answer.decided_at = event.type == "decided" and text_of(answer) or answer.decided_at
  local is_outdated = event.type == "start" or (event.type == "decided" and not has_changes(answer))
  if crashed or (is_outdated and not answer.running) then
    return M.dismiss()
  elseif event.type == "start" and event.draftId == answer.draft then
    answer.run = event.run
  elseif event.run and event.run == answer.run then
    follow_run(answer, event)
  end
  draw()
end)

local moves = { "WinScrolled", "WinResized", "WinEnter", "BufEnter", "CursorMoved", "CursorMovedI", "TextChanged" }
vim.api.nvim_create_autocmd(moves, {
  group = ui.group,
  callback = function(event)
    if answer then
      answer.follows = answer.follows and (answer.running or event.event ~= "BufEnter")
      draw()
    end
  end,
})

return M
