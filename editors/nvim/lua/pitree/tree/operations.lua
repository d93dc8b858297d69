--- What the user can do to a session, with the questions that go with it. Keys and commands both end here.
local box = require("pitree.prompt.box")
local buffers = require("pitree.server.buffers")
local compaction = require("pitree.tree.compaction")
local dialog = require("pitree.ui.dialog")
local drafts = require("pitree.prompt.drafts")
local remedy = require("pitree.server.remedy")
local restore = require("pitree.files.restore")
local ui = require("pitree.ui")
local workspace = require("pitree.sessions.workspace")

local M = {}

--- Gives the result of `work`. If a remedy leads to a copy of the session, that is shown and the work is done there.
---@param session pitree.Session
---@param work fun(session: pitree.Session): any
---@return any
local function with_remedy(session, work)
  return remedy.attempt(function()
    return work(session)
  end, function(info)
    session = workspace.show(info)
  end)
end

--- Runs a draft as a prompt, to its end. If it could not be recorded, it goes back among the drafts.
---@param session pitree.Session
---@param draft pitree.Draft
---@param how { method: "prompt"|"submit", attachments: table[]?, steer: boolean? }
---@param before_attempt fun(session: pitree.Session)?
---@return pitree.Answered
function M.send(session, draft, how, before_attempt)
  return with_remedy(session, function(target)
    if before_attempt then
      before_attempt(target)
    end
    box.take(target, draft)
    drafts.save(target, { id = draft.id, text = draft.text, place = "sent" })
    local result = buffers.lend_during(target, how.method, {
      text = vim.trim(draft.text),
      draftId = draft.id,
      leafId = not target.info.running and (target.info.leafId or "") or nil,
      attachments = how.attachments,
      steer = how.steer,
    })
    drafts.drop(draft.id)
    return result
  end)
end

--- The `summary` of `pi/navigate`, if the user wants one.
---@return table?
local function ask_for_summary()
  local options = { "No summary", "Summarise it", "Summarise it with instructions" }
  local choice = dialog.choose("You are leaving a branch. Bring a summary of it along?", options)
  return choice == 2 and vim.empty_dict() or choice == 3 and { instructions = ui.input("Instructions") } or nil
end

--- Returns whether a prompt came back for editing.
---@param session pitree.Session
---@param id string
---@return boolean
function M.select(session, id)
  local choice, departure =
    restore.ask_on_leaving(session, id, { "Conversation and files", "Conversation only", "Files only" })
  if choice == 3 then
    restore.files(session, id)
    return false
  end
  local summary = departure.offerSummary and ask_for_summary() or nil
  local params = { entryId = id, summary = summary }
  -- With no word on the files, the server warns that they stay. That would be wrong if they are there already.
  if departure.restore or session.info.filesAt then
    params.restoreFiles = departure.restore ~= nil and choice == 1
  end
  local moved = restore.request(session, "navigate", params)
  box.edit(session, moved.editorText)
  if moved.restored then
    restore.report(moved.restored, id)
  end
  return moved.editorText ~= nil
end

---@param session pitree.Session
---@param id string
---@return boolean
function M.fork(session, id)
  local prompt
  -- A session can be forked during its run, but no file can be restored then.
  local with_files = not session.info.running
    and restore.ask_on_leaving(session, id, { "Fork, and restore the files", "Fork only" }) == 1
  local fork = workspace.switch(session.root, function()
    -- Before the fork, which may not have this entry.
    if with_files then
      restore.files(session, id)
    end
    local info = session:request("fork", { entryId = id })
    prompt = info.editorText
    return info
  end)
  box.edit(fork, prompt)
  ui.notify("Forked into a new session.")
  return prompt ~= nil
end

---@param session pitree.Session
---@param wishes pitree.CompactionWishes
---@param asked boolean? The user has seen what it would do.
function M.compact(session, wishes, asked)
  if not asked then
    compaction.ask(session, wishes)
  end
  local compacted = with_remedy(session, function(target)
    return target:request("compact", wishes)
  end)
  ui.notify(compacted.message)
end

---@param session pitree.Session
---@param model string?
function M.auto_name(session, model)
  local info = with_remedy(session, function(target)
    return target:request("autoName", { model = model })
  end)
  ui.notify(("The session is named “%s”."):format(info.title))
end

---@param session pitree.Session
---@param path string?
---@param overwrite boolean?
function M.export(session, path, overwrite)
  local exported = with_remedy(session, function(target)
    return target:request("export", { path = path, overwrite = overwrite })
  end)
  ui.notify(exported.message)
end

--- Into the register that a yank would use.
---@param text string
function M.yank(text)
  vim.fn.setreg('"', text)
  if vim.v.register ~= '"' then
    vim.fn.setreg(vim.v.register, text)
  end
end

return M
