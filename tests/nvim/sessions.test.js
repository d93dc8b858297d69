// Several sessions at once.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { until } from "../support/sandbox.js";
import { messagesOf, Story, text } from "../support/stories.js";
import { bash, filesWith, setUp } from "./setup.js";

async function hasOpen(nvim, ...titles) {
  const read =
    "return vim.fn.sort(vim.tbl_map(function(it) return it.info.title end, require('pitree.sessions.session').all()))";
  await nvim.until(async () => (await nvim.lua(read)).join() === titles.join(), `only ${titles} to be open`);
}

test("a session that is not shown keeps its question, and is marked and announced", async (t) => {
  const { box, model, nvim } = await setUp(t);
  const ask = model.hold({ text: "Going on", ...bash(`${"true\n".repeat(30)}touch made`) });
  await nvim.go("◆");
  await nvim.do("igo<C-s><Esc>", "Going on");
  await nvim.do(":PiTree new Other<CR>", "1 running elsewhere");
  await nvim.do(":PiTree resume<CR>", "running Rate limiting");
  ask();
  await nvim.see("waiting for you Rate limiting", "“Rate limiting” is waiting for you");
  await nvim.picture("nvim-elsewhere");
  await nvim.do("<Esc>", "1 waiting for you elsewhere");

  const finish = model.hold({ text: "Nearly there" });
  await nvim.type(":PiTree waiting<CR>");
  await nvim.see(/│ touch made\n.*\n.*ga answer/);
  await nvim.type("ga1");
  await nvim.see("Nearly there");
  await nvim.do(":PiTree new Third<CR>istill typing", "1 running elsewhere");
  finish();
  await nvim.see(/pitree: .Rate limiting. has finished/);
  assert(fs.existsSync(`${box.project}/made`));
});

test("a run elsewhere is stopped from the picker, or with all others", async (t) => {
  const { model, file, nvim } = await setUp(t);
  model.hold({ text: "First going" });
  model.hold({ text: "Second going" });
  await nvim.go("◆");
  await nvim.do("igo<C-s><Esc>", "First going");
  await nvim.do(":PiTree new Second<CR>", "Nothing here yet");
  await nvim.do("igo<C-s><Esc>", "Second going");
  const second = (await nvim.info()).path;
  await nvim.do(":PiTree new Third<CR>", "2 running elsewhere");
  await nvim.do(":PiTree stop<CR>", "Nothing runs here");
  await nvim.do(":PiTree resume<CR>bucket", "· 1 ", "running Rate limiting");
  await nvim.type("<C-x>");
  await nvim.seeNo("running Rate limiting");
  await nvim.do("<Esc>", "1 running elsewhere");
  await nvim.type(":PiTree! stop<CR>");
  await nvim.seeNo("running elsewhere");
  const ends = [file, second].map((it) => messagesOf(it, "assistant").at(-1).stopReason);
  assert.deepEqual(ends, ["aborted", "aborted"]);
});

test("the session in use comes back after a restart, and each keeps its own draft", async (t) => {
  let older;
  const prepare = (box) => (older = box.save(new Story(box.project).talk("An older talk")));
  const { file, nvim } = await setUp(t, { prepare });
  await nvim.do(`:PiTree resume ${file}<CR>`, "Rate limiting");
  await nvim.do(`ifor the limiter<Esc>:PiTree resume ${older}<CR>`, "◆   An older talk");
  await nvim.hasDraft("");
  const next = await nvim.restart("ifor the older one");
  await next.do(":PiTree<CR>", "◆   An older talk");
  await next.hasDraft("for the older one");
  await next.do(`:PiTree resume ${file}<CR>`, "Rate limiting");
  await next.hasDraft("for the limiter");
});

test("a session of another open folder stays that folder's", async (t) => {
  let second;
  const prepare = (box) => {
    box.mkdir(`${box.dir}/other/.git`);
    second = box.save(new Story(`${box.dir}/other`).talk("Older over there"));
    box.save(new Story(`${box.dir}/other`).talk("Newer over there"));
  };
  const { box, nvim } = await setUp(t, { prepare });
  await nvim.do(":PiTree<CR>", "Rate limiting");
  await nvim.do(`<C-w>h:edit ${box.dir}/other/a.txt<CR>`, "◆   Newer over there");
  await nvim.do("<C-^>", "Rate limiting");
  await nvim.do(`:PiTree resume ${second}<CR>`, "◆   Older over there");
  await nvim.do("<C-w>h", "Rate limiting");
  await nvim.do("<C-^>", "◆   Older over there");
});

test("an ephemeral session ends only after a question, and its drafts never reach the disk", async (t) => {
  const { box, nvim } = await setUp(t);
  await nvim.do(":PiTree! new<CR>", "Nothing here yet");
  await nvim.do("ihello<C-s><Esc>", "◆   pi Done.");
  await nvim.type("ia secret draft<Esc>");
  for (const command of ["new", "clone", "restart"]) {
    await nvim.type(`:PiTree ${command}<CR>`);
    await nvim.answer("1 End it", "<CR>");
  }
  await nvim.see("▾ hello");

  process.kill(await nvim.serverPid(), "SIGKILL");
  await nvim.see("Restarting it.", "Nothing here yet");
  await nvim.hasDraft("a secret draft");
  await nvim.type(":PiTree new Saved<CR>");
  await nvim.answer("1 End it", "1");
  await hasOpen(nvim, "Saved");
  await nvim.hasDraft("");
  await nvim.restart();
  assert.deepEqual(filesWith(box, "a secret draft"), []);
});

for (const engine of ["builtin", "pi"]) {
  for (const blow of ["Neovim restarts", "the server is killed"]) {
    test(`two sessions run through ${engine}, the user types, ${blow}, and nothing is lost`, async (t) => {
      const settings = { options: { engine } };
      const { box, model, file, ...first } = await setUp(t, { prepare: (box) => box.installPi(), ...settings });
      let nvim = first.nvim;
      const prompts = (path) => messagesOf(path, "user").map((it) => it.content);
      const before = prompts(file);
      model.hold({ text: "First going" });
      const ask = model.hold({ text: "Second going", ...bash("touch made") });

      await nvim.go("◆");
      await nvim.do("ifirst job<C-s>first queued", "First going");
      await nvim.do("<C-s>first draft<Esc>", "1 queued");
      await nvim.do(":PiTree new Second<CR>", "Nothing here yet");
      await nvim.do("isecond job<C-s>second", "Second going", "1 running elsewhere");
      const second = (await nvim.info()).path;

      let typed = "second";
      const typeUntil = (wanted) =>
        nvim.until(async () => {
          await nvim.type("1");
          typed += "1";
          return wanted.test(nvim.screen());
        }, wanted);
      ask();
      await typeUntil(/│ touch made/);
      if (blow === "Neovim restarts") {
        nvim = await nvim.restart("<CR>to the last key", settings, "s");
        await nvim.type(":PiTree<CR>");
      } else {
        process.kill(await nvim.serverPid(), "SIGKILL");
        await typeUntil(/Restarting it/);
        await nvim.do("<CR>to the last key<Esc>", "The run of “Rate limiting” ended");
      }
      typed += "\nto the last key";
      await nvim.hasDraft(typed);
      await nvim.seeNo(/Waiting for you|elsewhere|set aside/);
      await nvim.do("<C-w>b<CR>", "◆   pi Done.");

      await nvim.do(`:PiTree resume ${file}<CR>`, "Rate limiting", "1 set aside");
      await nvim.hasDraft("first draft");
      await nvim.type("<C-w>bgs");
      await nvim.hasDraft("first queued");
      assert.deepEqual(prompts(file), [...before, [text("first job")]]);
      assert.deepEqual(prompts(second), [[text("second job")], [text(typed)]]);
      assert.equal(fs.existsSync(`${box.project}/made`), false);
    });
  }
}

test("each of several running sessions is reached, and any waiting message is taken back", async (t) => {
  const { model, nvim } = await setUp(t, { example: false });
  for (const name of ["Ant", "Bee", "Cat"]) {
    model.hold({ text: `${name} going` });
    await nvim.do(`:PiTree new ${name}<CR>`, new RegExp(`│ ${name}\\b.*\\n.*Nothing here yet`));
    await nvim.do("igo<C-s><Esc>", `${name} going`);
  }
  const reached = new Set();
  for (let last = "Cat"; reached.size < 3;) {
    await nvim.type(":PiTree waiting<CR>");
    last = await until(async () => [(await nvim.info()).title].find((title) => title !== last));
    assert(!reached.has(last));
    reached.add(last);
  }
  await nvim.do(":PiTree running<CR>", "Running sessions");
  await nvim.do("Bee<CR>", "Bee going");
  await nvim.do("iearly<M-CR>late<M-CR><Esc>", "2 queued");
  await nvim.do("gB", "Take back");
  await nvim.do("early<CR>", "1 queued");
  await nvim.hasDraft("early");
});
