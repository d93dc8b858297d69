// What the prompt's text attaches, and adding to it by paste or drop.
import type { AttachedItem } from "../src/wire";
import { insert, onChange, prompt, setText } from "./box";
import { ask, create, part } from "./page";

/** How many milliseconds of typing are looked at together. */
const PAUSE = 80;

let timer: ReturnType<typeof setTimeout> | undefined;
/** While a paste or a drop is on its way into the text. */
let adding: Promise<void> | undefined;

export function afterAdding(work: () => void): void {
  if (adding) void adding.then(work);
  else work();
}

export function refreshAttached(): void {
  timer ??= setTimeout(() => void draw(), PAUSE);
}

async function draw(): Promise<void> {
  timer = undefined;
  const text = prompt.value;
  const items = (text && (await ask("pi/attached", { text }))?.items) || [];
  const list = part("attached");
  const key = JSON.stringify(items);
  if (text !== prompt.value || key === list.dataset.key) return;
  list.dataset.key = key;
  list.replaceChildren(...items.map(chip));
}

function chip({ label, mark, problem }: AttachedItem): HTMLElement {
  const remove = create("button", { textContent: "×", ariaLabel: `Remove ${label}`, title: "Remove" });
  remove.onclick = () => {
    // Not where the mark is the start of a longer path.
    const literal = mark.replace(/[^\w\s]/g, (sign) => `\\u${sign.charCodeAt(0).toString(16).padStart(4, "0")}`);
    setText(prompt.value.replace(new RegExp(`${literal}(?![\\w/-]|[.:]\\w) ?`, "g"), ""));
    prompt.focus();
  };
  const item = create("li", { title: label });
  item.append(create("span", { textContent: label }), remove);
  if (problem) item.append(create("p", { role: "alert", textContent: problem }));
  return item;
}

function base64Of(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve((reader.result as string).replace(/^[^,]*,/, ""));
    reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
    reader.readAsDataURL(file);
  });
}

function add(marks: () => Promise<{ text: string } | undefined>): void {
  const added: Promise<void> = Promise.resolve(adding)
    .then(marks)
    .then((it) => it && insert(`${it.text} `), console.error)
    .finally(() => adding === added && (adding = undefined));
  adding = added;
}

function addImages(files: FileList): void {
  for (const file of files) add(async () => ask("pi/attach", { image: await base64Of(file) }));
}

prompt.addEventListener("paste", (event) => {
  // Office programs copy a picture of the text along with it.
  if (!event.clipboardData?.files.length || event.clipboardData.getData("text/plain")) return;
  event.preventDefault();
  addImages(event.clipboardData.files);
});

// VS Code would take over a drag that it hears of, and open the file.
for (const type of ["dragenter", "dragover"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    event.stopPropagation();
  });
}
document.addEventListener("drop", (event) => {
  const { dataTransfer: dropped } = event;
  const uris = dropped?.getData("text/uri-list").match(/^(file|vscode-remote):.*\S/gm);
  if (uris) add(() => ask("pi/attach", { attachments: uris.map((uri) => ({ uri })) }));
  else if (dropped?.files.length) addImages(dropped.files);
  else return;
  event.preventDefault();
});

onChange(refreshAttached);
