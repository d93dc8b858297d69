--- What the keys of a review do, in a file's buffer and in a diff alike.
local code_window = require("pitree.ui.code_window")
local comments = require("pitree.review.comments")
local commit = require("pitree.review.commit")
local review = require("pitree.review")
local review_list = require("pitree.review.list")
local task = require("pitree.task")

---@type table<string, function>
return {
  next_hunk = task.with(review.step, false),
  previous_hunk = task.with(review.step, true),
  keep_hunk = function()
    review.decide_hunk(false, code_window.take_selection())
  end,
  undo_hunk = function()
    review.decide_hunk(true, code_window.take_selection())
  end,
  keep_file = task.with(review.decide_file, false),
  undo_file = task.with(review.decide_file, true),
  keep = task.with(review.decide_in_sight, false),
  undo = task.with(review.decide_in_sight, true),
  undo_last = task.with(review.go_back, "undo"),
  redo = task.with(review.go_back, "redo"),
  comment = function()
    comments.write(nil, code_window.take_selection())
  end,
  send = comments.send,
  commit = function()
    commit.start(review.session())
  end,
  review = function()
    review_list.open(review.session())
  end,
}
