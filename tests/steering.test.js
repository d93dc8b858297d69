// What is sent during a run, shell lines, and what can be seen of a run meanwhile.
import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";
import { setUp } from "./support/engine.js";
import { bash, Project, write } from "./support/project.js";
import { until } from "./support/sandbox.js";
import { messagesOf, SIX } from "./support/stories.js";

const options = { approvals: false };
const waitFor = (file) => `until [ -e ${file} ]; do sleep 0.05; done`;
const live = (client) => client.events("live").at(-1)?.items ?? [];
const waiting = (session, count) =>
  until(async () => {
    const { waiting } = await session.info();
    return waiting.length === count && waiting;
  });
const said = async (session) => (await session.texts()).slice(SIX.length);

for (const engine of ["builtin", "pi"]) {
  describe(engine, () => {
    test("steering arrives at the next step, before a message that waits for the end", async (t) => {
      const { model, session, client } = await setUp(t, engine, { options });
      const release = model.hold({ text: "Looking", calls: [bash("echo seen")] });
      model.reply("Turning.", "Turning again.", "Afterwards.");
      const first = session.submit({ text: "go" });
      await until(() => client.events("text").length);
      const later = session.submit({ text: "later" });
      const steers = ["left", "right"].map((text) => session.submit({ text, steer: true }));
      const listed = (await waiting(session, 3)).map(({ text, steer }) => `${text} ${steer}`);
      assert.deepEqual(listed, ["later false", "left true", "right true"]);
      release();
      const [ended, ...steered] = await Promise.all([first, ...steers]);
      assert.deepEqual(steered, [ended, ended]);
      const promptOf = async (entryId) => (await session.turn({ entryId })).prompt;
      assert.deepEqual([await promptOf(ended.firstPromptId), await promptOf(ended.promptId)], ["go", "right"]);
      assert.equal((await later).firstPromptId, undefined);
      const texts = (await said(session)).map((text) => text.trim());
      assert.equal(texts.join("|"), "go|Looking|seen|left|Turning.|right|Turning again.|later|Afterwards.");
      assert.deepEqual([client.events("start").length, (await session.info()).waiting], [2, []]);
    });

    test("with steeringMode all, one step takes every message, and their edits can be undone", async (t) => {
      const project = await Project.open(t, engine, { "a.txt": "old" });
      const { box, model, session } = project;
      box.settings({ steeringMode: "all" });
      const release = model.hold({ text: "Nearly done" });
      model.reply({ calls: [write("a.txt", "new")] });
      const sent = [session.submit({ text: "go" })];
      await until(() => model.requests.length);
      sent.push(...["left", "right"].map((text) => session.submit({ text, steer: true })));
      await waiting(session, 2);
      release();
      const [{ promptId }] = await Promise.all(sent);
      assert.match(model.sent(1), /left.*right/);
      await session.review({ entryId: promptId, undo: true });
      assert.deepEqual(project.files(), { "a.txt": "old" });
    });

    test("a waiting message can be taken back, and a stop gives back the rest", async (t) => {
      const { model, session } = await setUp(t, engine);
      await session.drafts();
      model.hold({ text: "Going" });
      const first = session.submit({ text: "go" });
      await until(() => model.requests.length);
      const [kept, taken] = ["kept", "taken"].map((text) =>
        session.submit({ text, draftId: text, steer: true }).catch((error) => error.kind),
      );
      const [, { id }] = await waiting(session, 2);
      await session.saveDraft({ id: "typed", text: "typed" });
      await session.saveDraft((await session.takeBack({ id })).draft);
      assert.equal(await taken, "cancelled");
      await assert.rejects(session.takeBack({ id }), { kind: "notFound" });
      await session.stop();
      assert.deepEqual([(await first).stopReason, await kept], ["aborted", "cancelled"]);
      const { current, aside } = await session.drafts();
      assert.deepEqual([current.text, aside.map(({ text }) => text)], ["taken", ["typed", "kept"]]);
      await session.submit({ text: "next" });
      assert.doesNotMatch(model.sent(), /kept|taken/);
    });

    test("a shell line is recorded as Pi records it, and asks no model", async (t) => {
      const { box, model, session } = await setUp(t, engine, { story: null });
      await session.submit({ text: "!echo shown; exit 3" });
      await session.submit({ text: "!! echo private" });
      const recorded = messagesOf(session.path, "bashExecution").map(({ timestamp, ...rest }) => {
        assert.ok(timestamp > 0);
        return rest;
      });
      const common = { role: "bashExecution", cancelled: false, truncated: false };
      assert.deepEqual(recorded, [
        { ...common, command: "echo shown; exit 3", output: "shown\n", exitCode: 3, excludeFromContext: false },
        { ...common, command: "echo private", output: "private\n", exitCode: 0, excludeFromContext: true },
      ]);
      assert.equal(model.requests.length, 0);
      await session.submit({ text: "why?" });
      assert.match(model.sent(), /shown/);
      assert.doesNotMatch(model.sent(), /private/);

      const restricted = await box.open(undefined, { options: { engine, restricted: true } });
      await assert.rejects(restricted.submit({ text: "!touch ran" }), { kind: "restricted" });
      assert.equal(fs.existsSync(`${box.project}/ran`), false);
    });

    test("a shell line shows its output as it comes, and a stop keeps that", async (t) => {
      const { session, client } = await setUp(t, engine);
      const running = session.submit({ text: "!echo begun; sleep 100" });
      await until(() => live(client)[0]?.text === "begun" && live(client)[0].clock !== "0 s");
      assert.match(`${live(client)[0].title} ${live(client)[0].clock}`, /^\$ echo begun; sleep 100 \d+ s$/);
      await session.stop();
      assert.deepEqual([(await running).stopReason, live(client)], ["aborted", []]);
      const [{ output, cancelled }] = messagesOf(session.path, "bashExecution");
      assert.deepEqual([output, cancelled], ["begun\n", true]);
    });

    test("a shell line runs beside a run, is recorded after it, and is not the turn's to undo", async (t) => {
      const project = await Project.open(t, engine, {});
      const { box, model, session } = project;
      model.reply({ calls: [bash(`echo waiting; ${waitFor("../go")}`)] });
      const running = session.submit({ text: "go" });
      await until(() => live(session.client)[0]?.text === "waiting");
      const beside = session.submit({ text: "!echo mine | tee mine.txt" });
      await until(() => live(session.client)[1]?.clock === "done");
      assert.equal(live(session.client)[1].text, "mine");
      box.write("../go", "");
      await Promise.all([running, beside]);
      const kinds = (await session.rows()).map(({ kind }) => kind);
      assert.deepEqual(kinds.slice(-3), ["toolResult", "assistant", "bash"]);
      assert.deepEqual([(await session.pending()).files, live(session.client)], [[], []]);
    });

    test("a retry counts down with its reason, and an empty reply is called so", async (t) => {
      const { box, model, session, client } = await setUp(t, engine);
      box.settings({ retry: { baseDelayMs: 2500, provider: { maxRetries: 0 } } });
      model.reply({ status: 503, body: { error: { message: "Overloaded" } } }, "");
      await session.submit({ text: "go" });
      const shown = client.events("live").flatMap(({ items }) => items);
      assert.match(`${shown[0].title} ${shown[0].text}`, /^Retry 1 of \d.*Overloaded/);
      assert.match(shown.map(({ clock }) => clock).join(), /in [23] s,(.*,)?in 1 s/);
      assert.match((await session.transcript()).entries.at(-1).markdown, /reply was empty/);
    });
  });
}
