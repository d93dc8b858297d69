// Puts the parts together. VS Code disposes of what they register when the extension's host ends.
import * as vscode from "vscode";
import { Announcements } from "./sessions/announcements";
import { AttemptsView } from "./attempts/attemptsView";
import { affectsServer } from "./server/binary";
import { Blame } from "./files/blame";
import { commands } from "./commands";
import { Comments } from "./review/comments";
import { Commits } from "./review/commit";
import { TakingHunks } from "./files/takingHunks";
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
import { Failure, showError } from "./ui/ui";

interface Manifest {
  contributes: { menus: Record<string, { command: string }[]> };
}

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
    comments: new Comments(sessions, pending),
    commits: new Commits(),
    takingHunks: new TakingHunks(sessions),
    inline: new Inline(sessions, drafts, box, pending),
    labels: new Labels(drafts),
    replacements: new Replacements(sessions, drafts),
  };
  parts.review.onDidReview(() => parts.inline.closeReviewed());
  new PendingView(sessions, pending);
  new AttemptsView(sessions);
  new ContextView(sessions);
  new SessionsView(sessions);
  new Announcements(sessions, conversation);
  showStatus(sessions);
  provideDecorations();
  running = { server, drafts };

  const ofRows = commandsOfRows(context);
  for (const [name, run] of Object.entries(commands(parts))) {
    const reporting = async (...given: unknown[]) => {
      try {
        // VS Code forgets its rows while it draws a view anew. With no row, a command would act on what is shown.
        const hasLostRow = given.length > 0 && given[0] === undefined && ofRows.has(`pitree.${name}`);
        if (hasLostRow) throw new Failure("The list changed under the click, so nothing was done. Click again.");
        await run(given[0], given[1]);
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

/** A title's button has no row either while none has the focus. */
function commandsOfRows({ extension }: vscode.ExtensionContext): Set<string> {
  const { menus } = (extension.packageJSON as Manifest).contributes;
  const commandsOf = (menu: string) => menus[menu]?.map(({ command }) => command) ?? [];
  return new Set(commandsOf("view/item/context").filter((command) => !commandsOf("view/title").includes(command)));
}

export async function deactivate(): Promise<void> {
  try {
    running?.drafts.close();
  } finally {
    await running?.server.stop();
  }
}
