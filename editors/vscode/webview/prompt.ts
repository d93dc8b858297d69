// The prompt box, with its list of slash commands.
import { type Box, NO_SESSION, SLASH_COMMANDS } from "../src/messages";
import { create, part, post } from "./page";

export const prompt = part("prompt") as HTMLTextAreaElement;
let box: Box = { owner: NO_SESSION, id: crypto.randomUUID(), text: "", changes: 0 };

/** The box as it was before a reload, which may have cut off the last keys on their way to the extension. */
export const kept = JSON.parse(sessionStorage.getItem("box") ?? "null") as Box | null;

function setBox(next: Box): void {
  box = next;
  try {
    sessionStorage.setItem("box", JSON.stringify(box.sessionId ? box : null));
  } catch {
    // The text is too long for it, and an older one must not come back.
    sessionStorage.removeItem("box");
  }
}

/** What the user has typed since the draft was chosen stays. The extension hears of it, and chooses again. */
export function showDraft(draft: Box): void {
  if (draft.changes !== box.changes) return;
  setBox(draft);
  if (prompt.value !== box.text) prompt.value = box.text;
  suggest();
  post({ type: "shown", box });
}

function reportTyped(): void {
  setBox({ ...box, text: prompt.value, changes: box.changes + 1 });
  post({ type: "typed", box });
  suggest();
}

function send(text = prompt.value.trim()): void {
  if (!text) return;
  const draft = { id: box.id, text };
  prompt.value = "";
  setBox({ ...box, id: crypto.randomUUID(), text: "", changes: box.changes + 1 });
  post({ type: "send", box, draft });
  prompt.dispatchEvent(new Event("send"));
  suggest();
}

function complete(command: string): void {
  prompt.value = `${command} `;
  reportTyped();
}

function suggest(): void {
  const typed = /^\/(\w*)$/.exec(prompt.value)?.[1];
  const options = Object.entries(SLASH_COMMANDS)
    .filter(([name]) => typed !== undefined && name.startsWith(typed))
    .map(([name, text]) => {
      const option = create("button", { value: `/${name}`, role: "option", onclick: () => send(`/${name}`) });
      option.append(create("b", { textContent: option.value }), ` ${text}`);
      return option;
    });
  part("slash").replaceChildren(...options);
}

/** The first suggestion is the chosen one, so the list turns. */
function turnSuggestions(down: boolean): void {
  const options = [...part("slash").children];
  if (down) part("slash").append(...options.slice(0, 1));
  else part("slash").prepend(...options.slice(-1));
}

prompt.addEventListener("input", reportTyped);
// Whoever writes must see where the prompt will land.
prompt.addEventListener("focus", () => post({ type: "endPreview" }));
prompt.addEventListener("keydown", (event) => {
  const suggestion = part("slash").querySelector("button")?.value;
  if (event.isComposing || event.shiftKey) return;
  if (event.key === "Enter") send(suggestion);
  else if (suggestion && (event.key === "ArrowDown" || event.key === "ArrowUp"))
    turnSuggestions(event.key === "ArrowDown");
  else if (suggestion && event.key === "Tab") complete(suggestion);
  else if (event.key === "Escape" && !part("running").hidden) post({ type: "stop" });
  else return;
  event.preventDefault();
});
part("send").onclick = () => send();
part("swap").onclick = () => post({ type: "swap", box });
