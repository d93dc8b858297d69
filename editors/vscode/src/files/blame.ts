// From a line of code to the prompt that wrote it: a picker for some lines, and annotations for a whole file.
import * as vscode from "vscode";
import type { Diffs } from "./diffs";
import type { Progress } from "../server/server";
import type { Sessions } from "../sessions/sessions";
import { cancel, coalesced, fileEditor, literal, pick, showMessage } from "../ui/ui";
import type { BlameRange } from "../wire";

const SCHEME = "pitree-turn";
const ACTIONS = { read: "Read the turn", diff: "See its diff", continue: "Continue from it" };
/** Characters of an annotation. */
const WIDTH = 30;

/** What a link in an annotation's hover asks for. */
export interface BlameLink {
  root: string;
  range: BlameRange;
  action: keyof typeof ACTIONS;
}

function hoverOf(root: string, range: BlameRange): vscode.MarkdownString {
  const link = ([action, title]: [string, string]) => {
    const argument = encodeURIComponent(JSON.stringify([{ root, range, action }])).replace(/[()]/g, escape);
    return `[${title}](command:pitree.blame?${argument})`;
  };
  const hover = new vscode.MarkdownString().appendText(`${range.prompt}\n${range.timeText} · ${range.sessionTitle}\n`);
  hover.isTrusted = { enabledCommands: ["pitree.blame"] };
  return hover.appendMarkdown(Object.entries(ACTIONS).map(link).join(" · "));
}

function escape(character: string): string {
  return `%${character.charCodeAt(0).toString(16)}`;
}

export class Blame {
  private readonly annotated = new Set<vscode.TextDocument>();
  private readonly decoration = vscode.window.createTextEditorDecorationType({
    before: { width: `${WIDTH}ch`, margin: "0 2ch 0 0", color: new vscode.ThemeColor("editorCodeLens.foreground") },
    rangeBehavior: vscode.DecorationRangeBehavior.OpenOpen,
  });

  constructor(
    private readonly sessions: Sessions,
    private readonly diffs: Diffs,
  ) {
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
      provideTextDocumentContent: async ({ query }) => {
        const { path, entryId } = JSON.parse(query) as BlameRange;
        return (await sessions.server.request("pi/peek", { path, entryId, turn: true })).markdown;
      },
    });
    vscode.workspace.onDidChangeTextDocument(({ document }) => this.annotated.has(document) && this.annotate());
    vscode.workspace.onDidCloseTextDocument((document) => this.annotated.delete(document));
    vscode.window.onDidChangeVisibleTextEditors(() => this.annotate());
    sessions.onEvent(({ event }) => event.type === "end" && this.annotate());
  }

  private rootOf(document: vscode.TextDocument): string {
    return vscode.workspace.getWorkspaceFolder(document.uri)?.uri.toString() ?? this.sessions.root;
  }

  private async rangesOf(document: vscode.TextDocument, progress?: Progress): Promise<BlameRange[]> {
    const params = { uri: document.uri.toString(), text: document.getText(), repository: true };
    return (await this.sessions.server.request("pi/blame", params, progress)).ranges;
  }

  /** Asks what to do with the turn that wrote the selected lines. */
  async choose(): Promise<BlameLink> {
    const { document, selection } = fileEditor();
    const last = selection.end.line - Number(!selection.isSingleLine && selection.end.character === 0);
    const all = await this.rangesOf(document, "Reading the sessions");
    const ranges = all.filter(({ start, end }) => start <= last && end > selection.start.line);
    const turns = [...new Map(ranges.map((range) => [range.path + range.promptId, range])).values()];
    if (!turns[0]) {
      showMessage(`Unknown: no session has a record of ${last > selection.start.line ? "these lines" : "this line"}.`);
      return cancel();
    }
    const choices = turns.map((range) => ({ text: range.prompt, detail: range.timeText, range }));
    const range = turns.length > 1 ? (await pick("Written by", choices)).range : turns[0];
    const details = { read: range.prompt, diff: undefined, continue: `In ${range.sessionTitle}` };
    const items = Object.entries(ACTIONS).map(([name, label]) => {
      const action = name as BlameLink["action"];
      return { label, action, detail: details[action] && literal(details[action]) };
    });
    const title = literal(`Written ${range.timeText} in ${range.sessionTitle}`);
    const { action } = (await vscode.window.showQuickPick(items, { title })) ?? cancel();
    return { root: this.rootOf(document), range, action };
  }

  async read({ path, entryId, timeText }: BlameRange): Promise<void> {
    const query = JSON.stringify({ path, entryId, opened: Date.now() });
    const uri = vscode.Uri.from({ scheme: SCHEME, path: `/Turn of ${timeText}.md`, query });
    await vscode.window.showTextDocument(uri, { viewColumn: vscode.ViewColumn.Beside, preview: true });
  }

  async showDiff(root: string, { path, entryId }: BlameRange): Promise<void> {
    await this.diffs.showTurn(this.sessions.of(await this.sessions.open(root, path)), entryId);
  }

  toggleAnnotations(): void {
    const { document } = fileEditor();
    if (!this.annotated.delete(document)) this.annotated.add(document);
    this.annotate();
  }

  private readonly annotate = coalesced(async () => {
    for (const editor of vscode.window.visibleTextEditors) {
      const { document } = editor;
      const { version } = document;
      const failed = (error: unknown) => {
        this.annotated.delete(document);
        editor.setDecorations(this.decoration, []);
        throw error;
      };
      const ranges = this.annotated.has(document) && (await this.rangesOf(document).catch(failed));
      if (version === document.version)
        editor.setDecorations(this.decoration, ranges ? this.marks(document, ranges) : []);
    }
  }, 300);

  /** Every line gets one, so that the code stays aligned. */
  private marks(document: vscode.TextDocument, ranges: BlameRange[]): vscode.DecorationOptions[] {
    const [root, byLine] = [this.rootOf(document), new Map<number, BlameRange>()];
    for (const range of ranges) for (let line = range.start; line < range.end; line++) byLine.set(line, range);
    let last: BlameRange | "unknown" | undefined;
    return Array.from({ length: document.lineCount }, (_, line) => {
      const range = byLine.get(line);
      const own = range ?? (document.lineAt(line).isEmptyOrWhitespace ? last : "unknown");
      const title = range ? `${range.timeText.slice(0, 10)} ${range.prompt}` : "unknown";
      const text = own && own !== last ? title : range ? "│" : "\u00a0";
      last = own;
      const contentText = text.length > WIDTH ? `${[...text].slice(0, WIDTH - 1).join("")}…` : text;
      const hoverMessage = range && hoverOf(root, range);
      return { range: new vscode.Range(line, 0, line, 0), hoverMessage, renderOptions: { before: { contentText } } };
    });
  }
}
