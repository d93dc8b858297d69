// Writes that go wrong: a full disk, a killed process, and a lock that another pitree holds.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { setUp } from "./support/engine.js";
import { Sandbox, until } from "./support/sandbox.js";
import { six, SIX } from "./support/stories.js";

/** Holds the session's lock as another pitree would. Returns the function that gives it up. */
async function holdLock(box, file) {
  const holder = box.spawn("flock", ["--no-fork", `${file}.lock`, "sh", "-c", "echo held; exec cat"]);
  await new Promise((resolve) => holder.stdout.once("data", resolve));
  return () => holder.stdin.end();
}

test("an append that the disk cuts short is taken back, and the prompt stays a draft", async (t) => {
  const box = new Sandbox(t);
  await box.model();
  box.settings({ pitree: { checkpoints: { enabled: false } } });
  const wrap = ["bash", "-c", 'trap "" XFSZ; ulimit -f 12; exec "$@"', "-"];
  const session = await box.open(box.save(six(box.project)), { wrap });
  const [before, text] = [box.read(session.path), "x".repeat(10_000)];
  await assert.rejects(session.name({ name: text + text }), { kind: "io", message: /Cannot write.*too large/i });
  await session.drafts();
  await session.saveDraft({ id: "mine", text });
  await assert.rejects(session.say(text, { draftId: "mine" }), { kind: "io" });
  assert.equal(box.read(session.path), before);
  assert.equal((await session.drafts()).aside[0].text, text);
  await session.name({ name: "fits" });
  assert.deepEqual([await session.texts(), (await session.info()).problems], [SIX, []]);
});

test("what a killed pitree left is swept by the next write, and nothing else is", async (t) => {
  const box = new Sandbox(t);
  const file = box.save(six(box.project), "a.jsonl");
  const old = [".pitree-Ab3dE9.tmp", "gone.jsonl.lock", "held.jsonl.lock", ".pitree-my-notes.tmp", "other.tmp"];
  for (const name of old) fs.utimesSync(box.save("", name), 1, 1);
  box.save("", ".pitree-inWork.tmp");
  await holdLock(box, `${box.folder}/held.jsonl`);
  await box.run("tree");
  assert.equal(fs.readdirSync(box.folder).length, 7);
  await box.run("tree", "--session", file, "--name", "written");
  assert.deepEqual(fs.readdirSync(box.folder).sort(), [
    ".pitree-inWork.tmp",
    ".pitree-my-notes.tmp",
    "a.jsonl",
    "held.jsonl.lock",
    "other.tmp",
  ]);
});

for (const engine of ["builtin", "pi"]) {
  test(`${engine}: waiting for a lock holds nobody up, and can be cancelled or stopped`, async (t) => {
    const { box, session, client } = await setUp(t, engine);
    const before = box.read(session.path);
    const release = await holdLock(box, session.path);
    const waiting = [session.name({ name: "no" }), session.navigate({ entryId: "e2" })];
    assert.equal((await session.rows()).length, 6);
    waiting.forEach((request) => request.cancel());
    await Promise.all(waiting.map((request) => assert.rejects(request, { kind: "cancelled" })));

    const prompt = assert.rejects(session.say("no"), { kind: "cancelled" });
    await until(() => client.events("start").length);
    await session.stop();
    await prompt;
    assert.equal(box.read(session.path), before);

    const patient = session.name({ name: "yes" });
    release();
    assert.equal((await patient).name, "yes");
  });
}
