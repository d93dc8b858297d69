import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { textOf } from "./support/client.js";
import { contextIn, openCopy } from "./support/pi.js";
import { Sandbox, until } from "./support/sandbox.js";
import { assistant, entriesOf, line, six, SIX, Story, user } from "./support/stories.js";

const shown = async (session, params) => (await session.rows(params)).map((row) => row.text);

test("no file exists before the first message, and then it is private and where Pi looks", async (t) => {
  const box = new Sandbox(t);
  await box.model();
  const client = await box.serve();
  const [session, ephemeral] = [await client.start({ name: "Named" }), await client.start({ ephemeral: true })];
  await ephemeral.say("unsaved");
  assert.deepEqual(
    [ephemeral.path, fs.existsSync(box.folder), await ephemeral.texts()],
    [undefined, false, ["unsaved", "Done."]],
  );
  await session.say("line\u2028separator");
  assert.match(session.path, new RegExp(`^${box.folder}/[\\dT-]+Z_${session.opened.id}.jsonl$`));
  assert.deepEqual(
    [session.path, box.folder].map((path) => fs.statSync(path).mode & 0o777),
    [0o600, 0o700],
  );
  assert(box.read(session.path).includes("line\\u2028separator"));
  assert.equal(openCopy(box, session.path).getSessionName(), "Named");
});

test("selecting moves with a marker, and a prompt comes back as text", async (t) => {
  const box = new Sandbox(t);
  const session = await box.open(box.save(six(box.project)));
  assert.deepEqual(await session.navigate({ entryId: "e3" }), { leafId: "e2", editorText: "three" });
  const marker = entriesOf(session.path).at(-1);
  assert.deepEqual([marker.type, marker.customType, marker.parentId], ["custom", "pitree.position", "e2"]);
  for (const entryId of ["e2", "e3", marker.id]) await session.navigate({ entryId });
  assert.equal(entriesOf(session.path).length, 8, "a move to where we are writes nothing");
  assert.deepEqual((await session.rows()).map((row) => row.marker).join(""), "●◆○○○○");
  await session.label({ entryId: "e1", label: "start" });
  assert.equal(entriesOf(session.path).at(-1).parentId, "e2");
  assert.deepEqual(await session.navigate({ entryId: "e1" }), { editorText: "one" });
  assert.deepEqual([entriesOf(session.path).at(-1).parentId, contextIn(box, session.path).messages], [null, []]);
});

test("a reply's row leaves out bold marks and code fences", async (t) => {
  const box = new Sandbox(t);
  const session = await box.open(
    box.save(new Story(box.project).talk("How?", "**Use** `f`:\n```js\nf();\n```\nDone.")),
  );
  assert.deepEqual(await shown(session), ["How?", "Use `f`: f(); Done."]);
});

test("filters, queries, folds and pages", async (t) => {
  const box = new Sandbox(t);
  const story = new Story(box.project).add("model_change", { provider: "mock", modelId: "small" }).talk("Fix it");
  story.tool("edit", { path: "src/a.rs", newText: "hidden Argument" }, "no such text", { isError: true });
  story
    .talk(`${"padding ".repeat(50)}deep Ünïcode`)
    .message(assistant([], { stopReason: "error", errorMessage: "Overloaded" }));
  const session = await box.open(box.save(story.add("label", { targetId: "e2", label: "start" })));
  const ids = async (params) => (await session.rows(params)).map((row) => row.id).join(" ");
  const filters = {
    default: "e2 e4 e5 e6",
    "no-tools": "e2 e5 e6",
    "user-only": "e2 e5",
    "labeled-only": "e2",
    all: "e1 e2 e3 e4 e5 e6 e7",
  };
  for (const [filter, expected] of Object.entries(filters)) assert.equal(await ids({ filter }), expected);
  const [first, tool, , failed] = await session.rows();
  assert.deepEqual([first.label, first.labelTime], ["start", story.entries[7].timestamp]);
  assert.deepEqual(
    [tool.text, tool.status, failed.text, failed.status, failed.current],
    ["edit src/a.rs", "failed", "Overloaded", "failed", true],
  );
  const queries = {
    "üNÏCODE padding": "e5",
    overloaded: "e6",
    "START fix": "e2",
    "such a.rs": "e4",
    "fix deep": "",
    "re:^no s.ch": "e4",
  };
  for (const [query, expected] of Object.entries(queries)) assert.equal(await ids({ query }), expected, query);
  assert.equal(await ids({ query: "argument", filter: "all" }), "e3 e4");
  assert.equal(await ids({ query: "argument" }), "e4", "a hidden call is found at its result");
  assert.deepEqual(
    [await ids({ folded: ["e4"] }), await ids({ offset: 1, limit: 2 }), await ids({ around: "", limit: 2 })],
    ["e2 e4", "e4 e5", "e5 e6"],
  );
  box.settings({ treeFilterMode: "user-only" });
  assert.equal(await ids(), "e2 e5");
  assert.deepEqual((await session.entry({ entryId: "e4" })).entry, story.entries[4]);
});

test("the transcript keeps what a compaction hides from the model", async (t) => {
  const box = new Sandbox(t);
  const session = await box.open(box.example());
  const { entries, total } = await session.transcript();
  assert.deepEqual(
    [entries[0].markdown, entries[0].context],
    ["## You\n\nClients are flooding the API. What are our options?", "summarized"],
  );
  const edit = entries.flatMap((it) => it.parts).findLast((part) => part.title === "edit app.py");
  assert.match(edit.markdown, /^```diff\n- +return 429, \{\}\n\+ +return 429, \{"Retry/);
  assert.equal(edit.path, `${box.project}/app.py`);
  assert.deepEqual((await session.transcript({ offset: -2 })).entries, entries.slice(total - 2));
});

test("fork and clone keep labels, boundaries and unknown fields", async (t) => {
  const box = new Sandbox(t);
  const story = new Story(box.project)
    .talk("one", "two")
    .add("custom", { customType: "pitree.position" })
    .talk("three", "four");
  story
    .add("compaction", { summary: "sum", firstKeptEntryId: "e3", tokensBefore: 1, future: { x: 1 } })
    .add("novel", { y: 2 })
    .talk("five", "six");
  story
    .at("e2")
    .talk("aside")
    .add("label", { targetId: "e4", label: "kept" })
    .add("label", { targetId: "e10", label: "elsewhere" });
  const session = await box.open(box.save(story));
  await session.navigate({ entryId: "e9" });
  const [fork, clone] = [await session.fork({ entryId: "e8" }), await session.clone()];
  const tree = await box.json("info", "--fork", session.opened.id);
  assert.equal(fork.editorText, "five");
  for (const [copy, rest, labels] of [
    [fork, [], 1],
    [clone, ["five", "six"], 1],
    [tree, ["five", "six"], 2],
  ]) {
    const pi = openCopy(box, copy.path);
    assert.deepEqual(pi.buildSessionContext().messages.map(textOf), ["sum", "three", "four", ...rest]);
    assert.deepEqual(
      [pi.getHeader().parentSession, pi.getLabel("e4"), pi.getEntry("e6").future, pi.getEntry("e7").y],
      [session.path, "kept", { x: 1 }, 2],
    );
    assert.equal(pi.getEntries().filter((it) => it.type === "label").length, labels);
  }
  const empty = await session.fork({ entryId: "e1" });
  assert.deepEqual([empty.editorText, fs.existsSync(empty.path)], ["one", false]);
});

test("storage follows the flag, the variable, the project's setting, then the user's", async (t) => {
  const box = new Sandbox(t);
  const folder = async (...args) => (await box.open(undefined, { args })).path.replace(/\/[^/]*$/, "");
  box.settings({ sessionDir: "~/mine" });
  assert.equal(await folder(), `${box.home}/mine`);
  box.write(".pi/settings.json", '\ufeff{"sessionDir": "local"}\r\n');
  assert.equal(await folder(), `${box.project}/local`);
  box.env.PI_CODING_AGENT_SESSION_DIR = `${box.dir}/variable`;
  assert.deepEqual(
    [await folder(), await folder("--session-dir", `${box.dir}/flag`)],
    [`${box.dir}/variable`, `${box.dir}/flag`],
  );
});

test("the flags select for the server too", async (t) => {
  const box = new Sandbox(t);
  const [old, recent] = [
    new Story(box.project, { id: "abc-1" }).talk("old"),
    new Story(box.project, { id: "abc-2" }).talk("recent"),
  ];
  fs.utimesSync(box.save(old), 1, 1);
  box.save(recent);
  const selected = async (...args) => {
    const client = await box.serve({ args });
    client.handlers["window/showMessageRequest"] = ({ actions }) => actions[1];
    return client.request("pi/resume");
  };
  assert.deepEqual(
    [(await selected("-c")).id, (await selected("-r")).id, (await selected("--no-session")).path],
    ["abc-2", "abc-1", undefined],
  );
  assert.equal((await selected("--session", "abc-1", "-n", "Named")).name, "Named");
  const error = await selected("--session", "abc").catch((error) => error);
  assert.deepEqual([error.kind, error.data.candidates.map((it) => it.id)], ["ambiguous", ["abc-1", "abc-2"]]);
});

test("roots come and go, and each has its own sessions even where folder names collide", async (t) => {
  const box = new Sandbox(t);
  await box.model();
  const [dashed, nested] = [box.mkdir(`${box.dir}/a/b-c`), box.mkdir(`${box.dir}/a/b/c`)];
  [dashed, nested].forEach((root) => box.save(new Story(root).talk(root)));
  fs.symlinkSync(nested, `${box.dir}/link`);
  const client = await box.serve({ roots: [dashed] });
  const listed = async (params) => (await client.request("pi/list", params)).sessions.map((it) => it.firstMessage);
  const link = { uri: `file://${box.dir}/link`, name: "link" };
  await assert.rejects(listed({ root: link.uri }), { kind: "notFound" });
  client.notify("workspace/didChangeWorkspaceFolders", { event: { added: [link], removed: [] } });
  assert.deepEqual(
    [await listed(), await listed({ root: link.uri }), await listed({ all: true })],
    [[dashed], [nested], [nested, dashed]],
  );
  assert.equal((await client.request("pi/search", { query: box.dir })).hits.length, 1);
  const session = client.bind(await client.request("pi/resume", { root: link.uri }));
  assert.equal((await session.say("runs here")).stopReason, "stop");
  client.notify("workspace/didChangeWorkspaceFolders", { event: { added: [], removed: [link] } });
  await assert.rejects(session.say("no longer"), { kind: "wrongFolder", message: /not open here. Fork it here/ });
  const here = client.bind(await session.forkTree());
  assert.deepEqual([here.opened.cwd, (await here.say("again")).stopReason], [dashed, "stop"]);
});

test("listing threads, sorts, filters and pages, whatever the cache holds", async (t) => {
  const box = new Sandbox(t);
  const parent = box.save(
    new Story(box.project).talk("parent", "a rate limit").add("session_info", { name: "Limit work" }),
  );
  box.save(new Story(box.project).talk("other", "limit the rate"));
  box.save(new Story(box.project, { parentSession: parent }).talk("fork"));
  const client = await box.serve();
  const titles = async (params) => (await client.request("pi/list", params)).sessions.map((it) => it.prefix + it.title);
  assert.deepEqual(await titles(), ["Limit work", "└ fork", "other"]);
  assert.deepEqual(
    [await titles({ sort: "recent", offset: 1, limit: 1 }), await titles({ namedOnly: true })],
    [["other"], ["Limit work"]],
  );
  assert.deepEqual(
    [await titles({ query: "LIMIT rate" }), await titles({ query: "limit", sort: "recent" })],
    [
      ["Limit work", "other"],
      ["other", "Limit work"],
    ],
  );
  assert.deepEqual(
    [await titles({ query: '"rate limit"' }), await titles({ query: "re:^f.rk" })],
    [["Limit work"], ["fork"]],
  );
  await assert.rejects(titles({ query: "re:(" }), { code: -32602, message: /pattern is not valid: unclosed group/ });
  fs.appendFileSync(parent, line("x", "e3", { message: user("more") }));
  assert.equal((await client.request("pi/list")).sessions[0].messageCount, 3);
  const [cache] = fs.globSync(`${box.home}/.cache/pitree/*`);
  box.write(cache, "rubbish");
  assert.deepEqual([await titles(), fs.readdirSync(box.folder).length], [["Limit work", "└ fork", "other"], 3]);
});

test("search covers every branch and names the entry", async (t) => {
  const box = new Sandbox(t);
  const story = six(box.project)
    .at("e2")
    .tool("bash", { command: 'grep "Nädel" C:\\dir' }, `${"hay ".repeat(99)}needle\nfound`)
    .at("e6")
    .talk("end");
  const path = box.save(story.text().replace("ä", "\\u00e4"));
  const search = async (query) => (await box.json("search", query)).hits;
  const [hit] = await search('"needle found"');
  assert.deepEqual([hit.path, hit.entryId], [path, "e8"]);
  assert.match(hit.snippet, /^…(hay )+needle found$/);
  assert.deepEqual([(await search("nÄdel C:\\dir"))[0].entryId, await search("timestamp")], ["e7", []]);
});

test("delete uses the trash, and asks again where there is none", async (t) => {
  const box = new Sandbox(t);
  const session = await box.open(box.save(six(box.project), "a.jsonl"));
  assert.deepEqual(await session.client.request("pi/delete", { paths: [session.path] }), { trashed: true });
  assert.match(box.read(`${box.home}/.local/share/Trash/files/a.jsonl`), /six/);
  await assert.rejects(session.info(), { kind: "notFound" });
  await assert.rejects(session.client.request("pi/delete", { paths: [box.write("notes.txt", "mine")] }), {
    kind: "notASession",
  });

  box.env.XDG_DATA_HOME = box.write("not-a-folder", "");
  const [client, path] = [await box.serve(), box.save(six(box.project))];
  await assert.rejects(client.request("pi/delete", { paths: [path] }), { kind: "noTrash" });
  assert.deepEqual(
    [await client.request("pi/delete", { paths: [path], permanent: true }), fs.existsSync(path)],
    [{ trashed: false }, false],
  );
});

test("context edits omit, replace and restore as Pi reads them, and leave history and cost alone", async (t) => {
  const box = new Sandbox(t);
  await box.model();
  box.settings({ compaction: { keepRecentTokens: 2 } });
  const session = await box.open(box.save(six(box.project)));
  await session.editContext({ entryId: "e1" });
  const info = await session.editContext({ entryId: "e2", replacement: "2" });
  assert.deepEqual(contextIn(box, session.path).messages.map(textOf), ["2", ...SIX.slice(2)]);
  assert.deepEqual([await shown(session), info.stats.cost], [SIX, session.opened.stats.cost]);
  assert.deepEqual(
    (await session.rows()).slice(0, 3).map((row) => row.context),
    ["omitted", "replaced", undefined],
  );
  const view = await session.contextView();
  assert.deepEqual(
    view.items.slice(1).map((it) => [it.text, it.tokens, it.wouldSummarize]),
    [
      ["one", 0, true],
      ["2", 1, true],
      ["three", 2, true],
      ["four", 1, true],
      ["five", 1, false],
      ["six", 1, false],
    ],
  );
  assert.match(view.bar, new RegExp(`^${view.items[0].tokens + 6} of 128k \\(0%\\) █░+$`));
  assert.match(view.compaction, /Compacting summarises 4 items \(4 tokens\) and keeps 2 items/);
  for (const entryId of ["e1", "e2"]) await session.editContext({ entryId, restore: true });
  assert.deepEqual(
    [contextIn(box, session.path).messages.map(textOf), (await session.rows())[0].context],
    [SIX, undefined],
  );
  await session.compact();
  await assert.rejects(session.editContext({ entryId: "e1" }), { message: /does not see that entry/ });
});

test("compare shows each side from where they part", async (t) => {
  const box = new Sandbox(t);
  const session = await box.open(box.example());
  const rows = await session.rows();
  const { ancestorId, left, right } = await session.compare({
    leftId: rows.find((row) => row.label === "dead end").id,
  });
  assert.equal((await session.entry({ entryId: ancestorId })).entry.label, "options");
  assert.deepEqual(
    [left.prompts, left.changedFiles, right.changedFiles],
    [["Try the fixed window"], ["limiter.py"], ["app.py", "limiter.py"]],
  );
  assert.match(left.lastAnswer, /boundary test fails/);
  assert(left.cost > 0 && right.cost > left.cost && right.tokens > left.tokens);
});

test("leaving a branch that changed files says so once", async (t) => {
  const box = new Sandbox(t);
  await box.model();
  const session = await box.open(box.example());
  const rows = await session.rows();
  const [first, last] = [{ entryId: rows[0].id }, { entryId: rows.at(-1).id }];
  assert.deepEqual(
    [(await session.departure(first)).offerSummary, (await session.departure(last)).offerSummary],
    [true, false],
  );
  box.settings({ branchSummary: { skipPrompt: true } });
  assert.equal((await session.departure(first)).offerSummary, false);
  for (const target of [first, last, first]) await session.navigate(target);
  await until(() => session.client.notices().length);
  assert.deepEqual(session.client.notices(), [
    "Files are not rolled back: the branch that you left changed app.py, limiter.py.",
  ]);
});

test("a chain 500,000 deep opens, pages, moves and clones", async (t) => {
  const box = new Sandbox(t);
  const story = new Story(box.project);
  for (let at = 0; at < 500_000; at++) story.message(user(`m${at}`));
  const session = await box.open(box.save(story));
  assert.deepEqual(await shown(session, { around: "", limit: 2 }), ["m499998", "m499999"]);
  assert.equal((await session.outline({ reveal: "e5" })).path.length, 2);
  await session.navigate({ entryId: "e499000" });
  assert.equal((await session.clone()).stats.entries, 498_999);
});
