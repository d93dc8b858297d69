// The shown session's attempts, side by side.
import * as vscode from "vscode";
import { affects } from "../sessions/session";
import type { Sessions } from "../sessions/sessions";
import { coalesced, literal, setContext } from "../ui/ui";
import type { Attempt } from "../wire";

/** An attempt, or one of the lines under it. */
export interface AttemptRow {
  number: number;
  line?: "facts" | "answer";
}

function iconOf({ state, check }: Attempt): vscode.ThemeIcon {
  const icon = (name: string, colour: string) => new vscode.ThemeIcon(name, new vscode.ThemeColor(colour));
  if (state === "running") return new vscode.ThemeIcon("sync~spin");
  if (state === "failed" || check?.passed === false) return icon("error", "testing.iconFailed");
  if (state === "finished") return icon(check ? "pass" : "circle-large-outline", "testing.iconPassed");
  return icon("circle-slash", "testing.iconSkipped");
}

export class AttemptsView implements vscode.TreeDataProvider<AttemptRow> {
  private readonly changed = new vscode.EventEmitter<AttemptRow[] | undefined>();
  readonly onDidChangeTreeData = this.changed.event;
  private attempts: Attempt[] = [];
  /** They stay while the same attempts are listed, so that news of one loses no click on another. */
  private rows: AttemptRow[] = [];

  constructor(private readonly sessions: Sessions) {
    vscode.window.createTreeView("pitree.attempts", { treeDataProvider: this });
    const refresh = coalesced(() => this.fetch(), 200);
    sessions.onEvent(({ session, event }) => {
      if (session === sessions.shown && (event.type === "changed" || affects(event, "tree"))) refresh();
    });
  }

  private async fetch(): Promise<void> {
    const session = this.sessions.shown;
    const isListed = session?.isOpen && session.info.hasAttempts;
    const [before, now] = [this.attempts, isListed ? (await session.request("pi/attempts", {})).attempts : []];
    this.attempts = now;
    setContext("hasAttempts", now.length > 0);
    if (String(now.map(({ number }) => number)) !== String(this.rows.map(({ number }) => number))) {
      this.rows = now.map(({ number }) => ({ number }));
      return this.changed.fire(undefined);
    }
    const outdated = this.rows.filter((_, at) => JSON.stringify(before[at]) !== JSON.stringify(now[at]));
    if (outdated.length) this.changed.fire(outdated);
  }

  getChildren(parent?: AttemptRow): AttemptRow[] {
    if (!parent) return this.rows;
    return parent.line ? [] : (["facts", "answer"] as const).map((line) => ({ ...parent, line }));
  }

  getTreeItem({ number, line }: AttemptRow): vscode.TreeItem {
    const attempt = this.attempts.find((it) => it.number === number);
    if (!attempt) return {};
    const { state, standing, title, facts, taken, check, changedFiles } = attempt;
    const said = attempt.error ?? attempt.answer ?? "";
    const item = {
      id: `${number} ${line}`,
      tooltip: [`#${number} ${standing}: ${title}`, facts, ...changedFiles.slice(0, 10), "", said].join("\n"),
      contextValue: [line ? "line" : "attempt", state === "running" ? "running" : "ended", check ? "checked" : ""].join(
        " ",
      ),
      command: {
        command: line === "facts" ? "pitree.attemptChanges" : "pitree.readAttempt",
        title: "Show",
        arguments: [{ number }],
      },
    };
    if (line === "facts") return { ...item, label: facts };
    if (line) return { ...item, label: "", description: literal(said) };
    return {
      ...item,
      label: literal(`#${number} ${standing}${taken ? " · taken" : ""}`),
      description: literal(title),
      iconPath: iconOf(attempt),
      collapsibleState: vscode.TreeItemCollapsibleState.Expanded,
    };
  }
}
