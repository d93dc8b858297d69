// A run's question, at the end of the conversation. No key can answer it: its buttons never have the focus.
import type { ToPage } from "../src/conversation/messages";
import type { Question } from "../src/wire";
import { focusWithinView } from "./focus";
import { create, part, post } from "./page";

/** For this many milliseconds a new question ignores clicks, which were meant for what was there before. */
const ARMING_TIME = 600;

let shown: string | undefined;
let justAnswered = false;
/** By question: the text answers that were begun, for when their session is shown again. */
const begun = new Map<string, string>();

/** Returns whether it is another than before. */
export function showQuestion({ session, question, more }: ToPage & { type: "question" }): boolean {
  const key = question && `${session} ${question.id}`;
  const isNew = key !== shown;
  if (isNew) {
    shown = key;
    const answer = (answer?: string, reason?: string) =>
      question && post({ type: "answer", session, question: question.id, answer, reason });
    // What is being typed as a reason must not go on in no box at all.
    if (part("question").contains(document.activeElement)) focusWithinView(part("prompt"));
    part("question").replaceChildren(...(question && key ? card(question, key, answer) : []));
  }
  const count = part("question").querySelector(".more");
  if (count) count.textContent = more ? ` · ${more} more after this` : "";
  part("to-question").hidden = !question;
  return isNew;
}

function card(question: Question, key: string, answer: (text?: string, reason?: string) => void): HTMLElement[] {
  const heading = create("header", { textContent: question.sessionTitle });
  heading.append(create("span", { className: "more" }));
  const elements = [heading, create("p", { textContent: question.message })];
  if (question.detail) elements.push(create("pre", { textContent: withHiddenCharacters(question.detail) }));

  const buttons = create("fieldset", { disabled: true, title: "With the keyboard: /answer" });
  setTimeout(() => (buttons.disabled = false), ARMING_TIME);
  if (question.kind === "text") {
    const field = create("textarea", { value: begun.get(key) ?? question.prefill ?? "", tabIndex: -1 });
    field.ariaLabel = "Answer";
    field.oninput = () => begun.set(key, field.value);
    elements.push(field);
    buttons.append(button("Answer", () => answer(field.value)));
  }
  const choose = (option: string) =>
    option === question.reasonOption ? askWhy(buttons, (reason) => answer(option, reason)) : answer(option);
  buttons.append(...question.options.map((option) => button(option, () => choose(option))));
  if (question.kind === "text" || question.kind === "choice") buttons.append(button("Dismiss", () => answer()));
  const note = question.note ? [create("p", { className: "note", textContent: question.note })] : [];
  return [...elements, buttons, ...note];
}

/** The user has asked for this field, so it takes the focus, and the keys that follow at once. */
function askWhy(buttons: HTMLElement, send: (reason: string) => void): void {
  const field =
    part("question").querySelector("textarea") ??
    create("textarea", { placeholder: "Why not? Enter sends it", ariaLabel: "Why not?" });
  field.onkeydown = (event) => {
    const isSending = event.key === "Enter" && !event.shiftKey && !event.isComposing;
    if (!isSending && event.key !== "Escape") return;
    event.preventDefault();
    event.stopPropagation();
    focusWithinView(part("prompt"));
    if (isSending) send(field.value);
    else field.remove();
  };
  buttons.after(field);
  field.focus();
}

function button(textContent: string, press: () => void): HTMLButtonElement {
  const onclick = () => {
    justAnswered = true;
    press();
  };
  return create("button", { textContent, tabIndex: -1, onclick });
}

/** The second half of a double click on an answer would land on whatever has taken the button's place. */
function ignoreSecondClick(event: MouseEvent): void {
  if (event.type === "mousedown" && event.detail < 2) justAnswered = false;
  if (!justAnswered || event.detail < 2) return;
  event.preventDefault();
  event.stopPropagation();
}

window.addEventListener("mousedown", ignoreSecondClick, { capture: true });
window.addEventListener("click", ignoreSecondClick, { capture: true });
// A click leaves the focus where it is, except on a text.
part("question").addEventListener("mousedown", (event) => {
  if (!(event.target as Element).closest("p, pre, textarea")) event.preventDefault();
});

/** Spells out the characters that would hide or reorder a part of a command. */
function withHiddenCharacters(text: string): string {
  return text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (it) => `\\u{${it.codePointAt(0)?.toString(16)}}`);
}
