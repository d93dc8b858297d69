// Committing turns: what the commit holds, what stays as it is, and its message.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { bash, edit, numbered, Project, write } from "./support/project.js";
import { until } from "./support/sandbox.js";

const change = (line, text, path = "a.txt") => edit(path, `line ${line}\n`, `${text}\n`);
const FILES = { "a.txt": numbered(), "b.txt": numbered(), ".gitignore": ".env\n" };

async function setUp(t, { engine = "builtin", files = FILES, start = ["add .", "commit -qm start"] } = {}) {
  const project = await Project.open(t, engine, files);
  const { box, session, model } = project;
  box.write(`${box.home}/.gitconfig`, "[user]\nname = Tester\nemail = tester@example.com\n");
  await box.git("init -qb main", ...start);
  const git = async (...words) => (await box.exec("git", words)).stdout;
  const hook = (name, script) => fs.chmodSync(box.write(`.git/hooks/${name}`, `#!/bin/sh\n${script}\n`), 0o755);
  const keepAll = () => session.review({ all: true, undo: false });
  const decide = async (at, undo, path = "a.txt") =>
    session.review({ hunks: [(await session.hunks({ path })).hunks[at].id], undo });
  return { project, box, session, model, git, hook, keepAll, decide };
}

for (const engine of ["builtin", "pi"]) {
  test(`${engine}: a turn's commit leaves hand edits and what was staged as they are`, async (t) => {
    const { project, box, session, git } = await setUp(t, { engine });
    box.write("a.txt", numbered({ 1: "staged" }));
    box.write("b.txt", numbered({ 1: "staged too" }));
    await box.git("add .");
    const turn = await project.turn("Fix four", change(4, "four"), write("new/c.txt", "c\n"), write(".env", "K=1\n"));
    await project.turn("Another", change(7, "seven"));
    box.write("a.txt", box.read("a.txt").replace("line 5", "by hand"));
    const before = project.files();

    const { files, message } = await session.commit({ entryIds: [turn.prompt], message: "Fix it\n\n#1 stays" });
    assert.deepEqual(
      [files.map((it) => it.path), /^Committed 2 files as \w{7}\.$/.test(message)],
      [["a.txt", "new/c.txt"], true],
    );
    assert.equal(await git("log", "-1", "--format=%an: %B"), "Tester: Fix it\n\n#1 stays\n\n");
    assert.equal(await git("show", "HEAD:a.txt"), numbered({ 4: "four" }));
    assert.equal(await git("show", ":a.txt"), numbered({ 1: "staged", 4: "four" }));
    assert.equal(await git("status", "--porcelain"), "MM a.txt\nM  b.txt\n");
    const outsideGit = (all) => Object.entries(all).filter(([name]) => !name.startsWith(".git/"));
    assert.deepEqual(outsideGit(project.files()), outsideGit(before));
    assert.deepEqual(
      (await session.hunks({ path: "a.txt" })).hunks.map((it) => it.start),
      [6],
    );
  });

  test(`${engine}: the model writes a message only when asked`, async (t) => {
    const { project, session, model, keepAll } = await setUp(t, { engine });
    await project.turn("Fix four.", change(4, "four"));
    await project.turn("Then seven", change(7, "seven"));
    await keepAll();
    const asked = model.requests.length;
    const { template, commit } = await session.commit({ dryRun: true });
    assert.match(template, /^Fix four\n\n- Then seven\n\n# -+ >8 -+\n# a.txt {2}\+2 -2\n# Changes \w+\n$/);
    assert.deepEqual([commit, model.requests.length], [undefined, asked]);
    model.reply("```\nSpell out numbers\n```");
    assert.match((await session.commitMessage()).template, /^Spell out numbers\n\n# -/);
    assert.match(model.sent(), /Then seven[^]*\+four/);
  });
}

test("all that is kept is committed, and nothing that is pending, undone or committed already", async (t) => {
  const { project, box, session, git, decide, keepAll } = await setUp(t);
  await project.turn("one", change(1, "one"), change(4, "four"), change(7, "seven"), change(9, "nine"));
  await assert.rejects(session.commit({ message: "x" }), /no change is kept/);
  await decide(0, false);
  await decide(0, true);
  box.write("a.txt", box.read("a.txt").replace("line 4", "my four").replace("nine", "my nine"));
  await session.commit({ message: "first" });
  assert.equal(await git("show", "HEAD:a.txt"), numbered({ 1: "one" }));

  await project.turn("two", edit("a.txt", "one\n", "uno\n"), bash("rm b.txt; echo x > run; chmod +x run; ln -s run l"));
  await keepAll();
  assert.match(
    (await session.commit({ message: "second" })).message,
    /Without your later edits to the same lines: a.txt/,
  );
  assert.equal(await git("show", "HEAD:a.txt"), numbered({ 1: "uno", 7: "seven", 9: "nine" }));
  assert.equal(
    await git("ls-tree", "HEAD", "--format=%(objectmode) %(path)"),
    "100644 .gitignore\n100644 a.txt\n120000 l\n100755 run\n",
  );
  assert.equal(await git("status", "--porcelain"), " M a.txt\n");
  await assert.rejects(session.commit({ message: "x" }), /Nothing to commit/);
});

test("a named turn is committed without its undone hunk, also once that is written over by hand", async (t) => {
  const { project, box, session, git, decide } = await setUp(t);
  const turn = await project.turn("one", change(1, "one"), change(4, "four"), change(7, "seven"));
  await decide(1, true);
  await decide(1, true);
  box.write("a.txt", numbered({ 1: "one", 4: "mine" }));
  await session.commit({ entryIds: [turn.end], message: "one" });
  assert.equal(await git("show", "HEAD:a.txt"), numbered({ 1: "one" }));
});

test("what another branch did counts as far as the files have it", async (t) => {
  const { project, session, git, keepAll } = await setUp(t);
  const a = await project.turn("way a", change(1, "a1"), change(8, "a8"));
  await keepAll();
  await session.navigate({ entryId: a.prompt, restoreFiles: true });
  const b = await project.turn("way b", change(1, "b1"));
  await keepAll();
  await session.takeHunk({ baseId: a.end, entryId: b.end, path: "a.txt", index: 1, fromBase: true });
  await session.commit({ message: "both" });
  assert.equal(await git("show", "HEAD:a.txt"), numbered({ 1: "b1", 8: "a8" }));
});

test("a change that builds on an uncommitted one is never committed with it unasked", async (t) => {
  const { project, box, session, git, keepAll } = await setUp(t);
  box.write("notes.txt", numbered());
  const first = await project.turn("one", change(1, "one"));
  const second = await project.turn("two", edit("a.txt", "one\n", "uno\n"));
  await project.turn("three", change(2, "two", "notes.txt"));
  await assert.rejects(session.commit({ entryIds: [second.prompt], message: "x" }), /a.txt cannot be committed alone/);
  await keepAll();
  assert.match((await session.commit({ dryRun: true })).message, /Left out, since .*: notes.txt/);
  await session.commit({ entryIds: [second.prompt, first.prompt], message: "both" });
  assert.equal(await git("status", "--porcelain"), "?? notes.txt\n");
});

test("a hook that refuses leaves all as it was, and its output is shown", async (t) => {
  const { project, box, session, git, hook } = await setUp(t);
  const turn = await project.turn("one", change(1, "one"));
  const params = { entryIds: [turn.prompt], message: "one" };
  const state = async () => [
    await git("rev-parse", "HEAD"),
    fs.readFileSync(`${box.project}/.git/index`),
    await session.pending(),
  ];
  const before = await state();
  hook("pre-commit", 'echo "saw $(git diff --cached --name-only)"; exit 1');
  await assert.rejects(session.commit(params), /nothing was committed\.\nsaw a.txt/);
  assert.deepEqual(await state(), before);

  hook("pre-commit", "touch .git/began; sleep 5");
  const child = box.spawn("pitree", ["commit", turn.prompt, "-m", "one"]);
  await until(() => fs.existsSync(`${box.project}/.git/began`));
  child.kill("SIGINT");
  await new Promise((resolve) => child.on("exit", resolve));
  assert.deepEqual(await state(), before);

  hook("pre-commit", "echo more > b.txt; git add b.txt");
  assert.match((await session.commit(params)).message, /A hook has changed in it: b.txt/);
  assert.equal(await git("status", "--porcelain"), "");
});

test("git's filters and line endings count, and so does a repository without a commit", async (t) => {
  const crlf = (changes) => numbered(changes).replaceAll("\n", "\r\n");
  const { project, box, session, git, keepAll } = await setUp(t, { files: {}, start: [] });
  await project.turn("start", write("old.txt", crlf()));
  await keepAll();
  await session.commit({ message: "first" });
  box.write(".gitattributes", "* text=auto\n*.up filter=case\n");
  await git("config", "filter.case.clean", "tr a-z A-Z");
  await git("config", "filter.case.smudge", "tr A-Z a-z");
  box.write("a.up", numbered());
  box.write("a.txt", crlf());
  await box.git("add .", "commit -qm second");
  await project.turn("edit", ...["a.up", "a.txt", "old.txt"].map((name) => edit(name, "line 2", "two")));
  await keepAll();
  await session.commit({ message: "third" });
  const two = { 2: "two" };
  const committed = await Promise.all(["a.up", "a.txt", "old.txt"].map((name) => git("show", `HEAD:${name}`)));
  assert.deepEqual(committed, [numbered(two).toUpperCase(), numbered(two), crlf(two)]);
  assert.equal(await git("status", "--porcelain"), "");
});

test("no message is committed that the user has not seen, and none during a merge", async (t) => {
  const { project, box, session, git, keepAll } = await setUp(t);
  await project.turn("Fix $(touch pwned) `four`", change(4, "four"));
  await keepAll();
  session.client.handlers["window/showMessageRequest"] = () => null;
  await assert.rejects(session.commit(), /Nothing was committed/);
  await assert.rejects(session.commit({ message: " " }), /message is empty/);
  const refused = await box.run("commit");
  assert.deepEqual([refused.code > 0, /Fix \$\(touch[^]*--yes/.test(refused.stderr)], [true, true]);
  box.write(".git/MERGE_HEAD", await git("rev-parse", "HEAD"));
  assert.match((await box.run("commit", "--yes")).stderr, /middle of a merge/);
  box.remove(`${box.project}/.git/MERGE_HEAD`);
  assert.match((await box.run("commit", "--yes")).stdout, /^M a.txt {2}\+1 -1\nCommitted 1 file/);
  assert.equal(await git("log", "-1", "--format=%B"), "Fix $(touch pwned) `four`\n\n");
  assert.equal(await git("status", "--porcelain"), "");
});

test("a move commits no hand edit, by whomever it was made", async (t) => {
  const { project, box, session, git, keepAll } = await setUp(t);
  box.write("a.txt", numbered({ 3: "mine" }));
  await project.turn("Move it", bash("mv a.txt c.txt"));
  await project.turn("Fix two", change(2, "two", "b.txt"));
  await keepAll();
  await box.git("mv b.txt d.txt");
  await assert.rejects(session.commit({ message: "x" }), { kind: "nothingToDo", message: /Left out.*a.txt.*c.txt/ });
  assert.equal(await git("rev-list", "--count", "HEAD"), "1\n");
});

test("what was kept after the message was shown is not committed unasked", async (t) => {
  const { project, session, git, keepAll, decide } = await setUp(t);
  await project.turn("Two hunks", change(1, "one"), change(8, "eight"));
  await decide(0, false);
  const { template } = await session.commit({ dryRun: true });
  await keepAll();
  await assert.rejects(session.commit({ message: template }), { kind: "cancelled" });
  assert.equal(await git("rev-list", "--count", "HEAD"), "1\n");
});
