--- Messages for the user, which never block and never cover what is being typed.
local ui = require("pitree.ui")

local M = {}

local levels = { warning = vim.log.levels.WARN, error = vim.log.levels.ERROR }

--- Two messages closer than this would make Neovim ask for Enter, or the first would not be read.
local MESSAGE_GAP_MS = 100
local last_message = -math.huge
--- How long a warning stays in the float although another message has come.
local WARNING_MS = 2000
--- The messages that are in the float now, each with the count of keys typed before it, and the float.
---@type { text: string, level: string?, time: integer, keys: integer }[], integer?
local passing, passing_window = {}, nil

local keys_typed = 0
vim.on_key(function(_, typed)
  keys_typed = keys_typed + (typed ~= "" and 1 or 0)
end, ui.namespace)

local function draw_passing()
  ui.close(passing_window)
  if #passing == 0 or vim.fn.getcmdwintype() ~= "" then
    return
  end
  local buffer, lines, widest = ui.scratch("pitree-message"), {}, 0
  for _, message in ipairs(passing) do
    vim.list_extend(lines, vim.split(message.text, "\n"))
  end
  ui.set_lines(buffer, 0, -1, lines)
  for _, line in ipairs(lines) do
    widest = math.max(widest, vim.fn.strdisplaywidth(line))
  end
  -- Away from the cursor, so that it does not cover what is being typed.
  local cursor_is_low = vim.fn.win_screenpos(0)[1] + vim.fn.winline() > vim.o.lines / 2
  passing_window = ui.float(buffer, {
    anchor = cursor_is_low and "NW" or "SW",
    row = cursor_is_low and 0 or vim.o.lines - 2,
    col = 0,
    width = math.min(widest, 72),
    height = 1,
    focusable = false,
    zindex = 90,
  }, false)
  local border = passing[#passing].level == "error" and "PiTreeFailed" or "PiTreeLabel"
  vim.wo[passing_window].winhighlight = "FloatBorder:" .. border
  ui.fit_height(passing_window)
end

vim.api.nvim_create_autocmd("WinEnter", {
  group = ui.group,
  callback = function()
    if ui.is_window(passing_window) then
      vim.schedule(draw_passing)
    end
  end,
})

---@param is_gone fun(message: table): boolean
local function drop_passing(is_gone)
  local count = #passing
  passing = vim.tbl_filter(function(message)
    return not is_gone(message)
  end, passing)
  if #passing < count then
    draw_passing()
  end
end

--- Neovim's own `vim.notify` blocks on a message that does not fit its line, and the mode's name overwrites one.
--- Those go to a passing float. There it takes the place of those that the user has typed on from.
---@param message string
---@param level string? "info", "warning" or "error"
function M.notify(message, level)
  local new = { text = "pitree: " .. message, level = level, time = vim.uv.now(), keys = keys_typed }
  drop_passing(function(old)
    local may_go = not levels[old.level] or new.time - old.time > WARNING_MS
    return old.text == new.text or (old.keys < new.keys and may_go)
  end)
  local plain = debug.getinfo(vim.notify, "S").source:find("vim/[%w_/]*editor") and #vim.api.nvim_list_uis() > 0
  local fits = vim.fn.strdisplaywidth(new.text) < vim.v.echospace and not message:find("\n")
  local line_is_free = vim.fn.mode() == "n" and new.time - last_message > MESSAGE_GAP_MS
  if not plain or (fits and line_is_free) then
    last_message = new.time
    vim.notify(new.text, levels[level], { title = "pitree" })
  else
    table.insert(passing, new)
    draw_passing()
    vim.defer_fn(function()
      drop_passing(function(it)
        return it == new
      end)
    end, 4000 + 30 * #message)
  end
end

--- Takes a message that no longer holds out of the float.
---@param message string
function M.withdraw(message)
  drop_passing(function(it)
    return it.text == "pitree: " .. message
  end)
end

--- A count that grows with each key that the user presses.
---@return integer
function M.keys_typed()
  return keys_typed
end

return M
