// Typed text outlives a switch, a stop, a reload and the server.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import fs from "node:fs";
import { test } from "node:test";
import { serverWithLateSaves } from "../support/late-saves.js";
import { until } from "../support/sandbox.js";
import { six, Story } from "../support/stories.js";
import { VSCode } from "../support/vscode.js";
import { saved, serverPid, setUp } from "./setup.js";

test("the drafts of version 0.1 are taken over, and windows on one folder keep each other's", async (t) => {
  let old;
  const prepare = (box) => {
    const hash = createHash("sha256").update(`file://${box.project}`).digest("hex");
    const file = `${box.dir}/data/User/globalStorage/pitree.pitree/draft-${hash}.json`;
    old = box.write(file, { text: "in the box", aside: ["set aside"], waiting: ["never started"] });
  };
  const { box, code, page } = await setUp(t, { prepare });
  const texts = async (window, count) => {
    await window.chat.getByText(`${count - 1} set aside`).waitFor();
    const all = [await window.prompt.inputValue()];
    while (all.length < count) {
      await window.chat.getByText("set aside").click();
      await until(async () => (await window.prompt.inputValue()) !== all.at(-1));
      all.push(await window.prompt.inputValue());
    }
    return all.sort();
  };
  await code.promptIs("in the box");
  assert.deepEqual(await texts(code, 3), ["in the box", "never started", "set aside"]);
  assert(!fs.existsSync(old));

  const second = await VSCode.window(box, page.url(), page.viewportSize());
  await second.position("A 429");
  await second.chat.getByText("set aside").waitFor();
  const mine = await code.prompt.inputValue();
  await code.prompt.fill(`${mine}, changed`);
  await saved(box, `${mine}, changed`);
  await second.prompt.fill("from the second window");
  await saved(box, "from the second window");
  assert.equal(await code.prompt.inputValue(), `${mine}, changed`);
  await second.page.goto("about:blank");
  await code.reload();
  const kept = ["from the second window", "in the box", "never started", "set aside"];
  const expected = kept.map((text) => (text === mine ? `${mine}, changed` : text));
  assert.deepEqual(await texts(code, 4), expected);
});

test("a reload opens the session that was in use, and each session has its own draft", async (t) => {
  let older;
  const prepare = (box) => {
    older = box.save(six(box.project));
    box.save(new Story(box.project).talk("Parsing", "Parsed."));
  };
  const { code, model } = await setUp(t, { prepare, example: false });
  await code.position("Parsed.");
  await code.prompt.fill("for the newer");
  await code.command("Pi: Resume a Session");
  await code.pick("one");
  await code.position("six");
  await code.promptIs("");
  await code.prompt.fill("for the older");
  await code.reload();
  await code.position("six");
  await code.promptIs("for the older");

  model.hold({ text: "Going on" });
  await code.prompt.press("Enter");
  await code.chat.getByText("Going on").waitFor();
  await code.say("queued");
  await code.chat.getByText("1 queued").waitFor();
  await code.prompt.press("Escape");
  await code.promptIs("queued");
  assert.doesNotMatch(fs.readFileSync(older, "utf8"), /queued|for the newer/);
  await code.command("Pi: Resume a Session");
  await code.pick("Parsing");
  await code.promptIs("for the newer");
});

test("a message that is taken back before its save is answered comes back once", async (t) => {
  let server;
  const prepare = (box) => ({ settings: { "pitree.serverPath": (server = serverWithLateSaves(box)).path } });
  const { code, model, page } = await setUp(t, { prepare });
  const queued = code.chat.getByText("1 queued");
  const takeBack = async () => {
    await queued.waitFor();
    await page.keyboard.press("Alt+ArrowUp");
    await queued.waitFor({ state: "hidden" });
  };
  await code.position("A 429 now carries");
  model.hold({ text: "Going on" });
  await code.say("first");
  await code.chat.getByText("Going on").waitFor();
  const answerSaves = server.hold();
  await code.say("go left");
  await takeBack();
  answerSaves();
  await code.promptIs("go left");
  await page.keyboard.type("wards\n");
  await takeBack();
  await code.promptIs("go leftwards");
  await code.chat.getByText("set aside").waitFor({ state: "hidden" });
});

test("a prompt that was not recorded, and text that was not saved, outlive the server", async (t) => {
  const { box, code, model, page } = await setUp(t);
  await code.position("A 429 now carries");
  model.hold({ text: "Going on" });
  await code.say("first");
  await code.chat.getByText("Going on").waitFor();
  await code.say("queued");
  await code.chat.getByText("1 queued").waitFor();
  const frozen = await serverPid(box);
  process.kill(frozen, "SIGSTOP");
  await page.keyboard.type("never saved");
  process.kill(frozen, "SIGKILL");
  await page.keyboard.type(", and on", { delay: 30 });
  await code.chat.getByText("1 set aside").waitFor();
  await code.promptIs("never saved, and on");
  await code.prompt.press("Enter");
  await code.position("Done.");
  await code.chat.getByText("1 set aside").click();
  await code.promptIs("queued");

  await code.prompt.fill("");
  const hanging = await serverPid(box);
  process.kill(hanging, "SIGSTOP");
  await page.keyboard.type("only the window has this");
  await code.reload();
  await saved(box, "only the window has this");
  await code.promptIs("only the window has this");
});

test("a label, a replacement and an inline prompt outlive a switch and a reload", async (t) => {
  const { box, code, page } = await setUp(t);
  const label = async () => {
    await code.menu("Tell clients when", "Set Label");
    await page.locator(".quick-input-title:visible", { hasText: "Label" }).waitFor();
  };
  await code.widen(420);
  await code.position("A 429 now carries");
  await label();
  await page.keyboard.type("half");
  await code.say("/new");
  await code.see("No conversation here yet");
  await code.input.press("End");
  await page.keyboard.type(" typed\n");
  await code.say("/resume");
  await code.pick("Rate limiting");
  await code.row(/half typed +\+1 −1 +Tell clients/).waitFor();
  await label();
  await code.input.fill("regretted");
  await page.keyboard.press("Escape");
  await label();
  assert.equal(await code.input.inputValue(), "half typed");
  await code.input.fill("interrupted");

  await code.edit("app.py");
  await page.keyboard.press("Control+Alt+p");
  await page.locator(".review-widget .monaco-editor.focused").waitFor();
  await page.keyboard.insertText("an inline thought");
  await code.menu("Tell clients when", "Replace in the Context");
  await page.locator(".view-line", { hasText: "Tell" }).click();
  await page.keyboard.press("Control+a");
  await page.keyboard.insertText("Shorter");
  await saved(box, "Shorter");
  await code.reload();

  await code.promptIs("an inline thought");
  await label();
  assert.equal(await code.input.inputValue(), "interrupted");
  await page.keyboard.press("Escape");
  await code.menu("Tell clients when", "Replace in the Context");
  // The text shows before the editor takes the focus, and with it any keys that are meant for the prompt box.
  await page.locator(".monaco-editor.focused .view-line", { hasText: "Shorter" }).waitFor();
  await code.say("/new");
  await code.see("No conversation here yet");
  await page.locator(".view-line", { hasText: "Shorter" }).click();
  await page.keyboard.press("Control+s");
  await until(async () => JSON.stringify(await box.json("context")).includes('"Shorter"'));
});
