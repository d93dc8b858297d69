// The turn view and blame in Neovim, and views that keep their place.
import assert from "node:assert/strict";
import test from "node:test";
import { Story } from "../support/stories.js";
import { setUp } from "./setup.js";

const byEntries = { options: { view: "entries" } };

test("the tree starts by turns, folds and unfolds them, and previews a turn whole", async (t) => {
  const { nvim, model } = await setUp(t, { columns: 95 });
  await nvim.do(
    ":PiTree<CR>",
    /▸ .*Try the fix… 1f \+\d+ -0/,
    /▾ Tell clients when/,
    "edit app.py",
    /\w{3} \d+ \w{3} 20\d\d/,
  );
  await nvim.at("◆   pi A 429");
  await nvim.picture("nvim-turns");
  await nvim.go("Use a token");
  await nvim.see("Preview", "Changed 1 file", "limiter.py +18");
  await nvim.do("za", "≈ write limiter.py");
  await nvim.type("jj");
  await nvim.at("bash pytest");
  await nvim.type("t");
  await nvim.see("you Use a token");
  await nvim.at("bash pytest");
  await nvim.type("tza");
  await nvim.at(/▸ .*Use a token/);
  await nvim.do("e", "No summary");
  await nvim.do("1", /◆ .*Use a token|◆ .*pi The bucket/);

  model.reply("Fine.");
  await nvim.go("Use a token");
  await nvim.do("za", /◆ ▸ .*Use a token/);
  await nvim.do("iAnd now?<C-s>", "▾ And now?", "◆   pi Fine.");
});

test("a row above a hidden position previews, and the cursor keeps its entry through filters and folds", async (t) => {
  const { nvim } = await setUp(t, byEntries);
  await nvim.go("Requests over the limit now");
  await nvim.type("<C-o><C-o>");
  await nvim.see("user-only");
  await nvim.do("<C-o>", "labeled-only", "◇ ≈ [works]", "Preview");
  await nvim.type("<C-o><C-o>");
  await nvim.seeNo(/labeled-only|all ·/);
  await nvim.at("Requests over the limit now");
  await nvim.do("pGzR", "▾ ");
  await nvim.until(() => nvim.lua("return vim.fn.line('.') == vim.fn.line('$')"), "the cursor at the end");
});

test("a search shows the match, far down in an output too, and landing on it keeps the filter", async (t) => {
  const output = `${"hay\n".repeat(400)}the Needle is here\n${"hay\n".repeat(400)}`;
  const story = (box) =>
    new Story(box.project).talk("Look").tool("bash", { command: "cat" }, output).talk("Next", "Done");
  const prepare = (box) => (box.save(story(box)), box.settings({ treeFilterMode: "no-tools" }));
  const { nvim } = await setUp(t, { example: false, prepare });
  await nvim.do(":PiTree search needle<CR>", /│the Needle is here/);
  await nvim.type("<CR>");
  await nvim.at("bash cat");
  await nvim.see("no-tools");
  await nvim.do("/needle<CR>", "◇", "the Needle is here");
});

test("blame leads from a line to its turn; only continuing changes the session in use", async (t) => {
  const { nvim } = await setUp(t, { prepare: (box) => box.save(new Story(box.project).talk("Another matter", "Yes")) });
  await nvim.do(":PiTree resume story<CR>", "Another matter");
  await nvim.do("q/def allow<CR>:PiTree annotate<CR>", /Use a token bucket instead 20\d\d-\d\d-\d\d ┐/);
  await nvim.do("ggOimport something_of_mine<Esc>", /import something_of_mine +unknown/);
  await nvim.picture("nvim-blame");
  await nvim.do(":PiTree blame<CR>", "Unknown: no session");
  await nvim.do("/def allow<CR>:PiTree blame<CR>", "Written by", "Read the turn");
  await nvim.do("1", "Changed 1 file", "The bucket is in");
  await nvim.do("q:PiTree blame<CR>", "Read the turn");
  await nvim.do("2", "After", "limiter.py  +18");
  assert.equal((await nvim.info()).title, "Another matter");
  await nvim.do("q:PiTree annotate<CR>:PiTree blame<CR>", "Read the turn");
  await nvim.seeNo("┐\n");
  await nvim.do("3", "You are leaving a branch");
  await nvim.type("<Esc>");
  await nvim.seeNo("You are leaving a branch");
  assert.equal((await nvim.info()).title, "Another matter");
  await nvim.do(":PiTree blame<CR>", "Read the turn");
  await nvim.do("3", "You are leaving a branch");
  await nvim.do("1", /◆ .*The bucket is in/);
});
