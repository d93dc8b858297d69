--- Each root's prompt buffer. Only the user writes it: what the server offers goes in only where it is empty.
local drafts = require("pitree.prompt.drafts")
local sessions = require("pitree.sessions.session")
local ui = require("pitree.ui")

local M = {}

---@class pitree.PromptBox
---@field session pitree.Session
---@field id string The draft that it holds.
---@field text string It outlives the buffer, which the user may wipe.
---@field buffer integer?
---@field selected string? The prompt that was selected last. Unchanged, it is not the user's work.
---@field was_typed boolean? The last change was the user's.
---@field drawing boolean? The buffer is being changed, and not by the user.
---@field is_leaving boolean? What is typed is for a session that is not there yet.
---@field is_cut_off boolean? It has had no draft from the server that runs now.

---@type table<string, pitree.PromptBox>
local by_root = {}

---@param session pitree.Session
---@return pitree.PromptBox
local function box_of(session)
  by_root[session.root] = by_root[session.root] or { session = session, id = "", text = "", is_cut_off = true }
  return by_root[session.root]
end

---@param box pitree.PromptBox
---@param draft pitree.Draft
local function draw(box, draft)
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

---@param box pitree.PromptBox
local function save(box)
  if not box.is_leaving then
    drafts.save(box.session, { id = box.id, text = box.text, place = "prompt" })
  end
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
      box.text = text
      save(box)
    end
  end, function()
    box.buffer = nil
  end)
  return buffer
end

---@param session pitree.Session
---@return string
---@return boolean? was_typed
function M.text(session)
  return box_of(session).text, box_of(session).was_typed
end

--- With `over`, only if the box holds that text. Otherwise what it holds is set aside.
---@param session pitree.Session
---@param draft pitree.Draft?
---@param over string?
function M.put(session, draft, over)
  local box = box_of(session)
  if draft and box.session == session and vim.trim(over or box.text) == vim.trim(box.text) then
    draw(box, draft)
    save(box)
  end
end

---@param session pitree.Session
---@param text string
function M.set_text(session, text)
  M.put(session, { id = box_of(session).id, text = text })
end

---@param session pitree.Session
---@param text string
function M.append(session, text)
  local old = box_of(session).text
  M.set_text(session, old .. (old:find("%S$") and " " or "") .. text)
end

--- After a move or a fork: the prompt that was selected, if any.
---@param session pitree.Session
---@param text string?
function M.edit(session, text)
  local box = box_of(session)
  if box.text == box.selected then
    M.set_text(session, text or "")
  elseif text then
    M.put(session, { id = drafts.new_id(), text = text })
  end
  box.selected = text
end

--- Empties the box, and gives what it held. With `sent`, only if it holds just that.
---@param session pitree.Session
---@param sent pitree.Draft?
---@return pitree.Draft?
function M.take(session, sent)
  local box = box_of(session)
  local draft = { id = box.id, text = box.text }
  if sent and sent.id == box.id and sent.text ~= box.text then
    -- It came back after an error, and the user has changed it since.
    M.put(session, { id = drafts.new_id(), text = box.text })
  elseif draft.text:find("%S") and (not sent or sent.id == box.id) then
    draw(box, { id = drafts.new_id(), text = "" })
    return draft
  end
end

--- What is typed during `work` belongs to the session that the root shows afterwards.
---@param session pitree.Session
---@param work function
function M.leave_during(session, work)
  local box = box_of(session)
  box.is_leaving = true
  local ok, failure = pcall(work)
  box.is_leaving = false
  save(box)
  if not ok then
    error(failure)
  end
end

---@param session pitree.Session
local function follow(session)
  local box = box_of(session)
  local was_cut_off = box.is_cut_off and not box.session.closed and drafts.can_move(box.session, session)
  box.session, box.is_cut_off = session, nil
  if box.text:find("%S") and (box.is_leaving or was_cut_off) then
    return save(box)
  end
  -- Undo must not bring one session's text into another.
  local options = box.buffer and vim.bo[box.buffer] or {}
  local levels = options.undolevels
  options.undolevels = -1
  draw(box, session.drafts.current)
  options.undolevels = levels
end

sessions.listen(function(session, event)
  local box = box_of(session)
  if event.type == "switched" and (box.session ~= session or box.is_cut_off) then
    follow(session)
  elseif event.type == "drafts" then
    M.put(session, event.offered, "")
  elseif event.type == "disconnected" and box.session == session then
    box.is_cut_off = true
  end
end)

return M
