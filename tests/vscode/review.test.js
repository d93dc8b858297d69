// Pending changes: their view, their marks in the editor, and keeping or undoing them.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { until } from "../support/sandbox.js";
import { bash, edit, errors, project, write } from "./project.js";
import { serverPid } from "./setup.js";

const PENDING = "Pending Changes";
const lines = (...all) => `${all.join("\n")}\n`;

async function reviewing(t, files, settings) {
  // The view draws only the rows that fit.
  const viewport = { width: 1280, height: 1200 };
  const made = await project(t, files, { "workbench.editor.enablePreview": false, ...settings }, viewport);
  const { code, page, becomes } = made;
  const texts = async (locator) => (await locator.allTextContents()).map((it) => it.replace(/\s+/g, " ").trim());
  const markedLines = () =>
    page.locator(".editor-instance .monaco-editor").evaluate((editor) => {
      const isMark = (it) => editor.ownerDocument.defaultView.getComputedStyle(it).backgroundColor.includes("155, 185");
      const tops = [...editor.querySelectorAll(".view-overlays .cdr")]
        .filter(isMark)
        .map((it) => it.parentNode.offsetTop);
      const all = [...editor.querySelectorAll(".view-line")].sort((a, b) => a.offsetTop - b.offsetTop);
      return all.filter((it) => tops.includes(it.offsetTop)).map((it) => it.textContent.replaceAll("\u00a0", " "));
    });
  return {
    ...made,
    /** Waits until the view has these rows. */
    lists: (...rows) => becomes(() => texts(code.pane(PENDING).locator(".monaco-icon-label-container")), rows),
    /** Waits until these are the editor's lines that are marked as added. */
    marks: (...wanted) => becomes(markedLines, wanted),
    /** The buttons of the hunk that has this summary. */
    lens: (summary, name) =>
      page.locator(".codelens-decoration:visible", { hasText: summary }).getByText(name, { exact: true }),
    async next(key, status, file) {
      await page.keyboard.press(key);
      await code.see(status, ".statusbar");
      await code.see(file, ".tab.active");
    },
    async chord(key) {
      await page.keyboard.press("Control+k");
      await page.keyboard.press(key);
    },
  };
}

test("a turn of five files is reviewed hunk by hunk, with a formatter on save, across a restart", async (t) => {
  const middle = ["b = 2", "c = 3", "d = 4", "e = 5"];
  const before = {
    "app.py": lines("a = 1", ...middle, "unused = 0", "f = 6", "g = 7", "h = 8", "i = 9", "z = 26"),
    "conf.json": '{"port":1,"host":"here"}\n',
    "old.txt": "obsolete\n",
    "shell.txt": "by hand\n",
  };
  const app = (first, unused, ...last) =>
    lines(first, ...middle, ...unused, "f = 6", "g = 7", "h = 8", "i = 9", ...last);
  const { box, model, code, page, turn, has, shows, unsaved, lists, marks, lens, next, chord } = await reviewing(
    t,
    before,
    { "editor.formatOnSave": true, "files.trimTrailingWhitespace": true },
  );
  await code.edit("conf.json");
  await code.command("Format Document");
  await unsaved("conf.json");
  await page.keyboard.press("Control+z");
  await unsaved();
  await code.edit("app.py");
  await turn(
    "change five",
    edit("app.py", ["a = 1", "a = 100  "], ["unused = 0\n", ""], ["z = 26", "y = 25\nz = 260"]),
    edit("conf.json", ["1", "2"]),
    write("lib/deep/new.py", "fresh = True\n"),
    bash("echo 'by shell' > shell.txt; rm old.txt"),
  );
  const formatted = lines("{", '    "port": 2,', '    "host": "here"', "}").trimEnd();
  await has({ "app.py": app("a = 100", [], "y = 25", "z = 260"), "conf.json": formatted });
  const others = ["conf.json+4 −1", "new.py+1 −0 · added · lib/deep", "old.txt+0 −1 · deleted", "shell.txt+1 −1"];
  await lists("change five+9 −6", "app.py+3 −3", ...others);
  await marks("a = 100", "y = 25", "z = 260");
  await lens("removed 1 line: unused = 0", "Undo").waitFor();
  await code.picture("vscode-review");

  await t.test("marks follow typing, stray keys undo nothing, and an undo leaves unsaved text unsaved", async () => {
    await code.edit("app.py");
    await page.keyboard.press("Control+Home");
    await page.keyboard.insertText("# mine\n");
    for (const key of ["Escape", "x", "Escape", "Backspace"]) await page.keyboard.press(key);
    await marks("a = 100", "y = 25", "z = 260");
    await lens("+2 −1", "Undo").click();
    await shows(`# mine\n${app("a = 100", [], "z = 26")}`);
    await unsaved("app.py");
    await marks("a = 100");
    await code.command("Pi: Redo the Last Undo");
    await marks("a = 100", "y = 25", "z = 260");
    await page.keyboard.press("Control+s");
    await has({ "app.py": `# mine\n${app("a = 100", [], "y = 25", "z = 260")}` });
    await unsaved();
  });

  await t.test("a selection stands for all its changes", async () => {
    await page.keyboard.press("Control+a");
    await chord("n");
    await has({ "app.py": `# mine\n${before["app.py"]}` });
    await code.see("conf.json", ".tab.active");
    await code.edit("app.py");
    await code.command("Pi: Redo the Last Undo");
    await marks("a = 100", "y = 25", "z = 260");
    await has({ "app.py": `# mine\n${app("a = 100", [], "y = 25", "z = 260")}` });
  });

  await t.test("keys go from change to change, and keep or undo the one at the cursor", async () => {
    await page.keyboard.press("Control+Home");
    await chord("n");
    await code.see("The cursor is on no pending change.");
    await next("Control+Alt+j", "Change 1 of", "app.py");
    await chord("y");
    await marks("y = 25", "z = 260");
    await code.see("Ln 7,", ".statusbar");
    await chord("n");
    const wanted = `# mine\n${app("a = 100", ["unused = 0"], "y = 25", "z = 260")}`;
    await has({ "app.py": wanted });
    await shows(wanted);
    await code.see("Ln 12,", ".statusbar");
    await next("Control+Alt+j", "Change 2 of", "conf.json");
    await next("Control+Alt+k", "Change 1 of", "app.py");
  });

  await t.test("they outlive a killed server, a later prompt and a reload", async () => {
    process.kill(await serverPid(box), "SIGKILL");
    await code.see("The pitree server stopped");
    await lists("change five+8 −4", "app.py+2 −1", ...others);
    await turn("later", write("later.txt", "later\n"));
    await code.reload({ sudden: false });
    await lists("later+1 −0", "later.txt+1 −0 · added", "change five+8 −4", "app.py+2 −1", ...others);
    await marks("y = 25", "z = 260");
    await code.picture("vscode-review-turns");
  });

  await t.test("Undo twice does not walk back, and a file is undone exactly", async () => {
    await code.command("Pi: Undo Edits");
    await has({ "later.txt": null });
    await code.command("Notifications: Clear All Notifications");
    await code.command("Pi: Undo Edits");
    await page.locator(".notification-list-item:has(.codicon-info)").waitFor();
    await lists("change five+8 −4", "app.py+2 −1", ...others);

    await code.row("conf.json", PENDING).click();
    await code.see("conf.json", ".tab.active");
    await code.button("Undo This File's Changes");
    await has({ "conf.json": before["conf.json"] });
    await shows(before["conf.json"]);
    await unsaved();
    await code.row("old.txt", PENDING).click();
    await code.see("obsolete", ".monaco-diff-editor");
    await code.act("change five", "Show Edits as a Diff", PENDING);
    await page.locator(".multiDiffEntry").getByText("260").waitFor();
    await code.picture("vscode-review-diff");
  });

  await t.test("a turn's undo takes back all that it can, names the rest, and the model is told", async () => {
    await code.edit("shell.txt");
    await page.keyboard.press("Control+Home");
    await page.keyboard.insertText("rewritten ");
    await page.keyboard.press("Control+s");
    await lens("changed since", "Keep").waitFor();
    await code.menu("change five", "Undo the Turn's Changes");
    await page.locator(".notification-list-item:has(.codicon-warning)", { hasText: "shell.txt" }).waitFor();
    await has({
      ...before,
      "app.py": `# mine\n${app("a = 100", ["unused = 0"], "z = 26")}`,
      "shell.txt": "rewritten by shell\n",
    });
    await until(() => !fs.existsSync(`${box.project}/lib`));
    await until(async () => (await code.pane(PENDING).getByRole("treeitem").count()) === 2);
    await code.picture("vscode-review-conflict");
    await code.act("shell.txt", "Keep Edits", PENDING);
    await lists();
    await marks();
    await turn("go on");
    assert.match(JSON.stringify(model.requests.at(-1).body.messages.slice(-2)), /old\.txt/);
    assert.deepEqual(await errors(page), []);
  });
});

test("an edit of an open file changes the same bytes as one on disk, and a commit ends its review", async (t) => {
  const before = {
    "cr.txt": "x\rj\nkeep\ntarget\nlast\n",
    "crlf.txt": "\uFEFFkeep\r\ntarget\r\nlast",
  };
  const { box, code, turn, has, unsaved, lists, marks } = await reviewing(t, before);
  const latin = (word) => Buffer.from(`caf\xe9\n${word}\n`, "latin1");
  const latinIs = (word) => until(() => fs.readFileSync(`${box.project}/latin.txt`).equals(latin(word)));
  box.write("latin.txt", latin("target"));
  const git = (...args) => box.exec("git", ["-c", "user.name=T", "-c", "user.email=t@example.com", ...args]);
  await git("init");
  for (const name of ["latin.txt", ...Object.keys(before)]) await code.edit(name);
  const edits = Object.keys(before).map((name) => edit(name, ["target", "hit"]));
  await turn("edit", ...edits, bash("LC_ALL=C sed -i s/target/hit/ latin.txt"));
  const after = Object.fromEntries(Object.entries(before).map(([name, it]) => [name, it.replace("target", "hit")]));
  await has(after);
  await latinIs("hit");
  await marks("hit");
  await code.edit("cr.txt");
  await marks("hit");

  await code.chat.getByRole("button", { name: "Undo" }).click();
  await has(before);
  await latinIs("target");
  await unsaved();
  await code.pane(PENDING).getByText("Redo the last undo").click();
  await has(after);
  await git("add", "crlf.txt", "latin.txt");
  await git("commit", "-m", "Two of three");
  await lists("edit+1 −1", "cr.txt+1 −1");
});

test("what is typed and saved at once after an undo does not bring the rejected line back", async (t) => {
  const { code, page, turn, has, marks, lens } = await reviewing(t, { "app.py": lines("a = 1", "b = 2", "c = 3") });
  await code.edit("app.py");
  await turn("change", edit("app.py", ["a = 1", "a = 100"]));
  await marks("a = 100");
  await page.locator(".editor-instance .view-line", { hasText: "c = 3" }).click();
  await page.keyboard.press("Control+End");
  await code.see("Ln 4, Col 1", ".statusbar");
  await lens("+1 −1", "Undo").click();
  await page.keyboard.type("typed");
  await page.keyboard.press("Control+s");
  await code.see("Undid 1 change", ".statusbar");
  // The save may have come before the undo, which then finds unsaved text or saves it.
  await page.keyboard.press("Control+s");
  await has({ "app.py": `${lines("a = 1", "b = 2", "c = 3")}typed` });
});
