// Sending a prompt. The server keeps its text as a draft until it is recorded, and gives it back if it is not.
import type { DraftKeeper } from "./drafts";
import { hasRemedy, offerRemedy } from "./remedies";
import type { Session } from "./session";
import type { Sessions } from "./sessions";
import { cancel, showError, showMessage } from "./ui";
import type { Attachment, Draft, Info, Submitted } from "./wire";

/** `pi/submit` reads commands, shell lines and mentions in the text. `pi/prompt` sends it as it is. */
type Way = { method: "pi/submit"; steer: boolean } | { method: "pi/prompt"; attachments?: Attachment[] };

export class Prompts {
  constructor(
    private readonly sessions: Sessions,
    private readonly drafts: DraftKeeper,
  ) {}

  /** Answers when the run ends. A failure that has a remedy is offered here, and counts as cancelled. */
  async send(session: Session, draft: Draft, way: Way): Promise<Submitted> {
    const { method, ...extras } = way;
    const leafId = session.info.running ? undefined : (session.info.leafId ?? "");
    // With a token that nothing follows, the server starts no spinner, which would turn on while the run waits.
    const params = { text: draft.text, draftId: draft.id, leafId, ...extras, workDoneToken: draft.id };
    this.drafts.save(session, { ...draft, place: "sent" });
    this.drafts.flush();
    try {
      const answer: Submitted = await session.request(method, params);
      this.drafts.drop(session, draft);
      session.info.leafId = answer.leafId;
      if (answer.message) showMessage(answer.message);
      return answer;
    } catch (error) {
      if (!hasRemedy(error)) throw error;
      const retry = (info?: Info) => this.sendAgain(session, info, draft.id, way);
      session.holdDuring(() => offerRemedy(this.sessions.server, error, { unprompted: true, retry })).catch(showError);
      return cancel();
    }
  }

  /** The draft has been back in the box meanwhile, where the user may have changed or sent it. */
  private async sendAgain(failed: Session, info: Info | undefined, id: string, way: Way) {
    const session = info ? this.sessions.register(info) : failed;
    if (session !== failed) this.sessions.use(session);
    this.drafts.flush();
    const { current, aside } = await session.request("pi/drafts", {});
    const draft = [current, ...aside].find((it) => it.id === id && it.text.trim());
    if (draft) await this.send(session, draft, way);
  }
}
