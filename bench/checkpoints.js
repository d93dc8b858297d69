// `pitree checkpoint` as a whole process, beside git with a separate git directory.
import assert from "node:assert/strict";
import fs from "node:fs";
import { bash } from "../tests/support/project.js";
import { repo } from "../tests/support/sandbox.js";
import { mb, medians, ms, quantile, row, table } from "./measure.js";

/** Real source code: pieces of the installed npm packages, each made unique. About 6 KB a file, ten a folder. */
export function generate(box, files) {
  const sources = fs.globSync(`${repo}node_modules/**/*.{js,ts}`).filter((file) => fs.statSync(file).isFile());
  const texts = sources
    .sort()
    .slice(0, 20_000)
    .map((file) => fs.readFileSync(file).subarray(0, 24_000));
  const pathOf = (at) => `d${Math.floor(at / 1000)}/d${Math.floor(at / 10) % 100}/f${at}.js`;
  let size = 0;
  for (let at = 0; at < files; at++) {
    const text = Buffer.concat([Buffer.from(`// ${at}\n`), texts[at % texts.length]]);
    box.write(pathOf(at), text);
    size += text.length;
  }
  box.write(".gitignore", "node_modules/\n*.log\n/target\n");
  return {
    size,
    edit: () => [1, files / 2, files - 1].forEach((at) => fs.appendFileSync(`${box.project}/${pathOf(at)}`, "//\n")),
  };
}

/** The time of a shell line, and the peak memory of its largest process. */
async function measured(box, line) {
  const peak = "import os, sys; _, status, usage = os.wait4(os.spawnlp(os.P_NOWAIT, 'sh', 'sh', '-c', sys.argv[1]), 0)";
  const { stdout, stderr } = await box.exec("python3", [
    "-c",
    `import time; start = time.perf_counter(); ${peak}; print(); print(status, time.perf_counter() - start, usage.ru_maxrss)`,
    line,
  ]);
  const [status, seconds, kilobytes] = stdout.trim().split("\n").at(-1).split(" ").map(Number);
  assert.equal(status, 0, stderr);
  return { time: seconds * 1000, memory: kilobytes / 1000 };
}

async function compare(box, files, runs) {
  const { size, edit } = generate(box, files);
  const [gitFolder, store] = [`${box.dir}/git`, `${box.home}/.local/share/pitree`];
  const git = `git --git-dir=${gitFolder} --work-tree=.`;
  const tools = {
    git: { line: `${git} add -A && ${git} write-tree`, folder: gitFolder },
    pitree: { line: "exec pitree checkpoint", folder: store },
  };
  const figures = await medians(runs, async () => {
    const run = {};
    for (const folder of [gitFolder, store]) fs.rmSync(folder, { recursive: true, force: true });
    await box.exec("git", ["init", "-q", "--bare", gitFolder]);
    for (const moment of ["first", "again"]) {
      if (moment === "again") edit();
      for (const [name, { line, folder }] of Object.entries(tools)) {
        await box.exec("sync", []);
        const { time, memory } = await measured(box, line);
        const disk = parseInt((await box.exec("du", ["-sk", folder])).stdout) * 0.001024;
        Object.assign(run, {
          [`${name} ${moment}`]: time,
          [`${name} ${moment} memory`]: memory,
          [`${name} disk`]: disk,
        });
      }
    }
    return run;
  });
  const what = `${files.toLocaleString("en")} files (${mb(size / 1e6)})`;
  for (const [moment, words] of Object.entries({ first: "the first time", again: "after three edits" })) {
    const cell = (name) => `${ms(figures[`${name} ${moment}`])}, ${mb(figures[`${name} ${moment} memory`])}`;
    const ratio = figures[`git ${moment}`] / figures[`pitree ${moment}`];
    row(`${what}, ${words}`, cell("git"), cell("pitree"), `${ratio.toFixed(1)}x`);
  }
  row(`${what}, on disk`, mb(figures["git disk"]), mb(figures["pitree disk"]), "");
}

export async function checkpoints(box) {
  table("Work", "git", "pitree", "Faster");
  await compare(box, 20_000, 5);
}

export async function manyFiles(box) {
  table("Work", "git", "pitree", "Faster");
  await compare(box, 200_000, 3);
}

/** The time of a turn of `count` steps that each add a line to a file. */
async function turnOfSteps(box, model, options, count) {
  const session = await box.open(undefined, { options: { engine: "builtin", approvals: false, ...options } });
  const times = [];
  const step = { calls: [bash("echo // >> d0/d1/f10.js")] };
  model.otherwise = () => (times.push(performance.now()) <= count ? step : "Done.");
  await session.say("go");
  model.otherwise = () => "Done.";
  await session.client.end();
  // The first waits for the prompt's checkpoint.
  return quantile(
    times.slice(2).map((time, at) => time - times[at + 1]),
    0.5,
  );
}

/** What checkpoints add to a step, and the cost of taking back many files or a large one. */
export async function steps(box) {
  generate(box, 20_000);
  await box.git("init -q", "add -A", "commit -qm start");
  const model = await box.model();
  const figures = await medians(5, async () => ({
    without: await turnOfSteps(box, model, { checkpoints: false }, 30),
    with: await turnOfSteps(box, model, {}, 30),
    git: (await measured(box, "git add -A && git write-tree")).time,
  }));
  table("Work", "Time", "Memory");
  row("`git add -A` and `write-tree`, 20,000 files", ms(figures.git), "");
  row("What checkpoints add to a step there", ms(figures.with - figures.without), "");

  const turn = (command) => (
    model.reply({ calls: [bash(command)] }),
    measured(box, "exec pitree -p go --engine builtin")
  );
  const takeBack = async (what, command) => {
    const { time, memory, turnMemory } = await medians(3, async () => {
      const turnMemory = (await turn(command)).memory;
      return { ...(await measured(box, "exec pitree undo")), turnMemory };
    });
    row(`Undo of ${what}`, ms(time), mb(Math.max(memory, turnMemory)));
  };
  for (const count of [500, 5000])
    await takeBack(`${count} files`, `find d? -name '*.js' | head -${count} | xargs sed -i '1i //'`);
  await box.exec("sh", ["-c", "seq 2500000 > large"]);
  await takeBack("a 19 MB file, changed at both ends", "sed -i '1d;$d' large");
}
