// Pi's own `bash` tool and `!` lines, with their commands started by pitree.
import { randomUUID } from "node:crypto";
import { createReadStream } from "node:fs";
import { rm } from "node:fs/promises";
import { delimiter, dirname, join } from "node:path";
import { createBashToolDefinition, ExtensionRunner, getAgentDir } from "@earendil-works/pi-coding-agent";
import { shared } from "./position.js";

/** Pi gives a `!` line no environment of its own, and puts the programs that it has fetched first. */
const usualVariables = () => ({ ...process.env, PATH: [join(getAgentDir(), "bin"), process.env.PATH].join(delimiter) });

/** The ids of the calls that ran in the sandbox, until their results say so. */
const confined = new Set();

/** Pi copies a long output to the temporary folder as it comes. That copy must go with the session, like the log. */
function withTemporaryFolder(folder, work) {
  const usual = process.env.TMPDIR;
  process.env.TMPDIR = folder;
  try {
    work();
  } finally {
    if (usual === undefined) delete process.env.TMPDIR;
    else process.env.TMPDIR = usual;
  }
}

/** Pi's `BashOperations`, for the command that was written as `line`, in the tool call of that id or by the user. */
function operationsFor(line, { ui }, call) {
  async function exec(script, folder, { onData, signal, timeout, env: variables = usualVariables() }) {
    if (signal?.aborted) throw new Error("aborted");
    const id = randomUUID();
    const stop = () => ui.notify(`pitree:stop ${id}`);
    signal?.addEventListener("abort", stop);
    const request = { id, call, line, script, folder, variables, timeout };
    const answer = await ui.input("pitree:command", JSON.stringify(request));
    signal?.removeEventListener("abort", stop);
    const { log, exitCode, jobNote, failure, isConfined, notes = [] } = JSON.parse(answer ?? "{}");
    const pass = (chunk) => (log ? withTemporaryFolder(dirname(log), () => onData(chunk)) : onData(chunk));
    if (isConfined) confined.add(call);
    if (log) for await (const chunk of createReadStream(log)) pass(chunk);
    if (log && !jobNote) await rm(log, { force: true });
    // Pi drops the output of a command that throws anything but an abort.
    for (const text of [jobNote, failure, ...notes].filter(Boolean)) pass(Buffer.from(`\n${text}`));
    if (exitCode === undefined && !jobNote && !failure) throw new Error("aborted");
    return { exitCode: exitCode ?? (jobNote ? 0 : 1) };
  }
  return { exec };
}

export function bashTool(cwd, commandPrefix) {
  const execute = (id, input, signal, _onUpdate, context) => {
    const tool = createBashToolDefinition(cwd, {
      commandPrefix,
      operations: operationsFor(input.command, context, id),
    });
    return tool.execute(id, input, signal, undefined, context);
  };
  return { ...createBashToolDefinition(cwd), execute };
}

/** For the `tool_result` event, which also comes for a call that has thrown. */
export function noteWhereItRan({ toolCallId, details }) {
  return confined.delete(toolCallId) ? { details: { ...details, confined: true } } : undefined;
}

/** Takes the `!` lines that no extension wants. As a `user_bash` handler it would come before the user's own. */
export function takeShellLines() {
  const { emitUserBash } = (shared.runnerMethods ??= { emitUserBash: ExtensionRunner.prototype.emitUserBash });
  ExtensionRunner.prototype.emitUserBash = async function (event) {
    return (await emitUserBash.call(this, event)) ?? { operations: operationsFor(event.command, this.createContext()) };
  };
}
