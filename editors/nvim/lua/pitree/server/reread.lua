--- Brings a buffer in line with a file that the server has written or deleted: in one undo step, and with no prompt.
local buffer_text = require("pitree.server.buffer_text")

local M = {}

--- The state of each buffer when it was emptied because its file was deleted.
---@type table<integer, integer>
local emptied_at = {}

--- Whether the buffer only holds the place of a deleted file.
---@param buffer integer
---@return boolean
function M.is_emptied(buffer)
  return emptied_at[buffer] == vim.api.nvim_buf_get_changedtick(buffer)
end

--- Runs `work` with these options, and puts them back.
---@param options table<string, any>
---@param work function
local function with_options(options, work)
  local before = {}
  for name, value in pairs(options) do
    before[name], vim.o[name] = vim.o[name], value
  end
  local ok, failure = pcall(work)
  for name, value in pairs(before) do
    vim.o[name] = value
  end
  if not ok then
    error(failure, 0)
  end
end

--- Has Neovim look at the file, and not ask. It reads a changed one as `:edit` does, or with "" only takes note.
---@param buffer integer
---@param choice "edit"|""
local function look_at_file(buffer, choice)
  local answer = vim.api.nvim_create_autocmd("FileChangedShell", {
    buffer = buffer,
    callback = function()
      vim.v.fcs_choice = vim.list_contains({ "changed", "mode" }, vim.v.fcs_reason) and choice or ""
    end,
  })
  local own = vim.bo[buffer].autoread
  vim.bo[buffer].autoread = false
  vim.cmd("silent! checktime " .. buffer)
  vim.api.nvim_buf_call(buffer, function()
    vim.cmd(own == nil and "set autoread<" or own and "setlocal autoread" or "")
  end)
  vim.api.nvim_del_autocmd(answer)
end

--- Unlike 'autoread', `:edit` detects the line ends and the encoding anew, and takes a file that is new to the buffer.
local function edit_again()
  local options = { undoreload = -1, shortmess = vim.o.shortmess .. "A", buflisted = vim.o.buflisted }
  with_options(options, function()
    vim.cmd("silent keepalt keepjumps edit!")
  end)
end

---@param lines string[]
local function set_text(lines)
  with_options({ modifiable = true }, function()
    vim.api.nvim_buf_set_lines(0, 0, -1, false, lines)
  end)
end

---@param buffer integer
---@param undo_to integer?
local function follow(buffer, undo_to)
  local file = vim.uv.fs_stat(vim.api.nvim_buf_get_name(buffer))
  local exists = file ~= nil and file.type == "file"
  local unsaved = vim.bo.modified and vim.api.nvim_buf_get_lines(buffer, 0, -1, false)
  if not exists then
    -- Or Neovim would report that as an error at its next look.
    look_at_file(buffer, "")
  end
  -- Text that the restore has not seen stays, and so does Neovim's warning before it is written over the file.
  if unsaved and not (undo_to and exists) then
    return
  end
  if undo_to then
    vim.cmd("silent! undo! " .. undo_to)
  end
  vim.cmd("let &l:undolevels = &l:undolevels")
  if exists then
    edit_again()
  else
    -- Undo brings this flag back with the text, which is then on no disk.
    vim.bo.modified = true
    set_text({})
    vim.bo.modified = false
    emptied_at[buffer] = vim.api.nvim_buf_get_changedtick(buffer)
  end
  if unsaved then
    vim.cmd("silent! undojoin")
    set_text(unsaved)
  end
  vim.cmd("let &l:undolevels = &l:undolevels")
end

--- The buffer of a deleted file is emptied, so that its windows stay and the file can come back.
---@param buffer integer
---@param undo_to integer? The change before the restore's edit of this buffer, if nothing has followed that edit.
function M.buffer(buffer, undo_to)
  -- It was written through this buffer, or Neovim has read it already.
  if
    not undo_to
    and not vim.bo[buffer].modified
    and buffer_text.get(buffer) ~= ""
    and buffer_text.is_on_disk(buffer)
  then
    look_at_file(buffer, "edit")
    return
  end
  local views = {}
  for _, window in ipairs(vim.fn.win_findbuf(buffer)) do
    views[window] = vim.api.nvim_win_call(window, vim.fn.winsaveview)
  end
  vim.api.nvim_buf_call(buffer, function()
    follow(buffer, undo_to)
  end)
  for window, view in pairs(views) do
    vim.api.nvim_win_call(window, function()
      vim.fn.winrestview(view)
    end)
  end
end

--- For a buffer without unsaved text, whose file any program may have written.
---@param buffer integer
function M.if_changed(buffer)
  local file = vim.uv.fs_stat(vim.api.nvim_buf_get_name(buffer))
  local is_empty = vim.api.nvim_buf_line_count(buffer) == 1 and buffer_text.get(buffer) == ""
  if not file or file.type ~= "file" then
    return
  elseif not is_empty then
    look_at_file(buffer, "edit")
  elseif file.size > 0 and not buffer_text.is_on_disk(buffer) then
    -- The file may be newer than its buffer, and Neovim would then ask.
    M.buffer(buffer)
  end
end

return M
