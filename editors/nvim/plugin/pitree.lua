-- Defines the command and the <Plug> maps. No module is loaded until one of them is used, or a run has outlived its editor.
if vim.g.loaded_pitree then
  return
end
vim.g.loaded_pitree = true

vim.api.nvim_create_user_command("PiTree", function(command)
  require("pitree.commands").run(command)
end, {
  nargs = "*",
  range = true,
  bang = true,
  desc = "pitree: Pi's conversation tree",
  complete = function(lead, line)
    return require("pitree.commands").complete(lead, line)
  end,
})

-- :mksession records the panel's windows, which would come back as empty files.
vim.api.nvim_create_autocmd("SessionLoadPost", {
  group = vim.api.nvim_create_augroup("pitree.saved_session", {}),
  pattern = "pitree://*",
  callback = vim.schedule_wrap(function(event)
    pcall(vim.api.nvim_buf_delete, event.buf, { force = true })
  end),
})

--- Runs a command of pitree's in the background, for what must happen although no server has started.
---@param arguments string[]
---@param on_exit fun(result: vim.SystemCompleted)?
local function run_briefly(arguments, on_exit)
  local command = vim.list_extend(vim.deepcopy((vim.g.pitree or {}).cmd or { "pitree" }), arguments)
  if vim.fn.executable(command[1]) == 1 then
    vim.system(command, {}, on_exit)
  end
end

local group = vim.api.nvim_create_augroup("pitree.without_server", {})

-- What the user saves while a command runs, here or in another editor, must not pass for that command's work.
vim.api.nvim_create_autocmd("BufWritePost", {
  group = group,
  callback = function(event)
    local server = package.loaded["pitree.server"]
    if server and server.is_ready() then
      server.notify("textDocument/didSave", { textDocument = { uri = vim.uri_from_fname(event.match) } })
    else
      run_briefly({ "saved", event.match })
    end
  end,
})

local look_for_runs = vim.schedule_wrap(function()
  run_briefly({ "outlived" }, function(result)
    if result.code == 0 and result.stdout ~= "" then
      vim.schedule(function()
        require("pitree.commands").rejoin(result.stdout)
      end)
    end
  end)
end)
if #vim.api.nvim_list_uis() > 0 then
  look_for_runs()
else
  vim.api.nvim_create_autocmd("UIEnter", { group = group, once = true, callback = look_for_runs })
end

local names = "toggle resume new name session fork clone compact continue model thinking stop search "
  .. "context compare export secrets share keep undo answer waiting diff restore revert apply undo_restore "
  .. "review next_hunk previous_hunk keep_hunk undo_hunk keep_file undo_file keep_turn undo_turn keep_all redo "
  .. "undo_last comment send commit "
  .. "read dismiss blame annotate attach history approvals running leave background jobs try attempts take "
  .. "open close restart pin archive delete autoname repair clone_without_hidden"
for name in names:gmatch("%S+") do
  vim.keymap.set("n", ("<Plug>(pitree-%s)"):format(name), ("<Cmd>PiTree %s<CR>"):format(name))
end
for _, name in ipairs({ "continue", "keep_hunk", "undo_hunk", "comment", "blame", "attach" }) do
  vim.keymap.set("x", ("<Plug>(pitree-%s)"):format(name), (":PiTree %s<CR>"):format(name), { silent = true })
end
