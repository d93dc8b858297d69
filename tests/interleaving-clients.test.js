// Clients that come, go and are killed while they prompt, steer and stop on one session, in seeded random orders.
// PITREE_ROUNDS and PITREE_SEED run more of them, or others.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { textOf } from "./support/client.js";
import { Sandbox, sleep, until } from "./support/sandbox.js";
import { entriesOf, random, six } from "./support/stories.js";

const ROUNDS = { builtin: 150, pi: 15 };
const SEED = Number(process.env.PITREE_SEED || 1);
const STEPS = [
  "prompt",
  "prompt",
  "prompt",
  "steer",
  "steer",
  "come",
  "go",
  "kill",
  "stop",
  "let go",
  "pause",
  "pause",
];

/** One session, on which the model answers each message with a write, once it is let go. */
class Round {
  present = [];
  all = [];
  prompts = [];
  gate = Promise.withResolvers();
  wasKilled = false;

  constructor(box, model, engine) {
    Object.assign(this, { box, engine, file: box.save(six(box.project)) });
    model.otherwise = ({ messages }) => {
      const last = messages.findLast((message) => !textOf(message).includes("not as this conversation left them"));
      const call = ["write", { path: textOf(last), content: "x" }];
      return last.role === "user" ? { calls: [call], hold: this.gate.promise } : "Done.";
    };
  }

  async come() {
    const session = await this.box.open(this.file, { options: { engine: this.engine, outliveSeconds: 120 } });
    this.present.push(session);
    this.all.push(session);
    return session;
  }

  async prompt(session, text, steer) {
    await session.saveDraft({ id: text, text, place: "sent" });
    const prompt = { text, session };
    prompt.done = session.submit({ text, steer, draftId: text }).catch(() => {});
    this.prompts.push(prompt);
    // It is in the queue when a later request is answered.
    await session.info();
  }

  async take(step, { pick, below }, name) {
    if (step === "come" || !this.present.length) return this.come();
    const session = pick(this.present);
    if (step === "prompt" || step === "steer") return this.prompt(session, name, step === "steer");
    if (step === "pause") return sleep(below(this.engine === "pi" ? 600 : 40));
    if (step === "let go") {
      this.gate.resolve();
      this.gate = Promise.withResolvers();
      return;
    }
    if (step === "stop") {
      this.prompts.forEach((prompt) => (prompt.mayBeDraft = true));
      await session.stop();
      return assert.deepEqual((await this.box.json("status")).sessions.filter(this.runs), []);
    }
    this.present = this.present.filter((it) => it !== session);
    if (step === "go") return session.client.leave();
    this.prompts.filter((prompt) => prompt.session === session).forEach((prompt) => (prompt.mayBeDraft = true));
    this.wasKilled = true;
    session.client.child.kill("SIGKILL");
    await session.client.exited;
  }

  runs = ({ path, state }) => path === this.file && ["running", "waiting"].includes(state);

  /** Gives the texts that are drafts once all has ended. */
  async end() {
    this.gate.resolve();
    await Promise.all(this.all.map(({ client }) => client.end()));
    const last = await this.come();
    const { current, aside, waiting } = await last.drafts();
    assert.deepEqual([last.opened.running, waiting], [false, []]);
    await last.client.end();
    return [current, ...aside].map((draft) => draft.text);
  }

  check(drafts) {
    const entries = entriesOf(this.file).slice(1);
    const recorded = entries.filter((entry) => entry.message?.role === "user").map((entry) => textOf(entry.message));
    for (const { text, mayBeDraft } of this.prompts) {
      const times = recorded.filter((it) => it === text).length;
      assert(times || (mayBeDraft && drafts.includes(text)), `${text} has not run, and drafts are ${drafts}`);
      // A kill between the record and the word of it leaves a text twice rather than lose it.
      if (!this.wasKilled) assert.equal(times + drafts.includes(text), 1, text);
    }
    // Runs that overlapped would have branched.
    const [byId, messages] = [new Map(entries.map((it) => [it.id, it])), entries.filter((it) => it.message)];
    const branch = [];
    for (let entry = messages.at(-1); entry; entry = byId.get(entry.parentId))
      if (entry.message) branch.unshift(entry.id);
    assert.deepEqual(
      branch,
      messages.map((entry) => entry.id),
    );
  }
}

for (const engine of ["builtin", "pi"]) {
  const rounds = Number(process.env.PITREE_ROUNDS || ROUNDS[engine]);
  test(`${engine}: in ${rounds} interleavings of clients no prompt is lost, no runs overlap, and nothing is left`, async (t) => {
    const box = new Sandbox(t);
    box.installPi();
    const model = await box.model();
    for (let number = 0; number < rounds; number++) {
      const [round, dice, log] = [new Round(box, model, engine), random(SEED * 1_000_003 + number), []];
      try {
        await Promise.all([round.come(), round.come()]);
        for (let steps = 4 + dice.below(8); steps > 0; steps--) {
          log.push(dice.pick(STEPS));
          await round.take(log.at(-1), dice, `p${number}-${log.length}`);
        }
        round.check(await round.end());
      } catch (cause) {
        throw new Error(`Round ${number} of seed ${SEED}: ${log.join(", ")}`, { cause });
      }
    }
    await until(async () => !(await box.processes()).length);
    await box.run("status");
    assert.deepEqual(fs.globSync(`${box.home}/.local/share/pitree/running/*.sock`), []);
  });
}
