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

/** For this many milliseconds a second send is taken for a double press. */
const DOUBLE_PRESS_TIME = 700;
/** Until the user does something else. */
let justSent: { id: string; changes: number; time: number } | undefined;
document.addEventListener("keydown", ({ key }) => key === "Enter" || (justSent = undefined), { capture: true });
document.addEventListener("mousedown", ({ target }) => target === part("send") || (justSent = undefined));
window.addEventListener("blur", () => (justSent = undefined));

/** After a send, a draft that was set aside comes back. A double press must not send that unread. */
function isDoublePress(): boolean {
  if (justSent?.changes !== box.changes) return false;
  return justSent.id !== box.id && performance.now() - justSent.time < DOUBLE_PRESS_TIME;
}

export function send(steer: boolean): void {
  const draft = { id: box.id, text: prompt.value.trim() };
  if (!draft.text || isDoublePress()) return;
  setBox({ ...box, id: crypto.randomUUID(), text: "", changes: box.changes + 1 }, "sent");
  justSent = { id: draft.id, changes: box.changes, time: performance.now() };
  post({ type: "send", box, draft, steer });
}

prompt.addEventListener("input", () => setText(prompt.value, "typed"));
part("swap").onclick = () => post({ type: "swap", box });
