// The conversation's page. Its HTML comes from the server, which lets no conversation text become markup.
import { BUTTONS, type FromPage, type ToPage } from "../src/conversation/messages";
import { refreshAttached } from "./attached";
import { onChange, prompt, receive } from "./box";
import { focusWithinView } from "./focus";
import { showJobs, showLive, showWaiting } from "./live";
import { create, label, part, post, takeReply } from "./page";
import "./prompt";
import { showQuestion } from "./question";

const main = document.querySelector("main") as HTMLElement;

let shown = { key: "", elements: new Map<string, Element>(), earlier: 0 };
let following = true;

/** The end, or the start of a question that does not fit: nobody must see its buttons without what they allow. */
function placeToFollow(): number {
  const [end, question] = [main.scrollHeight - main.clientHeight, part("question")];
  const start = question.getBoundingClientRect().top - main.getBoundingClientRect().top + main.scrollTop;
  return question.hasChildNodes() ? Math.min(end, start) : end;
}

main.addEventListener("scroll", () => (following = placeToFollow() - main.scrollTop < 30));
const follow = () => following && main.scrollTo(0, Math.max(main.scrollTop, placeToFollow()));
new ResizeObserver(follow).observe(main);

/** Highlighted code has a text node for each token, so a match may lie in several. */
function showMatch(passage: Element | null, match?: string): void {
  CSS.highlights.delete("match");
  const start = match ? (passage?.textContent.indexOf(match) ?? -1) : -1;
  if (!passage || !match || start < 0) return;
  const [range, texts] = [new Range(), document.createTreeWalker(passage, NodeFilter.SHOW_TEXT)];
  const end = start + match.length;
  for (let passed = 0; passed < end && texts.nextNode();) {
    const text = texts.currentNode as Text;
    if (passed <= start) range.setStart(text, Math.min(start - passed, text.length));
    range.setEnd(text, Math.min(end - passed, text.length));
    passed += text.length;
  }
  CSS.highlights.set("match", new Highlight(range));
  range.startContainer.parentElement?.closest("details")?.setAttribute("open", "");
  main.scrollBy(0, range.getBoundingClientRect().top - main.getBoundingClientRect().top - main.clientHeight / 2);
}

function showPassages({ key, passages, earlier, previewed, match }: ToPage & { type: "passages" }): void {
  const [list, elements, fromEnd] = [part("passages"), new Map<string, Element>(), main.scrollHeight - main.scrollTop];
  // What has not changed keeps its element, and so its folds and selected text.
  for (const { id, html } of passages) {
    const element = shown.elements.get(id + html) ?? create("div", { innerHTML: html });
    element.classList.toggle("previewed", id === previewed);
    elements.set(id + html, element);
  }
  shown.elements.forEach((element, name) => elements.has(name) || element.remove());
  [...elements.values()].forEach(
    (element, at) => list.children[at] === element || list.insertBefore(element, list.children[at] ?? null),
  );
  label("earlier", earlier > 0 && `Show earlier entries (${earlier})`);
  part("preview").hidden = !previewed;
  if (key !== shown.key) {
    list
      .querySelectorAll<HTMLDetailsElement>(".previewed details:not(.thinking)")
      .forEach((fold) => (fold.open = true));
    following = !previewed;
    list.querySelector(".previewed")?.scrollIntoView();
    showMatch(list.querySelector(".previewed"), match);
  } else if (earlier < shown.earlier) main.scrollTop = main.scrollHeight - fromEnd;
  shown = { key, elements, earlier };
}

function showPending({ files, turns, canUndo, comments }: (ToPage & { type: "state" })["pending"]): void {
  label("edits", files > 0 && `${files} ${files === 1 ? "file" : "files"} changed`, "review");
  label(
    "comment-count",
    comments > 0 && `The next prompt sends ${comments} comment${comments > 1 ? "s" : ""}`,
    "comments",
  );
  label("keep", turns > 1 ? "Keep all" : "Keep");
  label("undo", canUndo && (turns > 1 ? "Undo last" : "Undo"));
}

function showState(state: ToPage & { type: "state" }): void {
  const { drawn, model, thinking, blocked, activity, waiting, pending } = state;
  document.body.dataset.revision = String(drawn ?? "");
  // Another model may not see the images.
  if (model !== part("model").textContent) refreshAttached();
  label("model", model);
  label("level", `thinking ${thinking}`);
  label("blocked", blocked);
  label("activity", activity && `${waiting.length ? `${waiting.length} queued · ` : ""}${activity}…`, "running");
  prompt.placeholder = activity ? "Enter steers, Alt+Enter waits" : "Prompt, /command, @file, !shell";
  showWaiting(waiting);
  showJobs(state.jobs);
  showPending(pending);
}

function scrollToQuestion(): void {
  following = true;
  main.scrollTo(0, placeToFollow());
}

onChange((change) => (following ||= change === "sent"));
part("to-question").onclick = scrollToQuestion;

document.addEventListener("click", (event) => {
  const { post: type, run, path, line } = (event.target as Element).closest("button")?.dataset ?? {};
  const command = BUTTONS.find((name) => name === run);
  if (type) post({ type } as FromPage);
  if (command) post({ type: "run", command });
  if (path) post({ type: "open", path, line: Number(line) });
});

window.addEventListener("message", ({ data }: MessageEvent<ToPage>) => {
  switch (data.type) {
    case "passages":
      showPassages(data);
      break;
    case "stream":
      part("answer").innerHTML = data.html;
      label("thinking", !data.html && data.thinking.slice(-400));
      break;
    case "state":
      showState(data);
      break;
    case "live":
      showLive(data.items);
      break;
    case "reply":
      takeReply(data);
      break;
    case "question":
      if (showQuestion(data) && following) scrollToQuestion();
      break;
    case "showQuestion":
      scrollToQuestion();
      break;
    case "focus":
      focusWithinView(prompt);
      break;
    default:
      receive(data);
  }
  follow();
});
for (const type of ["focus", "blur"])
  window.addEventListener(type, () => post({ type: "focusChanged", hasFocus: type === "focus" }));
post({ type: "ready" });
