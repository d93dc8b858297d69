// The command line as a script uses it.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { textOf } from "./support/client.js";
import { contextIn, openCopy } from "./support/pi.js";
import { Sandbox } from "./support/sandbox.js";
import { PIXEL, six, SIX } from "./support/stories.js";

test("a script moves, labels, names, copies and deletes", async (t) => {
  const box = new Sandbox(t);
  const model = await box.model();
  const file = box.save(six(box.project));
  const said = (path) => contextIn(box, path).messages.map(textOf);
  assert.deepEqual(await box.json("goto", "e5"), { leafId: "e4", editorText: "five" });
  assert.equal((await box.run("show", "e6")).stdout, "six\n");
  await box.run("label", "e2", "good", "start");
  await box.run("model", "oth");
  assert.equal((await box.json("name", "My", "work")).model.modelId, "other");
  assert.deepEqual(
    [openCopy(box, file).getLabel("e2"), openCopy(box, file).getSessionName()],
    ["good start", "My work"],
  );
  model.reply("Its name");
  assert.equal((await box.run("name", "--ask")).stdout, 'The session is named "Its name".\n');

  for (const careless of [[""], ["--permanent"], ["--fork", file]])
    assert.equal((await box.json("delete", ...careless)).error.kind, "invalidParams");
  const clone = await box.json("clone");
  const fork = (await box.run("fork", "e3", "--session", file)).stdout.trim();
  assert.deepEqual([said(clone.path), said(fork)], [SIX.slice(0, 4), SIX.slice(0, 2)]);
  assert.equal((await box.json("fork", "e1")).error.kind, "nothingToDo");
  assert.deepEqual(await box.json("delete", clone.id, fork), { trashed: true });
  assert.deepEqual([clone.path, fork, file].map(fs.existsSync), [false, false, true]);

  model.reply("What was left");
  await box.run("goto", "e2", "--summary=briefly");
  assert.deepEqual([said(file).at(-1), /briefly/.test(model.sent())], ["What was left", true]);
});

test("a clone of another project's session lands where the command is given", async (t) => {
  const box = new Sandbox(t);
  const { id } = await box.json("clone", "--session", box.save(six(box.mkdir(`${box.dir}/other`))));
  assert.equal((await box.json("list")).sessions[0].id, id);
});

for (const engine of ["builtin", "pi"]) {
  test(`${engine}: -p takes Pi's flags and files, and tells what the turn did`, async (t) => {
    const box = new Sandbox(t);
    box.installPi();
    const model = await box.model("openai-completions", { reasoning: true });
    const run = (...args) => box.run("--engine", engine, ...args);
    box.write("my notes.txt", "attached words");
    model.reply({ calls: [["write", { path: "out.txt", content: "made" }]] });
    const { stdout } = await run(
      "-p",
      "--json",
      "--tools",
      "read,write",
      "--thinking",
      "high",
      "@my notes.txt",
      "Do it",
    );
    const result = JSON.parse(stdout);
    const { body } = model.requests[0];
    assert.deepEqual(
      [body.tools.map((it) => it.function.name).sort(), body.reasoning_effort],
      [["read", "write"], "high"],
    );
    assert.match(model.sent(0), /Do it.*attached words/);
    const info = await box.json("info");
    assert.deepEqual([result.id, result.path, result.changedFiles], [info.id, info.path, ["out.txt"]]);
    assert(result.cost > 0 && Math.abs(result.cost - info.stats.cost) < 1e-9);

    model.reply({ calls: [["write", { path: "no.txt", content: "" }]] });
    const second = JSON.parse((await run("-c", "-t", "read", "-p", "Only look", "--json")).stdout);
    assert.deepEqual(
      [second.changedFiles, fs.existsSync(`${box.project}/no.txt`), second.cost],
      [[], false, result.cost],
    );
    assert.match((await run("-p", "@missing.txt", "x")).stderr, /There is no file .*missing.txt/);
    box.write("shot.png", Buffer.from(PIXEL, "base64"));
    const { stderr } = await run("--no-session", "-p", "--model", "other", "-t", "read,bsh", "@shot.png", "x");
    assert.match(stderr, /takes only text[^]*bsh/);
    assert.equal((await run("-p", "x", "--jsno")).code, 2);

    await run("goto", result.promptId, "--files");
    assert.equal(fs.existsSync(`${box.project}/out.txt`), false);
    await run("goto", result.promptId, "--after", "--files");
    assert.equal(box.read("out.txt"), "made");
  });
}
