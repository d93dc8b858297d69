// Puts the parts together. VS Code disposes of what they register when the extension's host ends.
import * as vscode from "vscode";
import { Announcements } from "./sessions/announcements";
import { affectsServer } from "./server/binary";
import { Blame } from "./files/blame";
import { commands } from "./commands";
import { ContextView } from "./tree/contextView";
import { ConversationView } from "./conversation/conversationView";
import { Diffs } from "./files/diffs";
import { DraftKeeper } from "./prompt/drafts";
import { provideDecorations } from "./tree/entryItems";
import { Hunks } from "./review/hunks";
import { Inline } from "./inline/inline";
import { Labels } from "./tree/labels";
import { Operations } from "./tree/operations";
import { Pending } from "./review/pending";
import { PendingDiffs } from "./review/pendingDiffs";
import { PendingView } from "./review/pendingView";
import { PromptBox } from "./prompt/promptBox";
import { Replacements } from "./tree/replacements";
import { restartForSettings } from "./server/restart";
import { Review } from "./review/review";
import { Server } from "./server/server";
import { Sessions } from "./sessions/sessions";
import { SessionsView } from "./sessions/sessionsView";
import { showStatus } from "./sessions/status";
import { TreeView } from "./tree/treeView";
import { showError } from "./ui/ui";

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
