--- What the user can do to a session, with the questions that go with it. Keys and commands both end here.
local box = require("pitree.prompt.box")
local buffers = require("pitree.server.buffers")
local compaction = require("pitree.tree.compaction")
local config = require("pitree.config")
local drafts = require("pitree.prompt.drafts")
local notices = require("pitree.ui.notices")
local remedy = require("pitree.server.remedy")
local restore = require("pitree.files.restore")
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
---@return pitree.Submitted
function M.send(session, draft, how, before_attempt)
  return with_remedy(session, function(target)
    if before_attempt then
      before_attempt(target)
    end
    box.take(target, draft)
    drafts.save(target, { id = draft.id, text = draft.text, place = "sent" })
    restore.expect_questions()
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

--- Returns whether a prompt came back for editing.
---@param session pitree.Session
---@param id string
---@return boolean
function M.select(session, id)
  local prompt = restore.request(session, "select", { entryId = id, files = config.get().restore_files }).editorText
  box.edit(session, prompt)
  return prompt ~= nil
end

---@param session pitree.Session
---@param id string
---@return boolean
function M.fork(session, id)
  local forked
  local fork = workspace.switch(session.root, function()
    forked = restore.request(session, "fork", { entryId = id, files = config.get().restore_files })
    return forked
  end)
  box.edit(fork, forked.editorText)
  notices.notify("Forked into a new session.")
  return forked.editorText ~= nil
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
  notices.notify(compacted.message)
end

---@param session pitree.Session
---@param model string?
function M.auto_name(session, model)
  local info = with_remedy(session, function(target)
    return target:request("autoName", { model = model })
  end)
  notices.notify(("The session is named “%s”."):format(info.title))
end

---@param session pitree.Session
---@param path string?
---@param overwrite boolean?
function M.export(session, path, overwrite)
  local exported = with_remedy(session, function(target)
    return target:request("export", { path = path, overwrite = overwrite })
  end)
  notices.notify(exported.message)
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
