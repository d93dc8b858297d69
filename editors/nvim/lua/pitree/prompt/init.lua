--- The prompt window: its keys, its bar, and sending what is in it.
local actions = require("pitree.actions")
local attach = require("pitree.prompt.attach")
local attached = require("pitree.prompt.attached")
local box = require("pitree.prompt.box")
local completion = require("pitree.prompt.completion")
local conversation = require("pitree.conversation")
local drafts = require("pitree.prompt.drafts")
local jobs = require("pitree.sessions.jobs")
local notices = require("pitree.ui.notices")
local operations = require("pitree.tree.operations")
local panes = require("pitree.ui.pane")
local picker = require("pitree.ui.picker")
local prompt_history = require("pitree.prompt.history")
local questions = require("pitree.sessions.questions")
local sessions = require("pitree.sessions.session")
local task = require("pitree.task")
local ui = require("pitree.ui")
local workspace = require("pitree.sessions.workspace")

local M = {}

local pane = panes.none()
---@type pitree.Session
local session

--- Whether a prompt was sent, and the server has told neither of its run nor of its end.
local is_starting = false

--- The slash commands whose subcommand has another name.
local subcommands = { tree = "open", changes = "diff", undo = "undo_last" }

---@return integer
local function count_comments()
  return session.pending and #session.pending.comments or 0
end

---@return boolean
local function is_inserting()
  return pane:has_focus() and vim.fn.mode():find("^[iR]") ~= nil
end

local function draw_bar()
  if not pane:is_open() then
    return
  end
  local aside, doing, waiting = session.drafts and #session.drafts.aside or 0, session:doing(), #session:waiting()
  local left, shown_actions = { "Prompt", "PiTreeTitle" }, { "send" }
  if session:question() then
    left, shown_actions = { "● " .. doing, "PiTreeQuestion" }, { "answer" }
    shown_actions[2] = questions.can_be_allowed(session:question()) and "allow" or nil
  elseif doing then
    left, shown_actions = { "● " .. doing .. "…", "PiTreePosition" }, { "stop" }
  end
  local notes = {}
  notes[#notes + 1] = waiting > 0 and (" · %d queued"):format(waiting) or nil
  notes[#notes + 1] = attached.count() > 0 and (" · %d attached"):format(attached.count()) or nil
  notes[#notes + 1] = count_comments() > 0
      and (" · %d comment%s"):format(count_comments(), count_comments() > 1 and "s" or "")
    or nil
  notes[#notes + 1] = aside > 0 and (" · %d set aside"):format(aside)
    or session.info.blocked and " · cannot run yet"
    or nil
  shown_actions[2] = shown_actions[2] or aside > 0 and "swap" or nil
  local hint = actions.hint("prompt", shown_actions, is_inserting())
  ui.winbar(pane.window, { left, { table.concat(notes) } }, hint)
end

--- Goes back to Insert mode, at the same place, if a dialog of `work` has ended it.
---@param work function
local function keeping_mode(work)
  local was_inserting = is_inserting()
  local way_back = ("<C-\\><C-n>i<Cmd>call cursor(%d, %d)<CR>"):format(vim.fn.line("."), vim.fn.col("."))
  local done, failure = pcall(work)
  if was_inserting and pane:has_focus() then
    vim.api.nvim_feedkeys(vim.keycode(way_back), "ni", false)
  end
  assert(done, failure)
end

---@param action { command: string, argument: string? }
local function carry_out(action)
  if action.command == "copy" then
    operations.yank(action.argument)
    if vim.fn.has("clipboard") == 1 then
      vim.fn.setreg("+", action.argument)
    end
    return notices.notify("The last reply is yanked.")
  end
  if action.command == "hotkeys" then
    return actions.help("prompt")
  end
  require("pitree.commands").call(subcommands[action.command] or action.command, action.argument)
end

---@param draft pitree.Draft
---@param steer boolean
local function submit(draft, steer)
  local opened, target = pcall(workspace.get, session.root)
  if not opened then
    box.put(session, draft, "")
    error(target)
  end
  is_starting = true
  local sent, submitted = pcall(operations.send, target, draft, { method = "submit", steer = steer })
  is_starting = false
  assert(sent, submitted)
  if submitted.message then
    notices.notify(submitted.message)
  elseif submitted.action then
    local was_inserting = is_inserting()
    local done, failure = pcall(carry_out, submitted.action)
    if not done and submitted.action.argument then
      drafts.save(target, { id = draft.id, text = draft.text, place = "aside" })
      box.put(target, draft, "")
    end
    if was_inserting and pane:has_focus() then
      -- A dialog has ended Insert mode, or is about to, in which case :startinsert does nothing.
      vim.api.nvim_feedkeys(vim.keycode("<C-\\><C-n>A"), "ni", false)
    end
    assert(done, failure)
  end
end

--- What follows a command that leads to another session waits for that session.
local in_turn = task.one_at_a_time()

---@param steer boolean
local function send(steer)
  completion.close()
  local draft = box.take(session) or count_comments() > 0 and { id = drafts.new_id(), text = "" }
  if not draft then
    return
  elseif draft.text == "" then
    -- So that a second press sends nothing.
    session.pending.comments = {}
  end
  conversation.preview(nil)
  local command = draft.text:match("^%s*/(%S+)")
  if command == "new" or command == "clone" then
    return in_turn(task.with(box.leave_during, session, task.with(submit, draft, steer)))
  end
  in_turn(task.with(task.run, submit, draft, steer))
end

local function swap()
  local target, text = session, box.text(session)
  box.put(target, target:request("swapDraft").current, text)
end

--- For a command that has led from the prompt to a view.
local function end_useless_insert_mode()
  if not vim.bo.modifiable then
    vim.cmd.stopinsert()
  end
end

local function stop()
  if is_inserting() and not is_starting and not session:doing() then
    vim.cmd.stopinsert()
  end
  in_turn(function()
    task.run(session.stop, session)
  end)
end

---@param id integer? Default: the last.
local function take_back(id)
  local target = session
  box.put(target, target:request("takeBack", { id = id }).draft)
end

local function pick_waiting()
  local waiting = vim.tbl_map(function(message)
    return { id = message.id, text = (message.text:sub(1, 1000):gsub("%c+", " ")) }
  end, session:waiting())
  take_back(#waiting > 1 and picker.pick_from("Take back", waiting).id or nil)
end

---@param into pitree.Pane With the session's prompt buffer.
---@param shown pitree.Session
---@param go_to_tree function
function M.attach(into, shown, go_to_tree)
  pane, session = into, shown
  pane:bind("prompt", {
    send = task.with(send, true),
    queue = task.with(send, false),
    take_back = take_back,
    pick_waiting = pick_waiting,
    older = task.with(prompt_history.step, shown, 1),
    newer = task.with(prompt_history.step, shown, -1),
    history = task.with(prompt_history.search, shown),
    paste_image = task.with(attach.clipboard, shown),
    detach = attached.remove,
    swap = swap,
    tree = go_to_tree,
    allow = task.with(questions.allow_once, shown),
    answer = task.with(keeping_mode, task.with(questions.answer, shown)),
    background = task.with(jobs.send_to_background, shown),
    stop = stop,
  })
  -- Later, since the mode has not changed yet.
  pane:on({ "WinResized", "InsertEnter", "InsertLeave" }, vim.schedule_wrap(draw_bar), "*")
  pane:on("WinLeave", vim.schedule_wrap(end_useless_insert_mode))
  completion.attach(pane, shown)
  attached.attach(pane, shown, draw_bar)
  draw_bar()
end

sessions.listen(function(changed)
  if changed == session then
    is_starting = is_starting and not session:doing()
    draw_bar()
  end
end)

return M
