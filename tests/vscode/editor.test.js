// What happens in the editor area: inline continue, diffs, and the context's replacements.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { startGists } from "../support/gists.js";
import { until } from "../support/sandbox.js";
import { Story } from "../support/stories.js";
import { setUp } from "./setup.js";

for (const engine of ["builtin", "pi"]) {
  test(`${engine}: inline continue streams in place, and its edits can be undone or kept`, async (t) => {
    const disk = "één = 1\r\ntwo = 2\r\nthree = 3\r\n";
    const edited = "één = 1\r\ndeux = 2\r\nzwei = 2\r\nthree = 3\r\n";
    const prepare = (box) => void [box.installPi(), box.write("a.py", disk)];
    const { box, model, code, page } = await setUp(t, { prepare, settings: { "pitree.engine": engine } });
    const edit = {
      calls: [["edit", { path: "a.py", edits: [{ oldText: "two = 2", newText: "deux = 2\nzwei = 2" }] }]],
    };
    const ask = async (text) => {
      await page.keyboard.press("Control+Alt+p");
      await page.locator(".review-widget .monaco-editor.focused").waitFor();
      await page.keyboard.type(text, { delay: 10 });
      await page.keyboard.press("Enter");
    };
    /** On a busy machine, a click on a lens that VS Code is drawing anew may be lost. */
    const clickLens = async (title, hasWorked) => {
      const attempt = async () => {
        await page.locator(".codelens-decoration").getByText(title).click();
        await until(hasWorked, undefined, 15);
      };
      await attempt().catch(async () => (await hasWorked()) || attempt());
    };
    await code.edit("a.py");
    for (const key of ["ArrowDown", "Shift+End"]) await page.keyboard.press(key);
    model.reply(edit);
    const release = model.hold({ text: "Translated it. ![x](http://127.0.0.1:9/x.png)" });
    await ask("translate");
    await code.see("Translated it.", ".review-widget");
    assert.match(model.sent(0), /translate.*a.py:2-2/);
    release();
    await code.position("Translated it.");
    // The thread changes its height as the run ends, which moves the buttons below it.
    await code.chat.locator("#running").waitFor({ state: "hidden" });
    await page.locator(".review-widget").getByRole("button", { name: /Keep/ }).waitFor();
    await code.see("zwei", ".view-lines");
    await code.see("Keep", ".codelens-decoration");
    await code.picture(`vscode-inline-${engine}`);
    assert.deepEqual([box.read("a.py"), await page.locator(".review-widget img").count()], [edited, 0]);
    await clickLens("Undo", () => box.read("a.py") === disk);
    await page.locator(".review-widget").waitFor({ state: "hidden" });

    model.reply(edit, "Again.");
    await page.locator(".view-line", { hasText: "three" }).click();
    await ask("once more");
    await code.position("Again.");
    await code.chat.locator("#running").waitFor({ state: "hidden" });
    await clickLens("Diff", () => page.locator(".tabs-container").getByText("a.py: Pi's edits").count());
    await code.chat.getByRole("button", { name: "Keep" }).click();
    await code.chat.getByText("1 file changed").waitFor({ state: "hidden" });
    assert.equal(box.read("a.py"), edited);
    assert.equal(/via Pi/.test(await page.locator(".statusbar").innerText()), engine === "pi");
  });
}

test("the conversation gets the focus back from a dialog, but never takes it from the palette", async (t) => {
  const { box, code, page } = await setUp(t);
  box.write("out.md", "mine");
  await code.position("A 429 now carries");
  await code.say("/export out.md");
  await code.button("Cancel");
  await code.promptFocused();
  await code.promptIs("/export out.md");

  await page.keyboard.press("F1");
  await code.input.waitFor();
  // This is how VS Code ends giving the focus back, and on a busy machine it comes this late.
  await code.prompt.evaluate(() => globalThis.focus());
  await page.keyboard.type("Pi: Show Session Info");
  assert.equal(await code.prompt.inputValue(), "/export out.md");
  assert.equal(await code.input.inputValue(), ">Pi: Show Session Info");
});

test("context, compare, file links, export and share", async (t) => {
  let gists;
  const prepare = async (box) => ({ settings: { "pitree.githubApiUrl": (gists = await startGists(box)).url } });
  const { box, code, page } = await setUp(t, { prepare });
  await code.widen(420);
  await code.chat.getByRole("button", { name: "Open" }).last().click();
  await code.see("app.py", ".tabs-container");
  await code.say("/context");
  await code.see(/of 128k.* █+░+/);
  await code.act("Reject requests", "Omit from the Context", "Context");
  await code.row("(omitted) Reject requests", "Context").waitFor();
  await code.act("Reject requests", "Replace in the Context", "Context");
  await code.see("Save to replace it", ".tabs-container");
  await page.locator(".view-line", { hasText: "Reject" }).click();
  await page.keyboard.press("Control+a");
  await page.keyboard.insertText("Shorter");
  await page.keyboard.press("Control+s");
  await code.row("(replaced) Shorter", "Context").click();
  await code.row(/\(replaced\) .*Reject requests/).waitFor();
  await code.picture("vscode-context");
  const seen = async () => {
    const context = JSON.stringify(await box.json("context"));
    return ["Shorter", "Reject requests over the limit"].filter((text) => context.includes(`"${text}`));
  };
  assert.deepEqual(await seen(), ["Shorter"]);
  await code.act("Shorter", "Restore in the Context", "Context");
  await code.row("· Reject requests", "Context").waitFor();
  assert.deepEqual(await seen(), ["Reject requests over the limit"]);

  await code.say("/compare");
  await code.pick("dead end");
  await code.see("Compare it with");
  await code.pick("Reject requests");
  await code.see("dead end ↔ works", ".tabs-container");
  await code.see("Files changed", ".monaco-diff-editor");
  await code.picture("vscode-compare");

  box.write("out.md", "mine");
  await code.say("/export out.md");
  await code.see("out.md", ".monaco-dialog-box");
  assert.equal(box.read("out.md"), "mine");
  await code.button("Replace It");
  await until(() => /token bucket/.test(box.read("out.md")));
  await code.command("Pi: Export");
  await code.saveAs("Export", `${box.project}/page.html`);
  await until(
    () => fs.existsSync(`${box.project}/page.html`) && /<!doctype html>[^]*token bucket/i.test(box.read("page.html")),
  );
  await code.say("/share");
  await code.see("Anyone with the link");
  await page.keyboard.press("Enter");
  await page.locator(".monaco-dialog-box").waitFor({ state: "hidden" });
  await code.promptFocused();
  await code.say("/share");
  await code.see("Anyone with the link");
  assert.equal(gists.requests.length, 0);
  await code.button("Share");
  await code.see("the link is copied");
  assert.equal(gists.requests.length, 1);
  assert.match(await page.evaluate(() => navigator.clipboard.readText()), /^https:\/\/gisthost\.github\.io\/\?\w+$/);
});

test("the list of secrets lets one keep a value and add one", async (t) => {
  const story = (box) =>
    new Story(box.project).talk("Ask Blue Heron").tool("read", { path: ".env" }, "A_PASS=amber_coast");
  const { box, code } = await setUp(t, { example: false, prepare: (box) => void box.save(story(box)) });
  await code.position("");
  await code.say("/secrets");
  await code.see("A_PASS=am••••");
  await code.picture("vscode-secrets");
  await code.button("Add a Value…");
  await code.answer("A value to redact", "Blue Heron");
  await code.see("leaves out 2 values");
  await code.button("Keep a Value…");
  await code.pick("A_PASS=");
  await code.see("(KEPT)");
  assert.deepEqual((await box.run("export", "-", "--format", "md")).stdout.match(/Heron|amber_coast/g), [
    "amber_coast",
  ]);
});
