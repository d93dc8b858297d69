// From a file's lines to prompts, across sessions. How lines are matched is tested in Rust.
import assert from "node:assert/strict";
import fs from "node:fs";
import test from "node:test";
import { pathToFileURL } from "node:url";
import { Sandbox } from "./support/sandbox.js";
import { Story } from "./support/stories.js";

const [MINE, FIRST, SECOND] = [
  "import handwritten_module\n",
  "bucket = make_bucket(10)\n",
  "bucket.refill(every=60)\n",
];
const edit = (oldText, newText, path = "app.py") => ["edit", { path, edits: [{ oldText, newText }] }, "Changed."];

function blamer(box, client) {
  const uri = pathToFileURL(`${box.project}/app.py`).href;
  const ranges = async (text) => (await client.request("pi/blame", { uri, text })).ranges;
  return { ranges, prompts: async (text) => (await ranges(text)).map((it) => [it.start, it.end, it.prompt]) };
}

test("recorded calls count on every branch, but not failed ones, context, or a fork's copy", async (t) => {
  const box = new Sandbox(t);
  const story = new Story(box.project).talk("Add a bucket").tool(...edit(MINE, MINE + FIRST, `${box.project}/app.py`));
  story
    .at(null)
    .talk("Try this")
    .tool(...edit("", SECOND), { isError: true });
  const path = box.save(story);
  const copy = new Story(box.project, { parentSession: path });
  copy.entries.push(...story.entries.slice(1));
  box.save(copy);
  box.save(new Story(`${box.project}-other`).talk("Elsewhere").tool(...edit("", MINE)));
  box.write("app.py", MINE + FIRST + SECOND);
  const { ranges, prompts } = blamer(box, await box.serve());
  const [{ start, end, entryId, promptId, time, ...range }, ...others] = await ranges();
  assert.deepEqual([start, end, range.path, entryId, promptId, others], [1, 2, path, "e3", "e1", []]);
  assert.equal(time, story.entries[1].timestamp);
  assert.deepEqual(await prompts(`\n\n  ${FIRST}`), [[2, 3, "Add a bucket"]]);

  const later = box.save(new Story(box.project).talk("Refill it").tool(...edit(FIRST, FIRST + SECOND)));
  assert.deepEqual(await prompts(), [
    [1, 2, "Add a bucket"],
    [2, 3, "Refill it"],
  ]);
  const { stdout } = await box.run("blame", "app.py", "-L", "1,2");
  assert.match(
    stdout,
    /^unknown\n +1 {2}import.*\n\[1\] e1 [-\d]+ [:\d]+ Add a bucket\n +2 {2}bucket = .*\n\n\[1\] Add a bucket\n/,
  );
  assert.deepEqual(
    (await box.json("blame", "app.py", "-L", "3,")).ranges.map((it) => it.prompt),
    ["Refill it"],
  );
  assert.match((await box.run("blame", "app.py", "-L", "9,10")).stderr, /has only 3 lines/);
  assert.match((await box.run("blame", "gone.py")).stderr, /gone\.py/);

  fs.rmSync(later);
  assert.deepEqual(await prompts(), [[1, 2, "Add a bucket"]]);
  const [cache] = fs.globSync(`${box.home}/.cache/pitree/blame-*`);
  assert.equal(fs.statSync(cache).mode & 0o077, 0);
  assert(!fs.readFileSync(cache).includes("Refill it"));
  fs.writeFileSync(cache, "no database");
  assert.deepEqual(await prompts(), [[1, 2, "Add a bucket"]]);
});

test("a write has only the lines that its branch had not seen in the file", async (t) => {
  const box = new Sandbox(t);
  const write = (content) => ["write", { path: "app.py", content }, "Wrote."];
  const story = new Story(box.project)
    .talk("One")
    .tool("read", { path: "app.py" }, MINE)
    .tool(...write(MINE + FIRST));
  box.save(story.talk("Two").tool(...write(MINE + FIRST + SECOND)));
  const { prompts } = blamer(box, await box.serve());
  assert.deepEqual(await prompts(MINE + FIRST + SECOND), [
    [1, 2, "One"],
    [2, 3, "Two"],
  ]);
});

for (const engine of ["builtin", "pi"]) {
  test(`with checkpoints, commands count too, and so does part of a line (${engine})`, async (t) => {
    const box = new Sandbox(t);
    const model = await box.model();
    box.installPi();
    box.write("app.py", `${MINE}limit = 10 * per_minute\n`);
    const client = await box.serve({ options: { engine, approvals: false } });
    const session = await client.start();
    model.reply({ calls: [["bash", { command: `printf '${FIRST}' >> app.py` }]] }, "Done.");
    await session.say("By command");
    model.reply({ calls: [edit("10 *", "25 *").slice(0, 2)] }, "Done.");
    await session.say("By edit");
    const { prompts } = blamer(box, client);
    assert.deepEqual(await prompts(), [
      [1, 2, "By edit"],
      [2, 3, "By command"],
    ]);
  });
}
