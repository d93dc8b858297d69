// What a run waits for: commands with their output so far, a retry, and messages that the model has not had yet.
import type { Job, LiveItem, WaitingMessage } from "../src/wire";
import { act } from "./box";
import { create, label, part } from "./page";

export function showLive(items: LiveItem[]): void {
  const elements = items.flatMap(({ title, text, clock }) => {
    const heading = create("header", {});
    heading.append(create("b", { textContent: clock }), ` ${title}`);
    return text ? [heading, create("pre", { textContent: text })] : [heading];
  });
  part("live").replaceChildren(...elements);
  part("background").hidden = !items.some((item) => item.jobId);
  part("held-up").hidden = !items.some((item) => item.holdsUpSteering);
}

export function showJobs(jobs: Job[]): void {
  label(
    "job-names",
    jobs.map(({ command, ending }) => (ending ? `${command} (${ending})` : command)).join(", "),
    "jobs",
  );
}

export function showWaiting(messages: WaitingMessage[]): void {
  const [list, key] = [part("waiting"), JSON.stringify(messages)];
  // A button that is drawn anew loses the focus, and a click that has begun.
  if (key === list.dataset.key) return;
  list.dataset.key = key;
  list.replaceChildren(...messages.map(row));
}

function row({ id, text, steer }: WaitingMessage): HTMLElement {
  const start = text.slice(0, 300);
  const item = create("li", { className: "bar" });
  item.append(
    create("b", { textContent: steer ? "Next step" : "After the run" }),
    create("span", { textContent: start, title: start }),
    create("button", {
      textContent: "Edit",
      title: "Take it back into the prompt (Alt+Up)",
      ariaLabel: `Take back: ${start}`,
      onclick: () => act({ type: "takeBack", id }),
    }),
  );
  return item;
}
