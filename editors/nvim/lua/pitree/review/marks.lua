--- Pending changes in the user's buffers: added lines marked, removed lines shown, and keys to decide on them.
local buffer_text = require("pitree.server.buffer_text")
local code_keys = require("pitree.review.code_keys")
local code_window = require("pitree.ui.code_window")
local comments = require("pitree.review.comments")
local diff_tab = require("pitree.files.diff_tab")
local handlers = require("pitree.review.keys")
local pending = require("pitree.review.pending")
local sessions = require("pitree.sessions.session")
local task = require("pitree.task")
local ui = require("pitree.ui")

local hunk_marks = vim.api.nvim_create_namespace("pitree.edits")
local hint_marks = vim.api.nvim_create_namespace("pitree.hint")

--- What each buffer shows, and the state of its text that this was worked out for.
---@type table<integer, { hunks: pitree.Hunk[], stamp: string }>
local drawn = {}
--- The keys stay after a buffer's last hunk: redo is among them, and a second press must not reach Vim's own `u` or `X`.
---@type table<integer, boolean>
local has_keys = {}

--- The keys, beside the cursor while that is on a hunk.
local function draw_hint()
  local buffer, line = vim.api.nvim_get_current_buf(), code_window.cursor_line()
  local shown = drawn[buffer]
  if not shown then
    return
  end
  vim.api.nvim_buf_clear_namespace(buffer, hint_marks, 0, -1)
  local hunk = shown.stamp == buffer_text.stamp(buffer) and code_window.hunks_on(shown.hunks, line, line)[1]
  if hunk then
    local undo = hunk.conflict and "changed since: no undo" or code_keys.hint(buffer, "undo_hunk", "undo")
    local parts = { code_keys.hint(buffer, "keep_hunk", "keep"), undo, code_keys.hint(buffer, "comment") }
    local text = { { table.concat(parts, "  "), "PiTreeDim" } }
    local mark = { virt_text = text, virt_text_pos = "eol_right_align", hl_mode = "combine" }
    vim.api.nvim_buf_set_extmark(buffer, hint_marks, line - 1, 0, mark)
  end
end

---@param buffer integer
---@param hunk pitree.Hunk
local function draw_hunk(buffer, hunk)
  local count = vim.api.nvim_buf_line_count(buffer)
  local row, fill = math.min(hunk.start, count - 1), { (" "):rep(vim.o.columns), "PiTreeRemoved" }
  local removed = vim.tbl_map(function(line)
    return { { line:gsub("\r$", ""), { "PiTreeOmitted", "PiTreeRemoved" } }, fill }
  end, hunk.removed)
  if #removed == 0 and hunk["end"] == hunk.start then
    local note = hunk.onDiskOnly and "Changed on disk, under your unsaved text." or "The file as a whole has changed."
    removed = { { { note, "PiTreeDim" } } }
  end
  removed[#removed + 1] = hunk.whiteSpace and { { hunk.whiteSpace, "PiTreeDim" } } or nil
  local above = { virt_lines = removed, virt_lines_above = hunk.start < count, virt_lines_overflow = "scroll" }
  vim.api.nvim_buf_set_extmark(buffer, hunk_marks, row, 0, above)
  if hunk["end"] > hunk.start then
    local group = hunk.conflict and "PiTreeConflict" or "PiTreeAdded"
    local mark = { end_row = math.min(hunk["end"], count) - 1, line_hl_group = group }
    vim.api.nvim_buf_set_extmark(buffer, hunk_marks, row, 0, mark)
  end
end

--- Neovim shows lines above the first only if the window is scrolled up to them.
---@param buffer integer
---@param count integer
local function reveal_top(buffer, count)
  for _, window in ipairs(vim.fn.win_findbuf(buffer)) do
    vim.api.nvim_win_call(window, function()
      local view = vim.fn.winsaveview()
      if view.topline == 1 and view.topfill == 0 then
        vim.fn.winrestview({ topfill = math.max(0, math.min(count, vim.fn.winheight(0) - vim.fn.winline())) })
      end
    end)
  end
end

---@param buffer integer
---@param found pitree.Hunks?
local function draw(buffer, found)
  local hunks, has_any = found and found.hunks or {}, found ~= nil and #found.hunks + #found.comments > 0
  if (drawn[buffer] ~= nil) ~= has_any then
    has_keys[buffer] = true
    code_keys.set(buffer, "review", handlers, has_any)
  end
  drawn[buffer] = nil
  if not vim.api.nvim_buf_is_valid(buffer) then
    return
  end
  vim.api.nvim_buf_clear_namespace(buffer, hunk_marks, 0, -1)
  vim.api.nvim_buf_clear_namespace(buffer, hint_marks, 0, -1)
  comments.draw(buffer, found and found.comments or {})
  if not has_any then
    return
  end
  drawn[buffer] = { hunks = hunks, stamp = buffer_text.stamp(buffer) }
  for _, hunk in ipairs(hunks) do
    draw_hunk(buffer, hunk)
  end
  if hunks[1] and hunks[1].start == 0 then
    reveal_top(buffer, math.max(#hunks[1].removed + (hunks[1].whiteSpace and 1 or 0), hunks[1]["end"] == 0 and 1 or 0))
  end
  draw_hint()
end

--- An answer for a text that has changed since is dropped. That change leads to a new request.
---@param buffer integer
local function update(buffer)
  local session = pending.of_buffer(buffer)
  if not session then
    return drawn[buffer] and draw(buffer)
  elseif #vim.fn.win_findbuf(buffer) == 0 then
    return
  end
  local stamp = buffer_text.stamp(buffer)
  local found = pending.hunks(session, buffer)
  if buffer_text.is_file(buffer) and buffer_text.stamp(buffer) == stamp then
    draw(buffer, found)
  end
end

---@param tab pitree.DiffTab
local function update_diff(tab)
  local item, texts = tab.shown, tab.file_texts or {}
  local has_comments = #(tab.session.pending or { comments = {} }).comments > 0
  for side, text in ipairs({ texts.before or false, texts.after or false }) do
    local found = has_comments
      and item
      and text
      and tab.session:request("hunks", { path = item.file.path, text = text })
    if tab.shown == item and tab.texts[side]:is_open() then
      comments.draw(tab.texts[side].buffer, found and found.comments or {})
    end
  end
end

--- Brings the marks of all buffers up to date. It returns at once.
local refresh = task.coalesced(function()
  for _, buffer in ipairs(vim.api.nvim_list_bufs()) do
    local ok, failure = pcall(update, buffer)
    if not ok then
      task.report(failure)
    end
  end
  vim.iter(diff_tab.all()):each(update_diff)
end)

sessions.listen(function(_, event)
  if event.type == "pending" or event.type == "diff_shown" then
    refresh()
  end
end)

vim.api.nvim_create_autocmd("BufWinEnter", { group = ui.group, callback = vim.schedule_wrap(refresh) })
vim.api.nvim_create_autocmd({ "CursorMoved", "CursorMovedI" }, { group = ui.group, callback = draw_hint })
vim.api.nvim_create_autocmd("BufLeave", {
  group = ui.group,
  callback = function(event)
    vim.api.nvim_buf_clear_namespace(event.buf, hint_marks, 0, -1)
  end,
})
-- Deleting a buffer takes its maps, and its number may be used for the same file again.
vim.api.nvim_create_autocmd({ "BufDelete", "BufWipeout" }, {
  group = ui.group,
  callback = function(event)
    if has_keys[event.buf] then
      draw(event.buf)
      has_keys[event.buf] = nil
      code_keys.set(event.buf, "review", nil)
    end
  end,
})
