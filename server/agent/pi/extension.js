// Loaded into the user's Pi for what its RPC mode lacks. pitree calls it through one command, and it asks pitree
// through dialogs with a reserved title.
import { setTimeout as sleep } from "node:timers/promises";
import {
  createEditToolDefinition,
  createReadToolDefinition,
  createWriteToolDefinition,
} from "@earendil-works/pi-coding-agent";

const FILE_TOOLS = { read: createReadToolDefinition, edit: createEditToolDefinition, write: createWriteToolDefinition };
/** How often an edit is made anew because the user typed in between. */
const ATTEMPTS = 3;
/** How long another extension's message may take to become a turn. A third extension may swallow it. */
const START_MILLISECONDS = 3000;

/** On `globalThis`, since Pi may reload its extensions in the middle of a run. */
const IN_RUN = Symbol.for("pitree.inRun");

class NotOpen extends Error {}
class Outdated extends Error {}

/** Operations on the editor's buffer, for one tool call. What the model must know of them is added to `notes`. */
function bufferOperations(tool, context, notes) {
  const ask = async (request) => {
    const answer = await context.ui.input("pitree:buffer", JSON.stringify({ tool, ...request }));
    const { outcome, text } = JSON.parse(answer ?? '{"outcome":"failed","text":"Not run: the turn has ended."}');
    if (outcome === "notOpen") throw new NotOpen();
    if (outcome === "outdated") throw new Outdated("The file keeps changing; the user may be typing there.");
    if (outcome === "failed") throw new Error(text);
    return text;
  };
  let before;
  return {
    access: async () => {},
    mkdir: async () => {},
    readFile: async (path) => Buffer.from((before = await ask({ path }))),
    writeFile: async (path, after) => void notes.push(await ask({ path, before, after })),
  };
}

/** Pi's own tool, which works in the buffer where there is one, and otherwise just as it always does. */
function withBuffers(name, cwd, options) {
  const onDisk = FILE_TOOLS[name](cwd, options);
  const execute = async (id, input, signal, onUpdate, context) => {
    for (let attempt = 1; ; attempt++) {
      const notes = [];
      const inBuffer = FILE_TOOLS[name](cwd, { operations: bufferOperations(name, context, notes) });
      try {
        const result = await inBuffer.execute(id, input, signal, onUpdate, context);
        const added = notes.filter(Boolean).map((text) => ({ type: "text", text }));
        return { ...result, content: [...result.content, ...added] };
      } catch (error) {
        if (error instanceof NotOpen) return onDisk.execute(id, input, signal, onUpdate, context);
        if (!(error instanceof Outdated) || attempt === ATTEMPTS) throw error;
      }
    }
  };
  return { ...onDisk, execute };
}

/**
 * Takes in what others have appended to the file. A switch of session would do that too, but it shuts the extensions
 * down and starts them anew. To them, this is a move in the tree.
 */
async function readAgain({ path, sessionId, entryCount, lastId = null }, context) {
  await context.waitForIdle();
  const manager = context.sessionManager;
  const from = manager.getLeafId();
  if (manager.getSessionId() === sessionId && manager.getEntries().length === entryCount && from === lastId) return;
  manager.setSessionFile(path);
  const to = manager.getLeafEntry();
  if (!to || to.id === from) return;
  if (manager.getEntry(from)) manager.branch(from);
  else manager.resetLeaf();
  const { cancelled } = await context.navigateTree(to.id);
  if (cancelled) throw new Error("An extension refused the move to where you are.");
  // A move to a prompt ends before it.
  if (manager.getLeafId() === to.parentId) manager.branch(to.id);
}

/** Pi notes its model and thinking level only in the session that it was started on, which may have been a stand-in. */
function noteSelection({ sessionManager: manager, model }, level) {
  const branch = manager.getBranch();
  if (
    model &&
    model.id !== "unknown" &&
    !branch.some((it) => it.type === "model_change" || it.message?.role === "assistant")
  )
    manager.appendModelChange(model.provider, model.id);
  if (!branch.some((it) => it.type === "thinking_level_change")) manager.appendThinkingLevelChange(level);
}

export default function (pi) {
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
    readAgain,
    navigate: ({ entryId, summarize, instructions }, context) =>
      context.navigateTree(entryId, { summarize, customInstructions: instructions }),

    beginPrompt(_, context) {
      globalThis[IN_RUN] = true;
      noteSelection(context, pi.getThinkingLevel());
      // Not in `session_start`, where ours would hide a tool that a later extension registers there.
      const options = { autoResizeImages: pi.getSettings().images?.autoResize };
      for (const { name, sourceInfo } of pi.getAllTools()) {
        if (!Object.hasOwn(FILE_TOOLS, name) || sourceInfo.source !== "builtin") continue;
        pi.registerTool(withBuffers(name, context.cwd, options));
        ours.add(name);
      }
      return { overridden: pi.getActiveTools().filter((name) => Object.hasOwn(FILE_TOOLS, name) && !ours.has(name)) };
    },

    async settle(_, context) {
      while (Date.now() < turnIsDueBy || !context.isIdle()) await sleep(10).then(() => context.waitForIdle());
      globalThis[IN_RUN] = false;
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

  pi.on("input", ({ source }, context) => {
    if (source === "extension" && context.isIdle()) turnIsDueBy = Date.now() + START_MILLISECONDS;
  });
  pi.on("before_agent_start", async (_, context) => {
    turnIsDueBy = 0;
    if (!globalThis[IN_RUN]) return;
    const content = await context.ui.input("pitree:note");
    return content ? { message: { customType: "pitree.files", content, display: true } } : undefined;
  });

  // What Pi did outside a run, or in another session, would have no checkpoints and nobody to approve it.
  pi.on("agent_start", (_, context) => {
    if (globalThis[IN_RUN]) return;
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

  let stepHasBegun = false;
  pi.on("tool_call", async ({ toolName, input, toolCallId, parentToolCallId }, context) => {
    const call = {
      id: toolCallId,
      name: toolName,
      arguments: { path: input?.path, command: input?.command },
      progress: progress(context),
      stepHasBegun: stepHasBegun || Boolean(parentToolCallId),
    };
    const allowed = await context.ui.confirm("pitree:tool", JSON.stringify(call));
    return allowed ? undefined : { block: true, reason: "Not run: the user did not allow it." };
  });
  pi.on("tool_result", () => void (stepHasBegun = true));
  pi.on("turn_end", async (_, context) => {
    if (stepHasBegun) await context.ui.confirm("pitree:step", JSON.stringify(progress(context)));
    stepHasBegun = false;
  });

  // Pi waits for pending work when its input ends. If pitree was killed, nobody is left to answer that work.
  process.stdin.once("end", () => setTimeout(() => process.exit(1), 3000).unref());
}
