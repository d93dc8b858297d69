// What attempts cost before they ask the model, beside a git worktree of the same project.
import assert from "node:assert/strict";
import fs from "node:fs";
import { held } from "../tests/support/attempts.js";
import { until } from "../tests/support/sandbox.js";
import { generate } from "./checkpoints.js";
import { mb, medians, ms, row, table, timed } from "./measure.js";

/** Of the server and all that it has started. Pages that they share count once. */
async function memory(box) {
  const own = (pid) => /Pss:\s+(\d+)/.exec(fs.readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))?.[1] / 1000 || 0;
  return (await box.processes()).map(own).reduce((sum, next) => sum + next, 0);
}

async function once(box, model, engine, count) {
  const [step, before] = [held(), model.requests.length];
  model.otherwise = () => step;
  const session = await box.open(undefined, { options: { engine } });
  await box.exec("sync", []);
  const start = Date.now();
  const ended = session.try({ attempts: Array(count).fill({ text: "go" }) });
  await until(() => model.requests.length === before + count, undefined, 120);
  const size = await memory(box);
  const disk = parseInt((await box.exec("du", ["-sB1", `${box.home}/.local/share/pitree/attempts`])).stdout) / 1e6;
  step.release();
  assert((await ended).attempts.every(({ state }) => state === "finished"));
  assert.deepEqual(session.client.notices(), []);
  await session.client.end();
  return { time: model.requests.at(-1).time - start, size, disk };
}

export async function attempts(box) {
  box.installPi();
  const model = await box.model();
  generate(box, 20_000);
  const dependency = Buffer.alloc(50_000, "x");
  for (let at = 0; at < 20_000; at++) box.write(`node_modules/p${Math.floor(at / 20)}/f${at}.js`, dependency);
  await box.git("init -q", "add .", "-c gc.auto=0 commit -qm start", "gc -q");
  await box.run("checkpoint");
  const worktree = async () => {
    await box.exec("sync", []);
    const time = await timed(() => box.git("worktree add -q --detach ../worktree"));
    await box.git("worktree remove --force ../worktree");
    return time;
  };
  table("Attempts", "Until all have asked the model", "One `git worktree add`", "Memory", "Disk");
  for (const engine of ["builtin", "pi"]) {
    for (const count of [1, 4, 8]) {
      const run = async () => ({ git: await worktree(), ...(await once(box, model, engine, count)) });
      const { time, git, size, disk } = await medians(3, run);
      row(`${count}, ${engine === "pi" ? "through Pi" : "built-in"}`, ms(time), ms(git), mb(size), mb(disk));
    }
  }
}
