// One undo and one redo for all that is done to the files, and hunks from either branch.
import assert from "node:assert/strict";
import { test } from "node:test";
import { edit, numbered, Project } from "./support/project.js";

const change = (line, text) => edit("a.txt", `line ${line}\n`, `${text}\n`);

for (const engine of ["builtin", "pi"]) {
  test(`${engine}: undo goes back through turns, undos and restores, and redo comes forward again`, async (t) => {
    const project = await Project.open(t, engine, { "a.txt": numbered() });
    const { box, session } = project;
    const states = [];
    const after = async (work) => (states.push(box.read("a.txt")), work());
    const first = await after(() => project.turn("first", change(1, "one"), change(3, "three")));
    await after(async () =>
      session.review({ hunks: [(await session.hunks({ path: "a.txt" })).hunks[1].id], undo: true }),
    );
    await after(() => project.turn("second", change(5, "five")));
    await session.review({ all: true, undo: false });
    await after(() => session.revert({ entryId: first.prompt }));
    states.push(box.read("a.txt"));
    const byHand = (text) => text.replace("line 9", "by hand");
    box.write("a.txt", byHand(box.read("a.txt")));

    for (let round = 0; round < 2; round++) {
      for (const state of states.slice(0, -1).reverse()) {
        await session.undo();
        assert.equal(box.read("a.txt"), byHand(state));
      }
      await assert.rejects(session.undo(), /Nothing to undo/);
      for (const state of states.slice(1)) {
        assert((await session.pending()).canRedo);
        await session.redo();
        assert.equal(box.read("a.txt"), byHand(state));
      }
      await assert.rejects(session.redo(), /Nothing to redo/);
    }
  });
}

test("an undone turn is pending again after a redo, an edit in the way is not lost, and a new turn ends the redo", async (t) => {
  const project = await Project.open(t, "builtin", { "a.txt": numbered() });
  const { box, session } = project;
  await project.turn("first", change(1, "one"));
  assert.match((await box.run("undo", "--last")).stdout, /^"first": Reverted the turn in 1 file/);
  assert.equal((await session.pending()).hunks, 0);
  await box.run("redo");
  assert.equal((await session.pending()).hunks, 1);
  await project.turn("second", change(5, "five"));
  box.write("a.txt", numbered({ 1: "one", 5: "mine" }));
  assert.match((await box.run("undo", "--last")).stderr, /cannot be merged.*--conflicts/);
  assert.match((await session.undo({ conflicts: "overwrite" })).message, /next undo brings back the edits/);
  await session.undo();
  assert.equal(box.read("a.txt"), numbered({ 1: "one", 5: "mine" }));
  await project.turn("third", change(7, "seven"));
  await assert.rejects(session.redo(), /Nothing to redo/);
});

test("one hunk is taken from either side of a comparison", async (t) => {
  const project = await Project.open(t, "builtin", { "a.txt": numbered() });
  const { box, session } = project;
  const a = await project.turn("way a", change(1, "a1"), change(4, "a4\nmore"), change(8, "a8"));
  await session.navigate({ entryId: a.prompt, restoreFiles: true });
  const b = await project.turn("way b", change(1, "b1"), change(8, "b8"));
  const compared = { baseId: a.end, entryId: b.end, path: "a.txt" };
  assert.deepEqual((await session.fileDiff(compared)).hunks[1], { beforeStart: 3, beforeEnd: 5, start: 3, end: 4 });
  box.write("a.txt", numbered({ 1: "b1", 6: "by hand", 8: "mine" }));
  const take = (index, fromBase) => session.takeHunk({ ...compared, index, fromBase });
  await take(1, true);
  assert.match((await take(1, true)).message, /has those lines already/);
  await box.run("take-hunk", a.end, b.end, "a.txt", "1");
  assert.equal(box.read("a.txt"), numbered({ 1: "a1", 4: "a4\nmore", 6: "by hand", 8: "mine" }));
  await take(0, false);
  await assert.rejects(take(2, true), /neither side's/);
  await assert.rejects(take(3, true), /no such change/);
  assert.equal(box.read("a.txt"), numbered({ 1: "b1", 4: "a4\nmore", 6: "by hand", 8: "mine" }));
  await session.undo();
  assert.match(box.read("a.txt"), /^a1/);
});

test("a hunk of white space alone says what changed", async (t) => {
  const project = await Project.open(t, "builtin", { "a.txt": numbered() });
  await project.turn("go", change(2, "\tline 2 "), change(5, "five"));
  const { hunks } = await project.session.hunks({ path: "a.txt" });
  assert.deepEqual(
    hunks.map((it) => it.whiteSpace),
    ["white space only: “line·2⏎” became “→line·2·⏎”", undefined],
  );
});
