// Brings earlier prompts of the project back into the prompt box, but never over text that was typed.
import { prompt, setText } from "./box";
import { ask } from "./page";

let prompts: string[] = [];
let at = -1;
/** Keys that are pressed while the list is fetched take effect in their order. */
let steps = Promise.resolve();

const holdsNothingTyped = () => prompt.value === "" || prompt.value === prompts[at];

/** 1 is further back. Returns false if the key should move the cursor instead. */
export function recall(by: 1 | -1): boolean {
  const passed = by === 1 ? prompt.value.slice(0, prompt.selectionStart) : prompt.value.slice(prompt.selectionEnd);
  if (!holdsNothingTyped() || passed.includes("\n")) return false;
  steps = steps.then(() => step(by));
  return true;
}

async function step(by: 1 | -1): Promise<void> {
  if (prompt.value === "") {
    if (by === -1) return;
    // A textarea turns each line break into "\n".
    prompts = ((await ask("pi/history", {}))?.prompts ?? []).map((text) => text.replace(/\r\n?/g, "\n"));
    at = -1;
  }
  if (!holdsNothingTyped()) return;
  at = Math.min(at + by, prompts.length - 1);
  setText(prompts[at] ?? "");
}
