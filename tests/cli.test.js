import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { binary, repo, Sandbox, until } from "./support/sandbox.js";
import { messagesOf, Story } from "./support/stories.js";

test("commands take the folder's latest session, and print no colour into a pipe", async (t) => {
  const box = new Sandbox(t);
  await box.model();
  assert.match((await box.run("tree")).stderr, /no sessions yet/);
  box.example();
  box.settings({ compaction: { keepRecentTokens: 50 } });
  const expected = [
    [["tree", "--filter", "user-only"], /^Rate limiting .*\n.* ● you Clients.*\n.* ├─○ you Try the fixed window\n/],
    [["list"], /^01a1c0de-5e55 .* 28 {2}Rate limiting\n$/],
    [["info"], /Messages +28: 6 yours/],
    [["search", "redis"], /you Keep the buckets in Redis/],
    [["context", "--omit", "63266754"], /63266754 +0 . you \(omitted\) Tell clients/],
    [["compare", "bd307a3e"], /- - Try the fixed window\n\+ - Use a token bucket/],
    [["compact", "--dry-run"], /Compacting summarises \d+ items/],
    [["compact", "be", "brief"], /^Compacted from/],
    [["models"], /● mock\/small {2}128k · \$1 in, \$5 out/],
    [["completions", "fish"], /complete -c pitree/],
    [["--help"], /Examples:/],
  ];
  for (const [args, output] of expected) {
    const { stdout, stderr, code } = await box.run(...args);
    assert.deepEqual([code, stderr, stdout.includes("\x1b")], [0, "", false], args[0]);
    assert.match(stdout, output);
  }
  assert.equal((await box.json("info", "--session", "zzz")).error.kind, "notFound");
});

test("stored text cannot steer the terminal", async (t) => {
  const box = new Sandbox(t);
  const model = await box.model();
  const nasty = "x\x1b]0;title\x07\x1b[2J\x9b2J\r\u202e";
  const story = new Story(box.project, { id: nasty })
    .talk(nasty, nasty)
    .add("label", { targetId: "e1", label: nasty })
    .add("session_info", { name: nasty });
  box.save(story.add(nasty, { id: nasty }).at(nasty).talk(nasty), "nasty.jsonl");
  model.reply(nasty);
  box.env.CLICOLOR_FORCE = "1";
  for (const args of [
    ["tree", "--filter", "all"],
    ["list"],
    ["info"],
    ["search", "x"],
    ["context"],
    ["compare", "e1"],
    ["-c", "-p", "go"],
  ]) {
    const { stdout, code } = await box.run(...args);
    const characters = [
      ...stdout
        .split("\x1b")
        .join("␛")
        .replace(/␛\[\d+m/g, ""),
    ];
    assert.deepEqual([code, characters.filter((it) => it !== "\n" && /[␛\p{Cc}\u202e]/u.test(it))], [0, []], args[0]);
  }
});

test("a closed pipe is no error", async (t) => {
  const box = new Sandbox(t);
  box.save(new Story(box.project).talk(...Array(20_000).fill("many rows")));
  const { stderr, code } = await box.exec("bash", ["-o", "pipefail", "-c", "pitree tree | head -1"]);
  assert.deepEqual([stderr, code], ["", 0]);
});

test("-p starts or continues a session, and an interrupt keeps the partial answer", async (t) => {
  const box = new Sandbox(t);
  const model = await box.model();
  await box.run("--no-session", "-p", "unsaved");
  assert.equal((await box.json("-n", "Mine", "-p", "first")).text, "Done.");
  await box.run("-c", "--model", "oth", "-p", "second");
  const { sessions } = await box.json("list");
  assert.deepEqual(
    [sessions.map((it) => [it.name, it.messageCount]), model.requests.at(-1).body.model],
    [[["Mine", 5]], "other"],
  );
  assert.match((await box.run("--model", "nonsense", "-p", "x")).stderr, /No model matches "nonsense"/);
  model.hold({ text: "partial" });
  const child = box.spawn(binary, ["-c", "-p", "third"]);
  child.stdin.end("piped in\n");
  await until(() => model.requests.length === 4);
  assert.match(model.sent(), /piped in\\n\\nthird/);
  child.kill("SIGINT");
  assert.equal(await new Promise((resolve) => child.on("close", resolve)), 1);
  assert.equal(messagesOf(sessions[0].path, "assistant").at(-1).stopReason, "aborted");
});

test("a chosen model is not recorded by looking at a session", async (t) => {
  const box = new Sandbox(t);
  await box.model();
  const file = box.example();
  const before = box.read(file);
  assert.equal((await box.run("tree", "--model", "other")).code, 0);
  await (await box.serve({ options: { model: "other" } })).resume();
  assert.equal(box.read(file), before);
});

test("each module of the server uses only those before it", () => {
  const order = [
    "git",
    "session",
    "store",
    "data",
    "config",
    "checkpoint",
    "timeline",
    "blame",
    "provider",
    "agent",
    "input",
    "export",
    "api",
    "workspace",
    "lsp",
    "cli",
  ];
  const folders = fs.readdirSync(`${repo}server`, { withFileTypes: true }).filter((it) => it.isDirectory());
  assert.deepEqual(folders.map((it) => it.name).sort(), [...order, "platform"].sort());
  for (const [at, module] of order.entries()) {
    const forbidden = new RegExp(`\\b(${[...order.slice(at + 1), ...(module === "cli" ? ["lsp"] : [])].join("|")})::`);
    for (const file of fs
      .globSync(`${repo}server/${module}/**/*.rs`)
      .filter((it) => !/\btests(\.rs$|\/)/.test(it.slice(repo.length)))) {
      const source = fs.readFileSync(file, "utf8");
      assert.doesNotMatch(source, forbidden, file);
      if (module !== "config") assert.doesNotMatch(source, /std::env\b/, file);
      if (module !== "lsp") assert.doesNotMatch(source, /tower_lsp|lsp_types/, file);
      if (module !== "git") assert.doesNotMatch(source, /\("git"\)|join\("\.git/, file);
      if (module === "session") assert.doesNotMatch(source, /\b(fs|tokio)\b/, file);
      assert.doesNotMatch(source, /cfg!?\((unix|windows|target_os)/, file);
    }
  }
});
