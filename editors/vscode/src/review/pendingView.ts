// The view of the shown session's pending changes: its turns, and their files.
import { posix } from "node:path";
import * as vscode from "vscode";
import { fileUri } from "../server/paths";
import type { Pending } from "./pending";
import type { ReviewTarget } from "./review";
import type { Sessions } from "../sessions/sessions";
import { counted, lineCounts, literal, setContext } from "../ui/ui";
import type { FileChange } from "../wire";

interface PendingRow extends ReviewTarget {
  item: vscode.TreeItem;
  children: PendingRow[];
}

function total(files: FileChange[]): string {
  const sum = (field: "added" | "removed") => files.reduce((sum, file) => sum + file[field], 0);
  return `+${sum("added")} −${sum("removed")}`;
}

export class PendingView implements vscode.TreeDataProvider<PendingRow> {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.changed.event;
  private readonly view = vscode.window.createTreeView("pitree.pending", {
    treeDataProvider: this,
    canSelectMany: true,
  });
  /** A redraw between a click's press and release would lose the click, so only a change causes one. */
  private drawn = "";

  constructor(
    private readonly sessions: Sessions,
    private readonly pending: Pending,
  ) {
    pending.onChange(() => this.draw());
  }

  private draw(): void {
    const list = this.pending.of(this.sessions.shown);
    const state = JSON.stringify([this.sessions.shown?.key, list]);
    if (state === this.drawn) return;
    this.drawn = state;
    const { files, canUndo, canRedo, error } = list;
    setContext("hasPending", files.length > 0);
    setContext("canUndoEdits", canUndo);
    setContext("canRedo", canRedo);
    setContext("pendingFailed", error !== undefined);
    this.view.message = error;
    this.view.description = files.length ? total(files) : undefined;
    const tooltip = files.length ? `${counted(files.length, "file")} with pending changes` : "";
    this.view.badge = { value: files.length, tooltip };
    this.changed.fire();
  }

  getChildren(parent?: PendingRow): PendingRow[] {
    const session = this.sessions.shown;
    if (parent || !session) return parent?.children ?? [];
    const { key } = session;
    const fileRow = (entryId: string, file: FileChange): PendingRow => {
      const { path } = file;
      const folder = posix.dirname(path);
      const item = {
        id: `${key}/${entryId}/${path}`,
        label: literal(posix.basename(path)),
        description: literal(`${lineCounts(file)}${folder === "." ? "" : ` · ${folder}`}`),
        tooltip: `${path}\n${lineCounts(file)}`,
        resourceUri: fileUri(session, path),
        iconPath: vscode.ThemeIcon.File,
        contextValue: "file",
        command: { command: "pitree.openPending", title: "Open", arguments: [{ key, entryId, path }] },
      };
      return { key, entryId, path, item, children: [] };
    };
    return this.pending.of(session).turns.map(({ entryId, title, files }) => ({
      key,
      entryId,
      item: {
        id: `${key}/${entryId}`,
        label: literal(title),
        description: total(files),
        iconPath: new vscode.ThemeIcon("account"),
        contextValue: "turn",
        collapsibleState: vscode.TreeItemCollapsibleState.Expanded,
      },
      children: files.map((file) => fileRow(entryId, file)),
    }));
  }

  getTreeItem({ item }: PendingRow): vscode.TreeItem {
    return item;
  }
}
