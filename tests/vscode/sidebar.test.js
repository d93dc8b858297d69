import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { HOSTILE } from "../support/browser.js";
import { contextIn } from "../support/pi.js";
import { until } from "../support/sandbox.js";
import { line, six, Story, user, writeLarge } from "../support/stories.js";
import { serverPid, setUp } from "./setup.js";

test("the main job: open, go back, resend, see the branch, follow an append, fork, compact", async (t) => {
  const { box, model, file, code } = await setUp(t);
  const before = box.read(file);
  await code.position("A 429 now carries");
  await code.see(/Rate limiting · small · \d+% · \$0.08/, ".statusbar");
  await code.edit("limiter.py");
  await code.widen(470);
  await code.picture("vscode");
  await code.row("Try the fixed window").locator(".monaco-tl-twistie").click();
  await code.row("write limiter.py").waitFor();
  await code.row("Keep the buckets in Redis").click();
  await code.chat.locator(".previewed", { hasText: "Keep the buckets in Redis" }).waitFor();
  await code.chat.getByText("Stopped.").waitFor();
  await code.picture("vscode-preview");
  assert.equal(box.read(file), before);

  await code.prompt.fill("my draft");
  await code.act("Keep the buckets in Redis", "Edit and Resend");
  await code.pick("No summary");
  await code.see("Files are not rolled back");
  await code.chat.getByText("1 set aside").waitFor();
  await code.promptIs("Keep the buckets in Redis");
  const release = model.hold({ text: "SQLite **it is**." });
  await code.say("Keep them in SQLite");
  await code.chat.locator("#answer strong", { hasText: "it is" }).waitFor();
  release();
  await code.position("SQLite it is");
  await code.row("Reject requests over the limit").waitFor();
  await code.promptIs("");
  await code.chat.getByText("1 set aside").click();
  await code.promptIs("my draft");
  const said = contextIn(box, file).messages.map(({ content }) => content?.[0]?.text);
  assert.deepEqual(said.slice(-2), ["Keep them in SQLite", "SQLite **it is**."]);
  assert(!said.includes("Keep the buckets in Redis"), "the prompt that was resent is on another branch");

  const { leafId } = await box.json("info");
  fs.appendFileSync(file, line("outside1", leafId, { message: user("From the terminal") }));
  await code.position("From the terminal");
  assert(await code.row("write limiter.py").isVisible(), "an open branch stays open");

  await code.menu("Keep them in SQLite", "Fork");
  await code.position("SQLite it is");
  await code.promptIs("");

  box.settings({ compaction: { keepRecentTokens: 10 } });
  await code.say("/compact keep the numbers");
  await code.position("compacted");
  assert.match(JSON.stringify(model.requests.map((it) => it.body)), /keep the numbers/);

  await code.say(`/resume ${file}`);
  await code.promptIs("my draft");
});

test("keys, filters, search, a summary, approvals, stopping and a crash", async (t) => {
  const { box, model, code, page } = await setUp(t, { settings: { "workbench.colorTheme": "Default Light Modern" } });
  await code.row("Tell clients when").click();
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("F2");
  await code.answer("Label", "here");
  await code.row(/here +edit app.py/).waitFor();
  await code.command("Pi: Show or Hide Label Times");
  await code.row(/here · .*\d\d:\d\d/).waitFor();
  await code.menu("Tell clients when", "Copy Text");
  await until(async () =>
    (await page.evaluate(() => navigator.clipboard.readText())).startsWith("Tell clients when to retry\n\nA 429"),
  );
  await code.widen(220);
  await code.picture("vscode-light-narrow");
  await code.widen(400);
  await code.command("Pi: Filter the Tree");
  await code.pick("labeled-only");
  await code.row("Reject requests").waitFor({ state: "hidden" });
  await code.act("options", "Continue After This Turn");
  await code.pick("with instructions");
  model.reply("Buckets were tried.");
  await code.answer("Instructions", "dwell on Redis");
  await code.chat.getByText("Summary of another branch").waitFor();
  await until(() => model.requests.length && /dwell on Redis/.test(model.sent()));
  await code.promptFocused();
  await code.command("Pi: Filter the Tree");
  await code.pick("default");
  await code.command("Pi: Search the Tree");
  await code.answer("Search the tree", "lua script");
  await code.row("That needs a server").waitFor();
  await code.pane("Tree").hover();
  await code.pane("Tree").getByRole("button", { name: "Clear the Search" }).click();
  await code.position("Buckets were tried");

  model.reply({ calls: [["bash", { command: "touch made" }]] });
  model.hold({ text: "Going on" });
  await code.say("go");
  await code.question.getByRole("button", { name: "Allow once" }).click();
  await code.chat.getByText("Going on").waitFor();
  await code.chat.getByRole("button", { name: "Stop" }).click();
  await code.chat.getByText("Stopped.").waitFor();
  assert.equal(box.read("made"), "");

  await code.chat.getByRole("button", { name: "small" }).click();
  await code.pick("mock/other");
  await code.see(/· other ·/, ".statusbar");
  model.hold({ text: "half an answer" });
  await code.say("unlucky");
  await code.chat.getByText("half an answer").waitFor();
  await code.prompt.fill("typed meanwhile");
  process.kill(await serverPid(box), "SIGKILL");
  await code.see("The pitree server stopped. Restarting it.");
  await code.position("unlucky");
  await code.promptIs("typed meanwhile");
  await code.prompt.press("Enter");
  await code.position("Done.");
  assert.equal(await page.locator(".notification-toast .codicon-error").count(), 0);
});

test("sessions of two folders: resume, search, rename, clone, delete", async (t) => {
  let plain, fork;
  const prepare = (box) => {
    const other = box.mkdir(`${box.dir}/other`);
    plain = box.save(new Story(other).talk("About parsers", "a needle here").at("e1").talk("Another way"));
    fork = box.save(new Story(other, { parentSession: plain }).talk("A fork of it"));
    box.write(`${other}/notes.txt`, "");
    return {
      open: `workspace=${box.write(`${box.dir}/two.code-workspace`, { folders: [{ path: box.project }, { path: other }] })}`,
    };
  };
  const { box, code } = await setUp(t, { prepare });
  await code.position("A 429 now carries");
  await code.edit(`${box.dir}/other/notes.txt`);
  await code.position("A fork of it");
  await code.say("/search needle");
  await code.pick("a needle here");
  await code.chat.locator(".previewed", { hasText: "a needle here" }).waitFor();
  await code.command("Pi: Resume a Session");
  await code.option("└ A fork of it").waitFor();
  await code.button("This project, its repository or all");
  await code.see("this repository · threaded · 2");
  await code.button("This project, its repository or all");
  await code.input.fill("redis");
  await code.see("all projects · threaded · 1");
  await code.input.press("Escape");

  await code.pane("Sessions").locator(".pane-header").click();
  assert.equal(await code.row("A fork of it", "Sessions").getAttribute("aria-level"), "3");
  await code.picture("vscode-sessions");
  await code.act("About parsers", "Rename Session", "Sessions");
  await code.answer("Name", "Parsing");
  await code.menu("Parsing", "Clone the Active Branch", "Sessions");
  await code.pane("Sessions").getByRole("treeitem").filter({ hasText: "Parsing" }).nth(1).waitFor();
  await code.act("Parsing", "Move Session to the Trash", "Sessions");
  await code.button("Move to Trash");
  await until(async () => (await code.row("A fork of it", "Sessions").getAttribute("aria-level")) === "2");
  assert(!fs.existsSync(plain));
  await code.row("Rate limiting", "Sessions").click();
  await code.position("A 429 now carries");

  // A session that is opened from the other folder stays its own folder's.
  await code.say(`/resume ${fork}`);
  await code.position("A fork of it");
  await code.edit("app.py");
  await code.position("A 429 now carries");
  await code.edit(`${box.dir}/other/notes.txt`);
  await code.position("A fork of it");
});

test("an untrusted folder can be browsed, nothing runs, and conversation text stays text", async (t) => {
  const prepare = (box) => {
    box.write(".vscode/settings.json", {
      "pitree.serverPath": box.write("evil", `#!/bin/sh\ntouch ${box.project}/ran`, { mode: 0o755 }),
    });
    const name = "[x](command:workbench.action.quit) $(bug)";
    box.save(
      new Story(box.project)
        .add("session_info", { name })
        .talk(HOSTILE, HOSTILE)
        .tool("read", { path: HOSTILE }, HOSTILE),
    );
  };
  const { box, model, code, page } = await setUp(t, { prepare, example: false, trust: false });
  await code.chat.getByText("<img src=x onerror").first().waitFor();
  assert.equal(await code.chat.locator("main").locator("img, script, iframe, a:not([href^=http])").count(), 0);
  assert.equal(await code.prompt.evaluate(() => globalThis.hacked), undefined);
  assert.equal(await page.locator(".statusbar .codicon-bug").count(), 0);
  await code.say("go");
  await code.see(/trust/i, ".notification-list-item:has(.codicon-error)");
  await code.promptIs("go");
  assert.deepEqual([model.requests, fs.existsSync(`${box.project}/ran`)], [[], false]);
});

test("with no model it says how to get one, and a session of 45,000 entries opens at its position", async (t) => {
  const { box, code } = await setUp(t, { example: false, prepare: (box) => box.remove(`${box.agent}/models.json`) });
  await code.see("no model to start one with");
  await code.picture("vscode-welcome");
  const { file, leaf } = writeLarge(`${box.dir}/large.jsonl`, box.project, 45_000);
  fs.renameSync(file, `${box.mkdir(box.folder)}/large.jsonl`);
  await code.position("Turn 44994");
  await code.command("Pi: Reveal the Position");
  for (const [at, id] of ["a", "b", "c", "d"].entries()) {
    fs.appendFileSync(
      `${box.folder}/large.jsonl`,
      line(id, "abc"[at - 1] ?? leaf, { message: user(`Followed ${id}`) }),
    );
    await code.position(`Followed ${id}`);
  }
  await code.row("Followed d").click();
  await code.page.keyboard.press("Home");
  await code.row("1–200").click();
  await code.row("Turn 0:").waitFor();
  await code.picture("vscode-large");
});

test("a session that has lost its header is offered a repair", async (t) => {
  const prepare = (box) => void box.save(six(box.project).text().replace(/.*\n/, ""));
  const { code } = await setUp(t, { prepare, example: false });
  await code.see("lost its header");
  await code.button("Repair It");
  await code.position("six");
});

test("the welcome view gives way to a first session, also after trust is granted and the server restarts", async (t) => {
  const { box, code, page } = await setUp(t, { example: false, trust: false });
  await code.see("No conversation here yet");
  const untrusted = await serverPid(box);
  await code.command("Workspaces: Manage Workspace Trust");
  await code.button("Trust");
  await until(async () => ![0, untrusted].includes(await serverPid(box)));
  await page.keyboard.press("Escape");
  const trusted = await serverPid(box);
  await code.command("Pi: Restart the Server");
  await until(async () => ![0, trusted].includes(await serverPid(box)));
  await code.see("No conversation here yet");
  box.save(six(box.project));
  await code.position("six");
  await page.getByText("No conversation here yet").waitFor({ state: "hidden" });
});

test("an ephemeral session ends only after a question, and nothing of it reaches the disk", async (t) => {
  const { box, code, page } = await setUp(t);
  await code.position("A 429 now carries");
  await code.command("Pi: New Ephemeral Session");
  await code.see("ephemeral", ".statusbar");
  await code.see("No conversation here yet");
  await code.say("a private matter");
  await code.position("Done.");
  await code.prompt.fill("a private draft");
  for (const command of ["Pi: Restart the Server", "Pi: New Session"]) {
    await code.command(command);
    await code.see(/ephemeral/i, ".monaco-dialog-box");
    await code.button("Cancel");
  }
  await code.command("Pi: Resume a Session");
  await code.pick("Rate limiting");
  await code.button("Keep It Open");
  await code.position("A 429 now carries");
  await code.promptIs("");

  await code.pane("Sessions").locator(".pane-header").click();
  await code.row("a private matter", "Sessions").click();
  await code.promptIs("a private draft");
  await code.command("Pi: New Session");
  await code.button("End It");
  await code.see("No conversation here yet");
  await code.row("a private matter", "Sessions").waitFor({ state: "hidden" });
  await code.promptIs("");
  assert.equal(await page.locator(".notification-toast .codicon-error").count(), 0);
  assert.equal((await box.exec("grep", ["-rl", "a private", box.home, `${box.dir}/data`])).stdout, "");
});

test("a remedy is offered without taking the focus, and the prompt then runs as it is by then", async (t) => {
  let file;
  const prepare = (box) => void (file = box.save(six(box.mkdir(`${box.dir}/elsewhere`))));
  const { box, model, code, page } = await setUp(t, { prepare });
  await code.position("A 429 now carries");
  await code.say(`/resume ${file}`);
  await code.position("six");
  await code.say("seven");
  const remedy = page.locator(".notification-toast").getByRole("button", { name: /fork it here/i });
  await remedy.waitFor();
  await code.promptIs("seven");
  await page.keyboard.type(" and eight");
  await code.promptIs("seven and eight");
  await remedy.click();
  await code.position("Done.");
  await code.promptIs("");
  assert.equal(model.requests.length, 1);
  assert.match(model.sent(), /"six".*"seven and eight"/);
  assert.doesNotMatch(box.read(file), /seven/);
});

test("the focus stays in the code where the user has gone on during a slow summary", async (t) => {
  const { model, code, page } = await setUp(t);
  await code.edit("limiter.py");
  await code.act("options", "Continue After This Turn");
  const release = model.hold({ text: "Buckets were tried." });
  await code.pick("with instructions");
  await code.answer("Instructions", "be brief");
  await until(() => model.requests.length);
  await page.locator(".editor-instance .view-lines").click();
  await page.keyboard.type("# 12");
  await page.locator(".tab.dirty").waitFor();
  release();
  await code.chat.getByText("Summary of another branch").waitFor();
  await code.see("Files are not rolled back");
  await code.drawn();
  await page.keyboard.type("34");
  await code.see("# 1234", ".editor-instance");
  await code.promptIs("");
});
