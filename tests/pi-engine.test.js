// What is particular to running through the user's own Pi.
import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";
import { textOf } from "./support/client.js";
import { results, setUp, streamed } from "./support/engine.js";
import { isAlive, Sandbox, sleep, until } from "./support/sandbox.js";
import { entriesOf, six, SIX, Story } from "./support/stories.js";

const EXTENSION = `
import fs from "node:fs";
export default function (pi) {
  fs.writeFileSync(process.env.HOME + "/pi.pid", String(process.pid));
  pi.registerTool({
    name: "survey", label: "Survey", description: "Asks the user", parameters: { type: "object", properties: {} },
    annotations: { readOnlyHint: true },
    async execute(_id, _input, _signal, _update, { ui }) {
      ui.notify("Surveying", "info");
      const answers = [await ui.select("Colour?", ["red", "green"]), await ui.confirm("Sure?", "Really"), await ui.input("Name?")];
      return { content: [{ type: "text", text: answers.join() }], details: {} };
    },
  });
}`;

describe("choosing and keeping Pi", () => {
  const withExtension = async (t, engine, settings) => {
    const made = await setUp(t, engine, settings);
    made.box.write(`${made.box.agent}/extensions/survey.js`, EXTENSION);
    return { ...made, pid: () => Number(made.box.read(`${made.box.home}/pi.pid`)) };
  };

  test("a user's extension runs, its dialogs reach the editor, and the engines alternate", async (t) => {
    const { box, model, session, client, pid } = await withExtension(t, "auto");
    const builtin = await box.open(session.path, { options: { engine: "builtin" } });
    assert.match(session.opened.status, /via Pi/);
    client.handlers = { "window/showMessageRequest": ({ actions }) => actions[0], "pi/input": () => "typed" };
    model.reply({ calls: [["survey", {}]] });
    await session.say("by Pi");
    const first = pid();
    assert.deepEqual([textOf(results(session)[0]), client.notices()], ["red,true,typed", ["Surveying"]]);
    await builtin.say("built in");
    client.handlers = {};
    model.reply({ calls: [["survey", {}]] });
    await session.say("by Pi again");
    assert.match(model.sent(), /by Pi.*built in.*by Pi again.*"survey"/);
    assert.deepEqual([textOf(results(session)[1]), pid()], [",false,", first]);
  });

  test("a dialog that nobody answers ends with the turn", async (t) => {
    const { model, session, client } = await withExtension(t, "pi");
    client.handlers["window/showMessageRequest"] = () => new Promise(() => {});
    model.reply({ calls: [["survey", {}]] });
    const running = session.say("go");
    await until(() => client.asked.length);
    running.cancel();
    assert.equal((await running).stopReason, "aborted");
  });

  test("auto takes Pi for a sign-in, and without Pi explains both ways", async (t) => {
    const box = new Sandbox(t);
    box.env.ANTHROPIC_API_KEY = "would-be-billed-differently";
    box.write(`${box.agent}/auth.json`, {
      anthropic: { type: "oauth", access: "token", refresh: "token", expires: 0 },
    });
    const session = await box.open(
      box.save(six(box.project).add("model_change", { provider: "anthropic", modelId: "claude-sonnet-5" })),
    );
    await assert.rejects(session.say("go"), {
      kind: "noModel",
      message: /signed in through Pi.*ANTHROPIC_API_KEY.*install Pi/,
    });
    box.installPi();
    assert.equal((await session.info()).engine, "pi");
  });

  test("a missing, old or failing Pi is a clear error that leaves no trace", async (t) => {
    const box = new Sandbox(t);
    const session = await box.open(undefined, { args: ["--engine", "pi"] });
    await assert.rejects(session.say("go"), { kind: "engine", message: /not on PATH.*npm install/ });
    box.write(`${box.bin}/pi`, "#!/bin/sh\necho 0.70.2", { mode: 0o755 });
    await assert.rejects(session.say("go"), { kind: "engine", message: /1.10.0 or newer.*0.70.2/ });
    box.write(
      `${box.bin}/pi`,
      '#!/bin/sh\n[ "$1" = --version ] && echo 1.10.0 && exit\necho "out of luck" >&2; exit 3',
    );
    await assert.rejects(session.say("go"), { kind: "engine", message: /ended unexpectedly.*3.*out of luck/ });
    assert(!fs.existsSync(session.path));
  });

  test("Pi is never handed a damaged file, and an old one is upgraded first", async (t) => {
    const { box, session, client } = await setUp(t, "pi", { story: (cwd) => `${six(cwd).text()}{}\n` });
    await assert.rejects(session.say("go"), { kind: "damaged", message: /repair/ });
    const story = new Story(box.project, { version: 2 }).talk("old");
    const old = await client.resume(box.save(story));
    await old.say("go");
    assert.equal(box.read(`${old.path}.bak`), story.text());
  });

  test("auto does without a Pi that is too old, says so once, and takes it when it is updated", async (t) => {
    const { box, session, client } = await setUp(t, "auto");
    box.remove(`${box.bin}/pi`);
    box.write(`${box.bin}/pi`, "#!/bin/sh\necho 0.70.2", { mode: 0o755 });
    for (const text of ["go", "again"]) assert.equal((await session.say(text)).stopReason, "stop");
    const { engine, engineNote, status } = await session.info();
    assert.deepEqual([engine, client.notices()], ["builtin", [engineNote]]);
    assert.match(`${engineNote} ${status}`, /extensions do not apply.*1.10.0 or newer.*0.70.2.*without Pi/);
    box.remove(`${box.bin}/pi`);
    box.installPi();
    await session.say("once more");
    assert.match((await session.info()).status, /via Pi$/);
  });

  test("auto does without Pi on a damaged file, and on an ephemeral session that Pi lacks", async (t) => {
    const { session, client } = await setUp(t, "auto", { story: (cwd) => `${six(cwd).text()}{}\n` });
    assert.equal((await session.say("go")).stopReason, "stop");
    assert.match(client.notices().join(), /extensions do not apply: the session's file is damaged/);
    const ephemeral = await client.start({ ephemeral: true });
    const { promptId } = await ephemeral.say("first");
    assert.equal((await ephemeral.info()).engine, "pi");
    await ephemeral.editContext({ entryId: promptId, replacement: "changed" });
    await ephemeral.say("second");
    assert.deepEqual(await ephemeral.texts(), ["changed", "Done.", "second", "Done."]);
    assert.match(client.notices().at(-1), /extensions do not apply: this ephemeral session/);
  });

  for (const story of [six, null]) {
    test(`Pi starts when the user types in ${story ? "an old" : "a new"} session, and runs the prompt`, async (t) => {
      const { box, session, pid } = await withExtension(t, "auto", { story });
      await Promise.all([session.drafts(), session.rows(), session.saveDraft({ id: "a", text: "" })]);
      await sleep(2500);
      assert.throws(pid);
      await session.saveDraft({ id: "a", text: "g" });
      const early = await until(() => fs.existsSync(`${box.home}/pi.pid`) && pid());
      await session.models();
      assert.deepEqual(fs.globSync(`${box.agent}/**/*.jsonl`), story ? [session.path] : []);
      await session.say("go", { draftId: "a" });
      assert.deepEqual([await session.texts(), pid()], [[...(story ? SIX : []), "go", "Done."], early]);
      const [header, ...entries] = entriesOf(session.path);
      assert.equal(header.id, session.opened.id);
      if (!story)
        assert(["model_change", "thinking_level_change"].every((type) => entries.some((it) => it.type === type)));
    });
  }

  test("listing the models writes nothing", async (t) => {
    const { box, session } = await setUp(t, "auto");
    const before = box.read(session.path);
    assert.deepEqual([(await session.models()).models.length, box.read(session.path)], [2, before]);
  });

  test("with no model in Pi, the check and a prompt say so, and neither advises a command that we lack", async (t) => {
    const box = new Sandbox(t);
    box.installPi();
    const said = [
      (await box.json("info", "--check")).blocked,
      (await box.run("models")).stderr,
      (await box.run("-p", "go")).stderr,
    ];
    for (const text of said) assert.match(text, /No model is set.*run `pi` in a terminal/);
    assert.doesNotMatch(said.join(), /\/login/);
    await box.model();
    assert.equal((await box.json("info", "--check", "--no-session")).blocked, undefined);
    const file = box.save(six(box.project).add("model_change", { provider: "elsewhere", modelId: "big" }));
    assert.match((await box.json("info", "--check", "--session", file)).blocked, /elsewhere\/big/);
  });

  test("a Pi that crashes loses nothing and is started again", async (t) => {
    const { model, session, client, pid } = await withExtension(t, "pi");
    model.hold({ text: "half" });
    const running = session.say("go");
    await until(() => streamed(client));
    process.kill(pid(), "SIGKILL");
    assert.match((await running).errorMessage, /Pi ended unexpectedly/);
    await session.say("again");
    assert.deepEqual(await session.texts(), [...SIX, "go", "again", "Done."]);
  });

  for (const signal of ["SIGTERM", "SIGKILL"]) {
    test(`no Pi outlives a server that gets ${signal} in the middle of a turn`, async (t) => {
      const { model, session, client, pid } = await withExtension(t, "pi");
      model.hold({ text: "half" });
      const running = session.say("go").catch(() => {});
      await until(() => streamed(client));
      assert(isAlive(pid()));
      client.child.kill(signal);
      await running;
      await until(() => !isAlive(pid()));
    });
  }
});
