// A turn's changes and the comparison of two branches, in the multi-file diff, and taking a file from a branch.
// A side's URI says all that is needed to fetch it, so a tab works on after a switch, a restart or a reload.
import * as vscode from "vscode";
import { FlatFileSystem, refuse } from "../ui/documents";
import { announceRestore } from "./restores";
import type { Session, SessionAddress } from "../sessions/session";
import type { Sessions } from "../sessions/sessions";
import { cancel, Failure, literal, setContext, showMessage } from "../ui/ui";
import type { Changes } from "../wire";

export const SCHEME = "pitree-diff";
const TALK = "Conversation.md";

interface Diff {
  session: SessionAddress;
  entryId: string;
  /** The left branch of a comparison. Absent for the changes of a turn. */
  baseId?: string;
  /** VS Code keeps the text of a URI, and a turn that runs goes on changing. */
  opened: number;
}

interface DiffSide extends Diff {
  side: "before" | "after";
  /** Absent for what was said on a branch. */
  file?: string;
}

export function uriOf(side: DiffSide): vscode.Uri {
  return vscode.Uri.from({ scheme: SCHEME, path: `/${side.file ?? TALK}`, query: JSON.stringify(side) });
}

export function sideOf(uri: unknown): DiffSide | undefined {
  return uri instanceof vscode.Uri && uri.scheme === SCHEME ? (JSON.parse(uri.query) as DiffSide) : undefined;
}

/** The stable typings have no class for the tab of a multi-file diff, which holds `textDiffs`. */
function activeDiff(): Diff | undefined {
  const input = vscode.window.tabGroups.activeTabGroup.activeTab?.input as
    { uri?: vscode.Uri; textDiffs?: vscode.TabInputTextDiff[] } | undefined;
  return sideOf(input?.uri ?? input?.textDiffs?.[0]?.modified);
}

export class Diffs extends FlatFileSystem implements vscode.FileSystemProvider {
  constructor(private readonly sessions: Sessions) {
    super();
    vscode.workspace.registerFileSystemProvider(SCHEME, this, { isReadonly: true, isCaseSensitive: true });
    const update = () => setContext("comparing", activeDiff()?.baseId !== undefined);
    vscode.window.tabGroups.onDidChangeTabs(update);
    vscode.window.tabGroups.onDidChangeTabGroups(update);
    update();
  }

  async showTurn(session: Session, entryId: string): Promise<void> {
    const changes = await session.request("pi/changes", { entryId }, "Comparing files");
    if (!changes.files.length) return showMessage(changes.note ?? "That turn changed no files.");
    await show(changes.title, { session: session.address, entryId, opened: Date.now() }, changes);
  }

  /** All that differs between the files at two entries. */
  async showRange(session: Session, title: string, baseId: string, entryId: string): Promise<void> {
    const changes = await session.request("pi/changes", { baseId, entryId }, "Comparing files");
    if (!changes.files.length) return showMessage(changes.note ?? `${title} has changed no files.`);
    await show(title, { session: session.address, baseId, entryId, opened: Date.now() }, changes);
  }

  async showComparison(session: Session, leftId: string, rightId?: string): Promise<void> {
    const { left, right } = await session.request("pi/compare", { leftId, rightId });
    const ends = { baseId: left.entryId, entryId: right.entryId };
    const changes = await session.request("pi/changes", ends, "Comparing files");
    const diff = { session: session.address, ...ends, opened: Date.now() };
    await show(`${left.title} ↔ ${right.title}`, diff, changes, { withTalk: true });
  }

  /** Takes the file of one side of a comparison, or else asks for a file and a branch. */
  async take(uri?: unknown): Promise<void> {
    const given = sideOf(uri);
    const { session: address, baseId, entryId } = given ?? activeDiff() ?? {};
    if (!address || !baseId || !entryId) throw new Failure("Compare two branches first.");
    const session = await this.sessions.at(address);
    const { from, file } = given?.file
      ? { from: given.side === "before" ? baseId : entryId, file: given.file }
      : await pickFile(session, baseId, entryId);
    announceRestore(session, await session.request("pi/restore", { entryId: from, paths: [file] }));
  }

  stat(): vscode.FileStat {
    return { type: vscode.FileType.File, ctime: 0, mtime: 0, size: 0 };
  }

  async readFile(uri: vscode.Uri): Promise<Uint8Array> {
    if (!uri.query) throw vscode.FileSystemError.FileNotFound(uri);
    const { session: address, entryId, baseId, side, file } = sideOf(uri) ?? refuse(uri);
    const session = await this.sessions.at(address);
    if (file !== undefined) {
      const texts = await session.request("pi/fileDiff", { entryId, baseId, path: file });
      return Buffer.from(texts[side] ?? "");
    }
    const { left, right } = await session.request("pi/compare", { leftId: baseId ?? entryId, rightId: entryId });
    return Buffer.from((side === "before" ? left : right).markdown);
  }

  writeFile = refuse;
}

async function show(title: string, diff: Diff, { files, note }: Changes, { withTalk = false } = {}): Promise<void> {
  const row = (file?: string, status = "modified") => {
    const before = uriOf({ ...diff, file, side: "before" });
    const after = uriOf({ ...diff, file, side: "after" });
    return [after, status === "added" ? undefined : before, status === "deleted" ? undefined : after];
  };
  const rows = files.map(({ path, status }) => row(path, status));
  if (note) showMessage(note);
  await vscode.commands.executeCommand("vscode.changes", literal(title), withTalk ? [row(), ...rows] : rows);
}

async function pickFile(session: Session, baseId: string, entryId: string): Promise<{ from: string; file: string }> {
  const { left, right } = await session.request("pi/compare", { leftId: baseId, rightId: entryId });
  const { files } = await session.request("pi/changes", { baseId, entryId }, "Comparing files");
  if (!files.length) throw new Failure("These branches have the same files.");
  const itemsOf = ({ entryId: from, title }: typeof left, lacking: string) =>
    files.map((change) => ({
      label: literal(change.path),
      iconPath: new vscode.ThemeIcon(change.status === lacking ? "trash" : "file"),
      description: literal(change.status === lacking ? `delete it, as in ${title}` : `from ${title}`),
      taken: { from, file: change.path },
    }));
  const separator = (label: string) => ({ label, kind: vscode.QuickPickItemKind.Separator });
  // The first item is the one that an Enter too many chooses.
  const items: (vscode.QuickPickItem & { taken?: { from: string; file: string } })[] = [
    { label: "Take nothing" },
    separator("left"),
    ...itemsOf(left, "added"),
    separator("right"),
    ...itemsOf(right, "deleted"),
  ];
  const picked = await vscode.window.showQuickPick(items, { title: "Take a file", matchOnDescription: true });
  return picked?.taken ?? cancel();
}
