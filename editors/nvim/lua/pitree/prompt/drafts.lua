--- Sends each change of what the user types to the server, and holds it until the server has it on disk.
--- Text that no session can take now waits for its root's next session: here, or after quitting in the draft file.
local server = require("pitree.server")
local sessions = require("pitree.sessions.session")
local task = require("pitree.task")

local M = {}

--- How long quitting waits for the last saves, and then for the server's end.
local EXIT_PATIENCE_MS = 1000

--- The params of `pi/saveDraft`.
---@alias pitree.TypedText { text: string, place: string, id: string?, entryId: string? }

--- The newest text of each draft. One that is `lost` is on its way to no server.
---@type table<string, { typed: pitree.TypedText, root: string, session: pitree.Session?, lost: boolean }>
local held = {}
local unanswered, failing = 0, false

---@return string
function M.new_id()
  return vim.text.hexencode(assert(vim.uv.random(12)))
end

---@param session pitree.Session? Absent while the root has none.
---@param typed pitree.TypedText
---@param root string? Default: the session's.
function M.save(session, typed, root)
  local key = typed.id or table.concat({ assert(session).info.id, typed.place, typed.entryId }, " ")
  local text = { typed = typed, root = root or assert(session).root, session = session, lost = true }
  held[key] = text
  if not session or session.disconnected then
    return
  end
  text.lost, unanswered = false, unanswered + 1
  task.run(function()
    local saved, result = pcall(session.request, session, "saveDraft", typed)
    unanswered = unanswered - 1
    -- An ephemeral session's drafts are only in the server's memory.
    if saved and held[key] == text and session.info.path then
      held[key] = nil
    end
    if saved then
      session:take_drafts(result)
    elseif not failing then
      -- Once, rather than for every key.
      task.report(result)
    end
    failing = not saved
  end)
end

--- For a draft that is now recorded in its session.
---@param id string
function M.drop(id)
  held[id] = nil
end

--- Whether text that has lost its session may go to `target`. An ephemeral session's never reaches the disk.
---@param owner pitree.Session?
---@param target pitree.Session
---@return boolean
function M.can_move(owner, target)
  return not owner or owner.info.path ~= nil or not (target.info.path or owner.closed)
end

--- A JSON list of texts, which the server imports and removes.
---@param root string
---@return string
function M.file(root)
  return vim.fs.joinpath(vim.fn.stdpath("state") --[[@as string]], "pitree", vim.fn.sha256(root) .. ".json")
end

---@param file string
---@param text string
local function add_to_file(file, text)
  local ok, texts = pcall(function()
    return vim.json.decode(table.concat(vim.fn.readfile(file)))
  end)
  texts = ok and vim.islist(texts) and texts or {}
  table.insert(texts, text)
  vim.fn.mkdir(vim.fs.dirname(file), "p", "0700")
  vim.fn.writefile({ vim.json.encode(texts) }, file, "s")
end

--- Saves, in a session that is open, the text whose own session is not.
---@param session pitree.Session
local function adopt_into(session)
  for _, key in ipairs(vim.tbl_keys(held)) do
    local text, typed = held[key], held[key].typed
    if text.lost and text.root == session.root and M.can_move(text.session, session) then
      -- The line on which an inline prompt is typed may still be open.
      local stays = typed.place == "inline" or (typed.entryId and text.session == session)
      held[key] = nil
      M.save(session, stays and typed or { id = typed.id or M.new_id(), text = typed.text, place = "aside" })
    end
  end
end

sessions.listen(function(session, event)
  if event.type == "switched" then
    adopt_into(session)
  elseif event.type == "disconnected" then
    for _, text in pairs(held) do
      text.lost = text.lost or text.session == session
    end
  end
end)

--- Keeps what no server has confirmed, and ends the server.
function M.before_exit()
  vim.wait(EXIT_PATIENCE_MS, function()
    return unanswered == 0
  end, 5)
  -- The file's last text comes back into the prompt box.
  local texts = vim.tbl_values(held)
  table.sort(texts, function(a, b)
    return a.typed.place ~= "prompt" and b.typed.place == "prompt"
  end)
  for _, text in ipairs(texts) do
    if (not text.session or text.session.info.path) and text.typed.text:find("%S") then
      add_to_file(M.file(text.root), text.typed.text)
    end
  end
  -- While the server lives, the next Neovim would take its drafts for those of another editor.
  task.block(EXIT_PATIENCE_MS, server.stop)
end

return M
