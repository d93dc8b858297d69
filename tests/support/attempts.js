// Attempts that a scripted model plays side by side.
import fs from "node:fs";
import { textOf } from "./client.js";

/**
 * The model goes by the last prompt that is a name of `ways`, since the attempts' requests come in any order. A step is a
 * call, or a reply as the model takes it. After the last, it says that it did that way.
 */
export function play(model, ways) {
  model.otherwise = ({ messages }) => {
    const wayOf = (message) =>
      message.role === "user" && Object.keys(ways).find((it) => textOf(message).startsWith(it));
    const prompt = messages.findLastIndex(wayOf);
    if (prompt < 0) return "Done.";
    const way = wayOf(messages[prompt]);
    const step = ways[way][messages.slice(prompt).filter(({ role }) => role === "assistant").length];
    return Array.isArray(step) ? { calls: [step] } : (step ?? `I did ${way}.`);
  };
}

/** A step that waits until `release` is called. */
export function held(call) {
  const { promise: hold, resolve: release } = Promise.withResolvers();
  return { text: "One moment.", calls: call && [call], hold, release };
}

/** A `bwrap` that fails, in front of the system's. */
export function hideBubblewrap(box) {
  box.write(`${box.bin}/bwrap`, "#!/bin/sh\necho 'not here' >&2; exit 1\n", { mode: 0o755 });
}

export function copiesOf(box) {
  const folder = `${box.home}/.local/share/pitree/attempts`;
  return fs.existsSync(folder) ? fs.readdirSync(folder) : [];
}

/** For the example project. All wait to be released, and only the second passes the check. */
export function threeWays(model) {
  const importing = (name) => [
    "edit",
    { path: "limiter.py", edits: [{ oldText: "import time", newText: `import ${name}\nimport time` }] },
  ];
  const steps = {
    "With a queue": held(importing("queue")),
    "With a lock": held(importing("threading")),
    "With a process": held(),
  };
  play(model, Object.fromEntries(Object.entries(steps).map(([prompt, step]) => [prompt, [step]])));
  const release = () => Object.values(steps).forEach((step) => step.release());
  return { prompts: Object.keys(steps), check: "grep threading limiter.py", release };
}
