// The turn view, previews of a turn, and the mark for a position that is hidden.
import assert from "node:assert/strict";
import test from "node:test";
import { Sandbox } from "./support/sandbox.js";
import { assistant, Story } from "./support/stories.js";

const DAY = 86_400_000;
const edit = (path, oldText, newText) => ["edit", { path, edits: [{ oldText, newText }] }, "Changed."];

/** e1 edits two files, e9 fails, a second answer to e9 is stopped, and e13 comes a day later. */
function work(box) {
  const story = new Story(box.project).talk("Add the limit");
  story.tool(...edit(`${box.project}/packages/coding-agent/src/limits/bucket.ts`, "a\n", "b\nc\n"));
  story.tool("write", { path: "new.ts", content: "one\n" }, "Wrote.");
  story.tool(...edit("other.ts", "x\n", "y\n").slice(0, 2), "Not found.", { isError: true });
  story.message(assistant("The limit is in.")).talk("Test it");
  story.message(assistant([], { stopReason: "error", errorMessage: "Overloaded" }));
  story.at("e9").message(assistant("Starting", { stopReason: "aborted" }));
  story.add("compaction", { summary: "So far.", firstKeptEntryId: "e9", tokensBefore: 5000 });
  story.time += DAY;
  return story
    .talk("Run it")
    .tool("bash", { command: `cd ${box.project} && make` }, "ok")
    .message(assistant("It runs."));
}

async function setUp(t) {
  const box = new Sandbox(t);
  return { box, session: await box.open(box.save(work(box))) };
}

const drawn = (rows) => rows.map(({ prefix, marker, text }) => `${prefix}${marker} ${text}`);

test("a turn is one row, with its changes, its ending, its cost and its day", async (t) => {
  const { box, session } = await setUp(t);
  const rows = await session.rows({ turns: true });
  assert.deepEqual(drawn(rows), ["● Add the limit", "● Test it", "● 5.0k tokens", "◆ Run it"]);
  const facts = rows.map(({ turn, status }) => [
    turn.files,
    turn.added,
    turn.removed,
    turn.steps,
    turn.branches,
    status,
  ]);
  assert.deepEqual(facts, [
    [2, 3, 1, 4, 0, undefined],
    [0, 0, 0, 2, 1, "aborted"],
    [0, 0, 0, 0, 0, undefined],
    [0, 0, 0, 2, 0, undefined],
  ]);
  const days = (rows) => rows.map((row) => row.turn.day !== undefined);
  assert.deepEqual(days(rows), [true, false, false, true]);
  assert.deepEqual(days(await session.rows({ turns: true, offset: 1 })), [false, false, true]);
  const steps = await session.rows({ filter: "all", limit: 8 });
  assert.equal(
    rows[0].cost,
    steps.reduce((sum, row) => sum + (row.cost ?? 0), 0),
  );
  assert.match(
    (await box.run("tree", "--turns")).stdout,
    /\d{4}\nturn:e1 +\d\d:\d\d ● you 2 files \+3 -1 Add the limit\n.*■ Test it/,
  );
});

test("a turn unfolds to its steps and the branches among them, in rows and in the outline", async (t) => {
  const { session } = await setUp(t);
  assert.deepEqual(drawn(await session.rows({ turns: true, unfolded: ["e9", ""] })), [
    "● Add the limit",
    "● Test it",
    "├─○ Overloaded",
    "● Starting",
    "● 5.0k tokens",
    "● Run it",
    "● bash make",
    "◆ It runs.",
  ]);
  const inside = async (parent) => (await session.outline({ turns: true, parent })).items.map((it) => it.entry.text);
  assert.deepEqual(await inside("e1"), [
    "edit …/src/limits/bucket.ts",
    "write new.ts",
    "edit other.ts",
    "The limit is in.",
  ]);
  assert.deepEqual(await inside("e9"), ["Overloaded", "Starting"]);
  assert.deepEqual((await session.outline({ turns: true, reveal: "e10" })).path, ["e9", "e10"]);
  assert.deepEqual(drawn(await session.rows({ turns: true, query: "new.ts" })), ["● Add the limit", "◇ write new.ts"]);
});

test("counts come from checkpoints where there are any, so a command's changes are among them", async (t) => {
  const box = new Sandbox(t);
  const model = await box.model();
  model.reply({ calls: [["bash", { command: "seq 5 > numbers.txt" }]] }, "Done.");
  const session = await (await box.serve({ options: { approvals: false } })).start();
  await session.say("Count");
  const [{ turn }] = await session.rows({ turns: true });
  assert.deepEqual([turn.files, turn.added, turn.removed], [1, 5, 0]);
});

test("a row above a hidden position is marked apart, and an entry can be shown whatever the filter", async (t) => {
  const { session } = await setUp(t);
  const mark = async (params) => {
    const { id, marker, positionBelow } = (await session.rows(params)).find((row) => row.current);
    return [id, marker, positionBelow];
  };
  await session.label({ entryId: "e8", label: "works" });
  assert.deepEqual(await mark({}), ["e16", "◆", undefined]);
  assert.deepEqual(await mark({ filter: "labeled-only" }), ["e8", "◇", true]);
  assert.deepEqual(await mark({ query: "make" }), ["e15", "◇", true]);
  assert.deepEqual((await session.rows({ turns: true }))[0].turn.labels, ["works"]);
  assert.deepEqual(
    (await session.rows({ filter: "user-only", also: "e3" })).map((row) => row.id),
    ["e1", "e3", "e9", "e13"],
  );
  await session.navigate({ entryId: "e3" });
  assert.deepEqual(await mark({ turns: true }), ["e1", "◇", true]);
});

test("the preview of a prompt has its changes and its answer, and that of a hit has the match", async (t) => {
  const { box, session } = await setUp(t);
  const { entries, endId } = await session.transcript({ leafId: "e1", turn: true, offset: -1 });
  assert.match(entries[0].markdown, /Add the limit[^]*Changed 2 files[^]*`new.ts` \+1 -0/);
  assert.deepEqual([entries.at(-1).markdown, endId], ["The limit is in.", "e8"]);
  assert.equal((await session.transcript({ leafId: "e1" })).entries.length, 1);
  assert.equal((await session.transcript({ leafId: "e8", query: "LIMIT" })).match, "limit");

  const path = box.save(
    new Story(box.project).talk("Look").tool("bash", { command: "cat" }, `${"hay\n".repeat(30_000)}a Needle`),
  );
  const peek = await session.client.request("pi/peek", { path, entryId: "e3", query: "needle" });
  assert.equal(peek.match, "Needle");
  assert(peek.markdown.includes("a Needle") && peek.markdown.length < 30_000);
});
