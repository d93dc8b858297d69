// The extension for terminal Pi, in real Pi. Its RPC mode stands in for the terminal.
import assert from "node:assert/strict";
import fs from "node:fs";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { bash, filesIn, Project, write } from "./support/project.js";
import { binary, Sandbox, until } from "./support/sandbox.js";

/** What /tree does, which RPC mode has no command for. */
const GO_TO = `export default (pi) => pi.registerCommand("go", { handler: (id, context) => context.navigateTree(id) });`;

async function startPi(box, model) {
  box.write(`${box.agent}/extensions/go.js`, GO_TO);
  const child = box.spawn("pi", ["--mode", "rpc"]);
  const pi = { records: [], answers: [], questions: [] };
  const send = (command) => child.stdin.write(`${JSON.stringify(command)}\n`);
  createInterface({ input: child.stdout }).on("line", (line) => {
    const record = JSON.parse(line);
    pi.records.push(record);
    if (record.method !== "select") return;
    pi.questions.push(record.title);
    send({ type: "extension_ui_response", id: record.id, value: pi.answers.shift() });
  });
  const next = (from, isIt) => until(() => pi.records.slice(from).find(isIt));
  pi.ask = async (command) => {
    const id = String(pi.records.length);
    send({ id, ...command });
    return (await next(Number(id), (it) => it.type === "response" && it.id === id)).data;
  };
  pi.leaf = async () => (await pi.ask({ type: "get_entries" })).leafId;
  pi.turn = async (message, ...calls) => {
    const from = pi.records.length;
    if (calls.length) model.reply({ calls });
    await pi.ask({ type: "prompt", message });
    await next(from, (it) => it.type === "agent_settled");
    const { entries, leafId } = await pi.ask({ type: "get_entries" });
    return { prompt: entries.findLast((it) => it.message?.role === "user").id, end: leafId };
  };
  pi.go = (id, ...answers) => pi.answers.push(...answers) && pi.ask({ type: "prompt", message: `/go ${id}` });
  pi.warnings = () => pi.records.filter((it) => ["warning", "error"].includes(it.notifyType)).map((it) => it.message);
  return pi;
}

test("turns in Pi get checkpoints, and its tree and fork bring the files along", async (t) => {
  const box = new Sandbox(t);
  box.installPi();
  box.write("a.txt", "start\n");
  const model = await box.model();
  assert.match((await box.run("pi-extension", "--install")).stdout, /^Installed .*extensions\/pitree.js/);
  const pi = await startPi(box, model);
  const a = await pi.turn("way A", write("a.txt", "A\n"), bash("echo a > made"));
  const changes = await box.json("diff");
  assert.deepEqual([changes.files.map((it) => it.path), changes.exact], [["a.txt", "made"], true]);

  await pi.go(a.prompt, "Conversation and files");
  assert.deepEqual(pi.questions, ["These files differ there:\na.txt  +1 -1\nmade  +0 -1"]);
  assert.deepEqual(filesIn(box.project), { "a.txt": "start\n" });
  const b = await pi.turn("way B", write("a.txt", "B\n"));
  assert.doesNotMatch(model.sent(), /restored files/);

  box.write("a.txt", "mine\n");
  await pi.go(a.end, "Files only", "Overwrite them");
  assert.deepEqual([filesIn(box.project), await pi.leaf()], [{ "a.txt": "A\n", made: "a\n" }, b.end]);
  const c = await pi.turn("go on", write("c.txt", "c"));
  assert.match(model.sent(), /restored files.*a.txt, made/);

  pi.answers.push("Conversation only");
  await pi.ask({ type: "fork", entryId: c.prompt });
  await pi.turn("in the fork");
  await pi.go(b.prompt, "Conversation and files");
  assert.deepEqual([filesIn(box.project), pi.warnings()], [{ "a.txt": "start\n" }, []]);
  await box.run("pi-extension", "--uninstall");
  assert.deepEqual(fs.readdirSync(`${box.agent}/extensions`), ["go.js"]);
});

test("a pitree that is missing or fails warns once, and Pi goes on", async (t) => {
  const box = new Sandbox(t);
  box.installPi();
  const model = await box.model();
  const copy = `${box.dir}/pitree`;
  fs.copyFileSync(binary, copy);
  await box.exec(copy, ["pi-extension", "--install"]);
  for (const file of [copy, `${box.bin}/pitree`]) box.remove(file);
  const pi = await startPi(box, model);
  await pi.turn("missing", write("one", "1"));
  box.write(`${box.bin}/pitree`, "#!/bin/sh\nexit 3", { mode: 0o755 });
  await pi.turn("failing", write("two", "2"));
  assert.deepEqual(filesIn(box.project), { one: "1", two: "2" });
  assert.deepEqual(pi.warnings(), ["pitree: pitree is missing or has failed, so there are no checkpoints."]);
});

test("under our Pi engine the extension does nothing, and a file of the user's is not replaced", async (t) => {
  const project = await Project.open(t, "pi", {});
  const { box, session } = project;
  await box.run("pi-extension", "--install");
  const { end } = await project.turn("go", bash("touch made"));
  // A second recorder would count as another session's run.
  assert.equal((await session.changes({ entryId: end })).exact, true);
  const own = box.write(`${box.agent}/extensions/pitree.js`, "// mine");
  for (const flag of ["--install", "--uninstall"])
    assert.deepEqual([(await box.run("pi-extension", flag)).code, box.read(own)], [1, "// mine"]);
});
