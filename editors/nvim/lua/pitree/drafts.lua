--- Each session's prompt buffer. The server keeps the drafts, and says which of them is in the buffer.
local sessions = require("pitree.session")
local task = require("pitree.task")
local ui = require("pitree.ui")
local unsaved = require("pitree.unsaved")

local M = {}

---@class pitree.PromptBox
---@field id string The draft that it holds.
---@field text string It outlives the buffer, which the user may wipe.
---@field buffer integer?
---@field drafts pitree.Drafts? The newest that this server has sent.
---@field was_typed boolean? The last change was the user's.
---@field drawing boolean? The buffer is being changed, and not by the user.

---@type table<pitree.Session, pitree.PromptBox>
local boxes = {}

---@param session pitree.Session
---@return pitree.PromptBox
local function box_of(session)
  boxes[session] = boxes[session] or { id = unsaved.new_id(), text = "" }
  return boxes[session]
end

---@param box pitree.PromptBox
---@param draft pitree.Draft
local function show(box, draft)
  local changed = box.text ~= draft.text
  box.id, box.text = draft.id, draft.text
  if changed and box.buffer then
    box.drawing = true
    vim.api.nvim_buf_set_lines(box.buffer, 0, -1, false, vim.split(draft.text, "\n"))
    box.drawing = false
    if vim.api.nvim_get_current_buf() == box.buffer then
      vim.fn.cursor(vim.fn.line("$"), #vim.fn.getline("$") + 1)
    end
  end
end

---@param session pitree.Session
local function save_box(session)
  local box = box_of(session)
  unsaved.save_soon(session, { id = box.id, text = box.text, place = "prompt" })
end

---@param session pitree.Session
---@return integer
function M.buffer(session)
  local box = box_of(session)
  if box.buffer then
    return box.buffer
  end
  local buffer = vim.api.nvim_create_buf(false, true)
  box.buffer = buffer
  ui.name_buffer(buffer, "prompt")
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, vim.split(box.text, "\n"))
  vim.bo[buffer].modeline, vim.bo[buffer].filetype = false, "pitree-prompt"
  ui.as_markdown(buffer)
  ui.on_text_change(buffer, function(text)
    box.was_typed = not box.drawing
    if not box.drawing and text ~= box.text then
      box.text, session.stand_in = text, nil
      save_box(session)
    end
  end, function()
    box.buffer = nil
  end)
  return buffer
end

---@param session pitree.Session
---@return integer
function M.count_aside(session)
  local drafts = box_of(session).drafts
  return drafts and #drafts.aside or 0
end

---@param session pitree.Session
---@return string
---@return boolean? was_typed
function M.text(session)
  return box_of(session).text, box_of(session).was_typed
end

---@param session pitree.Session
---@param text string
function M.set_text(session, text)
  local box = box_of(session)
  show(box, { id = box.id, text = text })
  session.stand_in = nil
  save_box(session)
end

--- Adds to the end of what is in the box.
---@param session pitree.Session
---@param text string
function M.append(session, text)
  local old = box_of(session).text
  M.set_text(session, old .. (old:find("%S$") and " " or "") .. text)
end

--- What is in the box, unless that is blank.
---@param session pitree.Session
---@return pitree.Draft?
function M.current(session)
  local box = box_of(session)
  return box.text:find("%S") and { id = box.id, text = box.text } or nil
end

--- Takes a draft out of the box, if it is there, and tells the server that its prompt follows.
---@param session pitree.Session
---@param draft pitree.Draft
function M.mark_sent(session, draft)
  local box = box_of(session)
  if box.id == draft.id and box.text == draft.text then
    show(box, { id = unsaved.new_id(), text = "" })
  elseif box.id == draft.id then
    -- It came back after an error, and the user has changed it since.
    box.id = unsaved.new_id()
    save_box(session)
  end
  task.run(unsaved.save, session, { id = draft.id, text = draft.text, place = "sent" })
end

--- Into the box, or aside if the user has typed something since.
---@param session pitree.Session
---@param draft pitree.Draft
function M.put_back(session, draft)
  if M.current(session) then
    unsaved.save_soon(session, { id = draft.id, text = draft.text, place = "aside" })
  else
    show(box_of(session), draft)
    save_box(session)
  end
end

--- After a prompt has failed. The server gives back the drafts that it has; this gives back one that it may lack.
---@param session pitree.Session
---@param draft pitree.Draft
function M.give_back(session, draft)
  if unsaved.holds_sent(session, draft.id) then
    M.put_back(session, draft)
  end
end

---@param session pitree.Session
function M.swap(session)
  unsaved.flush(session)
  session:emit({ type = "drafts", drafts = session:request("swapDraft") })
end

---@param session pitree.Session
---@param drafts pitree.Drafts
local function receive(session, drafts)
  local box = box_of(session)
  if not box.drafts or drafts.revision >= box.drafts.revision then
    box.drafts = drafts
  end
  -- What the user types is always in front.
  if box.drafts.current.id ~= box.id and not unsaved.holds_prompt(session) then
    show(box, box.drafts.current)
  end
  if M.current(session) then
    session.stand_in = nil
  end
end

--- A new server gets what the old one may not have stored.
---@param session pitree.Session
local function connect(session)
  local box = box_of(session)
  local old = box.drafts
  box.drafts = nil
  task.run(function()
    -- First, so that the box gets the file's text, which is newer than any that the server has.
    unsaved.import_draft_file(session)
    session:emit({ type = "drafts", drafts = session:request("drafts") })
  end)
  if old and not session.info.path then
    for _, draft in ipairs(vim.list_extend(old.aside, old.waiting)) do
      unsaved.save_soon(session, { id = draft.id, text = draft.text, place = "aside" })
    end
  end
  if M.current(session) then
    save_box(session)
  end
end

---@param session pitree.Session
local function discard(session)
  local buffer = box_of(session).buffer
  boxes[session] = nil
  if buffer and #vim.fn.win_findbuf(buffer) > 0 then
    vim.bo[buffer].bufhidden = "wipe"
  elseif buffer then
    vim.api.nvim_buf_delete(buffer, { force = true })
  end
end

sessions.listen(function(session, event)
  if event.type == "drafts" and not session.disconnected then
    receive(session, event.drafts)
  elseif event.type == "connected" then
    connect(session)
  elseif event.type == "closed" then
    discard(session)
  end
end)

return M
