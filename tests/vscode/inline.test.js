// The inline thread: where the keys go, and which answers it shows.
import assert from "node:assert/strict";
import { test } from "node:test";
import { edit, errors, project } from "./project.js";

test("a thread shows its own turns whole, and Ctrl+Alt+P always gives a box", async (t) => {
  const text = "one = 1\ntwo = 2\nthree = 3\n";
  const { model, code, page, has, becomes, unsaved } = await project(t, { "a.py": text }, {});
  const box = page.locator(".review-widget .monaco-editor.focused");
  const open = async (line) => {
    await page.locator(".editor-instance .view-line", { hasText: line }).first().click();
    await page.keyboard.press("Control+Alt+p");
    await box.waitFor();
  };
  const send = async (prompt) => {
    await page.keyboard.type(prompt, { delay: 10 });
    await page.keyboard.press("Enter");
  };
  const paragraphs = page.locator(".review-widget .comment-body :is(p, .comment-body-plainstring)");
  const says = (...wanted) => becomes(() => paragraphs.allInnerTexts(), wanted);
  await code.edit("a.py");

  await open("two");
  await open("two");
  await page.keyboard.press("Control+Alt+p");
  model.reply({ text: "First I edit.", calls: [edit("a.py", ["three = 3", "drei = 3"])] });
  const release = model.hold({ text: "Then I explain." });
  await send("translate");
  const first = ["translate", "First I edit.", "Then I explain."];
  await says(...first);
  model.reply("For the sidebar.");
  await code.say("something else");
  release();
  await code.position("For the sidebar.");
  await says(...first);

  await open("two");
  await says(...first);
  await code.picture("vscode-inline-again");
  model.reply("Because.");
  await send("why");
  await says(...first, "why", "Because.");
  await page.locator(".review-widget").getByRole("button", { name: "Ask Pi to go on" }).click();
  await box.waitFor();
  model.reply("Yes.");
  await send("sure");
  await says(...first, "why", "Because.", "sure", "Yes.");
  await code.picture("vscode-inline-thread");
  await unsaved();

  await page.locator(".review-widget").getByRole("button", { name: "Undo Edits" }).click();
  await has({ "a.py": text });
  await open("one");
  model.reply("Elsewhere.");
  await send("and here");
  await says("and here", "Elsewhere.");
  assert.equal(await page.locator(".review-widget:visible").count(), 1);
  assert.deepEqual(await errors(page), []);
});

test("Pi reads and edits unsaved text with no question, and leaves it unsaved", async (t) => {
  const { model, code, page, turn, has, shows, unsaved } = await project(
    t,
    { "a.py": "one" },
    { "pitree.engine": "pi" },
  );
  await code.edit("a.py");
  await page.keyboard.type("typed ");
  await unsaved("a.py");
  await turn("change it", ["read", { path: "a.py" }], edit("a.py", ["one", "two"]));
  await Promise.all([shows("typed two"), unsaved("a.py"), has({ "a.py": "one" })]);
  assert.match(model.sent(), /but not saved/);
});

test("a prompt whose key is pressed twice is sent once, and says once that it was stopped", async (t) => {
  const { model, code, page } = await project(t, { "a.py": "one" }, {});
  await code.edit("a.py");
  await page.keyboard.press("Control+Alt+p");
  await page.locator(".review-widget .monaco-editor.focused").waitFor();
  await page.keyboard.type("only once", { delay: 10 });
  model.hold({ text: "Going" });
  await Promise.all([page.keyboard.press("Control+Enter"), page.keyboard.press("Control+Enter")]);
  await code.see("Going", ".review-widget");
  await code.command("Pi: Stop");
  await code.see("Stopped.", ".review-widget");
  await code.chat.locator("#running").waitFor({ state: "hidden" });
  assert.deepEqual((await page.locator(".review-widget").innerText()).match(/only once|Stopped/g), [
    "only once",
    "Stopped",
  ]);
});

test("going back to a prompt that is previewed ends the preview", async (t) => {
  const { code, page, turn, has } = await project(t, { a: "one" }, {});
  await turn("hello");
  await turn("way A", edit("a", ["one", "two"]));
  await page.getByRole("treeitem", { name: /way A/ }).first().click();
  await page.keyboard.press("Control+Enter");
  await code.pick("Conversation and files");
  await has({ a: "one" });
  await code.position("hello");
  await code.drawn();
  assert.doesNotMatch(await code.chat.locator("body").innerText(), /Preview|Did way A/);
});
