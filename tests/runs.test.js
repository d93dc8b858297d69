// A run's questions and its state, as a client that shows several sessions sees them.
import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";
import { Sandbox, until } from "./support/sandbox.js";
import { line, messagesOf, six, SIX, user } from "./support/stories.js";

const capabilities = { experimental: { pitree: { questions: true } } };
const bash = (command) => ({ calls: [["bash", { command }]] });
const question = (session) => until(async () => (await session.info()).questions[0]);

async function setUp(t, engine, settings = { capabilities }) {
  const box = new Sandbox(t);
  box.installPi();
  const model = await box.model();
  const session = await box.open(box.save(six(box.project)), { options: { engine }, ...settings });
  return { box, model, session, client: session.client };
}

for (const engine of ["builtin", "pi"]) {
  describe(engine, () => {
    test("a question names its session and run, waits, and is answered once", async (t) => {
      const { box, model, session, client } = await setUp(t, engine);
      model.reply(bash("echo one\ntouch made"));
      const running = session.say("go");
      const { id, note, ...asked } = await question(session);
      const { run, activity } = await session.info();
      assert.deepEqual(asked, {
        run,
        kind: "command",
        sessionTitle: "one",
        message: "Run this command?",
        detail: "echo one\ntouch made",
        options: [
          "Allow once",
          "Allow for this session: this exact line",
          "No",
          "No, and say why",
          "Always allow here: this exact line",
          "Use the sandbox for this session",
          "Always use the sandbox here",
        ],
        reasonOption: "No, and say why",
      });
      assert.match(note, /can still change ignored folders/);
      assert.equal(activity, "Waiting for you");
      await assert.rejects(session.answer({ question: id, answer: "y" }), { kind: "invalidParams" });
      await session.answer({ question: id, answer: "Allow once" });
      await assert.rejects(session.answer({ question: id, answer: "Allow once" }), { kind: "notFound" });
      await running;
      assert.deepEqual([box.read("made"), client.asked], ["", []]);
      const events = client.notifications.filter((it) => it.method === "pi/event").map((it) => it.params);
      assert.deepEqual([...new Set(events.map((event) => event.run))], [run]);
      assert.equal(events.at(-1).message, '"one" has finished.');
    });

    test("a stop withdraws the question, also from a client that was asked by request", async (t) => {
      const { box, model, session, client } = await setUp(t, engine, {});
      await client.start();
      client.handlers["window/showMessageRequest"] = () => new Promise(() => {});
      model.reply(bash("touch made"));
      const running = session.say("go");
      const { run, note } = await question(session);
      const { id, params } = await until(() => client.asked[0]);
      assert.deepEqual(
        [params.message, params.session, params.run],
        [`Run this command?\ntouch made\n\n${note}\n(Asked in "one".)`, session.opened.session, run],
      );
      await session.stop();
      assert.deepEqual([(await running).stopReason, (await session.info()).questions], ["aborted", []]);
      assert.deepEqual(client.notifications.find((it) => it.method === "$/cancelRequest").params, { id });
      assert(!fs.existsSync(`${box.project}/made`));
    });

    test("lists mark the sessions that run or wait, and only an idle one is released", async (t) => {
      const { box, model, session, client } = await setUp(t, engine);
      const other = await client.resume(box.save(six(box.project)));
      const finish = model.hold({ text: "slow" });
      const runs = [session.say("runs")];
      await until(() => model.requests.length);
      model.reply(bash("true"));
      client.notifications.length = 0;
      runs.push(other.say("waits"));
      const { id } = await question(other);
      await until(() => client.notifications.some((it) => it.method === "pi/didChangeList"));
      const states = async () => (await client.request("pi/list")).sessions.map((it) => [it.path, it.state]);
      assert.deepEqual(await states(), [
        [other.path, "waiting"],
        [session.path, "running"],
      ]);
      const busy = (await client.request("pi/busy")).sessions.map((it) => it.path);
      assert.deepEqual(busy, [other.path, session.path]);
      finish();
      await Promise.all([other.answer({ question: id }), ...runs]);
      assert.deepEqual(
        (await states()).map(([, state]) => state),
        [undefined, undefined],
      );
    });

    test("a prompt that waited follows the run before it, whatever another program appends", async (t) => {
      const { model, session, client } = await setUp(t, engine);
      const finish = model.hold({ text: "slow" });
      const runs = [session.say("a"), session.say("b")];
      await until(() => model.requests.length);
      let appended = 0;
      client.onNotification = ({ params }) => {
        if (params.type === "settled")
          fs.appendFileSync(session.path, line(`x${appended++}`, "e2", { message: user("x") }));
      };
      finish();
      const [, { leafId }] = await Promise.all(runs);
      assert.deepEqual(await session.texts({ leafId }), [...SIX, "a", "slow", "b", "Done."]);
    });

    test("a prompt that is sent right after a change of model goes on from it", async (t) => {
      const { model, session } = await setUp(t, engine);
      await Promise.all([
        session.setModel({ provider: "mock", modelId: "other" }),
        session.say("go", { leafId: "e6" }),
      ]);
      assert.deepEqual([model.requests[0].body.model, (await session.info()).model.modelId], ["other", "other"]);
    });

    test("a write to a place that other programs run asks first", async (t) => {
      const { box, model, session, client } = await setUp(t, engine, {});
      box.write(".git/config", "[core]\n\thooksPath = tools/hooks\n");
      fs.symlinkSync(box.write("scripts/check", "true"), `${box.mkdir(`${box.project}/tools/hooks`)}/pre-commit`);
      fs.symlinkSync(box.write("env.sh", "true"), `${box.project}/.envrc`);
      fs.symlinkSync(".git", `${box.project}/harmless`);
      fs.symlinkSync(".pi/extensions/new.ts", `${box.project}/dangling`);
      const write = (path) => ({ calls: [["write", { path, content: "x" }]] });
      box.write("env/pyvenv.cfg", "");
      // Each is allowed alone.
      client.choose("Allow for this session: this file");
      model.reply(write("../outside"), write(".vscode/settings.json"));
      await session.say("go");
      client.choose("No");
      client.asked.length = 0;
      const guarded = [
        ...[".git/hooks/pre-push", "vendor/lib/.git/config", "src/../.pi/extensions/x.ts", ".GIT/hooks/pre-push"],
        ...[".vscode/tasks.json", "sub/.envrc", ".nvim.lua", "app.code-workspace", "~/.bashrc"],
        ...["harmless/hooks/pre-push", "dangling", "env.sh", "tools/hooks/pre-push", "scripts/check"],
        ...["lefthook.yaml", "mise.local.toml", ".venv/bin/activate", "env/bin/python", "web/node_modules/.bin/tsc"],
        ...[".git/config", `${box.agent}/extensions/x.ts`],
      ];
      const plain = [
        ".gitignore",
        "docs/git/hooks.md",
        "pi/x.ts",
        "scripts/other",
        "promise.json",
        "../outside",
        ".vscode/settings.json",
      ];
      model.reply(...[...guarded, ...plain].map(write));
      await session.say("go");
      const refused = messagesOf(session.path, "toolResult")
        .slice(2)
        .map((it) => it.isError);
      assert.deepEqual(refused, [...guarded.map(() => true), ...plain.map(() => false)]);
      assert.deepEqual(
        client.asked.map((it) => it.params.message.split("\n")[0]),
        guarded.map(() => "Change a file that other programs may run?"),
      );
    });

    test("the log follows each request and run, and holds no key and no conversation", async (t) => {
      const box = new Sandbox(t);
      box.installPi();
      box.env.PITREE_LOG = "trace";
      const model = await box.model();
      const session = await box.open(undefined, { options: { engine, approvals: false } });
      const quoted = { error: { message: "private: test-key-0123456789" } };
      model.reply({ status: 503, body: quoted }, bash("echo private"), "A private answer");
      await session.say("A private question", { draftId: "d" });
      await assert.rejects(session.label({ entryId: "private", label: "private" }), { kind: "notFound" });
      await session.client.end();
      assert.match(session.client.stderr, /request\{method="pi\/prompt" id=\d+\}:run\{id=\d+ session="s1"\}: began/);
      assert.doesNotMatch(session.client.stderr, /private|test-key/);
    });
  });
}

test("a stream may start with a BOM, and hold a very large event", async (t) => {
  const { model, session } = await setUp(t, "builtin");
  const long = "word ".repeat(4_000_000);
  model.reply({ before: "\ufeff", text: "Marked" }, long);
  await session.say("go");
  await session.say("more");
  assert.deepEqual((await session.texts()).slice(-4), ["go", "Marked", "more", long]);
});

test("a file counts once among the changed ones, however it was spelled", async (t) => {
  const box = new Sandbox(t);
  const long = `${"folder/".repeat(30)}long.py`;
  const story = six(box.project).tool("write", { path: "failed.py" }, "No", { isError: true });
  for (const path of ["x.py", "./x.py", `${box.project}/x.py`, "@lib/../x.py", long, "two  spaces.py"])
    story.tool("edit", { path }, "Done");
  const session = await box.open(box.save(story.tool("bash", { command: "edit y.py" }, "")));
  assert.deepEqual((await session.departure({ entryId: "e2" })).changedFiles, [long, "two  spaces.py", "x.py"]);
});
