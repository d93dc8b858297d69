// What the user does with pending changes: keep, undo, redo, see them as a diff, and go from one to the next.
import * as vscode from "vscode";
import { type Hunks, lineOf } from "./hunks";
import { fileUri, findFile } from "../server/paths";
import type { Pending } from "./pending";
import type { PendingDiffs } from "./pendingDiffs";
import { forgetRestore, writeAfterAsking } from "../files/restores";
import type { Params } from "../server/server";
import type { Session } from "../sessions/session";
import type { Sessions } from "../sessions/sessions";
import { askInNotification, cancel, Failure, kindOf, literal, messageOf, showError, showMessage } from "../ui/ui";

const STATUS_TIME = 5000;
const { Keyboard, Mouse } = vscode.TextEditorSelectionChangeKind;

/** What a row, a lens or a button stands for. With no field, it is the shown session's latest turn that changed files. */
export interface ReviewTarget {
  /** The session's. */
  key?: number;
  entryId?: string;
  /** Further turns, each older than the one before. */
  earlierIds?: string[];
  path?: string;
  hunks?: string[];
  /** Where the first of them is. */
  line?: number;
  all?: boolean;
}

function scopeOf({ entryId, path, hunks, all }: ReviewTarget): Omit<Params<"pi/review">, "session" | "undo"> {
  if (hunks) return { hunks };
  return { entryId, paths: path === undefined ? undefined : [path], all };
}

function nothingToDo(message: string): never {
  throw new Failure(message, { kind: "nothingToDo" });
}

export class Review {
  private readonly reviewed = new vscode.EventEmitter<void>();
  /** The user has kept or undone something, and `Pending` knows what is left. */
  readonly onDidReview = this.reviewed.event;
  private status?: vscode.Disposable;
  private waiting = 0;
  private moving: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly sessions: Sessions,
    private readonly pending: Pending,
    private readonly hunks: Hunks,
    private readonly diffs: PendingDiffs,
  ) {}

  private async sessionOf({ key }: ReviewTarget): Promise<Session> {
    if (key === undefined) return this.sessions.get();
    const session = this.sessions.byKey(key);
    if (!session) throw new Failure("Its session was closed meanwhile, so nothing was changed.");
    return session;
  }

  async end(undo: boolean, target: ReviewTarget): Promise<void> {
    const session = await this.sessionOf(target);
    const request = async () => {
      const messages: string[] = [];
      for (const entryId of [target.entryId, ...(target.earlierIds ?? [])])
        messages.push((await session.request("pi/review", { undo, ...scopeOf({ ...target, entryId }) })).message);
      return { message: messages.join(" ") };
    };
    const message = await this.change(session, request).catch((error) => offerRevert(session, error));
    this.reviewed.fire();
    if (undo && !target.hunks) showMessage(message);
    else this.showStatus(message);
  }

  /** Keeps or undoes the hunks at the cursor, and goes on to the next unless the user has gone elsewhere. */
  endAndGoOn(undo: boolean): Promise<void> {
    // Where the cursor is now, unless an earlier key is about to move it: the user may move on at once.
    const pressedAt = this.waiting ? undefined : vscode.window.activeTextEditor?.selection;
    return this.inTurn(async () => {
      const editor = vscode.window.activeTextEditor;
      const selection = pressedAt ?? editor?.selection;
      if (!editor || !selection) return nothingToDo("This file has no pending changes.");
      const target = await this.hunksIn(editor.document, selection);
      let hasLeft = !editor.selection.isEqual(selection);
      const watch = vscode.window.onDidChangeTextEditorSelection(({ kind }) => {
        hasLeft ||= kind === Keyboard || kind === Mouse;
      });
      await this.end(undo, target).finally(() => void watch.dispose());
      if (!hasLeft && vscode.window.activeTextEditor === editor) await this.goOn(editor, target);
    });
  }

  /** A diff is not left while it has a change to go to. */
  private async goOn(editor: vscode.TextEditor, { key, path, line = 0 }: ReviewTarget): Promise<void> {
    const session = await this.sessionOf({ key });
    const isInDiff = !(vscode.window.tabGroups.activeTabGroup.activeTab?.input instanceof vscode.TabInputText);
    const here = isInDiff ? (await this.hunks.in(editor.document))?.hunks : undefined;
    const below = here?.find(({ start }) => start >= line) ?? here?.[0];
    if (below) {
      editor.selection = new vscode.Selection(below.start, 0, below.start, 0);
      return editor.revealRange(editor.selection, vscode.TextEditorRevealType.InCenterIfOutsideViewport);
    }
    const next = await session.request("pi/nextHunk", { path, line, inclusive: true });
    if (next.path === undefined) return;
    await (isInDiff ? this.diff({ key, path: next.path, line: next.line }) : reveal(session, next.path, next.line));
  }

  /** Takes back the last thing that was done to the files, or the last undo. */
  goBack(method: "pi/undo" | "pi/redo"): Promise<void> {
    return this.inTurn(async () => {
      const session = await this.sessions.get();
      forgetRestore(session);
      const message = await this.change(session, () => session.request(method, {}));
      if (method === "pi/undo") showMessage(message);
      else this.showStatus(message);
    });
  }

  /** A key that is pressed twice goes on from where the first press ends. */
  private inTurn(work: () => Promise<void>): Promise<void> {
    this.waiting++;
    const done = this.moving.then(work).finally(() => this.waiting--);
    this.moving = done.catch(() => {});
    return done;
  }

  /** One that fails may have done a part of its work. */
  private async change(session: Session, request: () => Promise<{ message: string }>): Promise<string> {
    return (await request().finally(() => this.pending.refresh(session))).message;
  }

  private showStatus(message: string): void {
    this.status?.dispose();
    this.status = vscode.window.setStatusBarMessage(literal(message), STATUS_TIME);
  }

  /** The file of a title bar's button, or else the active editor's. */
  fileTarget(given: unknown): ReviewTarget {
    const uri = given instanceof vscode.Uri ? given : vscode.window.activeTextEditor?.document.uri;
    const { session, path } = (uri && this.pending.fileOf(uri)) ?? nothingToDo("This file has no pending changes.");
    return { key: session.key, path };
  }

  private async hunksIn(document: vscode.TextDocument, { start, end }: vscode.Range): Promise<ReviewTarget> {
    const found = (await this.hunks.in(document)) ?? nothingToDo("This file has no pending changes.");
    // Whole lines are selected up to the start of the next.
    const last = end.character === 0 && end.line > start.line ? end.line - 1 : end.line;
    const hunks = found.hunks.filter((hunk) => {
      const line = lineOf(hunk, document);
      return line <= last && start.line < Math.max(hunk.end, line + 1);
    });
    if (!hunks.length) nothingToDo("The cursor is on no pending change.");
    const { session, path } = found.file;
    return { key: session.key, path, line: hunks[0]?.start, hunks: hunks.map(({ id }) => id) };
  }

  async diff(target: ReviewTarget): Promise<void> {
    const session = await this.sessionOf(target);
    const { files, turns, error } = await this.pending.refresh(session);
    if (error) throw new Failure(error);
    const wanted = [target.entryId, ...(target.earlierIds ?? [])];
    const ofTurn = turns.filter(({ entryId }) => wanted.includes(entryId)).flatMap(({ files }) => files);
    const named = target.path !== undefined && findFile(session, files, fileUri(session, target.path));
    const chosen = files.filter((file) => {
      if (target.path !== undefined) return file.path === target.path || file === named;
      return target.entryId === undefined || ofTurn.some(({ path }) => path === file.path);
    });
    if (!chosen.length) nothingToDo("No changes are pending there.");
    await this.diffs.show(session, chosen, target.line);
  }

  /** The view exists only while there is something in it. */
  async showView(): Promise<void> {
    const { files, canRedo, error } = await this.pending.refresh(await this.sessions.get());
    if (!files.length && !canRedo && !error) nothingToDo("No changes are pending.");
    await vscode.commands.executeCommand("pitree.pending.focus");
  }

  /** At its first hunk. A deleted file can be seen only as a diff. */
  async open(target: ReviewTarget): Promise<void> {
    const session = await this.sessionOf(target);
    const file = this.pending.of(session).files.find(({ path }) => path === target.path);
    if (!file || file.status === "deleted") return this.diff(target);
    const { hunks } = await session.request("pi/hunks", { path: file.path });
    await reveal(session, file.path, hunks.find(({ entryId }) => entryId === target.entryId)?.start ?? 0);
  }

  next(backwards: boolean): Promise<void> {
    return this.inTurn(() => this.move(backwards));
  }

  private async move(backwards: boolean): Promise<void> {
    const session = await this.sessions.get();
    const editor = vscode.window.activeTextEditor;
    // A binary file's tab has no text editor.
    const tab = vscode.window.tabGroups.activeTabGroup.activeTab?.input as { uri?: vscode.Uri } | undefined;
    const uri = editor?.document.uri ?? tab?.uri;
    const from = uri?.scheme === "file" ? { path: uri.fsPath, line: editor?.selection.active.line ?? 0 } : {};
    const { path, line, number, total } = await session.request("pi/nextHunk", { ...from, backwards });
    if (path === undefined) {
      const onlyDeleted = this.pending.of(session).files.length > 0;
      return nothingToDo(onlyDeleted ? "Only deleted files are left, in Pending Changes." : "No changes are pending.");
    }
    await reveal(session, path, line);
    this.showStatus(`Change ${number} of ${total}`);
  }
}

/** For a turn that was kept. The notification stays until it is answered, so the command does not wait for it. */
function offerRevert(session: Session, error: unknown): never {
  const remedy = (error as Failure).data?.remedy;
  if (!remedy) throw error;
  const revert = () => writeAfterAsking(session, "pi/revert", String(remedy.params.entryId));
  askInNotification(messageOf(error), [remedy.title], "info")
    .then((answer) => (answer ? revert() : undefined))
    .catch(showError);
  return cancel();
}

async function reveal(session: Session, path: string, line: number): Promise<void> {
  const selection = new vscode.Range(line, 0, line, 0);
  await vscode.commands.executeCommand("vscode.open", fileUri(session, path), { selection });
}

/** Having nothing to do is no error, and an undo that left something out has done the rest. */
export function explainOutcome(error: unknown): void {
  const kind = kindOf(error);
  if (kind !== "nothingToDo" && kind !== "conflict") throw error;
  showMessage(messageOf(error), kind === "conflict" ? "warning" : "info");
}
