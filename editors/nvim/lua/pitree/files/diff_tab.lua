--- A tab with a list of changed files, over two windows that show the one at the cursor in Neovim's diff mode.
local actions = require("pitree.actions")
local buffer_text = require("pitree.server.buffer_text")
local code_window = require("pitree.ui.code_window")
local hold = require("pitree.ui.hold")
local notices = require("pitree.ui.notices")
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
---@field list_again (fun(): pitree.FileChange[])? If the files change with the review.
---@field sides pitree.DiffSide[] Left and right.

--- A line of the list: a file, or without one what was said.
---@alias pitree.DiffItem { file: pitree.FileChange? }

---@class pitree.DiffTab: pitree.Diff
---@field items pitree.DiffItem[]
---@field list pitree.Pane
---@field texts pitree.Pane[] Left and right.
---@field shown pitree.DiffItem?
---@field file_texts pitree.FileTexts? Those of the file that is shown, if it is text.
---@field close function

---@type table<pitree.DiffTab, true>
local open_tabs = {}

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
---@return pitree.FileTexts?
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
  return { { lines_of(diff.before) }, { lines_of(diff.after) } }, diff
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
  tab.items = { tab.sides[1].markdown and {} or nil }
  for _, file in ipairs(tab.changes.files) do
    table.insert(tab.items, { file = file })
  end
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

--- Shows the item at the list's cursor.
---@param tab pitree.DiffTab
local function show(tab)
  local item = is_whole(tab) and tab.items[cursor_line(tab)]
  if not item or item == tab.shown then
    return
  end
  local contents, file_texts = fetch(tab, item)
  if is_whole(tab) and item ~= tab.shown and item == tab.items[cursor_line(tab)] then
    tab.shown, tab.file_texts = item, file_texts
    draw_texts(tab, item, contents)
    tab.session:emit({ type = "diff_shown" })
  end
end

---@param tab pitree.DiffTab
---@param path string?
local function put_cursor_on(tab, path)
  for line, item in ipairs(tab.items) do
    if item.file and item.file.path == path then
      vim.api.nvim_win_set_cursor(tab.list.window, { line, 0 })
    end
  end
end

---@param tab pitree.DiffTab
---@param step integer
local function step_file(tab, step)
  vim.api.nvim_win_set_cursor(tab.list.window, { (cursor_line(tab) + step - 1) % #tab.items + 1, 0 })
  show(tab)
end

--- The tab that the user is in.
---@return pitree.DiffTab?
function M.current()
  return vim.iter(M.all()):find(function(tab)
    return tab.list:has_focus() or tab.texts[1]:has_focus() or tab.texts[2]:has_focus()
  end)
end

---@return pitree.DiffTab[]
function M.all()
  return vim.tbl_filter(is_whole, vim.tbl_keys(open_tabs))
end

--- Shows a file with the cursors on a line of its right side, from 1.
---@param tab pitree.DiffTab
---@param path string
---@param line integer?
function M.go_to(tab, path, line)
  put_cursor_on(tab, path)
  show(tab)
  if line and is_whole(tab) then
    vim.api.nvim_set_current_win(tab.texts[2].window)
    vim.fn.cursor(line, 1)
    vim.cmd("normal! zv")
  end
end

--- For one whose files change with the review. It closes when none is left.
---@param tab pitree.DiffTab
function M.refresh(tab)
  if not tab.list_again or not is_whole(tab) then
    return
  end
  local path = tab.shown and tab.shown.file and tab.shown.file.path
  tab.changes.files = tab.list_again()
  if #tab.changes.files == 0 then
    return tab.close()
  end
  draw_list(tab)
  put_cursor_on(tab, path)
  show(tab)
end

--- Goes to the next or the previous difference, in this file or another.
---@param tab pitree.DiffTab
---@param backwards boolean
function M.step(tab, backwards)
  if tab.list:has_focus() then
    return vim.api.nvim_set_current_win(tab.texts[2].window)
  end
  local line = vim.fn.line(".")
  vim.cmd("silent! normal! " .. (backwards and "[c" or "]c"))
  if vim.fn.line(".") == line then
    step_file(tab, backwards and -1 or 1)
    vim.cmd(backwards and "silent! normal! G[c" or "")
  end
end

---@param tab pitree.DiffTab
---@param is_own boolean Whether the file gets the lines of the window that has the cursor.
local function take_hunk(tab, is_own)
  local base, entry, is_left = tab.sides[1].entryId, tab.sides[2].entryId, tab.texts[1]:has_focus()
  if not base or not entry then
    task.fail("Hunks are taken from a comparison of two entries.")
  elseif tab.list:has_focus() or not tab.file_texts then
    task.fail("Move to a change in a file first.")
  end
  local places = {}
  for at, hunk in ipairs(tab.file_texts.hunks) do
    places[at] = is_left and { start = hunk.beforeStart, ["end"] = hunk.beforeEnd } or hunk
  end
  local here = code_window.hunks_on(places, vim.fn.line("."), vim.fn.line("."))[1]
  local index = vim.iter(ipairs(places)):find(function(_, place)
    return place == here
  end) or task.fail(#places > 0 and "The cursor is on no change." or "This file can only be taken whole.")
  local params = { baseId = base, entryId = entry, path = tab.shown.file.path, index = index - 1 }
  restore.request(tab.session, "takeHunk", vim.tbl_extend("error", params, { fromBase = is_left == is_own }))
end

---@param tab pitree.DiffTab
local function bind(tab)
  local function taking(side)
    return function()
      local id = side.entryId or task.fail("Files are taken from a comparison of two entries.")
      local file = tab.items[cursor_line(tab)].file or task.fail("Move to a file first.")
      restore.request(tab.session, "restore", { entryId = id, paths = { file.path } })
    end
  end
  local handlers = vim.tbl_extend("force", require("pitree.review.keys"), {
    next = task.with(hold.during, task.with(step_file, tab, 1)),
    previous = task.with(hold.during, task.with(step_file, tab, -1)),
    read = function()
      vim.api.nvim_set_current_win(tab.list:has_focus() and tab.texts[2].window or tab.list.window)
    end,
    put = task.with(hold.during, task.with(take_hunk, tab, true)),
    obtain = task.with(hold.during, task.with(take_hunk, tab, false)),
    take_left = taking(tab.sides[1]),
    take_right = taking(tab.sides[2]),
    stop = function()
      tab.session:stop()
    end,
    close = tab.close,
  })
  for _, pane in ipairs({ tab.list, unpack(tab.texts) }) do
    pane:bind("diff", handlers)
  end
  local show_soon = task.coalesced(task.with(show, tab))
  tab.list:on("CursorMoved", show_soon)
  show_soon()
end

--- The three windows go together.
---@param diff pitree.Diff
function M.open(diff)
  local tab = diff --[[@as pitree.DiffTab]]
  function tab.close()
    open_tabs[tab] = nil
    for _, pane in ipairs({ tab.texts[1], tab.texts[2], tab.list }) do
      pane:close()
    end
  end
  lay_out(tab, tab.close)
  open_tabs[tab] = true
  draw_list(tab)
  put_cursor_on(tab, tab.start)
  bind(tab)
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
    return notices.notify(changes.note or base and "Their files are the same." or "This turn changed no file.")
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
