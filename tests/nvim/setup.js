import assert from "node:assert/strict";
import fs from "node:fs";
import { Neovim } from "../support/neovim.js";
import { Sandbox } from "../support/sandbox.js";

/** Neovim on limiter.py of the example project. `prepare` may add to the sandbox first. */
export async function setUp(t, { prepare, example = true, ...settings } = {}) {
  const box = new Sandbox(t);
  const model = await box.model();
  const file = example && box.example();
  await prepare?.(box);
  const nvim = await Neovim.start(box, { args: ["limiter.py"], ...settings });
  box.defer(() => assert.doesNotMatch(nvim.screen(), /\.lua:\d+|Press ENTER|E\d+:/));
  return { box, model, file, nvim };
}

/** The files in the scratch HOME that hold this text. */
export function filesWith(box, text) {
  const holds = (file) => {
    try {
      return fs.readFileSync(file, "utf8").includes(text);
    } catch {
      // A folder, or a file that has just been replaced.
      return false;
    }
  };
  return fs.readdirSync(box.home, { recursive: true }).filter((name) => holds(`${box.home}/${name}`));
}

export const bash = (command) => ({ calls: [["bash", { command }]] });
