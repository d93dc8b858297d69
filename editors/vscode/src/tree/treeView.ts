// The tree: the server's outline in a native view, loaded level by level.
import * as vscode from "vscode";
import type { ConversationView } from "../conversation/conversationView";
import { decorationUri, entryItem, isPosition } from "./entryItems";
import { affects, type Session, type SessionEvent } from "../sessions/session";
import type { Sessions } from "../sessions/sessions";
import { cancel, coalesced, Failure, kindOf, literal, messageOf, pick, showError, setContext } from "../ui/ui";
import type { Filter, Info, Outline, OutlineItem } from "../wire";

export interface TreeNode {
  /** With the parent's key in it, so that an entry that moves while levels load is never there twice. */
  id: string;
  parent?: TreeNode;
  item: OutlineItem;
  entryId?: string;
  /** What the row stands for, which for a prompt may be its whole turn. */
  target?: string;
}

const FILTER_DETAILS: Partial<Record<Filter, string>> = {
  default: "The conversation",
  "no-tools": "Without tool results",
  "user-only": "Your prompts",
  "labeled-only": "Entries with a label",
  all: "Every entry in the file",
};

/** A day is a row of its own. */
function nodesOf(session: Session, items: OutlineItem[], parent?: TreeNode): TreeNode[] {
  return items.flatMap((item) => {
    const turn = item.entry?.turn;
    // VS Code keeps the fold of an id, so a turn gets another while it should be open.
    const id = `${session.info.id}/${parent?.item.key}/${item.key}${turn?.open ? "/open" : ""}`;
    const node = { id, parent, item, entryId: item.entry?.id, target: item.entry?.target };
    const day = { key: `day:${item.key}`, title: turn?.day, branch: false, size: 0 };
    return turn?.day ? [{ id: `${id}/day`, parent, item: day }, node] : [node];
  });
}

/** It differs once VS Code takes the node for another. */
function addressOf(node?: TreeNode): string {
  return node ? `${addressOf(node.parent)} ${node.id}` : "";
}

/** Which text the manifest shows in a tree that has no rows. */
function welcomeState(info: Info): string {
  if (info.stats.totalMessages) return "ready";
  return info.blocked && vscode.workspace.isTrusted ? "noModel" : "empty";
}

export class TreeView implements vscode.TreeDataProvider<TreeNode> {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.changed.event;
  private readonly view = vscode.window.createTreeView("pitree.tree", { treeDataProvider: this, canSelectMany: true });
  private filter?: Filter;
  private filterInUse?: Filter;
  /** VS Code has yet to ask for the rows. */
  private isStale = false;
  private underWay = 0;
  private query?: string;
  private turns = vscode.workspace.getConfiguration("pitree").get("view") !== "entries";
  /** An entry that is shown whatever the filter. */
  private also?: string;
  private selected?: TreeNode;
  /** Ends the searches for a query that is no longer wanted. */
  private searching = new vscode.CancellationTokenSource();
  private labelTimes = false;
  /** Whether hidden branches are shown. */
  private hidden = false;
  /** The leaf that was last scrolled to. */
  private followed?: string;
  /** The rows that we have selected since the user last did. VS Code tells of them late, and they start no preview. */
  private readonly selectedByUs = new Set<string>();
  private wanted?: { entryId: string };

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
      if (node && !this.selectedByUs.has(node.id)) {
        this.selectedByUs.clear();
        if (node.entryId && node.id !== selected) this.clicked(node);
      }
      selected = node?.id;
      setContext("hasEntrySelected", node?.entryId !== undefined);
      this.selected = node ?? this.selected;
    });
  }

  clicked({ entryId, item }: TreeNode): void {
    this.conversation.preview(isPosition(item.entry) ? undefined : entryId, this.query);
  }

  private handle(session: Session, event: SessionEvent): void {
    const { type } = event;
    if (type === "switched") this.followed = this.query = this.also = this.selected = undefined;
    if (type === "switched" || type === "changed") {
      setContext("state", welcomeState(session.info));
      setContext("filesElsewhere", session.info.filesAt !== undefined);
      setContext("hasHidden", session.info.hiddenBranches > 0);
      this.describe(session);
    }
    if (affects(event, "tree")) this.refresh();
  }

  private describe({ isWaiting, info }: Session): void {
    const notes = [
      isWaiting && "waiting for you",
      info.filesAt && "files elsewhere",
      info.hiddenBranches && `${info.hiddenBranches} hidden`,
      this.filterInUse !== "default" && this.filterInUse,
      this.query && `“${this.query}”`,
      info.title,
    ];
    const description = literal(notes.filter(Boolean).join(" · "));
    if (description !== this.view.description) this.view.description = description;
  }

  /** Counts a refresh or a load that begins or ends. */
  private count(begins: boolean): void {
    this.underWay += begins ? 1 : -1;
    this.conversation.setBehind("tree", this.underWay > 0 || (this.isStale && this.view.visible));
  }

  private showBadge(): void {
    const value = this.sessions.all.filter((session) => session.isWaiting).length;
    if (value === (this.view.badge?.value ?? 0)) return;
    this.view.badge = { value, tooltip: value ? `${value} waiting for you` : "" };
  }

  private readonly refresh = coalesced(
    () => this.draw(),
    100,
    (begins) => this.count(begins),
  );

  private async draw(): Promise<void> {
    const [session, wanted] = [this.sessions.shown, this.wanted];
    setContext("finding", this.query !== undefined);
    this.isStale = true;
    this.changed.fire();
    if (!session || !(this.view.visible || wanted)) return;
    // A user who has picked an older entry is reading, so the view stays where it is.
    const reading = this.followed !== undefined && this.conversation.previewed !== undefined;
    const moved = this.followed !== (session.info.leafId ?? "");
    [this.followed, this.wanted] = [session.info.leafId ?? "", undefined];
    if (wanted) {
      const node = await this.nodeOf(session, wanted.entryId);
      if (node?.entryId && wanted.entryId) this.clicked(node);
      return this.show(node, true);
    }
    const { previewed } = this.conversation;
    const selected = previewed ? await this.nodeOf(session, previewed) : undefined;
    if (previewed !== this.conversation.previewed) return;
    // VS Code forgets the selection of a row that has moved into a group or a branch.
    if (previewed && selected?.entryId === previewed && addressOf(selected) !== addressOf(this.selected))
      await this.show(selected, true);
    else if (moved && !reading) await this.show(await this.nodeOf(session, ""), false);
  }

  private outline(session: Session, params: { parent?: string; reveal?: string }): Promise<Outline> {
    const { filter, query, turns, also, hidden } = this;
    return session.request("pi/outline", { filter, query, turns, also, hidden, ...params }, this.searching.token);
  }

  /** That of the entry, or of the nearest one above it that is shown. */
  private async nodeOf(session: Session, entryId: string): Promise<TreeNode | undefined> {
    const { items, path } = await this.outline(session, { reveal: entryId }).catch(cancel);
    let node: TreeNode | undefined;
    for (const key of path) {
      const level = node ? await this.getChildren(node) : nodesOf(session, items);
      node = level.find((child) => child.item.key === key) ?? cancel();
    }
    return node;
  }

  private async show(node: TreeNode | undefined, select: boolean): Promise<void> {
    if (node && select) this.selectedByUs.add(node.id);
    // It fails if the tree has changed again, and then another refresh follows.
    if (node) await this.view.reveal(node, { select }).then(undefined, () => {});
  }

  /** Selects an entry, or the position for "". */
  reveal(entryId: string): void {
    if (entryId) [this.query, this.also] = [undefined, entryId];
    else this.conversation.preview();
    this.wanted = { entryId };
    this.refresh();
  }

  async getChildren(parent?: TreeNode): Promise<TreeNode[]> {
    const session = this.sessions.shown;
    this.isStale &&= parent !== undefined;
    if (!session) return [];
    this.count(true);
    try {
      const { items, filter } = await this.outline(session, { parent: parent?.item.key });
      if (!parent) {
        this.filterInUse = filter;
        this.describe(session);
        this.view.message = !items.length && welcomeState(session.info) === "ready" ? "No entries match." : undefined;
      }
      return nodesOf(session, items, parent);
    } catch (error) {
      if (kindOf(error) === "invalidParams") this.view.message = messageOf(error);
      else showError(error);
      return [];
    } finally {
      this.count(false);
    }
  }

  getParent(node: TreeNode): TreeNode | undefined {
    return node.parent;
  }

  getTreeItem(node: TreeNode): vscode.TreeItem {
    const { entry, title, detail, size, branch } = node.item;
    const { None, Collapsed, Expanded } = vscode.TreeItemCollapsibleState;
    const isOpen = entry?.turn?.open || (this.query && size < 50);
    const collapsibleState = !size ? None : isOpen ? Expanded : Collapsed;
    if (!entry && !size)
      return {
        id: node.id,
        label: title,
        resourceUri: decorationUri(true, false),
        tooltip: title,
        iconPath: new vscode.ThemeIcon("calendar"),
      };
    if (!entry)
      return {
        id: node.id,
        label: title,
        description: literal(detail ?? ""),
        iconPath: new vscode.ThemeIcon("history"),
        collapsibleState,
      };
    const more = size - (entry.turn?.steps ?? 0);
    const colour = entry.status && new vscode.ThemeColor("errorForeground");
    const description = [entry.status, more && `+${more}`].filter(Boolean).join(" · ");
    return {
      ...entryItem(entry, this.labelTimes),
      ...(branch && { iconPath: new vscode.ThemeIcon("git-branch", colour), description }),
      id: node.id,
      collapsibleState,
      command: size && !entry.turn ? undefined : { command: "pitree.preview", title: "Preview", arguments: [node] },
    };
  }

  /** The row that a command is for: the one it was given, the one with the keyboard's focus, or the selected one. */
  async rowOf(given: unknown): Promise<{ entryId: string; target: string; label?: string }> {
    if (given === "focused") {
      // Extensions see only the selection.
      await vscode.commands.executeCommand("list.selectAndPreserveFocus");
      await new Promise((resume) => setTimeout(resume, 50));
    }
    const node = (typeof given === "object" ? given : this.view.selection[0]) as Partial<TreeNode> | undefined;
    if (!node?.entryId) throw new Failure("Select an entry in the tree first.");
    return { entryId: node.entryId, target: node.target ?? node.entryId, label: node.item?.entry?.label };
  }

  async chooseFilter(): Promise<void> {
    const filters = await this.sessions.server.filters();
    const choices = filters.map((text) => ({ text, detail: FILTER_DETAILS[text], current: text === this.filterInUse }));
    this.filter = (await pick("Show", choices)).text;
    this.followed = this.also = undefined;
    this.refresh();
  }

  toggleTurns(): void {
    [this.turns, this.followed] = [!this.turns, undefined];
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
    this.searching.cancel();
    this.searching = new vscode.CancellationTokenSource();
    [this.query, this.followed] = [query || undefined, undefined];
    this.refresh();
  }

  toggleHidden(): void {
    [this.hidden, this.also] = [!this.hidden, undefined];
    this.refresh();
  }

  /** Lets go of an entry that was revealed, which would keep its branch in sight. */
  forgetRevealed(): void {
    this.also = undefined;
    this.conversation.preview();
    this.refresh();
  }

  toggleLabelTimes(): void {
    this.labelTimes = !this.labelTimes;
    this.refresh();
  }
}
