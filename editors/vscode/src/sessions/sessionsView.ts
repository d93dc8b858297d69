// Each workspace folder's sessions, forks under their parent.
import * as vscode from "vscode";
import { affects, type Session } from "./session";
import { describeWithoutFile, type RunState, runStateOf, sessionsWithoutFile, STATE_ICONS } from "./sessionMarks";
import type { Sessions } from "./sessions";
import { coalesced, counted, literal, showError } from "../ui/ui";
import type { Listed } from "../wire";

/** The picker has the rest. */
const LIMIT = 200;
const MAX_DEPTH = 6;

export interface SessionRow {
  root: string;
  session?: Listed;
  /** Instead of `session`: the key of an open session that has no file. */
  key?: number;
  /** A folder's are fetched when it opens. */
  children?: SessionRow[];
  title?: string;
  /** It stands for the folder's archive. */
  archived?: boolean;
}

function iconOf(state: RunState, shown: boolean, session?: Listed): vscode.ThemeIcon {
  const colour = shown || state === "waiting" ? new vscode.ThemeColor("charts.yellow") : undefined;
  if (state) return new vscode.ThemeIcon(STATE_ICONS[state], colour);
  if (shown) return new vscode.ThemeIcon("debug-stackframe-active", colour);
  if (session?.unreviewedFiles) return new vscode.ThemeIcon("diff");
  if (session?.pinned) return new vscode.ThemeIcon("pinned");
  return new vscode.ThemeIcon(session?.depth ? "repo-forked" : "comment-discussion");
}

export class SessionsView implements vscode.TreeDataProvider<SessionRow> {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.changed.event;

  /** What VS Code was last given, by the row that it lies under. */
  private readonly drawn = new Map<SessionRow, string>();

  constructor(private readonly sessions: Sessions) {
    vscode.window.createTreeView("pitree.sessions", { treeDataProvider: this, canSelectMany: true });
    const refresh = coalesced(() => this.drawIfChanged(), 500);
    // The server tells of what changes in a session's file, and of its runs.
    sessions.onEvent(({ session, event }) => {
      if (affects(event, "pending") || (event.type === "changed" && !session.info.saved)) refresh();
    });
    sessions.server.onNotification(({ kind }) => kind === "listChanged" && refresh());
    vscode.workspace.onDidChangeWorkspaceFolders(() => this.draw());
  }

  private draw(): void {
    this.drawn.clear();
    this.changed.fire();
  }

  /** A click on a row is lost while the view is drawn anew. */
  private async drawIfChanged(): Promise<void> {
    const isSame = async ([row, drawn]: [SessionRow, string]) => this.describe(await this.rowsUnder(row)) === drawn;
    if (!this.drawn.size || (await Promise.all([...this.drawn].map(isSame))).includes(false)) this.draw();
  }

  private describe(rows: SessionRow[]): string {
    const withDescendants = (row: SessionRow): SessionRow[] => [row, ...(row.children ?? []).flatMap(withDescendants)];
    return JSON.stringify(rows.flatMap(withDescendants).map((row) => this.getTreeItem(row)));
  }

  async getChildren(parent?: SessionRow): Promise<SessionRow[]> {
    const folders =
      vscode.workspace.workspaceFolders?.map(({ uri, name }): SessionRow => ({ root: uri.toString(), title: name })) ??
      [];
    const row = parent ?? (folders.length === 1 ? folders[0] : undefined);
    if (!row) return folders;
    if (row.children) return row.children;
    const rows = await this.rowsUnder(row);
    this.drawn.set(row, this.describe(rows));
    return rows;
  }

  private async rowsUnder({ root, archived }: SessionRow): Promise<SessionRow[]> {
    const params = { root, archived, moved: true, limit: LIMIT };
    const listing = await this.sessions.server.request("pi/list", params).catch(showError);
    const top = (archived ? [] : sessionsWithoutFile(this.sessions, root)).map(({ key }): SessionRow => ({
      root,
      key,
      children: [],
    }));
    const levels = [top];
    for (const session of listing?.sessions ?? []) {
      const depth = Math.min(session.depth, MAX_DEPTH);
      levels[depth]?.push({ root, session, children: (levels[depth + 1] = []) });
    }
    if (listing && listing.total > LIMIT)
      top.push({ root, archived, title: `${listing.total - LIMIT} more…`, children: [] });
    if (listing?.archived && !archived) top.push({ root, archived: true, title: `Archive (${listing.archived})` });
    return top;
  }

  getTreeItem(row: SessionRow): vscode.TreeItem {
    const { None, Collapsed, Expanded } = vscode.TreeItemCollapsibleState;
    const { root, session, children, title } = row;
    if (!children && row.archived)
      return {
        id: `${root} archive`,
        label: title,
        iconPath: new vscode.ThemeIcon("archive"),
        collapsibleState: Collapsed,
      };
    if (!children)
      return {
        id: root,
        label: title,
        iconPath: vscode.ThemeIcon.Folder,
        contextValue: "folder",
        collapsibleState: Expanded,
      };
    const command = { command: "pitree.resume", title: "Resume", arguments: [row] };
    const open = row.key === undefined ? undefined : this.sessions.byKey(row.key);
    if (open) return { ...this.itemWithoutFile(open), command };
    if (!session) return { label: title ?? "", command };
    const shown = this.sessions.shown?.info.path === session.path;
    const isRunning = session.state === "running" || session.state === "waiting";
    return {
      // VS Code keeps the fold of an id, and a row without children counts as folded.
      id: [root, session.path, session.archived, children.length > 0].join(" "),
      label: literal(session.title),
      description:
        session.standing ?? literal([session.age, session.messageCount, session.place ?? []].flat().join(" · ")),
      tooltip: `${session.firstMessage}\n\n${session.standing ? `${session.standing}\n` : ""}${counted(session.messageCount, "message")} · ${new Date(session.modified).toLocaleString()}\n${session.path}`,
      iconPath: iconOf(session.state, shown, session),
      contextValue: ["session", isRunning && "running", session.pinned && "pinned", session.archived && "archived"]
        .filter(Boolean)
        .join(" "),
      collapsibleState: children.length ? Expanded : None,
      command,
    };
  }

  private itemWithoutFile(session: Session): vscode.TreeItem {
    const state = runStateOf(session);
    return {
      id: `open ${session.key}`,
      label: literal(session.info.title),
      description: describeWithoutFile(session),
      iconPath: iconOf(state, session === this.sessions.shown),
      contextValue: state && "running",
    };
  }
}
