// What the user can do to a session, with the questions that go with it.
import * as vscode from "vscode";
import { askAboutCompacting } from "./compaction";
import type { Diffs } from "../files/diffs";
import { pickModel } from "../sessions/pickers";
import type { PromptBox } from "../prompt/promptBox";
import { offerRemedy } from "../server/remedies";
import { announceRestore, chooseWhatMoves, restoreFiles, settlingConflicts } from "../files/restores";
import type { Session } from "../sessions/session";
import type { Sessions } from "../sessions/sessions";
import { cancel, confirm, Failure, input, pick, showMessage } from "../ui/ui";
import type { Exported, Forked, Info, Restored, SummaryParams } from "../wire";

export class Operations {
  constructor(
    private readonly sessions: Sessions,
    private readonly box: PromptBox,
    private readonly diffs: Diffs,
  ) {}

  /** If it fails with a remedy that the user takes, it is tried again, perhaps in another session. */
  private withRemedy<T>(session: Session, attempt: (session: Session) => Promise<T>): Promise<T> {
    const retry = async (info?: Info) =>
      this.withRemedy(info ? await this.sessions.use(this.sessions.of(info)) : session, attempt);
    return attempt(session).catch((error) => offerRemedy(this.sessions.server, error, { retry }));
  }

  async repair({ root, info: { path } }: Session): Promise<void> {
    if (!path) throw new Failure("An ephemeral session has no file.");
    await this.sessions.switchTo(root, () => this.sessions.server.request("pi/repair", { root, path }));
    showMessage("This is a mended copy; the original is untouched.");
  }

  /** Returns whether a prompt came back for editing. */
  async select(session: Session, entryId: string): Promise<boolean> {
    const { offerSummary, restore } = await session.request("pi/departure", { entryId }, "Comparing files");
    const options = { conversation: "Conversation only", both: "Conversation and files", files: "Files only" };
    const moves = restore && (await chooseWhatMoves("The files differ there. What should move?", restore, options));
    if (moves === "files") {
      announceRestore(session, await restoreFiles(session, entryId), { entryId });
      return false;
    }
    const summary = offerSummary ? await askForSummary() : undefined;
    // With no word on the files, the server warns that they stay. That would be wrong if they are there already.
    const withFiles = moves || session.info.filesAt ? moves === "both" : undefined;
    const title = summary ? "Summarising the branch" : withFiles ? "Restoring files" : undefined;
    const moved = await settlingConflicts((conflicts) =>
      session.request("pi/navigate", { entryId, summary, restoreFiles: withFiles, conflicts }, title),
    );
    this.box.edit(session, moved.editorText);
    if (moved.restored) announceRestore(session, moved.restored, { entryId });
    return moved.editorText !== undefined;
  }

  async fork(session: Session, givenId?: string): Promise<void> {
    const entryId = givenId ?? (await this.pickPrompt(session));
    const withFiles = await this.wantsFilesInFork(session, entryId);
    let restored: Restored | undefined, forked: Forked | undefined;
    const fork = await this.sessions.switchTo(session.root, async () => {
      // First, because the fork of a prompt does not have that entry.
      if (withFiles) restored = await restoreFiles(session, entryId);
      return (forked = await session.request("pi/fork", { entryId }));
    });
    this.box.edit(fork, forked?.editorText);
    showMessage("Forked into a new session.");
    if (restored) announceRestore(fork, restored);
  }

  private async wantsFilesInFork(session: Session, entryId: string): Promise<boolean> {
    // A session can be forked during its run, but no file can be restored then.
    if (session.isRunning) return false;
    const { restore } = await session.request("pi/departure", { entryId }, "Comparing files");
    if (!restore) return false;
    const options = { conversation: "Conversation only", both: "Conversation and files" };
    return (await chooseWhatMoves("The files differ there. What should the fork take?", restore, options)) === "both";
  }

  private async pickPrompt(session: Session): Promise<string> {
    const { rows } = await session.request("pi/tree", { filter: "user-only" });
    return (await pick("Fork from", rows.reverse())).id;
  }

  async clone(session: Session): Promise<void> {
    await this.sessions.switchTo(session.root, () => session.request("pi/clone", {}));
    showMessage("Cloned the active branch into a new session.");
  }

  async cloneWithoutHidden(session: Session): Promise<void> {
    const { root } = session;
    await this.sessions.switchTo(root, () => session.request("pi/forkTree", { root, withoutHidden: true }));
    showMessage("This is a copy without the hidden branches; the original is untouched.");
  }

  async compact(session: Session, given: { instructions?: string; keepFrom?: string }): Promise<void> {
    const wishes = await askAboutCompacting(session, given);
    showMessage((await this.withRemedy(session, (it) => it.request("pi/compact", wishes, "Compacting"))).message);
  }

  async autoName(session: Session): Promise<void> {
    const { title } = await this.withRemedy(session, (it) => it.request("pi/autoName", {}, "Asking for a name"));
    showMessage(`The session is named “${title}”.`);
  }

  async compare(session: Session, leftId?: string): Promise<void> {
    const { branches } = await session.request("pi/branches", {});
    if (branches.length < 2 && !leftId) throw new Failure("This session has only one branch.");
    leftId ??= ((branches.length === 2 && branches[1]) || (await pick("Compare", branches))).entryId;
    const others = branches.filter((branch) => branch.entryId !== leftId);
    const rightId = (others.length > 1 ? await pick("Compare it with", others) : others[0])?.entryId;
    await this.diffs.showComparison(session, leftId, rightId);
  }

  async export(session: Session, path?: string): Promise<void> {
    const filters = {
      "HTML: the whole tree": ["html"],
      "Markdown: the active branch": ["md"],
      "JSONL: the active branch": ["jsonl"],
    };
    const defaultUri = vscode.Uri.joinPath(vscode.Uri.parse(session.root), "session.html");
    // The dialog asks before it replaces a file.
    const overwrite = !path;
    path ??= (await vscode.window.showSaveDialog({ title: "Export", defaultUri, filters }))?.fsPath ?? cancel();
    const exported = await session
      .request("pi/export", { path, overwrite }, "Exporting")
      .catch((error) => offerRemedy<Exported>(this.sessions.server, error));
    showMessage(exported.message);
  }

  async share(session: Session): Promise<void> {
    const { url, gistUrl } = await session.request("pi/share", {});
    await vscode.env.clipboard.writeText(url);
    showMessage(`Shared, and the link is copied: ${url} It can be deleted at ${gistUrl}`);
  }

  async approvals(root: string): Promise<void> {
    const { server } = this.sessions;
    const { rules } = await server.request("pi/approvals", { root });
    if (!rules.length) return showMessage("No command is always allowed here.");
    const choices = rules.map((text) => ({ text }));
    const remove = (await pick("Always allowed here; pick one to remove", choices)).text;
    await confirm(`Ask again before this?\n${remove}`, "Remove the Rule");
    await server.request("pi/approvals", { root, remove });
    showMessage("The rule is removed.");
  }

  async model(session: Session): Promise<void> {
    const { provider, modelId } = await pickModel(session, "Model");
    await session.request("pi/setModel", { provider, modelId });
  }

  async thinking(session: Session): Promise<void> {
    const levels = session.info.thinkingLevels.map((text) => ({
      text,
      current: text === session.info.thinkingLevel,
    }));
    await session.request("pi/setThinking", { level: (await pick("Thinking", levels)).text });
  }
}

async function askForSummary(): Promise<SummaryParams | undefined> {
  const choices = [
    { text: "No summary", summary: () => Promise.resolve(undefined) },
    { text: "Summarise it", summary: () => Promise.resolve({}) },
    {
      text: "Summarise it with instructions",
      summary: async () => ({ instructions: await input("Instructions for the summary") }),
    },
  ];
  return (await pick("You are leaving a branch. Bring a summary of it along?", choices)).summary();
}
