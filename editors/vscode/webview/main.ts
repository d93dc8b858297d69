// The conversation's page. Its HTML comes from the server, which lets no conversation text become markup.
import { BUTTONS, type FromPage, SLASH_COMMANDS, type ToPage } from "../src/messages";
import { focusWithinView } from "./focus";

const host = acquireVsCodeApi();
const post = (message: FromPage) => host.postMessage(message);

document.body.innerHTML = `
  <div id="preview" class="bar" hidden>
    <span>Preview</span>
    <button data-post="selectPreviewed">Continue here</button>
    <button data-post="endPreview">Back</button>
  </div>
  <main role="log">
    <button id="earlier" data-post="earlier" hidden></button>
    <div id="passages"></div>
    <article id="stream"><div id="thinking" class="thinking"></div><div id="answer" class="text"></div></article>
  </main>
  <p id="blocked" role="alert" hidden></p>
  <div id="review" class="bar" hidden>
    <span id="edits"></span>
    <button data-run="keep">Keep</button><button data-run="undo">Undo</button><button data-run="diff">Diff</button>
  </div>
  <div id="running" class="bar" role="status" hidden><span id="activity"></span><button data-run="stop">Stop</button></div>
  <div id="slash" role="listbox"></div>
  <div id="box">
    <textarea id="prompt" rows="1" aria-label="Prompt" placeholder="Prompt, or /command"></textarea>
    <div class="bar">
      <button id="model" data-run="model" title="Choose the model"></button>
      <button id="level" data-run="thinking" title="Choose the thinking level"></button>
      <button id="swap" data-post="swap" title="Swap with the draft that was set aside" hidden></button>
      <span></span>
      <button id="send" title="Enter sends; Shift+Enter starts a line">Send</button>
    </div>
  </div>`;

const part = (id: string) => document.getElementById(id) as HTMLElement;
const prompt = part("prompt") as HTMLTextAreaElement;
const main = document.querySelector("main") as HTMLElement;

/** Sets an element's text, and hides the element, or `holder`, without one. */
function label(id: string, text: string | false | undefined, holder = id): void {
  part(id).textContent = text || "";
  part(holder).hidden = !text;
}

let shown = { key: "", elements: new Map<string, Element>(), earlier: 0 };
let following = true;
main.addEventListener("scroll", () => (following = main.scrollHeight - main.scrollTop - main.clientHeight < 30));
const follow = () => following && main.scrollTo(0, main.scrollHeight);
new ResizeObserver(follow).observe(main);

function showPassages({ key, passages, earlier, previewed }: ToPage & { type: "passages" }): void {
  const [list, elements, fromEnd] = [part("passages"), new Map<string, Element>(), main.scrollHeight - main.scrollTop];
  // What has not changed keeps its element, and so its folds and selected text.
  for (const { id, html } of passages) {
    const element = shown.elements.get(id + html) ?? Object.assign(document.createElement("div"), { innerHTML: html });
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
  } else if (earlier < shown.earlier) main.scrollTop = main.scrollHeight - fromEnd;
  shown = { key, elements, earlier };
}

function suggest(): void {
  const typed = /^\/(\w*)$/.exec(prompt.value)?.[1];
  const options = Object.entries(SLASH_COMMANDS)
    .filter(([name]) => typed !== undefined && name.startsWith(typed))
    .map(([name, text]) => {
      const option = Object.assign(document.createElement("button"), { value: `/${name}`, role: "option" });
      option.append(Object.assign(document.createElement("b"), { textContent: option.value }), ` ${text}`);
      option.onclick = () => send(option.value);
      return option;
    });
  part("slash").replaceChildren(...options);
}

function send(text = prompt.value.trim()): void {
  if (!text) return;
  [prompt.value, following] = ["", true];
  post({ type: "send", text });
}

prompt.addEventListener("input", () => {
  post({ type: "typed", text: prompt.value });
  suggest();
});
// Whoever writes must see where the prompt will land.
prompt.addEventListener("focus", () => post({ type: "endPreview" }));
prompt.addEventListener("keydown", (event) => {
  const suggestion = part("slash").querySelector("button")?.value;
  if (event.isComposing || event.shiftKey) return;
  if (suggestion && (event.key === "ArrowDown" || event.key === "ArrowUp")) {
    // The first suggestion is the chosen one, so the list turns.
    const options = [...part("slash").children];
    if (event.key === "ArrowDown") part("slash").append(...options.slice(0, 1));
    else part("slash").prepend(...options.slice(-1));
    return event.preventDefault();
  }
  if (event.key === "Enter") send(suggestion);
  else if (event.key === "Tab" && suggestion) prompt.value = `${suggestion} `;
  else if (event.key === "Escape" && !part("running").hidden) post({ type: "run", command: "stop" });
  else return;
  event.preventDefault();
  suggest();
});
part("send").onclick = () => send();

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
      label("model", data.model);
      label("level", `thinking ${data.thinking}`);
      label("blocked", data.blocked);
      label(
        "activity",
        data.activity && `${data.queued ? `${data.queued} queued · ` : ""}${data.activity}…`,
        "running",
      );
      label("edits", data.edits > 0 && `${data.edits} ${data.edits === 1 ? "file" : "files"} changed`, "review");
      break;
    case "draft":
      if (prompt.value !== data.text) prompt.value = data.text;
      label("swap", data.aside > 0 && `${data.aside} set aside`);
      suggest();
      break;
    case "focus":
      focusWithinView(prompt);
  }
  follow();
});
post({ type: "ready" });
