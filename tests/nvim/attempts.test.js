// Attempts in Neovim: starting them, their window, and taking one.
import assert from "node:assert/strict";
import { test } from "node:test";
import { threeWays } from "../support/attempts.js";
import { setUp } from "./setup.js";

async function choose(nvim, shown, key) {
  await nvim.see(shown);
  await nvim.at(/^/, "pitree-menu");
  await nvim.type(key);
}

for (const engine of ["builtin", "pi"]) {
  test(`${engine}: three attempts run through an edit and a restart, and the one that passes is taken`, async (t) => {
    const settings = { options: { engine }, args: ["limiter.py"] };
    const { box, model, ...first } = await setUp(t, { prepare: (box) => box.installPi(), ...settings });
    const { prompts, check, release } = threeWays(model);
    let { nvim } = first;
    await nvim.type("Go# unsaved<Esc>");
    await nvim.go("◆");
    await nvim.type(`i/try ${prompts[0]}<C-s>`);
    for (const [start, key, line] of [
      ["Start 3 attempts", "4", prompts[1]],
      ["Start 2 attempts", "4", prompts[2]],
      ["Try 3 prompts", "5", check],
    ]) {
      await choose(nvim, start, key);
      await nvim.see(/(prompt|nothing):/);
      await nvim.type(`${line}<CR>`);
    }
    await choose(nvim, "Check: grep", "1");
    await nvim.see("1 Answering", "2 Answering", "3 Answering");
    await nvim.type("<Esc><C-w>tGo# by hand<Esc>:w<CR>");
    nvim = await nvim.restart("", settings, "l");
    await nvim.do(":PiTree<CR>", "3 attempts");
    await nvim.do(":PiTree attempts<CR>", "3 Answering");
    await nvim.do("G<C-c>", "3 stopped");
    release();
    await nvim.see("1 check failed", "2 passed", "1 file +1 −0", "I did With a lock.");
    await nvim.picture("nvim-attempts");
    await nvim.do("4Go", "q", "import threading");
    await nvim.do("qgd", "Before", "After", "M limiter.py  +1 -0");
    await nvim.do("qg+", "Restored 1 file", "2 passed · taken", "1 change to review");
    assert.match(box.read("limiter.py"), /^import threading\nimport time[^]*# unsaved\n *# by hand\n$/);
    await nvim.do("gh", "2 hidden");
    await nvim.seeNo("Attempts");
  });
}

test("a turn is tried again from the tree, Enter twice starts nothing, and an attempt is steered", async (t) => {
  const { model, nvim } = await setUp(t);
  const release = model.hold({ text: "Looking.", calls: [["read", { path: "app.py" }]] });
  await nvim.go("◆");
  await nvim.type("A");
  await choose(nvim, "again, from the files before it", "<CR>");
  await nvim.seeNo("Start 3");
  assert.equal(model.requests.length, 0);
  await nvim.type("A");
  await choose(nvim, "Start 3 attempts", "2");
  await nvim.see("How many times each?:");
  await nvim.type("1<CR>");
  await choose(nvim, "Start 1 attempt", "1");
  await nvim.see("1 Answering");
  await nvim.do("i", "Tell attempt 1:");
  await nvim.type("be brief<CR>");
  await nvim.see("#1 Answering · 1 queued");
  release();
  await nvim.see("#1 finished");
  await nvim.do("<CR>", "be brief");
});
