--- One of our buffers in its window. The user or a plugin can close the window, or wipe or replace the buffer, at any
--- moment and even without events. So a view asks `is_open` before it draws, and again after each wait.
local actions = require("pitree.actions")
local code_window = require("pitree.ui.code_window")
local ui = require("pitree.ui")

local M = {}

---@class pitree.Pane
---@field window integer
---@field buffer integer
---@field group integer Its autocommands, which end with it.
---@field ended boolean?
local Pane = {}
Pane.__index = Pane

--- Watches `window` with the buffer that it has now.
---@param window integer
---@param on_lost function? Called soon after anything but `close` or `release` has ended the pane.
---@return pitree.Pane
function M.new(window, on_lost)
  local buffer = vim.api.nvim_win_get_buf(window)
  local group = vim.api.nvim_create_augroup(("pitree.pane.%d.%d"):format(window, buffer), {})
  local pane = setmetatable({ window = window, buffer = buffer, group = group }, Pane)
  local function lose()
    pane:release()
    -- Windows cannot be closed while Neovim is closing one.
    vim.schedule(function()
      if on_lost and vim.v.exiting == vim.NIL then
        on_lost()
      end
    end)
  end
  vim.api.nvim_create_autocmd("WinClosed", { group = group, pattern = tostring(window), callback = lose })
  vim.api.nvim_create_autocmd({ "BufWinLeave", "BufUnload" }, { group = group, buffer = buffer, callback = lose })
  return pane
end

--- A window for a list. It is under the code, so that the panel keeps its height.
---@param name string
---@return pitree.Pane
function M.under_code(name)
  local buffer = ui.scratch("pitree-" .. name)
  ui.name_buffer(buffer, name)
  local window = vim.api.nvim_open_win(buffer, false, { split = "below", win = code_window.any() or -1, height = 3 })
  ui.set_options(window, { wrap = false, cursorline = true, winfixheight = true, winfixbuf = true, scrolloff = 0 })
  ui.set_options(window, { number = false, relativenumber = false, signcolumn = "no", colorcolumn = "" })
  ui.set_options(window, { spell = false, foldenable = false, statusline = " ", fillchars = "eob: " })
  ui.set_options(window, { list = true, listchars = "extends:…" })
  return M.new(window)
end

--- A pane that is never open, for a view that has not been shown yet.
---@return pitree.Pane
function M.none()
  return setmetatable({ window = -1, buffer = -1, group = -1, ended = true }, Pane)
end

---@return boolean
function Pane:is_open()
  return not self.ended
    and vim.api.nvim_win_is_valid(self.window)
    and vim.api.nvim_win_get_buf(self.window) == self.buffer
end

---@return boolean
function Pane:is_in_this_tab()
  return self:is_open() and vim.api.nvim_win_get_tabpage(self.window) == vim.api.nvim_get_current_tabpage()
end

---@return boolean
function Pane:has_focus()
  return self:is_open() and vim.api.nvim_get_current_win() == self.window
end

---@param callback function
---@return function
function Pane:while_open(callback)
  return function()
    if self:is_open() then
      callback()
    end
  end
end

--- An autocommand for the pane's buffer, or with a pattern for any.
---@param events string|string[]
---@param callback function
---@param pattern string?
function Pane:on(events, callback, pattern)
  vim.api.nvim_create_autocmd(events, {
    group = self.group,
    pattern = pattern,
    buffer = not pattern and self.buffer or nil,
    callback = self:while_open(callback),
  })
end

--- Maps a view's keys.
---@param view string
---@param handlers table<string, function>
function Pane:bind(view, handlers)
  local guarded = {}
  for name, handler in pairs(handlers) do
    guarded[name] = self:while_open(handler)
  end
  actions.bind(self.buffer, view, guarded)
end

--- Ends the pane, and leaves its window as it is.
function Pane:release()
  if not self.ended then
    self.ended = true
    vim.api.nvim_del_augroup_by_id(self.group)
  end
end

---@param window integer
local function close_window(window)
  pcall(vim.api.nvim_win_close, window, true)
  -- The last window cannot be closed, so it gets an empty buffer.
  if vim.api.nvim_win_is_valid(window) then
    vim.wo[window].winfixbuf = false
    vim.api.nvim_win_set_buf(window, vim.api.nvim_create_buf(true, false))
  end
end

--- Closes every window that shows the buffer. A window that now shows something else is the user's, and stays.
function Pane:close()
  self:release()
  if vim.fn.getcmdwintype() ~= "" then
    -- No other window can be closed from the command-line window.
    local close_later = vim.schedule_wrap(function()
      self:close()
    end)
    vim.api.nvim_create_autocmd("CmdwinLeave", { once = true, callback = close_later })
    return
  end
  for _, window in ipairs(vim.fn.win_findbuf(self.buffer)) do
    close_window(window)
  end
  if vim.api.nvim_win_is_valid(self.window) then
    local options = vim.wo[self.window]
    options.winfixbuf, options.winfixwidth, options.winfixheight = false, false, false
  end
end

return M
