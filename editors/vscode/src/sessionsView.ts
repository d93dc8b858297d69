// Each workspace folder's sessions, forks under their parent.
import * as vscode from "vscode";
import type { Sessions } from "./sessions";
import { coalesced, literal, showError } from "./ui";
import type { Listed } from "./wire";

/** The picker has the rest. */
const LIMIT = 200;
const MAX_DEPTH = 6;

export interface SessionRow {
  root: string;
  session?: Listed;
  /** A folder's are fetched when it opens. */
  children?: SessionRow[];
  title?: string;
}

export class SessionsView implements vscode.TreeDataProvider<SessionRow> {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.changed.event;

  constructor(private readonly sessions: Sessions) {
    vscode.window.registerTreeDataProvider("pitree.sessions", this);
    const refresh = coalesced(() => Promise.resolve(this.changed.fire()), 500);
    sessions.onEvent(({ event }) => (event.type === "changed" || event.type === "switched") && refresh());
    sessions.server.onNotification(({ kind }) => kind === "listChanged" && refresh());
    vscode.workspace.onDidChangeWorkspaceFolders(refresh);
  }

  async getChildren(parent?: SessionRow): Promise<SessionRow[]> {
    const folders =
      vscode.workspace.workspaceFolders?.map(({ uri, name }): SessionRow => ({ root: uri.toString(), title: name })) ??
      [];
    const row = parent ?? (folders.length === 1 ? folders[0] : undefined);
    if (!row) return folders;
    if (row.children) return row.children;
    const { root } = row;
    const listing = await this.sessions.server.request("pi/list", { root, limit: LIMIT }).catch(showError);
    const top: SessionRow[] = [];
    const levels = [top];
    for (const session of listing?.sessions ?? []) {
      const depth = Math.min(session.depth, MAX_DEPTH);
      levels[depth]?.push({ root, session, children: (levels[depth + 1] = []) });
    }
    if (listing && listing.total > LIMIT) top.push({ root, title: `${listing.total - LIMIT} more…`, children: [] });
    return top;
  }

  getTreeItem(row: SessionRow): vscode.TreeItem {
    const { None, Expanded } = vscode.TreeItemCollapsibleState;
    const { root, session, children, title } = row;
    if (!children)
      return {
        id: root,
        label: title,
        iconPath: vscode.ThemeIcon.Folder,
        contextValue: "folder",
        collapsibleState: Expanded,
      };
    const command = { command: "pitree.resume", title: "Resume", arguments: [row] };
    if (!session) return { label: title, command };
    const active = this.sessions.shown?.info.path === session.path;
    return {
      id: `${root} ${session.path}`,
      label: literal(session.title),
      description: `${session.age} · ${session.messageCount}`,
      tooltip: `${session.firstMessage}\n\n${session.messageCount} messages · ${new Date(session.modified).toLocaleString()}\n${session.path}`,
      iconPath: active
        ? new vscode.ThemeIcon("debug-stackframe-active", new vscode.ThemeColor("charts.yellow"))
        : new vscode.ThemeIcon(session.depth ? "repo-forked" : "comment-discussion"),
      contextValue: "session",
      collapsibleState: children.length ? Expanded : None,
      command,
    };
  }
}
