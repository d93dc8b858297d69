// The prompt box's keys.
import { afterAdding } from "./attached";
import { act, onChange, prompt, send } from "./box";
import * as completions from "./completions";
import { recall } from "./history";
import { part, post } from "./page";

function enter(steer: boolean): void {
  if (!completions.takeChosen()?.goesOn) afterAdding(() => send(steer));
}

/** A run that was just sent is not shown yet, and is stopped all the same. Returns whether one is shown. */
function stop(): boolean {
  afterAdding(() => act({ type: "stop" }));
  return !part("running").hidden;
}

/** Returns whether the key was ours. */
function pressInList(key: string): boolean {
  if (key === "ArrowDown" || key === "ArrowUp") completions.move(key === "ArrowDown" ? 1 : -1);
  else if (key === "Tab") void completions.takeWhenReady();
  else if (key === "Escape") completions.close();
  else return false;
  return true;
}

/** Returns whether the key was ours. */
function press(key: string): boolean {
  if (key === "Enter" || key === "Alt+Enter") enter(key === "Enter");
  else if (key === "Alt+ArrowUp") act({ type: "takeBack" });
  else if (key === "Ctrl+r") post({ type: "run", command: "history" });
  else if (key === "Ctrl+b" && !part("background").hidden) part("background").click();
  else if (key === "Ctrl+ ") completions.suggest(true);
  else if (key === "ArrowUp" || key === "ArrowDown") return recall(key === "ArrowUp" ? 1 : -1);
  else if (key === "Escape") return stop();
  else return false;
  return true;
}

prompt.addEventListener("keydown", (event) => {
  if (event.isComposing || event.shiftKey) return;
  const isCommand = event.key !== "Enter" && (event.ctrlKey || event.metaKey);
  const key = `${isCommand ? (event.ctrlKey ? "Ctrl+" : "Meta+") : ""}${event.altKey ? "Alt+" : ""}${event.key}`;
  if (["ArrowLeft", "ArrowRight", "Home", "End"].includes(event.key)) completions.close();
  if (!(completions.isOpen() && pressInList(key)) && !press(key)) return;
  event.preventDefault();
  // VS Code would also run its own command for the key.
  event.stopPropagation();
});
onChange((change) => (change === "typed" ? completions.suggest() : completions.close()));
// Whoever writes must see where the prompt will land.
prompt.addEventListener("focus", () => post({ type: "endPreview" }));
part("stop").onclick = stop;
part("send").onclick = () => afterAdding(() => send(true));
