--- Quitting Neovim, which asks what becomes of the runs that depend on it.
local drafts = require("pitree.prompt.drafts")
local notices = require("pitree.ui.notices")
local panel = require("pitree.panel")
local sessions = require("pitree.sessions.session")
local task = require("pitree.task")
local ui = require("pitree.ui")
local workspace = require("pitree.sessions.workspace")

local PATIENCE_MS = 3000
--- A run whose answer is on the screen may be just ending.
local ENDING_MS = 200
local STOP, LEAVE = 1, 2

--- Closes the current window, and leaves one like it in its place.
---@param window integer
local function replace_with_twin(window)
  local sizes, view, matches = vim.fn.winrestcmd(), vim.fn.winsaveview(), vim.fn.getmatches()
  vim.cmd("noautocmd split")
  local twin = vim.api.nvim_get_current_win()
  vim.fn.setmatches(matches)
  for name, value in pairs(vim.fn.getwinvar(window, "")) do
    vim.w[twin][name] = value
  end
  ui.close(window)
  vim.cmd(sizes)
  vim.fn.winrestview(view)
end

--- Neovim gives up quitting if the current window has gone meanwhile. Nothing else makes it.
local function stay()
  local window, shown = vim.api.nvim_get_current_win(), workspace.shown()
  if vim.fn.win_gettype() == "popup" then
    ui.close(window)
  elseif shown and panel.shows(shown) and vim.bo.filetype:find("^pitree") then
    panel.close()
    vim.schedule(task.with(task.run, panel.open, shown))
  end
  if ui.is_window(window) then
    replace_with_twin(window)
  end
  -- :wqa asks before it writes.
  if #vim.fn.getbufinfo({ bufmodified = 1, buflisted = 1 }) > 0 then
    vim.schedule(task.with(notices.notify, "Neovim stays. Some files are still unsaved.", "warning"))
  end
end

---@param running pitree.Session[]
---@return boolean
local function leave(running)
  return task.block(PATIENCE_MS, function()
    for _, session in ipairs(running) do
      local left, failure = pcall(session.request, session, "leaveRunning")
      if not left and task.kind(failure) ~= "notFound" then
        return vim.schedule(task.with(task.report, failure))
      end
    end
    return true
  end)
end

---@return pitree.Session[]
local function depending_on_neovim()
  return vim.tbl_filter(function(session)
    return session:is_at_work() and not session.info.runsElsewhere and not session.info.leftRunning
  end, sessions.all())
end

local function ask()
  vim.wait(ENDING_MS, function()
    return #depending_on_neovim() == 0
  end, 5)
  local running = depending_on_neovim()
  if #running == 0 or #vim.api.nvim_list_uis() == 0 then
    return
  end
  local subject = #running > 1 and #running .. " sessions are"
    or ("“%s” is"):format(ui.truncate(running[1].info.title, 40))
  -- Ctrl-C is an error here, and means to stay.
  local _, choice = pcall(vim.fn.confirm, subject .. " still running.", "&Stop\n&Leave running\nS&tay", 3)
  if choice == STOP then
    for _, session in ipairs(running) do
      task.block(PATIENCE_MS, session.stop, session, true)
    end
  elseif choice ~= LEAVE or not leave(running) then
    stay()
  end
end

vim.api.nvim_create_autocmd("ExitPre", { group = ui.group, nested = true, callback = ask })
vim.api.nvim_create_autocmd("VimLeavePre", { group = ui.group, callback = drafts.before_exit })
