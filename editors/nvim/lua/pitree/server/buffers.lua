--- Lends the user's buffers to the server while a run or a restore may read or edit them.
local buffer_text = require("pitree.server.buffer_text")
local reread = require("pitree.server.reread")
local server = require("pitree.server")
local sessions = require("pitree.sessions.session")
local task = require("pitree.task")

local M = {}

--- A larger file is lent only if it has unsaved changes.
local LARGE = 2 * 1024 * 1024

---@type table<integer, { uri: string, version: integer, stamp: string, modified: boolean? }>
local lent = {}
--- How many requests borrow every buffer, for a run or for a restore, and how many only read those with unsaved text.
local borrowers = { run = 0, restore = 0, reading = 0 }
--- For each buffer that was edited during a restore: the number of the change before that, and the text after it.
---@type table<integer, { undo_to: integer, text: string }>
local restore_edits = {}
local group = vim.api.nvim_create_augroup("pitree.buffers", {})

--- The buffer of a path that has no symlinks.
---@param path string
---@return integer?
function M.find(path)
  return vim.iter(vim.api.nvim_list_bufs()):filter(buffer_text.is_file):find(function(buffer)
    return buffer_text.path(buffer) == path
  end)
end

---@return boolean
local function is_lending()
  return borrowers.run + borrowers.restore + borrowers.reading > 0
end

---@param buffer integer
---@return boolean
local function is_wanted(buffer)
  local size = vim.api.nvim_buf_get_offset(buffer, vim.api.nvim_buf_line_count(buffer))
  return vim.bo[buffer].modified
    or (borrowers.run + borrowers.restore > 0 and size < LARGE and not reread.is_emptied(buffer))
end

---@param buffer integer
local function sync(buffer)
  if not buffer_text.is_file(buffer) then
    return
  end
  local document, stamp = lent[buffer], buffer_text.stamp(buffer)
  if document and document.stamp ~= stamp then
    document.version, document.stamp, document.modified = document.version + 1, stamp, nil
    server.notify("textDocument/didChange", {
      textDocument = { uri = document.uri, version = document.version },
      contentChanges = { { text = buffer_text.get(buffer) } },
    })
  elseif not document and is_wanted(buffer) then
    document = { uri = vim.uri_from_bufnr(buffer), version = 1, stamp = stamp }
    lent[buffer] = document
    local opened =
      { uri = document.uri, languageId = vim.bo[buffer].filetype, version = 1, text = buffer_text.get(buffer) }
    server.notify("textDocument/didOpen", { textDocument = opened })
  end
  if document and document.modified ~= vim.bo[buffer].modified then
    document.modified = vim.bo[buffer].modified
    local flag = { uri = document.uri, version = document.version, modified = document.modified }
    server.notify("pi/didChangeModified", flag)
  end
end

--- A run that outlives Neovim must know which files had unsaved text.
---@param buffer integer
local function take_back(buffer)
  if lent[buffer] and vim.v.exiting == vim.NIL then
    server.notify("textDocument/didClose", { textDocument = { uri = lent[buffer].uri } })
    lent[buffer] = nil
  end
end

--- Rereads the files that changed on disk and have no unsaved changes.
function M.reload()
  for _, buffer in ipairs(vim.api.nvim_list_bufs()) do
    if buffer_text.is_file(buffer) and not vim.bo[buffer].modified then
      task.run(reread.if_changed, buffer)
    end
    if is_lending() then
      sync(buffer)
    end
  end
end

---@param which "run"|"restore"|"reading"
---@param request fun(): any
---@return any
local function lend(which, request)
  if not is_lending() then
    local events =
      { "TextChanged", "TextChangedI", "TextChangedP", "BufModifiedSet", "BufWritePost", "BufReadPost", "BufUnload" }
    vim.api.nvim_create_autocmd(events, {
      group = group,
      callback = function(event)
        (event.event == "BufUnload" and take_back or sync)(event.buf)
      end,
    })
  end
  borrowers[which] = borrowers[which] + 1
  vim.tbl_map(sync, vim.api.nvim_list_bufs())
  local ok, result = pcall(request)
  borrowers[which] = borrowers[which] - 1
  if not is_lending() then
    vim.api.nvim_clear_autocmds({ group = group })
    vim.tbl_map(take_back, vim.tbl_keys(lent))
  end
  if which == "run" then
    M.reload()
  end
  if not ok then
    error(result)
  end
  return result
end

--- Sends a request during which the server may use the buffers.
---@param session pitree.Session
---@param method string
---@param params table
---@return any
function M.lend_during(session, method, params)
  M.reload()
  return lend("run", function()
    return session:request(method, params)
  end)
end

--- For a request that may restore files. A buffer that it cannot change exactly follows on `pi/didChangeFiles`.
---@param session pitree.Session
---@param method string
---@param params table
---@return any
function M.lend_for_restore(session, method, params)
  if borrowers.restore == 0 then
    restore_edits = {}
  end
  -- With a token that nothing follows, no progress shows while the server waits for an answer.
  params = vim.tbl_extend("force", params, { workDoneToken = "unseen" })
  return lend("restore", function()
    return session:request_stoppable(method, params)
  end)
end

--- For a request that only reads the files as the user has them.
---@param session pitree.Session
---@param method string
---@param params table
---@param is_stoppable boolean?
---@return any
function M.show_unsaved_during(session, method, params, is_stoppable)
  return lend("reading", function()
    return (is_stoppable and session.request_stoppable or session.request)(session, method, params)
  end)
end

---@param uri string
---@return integer?
local function lent_as(uri)
  for buffer, document in pairs(lent) do
    if vim.uri_to_fname(document.uri) == vim.uri_to_fname(uri) then
      return buffer
    end
  end
end

---@param buffer integer
local function end_undo_step(buffer)
  vim.api.nvim_buf_call(buffer, function()
    vim.cmd("let &l:undolevels = &l:undolevels")
  end)
end

---@param params lsp.ApplyWorkspaceEditParams
server.handlers["workspace/applyEdit"] = function(params)
  local change = params.edit.documentChanges[1]
  local buffer = lent_as(change.textDocument.uri)
  if not buffer then
    return { applied = false }
  end
  sync(buffer)
  if lent[buffer].version ~= change.textDocument.version or not vim.bo[buffer].modifiable then
    return { applied = false }
  end
  end_undo_step(buffer)
  local undo_to = vim.api.nvim_buf_call(buffer, vim.fn.changenr)
  buffer_text.apply(buffer, change.edits)
  end_undo_step(buffer)
  restore_edits[buffer] = borrowers.restore > 0 and { undo_to = undo_to, text = buffer_text.get(buffer) } or nil
  sync(buffer)
  return { applied = true }
end

--- A plain save is a restore's. That has captured what is on disk, and wants no formatter and no question.
---@param params { uri: string, plain: boolean? }
server.handlers["pi/save"] = function(params)
  local buffer = lent_as(params.uri)
  if not buffer then
    return false
  end
  local saved = buffer_text.save(buffer, params.plain)
  sync(buffer)
  return saved
end

---@param params { paths: string[] }
server.handlers["pi/didChangeFiles"] = function(params)
  local changed = {}
  for _, path in ipairs(params.paths) do
    changed[vim.fn.resolve(path)] = true
  end
  for _, buffer in ipairs(vim.api.nvim_list_bufs()) do
    if buffer_text.is_file(buffer) and changed[vim.fn.resolve(vim.api.nvim_buf_get_name(buffer))] then
      local edit = restore_edits[buffer]
      task.run(reread.buffer, buffer, edit and edit.text == buffer_text.get(buffer) and edit.undo_to or nil)
      if is_lending() then
        sync(buffer)
      end
    end
  end
  restore_edits = {}
end

-- A session also changes when terminal Pi has run a tool in it.
sessions.listen(function(_, event)
  if event.type == "toolEnd" or event.changed and event.changed.transcript then
    M.reload()
  end
end)

return M
