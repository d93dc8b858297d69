// Runs that ask, and runs in several sessions at once.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { until } from "../support/sandbox.js";
import { messagesOf } from "../support/stories.js";
import { serverPid, setUp } from "./setup.js";

const bash = (command) => ({ calls: [["bash", { command }]] });
const promptsIn = (file) => messagesOf(file, "user").map(({ content }) => content[0].text ?? content);

test("a question waits in the conversation, and nothing that is typed answers it", async (t) => {
  const { box, model, code, page } = await setUp(t);
  const exists = (name) => fs.existsSync(`${box.project}/${name}`);
  const command = `touch first\n# <b>${"long ".repeat(80)}</b>\necho the end`;
  const release = model.hold({ calls: ["", 2, 3].map((it) => ["bash", { command: it ? `touch ${it}` : command }]) });
  await code.position("A 429 now carries");
  await code.say("go");
  await page.keyboard.type("before ");
  release();
  await code.question.getByRole("button", { name: "Allow once", disabled: false }).waitFor();
  await page.keyboard.type("y a 1 ");
  await page.keyboard.press("Shift+Enter");
  await code.promptIs("before y a 1 \n");
  for (const key of ["Shift+Tab", "Shift+Tab", "Shift+Tab"]) {
    await page.keyboard.press(key);
    assert.equal(await code.question.locator(":focus").count(), 0);
  }
  assert.equal(await code.question.locator("pre").textContent(), command);
  assert.equal(await code.question.locator("header").textContent(), "Rate limiting");
  await code.see("Rate limiting · waiting for you", ".statusbar");
  await code.pane("Tree").getByText("waiting for you").waitFor();
  await code.picture("vscode-question");
  assert(!exists("first"));

  await code.prompt.focus();
  await code.question.getByRole("button", { name: "Allow once" }).dblclick({ delay: 100 });
  await code.question.getByText("touch 2").waitFor();
  await page.keyboard.type("still here");
  await code.promptIs("before y a 1 \nstill here");
  assert.deepEqual(["first", "2"].map(exists), [true, false]);

  // An Enter too many decides nothing.
  await code.say("/answer");
  await code.option("Decide later").waitFor();
  await page.keyboard.press("Enter");
  await code.promptFocused();
  assert(!exists("2"));
  await code.say("/answer");
  await code.option("Allow once").waitFor();
  await page.keyboard.type("once");
  await page.keyboard.press("Enter");
  await code.question.getByText("touch 3").waitFor();

  await code.chat.getByRole("button", { name: "Stop" }).click();
  await code.question.waitFor({ state: "hidden" });
  await page.getByText("waiting for you").first().waitFor({ state: "hidden" });
  assert.deepEqual(["2", "3"].map(exists), [true, false]);
});

test("a run in another session is marked, announced, reached and stopped", async (t) => {
  const { box, model, code, page } = await setUp(t);
  const toast = (text) => page.locator(".notification-toast", { hasText: text });
  const release = model.hold({ text: "Going on", ...bash("touch made") });
  await code.position("A 429 now carries");
  await code.say("go");
  await code.chat.getByText("Going on").waitFor();
  await code.say("/new Second");
  await code.see("1 running", ".statusbar");
  await code.pane("Sessions").locator(".pane-header").click();
  await code.row(/Rate limiting.*running/, "Sessions").waitFor();

  await code.prompt.focus();
  release();
  await toast("“Rate limiting” is waiting for you.").waitFor();
  await code.see("1 waiting for you", ".statusbar");
  await code.row(/Rate limiting.*waiting for you/, "Sessions").waitFor();
  await code.promptFocused();
  await code.picture("vscode-elsewhere");
  await code.say("/resume");
  await code.option(/Rate limiting.*waiting for you/).waitFor();
  await page.keyboard.press("Escape");
  await code.command("Pi: Go to the Session That Waits");
  await code.question.getByText("touch made").waitFor();
  await toast("is waiting for you").waitFor({ state: "hidden" });

  await code.say("/new Third");
  await toast("is waiting for you").getByText("Stop").click();
  await toast("is waiting for you").waitFor({ state: "hidden" });
  await toast(/Rate limiting.*stopped/).waitFor();
  await page.locator(".statusbar").getByText("waiting for you").waitFor({ state: "hidden" });
  assert(!fs.existsSync(`${box.project}/made`));
  await toast(/Rate limiting.*stopped/)
    .getByRole("button", { name: "Show" })
    .click();
  await code.see(/Rate limiting · small/, ".statusbar");

  for (const name of ["Fourth", "Fifth"]) {
    model.hold({ text: `Going on before the ${name}` });
    await code.say("go");
    await code.chat.getByText(`Going on before the ${name}`).waitFor();
    await code.say(`/new ${name}`);
    await code.see(`${name} · small`, ".statusbar");
  }
  await code.see("2 running", ".statusbar");
  await code.command("Pi: Stop All Runs");
  await page.locator(".statusbar").getByText("running").waitFor({ state: "hidden" });
});

test("the Pi of an idle session that is left ends", async (t) => {
  const settings = { "pitree.engine": "pi" };
  const { box, code } = await setUp(t, { prepare: (box) => box.installPi(), settings });
  const children = async () => (await box.exec("pgrep", ["-P", String(await serverPid(box))])).stdout;
  await code.position("A 429 now carries");
  await code.say("go");
  await code.position("Done.");
  assert.notEqual(await children(), "");
  await code.say("/new");
  await until(async () => (await children()) === "");
});

for (const engine of ["builtin", "pi"]) {
  test(`${engine}: two runs that end with the window lose nothing that the user typed`, async (t) => {
    const settings = { "pitree.engine": engine, "pitree.outliveSeconds": 0 };
    const { box, model, file, code, page } = await setUp(t, { prepare: (box) => box.installPi(), settings });
    const type = (text) => page.keyboard.type(text, { delay: 5 });
    const earlier = promptsIn(file);
    await code.position("A 429 now carries");
    await code.prompt.click();

    const letFirstAsk = model.hold({ text: "First at work", ...bash("touch made") });
    await type("first prompt\nqueued prompt\nfirst draft");
    await code.chat.getByText("First at work").waitFor();
    await code.chat.getByText("1 queued").waitFor();
    await code.command("Pi: New Session");
    await code.promptIs("");
    await code.promptFocused();

    model.hold({ text: "Second at work" });
    await type("second prompt\nsecond draft,");
    await code.chat.getByText("Second at work").waitFor();
    let typed = "second draft,";
    letFirstAsk();
    await until(async () => {
      await type(" on");
      typed += " on";
      return page.locator(".statusbar").getByText("1 waiting for you").isVisible();
    });
    await type(" to the last key");
    await code.reload();

    await code.promptIs(`${typed} to the last key`);
    await code.row("second prompt").waitFor();
    await code.command("Pi: Resume a Session");
    await code.pick("Rate limiting");
    await code.promptIs("first draft");
    await code.chat.getByText("1 set aside").waitFor();
    await code.prompt.press("Enter");
    await code.position("Done.");
    await code.chat.getByText("1 set aside").click();
    await code.promptIs("queued prompt");

    const second = fs.globSync(`${box.folder}/*.jsonl`).filter((it) => it !== file);
    assert.deepEqual(second.map(promptsIn), [["second prompt"]]);
    assert.deepEqual(promptsIn(file), [...earlier, "first prompt", "first draft"]);
    assert(!fs.existsSync(`${box.project}/made`));
  });
}

const CHOOSING = `export default (pi) => pi.registerTool({
  name: "choose", label: "choose", description: "Asks", parameters: { type: "object", properties: {} },
  annotations: { readOnlyHint: true },
  execute: async (_id, _input, _signal, _update, { ui }) =>
    ({ content: [{ type: "text", text: "chose " + (await ui.select("Colour?", ["red"])) }], details: {} }),
});`;

test("a reason is typed straight after its click, a choice is dismissed by keyboard, and the sandbox is offered", async (t) => {
  const prepare = (box) => {
    box.installPi();
    box.write(`${box.agent}/extensions/choosing.js`, CHOOSING);
  };
  const { model, code, page } = await setUp(t, { prepare });
  model.reply(bash("touch a"), { calls: [["choose", {}]] }, bash("touch b"), bash("touch c"));
  await code.position("A 429 now carries");
  await code.say("go");
  await code.question.getByText("can still change ignored folders").waitFor();
  const isInSight = (command) =>
    command.getBoundingClientRect().top >= command.closest("main").getBoundingClientRect().top;
  await code.drawn();
  assert(await code.question.locator("pre").evaluate(isInSight));
  await code.picture("vscode-sandbox-offer");
  await code.question.getByRole("button", { name: "No, and say why", disabled: false }).click();
  await page.keyboard.type("No new files\n/answer");
  await code.question.getByText("Colour?").waitFor();
  assert.match(model.sent(), /They said: No new files"/);
  await code.promptIs("/answer");
  await code.say("/answer");
  await code.pick("Dismiss the question");
  await code.question.getByRole("button", { name: "Use the sandbox for this session", disabled: false }).click();
  await code.position("Done.");
  await code.row("sandbox touch c").waitFor();
  assert.match(model.sent(), /chose undefined/);
});
