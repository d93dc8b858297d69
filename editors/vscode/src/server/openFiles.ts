// What the server is told of open files, beyond their text. VS Code can save only the active editor without formatting
// it, and making another active would send the user's typing there. But it reloads a saved file exactly, in one undo
// step. So a restore or an undo is not told of saved files in the background.
import { readFile } from "node:fs/promises";
import * as vscode from "vscode";
import {
  DidChangeTextDocumentNotification,
  DidCloseTextDocumentNotification,
  DidOpenTextDocumentNotification,
  type LanguageClient,
} from "vscode-languageclient/node";

export class OpenFiles {
  /** The documents that the server takes for closed. */
  private readonly withheld = new Set<vscode.TextDocument>();
  /** Those whose unsaved text a restore has replaced. An undo needs them, to make it unsaved text again. */
  private readonly overwritten = new WeakSet<vscode.TextDocument>();
  private readonly listeners = [
    vscode.workspace.onDidChangeTextDocument(({ document }) => this.report(document)),
    vscode.workspace.onDidCloseTextDocument((document) => this.withheld.delete(document)),
  ];

  constructor(private readonly client: LanguageClient) {}

  dispose(): void {
    for (const listener of this.listeners) listener.dispose();
  }

  /** LSP does not say whether a document has unsaved text. The answer counts for one version, so it follows each. */
  reportModifiedFromNowOn(): void {
    const tell = ({ textDocument }: { textDocument: vscode.TextDocument }) => void this.reportModified(textDocument);
    this.listeners.push(
      this.client.getFeature(DidOpenTextDocumentNotification.method).onNotificationSent(tell),
      this.client.getFeature(DidChangeTextDocumentNotification.method).onNotificationSent(tell),
      vscode.workspace.onDidChangeTextDocument(
        ({ document, contentChanges }) => contentChanges.length || this.reportModified(document),
      ),
    );
    for (const document of vscode.workspace.textDocuments) void this.reportModified(document);
  }

  /** Changes to the text that the client library still holds go first. */
  private async reportModified(document: vscode.TextDocument): Promise<void> {
    if (document.uri.scheme !== "file" || this.withheld.has(document)) return;
    const uri = this.client.code2ProtocolConverter.asUri(document.uri);
    const params = { uri, version: document.version, modified: document.isDirty };
    await this.client.sendNotification("pi/didChangeModified", params).catch(() => {});
  }

  async withholdSavedDuring<T>(isUndo: boolean, request: () => Promise<T>): Promise<T> {
    const active = vscode.window.activeTextEditor?.document;
    const isNeeded = (document: vscode.TextDocument) =>
      document === active || document.isDirty || (isUndo && this.overwritten.has(document));
    const saved = vscode.workspace.textDocuments.filter((it) => it.uri.scheme === "file" && !isNeeded(it));
    await Promise.all(saved.map((document) => this.withhold(document)));
    try {
      return await request();
    } finally {
      // One that is behind the disk would pass for unsaved text. It is reported when it has been reloaded.
      await Promise.all(saved.map(async (document) => (await matchesDisk(document)) && this.report(document)));
    }
  }

  private async withhold(document: vscode.TextDocument): Promise<void> {
    if (this.withheld.has(document)) return;
    this.withheld.add(document);
    const params = this.client.code2ProtocolConverter.asCloseTextDocumentParams(document);
    await this.client.sendNotification(DidCloseTextDocumentNotification.type, params);
  }

  private report(document: vscode.TextDocument): void {
    if (!this.withheld.delete(document)) return;
    const params = this.client.code2ProtocolConverter.asOpenTextDocumentParams(document);
    // It fails only if the server has ended, and the next one is told of every document.
    this.client.sendNotification(DidOpenTextDocumentNotification.type, params).catch(() => {});
    void this.reportModified(document);
  }

  /** A plain save runs no formatter or other hook. */
  async save(uri: vscode.Uri, plain: boolean): Promise<boolean> {
    const document = await vscode.workspace.openTextDocument(uri);
    const saved = await this.write(document, plain);
    // The server must have what a formatter changed before it takes the step for ended.
    await this.reportModified(document);
    return saved;
  }

  private async write(document: vscode.TextDocument, plain: boolean): Promise<boolean> {
    if (!document.isDirty) return true;
    if (!plain) return document.save();
    this.overwritten.add(document);
    const { version } = document;
    await whileActive(document, () => vscode.commands.executeCommand("workbench.action.files.saveWithoutFormatting"));
    // What the user has typed since is theirs to save.
    return !document.isDirty || document.version !== version || document.save();
  }
}

async function matchesDisk(document: vscode.TextDocument): Promise<boolean> {
  const bytes = await readFile(document.uri.fsPath).catch(() => undefined);
  return bytes !== undefined && new TextDecoder().decode(bytes) === document.getText();
}

/** For a command that knows only the active editor. The tabs are as before afterwards, and the focus stays. */
async function whileActive(document: vscode.TextDocument, command: () => Thenable<unknown>): Promise<void> {
  const group = () => vscode.window.tabGroups.activeTabGroup;
  const shows = (tab?: vscode.Tab) =>
    tab?.input instanceof vscode.TabInputText && tab.input.uri.toString() === document.uri.toString();
  const { activeTab: before, tabs } = group();
  if (vscode.window.activeTextEditor?.document === document) return void (await command());

  await vscode.window.showTextDocument(document, { preserveFocus: true, preview: false });
  const borrowed = group().activeTab;
  if (!borrowed || !shows(borrowed)) return;
  await command();
  if (!tabs.some(shows)) {
    if (!document.isDirty) await vscode.window.tabGroups.close(borrowed, true);
  } else if (before) await vscode.commands.executeCommand("workbench.action.openPreviousRecentlyUsedEditorInGroup");
}
