--- Carries typed text to the server, and holds it until the server has it on disk.
--- Text that no session can take now waits for its root's next session: here, or after quitting in the draft file.
local server = require("pitree.server")
local sessions = require("pitree.session")
local task = require("pitree.task")
local ui = require("pitree.ui")

local M = {}

--- How long quitting waits for the last saves, and then for the server's end.
local EXIT_PATIENCE_MS = 1000

--- The params of `pi/saveDraft`.
---@class pitree.TypedText
---@field text string
---@field place "prompt"|"sent"|"inline"|"aside"|"replacement"|"label"
---@field id string?
---@field entryId string?

---@class pitree.HeldText
---@field typed pitree.TypedText
---@field root string
---@field session pitree.Session?
---@field queued boolean It has not been sent yet.
---@field waiters function[]? Called when its save is answered.

--- Only the newest text of each draft.
---@type table<string, pitree.HeldText>
local held = {}
--- The save of each draft that was sent last, until it is answered.
---@type table<string, pitree.HeldText>
local in_flight = {}
--- Roots whose draft file has been looked for.
---@type table<string, boolean>
local imported = {}
local failing = false

---@return string
function M.new_id()
  return vim.text.hexencode(assert(vim.uv.random(12)))
end

---@param key string
local function send(key)
  local text = held[key]
  local session = text and text.session
  if not session or session.disconnected then
    return
  end
  text.queued, text.waiters, in_flight[key] = false, text.waiters or {}, text
  local saved, result = pcall(session.request, session, "saveDraft", text.typed)
  if in_flight[key] == text then
    in_flight[key] = nil
  end
  if saved and held[key] == text then
    held[key] = nil
  elseif held[key] and held[key].queued and not in_flight[key] then
    task.run(send, key)
  end
  if saved then
    session:emit({ type = "drafts", drafts = result })
  elseif not failing then
    -- Once, rather than for every key.
    task.report(result)
  end
  failing = not saved
  for _, wake in ipairs(text.waiters) do
    wake()
  end
end

--- Text outlives its closed session as an ordinary draft of the root's next one, unless the session was ephemeral.
---@param key string
local function detach(key)
  local text = held[key]
  local typed = { id = text.typed.id or M.new_id(), text = text.typed.text, place = "aside" }
  held[key] = text.session.info.path and { typed = typed, root = text.root, queued = true } or nil
end

---@param session pitree.Session
---@param typed pitree.TypedText
---@return string key
local function hold(session, typed)
  local key = typed.id or table.concat({ session.info.id, typed.place, typed.entryId }, " ")
  held[key] = { typed = typed, root = session.root, session = session, queued = true }
  if session.closed then
    detach(key)
  end
  return key
end

--- For each change while the user types: one save of a draft is under way at a time, and the newest text follows it.
---@param session pitree.Session
---@param typed pitree.TypedText
function M.save_soon(session, typed)
  local key = hold(session, typed)
  if not in_flight[key] then
    task.run(send, key)
  end
end

--- Sends the text ahead of any later request, and waits for the answer.
---@param session pitree.Session
---@param typed pitree.TypedText
function M.save(session, typed)
  send(hold(session, typed))
end

--- For text that is typed while its root has no session open.
---@param root string
---@param typed pitree.TypedText
function M.hold_for_root(root, typed)
  held[typed.id] = { typed = typed, root = root, queued = true }
end

--- Sends what is queued for the session ahead of any later request. It does not wait.
---@param session pitree.Session
function M.flush(session)
  for key, text in pairs(held) do
    if text.session == session and text.queued then
      task.run(send, key)
    end
  end
end

--- Whether the server may not have this draft that was sent. A later change of the user's does not count.
--- It waits for a save that is under way, which on a slow disk is answered after the prompt that followed it.
---@param session pitree.Session
---@param id string
---@return boolean
function M.holds_sent(session, id)
  if in_flight[id] then
    task.await(function(done)
      table.insert(in_flight[id].waiters, done)
    end)
  end
  return held[id] ~= nil and held[id].session == session and held[id].typed.place == "sent"
end

--- Whether the server has yet to hear of a change to the session's prompt box.
---@param session pitree.Session
---@return boolean
function M.holds_prompt(session)
  return vim.iter(vim.tbl_values(held)):any(function(text)
    return text.session == session and (text.typed.place == "prompt" or text.typed.place == "sent")
  end)
end

--- For a draft that is now recorded in its session.
---@param id string
function M.drop(id)
  held[id] = nil
end

--- A JSON list of texts, which the server imports and removes.
---@param root string
---@return string
local function draft_file(root)
  return vim.fs.joinpath(vim.fn.stdpath("state") --[[@as string]], "pitree", vim.fn.sha256(root) .. ".json")
end

---@param root string
---@param text string
local function add_to_draft_file(root, text)
  local file = draft_file(root)
  local ok, texts = pcall(function()
    return vim.json.decode(table.concat(vim.fn.readfile(file)))
  end)
  texts = ok and vim.islist(texts) and texts or {}
  table.insert(texts, text)
  vim.fn.mkdir(vim.fs.dirname(file), "p", "0700")
  vim.fn.writefile({ vim.json.encode(texts) }, file, "s")
end

--- Gives a session all that is held for it, and all that waits for a session of its root.
---@param session pitree.Session
function M.hand_over(session)
  for _, text in pairs(held) do
    if text.session == session or (not text.session and text.root == session.root) then
      text.session, text.queued = session, true
    end
  end
  M.flush(session)
end

--- Gives a session the texts in its root's draft file, if there is one, and waits for that. It raises nothing.
---@param session pitree.Session
function M.import_draft_file(session)
  if not session.info.path or imported[session.root] then
    return
  end
  imported[session.root] = true
  local file = draft_file(session.root)
  if vim.uv.fs_stat(file) then
    local ok, failure = pcall(session.request, session, "importDrafts", { file = file })
    if not ok then
      task.report(failure)
    end
  end
end

sessions.listen(function(session, event)
  if event.type ~= "closed" then
    return
  end
  for key, text in pairs(held) do
    if text.session == session then
      detach(key)
    end
  end
end)

local function before_exit()
  for _, session in ipairs(sessions.all()) do
    M.flush(session)
  end
  vim.wait(EXIT_PATIENCE_MS, function()
    return next(in_flight) == nil
  end, 5)
  -- The file's last text comes back into the prompt box.
  local texts = vim.tbl_values(held)
  table.sort(texts, function(a, b)
    return a.typed.place ~= "prompt" and b.typed.place == "prompt"
  end)
  for _, text in ipairs(texts) do
    local ephemeral = text.session and not text.session.info.path
    if not ephemeral and text.typed.text:find("%S") then
      add_to_draft_file(text.root, text.typed.text)
    end
  end
  -- While the server lives, the next Neovim would take its drafts for those of another editor.
  task.block(EXIT_PATIENCE_MS, server.stop)
end

vim.api.nvim_create_autocmd("VimLeavePre", { group = ui.group, callback = before_exit })

return M
