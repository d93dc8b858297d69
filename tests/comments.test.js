// Comments on lines: where they are, how they are kept, and what a prompt sends of them.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { textOf } from "./support/client.js";
import { edit, numbered, Project } from "./support/project.js";
import { until } from "./support/sandbox.js";
import { messagesOf } from "./support/stories.js";

const change = (line, text) => edit("a.txt", `line ${line}\n`, text);
const places = async (session) => (await session.pending()).comments.map((it) => [it.start, it.end, it.text]);
const lastPrompt = (session) => textOf(messagesOf(session.path, "user").at(-1));

for (const engine of ["builtin", "pi"]) {
  test(`${engine}: comments follow the text, outlive a kill, and all go with the next prompt`, async (t) => {
    const project = await Project.open(t, engine, { "a.txt": numbered() });
    const { box, model } = project;
    await project.turn("go", change(2, "two\nmore\n"), change(6, ""));
    const comment = (params) => project.session.comment({ path: "a.txt", ...params });
    await comment({ start: 2, text: "Too long" });
    await comment({ start: 6, text: "typo" });
    await comment({ start: 7, end: 9, text: "And these?" });
    const { comments } = await comment({ start: 0, text: "Never mind" });
    await project.session.comment({ id: comments[1].id, text: "Put it back" });
    await project.session.comment({ id: comments[3].id, text: "" });
    box.write("a.txt", `top\n${box.read("a.txt").replace("line 9", "nine")}`);
    const session = await project.restart();
    assert.deepEqual(await places(session), [
      [2, 4, "Too long"],
      [7, 8, "Put it back"],
      [8, 10, "And these?"],
    ]);

    const release = model.hold({ text: "Done." });
    const sent = session.submit({ text: "" });
    await assert.rejects(session.submit({ text: "" }), /prompt is empty/);
    await until(() => /Too long/.test(lastPrompt(session)));
    assert.deepEqual(await places(await box.open(session.path)), []);
    release();
    await sent;
    const prompt = lastPrompt(session);
    assert.match(prompt, /^Address my comments: 3 on a.txt\./);
    assert.match(prompt, /a.txt:3-4">\nToo long\n[^]*```diff\n-line 2\n\+two\n\+more\n```/);
    assert.match(prompt, /Put it back\n[^]*```diff\n-line 6\n line 7\n```/);
    assert.match(prompt, /And these\?\n[^]*line 8\nline 9\n```\nThe file now has[^]*line 8\nnine\n/);
    assert.match(model.sent(), /Put it back/);
    await session.submit({ text: "again" });
    assert.equal(lastPrompt(session), "again");
  });
}

test("a prompt that is taken back or refused leaves its comments, and a command does not take them", async (t) => {
  const { box, model, session } = await Project.open(t, "builtin", { "a.txt": numbered() });
  const release = model.hold({ text: "Done." });
  const running = session.submit({ text: "first" });
  await until(() => model.requests.length);
  await session.comment({ path: `${box.project}/a.txt`, start: 0, text: "note" });
  const waiting = session.submit({ text: "second", draftId: "d" }).catch(() => {});
  await until(async () => (await session.info()).waiting.length);
  assert.deepEqual(await places(session), []);
  await session.takeBack();
  release();
  await Promise.all([running, waiting]);
  await session.submit({ text: "/name x" });
  await session.submit({ text: "!true" });
  await assert.rejects(session.submit({ text: "/nonsense" }));
  assert.deepEqual(await places(session), [[0, 1, "note"]]);
});

test("a comment in a diff is found in every version, and one without a saved session is not lost", async (t) => {
  const project = await Project.open(t, "builtin", { "a.txt": `\ufeff${numbered().replaceAll("\n", "\r\n")}` });
  const { box, session } = project;
  const fileText = `x\ny\n${numbered({ 5: "five" })}`;
  await session.comment({ path: "a.txt", start: 6, text: "This way", fileText, beforeText: numbered() });
  assert.deepEqual(await places(session), [[4, 5, "This way"]]);
  assert.equal((await session.hunks({ path: "a.txt", text: fileText })).comments[0].start, 6);
  await assert.rejects(session.comment({ path: "a.txt", start: 9, text: "x" }), /has no line 10/);
  await assert.rejects(session.comment({ path: "none", start: 0, text: "x" }), /none/);
  await session.client.end();
  await box.run("-p", "Look");
  assert.match(project.model.sent(), /This way[^]*-line 5\\?n?[^]*\+five/);
});

test("comments are made, changed and sent from the shell, and an ephemeral session's stay off the disk", async (t) => {
  const project = await Project.open(t, "builtin", { "a.txt": numbered() });
  const { box, session } = project;
  await project.turn("go", change(2, "two\n"));
  const [, id] = /^(\w+) {2}a.txt:2 {2}not this\n$/.exec(
    (await box.run("comment", "a.txt", "2", "not", "this")).stdout,
  );
  await box.run("comment", "--change", id, "nor that");
  await box.run("-c", "-p");
  assert.match(lastPrompt(session), /nor that/);
  assert.equal((await box.run("comment")).stdout, "No comments.\n");
  const ephemeral = session.client.bind(await session.client.request("pi/new", { ephemeral: true }));
  await ephemeral.comment({ path: "a.txt", start: 0, text: "secret note" });
  assert.match((await ephemeral.info()).endWarning, /what you typed/);
  assert.equal((await box.exec("grep", ["-r", "secret note", box.home])).stdout, "");
});

test("comments go with a session that is deleted for good, and it is said if they cannot", async (t) => {
  const { box, session } = await Project.open(t, "builtin", { "a.txt": numbered() });
  const commented = async (text) => {
    const started = await session.client.start();
    await started.say("go");
    await started.comment({ path: "a.txt", start: 0, text });
    return started.path;
  };
  const [first, second] = [await commented("first note"), await commented("second note")];
  const [store] = fs.globSync(`${box.home}/.local/share/pitree/comments/*.json`);
  const remove = (path) => session.client.request("pi/delete", { paths: [path], permanent: true });
  await remove(first);
  assert.deepEqual(box.read(store).match(/\w+ note/g), ["second note"]);
  box.write(store, box.read(store).slice(0, -2));
  await assert.rejects(remove(second), /comments.*is damaged/);
});
