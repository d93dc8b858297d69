// The prompt box's text for each folder. It outlives selections, errors, the server and the window.
// It is kept in a file, because VS Code writes its own storage only every few seconds, and not at all in a crash.
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import * as path from "node:path";
import * as vscode from "vscode";
import type { Sessions } from "./sessions";
import { showError } from "./ui";

export interface Draft {
  text: string;
  /** Drafts that made way for another text, and come back after it is sent. */
  aside: string[];
  /** Prompts that were sent and have not started. The next window gets them as drafts. */
  waiting: string[];
  /** The text that a selection put there. Unchanged, it is not the user's work. */
  offered?: string;
}

const textsOf = ({ aside, waiting, text }: Draft): string[] => [...aside, ...waiting, text].filter((it) => it.trim());

export class Drafts {
  private readonly drafts = new Map<string, Draft>();
  /** What this window last had in each file. The rest there is another's, and stays. */
  private readonly stored = new Map<string, string[]>();
  private readonly emitter = new vscode.EventEmitter<void>();
  /** Not for what the user types. */
  readonly onChange = this.emitter.event;

  constructor(
    private readonly folder: string,
    private readonly sessions: Sessions,
  ) {
    sessions.onEvent(({ session: { root }, event }) => {
      if (event.type === "draft") this.offer(root, event.text);
      if (event.type === "start" && this.get(root).waiting.shift()) this.save(root);
    });
  }

  get(root: string): Draft {
    let draft = this.drafts.get(root);
    if (!draft) {
      this.drafts.set(root, (draft = this.load(root)));
      this.stored.set(root, textsOf(draft));
    }
    return draft;
  }

  typed(root: string, text: string): void {
    this.get(root).text = text;
    this.save(root);
  }

  /** Keeps a prompt until its run starts. */
  hold(root: string, text: string): void {
    this.get(root).waiting.push(text);
    this.save(root);
  }

  /** After a selection: puts its prompt in the box, and sets aside what the user had typed. */
  offer(root: string, text?: string): void {
    const draft = this.get(root);
    const own = draft.text.trim() !== "" && draft.text !== draft.offered;
    draft.offered = text;
    if (own && text === undefined) return;
    if (own) draft.aside.push(draft.text);
    this.show(root, text ?? draft.aside.pop());
  }

  /** For a prompt that could not be sent. What was typed since stays in front. */
  giveBack(root: string, text: string): void {
    const draft = this.get(root);
    draft.waiting = draft.waiting.filter((other) => other !== text);
    draft.aside.push(text);
    this.show(root, draft.text.trim() ? draft.text : draft.aside.pop());
  }

  sent(root: string): void {
    this.get(root).offered = undefined;
    this.show(root, this.get(root).aside.pop());
  }

  swap(root: string): void {
    const draft = this.get(root);
    if (draft.text.trim()) draft.aside.unshift(draft.text);
    this.show(root, draft.aside.pop());
  }

  private fileOf(root: string): string {
    return path.join(this.folder, `draft-${createHash("sha256").update(root).digest("hex")}.json`);
  }

  private load(root: string): Draft {
    try {
      const stored = JSON.parse(fs.readFileSync(this.fileOf(root), "utf8")) as Draft;
      const aside = [...stored.aside, ...stored.waiting];
      return { text: stored.text || (aside.pop() ?? ""), aside, waiting: [], offered: stored.offered };
    } catch {
      return { text: "", aside: [], waiting: [] };
    }
  }

  private save(root: string): void {
    if (this.sessions.shown?.root === root && !this.sessions.shown.info.path) return;
    const [file, draft] = [this.fileOf(root), this.get(root)];
    const own = new Set([...(this.stored.get(root) ?? []), ...textsOf(draft)]);
    const aside = [...textsOf(this.load(root)).filter((text) => !own.has(text)), ...draft.aside];
    try {
      fs.mkdirSync(this.folder, { recursive: true, mode: 0o700 });
      fs.writeFileSync(`${file}.new`, JSON.stringify({ ...draft, aside }), { mode: 0o600 });
      fs.renameSync(`${file}.new`, file);
      this.stored.set(root, textsOf(draft));
    } catch (error) {
      showError(error);
    }
  }

  private show(root: string, text = ""): void {
    this.typed(root, text);
    this.emitter.fire();
  }
}
