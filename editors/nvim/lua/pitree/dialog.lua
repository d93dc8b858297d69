--- Questions in floats, ours and the server's. Unlike `vim.ui.select`, they hold several lines and never block.
local panes = require("pitree.pane")
local task = require("pitree.task")
local ui = require("pitree.ui")

local M = {}

--- Keys that were meant for something else must not answer a question that has just appeared.
local DEAF_MS = 400

---@param question string
---@param options string[]
---@param from_server table? The queue's entry for a question of the server's.
---@return integer?
function M.menu(question, options, from_server)
  local lines, buffer = {}, ui.scratch("pitree-menu")
  for _, line in ipairs(vim.split(question .. "\n", "\n")) do
    table.insert(lines, { { " " .. line, #lines == 0 and "PiTreeTitle" or nil } })
  end
  local above = #lines
  for at, option in ipairs(options) do
    table.insert(lines, { { (" %d "):format(at), "PiTreeKey" }, { (option:gsub("%c", " ")) } })
  end
  ui.draw(buffer, 0, -1, lines)
  local typing = from_server and vim.fn.mode():find("^[iRtc]") and not vim.startswith(vim.bo.filetype, "pitree")
  local from, deaf_until = vim.api.nvim_get_current_win(), 0
  local window = ui.float(buffer, { width = 72, height = 1, zindex = 80, title = " pitree " }, false)
  ui.set_options(window, { cursorline = true, breakindent = true })
  ui.fit_height(window)
  -- A question too long for the screen is read from its start.
  local fits = vim.api.nvim_win_text_height(window, {}).all <= vim.api.nvim_win_get_height(window)
  vim.api.nvim_win_set_cursor(window, { not fits and 1 or from_server and #lines or above + 1, 0 })
  local function enter()
    if ui.is_window(window) then
      vim.cmd.stopinsert()
      vim.api.nvim_set_current_win(window)
      deaf_until = from_server and vim.uv.now() + DEAF_MS or 0
    end
  end
  if typing then
    vim.api.nvim_win_set_config(window, { footer = " Go to Normal mode to answer " })
    vim.api.nvim_create_autocmd("ModeChanged", { pattern = "*:n*", once = true, callback = vim.schedule_wrap(enter) })
  else
    enter()
  end
  local pane
  local choice = task.await(function(done)
    local function map(key, answer)
      vim.keymap.set("n", key, function()
        local at = answer()
        if vim.uv.now() >= deaf_until and (not at or options[at]) then
          done(at)
        end
      end, { buffer = buffer, nowait = true })
    end
    for at = 1, math.min(#options, 9) do
      map(tostring(at), function()
        return at
      end)
    end
    map("<CR>", function()
      return vim.fn.line(".") - above
    end)
    for _, key in ipairs({ "q", "<Esc>", "<C-c>" }) do
      map(key, function() end)
    end
    local function dismiss()
      done(nil)
    end
    pane = panes.new(window, dismiss);
    (from_server or {}).close = dismiss
  end)
  if vim.api.nvim_get_current_win() == window and ui.is_window(from) then
    vim.api.nvim_set_current_win(from)
  end
  pane:close()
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

--- Lets the user edit a text in a buffer. `:w` takes it; closing the window gives nil.
---@param title string
---@param text string
---@param from_server table?
---@return string?
function M.edit(title, text, from_server)
  local buffer, lines = ui.scratch("pitree-edit"), vim.split(text, "\n")
  ui.set_lines(buffer, 0, -1, lines)
  ui.name_buffer(buffer, "edit")
  local options = vim.bo[buffer]
  options.buftype, options.modifiable, options.undolevels, options.modified = "acwrite", true, 1000, false
  title = " " .. title:gsub("%c", " ") .. " "
  local shape =
    { width = 90, height = math.max(#lines, 8), zindex = 70, title = title, footer = " :w takes it  :q! cancels " }
  local window = ui.float(buffer, shape, true)
  local pane
  local result = task.await(function(done)
    pane = panes.new(window, done)
    pane:on("BufWriteCmd", function()
      options.modified = false
      done(table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, false), "\n"))
    end);
    (from_server or {}).close = done
  end)
  pane:close()
  return result
end

return M
