--- :checkhealth pitree
local M = {}

local function check_server()
  local command = require("pitree.config").get().cmd or {}
  if vim.fn.executable(command[1]) == 0 then
    return vim.health.error(("`%s` is not on PATH"):format(command[1]), "See :help pitree-install")
  end
  ---@param ... string
  ---@return vim.SystemCompleted
  local function run(...)
    return vim.system(vim.list_extend(vim.deepcopy(command), { ... }), { text = true }):wait(15000)
  end
  local version = run("--version")
  if version.code ~= 0 then
    return vim.health.error("The server does not run: " .. version.stderr)
  end
  vim.health.ok(("%s at %s"):format(vim.trim(version.stdout), vim.fn.exepath(command[1])))
  local checked = run("info", "--check", "--no-session", "--json")
  local info = checked.code == 0 and vim.json.decode(checked.stdout) or { blocked = checked.stderr }
  if info.engineNote then
    vim.health.warn(info.engineNote)
  end
  if info.blocked then
    return vim.health.warn("Sessions can be read, but a prompt cannot run", info.blocked)
  end
  vim.health.ok("Prompts can run: " .. info.status)
end

--- Another plugin for Pi has a command of the same name. Whichever loads last has it.
local function check_command()
  local others = vim.tbl_filter(
    function(file)
      local text = not file:find("pitree%.lua$") and table.concat(vim.fn.readfile(file), "\n") or ""
      return text:find("user_command%(%s*[\"']PiTree[\"']") ~= nil
    end,
    vim.list_extend(
      vim.api.nvim_get_runtime_file("plugin/*.lua", true),
      vim.api.nvim_get_runtime_file("lua/pi*/**/*.lua", true)
    )
  )
  local ours = vim.list_contains(vim.fn.getcompletion("PiTree ", "cmdline"), "restart")
  if ours and #others == 0 then
    return vim.health.ok(":PiTree is this plugin's")
  end
  local who = others[1] or "Another plugin"
  vim.health.warn(who .. " also defines :PiTree", "Remove one, or call require('pitree').toggle() and its like")
end

function M.check()
  vim.health.start("pitree")
  if vim.fn.has("nvim-0.11") == 0 then
    return vim.health.error("Neovim 0.11 or newer is needed")
  end
  check_server()
  check_command()
  if not vim.treesitter.language.add("markdown") then
    vim.health.warn("The Markdown parser is missing, so conversations are plain text")
  end
end

return M
