--- The windows that show the user's files.
local M = {}

--- From 1. While Neovim starts, the cursor is still on line 0.
---@return integer
function M.cursor_line()
  return math.max(1, vim.fn.line("."))
end

--- The lines that are selected, from 1. This ends Visual mode.
---@return pitree.CommandOptions
function M.take_selection()
  if not vim.fn.mode():find("^[vV\22]") then
    return {}
  end
  local from, to = vim.fn.line("v"), vim.fn.line(".")
  vim.cmd("normal! \27")
  return { first = math.min(from, to), last = math.max(from, to) }
end

--- The hunks on lines `first` to `last`, from 1. Lines that were only removed belong to the line below them, or,
--- if nothing else is there, to the line above.
---@generic T
---@param hunks T[]
---@param first integer
---@param last integer
---@return T[]
function M.hunks_on(hunks, first, last)
  local on, below = {}, {}
  for _, hunk in ipairs(hunks) do
    if hunk.start < last and math.max(hunk["end"], hunk.start + 1) >= first then
      table.insert(on, hunk)
    elseif hunk.start == last and hunk["end"] == last then
      table.insert(below, hunk)
    end
  end
  return #on > 0 and on or below
end

--- A window for files: the current one, the one that the user came from, or any other of this tab.
---@return integer?
function M.any()
  local previous = vim.fn.win_getid(vim.fn.winnr("#"))
  local candidates = { vim.api.nvim_get_current_win(), previous, unpack(vim.api.nvim_tabpage_list_wins(0)) }
  return vim.iter(candidates):find(function(window)
    local is_plain = window ~= 0 and vim.fn.win_gettype(window) == "" and not vim.wo[window].winfixbuf
    return is_plain and vim.bo[vim.api.nvim_win_get_buf(window)].buftype == ""
  end)
end

---@param buffer integer
---@return integer
local function window_for(buffer)
  if vim.api.nvim_get_current_buf() ~= buffer and vim.fn.bufwinid(buffer) ~= -1 then
    return vim.fn.bufwinid(buffer)
  end
  return M.any() or vim.api.nvim_open_win(buffer, false, { split = "left", win = -1 })
end

--- Goes to a line of a file, as a jump.
---@param path string
---@param line integer From 1.
function M.open(path, line)
  local buffer = vim.fn.bufadd(path)
  vim.api.nvim_set_current_win(window_for(buffer))
  vim.cmd("normal! m'")
  if vim.api.nvim_get_current_buf() ~= buffer then
    vim.cmd("hide buffer " .. buffer)
  end
  vim.bo.buflisted = true
  vim.fn.cursor(line, 1)
  vim.cmd("normal! zv")
end

return M
