--- The subcommands of :PiTree, which are also the Lua API.
local attach = require("pitree.prompt.attach")
local attempts = require("pitree.attempts")
local background = require("pitree.sessions.background")
local blame = require("pitree.files.blame")
local comments = require("pitree.review.comments")
local commit = require("pitree.review.commit")
local context = require("pitree.tree.context")
local dialog = require("pitree.ui.dialog")
local diff_tab = require("pitree.files.diff_tab")
local hold = require("pitree.ui.hold")
local inline = require("pitree.inline")
local inline_prompt = require("pitree.inline.prompt")
local jobs = require("pitree.sessions.jobs")
local model_picker = require("pitree.sessions.model_picker")
local notices = require("pitree.ui.notices")
local operations = require("pitree.tree.operations")
local panel = require("pitree.panel")
local picker = require("pitree.ui.picker")
local pins_and_archive = require("pitree.sessions.pins_and_archive")
local prompt_history = require("pitree.prompt.history")
local restore = require("pitree.files.restore")
local review = require("pitree.review")
local review_list = require("pitree.review.list")
local server = require("pitree.server")
local session_picker = require("pitree.sessions.picker")
local status = require("pitree.sessions.status")
local task = require("pitree.task")
local tree = require("pitree.tree")
local ui = require("pitree.ui")
local workspace = require("pitree.sessions.workspace")

-- They act by themselves, from when a session is open.
require("pitree.review.marks")
require("pitree.sessions.quitting")

local M = {}

---@alias pitree.CommandOptions { bang: boolean?, first: integer?, last: integer? }

--- Each takes the words after its name, if any.
---@type table<string, fun(text: string?, options: pitree.CommandOptions)>
local commands = {}

function commands.open()
  hold.during(function()
    panel.open(workspace.get())
  end)
end

commands.close = panel.close
commands.restart = workspace.restart
commands.answer = background.answer
commands.running = background.pick_running
commands.waiting = background.go_to_waiting

function commands.toggle()
  (panel.is_open() and panel.close or commands.open)()
end

function commands.resume(target)
  local root = workspace.root()
  panel.open(workspace.open(root, "resume", { target = target or session_picker.pick_session(root) }))
end

function commands.search(query)
  local root = workspace.root()
  local hit = session_picker.pick_entry(root, query)
  panel.open(workspace.open(root, "resume", { target = hit.path }), hit.entryId)
end

function commands.new(name, options)
  local ephemeral = options.bang or name == "ephemeral"
  local params = { name = name ~= "ephemeral" and name or nil, ephemeral = ephemeral or nil }
  panel.open(workspace.open(workspace.root(), "new", params))
  panel.focus("prompt")
end

function commands.name(name)
  local session = workspace.get()
  session:request("name", { name = name or ui.input("Name", session.info.name) })
end

function commands.autoname(model)
  operations.auto_name(workspace.get(), model)
end

for _, method in ipairs({ "pin", "archive" }) do
  commands[method] = function()
    pins_and_archive.toggle(method, { workspace.get():request("info") })
  end
end

function commands.delete()
  pins_and_archive.delete({ workspace.get():request("info") })
end

function commands.session()
  ui.show_table("Session", workspace.get():request("info").facts)
end

function commands.fork()
  local session, id = workspace.get(), tree.entry()
  id = id or picker.pick_from("Fork from", vim.fn.reverse(session:request("tree", { filter = "user-only" }).rows)).id
  hold.during(function()
    local edit = operations.fork(session, id)
    panel.open(workspace.shown() or session)
    panel.focus(edit and "prompt" or "tree")
  end)
end

function commands.clone()
  local session = workspace.get()
  workspace.switch(session.root, function()
    return session:request("clone")
  end)
  notices.notify("Cloned the active branch into a new session.")
end

function commands.clone_without_hidden()
  local session = workspace.get()
  workspace.open(session.root, "forkTree", { session = session.info.session, withoutHidden = true })
  notices.notify("This is a copy without the hidden branches; the original is untouched.")
end

function commands.repair(path)
  local root = workspace.root()
  path = path or workspace.get().info.path or task.fail("An ephemeral session has no file.")
  workspace.open(root, "repair", { path = path })
  notices.notify("This is a mended copy; the original is untouched.")
end

function commands.compact(instructions, options)
  operations.compact(workspace.get(), { instructions = instructions }, options.bang)
end

function commands.try(prompt)
  local session = workspace.get()
  if not prompt then
    return attempts.try_again(session, tree.entry())
  end
  local action = restore.request(session, "submit", { text = "/try " .. prompt }).action
  if action then
    attempts.open(session)
  end
end

function commands.attempts()
  attempts.open(workspace.get())
end

function commands.take(number)
  attempts.take(workspace.get(), tonumber(number or ui.input("Take attempt")) or task.fail("That is no number."))
end

function commands.continue(text, options)
  inline_prompt.send(text, options.first, options.last)
end

function commands.attach(what, options)
  local window = vim.api.nvim_get_current_win()
  local session = attach.add(what, options.first, options.last)
  if not panel.shows(session) then
    panel.open(session)
    pcall(vim.api.nvim_set_current_win, window)
  end
end

function commands.history(query)
  local session = workspace.get()
  prompt_history.search(session, query)
  panel.open(session)
  panel.focus("prompt")
end

function commands.approvals()
  local root = server.start_for(workspace.root())
  local rules = vim.tbl_map(function(rule)
    return { text = rule:gsub("%c", " "), rule = rule }
  end, server.request("pi/approvals", { root = root }).rules)
  if #rules == 0 then
    return notices.notify("No command is always allowed here.")
  end
  local rule = picker.pick_from("Always allowed here; pick one to remove", rules).rule
  dialog.confirm("Ask again before this?\n" .. rule, "Remove the rule")
  server.request("pi/approvals", { root = root, remove = rule })
  notices.notify("The rule is removed.")
end

function commands.blame(_, options)
  blame.show(options.first, options.last)
end

commands.annotate = blame.toggle_annotations
commands.read = inline.read
commands.dismiss = inline.dismiss

function commands.review()
  review_list.open(review.session())
end

function commands.next_hunk()
  review.step(false)
end

function commands.previous_hunk()
  review.step(true)
end

for verb, undo in pairs({ keep = false, undo = true }) do
  commands[verb] = function()
    review.decide(review.session(), undo, {})
  end
  commands[verb .. "_hunk"] = function(_, options)
    review.decide_hunk(undo, options)
  end
  commands[verb .. "_file"] = function()
    review.decide_file(undo)
  end
  commands[verb .. "_turn"] = function(id)
    id = id or tree.entry()
    if id then
      review.decide(workspace.get(), undo, { entryId = id })
    else
      review.decide_turn(undo)
    end
  end
end

function commands.keep_all()
  review.decide(review.session(), false, { all = true })
end

function commands.undo_last()
  review.go_back("undo")
end

function commands.redo()
  review.go_back("redo")
end

commands.comment = comments.write
commands.send = comments.send

function commands.commit(ids, options)
  commit.start(review.session(), ids and vim.split(ids, " ", { trimempty = true }), options.bang)
end

function commands.stop(_, options)
  if options.bang then
    return background.stop_all()
  end
  local session = workspace.get()
  local elsewhere = not session:doing() and status.elsewhere(session)
  session:stop()
  if elsewhere then
    notices.notify(("Nothing runs here; %s. :PiTree! stop stops all."):format(elsewhere[1]))
  end
end

function commands.leave()
  notices.notify(workspace.get():request("submit", { text = "/leave" }).message)
end

function commands.background()
  jobs.send_to_background(workspace.get())
end

function commands.jobs()
  jobs.pick(workspace.get())
end

function commands.model(name)
  local session = workspace.get()
  if name and name:find("./.") then
    -- A slash follows a provider's name, but also stands within many ids. The server knows which.
    return notices.notify(session:request("submit", { text = "/model " .. name }).message)
  end
  local model = model_picker.pick(session, "Model", name)
  session:request("setModel", { provider = model.provider, modelId = model.modelId })
end

function commands.thinking(level)
  local session = workspace.get()
  local levels = not level
    and vim.tbl_map(function(text)
      return { text = text, current = text == session.info.thinkingLevel }
    end, session.info.thinkingLevels)
  session:request("setThinking", { level = levels and picker.pick_from("Thinking", levels).text or level })
end

function commands.context()
  context.open(workspace.get())
end

function commands.compare(ids)
  local session = workspace.get()
  local left, right = unpack(vim.split(ids or "", " ", { trimempty = true }))
  if not left then
    local branches = session:request("branches").branches
    if #branches < 2 then
      task.fail("This session has only one branch.")
    end
    left = #branches == 2 and branches[2].entryId or picker.pick_from("Compare", branches).entryId
    local others = session:request("branches", { except = left }).branches
    right = #others == 1 and others[1].entryId or picker.pick_from("Compare it with", others).entryId
  end
  diff_tab.compare(session, left, right)
end

--- The entry under the tree's cursor, or else the position.
---@param session pitree.Session
---@return string
local function entry_at_hand(session)
  return tree.entry() or session.info.leafId or task.fail("The conversation is empty.")
end

function commands.diff(ids)
  local session = workspace.get()
  local first, second = unpack(vim.split(ids or "", " ", { trimempty = true }))
  diff_tab.changes(session, second or first or entry_at_hand(session), second and first)
end

for _, method in ipairs({ "restore", "revert", "apply" }) do
  commands[method] = function(id, options)
    local session = workspace.get()
    restore.request(session, method, { entryId = id or entry_at_hand(session), ask = not options.bang })
  end
end

function commands.undo_restore()
  restore.request(workspace.get(), "undoRestore", {})
end

function commands.export(path, options)
  operations.export(workspace.get(), path, options.bang)
end

function commands.secrets()
  workspace.get():request_stoppable("secrets", { ask = true })
end

function commands.share()
  local shared = workspace.get():request_stoppable("share", {})
  operations.yank(shared.url)
  ui.show_table("Shared; the link is yanked", { { "Read", shared.url }, { "Delete", shared.gistUrl } })
end

--- Starts the server, which keeps going what has outlived its editor.
---@param message string
function M.rejoin(message)
  if not workspace.shown() then
    task.run(workspace.get)
    notices.notify(message .. " :PiTree shows it.")
  end
end

--- Runs a subcommand within a task.
---@param name string
---@param text string?
function M.call(name, text)
  commands[name](text, {})
end

--- A subcommand as a function that returns at once.
---@param name string
---@return fun(text: string?, options: pitree.CommandOptions?)?
function M.callable(name)
  return commands[name] and function(text, options)
    task.run(commands[name], text, options or {})
  end
end

---@param command vim.api.keyset.create_user_command.command_args
function M.run(command)
  local name, text = command.args:match("^(%S*)%s*(.-)%s*$")
  local run = M.callable(name == "" and "toggle" or name)
  if not run then
    return notices.notify(("There is no subcommand “%s”. See :help :PiTree."):format(name), "error")
  end
  local ranged = command.range > 0 or nil
  local first, last = math.max(1, command.line1), math.max(1, command.line2)
  run(text ~= "" and text or nil, { bang = command.bang or nil, first = ranged and first, last = ranged and last })
end

--- How long completion waits for a server to start.
local COMPLETION_PATIENCE_MS = 1000

--- The words that can follow a subcommand.
---@param name string
---@return string[]
local function arguments_of(name)
  if name == "thinking" then
    task.block(COMPLETION_PATIENCE_MS, server.start_for, workspace.root())
    return server.lists.thinkingLevels
  end
  return name == "new" and { "ephemeral" } or {}
end

---@param lead string
---@param line string
---@return string[]
function M.complete(lead, line)
  local name = line:match("PiT%a*!?%s+(%S+)%s")
  if name == "export" or name == "repair" or name == "resume" then
    return vim.fn.getcompletion(lead, "file")
  end
  if name == "attach" then
    return vim.list_extend(
      vim.tbl_filter(function(word)
        return vim.startswith(word, lead)
      end, attach.sources),
      vim.fn.getcompletion(lead, "file")
    )
  end
  local words = name and arguments_of(name) or vim.fn.sort(vim.tbl_keys(commands))
  return vim.tbl_filter(function(word)
    return vim.startswith(word, lead)
  end, words)
end

return M
