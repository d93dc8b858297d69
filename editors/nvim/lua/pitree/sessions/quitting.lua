--- Quitting Neovim, which asks what becomes of the runs that depend on it.
local drafts = require("pitree.prompt.drafts")
local panel = require("pitree.panel")
local sessions = require("pitree.sessions.session")
local task = require("pitree.task")
local ui = require("pitree.ui")
local workspace = require("pitree.sessions.workspace")

local LEAVE_PATIENCE_MS = 3000
local STOP, LEAVE = 1, 2

--- Those that the user wants stopped, if Neovim really quits.
---@type pitree.Session[]
local to_stop = {}

--- Neovim gives up quitting if the current window has gone meanwhile. Nothing else makes it.
local function stay()
  local window, shown = vim.api.nvim_get_current_win(), workspace.shown()
  if shown and panel.shows(shown) and vim.bo.filetype:find("^pitree") and vim.fn.win_gettype() == "" then
    panel.close()
    vim.schedule(task.with(task.run, panel.open, shown))
  end
  if ui.is_window(window) then
    if vim.fn.win_gettype(window) ~= "popup" then
      local sizes = vim.fn.winrestcmd()
      vim.cmd("noautocmd split")
      vim.schedule(task.with(vim.cmd --[[@as function]], sizes))
    end
    ui.close(window)
  end
end

---@param running pitree.Session[]
---@return boolean
local function leave(running)
  return task.block(LEAVE_PATIENCE_MS, function()
    for _, session in ipairs(running) do
      local left, failure = pcall(session.request, session, "leaveRunning")
      if not left and task.kind(failure) ~= "notFound" then
        return vim.schedule(task.with(task.report, failure))
      end
    end
    return true
  end)
end

local function ask()
  local running = vim.tbl_filter(function(session)
    return session.info.running and not session.info.runsElsewhere and not session.info.leftRunning
  end, sessions.all())
  if #running == 0 or #vim.api.nvim_list_uis() == 0 then
    return
  end
  local subject = #running > 1 and #running .. " sessions are"
    or ("“%s” is"):format(ui.truncate(running[1].info.title, 40))
  local choice = vim.fn.confirm(subject .. " still running.", "&Stop\n&Leave running\nS&tay", 3)
  if choice == STOP then
    to_stop = running
    vim.schedule(function()
      to_stop = vim.v.exiting ~= vim.NIL and to_stop or {}
    end)
  elseif choice ~= LEAVE or not leave(running) then
    stay()
  end
end

vim.api.nvim_create_autocmd("ExitPre", { group = ui.group, nested = true, callback = ask })
vim.api.nvim_create_autocmd("VimLeavePre", {
  group = ui.group,
  callback = function()
    for _, session in ipairs(to_stop) do
      task.block(LEAVE_PATIENCE_MS, session.stop, session)
    end
    drafts.before_exit()
  end,
})
