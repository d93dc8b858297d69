// Keeping and undoing what turns changed, on both engines.
import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";
import { bash, edit, numbered, Project, write } from "./support/project.js";
import { until } from "./support/sandbox.js";
import { entriesOf, six } from "./support/stories.js";

const listed = ({ files }) =>
  files.map(({ path, status, added, removed }) => `${status} ${path} +${added} -${removed}`);
const pendingPaths = async (session) => (await session.pending()).files.map((file) => file.path);
const placesOf = async (session, path, text) =>
  (await session.hunks({ path, text })).hunks.map(({ start, end, removed }) => [start, end, ...removed]);
const undo = (session, scope) => session.review({ undo: true, ...scope });
const keep = (session, scope) => session.review({ undo: false, ...scope });

for (const engine of ["builtin", "pi", "oldest pi"]) {
  describe(engine, () => {
    test("what is typed while an edit is made, or fails, stays the user's", async (t) => {
      const project = await Project.open(t, engine, { a: numbered() });
      const editor = project.editor({ a: numbered() });
      const { handlers } = project.session.client;
      const [apply, type] = [handlers["workspace/applyEdit"], () => editor.type("a", `typed\n${editor.texts.a}`)];
      handlers["workspace/applyEdit"] = () => (type(), { applied: false });
      await project.turn("fails", edit("a", "line 9", "nine"));
      assert.deepEqual(await pendingPaths(project.session), []);

      const typed = editor.texts.a.replace(numbered(), "");
      handlers["workspace/applyEdit"] = (request) => [apply(request), type()][0];
      const { prompt } = await project.turn("works", [edit("a", "line 5", "five"), edit("a", "line 9", "nine")]);
      handlers["workspace/applyEdit"] = apply;
      assert.deepEqual(listed(await project.session.pending()), ["modified a +2 -2"]);
      assert.deepEqual(listed(await project.session.changes({ entryId: prompt })), ["modified a +2 -2"]);
      await undo(project.session);
      assert.equal(editor.texts.a, `typed\ntyped\n${typed}${numbered()}`);
    });

    test("five files are reviewed hunk by hunk, across a killed server", async (t) => {
      const start = { "a.txt": numbered(), "b.txt": numbered(), "shell.txt": "old\n", "gone.txt": "gone\n" };
      const project = await Project.open(t, engine, start);
      const { prompt } = await project.turn(
        "five",
        [edit("a.txt", "line 2", "two"), edit("b.txt", "line 5\n", "")],
        [edit("a.txt", "line 8", "eight\nmore"), write("new/deep/c.txt", "c\n")],
        bash("echo new > shell.txt; rm gone.txt"),
      );
      const pending = await project.session.pending();
      assert.deepEqual(listed(pending), [
        "modified a.txt +3 -2",
        "modified b.txt +0 -1",
        "deleted gone.txt +0 -1",
        "added new/deep/c.txt +1 -0",
        "modified shell.txt +1 -1",
      ]);
      assert.deepEqual([pending.hunks, pending.turns.map((it) => [it.entryId, it.title])], [6, [[prompt, "five"]]]);
      const [first, second] = (await project.session.hunks({ path: "a.txt" })).hunks;
      await keep(project.session, { hunks: [first.id] });

      const session = await project.restart();
      assert.deepEqual(await placesOf(session, "a.txt"), [[7, 9, "line 8"]]);
      assert.deepEqual((await undo(session, { hunks: [second.id] })).files, ["a.txt"]);
      assert.equal(project.files()["a.txt"], numbered({ 2: "two" }));
      await keep(session, { paths: ["b.txt"] });
      const reviewed = { ...start, "a.txt": numbered({ 2: "two" }), "b.txt": numbered().replace("line 5\n", "") };
      const before = project.files();
      await undo(session);
      assert.deepEqual([project.files(), await pendingPaths(session)], [reviewed, []]);
      await session.redo();
      assert.deepEqual(project.files(), before);
      await session.redo();
      assert.equal(project.files()["a.txt"], numbered({ 2: "two", 8: "eight\nmore" }));
      await assert.rejects(session.redo(), { kind: "nothingToDo" });
    });

    test("an undo takes back all that it can, names the rest, and the model is told", async (t) => {
      const project = await Project.open(t, engine, { a: numbered(), b: "b\n", c: "c\n" });
      const { box, session, model } = project;
      const both = [edit("a", "line 1", "one"), edit("b", "b", "B"), edit("c", "c", "C")];
      await project.turn("go", both, edit("a", "line 9", "nine"));
      box.write("a", numbered({ 1: "mine", 9: "nine" }));
      const message = /^Left alone \(changed since in the same lines\): a\. Undid 3 changes in a, b, c\.$/;
      await assert.rejects(undo(session), { kind: "conflict", message });
      assert.deepEqual(project.files(), { a: numbered({ 1: "mine" }), b: "b\n", c: "c\n" });
      assert.deepEqual(
        (await session.hunks({ path: "a" })).hunks.map((it) => it.conflict),
        [true],
      );
      assert.deepEqual(listed(await session.pending()), ["modified a +1 -1"]);
      fs.rmSync(`${box.project}/a`);
      assert.deepEqual(listed(await session.pending()), ["modified a +1 -1"]);
      await assert.rejects(undo(session), { kind: "conflict", message: "Left alone (deleted or moved since): a." });

      for (const text of ["go on", "and on"]) await session.say(text);
      assert.match(model.sent(), /"go on".*took changes back.*: a, b, c\./);
      assert.equal(entriesOf(session.path).filter((it) => it.type === "custom_message").length, 1);
    });

    test("pending changes outlive later prompts, and a second undo does not walk back", async (t) => {
      const project = await Project.open(t, engine, { a: "a\n", b: "b\n" });
      const { session } = project;
      const older = await project.turn("older", edit("a", "a", "A"));
      await project.turn("newer", edit("b", "b", "B"));
      await session.say("only talk");
      await assert.rejects(session.prompt({ text: "refused", leafId: "missing" }));
      assert.deepEqual(
        (await session.pending()).turns.map((it) => it.title),
        ["newer", "older"],
      );
      assert.equal((await session.pending()).canUndo, true);
      await undo(session);
      assert.equal((await session.pending()).canUndo, false);
      await assert.rejects(undo(session), { kind: "nothingToDo" });
      assert.deepEqual(project.files(), { a: "A\n", b: "b\n" });
      await undo(session, { entryId: older.end });
      assert.deepEqual(project.files(), { a: "a\n", b: "b\n" });

      await project.turn("kept", edit("a", "a", "kept"));
      await keep(session);
      await assert.rejects(undo(session), { kind: "nothingToDo" });
      assert.equal(project.files().a, "kept\n");
    });

    test("an undo waits for no model, but keeps out of a tool's way", async (t) => {
      const project = await Project.open(t, engine, { a: "a\n" });
      const { box, session, model } = project;
      const { prompt } = await project.turn("go", edit("a", "a", "A"));
      const finish = model.hold({ calls: [bash("touch started; sleep 60")] });
      const asked = model.requests.length;
      const running = session.say("slow");
      await until(() => model.requests.length > asked);
      await undo(session, { entryId: prompt });
      finish();
      await until(() => fs.existsSync(`${box.project}/started`));
      await assert.rejects(session.redo(), { kind: "busy" });
      await session.stop();
      await running;
      assert.deepEqual([project.files().a, await pendingPaths(session)], ["a\n", ["started"]]);
    });

    test("what the user saves while a command runs is not the turn's", async (t) => {
      const project = await Project.open(t, engine, { mine: "mine\n", both: numbered() });
      const { box, session } = project;
      const command = "touch ../started; until [ -e ../saved ]; do sleep 0.05; done; echo turn >> both";
      const turn = project.turn("go", bash(command));
      await until(() => fs.existsSync(`${box.dir}/started`));
      const saved = { mine: "saved\n", new: "new\n", both: numbered({ 1: "saved" }) };
      for (const [name, text] of Object.entries(saved))
        session.client.notify("textDocument/didSave", { textDocument: { uri: `file://${box.write(name, text)}` } });
      await session.info();
      box.write("../saved", "");
      const { prompt } = await turn;
      assert.deepEqual(listed(await session.pending()), ["modified both +1 -0"]);
      await session.restore({ entryId: prompt });
      assert.deepEqual(project.files(), saved);
    });

    test("a command's change under unsaved text is pending, and is undone on disk", async (t) => {
      const project = await Project.open(t, engine, { a: numbered() });
      const editor = project.editor({ a: numbered({ 1: "unsaved" }) });
      project.session.client.choose("Run without saving");
      await project.turn("go", bash("echo turn >> a"));
      assert.deepEqual(listed(await project.session.pending()), ["modified a +1 -0"]);
      const [hunk] = (await project.session.hunks({ path: "a" })).hunks;
      assert.deepEqual([hunk.start, hunk.end, hunk.onDiskOnly], [0, 0, true]);
      await undo(project.session);
      assert.deepEqual([project.files().a, editor.texts.a], [numbered(), numbered({ 1: "unsaved" })]);
      assert.deepEqual(await pendingPaths(project.session), []);
    });

    test("an ignored file, one outside the project, and bytes that are no UTF-8 come back", async (t) => {
      const latin = Buffer.from("caf\xe9\nold\n", "latin1");
      const project = await Project.open(t, engine, { ".gitignore": ".env\n", ".env": "A=1\n", latin });
      const outside = project.box.write("../outside.txt", "out\n");
      await project.turn("go", [edit(".env", "1", "2"), edit(outside, "out", "OUT")], bash("echo x >> latin"));
      assert.deepEqual(await pendingPaths(project.session), [".env", outside, "latin"]);
      await undo(project.session);
      assert.deepEqual([project.box.read(".env"), project.box.read(outside)], ["A=1\n", "out\n"]);
      assert.deepEqual(fs.readFileSync(`${project.box.project}/latin`), latin);
    });
  });
}

test("what a save changes during the turn is the turn's, and later line endings are no conflict", async (t) => {
  const start = "def f():  \n  return 1\n\n\nx = 1  \n";
  const project = await Project.open(t, "builtin", { "a.py": start, "b.py": "if a:\n  one(1,2)\n" });
  const editor = project.editor({ "a.py": start });
  editor.format = (text) => text.replace(/ +$/gm, "");
  await project.turn("go", [edit("a.py", "return 1", "return 2"), edit("b.py", "one(1,2)", "two(1,2)")]);
  assert.equal(project.files()["a.py"], "def f():\n  return 2\n\n\nx = 1\n");
  project.box.write("b.py", "if a:\r\n  two(1,2)\r\n");
  await undo(project.session);
  assert.deepEqual(
    [project.files(), editor.texts["a.py"]],
    [{ "a.py": start, "b.py": "if a:\r\n  one(1,2)\r\n" }, start],
  );
});

test("hunks follow the text as it is typed, and an undo leaves unsaved text unsaved", async (t) => {
  const project = await Project.open(t, "builtin", { a: numbered(), b: numbered() });
  const { session } = project;
  await project.turn("go", [edit("a", "line 3", "three"), edit("b", "line 7", "seven")]);
  const typed = `mine\nmine\n${numbered({ 3: "three" })}`;
  assert.deepEqual(await placesOf(session, "a", typed), [[4, 5, "line 3"]]);
  assert.deepEqual(await session.nextHunk({ path: "a", line: 2 }), { path: "b", line: 6, number: 2, total: 2 });
  assert.deepEqual(await session.nextHunk({ path: "b", line: 6 }), { path: "a", line: 2, number: 1, total: 2 });

  const editor = project.editor({ a: typed });
  assert.match((await undo(session, { paths: ["a"] })).message, /Not saved.*: a\./);
  assert.deepEqual([editor.texts.a, project.files().a], [`mine\nmine\n${numbered()}`, numbered({ 3: "three" })]);
});

test("what was committed, restored away or done before there were checkpoints is not pending", async (t) => {
  const project = await Project.open(t, "builtin", { a: numbered(), b: "b\n" });
  const { box, session } = project;
  await box.git("init -q");
  await box.git("add -A");
  await box.git("commit -qm start");
  await project.turn("first", [edit("a", "line 1", "one"), edit("b", "b", "B")]);
  await box.git("commit -qm part a");
  const second = await project.turn("second", edit("a", "line 9", "nine"));
  assert.deepEqual(await placesOf(session, "a"), [[8, 9, "line 9"]]);
  await session.navigate({ entryId: second.prompt, restoreFiles: true });
  assert.deepEqual(await pendingPaths(session), ["b"]);
  await session.navigate({ entryId: second.end, restoreFiles: true });
  assert.deepEqual(await pendingPaths(session), ["a", "b"]);
  box.write("a", numbered({ 1: "one", 9: "nine, changed by hand" }));
  assert.deepEqual(await pendingPaths(session), ["a", "b"]);

  const old = await session.client.resume(box.save(six(box.project)));
  assert.deepEqual(await pendingPaths(old), []);
  await assert.rejects(undo(old), { kind: "nothingToDo" });
});

test("an edit through a buffer gives the same bytes as one on disk", async (t) => {
  const files = {
    cr: "x\rj\nkeep\ntarget\nlast\n",
    crlf: "keep\r\ntarget\r\n",
    bom: "\ufeffkeep\ntarget\n",
    unended: "keep\ntarget",
  };
  const project = await Project.open(t, "builtin", files);
  const editor = project.editor({ ...files, bom: files.bom.slice(1) });
  await project.turn(
    "go",
    Object.keys(files).map((name) => edit(name, "target", "hit")),
  );
  const expected = Object.entries(files).map(([name, text]) => [name, text.replace("target", "hit")]);
  assert.deepEqual(project.files(), Object.fromEntries(expected));
  assert.equal(editor.edits, 4);
  await undo(project.session);
  assert.deepEqual(project.files(), files);
});

test("the editor says whether a buffer is modified; without that, a text that differs is", async (t) => {
  const project = await Project.open(t, "builtin", { latin: Buffer.from("caf\xe9\n", "latin1") });
  const { box, session, model } = project;
  project.editor({ latin: "café\n" });
  await project.turn("read", ["read", { path: "latin" }]);
  assert.match(model.sent(), /café/);
  const uri = `file://${box.project}/latin`;
  session.client.notify("pi/didChangeModified", { uri, version: 1, modified: false });
  await project.turn("go", bash("echo more >> latin"));
  assert.equal((await undo(session)).message, "Undid 1 change in latin.");
  assert.deepEqual(fs.readFileSync(`${box.project}/latin`), Buffer.from("caf\xe9\n", "latin1"));
});

test("undoing a created file removes the folders that were made for it, and no other", async (t) => {
  const project = await Project.open(t, "builtin", {});
  project.box.mkdir(`${project.box.project}/mine`);
  await project.turn("go", [write("mine/made/deep/a", "a\n"), write("shared/b", "b\n")]);
  project.box.write("shared/mine", "mine");
  await undo(project.session);
  assert.deepEqual(project.files(), { mine: "/", "shared/mine": "mine" });
});

test("pruning leaves the newest work, even if that alone is over the limit", async (t) => {
  const noise = () => Buffer.from(crypto.getRandomValues(new Uint8Array(60_000))).toString("hex");
  const big = Array.from({ length: 30 }, noise).join("\n");
  const project = await Project.open(t, "builtin", { big });
  await project.turn("go", bash("rm big"));
  project.box.settings({ pitree: { checkpoints: { maxDiskMegabytes: 1 } } });
  assert.ok((await project.box.json("checkpoint", "--prune")).bytesAfter > 1e6);
  await undo(project.session);
  assert.ok(project.files().big === big);
});

test("the command line lists, keeps, undoes and redoes", async (t) => {
  const project = await Project.open(t, "builtin", { a: "a\n", b: "b\n" });
  const { box } = project;
  const { prompt } = await project.turn("go", [edit("a", "a", "A"), edit("b", "b", "B")]);
  assert.equal((await box.run("pending")).stdout, `${prompt}  go\nM a  +1 -1\nM b  +1 -1\n`);
  assert.equal((await box.run("keep", "--path", "a")).stdout, "Kept 1 change in a.\n");
  assert.deepEqual(await box.json("undo"), { files: ["b"], message: "Undid 1 change in b." });
  const again = await box.run("undo", "--json");
  assert.deepEqual([again.code, JSON.parse(again.stdout).error.kind], [1, "nothingToDo"]);
  assert.deepEqual(project.files(), { a: "A\n", b: "b\n" });
  await box.run("redo");
  assert.deepEqual(project.files(), { a: "A\n", b: "B\n" });
});
