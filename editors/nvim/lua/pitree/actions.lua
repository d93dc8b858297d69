--- Every key of every view. This one table feeds the maps, `g?` and the help file.
local config = require("pitree.config")
local keymap = require("pitree.ui.keymap")
local task = require("pitree.task")
local ui = require("pitree.ui")

local M = {}

--- A name, its keys and what it does. A key after `i:` also works in Insert mode, and one after `x:` in Visual mode.
---@alias pitree.Action [string, string, string]

--- So many come first in `g?`, apart from the rest.
local MAIN_KEYS = 12

local UNDO = { "undo_last", "u", "Undo the last thing done to the files" }
local REDO = { "redo", "<C-r>", "Redo" }
local LIST = { "review", "<LocalLeader>l", "List the pending changes" }
local COMMIT = { "commit", "<LocalLeader>C", "Commit all that is kept" }
local SEND = { "send", "<LocalLeader>s", "Send the comments" }
local NEXT_HUNK = { "next_hunk", "]h", "Next change, in any file" }
local PREVIOUS_HUNK = { "previous_hunk", "[h", "Previous change" }
local KEEP_HUNK = { "keep_hunk", "x:<LocalLeader>k", "Keep this change, and go on" }
local UNDO_HUNK = { "undo_hunk", "x:<LocalLeader>u", "Undo this change, and go on" }
local KEEP_FILE = { "keep_file", "<LocalLeader>K", "Keep this file's changes" }
local UNDO_FILE = { "undo_file", "<LocalLeader>U", "Undo this file's changes" }
local COMMENT = { "comment", "x:<LocalLeader>c", "Comment here, or change the comment" }

---@type table<string, pitree.Action[]>
M.views = {
  tree = {
    { "write", "i a", "Write a prompt" },
    { "select", "<CR>", "Go here; a prompt comes back for editing" },
    { "continue", "e", "Go to the end of this turn" },
    { "diff", "gd", "Show what this turn changed" },
    UNDO,
    REDO,
    { "commit_turn", "x:C", "Commit this turn, or those selected" },
    { "try", "A", "Try this turn again, several ways" },
    { "compare", "c", "Mark, then compare with a second entry" },
    { "search", "/", "Search as you type" },
    { "stop", "<C-c>", "Stop the run" },
    { "close", "q", "Close" },
    { "read", "p <Tab>", "Go to the preview" },
    { "position", "gp", "Jump to the position" },
    { "page_up", "<Left>", "Page up" },
    { "page_down", "<Right>", "Page down" },
    { "fold_or_up", "<C-Left> <M-Left> h", "Fold, or jump to the segment's start" },
    { "unfold_or_down", "<C-Right> <M-Right> l", "Unfold, or jump to the next segment" },
    { "fold", "za", "Fold or unfold this turn or segment" },
    { "unfold_all", "zR", "Unfold everything" },
    { "turns", "t", "Show turns, or every entry" },
    { "label", "L", "Set or clear the label" },
    { "label_times", "T", "Show or hide label times" },
    { "filter", "<C-o>", "Next filter" },
    { "fork", "F", "Fork here into a new session" },
    { "hide", "gh", "Hide this branch, or show it again" },
    { "hidden", "gH", "Show or leave out hidden branches" },
    { "compact_before", "gC", "Compact all before this turn" },
    { "restore_files", "R", "Restore its files, after asking" },
    { "revert", "g-", "Take this turn out of the files" },
    { "apply", "g+", "Put this turn into the files" },
    LIST,
    { "keep_turn", "<LocalLeader>k", "Keep this turn's changes" },
    { "undo_turn", "<LocalLeader>u", "Undo this turn's changes" },
    COMMIT,
    { "omit", "x", "Omit from the context, after asking" },
    { "replace", "r", "Replace its text in the context" },
    { "restore", "X", "Restore it in the context" },
    { "yank", "y", "Yank its text" },
    { "answer", "ga", "Answer the run's question" },
    { "back", "<Esc>", "Clear the search or the mark" },
    { "help", "g?", "Show these keys" },
  },
  conversation = {
    { "toggle", "<CR> za", "Fold or unfold; load earlier entries" },
    { "unfold_all", "zR", "Unfold everything" },
    { "fold_all", "zM", "Fold everything" },
    { "open", "gf", "Open the file" },
    { "reveal", "gr", "Show this entry in the tree" },
    { "diff", "gd", "Show what this turn changed" },
    { "write", "i a <Tab>", "Write a prompt" },
    { "answer", "ga", "Answer the run's question" },
    { "stop", "<C-c>", "Stop the run" },
    { "close", "q", "Close" },
    { "help", "g?", "Show these keys" },
  },
  prompt = {
    { "send", "<CR> i:<C-s>", "Send; during a run, steer it" },
    { "queue", "g<CR> i:<M-CR>", "Send for after the run" },
    { "take_back", "gb i:<M-Up>", "Take back the last waiting message" },
    { "pick_waiting", "gB", "Pick a waiting message to take back" },
    { "older", "i:<Up>", "Recall an earlier prompt" },
    { "newer", "i:<Down>", "Recall a later one" },
    { "history", "g/", "Search earlier prompts" },
    { "paste_image", "gP", "Attach the clipboard's image" },
    { "detach", "gx", "Remove this attachment, or the last" },
    { "swap", "gs", "Swap with a draft that was set aside" },
    { "tree", "<Tab>", "Go to the tree" },
    { "allow", "i:<C-g><C-y>", "Allow once what the run asks about" },
    { "answer", "ga i:<C-g><C-a>", "Answer the run's question" },
    { "background", "g& i:<C-b>", "Send the command to the background" },
    { "stop", "i:<C-c>", "Stop the run" },
    { "help", "g?", "Show these keys" },
  },
  picker = {
    { "accept", "i:<CR>", "Take this one" },
    { "next", "i:<Down> i:<C-j>", "Next; at the end, fetch more" },
    { "previous", "i:<Up> i:<C-k>", "Previous" },
    { "scope", "i:<Tab>", "This project, its repository or all" },
    { "paths", "i:<C-p>", "Show or hide paths" },
    { "sort", "i:<C-s>", "Threaded, recent or by relevance" },
    { "named", "i:<C-n>", "Only named sessions" },
    { "archived", "i:<C-g>", "Only archived sessions" },
    { "mark", "i:<C-t>", "Mark it, to act on several" },
    { "rename", "i:<C-r>", "Rename" },
    { "pin", "i:<C-f>", "Pin or unpin" },
    { "archive", "i:<C-a>", "Archive, or bring back" },
    { "delete", "i:<C-d>", "Delete, after asking" },
    { "stop", "i:<C-x>", "Stop its run" },
    { "close", "i:<Esc> i:<C-c>", "Close" },
  },
  context = {
    { "omit", "x", "Omit" },
    { "replace", "r", "Replace its text" },
    { "restore", "X", "Restore" },
    { "reveal", "<CR>", "Show it in the tree" },
    { "compact", "Z", "Compact" },
    { "compact_before", "gC", "Compact all before this turn" },
    { "close", "q <Esc>", "Close" },
    { "help", "g?", "Show these keys" },
  },
  diff = {
    { "next", "<Tab> ]f", "Next file" },
    { "previous", "<S-Tab> [f", "Previous file" },
    { "read", "<CR>", "Go to the diff, or back to the list" },
    NEXT_HUNK,
    KEEP_HUNK,
    UNDO_HUNK,
    COMMENT,
    { "put", "dp", "Take this side's hunk into the file" },
    { "obtain", "do", "Take the other side's hunk into the file" },
    UNDO,
    REDO,
    { "close", "q", "Close" },
    PREVIOUS_HUNK,
    KEEP_FILE,
    UNDO_FILE,
    { "take_left", "g<", "Take this file from the left side" },
    { "take_right", "g>", "Take this file from the right side" },
    SEND,
    COMMIT,
    { "stop", "<C-c>", "Stop the run" },
    { "help", "g?", "Show these keys" },
  },
  pending = {
    { "open", "<CR>", "Go to its first change" },
    { "diff", "gd", "Show it in a diff" },
    { "keep", "<LocalLeader>k", "Keep this file or turn" },
    { "undo", "<LocalLeader>u", "Undo this file or turn" },
    { "keep_all", "<LocalLeader>A", "Keep all that is listed" },
    COMMIT,
    UNDO,
    REDO,
    { "group", "t", "List by turn, or by file" },
    { "close", "q", "Close" },
    { "help", "g?", "Show these keys" },
  },
  attempts = {
    { "read", "<CR>", "Read it in the panel" },
    { "diff", "gd", "Show what it changed" },
    { "output", "o", "Show its check's output" },
    { "compare", "c", "Compare it with another" },
    { "take", "g+", "Take it, with its files" },
    UNDO,
    REDO,
    { "hide", "gh", "Hide those that are not taken" },
    { "steer", "i a", "Tell it something at its next step" },
    { "stop", "<C-c>", "Stop it" },
    { "close", "q", "Close" },
    { "help", "g?", "Show these keys" },
  },
  -- The last two are for the user's own buffers, so none of their keys is one that is pressed without thinking.
  review = {
    NEXT_HUNK,
    PREVIOUS_HUNK,
    KEEP_HUNK,
    UNDO_HUNK,
    COMMENT,
    SEND,
    COMMIT,
    KEEP_FILE,
    UNDO_FILE,
    { "undo_last", "<LocalLeader>z", "Undo the last thing done to the files" },
    { "redo", "<LocalLeader>r", "Redo" },
    LIST,
    { "help", "<LocalLeader>?", "Show these keys" },
  },
  inline = {
    { "keep", "<LocalLeader>A", "Keep the turn that is in sight" },
    { "undo", "<LocalLeader>X", "Undo the turn that is in sight" },
    { "read", "<LocalLeader>o", "Open the whole answer" },
    { "dismiss", "<LocalLeader>q", "Dismiss the answer" },
    { "stop", "<C-c>", "Stop the run" },
  },
}

---@param view string
---@param action pitree.Action
---@return string[] keys
---@return boolean are_own The user has set them.
function M.keys_of(view, action)
  local own = vim.tbl_get(config.get().keys or {}, view, action[1])
  if own == nil then
    return vim.split(action[2], " "), false
  end
  return type(own) == "string" and { own } or own or {}, true
end

--- The key without its prefix, and the modes that it works in.
---@param key string
---@return string, string[]
function M.parse(key)
  local mode, bare = key:match("^([ix]):(.+)")
  return bare or key, { "n", mode }
end

--- Such as `\k`: as it is typed.
---@param key string
---@return string
function M.spell(key)
  return (M.parse(key):gsub("<LocalLeader>", function(leader)
    return vim.fn.keytrans(vim.keycode(leader))
  end))
end

--- A line such as "<CR> send", with the user's keys.
---@param view string
---@param names string[]
---@param inserting boolean? Prefer the keys that work in Insert mode.
---@return string
function M.hint(view, names, inserting)
  local parts = {}
  for _, action in ipairs(M.views[view]) do
    local keys = vim.list_contains(names, action[1]) and M.keys_of(view, action) or {}
    local key = vim.iter(keys):find(function(candidate)
      return inserting and vim.startswith(candidate, "i:")
    end) or keys[1]
    parts[#parts + 1] = key and (M.spell(key):gsub("<C%-(%a)>", "^%1") .. " " .. action[1]) or nil
  end
  return table.concat(parts, "  ")
end

---@param view string
function M.help(view)
  local pairs = {}
  for at, action in ipairs(M.views[view]) do
    pairs[at] = { table.concat(vim.tbl_map(M.spell, (M.keys_of(view, action))), " "), action[3] }
  end
  if view == "tree" or view == "diff" then
    table.insert(pairs, MAIN_KEYS + 1, { "", "" })
  end
  ui.show_table("Keys", pairs)
end

--- Maps the actions that have a handler; each runs as a task.
---@param buffer integer
---@param view string
---@param handlers table<string, function>
function M.bind(buffer, view, handlers)
  for _, action in ipairs(M.views[view]) do
    local handler = action[1] == "help" and M.help or handlers[action[1]]
    for _, key in ipairs(handler and M.keys_of(view, action) or {}) do
      local bare, modes = M.parse(key)
      keymap.set(buffer, view == "picker" and { "n", "i" } or modes, bare, function()
        task.run(handler, handler == M.help and view or nil)
      end, action[3])
    end
  end
end

return M
