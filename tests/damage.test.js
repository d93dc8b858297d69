import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { textOf } from "./support/client.js";
import { contextIn } from "./support/pi.js";
import { Sandbox } from "./support/sandbox.js";
import { entriesOf, random, six, SIX, Story } from "./support/stories.js";

const whole = (lines) => `${lines.join("\n")}\n`;
const changed = (at, change) => (lines) => whole(lines.with(at, change(lines[at])));
const FIVE = SIX.toSpliced(2, 1);
const TORN =
  '{"type":"message","id":"torn","parentId":"e6","timestamp":"2026-01-01T00:00:00.000Z","message":{"role":"user","con';
const deep = `${"[".repeat(50_000)}${"]".repeat(50_000)}`;

// Each is the damage, the lines that must be reported, and the messages that must be there.
const cases = {
  "a BOM": [(lines) => `\ufeff${whole(lines)}`, []],
  CRLF: [(lines) => `${lines.join("\r\n")}\r\n`, []],
  "blank lines": [(lines) => `\n${lines.join("\n \n\n")}\n\n  `, []],
  "no final newline": [(lines) => lines.join("\n"), []],
  "a torn last line": [(lines) => whole(lines) + TORN, [8]],
  "NULs at the end": [(lines) => whole(lines) + "\0".repeat(5000), [8]],
  "NULs before an entry": [changed(4, (line) => "\0".repeat(100) + line), [5]],
  "a cut line that shows its links": [changed(3, (line) => line.slice(0, 120)), [4], FIVE],
  "a cut line that does not": [changed(3, (line) => line.slice(0, 20)), [4, 5], FIVE],
  "an entry glued to a torn one": [changed(4, (line) => TORN.replace('"e6"', '"e3"') + line), [5]],
  "the last entry glued to a torn one, unended": [
    (lines) => lines.with(6, TORN.replace('"e6"', '"e5"') + lines[6]).join("\n"),
    [7],
  ],
  "two whole entries on a line": [(lines) => whole(lines.toSpliced(3, 2, lines[3] + lines[4])), [4]],
  "a last line {}": [(lines) => whole([...lines, "{}"]), [8]],
  "a last line 42": [(lines) => whole([...lines, "42"]), [8]],
  "every line twice": [(lines) => whole(lines.flatMap((line) => [line, line])), [2, 4, 6, 8, 10, 12, 14]],
  "the whole file twice": [(lines) => whole([...lines, ...lines]), [8, 9, 10, 11, 12, 13, 14]],
  "two entries with one id": [(lines) => whole(lines).replaceAll('"e5"', '"e2"'), [6]],
  "a parent cycle": [changed(1, (line) => line.replace("null", '"e6"')), [2]],
  "an entry that is its own parent": [changed(3, (line) => line.replace('"parentId":"e2"', '"parentId":"e3"')), [4]],
  "half an emoji": [changed(3, (line) => line.replace("three", "three\\ud83d")), [], SIX.with(2, "three\ufffd")],
  "invalid UTF-8": [
    (lines) => Buffer.from(whole(lines).replace("three", "three\xff"), "latin1"),
    [],
    SIX.with(2, "three\ufffd"),
  ],
  "a raw U+2028": [changed(3, (line) => line.replace("three", "th\u2028ree")), [], SIX.with(2, "th\u2028ree")],
  "deeply nested arguments": [
    changed(4, (line) =>
      line.replace('"four"}', `"four"},{"type":"toolCall","id":"c","name":"x","arguments":{"a":${deep}}}`),
    ),
    [],
  ],
  "no usage": [changed(2, (line) => line.replace(/"usage":.*?}},/, "")), []],
  "null content": [changed(3, (line) => line.replace(/\[.*\]/, "null")), [], SIX.with(2, "")],
  "fields of the wrong type": [
    changed(2, (line) => line.replace('"input":100', '"input":"x"').replace('"stop"', "[]")),
    [],
  ],
  "an unknown role": [changed(3, (line) => line.replace('"user"', '"oracle"')), []],
  "an unknown type": [changed(3, (line) => line.replace('"message"', '"future"')), [], FIVE, 6],
};

for (const [name, [damage, reported, expected = SIX, rows = expected.length]] of Object.entries(cases)) {
  test(name, async (t) => {
    const box = new Sandbox(t);
    const model = await box.model();
    const bytes = Buffer.from(damage(six(box.project).lines()));
    const session = await box.open(box.save(bytes));
    assert.deepEqual([await session.texts(), (await session.rows()).length], [expected, rows]);
    assert.deepEqual([...new Set(session.opened.problems.map((it) => it.line))], reported);
    assert.equal((await session.client.request("pi/list")).total, 1);
    assert(fs.readFileSync(session.path).equals(bytes));

    assert.equal((await session.say("seven")).stopReason, "stop");
    const after = [...expected, "seven", "Done."];
    assert.deepEqual([await session.texts(), await (await box.open(session.path)).texts()], [after, after]);
    assert(fs.readFileSync(session.path).subarray(0, bytes.length).equals(bytes));
    assert.equal(
      JSON.parse(box.read(session.path).split("\n").at(-4)).message.role,
      "system",
      "the append starts a line",
    );
    assert.deepEqual([session.client.notices().length, model.invalid], [Math.min(reported.length, 1), []]);

    const copy = await box.json("repair", session.path);
    const [header] = entriesOf(copy.path);
    assert.deepEqual([header.parentSession, header.id === session.opened.id, copy.problems], [session.path, false, []]);
    if (name.includes("nested")) return assert(box.read(copy.path).includes(deep));
    const inPi = contextIn(box, copy.path).messages.filter((it) => it.role !== "system");
    assert.deepEqual(
      inPi.map((it) => textOf(it).toWellFormed()),
      after,
    );
  });
}

test("a placeholder keeps a branch and a compaction's boundary where they were", async (t) => {
  const box = new Sandbox(t);
  const story = six(box.project)
    .at("e2")
    .talk("other", "way")
    .add("compaction", { summary: "sum", firstKeptEntryId: "e7", tokensBefore: 1 });
  const session = await box.open(box.save(changed(7, (line) => line.slice(0, 100))(story.lines())));
  assert.deepEqual(
    [await session.texts(), await session.texts({ leafId: "e8" })],
    [
      ["sum", "way"],
      ["one", "two", "way"],
    ],
  );
  for (const copy of [await session.clone(), await session.forkTree()]) {
    assert.deepEqual(contextIn(box, copy.path).messages.map(textOf), ["sum", "way"]);
  }
});

test("what is not a session, or is too new, is refused with the cause and left alone", async (t) => {
  const box = new Sandbox(t);
  const client = await box.serve();
  const refused = [
    ["hello\n", /not a Pi session/],
    ['{"type":"note"}\n', /not a Pi session/],
    ["", /is empty/],
    [new Story(box.project, { version: 4 }).talk("hi").text(), /format 4.*Update pitree/],
  ];
  for (const [content, message] of refused) {
    const path = box.save(content);
    await assert.rejects(client.resume(path), { kind: "notASession", message });
    await assert.rejects(client.request("pi/delete", { paths: [path], permanent: true }), { kind: "notASession" });
    assert.equal((await box.run("repair", path)).code, 1);
    assert.deepEqual([box.read(path), (await client.request("pi/list")).total], [content, 0]);
  }
});

test("repair supplies a lost header", async (t) => {
  const box = new Sandbox(t);
  const file = box.save(whole(six(box.project).lines().slice(3)));
  assert.match((await box.run("tree", "--session", file)).stderr, /lost its header.*pitree repair/);
  assert.deepEqual(
    (await box.json("list")).sessions.map((it) => [it.path, it.title]),
    [[file, "three"]],
  );
  const copy = await box.json("repair");
  assert.deepEqual([contextIn(box, copy.path).messages.map(textOf), copy.cwd], [SIX.slice(2), box.project]);
});

test("a read-only file is read, refuses writes, and can be cloned", async (t) => {
  const box = new Sandbox(t);
  const story = six(box.project);
  const file = box.save(story);
  fs.chmodSync(file, 0o400);
  const session = await box.open(file);
  await assert.rejects(session.navigate({ entryId: "e2" }), { message: /read-only.*Clone/ });
  assert.deepEqual([box.read(file), await session.client.bind(await session.clone()).texts()], [story.text(), SIX]);
});

test("a line over the limit is skipped, and one of 40 MB is read", async (t) => {
  const box = new Sandbox(t);
  const lines = six(box.project).lines();
  const file = box.save(`${lines.slice(0, 3).join("\n")}\n${"x".repeat(257 << 20)}\n`);
  fs.appendFileSync(
    file,
    whole(lines.slice(3)).replace('"five"}', `"five"},{"type":"image","data":"${"A".repeat(40 << 20)}"}`),
  );
  const session = await box.open(file);
  assert.deepEqual(
    (await session.rows()).map((row) => row.text),
    SIX,
  );
  assert.deepEqual(session.opened.problems, [{ line: 4, message: "The line is longer than the limit of 256 MiB." }]);
});

test("under random damage every intact message stays, in order, also in the repaired copy", async (t) => {
  const box = new Sandbox(t);
  const client = await box.serve();
  const texts = Array.from({ length: 20 }, (_, at) => `message ${at}`);
  for (let seed = 1; seed <= 150; seed++) {
    const { below, pick } = random(seed);
    const [header, ...lines] = new Story(box.project).talk(...texts).lines();
    const intact = [];
    const damaged = lines.map((line, at) => {
      const torn = line.slice(0, 1 + below(line.length - 1));
      if (below(6) === 0) return torn + pick(["\n", "\0\0", ""]);
      intact.push(texts[at]);
      return (
        pick([line, line, line, `${line}\n${line}`, `\0${line}`, `{}\n${line}`, `${torn}\n${line}`, `${line}\r`]) + "\n"
      );
    });
    const session = await client.resume(box.save(`${header}\n${damaged.join("")}`, `${seed}.jsonl`));
    assert.deepEqual(await session.texts(), intact, `seed ${seed}`);
    await session.name({ name: "one more write" });
    assert.deepEqual(await session.texts(), intact, `seed ${seed}`);
    const copy = await client.request("pi/repair", { path: session.path });
    assert.deepEqual(contextIn(box, copy.path).messages.map(textOf), intact, `seed ${seed}`);
  }
});
