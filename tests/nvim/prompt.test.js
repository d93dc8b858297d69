// The prompt window's wiring: steering, shell lines, completion, attachments, history and approval rules.
import assert from "node:assert/strict";
import { test } from "node:test";
import { PIXEL } from "../support/stories.js";
import { bash, setUp } from "./setup.js";

const mode = (nvim) => nvim.lua("return vim.fn.mode()");

for (const engine of ["builtin", "pi"]) {
  test(`through ${engine}, one steers, queues, takes back and runs commands without leaving Insert mode`, async (t) => {
    const { box, model, nvim } = await setUp(t, { options: { engine }, prepare: (box) => box.installPi() });
    const release = model.hold({ text: "Going on" });
    model.reply("Turned.", "Afterwards.");
    await nvim.go("◆");
    await nvim.do("ifirst<C-s>", "Going on");
    await nvim.do("later<M-CR>dd left<C-s>", /After this run[^]*later[^]*At the next step[^]*dd left/, "2 queued");
    await nvim.type("<M-Up>");
    await nvim.hasDraft("dd left");
    await nvim.do("wards<C-s>!echo be''side<C-s>", /● done +\$ echo[^]*beside/);
    await nvim.picture(`nvim-steering-${engine}`);
    release();
    await nvim.see(/▸ dd leftwards.*\n.*▾ later.*\n.*Afterwards.\n.*◆.*echo/);

    await nvim.do("!echo be''gun; sleep 100<C-s>", /● [1-9] s +\$ echo[^]*begun/);
    await nvim.do("<C-c>", "The user stopped it.", "^s send");
    assert.equal(await mode(nvim), "i");
    await nvim.do("<C-c>", "<CR> send");

    box.write(`${box.agent}/prompts/audit.md`, "---\ndescription: Audits files\n---\nAudit $1.");
    await nvim.do("i/aud", /\/audit +Audits files/);
    await nvim.do("<Tab> @limtr", "@limiter.py");
    await nvim.do("<Tab><C-s>", /▾ Audit @limiter.py.*\n.*◆ {3}pi Done./);
    await nvim.hasDraft("");
    assert.match(model.sent(), /class Limiter/);
  });
}

test("slash commands act, and a refused one keeps its text", async (t) => {
  const { nvim } = await setUp(t, { options: { auto_complete: false } });
  await nvim.go("◆");
  await nvim.do("i/model nope<C-s>", "No model matches");
  await nvim.hasDraft("/model nope");
  await nvim.type("<C-w>oth<C-x><C-o>");
  await nvim.hasDraft("/model mock/other");
  await nvim.do("<C-s>", "The model is mock/other.");
  await nvim.do("é @limtr", "é @limtr");
  const edit = await nvim.lua(`local params = vim.lsp.util.make_position_params(0, "utf-8")
    return select(2, next(vim.lsp.buf_request_sync(0, "textDocument/completion", params, 10000))).result.items[1].textEdit`);
  assert.deepEqual([edit.newText, edit.range.start.character], ["@limiter.py", 3]);
  await nvim.type("<C-u>");
  await nvim.do("/resume nowhere<C-s>", /No session.*nowhere/);
  await nvim.hasDraft("/resume nowhere");
  await nvim.do("<C-u>/thinking<C-s>", "Thinking");
  await nvim.do("of", /› +of/);
  await nvim.do("<Esc>/copy<C-s>", "yanked");
  assert.match(await nvim.lua("return vim.fn.getreg('')"), /^A 429 now carries/);
  await nvim.type("/tree<C-s>");
  await nvim.at("◆");
  await nvim.until(async () => (await mode(nvim)) === "n", "Normal mode");
});

test("selections, diagnostics, the quickfix list and an image go into one prompt", async (t) => {
  const prepare = (box) => box.write(`${box.bin}/wl-paste`, `#!/bin/sh\necho ${PIXEL} | base64 -d`, { mode: 0o755 });
  const { model, nvim } = await setUp(t, { prepare });
  await nvim.do("Ounsaved<Esc>V:PiTree attach<CR>", "@[limiter.py:1-1", "1 attached");
  await nvim.at("unsaved", "python");
  await nvim.lua(`vim.diagnostic.set(vim.api.nvim_create_namespace("t"), 0, { { lnum = 1, col = 0, message = "Unused" } })
    vim.fn.setqflist({ { filename = "app.py", lnum = 1, text = "Listed" } })`);
  await nvim.do(":PiTree attach diagnostics<CR>", "2 attached");
  await nvim.do(":PiTree attach quickfix<CR>", "3 attached");
  await nvim.do(":PiTree attach app.py<CR>", "4 attached");
  await nvim.do("<C-w>bG$gx", "3 attached");
  await nvim.do("gP", "4 attached");
  await nvim.picture("nvim-attached");
  await nvim.do("Aexplain<C-s>", "◆   pi Done.");
  assert.match(model.sent(), /unsaved.*limiter.py:2: error: Unused.*import time.*app.py:1: Listed.*image\/png/);
  assert.doesNotMatch(model.sent(), /The whole file:/);
  await nvim.seeNo("attached");
});

test("Up and a search recall prompts, and never replace typed text", async (t) => {
  const { nvim } = await setUp(t);
  await nvim.go("◆");
  await nvim.type("i<Up><Up><Up><Down>");
  await nvim.hasDraft("Reject requests over the limit with 429");
  await nvim.type("!<Up><Down>?");
  await nvim.hasDraft("Reject requests over the limit with 429!?");
  await nvim.do("<C-u><Esc>ddg/", "Earlier prompts");
  await nvim.type("redis<CR>");
  await nvim.hasDraft("Keep the buckets in Redis");
});

test("a command is allowed for good, refused with a reason, and its rule removed", async (t) => {
  const { model, nvim } = await setUp(t);
  model.reply(bash("echo a"), bash("echo b"), bash("touch c"));
  await nvim.go("◆");
  await nvim.do("igo<C-s><Esc>", "│ echo a");
  await nvim.do("ga", "5 Always allow here: echo …");
  await nvim.do("5", "│ touch c");
  await nvim.do("ga", "4 No, and say why");
  await nvim.do("4", "Why not");
  await nvim.do("No new files<CR>", "◆   pi Done.");
  assert.match(model.sent(), /They said: No new files/);
  await nvim.do(":PiTree approvals<CR>", "pick one to remove", "echo …");
  await nvim.do("<CR>", "Remove the rule");
  await nvim.do("1", "The rule is removed.");
  await nvim.do(":PiTree approvals<CR>", "No command is always allowed");
});

test("a send leaves the box empty, so a double press sends no draft unread", async (t) => {
  const { model, nvim } = await setUp(t);
  await nvim.go("◆");
  await nvim.do("iunread<Esc>", "unread");
  await nvim.go("Tell clients");
  await nvim.do("<CR>", "1 No summary");
  await nvim.do("1", "1 set aside");
  await nvim.at("Tell clients when to retry", "pitree-prompt");
  await nvim.do("<C-\\><C-n>A<C-s><C-s>", "◆   pi Done.");
  await nvim.do("<C-s><Esc>gs", "unread");
  await nvim.hasDraft("unread");
  assert.equal(model.requests.length, 1);
});

test("what follows /new belongs to the new session, however slow the server is", async (t) => {
  const { file, model, nvim } = await setUp(t);
  await nvim.go("◆");
  await nvim.do("iold draft<Esc>", "old draft");
  await nvim.go("Tell clients");
  await nvim.do("<CR>", "1 No summary");
  await nvim.do("1", "1 set aside");
  await nvim.at("Tell clients when to retry", "pitree-prompt");
  const server = await nvim.serverPid();
  process.kill(server, "SIGSTOP");
  await nvim.do("cc/new Next<C-s>first<C-s>typed ahead", "typed ahead");
  process.kill(server, "SIGCONT");
  await nvim.see("Next", "▾ first", "◆   pi Done.");
  await nvim.hasDraft("typed ahead");
  await nvim.seeNo("set aside");
  await nvim.do(`<Esc>:PiTree resume ${file}<CR>`, "Rate limiting", "1 set aside");
  await nvim.hasDraft("");
  assert.doesNotMatch(model.sent(), /bucket/);
});

test("a stop in the same breath as the prompt reaches it", async (t) => {
  const { model, nvim } = await setUp(t);
  model.hold({ text: "Going on" });
  await nvim.go("◆");
  await nvim.do("igo on", "go on");
  const server = await nvim.serverPid();
  process.kill(server, "SIGSTOP");
  await nvim.type("<C-s>");
  await nvim.hasDraft("");
  await nvim.type("<C-c>");
  // A Neovim that is busy drops the keys that arrive in one piece with Ctrl-C.
  await nvim.until(() => nvim.lua("return vim.fn.getchar(1) == 0").catch(() => false), "the key to be taken");
  await nvim.type("next thing");
  await nvim.hasDraft("next thing");
  process.kill(server, "SIGCONT");
  await nvim.seeNo(/● (Working|Answering)/);
  await nvim.hasDraft("next thing");
});
