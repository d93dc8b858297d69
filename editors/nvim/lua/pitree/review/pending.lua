--- What waits to be kept or undone in the sessions in use. The server works it out; this asks at the right times.
local buffer_text = require("pitree.server.buffer_text")
local buffers = require("pitree.server.buffers")
local sessions = require("pitree.sessions.session")
local task = require("pitree.task")
local ui = require("pitree.ui")
local workspace = require("pitree.sessions.workspace")

local M = {}

--- How long typing must pause before the server is asked again.
local TYPING_PAUSE_MS = 150

--- The buffers that have had pending changes. Neovim's own undo can bring one back.
---@type table<integer, boolean>
local watched = {}
---@type string?
local last_failure
--- Counts the requests, since an answer can overtake an older one.
local fetches = 0
local timer = assert(vim.uv.new_timer())

---@param session pitree.Session
---@return boolean
local function is_in_use(session)
  return workspace.shown(session.root) == session and not session.disconnected
end

--- The absolute form of a path in a result.
---@param session pitree.Session
---@param path string
---@return string
function M.absolute(session, path)
  return vim.fn.isabsolutepath(path) == 1 and path or vim.fs.joinpath(session.info.cwd, path)
end

--- The session in use that has pending changes or comments in the buffer's file.
---@param buffer integer
---@return pitree.Session?
function M.of_buffer(buffer)
  local path = buffer_text.is_file(buffer) and buffer_text.path(buffer)
  for _, session in ipairs(path and sessions.all() or {}) do
    local relative = session.pending and vim.fs.relpath(vim.fn.resolve(session.info.cwd), path --[[@as string]])
    local listed = session.pending and { session.pending.files, session.pending.comments } or {}
    for _, item in ipairs(vim.iter(listed):flatten():totable()) do
      if item.path == relative or item.path == path then
        watched[buffer] = true
        return session
      end
    end
  end
end

--- The buffer's text, unless the disk says more: that the file is gone, or bytes that are not UTF-8.
---@param buffer integer
---@return string?
function M.text_of(buffer)
  local is_utf8 = vim.list_contains({ "", "utf-8" }, vim.bo[buffer].fileencoding)
  local counts = vim.bo[buffer].modified or (is_utf8 and vim.uv.fs_stat(buffer_text.path(buffer)))
  return counts and buffer_text.get(buffer) or nil
end

--- The hunks and comments of a buffer as it is at the call.
---@param session pitree.Session
---@param buffer integer
---@return pitree.Hunks
function M.hunks(session, buffer)
  return session:request("hunks", { path = buffer_text.path(buffer), text = M.text_of(buffer) })
end

--- Asks the server, and tells the views.
---@param session pitree.Session
function M.fetch(session)
  fetches = fetches + 1
  local number = fetches
  local pending = buffers.show_unsaved_during(session, "pending", {})
  if is_in_use(session) and number > (session.pending_fetch or 0) then
    session.pending, session.pending_fetch = pending, number
    session:emit({ type = "pending" })
  end
end

--- The sessions to ask about.
---@type table<pitree.Session, boolean>
local stale = {}

local fetch_stale = task.coalesced(function()
  local asked = vim.tbl_filter(is_in_use, vim.tbl_keys(stale))
  stale = {}
  for _, session in ipairs(asked) do
    local ok, failure = pcall(M.fetch, session)
    -- Once, rather than for every key.
    if not ok and task.message(failure) ~= last_failure then
      task.report(failure)
    end
    last_failure = not ok and task.message(failure) or nil
  end
end)

local function fetch_all_soon()
  for _, session in ipairs(sessions.all()) do
    stale[session] = true
  end
  timer:start(TYPING_PAUSE_MS, 0, vim.schedule_wrap(fetch_stale))
end

---@param session pitree.Session
local function drop(session)
  if session.pending then
    session.pending = nil
    session:emit({ type = "pending" })
  end
end

sessions.listen(function(session, event)
  if event.type == "disconnected" then
    drop(session)
  elseif event.changed and event.changed.pending or event.type == "switched" then
    for _, other in ipairs(sessions.all()) do
      if not is_in_use(other) then
        drop(other)
      end
    end
    stale[session] = true
    fetch_stale()
  end
end)

vim.api.nvim_create_autocmd({ "TextChanged", "TextChangedI", "BufEnter", "BufReadPost", "BufUnload" }, {
  group = ui.group,
  callback = function(event)
    if watched[event.buf] then
      fetch_all_soon()
    end
  end,
})

-- After any of these the user may have committed.
vim.api.nvim_create_autocmd({ "BufWritePost", "FocusGained", "VimResume", "TermLeave", "TermClose", "ShellCmdPost" }, {
  group = ui.group,
  callback = fetch_all_soon,
})

return M
