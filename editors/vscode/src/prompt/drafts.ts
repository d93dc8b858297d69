// Sends each change of what the user types to the server, and holds it until the server has it on disk.
import { addToDraftFile, draftFileOf } from "./draftFile";
import type * as vscode from "vscode";
import type { Params } from "../server/server";
import type { Session } from "../sessions/session";
import type { Sessions } from "../sessions/sessions";
import { kindOf, messageOf, showMessage } from "../ui/ui";

type TypedText = Omit<Params<"pi/saveDraft">, "session">;

export class DraftKeeper {
  /** The newest text of each draft, the one changed last at the end. Before any session has opened, it has none. */
  private readonly held = new Map<string, { session?: Session; typed: TypedText }>();
  private failing = false;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly sessions: Sessions,
  ) {
    sessions.onEvent(({ session, event }) => event.type === "switched" && this.adoptInto(session));
  }

  save(session: Session | undefined, typed: TypedText): void {
    const [key, text] = [typed.id ?? `${session?.info.id} ${typed.place} ${typed.entryId}`, { session, typed }];
    this.held.delete(key);
    this.held.set(key, text);
    session?.request("pi/saveDraft", typed).then(
      (drafts) => {
        // An ephemeral session's drafts are only in the server's memory.
        if (this.held.get(key) === text && !session.isEphemeral) this.held.delete(key);
        this.failing = false;
        session.takeDrafts(drafts);
      },
      (error) => this.warnOnce(error),
    );
  }

  /** For a draft that is recorded, or has another id now. */
  drop(id: string): void {
    this.held.delete(id);
  }

  /** For a window that closes, and has no time to wait for the server: what is still held goes to the draft file. */
  close(): void {
    for (const { session, typed } of this.held.values()) {
      if (session?.isEphemeral || !typed.text.trim()) continue;
      addToDraftFile(draftFileOf(this.context, session?.root ?? this.sessions.root), typed.text);
    }
  }

  private warnOnce(error: unknown): void {
    if (this.failing || kindOf(error) === "cancelled") return;
    this.failing = true;
    showMessage(`What you type is not being saved. ${messageOf(error)}`, "warning");
  }

  /** Saves, in a session that is open, the text whose own session is not. */
  private adoptInto(session: Session): void {
    for (const { session: owner, typed } of [...this.held.values()]) {
      if (!canMove(owner, session) || (typed.entryId && owner?.info.id !== session.info.id)) continue;
      this.save(session, typed.entryId ? typed : { ...typed, place: "aside" });
    }
  }
}

/** Whether text that has lost its session may go to `target`. An ephemeral session's never reaches the disk. */
export function canMove(owner: Session | undefined, target: Session): boolean {
  if (!owner) return true;
  if (owner.isOpen || owner.root !== target.root) return false;
  return !owner.isEphemeral || (target.isEphemeral && owner.state === "disconnected");
}
