// The edits of the latest prompt, highlighted in their files until they are kept or undone.
import { realpathSync } from "node:fs";
import { basename } from "node:path";
import * as vscode from "vscode";
import type { Documents } from "./documents";
import type { Session } from "./session";
import type { Sessions } from "./sessions";
import { Failure, pick } from "./ui";

export class Review implements vscode.CodeLensProvider {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeCodeLenses = this.changed.event;
  private readonly pending = new Set<Session>();
  private readonly added = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor("diffEditor.insertedLineBackground"),
    overviewRulerColor: new vscode.ThemeColor("editorOverviewRuler.addedForeground"),
  });
  private readonly removed = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    borderStyle: "solid",
    borderWidth: "2px 0 0 0",
    borderColor: new vscode.ThemeColor("editorGutter.deletedBackground"),
  });

  constructor(
    private readonly sessions: Sessions,
    private readonly documents: Documents,
  ) {
    vscode.languages.registerCodeLensProvider({ scheme: "file" }, this);
    sessions.onEvent(({ session, event }) => {
      if (!["edited", "reviewed", "closed"].includes(event.type)) return;
      this.pending[session.edits.size ? "add" : "delete"](session);
      this.draw();
    });
    vscode.window.onDidChangeVisibleTextEditors(() => this.draw());
    // Pi edits on disk, so the text arrives after the news of it.
    vscode.workspace.onDidChangeTextDocument(({ document }) => this.pending.size && !document.isDirty && this.draw());
  }

  private find({ uri }: vscode.TextDocument) {
    for (const session of uri.scheme === "file" ? this.pending : []) {
      const found = [...session.edits].find(([path]) => vscode.Uri.file(path).fsPath === real(uri));
      if (found) return { path: found[0], ...found[1] };
    }
    return undefined;
  }

  private draw(): void {
    for (const editor of vscode.window.visibleTextEditors) {
      const changes = this.find(editor.document)?.changes ?? [];
      const added = changes
        .filter(({ start, end }) => end > start)
        .map(({ start, end }) => new vscode.Range(start, 0, end - 1, 0));
      const removed = changes
        .filter(({ removed }) => removed.length)
        .map(({ start, removed }) => ({
          range: new vscode.Range(start, 0, start, 999),
          hoverMessage: new vscode.MarkdownString("Before:").appendCodeblock(
            removed.join("\n"),
            editor.document.languageId,
          ),
        }));
      editor.setDecorations(this.added, added);
      editor.setDecorations(this.removed, removed);
    }
    this.changed.fire();
  }

  provideCodeLenses(document: vscode.TextDocument): vscode.CodeLens[] {
    const edit = this.find(document);
    const line = edit?.changes[0]?.start;
    if (!edit || line === undefined) return [];
    const lens = (title: string) => ({ title, command: `pitree.${title.toLowerCase()}`, arguments: [edit.path] });
    return ["Keep", "Undo", "Diff"].map(
      (title) => new vscode.CodeLens(new vscode.Range(line, 0, line, 0), lens(title)),
    );
  }

  private sessionOf(path?: string): Session {
    const session = [...this.pending].find((it) => (path ? it.edits.has(path) : it === this.sessions.shown));
    if (!session) throw new Failure("No edits are waiting.");
    return session;
  }

  /** For one file, or for all. */
  async end(undo: boolean, path?: string): Promise<void> {
    await this.sessionOf(path).request("pi/review", { undo, path });
  }

  async diff(path?: string): Promise<void> {
    const all = [...this.sessionOf(path).edits].map(([text, { before }]) => ({ text, before }));
    const { text, before } =
      all.find((it) => it.text === path || all.length === 1) ?? (await pick("Show the edits to", all));
    const name = basename(text);
    await vscode.commands.executeCommand(
      "vscode.diff",
      this.documents.add(name, before),
      vscode.Uri.file(text),
      `${name}: Pi's edits`,
    );
  }
}

/** The server names files without their symlinks. */
function real(uri: vscode.Uri): string {
  try {
    return vscode.Uri.file(realpathSync(uri.fsPath)).fsPath;
  } catch {
    return uri.fsPath;
  }
}
