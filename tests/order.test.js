// Keeping months of sessions in order: repositories, pins, the archive, titles, hidden branches and moved projects.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { textOf } from "./support/client.js";
import { setUp } from "./support/engine.js";
import { contextIn, openCopy } from "./support/pi.js";
import { withWorktree } from "./support/repository.js";
import { binary, Sandbox, until } from "./support/sandbox.js";
import { entriesOf, line, six, SIX, Story, user } from "./support/stories.js";

const titles = ({ sessions }) => sessions.map((it) => it.title);
const listChanges = (client) => client.notifications.filter((it) => it.method === "pi/didChangeList").length;

test("a repository's sessions are found from any of its folders, and no others are", async (t) => {
  const box = new Sandbox(t);
  const worktree = await withWorktree(box);
  const [subfolder, nested] = ["src/deep", "vendor"].map((name) => box.mkdir(`${box.project}/${name}`));
  box.mkdir(`${nested}/.git`);
  const folders = { top: box.project, subfolder, worktree, nested, neighbour: box.mkdir(`${box.project}-2`) };
  for (const [name, cwd] of Object.entries(folders)) box.save(new Story(cwd).talk(`${name} words`));

  const client = await box.serve({ roots: [subfolder] });
  assert.deepEqual(titles(await client.request("pi/list", {})), ["subfolder words"]);
  assert.deepEqual(
    (await client.request("pi/list", { repository: true })).sessions.map((it) => [it.cwd, it.branch, it.place]),
    [
      [worktree, "fix/login", "login · fix/login"],
      [subfolder, "main", "main"],
      [box.project, "main", "project · main"],
    ],
  );
  const run = async (...args) => (await box.exec(binary, args, { cwd: worktree })).stdout;
  assert.match(await run("list", "--repository"), /worktree words.*\n.*subfolder words {2}project\/src\/deep · main\n/);
  assert.equal(JSON.parse(await run("search", "words", "--repository", "--json")).hits.length, 3);
});

test("blame finds what was written in another worktree or from a subfolder", async (t) => {
  const box = new Sandbox(t);
  const worktree = await withWorktree(box);
  const lines = ["const fromTheWorktree = compute(1);", "const fromTheSubfolder = compute(2);"];
  const wrote = (cwd, path, content) => new Story(cwd).talk(`write ${path}`).tool("write", { path, content }, "ok");
  box.write("src/a.js", lines.join("\n"));
  box.save(wrote(worktree, "src/a.js", lines[0]));
  box.save(wrote(`${box.project}/src`, "a.js", lines[1]));
  const prompts = async (...flags) => (await box.json("blame", "src/a.js", ...flags)).ranges.map((it) => it.prompt);
  assert.deepEqual([await prompts(), await prompts("--repository")], [[], ["write src/a.js", "write a.js"]]);
});

for (const engine of ["builtin", "pi"]) {
  test(`${engine}: a session of another worktree is continued there or forked here`, async (t) => {
    const { box, model, client } = await setUp(t, engine, { story: null });
    const worktree = await withWorktree(box);
    const session = await client.resume(box.save(six(worktree)));
    assert.deepEqual(await session.texts(), SIX);
    const { remedy } = await session.say("go").then(assert.fail, (error) => error.data);
    assert.deepEqual([remedy.title, remedy.other.title], ["Fork It Here", "Continue There"]);
    for (const copy of [await session.clone(), await session.fork({ entryId: "e2" })])
      assert.deepEqual(
        [copy.cwd, copy.path.startsWith(`${box.folder}/`), copy.blocked],
        [box.project, true, undefined],
      );

    assert.match((await client.request(remedy.other.method, remedy.other.params)).status, /in login/);
    model.reply({ calls: [["write", { path: "new.txt", content: "there" }]] });
    await session.say("go");
    assert.deepEqual([box.read(`${worktree}/new.txt`), fs.existsSync(`${box.project}/new.txt`)], ["there", false]);

    const stranger = await client.resume(box.save(six(box.mkdir(`${box.dir}/other`))));
    assert.equal((await stranger.say("go").catch((error) => error.data.remedy)).other, undefined);
    await assert.rejects(stranger.continueThere(), { kind: "wrongFolder" });
  });

  test(`${engine}: a project whose path is too long for a folder's name saves and finds its sessions`, async (t) => {
    const { box } = await setUp(t, engine, { story: null });
    const deep = `${box.project}/${Array(10).fill("とても長い名前です").join("/")}`;
    const run = (cwd, ...args) => box.exec(binary, ["--engine", engine, ...args], { cwd: box.mkdir(cwd) });
    assert.deepEqual(await run(`${deep}/a`, "-p", "in a"), { stdout: "Done.\n", stderr: "", code: 0 });
    await run(`${deep}/b`, "-p", "in b");
    await run(`${deep}/a`, "-c", "-p", "again");
    assert.deepEqual(titles(JSON.parse((await run(`${deep}/a`, "list", "--json")).stdout)), ["in a"]);
    assert.match((await run(`${deep}/a`, "tree")).stdout, /again/);
  });
}

test("pins and the archive change the list, and no session's file", async (t) => {
  const box = new Sandbox(t);
  const files = ["old", "middle", "new"].map((name) =>
    box.save(new Story(box.project, { id: name }).talk(`${name} task`)),
  );
  const before = files.map((file) => box.read(file));
  const client = await box.serve();
  const open = await client.resume(files[0]);
  assert.equal((await box.run("pin", "old")).stdout, "Pinned 1 session.\n");
  await until(() => listChanges(client));
  assert.deepEqual(
    [titles(await box.json("list")), (await open.info()).pinned],
    [["old task", "new task", "middle task"], true],
  );

  assert.equal((await client.request("pi/archive", { paths: files.slice(1) })).changed, 2);
  assert.equal((await box.json("archive", "new")).changed, 0);
  assert.deepEqual(titles(await box.json("list")), ["old task"]);
  assert.deepEqual(titles(await box.json("list", "--archived")), ["new task", "middle task"]);
  assert.match((await box.run("list", "middle")).stdout, /\(archived\) middle task/);
  assert.equal((await box.json("search", "middle")).hits[0].archived, true);

  await box.run("pin", "--undo", "old", "new");
  await box.run("archive", "--undo", "middle");
  assert.deepEqual(titles(await box.json("list")), ["middle task", "old task"]);
  assert.deepEqual(
    files.map((file) => box.read(file)),
    before,
  );

  const marks = `${box.home}/.local/share/pitree/session-marks.json`;
  assert.equal(JSON.parse(box.read(marks)).version, 1);
  box.write(marks, "{ torn");
  assert.equal((await box.json("list")).total, 3);
  assert.match((await box.run("pin")).stderr, /session-marks.json is damaged/);
  assert.equal(box.read(marks), "{ torn");
});

test("several sessions are deleted together or not at all, and deleting an open one warns of nothing", async (t) => {
  const box = new Sandbox(t);
  const client = await box.serve();
  const sessions = await Promise.all(Array.from({ length: 30 }, () => client.resume(box.save(six(box.project)))));
  const paths = sessions.map((it) => it.path);
  await assert.rejects(client.request("pi/delete", { paths: [paths[0], `${paths[0]}.jsonl`] }), { kind: "notFound" });
  assert.equal(fs.readdirSync(box.folder).length, 30);
  await client.request("pi/delete", { paths });
  assert.equal(client.notifications.filter((it) => it.method === "pi/didClose").length, 30);
  assert.deepEqual([(await client.request("pi/list", {})).total, client.notices()], [0, []]);

  const unsaved = await client.start();
  for (const refused of [
    () => client.request("pi/delete", { paths: [unsaved.path] }),
    () => client.request("pi/pin", { paths: [unsaved.path] }),
    () => unsaved.clone(),
  ])
    await assert.rejects(refused, { kind: "nothingToDo", message: /^There is nothing to (delete|pin|clone)/ });
});

test("the list is said to have changed when a session that is not open grows", async (t) => {
  const box = new Sandbox(t);
  const file = box.save(six(box.project));
  const client = await box.serve();
  const append = () => fs.appendFileSync(file, line(crypto.randomUUID(), "e6", { message: user("more") }));
  await until(() => append() ?? listChanges(client));
});

test("a search says when there are more hits, and gives them", async (t) => {
  const box = new Sandbox(t);
  for (const count of [120, 80]) box.save(new Story(box.project).talk(...Array(count).fill("needle")));
  const [first, second] = [await box.json("search", "needle"), await box.json("search", "needle", "--offset", "100")];
  assert.deepEqual([first.more, second.more], [true, false]);
  assert.equal(new Set([...first.hits, ...second.hits].map((it) => it.path + it.entryId)).size, 200);
  assert.match((await box.run("search", "needle")).stdout, /There are more hits. --offset 100 gives the next.\n$/);
});

test("a title comes from the first prompt that says something, in the list and when open", async (t) => {
  const box = new Sandbox(t);
  box.save(
    new Story(box.project).talk("/mode", "Hm?", "12:00:01 ERROR x\n12:00:02 ERROR y\n\nwhy does it stop?", "So."),
  );
  const [[listed], info] = [(await box.json("list")).sessions, await box.json("info")];
  assert.deepEqual(
    [listed.firstMessage, listed.title, info.title],
    ["/mode", "why does it stop?", "why does it stop?"],
  );
  assert.equal((await box.json("list")).sessions[0].title, listed.title);
});

test("a hidden branch leaves the tree until it is asked for or continued, and a copy can do without it", async (t) => {
  const box = new Sandbox(t);
  const story = new Story(box.project).talk("start", "ok", "dead end", "no").add("session_info", { name: "Kept" });
  story.add("label", { targetId: "e1", label: "first" }).at("e2").talk("other way", "maybe").at("e2");
  story.add("label", { targetId: "e3", label: "dead label" }).talk("good way", "yes");
  const session = await box.open(box.save(story));
  const shown = async (params) =>
    (await session.rows({ turns: true, ...params })).map((it) => it.text + (it.hidden ? "!" : ""));
  await assert.rejects(session.hide({ entryId: "e2" }), /active branch/);
  assert.equal((await session.hide({ entryId: "e4" })).hiddenBranches, 1);
  assert.deepEqual(await shown(), ["start", "other way", "good way"]);
  assert.equal((await session.outline({ turns: true })).items.length, 3);
  for (const params of [{ hidden: true }, { query: "dead" }, { also: "e3" }, { filter: "all" }])
    assert((await shown(params)).includes("dead end!"), JSON.stringify(params));
  assert.equal(box.read(session.path), story.text());
  assert.equal((await session.forkTree()).hiddenBranches, 1);

  const { path } = await box.json("clone", "--without-hidden", "--session", session.path);
  const pi = openCopy(box, path);
  assert.doesNotMatch(box.read(path), /dead/);
  assert.deepEqual([pi.getSessionName(), pi.getLabel("e1"), pi.getTree().length], ["Kept", "first", 1]);
  assert.deepEqual(contextIn(box, path).messages.map(textOf), ["start", "ok", "good way", "yes"]);
  assert(entriesOf(path).some((it) => it.id === "e8"));

  fs.appendFileSync(session.path, line("more", "e4", { message: user("after all") }));
  await session.navigate({ entryId: "e8" });
  assert((await shown()).includes("dead end"));
  await session.hide({ entryId: "e3" });
  assert.equal((await box.run("hide", "--undo", "--session", session.path)).stdout, "0 branches are hidden now.\n");
});

test("a moved project keeps its sessions through a link, and is offered them without one", async (t) => {
  const box = new Sandbox(t);
  await box.model();
  const story = new Story(box.project).talk("before the move");
  for (const path of ["a.py", "b.py", "c.py"]) story.tool("read", { path: box.write(path, "") }, "");
  box.save(story);
  box.save(new Story(`${box.dir}/unrelated`).talk("gone too").tool("read", { path: "a.py" }, ""));
  const renamed = `${box.dir}/renamed`;
  fs.renameSync(box.project, renamed);
  const run = (...args) => box.exec(binary, args, { cwd: renamed });
  assert.match((await run("tree")).stderr, /Was this project moved\? .*\/project is gone, and had 1 session/);
  assert.match((await run("list")).stdout, /^.* before the move {2}from \/.*\/project\n$/);
  assert.equal(JSON.parse((await run("list", "--json")).stdout).total, 0);

  fs.symlinkSync(renamed, box.project);
  const { id, stopReason } = await box.json("-c", "-p", "after it");
  assert.deepEqual([id, stopReason], [story.id, "stop"]);
});
