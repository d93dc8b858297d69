--- The prompt's completions as a language server inside Neovim, which every completion plugin can use.
local task = require("pitree.task")

local M = {}

local kinds = { command = 14, argument = 12, file = 17, folder = 19 }

---@type table<integer, pitree.Session>
local session_of = setmetatable({}, { __mode = "v" })

---@param params lsp.CompletionParams
---@return lsp.CompletionList
local function complete(params)
  local buffer, at = vim.uri_to_bufnr(params.textDocument.uri), params.position
  local text = table.concat(vim.api.nvim_buf_get_text(buffer, 0, 0, at.line, at.character, {}), "\n")
  local found, items = session_of[buffer]:request("complete", { text = text }), {}
  local range = { start = { line = at.line, character = at.character - #found.typed }, ["end"] = at }
  for rank, item in ipairs(found.items) do
    items[rank] = {
      label = item.text,
      kind = kinds[item.kind],
      detail = item.detail,
      -- The server has matched and ranked them.
      filterText = found.typed,
      sortText = ("%04d"):format(rank),
      textEdit = { range = range, newText = item.text },
    }
  end
  return { isIncomplete = true, items = items }
end

local answers = {
  ["textDocument/completion"] = complete,
  initialize = function()
    return { capabilities = { positionEncoding = "utf-8", completionProvider = { triggerCharacters = { "/", "@" } } } }
  end,
}

---@param dispatchers vim.lsp.rpc.Dispatchers
---@return vim.lsp.rpc.PublicClient
local function start(dispatchers)
  local closing, count = false, 0
  local function terminate()
    closing = true
    dispatchers.on_exit(0, 0)
  end
  return {
    request = function(method, params, reply, on_replied)
      count = count + 1
      local id = count
      vim.schedule(function()
        task.run(function()
          local ok, result = pcall(answers[method], params)
          if on_replied then
            on_replied(id)
          end
          reply(nil, ok and result or nil)
        end)
      end)
      return true, id
    end,
    notify = function(method)
      if method == "exit" then
        terminate()
      end
      return true
    end,
    is_closing = function()
      return closing
    end,
    terminate = terminate,
  }
end

---@param buffer integer
---@param session pitree.Session
function M.attach(buffer, session)
  session_of[buffer] = session
  vim.lsp.start({ name = "pitree-prompt", cmd = start }, { bufnr = buffer })
end

return M
