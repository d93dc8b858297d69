// Runs that go on after their client, and the clients that see and steer a run of another process.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import net from "node:net";
import { describe, test } from "node:test";
import { heldCommand } from "./support/commands.js";
import { textOf } from "./support/client.js";
import { bash, edit, write } from "./support/project.js";
import { isAlive, Sandbox, until } from "./support/sandbox.js";
import { entriesOf, messagesOf, six } from "./support/stories.js";

const capabilities = { experimental: { pitree: { questions: true } } };
const said = (file, role) => messagesOf(file, role).map(textOf);
const ignore = (request) => void request.catch(() => {});

async function setUp(t, engine, defaults) {
  const box = new Sandbox(t);
  box.installPi();
  const model = await box.model();
  const file = box.save(six(box.project));
  const open = (options) =>
    box.open(file, {
      capabilities,
      options: { engine, approvals: false, outliveSeconds: 120, ...defaults, ...options },
    });
  return { box, model, file, open, first: await open(), running: `${box.home}/.local/share/pitree/running` };
}

/** Waits until the stream has an `Info` that passes `check`. */
function sees({ client }, check) {
  const latest = () => client.notifications.findLast(({ method }) => method === "pi/didChange")?.params.info;
  return until(
    () => latest() && check(latest()) && latest(),
    () => `${check} of ${JSON.stringify(latest())}`,
  );
}

for (const engine of ["builtin", "pi"]) {
  describe(engine, () => {
    test("a run goes on through a reload, with its text, its command and its question, and leaves nothing behind", async (t) => {
      const { box, model, file, open, first, running } = await setUp(t, engine, { approvals: true });
      const command = heldCommand(box, "touch made");
      const release = model.hold({ text: "Let me see.", ...command.reply });
      ignore(first.say("go"));
      await until(() => first.client.events("text").length === 2);
      await first.saveDraft({ id: "typed", text: "half a thought" });
      await first.client.request("shutdown");
      await first.client.leave();

      const second = await open();
      assert.deepEqual([second.opened.running, second.opened.runsElsewhere], [true, false]);
      assert.equal(second.opened.soFar.text, "Let me see.");
      assert.equal((await second.drafts()).current.text, "half a thought");
      release();
      const { questions } = await sees(second, (info) => info.questions.length);
      await second.client.leave();

      const third = await open();
      assert.deepEqual(third.opened.questions, questions);
      await third.answer({ question: questions[0].id, answer: "Allow once" });
      await command.started();
      await third.client.leave();

      const last = await open();
      await until(async () => (await last.info()).soFar.live[0]?.text === "started");
      command.release();
      await sees(last, (info) => !info.running);
      assert.deepEqual([said(file, "assistant").at(-1), last.client.events("end")[0].stopReason], ["Done.", "stop"]);
      assert.equal((await last.pending()).files[0].path, "made");
      await last.client.leave();
      await until(async () => !(await box.processes()).length);
      assert.deepEqual([fs.readdirSync(running), box.scratch()], [[], []]);
    });

    test("a second client steers, queues behind, and takes back; moving and deleting are refused", async (t) => {
      const { box, model, file, open, first } = await setUp(t, engine);
      const second = await open();
      const command = heldCommand(box);
      model.reply(command.reply, "Steered.", "Queued.");
      const run = first.say("go");
      await command.started();
      await sees(second, (info) => info.runsElsewhere);
      const queued = second.submit({ text: "afterwards", leafId: "e6" });
      const steered = second.submit({ text: "and this", steer: true });
      const unwanted = second.submit({ text: "never" }).catch((error) => error);
      const { waiting } = await sees(first, (info) => info.waiting.length === 3);
      assert.equal((await first.takeBack({ id: waiting[2].id })).draft.text, "never");
      assert.equal((await unwanted).kind, "cancelled");
      await assert.rejects(second.navigate({ entryId: "e2" }), { kind: "busy" });
      await assert.rejects(second.compact(), { kind: "busy" });
      assert.match((await box.run("delete", file, "--permanent")).stderr, /while the session is running/);

      command.release();
      assert.equal((await steered).leafId, (await run).leafId);
      await queued;
      assert.deepEqual((await second.texts()).slice(-4), ["and this", "Steered.", "afterwards", "Queued."]);
    });

    test("a change of model from a second client applies from the run's next step", async (t) => {
      const { box, model, open, first } = await setUp(t, engine);
      const command = heldCommand(box);
      model.reply(command.reply);
      const run = first.say("go");
      await command.started();
      const second = await open();
      const changed = second.setModel({ provider: "mock", modelId: "other" });
      await until(() => second.client.notices().length);
      command.release();
      await Promise.all([run, changed]);
      assert.equal((await first.info()).model.modelId, "other");
    });

    test("the shell sees, answers, steers and stops a run", async (t) => {
      const { box, model, file, first } = await setUp(t, engine, { approvals: true });
      const command = heldCommand(box);
      model.reply(command.reply, { calls: [bash("touch never")] });
      const run = first.say("go");
      await sees(first, (info) => info.questions.length);
      assert.match(
        (await box.run("status")).stdout,
        /\(waiting for you\) one\n {2}Run this command\?[^]*1\. Allow once/,
      );
      assert.match((await box.run("answer", "Perhaps")).stderr, /must be one of/);
      assert.match((await box.run("answer", "1")).stdout, /Answered: Allow once/);
      await command.started();
      const [status] = (await box.json("status")).sessions;
      assert.deepEqual([status.path, status.state], [file, "running"]);

      const steering = box.run("-p", "--steer", "look here");
      await sees(first, (info) => info.waiting[0]?.steer);
      await until(() => first.client.events("live").at(-1)?.items[0]?.holdsUpSteering);
      command.release();
      await sees(first, (info) => info.questions.length && !info.waiting.length);
      assert.match(model.sent(), /look here/);
      const behind = first.say("behind").catch((error) => error);
      assert.equal((await box.run("stop")).stdout, 'Stopped "one".\n');
      assert.deepEqual([(await run).stopReason, (await behind).kind], ["aborted", "cancelled"]);
      assert.match((await steering).stderr, /The turn was stopped/);
      assert.deepEqual((await box.json("status")).sessions, []);
      assert.match((await box.run("stop")).stderr, /No run is under way here/);
    });

    test("with no client a run is stopped after its time, and shows as cut off until it goes on", async (t) => {
      const { box, model, file, open, first } = await setUp(t, engine, { outliveSeconds: 1 });
      const command = heldCommand(box);
      model.reply(command.reply);
      ignore(first.say("go"));
      const pid = await command.started();
      ignore(first.submit({ text: "next", draftId: "next" }));
      await first.client.end();
      assert.equal(isAlive(pid), false);
      assert.match(said(file, "toolResult").at(-1), /^started/);
      assert.match((await box.run("status")).stdout, /\(cut off\) one/);
      const second = await open();
      assert.equal((await second.drafts()).current.text, "next");
      await second.say("again");
      assert.deepEqual((await box.json("status")).sessions, []);
    });

    test("a run that was left running ends by itself, and asks before it edits a file that had unsaved text", async (t) => {
      const { box, model, file, first } = await setUp(t, engine, { outliveSeconds: 0 });
      for (const [name, text] of Object.entries({ "saved.txt": "one\n", "unsaved.txt": "one\ntyped\n" })) {
        const textDocument = { uri: `file://${box.write(name, "one\n")}`, languageId: "", version: 1, text };
        first.client.notify("textDocument/didOpen", { textDocument });
      }
      const release = model.hold({ calls: [edit("saved.txt", "one", "two")] });
      model.reply({ calls: [edit("unsaved.txt", "one", "two")] }, { calls: [write("unsaved.txt", "three\n")] });
      await assert.rejects(first.leaveRunning(), { kind: "notFound" });
      ignore(first.say("go"));
      await first.leaveRunning();
      await first.client.leave();
      release();
      const asked = () => until(async () => (await box.json("status")).sessions[0]?.questions[0]);
      assert.match((await asked()).message, /had unsaved text/);
      assert.match((await box.run("status")).stdout, /\(waiting for you, left running, /);
      assert.deepEqual([box.read("saved.txt"), box.read("unsaved.txt")], ["two\n", "one\n"]);
      await box.run("answer", "no");
      await asked();
      assert.equal(box.read("unsaved.txt"), "one\n");
      await box.run("answer", "Change it on disk");
      await first.client.exited;
      assert.deepEqual([box.read("unsaved.txt"), said(file, "assistant").at(-1)], ["three\n", "Done."]);
      assert.match((await box.run("status")).stdout, /\(2 files to review\) one/);
    });

    test("when the run's process is killed, the others are told, their prompts run, and nothing is left", async (t) => {
      const { box, model, open, first, running } = await setUp(t, engine);
      const command = heldCommand(box);
      model.reply(command.reply);
      ignore(first.say("go"));
      const pid = await command.started();
      const second = await open();
      const steered = second.submit({ text: "and this", steer: true });
      await sees(second, (info) => info.waiting.length);
      first.client.child.kill("SIGKILL");
      assert.equal((await steered).stopReason, "stop");
      assert.match(second.client.events("end")[0].message, /was cut off/);
      assert.match(second.client.notices()[0], /has ended, and its run and jobs with it/);
      await second.client.end();
      await until(async () => !isAlive(pid) && !(await box.processes()).length);
      assert.deepEqual([fs.readdirSync(running), box.scratch()], [[], []]);
    });

    test("what is saved in a second editor, or in one with no server, stays the user's", async (t) => {
      const { box, model, open, first } = await setUp(t, engine);
      const second = await open();
      const command = heldCommand(box, "touch made");
      model.reply(command.reply);
      const run = first.say("go");
      await command.started();
      second.client.notify("textDocument/didSave", { textDocument: { uri: `file://${box.write("a/mine", "1")}` } });
      await second.info();
      await box.run("saved", box.write("mine too", "2"));
      command.release();
      await run;
      assert.deepEqual((await first.review({ undo: true })).files, ["made"]);
      assert.deepEqual([box.read("a/mine"), box.read("mine too")], ["1", "2"]);
    });
  });
}

test("a plain client's question is not answered by its leaving, and the next client opens the session by itself", async (t) => {
  const box = new Sandbox(t);
  const model = await box.model();
  const first = await box.open(undefined, { options: { outliveSeconds: 120 } });
  first.client.handlers["window/showMessageRequest"] = () => new Promise(() => {});
  model.reply({ calls: [bash("touch made")] });
  ignore(first.say("go"));
  await until(() => first.client.asked.length);
  first.client.child.kill("SIGHUP");
  await until(async () => (await box.run("outlived")).stdout === "A run is still going on here.");
  const client = await box.serve({ capabilities });
  const { session, questions } = await sees({ client }, (info) => info.questions.length);
  await client.request("pi/answer", { session, question: questions[0].id, answer: "Allow once" });
  await first.client.exited;
  assert.equal(box.read("made"), "");
});

test("SIGTERM ends a run that has outlived its client, and an ephemeral session ends with it", async (t) => {
  const { box, model, file, first } = await setUp(t, "builtin");
  const [kept, ephemeral] = [heldCommand(box), heldCommand(box)];
  model.reply(kept.reply, ephemeral.reply);
  ignore(first.say("go"));
  const keptPid = await kept.started();
  const other = await first.client.start({ ephemeral: true });
  ignore(other.say("go"));
  const pid = await ephemeral.started();
  await assert.rejects(other.leaveRunning(), /ends with its editor/);
  await first.client.leave();
  assert.deepEqual([isAlive(keptPid), isAlive(pid)], [true, false]);
  first.client.child.kill("SIGTERM");
  await first.client.exited;
  assert.match(said(file, "toolResult").at(-1), /stopped the command/);
});

test("a stop from elsewhere reaches a run that its client has heard of, however slowly its socket opens", async (t) => {
  const { box, model, file, first } = await setUp(t, "builtin");
  const source = box.write(
    `${box.dir}/slow.c`,
    `#include <sys/syscall.h>
    int usleep(unsigned); long syscall(long, ...);
    int bind(int socket, void *address, int size) { usleep(500000); return syscall(SYS_bind, socket, address, size); }`,
  );
  execFileSync("cc", ["-shared", "-fPIC", "-o", `${box.dir}/slow.so`, source]);
  box.env.LD_PRELOAD = `${box.dir}/slow.so`;
  const slow = await box.open(file, { options: { engine: "builtin" } });
  model.hold({ text: "Done." });
  ignore(slow.say("go"));
  assert.equal((await slow.info()).running, true);
  await first.stop();
  assert.equal((await slow.info()).running, false);
});

test("where the folder is open to others there is no socket, and runs end with their client", async (t) => {
  const { box, model, first, running } = await setUp(t, "builtin");
  fs.chmodSync(box.mkdir(running), 0o777);
  const command = heldCommand(box);
  model.reply(command.reply);
  ignore(first.say("go"));
  const pid = await command.started();
  await assert.rejects(first.leaveRunning(), /not yours alone/);
  assert.equal((await box.json("status")).sessions[0].state, "running");
  await first.client.end();
  assert.equal(isAlive(pid), false);
});

test("a pitree of another version is named and told nothing, and an untrusted workspace cannot answer", async (t) => {
  const { box, model, open, first, running } = await setUp(t, "builtin", { approvals: true });
  model.reply({ calls: [bash("touch made")] });
  ignore(first.say("go"));
  const { questions } = await sees(first, (info) => info.questions.length);
  const untrusted = await open({ restricted: true });
  await assert.rejects(untrusted.answer({ question: questions[0].id, answer: "Allow once" }), { kind: "notFound" });

  let heard = "";
  const other = net.createServer((socket) => {
    socket.on("data", (data) => (heard += data)).on("error", () => {});
    socket.write(`${JSON.stringify({ version: "9.0.0", format: 1, path: first.path, cwd: box.project })}\n`);
  });
  const [key] = fs.readdirSync(running)[0].split(/[-.]/);
  await new Promise((resolve) => other.listen(`${box.dir}/socket`, resolve));
  box.defer(() => void other.close());
  fs.renameSync(`${box.dir}/socket`, `${running}/${key}-0.sock`);
  await until(() => first.client.notices().some((it) => it.includes("Another version of pitree (9.0.0)")));
  assert.match((await box.run("stop")).stderr, /Another version/);
  assert.equal(heard, "");
});

test("status and the list show what has failed or is unreviewed in any session, and pending names the others", async (t) => {
  const { box, model, file, first } = await setUp(t, "builtin");
  model.reply({ calls: [write("a", "1")] });
  await first.say("go");
  const second = await first.client.start();
  model.reply({ status: 401, body: { error: { message: "Bad key" } } });
  await second.say("fails");
  const { sessions } = await box.json("status", "--all");
  assert.deepEqual(
    sessions.map(({ path, state, standing }) => [path, state, standing]),
    [
      [second.path, "failed", "failed"],
      [file, undefined, "1 file to review"],
    ],
  );
  assert.match(sessions[0].detail, /Bad key/);
  assert.match((await box.run("list")).stdout, /\(failed\) fails\n.*\(1 file to review\) one/);
  assert.match((await box.run("pending")).stdout, /in this session\.\n\nOther sessions[^]*\(1 file to review\) one/);

  await box.git("init -q", "add a", "commit -qm a");
  await box.exec("pi", ["--session", second.path, "-p", "in the terminal"]);
  assert.equal(entriesOf(second.path).at(-1).message.stopReason, "stop");
  assert.equal((await box.run("status")).stdout, "Nothing runs, waits, has failed or is unreviewed.\n");
});

test("a new Pi adds nothing to its cache of compiled extensions", async (t) => {
  const { box, open, first } = await setUp(t, "pi");
  await first.say("one");
  const compiled = fs.readdirSync(`${box.env.TMPDIR}/jiti`);
  await (await open()).say("two");
  assert.deepEqual(fs.readdirSync(`${box.env.TMPDIR}/jiti`), compiled);
});

test("a session that terminal Pi starts is offered, and the server's own are not", async (t) => {
  const { box, first } = await setUp(t, "builtin");
  const found = () => first.client.notifications.filter(({ method }) => method === "pi/didFind");
  await (await first.client.start()).say("ours");
  await box.exec("pi", ["-p", "from the terminal"]);
  await until(() => found().length);
  assert.deepEqual(
    found().map(({ params }) => params.message),
    ['A session has begun outside this editor: "from the terminal".'],
  );
});
