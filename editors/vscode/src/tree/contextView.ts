// What the model sees now, item by item.
import * as vscode from "vscode";
import { icon, decorationUri, contextMark } from "./entryItems";
import { affects } from "../sessions/session";
import type { Sessions } from "../sessions/sessions";
import { literal, showError } from "../ui/ui";
import type { ContextItem } from "../wire";

/** The bar, or an item. */
type ContextRow = string | ContextItem;

export class ContextView implements vscode.TreeDataProvider<ContextRow> {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.changed.event;
  private readonly view = vscode.window.createTreeView("pitree.context", { treeDataProvider: this });

  constructor(private readonly sessions: Sessions) {
    sessions.onEvent(
      ({ session, event }) => session === sessions.shown && affects(event, "tree") && this.changed.fire(),
    );
  }

  async getChildren(): Promise<ContextRow[]> {
    const view = await this.sessions.shown?.request("pi/contextView", {}).catch(showError);
    this.view.message = view?.compactable ? `${view.compaction} ≈ marks what would be summarised.` : undefined;
    return view ? [view.bar, ...view.items] : [];
  }

  getTreeItem(item: ContextRow): vscode.TreeItem {
    if (typeof item === "string") return { label: item };
    return {
      id: item.entryId,
      label: literal(
        `${item.tokensText} · ${contextMark(item.context)}${item.kind === "compaction" ? "summary of " : ""}${item.text}`,
      ),
      resourceUri: decorationUri(item.context === "omitted", item.wouldSummarize),
      tooltip: `${item.role}: ${item.text}\n\nAbout ${item.tokens} tokens`,
      iconPath: icon(item.kind, item.context && "disabledForeground"),
      contextValue: `${item.editable ? "editable" : ""} ${item.context ?? ""}`,
      command: item.entryId
        ? { command: "pitree.reveal", title: "Show in the Tree", arguments: [item.entryId] }
        : undefined,
    };
  }
}
