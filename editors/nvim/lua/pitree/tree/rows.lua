--- How an entry or a changed file looks in a line.
local ui = require("pitree.ui")

local M = {}

local roles = { user = "PiTreeUser", assistant = "PiTreeAssistant" }
local statuses = { failed = { "✗ ", "PiTreeFailed" }, aborted = { "■ ", "PiTreeAborted" } }
local context_marks = { summarized = "≈ ", omitted = "(omitted) ", replaced = "(replaced) " }

--- The speaker and the text.
---@param entry { kind: string, role: string, text: string, status: string?, context: string? }
---@param label string?
---@return pitree.Chunk[]
function M.speaker_and_text(entry, label)
  local status = statuses[entry.status] or { "" }
  local faint = not roles[entry.kind] or entry.context == "summarized"
  return {
    { context_marks[entry.context] or "", entry.context == "summarized" and "PiTreeDim" or "PiTreeLabel" },
    { label or "", "PiTreeLabel" },
    { entry.role == "" and "" or entry.role .. " ", roles[entry.kind] or "PiTreeOther" },
    status,
    { entry.text, entry.context == "omitted" and "PiTreeOmitted" or status[2] or faint and "PiTreeDim" or nil },
  }
end

--- Whether it is the position itself, and does not only stand in for one that is hidden.
---@param row pitree.Row
---@return boolean
function M.is_position(row)
  return row.current and not row.positionBelow
end

--- What a turn changed and, where there is room, its time and cost.
---@param row pitree.Row
---@param turn pitree.TurnSummary
---@param width integer
---@return pitree.Chunk[]
local function turn_facts(row, turn, width)
  local files = width < 56 and "f" or turn.files == 1 and " file" or " files"
  local facts = turn.files == 0 and {}
    or {
      { (" %d%s"):format(turn.files, files), "PiTreeDim" },
      { (" +%d"):format(turn.added), "PiTreePlus" },
      { (" -%d"):format(turn.removed), "PiTreeMinus" },
    }
  -- Where there is little room, the first thing that it did must do.
  local git = turn.git and (width < 72 and vim.split(turn.git, ",")[1]:gsub(" to .*", "") or turn.git)
  facts[#facts + 1] = git and { " " .. git, "PiTreeLabel" } or nil
  facts[#facts + 1] = turn.marked and { " ∅", "PiTreeDim" } or nil
  facts[#facts + 1] = width >= 72 and { ("%7s"):format(row.cost and ("$%.2f"):format(row.cost) or ""), "PiTreeDim" }
    or nil
  facts[#facts + 1] = width >= 64 and { " " .. turn.clock, "PiTreeDim" } or nil
  return facts
end

--- `left`, cut to fit, with `right` at the far edge.
---@param left pitree.Chunk[]
---@param right pitree.Chunk[]
---@param width integer
---@return pitree.Chunk[]
function M.spread(left, right, width)
  local room, chunks = width, {}
  for _, chunk in ipairs(right) do
    room = room - vim.fn.strdisplaywidth(chunk[1])
  end
  for at, chunk in ipairs(left) do
    chunks[at] = { room > 0 and ui.truncate(chunk[1], room) or "", chunk[2] }
    room = room - vim.fn.strdisplaywidth(chunks[at][1])
  end
  table.insert(chunks, { #right > 0 and (" "):rep(room) or "" })
  return vim.list_extend(chunks, right)
end

---@param row pitree.Row
---@param times boolean
---@param marked boolean
---@param width integer
---@return pitree.DrawnLine
function M.tree(row, times, marked, width)
  local turn = row.turn
  local label = row.label and ("[%s%s] "):format(row.label, times and " · " .. row.labelTimeText or "") or ""
  for _, inner in ipairs(turn and not turn.open and turn.labels or {}) do
    label = ("%s[%s] "):format(label, inner)
  end
  local twisty = turn and (turn.steps == 0 and "  " or turn.open and "▾ " or "▸ ") or row.turnId and "  " or ""
  local line = vim.list_extend({
    { " " .. row.prefix, "PiTreeConnector" },
    { row.marker .. " ", row.current and "PiTreePosition" or row.active and "PiTreeActive" or "PiTreeConnector" },
    { row.folded and ("▸%d "):format(row.folded) or twisty, "PiTreeKey" },
    { turn and not turn.open and turn.branches > 0 and ("├%d "):format(turn.branches) or "", "PiTreeKey" },
    { row.hidden and "(hidden) " or "", "PiTreeDim" },
    { row.files and "▣ files " or "", "PiTreeFiles" },
    { marked and "A⇄ " or "", "PiTreePosition" },
  }, M.speaker_and_text(turn and row.kind == "user" and vim.tbl_extend("force", row, { role = "" }) or row, label))
  if not turn then
    return line
  end
  ---@type pitree.DrawnLine
  local fitted = M.spread(line, turn_facts(row, turn, width), width - 1)
  fitted.above = turn.day and { " " .. turn.day, "PiTreeTitle" }
  return fitted
end

local file_marks =
  { added = { " A ", "PiTreePlus" }, modified = { " M ", "PiTreeLabel" }, deleted = { " D ", "PiTreeMinus" } }

---@param file pitree.FileChange
---@return pitree.Chunk[]
function M.file(file)
  return {
    file_marks[file.status],
    { vim.fn.strtrans(file.path) .. " " },
    { (" +%d"):format(file.added), file.added > 0 and "PiTreePlus" or "PiTreeDim" },
    { (" -%d"):format(file.removed), file.removed > 0 and "PiTreeMinus" or "PiTreeDim" },
    { file.shared and "  shared" or "", "PiTreeLabel" },
  }
end

return M
