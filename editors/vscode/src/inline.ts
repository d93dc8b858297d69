// Inline continue: a prompt at the selection, and the answer in the same place, as a comment thread.
import * as vscode from "vscode";
import type { Operations } from "./operations";
import type { SessionEvent, Session, Sessions } from "./sessions";
import { coalesced, Failure, kindOf, literal, messageOf, withoutImages } from "./ui";
import type { Attachment, Range } from "./wire";

interface InlineTurn {
  thread: vscode.CommentThread;
  root: string;
  earlier: readonly vscode.Comment[];
  text: string;
  running: boolean;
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
  private readonly controller = vscode.comments.createCommentController("pitree", "Pi");
  private turn?: InlineTurn;

  constructor(
    private readonly sessions: Sessions,
    private readonly operations: Operations,
  ) {
    this.controller.options = { prompt: "Ask Pi to go on", placeHolder: "Ask Pi about this code, or to change it" };
    sessions.onEvent(({ session, event }) => this.handle(session, event));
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

  async ask({ thread, text }: vscode.CommentReply): Promise<void> {
    if (!text.trim()) return;
    if (this.turn?.thread !== thread) this.turn?.thread.dispose();
    const root = vscode.workspace.getWorkspaceFolder(thread.uri)?.uri.toString() ?? this.sessions.root;
    const turn: InlineTurn = (this.turn = {
      thread,
      root,
      earlier: [...thread.comments, comment("You", text)],
      text: "",
      running: true,
    });
    thread.label = "Pi";
    this.draw();
    const failure = await this.operations.send(root, text, thread.range && [attachment(thread.uri, thread.range)]).then(
      (answer) => answer.errorMessage ?? (answer.stopReason === "aborted" ? "Stopped." : undefined),
      (error) =>
        `${kindOf(error) === "cancelled" ? "" : messageOf(error)} Your prompt is back in the conversation's box.`,
    );
    Object.assign(turn, { running: false, text: [turn.text, failure].filter(Boolean).join("\n\n") });
    this.draw();
  }

  dismiss(thread = this.turn?.thread): void {
    thread?.dispose();
    this.controller.commentingRangeProvider = { provideCommentingRanges: () => [] };
    if (thread === this.turn?.thread) this.turn = undefined;
  }

  private handle(session: Session, { type }: SessionEvent): void {
    const turn = this.turn;
    if (session.root !== turn?.root) return;
    if (type === "start" && turn.running) turn.session ??= session;
    if (session !== turn.session) return;
    if (type === "reviewed" && !turn.running && !session.edits.size) return this.dismiss();
    if (type === "text" && turn.running) turn.text = session.stream?.text ?? "";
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
