// The prompt box's text: the draft that it shows, and telling the extension of each change.
import { type Box, NO_SESSION } from "../src/messages";
import { part, post } from "./page";

export const prompt = part("prompt") as HTMLTextAreaElement;
let box: Box = { owner: NO_SESSION, id: crypto.randomUUID(), text: "", changes: 0 };

/** The box as it was before a reload, which may have cut off the last keys on their way to the extension. */
export const kept = JSON.parse(sessionStorage.getItem("box") ?? "null") as Box | null;

/** `typed` is an edit at the cursor. In the other two, the whole text is new. */
export type Change = "typed" | "replaced" | "sent";
const listeners: ((change: Change) => void)[] = [];

export function onChange(listener: (change: Change) => void): void {
  listeners.push(listener);
}

function setBox(next: Box, change: Change): void {
  box = next;
  if (prompt.value !== box.text) prompt.value = box.text;
  try {
    sessionStorage.setItem("box", JSON.stringify(box.sessionId ? box : null));
  } catch {
    // The text is too long for it, and an older one must not come back.
    sessionStorage.removeItem("box");
  }
  for (const listener of listeners) listener(change);
}

/** What the user has typed since the draft was chosen stays. The extension hears of it, and chooses again. */
export function showDraft(draft: Box): void {
  if (draft.changes !== box.changes) return;
  setBox(draft, "replaced");
  post({ type: "shown", box });
}

export function setText(text: string, change: Change = "replaced"): void {
  setBox({ ...box, text, changes: box.changes + 1 }, change);
  post({ type: "typed", box });
}

export function replace(start: number, end: number, text: string): void {
  prompt.setRangeText(text, start, end, "end");
  setText(prompt.value, "typed");
}

/** At the cursor, set off from the word before it. */
export function insert(text: string): void {
  const at = prompt.selectionEnd;
  replace(at, at, /\S/.test(prompt.value.charAt(at - 1)) ? ` ${text}` : text);
}

export function send(steer: boolean): void {
  const draft = { id: box.id, text: prompt.value.trim() };
  if (!draft.text) return;
  setBox({ ...box, id: crypto.randomUUID(), text: "", changes: box.changes + 1 }, "sent");
  post({ type: "send", box, draft, steer });
}

prompt.addEventListener("input", () => setText(prompt.value, "typed"));
part("swap").onclick = () => post({ type: "swap", box });
