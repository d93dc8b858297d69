// What a model writes about a session when it is asked to: a name, or a summary that the user has shaped.
import assert from "node:assert/strict";
import { test } from "node:test";
import { textOf } from "./support/client.js";
import { setUp } from "./support/engine.js";
import { contextIn, openCopy } from "./support/pi.js";
import { until } from "./support/sandbox.js";
import { entriesOf, SIX } from "./support/stories.js";

for (const engine of ["builtin", "pi"]) {
  test(`${engine}: a name is asked for only on request, and its cost is counted`, async (t) => {
    const { box, model, session, client } = await setUp(t, engine);
    await session.editContext({ entryId: "e3" });
    const before = await session.info();
    assert.equal(model.requests.length, 0);
    model.reply('"Counting to six".');
    const after = await session.autoName({ model: "other" });
    assert.deepEqual([after.name, openCopy(box, session.path).getSessionName()], Array(2).fill("Counting to six"));
    assert.deepEqual(
      [model.requests[0].body.model, model.requests[0].body.tools, after.model.modelId],
      ["other", undefined, "small"],
    );
    assert.match(model.sent(), /USER: one\\nUSER: five\\nAGENT: six/);
    assert(after.stats.cost > before.stats.cost);

    const release = model.hold({ text: "Late" });
    const late = session.autoName();
    await until(() => model.requests.length === 2);
    await session.name({ name: "Mine" });
    release();
    assert.equal((await late).name, "Mine");

    const saved = box.read(session.path);
    model.reply({ status: 400 });
    await assert.rejects(session.autoName(), { kind: "model", message: /The name failed.*Scripted failure/ });
    model.hold({ text: "Slow" });
    const stopped = assert.rejects(session.autoName(), { kind: "cancelled" });
    await until(() => model.requests.length === 4);
    await session.stop();
    await stopped;
    assert.equal(box.read(session.path), saved);
    await assert.rejects((await client.start()).autoName(), { kind: "nothingToDo" });
  });

  test(`${engine}: a compaction keeps all from a chosen turn, and another model may write it`, async (t) => {
    const { box, model, session } = await setUp(t, engine);
    const view = await session.contextView({ keepFrom: "e6" });
    assert.match(
      view.compaction,
      /summarises 4 items .* 2 turns go, from “one” to “three”. All from “five” on stays.$/,
    );
    assert.deepEqual(
      view.items.filter((it) => it.wouldSummarize).map((it) => it.text),
      SIX.slice(0, 4),
    );
    await assert.rejects(session.compact({ keepFrom: "e2" }), { kind: "nothingToDo" });
    await assert.rejects(session.compact({ keepFrom: "e6", model: "nonsense" }), /No model matches/);

    model.reply("The notes.");
    assert.equal((await session.compact({ keepFrom: "e6", model: "other" })).firstKeptEntryId, "e5");
    assert.deepEqual([model.requests.map((it) => it.body.model), /five/.test(model.sent())], [["other"], false]);
    assert(entriesOf(session.path).at(-1).usage.cost.total > 0);
    assert.deepEqual(contextIn(box, session.path).messages.map(textOf), ["The notes.", "five", "six"]);
    await assert.rejects(session.compact({ keepFrom: "e3" }), /does not see that turn/);

    await session.say("go on");
    assert.deepEqual([model.requests.at(-1).body.model, /The notes/.test(model.sent())], ["small", true]);
  });
}
