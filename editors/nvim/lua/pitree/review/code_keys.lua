--- Keys in the user's own buffers, once one has had pending changes, or while it has an inline answer.
--- A default key never hides a map of the user's. The subcommand of the same name does the same.
local actions = require("pitree.actions")
local keymap = require("pitree.ui.keymap")
local task = require("pitree.task")
local ui = require("pitree.ui")

local M = {}

---@class pitree.CodeKeys
---@field handlers table<"review"|"answer", table<string, function>>
---@field has_pending boolean? Without that or an answer, every map of the user's is back.
---@field keys table<string, string> The first key that each action got.
---@field replaced { mode: string, key: string, old: table }[] With the map that was there, as `maparg()` gives it.

---@type table<integer, pitree.CodeKeys>
local by_buffer = {}

--- Whether a map has these keys, or starts with them.
---@param buffer integer
---@param mode string
---@param key string
---@return boolean
local function is_taken(buffer, mode, key)
  local typed = vim.keycode(key)
  local maps = vim.list_extend(vim.api.nvim_get_keymap(mode), vim.api.nvim_buf_get_keymap(buffer, mode))
  return vim.iter(maps):any(function(map)
    return vim.startswith(vim.keycode(map.lhs), typed)
  end)
end

---@param buffer integer
---@param mode string
---@param key string
---@return table
local function map_of(buffer, mode, key)
  return vim.api.nvim_buf_call(buffer, function()
    return vim.fn.maparg(key, mode, false, true)
  end)
end

---@param action pitree.Action
---@return string
local function describe(action)
  return "pitree: " .. action[3]
end

---@param buffer integer
---@param bound pitree.CodeKeys
local function unbind(buffer, bound)
  for _, replaced in ipairs(bound.replaced) do
    local mode, key, old = replaced.mode, replaced.key, replaced.old
    -- The user may have mapped the key since.
    if vim.startswith(map_of(buffer, mode, key).desc or "", "pitree: ") then
      vim.keymap.del(mode, key, { buffer = buffer })
      if old.buffer == 1 then
        vim.api.nvim_buf_call(buffer, function()
          vim.fn.mapset(old)
        end)
      end
    end
  end
  bound.keys, bound.replaced = {}, {}
end

---@param buffer integer
---@param bound pitree.CodeKeys
local function bind(buffer, bound)
  local sheet = {}
  local handlers = vim.tbl_extend("force", bound.handlers.review or {}, bound.handlers.answer or {})
  handlers.help = bound.handlers.review and function()
    ui.show_table("Keys", sheet)
  end
  for _, view in ipairs({ "review", "inline" }) do
    for _, action in ipairs(actions.views[view]) do
      local name = action[1]
      local keys, are_own = actions.keys_of(view, action)
      for _, written in ipairs(handlers[name] and keys or {}) do
        local key, modes = actions.parse(written)
        for _, mode in ipairs(modes[2] == "x" and modes or { "n" }) do
          if (are_own and (bound.has_pending or bound.handlers.answer)) or not is_taken(buffer, mode, key) then
            local old = map_of(buffer, mode, key)
            bound.replaced[#bound.replaced + 1] = not vim.startswith(old.desc or "", "pitree: ")
                and { mode = mode, key = key, old = old }
              or nil
            bound.keys[name] = bound.keys[name]
              or mode == "n" and actions.spell(key):gsub("^<[Cc]%-(%a)>$", function(it)
                return "^" .. it:upper()
              end)
              or nil
            keymap.set(buffer, mode, key, task.with(task.run, handlers[name]), describe(action))
          end
        end
      end
      sheet[#sheet + 1] = handlers[name] and { bound.keys[name] or (":PiTree " .. name), action[3] }
    end
  end
end

--- Replaces the handlers of one owner. Where both have an action, the answer's counts.
---@param buffer integer
---@param owner "review"|"answer"
---@param handlers table<string, function>?
---@param has_pending boolean? For the review.
function M.set(buffer, owner, handlers, has_pending)
  local bound = by_buffer[buffer] or { handlers = {}, keys = {}, replaced = {} }
  bound.handlers[owner] = handlers
  if owner == "review" then
    bound.has_pending = has_pending
  end
  by_buffer[buffer] = next(bound.handlers) and bound or nil
  if vim.api.nvim_buf_is_valid(buffer) then
    unbind(buffer, bound)
    bind(buffer, bound)
  end
end

--- Such as `\k keep`, or the command if the action has no key in that buffer.
---@param buffer integer
---@param name string
---@param label string?
---@return string
function M.hint(buffer, name, label)
  local key = by_buffer[buffer] and by_buffer[buffer].keys[name]
  return key and key .. " " .. (label or name) or ":PiTree " .. name
end

return M
