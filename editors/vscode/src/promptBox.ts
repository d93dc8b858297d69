// The extension's side of the page's prompt box: which draft it shows, and where its text goes.
import { canMove, type DraftKeeper } from "./drafts";
import { type Box, type FromBox, NO_SESSION, type ToPage } from "./messages";
import type { Prompts } from "./prompts";
import type { Session } from "./session";
import type { Sessions } from "./sessions";
import { carryOut } from "./slashActions";
import type { Draft, WaitingMessage } from "./wire";

const EMPTY: Box = { owner: NO_SESSION, id: "", text: "", changes: 0 };

export class PromptBox {
  /** As the page last reported it. */
  private box = EMPTY;
  /** The sessions that the page may still name as the box's owner. They stay open for keys that are on their way. */
  private readonly owners = new Map<number, Session>();
  /** The page's own copy of the box from before a reload, until its session is shown. */
  private kept?: Box;
  /** Texts to add to the box, each once the page shows its session. */
  private additions: { session: Session; text: string }[] = [];
  /** The draft that was begun after a command which is still being carried out. */
  private typedAhead?: string;
  /** Absent while there is no page. */
  private post?: (message: ToPage) => void;

  constructor(
    private readonly sessions: Sessions,
    private readonly drafts: DraftKeeper,
    private readonly prompts: Prompts,
  ) {
    drafts.onChange(() => this.update());
    sessions.onEvent(({ session, event }) => {
      if (event.type !== "switched") return;
      this.carryOverTo(session);
      this.update();
    });
  }

  /** For a page that has just loaded, or with nothing for one that is gone. */
  connect(post?: (message: ToPage) => void, kept?: Box): void {
    this.post = post;
    this.kept = kept?.text.trim() ? kept : undefined;
    this.box = EMPTY;
    this.forgetOwners();
    this.update();
  }

  async receive(message: FromBox): Promise<void> {
    this.box = message.box;
    if (this.sessions.shown?.isOpen) this.carryOverTo(this.sessions.shown);
    const { id, text } = this.box;
    switch (message.type) {
      case "typed":
        this.drafts.save(this.owner, { id, text, place: "prompt" });
        return this.update();
      case "shown":
        this.postAdditions();
        return this.forgetOwners();
      case "swap":
        return this.owner && this.drafts.swap(this.owner);
      case "send":
        return this.send(message.draft, message.steer);
    }
  }

  /** Adds to what is typed for the session. The page does it, since only it has the last keys. */
  add(session: Session, text: string): void {
    this.additions.push({ session, text });
    this.postAdditions();
  }

  /** The server puts its text into the box. */
  async takeBack(id?: WaitingMessage["id"]): Promise<void> {
    this.drafts.flush();
    await this.sessions.shown?.request("pi/takeBack", { id });
  }

  private postAdditions(): void {
    for (const { session, text } of this.additions) if (session === this.owner) this.post?.({ type: "insert", text });
    this.additions = this.additions.filter(({ session }) => session !== this.owner);
  }

  private get owner(): Session | undefined {
    return this.owners.get(this.box.owner);
  }

  private forgetOwners(): void {
    const needed = [this.owner, this.sessions.shown];
    for (const [key, session] of this.owners) {
      if (needed.includes(session)) continue;
      this.owners.delete(key);
      session.letGo(this);
    }
  }

  /** What was typed before a session opened, while no server ran, or after a command that led here, stays in the box. */
  private carryOverTo(session: Session): void {
    const { owner, box } = this;
    const { id, text } = box;
    const followsCommand = id === this.typedAhead && owner !== session;
    if (!followsCommand && (!id || owner?.state === "closed" || !canMove(owner, session))) return;
    this.owners.set(box.owner, session);
    session.hold(this);
    if (text.trim()) this.drafts.save(session, { id, text, place: "prompt" });
    if (!followsCommand || !owner?.isOpen) return;
    if (text.trim()) this.drafts.save(owner, { id, text: "", place: "prompt" });
    owner.letGo(this);
  }

  /** The page's copy is never older than the server's. A session that had no file is known only by its draft. */
  private restoreKept(session: Session): void {
    if (!this.kept || !session.drafts) return;
    const { id, text, sessionId } = this.kept;
    if (sessionId !== session.info.id && id !== session.drafts.current.id) return;
    this.kept = undefined;
    this.drafts.save(session, { id, text, place: "prompt" });
  }

  private update(): void {
    const session = this.sessions.shown;
    if (!session?.isOpen) return;
    this.restoreKept(session);
    this.post?.({ type: "aside", count: session.drafts?.aside.length ?? 0 });
    const draft = this.drafts.current(session);
    if (!draft || !this.post) return;
    const bothBlank = !draft.text.trim() && !this.box.text.trim();
    if (session === this.owner && (draft.id === this.box.id || bothBlank)) return;
    this.owners.set(session.key, session);
    session.hold(this);
    const sessionId = session.isEphemeral ? undefined : session.info.id;
    this.post({ type: "draft", box: { ...draft, owner: session.key, sessionId, changes: this.box.changes } });
  }

  private async send(draft: Draft, steer: boolean): Promise<void> {
    let session = this.owner;
    const next = this.box.id;
    try {
      if (!session?.isOpen) {
        this.drafts.save(session, { ...draft, place: "sent" });
        session = await this.sessions.get();
      }
      const { action } = await this.prompts.send(session, draft, { method: "pi/submit", steer });
      if (!action) return;
      this.typedAhead = next;
      const isDone = await carryOut(action).finally(() => (this.typedAhead = undefined));
      if (!isDone && action.argument) this.giveBack(session, draft);
    } catch (error) {
      if (await this.drafts.reclaim(session, draft)) this.giveBack(session, draft);
      throw error;
    }
  }

  /** For a text that the server does not have, and so cannot give back. */
  private giveBack(session: Session | undefined, draft: Draft): void {
    const fits = session === this.owner && !this.box.text.trim();
    this.drafts.save(session, { ...draft, place: fits ? "prompt" : "aside" });
    if (fits) this.post?.({ type: "draft", box: { ...this.box, ...draft } });
  }
}
