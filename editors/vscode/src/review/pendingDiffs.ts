// Pending changes in the diff editor: a file beside what it would be with all of them undone.
import { basename } from "node:path";
import * as vscode from "vscode";
import { FlatFileSystem, refuse } from "../ui/documents";
import { fileUri } from "../server/paths";
import type { Pending } from "./pending";
import type { Session, SessionAddress } from "../sessions/session";
import type { Sessions } from "../sessions/sessions";
import { coalesced, literal } from "../ui/ui";
import type { FileChange } from "../wire";

const SCHEME = "pitree-before";

/** The query of a side's URI. The empty side of a deleted file has no session. */
interface Side {
  session?: SessionAddress;
  path: string;
}

const uriOf = (side: Side) =>
  vscode.Uri.from({ scheme: SCHEME, path: `/${side.path.replace(/^\//, "")}`, query: JSON.stringify(side) });

export function beforeSideOf({ scheme, query }: vscode.Uri): Side | undefined {
  return scheme === SCHEME && query ? (JSON.parse(query) as Side) : undefined;
}

export class PendingDiffs extends FlatFileSystem implements vscode.FileSystemProvider {
  private readonly changed = new vscode.EventEmitter<vscode.FileChangeEvent[]>();
  override readonly onDidChangeFile = this.changed.event;
  private mtime = Date.now();

  constructor(
    private readonly sessions: Sessions,
    pending: Pending,
  ) {
    super();
    vscode.workspace.registerFileSystemProvider(SCHEME, this, { isReadonly: true, isCaseSensitive: true });
    pending.onChange(coalesced(() => Promise.resolve(this.reloadOpen()), 200));
  }

  /** Reading a closed session's side opens it, which must not cause another reading. */
  private reloadOpen(): void {
    const used = this.sessions.inUse.map(({ info }) => info.id);
    const isLive = (uri: vscode.Uri) => used.includes(beforeSideOf(uri)?.session?.sessionId ?? "");
    const open = vscode.workspace.textDocuments.map(({ uri }) => uri).filter(isLive);
    this.mtime++;
    if (open.length) this.changed.fire(open.map((uri) => ({ type: vscode.FileChangeType.Changed, uri })));
  }

  async show(session: Session, files: FileChange[], line?: number): Promise<void> {
    const rows = files.map(({ path, status }) => {
      const file = fileUri(session, path);
      return [file, uriOf({ session: session.address, path }), status === "deleted" ? uriOf({ path }) : file] as const;
    });
    const [only, ...others] = rows;
    if (!only || others.length) return vscode.commands.executeCommand("vscode.changes", "Pi's edits", rows);
    const [file, before, after] = only;
    const title = literal(`${basename(file.fsPath)}: Pi's edits`);
    const selection = line === undefined ? undefined : new vscode.Range(line, 0, line, 0);
    await vscode.commands.executeCommand("vscode.diff", before, after, title, { selection });
  }

  stat(): vscode.FileStat {
    return { type: vscode.FileType.File, ctime: 0, mtime: this.mtime, size: 0 };
  }

  async readFile(uri: vscode.Uri): Promise<Uint8Array> {
    if (!uri.query) throw vscode.FileSystemError.FileNotFound(uri);
    const { session: address, path } = JSON.parse(uri.query) as Side;
    if (!address) return new Uint8Array();
    const session = await this.sessions.at(address);
    const file = fileUri(session, path).toString();
    const text = vscode.workspace.textDocuments.find((it) => it.uri.toString() === file)?.getText();
    const { before } = await session.request("pi/hunks", { path, text, withBefore: true });
    return Buffer.from(before ?? "");
  }

  writeFile = refuse;
}
