// The user's comments on lines, in files and in the sides of diffs, as comment threads.
import * as vscode from "vscode";
import { sideOf, uriOf } from "../files/diffs";
import type { Pending } from "./pending";
import { beforeSideOf } from "./pendingDiffs";
import { fileUri } from "../server/paths";
import type { Session } from "../sessions/session";
import type { Sessions } from "../sessions/sessions";
import { cancel, coalesced, Failure, input } from "../ui/ui";
import type { Comment } from "../wire";

interface Shown {
  session: Session;
  uri: vscode.Uri;
  comment: Comment;
}

const rangeOf = ({ start, end }: Comment) => new vscode.Range(start, 0, Math.max(start, end - 1), 0);

/** The session and the path of a diff's side. */
function diffSideOf(uri: vscode.Uri) {
  const [side, before] = [sideOf(uri), beforeSideOf(uri)];
  const [address, path] = [side?.session ?? before?.session, side?.file ?? before?.path];
  return address && path !== undefined ? { address, path } : undefined;
}

export class Comments {
  private readonly controller = vscode.comments.createCommentController("pitree-comments", "Comments for Pi");
  /** By URI and id. */
  private readonly threads = new Map<string, Shown & { thread: vscode.CommentThread }>();
  /** A text that no server has taken. The next comment starts with it. */
  private unsaved?: string;

  constructor(
    private readonly sessions: Sessions,
    private readonly pending: Pending,
  ) {
    pending.onChange(this.draw);
    vscode.window.onDidChangeVisibleTextEditors(this.draw);
  }

  private async wanted(): Promise<Shown[]> {
    const shown: Shown[] = [];
    for (const session of this.sessions.inUse) {
      const { comments } = this.pending.of(session);
      shown.push(...comments.map((comment) => ({ session, comment, uri: fileUri(session, comment.path) })));
      for (const { document } of comments.length ? vscode.window.visibleTextEditors : []) {
        const side = diffSideOf(document.uri);
        // Once is enough in a diff, so they are on its right side.
        if (side?.address.sessionId !== session.info.id || sideOf(document.uri)?.side !== "after") continue;
        const there = await session.request("pi/hunks", { path: side.path, text: document.getText() });
        shown.push(...there.comments.map((comment) => ({ session, comment, uri: document.uri })));
      }
    }
    return shown;
  }

  private readonly draw = coalesced(async () => {
    const wanted = new Map((await this.wanted()).map((it) => [`${it.uri.toString()} ${it.comment.id}`, it]));
    for (const [key, { thread, comment }] of this.threads) {
      if (JSON.stringify(wanted.get(key)?.comment) === JSON.stringify(comment)) continue;
      thread.dispose();
      this.threads.delete(key);
    }
    for (const [key, shown] of wanted) {
      const thread = this.threads.get(key)?.thread ?? this.threadFor(shown);
      this.threads.set(key, { ...shown, thread });
    }
  });

  private threadFor({ uri, comment }: Shown): vscode.CommentThread {
    const body = { author: { name: "You" }, body: comment.text, mode: vscode.CommentMode.Preview };
    return Object.assign(this.controller.createCommentThread(uri, rangeOf(comment), [body]), {
      label: "For the next prompt",
      canReply: false,
      collapsibleState: vscode.CommentThreadCollapsibleState.Expanded,
    });
  }

  /** On a button's hunk, the selection, or the hunk or line at the cursor. One that is at the cursor is changed. */
  async write(given: unknown): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    const button = given instanceof vscode.Uri ? undefined : (given as { uri: vscode.Uri; line: number } | undefined);
    const uri = button?.uri ?? editor?.document.uri;
    const side = uri && diffSideOf(uri);
    if (!uri || (uri.scheme !== "file" && !side)) throw new Failure("Put the cursor in a file first.");
    const selection = button || editor?.selection.isEmpty ? undefined : editor?.selection;
    const start = button?.line ?? editor?.selection.start.line ?? 0;
    const isHere = (it: Shown) =>
      it.uri.toString() === uri.toString() && rangeOf(it.comment).contains(new vscode.Position(start, 0));
    const old = selection ? undefined : [...this.threads.values()].find(isHere);
    if (old) return this.change(old.thread);

    const reading = vscode.workspace.openTextDocument(uri).then((document) => document.getText());
    const text = await input("A comment for the next prompt", this.unsaved);
    if (!text.trim()) return;
    this.unsaved = text;
    const folder = vscode.workspace.getWorkspaceFolder(uri)?.uri.toString();
    const session = await (side ? this.sessions.at(side.address) : this.sessions.get(folder));
    // Whole lines are selected up to the start of the next.
    const end = selection && selection.end.line + Math.sign(selection.end.character);
    const place = { path: side?.path ?? uri.fsPath, start, end, fileText: await reading };
    await session.request("pi/comment", { ...place, text, beforeText: await textBeside(uri) });
    this.unsaved = undefined;
  }

  /** Without a text, the user is asked. An empty one removes it. */
  async change(thread: unknown, text?: string): Promise<void> {
    const { session, comment } = [...this.threads.values()].find((it) => it.thread === thread) ?? cancel();
    await session.request("pi/comment", { id: comment.id, text: text ?? (await input("Comment", comment.text)) });
  }
}

/** The left side of a turn's diff or a comparison, for its right side. */
async function textBeside(uri: vscode.Uri): Promise<string | undefined> {
  const side = sideOf(uri);
  if (side?.side !== "after") return undefined;
  return Buffer.from(await vscode.workspace.fs.readFile(uriOf({ ...side, side: "before" }))).toString();
}
