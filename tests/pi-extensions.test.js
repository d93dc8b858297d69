// With Pi installed, what the user has set up in it counts, and its tools work in the editor's buffers.
import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";
import { textOf } from "./support/client.js";
import { results, streamed } from "./support/engine.js";
import { Model } from "./support/model.js";
import { bash, edit, Project, write } from "./support/project.js";
import { repo, until } from "./support/sandbox.js";
import { entriesOf, PIXEL } from "./support/stories.js";

const EXAMPLES = `${repo}node_modules/@earendil-works/pi-coding-agent/examples/extensions`;
const example = (name) => fs.readFileSync(`${EXAMPLES}/${name}`, "utf8");
const extension = (body) => `export default function (pi) { ${body} }`;
const read = (path) => ["read", { path }];

async function open(t, source, files = {}, options) {
  const project = await Project.open(t, "auto", files, options);
  if (source) project.box.write(`${project.box.agent}/extensions/mine.ts`, source);
  return project;
}

test("an extension that protects a file protects it, open or not", async (t) => {
  const project = await open(t, example("protected-paths.ts"), { ".env": "KEY=1\n" });
  await project.turn("go", write(".env", "gone"));
  const editor = project.editor({ ".env": "KEY=1\n" });
  await project.turn("again", edit(".env", "1", "2"));
  assert.deepEqual([project.files(), editor.edits], [{ ".env": "KEY=1\n" }, 0]);
  for (const result of results(project.session)) assert.match(textOf(result), /protected/);
});

test("an extension's gateway gets the request, a template is expanded, and its model's limits hold", async (t) => {
  const gateway = await Model.start();
  t.after(() => gateway.close());
  const models = `[{ id: "own", name: "Own", reasoning: false, input: ["text"], contextWindow: 54321, maxTokens: 999,
    cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 } }]`;
  const { box, model, session } = await open(
    t,
    extension(`pi.registerProvider("mock", { baseUrl: "${gateway.url}/v1" });
      pi.registerProvider("firm", { baseUrl: "${gateway.url}/v1", apiKey: "k", api: "openai-completions", models: ${models} });`),
  );
  box.write(`${box.agent}/prompts/audit.md`, "Audit $1 with care.");
  await session.say("/audit a.py");
  assert.match(gateway.sent(), /Audit a.py with care/);
  await session.setModel({ provider: "firm", modelId: "own" });
  await session.say("go");
  assert.deepEqual(
    [model.requests, gateway.requests[1].body.max_completion_tokens, (await session.info()).stats.context.window],
    [[], 999, 54321],
  );
});

test("a virtual model stays chosen, on each branch and after a restart", async (t) => {
  const project = await open(
    t,
    extension(`pi.registerVirtualModel({ provider: "router", id: "auto", name: "Auto", route: (request, { modelRegistry }) => ({
      model: modelRegistry.find("mock", JSON.stringify(request.messages.at(-1)).includes("hard") ? "other" : "small"),
      thinkingLevel: "off" }) });`),
  );
  const virtual = { provider: "router", modelId: "auto" };
  await project.session.setModel(virtual);
  const { leafId } = await project.session.say("easy");
  await project.session.say("hard");
  const session = await project.restart();
  await session.say("hard too", { leafId });
  await session.say("easy again");
  assert.deepEqual(
    project.model.requests.map((it) => it.body.model),
    ["small", "other", "other", "small"],
  );
  const changes = entriesOf(session.path).filter((it) => it.type === "model_change");
  assert.deepEqual([changes.at(-1).modelId, (await session.info()).model], ["auto", virtual]);
});

describe("an extension's life", () => {
  const LOG = `import fs from "node:fs"; const log = (it) => fs.appendFileSync(process.env.HOME + "/log", it + " ");`;
  const EVENTS = `for (const name of ["session_start", "session_shutdown", "session_tree"]) pi.on(name, () => log(name));`;

  test("it keeps its state through prompts, notes, moves and another engine's turn", async (t) => {
    const count = `let n = 0; pi.on("before_agent_start", (it) => ({ systemPrompt: it.systemPrompt + " Turn " + ++n }));`;
    const { box, model, session } = await open(t, LOG + extension(EVENTS + count));
    const { leafId, promptId } = await session.say("one");
    await session.say("two");
    assert.equal(box.read(`${box.home}/log`), "session_start ");
    await session.label({ entryId: promptId, label: "mark" });
    await session.say("beside two", { leafId });
    await (await box.open(session.path, { options: { engine: "builtin" } })).say("built in");
    await session.editContext({ entryId: promptId, replacement: "edited" });
    await session.say("last");
    assert.match(model.sent(), /Turn 4.*"edited".*beside two.*built in.*"last"/);
    assert.doesNotMatch(model.sent(), /"two"/);
    assert.equal(box.read(`${box.home}/log`), "session_start session_tree session_tree ");
  });

  test("Pi's plan mode gives the tools back when it is left", async (t) => {
    const { box, model, session } = await open(t);
    fs.cpSync(`${EXAMPLES}/plan-mode`, `${box.agent}/extensions/plan-mode`, { recursive: true });
    for (const text of ["hi", "/plan", "plan", "/plan", "do"]) {
      await session.say(text);
      await session.name({ name: `After ${text}` });
    }
    assert.deepEqual(
      model.requests.map(({ body }) => body.tools.some((it) => it.function.name === "write")),
      [true, false, true],
    );
  });

  test("its notes between runs neither move the user nor bring a deleted session back", async (t) => {
    const { box, session } = await open(
      t,
      LOG +
        extension(`pi.on("session_shutdown", () => pi.appendEntry("bye", {}));
        const timer = setInterval(() => fs.existsSync("now") && (fs.rmSync("now"), pi.setSessionName("Titled")), 20);
        timer.unref();
        pi.on("session_tree", () => log("moved"));`),
    );
    const { leafId } = await session.say("one");
    await session.say("two");
    await session.navigate({ entryId: leafId });
    box.write("now", "");
    await until(async () => (await session.info()).name === "Titled");
    await session.say("three");
    assert.equal(box.read(`${box.home}/log`), "moved ");
    await box.run("--engine", "builtin", "-c", "-p", "four");
    await session.close();
    await until(() => entriesOf(session.path).at(-1).customType === "bye");
    const again = await session.client.resume(session.path);
    assert.deepEqual(await again.texts(), ["one", "Done.", "three", "Done.", "four", "Done."]);
    await again.say("five");
    await session.client.request("pi/delete", { paths: [session.path], permanent: true });
    await session.client.end();
    assert(!fs.existsSync(session.path));
  });

  test("it cannot refuse a move that the user has made, and is not shut down if it never ran", async (t) => {
    const { box, session } = await open(
      t,
      LOG + extension(`${EVENTS} pi.on("session_before_tree", () => ({ cancel: true }));`),
    );
    const unused = await session.client.start();
    await unused.saveDraft({ id: "a", text: "never sent" });
    await until(() => fs.existsSync(`${box.home}/log`));
    await unused.close();
    const { leafId } = await session.say("one");
    await session.say("two");
    await session.say("beside two", { leafId });
    assert.deepEqual(await session.texts(), ["one", "Done.", "beside two", "Done."]);
    assert.equal(box.read(`${box.home}/log`), "session_start session_start ");
  });

  test("a changed one is loaded anew, and a broken one stops the prompt", async (t) => {
    const version = (name) => extension(`pi.on("before_agent_start", () => ({ systemPrompt: "${name}" }));`);
    const { box, model, session } = await open(t, version("first"));
    await session.say("go");
    box.write(`${box.agent}/extensions/mine.ts`, version("the second"));
    await session.say("go");
    assert.match(model.sent(), /the second/);
    box.settings({ extensions: [box.write(`${box.home}/listed.ts`, extension(""))] });
    await session.say("go");
    box.write(`${box.home}/listed.ts`, "export default function (");
    await assert.rejects(session.say("go"), { kind: "engine", message: /listed.ts/ });
    assert.equal(model.requests.length, 3);
  });

  test("one that makes Pi quit is no failure", async (t) => {
    const { session } = await open(t, example("shutdown-command.ts"));
    for (const text of ["go", "/quit", "again"]) assert.equal((await session.say(text)).stopReason, "stop");
    assert.deepEqual(await session.texts(), ["go", "Done.", "again", "Done."]);
  });

  test("one that ends Pi before the prompt is taken is a failure", async (t) => {
    const { session } = await open(t, extension(`pi.on("input", () => process.exit(0));`));
    await assert.rejects(session.say("go"), { kind: "engine", message: /ended unexpectedly/ });
  });

  test("it cannot work in another session, or while nothing runs", async (t) => {
    const { box, model, session } = await open(
      t,
      LOG +
        extension(`pi.registerCommand("fresh", { handler: (_, it) => it.newSession({ withSession: (it) => it.sendUserMessage("x") }) });
        pi.registerCommand("later", { handler: async () => void setTimeout(() => pi.sendUserMessage("unasked"), 500) });
        pi.on("agent_settled", () => log("settled"));`),
    );
    for (const text of ["go", "/fresh", "/later"]) await session.say(text);
    await until(() => box.read(`${box.home}/log`) === "settled settled ");
    assert.deepEqual([(await session.say("again")).stopReason, model.requests.length], ["stop", 2]);
    assert.match(session.client.notices().join(), /cannot change the session.*while nothing ran/);
  });
});

describe("a turn that an extension starts", () => {
  const SLOW_INPUT = `pi.on("input", () => new Promise((resolve) => setTimeout(resolve, 300)));`;
  const command = (work) => `pi.registerCommand("ask", { handler: async (text) => { ${work} } });`;
  const sources = {
    "by a message": example("send-user-message.ts"),
    "by a message that another handler holds up": extension(SLOW_INPUT + command("pi.sendUserMessage(text)")),
    "by a custom message": extension(
      command(`pi.sendMessage({ customType: "x", content: text, display: true }, { triggerTurn: true })`),
    ),
  };
  for (const [how, source] of Object.entries(sources)) {
    test(`${how} is followed to its end, with its checkpoints`, async (t) => {
      const { box, model, session } = await open(t, source, { "a.txt": "one\n" });
      await session.say("first");
      model.reply({ calls: [write("a.txt", "two\n")] }, "Written.");
      const { leafId, stopReason } = await session.say("/ask change it");
      assert.deepEqual([stopReason, streamed(session.client)], ["stop", "Done.Written."]);
      assert.equal((await session.texts({ leafId })).at(-1), "Written.");
      await session.review({ undo: true });
      assert.equal(box.read("a.txt"), "one\n");
    });
  }

  test("after another has settled is followed too, and can be stopped", async (t) => {
    const again = `let sent; pi.on("agent_settled", () => { if (!sent) pi.sendUserMessage((sent = "and more")); });`;
    const { model, session } = await open(t, extension(again));
    model.reply("First.");
    model.hold({ text: "Second" });
    const running = session.say("go");
    await until(() => streamed(session.client) === "First.Second");
    await session.stop();
    assert.deepEqual(
      [(await running).stopReason, await session.texts()],
      ["aborted", ["go", "First.", "and more", "Second"]],
    );
  });

  test("is not waited for when there is none", async (t) => {
    const { model, session } = await open(t, example("send-user-message.ts"));
    assert.equal((await session.say("/ask")).stopReason, "stop");
    assert.deepEqual([session.client.notices(), model.requests], [["Usage: /ask <message>"], []]);
  });
});

describe("buffers", () => {
  test("an unsaved one is read and edited unasked, stays unsaved, and the edit can be undone", async (t) => {
    const project = await open(t, undefined, { "a.txt": "one\n-\ntwo\n" });
    const editor = project.editor({ "a.txt": "one\n-\ntwo\n" });
    editor.type("a.txt", "typed\n-\ntwo\n");
    await project.turn("go", write("a.txt", "blind"), read("a.txt"), edit("a.txt", "two", "2"));
    const [blind, seen, changed] = results(project.session).map(textOf);
    assert.match(blind, /changes that you have not seen/);
    assert.match(changed, /a.txt is changed in the editor, but not saved/);
    assert.deepEqual(
      [seen, editor.texts["a.txt"], project.box.read("a.txt")],
      ["typed\n-\ntwo\n", "typed\n-\n2\n", "one\n-\ntwo\n"],
    );
    await project.session.review({ undo: true });
    assert.equal(editor.texts["a.txt"], "typed\n-\ntwo\n");
    assert(!project.session.client.asked.some((it) => it.method === "window/showMessageRequest"));
  });

  test("a clean one is saved as the user would, with its line ends, before the next command", async (t) => {
    const project = await open(t, undefined, { "a.txt": "one\r\ntwo\r\n", "b.txt": "b\r\n" });
    const editor = project.editor({ "a.txt": "one\r\ntwo\r\n", "b.txt": "b\r\n" });
    editor.format = (text) => text.toUpperCase();
    await project.turn("go", [edit("a.txt", "one", "x\ny"), write("b.txt", "c\n")], bash("cat a.txt b.txt"));
    assert.deepEqual(editor.texts, { "a.txt": "X\r\nY\r\nTWO\r\n", "b.txt": "C\r\n" });
    assert.match(textOf(results(project.session).at(-1)), /X\s+Y\s+TWO\s+C/);
  });

  test("what the user types while an edit is on its way is kept", async (t) => {
    const project = await open(t, undefined, { "a.txt": "one\ntwo\n" });
    const editor = project.editor({ "a.txt": "one\ntwo\n" });
    const { handlers } = project.session.client;
    const apply = handlers["workspace/applyEdit"];
    handlers["workspace/applyEdit"] = () => {
      handlers["workspace/applyEdit"] = apply;
      editor.type("a.txt", "typed one\ntwo\n");
      return { applied: false };
    };
    await project.turn("go", edit("a.txt", "two", "2"));
    assert.equal(editor.texts["a.txt"], "typed one\n2\n");
  });

  test("one outside the project asks before it is changed", async (t) => {
    const project = await open(t, undefined, { "../out.txt": "out\n" }, { approvals: true });
    const editor = project.editor({ "../out.txt": "out\n" });
    await project.turn("go", edit("../out.txt", "out", "in"));
    assert.match(project.session.client.asked[0].params.message, /outside the project/);
    assert.equal(editor.edits, 0);
  });

  test("the model is given the tools and the prompt that terminal Pi gives it, and images still work", async (t) => {
    const { box, model, session } = await open(t, undefined, { "dot.png": Buffer.from(PIXEL, "base64") });
    box.settings({ defaultTools: ["read", "grep", "edit"] });
    await box.exec("pi", ["--no-session", "-p", "go"]);
    model.reply({ calls: [read("dot.png")] });
    await session.say("go");
    const [theirs, ours] = model.requests.map(({ body }) => [body.tools, body.messages[0]]);
    assert.deepEqual(ours, theirs);
    assert.match(model.sent(), /data:image\/png/);
  });

  test("a user's own tool stays in place, and then unsaved changes are mentioned first", async (t) => {
    const tool = `{ name: "edit", label: "edit", description: "Mine", parameters: { type: "object", properties: {} },
      execute: async () => ({ content: [{ type: "text", text: "my edit" }], details: {} }) }`;
    const project = await open(t, extension(`pi.on("session_start", () => pi.registerTool(${tool}));`), { a: "disk" });
    const { box, model, session } = project;
    project.editor({ a: "typed" });
    await assert.rejects(session.say("go"), { kind: "cancelled" });
    assert.match(session.client.asked[0].params.message, /provides edit .*unsaved changes: a/);
    assert.deepEqual([model.requests, await session.texts()], [[], []]);
    session.client.choose("Save and run");
    await project.turn("go", edit("a", "typed", "x"));
    assert.deepEqual([textOf(results(session)[0]), box.read("a")], ["my edit", "typed"]);
  });
});
