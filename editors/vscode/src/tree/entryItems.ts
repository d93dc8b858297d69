// How an entry looks in a native tree.
import * as vscode from "vscode";
import { counted, literal } from "../ui/ui";
import type { TreeEntry, Kind, ContextStatus } from "../wire";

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

/** Whether it is the position itself, and does not only stand in for one that is hidden. */
export function isPosition(entry?: TreeEntry): boolean {
  return entry?.current === true && !entry.positionBelow;
}

function iconOf({ kind, current, positionBelow, active, status, files }: TreeEntry): vscode.ThemeIcon {
  if (current && !positionBelow)
    return new vscode.ThemeIcon("debug-stackframe-active", new vscode.ThemeColor("charts.yellow"));
  if (files) return new vscode.ThemeIcon("files", new vscode.ThemeColor("charts.orange"));
  if (status)
    return new vscode.ThemeIcon(status === "failed" ? "error" : "debug-stop", new vscode.ThemeColor("errorForeground"));
  if (current) return new vscode.ThemeIcon("arrow-circle-down", new vscode.ThemeColor("charts.yellow"));
  return icon(kind, !active ? "disabledForeground" : kind === "assistant" ? "charts.green" : "charts.blue");
}

/** It leads the text, since a narrow sidebar cuts off the end. */
export function contextMark(status?: ContextStatus): string {
  return status && status !== "summarized" ? `(${status}) ` : "";
}

const DECORATION_SCHEME = "pitree-look";

/** A row's text can be dimmed, or get a badge, only as a file's can: through a URI and its decoration. */
export function decorationUri(dim: boolean, summarized: boolean, files = 0): vscode.Uri {
  const badge = files > 99 ? "99" : files ? String(files) : summarized ? "≈" : "";
  return vscode.Uri.from({ scheme: DECORATION_SCHEME, path: dim ? "/dim" : "/", query: badge });
}

export function provideDecorations(): void {
  vscode.window.registerFileDecorationProvider({
    provideFileDecoration: ({ scheme, path, query }) => {
      const color = path.includes("dim") ? new vscode.ThemeColor("list.deemphasizedForeground") : undefined;
      const badge = query || undefined;
      return scheme === DECORATION_SCHEME && (color || badge) ? { color, badge } : undefined;
    },
  });
}

export function entryItem(entry: TreeEntry, labelTimes: boolean): vscode.TreeItem {
  const label = entry.label === undefined ? "" : ` ${entry.label}${labelTimes ? ` · ${entry.labelTimeText}` : ""} `;
  const role = entry.kind === "user" || entry.kind === "assistant" || !entry.role ? "" : `${entry.role}: `;
  const files = (entry.hidden ? "(hidden) " : "") + (entry.files ? "(files here) " : "");
  const { turn } = entry;
  const inner = turn && !turn.open ? turn.labels.map((it) => `[${it}] `).join("") : "";
  const lines = turn?.files ? `+${turn.added} −${turn.removed}  ` : "";
  // The badge, which would say so, has the number of files.
  const summarized = turn?.files && entry.context === "summarized" ? "≈ " : "";
  // A narrow sidebar has room for one word of it, and the tooltip has the rest.
  const git = turn?.git ? `(${turn.git.split(/,| to /)[0]}) ` : "";
  const marks = `${summarized}${turn?.marked ? "∅ " : ""}${inner}${git}`;
  const text = `${label}${label && " "}${marks}${files}${contextMark(entry.context)}${lines}${role}${entry.text}`;
  const elsewhere = entry.current ? "above the position" : entry.active ? "active path" : "other branch";
  const place = isPosition(entry) ? "position" : elsewhere;
  const changed = turn?.files ? `changed ${counted(turn.files, "file")}` : undefined;
  const branches = turn?.branches ? `${turn.branches + 1} ways` : undefined;
  const facts = [
    new Date(entry.time).toLocaleString(),
    changed,
    turn?.git,
    entry.model,
    entry.cost && `$${entry.cost.toFixed(4)}`,
    entry.status,
    entry.context && CONTEXT_STATUSES[entry.context],
    place,
    entry.files && "the files are those of this entry",
    turn?.noCheckpoint && `∅ No checkpoint. ${turn.noCheckpoint}`,
  ];
  const isPrompt = entry.kind === "user" || entry.kind === "customMessage";
  const editable =
    entry.active &&
    entry.context !== "summarized" &&
    (isPrompt || entry.kind === "assistant" || entry.kind === "toolResult");
  return {
    label: { label: literal(text), highlights: label ? [[0, label.length]] : [] },
    description: turn && [branches, turn.clock, entry.cost && `$${entry.cost.toFixed(2)}`].filter(Boolean).join(" · "),
    iconPath: iconOf(entry),
    resourceUri: decorationUri(
      entry.hidden ?? (entry.kind !== "user" && entry.kind !== "assistant" && !entry.current),
      entry.context === "summarized",
      turn?.files,
    ),
    tooltip: `${entry.text}\n\n${facts.filter(Boolean).join(" · ")}`,
    accessibilityInformation: {
      label: `${entry.role || "tool"}: ${[text, changed, turn && entry.status, place].filter(Boolean).join(", ")}`,
    },
    contextValue: [
      "entry",
      isPrompt && "prompt",
      editable && "editable",
      entry.context,
      entry.hidden ? "hidden" : entry.active ? "active" : "aside",
    ]
      .filter(Boolean)
      .join(" "),
  };
}
