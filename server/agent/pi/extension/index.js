// Loaded into the user's Pi for what its RPC mode lacks. pitree calls it through one command, and it asks pitree
// through dialogs with a reserved title.
import { setTimeout as sleep } from "node:timers/promises";
import { FILE_TOOLS, pathOf, withBuffers } from "./buffers.js";
import { bashTool, noteWhereItRan, takeShellLines } from "./commands.js";
import { appendAtEndOfFile, move, noteSelection, readAgain, shared } from "./position.js";

/** How long another extension's message may take to become a turn. A third extension may swallow it. */
const START_MILLISECONDS = 3000;

/** Pi's own tools that only find or call others. Each such call is asked about by itself. */
const GO_BETWEENS = ["codemode", "tool_search"];

export default function (pi) {
  takeShellLines();
  const ours = new Set();
  let turnIsDueBy = 0;
  let entriesSent = 0;
  /** Where Pi stands. With no file for pitree to read, that includes the new entries. */
  const progress = ({ sessionManager: manager }) => {
    const entries = manager.getSessionFile() ? [] : manager.getEntries().slice(entriesSent);
    entriesSent += entries.length;
    return { leafId: manager.getLeafId(), entries };
  };
  const calls = {
    readAgain: (parameters, context) => readAgain(pi, context, parameters),
    moveTo: ({ entryId }, context) => move(pi, context, context.sessionManager.getLeafId(), entryId),
    leave: ({ entryId, instructions }, context) =>
      context.navigateTree(entryId, { summarize: true, customInstructions: instructions }),
    release: () => void Object.assign(shared, { hasSession: false, isPrompting: false }),

    async write({ model, system, text, reasoning, maxTokens }, { modelRegistry: models }) {
      const request = { systemPrompt: system, messages: [{ role: "user", content: text, timestamp: Date.now() }] };
      const options = { reasoning, maxTokens, cacheRetention: "none" };
      return {
        reply: await models.streamSimple(models.find(model.provider, model.modelId), request, options).result(),
      };
    },

    beginPrompt({ wantedTools }, context) {
      shared.isPrompting = true;
      noteSelection(context, pi.getThinkingLevel());
      // Not in `session_start`, where ours would hide a tool that a later extension registers there.
      const options = { autoResizeImages: pi.getSettings().images?.autoResize };
      for (const { name, sourceInfo } of pi.getAllTools()) {
        if (sourceInfo.source !== "builtin") continue;
        if (name === "bash") pi.registerTool(bashTool(context.cwd, pi.getSettings().shellCommandPrefix));
        else if (Object.hasOwn(FILE_TOOLS, name)) pi.registerTool(withBuffers(name, context.cwd, options));
        else continue;
        ours.add(name);
      }
      const known = pi.getAllTools().map(({ name }) => name);
      const unknown = wantedTools.filter((name) => /^\+?\w[^*]*$/.test(name) && !known.includes(name.replace("+", "")));
      if (unknown.length) context.ui.notify(`Pi has no tool ${unknown.join(", ")}, and runs without it.`, "warning");
      return { overridden: pi.getActiveTools().filter((name) => Object.hasOwn(FILE_TOOLS, name) && !ours.has(name)) };
    },

    async settle(_, context) {
      while (Date.now() < turnIsDueBy || !context.isIdle()) await sleep(10).then(() => context.waitForIdle());
    },
  };
  pi.registerCommand("pitree-internal", {
    description: "Used by pitree",
    handler: async (json, context) => {
      const { call, ...parameters } = JSON.parse(json);
      const answer = await Promise.resolve()
        .then(() => calls[call](parameters, context))
        .catch((error) => ({ error: String(error?.message ?? error) }));
      context.ui.notify(`pitree:answer ${JSON.stringify(answer ?? {})}`);
    },
  });

  pi.on("session_start", (_, context) => appendAtEndOfFile(context.sessionManager));
  pi.on("input", ({ source }, context) => {
    if (source === "extension" && context.isIdle()) turnIsDueBy = Date.now() + START_MILLISECONDS;
  });
  pi.on("before_agent_start", async (_, context) => {
    turnIsDueBy = 0;
    if (!shared.isPrompting) return;
    const content = await context.ui.input("pitree:note");
    return content ? { message: { customType: "pitree.files", content, display: true } } : undefined;
  });

  // What Pi did outside a run, or in another session, would have no checkpoints and nobody to approve it.
  pi.on("agent_start", (_, context) => {
    if (shared.isPrompting) return;
    context.ui.notify("An extension of Pi's began a turn while nothing ran. It was stopped.", "warning");
    context.abort();
  });
  for (const event of ["session_before_switch", "session_before_fork"]) {
    pi.on(event, (_, context) => {
      context.ui.notify(
        "Pi's extensions cannot change the session here. Start, resume or fork it yourself.",
        "warning",
      );
      return { cancel: true };
    });
  }

  /** Pi asks about all calls of a reply before it runs any, unless one of them must run alone. */
  let step = "none";
  async function endStep(context) {
    if (step !== "none") await context.ui.confirm("pitree:step", JSON.stringify(progress(context)));
    step = "none";
  }
  pi.on("tool_call", async ({ toolName, input, toolCallId, parentToolCallId }, context) => {
    if (step === "begun" && !parentToolCallId) await endStep(context);
    if (step === "none") step = "waiting";
    const { annotations, sourceInfo } = pi.getAllTools().find(({ name }) => name === toolName) ?? {};
    const call = {
      id: toolCallId,
      name: toolName,
      arguments: Object.hasOwn(FILE_TOOLS, toolName) ? { path: pathOf(input) } : input,
      isOurs: ours.has(toolName),
      onlyReads:
        annotations?.readOnlyHint === true || (GO_BETWEENS.includes(toolName) && sourceInfo?.source === "builtin"),
      progress: progress(context),
      stepHasBegun: Boolean(parentToolCallId),
    };
    const verdict = await context.ui.input("pitree:tool", JSON.stringify(call));
    const { isAllowed, path, reason = "Not run: the user did not allow it." } = JSON.parse(verdict ?? "{}");
    if (path) input.path = path;
    return isAllowed ? undefined : { block: true, reason };
  });
  pi.on("tool_result", () => void (step = "begun"));
  pi.on("tool_result", noteWhereItRan);
  pi.on("turn_end", async ({ message }, context) => {
    await endStep(context);
    let takesSteering = shared.isPrompting && !["error", "aborted"].includes(message.stopReason);
    while (takesSteering) {
      takesSteering = (await context.ui.confirm("pitree:steer", "")) && pi.getSettings().steeringMode === "all";
    }
  });

  // Pi waits for pending work when its input ends. If pitree was killed, nobody is left to answer that work.
  process.stdin.once("end", () => setTimeout(() => process.exit(1), 3000).unref());
}
