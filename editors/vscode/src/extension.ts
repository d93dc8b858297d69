// Puts the parts together. VS Code disposes of what they register when the extension's host ends.
import * as vscode from "vscode";
import { Announcements } from "./announcements";
import { affectsServer } from "./binary";
import { Blame } from "./blame";
import { commands } from "./commands";
import { ContextView } from "./contextView";
import { ConversationView } from "./conversationView";
import { Diffs } from "./diffs";
import { DraftKeeper } from "./drafts";
import { provideDecorations } from "./entryItems";
import { Hunks } from "./hunks";
import { Inline } from "./inline";
import { Labels } from "./labels";
import { Operations } from "./operations";
import { Pending } from "./pending";
import { PendingDiffs } from "./pendingDiffs";
import { PendingView } from "./pendingView";
import { PromptBox } from "./promptBox";
import { Replacements } from "./replacements";
import { restartForSettings } from "./restart";
import { Review } from "./review";
import { Server } from "./server";
import { Sessions } from "./sessions";
import { SessionsView } from "./sessionsView";
import { showStatus } from "./status";
import { TreeView } from "./treeView";
import { showError } from "./ui";

let running: { server: Server; drafts: DraftKeeper } | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const server = new Server(context);
  const sessions = new Sessions(server, context);
  const drafts = new DraftKeeper(context, sessions);
  const diffs = new Diffs(sessions);
  const pending = new Pending(sessions);
  const box = new PromptBox(sessions, drafts);
  const conversation = new ConversationView(context.extensionUri, sessions, box, pending);
  const parts = {
    sessions,
    conversation,
    box,
    diffs,
    blame: new Blame(sessions, diffs),
    operations: new Operations(sessions, box, diffs),
    tree: new TreeView(sessions, conversation),
    review: new Review(sessions, pending, new Hunks(pending), new PendingDiffs(sessions, pending)),
    inline: new Inline(sessions, drafts, box, pending),
    labels: new Labels(drafts),
    replacements: new Replacements(sessions, drafts),
  };
  parts.review.onDidReview(() => parts.inline.closeReviewed());
  new PendingView(sessions, pending);
  new ContextView(sessions);
  new SessionsView(sessions);
  new Announcements(sessions, conversation);
  showStatus(sessions);
  provideDecorations();
  running = { server, drafts };

  for (const [name, run] of Object.entries(commands(parts))) {
    const reporting = async (given: unknown, all?: unknown) => {
      try {
        await run(given, all);
        return true;
      } catch (error) {
        showError(error);
        return false;
      }
    };
    context.subscriptions.push(vscode.commands.registerCommand(`pitree.${name}`, reporting));
  }
  const applySettings = () => void restartForSettings(sessions).catch(showError);
  context.subscriptions.push(
    vscode.workspace.onDidGrantWorkspaceTrust(applySettings),
    vscode.workspace.onDidChangeConfiguration((change) => affectsServer(change) && applySettings()),
  );
  sessions.start();
}

export async function deactivate(): Promise<void> {
  try {
    running?.drafts.close();
  } finally {
    await running?.server.stop();
  }
}
