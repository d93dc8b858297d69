// Keeps Pi where the user is, in a session that pitree and other programs write to as well. A switch of session would
// do that too, but it shuts the user's extensions down and starts them anew.
import fs from "node:fs";

/** On `globalThis`, since Pi may reload its extensions at any time. */
export const shared = (globalThis[Symbol.for("pitree")] ??= {
  /** From when pitree hands the session over until it takes it back. */
  hasSession: false,
  isPrompting: false,
  /** The file's size when Pi last had all of it. */
  knownSize: NaN,
  /** The leaf that the extensions know of, once Pi has followed the file without telling them. */
  toldLeaf: undefined,
  guarded: new WeakSet(),
});

const sizeOf = (path) => fs.statSync(path, { throwIfNoEntry: false })?.size;
const branchOf = (manager, id) => (id ? manager.getBranch(id) : []);
const isSaid = ({ type }) => ["message", "custom_message", "compaction", "branch_summary"].includes(type);
const standAt = (manager, id) => (id && manager.getEntry(id) ? manager.branch(id) : manager.resetLeaf());

/**
 * Between runs, an extension's note must go where the file ends, or it would move the user back to where Pi last was.
 * If the file is gone, Pi keeps the note in memory.
 */
export function appendAtEndOfFile(manager) {
  if (!manager.getSessionFile() || shared.guarded.has(manager)) return;
  shared.guarded.add(manager);
  shared.knownSize = sizeOf(manager.getSessionFile());
  for (const name of Object.getOwnPropertyNames(Object.getPrototypeOf(manager)).filter((it) => /^append/.test(it))) {
    const append = manager[name].bind(manager);
    manager[name] = (...parameters) => {
      const path = manager.getSessionFile();
      if (!shared.hasSession && sizeOf(path) !== shared.knownSize) {
        shared.toldLeaf ??= { id: manager.getLeafId() };
        manager.setSessionFile(path);
      }
      const id = append(...parameters);
      if (!shared.hasSession) shared.knownSize = sizeOf(path);
      return id;
    };
  }
}

/** Where the conversation differs, this is a move in the tree to the extensions. The user has made it, so none can refuse it. */
export async function move(pi, context, from, to) {
  const manager = context.sessionManager;
  const [before, after] = [from, to].map((id) => branchOf(manager, id).filter(isSaid));
  if (before.at(-1)?.id === after.at(-1)?.id) return standAt(manager, to);
  const tools = pi.getActiveTools();
  standAt(manager, from);
  await context.navigateTree(to ?? before[0].id);
  // Pi's move to a prompt ends before it.
  if (!manager.getBranch().some(({ id }) => id === to)) standAt(manager, to);
  // Pi takes a branch's tools from its record. Turns that others have added are no reason to change them.
  if (before.length && after.includes(before.at(-1))) pi.setActiveTools(tools);
}

/** Takes in what others have appended. The other parameters are what Pi has if it lacks nothing. */
export async function readAgain(pi, context, { path, sessionId, entryCount, lastId = null }) {
  await context.waitForIdle();
  const manager = context.sessionManager;
  const from = shared.toldLeaf ? shared.toldLeaf.id : manager.getLeafId();
  Object.assign(shared, { hasSession: true, toldLeaf: undefined, knownSize: NaN });
  const hasAll = manager.getSessionId() === sessionId && manager.getEntries().length === entryCount;
  if (!hasAll || manager.getLeafId() !== lastId) manager.setSessionFile(path);
  await move(pi, context, from, manager.getLeafId());
}

/** Pi notes its model and thinking level only in the session that it was started on, which may have been a stand-in. */
export function noteSelection({ sessionManager: manager, model }, level) {
  const branch = manager.getBranch();
  if (
    model &&
    model.id !== "unknown" &&
    !branch.some((it) => it.type === "model_change" || it.message?.role === "assistant")
  )
    manager.appendModelChange(model.provider, model.id);
  if (!branch.some((it) => it.type === "thinking_level_change")) manager.appendThinkingLevelChange(level);
}
