--- Every key of every view. This one table feeds the maps, `g?` and the help file.
local config = require("pitree.config")
local task = require("pitree.task")
local ui = require("pitree.ui")

local M = {}

--- A name, its keys and what it does. A key that starts with `i:` also works in Insert mode.
---@type table<string, [string, string, string][]>
M.views = {
  tree = {
    { "select", "<CR>", "Go here; a prompt comes back for editing" },
    { "write", "i a", "Write a prompt" },
    { "read", "p <Tab>", "Go to the preview" },
    { "position", "gp", "Jump to the position" },
    { "page_up", "<Left>", "Page up" },
    { "page_down", "<Right>", "Page down" },
    { "fold_or_up", "<C-Left> <M-Left> h", "Fold, or jump to the segment's start" },
    { "unfold_or_down", "<C-Right> <M-Right> l", "Unfold, or jump to the next segment" },
    { "fold", "za", "Fold or unfold this segment" },
    { "unfold_all", "zR", "Unfold everything" },
    { "label", "L", "Set or clear the label" },
    { "label_times", "T", "Show or hide label times" },
    { "filter", "<C-o>", "Next filter" },
    { "search", "/", "Search as you type" },
    { "fork", "F", "Fork here into a new session" },
    { "compare", "c", "Mark, then compare with a second entry" },
    { "diff", "gd", "Show what this turn changed" },
    { "restore_files", "R", "Restore its files, after asking" },
    { "undo_restore", "gu", "Undo the last restore of files" },
    { "omit", "x", "Omit from the context" },
    { "replace", "r", "Replace its text in the context" },
    { "restore", "u", "Restore it in the context" },
    { "yank", "y", "Yank its text" },
    { "answer", "ga", "Answer the run's question" },
    { "stop", "<C-c>", "Stop the run" },
    { "back", "<Esc>", "Clear the search or mark, or close" },
    { "close", "q", "Close" },
    { "help", "g?", "Show these keys" },
  },
  conversation = {
    { "toggle", "<CR> za", "Fold or unfold; load earlier entries" },
    { "unfold_all", "zR", "Unfold everything" },
    { "fold_all", "zM", "Fold everything" },
    { "open", "gf", "Open the file" },
    { "reveal", "gp", "Show this entry in the tree" },
    { "diff", "gd", "Show what this turn changed" },
    { "write", "i a <Tab>", "Write a prompt" },
    { "answer", "ga", "Answer the run's question" },
    { "stop", "<C-c>", "Stop the run" },
    { "close", "q", "Close" },
    { "help", "g?", "Show these keys" },
  },
  prompt = {
    { "send", "<CR> i:<C-s>", "Send" },
    { "swap", "gs", "Swap with a draft that was set aside" },
    { "tree", "<Tab>", "Go to the tree" },
    { "answer", "ga", "Answer the run's question" },
    { "stop", "<C-c>", "Stop the run" },
    { "help", "g?", "Show these keys" },
  },
  picker = {
    { "accept", "i:<CR>", "Take this one" },
    { "next", "i:<Down> i:<C-j>", "Next" },
    { "previous", "i:<Up> i:<C-k>", "Previous" },
    { "scope", "i:<Tab>", "This project or all" },
    { "paths", "i:<C-p>", "Show or hide paths" },
    { "sort", "i:<C-s>", "Threaded, recent or by relevance" },
    { "named", "i:<C-n>", "Only named sessions" },
    { "rename", "i:<C-r>", "Rename" },
    { "delete", "i:<C-d>", "Delete, after asking" },
    { "stop", "i:<C-x>", "Stop its run" },
    { "close", "i:<Esc> i:<C-c>", "Close" },
  },
  context = {
    { "omit", "x", "Omit" },
    { "replace", "r", "Replace its text" },
    { "restore", "u", "Restore" },
    { "reveal", "<CR>", "Show it in the tree" },
    { "compact", "C", "Compact" },
    { "close", "q <Esc>", "Close" },
    { "help", "g?", "Show these keys" },
  },
  diff = {
    { "next", "<Tab> ]f", "Next file" },
    { "previous", "<S-Tab> [f", "Previous file" },
    { "read", "<CR>", "Go to the diff, or back to the list" },
    { "take_left", "gh", "Take this file from the left side" },
    { "take_right", "gl", "Take this file from the right side" },
    { "undo_restore", "gu", "Undo the last restore of files" },
    { "stop", "<C-c>", "Stop the run" },
    { "close", "q", "Close" },
    { "help", "g?", "Show these keys" },
  },
  inline = {
    { "keep", "<CR>", "Keep the edits, and dismiss the answer" },
    { "undo", "<BS>", "Undo the edits" },
    { "stop", "<C-c>", "Stop the run" },
  },
}

---@param view string
---@param action [string, string, string]
---@return string[]
local function keys_of(view, action)
  local own = vim.tbl_get(config.get().keys or {}, view, action[1])
  if own == nil then
    return vim.split(action[2], " ")
  end
  return type(own) == "string" and { own } or own or {}
end

--- A line such as "<CR> send", with the user's keys.
---@param view string
---@param names string[]
---@return string
function M.hint(view, names)
  local parts = {}
  for _, action in ipairs(M.views[view]) do
    local key = vim.list_contains(names, action[1]) and keys_of(view, action)[1]
    parts[#parts + 1] = key and (key:gsub("^i:", ""):gsub("^<C%-(%a)>$", "^%1") .. " " .. action[1]) or nil
  end
  return table.concat(parts, "  ")
end

---@param view string
local function help(view)
  local pairs = {}
  for at, action in ipairs(M.views[view]) do
    pairs[at] = { table.concat(keys_of(view, action), " "):gsub("i:", ""), action[3] }
  end
  ui.show_table("Keys", pairs)
end

--- Maps the actions that have a handler; each runs as a task. Returns a function that puts the buffer's maps back.
---@param buffer integer
---@param view string
---@param handlers table<string, function>
---@return function
function M.bind(buffer, view, handlers)
  local replaced = {}
  for _, action in ipairs(M.views[view]) do
    local handler = action[1] == "help" and help or handlers[action[1]]
    for _, key in ipairs(handler and keys_of(view, action) or {}) do
      local bare = key:gsub("^i:", "")
      replaced[bare] = vim.api.nvim_buf_call(buffer, function()
        return vim.fn.maparg(bare, "n", false, true)
      end)
      vim.keymap.set((bare ~= key or view == "picker") and { "n", "i" } or "n", bare, function()
        task.run(handler, handler == help and view or nil)
      end, { buffer = buffer, nowait = true, desc = action[3] })
    end
  end
  return function()
    for key, old in pairs(vim.api.nvim_buf_is_loaded(buffer) and replaced or {}) do
      pcall(vim.keymap.del, "n", key, { buffer = buffer })
      if old.buffer == 1 then
        vim.api.nvim_buf_call(buffer, function()
          vim.fn.mapset(old)
        end)
      end
    end
  end
end

return M
