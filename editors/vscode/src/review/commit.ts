// Committing turns. The message is a document that the user sees and may edit first, with buttons above it.
import * as vscode from "vscode";
import type { Session } from "../sessions/session";
import { cancel, Failure, kindOf, messageOf, setContext, showMessage, showOutput } from "../ui/ui";

interface Intent {
  session: Session;
  /** Default: all that is kept. */
  entryIds?: string[];
}

export class Commits implements vscode.CodeLensProvider {
  /** There is one message at a time. */
  private open?: Intent & { document: vscode.TextDocument };
  private isBusy = false;

  constructor() {
    vscode.languages.registerCodeLensProvider({ scheme: "untitled" }, this);
    vscode.window.onDidChangeActiveTextEditor((editor) =>
      setContext("inCommitMessage", editor !== undefined && editor.document === this.open?.document),
    );
  }

  provideCodeLenses(document: vscode.TextDocument): vscode.CodeLens[] {
    const lens = (title: string, name: string) =>
      new vscode.CodeLens(new vscode.Range(0, 0, 0, 0), { title, command: `pitree.${name}` });
    if (document !== this.open?.document) return [];
    return [
      lens("Commit (Ctrl+Enter)", "finishCommit"),
      lens("Ask the model", "askForMessage"),
      lens("Cancel", "cancelCommit"),
    ];
  }

  /** A key that is pressed twice counts once. */
  private async once(work: () => Promise<void>): Promise<void> {
    if (this.isBusy) return;
    this.isBusy = true;
    await work().finally(() => (this.isBusy = false));
  }

  private get message(): Intent & { document: vscode.TextDocument } {
    return this.open && !this.open.document.isClosed ? this.open : cancel();
  }

  start({ session, entryIds }: Intent): Promise<void> {
    return this.once(async () => {
      const { template: content = "" } = await session.request("pi/commit", { entryIds, dryRun: true });
      const earlier = this.open?.document.isClosed ? undefined : this.open?.document;
      const document = earlier ?? (await vscode.workspace.openTextDocument({ language: "git-commit", content }));
      this.open = { session, entryIds, document };
      if (earlier) await replaceText(earlier, content);
      await vscode.window.showTextDocument(document, { preview: false });
    });
  }

  askModel(): Promise<void> {
    return this.once(async () => {
      const { session, entryIds, document } = this.message;
      const { template = "" } = await session.request("pi/commitMessage", { entryIds }, "Asking for a message");
      await replaceText(document, template);
    });
  }

  finish(): Promise<void> {
    return this.once(async () => {
      const { session, entryIds, document } = this.message;
      if (!session.isOpen) throw new Failure("Its session was closed meanwhile. Copy the message, and commit again.");
      const committing = session.request("pi/commit", { entryIds, message: document.getText() }, "Committing");
      const { message } = await committing.catch(showRefusal);
      await this.close();
      showMessage(message);
    });
  }

  async close(): Promise<void> {
    const { document } = this.message;
    // An untitled document that is empty closes without a question.
    await replaceText(document, "");
    const isItsTab = ({ input }: vscode.Tab) =>
      input instanceof vscode.TabInputText && input.uri.toString() === document.uri.toString();
    this.open = undefined;
    await vscode.window.tabGroups.close(vscode.window.tabGroups.all.flatMap(({ tabs }) => tabs.filter(isItsTab)));
  }
}

async function replaceText({ uri, lineCount }: vscode.TextDocument, text: string): Promise<void> {
  const edit = new vscode.WorkspaceEdit();
  edit.replace(uri, new vscode.Range(0, 0, lineCount, 0), text);
  await vscode.workspace.applyEdit(edit);
}

function showRefusal(error: unknown): never {
  const [first = "", ...output] = messageOf(error).split("\n");
  if (kindOf(error) !== "git" || !output.length) throw error;
  showOutput(output.join("\n"));
  throw new Failure(first);
}
