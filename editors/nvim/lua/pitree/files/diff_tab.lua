--- A tab with a list of changed files, over two windows that show the one at the cursor in Neovim's diff mode.
local actions = require("pitree.actions")
local buffer_text = require("pitree.server.buffer_text")
local panes = require("pitree.ui.pane")
local restore = require("pitree.files.restore")
local rows = require("pitree.tree.rows")
local task = require("pitree.task")
local ui = require("pitree.ui")

local M = {}

---@class pitree.DiffSide
---@field title string
---@field entryId string? Files can be taken only from a side that is an entry.
---@field markdown string? What was said on a branch.

---@class pitree.Diff
---@field session pitree.Session
---@field read fun(file: pitree.FileChange): pitree.FileTexts
---@field start string? The path of the file to show first.
---@field changes pitree.Changes
---@field sides pitree.DiffSide[] Left and right.

--- A line of the list: a file, or without one what was said.
---@alias pitree.DiffItem { file: pitree.FileChange? }

---@class pitree.DiffTab: pitree.Diff
---@field items pitree.DiffItem[]
---@field list pitree.Pane
---@field texts pitree.Pane[] Left and right.
---@field shown pitree.DiffItem?

---@param tab pitree.DiffTab
---@return boolean
local function is_whole(tab)
  return tab.list:is_open() and tab.texts[1]:is_open() and tab.texts[2]:is_open()
end

---@param tab pitree.DiffTab
---@return integer
local function cursor_line(tab)
  return vim.api.nvim_win_get_cursor(tab.list.window)[1]
end

--- Without a 'filetype', whose plugins would leave their maps and options to the next file.
---@param buffer integer
---@param filetype string?
local function colour_as(buffer, filetype)
  vim.treesitter.stop(buffer)
  local language = filetype and vim.treesitter.language.get_lang(filetype)
  if not (language and pcall(vim.treesitter.start, buffer, language)) then
    vim.bo[buffer].syntax = filetype or ""
  end
end

--- The lines of a file, and what a diff of lines would not show of it.
---@param text string?
---@return string[] lines
---@return string remark
local function lines_of(text)
  if not text then
    return {}, "no such file"
  end
  local lines, is_crlf, has_final_newline = buffer_text.split(text)
  local remarks = { is_crlf and "CRLF" or nil }
  remarks[#remarks + 1] = not has_final_newline and "no final newline" or nil
  return lines, table.concat(remarks, " · ")
end

--- The lines and the remark of each side.
---@param tab pitree.DiffTab
---@param item pitree.DiffItem
---@return [string[], string][]
local function fetch(tab, item)
  if not item.file then
    return vim.tbl_map(function(side)
      return { vim.split(vim.trim(side.markdown), "\n"), "" }
    end, tab.sides)
  end
  local ok, diff = pcall(tab.read, item.file)
  if not ok then
    task.report(diff)
    return { { {}, "not read" }, { {}, "not read" } }
  elseif diff.binary then
    return { { { diff.before }, "binary" }, { { diff.after }, "binary" } }
  end
  return { { lines_of(diff.before) }, { lines_of(diff.after) } }
end

---@param tab pitree.DiffTab
---@param item pitree.DiffItem
---@param contents [string[], string][]
local function draw_texts(tab, item, contents)
  local is_talk = item.file == nil
  local filetype = is_talk and "markdown" or vim.filetype.match({ filename = item.file.path })
  for at, pane in ipairs(tab.texts) do
    local side = tab.sides[at]
    ui.set_lines(pane.buffer, 0, -1, contents[at][1])
    colour_as(pane.buffer, filetype)
    ui.set_options(pane.window, { wrap = is_talk, foldenable = not is_talk })
    local take = side.entryId and not is_talk and actions.hint("diff", { at == 1 and "take_left" or "take_right" })
    local title = { { side.title, "PiTreeTitle" }, { " " .. contents[at][2] } }
    ui.winbar(pane.window, title, take and take:gsub("take_%a+$", "take") or "")
  end
  for _, pane in ipairs(tab.texts) do
    vim.api.nvim_win_call(pane.window, function()
      vim.cmd("diffupdate | normal! gg")
      if not is_talk and vim.fn.diff_hlID(1, 1) == 0 and vim.fn.diff_filler(1) == 0 then
        vim.cmd("silent! normal! ]c")
      end
    end)
  end
end

---@param tab pitree.DiffTab
local function draw_list(tab)
  local lines = vim.tbl_map(function(item)
    return item.file and rows.file(item.file) or { { " Conversation", "PiTreeTitle" } }
  end, tab.items)
  ui.draw(tab.list.buffer, 0, -1, lines)
  local window, note = tab.list.window, tab.changes.note
  local note_lines = vim.tbl_map(function(line)
    return { { " " .. line, "PiTreeLabel" } }
  end, note and ui.wrap(note, vim.api.nvim_win_get_width(window) - 2) or {})
  vim.api.nvim_buf_set_extmark(
    tab.list.buffer,
    ui.namespace,
    0,
    0,
    { virt_lines = note_lines, virt_lines_above = true }
  )
  ui.winbar(window, { { tab.changes.title, "PiTreeTitle" } }, actions.hint("diff", { "next", "close", "help" }))
  vim.api.nvim_win_set_height(window, math.min(#lines, math.max(2, math.floor(vim.o.lines / 4))) + #note_lines + 1)
  vim.api.nvim_win_call(window, function()
    vim.fn.winrestview({ topline = 1, topfill = #note_lines })
  end)
end

--- Opens the windows in a new tab, and goes to the list.
---@param tab pitree.DiffTab
---@param on_lost function
local function lay_out(tab, on_lost)
  ---@param command string
  ---@param name string
  ---@param filetype string
  local function split(command, name, filetype)
    local buffer = ui.scratch(filetype)
    ui.name_buffer(buffer, name)
    vim.cmd(command .. " sbuffer " .. buffer)
    ui.set_options(0, { spell = false, list = false, statusline = " ", winfixbuf = true })
    return panes.new(vim.api.nvim_get_current_win(), on_lost)
  end
  -- On the side from which closing it, in any way, leads back to this tab.
  tab.list = split(vim.o.tabclose:find("left") and "tab" or "-tab", "changes", "pitree-changes")
  tab.texts = { split("botright", "A", "pitree-compare"), split("rightbelow vertical", "B", "pitree-compare") }
  for _, pane in ipairs(tab.texts) do
    vim.api.nvim_win_call(pane.window, vim.cmd.diffthis)
    ui.set_options(pane.window, { linebreak = true, foldcolumn = "0", cursorline = false })
  end
  vim.api.nvim_set_current_win(tab.list.window)
  ui.set_options(0, { wrap = false, cursorline = true, winfixheight = true, scrolloff = 0, foldenable = false })
  ui.set_options(0, { number = false, relativenumber = false, signcolumn = "no", colorcolumn = "" })
end

---@param tab pitree.DiffTab
---@param close function
local function bind(tab, close)
  local show = task.coalesced(function()
    local item = is_whole(tab) and tab.items[cursor_line(tab)]
    if item and item ~= tab.shown then
      local contents = fetch(tab, item)
      if is_whole(tab) then
        tab.shown = item
        draw_texts(tab, item, contents)
      end
    end
  end)
  local function stepping(step)
    return function()
      vim.api.nvim_win_set_cursor(tab.list.window, { (cursor_line(tab) + step - 1) % #tab.items + 1, 0 })
      show()
    end
  end
  local function taking(side)
    return function()
      local id = side.entryId or task.fail("Files are taken from a comparison of two entries.")
      local file = tab.items[cursor_line(tab)].file or task.fail("Move to a file first.")
      restore.request(tab.session, "restore", { entryId = id, paths = { file.path } })
    end
  end
  local handlers = {
    next = stepping(1),
    previous = stepping(-1),
    read = function()
      vim.api.nvim_set_current_win(tab.list:has_focus() and tab.texts[2].window or tab.list.window)
    end,
    take_left = taking(tab.sides[1]),
    take_right = taking(tab.sides[2]),
    undo_restore = function()
      restore.request(tab.session, "undoRestore", {})
    end,
    stop = function()
      tab.session:stop()
    end,
    close = close,
  }
  for _, pane in ipairs({ tab.list, unpack(tab.texts) }) do
    pane:bind("diff", handlers)
  end
  tab.list:on("CursorMoved", show)
  show()
end

--- The three windows go together.
---@param diff pitree.Diff
function M.open(diff)
  local tab = diff --[[@as pitree.DiffTab]]
  tab.items = { tab.sides[1].markdown and {} or nil }
  local start_line = 1
  for _, file in ipairs(tab.changes.files) do
    table.insert(tab.items, { file = file })
    start_line = file.path == tab.start and #tab.items or start_line
  end
  local function close()
    for _, pane in ipairs({ tab.texts[1], tab.texts[2], tab.list }) do
      pane:close()
    end
  end
  lay_out(tab, close)
  draw_list(tab)
  vim.api.nvim_win_set_cursor(tab.list.window, { start_line, 0 })
  bind(tab, close)
end

---@param session pitree.Session
---@param range { entryId: string, baseId: string? } As for `pi/changes`.
---@return fun(file: pitree.FileChange): pitree.FileTexts
local function reader(session, range)
  return function(file)
    return session:request("fileDiff", vim.tbl_extend("force", range, { path = file.path }))
  end
end

--- What an entry's turn changed, or with `base` all that differs between the files at the two.
---@param session pitree.Session
---@param id string
---@param base string?
function M.changes(session, id, base)
  local range = { entryId = id, baseId = base }
  local changes = session:request_stoppable("changes", range)
  if #changes.files == 0 then
    return ui.notify(changes.note or base and "Their files are the same." or "This turn changed no file.")
  end
  local sides = { { title = "Before", entryId = base }, { title = "After", entryId = base and id } }
  M.open({ session = session, read = reader(session, range), changes = changes, sides = sides })
end

--- What was said on two branches, and their code.
---@param session pitree.Session
---@param left string
---@param right string? Default: the position.
function M.compare(session, left, right)
  local comparison = session:request("compare", { leftId = left, rightId = right })
  local range = { entryId = comparison.right.entryId, baseId = comparison.left.entryId }
  local ok, changes = pcall(session.request_stoppable, session, "changes", range)
  if not ok and task.kind(changes) == "cancelled" then
    task.cancel()
  elseif not ok then
    changes = { files = {}, note = task.message(changes) }
  end
  changes.title = "Compare"
  M.open({
    session = session,
    read = reader(session, range),
    changes = changes,
    sides = { comparison.left, comparison.right },
  })
end

return M
