--- What a run asks the user. A question is only drawn: it takes no focus, and no key that may be typed answers it.
--- The user asks for the menu that answers it, and that menu is for that one question.
local dialog = require("pitree.ui.dialog")
local notices = require("pitree.ui.notices")
local restore = require("pitree.files.restore")
local server = require("pitree.server")
local sessions = require("pitree.sessions.session")
local task = require("pitree.task")
local ui = require("pitree.ui")

local M = {}

--- A chord that is pressed twice must not allow the next question, which nobody has read.
local UNREAD_MS = 600

--- Each session's oldest question, and since when it is that.
---@type table<pitree.Session, { id: string?, since: integer }>
local oldest = setmetatable({}, { __mode = "k" })

--- The question whose menu is open.
---@type { session: pitree.Session, id: string, close: function }?
local answering

--- The question in the conversation's Markdown buffer.
---@param question pitree.Question
---@param keys string How to answer it.
---@return pitree.Chunk[][]
function M.lines(question, keys)
  local lines = { { { "▌Waiting for you ", "PiTreeQuestion" }, { question.sessionTitle, "PiTreeDim" } } }
  for line in vim.gsplit(question.message, "\n") do
    table.insert(lines, { { line } })
  end
  if question.detail then
    table.insert(lines, {})
    for line in vim.gsplit(question.detail, "\n") do
      -- Indented, it is code to Markdown, which then conceals none of it.
      table.insert(lines, { { "    │ ", "PiTreeQuestion" }, { line } })
    end
  end
  return vim.list_extend(lines, { {}, { { keys, "PiTreeKey" } } })
end

---@param question pitree.Question
---@return string
function M.text(question)
  return question.detail and question.message .. "\n" .. question.detail or question.message
end

--- Leaving the menu ends the flow, and the question goes on waiting.
---@param session pitree.Session
---@param question pitree.Question
---@return string?
local function choose(session, question)
  local options = vim.list_extend({}, question.options)
  if question.kind == "choice" then
    table.insert(options, "Dismiss the question")
  end
  local choice = dialog.menu(M.text(question), options, {
    title = question.sessionTitle,
    details = question.note and { {}, { { " " .. question.note, "PiTreeDim" } } },
    start = 0,
    on_open = function(close)
      answering = { session = session, id = question.id, close = close }
    end,
  })
  return question.options[choice or task.cancel()]
end

--- Lets the user answer the session's oldest question.
---@param session pitree.Session
---@param question pitree.Question? Default: the oldest that is known.
function M.answer(session, question)
  question = question or session:question()
  if not question then
    return notices.notify("This session has no question.")
  end
  local answer, reason
  if question.kind == "text" then
    local text, cancelled = dialog.edit(question.sessionTitle .. " · " .. M.text(question), question.prefill or "")
    answer = text or not cancelled and task.cancel() or nil
  else
    answer = choose(session, question)
    reason = answer and answer == question.reasonOption and ui.input("Why not") or nil
  end
  local ok, failure =
    pcall(session.request, session, "answer", { question = question.id, answer = answer, reason = reason })
  local typed = reason or question.kind == "text" and answer
  if not ok and typed then
    vim.fn.setreg('"', typed)
    notices.notify("The question is gone. Your text was yanked.", "warning")
  elseif not ok and task.kind(failure) ~= "notFound" then
    error(failure)
  end
end

---@param question pitree.Question?
---@return boolean
function M.can_be_allowed(question)
  return question ~= nil and (question.kind == "command" or question.kind == "write")
end

--- Takes the first option, with no menu.
---@param session pitree.Session
function M.allow_once(session)
  local question = session:question()
  if not question or not M.can_be_allowed(question) then
    return notices.notify(
      question and "This question has to be answered from its menu." or "This session has no question."
    )
  elseif vim.uv.now() - oldest[session].since < UNREAD_MS then
    return notices.notify("This question is new. Read it, and press again.")
  end
  local ok, failure =
    pcall(session.request, session, "answer", { question = question.id, answer = question.options[1] })
  if not ok and task.kind(failure) ~= "notFound" then
    error(failure)
  end
end

--- These belong to no run, but to a request that the user has just made, such as sharing. The refusal is first.
---@param params lsp.ShowMessageRequestParams
server.handlers["window/showMessageRequest"] = function(params)
  local titles = vim.tbl_map(function(action)
    return action.title
  end, params.actions)
  local choice = dialog.menu(params.message, titles, { unexpected = true })
  restore.expect_questions()
  return params.actions[choice]
end

sessions.listen(function(session, event)
  local id = (session:question() or {}).id
  if not oldest[session] or oldest[session].id ~= id or event.type == "switched" then
    oldest[session] = { id = id, since = vim.uv.now() }
  end
  local open = answering
  if not open or open.session ~= session then
    return
  end
  local waits = vim.iter(session.info.questions):any(function(question)
    return question.id == open.id
  end)
  if not waits or session.disconnected then
    answering = nil
    open.close()
  end
end)

return M
