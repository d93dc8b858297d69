// An entry's replacement in the context, as a document: saving it replaces the entry, and until then it is a draft.
// Its URI names the session and the entry, so a tab works on after a switch, a restart or a reload.
import * as vscode from "vscode";
import { FlatFileSystem } from "../ui/documents";
import type { DraftKeeper } from "../prompt/drafts";
import type { Session, SessionAddress } from "../sessions/session";
import type { Sessions } from "../sessions/sessions";
import { showError } from "../ui/ui";

const SCHEME = "pitree-replacement";

interface Target extends SessionAddress {
  entryId: string;
}

const targetOf = (uri: vscode.Uri) => JSON.parse(uri.query) as Target;

export class Replacements extends FlatFileSystem implements vscode.FileSystemProvider {
  /** By URI: the session that an open document belongs to. */
  private readonly owners = new Map<string, Session>();

  constructor(
    private readonly sessions: Sessions,
    private readonly drafts: DraftKeeper,
  ) {
    super();
    vscode.workspace.registerFileSystemProvider(SCHEME, this);
    vscode.workspace.onDidOpenTextDocument((document) => this.restoreDraft(document).catch(showError));
    vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
      if (document.uri.scheme === SCHEME && contentChanges.length) this.saveDraft(document.uri, document.getText());
    });
    vscode.window.tabGroups.onDidChangeTabs(({ closed }) => closed.forEach((tab) => this.close(tab)));
  }

  async open(session: Session, entryId: string): Promise<void> {
    const query = JSON.stringify({ ...session.address, entryId } satisfies Target);
    const path = `/${entryId}/Save to replace it in the context.md`;
    await vscode.window.showTextDocument(vscode.Uri.from({ scheme: SCHEME, path, query }));
  }

  stat(): vscode.FileStat {
    return { type: vscode.FileType.File, ctime: 0, mtime: 0, size: 0 };
  }

  async readFile(uri: vscode.Uri): Promise<Uint8Array> {
    const { text, replacement = text } = await this.entryOf(uri);
    return Buffer.from(replacement);
  }

  /** If the server refuses, the editor keeps the text as unsaved. */
  async writeFile(uri: vscode.Uri, bytes: Uint8Array): Promise<void> {
    const session = await this.ownerOf(uri);
    const replacement = Buffer.from(bytes).toString();
    await session.request("pi/editContext", { entryId: targetOf(uri).entryId, replacement });
  }

  private async ownerOf(uri: vscode.Uri): Promise<Session> {
    const session = await this.sessions.at(targetOf(uri));
    this.owners.set(uri.toString(), session);
    return session;
  }

  private async entryOf(uri: vscode.Uri) {
    const session = await this.ownerOf(uri);
    return session.request("pi/entry", { entryId: targetOf(uri).entryId });
  }

  private saveDraft(uri: vscode.Uri, text: string): void {
    const { sessionId, entryId } = targetOf(uri);
    const reopened = this.sessions.all.find(({ info }) => info.id === sessionId);
    const owner = this.owners.get(uri.toString());
    const session = owner?.isOpen ? owner : (reopened ?? owner);
    if (session) this.drafts.save(session, { place: "replacement", entryId, text });
  }

  /** The server's draft is newer than VS Code's own backup of a tab, which is written only after a pause. */
  private async restoreDraft(document: vscode.TextDocument): Promise<void> {
    if (document.uri.scheme !== SCHEME) return;
    const version = document.version;
    const { replacementDraft } = await this.entryOf(document.uri);
    if (replacementDraft === undefined || replacementDraft === document.getText()) return;
    if (document.version !== version) return;
    const edit = new vscode.WorkspaceEdit();
    edit.replace(document.uri, new vscode.Range(0, 0, document.lineCount, 0), replacementDraft);
    await vscode.workspace.applyEdit(edit);
  }

  /** Whoever closes the last tab has saved the text, or chosen not to. */
  private close({ input }: vscode.Tab): void {
    if (!(input instanceof vscode.TabInputText) || input.uri.scheme !== SCHEME) return;
    const name = input.uri.toString();
    const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
    if (tabs.some((tab) => tab.input instanceof vscode.TabInputText && tab.input.uri.toString() === name)) return;
    this.saveDraft(input.uri, "");
    this.owners.delete(name);
  }
}
