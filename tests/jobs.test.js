// Commands that go on in the background, under both engines.
import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";
import { textOf } from "./support/client.js";
import { heldCommand } from "./support/commands.js";
import { bash, Project, write } from "./support/project.js";
import { isAlive, until } from "./support/sandbox.js";
import { messagesOf } from "./support/stories.js";

const offered = (session) =>
  until(async () => (await session.info()).soFar.live.find((item) => item.jobId && item.text === "started"));

/** A turn whose command is sent to the background. */
async function withJob(t, engine, options, then) {
  const project = await Project.open(t, engine, {}, options);
  const { box, model, session } = project;
  const command = heldCommand(box, then);
  model.reply(command.reply);
  const run = session.say("serve");
  const { jobId } = await offered(session);
  await session.background({ jobId });
  assert.equal((await run).stopReason, "stop");
  return { project, box, model, session, command, jobId, pid: await command.started() };
}

for (const engine of ["builtin", "pi", "oldest pi"]) {
  describe(engine, () => {
    test("the model gets the output so far and goes on; the job is read, blocks no undo, and is stopped", async (t) => {
      const { project, box, session, jobId, pid } = await withJob(t, engine);
      const { jobs, status } = await session.info();
      const [result] = messagesOf(session.path, "toolResult");
      assert.match(textOf(result), new RegExp(`^started\n+\\[The user sent .* ${jobs[0].log}\\]$`));
      assert.deepEqual([result.isError, isAlive(pid), status.split(" · ")[0]], [false, true, "1 job"]);
      await assert.rejects(session.background(), /No command is running/);

      await project.turn("next", write("a", "1"));
      assert.deepEqual((await session.review({ undo: true })).files, ["a"]);
      assert.match((await box.run("jobs")).stdout, new RegExp(`^${jobId} .* running\n$`));
      assert.equal((await box.run("jobs", jobId)).stdout, "started\n");
      await box.run("jobs", jobId, "--stop");
      await until(() => !isAlive(pid));
      assert.deepEqual([(await session.info()).jobs, fs.existsSync(jobs[0].log)], [[], false]);
    });

    test("a line of the user's goes there too, and ends with its session", async (t) => {
      const { box, session } = await Project.open(t, engine, {});
      await session.say("hello");
      const command = heldCommand(box);
      const line = session.submit({ text: `!${command.line}` });
      await offered(session);
      assert.match((await box.run("background")).stdout, /goes on in the background/);
      await line;
      assert.match(messagesOf(session.path, "bashExecution")[0].output, /^started\n+\[The user sent/);
      const pid = await command.started();
      await session.close();
      await until(() => !isAlive(pid));
      assert.deepEqual(box.scratch(), []);
    });
  });
}

test("a job outlasts a reload, says when it has ended, and goes with a deleted session", async (t) => {
  const { project, box, session, command, jobId } = await withJob(t, "builtin", { outliveSeconds: 120 }, "exit 3");
  await session.client.leave();
  const next = await box.open(session.path, { options: project.options });
  command.release();
  await until(() => next.client.notices().some((it) => it.endsWith("has ended: exit code 3.")));
  assert.equal((await next.jobOutput({ jobId })).text, "started\nended\n");
  await box.run("delete", session.path, "--permanent");
  await session.client.exited;
  assert.deepEqual(box.scratch(), []);
});

test("what a job changes during a later command is not credited to that turn alone", async (t) => {
  const { box, model, session, command } = await withJob(t, "builtin", {}, "touch bui''lt");
  model.reply({ calls: [bash("touch asked; until [ -e built ]; do sleep 0.02; done")] });
  const run = session.say("next");
  await until(() => fs.existsSync(`${box.project}/asked`));
  command.release();
  await run;
  assert.equal((await session.pending()).files.find((file) => file.path === "built").shared, true);
});

const OVERRIDE = `export default (pi) => {
  pi.registerTool({
    name: "bash", label: "bash", description: "Mine", parameters: { type: "object", properties: {} },
    execute: async () => ({ content: [{ type: "text", text: "my tool" }], details: {} }),
  });
  pi.on("user_bash", () => ({ result: { output: "my line", exitCode: 0, cancelled: false, truncated: false } }));
};`;

test("under Pi a command has Pi's variables and the prefix once, and the user's own bash stays in place", async (t) => {
  const project = await Project.open(t, "pi", {});
  const { box, session } = project;
  const outputs = () => [
    textOf(messagesOf(session.path, "toolResult").at(-1)).trim(),
    messagesOf(session.path, "bashExecution").at(-1).output.trim(),
  ];
  box.settings({ shellCommandPrefix: "X=${X}x" });
  await project.turn("go", bash("echo $X $PI_MODEL"));
  await session.submit({ text: "!echo $X" });
  assert.deepEqual(outputs(), ["x small", "x"]);

  box.write(`${box.agent}/extensions/mine.js`, OVERRIDE);
  await project.turn("again", bash("echo ours"));
  await session.submit({ text: "!echo ours" });
  assert.deepEqual(outputs(), ["my tool", "my line"]);
});
