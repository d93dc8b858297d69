// Pi's own `bash` tool and `!` lines, with their commands started by pitree.
import { randomUUID } from "node:crypto";
import { createReadStream } from "node:fs";
import { rm } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { createBashToolDefinition, ExtensionRunner, getAgentDir } from "@earendil-works/pi-coding-agent";
import { shared } from "./position.js";

/** Pi gives a `!` line no environment of its own, and puts the programs that it has fetched first. */
const usualVariables = () => ({ ...process.env, PATH: [join(getAgentDir(), "bin"), process.env.PATH].join(delimiter) });

/** Pi's `BashOperations`, for the command that was written as `line`, in a call of `tool` or by the user. */
function operationsFor(line, { ui }, tool) {
  async function exec(script, folder, { onData, signal, timeout, env: variables = usualVariables() }) {
    if (signal?.aborted) throw new Error("aborted");
    const id = randomUUID();
    const stop = () => ui.notify(`pitree:stop ${id}`);
    signal?.addEventListener("abort", stop);
    const request = { id, tool, line, script, folder, variables, timeout };
    const answer = await ui.input("pitree:command", JSON.stringify(request));
    signal?.removeEventListener("abort", stop);
    const { log, exitCode, note, failure } = JSON.parse(answer ?? "{}");
    if (log) for await (const chunk of createReadStream(log)) onData(chunk);
    if (log && !note) await rm(log, { force: true });
    // Pi drops the output of a command that throws anything but an abort.
    if (note ?? failure) onData(Buffer.from(`\n${note ?? failure}`));
    if (exitCode === undefined && !note && !failure) throw new Error("aborted");
    return { exitCode: exitCode ?? (note ? 0 : 1) };
  }
  return { exec };
}

export function bashTool(cwd, commandPrefix) {
  const execute = (id, input, signal, _onUpdate, context) => {
    const tool = createBashToolDefinition(cwd, {
      commandPrefix,
      operations: operationsFor(input.command, context, "bash"),
    });
    return tool.execute(id, input, signal, undefined, context);
  };
  return { ...createBashToolDefinition(cwd), execute };
}

/** Takes the `!` lines that no extension wants. As a `user_bash` handler it would come before the user's own. */
export function takeShellLines() {
  const { emitUserBash } = (shared.runnerMethods ??= { emitUserBash: ExtensionRunner.prototype.emitUserBash });
  ExtensionRunner.prototype.emitUserBash = async function (event) {
    return (await emitUserBash.call(this, event)) ?? { operations: operationsFor(event.command, this.createContext()) };
  };
}
