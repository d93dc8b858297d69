// The files follow the tree: going back, diffs, taking a file, and the editors of restored files.
import assert from "node:assert/strict";
import { test } from "node:test";
import { until } from "../support/sandbox.js";
import { bash, errors, project, write } from "./project.js";
import { serverPid } from "./setup.js";

for (const engine of ["builtin", "pi"]) {
  test(`${engine}: try A, go back, try B, compare, return to A, take a file from B, undo that`, async (t) => {
    const start = { "app.py": "way = None\n" };
    const { code, page, turn, has, shows, diffOf } = await project(t, start, { "pitree.engine": engine });
    const wayA = { "app.py": "way = 'A'\n", "a.py": "only_in_a = 1\n", "b.py": null };
    const wayB = { "app.py": "way = 'B'\n", "a.py": null, "b.py": "only_in_b = 2\n" };
    await code.edit("app.py");
    await turn("way A", write("app.py", wayA["app.py"]), write("a.py", wayA["a.py"]));

    await code.act("way A", "Edit and Resend");
    await code.option(/a\.py.*\+0 −1 · deleted/).waitFor();
    await code.option(/app\.py.*\+1 −1/).waitFor();
    await code.picture("vscode-go-back");
    await code.pick("Conversation and files");
    await has({ ...start, "a.py": null });
    await shows(start["app.py"]);
    await code.promptIs("way A");
    await turn("way B", bash(`echo "way = 'B'" > app.py; echo 'only_in_b = 2' > b.py`));

    await code.menu("Did way B", "Show the Turn's Changes");
    await diffOf("b.py").getByText("only_in_b").waitFor();
    await diffOf("app.py").getByText("None").waitFor();
    await code.say("/compare");
    await diffOf("Conversation.md").getByText("Did way A.").waitFor();
    await code.picture("vscode-compare-code");
    await diffOf("a.py").getByText("only_in_a").waitFor();

    await code.act("way A", "Continue After This Turn");
    await code.pick("Conversation and files");
    await code.position("Did way A");
    await code.promptFocused();
    await has(wayA);

    await code.command("Notifications: Clear All Notifications");
    await code.button("Take a File from a Branch…");
    await code.option("Take nothing").waitFor();
    await code.picture("vscode-take");
    await code.pick(/b\.py.*from .*way B/);
    await has({ ...wayA, "b.py": wayB["b.py"] });
    await code.button("Undo");
    await has(wayA);

    if (engine === "builtin") await code.reload({ sudden: false });
    await diffOf("app.py").getByText("'B'").click({ button: "right" });
    await code.choose("Take This Version of the File");
    await has({ ...wayA, "app.py": wayB["app.py"] });
    await code.see("Restored 1 file.");
    assert.deepEqual(await errors(page), []);
  });
}

test("open files follow a restore exactly, and keep what was typed", async (t) => {
  const numbered = (first, last = "five") => `${first}  \ntwo\nthree\nfour\n${last}`;
  const before = { "odd.json": '\uFEFF{"a":1,  \r\n"b":2}', "notes.txt": numbered("one") };
  const after = { "odd.json": '{"a":3}\n', "notes.txt": numbered("ONE!") };
  const { box, model, code, page, turn, has, shows, unsaved } = await project(t, before, {
    "editor.formatOnSave": true,
    "files.trimTrailingWhitespace": true,
    "files.insertFinalNewline": true,
    "workbench.editor.enablePreview": false,
  });
  const type = async (place, text) => {
    await code.edit("notes.txt");
    await page.keyboard.press(place);
    await page.keyboard.insertText(text);
    await unsaved("notes.txt");
  };
  const restore = async (row) => {
    await code.menu(row, "Restore the Files of This Entry");
    await code.pick("Restore the files");
  };
  await turn("start");
  await turn("change", bash(`echo '{"a":3}' > odd.json; sed -i s/one/ONE!/ notes.txt`));
  await has(after);

  await t.test("an Enter too many moves no file, and the tree says where they are", async () => {
    await code.act(/^start/, "Continue After This Turn");
    await code.option("Files only").waitFor();
    await page.keyboard.type("files");
    await page.keyboard.press("Enter");
    await code.position("Did start");
    await code.see("files elsewhere", ".pane-header");
    await code.pane("Tree").hover();
    await code.pane("Tree").getByRole("button", { name: "Reveal Where the Files Are" }).click();
    await code.row("(files here)").waitFor();
    await code.picture("vscode-files-elsewhere");
    await has(after);
  });

  await t.test("a saved file changes in one undo step, and unsaved text is merged", async () => {
    await type("Control+End", " typed");
    await code.edit("odd.json");
    await restore(/start/);
    await shows('{"a":1,  \n"b":2}');
    await has({ "odd.json": before["odd.json"] });
    await code.see("CRLF", ".statusbar");
    await code.see("UTF-8 with BOM", ".statusbar");
    await code.edit("odd.json");
    await page.keyboard.press("Control+z");
    await shows(after["odd.json"]);
    await page.keyboard.press("Control+Shift+z");
    await unsaved("notes.txt");
    await code.edit("notes.txt");
    await shows(numbered("one", "five typed"));
    await page.keyboard.press("Control+z");
    await shows(numbered("ONE!", "five typed"));
    await page.keyboard.press("Control+Shift+z");
    await code.command("File: Save without Formatting");
    await has({ "notes.txt": numbered("one", "five typed") });
  });

  await t.test("a conflict asks, and what is overwritten can be had back", async () => {
    const mine = numbered("my one", "five typed");
    await type("Control+Home", "my ");
    await code.edit("odd.json");
    await restore(/\d +change/);
    await code.see("cannot be merged", ".quick-input-title");
    await code.option(/notes\.txt.*cannot be merged/).waitFor();
    await code.picture("vscode-conflict");
    await code.pick("Keep these files as they are");
    await code.see("Kept as they are");
    await has({ "odd.json": after["odd.json"] });
    await unsaved("notes.txt");

    await restore(/\d +change/);
    await code.pick("Overwrite the edits");
    await code.see("Your edits were overwritten");
    await has(after);
    await unsaved();
    await shows(after["odd.json"]);
    await code.edit("notes.txt");
    await shows(after["notes.txt"]);
    await page.keyboard.press("Control+z");
    await shows(mine);
    await page.keyboard.press("Control+Shift+z");
    await unsaved();

    await code.command("Pi: Undo the Last Change to the Files");
    await code.see("Undid the restore");
    await shows(mine);
    await unsaved("notes.txt");
    await has({ "notes.txt": numbered("one", "five typed") });
    await code.edit("notes.txt");
    await page.keyboard.press("Control+s");
    await has({ "notes.txt": "my one\ntwo\nthree\nfour\nfive typed\n" });
    assert.deepEqual(await errors(page), []);
  });

  await t.test("a fork offers the files, and the settings answer for the user or turn checkpoints off", async () => {
    const configure = async (settings) => {
      const file = `${box.dir}/data/Machine/settings.json`;
      const server = await serverPid(box);
      box.write(file, { ...JSON.parse(box.read(file)), ...settings });
      await until(async () => ![0, server].includes(await serverPid(box)));
    };
    await code.command("Notifications: Clear All Notifications");
    await code.menu(/start/, "Fork");
    await code.pick("Conversation and files");
    await code.see("Forked into a new session.");
    await has({ "odd.json": before["odd.json"], "notes.txt": "my one\ntwo\nthree\nfour\nfive typed\n" });
    await code.button("Undo");
    await has({ "odd.json": after["odd.json"] });

    await configure({ "pitree.restoreFiles": "always", "pitree.checkpoints": false });
    await code.act("Did start", "Continue from Here");
    await has({ "odd.json": before["odd.json"] });
    await turn("unseen", bash("echo 1 > new.txt"));
    await code.say("/changes");
    await code.see(/checkpoint/, ".notifications-toasts");
    assert.deepEqual(model.invalid, []);
  });
});

test("a kept turn is reverted and applied from its row, and a restore offers what still differs", async (t) => {
  const start = { ".gitignore": ".env\n", ".env": "KEY=1\n", "a.txt": "a\n", "b.txt": "b\n" };
  const { box, code, page, turn, has } = await project(t, start, {});
  await turn("first", write("a.txt", "A\n"));
  await code.command("Pi: Keep All");
  await turn("second", write("b.txt", "B\n"), bash("rm .env"));
  await code.command("Notifications: Clear All Notifications");

  await code.menu("first", "Undo the Turn's Changes");
  await code.button("Revert the Turn");
  await code.pick("Revert the turn");
  await has({ "a.txt": "a\n", "b.txt": "B\n" });
  await code.menu("first", "Apply This Turn");
  await code.pick("Apply the turn");
  await has({ "a.txt": "A\n" });

  box.write("mine.txt", "mine\n");
  await code.command("Notifications: Clear All Notifications");
  await code.menu("first", "Restore the Files of This Entry");
  await code.pick("Restore the files");
  await code.see("Ignored, so not restored");
  await code.picture("vscode-still-differs");
  await code.button("The Other Files…");
  await code.pick("Take the files that still differ too");
  await code.pick("Restore exactly");
  await has({ "mine.txt": null, ".env": null });
  await code.menu("first", "Restore the Files of This Entry");
  await code.pick("Only bring back .env");
  await has({ ".env": start[".env"] });
  assert.deepEqual(await errors(page), []);
});

test("a turn's row says what it did to git, and a restore on another branch asks", async (t) => {
  const { box, model, code, has } = await project(t, { "a.txt": "a\n" }, {});
  await box.git("init -qb main", "add -A", "commit -qm start", "config user.name t", "config user.email t@example.com");
  model.reply({ calls: [bash("echo A > a.txt; git commit -qam 'Use capitals'")] }, "Done.");
  await code.say("Write it in capitals and commit that");
  await code.row(/\(committed\) \+1 −1/).waitFor();
  await code.picture("vscode-git");
  await box.git("checkout -qb other");
  await code.menu("Write it in", "Revert This Turn");
  await code.pick("Revert the turn");
  await code.see("That was on branch main, and git is on branch other now.");
  await code.button("Change Them");
  await has({ "a.txt": "a\n" });
});

test("a turn's row means the whole turn, and going back during a run is refused at once", async (t) => {
  const { code, model, turn, has, diffOf } = await project(t, { "a.py": "start\n" }, {});
  await turn("way A", write("a.py", "from_A\n"));
  await code.act("way A", "Edit and Resend");
  await code.pick("Conversation and files");
  await code.promptIs("way A");
  await turn("way B", write("a.py", "from_B\n"));
  await code.menu("way A", "Compare With");
  await diffOf("a.py").getByText("from_A").waitFor();
  await diffOf("a.py").getByText("from_B").waitFor();
  await code.menu("way A", "Restore the Files");
  await code.pick("Restore the files");
  await has({ "a.py": "from_A\n" });
  await code.menu("way B", "Omit");
  await code.row(/\(omitted\) Did way B/).waitFor();

  model.hold({ text: "Going on" });
  await code.say("on");
  await code.chat.getByText("Going on").waitFor();
  assert.doesNotMatch(model.sent(), /way B|from_B/);
  await code.act("way A", "Edit and Resend");
  await code.see("Cannot move while the session is running");
});
