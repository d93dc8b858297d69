import { Sandbox, until } from "../support/sandbox.js";
import { VSCode } from "../support/vscode.js";

/** VS Code on the example project. `prepare` may add to the sandbox first, and return more settings for the start. */
export async function setUp(t, { prepare, example = true, ...settings } = {}) {
  const box = new Sandbox(t);
  const model = await box.model();
  const file = example && box.example();
  const code = await VSCode.start(box, { ...settings, ...(await prepare?.(box)) });
  box.defer(async () => t.passed || t.diagnostic(await code.describe()));
  box.defer(() => code.picture(`last-${t.name.slice(0, 12).replace(/\W+/g, "-")}`));
  return { box, model, file, code, page: code.page };
}

/** The id of the server that the sandbox's extension has started, or 0. */
export async function serverPid(box) {
  const { stdout } = await box.exec("pgrep", ["-nf", `${box.dir}/extensions/.*/bin/pitree`]);
  return Number(stdout);
}

/** Waits until the server has a text in its data folder. */
export function saved(box, text) {
  return until(
    async () => (await box.exec("grep", ["-rlF", text, `${box.home}/.local/share`])).stdout,
    () => `no draft on disk has “${text}”`,
  );
}
