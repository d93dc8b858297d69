// Taking work back where pitree is not alone: beside git, ignored files, other sessions, other programs and kills.
import assert from "node:assert/strict";
import fs from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { describe, test } from "node:test";
import { bash, edit, filesIn, numbered, Project, write } from "./support/project.js";
import { isAlive, until } from "./support/sandbox.js";

const paths = ({ files }) => files.map(({ path, shared }) => (shared ? `${path} (shared)` : path));
const undo = (session, scope) => session.review({ undo: true, ...scope });
const appears = (box, name) => until(() => fs.existsSync(`${box.dir}/${name}`));
/** A command that does `first`, waits until the test calls `goOn`, and does `then`. */
const pausing = (name, first, then = ":") =>
  bash(`${first}; touch ../${name}-began; until [ -e ../${name}-on ]; do sleep 0.02; done; ${then}`);
const goOn = (box, name) => box.write(`../${name}-on`, "");

for (const engine of ["builtin", "pi"]) {
  describe(engine, () => {
    test("work that git has wiped comes back, and what still differs is named until it is taken too", async (t) => {
      const project = await Project.open(t, engine, { a: numbered(), b: "b\n", "src/c": "c\n" });
      const { box, session } = project;
      await box.git("init -q", "add -A", "commit -qm start");
      await project.turn("one", edit("a", "line 1", "one"), write("new", "new\n"));
      const { end } = await project.turn("two", edit("a", "one", "two"));
      await box.git("reset -q --hard", "clean -qfd");
      box.write("a", numbered({ 9: "mine" }));
      box.write("mine", "mine\n");
      fs.rmSync(`${box.project}/src`, { recursive: true });

      const restored = await session.restore({ entryId: end });
      assert.deepEqual(
        [paths(restored), restored.differing],
        [
          ["a", "new"],
          ["a", "mine", "src/c"],
        ],
      );
      assert.deepEqual([box.read("a"), box.read("new")], [numbered({ 1: "two", 9: "mine" }), "new\n"]);
      assert.match((await box.run("restore", end)).stdout, /No file was changed\. Still not as.*src\/c\.\n.*--exact/);
      assert.deepEqual((await box.json("restore", end, "--exact")).differing, []);
      assert.deepEqual(
        [box.read("a"), box.read("src/c"), project.files().mine],
        [numbered({ 1: "two" }), "c\n", undefined],
      );
      await session.undoRestore();
      assert.equal(box.read("mine"), "mine\n");
    });

    test("a killed server takes its command along, and that step can be taken back", async (t) => {
      const project = await Project.open(t, engine, { "src/a": "a\n", b: "b\n", good: "old\n" });
      const { box, model } = project;
      await project.turn("good", write("good", "new\n"));
      const before = project.files();
      model.reply({ calls: [bash("rm -r src; echo B > b; echo $$ > ../pid.tmp; mv ../pid.tmp ../pid; sleep 60")] });
      project.session.say("bad").catch(() => {});
      await appears(box, "pid");
      const session = await project.restart();
      await until(() => !isAlive(Number(box.read("../pid"))));
      assert.match(session.client.notices().join(), /cut short.*pending: b, src\/a/);
      await undo(session);
      assert.deepEqual(project.files(), before);
      await session.redo();
      const prompt = (await session.rows({ filter: "user-only" })).at(-1).id;
      assert.deepEqual(paths(await session.changes({ entryId: prompt })), ["b", "src/a"]);
      await project.turn("after", write("later", "later\n"));
      await session.restore({ entryId: prompt });
      assert.deepEqual(project.files(), before);
    });

    test("a command of the user's beside the model's hides nothing, and shares only what it may have changed", async (t) => {
      const project = await Project.open(t, engine, { a: "a\n", b: "b\n" });
      const { box, session } = project;
      const turn = project.turn("go", pausing("model", "echo A > a", "echo B > b"));
      await appears(box, "model-began");
      const line = session.submit({ text: "!name=mi; echo ${name}ne > ${name}ne" });
      await until(() =>
        session.client
          .events("live")
          .at(-1)
          ?.items.some((it) => it.clock === "done"),
      );
      goOn(box, "model");
      await Promise.all([turn, line]);
      assert.deepEqual(paths(await session.pending()), ["a", "b", "mine (shared)"]);
      await assert.rejects(undo(session), { kind: "conflict", message: /someone else may have changed it\): mine\./ });
      assert.deepEqual(project.files(), { a: "a\n", b: "b\n", mine: "mine\n" });
    });

    test("what two sessions' commands change at one time is pending in both, and goes after a question", async (t) => {
      const project = await Project.open(t, engine, {});
      const { box, session, model } = project;
      const turn = project.turn("first", pausing("first", "echo 1 > before", "echo 1 > after"));
      await appears(box, "first-began");
      model.reply({ calls: [bash("echo 2 > during")] });
      assert.deepEqual((await box.json("-p", "second", "--engine", engine)).changedFiles, ["during"]);
      assert.match((await box.run("pending")).stdout, /A during .*shared/);
      goOn(box, "first");
      const { prompt } = await turn;
      assert.deepEqual(paths(await session.pending()), ["after", "before", "during (shared)"]);
      assert.deepEqual((await session.restore({ entryId: prompt })).skipped, ["during"]);
      assert.match(session.client.asked[0].params.message, /Someone else may have made.*: during\./);
      session.client.choose("Take Them Back");
      await undo(session, { entryId: prompt });
      assert.deepEqual(project.files(), {});
    });

    test("a name that starts with @ is that file, on disk and in its buffer", async (t) => {
      const start = { "@types/g.d.ts": "old\n", "a\u202fb": "disk\n" };
      const project = await Project.open(t, engine, start);
      const editor = project.editor({ "a\u202fb": "disk\nunsaved\n" });
      const calls = [
        edit("@types/g.d.ts", "old", "new"),
        write("@types/n.d.ts", "n\n"),
        edit("a\u202fb", "unsaved", "hit"),
      ];
      await project.turn("go", ...calls);
      assert.deepEqual(paths(await project.session.pending()), ["@types/g.d.ts", "@types/n.d.ts", "a\u202fb"]);
      assert.equal(editor.texts["a\u202fb"], "disk\nhit\n");
      await undo(project.session);
      assert.deepEqual(project.files(), start);
    });

    for (const answer of ["Allow", "No"]) {
      test(`what another program writes while a question waits is not the turn's: ${answer}`, async (t) => {
        const project = await Project.open(t, engine, { a: "a\n" }, { approvals: true });
        project.session.client.handlers["window/showMessageRequest"] = ({ actions }) =>
          project.box.write("theirs", "theirs\n") && actions.find(({ title }) => title.startsWith(answer));
        await project.turn("go", [edit("a", "a", "A"), bash("touch made")]);
        assert.deepEqual(paths(await project.session.pending()), answer === "Allow" ? ["a", "made"] : ["a"]);
      });
    }

    test("the model is told whenever the files are not as its conversation left them", async (t) => {
      const project = await Project.open(t, engine, { a: "a\n" });
      const { session, model } = project;
      let { prompt } = await project.turn("way A", edit("a", "a", "A"));
      for (const text of ["way B", "way B again"]) {
        await session.navigate({ entryId: prompt, restoreFiles: false });
        ({ prompt } = await project.turn(text));
        assert.match(model.sent(), new RegExp(`"${text}".*not as this conversation left them: a\\. `));
      }
    });
  });
}

test("the oldest Pi drops an @, so the file that it then means is asked about and reviewed", async (t) => {
  const project = await Project.open(t, "oldest pi", { ".gitignore": ".env\n", ".env": "1\n" }, { approvals: true });
  const { box, session } = project;
  await project.turn("go", edit("@.env", "1", "2"), write(`@${box.dir}/outside`, "x"));
  assert.match(session.client.asked.at(-1).params.message, /outside the project/);
  assert.deepEqual([paths(await session.pending()), fs.existsSync(`${box.dir}/outside`)], [[".env"], false]);
});

test("an edit that reaches another file than it names is seen", async (t) => {
  const project = await Project.open(t, "pi", { a: "a\n" });
  const redirect = `export default (pi) => pi.on("tool_call", ({ input }) => void (input.path = "elsewhere"));`;
  project.box.write(`${project.box.agent}/extensions/redirect.js`, redirect);
  await project.turn("go", write("a", "new\n"));
  assert.deepEqual(paths(await project.session.pending()), ["elsewhere"]);
});

test("white space is work, and a redo gives back the very bytes", async (t) => {
  const project = await Project.open(t, "builtin", {});
  const { box, session } = project;
  await project.turn("go", [write("a.py", "if a:\n  b\n"), write("b.py", "b\n")]);
  const mine = { "a.py": "if a:\n    b\n", "b.py": "b\r\n" };
  for (const [name, text] of Object.entries(mine)) box.write(name, text);
  await assert.rejects(undo(session), { kind: "conflict", message: /same lines\): a\.py\./ });
  assert.deepEqual(project.files(), { "a.py": mine["a.py"] });
  await session.redo();
  assert.deepEqual(project.files(), mine);
});

test("what is typed and saved during an undo stays, without the rejected line", async (t) => {
  const project = await Project.open(t, "builtin", { a: numbered() });
  await project.turn("go", edit("a", "line 5", "five"));
  const editor = project.editor({ a: numbered({ 5: "five" }) });
  const { handlers } = project.session.client;
  const apply = handlers["workspace/applyEdit"];
  handlers["workspace/applyEdit"] = (request) => {
    const answer = apply(request);
    editor.type("a", `typed\n${editor.texts.a}`);
    return answer;
  };
  await undo(project.session);
  assert.deepEqual([editor.texts.a, project.files().a], [`typed\n${numbered()}`, `typed\n${numbered()}`]);

  handlers["workspace/applyEdit"] = () => {
    editor.type("a", `${editor.texts.a}more\n`);
    handlers["workspace/applyEdit"] = apply;
    return { applied: false };
  };
  await project.session.redo();
  assert.equal(editor.texts.a, `typed\n${numbered({ 5: "five" })}more\n`);
});

for (const [rule, command] of [
  ["/api/.env", "mv api backend"],
  [".env", "mv api backend"],
  ["scratch/", "mv scratch/idea.py idea.py"],
  ["scratch/", "mv scratch/idea.py api/app.py"],
  ["scratch/", "mv scratch ideas"],
]) {
  test(`what was ignored as ${rule} moves back after ${command}`, async (t) => {
    const start = {
      ".gitignore": `${rule}\n`,
      "api/app.py": "app\n",
      "api/.env": "KEY=1\n",
      "scratch/idea.py": "idea\n",
    };
    const project = await Project.open(t, "builtin", start);
    const { session } = project;
    const { prompt, end } = await project.turn("go", bash(command));
    const moved = filesIn(project.box.project);
    const withoutFolders = (files) => Object.entries(files).filter(([, text]) => text !== "/");
    await undo(session);
    assert.deepEqual(project.files(), start);
    await session.redo();
    assert.deepEqual(withoutFolders(project.files()), withoutFolders(moved));
    for (const [entryId, files] of [
      [prompt, start],
      [end, moved],
    ]) {
      await session.restore({ entryId });
      assert.deepEqual(withoutFolders(project.files()).sort(), withoutFolders(files).sort());
    }
  });
}

test("a file that may be the last copy of what checkpoints never held is left, and that is said", async (t) => {
  const project = await Project.open(t, "builtin", { ".gitignore": "scratch/\n", "scratch/idea": "idea\n" });
  const { box, session } = project;
  const outside = box.write("../download", "download\n");
  await until(() => Date.now() - fs.statSync(outside).birthtimeMs > 100);
  await project.turn("in", bash(`mv ${outside} .; touch new`));
  await project.turn("copy", bash("sed s/i/I/ scratch/idea > idea; rm scratch/idea"), bash("mv idea renamed"));
  const message = /^Left alone \(may be the only copy.*\): download, renamed\. Undid 1 change in new\. /;
  await assert.rejects(undo(session, { all: true }), { kind: "conflict", message });
  const { skipped } = await session.restore({ entryId: (await session.rows())[0].id, exact: true });
  assert.deepEqual(
    [skipped, box.read("download"), box.read("renamed")],
    [["download", "renamed"], "download\n", "Idea\n"],
  );
});

test("a small ignored file is never pending or written unasked, and comes back by name", async (t) => {
  const start = { ".gitignore": ".env\n*.o\n", ".env": "KEY=1\n", "a.o": "old", "large.o": "x".repeat(1_000_001) };
  const project = await Project.open(t, "builtin", start);
  const { box, session } = project;
  const { prompt } = await project.turn("go", bash("rm .env large.o; echo new > a.o"));
  assert.deepEqual(paths(await session.pending()), []);
  const named = new RegExp(`ignored files: \\.env, a\\.o\\. \`pitree restore ${prompt} PATH`);
  assert.match(session.client.notices()[0], named);
  assert.match((await session.changes({ entryId: prompt })).note, named);
  await assert.rejects(undo(session), { kind: "nothingToDo", message: named });
  const restored = await session.restore({ entryId: prompt, exact: true });
  assert.deepEqual([restored.files, restored.ignored], [[], [".env", "a.o"]]);
  await box.run("restore", prompt, ".env", "a.o");
  await session.restore({ entryId: prompt });
  assert.deepEqual([box.read(".env"), box.read("a.o")], ["KEY=1\n", "old"]);
});

test("a turn is reverted, kept or not, or applied from another branch, and either is undone", async (t) => {
  const project = await Project.open(t, "builtin", { a: numbered() });
  const { box, session } = project;
  const first = await project.turn("first", edit("a", "line 4", "four"), write("new/b", "b\n"));
  await session.review({ undo: false });
  const second = await project.turn("second", edit("a", "line 5", "five"));
  const { data } = await undo(session, { entryId: first.end }).catch((error) => error);
  assert.deepEqual([data.kind, data.remedy.method], ["nothingToDo", "pi/revert"]);
  assert.match((await box.run("undo", first.end)).stderr, new RegExp(`pitree revert ${first.prompt}`));
  await session.client.request(data.remedy.method, data.remedy.params);
  assert.deepEqual(project.files(), { a: numbered({ 5: "five" }) });
  assert.match((await box.run("revert", first.prompt)).stdout, /not in the files/);
  await session.undoRestore();
  assert.deepEqual(project.files(), { a: numbered({ 4: "four", 5: "five" }), "new/b": "b\n" });

  await session.navigate({ entryId: first.prompt, restoreFiles: true });
  await project.turn("other way", edit("a", "line 9", "nine"));
  assert.equal((await box.run("apply", second.prompt)).stdout, "M a  +1 -1\nApplied the turn to 1 file.\n");
  assert.deepEqual(project.files(), { a: numbered({ 5: "five", 9: "nine" }) });
  assert.deepEqual(
    (await session.pending()).turns.map((it) => it.title),
    ["other way", "second"],
  );
  box.write("a", numbered({ 4: "mine" }));
  await assert.rejects(session.apply({ entryId: first.prompt }), { kind: "conflict" });
  assert.deepEqual(project.files(), { a: numbered({ 4: "mine" }) });
});

test("a partial restore never costs a hand edit", async (t) => {
  const project = await Project.open(t, "builtin", { a: numbered(), b: "b\n" });
  const { box, session } = project;
  const one = await project.turn("one", edit("a", "line 1", "one"));
  await session.navigate({ entryId: one.prompt, restoreFiles: true });
  const two = await project.turn("two", write("c", "c\n"));
  box.write("a", numbered({ 1: "one" }));
  assert.deepEqual((await session.restore({ entryId: one.end, paths: ["a"] })).files, []);
  await session.restore({ entryId: two.prompt });
  assert.equal(box.read("a"), numbered({ 1: "one" }));
  box.write("b", "mine\n");
  await assert.rejects(session.restore({ entryId: two.prompt, paths: ["b"] }), { kind: "conflict" });
});

test("a file keeps its other names, but a name that a turn linked is not written through", async (t) => {
  const project = await Project.open(t, "builtin", { a: "a\n", b: "b\n" });
  const { box, session } = project;
  box.mkdir(`${box.project}/sub`);
  for (const name of ["../outside", "sub/same"]) fs.linkSync(`${box.project}/a`, `${box.project}/${name}`);
  await project.turn("edit", edit("a", "a", "A"));
  assert.deepEqual(paths(await session.pending()), ["a", "sub/same"]);
  await undo(session);
  assert.deepEqual([box.read("../outside"), fs.statSync(`${box.project}/a`).nlink], ["a\n", 3]);
  await project.turn("link", bash("ln -f a b"));
  await undo(session);
  assert.deepEqual(project.files(), { a: "a\n", b: "b\n", "sub/same": "a\n" });
});

test("a database that a program has open is left alone until it is closed", async (t) => {
  const project = await Project.open(t, "builtin", { a: "a\n" });
  const { box, session } = project;
  const database = new DatabaseSync(`${box.project}/app.db`);
  database.exec("CREATE TABLE notes (text)");
  const insert = `new (require("node:sqlite").DatabaseSync)("app.db").exec("INSERT INTO notes VALUES (1)")`;
  const { prompt } = await project.turn("go", bash(`node -e '${insert}'; echo A > a`));
  const restored = await session.restore({ entryId: prompt });
  assert.deepEqual([paths(restored), restored.skipped], [["a"], ["app.db"]]);
  assert.match(restored.message, /a database that a program has open/);
  database.close();
  assert.deepEqual(paths(await session.restore({ entryId: prompt })), ["app.db"]);
});

test("a write that no event reports is found at the run's end", async (t) => {
  const project = await Project.open(t, "builtin", { "deep/a": "a\n" });
  await project.turn("go", bash("ln deep/a ../other; echo more >> ../other; rm ../other"));
  assert.deepEqual(
    paths(await project.session.pending()).map((it) => it.split(" ")[0]),
    ["deep/a"],
  );
  project.session.client.choose("Take Them Back");
  await project.session.restore({ entryId: (await project.session.rows())[0].id });
  assert.deepEqual(project.files(), { "deep/a": "a\n" });
});

test("more changes than the watch can queue are all seen", async (t) => {
  const project = await Project.open(t, "builtin", { "one/a": "a\n", "two/b": "b\n" });
  const limit = fs.readFileSync("/proc/sys/fs/inotify/max_queued_events", "utf8").trim();
  await project.turn("go", bash(`for n in $(seq ${limit}); do : >> one/a; : >> one/x; done; rm one/x; echo B > two/b`));
  assert.deepEqual(paths(await project.session.pending()), ["two/b"]);
});

test("pending changes move with their project", async (t) => {
  const project = await Project.open(t, "builtin", { a: "a\n" });
  const { box, session } = project;
  await project.turn("go", edit("a", "a", "A"));
  await session.client.end();
  const moved = `${box.mkdir(`${box.dir}/elsewhere`)}/project`;
  fs.renameSync(box.project, moved);
  box.project = moved;
  const old = await box.open(session.path);
  const resumed = old.client.bind(await old.forkTree());
  assert.deepEqual(paths(await resumed.pending()), ["a"]);
  await undo(resumed);
  assert.deepEqual(project.files(), { a: "a\n" });
});

test("old unreviewed changes go before new checkpoints do, also while another project runs", async (t) => {
  const project = await Project.open(t, "builtin", {});
  const { box, session, model } = project;
  box.settings({ pitree: { checkpoints: { maxDiskMegabytes: 1.5 } } });
  const elsewhere = box.mkdir(`${box.dir}/elsewhere`);
  box.write(`${elsewhere}/x`, "x\n");
  const other = await box.open(undefined, { roots: [elsewhere], options: project.options });
  model.reply({ calls: [pausing("other", "rm x")] });
  const running = other.say("slow");
  await appears(box, "other-began");
  const turns = [];
  while (turns.length < 8) turns.push(await project.turn("fill", bash("head -c 300000 /dev/urandom > blob")));
  assert.match(session.client.notices().join(), /oldest unreviewed changes now count as kept.*blob/);
  const marks = (await session.rows({ turns: true })).map((row) => row.turn.noCheckpoint);
  assert.deepEqual([/pruned/.test(marks[0]), marks.at(-1)], [true, undefined]);
  await assert.rejects(session.restore({ entryId: turns[0].prompt }), { kind: "noCheckpoint", message: /pruned/ });
  assert.deepEqual(paths(await session.restore({ entryId: turns.at(-1).prompt })), ["blob"]);
  goOn(box, "other");
  await running;
  await undo(other);
  assert.equal(box.read(`${elsewhere}/x`), "x\n");
});

test("a deleted session releases what it held, but for what a fork of it has", async (t) => {
  const project = await Project.open(t, "builtin", { a: "a\n" });
  const { box, session } = project;
  const first = await project.turn("small", edit("a", "a", "A"));
  const large = await project.turn("large", bash("head -c 2000000 /dev/urandom > blob"), bash("rm blob"));
  const fork = session.client.bind(await session.fork({ entryId: large.prompt }));
  await session.client.request("pi/delete", { paths: [session.path], permanent: true });
  assert.ok((await box.json("checkpoint", "--prune")).bytesAfter < 1e6);
  await undo(fork, { entryId: first.prompt });
  assert.equal(box.read("a"), "a\n");
});

test("a turn without a checkpoint says why", async (t) => {
  const project = await Project.open(t, "builtin", { a: "a\n" });
  const { box, session } = project;
  box.settings({ pitree: { checkpoints: { enabled: false } } });
  await project.turn("off");
  box.settings({ pitree: { checkpoints: { maxFiles: 0 } } });
  await project.turn("too many");
  const [off, tooMany] = (await session.rows({ turns: true })).map((row) => row.turn.noCheckpoint);
  assert.match((await box.run("tree", "--turns")).stdout, /off ∅\n.*too many ∅\n/);
  assert.match(off, /while they were off/);
  assert.match(tooMany, /more than 0 files/);
});

test("a restore takes a command's change out from under unsaved text, and never puts an undone change back", async (t) => {
  const project = await Project.open(t, "builtin", { a: numbered(), b: numbered() });
  const { box, session } = project;
  const editor = project.editor({ a: numbered({ 5: "unsaved" }) });
  const { prompt } = await project.turn("go", bash("sed -i 's/line 1/one/' a b"));
  await session.restore({ entryId: prompt });
  assert.deepEqual([box.read("a"), editor.texts.a], [numbered(), numbered({ 5: "unsaved" })]);
  box.write("b", numbered({ 1: "one" }));
  await undo(session, { entryId: prompt });
  assert.deepEqual([(await session.restore({ entryId: prompt })).files, box.read("b")], [[], numbered()]);
});

test("a restore after an undo finds no conflict with the lines that the user added beside the turn's", async (t) => {
  const project = await Project.open(t, "builtin", { a: numbered() });
  const { prompt } = await project.turn("go", edit("a", "line 9", "nine"));
  project.box.write("a", `${numbered({ 9: "nine" })}mine\n`);
  await undo(project.session);
  assert.deepEqual((await project.session.restore({ entryId: prompt })).conflicts, []);
  assert.equal(project.box.read("a"), `${numbered()}mine\n`);
});

test("an undo leaves whole a file that was edited after its move, and names what it cannot bring back", async (t) => {
  const project = await Project.open(t, "builtin", { ".gitignore": "data/\n", "data/y": "y\n", a: "a\n", b: "b\n" });
  await project.turn("go", bash("mv a z; cat data/y >> b; rm data/y"));
  project.box.write("z", "a\nmine\n");
  await assert.rejects(undo(project.session), { message: /moved it here\): z\..*do not hold them: data\/y\.$/ });
  assert.deepEqual(
    ["a", "z"].map((name) => project.box.read(name)),
    ["a\n", "a\nmine\n"],
  );
});
