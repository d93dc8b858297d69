--- Coroutines, so that a flow of requests and questions reads from top to bottom and never blocks the editor.
local M = {}

--- How many of the coalesced functions are at work. While none is, the views show the latest revision.
M.drawing = 0

--- Errors that the user already knows of.
local quiet = { cancelled = true, crashed = true }

---@param failure pitree.Error|string
---@return string?
function M.kind(failure)
  return type(failure) == "table" and failure.data and failure.data.kind or nil
end

---@param failure any
---@return string
function M.message(failure)
  return type(failure) == "table" and failure.message or tostring(failure)
end

---@param failure any A `pitree.Error` or a text.
function M.report(failure)
  if not quiet[M.kind(failure)] then
    require("pitree.ui.notices").notify(M.message(failure), "error")
  end
end

--- Starts `work`. What it raises is shown to the user.
---@param work function
---@param ... any
function M.run(work, ...)
  coroutine.wrap(function(...)
    local ok, failure = pcall(work, ...)
    if not ok then
      M.report(failure)
    end
  end)(...)
end

--- A function that calls `work` with these arguments.
---@param work function
---@return function
function M.with(work, ...)
  local arguments = { ... }
  return function()
    work(unpack(arguments))
  end
end

--- Waits for the first call of the function that `start` is given.
---@param start fun(done: fun(first: any, second: any))
---@return any, any
function M.await(start)
  local thread, called = coroutine.running(), false
  start(function(first, second)
    if not called then
      called = true
      vim.schedule(function()
        assert(coroutine.resume(thread, first, second))
      end)
    end
  end)
  return coroutine.yield()
end

---@param milliseconds integer
function M.sleep(milliseconds)
  M.await(function(done)
    vim.defer_fn(done, milliseconds)
  end)
end

--- Ends the flow with a message for the user.
---@param message string
---@param kind string?
---@return any
function M.fail(message, kind)
  local failure = { message = message, data = { kind = kind } }
  error(failure)
end

--- Ends the flow without a word, as when the user dismisses a question.
---@return any
function M.cancel()
  return M.fail("Cancelled.", "cancelled")
end

--- Holds Neovim, and so the keys that are typed meanwhile, until `work` has ended or the time is up.
--- Gives its result, or nil if it failed or is late.
---@param milliseconds integer
---@param work function
---@param ... any
---@return any
function M.block(milliseconds, work, ...)
  local ended, result = false, nil
  M.run(function(...)
    local ok, value = pcall(work, ...)
    ended, result = true, ok and value or nil
  end, ...)
  vim.wait(milliseconds, function()
    return ended
  end, 1)
  return result
end

--- A function that runs each work that it is given after those before it have ended, and gives its result.
---@return fun(work: function): any
function M.one_at_a_time()
  local busy, waiting = false, {}
  return function(work)
    if busy then
      M.await(function(done)
        table.insert(waiting, done)
      end)
    end
    busy = true
    local ok, result = pcall(work)
    local wake_next = table.remove(waiting, 1)
    busy = wake_next ~= nil
    if wake_next then
      wake_next()
    end
    if not ok then
      error(result, 0)
    end
    return result
  end
end

--- A function that starts `work`. However often it is called during a run, one more run follows.
---@param work function
---@return function
function M.coalesced(work)
  local running, again = false, false
  return function()
    again = true
    if running then
      return
    end
    running, M.drawing = true, M.drawing + 1
    M.run(function()
      while again do
        again = false
        local ok, failure = pcall(work)
        if not ok then
          M.report(failure)
        end
      end
      running, M.drawing = false, M.drawing - 1
    end)
  end
end

return M
