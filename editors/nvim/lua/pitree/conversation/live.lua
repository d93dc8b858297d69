--- The end of the conversation while a session runs: commands with their output, a retry, and waiting messages.
local actions = require("pitree.actions")

local M = {}

local WAITING_LINES = 3

---@param session pitree.Session
---@return pitree.Chunk[][]
function M.lines(session)
  local lines = {}
  local function add(heading, texts)
    vim.list_extend(lines, { {}, heading, #texts > 0 and {} or nil })
    for _, text in ipairs(texts) do
      -- Indented, it is code to Markdown, which then conceals none of it.
      table.insert(lines, { { "    " .. text:gsub("%c", " "), "PiTreeDim" } })
    end
  end
  for _, item in ipairs(session.so_far and session.so_far.live or {}) do
    local title = { "`" .. item.title:gsub("`", "'") .. "`", "PiTreeDim" }
    add(
      { { ("● %s  "):format(item.clock), "PiTreePosition" }, title },
      vim.split(item.text, "\n", { trimempty = true })
    )
    if item.holdsUpSteering then
      local key = actions.hint("prompt", { "background" }, vim.fn.mode() == "i")
      add({ { "Your message waits for this.  ", "PiTreeQuestion" }, { key, "PiTreeKey" } }, {})
    end
  end
  for at, message in ipairs(session:waiting()) do
    local hint = at == #session:waiting() and actions.hint("prompt", { "take_back" }):gsub("_", " ") or ""
    local texts = vim.split(message.text:sub(1, 1000), "\n")
    texts[WAITING_LINES] = #texts > WAITING_LINES and "…" or texts[WAITING_LINES]
    local heading = { message.steer and "▌At the next step  " or "▌After this run  ", "PiTreeUser" }
    add({ heading, { hint, "PiTreeKey" } }, vim.list_slice(texts, 1, WAITING_LINES))
  end
  return lines
end

return M
