// Written by `pitree pi-extension --install`, and removed by `pitree pi-extension --uninstall`.
// It gives Pi's turns checkpoints, and offers their files at /tree and /fork. No failure of pitree's stops Pi.
import { execFile, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { createInterface } from "node:readline";

const installedFrom = "INSTALLED_FROM";
const program = () => (existsSync(installedFrom) ? installedFrom : "pitree");

const [BOTH, CONVERSATION, FILES] = ["Conversation and files", "Conversation only", "Files only"];
const CONFLICTS = { "Keep my edits": "keep", "Overwrite them": "overwrite" };

/** The process that records one run. Its `send` gives the answer, or nothing once it has failed or was stopped. */
function startRecorder(cwd, fail) {
  const child = spawn(program(), ["pi-extension", "--record"], { cwd, stdio: ["pipe", "pipe", "ignore"] });
  const answers = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const failed = new Promise((resolve) => child.on("error", () => resolve({ done: true })));
  child.stdin.on("error", () => {});
  let ended = false;
  const end = () => {
    ended = true;
    child.kill();
  };
  async function send(report, signal) {
    if (ended) return {};
    signal?.addEventListener("abort", end);
    child.stdin.write(`${JSON.stringify(report)}\n`);
    try {
      return JSON.parse((await Promise.race([answers.next(), failed])).value);
    } catch {
      if (!ended) fail();
      end();
      return {};
    } finally {
      signal?.removeEventListener("abort", end);
    }
  }
  return { send, end };
}

export default function (pi) {
  // pitree takes the checkpoints itself when it runs Pi.
  if (process.env.PITREE_PARENT) return;
  const warned = new Set();
  let recorder;
  let stepHasBegun = false;
  let chosen;

  function warnOnce(context, message) {
    if (warned.has(message)) return;
    warned.add(message);
    if (context.hasUI) context.ui.notify(`pitree: ${message}`, "warning");
    else console.error(`pitree: ${message}`);
  }
  const warnOfFailure = (context) =>
    warnOnce(context, `${program()} is missing or has failed, so there are no checkpoints.`);

  async function report(context, moment, signal) {
    const { sessionManager } = context;
    const where = { sessionFile: sessionManager.getSessionFile(), leafId: sessionManager.getLeafId() };
    const answer = (await recorder?.send({ ...where, ...moment }, signal)) ?? {};
    answer.warnings?.forEach((message) => warnOnce(context, message));
    return answer;
  }

  async function endRun(context) {
    await report(context, { at: "runEnd" });
    recorder?.end();
    recorder = undefined;
  }

  pi.on("before_agent_start", async (_, context) => {
    await endRun(context);
    if (!context.sessionManager.getSessionFile()) return;
    recorder = startRecorder(context.cwd, () => warnOfFailure(context));
    const { note } = await report(context, { at: "prompt" });
    return note ? { message: { customType: "pitree.files", content: note, display: true } } : undefined;
  });
  pi.on("tool_call", async ({ toolCallId: id, toolName: name, input, parentToolCallId }, context) => {
    const path = typeof input?.path === "string" ? input.path : undefined;
    const call = { at: "call", id, name, path, stepHasBegun: stepHasBegun || Boolean(parentToolCallId) };
    await report(context, call, context.signal);
  });
  pi.on("tool_result", () => void (stepHasBegun = true));
  pi.on("turn_end", async (_, context) => {
    stepHasBegun = false;
    await report(context, { at: "stepEnd" });
  });
  pi.on("agent_settled", (_, context) => endRun(context));
  pi.on("session_shutdown", (_, context) => endRun(context));

  /** Gives pitree's result, or its `error`. */
  function runRestore(context, entryId, ...flags) {
    const args = ["restore", "--json", "--session", context.sessionManager.getSessionFile(), ...flags, "--", entryId];
    return new Promise((resolve) =>
      execFile(program(), args, { cwd: context.cwd, maxBuffer: Infinity }, (_, output) => {
        try {
          resolve(JSON.parse(output));
        } catch {
          warnOfFailure(context);
          resolve({});
        }
      }),
    );
  }

  async function restore(context, { entryId, flags }) {
    const { message, error } = await runRestore(context, entryId, ...flags);
    if (error) context.ui.notify(`pitree: ${error.message}`, "error");
    const undo = `pitree restore --undo --session ${context.sessionManager.getSessionId()}`;
    if (message) context.ui.notify(`${message} To take it back: ${undo}`, "info");
  }

  /** Returns `cancel` if the conversation is to stay, and `later` if files are to follow it. */
  async function ask(context, entryId) {
    if (!context.hasUI || !existsSync(context.sessionManager.getSessionFile() ?? "")) return {};
    const { files = [], conflicts = [], error } = await runRestore(context, entryId, "--dry-run");
    if (error && error.kind !== "noCheckpoint") warnOnce(context, error.message);
    if (!files.length) return {};
    const printable = (path) => path.replace(/\p{Cc}/gu, " ");
    const lines = files.slice(0, 12).map(({ path, added, removed }) => `${printable(path)}  +${added} -${removed}`);
    if (files.length > lines.length) lines.push(`and ${files.length - lines.length} more`);
    const choice = await context.ui.select(`These files differ there:\n${lines.join("\n")}`, [
      BOTH,
      CONVERSATION,
      FILES,
    ]);
    if (choice !== BOTH && choice !== FILES) return { cancel: choice !== CONVERSATION };
    const later = { entryId, flags: [] };
    if (conflicts.length) {
      const question = `Your edits cannot be merged: ${printable(conflicts.join(", "))}`;
      const answer = CONFLICTS[await context.ui.select(question, Object.keys(CONFLICTS))];
      if (!answer) return { cancel: true };
      later.flags.push("--conflicts", answer);
    }
    if (choice === BOTH) return { later };
    await restore(context, later);
    return { cancel: true };
  }

  pi.on("session_before_tree", async ({ preparation }, context) => {
    const { cancel, later } = await ask(context, preparation.targetId);
    chosen = later;
    return cancel ? { cancel } : undefined;
  });
  pi.on("session_tree", async (_, context) => {
    if (chosen) await restore(context, chosen);
    chosen = undefined;
  });
  // The fork starts with the place that its parent's files have then.
  pi.on("session_before_fork", async ({ entryId }, context) => {
    const { cancel, later } = await ask(context, entryId);
    if (later) await restore(context, later);
    return cancel ? { cancel } : undefined;
  });
}
