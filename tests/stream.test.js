// What a client is told of a session, in which order, and how long the session stays open.
import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";
import { setUp } from "./support/engine.js";
import { bash, edit, Project } from "./support/project.js";
import { Sandbox, until } from "./support/sandbox.js";
import { six } from "./support/stories.js";

const told = (client, method) => client.notifications.filter((it) => it.method === method).map((it) => it.params);
const parts = (changes) => ["tree", "transcript", "pending"].filter((part) => changes.some((it) => it.changed[part]));

/** The changes that were told by the time `work` was answered. */
async function changesOf(client, work) {
  const before = told(client, "pi/didChange").length;
  await work();
  return told(client, "pi/didChange").slice(before);
}

for (const engine of ["builtin", "pi"]) {
  describe(engine, () => {
    test("each state is told once, in order, and before the answer that made it", async (t) => {
      const { session, client } = await setUp(t, engine);
      for (const work of [
        () => session.say("go"),
        () => session.navigate({ entryId: "e2" }),
        () => session.submit({ text: "!true" }),
      ]) {
        const { leafId } = await work();
        const { info } = told(client, "pi/didChange").at(-1);
        assert.deepEqual(
          [info.leafId, info.running, info.soFar],
          [leafId, false, { text: "", thinking: "", live: [] }],
        );
      }
      const revisions = told(client, "pi/didChange").map(({ info }) => info.revision);
      assert.deepEqual(
        revisions,
        revisions.map((_, at) => at + 1),
      );
    });

    test("a change names only the parts that it touches", async (t) => {
      const project = await Project.open(t, engine, { a: "a\n" }, { approvals: true });
      const { model, session } = project;
      const during = async (work) => parts(await changesOf(session.client, work));
      assert.deepEqual(await during(() => project.turn("go", edit("a", "a", "A"))), ["tree", "transcript", "pending"]);
      assert.deepEqual(await during(() => session.review({ undo: false })), ["tree", "pending"]);
      assert.deepEqual(await during(() => session.client.request("pi/pin", { paths: [session.path] })), []);
      assert.deepEqual(await changesOf(session.client, () => session.rows()).then(parts), []);

      const finish = model.hold({ text: "Going on" });
      const running = session.say("on");
      await until(async () => (await session.info()).soFar.text === "Going on");
      const queued = session.submit({ text: "later" }).catch((error) => error.kind);
      await session.info();
      const changes = await changesOf(session.client, () => session.takeBack());
      assert.deepEqual([parts(changes), changes.at(-1).info.waiting, await queued], [[], [], "cancelled"]);
      finish();
      await running;
    });

    test("one who comes late gets the text and the command so far", async (t) => {
      const { box, model, session, client } = await setUp(t, engine, { options: { approvals: false } });
      const finish = model.hold({ thinking: "Hm", text: "So far", calls: [bash("echo begun; sleep 60")] });
      const running = session.say("go");
      await until(() => client.events("text").length === 2);
      const late = () => client.request("pi/resume", { target: session.path, root: `file://${box.project}` });
      assert.deepEqual((await late()).soFar, { text: "So far", thinking: "Hm", live: [] });
      finish();
      await until(() => client.events("live").some(({ items }) => items[0]?.text === "begun"));
      const { text, live } = (await late()).soFar;
      assert.deepEqual([text, live[0].text], ["", "begun"]);
      await Promise.all([session.stop(), running]);
    });

    test("what was allowed for a session holds after any number of others were shown", async (t) => {
      const { box, model, session, client } = await setUp(t, engine);
      client.choose("Allow for this session: true …");
      const run = async () => {
        model.reply({ calls: [bash("true")] });
        await session.say("go");
      };
      await session.use();
      await run();
      const others = [];
      for (let count = 0; count < 23; count++) {
        others.push(await client.resume(box.save(six(box.project))));
        await others.at(-1).use();
      }
      assert.deepEqual(told(client, "pi/didClose"), [{ session: others[0].opened.session }]);
      await session.use();
      await run();
      assert.equal(client.asked.length, 1);
    });

    test("what a run rules out is refused before anyone is asked about it", async (t) => {
      const project = await Project.open(t, engine, { a: "a\n" });
      const { model, session } = project;
      const { prompt: entryId } = await project.turn("go", edit("a", "a", "A"));
      for (const runner of [session, await session.client.start()]) {
        const [finish, requests] = [model.hold({ text: "Going on" }), model.requests.length];
        const running = runner.say("on");
        await until(() => model.requests.length > requests);
        for (const method of ["restore", "revert", "apply"])
          await assert.rejects(session[method]({ entryId, dryRun: true }), { kind: "busy" });
        if (runner === session) {
          await assert.rejects(session.departure({ entryId }), { kind: "busy" });
          assert.match((await session.contextView()).compaction, /while the session is running/);
        } else {
          assert.equal((await session.departure({ entryId })).restore, undefined);
          assert.match(session.client.notices().join(), /cannot be restored while "on" runs/);
        }
        finish();
        await running;
      }
    });
  });
}

test("the server says which session a root shows, also after that was deleted or only stood in", async (t) => {
  const box = new Sandbox(t);
  const client = await box.serve();
  const shownPath = () => {
    const { session } = told(client, "pi/didShow").at(-1);
    return told(client, "pi/didChange").findLast((it) => it.session === session).info.path;
  };
  const [standIn, same] = await Promise.all([client.request("pi/reopen"), client.request("pi/reopen")]);
  assert.deepEqual([standIn.standIn, same.session, shownPath()], [true, standIn.session, standIn.path]);
  const first = box.save(six(box.project));
  await until(() => shownPath() === first);

  const [second, third] = await Promise.all([1, 2].map(() => client.resume(box.save(six(box.project)))));
  await Promise.all([third.use(), second.use()]);
  assert.equal(shownPath(), second.path);
  await client.request("pi/delete", { paths: [second.path, third.path] });
  assert.deepEqual([shownPath(), fs.existsSync(second.path)], [first, false]);
  const closed = told(client, "pi/didClose").map((it) => it.session);
  assert.deepEqual(closed, [standIn.session, second.opened.session, third.opened.session]);
});

test("a stand-in stays once something is typed for it", async (t) => {
  const box = new Sandbox(t);
  const client = await box.serve();
  const standIn = client.bind(await client.request("pi/reopen"));
  await standIn.saveDraft({ id: "a", text: "mine" });
  await until(() => (box.save(six(box.project)), told(client, "pi/didChangeList").length > 1));
  assert.deepEqual([(await standIn.info()).standIn, told(client, "pi/didShow").length], [false, 1]);
});

test("the server never writes a box that is in use, and offers what comes back", async (t) => {
  const { model, session, client } = await setUp(t, "builtin");
  await session.use();
  await session.saveDraft({ id: "typed", text: "typed" });
  await session.navigate({ entryId: "e3" });
  await session.saveDraft({ id: "resent", text: "three" });
  model.hold({ text: "Going on" });
  const sent = [
    ["resent", "three"],
    ["queued", "queued"],
  ].map(([draftId, text]) => session.submit({ text, draftId }));
  await until(() => model.requests.length);
  await Promise.allSettled([session.stop(), ...sent]);
  const changes = told(client, "pi/didChangeDrafts");
  assert.deepEqual([...new Set(changes.map((it) => it.current.text))], [""]);
  assert.deepEqual(
    changes.flatMap((it) => it.offered ?? []),
    [{ id: "queued", text: "queued" }],
  );
  assert.deepEqual(
    changes.at(-1).aside.map((it) => it.text),
    ["typed", "queued"],
  );
});
