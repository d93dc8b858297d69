// What git does is not the turn's work.
import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";
import { bash, edit, numbered, Project, write } from "./support/project.js";

const paths = ({ files }) => files.map(({ path }) => path);
const pending = async (session) => paths(await session.pending());
const undo = (session, scope) => session.review({ undo: true, ...scope });
const status = (box) => box.git("status --porcelain -uall");
const LONG = "a line that is long enough to be known again";

async function repository(t, files, engine = "builtin") {
  const project = await Project.open(t, engine, files);
  project.box.write(
    `${project.box.home}/.gitconfig`,
    "[user]\nname = t\nemail = t@example.com\n[protocol]\nallow = always\n",
  );
  await project.box.git("init -qb main", "add -A", "commit -qm start");
  return project;
}

/** Commits `files` in a clone, which the project pulls from. */
async function colleague(box, files) {
  await box.git("clone -q . ../theirs", "remote add origin ../theirs");
  for (const [name, text] of Object.entries(files)) box.write(`../theirs/${name}`, text);
  await box.git("-C ../theirs add -A", "-C ../theirs commit -qm theirs");
}

const blamed = async (box, file) => (await box.json("blame", file)).ranges.map((it) => [it.prompt, it.start, it.end]);

for (const engine of ["builtin", "pi"]) {
  describe(engine, () => {
    test("what a pull brings in is not pending, counted, blamed, undone or restored", async (t) => {
      const project = await repository(t, { "app.py": numbered() }, engine);
      const { box, session } = project;
      await colleague(box, { "theirs.py": `${LONG}\n`, "app.py": numbered({ 1: "theirs" }) });
      const command = bash("git pull -q origin main && sed -i 's/line 5/five/' app.py");
      const { prompt } = await project.turn("pull", command, edit("app.py", "line 9", "nine"));
      assert.deepEqual([await pending(session), await blamed(box, "theirs.py")], [["app.py"], []]);
      const [{ turn }] = await session.rows({ turns: true });
      assert.deepEqual([turn.files, turn.added, turn.git], [1, 2, "pulled"]);
      await undo(session);
      assert.equal(await status(box), "");
      await session.redo();
      for (const exact of [false, true]) {
        const { message, differing } = await session.restore({ entryId: prompt, exact });
        assert.deepEqual([await status(box), differing, /Git has moved on/.test(message)], ["", [], true]);
      }
    });

    test("after a stash and a switch, only the user's work is pending, and it comes back", async (t) => {
      const project = await repository(t, { a: numbered(), "of-main": "main\n" }, engine);
      const { box, session } = project;
      box.write("a", numbered({ 1: "feature" }));
      box.write("of-feature", "feature\n");
      await box.git("checkout -qb feature", "rm -q of-main", "add -A", "commit -qm feature");
      box.write("a", numbered({ 1: "feature", 9: "mine" }));
      box.write("notes", "mine\n");
      await project.turn("switch", bash("git stash -qu && git checkout -q main"));
      assert.deepEqual(await pending(session), ["a", "notes"]);
      assert.equal((await session.rows({ turns: true }))[0].turn.git, "switched to main");
      await undo(session);
      assert.deepEqual([await status(box), box.read("a")], [" M a\n?? notes\n", numbered({ 9: "mine" })]);
    });

    test("what a turn commits is its own and not pending, and its preview names the commits", async (t) => {
      const project = await repository(t, { a: numbered() }, engine);
      const { box, session } = project;
      const { prompt } = await project.turn(
        "commit",
        bash("echo more >> a && git commit -qam 'Add *more*'"),
        edit("a", "line 1", "one"),
        bash("git commit -qam Second"),
        edit("a", "line 5", "five"),
      );
      assert.deepEqual(
        (await session.hunks({ path: "a" })).hunks.map((it) => it.removed),
        [["line 5"]],
      );
      const { entries } = await session.transcript({ leafId: prompt, turn: true });
      assert.match(entries[0].markdown, /Git: committed.*`\w{7} Add \*more\*`.*`\w{7} Second`/s);
      assert.match((await box.run("tree", "--turns")).stdout, /1 file \+3 -2 \(committed\) commit/);
      const head = await box.git("rev-parse HEAD");
      await session.restore({ entryId: prompt });
      assert.deepEqual([box.read("a"), await box.git("rev-parse HEAD")], [numbered(), head]);
    });
  });
}

test("on another branch a restore names both and asks, and a renamed branch is the same", async (t) => {
  const project = await repository(t, { a: numbered() });
  const { box, session } = project;
  await box.git("checkout -qb feature");
  const first = await project.turn("first", write("of-feature", "feature\n"), bash("git add -A; git commit -qm first"));
  const { prompt, end } = await project.turn("second", edit("a", "line 5", "five"));
  await box.git("branch -m better");
  await session.restore({ entryId: prompt });
  await session.restore({ entryId: end });
  assert.deepEqual(session.client.asked, []);
  await box.git("checkout -q main");
  const refused = await box.run("restore", prompt);
  assert.match(refused.stderr, /That was on branch feature, and git is on branch main now\..*--yes/s);
  assert.equal(await status(box), " M a\n");
  for (const entry of [prompt, first.prompt]) {
    assert.deepEqual((await box.json("restore", entry, "--yes")).differing, []);
    assert.equal(await status(box), "");
  }
});

test("work that a turn has wiped stays pending through a later pull, and a dropped commit's work comes back", async (t) => {
  const project = await repository(t, { a: numbered() });
  const { box, session } = project;
  await colleague(box, { a: numbered({ 1: "theirs" }) });
  box.write("a", numbered({ 9: "mine" }));
  await project.turn("wipe", bash("git reset -q --hard"), bash("git pull -q origin main"));
  await undo(session);
  assert.equal(box.read("a"), numbered({ 1: "theirs", 9: "mine" }));
  const { end } = await project.turn("commit", bash("echo b > b; git add b; git commit -qm b"));
  await box.git("reset -q --keep HEAD~");
  await session.restore({ entryId: end });
  assert.equal(box.read("b"), "b\n");
});

test("a merge that meets a conflict is git's, and its resolution the turn's", async (t) => {
  const project = await repository(t, { a: "a\n", b: "b\n" });
  const { box, session } = project;
  await colleague(box, { a: "theirs\n", b: "theirs\n" });
  box.write("a", "ours\n");
  await box.git("commit -qam ours");
  await project.turn("merge", bash("git pull --no-rebase origin main"));
  assert.deepEqual(await pending(session), []);
  await project.turn("abort", bash("git merge --abort"));
  assert.deepEqual(await pending(session), []);
  const { prompt } = await project.turn("all", bash("git pull --no-rebase origin main"), write("a", "both\n"));
  assert.deepEqual([await pending(session), paths(await session.changes({ entryId: prompt }))], [["a"], ["a"]]);
});

test("what git tracks is captured, whatever rule matches it", async (t) => {
  const files = { "seed.json": "{}\n", "build/kept": "kept\n", "by-ignore": "x\n" };
  const project = await repository(t, files);
  const { box, session } = project;
  box.write(".gitignore", "*.json\nbuild/\n");
  box.write(".ignore", "by-ignore\n");
  await project.turn("go", bash("rm seed.json by-ignore; echo x > build/kept; touch build/out"));
  assert.deepEqual(await pending(session), ["build/kept", "by-ignore", "seed.json"]);
  await undo(session);
  assert.equal(await status(box), "?? .gitignore\n?? .ignore\n");
});

test("what git ignores is ignored, from every source, also in a worktree", async (t) => {
  const project = await repository(t, { a: "a\n" });
  const { box } = project;
  box.write(".git/info/exclude", "by-exclude\n");
  box.write("../rules", "by-config\n");
  box.write("../included", `[core]\nexcludesFile = ${box.dir}/rules\n[core]\nhooksPath = tools\n`);
  await box.git(
    `config --global includeIf.gitdir:${box.project}/.path ${box.dir}/included`,
    "worktree add -q ../second",
  );
  const options = { ...project.options, approvals: true };
  project.session = await box.open(undefined, { roots: [`${box.dir}/second`], options });
  project.session.client.handlers["window/showMessageRequest"] = ({ actions }) =>
    actions.find(({ title }) => title.startsWith("Allow"));
  await project.turn("go", bash("touch by-exclude by-config plain"), write("tools/pre-commit", "x"));
  assert.deepEqual(await pending(project.session), ["plain", "tools/pre-commit"]);
  assert.match(project.session.client.asked.at(-1).params.message, /tools\/pre-commit/);
});

test("a submodule that a turn fills stays whole", async (t) => {
  const project = await repository(t, { a: "a\n" });
  const { box, session } = project;
  box.write("../library/lib.c", "lib\n");
  await box.git("init -q ../library", "-C ../library add -A", "-C ../library commit -qm lib");
  await box.git("submodule -q add ../library lib", "commit -qm lib", "submodule -q deinit lib");
  const { prompt } = await project.turn("go", bash("git submodule -q update --init && echo A > a"));
  assert.deepEqual(await pending(session), ["a"]);
  const { differing } = await session.restore({ entryId: prompt, exact: true });
  assert.deepEqual([await status(box), box.read("lib/lib.c"), differing], ["", "lib\n", []]);
});

test("other systems' own folders are left alone", async (t) => {
  const project = await Project.open(t, "builtin", { a: "a\n", ".hg/dirstate": "old" });
  const { prompt } = await project.turn(
    "go",
    bash("echo A > a; echo new > .hg/dirstate; mkdir .jj .svn; touch .jj/x .svn/x"),
  );
  assert.deepEqual(paths(await project.session.restore({ entryId: prompt, exact: true })), ["a"]);
  assert.equal(project.box.read(".hg/dirstate"), "new\n");
});

test("committed is what git calls so, and nothing that its configuration names is run", async (t) => {
  const project = await repository(t, { ".gitattributes": "*.big filter=upper\n*.txt text eol=crlf\n" });
  const { box, session } = project;
  await box.git(`config filter.upper.clean 'touch ${box.dir}/ran; tr a-z A-Z'`);
  await project.turn("go", write("a.big", "lower\n"), write("b.txt", "b\r\n"), write("c", "c\n"));
  await box.git("add a.big b.txt", "commit -qm filtered", `config core.fsmonitor 'touch ${box.dir}/ran'`);
  fs.rmSync(`${box.dir}/ran`);
  // Only root can give a folder away.
  if (!process.getuid()) await box.exec("chown", ["12345", ".", ".git"]);
  assert.deepEqual(await pending(session), ["c"]);
  const { prompt } = await project.turn("more", bash("echo more >> c"));
  await session.restore({ entryId: prompt });
  assert.equal(fs.existsSync(`${box.dir}/ran`), false);
});

test("blame gives no prompt a line that it only stashed and popped, and follows renames", async (t) => {
  const project = await repository(t, { "cart.py": "start\n" });
  const { box } = project;
  box.write("cart.py", `start\nmine: ${LONG}\n`);
  await project.turn("stash", bash("git stash -q"), bash("git stash pop -q"));
  assert.deepEqual(await blamed(box, "cart.py"), []);
  await project.turn("write", bash(`echo 'def total(items): return sum(items) * rate' >> cart.py`));
  await project.turn(
    "rename",
    bash("mv cart.py orders.py; echo 'print(checkout(orders, rate))' >> orders.py"),
    write("cart.py", "new\n"),
  );
  const expected = [
    ["write", 2, 3],
    ["rename", 3, 4],
  ];
  assert.deepEqual(await blamed(box, "orders.py"), expected);
  fs.renameSync(`${box.project}/orders.py`, `${box.project}/mine.py`);
  assert.deepEqual(await blamed(box, "mine.py"), expected);
});

for (const commands of [
  ["git add -A; git commit -qm wip; git reset -q --hard origin/main"],
  ["git add -A; git commit -qm wip", "git reset -q --hard origin/main"],
]) {
  test(`the user's work comes back after ${commands.join(" and then ")}`, async (t) => {
    const project = await repository(t, { a: numbered() });
    const { box, session } = project;
    await colleague(box, { a: numbered({ 1: "theirs" }), theirs: "theirs\n" });
    await box.git("fetch -q");
    box.write("a", numbered({ 9: "mine" }));
    box.write("notes", "mine\n");
    await project.turn("drop", ...commands.map(bash));
    await undo(session);
    assert.deepEqual([await status(box), box.read("a")], [" M a\n?? notes\n", numbered({ 1: "theirs", 9: "mine" })]);
  });
}

test("what one command does to the files that it has pulled is the turn's", async (t) => {
  const project = await repository(t, { a: "a\n", ".gitignore": "local\n", local: "mine\n" });
  const { box, session } = project;
  await colleague(box, { a: "theirs\n", moved: "theirs\n", ".gitignore": "", local: "theirs\n" });
  await project.turn("go", bash("git pull -q origin main; mv moved renamed; echo a > a"));
  assert.deepEqual(await pending(session), ["a", "moved", "renamed"]);
  assert.match((await undo(session)).message, /overwrote ignored files: local/);
  assert.equal(await status(box), "");
});

test("an edit beside a conflict is the turn's, and going back never writes markers", async (t) => {
  const project = await repository(t, { a: numbered(), b: "b\n" });
  const { box, session } = project;
  await colleague(box, { a: numbered({ 8: "theirs" }), b: "theirs\n" });
  box.write("a", numbered({ 8: "ours" }));
  await box.git("commit -qam ours", "fetch -q");
  await project.turn("pick", bash("git cherry-pick origin/main; sed -i 's/line 2/two/' a"));
  assert.deepEqual((await session.pending()).files, [{ path: "a", status: "modified", added: 1, removed: 1 }]);
  assert.equal((await session.rows({ turns: true }))[0].turn.git, "met a conflict");
  await box.git("reset -q --hard");
  const resolve = bash("git checkout --ours a; git commit -qam merge");
  const { prompt } = await project.turn("merge", bash("git pull --no-rebase origin main"), resolve);
  const { skipped } = await session.restore({ entryId: prompt });
  assert.deepEqual([await pending(session), skipped, await status(box)], [[], ["a"], ""]);
});

test("without a reflog, a turn's commit is still its own", async (t) => {
  const project = await repository(t, { a: "a\n" });
  const { box, session } = project;
  await box.git("config core.logAllRefUpdates false");
  fs.rmSync(`${box.project}/.git/logs`, { recursive: true });
  await colleague(box, { theirs: "theirs\n" });
  const { prompt } = await project.turn("go", bash("git pull -q origin main; echo A > a; git commit -qam A"));
  await session.restore({ entryId: prompt, exact: true });
  assert.equal(await status(box), " M a\n");
});

test("a rebase's resolution is settled once it is committed, even if it only chose one side", async (t) => {
  const project = await repository(t, { a: "a\n" });
  const { box, session } = project;
  await colleague(box, { a: "theirs\n" });
  box.write("a", "ours\n");
  await box.git("commit -qam ours");
  const steps = [
    "git pull --rebase origin main",
    "sed -i '/^[<=>]/d' a",
    "git add a; GIT_EDITOR=true git rebase --continue",
  ];
  await project.turn("rebase", ...steps.map(bash));
  assert.deepEqual([box.read("a"), await status(box), await pending(session)], ["theirs\nours\n", "", []]);
});

test("an exact restore does not bring back a colleague's commit that a reset took out", async (t) => {
  const project = await repository(t, { a: "a\n" });
  const { box, session } = project;
  await colleague(box, { a: "theirs\n", theirs: "theirs\n" });
  await box.git("pull -q origin main");
  const { prompt } = await project.turn("reset", bash("git reset -q --hard HEAD~"));
  const { differing } = await session.restore({ entryId: prompt, exact: true });
  assert.deepEqual([await status(box), differing], ["", []]);
});

test("where a smudge filter hides git's part of a change, that is not taken back unasked", async (t) => {
  const project = await repository(t, { ".gitattributes": "a filter=x\n", a: numbered() });
  const { box, session } = project;
  await colleague(box, { a: numbered({ 8: "line theirs" }) });
  await box.git("config filter.x.clean 'sed s/LINE/line/'", "config filter.x.smudge 'sed s/line/LINE/'");
  fs.rmSync(`${box.project}/a`);
  await box.git("checkout -q a");
  await project.turn("pull", bash("git pull -q origin main; sed -i 's/LINE 2/two/' a"));
  await assert.rejects(undo(session), { kind: "conflict", message: /someone else may have changed it/ });
  assert.match(box.read("a"), /LINE theirs/);
});
