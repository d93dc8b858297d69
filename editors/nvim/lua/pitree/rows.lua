--- How an entry or a changed file looks in a line.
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

---@param row pitree.Row
---@param times boolean
---@param marked boolean
---@return pitree.Chunk[]
function M.tree(row, times, marked)
  local label = row.label and ("[%s%s] "):format(row.label, times and " · " .. row.labelTimeText or "")
  return vim.list_extend({
    { " " .. row.prefix, "PiTreeConnector" },
    { row.marker .. " ", row.current and "PiTreePosition" or row.active and "PiTreeActive" or "PiTreeConnector" },
    { row.folded and ("▸%d "):format(row.folded) or "", "PiTreeKey" },
    { row.files and "▣ files " or "", "PiTreeFiles" },
    { marked and "A⇄ " or "", "PiTreePosition" },
  }, M.speaker_and_text(row, label))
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
  }
end

return M
