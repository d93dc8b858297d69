// One inline conversation: its place in a file, its turns, and the comment thread that shows them.
import * as vscode from "vscode";
import type { Pending } from "../review/pending";
import type { ReviewTarget } from "../review/review";
import type { Session } from "../sessions/session";
import type { Sessions } from "../sessions/sessions";
import { coalesced, literal, withoutImages } from "../ui/ui";
import type { EventParams, Info } from "../wire";

export class InlineTurn {
  running = true;
  session?: Session;
  /** Absent while the prompt waits its turn. */
  run?: Info["run"];
  promptId?: string;
  /** Why it did not finish. */
  failure?: string;
  /** The replies of the steps that have ended. */
  steps: string[] = [];
  private streaming = "";

  constructor(
    readonly prompt: string,
    private readonly draftId: string,
  ) {}

  get answer(): string {
    const failure = this.steps.at(-1)?.endsWith(this.failure ?? "") ? undefined : this.failure;
    return [...this.steps, this.streaming, failure].filter(Boolean).join("\n\n");
  }

  /** Only the events of its own run count. */
  apply(event: EventParams): void {
    if (event.type === "start" && event.draftId === this.draftId) this.run = event.run;
    if (!this.running || this.run === undefined || event.run !== this.run) return;
    if (event.type === "text") this.streaming += event.delta;
    if (event.type === "settled") this.steps.push(this.streaming);
    if (event.type === "settled" || event.type === "retry") this.streaming = "";
  }

  /** What was recorded takes the place of what was streamed. */
  setRecorded(answer: string): void {
    [this.steps, this.streaming] = [[answer], ""];
  }
}

/** A plain string is shown as it is. */
const comment = (name: string, body: string | vscode.MarkdownString, label?: string): vscode.Comment => ({
  author: { name },
  body,
  label,
  mode: vscode.CommentMode.Preview,
});

/** What a turn shows. */
interface Part {
  prompt: string;
  answer: string;
  label?: string;
}

const commentsOf = ({ prompt, answer, label }: Part) => [
  comment("You", prompt),
  comment("Pi", withoutImages(answer), label),
];

export class InlineThread {
  readonly turns: InlineTurn[] = [];
  widget?: vscode.CommentThread;
  /** The latest turn that had pending changes. */
  private changer?: InlineTurn;
  private drawn = "";

  constructor(
    readonly uri: vscode.Uri,
    public range: vscode.Range | undefined,
    private readonly sessions: Sessions,
    private readonly pending: Pending,
  ) {}

  get runningTurn(): InlineTurn | undefined {
    return this.turns.find((turn) => turn.running);
  }

  /** The turns to keep or undo, while any has pending changes. */
  get target(): ReviewTarget | undefined {
    this.changer = this.turns.findLast((turn) => turn === this.changer || this.pendingOf(turn));
    const [latest, ...earlier] = this.turns.flatMap((turn) => this.pendingOf(turn) ?? []).reverse();
    const earlierIds = earlier.filter(({ key }) => key === latest?.key).map(({ entryId }) => entryId);
    return latest && { ...latest, earlierIds };
  }

  /** It changed files, and none of that is pending now. */
  get isReviewed(): boolean {
    return !this.runningTurn && this.changer === this.turns.at(-1) && !this.turns.some((it) => this.pendingOf(it));
  }

  private pendingOf({ session: original, promptId }: InlineTurn): { key: number; entryId: string } | undefined {
    // After the server has restarted, the session is another object.
    const session = this.sessions.all.find(({ info }) => info.id === original?.info.id);
    const turn = this.pending.of(session).turns.find(({ entryId }) => entryId === promptId);
    return session && turn && { key: session.key, entryId: turn.entryId };
  }

  touches(uri: vscode.Uri, range?: vscode.Range): boolean {
    if (uri.toString() !== this.uri.toString() || !range || !this.range) return false;
    return range.start.line <= this.range.end.line && this.range.start.line <= range.end.line;
  }

  /** VS Code moves the widget with the text, but does not tell where to. */
  follow({ document, contentChanges }: vscode.TextDocumentChangeEvent): void {
    if (document.uri.toString() !== this.uri.toString()) return;
    for (const { range, text } of contentChanges) {
      if (!this.range) return;
      const growth = text.split("\n").length - 1 - (range.end.line - range.start.line);
      const moved = (at: vscode.Position) =>
        at.isAfter(range.start) || (range.isEmpty && at.isEqual(range.start))
          ? at.with(Math.max(range.start.line, at.line + growth))
          : at;
      this.range = document.validateRange(new vscode.Range(moved(this.range.start), moved(this.range.end)));
    }
  }

  showIn(widget: vscode.CommentThread): void {
    if (widget !== this.widget) this.widget?.dispose();
    this.widget = widget;
    widget.label = "Pi";
    widget.collapsibleState = vscode.CommentThreadCollapsibleState.Expanded;
    this.drawn = "";
    this.draw();
  }

  close(): void {
    this.widget?.dispose();
    this.widget = undefined;
  }

  /** One that is made without comments would open its box. */
  showAgain(controller: vscode.CommentController): void {
    const range = this.range ?? new vscode.Range(0, 0, 0, 0);
    this.showIn(controller.createCommentThread(this.uri, range, this.parts().flatMap(commentsOf)));
  }

  private parts(): Part[] {
    return this.turns.map(({ prompt, answer, running, run, session }) => {
      const activity = run === undefined && session?.isRunning ? "Waiting" : (session?.activity ?? "Working");
      return { prompt, answer, label: running ? literal(`${activity}…`) : undefined };
    });
  }

  readonly draw = coalesced(() => {
    const parts = this.parts();
    const context = this.runningTurn ? "running" : this.target ? "edited" : "done";
    const state = JSON.stringify([parts, context]);
    if (this.widget && state !== this.drawn) {
      this.drawn = state;
      this.widget.comments = parts.flatMap(commentsOf);
      this.widget.contextValue = context;
    }
    return Promise.resolve();
  }, 80);
}
