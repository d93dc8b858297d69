// The server, through its protocol.
import assert from "node:assert/strict";
import fs from "node:fs";
import { pathToFileURL } from "node:url";
import { withWorktree } from "../tests/support/repository.js";
import { until } from "../tests/support/sandbox.js";
import { line, messagesOf, Story, user, writeLarge } from "../tests/support/stories.js";
import { mb, medians, ms, peakMegabytes, row, spread, table, timed } from "./measure.js";

const RUNS = 7;
const count = (number) => number.toLocaleString("en");

async function inPi(box, ...args) {
  const { stdout, stderr } = await box.exec(process.execPath, [`${import.meta.dirname}/pi.js`, ...args]);
  assert(stdout, stderr);
  return JSON.parse(stdout);
}

async function inFreshServer(box, work) {
  const client = await box.serve();
  const figures = { time: await timed(() => work(client)), memory: peakMegabytes(client.child.pid) };
  await client.end();
  return figures;
}

const firstRows = (file) => async (client) => {
  const rows = await (await client.resume(file)).rows({ limit: 200, around: "" });
  assert.equal(rows.length, 200);
};

/** Turn about, so that both see the same machine. Without `theirs`, Pi is left out. */
async function race(box, theirs, works) {
  // Or the kernel would still be writing the generated files.
  await box.exec("sync", []);
  const figures = await medians(RUNS, async () => {
    const pi = theirs ? await inPi(box, ...theirs) : {};
    const run = { piTime: pi.time, piMemory: pi.memory };
    for (const [name, work] of Object.entries(works)) {
      const { time, memory } = await inFreshServer(box, work);
      Object.assign(run, { [name]: time, [`${name} memory`]: memory });
    }
    return run;
  });
  const { piTime, piMemory } = figures;
  for (const name of Object.keys(works)) {
    const ours = `${ms(figures[name])}, ${mb(figures[`${name} memory`])}`;
    if (theirs) row(name, `${ms(piTime)}, ${mb(piMemory)}`, ours, `${(piTime / figures[name]).toFixed(1)}x`);
    else row(name, ours);
  }
}

async function opening(box, entries, withPi) {
  const large = writeLarge(`${box.mkdir(`${box.dir}/single`)}/${entries}.jsonl`, box.project, entries);
  const name = `Open ${count(entries)} entries (${mb(fs.statSync(large.file).size / 1e6)}) to 200 rows`;
  await race(box, withPi && ["open", large.file], { [name]: firstRows(large.file) });
  return large;
}

/** A tenth of all edits are to this file, which is made of some of them. */
async function blaming(box, forget) {
  const calls = [5, 7, 11]
    .flatMap((at) => messagesOf(`${box.folder}/${at}.jsonl`, "assistant"))
    .flatMap((it) => it.content);
  const text = calls
    .flatMap((it) => it.arguments?.edits ?? [])
    .map((it) => it.newText)
    .join("");
  const uri = pathToFileURL(box.write("src/parser.rs", text)).href;
  const blame = async (client) => assert((await client.request("pi/blame", { uri })).ranges.length > 10);
  table(`Blame of ${count(text.split("\n").length)} lines, over those sessions`, "pitree");
  await race(box, undefined, {
    "First time": (client) => forget().then(() => blame(client)),
    "After a restart": blame,
  });
  const client = await box.serve();
  row("Repeated, median and slowest of 100", await spread(100, () => blame(client)));
  await client.end();
}

async function finding(box, sessions, withPi) {
  let size = 0;
  for (let at = 0; at < sessions; at++) {
    size += fs.statSync(
      writeLarge(`${box.mkdir(box.folder)}/${at}.jsonl`, box.project, 40 + ((at * 37) % 270), at).file,
    ).size;
  }
  box.save(new Story(box.project).talk("a needle"));
  const forget = () => fs.promises.rm(`${box.home}/.cache`, { recursive: true, force: true });
  const listing = (params) => async (client) =>
    assert.equal((await client.request("pi/list", { limit: 200, ...params })).total, sessions + 1);
  const [list, ofRepository] = [listing(), listing({ repository: true })];
  if (withPi) await withWorktree(box);
  const search = async (client) =>
    assert.equal((await client.request("pi/search", { query: "needle" })).hits.length, 1);
  await race(box, withPi && ["list", box.folder, box.project], {
    [`List ${count(sessions)} sessions (${mb(size / 1e6)}), first time`]: (client) => forget().then(() => list(client)),
    "List them after a restart": list,
    ...(withPi && {
      "List them by repository, first time": (client) => forget().then(() => ofRepository(client)),
      "List them by repository after a restart": ofRepository,
    }),
  });
  await race(box, withPi && ["search", box.folder, box.project], {
    "Search all their text, with no cache": (client) => forget().then(() => search(client)),
  });
  if (withPi) await blaming(box, forget);
  fs.rmSync(box.folder, { recursive: true });
}

async function browsing(box, { file, leaf }) {
  const session = await box.open(file);
  const { total } = await session.tree({ limit: 0 });
  const starts = (await session.rows({ filter: "user-only" })).filter((it) => it.prefix.includes("├"));
  const turns = (await session.tree({ turns: true, limit: 0 })).total;
  const filters = ["no-tools", "user-only", "labeled-only", "all", "default"];
  table("On the open 45,000 entries", "Median and slowest of 100");
  row("A page of 200 rows", await spread(100, (at) => session.tree({ offset: (at * 7919) % total, limit: 200 })));
  row(
    "A page of 200 turns",
    await spread(100, (at) => session.tree({ turns: true, offset: (at * 7919) % turns, limit: 200 })),
  );
  row("A filter change", await spread(100, (at) => session.tree({ filter: filters[at % 5], around: "", limit: 200 })));
  row(
    "A fold",
    await spread(100, (at) => session.tree({ folded: [starts[at].id], around: starts[at].id, limit: 200 })),
  );
  const append = async (at) => {
    const told = new Promise(
      (resolve) => (session.client.onNotification = ({ method }) => method === "pi/didChange" && resolve()),
    );
    fs.appendFileSync(file, line(`new${at}`, at ? `new${at - 1}` : leaf, { message: user("More") }));
    await told;
    assert.equal((await session.rows({ around: "", limit: 200 })).at(-1).id, `new${at}`);
  };
  row("An outside append, until its page arrives", await spread(100, append));
  row(
    "A search of the tree's full text",
    await spread(100, (at) => session.tree({ query: `parser_${at}`, limit: 200 })),
  );
  await session.client.end();
  let client;
  const start = async () => (client = await box.serve());
  row("(From starting the server to `initialize` answered)", await spread(100, start, () => client.end()));
}

/** The run waits for its model, in a server that has lost its client. */
async function joining(box, { file }) {
  const model = await box.model();
  const opened = (running) => async (client) => assert.equal((await client.resume(file)).opened.running, running);
  const open = async (running) => (await inFreshServer(box, opened(running))).time;
  const { idle, joined } = await medians(3 * RUNS, async () => {
    const idle = await open(false);
    const session = await box.open(file, { options: { outliveSeconds: 120 } });
    await session.setModel({ provider: "mock", modelId: "small" });
    const release = model.hold({ text: "Going on" });
    session.say("go").catch(() => {});
    await until(() => session.client.events("text").length === 2);
    await session.client.leave();
    const joined = await open(true);
    release();
    await session.client.exited;
    return { idle, joined };
  });
  row(`${mb(fs.statSync(file).size / 1e6)}`, ms(idle), ms(joined));
}

export async function runs(box) {
  box.settings({ compaction: { enabled: false } });
  table("A session of", "Open it idle", "Open it and join its run");
  for (const entries of [500, 45_000])
    await joining(box, writeLarge(`${box.mkdir(`${box.dir}/single`)}/${entries}.jsonl`, box.project, entries));
}

export async function server(box) {
  table("Work", "Pi", "pitree", "Faster");
  const large = await opening(box, 45_000, true);
  await finding(box, 1000, true);
  await browsing(box, large);
}

export async function large(box) {
  table("Work", "pitree");
  fs.rmSync((await opening(box, 450_000)).file);
  await finding(box, 10_000);
  const chain = new Story(box.project);
  for (let at = 0; at < 250_000; at++) chain.talk("On", "And on");
  await race(box, undefined, {
    "Open a chain 500,000 deep": firstRows(box.write(`${box.dir}/chain.jsonl`, chain.text())),
  });
}
