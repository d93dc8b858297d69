--- Menus and texts to edit, in floats. Unlike `vim.ui.select`, they hold several lines and never block.
local hold = require("pitree.ui.hold")
local panes = require("pitree.ui.pane")
local task = require("pitree.task")
local ui = require("pitree.ui")

local M = {}

--- Keys that were meant for something else must not answer a menu that has just appeared.
local DEAF_MS = 400

---@class pitree.MenuSettings
---@field title string?
---@field details pitree.Chunk[][]? Lines under the question.
---@field start integer? The option that the cursor starts on; 0 for none. Default 1.
---@field unexpected boolean? The user's last key did not ask for a menu. It waits for Normal mode, and is deaf at first.
---@field on_open fun(close: function)?

--- Returns the pane and the number of lines above the options.
---@param question string
---@param options string[]
---@param settings pitree.MenuSettings
---@param on_lost function
---@return pitree.Pane, integer
local function open_menu(question, options, settings, on_lost)
  local lines, buffer = {}, ui.scratch("pitree-menu")
  for _, line in ipairs(vim.split(question, "\n")) do
    table.insert(lines, { { " " .. line, #lines == 0 and "PiTreeTitle" or nil } })
  end
  table.insert(vim.list_extend(lines, settings.details or {}), {})
  local above = #lines
  for at, option in ipairs(options) do
    table.insert(lines, { { (" %d "):format(at), "PiTreeKey" }, { (option:gsub("%c", " ")) } })
  end
  ui.draw(buffer, 0, -1, lines)
  local title = (" %s "):format(ui.truncate(settings.title or "pitree", math.min(66, vim.o.columns - 8)))
  local window = ui.float(buffer, { width = 72, height = 1, zindex = 80, title = title }, false)
  ui.set_options(window, { cursorline = true, breakindent = true, smoothscroll = true })
  ui.fit_height(window)
  local start = settings.start or 1
  -- A question too long for the screen is read from its start.
  if vim.api.nvim_win_text_height(window, {}).all > vim.api.nvim_win_get_height(window) then
    vim.api.nvim_win_set_config(window, { footer = " There is more: scroll down " })
  elseif start > 0 then
    vim.api.nvim_win_set_cursor(window, { above + start, 0 })
  end
  return panes.new(window, on_lost), above
end

---@return boolean
local function is_typing()
  return vim.fn.mode():find("^[iRtc]") ~= nil
end

---@param pane pitree.Pane
---@param enter function
local function wait_for_normal_mode(pane, enter)
  local footer, entered = vim.api.nvim_win_get_config(pane.window).footer or "", false
  vim.api.nvim_win_set_config(pane.window, { footer = " Go to Normal mode to answer " })
  local check = pane:while_open(function()
    if not entered and not is_typing() then
      entered = true
      vim.api.nvim_win_set_config(pane.window, { footer = footer })
      enter()
    end
  end)
  -- Later, since any plugin's `:normal` passes through Normal mode while the user types on.
  pane:on("ModeChanged", vim.schedule_wrap(check), "*:n*")
end

--- Returns the option's number, or nil if the user leaves the menu.
---@param question string
---@param options string[]
---@param settings pitree.MenuSettings?
---@return integer?
function M.menu(question, options, settings)
  settings = settings or {}
  local from, deaf_until = vim.api.nvim_get_current_win(), 0
  local pane, above
  hold.is_asking = true
  local choice = task.await(function(done)
    pane, above = open_menu(question, options, settings, done)
    -- The keys that follow are not the menu's.
    local function leave(option)
      done(option)
      hold.is_asking = false
      hold.keys_until(function()
        return not pane:is_open()
      end)
      hold.keys()
    end
    local function take(option)
      if options[option] and vim.uv.now() >= deaf_until then
        leave(option)
      end
    end
    local function map(key, callback)
      vim.keymap.set("n", key, callback, { buffer = pane.buffer, nowait = true })
    end
    for option = 1, math.min(#options, 9) do
      map(tostring(option), function()
        take(option)
      end)
    end
    map("<CR>", function()
      take(vim.fn.line(".") - above)
    end)
    for _, key in ipairs({ "q", "<Esc>", "<C-c>" }) do
      map(key, leave)
    end
    pane:on("WinLeave", done)

    local enter = pane:while_open(function()
      vim.cmd.stopinsert()
      vim.api.nvim_set_current_win(pane.window)
      deaf_until = settings.unexpected and vim.uv.now() + DEAF_MS or 0
    end)
    if settings.unexpected and is_typing() then
      wait_for_normal_mode(pane, enter)
    else
      enter()
    end
    if settings.on_open then
      settings.on_open(done)
    end
  end)
  if pane:has_focus() and ui.is_window(from) then
    vim.api.nvim_set_current_win(from)
  end
  pane:close()
  hold.is_asking = false
  return choice
end

--- Returns the option's number. Dismissing the question ends the flow.
---@param question string
---@param options string[]
---@return integer
function M.choose(question, options)
  return M.menu(question, options) or task.cancel()
end

--- Goes on only if the user takes `action`.
---@param question string
---@param action string
function M.confirm(question, action)
  if M.choose(question, { action, "Cancel" }) ~= 1 then
    task.cancel()
  end
end

--- Lets the user edit a text in a buffer; `:w` takes it.
---@param title string
---@param text string
---@param on_change fun(text: string)?
---@return string? text
---@return boolean cancelled The user quit this window, rather than lose it with others.
function M.edit(title, text, on_change)
  local buffer, lines = ui.scratch("pitree-edit"), vim.split(text, "\n")
  ui.set_lines(buffer, 0, -1, lines)
  ui.name_buffer(buffer, "edit")
  local options = vim.bo[buffer]
  options.buftype, options.modifiable, options.undolevels, options.modified = "acwrite", true, 1000, false
  if on_change then
    ui.on_text_change(buffer, on_change)
  end
  title = " " .. title:gsub("%c", " ") .. " "
  local shape =
    { width = 90, height = math.max(#lines, 8), zindex = 70, title = title, footer = " :w takes it  :q! cancels " }
  local window = ui.float(buffer, shape, true)
  local pane
  local quit = false
  local result = task.await(function(done)
    pane = panes.new(window, done)
    pane:on("QuitPre", function()
      quit = true
    end)
    pane:on("BufWriteCmd", function()
      options.modified = false
      done(ui.text_of(buffer))
    end)
  end)
  pane:close()
  return result, quit and not result
end

return M
