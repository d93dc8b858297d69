// How an entry looks in a native tree.
import * as vscode from "vscode";
import { literal } from "./ui";
import type { TreeEntry, Kind, ContextStatus } from "./wire";

const ICONS: Partial<Record<Kind, string>> = {
  user: "account",
  assistant: "sparkle",
  toolResult: "tools",
  bash: "terminal",
  customMessage: "note",
  compaction: "fold",
  branchSummary: "git-merge",
  label: "tag",
  damaged: "warning",
};

const CONTEXT_STATUSES: Record<ContextStatus, string> = {
  summarized: "summarised",
  omitted: "omitted",
  replaced: "replaced",
};

export function icon(kind: Kind, colour?: string): vscode.ThemeIcon {
  return new vscode.ThemeIcon(ICONS[kind] ?? "gear", colour ? new vscode.ThemeColor(colour) : undefined);
}

function iconOf({ kind, current, active, status, files }: TreeEntry): vscode.ThemeIcon {
  if (current) return new vscode.ThemeIcon("debug-stackframe-active", new vscode.ThemeColor("charts.yellow"));
  if (files) return new vscode.ThemeIcon("files", new vscode.ThemeColor("charts.orange"));
  if (status)
    return new vscode.ThemeIcon(status === "failed" ? "error" : "debug-stop", new vscode.ThemeColor("errorForeground"));
  return icon(kind, !active ? "disabledForeground" : kind === "assistant" ? "charts.green" : "charts.blue");
}

/** It leads the text, since a narrow sidebar cuts off the end. */
export function contextMark(status?: ContextStatus): string {
  return status && status !== "summarized" ? `(${status}) ` : "";
}

const DECORATION_SCHEME = "pitree-look";

/** A row's text can be dimmed, or get a badge, only as a file's can: through a URI and its decoration. */
export function decorationUri(dim: boolean, summarized: boolean): vscode.Uri {
  return vscode.Uri.from({ scheme: DECORATION_SCHEME, path: `/${dim ? "dim" : ""}-${summarized ? "summarized" : ""}` });
}

export function provideDecorations(): void {
  vscode.window.registerFileDecorationProvider({
    provideFileDecoration: ({ scheme, path }) => {
      const color = path.includes("dim") ? new vscode.ThemeColor("list.deemphasizedForeground") : undefined;
      const badge = path.includes("summarized") ? "≈" : undefined;
      return scheme === DECORATION_SCHEME && (color || badge) ? { color, badge } : undefined;
    },
  });
}

export function entryItem(entry: TreeEntry, labelTimes: boolean): vscode.TreeItem {
  const label = entry.label === undefined ? "" : ` ${entry.label}${labelTimes ? ` · ${entry.labelTimeText}` : ""} `;
  const role = entry.kind === "user" || entry.kind === "assistant" || !entry.role ? "" : `${entry.role}: `;
  const files = entry.files ? "(files here) " : "";
  const text = `${label}${label && " "}${files}${contextMark(entry.context)}${role}${entry.text}`;
  const place = entry.current ? "position" : entry.active ? "active path" : "other branch";
  const facts = [
    new Date(entry.time).toLocaleString(),
    entry.model,
    entry.cost && `$${entry.cost.toFixed(4)}`,
    entry.status,
    entry.context && CONTEXT_STATUSES[entry.context],
    place,
    entry.files && "the files are those of this entry",
  ];
  const isPrompt = entry.kind === "user" || entry.kind === "customMessage";
  const editable =
    entry.active &&
    entry.context !== "summarized" &&
    (isPrompt || entry.kind === "assistant" || entry.kind === "toolResult");
  return {
    label: { label: literal(text), highlights: label ? [[0, label.length]] : [] },
    iconPath: iconOf(entry),
    resourceUri: decorationUri(
      entry.kind !== "user" && entry.kind !== "assistant" && !entry.current,
      entry.context === "summarized",
    ),
    tooltip: `${entry.text}\n\n${facts.filter(Boolean).join(" · ")}`,
    accessibilityInformation: { label: `${entry.role || "tool"}: ${text}, ${place}` },
    contextValue: ["entry", isPrompt && "prompt", editable && "editable", entry.context].filter(Boolean).join(" "),
  };
}
