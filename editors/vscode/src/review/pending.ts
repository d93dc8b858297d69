// The server's last word on each session's pending changes, asked for again whenever they may have changed.
import * as vscode from "vscode";
import { sideOf } from "../files/diffs";
import { findFile } from "../server/paths";
import type { Result } from "../server/server";
import { affects, type Session } from "../sessions/session";
import type { Sessions } from "../sessions/sessions";
import { coalesced, kindOf, messageOf } from "../ui/ui";
import type { FileChange } from "../wire";

export type PendingList = Result<"pi/pending"> & { error?: string };

export interface PendingFile extends FileChange {
  session: Session;
}

const NOTHING: PendingList = { files: [], turns: [], comments: [], hunks: 0, canUndo: false, canRedo: false };
/** The least time between two rounds of asking, in milliseconds. */
const PAUSE = 150;

export class Pending {
  private readonly lists = new WeakMap<Session, PendingList>();
  private readonly stale = new Set<Session>();
  /** Those that have had pending changes, which the editor's own undo or redo may bring back. */
  private readonly watched = new WeakSet<vscode.TextDocument>();
  private readonly emitter = new vscode.EventEmitter<void>();
  /** Also when the list is the same, since its hunks may have moved. */
  readonly onChange = this.emitter.event;

  constructor(private readonly sessions: Sessions) {
    sessions.onEvent(({ session, event }) => {
      if (affects(event, "pending")) this.invalidate([session]);
      if (event.type === "switched" || event.type === "closed") this.emitter.fire();
    });
    const all = () => this.invalidate(sessions.inUse);
    vscode.workspace.onDidChangeTextDocument(({ document }) => {
      if (document.uri.scheme !== "file") return;
      const isCommented = (it: Session) => findFile(it, this.of(it).comments, document.uri);
      if (this.fileOf(document.uri) || sessions.inUse.some(isCommented)) this.watched.add(document);
      if (this.watched.has(document) || !document.isDirty) all();
    });
    // What is committed is no longer pending.
    const commits = vscode.workspace.createFileSystemWatcher("**/.git/{index,logs/HEAD}");
    commits.onDidChange(all);
    commits.onDidCreate(all);
    vscode.window.onDidEndTerminalShellExecution(all);
    vscode.window.onDidChangeWindowState(({ focused }) => focused && all());
    vscode.window.onDidChangeActiveTextEditor(all);
    vscode.workspace.onDidDeleteFiles(all);
    vscode.workspace.onDidRenameFiles(all);
  }

  of(session?: Session): PendingList {
    return (session?.isOpen && this.lists.get(session)) || NOTHING;
  }

  /** Only the sessions that the folders use count, the shown one first. A turn's diff stands for its files. */
  fileOf(uri: vscode.Uri): PendingFile | undefined {
    const { shown, inUse } = this.sessions;
    const others = inUse.filter((it) => it !== shown);
    for (const session of shown ? [shown, ...others] : others) {
      const [{ files }, side] = [this.of(session), sideOf(uri)];
      const isOfTurn = side?.side === "after" && !side.baseId && side.session.sessionId === session.info.id;
      const file = isOfTurn ? files.find(({ path }) => path === side.file) : findFile(session, files, uri);
      if (file) return { ...file, session };
    }
    return undefined;
  }

  private requestsSent = 0;
  /** Which request each session's list came from. */
  private readonly answered = new WeakMap<Session, number>();

  /** When it ends, the list is at least as new as this call, whatever order the answers came in. */
  async refresh(session: Session): Promise<PendingList> {
    const number = ++this.requestsSent;
    const list = await session.request("pi/pending", {}).catch((error): PendingList => {
      return kindOf(error) === "cancelled" ? NOTHING : { ...NOTHING, error: messageOf(error) };
    });
    if (number > (this.answered.get(session) ?? 0)) {
      this.answered.set(session, number);
      this.lists.set(session, list);
      this.emitter.fire();
    }
    return list;
  }

  private invalidate(sessions: Session[]): void {
    sessions.forEach((session) => this.stale.add(session));
    this.refreshStale();
  }

  private readonly refreshStale = coalesced(async () => {
    const stale = [...this.stale].filter((session) => session.isOpen);
    this.stale.clear();
    await Promise.all(stale.map((session) => this.refresh(session)));
  }, PAUSE);
}
