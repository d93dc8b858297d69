import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { textOf } from "./support/client.js";
import * as Pi from "./support/pi.js";
import { repo, Sandbox } from "./support/sandbox.js";
import { entriesOf, messagesOf, random, six, step, Story, user } from "./support/stories.js";

test("our context equals Pi's at every leaf", async (t) => {
  const box = new Sandbox(t);
  const client = await box.serve();
  for (let seed = 1; seed <= 25; seed++) {
    const pi = Pi.randomSession(box, seed, 90);
    const session = await client.resume(pi.getSessionFile());
    for (const { id } of pi.getEntries()) {
      const expected = Pi.plain(Pi.buildSessionContext(pi.getEntries(), id));
      assert.deepEqual(await session.context({ leafId: id }), expected, `seed ${seed}, leaf ${id}`);
    }
    const { tokens } = Pi.estimateProjectedContextTokens(pi.buildSessionProjection(), pi.getBranch());
    assert.equal(session.opened.stats.context.tokens, tokens, `seed ${seed}`);
    assert.equal(session.opened.name, pi.getSessionName());
    assert.deepEqual(session.opened.problems, []);
  }
});

test("our cut point, token count and file lists equal Pi's", async (t) => {
  const box = new Sandbox(t);
  const model = await box.model();
  const client = await box.serve();
  const seen = { cuts: 0, split: 0, none: 0 };
  for (let seed = 100; seed < 300; seed++) {
    const keepRecentTokens = [1, 60, 300, 900][seed % 4];
    box.settings({ compaction: { keepRecentTokens } });
    const pi = Pi.randomSession(box, seed, 40);
    const expected = Pi.prepareCompaction(pi.getBranch(), { keepRecentTokens });
    const session = await client.resume(pi.getSessionFile());
    if (!expected) {
      await assert.rejects(session.compact(), { kind: "nothingToDo" }, `seed ${seed}`);
      seen.none++;
      continue;
    }
    const { firstKeptEntryId, tokensBefore } = await session.compact();
    assert.deepEqual(
      [firstKeptEntryId, tokensBefore],
      [expected.firstKeptEntryId, expected.tokensBefore],
      `seed ${seed}`,
    );
    const modified = [...new Set([...expected.fileOps.edited, ...expected.fileOps.written])].sort();
    const readFiles = [...expected.fileOps.read].filter((file) => !modified.includes(file)).sort();
    assert.deepEqual(entriesOf(session.path).at(-1).details, { readFiles, modifiedFiles: modified });
    assert.deepEqual(Pi.contextIn(box, session.path), await session.context());
    seen.cuts++;
    seen.split += expected.isSplitTurn;
  }
  assert(seen.cuts > 60 && seen.split > 15 && seen.none > 5, JSON.stringify(seen));
  assert.deepEqual(model.invalid, []);
});

test("we and Pi take turns at random, and Pi opens all that we write at the same place", async (t) => {
  const box = new Sandbox(t);
  const model = await box.model();
  box.settings({ compaction: { keepRecentTokens: 50 } });
  const client = await box.serve();
  const allowed = (error) => assert.match(error.kind, /nothingToDo|invalidParams/);
  for (let seed = 1; seed <= 12; seed++) {
    const dice = random(seed);
    let session = await client.resume(Pi.randomSession(box, seed, 20).getSessionFile());
    for (let round = 0; round < 40; round++) {
      const [before, { path }] = [fs.readFileSync(session.path), session];
      const entryId = dice.pick(await session.rows({ filter: "all" })).id;
      const copy = async (method, params) => {
        const expected = method === "fork" ? undefined : await session.context();
        const made = client.bind(await session[method](params));
        if (expected) assert.deepEqual(await made.context(), expected);
        if (fs.existsSync(made.path)) session = made;
      };
      await dice.pick([
        () => session.navigate({ entryId }),
        () => session.navigate({ entryId, summary: {} }),
        () => session.say(dice.words(20)),
        () => session.label({ entryId, label: "mine" }),
        () => session.name({ name: dice.words(3) }),
        () => session.compact().catch(allowed),
        () => session.editContext({ entryId, replacement: dice.pick([undefined, "new"]) }).catch(allowed),
        () => session.editContext({ entryId, restore: true }).catch(allowed),
        () => copy(dice.pick(["fork", "clone", "forkTree"]), { entryId }),
        () => {
          const pi = Pi.SessionManager.open(session.path, box.folder);
          for (let count = 0; count < 3; count++) step(pi, dice);
        },
      ])();
      assert(fs.readFileSync(path).subarray(0, before.length).equals(before), "written lines never change");
      assert.deepEqual(await session.context(), Pi.contextIn(box, session.path), `seed ${seed}, round ${round}`);
      assert.deepEqual((await session.info()).problems, []);
    }
  }
  assert.deepEqual(model.invalid, []);
});

test("the totals are those of Pi's /session", async (t) => {
  const box = new Sandbox(t);
  box.installPi();
  await box.model();
  const file = Pi.randomSession(box, 7, 120).getSessionFile();
  const { stats } = await box.json("info", "--session", file);
  const pi = box.spawn("pi", ["--mode", "rpc", "--session", file]);
  pi.stdin.end('{"type":"get_session_stats"}\n');
  const records = Buffer.concat(await pi.stdout.toArray())
    .toString()
    .trim()
    .split("\n");
  const { data } = records.map((it) => JSON.parse(it)).find((it) => it.command === "get_session_stats");
  for (const key of [
    "userMessages",
    "assistantMessages",
    "toolCalls",
    "toolResults",
    "totalMessages",
    "tokens",
    "cost",
  ]) {
    assert.deepEqual(stats[key], data[key], key);
  }
});

test("formats 1 and 2 read as in Pi, unchanged, and the first write upgrades them", async (t) => {
  const box = new Sandbox(t);
  for (const version of [1, 2]) {
    const story = six(box.project).add("compaction", { summary: "short", firstKeptEntryId: "e3", tokensBefore: 9 });
    story.message({ role: "hookMessage", customType: "hook", content: "hooked", display: true, timestamp: 1 });
    story.add("future", { kept: [1e21, "\ud83d"] }).entries[0].version = version;
    if (version === 1) {
      story.entries
        .slice(1)
        .forEach((entry) => delete entry.id && delete entry.parentId && delete entry.firstKeptEntryId);
      story.entries[7].firstKeptEntryIndex = 3;
      delete story.entries[0].version;
    }
    const file = box.save(story);
    const expected = Pi.contextIn(box, file);
    const [session, again] = [await box.open(file), await box.open(file)];
    const ids = (await session.rows({ filter: "all" })).map((row) => row.id);
    assert.deepEqual(await session.context(), expected);
    assert.deepEqual(await again.rows(), await session.rows());
    assert.equal(box.read(file), story.text());
    assert.equal(
      (await session.client.request("pi/search", { query: "three" })).hits.find((it) => it.path === file).entryId,
      ids[2],
    );

    await session.name({ name: "upgraded" });
    assert.equal(box.read(`${file}.bak`), story.text());
    const [header, ...entries] = entriesOf(file);
    assert.deepEqual(
      [header.version, entries.slice(0, -1).map((it) => it.id), entries[8].kept],
      [3, ids, [1e21, "\ud83d"]],
    );
    assert.deepEqual([Pi.contextIn(box, file), await again.context()], [expected, expected]);
  }
});

test("an old file that Pi upgrades in place while we have it open is read again", async (t) => {
  const box = new Sandbox(t);
  const story = new Story(box.project, { version: undefined }).talk("one", "two");
  story.entries.slice(1).forEach((entry) => delete entry.id && delete entry.parentId);
  const session = await box.open(box.save(story));
  Pi.SessionManager.open(session.path, box.folder).appendMessage(user("three"));
  await session.name({ name: "named" });
  assert.deepEqual(Pi.contextIn(box, session.path).messages.map(textOf), ["one", "two", "three"]);
  assert(!fs.existsSync(`${session.path}.bak`));
});

test("terminal Pi and pitree go on from each other's turns", async (t) => {
  const box = new Sandbox(t);
  box.installPi();
  const model = await box.model();
  box.write("a.txt", "alpha\n");
  model.reply(
    { calls: [["read", { path: "a.txt" }]] },
    "Pi read it",
    { calls: [["bash", { command: "echo beta" }]] },
    "pitree ran it",
    "Pi again",
  );
  assert.equal((await box.exec("pi", ["-p", "first"])).stdout, "Pi read it\n");
  assert.equal((await box.run("--engine", "builtin", "-c", "-p", "second")).stdout, "pitree ran it\n");
  assert.doesNotMatch(model.sent(), /running inside pi/);
  assert.equal((await box.exec("pi", ["-c", "-p", "third"])).stdout, "Pi again\n");
  assert.match(model.sent(), /running inside pi.*first.*alpha.*second.*beta.*third/);
  assert.doesNotMatch(model.sent(), /follows along in their editor/);
  assert.deepEqual(model.requests.at(-1).body.tools, model.requests[0].body.tools);
  const [file, ...others] = fs.readdirSync(box.folder);
  assert.deepEqual(
    [messagesOf(`${box.folder}/${file}`, "user").map(textOf), others, model.invalid],
    [["first", "second", "third"], [], []],
  );
});

test("sessions in the repository and in PITREE_SAMPLES read as in Pi, and stay unchanged", async (t) => {
  const box = new Sandbox(t);
  const folders = [`${repo}examples`, process.env.PITREE_SAMPLES].filter(Boolean);
  for (const file of folders.flatMap((folder) => fs.globSync(`${folder}/*.jsonl`))) {
    const before = fs.readFileSync(file);
    const [session, pi] = [await box.open(file), Pi.openCopy(box, file)];
    const context = await session.context();
    t.diagnostic(
      `${file.split("/").at(-1)}: ${session.opened.stats.entries} entries, ${context.messages.length} in context`,
    );
    assert.deepEqual([session.opened.stats.entries, session.opened.problems], [pi.getEntries().length, []]);
    assert.deepEqual(context, Pi.plain(pi.buildSessionContext()));
    assert(before.equals(fs.readFileSync(file)));
  }
});
