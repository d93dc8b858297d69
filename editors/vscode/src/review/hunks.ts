// Pending changes in their editors: added lines marked, removed lines beside them, and Keep and Undo above each hunk.
import * as vscode from "vscode";
import { SCHEME as DIFF_SCHEME } from "../files/diffs";
import type { Pending, PendingFile } from "./pending";
import type { ReviewTarget } from "./review";
import { coalesced, counted, literal, setContext } from "../ui/ui";
import type { Hunk } from "../wire";

/** How many characters of removed text are drawn on one line. The hover and the diff have all of it. */
const REMOVED_LENGTH = 160;

export interface FileHunks {
  file: PendingFile;
  hunks: Hunk[];
}

const color = (name: string) => new vscode.ThemeColor(name);

/** The line that carries a hunk's buttons. A removal at the end of the file has no line after it. */
export function lineOf({ start }: Hunk, document: vscode.TextDocument): number {
  return Math.min(start, document.lineCount - 1);
}

function onOneLine(lines: string[]): string {
  const text = lines.map((line) => line.trim()).join(" ⏎ ");
  return text.length > REMOVED_LENGTH ? `${text.slice(0, REMOVED_LENGTH)}…` : text;
}

/** An extension cannot put lines between a file's, so each removed one follows the line that took its place. */
function removedTexts(
  { start, end, removed, whiteSpace }: Hunk,
  document: vscode.TextDocument,
): vscode.DecorationOptions[] {
  const count = Math.min(whiteSpace ? 0 : removed.length, Math.min(end, document.lineCount) - start);
  return removed.slice(0, Math.max(0, count)).flatMap((line, at) => {
    const contentText = onOneLine(at === count - 1 ? removed.slice(at) : [line]);
    const place = document.lineAt(start + at).range.end;
    return contentText ? [{ range: new vscode.Range(place, place), renderOptions: { after: { contentText } } }] : [];
  });
}

function removedHover(hunk: Hunk, document: vscode.TextDocument): vscode.DecorationOptions {
  const text = hunk.removed.join("\n");
  // The fence is longer than any in the text, which so stays text.
  const fence = "`".repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2) + 1);
  const range = new vscode.Range(
    lineOf(hunk, document),
    0,
    Math.max(hunk.start, hunk.end - 1),
    Number.MAX_SAFE_INTEGER,
  );
  return {
    range: document.validateRange(range),
    hoverMessage: new vscode.MarkdownString(`Removed by Pi:\n${fence}${document.languageId}\n${text}\n${fence}`),
  };
}

function summary({ start, end, removed, conflict, onDiskOnly, whiteSpace }: Hunk): string {
  if (onDiskOnly) return "changed on disk, under your unsaved text";
  if (conflict) return "changed since, so it can only be kept";
  if (whiteSpace) return whiteSpace;
  if (end > start) return `+${end - start} −${removed.length}`;
  return removed.length ? `removed ${counted(removed.length, "line")}: ${onOneLine(removed)}` : "the file itself";
}

export class Hunks implements vscode.CodeLensProvider {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeCodeLenses = this.changed.event;
  private answers = new WeakMap<vscode.TextDocument, { version: number; found: Promise<FileHunks | undefined> }>();
  private readonly added = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: color("diffEditor.insertedLineBackground"),
    overviewRulerColor: color("editorOverviewRuler.addedForeground"),
    rangeBehavior: vscode.DecorationRangeBehavior.ClosedClosed,
  });
  private readonly removedText = vscode.window.createTextEditorDecorationType({
    after: {
      margin: "0 0 0 3ch",
      color: color("descriptionForeground"),
      backgroundColor: color("diffEditor.removedTextBackground"),
      textDecoration: "line-through",
    },
  });
  private readonly gap = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    borderStyle: "solid",
    borderWidth: "2px 0 0 0",
    borderColor: color("editorGutter.deletedBackground"),
    overviewRulerColor: color("editorOverviewRuler.deletedForeground"),
  });
  private readonly hover = vscode.window.createTextEditorDecorationType({});
  /** What each editor's lenses say, so that they are redrawn only when that changes. */
  private readonly drawn = new WeakMap<vscode.TextDocument, string>();

  constructor(private readonly pending: Pending) {
    vscode.languages.registerCodeLensProvider([{ scheme: "file" }, { scheme: DIFF_SCHEME }], this);
    pending.onChange(() => {
      this.answers = new WeakMap();
      this.draw();
    });
    vscode.window.onDidChangeVisibleTextEditors(() => this.draw());
    vscode.window.onDidChangeActiveTextEditor(() => this.draw());
  }

  /** Where the hunks are in the text as it is when this returns. */
  async in(document: vscode.TextDocument): Promise<FileHunks | undefined> {
    for (;;) {
      const { version } = document;
      const known = this.answers.get(document);
      const found = known?.version === version ? known.found : this.ask(document);
      this.answers.set(document, { version, found });
      const result = await found;
      if (document.version === version) return result;
    }
  }

  private async ask(document: vscode.TextDocument): Promise<FileHunks | undefined> {
    const file = this.pending.fileOf(document.uri);
    // The view of pending changes says why, if they cannot be read.
    const answer = await file?.session
      .request("pi/hunks", { path: file.path, text: document.getText() })
      .catch(() => {});
    return file && answer ? { file, hunks: answer.hunks } : undefined;
  }

  private readonly draw = coalesced(async () => {
    const active = vscode.window.activeTextEditor?.document.uri;
    setContext("fileHasPending", active !== undefined && this.pending.fileOf(active) !== undefined);
    const editors = vscode.window.visibleTextEditors;
    const marked = editors.map(({ document }) => document.uri).filter((uri) => this.pending.fileOf(uri));
    // A title bar knows its file by the one or the other, depending on where the window runs.
    setContext(
      "pendingPaths",
      marked.flatMap((uri) => [uri.fsPath, uri.path]),
    );
    await Promise.all(editors.map((editor) => this.drawIn(editor)));
  });

  private async drawIn(editor: vscode.TextEditor): Promise<void> {
    const { document } = editor;
    if (!["file", DIFF_SCHEME].includes(document.uri.scheme)) return;
    const found = await this.in(document);
    const state = JSON.stringify([found?.file.session.key, found?.hunks]);
    if (state !== this.drawn.get(document)) this.changed.fire();
    this.drawn.set(document, state);

    // The side of a diff has no column, and shows the changes itself.
    const hunks = editor.viewColumn === undefined || document.uri.scheme !== "file" ? [] : (found?.hunks ?? []);
    const additions = hunks.filter(({ start, end }) => end > start);
    const removals = hunks.filter(({ removed }) => removed.length);
    const gaps = removals.filter(({ start, end }) => start === end);
    const marks: [vscode.TextEditorDecorationType, vscode.Range[] | vscode.DecorationOptions[]][] = [
      [this.added, additions.map(({ start, end }) => new vscode.Range(start, 0, end - 1, 0))],
      [this.removedText, additions.flatMap((hunk) => removedTexts(hunk, document))],
      [this.gap, gaps.map((hunk) => document.lineAt(lineOf(hunk, document)).range)],
      [this.hover, removals.map((hunk) => removedHover(hunk, document))],
    ];
    for (const [type, ranges] of marks) editor.setDecorations(type, ranges);
  }

  async provideCodeLenses(document: vscode.TextDocument): Promise<vscode.CodeLens[]> {
    const found = await this.in(document);
    if (!found) return [];
    const { session, path } = found.file;
    return found.hunks.flatMap((hunk) => {
      const line = lineOf(hunk, document);
      const target: ReviewTarget = { key: session.key, path, hunks: [hunk.id], line };
      const lens = (title: string, name: string, argument: unknown = target) =>
        new vscode.CodeLens(new vscode.Range(line, 0, line, 0), {
          title,
          command: name && `pitree.${name}`,
          arguments: [argument],
        });
      const undo = hunk.conflict ? [] : [lens("Undo", "undo")];
      const comment = lens("Comment", "comment", { uri: document.uri, line });
      return [lens("Keep", "keep"), ...undo, comment, lens("Diff", "diff"), lens(literal(summary(hunk)), "")];
    });
  }
}
