// Attempts, under both engines: on a copy that appears at the project's path, and on a plain one.
import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";
import { copiesOf, held, hideBubblewrap, play } from "./support/attempts.js";
import { textOf } from "./support/client.js";
import { bash, edit, filesIn, numbered, Project, write } from "./support/project.js";
import { withWorktree } from "./support/repository.js";
import { until } from "./support/sandbox.js";
import { entriesOf, messagesOf } from "./support/stories.js";

const FILES = { "a.txt": numbered(), ".gitignore": "deps\n.env\ncache\n", ".env": "KEY=1\n", "cache/small": "c\n" };
const wishes = (...texts) => texts.map((text) => ({ text }));
const change = (line, text, path = "a.txt") => edit(path, `line ${line}\n`, `${text}\n`);
const ignore = (request) => void request.catch(() => {});

async function setUp(t, engine, kind, options) {
  const prepare = (box) => kind === "plain" && hideBubblewrap(box);
  const project = await Project.open(t, engine, FILES, options, prepare);
  const { box, model, session } = project;
  for (let number = 0; number < 300; number++) box.write(`deps/${number}.js`, `dependency ${number}\n`);
  await box.git("init -qb main", "add .", "commit -qm start");
  box.defer(() => assert.deepEqual(model.invalid, []));
  const told = () => messagesOf(session.path, "toolResult").map(textOf);
  return { project, box, model, session, client: session.client, told };
}

const listed = (session, check) =>
  until(async () => {
    const { attempts } = await session.attempts();
    return check(attempts) && attempts;
  });

for (const engine of ["builtin", "pi"]) {
  for (const kind of ["mounted", "plain"]) {
    describe(`${engine}, ${kind}`, () => {
      test("three run with a check while the user edits, prompts and reloads; the one that passes is taken", async (t) => {
        const { project, box, model, session: first } = await setUp(t, engine, kind, { outliveSeconds: 120 });
        const start = await project.turn("before", change(5, "five"));
        await first.review({ all: true, undo: false });
        const steps = [held(change(1, "wrong")), held(change(1, "right")), held(bash("echo new > b.txt"))];
        play(model, { one: [steps[0]], two: [steps[1]], three: [steps[2]], mine: [change(7, "seven")] });
        ignore(first.try({ attempts: wishes("one", "two", "three"), check: "grep right a.txt" }));
        await listed(first, (all) => all.length === 3 && all.every((it) => it.promptId));
        assert.equal((await first.info()).leafId, start.end);

        box.write("a.txt", numbered({ 5: "five", 9: "by hand" }));
        const { leafId } = await first.say("mine");
        await first.client.request("shutdown");
        await first.client.leave();
        const session = await box.open(first.path, { options: project.options });
        assert.equal(session.opened.runningAttempts.length, 3);
        assert.match(
          (await box.run("delete", "--permanent", "--session", first.path)).stderr,
          /while the session is running/,
        );
        steps.forEach((step) => step.release());
        const attempts = await listed(session, (all) => all.every((it) => it.state === "finished"));
        assert.deepEqual(
          attempts.map((it) => [it.number, it.standing, it.changedFiles, it.answer]),
          [
            [1, "check failed", ["a.txt"], "I did one."],
            [2, "passed", ["a.txt"], "I did two."],
            [3, "check failed", ["b.txt"], "I did three."],
          ],
        );
        assert.match((await session.entry({ entryId: attempts[1].check.entryId })).text, /^right$/m);
        assert.equal(box.read("a.txt"), numbered({ 5: "five", 7: "seven", 9: "by hand" }));
        assert.deepEqual([(await session.info()).leafId, (await session.info()).filesAt], [leafId, undefined]);
        assert.equal((await session.pending()).hunks, 1);
        const { SessionManager } = await import("@earendil-works/pi-coding-agent");
        assert.equal(textOf(SessionManager.open(session.path).buildSessionContext().messages.at(-1)), "I did mine.");

        await session.take({ number: 2 });
        assert.equal(box.read("a.txt"), numbered({ 1: "right", 5: "five", 7: "seven", 9: "by hand" }));
        assert.deepEqual((await session.pending()).turns.map((it) => it.title).sort(), ["#2 two", "mine"]);
        await session.say("and on");
        assert.match(model.sent(), /I did two[^]*not as this conversation left them: a.txt/);
        await session.apply({ entryId: attempts[2].promptId });
        assert.equal(box.read("b.txt"), "new\n");
        await session.review({ entryId: attempts[1].promptId, undo: true });
        assert.equal(box.read("a.txt"), numbered({ 5: "five", 7: "seven", 9: "by hand" }));
        const { hiddenBranches, hasAttempts } = await session.hideAttempts();
        assert.deepEqual([hiddenBranches, hasAttempts], [2, false]);
        await until(() => !copiesOf(box).length);
        assert.deepEqual(session.client.asked, []);
        assert(!session.client.notices().some((it) => /Another program/.test(it)));
      });

      test("a copy has the uncommitted, unsaved and ignored files, and nothing reaches the project or its git", async (t) => {
        const { project, box, model, session, told, client } = await setUp(t, engine, kind);
        box.write("new.txt", "uncommitted\n");
        fs.symlinkSync(`${box.project}/a.txt`, `${box.project}/link`);
        project.editor({ "new.txt": "uncommitted\n" }).type("new.txt", "unsaved\n");
        const before = filesIn(box.project);
        play(model, {
          go: [
            bash("cat new.txt .env deps/7.js cache/small"),
            change(1, "one", `${box.project}/a.txt`),
            change(2, "two", "link"),
            write(`${box.project}/deps/7.js`, "patched\n"),
            bash("cat deps/7.js; echo built > deps/out; rm .env"),
            ["read", { path: `${box.project}/deps/out` }],
            bash("git -c user.name=t -c user.email=t@example.com commit -qam mine && git log --format=%s && pwd"),
          ],
        });
        const [attempt] = (await session.try({ attempts: wishes("go") })).attempts;
        const results = told().map((text) => text.trim());
        assert.equal(results[0], "unsaved\nKEY=1\ndependency 7\nc");
        assert.deepEqual(results.slice(4), ["patched", "built", `mine\nstart\n${box.project}`]);
        assert.deepEqual(filesIn(box.project), before);
        assert(attempt.changedFiles.includes("a.txt"));
        assert.equal(
          (await session.fileAt({ entryId: attempt.leafId, path: "a.txt" })).text,
          numbered({ 1: "one", 2: "two" }),
        );
        assert.doesNotMatch(fs.readFileSync(session.path, "utf8"), /pitree\/attempts\/\w+\/files/);
        assert.equal(/pitree\/attempts/.test(model.sent()), kind === "plain");
        assert.equal(
          client.notices().some((it) => /plain copies/.test(it)),
          kind === "plain",
        );
        assert.deepEqual(copiesOf(box), []);
      });

      test("after a kill, what it had done is recorded at the next start, and its copy goes", async (t) => {
        const { project, box, model, session } = await setUp(t, engine, kind);
        play(model, { go: [change(1, "one"), bash("echo half > b.txt; sleep 60")] });
        ignore(session.try({ attempts: wishes("go") }));
        await until(
          async () => (await box.exec("find", [`${box.home}/.local/share`, "-name", "b.txt", "-size", "+0"])).stdout,
        );
        const next = await project.restart();
        const [attempt] = (await next.attempts()).attempts;
        assert.deepEqual([attempt.state, attempt.changedFiles], ["cutOff", ["a.txt", "b.txt"]]);
        assert.deepEqual([copiesOf(box), (await next.pending()).files], [[], []]);
        await next.take({ number: 1 });
        assert.deepEqual([box.read("a.txt"), box.read("b.txt")], [numbered({ 1: "one" }), "half\n"]);
        await next.client.leave();
        await until(async () => !(await box.processes()).length);
      });
    });
  }

  describe(engine, () => {
    test("one is steered and one is stopped from the shell, and a stop of the session leaves them alone", async (t) => {
      const { box, model, session } = await setUp(t, engine, "mounted");
      const [steered, stopped] = [held(change(1, "one")), held()];
      play(model, { first: [steered], second: [stopped], instead: [change(2, "two")] });
      const ended = session.try({ attempts: wishes("first", "second") });
      await listed(session, (all) => all.length === 2 && all.every((it) => it.promptId && it.standing === "Answering"));
      await session.stop();
      await assert.rejects(session.take({ number: 1 }), { kind: "busy" });
      assert.match((await box.run("status")).stdout, /running[^]*2 attempts/);
      assert.match((await box.run("attempts", "--stop", "2")).stdout, /1 {2}Answering {2}first[^]*2 {2}stopped/);
      const steering = session.steerAttempt({ number: 1, text: "instead" });
      await listed(session, ([first]) => first.standing === "Answering · 1 queued");
      steered.release();
      await steering;
      assert.deepEqual(
        (await ended).attempts.map((it) => it.facts.split(" · ")[0]),
        ["1 file +2 −2", "no changes"],
      );
      await assert.rejects(session.steerAttempt({ number: 1, text: "late" }), /Attempt 1 is not running/);
      assert.match((await box.run("take", "1")).stdout, /Restored 1 file/);
      assert.equal((await session.pending()).turns.length, 2);
    });

    test("an earlier prompt is tried with its files and with other models, which stay the attempts' own", async (t) => {
      const { project, box, model, session, told } = await setUp(t, engine, "mounted");
      const base = await project.turn("base", change(1, "base"));
      const again = await project.turn("again", change(2, "first way"), write("made.txt", "x"));
      box.write("a.txt", numbered({ 1: "base", 2: "first way", 9: "by hand" }));
      play(model, { again: [bash("cat a.txt; ls *.txt"), change(2, "second way")] });
      const { attempts } = await box.json("try", "--engine", engine, "--from", again.prompt, "--models", "small,other");
      assert.deepEqual(
        attempts.map((it) => [it.title, it.state]),
        [
          ["small", "finished"],
          ["other", "finished"],
        ],
      );
      assert(told().some((text) => text.trim() === numbered({ 1: "base", 9: "by hand" }) + "a.txt"));
      assert.deepEqual(new Set(model.requests.slice(-6).map((it) => it.body.model)), new Set(["small", "other"]));
      await session.navigate({ entryId: base.end, restoreFiles: false });
      assert.equal((await session.info()).model.modelId, "small");
      await session.take({ number: 2 });
      assert.deepEqual(
        [box.read("a.txt"), fs.existsSync(`${box.project}/made.txt`)],
        [numbered({ 1: "base", 2: "second way", 9: "by hand" }), false],
      );
      assert.equal((await session.info()).model.modelId, "other");
      await session.take({ number: 1 });
      await session.undoRestore();
      await session.undoRestore().catch(() => {});
      assert.equal(box.read("made.txt"), "x");
    });

    test("confined attempts ask nothing, take the same port, and cannot write outside; programs are asked about on taking", async (t) => {
      const { box, model, session, client, told } = await setUp(t, engine, "mounted", { approvals: true });
      const serve = `node -e 'net.createServer().listen(8123, "127.0.0.1", () => setTimeout(() => process.exit(console.log("served")), 500))'`;
      play(model, {
        go: [
          bash(serve),
          write(".vscode/tasks.json", "{}"),
          bash(`ln -s ${box.home}/outside deps/out`),
          write("deps/out", "x"),
          write(".git/config", "x"),
          bash("#outside\ntouch ~/outside"),
        ],
      });
      await session.try({ attempts: wishes("go", "go") });
      const count = (pattern) => told().filter((text) => pattern.test(text)).length;
      assert.deepEqual([/^served/, /^Not written/, /^Not run/].map(count), [2, 4, 2]);
      assert.deepEqual([client.asked, fs.existsSync(`${box.home}/outside`)], [[], false]);
      await assert.rejects(session.take({ number: 1 }), /other programs may run .vscode\/tasks.json/);
      client.choose("Take Them");
      await session.take({ number: 1 });
      assert.equal(box.read(".vscode/tasks.json"), "{}");
    });

    test("on a plain copy commands ask as usual, and one that names the real folder is refused", async (t) => {
      const { box, model, session, client, told } = await setUp(t, engine, "plain", { approvals: true });
      client.choose("Allow once");
      fs.truncateSync(box.write("cache/huge", ""), 2_100_000_000);
      play(model, {
        go: [bash("touch made"), bash(`cd ${box.project} && touch wrong`), bash(`ls ${box.project}-other`)],
      });
      await session.try({ attempts: wishes("go") });
      assert.deepEqual(
        client.asked.map(({ params }) => params.message.split("\n")[0]),
        Array(2).fill("Attempt 1: Run this command?"),
      );
      assert.match(told()[1], /private copy of the project, and the command names the user's own folder/);
      assert(client.notices().some((it) => /go without cache: a copy takes at most 2 GB/.test(it)));
      assert.deepEqual(
        ["made", "wrong"].filter((name) => fs.existsSync(`${box.project}/${name}`)),
        [],
      );
    });
  });
}

for (const kind of ["mounted", "plain"]) {
  test(`${kind}: Pi's search tools and the user's extensions see the copy`, async (t) => {
    const { box, model, session, told } = await setUp(t, "pi", kind, { tools: ["+ls", "+peek"] });
    const peek = `import fs from "node:fs";
      export default (pi) => pi.registerTool({ name: "peek", label: "peek", description: "Peeks", parameters: { type: "object", properties: {} },
        execute: async (_, __, ___, ____, { cwd }) => ({ content: [{ type: "text", text: fs.readFileSync(cwd + "/deps/made", "utf8") }] }) });`;
    box.write(`${box.agent}/extensions/peek.js`, peek);
    play(model, {
      go: [["peek", {}], bash("echo seen > deps/made; touch only-here"), ["ls", { path: box.project }], ["peek", {}]],
    });
    await session.try({ attempts: wishes("go") });
    assert.match(told()[2], /only-here/);
    assert.equal(told()[3], "seen\n");
  });

  test(`${kind}: in a linked worktree, and in a folder of a repository, a commit stays in the copy`, async (t) => {
    const { box, model } = await Project.open(t, "builtin", {}, {}, (box) => kind === "plain" && hideBubblewrap(box));
    const worktree = await withWorktree(box);
    play(model, {
      go: [
        bash(
          "touch a && git add a && git -c user.name=t -c user.email=t@example.com commit -qm a && git log --format=%s",
        ),
      ],
    });
    for (const cwd of [worktree, box.mkdir(`${box.project}/part`)]) {
      const before = filesIn(`${box.project}/.git`);
      const { stdout } = await box.exec("pitree", ["try", "--engine", "builtin", "go"], { cwd });
      assert.match(stdout, /1 {2}finished {2}go\n {3}1 file/);
      assert.equal(textOf(model.requests.at(-1).body.messages.at(-1)), "a\nStart");
      assert.deepEqual(filesIn(`${box.project}/.git`), before);
    }
  });
}

test("what cannot be tried is refused before anything is spent, and the check is remembered", async (t) => {
  const { box, model, session } = await setUp(t, "builtin", "mounted");
  for (const [attempts, why] of [
    [[], /makes 0 attempts/],
    [wishes(...Array(9).fill("go")), /1 to 8 at once/],
    [wishes("go", " "), /prompt is empty/],
    [wishes("!ls"), /not a shell line/],
    [[{ text: "go" }, { text: "go", model: "absent" }], /No model matches "absent"/],
  ])
    await assert.rejects(session.try({ attempts }), why);
  assert.deepEqual([model.requests, copiesOf(box), fs.existsSync(session.path)], [[], [], false]);

  const run = (...words) => box.run("try", "--engine", "builtin", ...words);
  assert.match((await run("--check", "false", "--count", "2", "go")).stdout, /1 {2}check failed[^]*2 {2}check failed/);
  assert.match((await run("go")).stderr, /^Starting 1 attempt in "go", checked by `false`/);
  assert.match((await run("--check", "", "go")).stdout, /^4 {2}finished/);
  model.otherwise = () => ({ status: 400 });
  const failed = await run("go");
  assert.match(failed.stdout, /5 {2}failed[^]*Scripted failure/);
  assert.equal(failed.code, 1);
  assert.equal((await box.json("attempts", "--all")).attempts.length, 5);
});

test("a full disk fails only the attempt that it has no room for", async (t) => {
  const { box, model } = await setUp(t, "builtin", "plain");
  box.write("cache/large", Buffer.alloc(6 << 20));
  play(model, { go: [change(1, "one")] });
  const folder = box.mkdir(`${box.home}/.local/share/pitree/attempts`);
  const script = `mount -t tmpfs -o size=11m none ${folder} && pitree try --engine builtin --count 2 --json go && ls ${folder}`;
  const { stdout, stderr } = await box.exec("unshare", ["--map-root-user", "--mount", "sh", "-c", script]);
  const { attempts } = JSON.parse(stdout || stderr);
  assert.deepEqual(
    attempts.map((it) => it.state),
    ["finished", "failed"],
  );
  assert.match(attempts[1].error, /No space left/);
});

test("attempts of an ephemeral session leave no conversation on disk", async (t) => {
  const { box, model, client } = await setUp(t, "auto", "mounted");
  const session = await client.start({ ephemeral: true });
  await session.say("a private matter");
  const step = held(change(1, "one"));
  play(model, { "a private way": [step] });
  const ended = session.try({ attempts: wishes("a private way") });
  await listed(session, (all) => all[0]?.promptId);
  assert.equal((await box.exec("grep", ["-rl", "a private", box.home, box.env.TMPDIR])).stdout, "");
  step.release();
  await ended;
  await session.take({ number: 1 });
  assert.equal(box.read("a.txt"), numbered({ 1: "one" }));
});

test("/try asks first, shows the number, and gives its text back if it is called off", async (t) => {
  const { box, project, model } = await setUp(t, "builtin", "mounted");
  const capabilities = { experimental: { pitree: { choices: true } } };
  const session = await box.open(undefined, { options: project.options, capabilities });
  const [choices, lines] = [
    ["Cancel", "How many", "Add another", "Check", "Start"],
    ["20", "second", "true"],
  ];
  session.client.handlers["pi/choose"] = ({ options }) => {
    const wanted = choices.shift();
    return options.find((it) => it.startsWith(wanted));
  };
  session.client.handlers["pi/input"] = () => lines.shift();
  await session.drafts();
  await assert.rejects(session.submit({ text: "/try first", draftId: "typed" }), { kind: "cancelled" });
  assert.equal((await session.drafts()).aside[0].text, "/try first");
  assert.equal(model.requests.length, 0);
  assert.equal((await session.submit({ text: "/try first", draftId: "typed" })).action.command, "attempts");
  const offered = session.client.asked.flatMap(({ params }) => params.options?.[0] ?? []);
  assert.deepEqual(offered.slice(-3), ["Start 3 attempts", "Start 2 attempts", "Start 2 attempts"]);
  await until(() => session.client.notices().includes("The attempts have ended: 1 passed, 2 passed."));
  assert.match(session.client.notices()[0], /makes 20 attempts/);
  assert.deepEqual((await session.drafts()).aside, []);
  assert.equal(entriesOf(session.path).filter((it) => it.customType === "pitree.attempt").length, 2);
});

test("each further take swaps only the attempts' changes, and leaves what was done meanwhile", async (t) => {
  const { project, box, model, session, client } = await setUp(t, "builtin", "mounted");
  const before = await project.turn("before", change(3, "three"));
  const lose = bash("rm .env");
  play(model, { one: [change(1, "one"), change(5, "five"), lose], two: [change(1, "two")], mine: [change(8, "mine")] });
  const { attempts } = await session.try({ attempts: wishes("one", "two") });
  await session.say("mine");
  await session.review({ entryId: before.prompt, undo: true });
  const takes = async (number, lines) => {
    assert.match((await session.take({ number })).restored.message, /^Took attempt \d\. [^.]*\.$/);
    assert.equal(box.read("a.txt"), numbered({ ...lines, 8: "mine" }));
  };
  const [one, two] = [{ 1: "one", 5: "five" }, { 1: "two" }];
  for (const [number, lines] of [
    [1, one],
    [1, one],
    [2, two],
    [1, one],
  ])
    await takes(number, lines);
  await session.review({ entryId: attempts[0].promptId, undo: true });
  await takes(1, one);
  await session.review({ hunks: [(await session.hunks({ path: "a.txt" })).hunks[1].id], undo: true });
  await takes(2, two);
  await takes(1, one);
  await session.undoRestore();
  assert.deepEqual(
    (await session.attempts()).attempts.map((it) => it.taken),
    [false, true],
  );
  assert.deepEqual(client.notices(), []);
});

test("a take leaves unsaved text unsaved", async (t) => {
  const { project, box, model, session } = await setUp(t, "builtin", "mounted");
  const editor = project.editor({ "a.txt": numbered() });
  editor.type("a.txt", numbered({ 9: "unsaved" }));
  play(model, { one: [change(1, "one")] });
  await session.try({ attempts: wishes("one") });
  await session.take({ number: 1 });
  assert.deepEqual([box.read("a.txt"), editor.texts["a.txt"]], [numbered(), numbered({ 1: "one", 9: "unsaved" })]);
});

for (const kind of ["mounted", "plain"]) {
  test(`${kind}: a commit or a switch in the project does not reach an attempt's git`, async (t) => {
    const { box, model, session, told } = await setUp(t, "builtin", kind);
    await box.git("pack-refs --all");
    const step = held(bash("git status -sb; git log --format=%s"));
    play(model, { one: [step] });
    const ended = session.try({ attempts: wishes("one") });
    await until(() => model.requests.length);
    box.write("a.txt", "other\n");
    await box.git("commit -qam later", "switch -qc other");
    step.release();
    await ended;
    assert.equal(told()[0].trim(), "## main\nstart");
  });
}
