--- A list that narrows as the user types, with a preview.
local actions = require("pitree.actions")
local panes = require("pitree.ui.pane")
local rows = require("pitree.tree.rows")
local task = require("pitree.task")
local ui = require("pitree.ui")

local M = {}

--- So many more come each time that the user reaches the end.
local PAGE = 200

---@class pitree.PickerSpec
---@field title fun(): string
---@field query string?
---@field fetch fun(query: string, on_sent: fun(cancel: function), limit: integer): any[], boolean? Also whether `limit` has left some out.
---@field line fun(item: any, width: integer): pitree.Chunk[]
---@field key (fun(item: any): string)? Lets the selection stay with its item when the order changes.
---@field preview (fun(item: any, query: string): { markdown: string, match: string? })?
---@field on_open fun(fetch: function)? Gets the function that fetches the list again.
---@field switches table<string, function>? They change what is listed.
---@field actions table<string, fun(item: any): boolean?>? After each the list is fetched again. True moves on to the next item.

---@param with_preview boolean
---@return table<string, vim.api.keyset.win_config>
local function shapes(with_preview)
  local width = math.min(vim.o.columns - 4, with_preview and 170 or 80)
  local height = math.min(vim.o.lines - 4, with_preview and 40 or 18)
  local row, col = math.floor((vim.o.lines - height - 3) / 2), math.floor((vim.o.columns - width - 2) / 2)
  local input = { row = row, col = col, width = width, height = 1 }
  local list = { row = row + 3, col = col, width = width, height = height - 3, focusable = false }
  local preview = with_preview and vim.deepcopy(list) or nil
  if preview and width >= 110 then
    list.width = math.floor(width / 2)
    preview.col, preview.width = col + list.width + 2, width - list.width - 2
  elseif preview then
    list.height = math.floor(list.height / 2) - 1
    preview.row, preview.height = list.row + list.height + 2, preview.height - list.height - 2
  end
  return { input = input, list = list, preview = preview }
end

local function is_inserting()
  return vim.startswith(vim.fn.mode(), "i")
end

--- `:stopinsert` takes effect later, and until then `:startinsert` does nothing. Returns a function that waits for it.
---@return function
local function leave_insert_mode()
  local has_left = not is_inserting()
  vim.cmd.stopinsert()
  if not has_left then
    vim.api.nvim_create_autocmd("ModeChanged", {
      pattern = "*:[^i]*",
      once = true,
      callback = function()
        has_left = true
      end,
    })
  end
  return function()
    while not has_left do
      task.sleep(1)
    end
  end
end

--- Waits for the user's choice. Closing the picker ends the flow.
---@param spec pitree.PickerSpec
---@return any
function M.pick(spec)
  local from, buffers, windows = vim.api.nvim_get_current_win(), {}, {}
  local was_inserting = is_inserting()
  for name, shape in pairs(shapes(spec.preview ~= nil)) do
    buffers[name] = ui.scratch("pitree-picker" .. (name == "input" and "" or "-" .. name))
    windows[name] = ui.float(buffers[name], shape, false)
  end
  ui.set_options(windows.list, { wrap = false, cursorline = true })
  ui.set_options(windows.input, { wrap = false, statuscolumn = "%#PiTreeKey#› " })
  ui.set_lines(buffers.input, 0, -1, { spec.query or "" })
  vim.bo[buffers.input].modifiable = true
  for window, keys in pairs({ [windows.input] = spec.switches, [windows.list] = spec.actions }) do
    local hint = actions.hint("picker", vim.tbl_keys(keys))
    vim.api.nvim_win_set_config(window, { footer = { { " " .. hint .. " ", "PiTreeDim" } } })
  end
  if spec.preview then
    ui.as_markdown(buffers.preview)
    ui.set_options(windows.preview, { conceallevel = 2 })
  end

  local items, at, fetched, limit, has_more = {}, 1, nil, PAGE, false
  ---@type table<string, pitree.Pane>
  local parts = {}
  local function is_open()
    return vim.iter(vim.tbl_values(parts)):all(function(pane)
      return pane:is_open()
    end)
  end
  local function query()
    return table.concat(vim.api.nvim_buf_get_lines(buffers.input, 0, -1, false), " ")
  end
  local preview = task.coalesced(function()
    local ok, shown = true, { markdown = "" }
    if items[at] and is_open() then
      ok, shown = pcall(spec.preview, items[at], query())
    end
    if is_open() then
      ui.set_lines(buffers.preview, 0, -1, vim.split(ok and shown.markdown or task.message(shown), "\n"))
      vim.api.nvim_win_set_cursor(windows.preview, { 1, 0 })
      ui.show_match(windows.preview, ok and shown.match or nil, 1)
    end
  end)
  local function move(to)
    if not is_open() then
      return
    end
    at = math.max(1, math.min(to, #items))
    vim.api.nvim_win_set_cursor(windows.list, { at, 0 })
    if spec.preview then
      preview()
    end
  end
  ---@type function?
  local cancel
  --- A pattern can be slow, and nobody waits for its result any more.
  local function cancel_fetch()
    if cancel then
      cancel()
    end
  end
  local fetch = task.coalesced(function()
    if not is_open() then
      return
    end
    local asked = query()
    limit = asked == fetched and limit or PAGE
    local ok, found, more = pcall(spec.fetch, asked, function(given)
      cancel = given
    end, limit)
    cancel = nil
    if not is_open() or (not ok and task.kind(found) == "cancelled") then
      return
    end
    local lines, width = {}, vim.api.nvim_win_get_width(windows.list)
    local selected = items[at] and spec.key and spec.key(items[at])
    items, has_more = ok and found or {}, ok and more == true
    for index, item in ipairs(items) do
      lines[index] = spec.line(item, width)
      if selected and spec.key(item) == selected then
        at = index
      end
    end
    lines[#lines + 1] = has_more and { { " There are more; move down for them.", "PiTreeDim" } } or nil
    lines[1] = lines[1]
      or { { " " .. (ok and "Nothing found." or task.message(found)), ok and "PiTreeDim" or "PiTreeFailed" } }
    ui.draw(buffers.list, 0, -1, lines)
    vim.api.nvim_win_set_config(windows.input, { title = " " .. spec.title() .. " " })
    move(asked == fetched and at or 1)
    fetched = asked
  end)
  local function type_on()
    vim.api.nvim_set_current_win(windows.input)
    vim.cmd.startinsert({ bang = true })
  end

  local is_down, wait_for_mode = false, function() end
  --- Gives back the window and the mode at once, since keys that are typed ahead are meant for them.
  local function take_down()
    if is_down then
      return
    end
    is_down = true
    cancel_fetch()
    local goes_back = vim.api.nvim_get_current_win() == windows.input and ui.is_window(from)
    if goes_back then
      vim.api.nvim_set_current_win(from)
    end
    if not (goes_back and was_inserting and vim.bo.modifiable) then
      wait_for_mode = leave_insert_mode()
    end
    for _, pane in pairs(parts) do
      pane:close()
    end
  end

  local chosen = task.await(function(done)
    for name, window in pairs(windows) do
      parts[name] = panes.new(window, done)
    end
    local acting = false
    local handlers = {
      close = function()
        done(nil)
        take_down()
      end,
      accept = function()
        while is_open() and fetched ~= query() do
          fetch()
          task.sleep(10)
        end
        if items[at] then
          done(items[at])
          take_down()
        end
      end,
      next = function()
        move(at + 1)
        if has_more and at == #items then
          limit = #items + PAGE
          fetch()
        end
      end,
      previous = function()
        move(at - 1)
      end,
    }
    for name, act in pairs(vim.tbl_extend("error", spec.switches or {}, spec.actions or {})) do
      handlers[name] = function()
        acting = true
        local ok, outcome = pcall(act, items[at])
        acting = false
        if outcome == true then
          move(at + 1)
        end
        if is_open() then
          type_on()
          fetch()
        end
        if not ok then
          error(outcome)
        end
      end
    end
    actions.bind(buffers.input, "picker", handlers)
    vim.api.nvim_create_autocmd({ "TextChangedI", "TextChanged" }, {
      buffer = buffers.input,
      callback = function()
        cancel_fetch()
        fetch()
      end,
    })
    vim.api.nvim_create_autocmd("WinLeave", {
      buffer = buffers.input,
      callback = function()
        if not acting then
          done(nil)
        end
      end,
    })
    type_on()
    fetch()
    if spec.on_open then
      spec.on_open(fetch)
    end
  end)
  take_down()
  wait_for_mode()
  return chosen or task.cancel()
end

--- `left`, cut to fit, with `right` at the far edge.
---@param left pitree.Chunk[]
---@param right string
---@param width integer
---@return pitree.Chunk[]
function M.two_columns(left, right, width)
  right = ui.truncate(right, math.floor(width * 0.6))
  return rows.spread({ { " " }, unpack(left) }, { { " " .. right, "PiTreeDim" } }, width - 1)
end

--- Picks from items that are all known, each with a `text` and perhaps a `detail`.
---@generic T: { text: string, detail: string?, current: boolean? }
---@param title string
---@param items T[]
---@param typed string?
---@return T
function M.pick_from(title, items, typed)
  return M.pick({
    query = typed,
    title = function()
      return title
    end,
    fetch = function(query, _, limit)
      local found = query == "" and items or vim.fn.matchfuzzy(items, query, { key = "text" })
      return vim.list_slice(found, 1, limit), #found > limit
    end,
    line = function(item, width)
      return M.two_columns(
        { { item.current and "◆ " or "  ", "PiTreePosition" }, { item.text } },
        item.detail or "",
        width
      )
    end,
  })
end

return M
