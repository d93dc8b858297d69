--- Sessions that work out of sight: telling the user of their questions and their end, going to them, stopping them.
local panel = require("pitree.panel")
local questions = require("pitree.questions")
local server = require("pitree.server")
local sessions = require("pitree.session")
local task = require("pitree.task")
local ui = require("pitree.ui")
local workspace = require("pitree.workspace")

local M = {}

--- The last question that each session was seen with.
---@type table<pitree.Session, pitree.Question>
local last_question = {}

--- The sessions that wait, longest first, and then those that run.
---@return pitree.Info[]
local function busy()
  server.start_for(workspace.root())
  return server.request("pi/busy", vim.empty_dict()).sessions
end

--- Shows a session that waits, or else one that runs. Of those alike it prefers one that is not shown.
function M.go_to_waiting()
  local all = busy()
  local first = all[1] or task.fail("No session runs or waits.")
  local other = vim.iter(all):find(function(info)
    return sessions.of(info) ~= workspace.shown() and (#info.questions > 0) == (#first.questions > 0)
  end)
  panel.open(workspace.show(other or first))
end

--- Answers the shown session's question, or else the one that has waited longest.
function M.answer()
  local shown = workspace.shown()
  if shown and shown:question() then
    return questions.answer(shown)
  end
  local first = busy()[1]
  if not first or #first.questions == 0 then
    return ui.notify("No session has a question.")
  end
  questions.answer(sessions.of(first), first.questions[1])
end

function M.stop_all()
  for _, info in ipairs(busy()) do
    local session = sessions.of(info)
    task.run(session.stop, session)
  end
end

---@param question pitree.Question
---@return string
local function announcement(question)
  return ("“%s” is waiting for you. :PiTree waiting goes there."):format(ui.truncate(question.sessionTitle, 40))
end

sessions.listen(function(session, event)
  local question = session:question()
  local last = last_question[session]
  if (last and last.id) ~= (question and question.id) then
    last_question[session] = question
    if last then
      ui.withdraw(announcement(last))
    end
    if question and not panel.shows(session) then
      ui.notify(announcement(question), "warning")
    end
  end
  if event.type == "end" and session ~= workspace.shown() then
    ui.notify(event.message, event.stopReason == "error" and "warning" or "info")
  end
end)

return M
