// What the user can do to a session, with the questions that go with it.
import * as vscode from "vscode";
import type { Documents } from "./documents";
import type { Drafts } from "./drafts";
import type { Session, Sessions } from "./sessions";
import { cancel, confirm, Failure, input, kindOf, literal, messageOf, pick, showMessage } from "./ui";
import type { Answered, Attachment } from "./wire";

export class Operations {
  constructor(
    private readonly sessions: Sessions,
    private readonly drafts: Drafts,
    private readonly documents: Documents,
  ) {}

  /** Runs a prompt to its end. If it could not be recorded, its text goes back among the drafts. */
  async send(root: string, text: string, attachments?: Attachment[]): Promise<Answered> {
    const attempt = async (session: Session): Promise<Answered> => {
      const leafId = session.info.running ? undefined : (session.info.leafId ?? "");
      try {
        const answer = await session.request("pi/prompt", { text, leafId, attachments });
        session.info.leafId = answer.leafId;
        return answer;
      } catch (error) {
        return attempt(await this.wayOut(session, error as Failure));
      }
    };
    try {
      const session = await this.sessions.get(root);
      this.drafts.hold(root, text);
      return await attempt(session);
    } catch (error) {
      this.drafts.giveBack(root, text);
      throw error;
    }
  }

  /** For errors that have a way out: offers it, and returns the session to try again in. */
  private async wayOut(session: Session, failure: Failure): Promise<Session> {
    const { kind, fallback } = failure.data ?? {};
    if (fallback) {
      await confirm(failure.message, `Switch to ${fallback.provider}/${fallback.modelId}`);
      return Object.assign(session, { info: await session.request("pi/setModel", fallback) });
    }
    if (kind === "wrongFolder") {
      await confirm(failure.message, "Fork It Here");
      return this.sessions.activate(session.root, await session.request("pi/forkTree", { root: session.root }));
    }
    if (kind !== "damaged") throw failure;
    await confirm(failure.message, "Repair It");
    return this.repair(session);
  }

  async repair({ root, info: { path } }: Session): Promise<Session> {
    if (!path) throw new Failure("An ephemeral session has no file.");
    return this.sessions.activate(root, await this.sessions.server.request("pi/repair", { root, path }));
  }

  /** Returns whether a prompt came back for editing. */
  async select(session: Session, entryId: string): Promise<boolean> {
    const choices = [
      { text: "No summary", summary: () => Promise.resolve(undefined) },
      { text: "Summarise it", summary: () => Promise.resolve({}) },
      {
        text: "Summarise it with instructions",
        summary: async () => ({ instructions: await input("Instructions for the summary") }),
      },
    ];
    const { offerSummary } = await session.request("pi/departure", { entryId });
    const summary = offerSummary
      ? await (await pick("You are leaving a branch. Bring a summary of it along?", choices)).summary()
      : undefined;
    const moved = await session.request("pi/navigate", { entryId, summary }, summary && "Summarising the branch");
    session.info.leafId = moved.leafId;
    this.drafts.offer(session.root, moved.editorText);
    return moved.editorText !== undefined;
  }

  async fork(session: Session, entryId?: string): Promise<void> {
    entryId ??= (await pick("Fork from", (await session.request("pi/tree", { filter: "user-only" })).rows.reverse()))
      .id;
    const forked = await session.request("pi/fork", { entryId });
    this.sessions.activate(session.root, forked);
    this.drafts.offer(session.root, forked.editorText);
    showMessage("Forked into a new session.");
  }

  async compact(session: Session, instructions?: string): Promise<void> {
    const { compactable, compaction } = await session.request("pi/contextView", {});
    if (!compactable) return showMessage(compaction);
    const placeHolder = "What the summary should dwell on (optional)";
    instructions =
      (await vscode.window.showInputBox({
        title: "Compact",
        prompt: literal(compaction),
        placeHolder,
        value: instructions,
      })) ?? cancel();
    showMessage((await session.request("pi/compact", { instructions }, "Compacting")).message);
  }

  async replace(session: Session, entryId: string): Promise<void> {
    const { text, replacement = text } = await session.request("pi/entry", { entryId });
    const save = (replacement: string) => session.request("pi/editContext", { entryId, replacement });
    await vscode.window.showTextDocument(this.documents.add("Save to replace it in the context.md", replacement, save));
  }

  async compare(session: Session, leftId?: string): Promise<void> {
    const { branches } = await session.request("pi/branches", {});
    if (branches.length < 2 && !leftId) throw new Failure("This session has only one branch.");
    leftId ??= ((branches.length === 2 && branches[1]) || (await pick("Compare", branches))).entryId;
    const others = branches.filter((branch) => branch.entryId !== leftId);
    const rightId = (others.length > 1 ? await pick("Compare it with", others) : others[0])?.entryId;
    const { left, right } = await session.request("pi/compare", { leftId, rightId });
    const sides = [this.documents.add("A.md", left.markdown), this.documents.add("B.md", right.markdown)];
    await vscode.commands.executeCommand("vscode.diff", ...sides, `${left.title} ↔ ${right.title}`);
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
    const exported = await session.request("pi/export", { path, overwrite }, "Exporting").catch(async (error) => {
      if (kindOf(error) !== "exists") throw error;
      await confirm(messageOf(error), "Replace It");
      return session.request("pi/export", { path, overwrite: true }, "Exporting");
    });
    showMessage(exported.message);
  }

  async share(session: Session): Promise<void> {
    const { url, gistUrl } = await session.request("pi/share", {});
    await vscode.env.clipboard.writeText(url);
    showMessage(`Shared, and the link is copied: ${url} It can be deleted at ${gistUrl}`);
  }

  async delete(path: string, title: string): Promise<void> {
    await confirm(`Move “${title}” to the trash?`, "Move to Trash");
    await this.sessions.server.request("pi/delete", { path }).catch(async (error) => {
      if (kindOf(error) !== "noTrash") throw error;
      await confirm(messageOf(error), "Delete for Good");
      await this.sessions.server.request("pi/delete", { path, permanent: true });
    });
    this.sessions.forget(path);
  }

  async model(session: Session): Promise<void> {
    const { models } = await session.request("pi/models", {});
    if (!models.length) throw new Failure(session.info.blocked ?? "No model is set up.");
    const { provider, modelId } = await pick(
      "Model",
      models.map((it) => ({ ...it, text: `${it.provider}/${it.modelId}` })),
    );
    await session.request("pi/setModel", { provider, modelId });
  }

  async thinking(session: Session): Promise<void> {
    const levels = (await session.request("pi/models", {})).thinkingLevels.map((text) => ({
      text,
      current: text === session.info.thinkingLevel,
    }));
    await session.request("pi/setThinking", { level: (await pick("Thinking", levels)).text });
  }
}
