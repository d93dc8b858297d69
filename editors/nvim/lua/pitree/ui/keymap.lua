--- Our buffer-local maps. A busy Neovim takes Ctrl-C for an interrupt and skips its map, and Neovim is often busy
--- while it draws a run. So a Ctrl-C that arrives unmapped still runs ours.
local M = {}

local CTRL_C = vim.keycode("<C-c>")

---@type table<function, true>
local our_callbacks = setmetatable({}, { __mode = "k" })

---@param buffer integer
---@param modes string|string[]
---@param key string
---@param callback function
---@param description string?
function M.set(buffer, modes, key, callback, description)
  our_callbacks[callback] = true
  vim.keymap.set(modes, key, callback, { buffer = buffer, nowait = true, desc = description })
end

vim.on_key(function(key)
  local mode = key == CTRL_C and vim.api.nvim_get_mode().mode
  local callback = (mode == "n" or mode == "i") and vim.fn.maparg("<C-c>", mode, false, true).callback
  if not our_callbacks[callback] then
    return
  end
  vim.schedule(function()
    -- The interrupt has ended Insert mode, and the next words would run as commands.
    if mode == "i" and vim.fn.mode() == "n" then
      vim.api.nvim_feedkeys(CTRL_C, "mi", false)
      vim.api.nvim_feedkeys("gi", "ni", false)
    else
      callback()
    end
  end)
end, vim.api.nvim_create_namespace("pitree.keymap"))

return M
