--- A buffer as the text of its file. Line ends and the final newline are options of the buffer, but bytes of the text.
local M = {}

local BOM = "\239\187\191"

-- Neovim 0.11 has only the older name.
local diff = vim.text.diff or vim.diff ---@diagnostic disable-line: deprecated

---@param buffer integer
---@return boolean
function M.is_file(buffer)
  local name = vim.api.nvim_buf_is_loaded(buffer) and vim.api.nvim_buf_get_name(buffer) or ""
  return name ~= "" and vim.bo[buffer].buftype == "" and not name:find("^%a[%w+.-]*://")
end

--- The buffer's file, without symlinks.
---@param buffer integer
---@return string
function M.path(buffer)
  return vim.fs.normalize(vim.fn.resolve(vim.api.nvim_buf_get_name(buffer)), { expand_env = false })
end

--- No line at all looks the same as one empty line, but is written differently.
---@param buffer integer
---@return string[]
local function lines_of(buffer)
  local lines = vim.api.nvim_buf_get_lines(buffer, 0, -1, false)
  local is_empty = #lines == 1 and lines[1] == "" and vim.api.nvim_buf_call(buffer, vim.fn.wordcount).bytes == 0
  return is_empty and {} or lines
end

--- In UTF-8, and without a BOM.
---@param buffer integer
---@return string
function M.get(buffer)
  local lines, ending = lines_of(buffer), vim.bo[buffer].fileformat == "dos" and "\r\n" or "\n"
  return table.concat(lines, ending) .. (#lines > 0 and vim.bo[buffer].endofline and ending or "")
end

--- Changes whenever the text may have.
---@param buffer integer
---@return string
function M.stamp(buffer)
  local options = vim.bo[buffer]
  return ("%d %s %s"):format(vim.api.nvim_buf_get_changedtick(buffer), options.fileformat, options.endofline)
end

---@param path string
---@return string?
function M.read_file(path)
  local file = io.open(path, "rb")
  if not file then
    return nil
  end
  local bytes = file:read("*a")
  file:close()
  return bytes
end

--- Whether the file has exactly the buffer's bytes.
---@param buffer integer
---@return boolean
function M.is_on_disk(buffer)
  return M.read_file(M.path(buffer)) == (vim.bo[buffer].bomb and BOM or "") .. M.get(buffer)
end

--- Splits a text as Neovim does a file: at CRLF if every line ends so, and otherwise at LF.
---@param text string
---@return string[] lines
---@return boolean is_crlf
---@return boolean has_final_newline
function M.split(text)
  local is_crlf = text:find("\r\n") ~= nil and not text:gsub("\r\n", ""):find("\n")
  local lines = vim.split(text, is_crlf and "\r\n" or "\n", { plain = true })
  local has_final_newline = lines[#lines] == ""
  if has_final_newline then
    table.remove(lines)
  end
  return lines, is_crlf, has_final_newline
end

--- Touches only the lines that differ, so that marks and cursors elsewhere stay.
---@param buffer integer
---@param new string[]
local function set_lines(buffer, new)
  local old = lines_of(buffer)
  if #old == 0 or #new == 0 then
    return vim.api.nvim_buf_set_lines(buffer, 0, -1, false, new)
  end
  local hunks = diff(table.concat(old, "\n") .. "\n", table.concat(new, "\n") .. "\n", { result_type = "indices" })
  ---@cast hunks integer[][]
  for at = #hunks, 1, -1 do
    local old_start, old_count, new_start, new_count = unpack(hunks[at])
    local first = old_count == 0 and old_start or old_start - 1
    local lines = vim.list_slice(new, new_start, new_start + new_count - 1)
    vim.api.nvim_buf_set_lines(buffer, first, first + old_count, true, lines)
  end
end

---@param buffer integer
---@param text string
local function set(buffer, text)
  local options = vim.bo[buffer]
  if vim.startswith(text, BOM) then
    options.bomb, text = true, text:sub(#BOM + 1)
  end
  local lines, is_crlf, has_final_newline = M.split(text)
  set_lines(buffer, lines)
  if text:find("\n") and is_crlf ~= (options.fileformat == "dos") then
    options.fileformat = is_crlf and "dos" or "unix"
  end
  options.endofline = has_final_newline
  options.modified = true
end

--- Where each line starts, from 0. In LSP a lone CR ends a line too.
---@param text string
---@return integer[]
local function line_starts(text)
  local starts = { 0 }
  for at, ending in text:gmatch("()([\r\n])") do
    if ending == "\n" or text:sub(at + 1, at + 1) ~= "\n" then
      table.insert(starts, at)
    end
  end
  return starts
end

--- Takes each edit byte for byte, which `vim.lsp.util.apply_text_edits` does not.
---@param buffer integer
---@param edits lsp.TextEdit[] In the order of the text.
function M.apply(buffer, edits)
  local text = M.get(buffer)
  local starts = line_starts(text)
  ---@param position lsp.Position
  local function offset_of(position)
    local start = starts[position.line + 1] or #text
    local line = text:match("^[^\r\n]*", start + 1)
    return start + vim.str_byteindex(line, "utf-16", position.character, false)
  end
  local pieces, copied = {}, 0
  for _, edit in ipairs(edits) do
    table.insert(pieces, text:sub(copied + 1, offset_of(edit.range.start)))
    table.insert(pieces, edit.newText)
    copied = offset_of(edit.range["end"])
  end
  set(buffer, table.concat(pieces) .. text:sub(copied + 1))
end

--- Saves without adding a final newline. Returns whether it worked.
---@param buffer integer
---@param plain boolean? No formatter runs, and no question is asked.
---@return boolean
function M.save(buffer, plain)
  local options = vim.bo[buffer]
  local fixes_end = options.fixendofline
  options.fixendofline = false
  vim.api.nvim_buf_call(buffer, function()
    pcall(vim.api.nvim_exec2, plain and "noautocmd silent write! ++p" or "silent write ++p", {})
  end)
  options.fixendofline = fixes_end
  return not options.modified
end

return M
