import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { textOf } from "./support/client.js";
import { binary, repo, Sandbox } from "./support/sandbox.js";
import { entriesOf, Story } from "./support/stories.js";

// Built from parts, so that no scanner takes this file for a leak.
const filler = (length) => "Zq7".repeat(length).slice(0, length);
const SECRETS = {
  "provider key": [`sk-ant-api03-${filler(40)}`, `sk-proj-${filler(40)}`, `AIza${filler(35)}`],
  "GitHub token": [
    `ghp_${filler(36)}`,
    `github_pat_${filler(60)}`,
    `a\\nghp_${filler(36)}`,
    `\x1b[32mghp_${filler(36)}`,
  ],
  "AWS key": [`AKIA${filler(16).toUpperCase()}`],
  "private key": [
    `-----BEGIN RSA PRIVATE ${"KEY"}-----\n${filler(64)}\n-----END RSA PRIVATE KEY-----`,
    `-----BEGIN PRIVATE ${"KEY"}-----\n${filler(64)}`,
    `-----BEGIN PRIVATE ${"KEY"}-----\n2\tProc-Type: 4,ENCRYPTED\n3\t${filler(64)}\n4\t${filler(64)}`,
  ],
  JWT: [`eyJ${filler(20)}.eyJ${filler(20)}.${filler(20)}`],
  "password in a URL": [`postgres://app:p@${filler(9)}@db.example/app`],
  "authorization header": [
    `Authorization: Bearer ${filler(20)}`,
    `Cookie: sid=${filler(20)}`,
    `curl -s -u me:${filler(9)} example`,
  ],
  webhook: [`https://hooks.slack.com/services/T0/B0/${filler(24)}`],
  "secret assignment": [
    `DB_PASSWORD=${filler(9)}`,
    `export AWS_SECRET_ACCESS_KEY="${filler(40)}"`,
    `"apiKey": "${filler(12)}"`,
    `password: ${filler(9)}`,
    "password: ZqZqZq$.Zq",
    "password = ZqZqZqZq",
    'passphrase: "ZqZq ZqZq ZqZq"',
    `API_KEY_PROD=${filler(9)}`,
    `secret_key_base: ${filler(40)}`,
    `db_pass = '${filler(9)}'`,
    `MAPS_KEY = "${filler(30)}"`,
    `Endpoint=e;AccountKey=${filler(30)}==;More=m`,
    JSON.stringify(JSON.stringify({ token: filler(12) })),
    `os.environ["API_KEY"] = "${filler(12)}"`,
    `const TOKEN: &str = "${filler(12)}";`,
    `define('DB_PASSWORD', '${filler(9)}');`,
    `login --password ${filler(9)}`,
    `machine example login me password ${filler(9)}`,
    `"auth": "${filler(24)}"`,
    `client-key-data: ${filler(80)}`,
    `- name: DB_PASSWORD\n  value: "${filler(9)}"`,
    `<password>${filler(9)}</password>`,
  ],
  "configured key": [`just ${filler(10)}x`],
};

test("secrets are redacted in text, arguments and output, in every format", async (t) => {
  const box = new Sandbox(t);
  box.write(`${box.agent}/auth.json`, { custom: { type: "api_key", key: `${filler(10)}x` } });
  const story = new Story(box.project);
  for (const secret of Object.values(SECRETS).flat())
    story.talk(`${"pad ".repeat(35)}${secret}`).tool("bash", { command: secret }, `${secret}\n`);
  const session = await box.open(box.save(story));
  for (const format of ["html", "markdown", "jsonl"]) {
    const { path, redactions, redacted } = await session.export({ format });
    assert.equal(box.read(path).match(/.{0,40}Zq7?Zq/i)?.[0], undefined);
    const expected = Object.entries(SECRETS).flatMap(([kind, all]) =>
      all.flatMap(() => ["text", "tool arguments", "tool output"].map((place) => [kind, place])),
    );
    assert.deepEqual(
      [redactions, redacted.map((it) => [it.kind, it.place]), redacted[0].entryId],
      [expected.length, expected, "e1"],
    );
  }
  assert.match(box.read((await session.export({ path: "raw.md", redact: false })).path), /Zq7Z/);
});

test("ordinary code raises no alarm", async (t) => {
  const box = new Sandbox(t);
  const code = [
    "const token = await getToken(); apiKey: process.env.API_KEY, password: string;",
    'API_KEY=$API_KEY TOKEN="${GH_TOKEN}" OPENAI_API_KEY=sk-... SECRET=<your-secret> max_tokens=4096',
    "https://user@example.com:8080/a git@github.com:a/b.git task-management-application-server",
    "self.password = password\npassword = args.password\npassword: SecretStr\nsecret = load(name)\ntoken_type: 'bearer'",
    'docker run -u 1000:1000 --password-stdin; STORAGE_KEY = "user-settings"; password: "Enter your password"',
  ];
  const session = await box.open(box.save(new Story(box.project).talk(...code)));
  assert.deepEqual((await session.export()).redacted, []);
});

test("a secret goes wherever it is repeated, and is found by its key in a call's arguments", async (t) => {
  const box = new Sandbox(t);
  const story = new Story(box.project).talk("Is it still walnut-77x?", "We run postgres as postgres.");
  story.tool("read", { path: ".env" }, "DB_PASS=walnut-77x\nPOSTGRES_PASSWORD=postgres");
  const input = {
    headers: { Authorization: "Bearer first4value" },
    env: [{ name: "API_TOKEN", value: "second4value" }],
    argv: ["login", "--password", "third value"],
    pin: 40414243,
  };
  box.save(story.tool("request", input, "echo: first4\x1b[1mvalue").add("session_info", { name: "walnut-77x" }));
  for (const format of ["html", "markdown", "jsonl"]) {
    const { stdout } = await box.run("export", "-", "--format", format);
    assert.equal(/walnut|first4|second4|third value|40414243/.exec(stdout)?.[0], undefined);
    assert.match(stdout, /We run postgres as postgres/);
  }
});

test("a secret in a map's key or in a tool's details goes too, and an unreadable entry stops the export", async (t) => {
  const box = new Sandbox(t);
  const token = `ghp_${filler(36)}`;
  const story = new Story(box.project).talk("Go").tool("request", { tokens: { [token]: "mine" } }, "Done");
  const file = box.save(story.add("custom", { customType: "x", data: { id: token, [token]: 1 } }));
  const { stdout } = await box.run("export", "-", "--format", "jsonl");
  assert.deepEqual([stdout.match(/redacted: GitHub token/g).length, stdout.includes(token)], [3, false]);
  fs.writeFileSync(file, box.read(file).replace(`"${token}":1`, `"${token}":1e999`));
  const refused = await box.run("export", "-", "--format", "jsonl");
  assert.deepEqual([refused.code, refused.stdout], [1, ""]);
  assert.match(refused.stderr, /cannot be searched for secrets/);
});

/** See the README there for how the cases are stored. */
function casesOf(name) {
  return entriesOf(`${repo}tests/redaction/${name}`).map(({ text, backwards }) => {
    const secret = backwards && [...backwards].reverse().join("");
    return { secret, text: text.replaceAll("¦", "").replaceAll("‹secret›", () => secret) };
  });
}

/** Six characters of it are enough, unless the text around it has them too. */
function leaks({ text, secret }, redacted) {
  const pieces = Array.from({ length: secret.length - 5 }, (_, at) => secret.slice(at, at + 6));
  return pieces.some((piece) => redacted.includes(piece) && !text.replaceAll(secret, "").includes(piece));
}

for (const name of ["tuning.jsonl", "held-out.jsonl"]) {
  test(`under 5% of the secrets in ${name} leak, and under 5% of its harmless lines change`, async (t) => {
    const box = new Sandbox(t);
    for (const [kind, cases] of Map.groupBy(casesOf(name), ({ secret }) => (secret ? "leaks" : "false alarms"))) {
      const file = box.save(new Story(box.project).talk(...cases.map(({ text }) => text)));
      const [, ...entries] = entriesOf((await box.json("export", `${kind}.jsonl`, "--session", file)).path);
      const isWrong = (it, redacted) => (it.secret ? leaks(it, redacted) : redacted !== it.text);
      const wrong = cases.filter((it, at) => isWrong(it, textOf(entries[at].message)));
      t.diagnostic(`${kind}: ${wrong.length} of ${cases.length}`);
      assert(cases.length >= 150 && wrong.length < cases.length * 0.05, JSON.stringify(wrong));
    }
  });
}

for (const name of ["calls-tuning.jsonl", "calls-held-out.jsonl"]) {
  test(`under 3% of the secrets in ${name} leak`, async (t) => {
    const box = new Sandbox(t);
    const counts = { secrets: 0, leaks: 0, harmless: 0, changed: 0 };
    const cases = entriesOf(`${repo}tests/redaction/${name}`).map(({ backwards = [], ...call }) => {
      const secrets = backwards.map((it) => [...it].reverse().join(""));
      const fill = (text) => text.replaceAll("¦", "").replaceAll(/‹(\d+)›/g, (_, at) => secrets[at]);
      return { secrets, ...JSON.parse(JSON.stringify(call), (_, it) => (typeof it === "string" ? fill(it) : it)) };
    });
    const strings = (value) => (typeof value === "object" ? Object.values(value ?? {}).flatMap(strings) : [value]);
    const story = cases.reduce((story, it) => story.tool(it.tool, it.arguments, it.output), new Story(box.project));
    const [, ...entries] = entriesOf((await box.json("export", "out.jsonl", "--session", box.save(story))).path);
    for (const [at, it] of cases.entries()) {
      const text = strings([it.arguments, it.output]).join("\n");
      const [asked, answered] = [entries[2 * at].message, entries[2 * at + 1].message];
      const redacted = strings([asked.content[0].arguments, textOf(answered)]).join("\n");
      counts.secrets += it.secrets.length;
      counts.leaks += it.secrets.filter((secret) => leaks({ text, secret }, redacted)).length;
      counts.harmless += !it.secrets.length;
      counts.changed += !it.secrets.length && redacted !== text;
    }
    t.diagnostic(JSON.stringify(counts));
    assert(counts.secrets > 200 && counts.leaks < counts.secrets * 0.03 && counts.changed < counts.harmless / 4);
  });
}

const exported = async (box) => (await box.run("export", "-", "--format", "jsonl")).stdout;

test("where a value came from makes it a secret, however it looks", async (t) => {
  const box = new Sandbox(t);
  box.write("api/.env.local", "\uFEFFMAIL_PASSWORD=quiet_meadow\r\nSTAGE=development\r\n");
  const env =
    "MYSQL_ROOT_PASSWORD=velvet_harbor\nADMIN_PASSWORD=Zq7&mK2=vB9xLp4w\nDB=mysql://app:left/right@db/x\nPORT=8080";
  const story = new Story(box.project).talk("In development I use quiet_meadow or velvet_harbor.");
  story.tool("read", { path: ".env" }, env).tool("read", { path: "config/master.key" }, "just some words\n");
  story.tool("read", { path: "config/other.key" }, "No such file", { isError: true });
  story.tool("bash", { command: "printenv DB_PASSWORD" }, "sunflower\n");
  story.tool("bash", { command: "git diff" }, "+++ b/app.yml\n@@ -1 +1 @@\n-  token: oldstone\n+  token: newstone\n");
  story.tool("bash", { command: "grep -rn secret ." }, "./a.ini:3:secret = pebbles\n./a.py:9:secret = other_name\n");
  story.tool("edit", { path: "db.yml", edits: [{ oldText: "flintstone", newText: "sandstone" }] }, "No", {
    isError: true,
  });
  const patch = "--- a.key\n+++ a.key\n@@ -1 +1 @@\n-grindstone\n+limestone\n";
  story.tool("write", { path: "a.key", content: "limestone" }, "Wrote it", { details: { patch } });
  story.tool("bash", { command: "cat -n app.toml" }, "     1\tpassword = root\n");
  story.message({ role: "bashExecution", command: "echo $API_TOKEN", output: "marigold", exitCode: 0, timestamp: 1 });
  box.save(story);
  const out = await exported(box);
  assert.deepEqual(
    out.match(/velvet|mK2|vB9x|left|right|some words|meadow|sunflower|stone|pebbles|= root|marigold/g),
    null,
  );
  for (const harmless of ["In development", "PORT=8080", "No such file", "other_name", "Wrote it", "a.key\\n@@ -1 +1"])
    assert(out.includes(harmless), harmless);
});

test("in code only a literal is a secret, and a guess is not spread", async (t) => {
  const box = new Sandbox(t);
  const code = ["str(pat, 'ISO-8859-1')", "new Neo4jDriver(url, auth)", "--- PASS: TestUserReturns404 (0.00s)"];
  const story = new Story(box.project).talk(...code, "For the login, try Maple2031.", "We met at Maple2031.");
  story.tool("read", { path: "a.py" }, [...code, "password = some_other_name", "password = 'amber_coast'"].join("\n"));
  box.save(story.tool("bash", { command: "go test" }, code.join("\n")));
  assert.equal((await box.json("export")).redactions, 2);
  assert.match(await exported(box), /try \[redacted.*met at Maple2031.*some_other_name.*'\[redacted/s);
});

test("the list is masked, and what the user keeps or adds is remembered without the value", async (t) => {
  const box = new Sandbox(t);
  const story = new Story(box.project).talk("The code name is Blue Heron.");
  const session = await box.open(
    box.save(story.tool("read", { path: ".env" }, "A_PASS=velvet_harbor B\nB_PASS=amber_coast")),
  );
  const answers = ["Keep a Value…", "B_PASS=am", "Add a Value…", "Close"];
  const choose = (start, actions) => actions.find(({ title }) => title.startsWith(start));
  session.client.handlers["window/showMessageRequest"] = ({ actions }) => choose(answers.shift(), actions);
  session.client.handlers["pi/input"] = () => "Blue Heron";
  const { values } = await session.secrets({ ask: true });
  const listed = ["The code name is Bl••••  in text", "A_PASS=vel••••  in .env", "B_PASS=am••••  in .env (KEPT)"];
  assert.deepEqual(
    values.map((it) => it.text),
    listed,
  );
  assert.doesNotMatch(JSON.stringify(session.client.asked), /velvet|amber|Heron/);
  assert.deepEqual((await exported(box)).match(/velvet|amber_coast|Heron/g), ["amber_coast"]);
  const folder = `${box.home}/.local/share/pitree/secrets`;
  assert.doesNotMatch(box.read(`${folder}/${fs.readdirSync(folder)[0]}`), /amber|Heron/);

  await box.run("secrets", "--keep", values[2].id);
  await box.exec("sh", ["-c", `echo code name | "${binary}" secrets --add`]);
  assert.doesNotMatch(await exported(box), /amber|code name/);
  assert.match((await box.run("secrets", "--keep", "nope")).stderr, /No value in the list/);
});
