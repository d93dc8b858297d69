// Puts the parts together. VS Code disposes of what they register when the extension's host ends.
import * as vscode from "vscode";
import { commands } from "./commands";
import { ContextView } from "./contextView";
import { ConversationView } from "./conversationView";
import { Documents } from "./documents";
import { Drafts } from "./drafts";
import { provideDecorations } from "./entryItems";
import { Inline } from "./inline";
import { Operations } from "./operations";
import { Review } from "./review";
import { Server } from "./server";
import { Sessions } from "./sessions";
import { SessionsView } from "./sessionsView";
import { showStatus } from "./status";
import { TreeView } from "./treeView";
import { showError } from "./ui";

let running: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const server = (running = new Server(context));
  const [sessions, documents] = [new Sessions(server), new Documents()];
  const drafts = new Drafts(context.globalStorageUri.fsPath, sessions);
  const operations = new Operations(sessions, drafts, documents);
  const conversation = new ConversationView(context.extensionUri, sessions, drafts, operations);
  const tree = new TreeView(sessions, conversation);
  const [review, inline] = [new Review(sessions, documents), new Inline(sessions, operations)];
  new ContextView(sessions);
  new SessionsView(sessions);
  showStatus(sessions);
  provideDecorations();

  for (const [name, run] of Object.entries(commands({ sessions, operations, tree, conversation, review, inline }))) {
    const reporting = (given: unknown) =>
      Promise.resolve(given)
        .then(run)
        .then(() => {}, showError);
    context.subscriptions.push(vscode.commands.registerCommand(`pitree.${name}`, reporting));
  }
  context.subscriptions.push(
    vscode.workspace.onDidGrantWorkspaceTrust(() => server.restart()),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("pitree") && server.restart()),
  );
  sessions.start();
}

export function deactivate(): Promise<void> | undefined {
  return running?.stop();
}
