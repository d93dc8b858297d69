--- The side panel's three windows: tree, conversation and prompt. It follows the root of the buffer that the user is in.
local box = require("pitree.prompt.box")
local buffer_text = require("pitree.server.buffer_text")
local code_window = require("pitree.ui.code_window")
local config = require("pitree.config")
local conversation = require("pitree.conversation")
local diff_tab = require("pitree.files.diff_tab")
local panes = require("pitree.ui.pane")
local prompt = require("pitree.prompt")
local questions = require("pitree.sessions.questions")
local sessions = require("pitree.sessions.session")
local task = require("pitree.task")
local tree = require("pitree.tree")
local tree_keys = require("pitree.tree.keys")
local ui = require("pitree.ui")
local workspace = require("pitree.sessions.workspace")

local M = {}

local layout = { tree = panes.none(), conversation = panes.none(), prompt = panes.none() }
---@type pitree.Session
local session
local group = vim.api.nvim_create_augroup("pitree.panel", {})

local plain_window = {
  number = false,
  relativenumber = false,
  signcolumn = "no",
  foldcolumn = "0",
  statuscolumn = "",
  colorcolumn = "",
  foldenable = false,
  spell = false,
  list = false,
  cursorline = false,
  winfixwidth = true,
  fillchars = "eob: ",
  statusline = " ",
  winhighlight = "FoldColumn:Normal",
}

---@return boolean
local function is_whole()
  return layout.tree:is_open() and layout.conversation:is_open() and layout.prompt:is_open()
end

---@param name "tree"|"conversation"|"prompt"
function M.focus(name)
  if layout[name]:is_open() then
    vim.api.nvim_set_current_win(layout[name].window)
  end
end

local function write()
  M.focus("prompt")
  if layout.prompt:has_focus() then
    vim.fn.cursor(vim.fn.line("$"), 1)
    vim.cmd.startinsert({ bang = true })
  end
end

local function stop()
  session:stop()
end

local function answer()
  questions.answer(session)
end

function M.close()
  vim.api.nvim_clear_autocmds({ group = group })
  -- Closing one window moves the focus and resizes the others, which must no longer react.
  for _, pane in pairs(layout) do
    pane:release()
  end
  layout.prompt:close()
  layout.tree:close()
  layout.conversation:close()
end

--- The three windows go together. By now the user may have opened the panel anew.
local function close_if_broken()
  if not is_whole() then
    M.close()
  end
end

---@param new pitree.Session
local function show(new)
  if not is_whole() then
    return
  end
  session = new
  local window = layout.prompt.window
  layout.prompt:release()
  vim.wo[window].winfixbuf = false
  vim.api.nvim_win_set_buf(window, box.buffer(new))
  layout.prompt = panes.new(window, close_if_broken)
  ui.set_options(window, vim.tbl_extend("force", plain_window, { wrap = true, linebreak = true, foldcolumn = "1" }))
  ui.set_options(window, { winfixheight = true, winfixbuf = true })
  prompt.attach(layout.prompt, new, function()
    M.focus("tree")
  end)
  conversation.show(new)
  tree.show(new)
end

--- Shows the session of the root that the user is in by now.
local function follow()
  local wanted = workspace.shown()
  if wanted and wanted ~= session then
    show(wanted)
  end
end

local function resize()
  if not is_whole() then
    return
  end
  local wanted = config.get().width --[[@as number]]
  local height = vim.o.lines - 2
  local width = wanted <= 1 and math.max(40, math.min(90, vim.o.columns * wanted)) or wanted
  vim.api.nvim_win_set_width(layout.tree.window, math.floor(width))
  vim.api.nvim_win_set_height(layout.prompt.window, height < 30 and 3 or 5)
  vim.api.nvim_win_set_height(layout.tree.window, math.max(3, math.floor(height * 0.4)))
end

local function lay_out()
  local middle =
    vim.api.nvim_open_win(ui.scratch("pitree-conversation"), false, { split = config.get().side, win = -1 })
  local function split(filetype, side, lines)
    return vim.api.nvim_open_win(ui.scratch(filetype), false, { split = side, win = middle, height = lines })
  end
  local windows = { conversation = middle, prompt = split("", "below", 3), tree = split("pitree", "above", 3) }
  for name, window in pairs(windows) do
    layout[name] = panes.new(window, close_if_broken)
    ui.set_options(window, plain_window)
    if name ~= "prompt" then
      ui.name_buffer(layout[name].buffer, name)
      ui.set_options(window, { winfixbuf = true })
    end
  end
  resize()

  tree.attach(layout.tree)
  layout.tree:bind(
    "tree",
    tree_keys.handlers({
      write = write,
      edit = function()
        M.focus("prompt")
      end,
      read = function()
        M.focus("conversation")
      end,
      answer = answer,
      stop = stop,
      close = M.close,
    })
  )
  conversation.attach(layout.conversation, {
    write = write,
    answer = answer,
    stop = stop,
    close = M.close,
    reveal = function()
      M.open(session, conversation.entry())
    end,
    diff = function()
      local id = conversation.entry()
      diff_tab.changes(session, id ~= "" and id or task.fail("There is no entry on this line."))
    end,
    open = function()
      code_window.open(conversation.file())
    end,
  })
end

local function watch()
  local function on(event, pattern, callback)
    vim.api.nvim_create_autocmd(event, { group = group, pattern = pattern, callback = callback })
  end
  on("VimResized", "*", resize)
  on("WinEnter", "*", function()
    -- Whoever writes must see where the prompt will land.
    if not layout.tree:has_focus() and not layout.conversation:has_focus() and vim.fn.win_gettype() == "" then
      conversation.preview(nil)
    end
  end)
  on({ "BufEnter", "DirChanged" }, "*", function(event)
    local root = (event.event == "DirChanged" or buffer_text.is_file(0)) and workspace.root()
    if root and root ~= session.root then
      task.run(function()
        workspace.get(root)
        follow()
      end)
    end
  end)
end

---@return boolean
function M.is_open()
  return is_whole() and vim.api.nvim_win_get_tabpage(layout.tree.window) == vim.api.nvim_get_current_tabpage()
end

---@param candidate pitree.Session
---@return boolean
function M.shows(candidate)
  return M.is_open() and session == candidate
end

--- Opens the panel, and goes to the tree.
---@param wanted pitree.Session
---@param entry string? The row to show instead of the position.
function M.open(wanted, entry)
  if not M.is_open() then
    M.close()
    lay_out()
    show(wanted)
    watch()
  elseif wanted ~= session then
    show(wanted)
  end
  M.focus("tree")
  if entry then
    tree.reveal(entry)
  end
end

sessions.listen(function(_, event)
  if event.type == "switched" then
    follow()
  end
end)

return M
