// The prompt box's wiring: steering, shell lines, completion, attachments, history and approval rules.
import assert from "node:assert/strict";
import { test } from "node:test";
import { until } from "../support/sandbox.js";
import { messagesOf, PIXEL } from "../support/stories.js";
import { bash, errors } from "./project.js";
import { serverPid, setUp } from "./setup.js";

const suggestion = (code, name) => code.chat.getByRole("option", { name, selected: true }).waitFor();
const attached = (code) => code.chat.getByRole("list", { name: "Attached" }).getByRole("listitem");

for (const engine of ["builtin", "pi"]) {
  test(`through ${engine}, one steers, queues, takes back and runs commands by keyboard`, async (t) => {
    const settings = { "pitree.engine": engine };
    const { box, model, file, code, page } = await setUp(t, { prepare: (box) => box.installPi(), settings });
    const { keyboard } = page;
    const waiting = code.chat.getByRole("list", { name: "Waiting messages" });
    const release = model.hold({ text: "Going on" });
    model.reply("Turned.", "Afterwards.");
    await code.position("A 429 now carries");
    await code.say("first");
    await code.chat.getByText("Going on").waitFor();

    // With no pause after Enter, so that a key that it swallowed would be missed.
    await keyboard.type("later");
    await keyboard.press("Alt+Enter");
    await keyboard.type("go left\n");
    await waiting.getByText("go left").waitFor();
    await keyboard.press("Alt+ArrowUp");
    await code.promptIs("go left");
    await keyboard.type("wards\n!echo be''side\n");
    await code.chat.locator("#live pre", { hasText: "beside" }).waitFor();
    assert.match(await waiting.textContent(), /After the runlater.*Next stepgo leftwards/);
    await code.picture(`vscode-steering-${engine}`);
    release();
    await code.position("echo be''side");
    const prompts = messagesOf(file, "user").map(({ content }) => content[0].text);
    assert.deepEqual(prompts.slice(-3), ["first", "go leftwards", "later"]);

    await keyboard.type("!echo be''gun; sleep 100\n");
    await code.chat.locator("#live", { hasText: /[1-9] s \$ echo.*begun/ }).waitFor();
    await keyboard.press("Escape");
    await code.chat.getByText("The user stopped it.").waitFor();

    box.write(`${box.agent}/prompts/audit.md`, "---\ndescription: Audits files\nargument-hint: <file>\n---\nAudit $1.");
    await keyboard.type("/aud");
    await suggestion(code, "/audit <file> Audits files");
    await keyboard.press("Tab");
    await code.promptIs("/audit ");
    await keyboard.type("@limtr");
    await suggestion(code, "@limiter.py");
    await code.picture(`vscode-completion-${engine}`);
    await keyboard.press("Tab");
    await attached(code).getByText("limiter.py").waitFor();
    await keyboard.press("Enter");
    await code.position("Done.");
    assert.match(model.sent(), /Audit @limiter.py.*class Limiter/);
    assert.deepEqual(await errors(page), []);
  });
}

test("commands take their text, history comes back, and a command is allowed for good", async (t) => {
  const { model, code, page } = await setUp(t);
  const { keyboard } = page;
  await code.position("A 429 now carries");
  await code.prompt.click();
  for (const key of ["ArrowUp", "ArrowUp", "ArrowUp", "ArrowDown"]) await keyboard.press(key);
  await code.promptIs("Reject requests over the limit with 429");
  await keyboard.type("!");
  await keyboard.press("ArrowUp");
  await keyboard.press("ArrowDown");
  await code.promptIs("Reject requests over the limit with 429!");
  await code.prompt.fill("");
  await keyboard.press("Control+r");
  await code.input.fill("redis");
  await code.option("Reject requests").waitFor({ state: "hidden" });
  await code.pick("Keep the buckets in Redis");
  await code.promptIs("Keep the buckets in Redis");

  await code.say("/model nope");
  await code.see(/No model matches/);
  await code.promptIs("/model nope");
  await code.say("/model other");
  await code.chat.getByRole("button", { name: "other", exact: true }).waitFor();
  await code.say("/resume nowhere");
  await code.see(/No session.*nowhere/);
  await code.promptIs("/resume nowhere");
  await code.say("/copy");
  await code.see("The last reply is copied.");
  assert.match(await page.evaluate(() => navigator.clipboard.readText()), /^A 429 now carries/);

  model.reply(...["echo a", "echo b", "touch c"].map((command) => ({ calls: [bash(command)] })));
  await code.say("go");
  await code.question.getByRole("button", { name: "Always allow here: echo …", disabled: false }).click();
  await code.question.getByText("touch c").first().waitFor();
  await code.say("/answer");
  await code.pick("No, and say why");
  await code.answer("Why not?", "No new files");
  await code.position("Done.");
  assert.match(model.sent(), /They said: No new files/);
  await code.say("/approvals");
  await code.pick("echo …");
  await code.button("Remove the Rule");
  await code.see("The rule is removed.");
});

test("selections, problems, a pasted image and a dropped file go into one prompt", async (t) => {
  const prepare = (box) => void box.write("broken.json", '{ "a": }');
  const { box, model, code, page } = await setUp(t, { prepare });
  await code.position("A 429 now carries");
  await code.edit("limiter.py");
  await page.keyboard.type("unsaved");
  for (const key of ["Shift+Home", "Control+k", "a"]) await page.keyboard.press(key);
  await attached(code).getByText("limiter.py:1-1").waitFor();
  await code.edit("broken.json");
  await page.locator(".squiggly-error").waitFor();
  await code.command("Pi: Add This File's Problems to the Prompt");
  await attached(code).getByText("problems in broken.json").waitFor();

  await code.prompt.evaluate((prompt, uri) => {
    const { DataTransfer, DragEvent } = prompt.ownerDocument.defaultView;
    const dataTransfer = new DataTransfer();
    dataTransfer.setData("text/uri-list", uri);
    prompt.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
  }, `vscode-remote://host${box.project}/app.py`);
  await attached(code).getByText("app.py").waitFor();
  await code.prompt.evaluate((prompt, base64) => {
    const { ClipboardEvent, DataTransfer } = prompt.ownerDocument.defaultView;
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File([Uint8Array.from(atob(base64), (it) => it.charCodeAt(0))], "shot.png"));
    prompt.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
  }, PIXEL);
  await attached(code).getByText("image").waitFor();
  await code.picture("vscode-attached");
  await code.chat.getByRole("button", { name: "Remove app.py" }).click();
  await page.keyboard.type("explain");

  await code.reload();
  await attached(code).getByText("image").waitFor();
  await code.prompt.press("Enter");
  await code.position("Done.");
  assert.match(model.sent(), /explain.*unsaved.*broken.json:1: error: Value expected.*image\/png/);
  assert.doesNotMatch(model.sent(), /The whole file:/);
});

test("what follows /new belongs to the new session, a send leaves the box empty, and Esc reaches a run at once", async (t) => {
  const { box, model, file, code, page } = await setUp(t);
  const whileServerHangs = async (work) => {
    const server = await serverPid(box);
    process.kill(server, "SIGSTOP");
    await work();
    process.kill(server, "SIGCONT");
  };
  await code.position("A 429 now carries");
  await code.prompt.fill("old draft");
  await code.act("Tell clients when", "Edit and Resend");
  await code.pick("No summary");
  await code.promptIs("Tell clients when to retry");
  await code.chat.getByText("1 set aside").waitFor();
  await whileServerHangs(async () => {
    await code.say("/new");
    await page.keyboard.type("first\ntyped ahead");
  });
  await code.position("Done.");
  await code.promptIs("typed ahead");
  assert(!(await code.chat.getByText("set aside").isVisible()));
  assert.doesNotMatch(model.sent(), /bucket/);

  await code.act("first", "Edit and Resend");
  await code.pick("No summary");
  await code.promptIs("first");
  await code.promptFocused();
  model.reply("Again.");
  await page.keyboard.type("\n\n");
  await code.position("Again.");
  await page.keyboard.press("Enter");
  await code.chat.getByText("1 set aside").click();
  await code.promptIs("typed ahead");
  assert.equal(model.requests.length, 2);

  model.hold({ text: "Going on" });
  await whileServerHangs(async () => {
    await code.prompt.press("Enter");
    await page.keyboard.press("Escape");
  });
  await until(async () => (await code.prompt.inputValue()) === "typed ahead" || code.row(/typed ahead/).isVisible());
  await code.chat.locator("#running").waitFor({ state: "hidden" });

  await code.say(`/resume ${file}`);
  await code.chat.getByText("The bucket is in").waitFor();
  await code.promptIs("");
  await code.chat.getByText("1 set aside").click();
  await code.promptIs("old draft");
});
