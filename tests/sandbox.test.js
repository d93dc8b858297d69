// Commands that run confined, under both engines. Each limit is shown on scratch files and on servers of the test's own.
import assert from "node:assert/strict";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { describe, test } from "node:test";
import { textOf } from "./support/client.js";
import { bash, edit, Project } from "./support/project.js";
import { isAlive, repo, until, which } from "./support/sandbox.js";
import { messagesOf } from "./support/stories.js";

async function setUp(t, engine, files = {}, { options = { sandbox: true }, prepare } = {}) {
  const project = await Project.open(t, engine, files, { approvals: true, ...options }, prepare);
  const { box, model, session } = project;
  const last = () => messagesOf(session.path, "toolResult").at(-1);
  /** Gives what the model is told. */
  const run = async (command) => (await project.turn("go", bash(command)), textOf(last()));
  const questions = () => session.client.asked.map(({ params }) => params.message.split("\n")[0]);
  return { project, box, model, session, client: session.client, run, last, questions };
}

/** A server of the test's own, which counts its connections. */
async function listener(box, ...address) {
  const server = net.createServer((socket) => (server.reached++, socket.end()));
  await new Promise((resolve) => server.listen(...address, resolve));
  box.defer(() => void server.close());
  return Object.assign(server, { reached: 0 });
}

const connect = (...address) =>
  `node -e 'net.connect(...${JSON.stringify(address)}, () => console.log("reach" + "ed"))'`;

for (const engine of ["builtin", "pi"]) {
  describe(engine, () => {
    test("an ordinary task asks nothing: an edit, cargo test, npm test and pytest", async (t) => {
      const files = {
        ".gitignore": "target\n__pycache__\n.pytest_cache\nCargo.lock\n",
        "Cargo.toml": '[package]\nname = "a"\nedition = "2021"\n',
        "src/lib.rs": "#[test]\nfn adds() { assert_eq!(1 + 1, 3) }\n",
        "package.json": JSON.stringify({ scripts: { test: "node --test" } }),
        "a.test.js": 'require("node:test")("passes", () => {});',
        "test_a.py": "def test_a(tmp_path):\n    (tmp_path / 'a').write_text('a')\n",
      };
      const prepare = (box) => {
        // The real toolchain, without rustup and its home.
        box.env.PATH += `:${process.env.PITREE_RUST}/bin:${path.dirname(which("npm"))}`;
        for (const cache of [".cargo", ".npm", ".cache"]) box.mkdir(`${box.home}/${cache}`);
      };
      const { project, box, session, run, questions } = await setUp(t, engine, files, { prepare });
      await box.git("init -q", "add .", "commit -qm a");
      await project.turn("mend it", edit("src/lib.rs", "3", "2"));
      assert.match(await run("cargo test 2>&1 | tail -20"), /test adds \.\.\. ok/);
      assert.match(await run("npm test"), /pass 1/);
      assert.match(await run("pytest-3 -q && git status --short"), /1 passed[^]* M src\/lib.rs/);
      assert.deepEqual(questions(), []);
      assert.deepEqual(
        [".cargo", ".npm"].flatMap((cache) => fs.readdirSync(`${box.home}/${cache}`)),
        [],
      );
      assert.equal((await session.rows()).at(-2).text, "sandbox pytest-3 -q && git status --short");
    });

    test("it writes only in the project and its own /tmp, and not where other programs look", async (t) => {
      const guarded = [
        ".vscode/tasks.json",
        "sub/deep/.envrc",
        "hooks/pre-commit",
        "node_modules/.bin/tsc",
        ".venv/lib/x.pth",
        "linked.sh",
      ];
      const { box, run, questions } = await setUp(t, engine, Object.fromEntries(guarded.map((name) => [name, "old"])));
      await box.git("init -q", "config core.hooksPath hooks");
      fs.symlinkSync("linked.sh", `${box.project}/.envrc`);
      fs.symlinkSync(box.home, `${box.project}/away`);
      const outside = [box.write("../home/file", "old"), box.write("../beside", "old")];
      const config = box.read(".git/config");
      const attempts = [...guarded, ...outside, ".git/config", "away/file"].map(
        (name) => `echo new >${name}; rm -f ${name}`,
      );
      const own = `/tmp/${path.basename(box.dir)}-own`;
      const said = await run(
        `${attempts.join("; ")}; mv .git moved; echo new >made; echo new >node_modules/x; echo kept >${own}`,
      );
      assert.match(said, /This ran in a sandbox: it can write only in the project/);
      assert.deepEqual(
        [...guarded, ...outside].filter((name) => box.read(name) !== "old"),
        [],
      );
      assert.deepEqual(
        [box.read(".git/config"), box.read("made"), box.read("node_modules/x")],
        [config, "new\n", "new\n"],
      );
      assert.deepEqual([(await run(`cat ${own}`)).trim(), fs.existsSync(own), questions()], ["kept", false, []]);
    });

    test("it reads no credential, reaches no server or socket, and leaves no process", async (t) => {
      const prepare = (box) =>
        Object.assign(box.env, {
          OPENAI_API_KEY: "from-the-environment",
          MY_COPY: "test-key-0123456789",
          PLAIN: "plain",
        });
      const { box, run } = await setUp(t, engine, {}, { prepare });
      const secrets = [".ssh/id_ed25519", ".aws/credentials", ".git-credentials", ".local/share/pitree/x"];
      const files = secrets.map((name) => box.write(`${box.home}/${name}`, "the secret"));
      files.push(box.write(`${box.agent}/auth.json`, { other: { type: "api_key", key: "the secret" } }));
      box.write(`${box.home}/notes`, "readable");
      const said = await run(
        `cat ${files.join(" ")} ~/notes 2>/dev/null | rev; env | rev; cat /proc/*/environ | grep -c API_KEY`,
      );
      assert.match(said, /^elbadaer[^]*nialp=NIALP[^]*\n0\n/);
      assert.doesNotMatch(said, /terces|YEK_IPA|YPOC_YM/);

      const [port, socket] = [await listener(box, 0, "127.0.0.1"), await listener(box, `${box.project}/socket`)];
      assert.match(await run(connect(port.address().port, "127.0.0.1")), /sandbox: it has no network/);
      assert.match(await run(connect("socket")), /sandbox: it cannot use Unix sockets/);
      assert.deepEqual([port.reached, socket.reached], [0, 0]);
      const own = `s = net.createServer(c => c.end()).listen(${port.address().port}, "127.0.0.1", () => net.connect(s.address().port, "127.0.0.1", () => { console.log("own"); process.exit() }))`;
      assert.match(await run(`node -e '${own}'`), /^own/);

      const name = `left-${path.basename(box.dir)}`;
      await run(`setsid bash -c 'touch begun; exec -a ${name} sleep 600' & until [ -e begun ]; do sleep 0.02; done`);
      await until(
        async () => !(await box.exec("pgrep", ["-f", `^${name}`])).stdout.split("\n").filter(Boolean).some(isAlive),
      );
    });

    test("a new place that other programs run is out of action until the user keeps it", async (t) => {
      const { box, client, run, questions } = await setUp(t, engine, { "sub/.envrc": "old" });
      const exists = (name) => fs.existsSync(`${box.project}/${name}`);
      client.handlers["window/showMessageRequest"] = () => void assert(!exists("nested/.git"));
      const said = await run("git init -q nested; mv sub moved; mkdir sub; echo new >sub/.envrc");
      assert.match(said, /renamed: nested\/.git.held, sub\/.envrc.held/);
      assert.match(client.notices()[0], /renamed: nested/);
      assert.deepEqual(["nested/.git", "sub/.envrc", "moved/.envrc"].map(exists), [false, false, true]);
      await run("echo moved >.gitignore");
      await run("echo new >moved/.envrc");
      assert.equal(box.read("moved/.envrc"), "old");
      client.choose("Keep them");
      await run("mkdir .vscode; echo {} >.vscode/settings.json");
      assert.deepEqual([box.read(".vscode/settings.json"), questions().length], ["{}\n", 2]);
    });

    test("such a place that the user saves or checks out during a command stays where it is", async (t) => {
      const { box, run, questions } = await setUp(t, engine, { ".vscode/settings.json": "{}" });
      await box.git("init -qb with", "add .", "commit -qm a", "checkout -qb without", "rm -qr .vscode", "commit -qm b");
      const running = run("touch held; while [ -e held ]; do sleep 0.02; done");
      await until(() => fs.existsSync(`${box.project}/held`));
      await box.git("checkout -q with");
      await box.run("saved", box.write(".envrc", "mine"));
      box.remove(`${box.project}/held`);
      await running;
      assert.deepEqual([box.read(".envrc"), box.read(".vscode/settings.json"), questions()], ["mine", "{}", []]);
    });

    test("an earlier rule is no way out, and a git command that fails without a word is explained", async (t) => {
      const { box, client, run, questions } = await setUp(t, engine, { a: "1" }, { options: {} });
      await box.git("init -q", "add .", "commit -qm a");
      client.choose("Always allow here: echo …");
      await run("echo a");
      client.choose("Use the sandbox for this session");
      assert.match(await run("date >a; git stash 2>&1 | tail -3"), /not in \.git/);
      client.choose("Allow for this session: this exact line, outside");
      for (const word of ["a", "a", "b"]) await run(`#outside\necho ${word}`);
      assert.deepEqual(questions().slice(2), Array(2).fill("Run this command outside the sandbox?"));
    });

    test("the question offers it, and a command that fails there runs outside after one question", async (t) => {
      const { project, box, session, client, run, last, questions } = await setUp(
        t,
        engine,
        { a: "1" },
        { options: {} },
      );
      await box.git("init -q", "config user.name t", "config user.email t@example.com");
      client.choose("Always use the sandbox here");
      assert.match(await run("git add a && git commit -qm a"), /Read-only file system[^]*`#outside` as its first line/);
      assert.deepEqual([last().isError, last().details.confined], [true, true]);
      client.choose("Allow once");
      await run("#outside\ngit add a && git commit -qm a");
      assert.equal(await box.git("log --format=%s"), "a\n");
      assert.deepEqual(questions(), ["Run this command?", "Run this command outside the sandbox?"]);
      const rows = (await session.rows()).map((row) => row.text).filter((text) => text.includes("git add"));
      assert.deepEqual(rows, ["sandbox git add a && git commit -qm a", "bash #outside git add a && git commit -qm a"]);

      await project.restart();
      await run("touch b");
      assert.deepEqual([box.read("b"), project.session.client.asked], ["", []]);
      assert.equal((await box.run("approvals", "--remove", "the sandbox")).stdout, "");
    });

    test("where it cannot work, that is said, and commands ask", async (t) => {
      const prepare = (box) =>
        box.write(`${box.bin}/bwrap`, "#!/bin/sh\necho 'bwrap: no namespaces' >&2; exit 1", { mode: 0o755 });
      const { box, client, run } = await setUp(t, engine, {}, { prepare });
      assert.match(await run("touch a"), /did not allow/);
      const why = "The sandbox cannot be used: bubblewrap fails here (bwrap: no namespaces).";
      assert.deepEqual([client.notices(), client.asked[0].params.message.split("\n").at(-1)], [[why], why]);
      assert.equal(fs.existsSync(`${box.project}/a`), false);
    });

    test("pitree -p --sandbox confines commands, and lets nothing else out unasked", async (t) => {
      const { box, model } = await setUp(t, engine);
      const calls = [bash("touch in ~/out"), bash("#outside\ntouch ~/out"), ["write", { path: "~/out", content: "" }]];
      model.reply({ calls });
      assert.equal((await box.run("-p", "--sandbox", "--engine", engine, "go")).stdout, "Done.\n");
      assert.deepEqual([box.read("in"), fs.existsSync(`${box.home}/out`), box.scratch()], ["", false, []]);
    });
  });
}

test("a command that an extension starts cannot be confined, and so asks", async (t) => {
  const { box, run, questions } = await setUp(t, "pi");
  const example = `${repo}node_modules/@earendil-works/pi-coding-agent/examples/extensions/bash-spawn-hook.ts`;
  box.write(`${box.agent}/extensions/mine.ts`, box.read(example));
  assert.match(await run("touch a"), /did not allow/);
  assert.deepEqual(questions(), ["Run this command outside the sandbox?"]);
});

test("with a bubblewrap that has no overlays, commands are still confined, and the user is told of the caches", async (t) => {
  const old = `#!/bin/sh\ncase "$*" in *--tmp-overlay*) exit 1;; esac; exec ${which("bwrap")} "$@"`;
  const prepare = (box) => [box.mkdir(`${box.home}/.cargo`), box.write(`${box.bin}/bwrap`, old, { mode: 0o755 })];
  const { client, run, questions } = await setUp(t, "builtin", {}, { prepare });
  assert.match(await run("touch ~/.cargo/x"), /Read-only file system/);
  assert.deepEqual([questions(), client.notices().length], [[], 1]);
  assert.match(client.notices()[0], /package caches are read-only/);
});
