// One set of behaviours, for the built-in engine and for real Pi.
import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";
import { textOf } from "./support/client.js";
import { results, setUp, streamed } from "./support/engine.js";
import { contextIn } from "./support/pi.js";
import { isAlive, until } from "./support/sandbox.js";
import { entriesOf, messagesOf, PIXEL, six, SIX } from "./support/stories.js";

for (const engine of ["builtin", "pi"]) {
  describe(engine, () => {
    test("a prompt streams and is recorded on the branch that was chosen", async (t) => {
      const { box, model, session, client } = await setUp(t, engine);
      const { leafId } = await session.navigate({ entryId: "e3" });
      model.reply({ thinking: "hmm", text: "Another way." });
      const answer = await session.say("instead", { leafId });
      const promptId = (await session.rows()).find((row) => row.text === "instead").id;
      const info = await session.info();
      assert.deepEqual([answer, info.engine], [{ leafId: info.leafId, promptId, stopReason: "stop" }, engine]);
      assert.deepEqual([streamed(client), client.events("thinking")[0].delta], ["Another way.", "hmm"]);
      assert.deepEqual(await session.texts(), ["one", "two", "instead", "Another way."]);
      assert.doesNotMatch(model.sent(), /"three"/);
      assert.deepEqual(await session.context(), contextIn(box, session.path));
      await session.say("from the old leaf", { leafId: "e6" });
      assert.deepEqual(await session.texts(), [...SIX, "from the old leaf", "Done."]);
    });

    test("a new session gets its file, name and model with the first prompt", async (t) => {
      const { model, session } = await setUp(t, engine, { story: null });
      await session.name({ name: "Fresh" });
      assert((await session.models()).models.some((it) => it.modelId === "other" && it.engine === engine));
      await session.setModel({ provider: "mock", modelId: "other" });
      assert(!fs.existsSync(session.path));
      await session.say("hello");
      assert.deepEqual(
        [model.requests[0].body.model, (await session.info()).name, entriesOf(session.path)[0].id],
        ["other", "Fresh", session.opened.id],
      );
    });

    test("an ephemeral session runs, branches and leaves no file", async (t) => {
      const { box, model, client } = await setUp(t, engine, { story: null });
      const session = await client.start({ ephemeral: true });
      for (const text of ["first", "second"]) await session.say(text);
      const [first, , second] = await session.rows();
      await session.label({ entryId: first.id, label: "mark" });
      await session.navigate({ entryId: second.id });
      await session.say("third");
      assert.deepEqual(await session.texts(), ["first", "Done.", "third", "Done."]);
      await session.navigate({ entryId: first.id });
      await session.say("anew");
      assert.deepEqual([await session.texts(), (await session.rows()).length], [["anew", "Done."], 8]);
      assert.doesNotMatch(model.sent(), /"(first|second|third)"/);
      await session.say("right after a prompt", { leafId: second.id });
      assert.deepEqual(await session.texts(), ["first", "Done.", "second", "right after a prompt", "Done."]);
      assert.deepEqual(fs.globSync(`${box.agent}/**/*.jsonl`), []);
    });

    test("an ephemeral session's changes can be undone", async (t) => {
      const { box, model, client } = await setUp(t, engine, { story: null });
      const session = await client.start({ ephemeral: true });
      box.write("a.txt", "one");
      for (const content of ["two", "three"]) {
        model.reply({ calls: [["write", { path: "a.txt", content }]] });
        await session.say("go");
      }
      await session.review({ undo: true });
      assert.deepEqual([box.read("a.txt"), (await session.info()).problems], ["two", []]);
    });

    test("cancelling keeps the partial answer as aborted", async (t) => {
      const { model, session, client } = await setUp(t, engine);
      model.hold({ text: "So far" });
      const running = session.say("go");
      await until(() => streamed(client) === "So far");
      running.cancel();
      assert.equal((await running).stopReason, "aborted");
      const last = messagesOf(session.path, "assistant").at(-1);
      assert.deepEqual(
        [textOf(last), last.stopReason, (await session.say("again")).stopReason],
        ["So far", "aborted", "stop"],
      );
    });

    test("stopping ends the command and all that it started", async (t) => {
      const { box, model, session } = await setUp(t, engine, { options: { approvals: false } });
      model.reply({ calls: [["bash", { command: "sleep 60 & echo $! > pid; wait" }]] });
      const running = session.say("go");
      const pid = await until(() => fs.existsSync(`${box.project}/pid`) && Number(box.read("pid")));
      const queued = session.say("never sent");
      await Promise.all([session.stop(), assert.rejects(queued, { kind: "cancelled" })]);
      assert.deepEqual([(await running).stopReason, results(session)[0].isError], ["aborted", true]);
      await until(() => !isAlive(pid));
    });

    test("during a run prompts queue, a move is refused, and a model change waits", async (t) => {
      const { model, session } = await setUp(t, engine);
      const release = model.hold({ text: "slow" });
      const runs = ["a", "b", "c"].map((text) => session.say(text, { leafId: "e6" }));
      await until(() => model.requests.length);
      await assert.rejects(session.navigate({ entryId: "e2" }), { kind: "busy", message: /Cannot move while/ });
      const changed = session.setModel({ provider: "mock", modelId: "other" });
      await session.name({ name: "meanwhile" });
      assert.equal((await session.info()).running, true);
      release();
      await Promise.all([...runs, changed]);
      assert.deepEqual(await session.texts(), [...SIX, "a", "slow", "b", "Done.", "c", "Done."]);
      assert.deepEqual(
        model.requests.map((it) => it.body.model),
        ["small", "other", "other"],
      );
    });

    test("commands and writes outside the root ask first", async (t) => {
      const { box, model, session, client } = await setUp(t, engine);
      fs.symlinkSync(box.home, `${box.project}/link`);
      const attempt = async (answer, name, input) => {
        client.choose(answer);
        model.reply({ calls: [[name, input]] });
        const before = client.asked.length;
        await session.say("go");
        return [client.asked.length - before, !results(session).at(-1).isError];
      };
      assert.deepEqual(await attempt("No", "bash", { command: "touch refused" }), [1, false]);
      assert.match(client.asked[0].params.message, /touch refused/);
      assert.deepEqual(await attempt(undefined, "bash", { command: "touch refused" }), [1, false]);
      assert.deepEqual(await attempt("Allow once", "bash", { command: "true" }), [1, true]);
      assert.deepEqual(await attempt("Allow for this session: true …", "bash", { command: "true" }), [1, true]);
      assert.deepEqual(await attempt("No", "bash", { command: "true" }), [0, true]);
      assert.deepEqual(await attempt("No", "write", { path: "in/side.txt", content: "x" }), [0, true]);
      for (const path of ["../home/out", "link/out", "missing/../../home/out", "~/out"]) {
        assert.deepEqual(await attempt("No", "write", { path, content: "x" }), [1, false], path);
      }
      assert(!fs.existsSync(`${box.project}/refused`) && !fs.existsSync(`${box.home}/out`));
    });

    test("an edit is reported for review, and can be undone", async (t) => {
      const { box, model, session } = await setUp(t, engine);
      const path = box.write("a.txt", "one\ntwo\nthree\n");
      model.reply({
        calls: [
          ["edit", { path: "a.txt", edits: [{ oldText: "two", newText: "2\n2b" }] }],
          ["write", { path: "new.txt", content: "n" }],
        ],
      });
      await session.say("go");
      const [{ start, end, removed }] = (await session.hunks({ path })).hunks;
      assert.deepEqual([box.read("a.txt"), start, end, removed], ["one\n2\n2b\nthree\n", 1, 3, ["two"]]);
      await session.review({ undo: true });
      assert.deepEqual([box.read("a.txt"), fs.existsSync(`${box.project}/new.txt`)], ["one\ntwo\nthree\n", false]);
    });

    test("undo keeps what the user saved between two edits, and never removes a file that was there", async (t) => {
      const { box, model, session } = await setUp(t, engine);
      box.write("a.txt", "one\n-\ntwo\n-\nthree\n");
      const latin = box.write("latin.txt", Buffer.from("caf\xe9\nend\n", "latin1"));
      const edit = (path, oldText, newText) => ["edit", { path, edits: [{ oldText, newText }] }];
      model.reply({ calls: [edit("a.txt", "one", "1"), edit("latin.txt", "end", "END")] });
      const release = model.hold({ calls: [edit("a.txt", "three", "3")] });
      const running = session.say("go");
      await until(() => model.requests.length === 2);
      box.write("a.txt", "1\n-\nmine\n-\nthree\n");
      release();
      await running;
      await session.review({ undo: true });
      assert.equal(box.read("a.txt"), "one\n-\nmine\n-\nthree\n");
      assert.deepEqual(fs.readFileSync(latin), Buffer.from("caf\xe9\nend\n", "latin1"));
    });

    test("a path outside the root asks, however it is spelled", async (t) => {
      const { box, model, session, client } = await setUp(t, engine);
      fs.symlinkSync(box.mkdir(`${box.dir}/out`), `${box.project}/a link`);
      fs.symlinkSync(box.mkdir(`${box.project}/deep/er`), `${box.project}/down`);
      const paths = [`file://${box.dir}/out/x`, "a link/x", "down/../../out/x"];
      model.reply(...paths.map((path) => ({ calls: [["write", { path, content: "x" }]] })));
      await session.say("go");
      assert.deepEqual(
        client.asked.map((it) => it.params.message),
        paths.map(() => `Change a file outside the project?\n${box.dir}/out/x`),
      );
      assert.deepEqual(fs.readdirSync(`${box.dir}/out`), []);
    });

    test("attachments carry a range with its diagnostics, or an image", async (t) => {
      const { box, model, session } = await setUp(t, engine);
      const range = (from, to) => ({ start: { line: from, character: 0 }, end: { line: to, character: 0 } });
      const diagnostics = [
        { range: range(1, 1), message: "inside", severity: 2 },
        { range: range(0, 0), message: "outside" },
      ];
      const attachments = [
        { uri: `file://${box.write("a.py", "first\nsecond\nlast\n")}`, range: range(1, 2), diagnostics },
        { uri: `file://${box.write("dot.png", Buffer.from(PIXEL, "base64"))}` },
      ];
      await session.say("fix this", { attachments });
      const sent = JSON.stringify(model.requests[0].body.messages.at(-1));
      assert.match(sent, /a.py:2-2.*```py\\nsecond\\n```.*Line 2, warning: inside.*data:image\/png/);
      assert.doesNotMatch(sent, /outside/);
      assert.equal((await session.rows()).at(-2).text, "fix this");
    });

    test("compaction and branch summaries follow instructions, and write nothing when they fail", async (t) => {
      const { box, model, session } = await setUp(t, engine);
      box.settings({ compaction: { keepRecentTokens: 2 } });
      const summaries = () => entriesOf(session.path).filter((it) => it.summary !== undefined);
      model.reply({ status: 400 }, { status: 400 });
      await assert.rejects(session.compact(), { kind: "model", message: /Scripted failure/ });
      await assert.rejects(session.navigate({ entryId: "e2", summary: {} }), {
        kind: "model",
        message: /Scripted failure/,
      });
      for (const start of [() => session.compact(), () => session.navigate({ entryId: "e2", summary: {} })]) {
        const count = model.requests.length;
        model.hold({ text: "half" });
        const running = start();
        await until(() => model.requests.length > count);
        running.cancel();
        await assert.rejects(running, { code: -32800 });
      }
      assert.deepEqual([summaries(), await session.texts()], [[], SIX]);

      model.reply("Short history", "What was tried");
      assert.equal((await session.compact({ instructions: "keep the numbers" })).firstKeptEntryId, "e5");
      assert.match(model.sent(), /keep the numbers/);
      assert.deepEqual(await session.texts(), ["Short history", "five", "six"]);
      const moved = await session.navigate({ entryId: "e3", summary: { instructions: "dwell on errors" } });
      assert.match(model.sent(), /dwell on errors/);
      assert.deepEqual([moved, summaries()[1].parentId], [{ leafId: summaries()[1].id, editorText: "three" }, "e2"]);
      assert.match((await session.texts()).join("|"), /^one\|two\|.*What was tried$/s);
    });

    test("a passing failure is retried, and a lasting one is reported", async (t) => {
      const { model, session, client } = await setUp(t, engine);
      model.reply({ status: 503 }, "Recovered", { status: 400 });
      assert.deepEqual([(await session.say("go")).stopReason, client.events("retry").length], ["stop", 1]);
      const failed = await session.say("again");
      assert.equal(failed.stopReason, "error");
      assert.match(failed.errorMessage, /Scripted failure/);
    });

    test("a model that cannot be reached is never switched silently", async (t) => {
      const story = (cwd) => six(cwd).add("model_change", { provider: "elsewhere", modelId: "big" });
      const { model, session } = await setUp(t, engine, { story });
      const error = await session.say("go").catch((error) => error);
      assert.match(error.message, /uses elsewhere\/big/);
      const { kind, remedy } = error.data;
      assert.deepEqual([kind, remedy.params.modelId, model.requests], ["noModel", "small", []]);
      assert.deepEqual([remedy.title, remedy.retry], ["Switch to mock/small", true]);
      await session.client.request(remedy.method, remedy.params);
      assert.equal((await session.say("go")).stopReason, "stop");
    });

    test("a project's prompt and skills count only when it is trusted", async (t) => {
      const { box, model, session } = await setUp(t, engine);
      box.write("AGENTS.md", "\ufeffProject rule.");
      box.write(`${box.agent}/CLAUDE.md`, "Personal rule.");
      box.write(
        `${box.home}/.agents/skills/mine/SKILL.md`,
        "---\r\nname: mine\r\ndescription: >\r\n  Personal\r\n  skill.\r\n---\r\nBody",
      );
      box.write(".pi/skills/theirs/SKILL.md", "---\nname: theirs\ndescription: Project skill.\n---\nBody");
      await session.say("go");
      assert.match(model.sent(), /Personal rule.*Project rule.*Personal skill/);
      assert.doesNotMatch(model.sent(), /Project skill/);
      box.write(`${box.agent}/trust.json`, { [box.dir]: true });
      await session.say("again");
      assert.match(model.sent(), /Project skill/);
    });

    test("nothing runs in a restricted workspace", async (t) => {
      const { model, session } = await setUp(t, engine, { options: { restricted: true } });
      for (const request of [() => session.say("go"), () => session.compact(), () => session.share()])
        await assert.rejects(request, { kind: "restricted" });
      await session.navigate({ entryId: "e2" });
      assert.deepEqual([await session.texts(), model.requests], [["one", "two"], []]);
    });
  });
}
