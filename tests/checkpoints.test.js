// The files follow the tree, on both engines.
import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";
import { bash, edit, filesIn, numbered, Project, write } from "./support/project.js";
import { repo, Sandbox, until } from "./support/sandbox.js";
import { entriesOf, six } from "./support/stories.js";

const listed = ({ files }) =>
  files.map(({ path, status, added, removed }) => `${status} ${path} +${added} -${removed}`);
const notes = (session) => entriesOf(session.path).filter((it) => it.type === "custom_message");

for (const engine of ["builtin", "pi"]) {
  describe(engine, () => {
    test("try A, go back, try B, compare, return to A, and take one file from B", async (t) => {
      const project = await Project.open(t, engine, { "app.py": "start\n", "old.txt": "old\n" });
      const { session, model } = project;
      const start = project.files();
      const a = await project.turn(
        "way A",
        edit("app.py", "start", "A"),
        bash("mkdir lib; echo a > lib/a; rm old.txt"),
      );
      const filesOfA = project.files();
      const changes = await session.changes({ entryId: a.prompt });
      assert.deepEqual(listed(changes), ["modified app.py +1 -1", "added lib/a +1 -0", "deleted old.txt +0 -1"]);
      assert.equal(changes.exact, true);

      const { restore } = await session.departure({ entryId: a.prompt });
      assert.deepEqual(listed(restore), ["modified app.py +1 -1", "deleted lib/a +0 -1", "added old.txt +1 -0"]);
      await session.navigate({ entryId: a.prompt, restoreFiles: true });
      assert.deepEqual(project.files(), start);
      const b = await project.turn("way B", [write("app.py", "B\n"), write("b.txt", "b\n")]);
      const compared = { entryId: b.end, baseId: a.end };
      assert.deepEqual(
        (await session.changes(compared)).files.map((it) => it.path),
        ["app.py", "b.txt", "lib/a", "old.txt"],
      );
      assert.deepEqual(await session.fileDiff({ ...compared, path: "app.py" }), {
        before: "A\n",
        after: "B\n",
        binary: false,
        hunks: [{ beforeStart: 0, beforeEnd: 1, start: 0, end: 1 }],
      });
      assert.deepEqual(await session.fileAt({ entryId: b.prompt, path: "b.txt" }), {});

      await session.navigate({ entryId: a.end });
      assert.deepEqual([project.files()["app.py"], (await session.rows()).filter((it) => it.files).length], ["B\n", 1]);
      assert.match((await session.info()).status, /files elsewhere/);
      await session.navigate({ entryId: a.end, restoreFiles: true });
      assert.deepEqual([project.files(), (await session.info()).filesAt], [filesOfA, undefined]);
      await session.restore({ entryId: b.end, paths: ["app.py"] });
      assert.deepEqual([project.files(), notes(session)], [{ ...filesOfA, "app.py": "B\n" }, []]);
      for (const text of ["go on", "and on"]) await session.say(text);
      assert.match(model.sent(), /"go on".*not as this conversation left them: app.py\. /);
      assert.deepEqual([notes(session).length, (await session.texts()).filter((it) => it === "go on").length], [1, 1]);
      await session.undoRestore();
      assert.deepEqual(project.files(), filesOfA);
    });

    test("what the user types while the model thinks or asks stays theirs", async (t) => {
      const project = await Project.open(t, engine, { "a.txt": numbered(), "b.txt": "b\n" }, { approvals: true });
      const { box, session, model } = project;
      session.client.handlers["window/showMessageRequest"] = ({ actions }) =>
        box.write("asked.txt", "mine") && actions[0];
      const finish = model.hold({ calls: [bash("sed -i 's/^line 1$/turn/' a.txt")] });
      const running = session.say("go");
      await until(() => model.requests.length);
      box.write("b.txt", "mine\n");
      box.write("a.txt", numbered({ 9: "mine" }));
      finish();
      const { leafId } = await running;
      const { mtimeMs } = fs.statSync(`${box.project}/b.txt`);
      assert.deepEqual(listed(await session.changes({ entryId: leafId })), ["modified a.txt +1 -1"]);
      await session.restore({ entryId: (await session.rows())[0].id });
      assert.deepEqual(project.files(), { "a.txt": numbered({ 9: "mine" }), "b.txt": "mine\n", "asked.txt": "mine" });
      assert.equal(fs.statSync(`${box.project}/b.txt`).mtimeMs, mtimeMs);
    });

    test("ignored files are unknown, unless an edit captured them", async (t) => {
      const files = { ".gitignore": "build/\n.env\n", "build/out": "built", "data/set": "data", ".env": "KEY=1\n" };
      const project = await Project.open(t, engine, { ...files, "vendor/.git/HEAD": "one", "vendor/lib.c": "one" });
      const swap = bash("printf 'data/\\n.env\\n' > .gitignore; echo two > vendor/lib.c; echo two > vendor/.git/HEAD");
      const { prompt } = await project.turn("go", swap, edit(".env", "1", "2"), write("data/new", "new"));
      assert.deepEqual(await project.session.fileAt({ entryId: prompt, path: ".env" }), { text: "KEY=1\n" });
      await assert.rejects(project.session.fileAt({ entryId: prompt, path: "build/out" }), { kind: "noCheckpoint" });
      await project.session.restore({ entryId: prompt });
      assert.deepEqual(project.files(), { ...files, "vendor/.git/HEAD": "two\n", "vendor/lib.c": "one" });
    });

    test("a command that was stopped counts, and nothing is restored while it runs", async (t) => {
      const project = await Project.open(t, engine, { "a.txt": "a" });
      const { box, session, model } = project;
      const first = await project.turn("first", write("a.txt", "changed"));
      const other = await box.open(session.path);
      model.reply({ calls: [bash("echo half > half.txt; sleep 60")] });
      const running = session.say("second");
      await until(() => fs.existsSync(`${box.project}/half.txt`));
      for (const handle of [session, other])
        await assert.rejects(handle.restore({ entryId: first.prompt }), { kind: "busy" });
      await Promise.all([session.stop(), running]);
      await other.restore({ entryId: first.prompt });
      assert.deepEqual(project.files(), { "a.txt": "a" });
    });

    test("an ephemeral session's files follow it too", async (t) => {
      const project = await Project.open(t, engine, { "a.txt": "a" });
      project.session = await project.session.client.start({ ephemeral: true });
      const { prompt } = await project.turn("go", bash("echo b > a.txt"));
      await project.session.navigate({ entryId: prompt, restoreFiles: true });
      assert.deepEqual(project.files(), { "a.txt": "a" });
    });
  });
}

test("a conflict writes nothing and moves nothing, until the user chooses", async (t) => {
  const project = await Project.open(t, "builtin", { "a.txt": "a\n", "b.txt": "b\n" });
  const { box, session } = project;
  const { prompt, end } = await project.turn("go", write("a.txt", "A\n"), write("b.txt", "B\n"));
  box.write("a.txt", "mine\n");
  const { data } = await session.navigate({ entryId: prompt, restoreFiles: true }).catch((error) => error);
  assert.deepEqual([data, (await session.info()).leafId], [{ kind: "conflict", files: ["a.txt"] }, end]);
  assert.deepEqual(project.files(), { "a.txt": "mine\n", "b.txt": "B\n" });
  await session.navigate({ entryId: prompt, restoreFiles: true, conflicts: "keep" });
  assert.deepEqual(project.files(), { "a.txt": "mine\n", "b.txt": "b\n" });
  await session.restore({ entryId: prompt, conflicts: "overwrite" });
  assert.deepEqual(project.files(), { "a.txt": "a\n", "b.txt": "b\n" });
  await session.restore({ entryId: prompt });
  await session.undoRestore();
  await session.say("again");
  assert.deepEqual([box.read("a.txt"), /them: a.txt\. /.test(notes(session)[0].content)], ["mine\n", true]);
});

test("an open file changes through its buffer, and unsaved text is merged or can be had back", async (t) => {
  const project = await Project.open(t, "builtin", { "a.txt": `\ufeff${numbered()}`, "b.txt": "b\n" });
  const { box, session } = project;
  const { prompt, end } = await project.turn("go", edit("a.txt", "line 1\n", "turn\n"), write("b.txt", "B\n"));
  const editor = project.editor({ "a.txt": numbered({ 1: "turn", 9: "unsaved" }), "b.txt": "B\n" });
  const { message } = await session.restore({ entryId: prompt });
  assert.match(message, /Not saved.*: a.txt/);
  assert.deepEqual([editor.texts, editor.edits], [{ "a.txt": numbered({ 9: "unsaved" }), "b.txt": "b\n" }, 2]);
  assert.deepEqual(project.files(), { "a.txt": `\ufeff${numbered({ 1: "turn" })}`, "b.txt": "b\n" });

  editor.type("b.txt", "unsaved\n");
  editor.format = (text) => text.toLowerCase();
  await session.restore({ entryId: end, conflicts: "overwrite" });
  assert.deepEqual([editor.texts["b.txt"], box.read("b.txt")], ["B\n", "B\n"]);
  editor.format = (text) => text;
  await session.undoRestore();
  assert.deepEqual([editor.texts["b.txt"], box.read("b.txt")], ["unsaved\n", "b\n"]);
});

test("restores are undone one after another, so a later one does not bury an overwritten edit", async (t) => {
  const project = await Project.open(t, "builtin", { a: "a", b: "b" });
  const { box, session } = project;
  const { prompt, end } = await project.turn("go", [write("a", "A"), write("b", "B")]);
  box.write("a", "by hand");
  await session.restore({ entryId: prompt, conflicts: "overwrite" });
  await session.restore({ entryId: end, paths: ["b"] });
  assert.deepEqual(project.files(), { a: "a", b: "B" });
  await session.undoRestore();
  assert.deepEqual(project.files(), { a: "a", b: "b" });
  await session.undoRestore();
  assert.deepEqual(project.files(), { a: "by hand", b: "B" });
  await assert.rejects(session.undoRestore(), { kind: "nothingToDo" });
});

test("a copy starts where its parent's files are, and another folder is asked about", async (t) => {
  const project = await Project.open(t, "builtin", { "a.txt": "a" });
  const { box, session } = project;
  const first = await project.turn("first", write("a.txt", "1"));
  const second = await project.turn("second", write("b.txt", "2"));
  const fork = session.client.bind(await session.fork({ entryId: second.prompt }));
  await fork.restore({ entryId: first.prompt });
  assert.deepEqual(project.files(), { "a.txt": "a" });
  const clone = session.client.bind(await fork.clone());
  await clone.undoRestore();
  assert.deepEqual(project.files(), { "a.txt": "1", "b.txt": "2" });

  const elsewhere = box.mkdir(`${box.dir}/elsewhere`);
  box.write(`${elsewhere}/a.txt`, "1");
  const client = await box.serve({ roots: [elsewhere] });
  const copy = client.bind(await (await client.resume(session.path)).forkTree());
  assert.deepEqual(listed(await copy.changes({ entryId: first.end })), ["modified a.txt +1 -1"]);
  await assert.rejects(copy.restore({ entryId: first.prompt }), { kind: "cancelled" });
  assert.equal(
    client.asked[0].params.message,
    `That checkpoint was taken in ${box.project}. Restore it into ${elsewhere}?`,
  );
  client.choose("Restore");
  await copy.restore({ entryId: first.prompt });
  assert.equal(box.read(`${elsewhere}/a.txt`), "a");
});

test("another session's edit during a command is that session's alone", async (t) => {
  const project = await Project.open(t, "builtin", {});
  const { box, session, model } = project;
  model.reply(
    { calls: [write("own.txt", "own")] },
    { calls: [bash("touch began; until [ -e ../go ]; do sleep 0.02; done")] },
  );
  const running = session.say("slow");
  await until(() => fs.existsSync(`${box.project}/began`));
  const other = await box.open();
  model.reply({ calls: [write("theirs", "theirs")] });
  await other.say("meanwhile");
  box.write("../go", "");
  const changes = await session.changes({ entryId: (await running).leafId });
  assert.deepEqual([listed(changes), changes.exact], [["added began +0 -0", "added own.txt +1 -0"], true]);
  await session.restore({ entryId: (await session.rows())[0].id });
  assert.deepEqual(project.files(), { theirs: "theirs" });
});

test("without checkpoints the recorded edits are shown, and a restore fails", async (t) => {
  const project = await Project.open(t, "builtin", { "a.txt": "one\n" }, { checkpoints: false });
  const { box } = project;
  const story = six(box.project).talk("fix").tool("edit", { path: "./a.txt", oldText: "x", newText: "y\nz" }, "Done");
  project.session = await project.session.client.resume(box.save(story));
  const { session } = project;
  const changes = await session.changes({ entryId: "e7" });
  assert.deepEqual([listed(changes), changes.exact], [["modified a.txt +2 -1"], false]);
  const { end } = await project.turn("go", write("new.txt", "new\n"));
  assert.deepEqual(listed(await session.changes({ entryId: end })), ["added new.txt +1 -0"]);
  await assert.rejects(session.navigate({ entryId: "e7", restoreFiles: true }), { kind: "noCheckpoint" });
  assert.deepEqual([(await session.info()).leafId, fs.existsSync(project.store)], [end, false]);
});

test("pitree diff gives a patch that git takes, whatever the files are", async (t) => {
  const project = await Project.open(t, "builtin", {
    "crlf.txt": "a\r\nb",
    "a b.txt": numbered(),
    run: "x",
    gone: "",
    was: "file",
  });
  const { box, session } = project;
  const before = project.files();
  const script = String.raw`printf 'a\r\n\033[1mc\r' > crlf.txt; sed -i '1d;$d' 'a b.txt'; chmod +x run; rm gone was; ln -s run was
    printf '\0\1\2' > bin; printf 'caf\351\n' > latin; touch empty; echo q > 'é"q'`;
  const { prompt } = await project.turn("go", bash(script));
  const after = project.files();
  const patch = box.write("../turn.patch", (await box.run("diff")).stdout);
  assert.match((await box.run("restore", prompt)).stdout, /^M a b.txt {2}\+2 -0\n.*Restored 9 files\.\n$/s);
  assert.deepEqual(project.files(), before);
  const applied = await box.exec("git", ["apply", patch]);
  assert.deepEqual([applied.code, project.files()], [0, after], applied.stderr);
  assert.equal(fs.statSync(`${box.project}/run`).mode & 0o100, 0o100);
  assert.equal((await box.json("checkpoint")).files, 8);
  assert.deepEqual(await session.fileAt({ entryId: prompt, path: "was" }), { text: "file" });
});

test("a restore that is killed is rolled back at the next start, but for what has changed since", async (t) => {
  const project = await Project.open(t, "builtin", { a: "a", b: "b", c: "c" });
  const { box, session } = project;
  const { prompt } = await project.turn("go", bash("echo A > a; echo B > b; echo C > c"));
  project.editor({ c: "C\n" });
  session.client.handlers["workspace/applyEdit"] = () => new Promise(() => {});
  session.restore({ entryId: prompt }).catch(() => {});
  await until(() => session.client.asked.length);
  assert.deepEqual([(await box.run("info")).stderr, project.files()], ["", { a: "a", b: "b", c: "C\n" }]);
  session.client.child.kill("SIGKILL");
  await session.client.exited;
  box.write("b", "mine");
  assert.match((await box.run("info")).stderr, /cut short.*rolled back \(1 file\).*left alone: b\./);
  assert.deepEqual([project.files(), (await box.run("info")).stderr], [{ a: "A\n", b: "mine", c: "C\n" }, ""]);
});

test("limits are said once, and the prompt still runs", async (t) => {
  const project = await Project.open(t, "builtin", { big: "x".repeat(2000), small: "s" });
  const { box, session } = project;
  box.settings({ pitree: { checkpoints: { maxFileMegabytes: 0.001 } } });
  const { prompt } = await project.turn("go", bash("rm big; head -c 3000 /dev/zero > small"));
  const { files, skipped } = await session.restore({ entryId: prompt, conflicts: "overwrite" });
  assert.deepEqual([files, skipped, box.read("small").length], [[], ["big", "small"], 3000]);
  box.settings({ pitree: { checkpoints: { maxFiles: 0 } } });
  session.client.notifications.length = 0;
  for (const text of ["one", "two"]) await project.turn(text, write(text, text));
  assert.deepEqual([session.client.notices().length, box.read("two")], [1, "two"]);
  assert.match(session.client.notices()[0], /no checkpoint.*more than 0 files/);
  assert.match((await box.exec("pitree", ["checkpoint"], { cwd: box.home })).stderr, /holds all your files/);
});

test("the oldest checkpoints are pruned first and labelled ones last, and the last undo stays", async (t) => {
  const project = await Project.open(t, "builtin", {});
  const { box, session } = project;
  const fill = async () => {
    const turn = await project.turn("fill", bash("head -c 300000 /dev/urandom > blob"));
    await session.review({ undo: false });
    return turn;
  };
  const turns = [await fill(), await fill(), await fill()];
  await session.label({ entryId: turns[0].end, label: "keep" });
  box.write("blob", "mine");
  await session.restore({ entryId: turns[0].prompt, conflicts: "overwrite" });
  box.settings({ pitree: { checkpoints: { maxDiskMegabytes: 1.8 } } });
  while (turns.length < 9) turns.push(await fill());
  const isKept = (turn) =>
    session.fileAt({ entryId: turn.end, path: "blob" }).then(
      () => true,
      ({ kind }) => kind,
    );
  assert.deepEqual(await Promise.all([0, 1, 8].map((at) => isKept(turns[at]))), [true, "noCheckpoint", true]);
  assert((await box.json("checkpoint", "--prune")).bytesAfter < 1.8e6);
  await session.undoRestore({ conflicts: "overwrite" });
  assert.equal(box.read("blob"), "mine");
});

test("a damaged store gives a clear error, and never a wrong file", async (t) => {
  const project = await Project.open(t, "builtin", { "a.txt": "precious-original" });
  const { box, session } = project;
  const { prompt } = await project.turn("go", write("a.txt", "new"));
  await session.client.end();
  // The last process to close the store moves all of it into the one file.
  await box.run("checkpoint");
  const store = `${project.store}/store.sqlite`;
  assert.deepEqual(
    [store, project.store].map((it) => fs.statSync(it).mode & 0o777),
    [0o600, 0o700],
  );
  box.write(store, Buffer.from(fs.readFileSync(store, "latin1").replaceAll("precious", "previous"), "latin1"));
  assert.match((await box.run("restore", prompt)).stderr, /damaged: a stored file is not what was captured/);
  box.write(store, "no database at all");
  assert.match((await box.run("restore", prompt)).stderr, /are damaged.*Move that folder away/);
  assert.deepEqual(
    [(await box.run("tree")).code, (await box.run("-c", "-p", "go")).code, box.read("a.txt")],
    [0, 0, "new"],
  );
});

test("sessions that are kept inside the project are never rolled back", async (t) => {
  const project = await Project.open(t, "builtin", {}, { sessionDir: "sessions" });
  const { prompt } = await project.turn("go", bash("echo {} > sessions/other.jsonl; touch made"));
  assert.deepEqual(listed(await project.session.restore({ entryId: prompt })), ["deleted made +0 -0"]);
});

test("the example's branches have checkpoints", async (t) => {
  const box = new Sandbox(t);
  const replayed = await box.exec(`${repo}scripts/replay-example`, [`${box.mkdir(box.folder)}/example.jsonl`]);
  assert.deepEqual([replayed.stderr, filesIn(box.project)], ["", filesIn(`${repo}examples/project`)]);
  assert.match((await box.run("attempts")).stdout, /1 {2}passed[^]*2 {2}check failed[^]*3 {2}passed/);
  await box.run("take", "3");
  assert.equal(box.read("limiter.py"), filesIn(`${repo}examples/attempts/3`)["limiter.py"]);
  assert.match((await box.run("restore", "bd307a3e")).stdout, /^M app.py .*\nM limiter.py .*\nRestored 2 files\.\n$/);
  const earlier = (name) => filesIn(`${repo}examples/earlier/${name}`);
  assert.deepEqual(filesIn(box.project), { ...earlier("start"), ...earlier("fixed-window") });
  assert.match((await box.run("tree")).stdout, /\(files here\).*The boundary test fails/);
});

test("a comparison lists the files that commands changed too", async (t) => {
  const project = await Project.open(t, "builtin", { a: "a\n" });
  const one = await project.turn("way A", edit("a", "a", "A"), bash("echo A > notes"));
  await project.session.navigate({ entryId: one.prompt, restoreFiles: true });
  await project.turn("way B");
  const { left, right } = await project.session.compare({ leftId: one.end });
  assert.deepEqual([left.changedFiles, right.changedFiles], [["a", "notes"], []]);
});

test("the files follow a move in a session that is left meanwhile", async (t) => {
  const project = await Project.open(t, "builtin", { a: "a\n" });
  const { prompt } = await project.turn("go", edit("a", "a", "A"));
  await project.session.use();
  const moving = project.session.navigate({ entryId: prompt, restoreFiles: true });
  await (await project.session.client.start()).use();
  assert.deepEqual([listed((await moving).restored), project.files()], [["modified a +1 -1"], { a: "a\n" }]);
});
