import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { Neovim } from "../support/neovim.js";
import { contextIn } from "../support/pi.js";
import { until } from "../support/sandbox.js";
import { entriesOf, line, six, Story, text, user, writeLarge } from "../support/stories.js";
import { setUp } from "./setup.js";

const byEntries = { options: { view: "entries" } };

test("the main job: open, go back, edit and resend, fork, compact", async (t) => {
  const { box, model, file, nvim } = await setUp(t);
  assert.equal(await nvim.lua("return package.loaded['pitree'] or package.loaded['pitree.sessions.workspace']"), null);
  const before = box.read(file);
  await nvim.do(":PiTree<CR>", "Rate limiting", "[works]", "Conversation");
  await nvim.at("◆");
  await nvim.picture("nvim");
  await nvim.go("Try the fixed window");
  await nvim.see("Preview", /▌You.*\n.*Try the fixed window/);
  await nvim.go("[dead end]");
  await nvim.picture("nvim-preview");
  assert.equal(box.read(file), before);

  await nvim.go("Try the fixed window");
  await nvim.do("<CR>", "Summarise it with instructions");
  await nvim.picture("nvim-leave");
  await nvim.do("1", "Files are not rolled back");
  await nvim.at(/^Try the fixed window$/, "pitree-prompt");
  const release = model.hold({ text: "Sliding it is." });
  await nvim.do("ccTry a sliding window<C-s>", "◆   Try a sliding window", "Sliding it is.", "Answering");
  release();
  await nvim.see("◆   pi Sliding it is.");
  assert.doesNotMatch(model.sent(), /token bucket instead/);
  const lastTwo = contextIn(box, file).messages.slice(-2);
  assert.deepEqual(
    lastTwo.map((it) => it.content),
    [[text("Try a sliding window")], [text("Sliding it is.")]],
  );

  await nvim.go("Keep the buckets in Redis");
  await nvim.do("F", "Forked into a new session");
  await nvim.at("That needs a server");
  await nvim.seeNo("dead end");
  const fork = (await nvim.lua("return require('pitree').info()")).path;
  assert.equal(entriesOf(fork)[0].parentSession, file);

  box.settings({ compaction: { keepRecentTokens: 10 } });
  model.otherwise = () => "All of it in short.";
  await nvim.do(":PiTree compact keep the numbers<CR>", /Compacting summarises \d+ items/);
  await nvim.do("<CR>", "Compacted from", "◆   compacted");
  assert.match(JSON.stringify(model.requests.map((it) => it.body)), /keep the numbers/);
});

test("leaving a branch with a summary and instructions; no question when nothing is left", async (t) => {
  const { model, nvim } = await setUp(t);
  await nvim.go("◆");
  await nvim.type("<CR>");
  await nvim.go("[options]");
  await nvim.do("<CR>", "leaving a branch");
  await nvim.do("3", "Instructions:");
  model.reply("Buckets were tried.");
  await nvim.do("dwell on Redis<CR>", /◆ +summary .*Buckets were tried/);
  assert.match(model.sent(), /dwell on Redis/);
});

test("the cursor stays where the user has taken it while a move was on its way", async (t) => {
  const { nvim } = await setUp(t);
  await nvim.go("◆");
  const server = await nvim.serverPid();
  process.kill(server, "SIGSTOP");
  await nvim.type("<CR>");
  await nvim.goAtOnce("[options]");
  process.kill(server, "SIGCONT");
  await nvim.see(/Preview/);
  await nvim.do("<CR>", "leaving a branch");
});

test("the cursor stays where the user has taken it while a jump waited behind another request", async (t) => {
  const { nvim } = await setUp(t);
  await nvim.go("◆");
  const server = await nvim.serverPid();
  process.kill(server, "SIGSTOP");
  await nvim.lua("require('pitree.tree').refresh()");
  await nvim.type("gp");
  await nvim.goAtOnce("[options]");
  process.kill(server, "SIGCONT");
  await nvim.see(/Preview/);
  await nvim.do("<CR>", "leaving a branch");
});

test("labels, filters, search, folds and yank", async (t) => {
  const { nvim } = await setUp(t, byEntries);
  await nvim.go("Try the fixed window");
  await nvim.do("Lfirst 100%{x}<CR>", "[first 100%{x}] you Try");
  await nvim.do("T", /\[first 100%\{x\} · .*\d\d:\d\d\]/);
  await nvim.do("Ty", "Yanked");
  assert.equal(await nvim.lua("return vim.fn.getreg('\"')"), "Try the fixed window");
  await nvim.do("<C-Left>", /▸\d+ \[first/);
  await nvim.seeNo("[dead end]");
  await nvim.do("<M-Right>", "[dead end]");
  await nvim.type("<C-Right>");
  await nvim.at("summary Limit requests");
  for (const filter of ["no-tools", "user-only", "labeled-only", "all"]) await nvim.do("<C-o>", `${filter} · `);
  await nvim.go("thinking ");
  await nvim.see("thinking_level_change");
  await nvim.do("<C-o>/redis", /\/redis · \d\/\d/);
  await nvim.seeNo("[dead end]");
  await nvim.do("<CR><Esc>", "13/22");
  await nvim.do("g?", "Fork here into a new session");
  await nvim.picture("nvim-keys");
  await nvim.type("q");
  await nvim.seeNo("Fork here into a new session");
  await nvim.at(/[●○◆] /);
  await nvim.type("q");
  await nvim.seeNo("Conversation");
  assert.equal(await nvim.lua("return #vim.api.nvim_list_wins()"), 1);
});

test("an outside append appears, and the cursor and folds stay", async (t) => {
  const { file, nvim } = await setUp(t, byEntries);
  await nvim.go("Try the fixed window");
  await nvim.do("za", /▸\d+ you Try/);
  await nvim.go("Use a token bucket");
  fs.appendFileSync(file, line("out1", "902ba3cd", { message: user("From the terminal") }));
  await nvim.go("Use a token bucket");
  await until(async () => (await nvim.lines()).some((it) => it.includes("◆ you From the terminal")));
  await nvim.at("Use a token bucket");
  await nvim.see(/▸\d+ you Try/);
});

test("the conversation folds tools, shows diffs, reaches back past a compaction and opens files", async (t) => {
  const prepare = (box) => {
    const story = new Story(box.project).talk(...Array.from({ length: 100 }, (_, at) => `line ${at}`));
    story.add("compaction", { summary: "In short", firstKeptEntryId: "e99", tokensBefore: 9000 });
    story
      .tool("read", { path: "app.py", offset: 3 }, "hidden output")
      .tool("edit", { path: "a.py", oldText: "old", newText: "new" }, "");
    box.write("app.py", "1\n2\nthird\n");
    box.save(story.talk("vim: set shiftwidth=13 :"));
  };
  const { nvim } = await setUp(t, { prepare, example: false });
  await nvim.do(":PiTree<CR>", "▸ read app.py", /-old\n.*\+new/, "Compacted from");
  await nvim.do("<Tab>?read app<CR><CR>", "hidden output");
  await nvim.type("gg<CR>");
  await until(async () => (await nvim.lines()).includes("line 0"));
  await nvim.type("/hidden output<CR>gf");
  await nvim.at("third", "python");
});

test("the panel follows the screen's size, and a saved Vim session leaves it out", async (t) => {
  const { box, nvim } = await setUp(t);
  await nvim.do(":PiTree<CR>", "Rate limiting");
  await nvim.call("nvim_ui_try_resize", 200, 50);
  await until(async () => (await nvim.lua("return vim.fn.winwidth(0)")) === 84);
  await nvim.lua("vim.cmd.mksession()");
  const restored = await Neovim.start(box, { args: ["-S"] });
  await until(async () => (await restored.lua("return #vim.api.nvim_list_wins()")) === 1);
  await restored.do(":PiTree<CR>", "Rate limiting", "class Limiter");
  await restored.lua("vim.cmd('PiTree close')");
  await restored.lua("vim.cmd.source('Session.vim')");
  await until(async () => (await restored.lua("return #vim.api.nvim_list_wins()")) === 1);
});

test("the model, thinking, name, facts and status line", async (t) => {
  const { box, model, nvim } = await setUp(t, { options: { keys: { prompt: { send: "<F5>" } } } });
  await nvim.lua(`vim.o.statusline = "%{%v:lua.require'pitree'.statusline()%}"`);
  await nvim.do(":PiTree name 50%{1+1} done<CR>", /50%\{1\+1\} done · small · \d+% · \$0.08/);
  await nvim.do(":PiTree model<CR>", "◆ mock/small");
  await nvim.do("oth<CR>", "done · other");
  await nvim.do(":PiTree model mock/small<CR>", "done · small");
  await nvim.do(":PiTree model k/oth<CR>", "done · other");
  await nvim.do(":PiTree thinking<CR>", "◆ off");
  await nvim.type("<Esc>");
  await nvim.seeNo("◆ off");
  assert.equal(await nvim.lua("return vim.fn.expand('%')"), "limiter.py");
  await nvim.do(":PiTree session<CR>", /Messages +28/, /Engine +built-in/);
  await nvim.do("q:PiTree new ephemeral<CR>", "ephemeral", "<F5> send");
  await nvim.do("ihello<Esc><F5>", "◆   pi Done.");
  assert.equal(model.requests.length, 1);
  const fresh = await Neovim.start(box);
  assert.deepEqual(await fresh.lua("return vim.fn.getcompletion('PiTree thinking m', 'cmdline')"), [
    "minimal",
    "medium",
    "max",
  ]);
  assert.deepEqual(await nvim.lua("return vim.fn.getcompletion('PiTree co', 'cmdline')"), [
    "comment",
    "commit",
    "compact",
    "compare",
    "context",
    "continue",
  ]);
});

test("sessions follow the buffer's root, and a session of another folder offers a fork", async (t) => {
  let other;
  const prepare = (box) => {
    box.mkdir(`${box.dir}/other/.git`);
    box.save(new Story(`${box.dir}/other`).talk("In the other project"));
    other = box.save(new Story(`${box.dir}/gone`).talk("From a folder that is gone"));
  };
  const { box, nvim } = await setUp(t, { prepare });
  await nvim.do(":PiTree<CR>", "Rate limiting");
  await nvim.do(`<C-w>h:edit ${box.dir}/other/a.txt<CR>`, /[◆●] . In the other project/);
  await nvim.do("<C-^>", "Rate limiting");
  await nvim.do(`:PiTree resume ${other}<CR>`, /[◆●] . From a folder that is gone/);
  await nvim.do("igo on<C-s>", "Go to Normal mode to answer");
  // Scrolling the conversation passes through Normal mode, as this does.
  await nvim.lua("vim.cmd('normal! zb'); vim.wait(50)");
  await nvim.at("go on", "pitree-prompt");
  await nvim.answer("1 Fork It Here", "<CR>");
  await nvim.see("▾ go on", "◆   pi Done.");
  await nvim.hasDraft("");
  assert.equal((await nvim.info()).cwd, box.project);
});

test("with no session the panel waits for one; damage is said once; a missing server is one message", async (t) => {
  const { box, nvim } = await setUp(t, { example: false });
  await nvim.do(":PiTree<CR>", "Nothing here yet");
  box.save(`${six(box.project).text()}{}\n`);
  await nvim.see("◆   pi six", "has 1 problem (line 8");
  await nvim.do(":PiTree repair<CR>", "mended copy; the original");
  const lost = await Neovim.start(box, { options: { cmd: ["nowhere"] } });
  await lost.do(":PiTree<CR>", "`nowhere` is not on PATH");
});

test("45,000 entries open at the position, and any part can be scrolled to", async (t) => {
  const prepare = (box) => writeLarge(`${box.mkdir(box.folder)}/large.jsonl`, box.project, 45_000);
  const { nvim } = await setUp(t, { ...byEntries, prepare, example: false });
  await nvim.do(":PiTree<CR>", /(\d{5})\/\1/);
  await nvim.at("◆");
  await nvim.do("gg", "you Turn 0:");
  await nvim.do("12000G", "12000/");
  await nvim.at(/[●○] \S/);
  await nvim.type("gp");
  await nvim.at("◆");
});

test("it fits 80x24, in a light scheme too", async (t) => {
  const { nvim } = await setUp(t, { columns: 80, lines: 24 });
  await nvim.do(":set background=light<CR>:PiTree<CR>", "Rate limiting", "◆", "Prompt", "small · ", "let in.");
  await nvim.picture("nvim-small");
  await nvim.do(":PiTree resume<CR>", "Resume · this project");
  await nvim.picture("nvim-small-resume");
});

test("a session that has lost its header is offered a repair", async (t) => {
  const prepare = (box) => box.save(six(box.project).text().replace(/.*\n/, ""));
  const { nvim } = await setUp(t, { prepare, example: false });
  await nvim.do(":PiTree<CR>", "lost its");
  await nvim.answer("1 Repair It", "<CR>");
  await nvim.see("◆   pi six");
});
