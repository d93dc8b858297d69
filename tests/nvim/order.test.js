// Keeping sessions in order.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { withWorktree } from "../support/repository.js";
import { messagesOf, six, Story } from "../support/stories.js";
import { setUp } from "./setup.js";

test("the picker pins, archives and deletes one session or several", async (t) => {
  const names = ["alpha", "beta", "gamma", "delta"];
  let files;
  const prepare = (box) => (files = names.map((name) => box.save(new Story(box.project).talk(`${name} task`))));
  const { box, nvim } = await setUp(t, { prepare, example: false });
  await nvim.do(":PiTree<CR>", "◆   delta task");
  await nvim.do(":PiTree resume<CR>alpha", "threaded · 1 ");
  await nvim.do("<C-f>", "pinned alpha task");
  await nvim.do("<C-u>", /pinned alpha task[^]*delta task[^]*gamma task/);
  await nvim.do("<Down><Down><C-t><C-t>", "2 marked", "✓ gamma", "✓ beta");
  await nvim.picture("nvim-picker-marks");
  await nvim.do("<C-a>", "Archived 2 sessions.", "threaded · 2 ");
  await nvim.do("<C-g>", "archived gamma task", "archived beta task");
  await nvim.do("<Up><C-t><C-t><C-d>", "Move 2 sessions to the trash?");
  await nvim.do("1", "Nothing found.");
  assert.deepEqual(files.map(fs.existsSync), [true, false, false, true]);

  await nvim.do("<Esc>:PiTree delete<CR>", "Move “delta task” to the trash?");
  await nvim.do("1", "◆   alpha task");
  assert.doesNotMatch(await nvim.lua("return vim.fn.execute('messages')"), /while open/);
  await nvim.do(":PiTree new<CR>", "Nothing here yet");
  await nvim.do("<Esc>:PiTree delete<CR>", "There is nothing to delete");
  assert.equal((await box.json("list")).total, 1);
});

test("a search reaches every hit and the repository, whose sessions go on in their own worktree", async (t) => {
  let there;
  const prepare = async (box) => {
    box.save(new Story(box.project).talk(...Array(205).fill("needle")));
    there = box.save(six(await withWorktree(box)));
  };
  const { nvim } = await setUp(t, { prepare });
  await nvim.do(":PiTree search needle<CR>", "the first 200");
  await nvim.do("<Down>".repeat(200), "this project · 205");
  await nvim.do("<Esc>:PiTree resume<CR>", "this project");
  await nvim.do("<Tab>three", "this repository · threaded · 1 ", "login · fix/login");
  await nvim.do("<CR>", "◆   pi six");
  await nvim.type("iseven<C-s>");
  await nvim.answer("2 Continue There", "2");
  await nvim.see("◆   pi Done.", "in login");
  assert.equal(messagesOf(there, "user").length, 4);
});

test("a branch is hidden, shown and left out of a copy; a compaction keeps from a turn; the model names it", async (t) => {
  const { box, model, nvim } = await setUp(t);
  await nvim.go("Try the fixed window");
  await nvim.do("gh", "1 hidden");
  await nvim.seeNo("Try the fixed window");
  await nvim.do("gH", "(hidden) [dead end] Try the fixed");
  await nvim.do(":PiTree clone_without_hidden<CR>", "This is a copy without");
  assert.doesNotMatch(box.read((await nvim.info()).path), /Try the fixed window/);

  await nvim.go("Tell clients when");
  await nvim.do("gC", /All\s.*from|from\s.*“Tell/, "4 Let another model");
  await nvim.picture("nvim-compact");
  await nvim.do("4", "mock/other");
  await nvim.do("other<CR>", "mock/other writes the summary");
  await nvim.do("1", "Compacted from");
  assert.deepEqual([model.requests[0].body.model, /when to retry/.test(model.sent())], ["other", false]);
  model.reply("Its new name");
  await nvim.do(":PiTree autoname<CR>", "The session is named “Its new name”.");
});
