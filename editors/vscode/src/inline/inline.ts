// Inline continue: a prompt at the selection, and the answer in the same place, as a comment thread.
import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import { selectionWithProblems } from "../prompt/attachments";
import type { DraftKeeper } from "../prompt/drafts";
import { InlineThread, InlineTurn } from "./inlineThread";
import type { Pending } from "../review/pending";
import type { PromptBox } from "../prompt/promptBox";
import type { Session } from "../sessions/session";
import type { Sessions } from "../sessions/sessions";
import { fileEditor, kindOf, messageOf, setContext } from "../ui/ui";
import type { Draft } from "../wire";

const CONTROLLER = "pitree";
/** The milliseconds within which a key counts as pressed twice. */
const SECOND_PRESS = 500;

/** A prompt that is being typed in a thread's box. */
interface InlineDraft extends Draft {
  session?: Session;
}

const isBox = ({ uri }: vscode.TextDocument) => uri.scheme === "comment" && uri.authority === CONTROLLER;

/** Messages to and from the window keep their order, so this ends when it has dealt with all that was sent before. */
const roundTrip = () => vscode.commands.executeCommand("setContext", "pitree.roundTrip", true);

/** The box loses the focus as it is emptied. An Enter too many must not reach the code. */
async function focusCode(): Promise<void> {
  setContext("justAsked", true);
  await vscode.commands.executeCommand("workbench.action.focusActiveEditorGroup");
  setTimeout(() => setContext("justAsked", false), SECOND_PRESS);
}

export class Inline {
  private controller?: vscode.CommentController;
  private readonly threads = new Set<InlineThread>();
  private opening = false;
  /** By the document that VS Code keeps for each box. */
  private readonly typed = new Map<vscode.TextDocument, InlineDraft>();

  constructor(
    private readonly sessions: Sessions,
    private readonly drafts: DraftKeeper,
    private readonly box: PromptBox,
    private readonly pending: Pending,
  ) {
    sessions.onEvent(({ session, event }) => {
      for (const thread of this.threads) {
        if ("session" in event) thread.turns.forEach((turn) => turn.session === session && turn.apply(event));
        thread.draw();
      }
    });
    pending.onChange(() => this.threads.forEach((thread) => thread.draw()));
    vscode.workspace.onDidChangeTextDocument((change) => {
      this.saveTyped(change.document);
      this.threads.forEach((thread) => thread.follow(change));
    });
    vscode.workspace.onDidCloseTextDocument((document) => this.setAside(document));
  }

  threadOf(widget: unknown): InlineThread | undefined {
    return [...this.threads].find((thread) => thread.widget === widget);
  }

  /**
   * Only a thread that the user starts gets the keyboard's focus, and where there is one already, VS Code folds that
   * instead. An unsent one cannot be reached except through its controller, so all are taken down for the moment.
   */
  async open(): Promise<void> {
    const focused = vscode.window.activeTextEditor?.document;
    if (this.opening || (focused && isBox(focused))) return;
    const editor = fileEditor();
    this.opening = true;
    this.threads.forEach((thread) => thread.close());
    const controller = this.renewController(editor);
    try {
      // The window asks for the ranges, and then takes the answer. It rebuilds every thread when it does.
      await roundTrip();
      await roundTrip();
      await vscode.commands.executeCommand("workbench.action.addComment");
    } finally {
      this.opening = false;
      this.threads.forEach((thread) => thread.showAgain(controller));
    }
  }

  /** A commenting range is offered just for the moment, so that files get no comment gutter. */
  private renewController({ document, selection }: vscode.TextEditor): vscode.CommentController {
    this.controller?.dispose();
    this.controller = vscode.comments.createCommentController(CONTROLLER, "Pi");
    this.controller.options = { prompt: "Ask Pi to go on", placeHolder: "Ask Pi about this code, or to change it" };
    this.controller.commentingRangeProvider = {
      provideCommentingRanges: (asked) =>
        this.opening && asked === document ? [new vscode.Range(selection.start.line, 0, selection.end.line, 0)] : [],
    };
    return this.controller;
  }

  private saveTyped(box: vscode.TextDocument): void {
    if (!isBox(box)) return;
    const text = box.getText();
    if (!text && !this.typed.has(box)) return;
    const draft = this.typed.get(box) ?? { id: randomUUID(), text };
    draft.text = text;
    if (!draft.session?.isOpen) draft.session = this.sessions.shown;
    this.typed.set(box, draft);
    this.drafts.save(draft.session, { id: draft.id, text, place: "inline" });
  }

  /** A box that is closed with text in it leaves that text among the conversation's drafts. */
  private setAside(box: vscode.TextDocument): void {
    const draft = this.typed.get(box);
    if (!draft) return;
    this.typed.delete(box);
    this.drafts.save(draft.session, { id: draft.id, text: draft.text, place: "aside" });
  }

  /** The draft of the box that has this text. Whatever is typed there next is another. */
  private takeTyped(text: string): InlineDraft {
    const [box, draft] = [...this.typed].find(([, it]) => it.text === text) ?? [];
    if (box) this.typed.delete(box);
    return draft ?? { id: randomUUID(), text };
  }

  async ask({ thread: widget, text }: vscode.CommentReply): Promise<void> {
    if (!text.trim()) return;
    // A key that is pressed twice sends again before the box is emptied.
    const isRepeat = ![...this.typed.values()].some((it) => it.text === text);
    if (isRepeat && [...this.threads].some((it) => it.turns.some((turn) => turn.running && turn.prompt === text)))
      return;
    const draft = this.takeTyped(text);
    const thread = this.threadOf(widget) ?? this.adopt(widget);
    const turn = new InlineTurn(text, draft.id);
    thread.turns.push(turn);
    thread.draw();
    void focusCode();
    await this.send(thread, turn, draft).catch((error) => {
      const reason = kindOf(error) === "cancelled" ? "" : messageOf(error);
      turn.failure =
        turn.run === undefined ? `${reason} Your prompt is among the conversation's drafts.` : reason || "Stopped.";
    });
    turn.running = false;
    thread.draw();
  }

  /** A new box on a thread's lines goes on with that thread. Other threads that have ended make way. */
  private adopt(widget: vscode.CommentThread): InlineThread {
    const { uri, range } = widget;
    const thread =
      [...this.threads].find((it) => it.touches(uri, range)) ??
      new InlineThread(uri, range, this.sessions, this.pending);
    for (const other of this.threads) if (other !== thread && !other.runningTurn) this.remove(other);
    this.threads.add(thread);
    thread.range = range;
    thread.showIn(widget);
    return thread;
  }

  private async send({ uri, range }: InlineThread, turn: InlineTurn, draft: InlineDraft): Promise<void> {
    const { id, text } = draft;
    const session = await this.sessions.get(vscode.workspace.getWorkspaceFolder(uri)?.uri.toString());
    turn.session = session;
    const attachments = range && [selectionWithProblems(uri, range)];
    // It was typed while another session was shown.
    if (draft.session?.isOpen && draft.session !== session)
      this.drafts.save(draft.session, { id, text: "", place: "inline" });
    const answering = this.box.send(session, { id, text }, { method: "pi/prompt", attachments });
    const { firstPromptId, promptId: lastPromptId, errorMessage, stopReason } = await answering;
    const promptId = firstPromptId ?? lastPromptId;
    turn.failure = errorMessage ?? (stopReason === "aborted" ? "Stopped." : undefined);
    turn.promptId = promptId;
    if (promptId) turn.setRecorded((await session.request("pi/turn", { entryId: promptId })).answer);
  }

  private remove(thread: InlineThread): void {
    thread.close();
    this.threads.delete(thread);
  }

  /** Closes the threads whose changes have all been kept or undone, unless a follow-up is being typed. */
  closeReviewed(): void {
    if ([...this.typed.values()].some(({ text }) => text)) return;
    for (const thread of this.threads) if (thread.isReviewed) this.close(thread);
  }

  dismiss(widget?: vscode.CommentThread): void {
    const thread = this.threadOf(widget);
    if (thread) this.close(thread);
    else widget?.dispose();
  }

  /** With the last thread, the editor's gutter for comments goes too. */
  private close(thread: InlineThread): void {
    this.remove(thread);
    if (this.controller && !this.threads.size)
      this.controller.commentingRangeProvider = { provideCommentingRanges: () => [] };
  }
}
