// Typed text is never lost.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import fs from "node:fs";
import { test } from "node:test";
import { serverWithLateSaves } from "../support/late-saves.js";
import { Neovim } from "../support/neovim.js";
import { messagesOf, text } from "../support/stories.js";
import { filesWith, setUp } from "./setup.js";

const draftFile = (box) =>
  `${box.home}/.local/state/nvim/pitree/${createHash("sha256").update(box.project).digest("hex")}.json`;

test("a draft survives a selection, an error, a crash and quitting", async (t) => {
  const { box, model, file, nvim } = await setUp(t, {
    prepare: (box) => box.settings({ branchSummary: { skipPrompt: true } }),
  });
  await nvim.go("◆");
  await nvim.do("imy draft<CR>second line<Esc>", "second line");
  await nvim.go("Try the fixed window");
  await nvim.do("<CR>", "1 set aside");
  await nvim.at(/^Try the fixed window$/, "pitree-prompt");
  await nvim.do("<CR>", "◆   pi Done.");
  await nvim.hasDraft("");
  await nvim.type("gs");
  await nvim.hasDraft("my draft\nsecond line");

  fs.renameSync(`${box.agent}/models.json`, `${box.agent}/away`);
  await nvim.do("<CR>", /pitree: This session uses mock\/small/);
  await nvim.hasDraft("my draft\nsecond line");
  fs.renameSync(`${box.agent}/away`, `${box.agent}/models.json`);

  model.hold({ text: "half an answer" });
  await nvim.do("<CR>", "half an answer");
  process.kill(await nvim.serverPid(), "SIGKILL");
  await nvim.see("The server stopped (signal 9). Restarting it.", "◆   my draft");
  assert.equal((await nvim.lua("return vim.fn.execute('messages')")).match(/server/g).length, 1);
  await nvim.do("igo on<C-s><Esc>", /▾ go on *\n.*◆ {3}pi Done./);
  const lastTwo = messagesOf(file, "user").slice(-2);
  assert.deepEqual(
    lastTwo.map((it) => it.content),
    [[text("my draft\nsecond line")], [text("go on")]],
  );

  await nvim.quit("ikept for later<Esc>:qa<CR>");
  const next = await Neovim.start(box);
  await next.type(":PiTree<CR>");
  await next.hasDraft("kept for later");
});

test("Neovims on one project keep each other's drafts", async (t) => {
  const { box, nvim } = await setUp(t);
  const [second, idle] = [await Neovim.start(box), await Neovim.start(box)];
  for (const it of [nvim, second, idle]) await it.go("◆");
  await nvim.do("ifirst draft<Esc>", "first draft");
  await second.do("isecond draft<Esc>", "second draft");
  for (const it of [nvim, second, idle]) await it.type(":qa<CR>").then(() => it.exited);

  const next = await Neovim.start(box);
  await next.go("◆");
  await next.hasDraft("second draft");
  await next.see("1 set aside");
  await next.do("i<C-s>", "▾ second draft", "◆   pi Done.");
  await next.type("<Esc>gs");
  await next.hasDraft("first draft");
  await next.quit(":qa<CR>");

  const last = await Neovim.start(box);
  await last.do(":PiTree<CR>", "first draft");
  await last.hasDraft("first draft");
  assert.doesNotMatch(last.screen(), /set aside/, "what was sent does not come back");
});

test("a queued prompt is counted, and comes back after a stop or quitting", async (t) => {
  const { box, model, nvim } = await setUp(t);
  model.hold({ text: "Going on" });
  await nvim.go("◆");
  await nvim.do("ifirst<C-s>", "Going on");
  await nvim.do("second<C-s>", "1 queued");
  await nvim.type("<C-c>");
  await nvim.hasDraft("second");
  await nvim.seeNo("queued");

  model.hold({ text: "Still going" });
  await nvim.do("<Esc><CR>", "Still going");
  await nvim.do("ithird<C-s>", "1 queued");
  await nvim.do("<Esc>:qa<CR>", "is still running");
  await nvim.type("s");
  await nvim.exited;
  const next = await Neovim.start(box);
  await next.do(":PiTree<CR>", "third");
  await next.hasDraft("third");
  await next.seeNo("set aside");
});

test("a message that is taken back before its save is answered comes back once", async (t) => {
  let server;
  const prepare = (box) => (server = serverWithLateSaves(box));
  const { model, nvim } = await setUp(t, { prepare, options: { cmd: ["late-pitree"] } });
  model.hold({ text: "Going on" });
  await nvim.go("◆");
  await nvim.do("ifirst<C-s>", "Going on");
  const answerSaves = server.hold();
  await nvim.do("go left<C-s>", "1 queued");
  await nvim.type("<M-Up>");
  await nvim.seeNo("queued");
  answerSaves();
  await nvim.hasDraft("go left");
  await nvim.do("wards<C-s>", "1 queued");
  await nvim.type("<M-Up>");
  await nvim.hasDraft("go leftwards");
  await nvim.seeNo("set aside");
});

test("the stop key works when Neovim is busy", async (t) => {
  const { box, model, nvim } = await setUp(t);
  model.hold({ text: "Going on" });
  await nvim.go("◆");
  await nvim.do("ifirst<C-s><Esc>", "Going on");
  // Neovim takes the key for an interrupt only at times. At others it keeps it until the work has ended.
  const work = "call writefile([], 'busy') | while filereadable('busy') | endwhile";
  await nvim.call("nvim_command", `autocmd SafeState * ++once ${work}`);
  await nvim.until(() => fs.existsSync(`${box.project}/busy`), "Neovim to be busy");
  await nvim.type("<C-c>");
  box.remove(`${box.project}/busy`);
  await nvim.see("◆   pi ■ Going on");
});

test("the last release's draft file is taken over whole", async (t) => {
  const prepare = (box) => box.write(draftFile(box), ["older\ndraft", "newer 🌲"]);
  const { box, nvim } = await setUp(t, { prepare });
  await nvim.do(":PiTree<CR>", "1 set aside");
  await nvim.hasDraft("newer 🌲");
  await nvim.type("<C-w>bgs");
  await nvim.hasDraft("older\ndraft");
  assert.equal(fs.existsSync(draftFile(box)), false);
});

test("text that the server never took comes back, after a crash and after quitting", async (t) => {
  const { box, model, nvim } = await setUp(t);
  await nvim.go("◆");
  const pid = await nvim.serverPid();
  process.kill(pid, "SIGSTOP");
  await nvim.do("isent to a hung server<C-s>typed after it", "typed after it");
  process.kill(pid, "SIGKILL");
  await nvim.see("Restarting it.", "1 set aside");
  await nvim.hasDraft("typed after it");
  await nvim.until(() => filesWith(box, "typed after it").length > 0, "the draft on disk");

  process.kill(await nvim.serverPid(), "SIGKILL");
  await nvim.see("Run :PiTree restart.");
  const next = await nvim.restart(", and with no server");
  await next.type(":PiTree<CR>");
  await next.see("2 set aside");
  await next.hasDraft("typed after it, and with no server");
  await next.until(() => filesWith(box, "sent to a hung server").length > 0, "the unsent prompt on disk");
  assert.equal(model.requests.length, 0);
});

test("an inline prompt, a label and a replacement that are half typed outlive Neovim", async (t) => {
  const { box, nvim } = await setUp(t);
  const hangUp = async (it, typed) => {
    await it.until(() => filesWith(box, typed).length > 0, `${typed} on disk`);
    it.child.kill("SIGHUP");
    await it.exited;
    return Neovim.start(box);
  };
  await nvim.do(":PiTree continue<CR>half a question", "Ask Pi: half a question");
  const second = await hangUp(nvim, "half a question");
  await second.go("Tell clients when");
  await second.hasDraft("half a question");

  await second.do("Lhalf a label", "Label: half a label");
  const third = await hangUp(second, "half a label");
  await third.go("Tell clients when");
  await third.do("L!<CR>", "[half a label!] Tell");

  await third.do("r", "What the model sees instead");
  const fourth = await third.restart("cchalf a replacement");
  await fourth.go("Tell clients when");
  await fourth.type("r");
  await fourth.at(/^half a replacement$/, "pitree-edit");
  await fourth.do(":q!<CR>");
  await fourth.until(() => filesWith(box, "half a replacement").length === 0, "a cancelled text to go");
});

test("a label lands in its own session when another is shown meanwhile", async (t) => {
  const { box, file, nvim } = await setUp(t);
  await nvim.go("Tell clients when");
  await nvim.lua("vim.ui.input = function(_, done) _G.finish_input = done end");
  await nvim.do("L:PiTree new Other<CR>", "Nothing here yet");
  await nvim.lua("finish_input('late label')");
  await nvim.until(() => box.read(file).includes('"label":"late label"'), "the label");
  assert.equal((await nvim.info()).name, "Other");
});

test("a remedy is not offered to someone who has typed on", async (t) => {
  const { box, nvim } = await setUp(t);
  await nvim.go("◆");
  box.write("out.md", "mine");
  await nvim.do(":PiTree export out.md<CR>ione<CR>1<CR>", "already exists");
  await nvim.hasDraft("one\n1\n");
  assert.doesNotMatch(nvim.screen(), /2 Cancel/);
  assert.equal(box.read("out.md"), "mine");
});
