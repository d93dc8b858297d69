// What the user can do to a session, with the questions that go with it.
import * as vscode from "vscode";
import { askAboutCompacting } from "./compaction";
import type { Diffs } from "../files/diffs";
import { pickModel } from "../sessions/pickers";
import type { PromptBox } from "../prompt/promptBox";
import { offerRemedy } from "../server/remedies";
import { announceRestore } from "../files/restores";
import type { Session } from "../sessions/session";
import type { Sessions } from "../sessions/sessions";
import { cancel, confirm, Failure, pick, showMessage } from "../ui/ui";
import type { Exported, FilesFollow, Forked, Info } from "../wire";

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
    const { editorText, restored } = await session.request("pi/select", { entryId, files: filesFollow() });
    this.box.edit(session, editorText);
    announceRestore(session, restored, entryId);
    return editorText !== undefined;
  }

  async fork(session: Session, givenId?: string): Promise<void> {
    const params = { entryId: givenId ?? (await this.pickPrompt(session)), files: filesFollow() };
    let forked: Forked | undefined;
    const fork = await this.sessions.switchTo(
      session.root,
      async () => (forked = await session.request("pi/fork", params)),
    );
    this.box.edit(fork, forked?.editorText);
    showMessage("Forked into a new session.");
    announceRestore(fork, forked?.restored);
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
    if (!leftId) {
      const { branches } = await session.request("pi/branches", {});
      if (branches.length < 2) throw new Failure("This session has only one branch.");
      leftId = ((branches.length === 2 && branches[1]) || (await pick("Compare", branches))).entryId;
    }
    const { branches: others } = await session.request("pi/branches", { except: leftId });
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

const filesFollow = () => vscode.workspace.getConfiguration("pitree").get<FilesFollow>("restoreFiles");
