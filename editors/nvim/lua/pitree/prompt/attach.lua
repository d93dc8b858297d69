--- Adds what only the editor knows to the prompt. The server stores it, and gives the words that stand for it.
local box = require("pitree.prompt.box")
local buffer_text = require("pitree.server.buffer_text")
local buffers = require("pitree.server.buffers")
local task = require("pitree.task")
local workspace = require("pitree.sessions.workspace")

local M = {}

M.sources = { "diagnostics", "quickfix", "clipboard" }

--- Neovim's clipboard holds only text. Each of these prints the clipboard's image.
local image_readers = {
  { "wl-paste", "--type", "image/png" },
  { "xclip", "-selection", "clipboard", "-target", "image/png", "-out" },
  { "pngpaste", "-" },
}

local severities = { E = 1, W = 2, I = 3, N = 4 }

---@param session pitree.Session
---@param params table
local function send(session, params)
  box.append(session, buffers.show_unsaved_during(session, "attach", params).text .. " ")
end

---@return string
local function clipboard_image()
  local why = "Pasting an image needs wl-paste, xclip or pngpaste. Or give the image's path."
  for _, command in ipairs(image_readers) do
    if vim.fn.executable(command[1]) == 1 then
      local ended = task.await(function(done)
        vim.system(command, { timeout = 5000 }, done)
      end)
      if ended.code == 0 and ended.stdout ~= "" then
        return vim.base64.encode(ended.stdout)
      end
      why = "The clipboard has no image."
    end
  end
  return task.fail(why)
end

---@param session pitree.Session
function M.clipboard(session)
  send(session, { image = clipboard_image() })
end

---@return string
local function current_uri()
  return buffer_text.is_file(0) and vim.uri_from_bufnr(0) or task.fail("Go to a file first, or name one.")
end

---@param first integer?
---@param last integer?
---@return table
local function diagnostics(first, last)
  local uri, places = current_uri(), {}
  for _, found in ipairs(vim.diagnostic.get(0)) do
    if not first or (found.lnum + 1 >= first and found.lnum + 1 <= last) then
      table.insert(places, { uri = uri, line = found.lnum, message = found.message, severity = found.severity })
    end
  end
  return { title = "diagnostics in " .. vim.fn.expand("%:t"), places = places }
end

---@return table
local function quickfix()
  local places = vim.tbl_map(function(item)
    return {
      uri = item.bufnr > 0 and vim.uri_from_bufnr(item.bufnr) or nil,
      line = item.lnum > 0 and item.lnum - 1 or nil,
      message = item.text,
      severity = severities[item.type:upper()],
    }
  end, vim.fn.getqflist())
  return { title = "quickfix items", places = places }
end

--- Gives the session whose prompt it was added to.
---@param what string? One of `sources`, or a path. Default: this file, or its lines `first` to `last`.
---@param first integer?
---@param last integer?
---@return pitree.Session
function M.add(what, first, last)
  local root, params = workspace.root(), {}
  if what == "diagnostics" then
    params.list = diagnostics(first, last)
  elseif what == "quickfix" then
    params.list = quickfix()
  elseif what == "clipboard" then
    params.image = clipboard_image()
  elseif what then
    params.attachments = { { uri = vim.uri_from_fname(vim.fs.abspath((what:gsub("\\ ", " ")))) } }
  else
    local range = first and { start = { line = first - 1, character = 0 }, ["end"] = { line = last, character = 0 } }
    params.attachments = { { uri = current_uri(), range = range } }
  end
  local session = workspace.get(root)
  send(session, params)
  return session
end

return M
