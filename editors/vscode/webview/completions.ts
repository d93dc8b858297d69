// The list of the server's completions for the text before the cursor.
import type { Completion, Completions } from "../src/wire";
import { prompt, replace } from "./box";
import { ask, create, part } from "./page";

const ASK_AGAIN_AFTER = 100;

const list = part("completions");
/** What the list shows, and the text that it was made for. */
let shown: (Completions & { text: string; explicit: boolean }) | undefined;
let chosen = -1;
/** Counts the questions to the server, of which only the last counts. */
let asked = 0;
let arriving = Promise.resolve();

const beforeCursor = () => prompt.value.slice(0, prompt.selectionStart);

export function isOpen(): boolean {
  return !list.hidden;
}

export function close(): void {
  asked++;
  shown = undefined;
  draw();
}

/** With `explicit`, any word is completed as a path. */
export function suggest(explicit = isOpen() && shown?.explicit === true): void {
  const [text, number] = [beforeCursor(), ++asked];
  if (!text) return close();
  arriving = ask("pi/complete", { text, explicit }).then((completions) => {
    if (number !== asked) return;
    const before = shown?.text === text ? shown.items[chosen] : undefined;
    shown = completions && { ...completions, text, explicit };
    // Where nothing has been typed yet, Enter must not choose for the user.
    chosen = completions?.typed ? 0 : -1;
    if (before) chosen = Math.max(0, completions?.items.findIndex((item) => item.text === before.text) ?? 0);
    draw();
    if (completions?.incomplete) setTimeout(() => number === asked && suggest(explicit), ASK_AGAIN_AFTER);
  });
}

export function move(by: 1 | -1): void {
  const count = list.children.length;
  chosen = (Math.max(chosen, by === 1 ? -1 : 0) + by + count) % count;
  markChosen();
}

/** Takes the chosen item, unless the list is behind the text or the item is typed already. */
export function takeChosen(): Completion | undefined {
  const item = shown?.text === beforeCursor() ? shown.items[chosen] : undefined;
  if (!item || item.text === shown?.typed) return undefined;
  take(item);
  return item;
}

/** Takes the chosen item, or else the first, of the list for what has been typed by now. */
export async function takeWhenReady(): Promise<void> {
  await arriving;
  const item = shown?.text === beforeCursor() ? shown.items[Math.max(0, chosen)] : undefined;
  if (item) take(item);
}

function take({ text, kind }: Completion): void {
  const end = prompt.selectionStart;
  const start = end - (shown?.typed.length ?? 0);
  if (kind !== "folder") close();
  replace(start, end, kind === "folder" ? text : `${text} `);
}

function draw(): void {
  const options = (shown?.items ?? []).map((item, at) => {
    const option = create("div", { id: `completion-${at}`, role: "option", title: `${item.text} ${item.detail}` });
    option.append(create("b", { textContent: item.text }), ` ${item.detail}`);
    option.onclick = () => shown?.text === beforeCursor() && take(item);
    return option;
  });
  list.replaceChildren(...options);
  list.hidden = !options.length;
  markChosen();
}

function markChosen(): void {
  [...list.children].forEach((option, at) => (option.ariaSelected = String(at === chosen)));
  const option = list.children[chosen];
  option?.scrollIntoView({ block: "nearest" });
  prompt.setAttribute("aria-activedescendant", option?.id ?? "");
}

// A click on the list leaves the focus in the prompt.
list.addEventListener("mousedown", (event) => event.preventDefault());
prompt.addEventListener("blur", close);
prompt.addEventListener("click", close);
