// The prompt box's text. Only the user writes it: the extension hears of each change, and may only ask for one.
import { type BoxAction, NO_SESSION, type ToBox } from "../src/conversation/messages";
import type { Draft } from "../src/wire";
import { label, part, post } from "./page";

export const prompt = part("prompt") as HTMLTextAreaElement;
let id: string = crypto.randomUUID();
let owner = NO_SESSION;
/** Absent for an ephemeral session, of whose text the page keeps no copy. */
let sessionId: string | undefined;
/** The box as it was before a reload, which may have cut off the last keys on their way to the extension. */
let kept = JSON.parse(sessionStorage.getItem("box") ?? "null") as (Draft & { sessionId: string }) | null;
/** The prompt that was selected last. Unchanged, it is not the user's work. */
let selected: string | undefined;
/** After a command that leads to another session, what the user does waits for that session. */
let leaving: { command: string; actions: BoxAction[] } | undefined;

/** `typed` is an edit at the cursor. In the other two, the whole text is new. */
export type Change = "typed" | "replaced" | "sent";
const listeners: ((change: Change) => void)[] = [];

export function onChange(listener: (change: Change) => void): void {
  listeners.push(listener);
}

export function act(action: BoxAction): void {
  if (leaving) return void leaving.actions.push(action);
  post({ ...action, owner });
  if (action.type === "send" && /^\/(new|clone)(\s|$)/.test(action.draft.text))
    leaving = { command: action.draft.id, actions: [] };
}

function draw(draft: Draft, change: Change): void {
  id = draft.id;
  if (prompt.value !== draft.text) prompt.value = draft.text;
  try {
    sessionStorage.setItem("box", JSON.stringify(sessionId ? { ...draft, sessionId } : null));
  } catch {
    // The text is too long for it, and an older one must not come back.
    sessionStorage.removeItem("box");
  }
  for (const listener of listeners) listener(change);
}

function write(draft: Draft, change: Change = "replaced"): void {
  draw(draft, change);
  act({ type: "typed", draft });
}

export function setText(text: string, change?: Change): void {
  write({ id, text }, change);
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
  const draft = { id, text: prompt.value.trim() };
  if (!draft.text && part("comments").hidden) return;
  // So that a second Enter sends nothing.
  if (!draft.text) part("comments").hidden = true;
  draw({ id: crypto.randomUUID(), text: "" }, "sent");
  act({ type: "send", draft, steer });
}

function show(shown: ToBox & { type: "show" }): void {
  const { draft = { id: crypto.randomUUID(), text: "" } } = shown;
  // A session that had no file is known only by its draft.
  const before = kept?.text.trim() && (kept.sessionId === shown.sessionId || kept.id === draft.id) && kept;
  [owner, sessionId, kept] = [shown.owner, shown.sessionId, null];
  if (leaving?.actions.length || (shown.keepsText && prompt.value.trim())) setText(prompt.value);
  else if (before) write({ id: before.id, text: before.text });
  else draw(draft, "replaced");
}

function edit(text: string): void {
  if (prompt.value === selected) setText(text);
  else if (text) write({ id: crypto.randomUUID(), text });
  selected = text ? prompt.value : undefined;
}

export function receive(message: ToBox): void {
  if (message.type === "show") show(message);
  else if (message.type === "aside") label("swap", message.count > 0 && `${message.count} set aside`);
  else if (message.type === "done") {
    if (message.id !== leaving?.command) return;
    const { actions } = leaving;
    leaving = undefined;
    actions.forEach(act);
  } else if (message.owner !== owner) return;
  else if (message.type === "insert") insert(message.text);
  else if (message.type === "edit") edit(message.text);
  else if (message.over === undefined || message.over.trim() === prompt.value.trim()) write(message.draft);
}

prompt.addEventListener("input", () => setText(prompt.value, "typed"));
part("swap").onclick = () => act({ type: "swap", text: prompt.value });
