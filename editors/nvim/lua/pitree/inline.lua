--- What a run shows in code buffers: its progress and answer at the spot, and its edits until they are kept or undone.
local actions = require("pitree.actions")
local buffers = require("pitree.buffers")
local questions = require("pitree.questions")
local sessions = require("pitree.session")
local task = require("pitree.task")
local ui = require("pitree.ui")
local workspace = require("pitree.workspace")

local M = {}

--- Of a longer answer the end is shown; the panel has all of it.
local MAX_LINES = 14

local answer_marks = vim.api.nvim_create_namespace("pitree.spot")
local edit_marks = vim.api.nvim_create_namespace("pitree.edits")

---@class pitree.InlineAnswer
---@field session pitree.Session
---@field draft string The id of the prompt's draft.
---@field run any Its run, once that has started.
---@field buffer integer
---@field mark integer
---@field text string
---@field failure string?
---@field running boolean

---@type pitree.InlineAnswer?
local answer
---@type table<integer, function>
local unbind = {}

---@param session pitree.Session
---@param undo boolean
function M.review(session, undo)
  if not session.disconnected then
    buffers.lend_during(session, "review", { undo = undo })
  end
  if answer and answer.session == session and not answer.running then
    M.dismiss()
  end
end

---@param session pitree.Session
---@param buffer integer
local function bind(session, buffer)
  if unbind[buffer] then
    unbind[buffer]()
  end
  unbind[buffer] = actions.bind(buffer, "inline", {
    keep = function()
      M.review(session, false)
    end,
    undo = function()
      M.review(session, true)
    end,
    stop = function()
      session:stop()
    end,
  })
end

local function release_keys()
  for buffer, restore in pairs(unbind) do
    local marked = vim.api.nvim_buf_is_loaded(buffer)
      and vim.api.nvim_buf_get_extmarks(buffer, edit_marks, 0, -1, {})[1]
    if not marked and not (answer and answer.buffer == buffer) then
      restore()
      unbind[buffer] = nil
    end
  end
end

function M.dismiss()
  if answer and vim.api.nvim_buf_is_loaded(answer.buffer) then
    vim.api.nvim_buf_clear_namespace(answer.buffer, answer_marks, 0, -1)
  end
  answer = nil
  release_keys()
end

--- The last lines of a text.
---@param text string
---@param width integer
---@return string[]
local function wrap(text, width)
  local lines = ui.wrap(text:sub(-4000), width)
  return vim.list_slice(lines, math.max(1, #lines - MAX_LINES + 1))
end

local draw = task.coalesced(function()
  local shown = answer and vim.api.nvim_buf_is_loaded(answer.buffer) and answer
  local row = shown and vim.api.nvim_buf_get_extmark_by_id(shown.buffer, answer_marks, shown.mark, {})[1]
  if not shown or not row then
    return
  end
  local window = vim.fn.getwininfo(vim.fn.bufwinid(shown.buffer))[1] or { width = 80, textoff = 0 }
  local width, lines = math.max(20, math.min(window.width - window.textoff - 3, 100)), {}
  local function add(text, group)
    table.insert(
      lines,
      { { "▎ ", { "PiTreeInline", "PiTreeActive" } }, { ui.pad(text, width + 1), { "PiTreeInline", group } } }
    )
  end
  for _, line in ipairs(shown.text ~= "" and wrap(shown.text, width) or {}) do
    add(line)
  end
  for _, line in ipairs(shown.failure and wrap(shown.failure, width) or {}) do
    add(line, "PiTreeFailed")
  end
  local hint = actions.hint("inline", { "keep", "undo" })
  local question = shown.running and shown.session:question()
  if question then
    local lines_asked = wrap(questions.text(question), width)
    if #lines_asked == MAX_LINES then
      -- Rather none of a command than its harmless end.
      lines_asked = wrap(question.message, width)
    end
    for _, line in ipairs(lines_asked) do
      add(line, "PiTreeQuestion")
    end
    hint = "Waiting for you  :PiTree answer  " .. actions.hint("inline", { "stop" })
  elseif shown.running then
    hint = ui.truncate(shown.session:doing() or "Working", width - 12) .. "…  " .. actions.hint("inline", { "stop" })
  elseif not next(shown.session.edits) then
    hint = actions.hint("inline", { "keep" }):gsub("keep$", "dismiss")
  end
  add(hint, "PiTreeDim")
  row = math.min(row, vim.api.nvim_buf_line_count(shown.buffer) - 1)
  vim.api.nvim_buf_set_extmark(shown.buffer, answer_marks, row, 0, { id = shown.mark, virt_lines = lines })
  task.sleep(30)
end)

---@param session pitree.Session
---@param path string
local function highlight(session, path)
  local buffer = buffers.find(path)
  if not buffer then
    return
  end
  vim.api.nvim_buf_clear_namespace(buffer, edit_marks, 0, -1)
  local count = vim.api.nvim_buf_line_count(buffer)
  for _, change in ipairs(session.edits[path] or {}) do
    bind(session, buffer)
    local removed = vim.tbl_map(function(line)
      return { { line, { "PiTreeOmitted", "PiTreeRemoved" } }, { (" "):rep(vim.o.columns), "PiTreeRemoved" } }
    end, change.removed)
    local row = math.min(change.start, count - 1)
    vim.api.nvim_buf_set_extmark(
      buffer,
      edit_marks,
      row,
      0,
      { virt_lines = removed, virt_lines_above = change.start < count }
    )
    if change["end"] > change.start then
      local mark = { end_row = math.min(change["end"], count) - 1, line_hl_group = "PiTreeAdded" }
      vim.api.nvim_buf_set_extmark(buffer, edit_marks, row, 0, mark)
    end
  end
end

--- Shows the run of a draft under a line. Returns the function to call when it has ended.
---@param session pitree.Session
---@param draft string
---@param buffer integer
---@param line integer
---@return fun(failure: string?)
function M.begin(session, draft, buffer, line)
  M.dismiss()
  local mark =
    vim.api.nvim_buf_set_extmark(buffer, answer_marks, line - 1, 0, { right_gravity = false, strict = false })
  local begun = { session = session, draft = draft, buffer = buffer, mark = mark, text = "", running = true }
  answer = begun
  bind(session, buffer)
  draw()
  return function(failure)
    begun.running, begun.failure = false, failure
    if answer == begun and begun.text == "" and not failure and not next(session.edits) then
      M.dismiss()
    end
    draw()
  end
end

sessions.listen(function(session, event)
  if event.type == "edited" then
    buffers.reload()
    session.edits[event.path] = event.changes
    highlight(session, event.path)
  end
  for _, path in ipairs(event.type == "reviewed" and event.paths or {}) do
    session.edits[path] = nil
    highlight(session, path)
    release_keys()
  end
  if answer and answer.session == session then
    local crashed = event.type == "disconnected" and not session.closed
    if crashed or (event.type == "start" and not answer.running) then
      return M.dismiss()
    elseif event.type == "start" and event.draftId == answer.draft then
      answer.run = event.run
    elseif event.type == "text" and event.run == answer.run then
      answer.text = session.stream.text
    end
    draw()
  end
end)

vim.api.nvim_create_autocmd("BufWinEnter", {
  group = ui.group,
  callback = function(event)
    local session = workspace.shown()
    for path in pairs(session and not unbind[event.buf] and session.edits or {}) do
      if buffers.find(path) == event.buf then
        highlight(session --[[@as pitree.Session]], path)
      end
    end
  end,
})

return M
