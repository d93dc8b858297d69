// Pi's own file tools, made to work in the editor's buffers.
import { lstat } from "node:fs/promises";
import {
  createEditToolDefinition,
  createReadToolDefinition,
  createWriteToolDefinition,
  VERSION,
} from "@earendil-works/pi-coding-agent";

export const FILE_TOOLS = {
  read: createReadToolDefinition,
  edit: createEditToolDefinition,
  write: createWriteToolDefinition,
};
/** How often an edit is made anew because the user typed in between. */
const ATTEMPTS = 3;

/** The path of a call, as Pi 1.11 would have to be given it. Before, Pi dropped an `@` and evened out odd spaces. */
export function pathOf(input) {
  if (typeof input?.path !== "string" || !VERSION.startsWith("1.10.")) return input?.path;
  return input.path.replace(/^@/, "").replace(/[\u00a0\u2000-\u200a\u202f\u205f\u3000]/g, " ");
}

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
    // Pi tries a name's spellings until one is there. A file that is not saved yet is there too.
    access: (path) => lstat(path).catch((absent) => ask({ path }).catch(() => Promise.reject(absent))),
    mkdir: async () => {},
    readFile: async (path) => Buffer.from((before = await ask({ path }))),
    writeFile: async (path, after) => void notes.push(await ask({ path, before, after })),
  };
}

/** Pi's own tool, which works in the buffer where there is one, and otherwise just as it always does. */
export function withBuffers(name, cwd, options) {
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
