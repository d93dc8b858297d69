--- The server's completions in Neovim's own menu: as the user types, on Tab, and as 'omnifunc'.
local box = require("pitree.prompt.box")
local completion_source = require("pitree.prompt.completion_source")
local config = require("pitree.config")
local panes = require("pitree.ui.pane")
local task = require("pitree.task")

local M = {}

--- How long Tab holds Neovim, so that the next key acts on the completed text.
local PATIENCE_MS = 3000
local ASK_AGAIN_MS = 100

local pane = panes.none()
---@type pitree.Session
local session

---@return string
local function before_cursor()
  local row, column = unpack(vim.api.nvim_win_get_cursor(0))
  return table.concat(vim.api.nvim_buf_get_text(0, 0, 0, row - 1, column, {}), "\n")
end

---@param completions pitree.Completions
---@return table[]
local function menu_items(completions)
  return vim.tbl_map(function(item)
    -- The server has matched and ranked them.
    return { word = item.text, menu = item.detail, equal = 1 }
  end, completions.items)
end

---@param text string
---@return pitree.Completions
local function fetch_all(text)
  local completions = session:request("complete", { text = text, explicit = true })
  if completions.incomplete and #completions.items == 0 then
    task.sleep(ASK_AGAIN_MS)
    return fetch_all(text)
  end
  return completions
end

---@param completions pitree.Completions
local function show(completions)
  vim.fn.complete(vim.fn.col(".") - #completions.typed, menu_items(completions))
end

--- The menu opens when the answer comes. To wait for it here would run every plugin's callbacks under textlock.
---@param finding_start 0|1
---@return integer|table
function M.omnifunc(finding_start)
  local text = before_cursor()
  task.run(function()
    local completions = finding_start == 1 and fetch_all(text)
    if completions and pane:has_focus() and vim.fn.mode() == "i" and before_cursor() == text then
      show(completions)
    end
  end)
  return finding_start == 1 and -3 or {}
end

local function press_tab()
  local key, text = "<C-n>", before_cursor()
  if vim.fn.complete_info({ "selected" }).selected == -1 or vim.fn.pumvisible() == 0 then
    -- An open menu may be behind the text.
    local has_word = text:find("%S$") or vim.fn.pumvisible() == 1
    local completions = has_word and task.block(PATIENCE_MS, fetch_all, text)
    if not completions then
      key = "<Tab>"
    elseif #completions.items == 0 then
      return
    else
      show(completions)
    end
  end
  vim.api.nvim_feedkeys(vim.keycode(key), "ni", false)
end

--- The user is typing in the prompt, and is not going through a menu.
---@return boolean
local function is_typing()
  local menu = vim.fn.complete_info({ "mode", "selected" })
  return pane:has_focus()
    and vim.fn.mode() == "i"
    and select(2, box.text(session)) == true
    and (menu.mode == "" or menu.mode == "eval" and menu.selected == -1)
end

function M.close()
  if vim.fn.mode() == "i" and vim.fn.complete_info({ "mode" }).mode ~= "" then
    vim.fn.complete(vim.fn.col("."), {})
  end
end

local suggest
suggest = task.coalesced(function()
  if not is_typing() then
    return
  end
  local text = before_cursor()
  local ok, completions = pcall(session.request, session, "complete", { text = text })
  if not ok or not is_typing() or before_cursor() ~= text then
    return
  end
  local best = completions.items[1]
  if best and (best.text ~= completions.typed or best.kind == "folder") then
    show(completions)
  else
    M.close()
  end
  if completions.incomplete then
    vim.defer_fn(suggest, ASK_AGAIN_MS)
  end
end)

---@param into pitree.Pane
---@param shown pitree.Session
function M.attach(into, shown)
  pane, session = into, shown
  vim.bo[pane.buffer].omnifunc = "v:lua.require'pitree.prompt.completion'.omnifunc"
  if not config.get().auto_complete then
    return completion_source.attach(pane.buffer, shown)
  end
  vim.bo[pane.buffer].completeopt = "menuone,noselect"
  local seen
  pane:on({ "TextChangedI", "TextChangedP" }, function()
    -- Opening a menu counts as a change too.
    if before_cursor() ~= seen then
      seen = before_cursor()
      suggest()
    end
  end)
  vim.keymap.set("i", "<Tab>", press_tab, { buffer = pane.buffer, desc = "Complete" })
end

return M
