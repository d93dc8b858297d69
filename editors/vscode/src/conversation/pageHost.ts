// Where the conversation's page is: in the sidebar, or in an editor tab.
import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import type { FromPage, ToPage } from "./messages";
import { setContext } from "../ui/ui";

const [VIEW, TAB] = ["pitree.conversation", "pitree.conversationTab"];

export class PageHost implements vscode.WebviewViewProvider {
  private view?: vscode.WebviewView;
  private tab?: vscode.WebviewPanel;
  private readonly visibilityChanged = new vscode.EventEmitter<void>();
  readonly onDidChangeVisibility = this.visibilityChanged.event;

  constructor(
    private readonly folder: vscode.Uri,
    private readonly receive: (message: FromPage) => void,
    private readonly onPageGone: () => void,
  ) {
    vscode.window.registerWebviewViewProvider(VIEW, this, { webviewOptions: { retainContextWhenHidden: true } });
    vscode.window.registerWebviewPanelSerializer(TAB, {
      deserializeWebviewPanel: (tab) => Promise.resolve(this.useTab(tab)),
    });
  }

  private get place(): vscode.WebviewView | vscode.WebviewPanel | undefined {
    return this.tab ?? this.view;
  }

  get hasPage(): boolean {
    return this.place !== undefined;
  }

  get isVisible(): boolean {
    return this.place?.visible ?? false;
  }

  post(message: ToPage): void {
    void this.place?.webview.postMessage(message);
  }

  async show(preserveFocus: boolean): Promise<void> {
    if (this.tab) this.tab.reveal(undefined, preserveFocus);
    else await vscode.commands.executeCommand(`${VIEW}.focus`, { preserveFocus });
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    this.view = view;
    view.onDidChangeVisibility(() => this.visibilityChanged.fire());
    view.onDidDispose(() => {
      if (this.view === view) this.view = undefined;
      if (!this.tab) this.load();
    });
    this.listenTo(view);
  }

  /** Closing the tab brings it back to the sidebar. */
  async moveToTab(): Promise<void> {
    if (this.tab) return this.tab.reveal();
    const options = { retainContextWhenHidden: true };
    this.useTab(vscode.window.createWebviewPanel(TAB, "Pi", vscode.ViewColumn.Beside, options));
    // Files then open beside it, and not over it.
    await vscode.commands.executeCommand("workbench.action.lockEditorGroup");
  }

  private useTab(tab: vscode.WebviewPanel): void {
    this.tab?.dispose();
    this.tab = tab;
    setContext("conversationInTab", true);
    tab.onDidChangeViewState(() => this.visibilityChanged.fire());
    tab.onDidDispose(() => {
      this.tab = undefined;
      setContext("conversationInTab", false);
      this.load();
    });
    this.listenTo(tab);
  }

  private listenTo(place: vscode.WebviewView | vscode.WebviewPanel): void {
    place.webview.onDidReceiveMessage((message: FromPage) => place === this.place && this.receive(message));
    if (place === this.place) this.load();
  }

  /** Starts the page anew where it belongs now. */
  private load(): void {
    this.onPageGone();
    this.visibilityChanged.fire();
    if (!this.place) return;
    const [{ webview }, nonce, dist] = [this.place, randomUUID(), vscode.Uri.joinPath(this.folder, "dist")];
    const asset = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(dist, name)).toString();
    const policy = `default-src 'none'; img-src data:; style-src ${webview.cspSource}; script-src 'nonce-${nonce}'; base-uri 'none'; form-action 'none'`;
    webview.options = { enableScripts: true, enableForms: false, localResourceRoots: [dist] };
    webview.html = `<!doctype html><html lang="en"><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="${policy}">
      <link rel="stylesheet" href="${asset("style.css")}"><body><script nonce="${nonce}" src="${asset("main.js")}"></script></body></html>`;
  }
}
