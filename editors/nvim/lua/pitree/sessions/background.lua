--- Sessions that work out of sight: telling the user of their questions and their end, going to them, stopping them.
local notices = require("pitree.ui.notices")
local panel = require("pitree.panel")
local picker = require("pitree.ui.picker")
local questions = require("pitree.sessions.questions")
local server = require("pitree.server")
local sessions = require("pitree.sessions.session")
local task = require("pitree.task")
local ui = require("pitree.ui")
local workspace = require("pitree.sessions.workspace")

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

---@return pitree.Info[]
local function some_busy()
  local all = busy()
  return #all > 0 and all or task.fail("No session runs or waits.")
end

--- Shows a session that waits, or else one that runs. Each call goes on to the next of those alike.
function M.go_to_waiting()
  local all = some_busy()
  local alike = vim.tbl_filter(function(info)
    return (#info.questions > 0) == (#all[1].questions > 0)
  end, all)
  local shown_at = 0
  for at, info in ipairs(alike) do
    shown_at = sessions.of(info) == workspace.shown() and at or shown_at
  end
  panel.open(workspace.show(alike[shown_at + 1] or alike[1]))
end

function M.pick_running()
  local items = vim.tbl_map(function(info)
    return { text = info.title, detail = info.activity, current = sessions.of(info) == workspace.shown(), info = info }
  end, some_busy())
  panel.open(workspace.show(picker.pick_from("Running sessions", items).info))
end

--- Answers the shown session's question, or else the one that has waited longest.
function M.answer()
  local shown = workspace.shown()
  if shown and shown:question() then
    return questions.answer(shown)
  end
  local first = busy()[1]
  if not first or #first.questions == 0 then
    return notices.notify("No session has a question.")
  end
  questions.answer(sessions.of(first), first.questions[1])
end

function M.stop_all()
  for _, info in ipairs(busy()) do
    local session = sessions.of(info)
    task.run(session.stop, session, true)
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
      notices.withdraw(announcement(last))
    end
    if question and not panel.shows(session) then
      notices.notify(announcement(question), "warning")
    end
  end
  if event.type == "end" and session ~= workspace.shown() then
    notices.notify(event.message, event.stopReason == "error" and "warning" or "info")
  end
end)

return M
