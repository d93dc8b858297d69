// Runs through a restart or a crash of Neovim, in a second Neovim, and in the background.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { heldCommand } from "../support/commands.js";
import { Neovim } from "../support/neovim.js";
import { isAlive, until } from "../support/sandbox.js";
import { bash, setUp } from "./setup.js";

for (const engine of ["builtin", "pi"]) {
  test(`${engine}: a crash during a question and a restart during a command lose nothing`, async (t) => {
    const settings = { options: { engine } };
    const { box, model, ...first } = await setUp(t, { prepare: (box) => box.installPi(), ...settings });
    const command = heldCommand(box, "touch made");
    model.reply({ text: "Let me see.", ...command.reply });
    await first.nvim.go("◆");
    await first.nvim.do("igo<C-s>half a thought", "Waiting for you");
    await first.nvim.hasDraft("half a thought");
    await first.nvim.drawn();
    first.nvim.child.kill("SIGKILL");
    await until(async () => (await box.run("outlived")).stdout);

    let nvim = await Neovim.start(box, settings);
    await nvim.see("A run is still going on here");
    await nvim.type(":PiTree<CR>");
    await nvim.hasDraft("half a thought");
    await nvim.decide("Run this command?", 1);
    await nvim.see("    started");
    nvim = await nvim.restart("", settings, "l");
    await nvim.do(":PiTree<CR>", "    started", "Let me see.");
    await nvim.picture("nvim-outlived");
    command.release();
    await nvim.see("◆   pi Done.", "1 change to review");
    await nvim.hasDraft("half a thought");
    await nvim.quit();
    await until(async () => !(await box.processes()).length);
  });
}

test("quitting asks, and staying keeps the windows; a file that had unsaved text is not edited unasked", async (t) => {
  const { box, model, nvim } = await setUp(t);
  const before = box.read("limiter.py");
  const release = model.hold({ text: "Going on", calls: [["write", { path: "limiter.py", content: "new" }]] });
  await nvim.type("Ounsaved<Esc>");
  await nvim.go("◆");
  await nvim.do("igo<C-s>typed<Esc>", "Going on");
  const windows = () => nvim.lua("return vim.fn.winnr('$')");
  const count = await windows();
  for (const [keys, answer] of [
    [":qa!", "<CR>"],
    ["<C-w>t:let w:mine = 1<CR>:wqa", "t"],
    [":qa!", "<C-c>"],
  ]) {
    await nvim.do(`${keys}<CR>`, "“Rate limiting” is still running.", "(S)top, (L)eave running, S[t]ay");
    await nvim.type(answer);
    await nvim.seeNo("(S)top");
    await nvim.see("Some files are still unsaved");
    await nvim.until(async () => (await windows()) === count, "the same windows");
    await nvim.hasDraft("typed");
    await nvim.see("unsaved", "Going on");
  }
  assert.equal(await nvim.lua("return vim.w.mine"), 1);
  await nvim.do(":qa!<CR>", "is still running.");
  await nvim.type("l");
  await nvim.exited;
  release();
  await until(async () => (await box.run("status")).stdout.includes("had unsaved text"));
  assert.equal(box.read("limiter.py"), before);
});

test("a second Neovim sees and stops the run, quits unasked, and its saves stay the user's", async (t) => {
  const { box, model, nvim } = await setUp(t, { options: { approvals: false } });
  const command = heldCommand(box, "touch made");
  model.reply(command.reply, bash("sleep 600"));
  await nvim.go("◆");
  await nvim.do("igo<C-s><Esc>", "    started");

  let second = await Neovim.start(box, { args: ["mine.txt"] });
  await second.do("imine<Esc>:w<CR>", "written");
  await until(() => fs.globSync(`${box.home}/.local/share/pitree/checkpoints/steps/*/saves/*`).length);
  await second.do(":PiTree<CR>", "    started");
  second = await second.restart();
  command.release();
  await second.do(":PiTree<CR>", /● \d+ s +`?bash sleep 600/);
  await second.type(":PiTree stop<CR>");
  await nvim.see("✗ bash sleep 600");
  await nvim.do(":PiTree undo<CR>", "Undid 1 change");
  assert.deepEqual([box.read("mine.txt"), fs.existsSync(`${box.project}/made`)], ["mine\n", false]);
});

test("a command that holds a steering message up goes to the background, and is read and stopped", async (t) => {
  const { box, model, nvim } = await setUp(t, { options: { approvals: false } });
  const command = heldCommand(box);
  model.reply(command.reply, "Steered.");
  await nvim.go("◆");
  await nvim.do("iserve<C-s>", "    started");
  await nvim.do("and now<C-s>", "Your message waits for this.  ^b background");
  await nvim.picture("nvim-held-up");
  await nvim.do("<C-b><Esc>", "◆   pi Steered.", "1 job");
  await nvim.do(":PiTree jobs<CR>", "1 Read its output");
  await nvim.type("1");
  await nvim.at("started", "pitree-sheet");
  await nvim.do("q:PiTree jobs<CR>", "2 Stop it");
  await nvim.type("2");
  const pid = await command.started();
  await until(() => !isAlive(pid));
  await nvim.seeNo("1 job");
});

test("the list says what has failed, and a session of terminal Pi is offered", async (t) => {
  const { box, model, nvim } = await setUp(t, { prepare: (box) => box.installPi(), options: { engine: "builtin" } });
  model.reply({ status: 401 });
  await nvim.go("◆");
  await nvim.do("igo<C-s><Esc>", "Scripted failure");
  await box.exec("pi", ["-p", "from the terminal"]);
  await nvim.see("A session has begun outside this editor");
  await nvim.do(":PiTree resume<CR>", "failed Rate limiting", "from the terminal");
});
