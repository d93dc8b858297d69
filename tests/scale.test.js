// Odd sessions whose work or memory must stay in proportion. No test here measures the clock.
import assert from "node:assert/strict";
import fs from "node:fs";
import test from "node:test";
import { Sandbox, sleep, until } from "./support/sandbox.js";
import { assistant, call, result, Story } from "./support/stories.js";

const statusOf = (client, file) => fs.readFileSync(`/proc/${client.child.pid}/${file}`, "utf8");
const peakMegabytes = (client) => /VmHWM:\s+(\d+)/.exec(statusOf(client, "status"))[1] / 1000;
const bytesRead = (client) => Number(/rchar: (\d+)/.exec(statusOf(client, "io"))[1]);
const ticks = (client) => statusOf(client, "stat").split(" ").slice(13, 15).join();

test("a reply with thousands of calls is not read again for each of them", async (t) => {
  const box = new Sandbox(t);
  const calls = Array.from({ length: 3000 }, (_, at) =>
    call(`c${at}`, "edit", { path: `${at}.ts`, oldText: "a", newText: "b" }),
  );
  const story = new Story(box.project)
    .talk("Go")
    .message(assistant(calls), ...calls.map(({ id }) => result(id, "edit", "Done.")));
  const session = await box.open(box.save(story));
  assert.equal((await session.transcript()).entries.length, 3002);
  assert.equal((await session.rows({ query: "2999.ts" })).length, 1);
  assert.equal((await session.rows({ turns: true }))[0].turn.files, 3000);
  assert(bytesRead(session.client) < 20 * story.text().length);
});

test("a row of 200,000 position markers stands for the entry above it", async (t) => {
  const box = new Sandbox(t);
  const story = new Story(box.project).talk("Go", "Gone");
  for (let at = 0; at < 200_000; at++) story.add("custom", { customType: "pitree.position" });
  const session = await box.open(box.save(story));
  assert.equal((await session.info()).leafId, "e2");
  assert.equal((await session.tree({ filter: "all", limit: 1 })).total, 200_002);
});

test("a cancelled search stops working, within one long text too", async (t) => {
  const box = new Sandbox(t);
  const text = Array.from({ length: 2_000_000 }, (_, at) => `é${((at * 7919) % 100_003).toString(36)}`).join(" ");
  const session = await box.open(box.save(new Story(box.project).talk("Go", text)));
  const query = "re:(\\b\\w+\\s+){60}\\W\\W";
  for (const start of [() => session.tree({ query }), () => session.client.request("pi/search", { query })]) {
    const search = start();
    await sleep(500);
    search.cancel();
    await assert.rejects(search, (error) => error.data.kind === "cancelled");
    const isIdle = async () => ticks(session.client) === (await sleep(300), ticks(session.client));
    await until(isIdle, () => "the server is still at work", 10);
  }
});

const LINES = {
  "a long text": () => assistant("let a = 1;\n".repeat(4_200_000)),
  "empty lines": () => assistant("\n".repeat(25_000_000)),
  "small blocks": () => assistant(Array(16_000_000).fill({})),
  "a long list": () => assistant([{ type: "text", text: "See" }, call("c", "tool", { list: Array(25e6).fill(0) })]),
};

for (const [name, message] of Object.entries(LINES)) {
  test(`one line of 50 MB takes a small multiple of that: ${name}`, async (t) => {
    const box = new Sandbox(t);
    const session = await box.open(box.save(new Story(box.project).talk("Go").message({ ...message(), usage: {} })));
    assert.deepEqual((await session.info()).problems, []);
    assert.equal((await session.rows({ query: "go" })).length, 1);
    assert.equal((await session.rows()).length, 2);
    await session.contextView();
    const { entries } = await session.transcript({ html: true });
    assert.deepEqual([entries.length, entries[1].markdown.length < 5e6], [2, true]);
    t.diagnostic(`${peakMegabytes(session.client)} MB`);
    assert(peakMegabytes(session.client) < 400);
  });
}
