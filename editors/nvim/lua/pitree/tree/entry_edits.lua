--- Changes to one entry: its label, and what the model sees of it. Text that is half typed is kept as a draft.
local dialog = require("pitree.ui.dialog")
local drafts = require("pitree.prompt.drafts")
local task = require("pitree.task")
local ui = require("pitree.ui")

local M = {}

--- How long the label's input may wait for a draft to start from.
local PREFILL_PATIENCE_MS = 500

--- Lets the user write a text for an entry, and applies it. Until that succeeds the text is a draft.
---@param session pitree.Session
---@param id string
---@param place "label"|"replacement"
---@param edit fun(on_change: fun(text: string)): string?, boolean Gives the text, or whether the user cancelled.
---@param apply fun(text: string)
local function write(session, id, place, edit, apply)
  local text, cancelled = edit(function(typed)
    drafts.save(session, { place = place, entryId = id, text = typed })
  end)
  if text or cancelled then
    drafts.save(session, { place = place, entryId = id, text = text or "" })
  end
  if text and not session.disconnected then
    apply(text)
  elseif text then
    task.fail("The server has stopped. Your text is kept as a draft.")
  end
end

---@param session pitree.Session
---@param row pitree.Row
function M.label(session, row)
  -- The keys that follow are the label's, so Neovim must not act on them in the meantime.
  local entry = task.block(PREFILL_PATIENCE_MS, session.request, session, "entry", { entryId = row.id })
  write(session, row.id, "label", function(on_change)
    local text = ui.read_line("Label", entry and entry.labelDraft or row.label, on_change)
    return text, text == nil
  end, function(text)
    session:request("label", { entryId = row.id, label = text })
  end)
end

---@param session pitree.Session
---@param id string
local function replace(session, id)
  local entry = session:request("entry", { entryId = id })
  write(session, id, "replacement", function(on_change)
    local start = entry.replacementDraft or entry.replacement or entry.text
    return dialog.edit("What the model sees instead", start, on_change)
  end, function(text)
    session:request("editContext", { entryId = id, replacement = text })
  end)
end

--- The handlers that change what the model sees of the entry that `pick` gives.
---@param pick fun(): pitree.Session, string
---@return table<string, function>
function M.context_handlers(pick)
  return {
    omit = function()
      local session, id = pick()
      session:request("editContext", { entryId = id })
    end,
    restore = function()
      local session, id = pick()
      session:request("editContext", { entryId = id, restore = true })
    end,
    replace = function()
      replace(pick())
    end,
  }
end

return M
