// The page's skeleton, and its line to the extension.
import type { FromPage, PageParams, PageRequest, ToPage } from "../src/conversation/messages";
import type { Requests } from "../src/wire";

const host = acquireVsCodeApi();

export function post(message: FromPage): void {
  host.postMessage(message);
}

const awaited = new Map<number, (result: unknown) => void>();
let lastAsked = 0;

/** Gives nothing if the request has failed. */
export function ask<M extends PageRequest>(
  method: M,
  params: PageParams<M>,
): Promise<Requests[M]["result"] | undefined> {
  const id = ++lastAsked;
  post({ type: "ask", id, method, params });
  return new Promise((resolve) => awaited.set(id, resolve as (result: unknown) => void));
}

export function takeReply({ id, result }: ToPage & { type: "reply" }): void {
  awaited.get(id)?.(result);
  awaited.delete(id);
}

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
    <div id="live" aria-live="off"></div>
    <div id="question" role="alert"></div>
  </main>
  <p id="blocked" role="alert" hidden></p>
  <div id="review" class="bar" hidden>
    <span id="edits"></span>
    <button id="keep" data-run="keepAll" title="Keep all pending changes"></button>
    <button id="undo" data-run="undo" title="Undo the latest turn that changed files"></button>
    <button data-run="diff" title="Show all pending changes">Diff</button>
  </div>
  <div id="comments" class="bar" hidden><span id="comment-count"></span></div>
  <div id="jobs" class="bar" hidden><span id="job-names"></span><button data-run="jobs">Jobs</button></div>
  <p id="held-up" role="status" hidden>Your message waits for this command. Ctrl+B sends the command to the background.</p>
  <div id="running" class="bar" role="status" hidden>
    <span id="activity"></span>
    <button id="background" data-run="background" title="Let the command go on as a job, and the model carry on (Ctrl+B)" hidden>Background</button>
    <button id="to-question" hidden>Show</button><button id="stop">Stop</button>
  </div>
  <ul id="waiting" aria-label="Waiting messages"></ul>
  <div id="completions" role="listbox" aria-label="Suggestions" hidden></div>
  <div id="box">
    <textarea id="prompt" rows="1" aria-label="Prompt" aria-autocomplete="list" aria-controls="completions"></textarea>
    <ul id="attached" aria-label="Attached"></ul>
    <div class="bar">
      <button id="model" data-run="model" title="Choose the model"></button>
      <button id="level" data-run="thinking" title="Choose the thinking level"></button>
      <button id="swap" title="Swap with the draft that was set aside" hidden></button>
      <button id="send" title="Enter sends; /hotkeys lists all keys">Send</button>
    </div>
  </div>`;

export function part(id: string): HTMLElement {
  return document.getElementById(id) as HTMLElement;
}

/** Sets an element's text, and hides the element, or `holder`, without one. */
export function label(id: string, text: string | false | undefined, holder = id): void {
  part(id).textContent = text || "";
  part(holder).hidden = !text;
}

export function create<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
): HTMLElementTagNameMap[Tag] {
  return Object.assign(document.createElement(tag), properties);
}
