// Inline continue: a prompt at the selection, and the answer in the same place, as a comment thread.
import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import type { DraftKeeper } from "./drafts";
import type { Prompts } from "./prompts";
import type { Session, SessionEvent } from "./session";
import type { Sessions } from "./sessions";
import { coalesced, Failure, kindOf, literal, messageOf, withoutImages } from "./ui";
import type { Attachment, Draft, Info, Range } from "./wire";

const CONTROLLER = "pitree";

interface InlineTurn {
  thread: vscode.CommentThread;
  earlier: readonly vscode.Comment[];
  draftId: string;
  /** The answer so far. */
  text: string;
  running: boolean;
  session?: Session;
  /** Absent while the prompt waits its turn. */
  run?: Info["run"];
}

/** A prompt that is being typed in a thread's box. */
interface InlineDraft extends Draft {
  session?: Session;
}

const onWire = ({ start, end }: vscode.Range): Range => ({
  start: { line: start.line, character: start.character },
  end: { line: end.line, character: end.character },
});

function attachment(uri: vscode.Uri, range: vscode.Range): Attachment {
  const diagnostics = vscode.languages
    .getDiagnostics(uri)
    .map((it) => ({ range: onWire(it.range), message: it.message, severity: it.severity + 1 }));
  return { uri: uri.toString(), range: onWire(range), diagnostics };
}

const comment = (name: string, body: string, label?: string): vscode.Comment => ({
  author: { name },
  body: withoutImages(body),
  label,
  mode: vscode.CommentMode.Preview,
});

export class Inline {
  private readonly controller = vscode.comments.createCommentController(CONTROLLER, "Pi");
  private turn?: InlineTurn;
  /** By the document that VS Code keeps for each box. */
  private readonly typed = new Map<vscode.TextDocument, InlineDraft>();

  constructor(
    private readonly sessions: Sessions,
    private readonly drafts: DraftKeeper,
    private readonly prompts: Prompts,
  ) {
    this.controller.options = { prompt: "Ask Pi to go on", placeHolder: "Ask Pi about this code, or to change it" };
    sessions.onEvent(({ session, event }) => this.handle(session, event));
    vscode.workspace.onDidChangeTextDocument(({ document }) => this.saveTyped(document));
    vscode.workspace.onDidCloseTextDocument((document) => this.setAside(document));
  }

  /** The session that answers in the thread. */
  get session(): Session | undefined {
    return this.turn?.session;
  }

  /**
   * Only a thread that the user starts gets the keyboard's focus, and that needs a commenting range.
   * The range is offered just for the moment, so that files get no comment gutter.
   */
  async open(): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    if (editor?.document.uri.scheme !== "file") throw new Failure("Put the cursor in a file first.");
    const { document, selection } = editor;
    let opening = true;
    await new Promise<void>((offered) => {
      this.controller.commentingRangeProvider = {
        provideCommentingRanges: (asked) => {
          if (!opening || asked !== document) return [];
          setTimeout(offered, 30);
          return [new vscode.Range(selection.start.line, 0, selection.end.line, 0)];
        },
      };
      setTimeout(offered, 2000);
    });
    await vscode.commands.executeCommand("workbench.action.addComment");
    opening = false;
  }

  private saveTyped(box: vscode.TextDocument): void {
    if (box.uri.scheme !== "comment" || box.uri.authority !== CONTROLLER) return;
    const text = box.getText();
    if (!text && !this.typed.has(box)) return;
    const draft = this.typed.get(box) ?? { id: randomUUID(), text };
    draft.text = text;
    if (!draft.session?.isOpen) draft.session = this.sessions.shown;
    draft.session?.hold(draft);
    this.typed.set(box, draft);
    this.drafts.save(draft.session, { id: draft.id, text, place: "inline" });
  }

  /** A box that is closed with text in it leaves that text among the conversation's drafts. */
  private setAside(box: vscode.TextDocument): void {
    const draft = this.typed.get(box);
    if (!draft) return;
    this.typed.delete(box);
    this.drafts.save(draft.session, { id: draft.id, text: draft.text, place: "aside" });
    draft.session?.letGo(draft);
  }

  /** The draft of the box that has this text. Whatever is typed there next is another. */
  private takeTyped(text: string): InlineDraft {
    const [box, draft] = [...this.typed].find(([, it]) => it.text === text) ?? [];
    if (box) this.typed.delete(box);
    return draft ?? { id: randomUUID(), text };
  }

  async ask({ thread, text }: vscode.CommentReply): Promise<void> {
    if (!text.trim()) return;
    const draft = this.takeTyped(text);
    if (this.turn?.thread !== thread) this.turn?.thread.dispose();
    const earlier = [...thread.comments, comment("You", text)];
    const turn: InlineTurn = { thread, earlier, draftId: draft.id, text: "", running: true };
    this.turn = turn;
    thread.label = "Pi";
    this.draw();
    const failure = await this.send(turn, draft).catch((error) => {
      const reason = kindOf(error) === "cancelled" ? "" : messageOf(error);
      return turn.run === undefined
        ? `${reason} Your prompt is among the conversation's drafts.`
        : reason || "Stopped.";
    });
    turn.running = false;
    turn.text = [turn.text, failure].filter(Boolean).join("\n\n");
    this.draw();
  }

  /** Returns why the run did not finish, if it did not. */
  private async send(turn: InlineTurn, draft: InlineDraft): Promise<string | undefined> {
    const { uri, range } = turn.thread;
    const { id, text } = draft;
    this.drafts.save(draft.session, { id, text, place: "sent" });
    draft.session?.letGo(draft);
    turn.session = await this.sessions.get(vscode.workspace.getWorkspaceFolder(uri)?.uri.toString());
    const answering = this.prompts.send(turn.session, { id, text }, range && [attachment(uri, range)]);
    // It was typed while another session was shown.
    if (draft.session?.isOpen && draft.session !== turn.session)
      this.drafts.save(draft.session, { id, text: "", place: "inline" });
    const answer = await answering;
    return answer.errorMessage ?? (answer.stopReason === "aborted" ? "Stopped." : undefined);
  }

  dismiss(thread = this.turn?.thread): void {
    thread?.dispose();
    this.controller.commentingRangeProvider = { provideCommentingRanges: () => [] };
    if (thread === this.turn?.thread) this.turn = undefined;
  }

  private handle(session: Session, event: SessionEvent): void {
    const turn = this.turn;
    if (session !== turn?.session) return;
    if (event.type === "start" && event.draftId === turn.draftId) turn.run = event.run;
    if (event.type === "reviewed" && !turn.running && !session.edits.size) return this.dismiss();
    if (event.type === "text" && turn.running && event.run === turn.run) turn.text = session.stream?.text ?? "";
    this.draw();
  }

  private readonly draw = coalesced(() => {
    const { thread, earlier = [], text = "", running, session } = this.turn ?? {};
    if (thread) {
      thread.comments = [
        ...earlier,
        comment("Pi", text, running ? literal(`${session?.activity ?? "Working"}…`) : undefined),
      ];
      thread.contextValue = running ? "running" : session?.edits.size ? "edited" : "done";
      thread.canReply = !running;
    }
    return Promise.resolve();
  }, 80);
}
