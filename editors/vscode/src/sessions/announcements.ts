// Tells of what happens out of sight: a question that waits, the end of a run, and a session that terminal Pi has begun.
// None of it takes the focus.
import * as vscode from "vscode";
import type { ConversationView } from "../conversation/conversationView";
import type { Session } from "./session";
import type { Sessions } from "./sessions";
import { askInNotification, literal, showError } from "../ui/ui";
import type { FoundSession } from "../wire";

export class Announcements {
  /** What takes down each announcement of a question. */
  private readonly waiting = new Map<Session, () => void>();

  constructor(
    private readonly sessions: Sessions,
    private readonly conversation: ConversationView,
  ) {
    conversation.host.onDidChangeVisibility(() => this.update());
    sessions.server.onNotification((it) => it.kind === "found" && this.offer(it).catch(showError));
    sessions.onEvent(({ session, event }) => {
      if (["changed", "switched", "closed"].includes(event.type)) this.update();
      if (event.type === "end" && session !== sessions.shown)
        this.announceEnd(session, event.message, event.stopReason === "error").catch(showError);
    });
  }

  private waitsUnseen(session: Session): boolean {
    return session.isWaiting && !(session === this.sessions.shown && this.conversation.host.isVisible);
  }

  private update(): void {
    for (const [session, takeDown] of this.waiting) {
      if (this.waitsUnseen(session)) continue;
      this.waiting.delete(session);
      takeDown();
    }
    for (const session of this.sessions.all) {
      if (this.waitsUnseen(session) && !this.waiting.has(session)) this.announceQuestion(session);
    }
  }

  /** As progress, because no other notification stays up until an extension takes it down. */
  private announceQuestion(session: Session): void {
    const row = encodeURIComponent(JSON.stringify([{ key: session.key }]));
    const links = `[Show](command:pitree.show?${row}) · [Stop](command:pitree.stop?${row})`;
    const title = `${literal(`“${session.info.title}” is waiting for you.`)} ${links}`;
    const over = new Promise<void>((takeDown) => this.waiting.set(session, takeDown));
    void vscode.window.withProgress({ location: vscode.ProgressLocation.Notification, title }, (progress) => {
      // A full bar stands still.
      progress.report({ increment: 100 });
      return over;
    });
  }

  private async offer({ root = this.sessions.root, path, message }: FoundSession): Promise<void> {
    if (!(await askInNotification(message, ["Show"], "info"))) return;
    await this.sessions.resume(root, path);
    await this.conversation.reveal();
  }

  private async announceEnd(session: Session, message: string, failed: boolean): Promise<void> {
    if (!(await askInNotification(message, ["Show"], failed ? "warning" : "info"))) return;
    if (session.isOpen) await this.sessions.use(session);
    else if (session.info.path) await this.sessions.resume(session.root, session.info.path);
    await this.conversation.reveal();
  }
}
