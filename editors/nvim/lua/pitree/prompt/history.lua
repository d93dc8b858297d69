--- Brings earlier prompts of the project back into the prompt.
local box = require("pitree.prompt.box")
local picker = require("pitree.ui.picker")
local task = require("pitree.task")

local M = {}

--- How long the first recall holds Neovim, so that the next key acts on what was recalled.
local PATIENCE_MS = 3000

--- The list that the user is going through, and which of it is in the prompt.
---@type string[], integer
local prompts, at = {}, 0

--- Recalls only over nothing, or over what it has recalled, so no text is lost. Otherwise it moves the cursor.
---@param session pitree.Session
---@param by 1|-1 1 is further back.
function M.step(session, by)
  local text = box.text(session)
  local is_at_edge = vim.fn.line(".") == (by == 1 and 1 or vim.fn.line("$"))
  if vim.fn.pumvisible() == 1 or not is_at_edge or (text ~= "" and text ~= prompts[at]) then
    return vim.api.nvim_feedkeys(vim.keycode(by == 1 and "<Up>" or "<Down>"), "in", false)
  elseif text == "" and by == -1 then
    return
  elseif text == "" then
    local history = task.block(PATIENCE_MS, session.request, session, "history")
    prompts, at = (history or task.fail("The earlier prompts could not be read in time.")).prompts, 0
  end
  at = math.min(at + by, #prompts)
  box.set_text(session, prompts[at] or "")
end

---@param session pitree.Session
---@param query string?
function M.search(session, query)
  local chosen = picker.pick({
    query = query,
    title = function()
      return "Earlier prompts"
    end,
    fetch = function(words, on_sent, limit)
      local found = session:request("history", { query = words, limit = limit }, on_sent).prompts
      return found, #found == limit
    end,
    line = function(text, width)
      return picker.two_columns({ { (text:sub(1, 1000):gsub("%c+", " ")) } }, "", width)
    end,
    preview = function(text)
      return { markdown = text }
    end,
  })
  box.append(session, chosen)
end

return M
