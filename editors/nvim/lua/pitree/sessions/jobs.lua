--- The commands that go on in the background.
local dialog = require("pitree.ui.dialog")
local notices = require("pitree.ui.notices")
local picker = require("pitree.ui.picker")
local task = require("pitree.task")
local ui = require("pitree.ui")

local M = {}

---@param session pitree.Session
function M.send_to_background(session)
  notices.notify(session:request("submit", { text = "/background" }).message)
end

---@param session pitree.Session
function M.pick(session)
  local items = vim.tbl_map(function(job)
    return { text = job.command, detail = job.ending or "running", job = job }
  end, session:request("info").jobs)
  local item = #items > 1 and picker.pick_from("Jobs", items) or items[1] or task.fail("This session has no jobs.")
  local options = { "Read its output", item.job.ending and "Remove it" or "Stop it" }
  if dialog.choose(item.text .. "\n" .. item.detail, options) == 1 then
    return ui.show_output(item.text, session:request("jobOutput", { jobId = item.job.id }).text)
  end
  session:request("stopJob", { jobId = item.job.id })
end

return M
