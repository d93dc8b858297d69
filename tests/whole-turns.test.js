// A turn's row means the whole turn, and what was adjusted in a turn holds until the user goes back past it.
import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";
import { edit, Project } from "./support/project.js";
import { line } from "./support/stories.js";

const read = (path) => ["read", { path }];

async function setUp(t, engine) {
  const project = await Project.open(t, engine, { a: "a\n", secret: "hunter2\n" });
  project.box.defer(() => assert.deepEqual(project.model.invalid, []));
  const { session, model } = project;
  const steps = async (kind) => (await session.rows({ filter: "all" })).filter((it) => it.active && it.kind === kind);
  /** Gives the request that a prompt makes. */
  const sent = async (params) => {
    await session.say("next", params);
    return { model: model.requests.at(-1).body.model, text: JSON.stringify(model.requests.at(-1).body.messages) };
  };
  return { project, session, steps, sent };
}

for (const engine of ["builtin", "pi"]) {
  describe(engine, () => {
    test("a turn's row is compared, restored, forked, copied, labelled and omitted as a whole", async (t) => {
      const { project, session, sent } = await setUp(t, engine);
      const one = await project.turn("way A", edit("a", "a", "A"));
      await session.navigate({ entryId: one.prompt, restoreFiles: true });
      const two = await project.turn("way B", edit("a", "a", "B"));
      const rows = await session.rows({ turns: true });
      const [A, B] = [one, two].map(({ prompt }) => rows.find((row) => row.id === prompt).target);

      const { left, right } = await session.compare({ leftId: A, rightId: B });
      assert.deepEqual([left.entryId, right.entryId, right.changedFiles], [one.end, two.end, ["a"]]);
      const { before, after } = await session.fileDiff({ baseId: A, entryId: B, path: "a" });
      assert.deepEqual([before, after, (await session.fileAt({ entryId: B, path: "a" })).text], ["A\n", "B\n", "B\n"]);
      await session.restore({ entryId: A });
      assert.equal(project.files().a, "A\n");
      assert.match((await project.box.run("tree", "--turns")).stdout, new RegExp(`${B} .*way B`));
      assert.equal((await project.box.run("restore", B)).code, 0);
      assert.equal(project.files().a, "B\n");

      const fork = await session.fork({ entryId: A });
      assert.deepEqual([fork.leafId, fork.editorText], [one.end, undefined]);
      assert.equal((await session.entry({ entryId: A })).text, "way A\n\nDone.");
      await session.label({ entryId: A, label: "first" });
      assert.equal((await session.rows({ filter: "labeled-only" }))[0].id, one.prompt);

      await session.editContext({ entryId: B });
      assert.doesNotMatch((await sent()).text, /way B|"edit"|"tool"/);
      await session.editContext({ entryId: B, restore: true });
      assert.match((await sent()).text, /way B.*"edit".*"tool"/);
      await session.editContext({ entryId: B, replacement: "In short: B" });
      assert.doesNotMatch((await sent()).text, /way B|"edit"|"tool"/);
      assert.equal((await session.navigate({ entryId: two.prompt })).editorText, "way B");
    });

    test("an omission and a change of model hold until the user goes back past their turn", async (t) => {
      const { project, session, steps, sent } = await setUp(t, engine);
      await project.turn("before");
      const turn = await project.turn("look", read("secret"), read("a"));
      const [secret, harmless] = await steps("toolResult");
      await session.editContext({ entryId: secret.id });
      await session.setModel({ provider: "mock", modelId: "other" });
      const holds = async (params) => {
        const { model, text } = await sent(params);
        assert.deepEqual([model, text.includes("hunter2"), text.includes("look")], ["other", false, true]);
      };
      await holds({ leafId: turn.end });
      for (const entryId of [turn.end, `turn:${turn.prompt}`, harmless.id, harmless.id]) {
        await session.navigate({ entryId });
        await holds();
      }
      for (const entryId of [turn.end, harmless.id]) {
        await session.navigate({ entryId, summary: {} });
        await holds();
      }
      for (const entryId of [turn.end, harmless.id]) {
        const fork = session.client.bind(await session.fork({ entryId }));
        assert.doesNotMatch((await fork.texts()).join(), /hunter2/);
      }
      await session.navigate({ entryId: turn.prompt });
      assert.equal((await sent()).model, "small");
    });

    test("a call and its results are omitted, replaced and restored together", async (t) => {
      const { project, session, steps, sent } = await setUp(t, engine);
      await project.turn("look", [read("secret"), read("a")]);
      const [[call], [secret, harmless]] = [await steps("assistant"), await steps("toolResult")];
      const shape = async () => {
        const { text } = await sent();
        return [text.includes("tool_calls"), text.match(/"role":"tool"/g)?.length ?? 0, text.includes("hunter2")];
      };
      await session.editContext({ entryId: call.id });
      assert.deepEqual(await shape(), [false, 0, false]);
      await session.editContext({ entryId: call.id, restore: true });
      assert.deepEqual(await shape(), [true, 2, true]);

      await session.editContext({ entryId: secret.id });
      await session.editContext({ entryId: call.id, replacement: "I looked." });
      assert.deepEqual(await shape(), [false, 0, false]);
      await session.editContext({ entryId: call.id, restore: true });
      assert.deepEqual(await shape(), [true, 2, false]);
      await session.editContext({ entryId: call.id });
      await session.editContext({ entryId: harmless.id, restore: true });
      assert.deepEqual(await shape(), [true, 2, false]);

      const alone = { type: "context_edit", targetId: call.id, replacement: null };
      fs.appendFileSync(session.path, line("alone", (await session.info()).leafId, alone));
      assert.deepEqual(await shape(), [false, 0, false]);
    });
  });
}

test("the server asks once what moves and about a summary, then about conflicts, and a no changes nothing", async (t) => {
  const project = await Project.open(t, "builtin", { a: "a\n" });
  const { box, model } = project;
  await box.git("init -qb main", "add -A", "commit -qm start");
  const { prompt: entryId } = await project.turn("go", edit("a", "a", "A"));
  await box.git("checkout -qb other");
  const capabilities = { experimental: { pitree: { choices: true } } };
  const session = await box.open(project.session.path, { options: project.options, capabilities });
  const { client } = session;
  client.choose("Change Them");
  client.handlers["pi/input"] = () => "Be brief";
  const answering = (...answers) => {
    client.asked.length = 0;
    client.handlers["pi/choose"] = () => answers.shift();
  };
  box.write("a", "mine\n");
  const before = box.read(session.path);
  for (const answers of [[], ["Files only", "Cancel"], ["Conversation and files"]]) {
    answering(...answers);
    await assert.rejects(session.select({ entryId }), { kind: "cancelled" });
    assert.deepEqual([box.read("a"), box.read(session.path)], ["mine\n", before]);
  }
  answering("Revert the turn", "Cancel");
  await assert.rejects(session.revert({ entryId, ask: true }), { kind: "cancelled" });
  assert.deepEqual([client.asked[0].params.plan.conflicts, box.read("a")], [["a"], "mine\n"]);
  assert.match(client.asked.at(-1).params.title, /^Other edits/, "they may be a later turn's");

  answering("Both, and summarise it with instructions", "Overwrite the edits");
  assert.equal((await session.select({ entryId })).editorText, "go");
  assert.deepEqual(
    [box.read("a"), /Be brief/.test(model.sent()), client.asked.map((it) => it.method).join()],
    ["a\n", true, "pi/choose,pi/input,window/showMessageRequest,pi/choose"],
  );
});
