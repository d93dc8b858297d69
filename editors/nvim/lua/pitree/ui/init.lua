--- Small pieces that every view uses: colours, scratch buffers and floats.
local task = require("pitree.task")

local M = {}

---@alias pitree.Chunk [string, string|string[]|nil] A text and its highlight groups.

---@class pitree.DrawnLine
---@field [integer] pitree.Chunk
---@field fill string? A group for its whole width.
---@field above pitree.Chunk? A virtual line.

M.namespace = vim.api.nvim_create_namespace("pitree")
M.group = vim.api.nvim_create_augroup("pitree", {})

local links = {
  Title = "Title",
  Dim = "Comment",
  Connector = "NonText",
  Active = "DiagnosticInfo",
  Position = "DiagnosticWarn",
  User = "Function",
  Assistant = "String",
  Other = "Special",
  Label = "DiagnosticWarn",
  Failed = "DiagnosticError",
  Aborted = "DiagnosticWarn",
  Omitted = "DiagnosticDeprecated",
  Key = "Special",
  Question = "WarningMsg",
  Added = "DiffAdd",
  Removed = "DiffDelete",
  Conflict = "DiffChange",
  Inline = "NormalFloat",
  Files = "DiagnosticOk",
  Plus = "Added",
  Minus = "Removed",
  Match = "Search",
  Comment = "DiagnosticInfo",
}

local function colour()
  for name, link in pairs(links) do
    vim.api.nvim_set_hl(0, "PiTree" .. name, { link = link, default = true })
  end
end
colour()
vim.api.nvim_create_autocmd("ColorScheme", { group = M.group, callback = colour })

--- For 'statusline' and 'winbar', where `%` starts an expression.
---@param text string
---@return string
function M.escape_percent(text)
  return (text:gsub("%%", "%%%%"))
end

--- At most `width` columns.
---@param text string
---@param width integer
---@return string
function M.truncate(text, width)
  if vim.fn.strdisplaywidth(text) <= width then
    return text
  end
  return vim.fn.matchstr(text, ([[^.*\%%<%dv]]):format(math.max(width, 1) + 1)) .. "…"
end

--- For virtual lines, which do not wrap by themselves.
---@param text string
---@param width integer
---@return string[]
function M.wrap(text, width)
  local lines = {}
  for line in vim.gsplit(vim.trim(text):gsub("\t", "  "):gsub("[^%C\n]", ""), "\n") do
    while vim.fn.strdisplaywidth(line) > width do
      local head = M.truncate(line, width):sub(1, -#"…" - 1)
      head = head:match("^(.*%S%s+)%S*$") or head
      table.insert(lines, head)
      line = line:sub(#head + 1)
    end
    table.insert(lines, line)
  end
  return lines
end

--- At least `width` columns.
---@param text string
---@param width integer
---@return string
function M.pad(text, width)
  return text .. (" "):rep(width - vim.fn.strdisplaywidth(text))
end

---@param window integer?
---@param left pitree.Chunk[]
---@param right string?
function M.winbar(window, left, right)
  if not M.is_window(window) then
    return
  end
  right = M.truncate(right or "", math.floor(vim.api.nvim_win_get_width(window --[[@as integer]]) * 0.7))
  local room, bar = vim.api.nvim_win_get_width(window --[[@as integer]]) - vim.fn.strdisplaywidth(right) - 3, " "
  for _, chunk in ipairs(left) do
    local text = room > 0 and M.truncate(chunk[1], room) or ""
    room = room - vim.fn.strdisplaywidth(text)
    bar = ("%s%%#%s#%s"):format(bar, chunk[2] or "PiTreeDim", M.escape_percent(text))
  end
  vim.wo[window][0].winbar = ("%s%%=%%#PiTreeDim#%s "):format(bar, M.escape_percent(right))
end

---@param filetype string
---@return integer
function M.scratch(filetype)
  local buffer = vim.api.nvim_create_buf(false, true)
  local options = vim.bo[buffer]
  options.bufhidden, options.modeline, options.modifiable, options.undolevels = "wipe", false, false, -1
  options.filetype = filetype
  return buffer
end

--- The name has the buffer's number, so that no buffer that is left over can be in its way.
---@param buffer integer
---@param name string
function M.name_buffer(buffer, name)
  vim.api.nvim_buf_set_name(buffer, ("pitree://%d/%s"):format(buffer, name))
end

---@param buffer integer
---@return string
function M.text_of(buffer)
  return table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, false), "\n")
end

--- Unlike TextChanged, this misses no change that is followed at once by another key, such as one that quits.
--- The callbacks may not change buffers or windows.
---@param buffer integer
---@param on_change fun(text: string)
---@param on_unload function?
function M.on_text_change(buffer, on_change, on_unload)
  vim.api.nvim_buf_attach(buffer, false, {
    on_lines = function()
      on_change(M.text_of(buffer))
    end,
    on_detach = on_unload,
  })
end

---@param buffer integer
function M.as_markdown(buffer)
  -- Without the parser it is plain text, which :checkhealth mentions.
  pcall(vim.treesitter.start, buffer, "markdown")
end

---@param buffer integer
---@param first integer
---@param last integer
---@param lines string[]
function M.set_lines(buffer, first, last, lines)
  vim.bo[buffer].modifiable = true
  vim.api.nvim_buf_clear_namespace(buffer, M.namespace, first, last)
  vim.api.nvim_buf_set_lines(buffer, first, last, false, lines)
  vim.bo[buffer].modifiable = false
end

--- Replaces lines `first` up to `last`, from 0.
---@param buffer integer
---@param first integer
---@param last integer
---@param lines pitree.DrawnLine[]
function M.draw(buffer, first, last, lines)
  local texts = {}
  for at, chunks in ipairs(lines) do
    texts[at] = ""
    for _, chunk in ipairs(chunks) do
      texts[at] = texts[at] .. chunk[1]
    end
  end
  M.set_lines(buffer, first, last, texts)
  for at, chunks in ipairs(lines) do
    local row, column = first + at - 1, 0
    for _, chunk in ipairs(chunks) do
      if chunk[2] and chunk[1] ~= "" then
        local mark = { end_col = column + #chunk[1], hl_group = chunk[2] }
        vim.api.nvim_buf_set_extmark(buffer, M.namespace, row, column, mark)
      end
      column = column + #chunk[1]
    end
    if chunks.fill then
      vim.api.nvim_buf_set_extmark(buffer, M.namespace, row, 0, { line_hl_group = chunks.fill })
    end
    if chunks.above then
      local mark = { virt_lines = { { chunks.above } }, virt_lines_above = true }
      vim.api.nvim_buf_set_extmark(buffer, M.namespace, row, 0, mark)
    end
  end
end

local matches = vim.api.nvim_create_namespace("pitree.match")

--- Marks the first place from line `from` on that has `text`, and scrolls there.
---@param window integer
---@param text string?
---@param from integer
function M.show_match(window, text, from)
  local buffer = vim.api.nvim_win_get_buf(window)
  vim.api.nvim_buf_clear_namespace(buffer, matches, 0, -1)
  for at, line in ipairs(text and vim.api.nvim_buf_get_lines(buffer, from - 1, -1, false) or {}) do
    local first, last = line:find(text --[[@as string]], 1, true)
    if first then
      local mark = { end_col = last, hl_group = "PiTreeMatch", priority = 5000 }
      vim.api.nvim_buf_set_extmark(buffer, matches, from + at - 2, first - 1, mark)
      vim.api.nvim_win_set_cursor(window, { from + at - 1, first - 1 })
      return vim.api.nvim_win_call(window, function()
        vim.cmd("normal! zz")
      end)
    end
  end
end

---@param window integer?
---@return boolean
function M.is_window(window)
  return window ~= nil and vim.api.nvim_win_is_valid(window)
end

---@param window integer?
function M.close(window)
  if M.is_window(window) then
    pcall(vim.api.nvim_win_close, window, true)
  end
end

--- Options for this buffer in this window only, so that they do not pass to the user's files.
---@param window integer
---@param options table<string, any>
function M.set_options(window, options)
  for name, value in pairs(options) do
    vim.wo[window][0][name] = value
  end
end

--- A float, in the middle of the screen unless `shape` says where.
---@param buffer integer
---@param shape vim.api.keyset.win_config
---@param enter boolean
---@return integer
function M.float(buffer, shape, enter)
  shape.width = math.max(1, math.min(shape.width, vim.o.columns - 4))
  shape.height = math.max(1, math.min(shape.height, vim.o.lines - 5))
  local window = vim.api.nvim_open_win(
    buffer,
    enter,
    vim.tbl_extend("keep", shape, {
      relative = "editor",
      style = "minimal",
      border = vim.o.winborder == "" and "rounded" or nil,
      row = math.floor((vim.o.lines - shape.height - 3) / 2),
      col = math.floor((vim.o.columns - shape.width - 2) / 2),
    })
  )
  M.set_options(window, { wrap = true, linebreak = true, scrolloff = 0, foldenable = false, winfixbuf = true })
  return window
end

--- Makes a float as high as its wrapped text. One that is not at an edge stays in the middle.
---@param window integer
function M.fit_height(window)
  local shape = vim.api.nvim_win_get_config(window)
  shape.height = math.min(vim.api.nvim_win_text_height(window, {}).all, vim.o.lines - 5)
  local centred = shape.anchor == "NW" and shape.row > 0
  shape.row = centred and math.floor((vim.o.lines - shape.height - 3) / 2) or shape.row
  vim.api.nvim_win_set_config(window, shape)
end

--- Shows a buffer in a float until the user leaves.
---@param buffer integer
---@param title string
---@param width integer
---@return integer window
function M.show_sheet(buffer, title, width)
  title = (" %s "):format(M.truncate(title, math.min(width, vim.o.columns - 4) - 2))
  local window = M.float(buffer, { width = width, height = 1, title = title }, true)
  M.fit_height(window)
  local function close()
    M.close(window)
  end
  for _, key in ipairs({ "q", "<Esc>", "g?" }) do
    vim.keymap.set("n", key, close, { buffer = buffer, nowait = true })
  end
  vim.api.nvim_create_autocmd("WinLeave", { buffer = buffer, callback = vim.schedule_wrap(close) })
  return window
end

--- Shows the end of a command's output until the user leaves.
---@param command string
---@param text string
function M.show_output(command, text)
  local buffer = M.scratch("pitree-sheet")
  M.set_lines(buffer, 0, -1, vim.split(text == "" and "(no output)" or text, "\n", { trimempty = true }))
  local window = M.show_sheet(buffer, (command:gsub("%c", " ")), 100)
  vim.api.nvim_win_set_cursor(window, { vim.api.nvim_buf_line_count(buffer), 0 })
end

--- Shows pairs of a heading and a text until the user leaves.
---@param title string
---@param pairs [string, string][]
function M.show_table(title, pairs)
  local indent, widest, lines = 0, 0, {}
  for _, pair in ipairs(pairs) do
    indent = math.max(indent, vim.fn.strdisplaywidth(pair[1]) + 3)
    widest = math.max(widest, vim.fn.strdisplaywidth(pair[2]) + 1)
  end
  for at, pair in ipairs(pairs) do
    lines[at] = { { M.pad(" " .. pair[1], indent), "PiTreeKey" }, { pair[2] } }
  end
  local buffer = M.scratch("pitree-sheet")
  M.draw(buffer, 0, -1, lines)
  local window = M.show_sheet(buffer, title, math.min(indent + widest, 100))
  M.set_options(window, { breakindent = true, breakindentopt = "column:" .. indent })
  M.fit_height(window)
end

--- Asks for a line through `vim.ui.input`. Gives nil if the user dismisses it.
---@param prompt string
---@param default string?
---@param on_change fun(text: string)? Not called if a plugin has moved the input off the command line.
---@return string?
function M.read_line(prompt, default, on_change)
  local last = default or ""
  local watch = vim.api.nvim_create_autocmd("CmdlineChanged", {
    pattern = "@",
    callback = function()
      if on_change and vim.fn.getcmdline() ~= last then
        last = vim.fn.getcmdline()
        on_change(last)
      end
    end,
  })
  -- Neovim's own input answers at once. Without a pause, no key that is typed ahead can overtake the answer.
  local answer, resume
  vim.ui.input({ prompt = prompt .. ": ", default = default }, function(text)
    answer = { text }
    if resume then
      resume(text)
    end
  end)
  local text = (answer or { task.await(function(done)
    resume = done
  end) })[1]
  vim.api.nvim_del_autocmd(watch)
  return text
end

--- Asks for a line. Dismissing it ends the flow.
---@param prompt string
---@param default string?
---@return string
function M.input(prompt, default)
  return M.read_line(prompt, default) or task.cancel()
end

return M
