--- The user's options over the defaults.
local M = {}

---@class pitree.Options
---@field cmd string[]? The server, without `--stdio`.
---@field engine "auto"|"builtin"|"pi"?
---@field approvals boolean? Whether a shell command or a risky write asks first.
---@field sandbox boolean? Whether commands run confined, and do not ask.
---@field checkpoints boolean? Whether the project's files are captured.
---@field outlive_seconds integer? How long runs and jobs go on with no editor.
---@field restore_files "ask"|"always"|"never"? Whether the files follow when the user goes back or forks.
---@field trusted_folders string[]?
---@field session_dir string?
---@field model string?
---@field pi_path string?
---@field github_api_url string?
---@field share_viewer_url string?
---@field view "turns"|"entries"? What the tree starts with.
---@field auto_complete boolean? Whether the prompt's completion menu opens by itself.
---@field side "left"|"right"?
---@field width number? Columns, or a fraction of the screen.
---@field keys table<string, table<string, string|string[]|false>>? By view, then by action.

local defaults = {
  auto_complete = true,
  cmd = { "pitree" },
  outlive_seconds = 120,
  restore_files = "ask",
  view = "turns",
  side = "right",
  width = 0.42,
  keys = {},
}

---@return pitree.Options
function M.get()
  return vim.tbl_extend("force", defaults, vim.g.pitree or {})
end

--- The server's `initializationOptions`.
---@return table
function M.for_server()
  local options = M.get()
  return {
    engine = options.engine,
    approvals = options.approvals,
    sandbox = options.sandbox,
    checkpoints = options.checkpoints,
    outliveSeconds = options.outlive_seconds,
    trustedFolders = options.trusted_folders,
    sessionDir = options.session_dir,
    model = options.model,
    piPath = options.pi_path,
    githubApiUrl = options.github_api_url,
    shareViewerUrl = options.share_viewer_url,
  }
end

return M
