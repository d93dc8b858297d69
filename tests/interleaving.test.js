// Prompts, stops, closing, shutdown and another program's appends, in seeded random orders, on both engines.
// PITREE_ROUNDS and PITREE_SEED run more of them, or others.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { textOf } from "./support/client.js";
import { Sandbox, sleep } from "./support/sandbox.js";
import { entriesOf, line, random, six, user } from "./support/stories.js";

/** Closing or shutting down makes Pi start anew, which takes most of its time. */
const ROUNDS = { builtin: 1000, pi: 100 };
const SEED = Number(process.env.PITREE_SEED || 1);

/** The model answers each prompt by writing a file of that name, once the prompt's gate is open. */
class World {
  prompts = new Map();
  outsiders = 0;

  constructor(box, model, engine) {
    Object.assign(this, { box, engine });
    model.otherwise = ({ messages }) => {
      // A note on the files may follow the prompt.
      const last = messages.findLast((message) => !textOf(message).includes("not as this conversation left them"));
      const prompt = last.role === "user" && this.prompts.get(textOf(last));
      return prompt ? { calls: [["write", { path: prompt.text, content: "x" }]], hold: prompt.gate.promise } : "Done.";
    };
  }

  /** A fresh session, so that files stay short. */
  async begin() {
    this.client ??= await this.box.serve({ options: { engine: this.engine } });
    this.session = await this.client.resume(this.box.save(six(this.box.project)));
    this.leafId = "e6";
  }

  prompt(held) {
    const prompt = { text: `p${this.prompts.size}`, held, gate: Promise.withResolvers() };
    this.prompts.set(prompt.text, prompt);
    if (!held) prompt.gate.resolve();
    const { text } = prompt;
    const saved = this.session.saveDraft({ id: text, text, place: "sent" });
    const answer = this.session.say(text, { leafId: this.leafId, draftId: text }).catch((error) => ({ error }));
    prompt.done = Promise.all([saved, answer]).then(([, answer]) => (prompt.answer = answer));
    return prompt;
  }

  appendOutside() {
    const id = `out${++this.outsiders}`;
    fs.appendFileSync(this.session.path, line(id, "e2", { message: user(id) }));
  }

  /** Stops in one of the three ways, and lets the model answer as soon as the server has read that. */
  async stop(how, prompts) {
    const stopped = how === "shutdown" ? this.client.request("shutdown") : this.session[how]();
    await this.client.request("pi/render", { markdown: "" }).catch(() => {});
    for (const prompt of prompts) {
      prompt.mustNotWrite ??= prompt.held;
      prompt.gate.resolve();
    }
    await stopped;
    for (const prompt of prompts) prompt.mustNotWrite ||= !this.hasWritten(prompt);
  }

  hasWritten(prompt) {
    return fs.existsSync(`${this.box.project}/${prompt.text}`);
  }
}

async function play(world, { below, pick }, log) {
  const prompts = [];
  const stops = [];
  let unstopped = [];
  const stop = (how) => {
    stops.push(world.stop(how, unstopped));
    unstopped = [];
  };
  for (let steps = 2 + below(6); steps > 0; steps--) {
    const step = prompts.length ? pick(["prompt", "held", "stop", "outside", "outside", "pause", "pause"]) : "first";
    log.push(step);
    if (step === "stop") stop("stop");
    else if (step === "outside") world.appendOutside();
    else if (step === "pause") await sleep(below(world.engine === "pi" ? 150 : 15));
    else {
      const prompt = world.prompt(step === "held" || (step === "first" && below(2) === 0));
      prompt.behind = unstopped.some((earlier) => earlier.held);
      prompts.push(prompt);
      unstopped.push(prompt);
    }
  }
  const ending = pick(["shutdown", "close", "close", ...Array(5).fill("stop"), ...Array(12).fill("finish")]);
  log.push(ending);
  if (ending !== "finish") stop(ending);
  for (const prompt of unstopped) {
    prompt.mustFinish = true;
    prompt.gate.resolve();
  }
  await Promise.all([...stops, ...prompts.map((prompt) => prompt.done)]);
  return { prompts, ending };
}

/** Each prompt is recorded once, where its user was looking or behind the run before it, or else not at all. */
function checkFile(world, prompts) {
  const entries = entriesOf(world.session.path);
  const byId = new Map(entries.map((entry) => [entry.id, entry]));
  const promptsAbove = (id) => {
    const above = [];
    for (let entry = byId.get(id); entry; entry = byId.get(entry.parentId))
      if (entry.message?.role === "user") above.push(textOf(entry.message));
    return above;
  };
  const [seen] = promptsAbove(world.leafId);
  let before = seen;
  for (const prompt of prompts) {
    const recorded = entries.filter((entry) => entry.message?.role === "user" && textOf(entry.message) === prompt.text);
    assert.equal(recorded.length, prompt.answer.error ? 0 : 1, `${prompt.text}: ${prompt.answer.error}`);
    if (prompt.mustFinish) assert.deepEqual([prompt.answer.stopReason, world.hasWritten(prompt)], ["stop", true]);
    if (prompt.answer.error) {
      assert.equal(prompt.answer.error.kind, "cancelled", prompt.answer.error.message);
      continue;
    }
    const [parent] = promptsAbove(recorded[0].parentId);
    const allowed = prompt.behind && prompt.mustFinish ? [before] : [before, seen];
    assert(allowed.includes(parent), `${prompt.text} follows ${parent}, not ${allowed}`);
    assert.equal(promptsAbove(prompt.answer.leafId)[0], prompt.text);
    before = prompt.text;
  }
  world.leafId = prompts.findLast((prompt) => prompt.answer.leafId)?.answer.leafId ?? world.leafId;
}

/** Nothing runs, and exactly the prompts that were not recorded are drafts again. */
async function checkServer(world, prompts, ending) {
  const runsOf = (type) => world.client.events(type).map((event) => event.run);
  assert.deepEqual(runsOf("end"), runsOf("start"));
  world.client.notifications.length = 0;
  if (ending === "shutdown") {
    await world.client.end();
    world.client = await world.box.serve({ options: { engine: world.engine } });
  }
  const session = await world.client.resume(world.session.path);
  const { running, waiting: queued, questions } = await session.info();
  assert.deepEqual(
    [running, queued, questions, await world.client.request("pi/busy")],
    [false, [], [], { sessions: [] }],
  );
  const { current, aside, waiting } = await session.drafts();
  const drafts = [current, ...aside].filter((draft) => draft.text);
  const refused = prompts.filter((prompt) => prompt.answer.error).map((prompt) => prompt.text);
  assert.deepEqual([drafts.map((draft) => draft.text).sort(), waiting], [refused.sort(), []]);
  await Promise.all(drafts.map(({ id }) => session.saveDraft({ id, text: "" })));
  if (ending === "shutdown" || ending === "close") {
    await session.close();
    await world.begin();
  }
}

for (const engine of ["builtin", "pi"]) {
  const rounds = Number(process.env.PITREE_ROUNDS || ROUNDS[engine]);
  test(`${engine}: ${rounds} interleavings leave no run going, no tool run after a stop, and no prompt astray`, async (t) => {
    const box = new Sandbox(t);
    box.installPi();
    const world = new World(box, await box.model(), engine);
    await world.begin();
    for (let round = 0; round < rounds; round++) {
      const log = [];
      try {
        const { prompts, ending } = await play(world, random(SEED * 1_000_003 + round), log);
        checkFile(world, prompts);
        await checkServer(world, prompts, ending);
      } catch (cause) {
        throw new Error(`Round ${round} of seed ${SEED}: ${log.join(", ")}`, { cause });
      }
    }
    const prompts = [...world.prompts.values()];
    const late = prompts.filter((prompt) => prompt.mustNotWrite && world.hasWritten(prompt));
    assert.deepEqual(late, []);
    const outcomes = Object.groupBy(prompts, ({ answer }) => answer.stopReason ?? answer.error.kind);
    t.diagnostic(
      Object.entries(outcomes)
        .map(([outcome, { length }]) => `${length} ${outcome}`)
        .join(", "),
    );
    assert.deepEqual(Object.keys(outcomes).sort(), ["aborted", "cancelled", "stop"]);
  });
}
