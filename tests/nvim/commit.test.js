// From review to commit in Neovim: comments, hunks from a comparison, one undo, and the commit.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { withHistory } from "../support/repository.js";
import { numbered, project, write } from "./project.js";

for (const engine of ["builtin", "pi"]) {
  test(`${engine}: a turn is reviewed, two hunks are objected to in one prompt, and the result is committed`, async (t) => {
    const options = { engine, approvals: false };
    const { box, model, nvim: first, turn } = await project(t, { "a.py": numbered() }, { options });
    const git = await withHistory(box);
    await turn("Spell them out", { calls: [write("a.py", numbered({ 1: "one", 4: "for", 7: "sevn" }))] });
    await first.do("<C-w>h", "line 7", "sevn");
    await first.do("]h\\k\\cfour, please<CR>]h\\ctypo<CR>", "▌ four, please", "▌ typo", "2 comments");
    await first.do("\\c: seven<CR>ggOtop<Esc>", /sevn.*\n▌ typo: seven/);
    await first.picture("nvim-comments");

    const nvim = await first.restart(":w<CR>", { args: ["a.py"], options });
    await nvim.do(":PiTree<CR>", "▌ four, please", "2 comments");
    model.reply({ calls: [write("a.py", `top\n${numbered({ 1: "one", 4: "four", 7: "seven" })}`)] }, "Mended.");
    await nvim.do("i<C-s><C-s><Esc>", "◆   pi Mended.", "<CR> send");
    assert.match(model.sent(), /four, please[^]*-line 4[^]*\+for[^]*typo: seven[^]*\+sevn/);
    await nvim.seeNo(/▌ |is empty/);
    await nvim.do("<C-w>hgg]h\\k\\k\\C", "Spell them out", "# a.py  +3 -3");
    await nvim.picture("nvim-commit");
    fs.chmodSync(box.write(".git/hooks/pre-commit", "#!/bin/sh\necho lint says no; exit 1\n"), 0o755);
    await nvim.do("A well<Esc>:w<CR>", "lint says no");
    fs.rmSync(`${box.project}/.git/hooks/pre-commit`);
    await nvim.do("q\\C", "Spell them out well");
    await nvim.do(":wq<CR>", "Committed 1 file");
    assert.equal(await git("show", "HEAD:a.py"), numbered({ 1: "one", 4: "four", 7: "seven" }));
    assert.equal(await git("log", "-1", "--format=%s"), "Spell them out well\n");
    await nvim.at(/./, "python");
  });
}

test("diffs have the keys of a review, and a comparison gives one hunk at a time", async (t) => {
  const { model, nvim, turn, has } = await project(t, { "a.py": numbered(), "b.py": "b = 1\n" });
  await turn("way A", { calls: [write("a.py", numbered({ 1: "a1", 4: "a4", 7: "a7" })), write("b.py", "b = 2\n")] });
  await nvim.go("▾ way A");
  await nvim.do("\\l", "M b.py");
  await nvim.do("gd", /line 1.*a1/);
  await nvim.do("]h\\k\\u\\cwhy<CR>", /a7 +▌ why/);
  await has({ "a.py": numbered({ 1: "a1", 7: "a7" }) });
  await nvim.do("\\k", /b = 1.*b = 2/);
  await nvim.do("\\k", "Nothing to review.");
  await nvim.do("u", "Put back 1 change");
  await nvim.do("q:PiTree send<CR>", "Address my comments: 1");
  await nvim.see("◆   pi Done.");
  assert.match(model.sent(), /why[^]*\+a7/);

  await nvim.go(" way A  ");
  await nvim.do("<CR>", "1 Conversation and files", "4 Both, and summarise");
  await nvim.do("1", "Restored");
  await turn("way B", { calls: [write("a.py", numbered({ 1: "b1", 7: "b7" }))] });
  await nvim.do(":PiTree compare<CR>", "M a.py");
  await nvim.do("j", /a1.*b1/);
  await nvim.type("<CR>do");
  await has({ "a.py": numbered({ 1: "a1", 7: "b7" }) });
  await nvim.type("<C-w>h5Gdp");
  await has({ "a.py": numbered({ 1: "a1", 4: "a4", 7: "b7" }) });
  await nvim.type("uu");
  await has({ "a.py": numbered({ 1: "b1", 7: "b7" }) });
  await nvim.type("<C-r>");
  await has({ "a.py": numbered({ 1: "a1", 7: "b7" }) });
});

test("the tree undoes and commits turns, and no stray key there changes or closes anything", async (t) => {
  const { box, nvim, turn, has } = await project(t, { "a.py": "0\n", "b.py": "0\n" });
  const git = await withHistory(box);
  await turn("one", { calls: [write("a.py", "1\n"), write("b.py", "1\n")] });
  await turn("two", { calls: [write("c.py", "2\n")] });
  await nvim.do("<C-w>h\\A", "also changed what is not on screen", "b.py");
  await nvim.do("2", "Kept 1 change in a.py");
  await nvim.go(" two  ");
  await nvim.do("<Esc><Esc>x", "Leave this out");
  await nvim.do("<CR>quu", '"one": Reverted');
  await has({ "a.py": "0\n", "c.py": null });
  await nvim.type("<C-r><C-r>");
  await has({ "a.py": "1\n", "c.py": "2\n" });
  await nvim.seeNo("omitted");
  await nvim.go(" one  ");
  await nvim.do("VjC", "- two", "# c.py");
  await nvim.do(":w<CR>", "Committed 3 files");
  assert.equal(await git("status", "--porcelain"), "");
  await nvim.do("g?", /Write a prompt.*\n(.*\n){10}.*Close.*\n[^a-z\n]*│ +│/);
});

test("a key has one meaning in all views", async (t) => {
  const { nvim } = await project(t, { "a.py": "" }, { panel: false });
  // The picker is a line of text, whose keys are Pi's.
  const { picker, ...views } = await nvim.lua("return require('pitree.actions').views");
  const alike = { steer: "write", take: "apply", group: "turns", toggle: "fold" };
  const meanings = Map.groupBy(
    Object.values(views).flatMap((view) => view.flatMap(([name, keys]) => keys.split(" ").map((key) => [key, name]))),
    ([key]) => key.replace(/^[ix]:/, ""),
  );
  const several = [...meanings].filter(
    ([, all]) => new Set(all.map(([, it]) => alike[it] ?? it.split("_")[0])).size > 1,
  );
  assert(picker.length > 0);
  assert.deepEqual(several.map(([key]) => key).sort(), ["<CR>", "<Esc>", "<Tab>"]);
});
