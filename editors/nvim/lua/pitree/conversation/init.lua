--- The conversation window: the active branch as it streams, or a preview of the branch that ends at the tree's cursor.
local actions = require("pitree.actions")
local live = require("pitree.conversation.live")
local panes = require("pitree.ui.pane")
local questions = require("pitree.sessions.questions")
local sessions = require("pitree.sessions.session")
local task = require("pitree.task")
local ui = require("pitree.ui")

local M = {}

local PAGE, PREVIEW_PAGE = 60, 12

---@class pitree.Line: pitree.DrawnLine
---@field heading boolean?
---@field id string? The entry that it belongs to.
---@field part pitree.Part?
---@field key string? Names the part's fold.

local pane = panes.none()
---@type pitree.Session
local session
--- With the search that has led to it.
---@type string?, string?
local previewed, query
---@type { entries: pitree.Passage[], offset: integer, previewed: string?, match: string? }
local page
--- What is on screen, and how much of it is recorded.
---@type pitree.Line[], integer
local drawn, recorded_lines = {}, 0
--- Folds that the user changed; "*" stands for all.
---@type table<string, boolean>
local folds = {}
--- The first entry to show, once the user has asked for earlier ones or is reading.
---@type integer?
local first_entry

local signs = { ["+"] = "PiTreeAdded", ["-"] = "PiTreeRemoved" }

---@param lines pitree.Line[]
---@param passage { id: string?, status: string? }
---@param part pitree.Part
---@param key string
local function add_part(lines, passage, part, key)
  local function add(line)
    line.id, line.part, line.key = passage.id, part, part.title and key
    table.insert(lines, line)
  end
  local folded = part.title and vim.F.if_nil(folds[key], folds["*"], part.folded)
  local above = lines[#lines]
  local follows_closed_fold = part.title and above and above.key and above[2]
  if above and not above.heading and not follows_closed_fold then
    add({})
  end
  if part.title then
    local group = passage.status and part.kind == "tool" and "PiTreeFailed" or "PiTreeDim"
    -- As code, so that a file's name is not read as Markdown.
    add({ { folded and "▸ " or "▾ ", "PiTreeKey" }, { "`" .. part.title:gsub("`", "'") .. "`", group } })
  end
  local in_diff = false
  for _, text in ipairs(folded and {} or vim.split(part.markdown, "\n")) do
    local ticks, language = text:match("^(```+)(.*)")
    in_diff = ticks and language == "diff" or not ticks and in_diff
    local group = part.kind == "error" and "PiTreeFailed" or part.kind == "thinking" and "PiTreeDim" or nil
    add({ { text, group }, fill = in_diff and signs[text:sub(1, 1)] or nil })
  end
end

---@param lines pitree.Line[]
---@param passage pitree.Passage
local function add_passage(lines, passage)
  local hidden = passage.context ~= "summarized" and passage.context
  if passage.heading or passage.label or hidden then
    lines[#lines + 1] = #lines > 0 and { id = passage.id } or nil
    table.insert(lines, {
      {
        passage.heading and "▌" .. passage.heading .. " " or "",
        passage.heading == "Pi" and "PiTreeAssistant" or "PiTreeUser",
      },
      { passage.label and ("‹%s› "):format(passage.label) or "", "PiTreeLabel" },
      { hidden and ("(%s in the context)"):format(hidden) or "", "PiTreeDim" },
      id = passage.id,
      heading = true,
    })
  end
  for at, part in ipairs(passage.parts) do
    add_part(lines, passage, part, ("%s:%d"):format(passage.id, at))
  end
end

--- Writes only from the first line that differs, so that the reader's place holds.
---@param lines pitree.Line[]
---@param same integer How many lines are known to be unchanged.
local function draw_changed_lines(lines, same)
  while
    lines[same + 1] and vim.deep_equal({ unpack(lines[same + 1]) }, drawn[same + 1] and { unpack(drawn[same + 1]) })
  do
    same = same + 1
  end
  ui.draw(pane.buffer, same, -1, vim.list_slice(lines, same + 1))
  drawn = lines
  local title = page.previewed and { "Preview", "PiTreePosition" } or { "Conversation", "PiTreeTitle" }
  ui.winbar(pane.window, { title }, page.previewed and "not the position" or session.info.status)
end

---@param lines pitree.Line[]
local function add_stream(lines)
  local stream, last = session.so_far, page.entries[#page.entries]
  if not stream or stream.text .. stream.thinking == "" or page.previewed then
    return
  end
  local parts = {}
  for _, kind in ipairs({ "thinking", "text" }) do
    local title = kind == "thinking" and "Thinking" or nil
    local part =
      { kind = kind, title = title, markdown = vim.trim(stream[kind]):gsub("\r", ""), folded = stream.text ~= "" }
    parts[#parts + 1] = stream[kind] ~= "" and part or nil
  end
  local goes_on = last and (last.kind == "assistant" or last.kind == "toolResult")
  add_passage(
    lines,
    { id = "", time = "", kind = "assistant", heading = not goes_on and "Pi" or nil, parts = parts, markdown = "" }
  )
end

--- What is not recorded: the answer as it streams, commands, waiting messages, and the run's question.
---@param lines pitree.Line[]
local function add_live(lines)
  add_stream(lines)
  vim.list_extend(lines, page.previewed and {} or live.lines(session))
  local question = session:question()
  if question then
    local key = actions.hint("conversation", { "answer" })
    table.insert(lines, {})
    vim.list_extend(lines, questions.lines(question, key ~= "" and key or ":PiTree answer"))
  end
end

---@return boolean
local function at_end()
  return vim.api.nvim_win_get_cursor(pane.window)[1] >= #drawn
    or not pane:has_focus() and vim.fn.line("w$", pane.window) >= #drawn - 1
end

--- Shows the end, but never past the start of a previewed entry.
local function scroll_to_end()
  vim.api.nvim_win_call(pane.window, function()
    -- Fences take no room once they are parsed.
    local parser = vim.treesitter.highlighter.active[pane.buffer] and vim.treesitter.get_parser(pane.buffer, "markdown")
    if parser then
      parser:parse({ math.max(0, #drawn - vim.o.lines), #drawn })
    end
    vim.cmd("normal! G$zb")
    -- `zb` can leave the end of a wrapped line out of sight.
    local top = vim.fn.line("w0")
    while top < #drawn and vim.api.nvim_win_text_height(0, { start_row = top - 1 }).all > vim.fn.winheight(0) do
      top = top + 1
      vim.fn.winrestview({ topline = top, skipcol = 0 })
    end
    for at, line in ipairs(page.previewed and drawn or {}) do
      if line.id == page.previewed and line[1] then
        if at < vim.fn.line("w0") then
          vim.fn.winrestview({ lnum = at, col = 0, topline = at, skipcol = 0 })
        end
        return ui.show_match(pane.window, page.match, at)
      end
    end
    ui.show_match(pane.window, nil, 1)
  end)
end

local function draw()
  local lines = {}
  if page.offset > 0 then
    lines[1] = {
      {
        ("↑ %d earlier entries  %s"):format(
          page.offset,
          actions.hint("conversation", { "toggle" }):gsub("toggle", "loads")
        ),
        "PiTreeDim",
      },
    }
  end
  for _, passage in ipairs(page.entries) do
    add_passage(lines, passage)
  end
  if session.info.blocked and not session.info.leafId then
    add_part(lines, {}, { kind = "error", markdown = session.info.blocked, folded = false }, "")
  end
  recorded_lines = #lines
  add_live(lines)
  draw_changed_lines(lines, 0)
end

local draw_stream = task.coalesced(function()
  if pane:is_open() then
    local follow, lines = not page.previewed and at_end(), vim.list_slice(drawn, 1, recorded_lines)
    add_live(lines)
    draw_changed_lines(lines, recorded_lines)
    if follow then
      scroll_to_end()
    end
    task.sleep(30)
  end
end)

local refresh = task.coalesced(function()
  if not pane:is_open() then
    return
  end
  local asked, leaf = session, previewed
  local follow = leaf ~= page.previewed or at_end()
  local offset = leaf == page.previewed and (first_entry or not follow and page.offset)
    or -(leaf and PREVIEW_PAGE or PAGE)
  local function fetch(from)
    return asked:request("transcript", { leafId = leaf, turn = leaf ~= nil, query = query, offset = from })
  end
  local fresh = fetch(offset)
  if offset > 0 and #fresh.entries == 0 then
    fresh, first_entry = fetch(-PAGE), nil
  end
  local own = leaf and vim.iter(fresh.entries):find(function(passage)
    return passage.id == leaf
  end)
  if leaf and not own then
    own = { id = leaf, parts = { { kind = "text", markdown = asked:request("entry", { entryId = leaf }).markdown } } }
    table.insert(fresh.entries, own)
  end
  if pane:is_open() and asked == session and leaf == previewed then
    local grown, count = leaf == page.previewed and fresh.offset < page.offset, #drawn
    for _, part in ipairs(own and own.parts or {}) do
      part.folded = part.kind == "thinking" and not (fresh.match and part.markdown:find(fresh.match, 1, true))
    end
    follow = follow or fresh.match ~= page.match
    page, fresh.previewed = fresh, leaf
    draw()
    if grown and first_entry then
      vim.api.nvim_win_set_cursor(pane.window, { math.max(1, #drawn - count + 1), 0 })
    elseif follow then
      scroll_to_end()
    end
  end
end)

--- Shows the branch that ends at `id`, or for a prompt at the end of its turn, or with nil the active one.
---@param id string?
---@param search string?
function M.preview(id, search)
  search = id and search
  if id ~= previewed or search ~= query then
    previewed, query, first_entry = id, search, nil
    refresh()
  end
end

---@return pitree.Line
local function line_at_cursor()
  return drawn[vim.fn.line(".")] or {}
end

---@return string?
function M.entry()
  return line_at_cursor().id
end

--- The path under the cursor, or else the file of the tool there, with a line.
---@return string, integer
function M.file()
  local name, part = vim.fn.expand("<cfile>"), line_at_cursor().part
  local path = vim.fs.normalize(name, { expand_env = false })
  path = vim.fn.isabsolutepath(path) == 1 and path or vim.fs.joinpath(session.root, path)
  if part and part.path and (part.path == path or vim.fn.filereadable(path) == 0) then
    return part.path, part.line or 1
  elseif vim.fn.filereadable(path) == 0 then
    task.fail("There is no file under the cursor.")
  end
  return path, tonumber(vim.api.nvim_get_current_line():match(vim.pesc(name) .. ":(%d+)")) or 1
end

--- Draws after a change of folds. The cursor stays with its text, or goes to the fold that now hides that.
local function refold()
  local function start_of(line)
    for at, other in ipairs(drawn) do
      if other.id == line.id and (other.part == line.part or not line.part) and (other[1] or not line.part) then
        return at
      end
    end
    return 1
  end
  local line, cursor, above = line_at_cursor(), vim.fn.line("."), vim.fn.line(".") - vim.fn.line("w0")
  local was_at_end, inside = cursor >= #drawn and not line.key, math.max(0, cursor - start_of(line))
  draw()
  local to = start_of(line)
  to = (drawn[to + inside] or {}).part == line.part and to + inside or to
  if was_at_end then
    vim.cmd("normal! G$zb")
  else
    vim.fn.winrestview({ lnum = to, topline = math.max(1, to - above), skipcol = 0 })
  end
end

local function toggle()
  local line = line_at_cursor()
  if page.offset > 0 and vim.fn.line(".") == 1 then
    first_entry = math.max(0, page.offset - 2 * PAGE)
    refresh()
  elseif line.key then
    folds[line.key] = not vim.F.if_nil(folds[line.key], folds["*"], line.part.folded)
    refold()
  end
end

---@param into pitree.Pane
---@param panel table<string, function> The actions that concern the other windows.
function M.attach(into, panel)
  pane, drawn = into, {}
  ui.as_markdown(pane.buffer)
  ui.set_options(pane.window, { wrap = true, linebreak = true, breakindent = true, smoothscroll = true, scrolloff = 0 })
  ui.set_options(pane.window, { conceallevel = 2, concealcursor = "nc", foldcolumn = "1" })
  local function fold_all(folded)
    return function()
      folds = { ["*"] = folded }
      refold()
    end
  end
  local own = { toggle = toggle, fold_all = fold_all(true), unfold_all = fold_all(false) }
  pane:bind("conversation", vim.tbl_extend("error", panel, own))
end

---@param shown pitree.Session
function M.show(shown)
  session, previewed, query, first_entry, folds, page = shown, nil, nil, nil, {}, { entries = {}, offset = 0 }
  draw()
  -- A running session has lines already, and only a reader who is at the end is kept there.
  scroll_to_end()
  refresh()
end

sessions.listen(function(changed, event)
  if not pane:is_open() or changed ~= session then
    return
  elseif event.changed and event.changed.transcript or event.type == "settled" then
    refresh()
  elseif event.delta or event.changed or event.type == "live" or event.type == "retry" then
    draw_stream()
  elseif event.type == "disconnected" then
    draw()
  end
end)

return M
