// Brings whatever the user types to the server, and holds it until the server has it on disk.
import { existsSync } from "node:fs";
import * as vscode from "vscode";
import { addToDraftFile, draftFileOf } from "./draftFile";
import type { Params } from "./server";
import type { Session } from "./session";
import type { Sessions } from "./sessions";
import { kindOf, messageOf, showError, showMessage } from "./ui";
import type { Draft, Drafts } from "./wire";

export type TypedText = Omit<Params<"pi/saveDraft">, "session">;

interface Unsaved {
  /** Absent for what is typed before any session has opened. */
  session?: Session;
  typed: TypedText;
  /** Its save, once the server has been given it. That stays so if it failed. */
  saving?: Promise<void>;
}

export class DraftKeeper {
  /** The newest text of each draft, the one changed last at the end. */
  private readonly unsaved = new Map<string, Unsaved>();
  private inFlight = 0;
  private failing = false;
  /** The draft files that are being imported, or could not be. */
  private readonly importing = new Set<string>();
  private readonly emitter = new vscode.EventEmitter<void>();
  readonly onChange = this.emitter.event;

  constructor(
    private readonly folder: string,
    private readonly sessions: Sessions,
  ) {
    sessions.server.onNotification((notification) => {
      if (notification.kind !== "drafts") return;
      const session = sessions.all.find(({ info }) => info.session === notification.drafts.session);
      if (session) this.accept(session, notification.drafts);
    });
    sessions.onEvent(({ session, event }) => {
      if (event.type === "switched") this.load(session).catch(showError);
      if (event.type === "closed" && session.state === "disconnected") this.rescue(session);
    });
  }

  /** What belongs in the session's prompt box. Nothing is known while a save that may change it is under way. */
  current(session: Session): Draft | undefined {
    const own = [...this.unsaved.values()].filter((it) => it.session === session).map((it) => it.typed);
    const last = own.findLast(({ place }) => place === "prompt" || place === "sent");
    if (!last) return session.drafts?.current;
    return last.place === "prompt" && last.id ? { id: last.id, text: last.text } : undefined;
  }

  /** While a save is under way, only the newest text follows it. */
  save(session: Session | undefined, typed: TypedText): void {
    const key = keyOf(session, typed);
    this.unsaved.delete(key);
    this.unsaved.set(key, { session, typed });
    session?.hold(this);
    if (!this.inFlight) this.flush();
  }

  /** Sends all text now, so that it reaches the server before the next request. */
  flush(): void {
    for (const unsaved of this.unsaved.values()) {
      if (unsaved.session?.isOpen) unsaved.saving ??= this.write(unsaved.session, unsaved);
    }
  }

  /** Stops holding a draft, unless it is back in the box and has been changed. Returns whether it was still held. */
  drop(session: Session | undefined, draft: Draft): boolean {
    const key = keyOf(session, draft);
    return this.unsaved.get(key)?.typed.place !== "prompt" && this.unsaved.delete(key);
  }

  /** Drops a draft whose prompt failed, and returns whether the server may lack it. A slow disk answers its save late. */
  async reclaim(session: Session | undefined, draft: Draft): Promise<boolean> {
    await this.unsaved.get(keyOf(session, draft))?.saving;
    return this.drop(session, draft);
  }

  async swap(session: Session): Promise<void> {
    this.flush();
    this.accept(session, await session.request("pi/swapDraft", {}));
  }

  /** For a window that closes, and has no time to wait for the server: what is still held goes to the draft file. */
  close(): void {
    for (const { session, typed } of this.unsaved.values()) {
      if (session?.isEphemeral || !typed.text.trim()) continue;
      addToDraftFile(draftFileOf(this.folder, session?.root ?? this.sessions.root), typed.text);
    }
  }

  private async write(session: Session, unsaved: Unsaved): Promise<void> {
    const key = keyOf(session, unsaved.typed);
    this.inFlight++;
    try {
      const drafts = await session.request("pi/saveDraft", unsaved.typed);
      if (this.unsaved.get(key) === unsaved) this.unsaved.delete(key);
      this.failing = false;
      this.accept(session, drafts);
    } catch (error) {
      this.warnOnce(error);
    }
    if (--this.inFlight === 0) this.flush();
    if (![...this.unsaved.values()].some((it) => it.session === session)) session.letGo(this);
  }

  private warnOnce(error: unknown): void {
    if (this.failing || kindOf(error) === "cancelled") return;
    this.failing = true;
    showMessage(`What you type is not being saved. ${messageOf(error)}`, "warning");
  }

  private accept(session: Session, drafts: Drafts): void {
    if (drafts.revision >= (session.drafts?.revision ?? 0)) session.drafts = drafts;
    this.emitter.fire();
  }

  private async load(session: Session): Promise<void> {
    this.adoptInto(session);
    this.accept(session, await session.request("pi/drafts", {}));
    const file = draftFileOf(this.folder, session.root);
    if (session.isEphemeral || this.importing.has(file) || !existsSync(file)) return;
    this.importing.add(file);
    this.accept(session, await session.request("pi/importDrafts", { file }));
    this.importing.delete(file);
  }

  /** An ephemeral session's drafts were only in the memory of the server that has ended. */
  private rescue(session: Session): void {
    if (!session.isEphemeral || !session.drafts) return;
    const { aside, waiting, current } = session.drafts;
    for (const draft of [...aside, ...waiting, current]) {
      if (!this.unsaved.has(keyOf(session, draft))) this.save(session, { ...draft, place: "aside" });
    }
  }

  /** Saves, in a session that is open, the text whose own session is not. */
  private adoptInto(session: Session): void {
    for (const [key, { session: owner, typed }] of [...this.unsaved]) {
      const isSame = owner?.info.id === session.info.id;
      if (!canMove(owner, session) || (typed.entryId && !isSame)) continue;
      this.unsaved.delete(key);
      this.save(session, isSame && typed.place !== "sent" ? typed : { ...typed, place: "aside" });
    }
  }
}

/** Whether text that has lost its session may go to `target`. An ephemeral session's never reaches the disk. */
export function canMove(owner: Session | undefined, target: Session): boolean {
  if (!owner) return true;
  if (owner.isOpen || owner.root !== target.root) return false;
  return !owner.isEphemeral || (target.isEphemeral && owner.state === "disconnected");
}

function keyOf(session: Session | undefined, { id, place, entryId }: TypedText): string {
  return `${session?.key} ${id ?? `${place} ${entryId}`}`;
}
