// Pi's files as newer versions of it, and its users, write them.
import assert from "node:assert/strict";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { Sandbox } from "./support/sandbox.js";
import { assistant, call, result, Story } from "./support/stories.js";

async function setUp(t, prepare) {
  const box = new Sandbox(t);
  const model = await box.model();
  const story = await prepare?.(box);
  const session = await box.open(story && box.save(story));
  return { box, model, session, notices: () => JSON.stringify(session.client.notices()) };
}

test("a newer catalog of Pi's is used, an older one is not, and an unknown model is named", async (t) => {
  const { box, model, session, notices } = await setUp(t);
  const { baseUrl } = JSON.parse(box.read(`${box.agent}/models.json`)).providers.mock;
  box.write(`${box.agent}/models.json`, { providers: { groq: { baseUrl, apiKey: "key" } } });
  const models = [
    { id: "fresh", type: "classifier", maxTokens: 1 },
    { id: "fresh", type: "chat", api: "openai-completions", contextWindow: 500_000, maxTokens: 4321 },
  ];
  const store = (lastModified) => box.write(`${box.agent}/models-store.json`, { groq: { models, lastModified } });
  store(Date.parse("2100-01-01"));
  await session.setModel({ provider: "groq", modelId: "fresh" });
  await session.prompt({ text: "one" });
  assert.deepEqual([/4321/.test(JSON.stringify(model.requests[0].body)), /not know/.test(notices())], [true, false]);
  store(1);
  await session.prompt({ text: "two" });
  assert.match(notices(), /does not know groq\/fresh.*16384 tokens/);
});

test("a classifier shadows no chat model, and a whole number may have a point", async (t) => {
  const { box, model, session } = await setUp(t);
  const file = JSON.parse(box.read(`${box.agent}/models.json`));
  file.providers.mock.models.unshift(
    { id: "small", type: "classifier", api: "none" },
    { id: "sorter", type: "classifier" },
  );
  box.write(`${box.agent}/models.json`, file);
  box.write(
    `${box.agent}/settings.json`,
    box.read(`${box.agent}/settings.json`).replace("{", '{"compaction":{"reserveTokens":16384.0},'),
  );
  await session.prompt({ text: "go" });
  assert.equal(model.requests.length, 1);
  assert.doesNotMatch(JSON.stringify(await session.models()), /sorter/);
});

test("a model gets its own call's id back, and a full window leads to a compaction", async (t) => {
  const id = "functions.bash:0";
  const { box, model, session } = await setUp(t, (box) =>
    new Story(box.project)
      .talk("old ".repeat(900))
      .message(assistant([call(id, "bash", {})]), result(id, "bash", "ok"))
      .talk("more", "fine"),
  );
  box.settings({ compaction: { keepRecentTokens: 10 } });
  model.reply({ text: "cut", stop: "model_context_window_exceeded" }, "A summary.");
  await session.prompt({ text: "go" });
  assert.equal(model.requests[0].body.messages.find((it) => it.role === "tool").tool_call_id, id);
  assert.match(model.sent(), /A summary/);
});

test("instructions go once and never as garbage, and a skill loads or says why not", async (t) => {
  const box = new Sandbox(t);
  const model = await box.model();
  box.write("AGENTS.md", "Use tabs.");
  await box.git("init -q", "add .", "commit -qm start", "worktree add -q trees/one");
  box.write(`${box.agent}/AGENTS.md`, Buffer.from("\uFEFFWide text", "utf16le"));
  box.write(`${box.agent}/skills/release/SKILL.md`, "---\ndescription: Use for releases: tags and notes\n---\nTag it.");
  box.write(`${box.agent}/skills/bad/SKILL.md`, "---\nname: [\n---\nNever.");
  const session = await (await box.serve({ roots: [`${box.project}/trees/one`] })).start();
  await session.submit({ text: "/skill:release" });
  assert.deepEqual(model.sent().match(/Use tabs|Tag it|tags and notes|\\u0000/g), [
    "Use tabs",
    "tags and notes",
    "Tag it",
  ]);
  assert.match(JSON.stringify(session.client.notices()), /AGENTS.md.*UTF-8/);
  await assert.rejects(session.submit({ text: "/skill:bad" }), { message: /no skill "bad".*bad\/SKILL.md/ });
});

test("names are found in either normal form, and between words of scripts without spaces", async (t) => {
  const { box, model, session } = await setUp(t);
  box.write("café/résumé.txt".normalize("NFD"), "decomposed");
  box.write("app.py", "attached = 1");
  for (const text of ["看看 @app.py，哪里错了？", "看看@app.py哪里错了"])
    assert.equal((await session.attached({ text })).items.length, 1, text);
  model.reply({ calls: [["read", { path: "café/résumé.txt" }]] });
  await session.prompt({ text: "read it" });
  assert.match(model.sent(), /decomposed/);
});

test("what a script has edited shows in its turn's row and in blame", async (t) => {
  const content = "const written = byTheScript(1);\n";
  const nested = (path, status) => ({ id: path, name: "write", arguments: { path, content }, status });
  const nestedCalls = { calls: [nested("a.js", "ok"), nested("b.js", "error")], complete: true };
  const { box, session } = await setUp(t, (box) =>
    new Story(box.project).talk("Script it").tool("codemode", { code: "…" }, "Threw", { nestedCalls, isError: true }),
  );
  assert.match((await box.run("tree", "--turns")).stdout, /1 file \+1 -0 Script it/);
  const blamed = async (name) =>
    (await session.client.request("pi/blame", { uri: pathToFileURL(box.write(name, content)).href })).ranges.length;
  assert.deepEqual([await blamed("a.js"), await blamed("b.js")], [1, 0]);
});
