--- A window that sets a session's attempts side by side.
local actions = require("pitree.actions")
local buffers = require("pitree.server.buffers")
local diff_tab = require("pitree.files.diff_tab")
local panes = require("pitree.ui.pane")
local picker = require("pitree.ui.picker")
local restore = require("pitree.files.restore")
local review = require("pitree.review")
local sessions = require("pitree.sessions.session")
local task = require("pitree.task")
local ui = require("pitree.ui")

local M = {}

local LINES_EACH = 3

local pane = panes.none()
---@type pitree.Session
local session
---@type pitree.Attempt[]
local attempts = {}
local is_fetching, is_outdated = false, false

---@param attempt pitree.Attempt
---@return string
local function colour_of(attempt)
  if attempt.state == "running" then
    return "PiTreePosition"
  elseif attempt.state == "finished" and (not attempt.check or attempt.check.passed) then
    return "PiTreeFiles"
  end
  return (attempt.state == "finished" or attempt.state == "failed") and "PiTreeFailed" or "PiTreeAborted"
end

local function draw()
  local lines = {}
  for _, attempt in ipairs(attempts) do
    vim.list_extend(lines, {
      {
        { ("#%d "):format(attempt.number), "PiTreeKey" },
        { attempt.standing, colour_of(attempt) },
        { attempt.taken and " · taken" or "", "PiTreeActive" },
        { "  " .. attempt.title, "PiTreeTitle" },
      },
      { { "   " .. attempt.facts } },
      { { "   " .. (attempt.error or attempt.answer or ""), attempt.error and "PiTreeFailed" or "PiTreeDim" } },
    })
  end
  local view = vim.api.nvim_win_call(pane.window, vim.fn.winsaveview)
  local has_grown = #lines > vim.api.nvim_buf_line_count(pane.buffer)
  ui.draw(pane.buffer, 0, -1, #lines > 0 and lines or { { { " No attempts. /try starts some.", "PiTreeDim" } } })
  local hint = actions.hint("attempts", { "diff", "take", "help" })
  ui.winbar(pane.window, { { "Attempts", "PiTreeTitle" } }, hint)
  if has_grown then
    vim.api.nvim_win_set_height(pane.window, math.min(#lines, math.floor(vim.o.lines / 2)) + 1)
  end
  vim.api.nvim_win_call(pane.window, function()
    vim.fn.winrestview(view)
  end)
end

--- However often it is called during a request, one more follows.
local function fetch()
  is_outdated = true
  while is_outdated and not is_fetching and pane:is_open() do
    is_fetching, is_outdated = true, false
    local ok, result = pcall(session.request, session, "attempts")
    is_fetching = false
    attempts = (ok and result or error(result)).attempts
    pane:while_open(draw)()
  end
end

---@return pitree.Attempt
local function chosen()
  return attempts[math.ceil(vim.fn.line(".") / LINES_EACH)] or task.fail("There is no attempt on this line.")
end

---@param attempt pitree.Attempt
---@return string
local function leaf_of(attempt)
  return attempt.leafId or task.fail(("Attempt %d has done nothing yet."):format(attempt.number))
end

---@param of pitree.Session
---@param number integer
function M.take(of, number)
  restore.request(of, "take", { number = number })
end

local handlers = {
  read = function()
    require("pitree.panel").open(session, leaf_of(chosen()))
  end,
  diff = function()
    diff_tab.changes(session, leaf_of(chosen()), chosen().promptId)
  end,
  output = function()
    local check = chosen().check or task.fail("No check has ended there.")
    ui.show_output(check.command, session:request("entry", { entryId = check.entryId }).text)
  end,
  compare = function()
    local own, others = chosen(), {}
    for _, other in ipairs(attempts) do
      local item = { text = ("#%d %s"):format(other.number, other.standing), detail = other.title, id = other.leafId }
      others[#others + 1] = other ~= own and other.leafId and item or nil
    end
    local other = #others > 1 and picker.pick_from("Compare it with", others) or others[1]
    diff_tab.compare(session, leaf_of(own), (other or task.fail("There is no other attempt.")).id)
  end,
  take = function()
    M.take(session, chosen().number)
  end,
  undo_last = function()
    review.go_back("undo", session)
  end,
  redo = function()
    review.go_back("redo", session)
  end,
  hide = function()
    if not session:request("hideAttempts").hasAttempts then
      pane:close()
    end
  end,
  steer = function()
    local number = chosen().state == "running" and chosen().number or task.fail("That attempt has ended.")
    local text = ui.input(("Tell attempt %d"):format(number))
    buffers.show_unsaved_during(session, "steerAttempt", { number = number, text = text })
  end,
  stop = function()
    session:request("stopAttempt", { number = chosen().number })
  end,
  close = function()
    pane:close()
  end,
}

--- Opens the window. The focus goes there unless the user is typing.
---@param wanted pitree.Session
function M.open(wanted)
  session = wanted
  if not pane:is_in_this_tab() then
    pane:close()
    pane, attempts = panes.under_code("attempts"), {}
    pane:bind("attempts", handlers)
  end
  if vim.fn.mode() == "n" then
    vim.api.nvim_set_current_win(pane.window)
  end
  fetch()
end

--- Asks how, and tries the turn of an entry again, or else that of the position.
---@param of pitree.Session
---@param id string?
function M.try_again(of, id)
  restore.request(of, "askToTry", { entryId = id })
  M.open(of)
end

sessions.listen(function(changed, event)
  if pane:is_open() and event.type == "switched" and changed.root == session.root then
    session = changed
    task.run(fetch)
  elseif pane:is_open() and event.type == "changed" and changed == session then
    task.run(fetch)
  end
end)

return M
