// The tree: the server's outline in a native view, loaded level by level.
import * as vscode from "vscode";
import type { ConversationView } from "./conversationView";
import { entryItem } from "./entryItems";
import type { Session, SessionEvent } from "./session";
import type { Sessions } from "./sessions";
import { cancel, coalesced, Failure, kindOf, literal, messageOf, pick, showError, setContext } from "./ui";
import type { Filter, Info, OutlineItem } from "./wire";

export interface TreeNode {
  /** With the parent's key in it, so that an entry that moves while levels load is never there twice. */
  id: string;
  parent?: TreeNode;
  item: OutlineItem;
  entryId?: string;
}

const FILTER_DETAILS: Partial<Record<Filter, string>> = {
  default: "The conversation",
  "no-tools": "Without tool results",
  "user-only": "Your prompts",
  "labeled-only": "Entries with a label",
  all: "Every entry in the file",
};

function nodesOf(session: Session, items: OutlineItem[], parent?: TreeNode): TreeNode[] {
  return items.map((item) => ({
    id: `${session.info.id}/${parent?.item.key}/${item.key}`,
    parent,
    item,
    entryId: item.entry?.id,
  }));
}

/** Which text the manifest shows in a tree that has no rows. */
function welcomeState(info: Info): string {
  if (info.stats.totalMessages) return "ready";
  return info.blocked && vscode.workspace.isTrusted ? "noModel" : "empty";
}

export class TreeView implements vscode.TreeDataProvider<TreeNode> {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.changed.event;
  private readonly view = vscode.window.createTreeView("pitree.tree", { treeDataProvider: this });
  private filter?: Filter;
  private query?: string;
  private labelTimes = false;
  /** The leaf that was last scrolled to. */
  private followed?: string;
  /** The row that is being selected as the position. It is no preview, even if the position has moved on since. */
  private revealedPosition?: string;
  private wanted?: { entryId: string; select: boolean };

  constructor(
    private readonly sessions: Sessions,
    private readonly conversation: ConversationView,
  ) {
    sessions.onEvent(({ session, event }) => {
      if (session === sessions.shown) this.handle(session, event);
      if (event.type === "changed" || event.type === "closed") this.showBadge();
    });
    this.view.onDidChangeVisibility(() => this.refresh());
    let selected: string | undefined;
    this.view.onDidChangeSelection(({ selection: [node] }) => {
      if (node?.entryId && node.id !== selected && node.id !== this.revealedPosition) this.clicked(node);
      if (node && node.id !== this.revealedPosition) this.revealedPosition = undefined;
      selected = node?.id;
    });
  }

  clicked({ entryId, item }: TreeNode): void {
    this.conversation.preview(item.entry?.current ? undefined : entryId);
  }

  private handle(session: Session, { type }: SessionEvent): void {
    if (type === "switched") [this.followed, this.query] = [undefined, undefined];
    if (type === "switched" || type === "changed") {
      setContext("state", welcomeState(session.info));
      setContext("filesElsewhere", session.info.filesAt !== undefined);
      setContext("canUndoRestore", session.info.canUndoRestore);
    }
    if (type === "switched" || type === "changed" || type === "closed") this.refresh();
  }

  private showBadge(): void {
    const value = this.sessions.all.filter((session) => session.isWaiting).length;
    if (value === (this.view.badge?.value ?? 0)) return;
    this.view.badge = { value, tooltip: value ? `${value} waiting for you` : "" };
  }

  private readonly refresh = coalesced(async () => {
    const [session, wanted] = [this.sessions.shown, this.wanted];
    setContext("finding", this.query !== undefined);
    this.changed.fire();
    if (!session || !(this.view.visible || wanted)) return;
    // A user who has picked an older entry is reading, so the view stays where it is.
    const reading = this.followed !== undefined && this.conversation.previewed !== undefined;
    const moved = this.followed !== (session.info.leafId ?? "");
    [this.followed, this.wanted] = [session.info.leafId ?? "", undefined];
    if (wanted || (moved && !reading)) await this.scrollTo(session, wanted?.entryId ?? "", wanted?.select ?? false);
  }, 100);

  private async scrollTo(session: Session, entryId: string, select: boolean): Promise<void> {
    const { items, path } = await session
      .request("pi/outline", { filter: this.filter, query: this.query, reveal: entryId })
      .catch(cancel);
    if (entryId && path.at(-1) !== entryId && this.filter !== "all") {
      this.filter = this.filter === "default" ? "all" : "default";
      return this.reveal(entryId);
    }
    let node: TreeNode | undefined;
    for (const key of path) {
      const level = node ? await this.getChildren(node) : nodesOf(session, items);
      node = level.find((child) => child.item.key === key) ?? cancel();
    }
    if (select) this.revealedPosition = entryId ? undefined : node?.id;
    // It fails if the tree has changed again, and then another refresh follows.
    if (node) await this.view.reveal(node, { select }).then(undefined, () => {});
  }

  /** Selects an entry, or the position for "". */
  reveal(entryId: string): void {
    if (entryId) this.query = undefined;
    else this.conversation.preview();
    this.wanted = { entryId, select: true };
    this.refresh();
  }

  async getChildren(parent?: TreeNode): Promise<TreeNode[]> {
    const session = this.sessions.shown;
    if (!session) return [];
    try {
      const { items, filter } = await session.request("pi/outline", {
        filter: this.filter,
        query: this.query,
        parent: parent?.item.key,
      });
      if (!parent) {
        const notes = [
          session.isWaiting && "waiting for you",
          session.info.filesAt && "files elsewhere",
          filter !== "default" && filter,
          this.query && `“${this.query}”`,
          session.info.title,
        ];
        this.view.description = literal(notes.filter(Boolean).join(" · "));
        this.view.message = !items.length && welcomeState(session.info) === "ready" ? "No entries match." : undefined;
      }
      return nodesOf(session, items, parent);
    } catch (error) {
      if (kindOf(error) === "invalidParams") this.view.message = messageOf(error);
      else showError(error);
      return [];
    }
  }

  getParent(node: TreeNode): TreeNode | undefined {
    return node.parent;
  }

  getTreeItem(node: TreeNode): vscode.TreeItem {
    const { entry, title, detail, size, branch } = node.item;
    const { None, Collapsed, Expanded } = vscode.TreeItemCollapsibleState;
    const collapsibleState = !size ? None : this.query && size < 50 ? Expanded : Collapsed;
    if (!entry)
      return {
        id: node.id,
        label: title,
        description: literal(detail ?? ""),
        iconPath: new vscode.ThemeIcon("history"),
        collapsibleState,
      };
    return {
      ...entryItem(entry, this.labelTimes),
      ...(branch && { iconPath: new vscode.ThemeIcon("git-branch"), description: size ? `+${size}` : undefined }),
      id: node.id,
      collapsibleState,
      command: size ? undefined : { command: "pitree.preview", title: "Preview", arguments: [node] },
    };
  }

  /** The row that a command is for: the one it was given, the one with the keyboard's focus, or the selected one. */
  async target(given: unknown): Promise<{ entryId: string; label?: string }> {
    if (given === "focused") {
      // Extensions see only the selection.
      await vscode.commands.executeCommand("list.selectAndPreserveFocus");
      await new Promise((resume) => setTimeout(resume, 50));
    }
    const node = (typeof given === "object" ? given : this.view.selection[0]) as Partial<TreeNode> | undefined;
    if (!node?.entryId) throw new Failure("Select an entry in the tree first.");
    return { entryId: node.entryId, label: node.item?.entry?.label };
  }

  async chooseFilter(): Promise<void> {
    const now = this.filter ?? (await this.sessions.shown?.request("pi/tree", { limit: 0 }))?.filter;
    const filters = await this.sessions.server.filters();
    const choices = filters.map((text) => ({ text, detail: FILTER_DETAILS[text], current: text === now }));
    this.filter = (await pick("Show", choices)).text;
    this.followed = undefined;
    this.refresh();
  }

  find(): void {
    const box = Object.assign(vscode.window.createInputBox(), { title: "Search the tree", value: this.query ?? "" });
    box.placeholder = 'Words, "phrases" or re:PATTERN';
    box.onDidChangeValue((value) => this.setQuery(value));
    box.onDidAccept(() => box.dispose());
    box.show();
  }

  setQuery(query: string): void {
    [this.query, this.followed] = [query || undefined, undefined];
    this.refresh();
  }

  toggleLabelTimes(): void {
    this.labelTimes = !this.labelTimes;
    this.refresh();
  }
}
