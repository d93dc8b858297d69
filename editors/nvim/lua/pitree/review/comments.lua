--- Comments on lines of a file or of a diff's side: showing them, writing one, and sending them.
local buffer_text = require("pitree.server.buffer_text")
local code_window = require("pitree.ui.code_window")
local diff_tab = require("pitree.files.diff_tab")
local drafts = require("pitree.prompt.drafts")
local hold = require("pitree.ui.hold")
local notices = require("pitree.ui.notices")
local operations = require("pitree.tree.operations")
local pending = require("pitree.review.pending")
local review = require("pitree.review")
local task = require("pitree.task")
local ui = require("pitree.ui")

local M = {}

local marks = vim.api.nvim_create_namespace("pitree.comments")

--- By buffer, and there by the mark that spans its lines.
---@type table<integer, table<integer, pitree.Comment>>
local drawn = {}
--- A text that no server has taken. The next comment starts with it.
---@type string?
local unsaved

---@param buffer integer
---@param comments pitree.Comment[]
function M.draw(buffer, comments)
  drawn[buffer] = #comments > 0 and {} or nil
  vim.api.nvim_buf_clear_namespace(buffer, marks, 0, -1)
  local count, window = vim.api.nvim_buf_line_count(buffer), vim.fn.win_findbuf(buffer)[1]
  local width = window and vim.api.nvim_win_get_width(window) - vim.fn.getwininfo(window)[1].textoff or 80
  for _, comment in ipairs(comments) do
    local first = math.min(comment.start, count - 1)
    local last = math.max(first, math.min(comment["end"], count) - 1)
    local span = { end_row = last, number_hl_group = "PiTreeComment" }
    drawn[buffer][vim.api.nvim_buf_set_extmark(buffer, marks, first, 0, span)] = comment
    -- Lines of its own would put the two sides of a diff out of step.
    local is_diff = window and vim.wo[window].diff
    local lines = vim.tbl_map(function(line)
      return { { "▌ " .. line, "PiTreeComment" } }
    end, is_diff and { (comment.text:gsub("%c", " ")) } or ui.wrap(comment.text, math.max(20, width - 3)))
    vim.api.nvim_buf_set_extmark(buffer, marks, last, 0, is_diff and { virt_text = lines[1] } or { virt_lines = lines })
  end
end

---@param buffer integer
---@return pitree.Comment?
local function at_cursor(buffer)
  local row = code_window.cursor_line() - 1
  for id, comment in pairs(drawn[buffer] or {}) do
    local mark = vim.api.nvim_buf_get_extmark_by_id(buffer, marks, id, { details = true })
    if mark[1] and mark[1] <= row and row <= mark[3].end_row then
      return comment
    end
  end
end

--- As for `pi/comment`.
---@param buffer integer
---@param range pitree.CommandOptions
---@return table
local function place_in(buffer, range)
  local place, tab =
    { start = (range.first or code_window.cursor_line()) - 1, ["end"] = range.last }, diff_tab.current()
  if not tab then
    place.path = buffer_text.is_file(buffer) and buffer_text.path(buffer) or task.fail("This buffer is no file.")
    place.fileText = pending.text_of(buffer)
    return place
  end
  local texts = not tab.list:has_focus() and tab.file_texts or task.fail("Move to a line of a file first.")
  local is_left = tab.texts[1]:has_focus()
  place.path, place.fileText = tab.shown.file.path, (is_left and texts.before or not is_left and texts.after) or ""
  place.beforeText = is_left and place.fileText or texts.before or ""
  return place
end

--- On the range, or the hunk or line at the cursor. A comment that is at the cursor is changed, and removed if emptied.
---@param text string? Without it, the user is asked.
---@param range pitree.CommandOptions
function M.write(text, range)
  local buffer = vim.api.nvim_get_current_buf()
  local old = not range.first and at_cursor(buffer) or nil
  local params = old and { id = old.id } or place_in(buffer, range)
  params.text = text or ui.input(old and "Comment (empty removes it)" or "Comment", old and old.text or unsaved)
  if not old and vim.trim(params.text) == "" then
    return
  end
  unsaved = params.text
  hold.during(function()
    local session = review.session()
    local count = #session:request("comment", params).comments
    unsaved = nil
    pending.fetch(session)
    notices.notify(("%d %s for the next prompt."):format(count, count == 1 and "comment" or "comments"))
  end)
end

--- As a prompt with no text of its own.
function M.send()
  local session = review.session()
  if #(session.pending or { comments = {} }).comments == 0 then
    return notices.notify("There are no comments to send.")
  end
  session.pending.comments = {}
  notices.notify("Sending the comments.")
  local sent, failure = pcall(
    operations.send,
    session,
    { id = drafts.new_id(), text = "" },
    { method = "submit", steer = true }
  )
  pending.fetch(session)
  assert(sent, failure)
end

return M
