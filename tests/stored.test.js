// What an earlier release stored opens whole. Only the project's path was replaced in these files.
import assert from "node:assert/strict";
import fs from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import { gunzipSync } from "node:zlib";
import { edit, numbered, Project } from "./support/project.js";
import { repo } from "./support/sandbox.js";

test("checkpoints of format 1 keep their pending changes, redo, undo of a restore and files", async (t) => {
  const stored = (name) => fs.readFileSync(`${repo}tests/stored/checkpoints-1/${name}`);
  const files = JSON.parse(stored("files.json"));
  const project = await Project.open(t, "builtin", files);
  const { box } = project;
  const database = new DatabaseSync(box.write(`${project.store}/store.sqlite`, gunzipSync(stored("store.sqlite.gz"))));
  assert.equal(database.prepare("PRAGMA user_version").get().user_version, 1);
  for (const table of ["scanned_folders", "checkpoints", "restores", "reviews"])
    database.prepare(`UPDATE ${table} SET project = ?`).run(box.project);
  database.close();
  const saved = box.save(stored("session.jsonl").toString().replaceAll("/project", box.project));
  const session = (project.session = await project.session.client.resume(saved));

  const pending = (await session.pending()).turns.map(({ title, files }) => [title, ...files.map((it) => it.path)]);
  assert.deepEqual(pending, [
    ["three", "a"],
    ["two", ".env"],
    ["one", "src/c"],
  ]);
  await session.redo();
  await session.undoRestore();
  assert.deepEqual(project.files(), { ...files, b: "B\n", "new/d": "d\n" });
  await project.turn("four", edit("a", "line 5", "five"));
  assert.equal((await box.json("checkpoint", "--prune")).checkpoints, 0);
  await session.restore({ entryId: (await session.rows())[0].id });
  assert.deepEqual(project.files(), { ...files, a: numbered(), b: "b\n", "src/c": "c\n", ".env": "A=1\n" });
});
