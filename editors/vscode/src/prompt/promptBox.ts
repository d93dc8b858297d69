// The extension's side of the page's prompt box: whose it is, what is offered to it, and sending what is in it.
import { randomUUID } from "node:crypto";
import { canMove, type DraftKeeper } from "./drafts";
import { type FromBox, NO_SESSION, type ToBox } from "../conversation/messages";
import { hasRemedy, offerRemedy } from "../server/remedies";
import type { Session } from "../sessions/session";
import type { Sessions } from "../sessions/sessions";
import { carryOut } from "./slashActions";
import { cancel, showError, showMessage } from "../ui/ui";
import type { Attachment, Draft, Info, Submitted } from "../wire";

/** `pi/submit` reads commands, shell lines and mentions in the text. `pi/prompt` sends it as it is. */
type Way = { method: "pi/submit"; steer: boolean } | { method: "pi/prompt"; attachments?: Attachment[] };

export class PromptBox {
  /** The last two that were shown. Keys for the first may still be on their way. */
  private owners: Session[] = [];
  /** Absent while there is no page. */
  private page?: (message: ToBox) => void;
  private forNextPage: ToBox[] = [];

  constructor(
    private readonly sessions: Sessions,
    private readonly drafts: DraftKeeper,
  ) {
    sessions.onEvent(({ session, event }) => {
      if (event.type === "switched") this.show(session);
      if (event.type === "drafts" && session === sessions.shown) this.showDrafts(session);
    });
  }

  /** For a page that has just loaded, or with nothing for one that is gone. */
  connect(page?: (message: ToBox) => void): void {
    [this.page, this.owners] = [page, []];
    if (!page) return;
    if (this.sessions.shown) this.show(this.sessions.shown);
    this.forNextPage.splice(0).forEach(page);
  }

  async receive(message: FromBox): Promise<void> {
    const session = this.sessions.byKey(message.owner) ?? this.owners.find(({ key }) => key === message.owner);
    switch (message.type) {
      case "typed":
        return this.drafts.save(session, { ...message.draft, place: "prompt" });
      case "swap":
        return this.put(session, (await session?.request("pi/swapDraft", {}))?.current, message.text);
      case "takeBack":
        return this.put(session, (await session?.request("pi/takeBack", { id: message.id }))?.draft);
      case "stop":
        return void (await session?.request("pi/stop", {}));
      case "send":
        return this.submit(session, message.draft, message.steer).finally(() =>
          this.page?.({ type: "done", id: message.draft.id }),
        );
    }
  }

  /** Adds to what is typed. The page does it, since only it has the last keys. */
  add(session: Session, text: string): void {
    this.post({ type: "insert", owner: session.key, text });
  }

  /** After a move or a fork: the prompt that was selected, if any. */
  edit(session: Session, text = ""): void {
    this.post({ type: "edit", owner: session.key, text });
  }

  /** Answers when the run ends. A failure that has a remedy is offered here, and counts as cancelled. */
  async send(session: Session, draft: Draft, way: Way): Promise<Submitted> {
    const { method, ...extras } = way;
    const leafId = session.info.running ? undefined : (session.info.leafId ?? "");
    const params = { text: draft.text, draftId: draft.id, leafId, ...extras };
    this.drafts.save(session, { ...draft, place: "sent" });
    try {
      const answer: Submitted = await session.request(method, params);
      this.drafts.drop(draft.id);
      if (answer.message) showMessage(answer.message);
      return answer;
    } catch (error) {
      if (!hasRemedy(error)) throw error;
      const retry = (info?: Info) => this.sendAgain(info ? this.sessions.of(info) : session, draft.id, way);
      offerRemedy(this.sessions.server, error, { unprompted: true, retry }).catch(showError);
      return cancel();
    }
  }

  /** The draft has been back in the box meanwhile, where the user may have changed or sent it. */
  private async sendAgain(session: Session, id: string, way: Way): Promise<void> {
    const { current, aside } = await (await this.sessions.use(session)).request("pi/drafts", {});
    const draft = [current, ...aside].find((it) => it.id === id && it.text.trim());
    if (!draft) return;
    if (draft === current) this.put(session, { id: randomUUID(), text: "" }, draft.text);
    await this.send(session, draft, way);
  }

  private async submit(owner: Session | undefined, draft: Draft, steer: boolean): Promise<void> {
    const giveBack = (error: unknown) => {
      this.put(owner, draft, "");
      throw error;
    };
    const session = owner?.isOpen ? owner : await this.sessions.get().catch(giveBack);
    const { action } = await this.send(session, draft, { method: "pi/submit", steer });
    if (!action || (await carryOut(action)) || !action.argument) return;
    this.drafts.save(session, { ...draft, place: "aside" });
    this.put(session, draft, "");
  }

  /** With `over`, only if the box holds that text. Otherwise what it holds is set aside. */
  private put(session: Session | undefined, draft?: Draft, over?: string): void {
    if (draft) this.post({ type: "put", owner: session?.key ?? NO_SESSION, draft, over });
  }

  private post(message: ToBox): void {
    if (this.page) this.page(message);
    else this.forNextPage.push(message);
  }

  /** What was typed before a session opened, or while no server ran, stays in the box. */
  private show(session: Session): void {
    const before = this.owners.at(-1);
    const keepsText = before?.state !== "closed" && canMove(before, session);
    this.owners = [...this.owners.slice(-1), session];
    const sessionId = session.isEphemeral ? undefined : session.info.id;
    this.page?.({ type: "show", owner: session.key, sessionId, draft: session.drafts?.current, keepsText });
    this.showDrafts(session);
  }

  private showDrafts(session: Session): void {
    this.page?.({ type: "aside", count: session.drafts?.aside.length ?? 0 });
    this.put(session, session.drafts?.offered, "");
  }
}
