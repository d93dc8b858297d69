--- The prompt buffer of each root. What is typed there outlives selections, errors, the server and Neovim.
local sessions = require("pitree.session")
local task = require("pitree.task")
local ui = require("pitree.ui")
local workspace = require("pitree.workspace")

local M = {}

---@class pitree.Draft
---@field buffer integer
---@field aside string[] Drafts that made way for another text, and come back after it is sent.
---@field waiting string[] Prompts that were sent and have not started. The next Neovim gets them as drafts.
---@field offered string? The text that a selection put there. Unchanged, it is not the user's work.
---@field stored string[] What this Neovim last had in the file. The rest there is another's, and stays.

---@type table<string, pitree.Draft>
local drafts = {}

---@param root string
---@return string
local function file_of(root)
  return vim.fs.joinpath(vim.fn.stdpath("state") --[[@as string]], "pitree", vim.fn.sha256(root) .. ".json")
end

---@param root string
---@return string[]
local function read(root)
  local ok, texts = pcall(function()
    return vim.json.decode(table.concat(vim.fn.readfile(file_of(root))))
  end)
  return ok and vim.islist(texts) and texts or {}
end

---@param draft pitree.Draft
---@return string
local function text_of(draft)
  return table.concat(vim.api.nvim_buf_get_lines(draft.buffer, 0, -1, false), "\n")
end

---@param root string
local function store(root)
  local draft, file, session = drafts[root], file_of(root), workspace.shown()
  if session and session.root == root and not session.info.path then
    return
  end
  local own = vim.iter({ draft.aside, draft.waiting, { text_of(draft):match("^.*%S.*$") } }):flatten():totable()
  local others = vim.tbl_filter(function(text)
    return not vim.list_contains(draft.stored, text) and not vim.list_contains(own, text)
  end, read(root))
  local all = vim.list_extend(others, own)
  draft.stored = own
  if #all == 0 then
    os.remove(file)
  else
    vim.fn.mkdir(vim.fs.dirname(file), "p", "0700")
    vim.fn.writefile({ vim.json.encode(all) }, file, "S")
  end
end

---@param root string
---@param text string?
local function show(root, text)
  vim.api.nvim_buf_set_lines(drafts[root].buffer, 0, -1, false, vim.split(text or "", "\n"))
  store(root)
  vim.api.nvim_exec_autocmds("User", { pattern = "PiTreeDraft", modeline = false })
end

---@param root string
---@return pitree.Draft
function M.get(root)
  local old = drafts[root]
  if old and vim.api.nvim_buf_is_loaded(old.buffer) then
    return old
  end
  local buffer = vim.api.nvim_create_buf(false, true)
  drafts[root] = { buffer = buffer, waiting = {}, aside = read(root), stored = {} }
  ui.name_buffer(buffer, "prompt")
  vim.bo[buffer].modeline, vim.bo[buffer].filetype = false, "pitree-prompt"
  ui.as_markdown(buffer)
  show(root, table.remove(drafts[root].aside))
  local store_soon = task.coalesced(function()
    task.sleep(300)
    if vim.api.nvim_buf_is_loaded(buffer) then
      store(root)
    end
  end)
  vim.api.nvim_create_autocmd({ "TextChanged", "TextChangedI", "BufUnload" }, {
    buffer = buffer,
    callback = function(event)
      (event.event == "BufUnload" and store or store_soon)(root)
    end,
  })
  return drafts[root]
end

--- After a selection: puts its prompt in the buffer, and sets aside what the user had typed.
---@param root string
---@param text string?
function M.offer(root, text)
  local draft = M.get(root)
  local own = text_of(draft) ~= draft.offered and text_of(draft):find("%S") and text_of(draft) or nil
  draft.offered = text
  if text then
    draft.aside[#draft.aside + 1] = own
    show(root, text)
  elseif not own then
    show(root, table.remove(draft.aside))
  end
end

--- Keeps a prompt until its run starts.
---@param root string
---@param text string
function M.hold(root, text)
  table.insert(M.get(root).waiting, text)
  store(root)
end

--- For a prompt that could not be sent. What was typed since stays in front.
---@param root string
---@param text string
function M.give_back(root, text)
  local draft = M.get(root)
  draft.waiting = vim.tbl_filter(function(other)
    return other ~= text
  end, draft.waiting)
  table.insert(draft.aside, text)
  show(root, text_of(draft):find("%S") and text_of(draft) or table.remove(draft.aside))
end

--- Takes the text out for sending.
---@param root string
---@return string?
function M.take(root)
  local draft = M.get(root)
  local text = vim.trim(text_of(draft))
  if text == "" then
    return nil
  end
  draft.offered = nil
  show(root, table.remove(draft.aside))
  return text
end

---@param root string
function M.swap(root)
  local draft = M.get(root)
  if text_of(draft):find("%S") then
    table.insert(draft.aside, 1, text_of(draft))
  end
  show(root, table.remove(draft.aside))
end

sessions.listen(function(session, event)
  if event.type == "draft" then
    M.offer(session.root, event.text)
  elseif event.type == "start" then
    table.remove(M.get(session.root).waiting, 1)
    store(session.root)
  end
end)

return M
