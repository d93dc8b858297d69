-- Defines the command and the <Plug> maps. No module is loaded until one of them is used.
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

local names = "toggle resume new name session fork clone compact continue model thinking stop search "
  .. "context compare export share keep undo answer waiting diff restore revert apply undo_restore "
  .. "review next_hunk previous_hunk keep_hunk undo_hunk keep_file undo_file keep_turn undo_turn keep_all redo "
  .. "read dismiss blame annotate attach history approvals running "
  .. "open close restart pin archive delete autoname repair clone_without_hidden"
for name in names:gmatch("%S+") do
  vim.keymap.set("n", ("<Plug>(pitree-%s)"):format(name), ("<Cmd>PiTree %s<CR>"):format(name))
end
for _, name in ipairs({ "continue", "keep_hunk", "undo_hunk", "blame", "attach" }) do
  vim.keymap.set("x", ("<Plug>(pitree-%s)"):format(name), (":PiTree %s<CR>"):format(name), { silent = true })
end
