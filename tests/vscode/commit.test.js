// From review to commit in VS Code: comments, hunks from a comparison, one undo, the commit, and room for the conversation.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { numbered } from "../support/project.js";
import { withHistory } from "../support/repository.js";
import { edit, errors, project, write } from "./project.js";

const chord = async (page, key) => {
  await page.keyboard.press("Control+k");
  await page.keyboard.press(key);
};

for (const engine of ["builtin", "pi"]) {
  test(`${engine}: a turn is reviewed, two hunks are objected to in one prompt, and the result is committed`, async (t) => {
    const { box, model, code, page, turn, becomes } = await project(
      t,
      { "a.py": numbered() },
      { "pitree.engine": engine },
    );
    const git = await withHistory(box);
    const comments = (...texts) => becomes(() => page.locator(".review-widget .comment-body").allInnerTexts(), texts);
    await turn("Spell them out", write("a.py", numbered({ 2: "two", 5: "fiv", 8: "eigt" })));
    await code.edit("a.py");
    await page.keyboard.press("Control+Alt+j");
    await code.see("Change 1 of 3");
    await chord(page, "y");
    await code.see("Ln 5,", ".statusbar");
    await chord(page, "i");
    await code.answer("A comment", "five, please");
    await comments("five, please");
    await page.locator(".codelens-decoration").getByText("Comment").last().click();
    await code.answer("A comment", "typo");
    await comments("five, please", "typo");
    await page.getByRole("button", { name: "Change the Comment" }).last().click();
    await code.answer("Comment", "typo: eight");
    await code.reload({ sudden: false });
    await comments("five, please", "typo: eight");
    await code.chat.getByText("The next prompt sends 2 comments").waitFor();
    await code.picture("vscode-comments");

    const mended = numbered({ 2: "two", 5: "five", 8: "eight" });
    model.reply({ calls: [write("a.py", mended)] }, "Mended.");
    await code.say("");
    await code.prompt.press("Enter");
    await code.position("Mended.");
    await comments();
    assert.match(model.sent(), /five, please[^]*-line 5[^]*\+fiv[^]*typo: eight/);
    await code.chat.locator("#running").waitFor({ state: "hidden" });
    await code.chat.getByRole("button", { name: "Keep all" }).click();
    await code.chat.locator("#review").waitFor({ state: "hidden" });
    await code.command("Pi: Commit All That Is Kept");
    await code.see("Commit (Ctrl+Enter)");
    await code.picture("vscode-commit");
    fs.chmodSync(box.write(".git/hooks/pre-commit", "#!/bin/sh\necho lint-says-no; exit 1\n"), 0o755);
    await page.keyboard.press("Control+Enter");
    await code.see("lint-says-no", ".part.panel");
    fs.rmSync(`${box.project}/.git/hooks/pre-commit`);
    model.reply("Name the numbers");
    await page.locator(".codelens-decoration").getByText("Ask the model").click();
    await code.see(/Name.the.numbers/, ".editor-instance");
    await page.locator(".codelens-decoration").getByText("Commit (").click();
    await code.see("Committed 1 file");
    assert.deepEqual(
      [await git("show", "HEAD:a.py"), await git("log", "-1", "--format=%s")],
      [mended, "Name the numbers\n"],
    );
    await becomes(() => page.locator(".tab .label-name").allInnerTexts(), ["a.py"]);
  });
}

test("diffs have the buttons of a review, a comparison gives one hunk at a time, and one undo takes it back", async (t) => {
  const { code, page, turn, has, diffOf } = await project(t, { "a.py": numbered() }, {});
  const lens = (text) => diffOf("a.py").locator(".codelens-decoration:visible").getByText(text, { exact: true });
  await turn("way A", write("a.py", numbered({ 1: "a1", 5: "a5", 9: "\tline 9" })));
  await code.menu("way A", "Show the Turn's Changes");
  await diffOf("a.py").getByText("white space only").waitFor();
  await lens("Undo").last().click();
  await has({ "a.py": numbered({ 1: "a1", 5: "a5" }) });
  await lens("Comment").first().click();
  await code.answer("A comment", "in a diff");
  await code.see("in a diff", ".review-widget");
  await code.picture("vscode-diff-review");
  await page.getByRole("button", { name: "Remove the Comment" }).first().click();
  await code.chat.locator("#comments").waitFor({ state: "hidden" });

  await code.act("way A", "Edit and Resend");
  await code.pick("Conversation and files");
  await code.promptIs("way A");
  await turn("way B", write("a.py", numbered({ 1: "b1" })));
  await code.say("/compare");
  await lens("Take left").first().click();
  await has({ "a.py": numbered({ 1: "a1" }) });
  await code.picture("vscode-take-hunk");
  await code.row("Did way B").click();
  await page.keyboard.press("Control+z");
  await page.keyboard.press("Control+z");
  await has({ "a.py": numbered() });
  await page.keyboard.press("Control+Shift+z");
  await has({ "a.py": numbered({ 1: "b1" }) });
  assert.deepEqual(await errors(page), []);
});

test("the conversation gets a tab in one click, a long turn stays folded, and the palette has what applies", async (t) => {
  const { model, code, page } = await project(t, { "a.py": "one\n" }, {});
  await page.keyboard.press("F1");
  await code.input.fill(">Pi: ");
  await code.option("Pi: New Session").waitFor();
  assert.equal(await code.option(/Pi: (Stop|Keep|Omit|Commit|Answer)/).count(), 0);
  await page.keyboard.press("Escape");

  await code.prompt.fill("half a thought");
  await code.pane("Conversation").locator(".pane-header").hover();
  await code.button("Open the Conversation in a Tab");
  await code.pane("Conversation").waitFor({ state: "hidden" });
  await page.locator(".tab", { hasText: "Pi" }).waitFor();
  await code.promptIs("half a thought");
  model.reply({ calls: Array.from({ length: 15 }, () => ["read", { path: "a.py" }]) }, "Read it all.");
  await code.say("a long one");
  await code.chat.getByText("Read it all.").waitFor();
  await code.reload({ sudden: false });
  await code.chat.getByText("Read it all.").waitFor();
  await code.row("a long one").waitFor();
  await code.drawn();
  assert.equal(await code.row("read a.py").count(), 0);
  await code.picture("vscode-tab");
  await page.locator(".tab", { hasText: "Pi" }).getByRole("button").click();
  await code.pane("Conversation").waitFor();
  await code.chat.getByText("Read it all.").waitFor();
});

test("after an inline prompt the keys go to the code, and Keep means the whole thread", async (t) => {
  const { model, code, page, has, unsaved } = await project(t, { "a.py": numbered() }, {});
  await code.edit("a.py");
  for (const [line, text] of [
    [5, "five"],
    [8, "eight"],
  ]) {
    await page.keyboard.press("Control+Alt+p");
    await page.locator(".review-widget .monaco-editor.focused").waitFor();
    model.reply({ calls: [edit("a.py", [`line ${line}`, text])] }, `Made ${text}.`);
    await page.keyboard.type(text, { delay: 10 });
    await page.keyboard.press("Enter");
    await code.see(`Made ${text}.`, ".review-widget");
    await page.locator(".editor-instance > .monaco-editor.focused").waitFor();
    await code.chat.locator("#running").waitFor({ state: "hidden" });
  }
  await code.pane("Pending Changes").getByText("eight").waitFor();
  await page.locator(".review-widget").getByRole("button", { name: "Keep Edits" }).click();
  await code.pane("Pending Changes").waitFor({ state: "hidden" });
  await Promise.all([has({ "a.py": numbered({ 5: "five", 8: "eight" }) }), unsaved()]);
});
