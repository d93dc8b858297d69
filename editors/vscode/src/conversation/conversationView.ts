// The conversation: feeds the webview with the server's HTML, and passes on what the user does there.
import * as vscode from "vscode";
import { BUTTONS, type FromPage, type ToPage } from "./messages";
import { PageHost } from "./pageHost";
import { askForPage } from "./pageRequests";
import type { Pending } from "../review/pending";
import type { PromptBox } from "../prompt/promptBox";
import { sendAnswer } from "../sessions/questions";
import { affects, type SessionEvent } from "../sessions/session";
import type { Sessions } from "../sessions/sessions";
import { coalesced, runCommand, showError } from "../ui/ui";

const PAGE = 50;

export class ConversationView {
  readonly host: PageHost;
  previewed?: string;
  /** The search that has led to it. */
  private query?: string;
  /** Where the preview ends, if that is not the entry itself. */
  private previewEnd?: string;
  /** The first entry that is shown. It stays while the branch grows, so that nothing moves under the reader. */
  private from?: number;
  /** The views that have yet to draw the latest revision. */
  private readonly behind = new Set<"tree" | "passages">();
  private wantsFocus = false;
  private pageHasFocus = false;

  constructor(
    folder: vscode.Uri,
    private readonly sessions: Sessions,
    private readonly box: PromptBox,
    private readonly pending: Pending,
  ) {
    this.host = new PageHost(
      folder,
      (message) => void this.receive(message).catch(showError),
      () => box.connect(undefined),
    );
    sessions.onEvent(({ session, event }) => session === sessions.shown && this.handle(event));
    pending.onChange(() => this.postState());
  }

  /** The last entry that the preview shows. */
  get previewedEnd(): string | undefined {
    return this.previewed && (this.previewEnd ?? this.previewed);
  }

  setBehind(view: "tree" | "passages", isBehind: boolean): void {
    if (isBehind) this.behind.add(view);
    else this.behind.delete(view);
    this.postState();
  }

  /** Shows the branch that ends at an entry, or for a prompt at the end of its turn, or else the active one. */
  preview(entryId?: string, query?: string): void {
    if (entryId === this.previewed && query === this.query) return;
    [this.previewed, this.query, this.from, this.previewEnd] = [entryId, query, undefined, undefined];
    this.postPassages();
  }

  async focus(): Promise<void> {
    this.wantsFocus = !this.host.hasPage;
    // VS Code takes the focus from the page for a moment to give it, and keys are lost meanwhile.
    if (!this.pageHasFocus || !this.host.isVisible) await this.host.show(false);
    this.post({ type: "focus" });
  }

  /** Takes the focus after `work`, unless that gives false, or the user has gone on in an editor meanwhile. */
  async focusAfter(work: Promise<boolean | void>): Promise<void> {
    const { Keyboard, Mouse } = vscode.TextEditorSelectionChangeKind;
    let hasGoneOn = false;
    const watch = vscode.window.onDidChangeTextEditorSelection(({ kind }) => {
      hasGoneOn ||= kind === Keyboard || kind === Mouse;
    });
    if ((await work.finally(() => void watch.dispose())) !== false && !hasGoneOn) await this.focus();
  }

  /** Brings the end of the conversation, where a question is, into sight. The focus stays where it is. */
  async reveal(): Promise<void> {
    this.preview();
    await this.host.show(true);
    this.post({ type: "showQuestion" });
  }

  private post(message: ToPage): void {
    this.host.post(message);
  }

  private handle(event: SessionEvent): void {
    const { type } = event;
    if (type === "switched") [this.previewed, this.from] = [undefined, undefined];
    if (["switched", "changed", "closed"].includes(type)) this.postQuestion();
    if (type === "live") return this.postLive();
    if (["text", "thinking", "retry"].includes(type)) return this.postStream();
    if (affects(event, "transcript") || type === "settled") this.postPassages();
    this.postState();
  }

  private postQuestion(): void {
    const session = this.sessions.shown;
    if (!session) return;
    const [question, ...later] = session.isOpen ? session.info.questions : [];
    this.post({ type: "question", session: session.key, question, more: later.length });
  }

  private postLive(): void {
    this.post({ type: "live", items: this.previewed ? [] : (this.sessions.shown?.soFar?.live ?? []) });
  }

  private postState(): void {
    if (!this.sessions.shown) return;
    const { info, activity, isOpen } = this.sessions.shown;
    const { files, turns, canUndo, comments } = this.pending.of(this.sessions.shown);
    const { blocked, thinkingLevel: thinking } = info;
    this.post({
      type: "state",
      drawn: this.behind.size ? undefined : info.revision,
      model: info.model?.modelId ?? "No model",
      thinking,
      blocked,
      activity,
      waiting: isOpen ? info.waiting : [],
      jobs: isOpen ? info.jobs : [],
      pending: { files: files.length, turns: turns.length, canUndo, comments: comments.length },
    });
  }

  private readonly postPassages = coalesced(
    () => this.fetchPassages(),
    0,
    (it) => this.setBehind("passages", it),
  );

  private async fetchPassages(): Promise<void> {
    const [session, leafId, from] = [this.sessions.shown, this.previewed, this.from];
    if (!session || !this.host.hasPage) return;
    const previewing = leafId ? { turn: true, query: this.query } : {};
    const ask = (offset: number) => session.request("pi/transcript", { leafId, offset, html: true, ...previewing });
    let page = await ask(from ?? -PAGE);
    if (from && page.entries.length < Math.min(PAGE, page.total)) page = await ask(-PAGE);
    const passages = page.entries.map(({ id, html = "" }) => ({ id, html }));
    if (leafId && !passages.some(({ id }) => id === leafId)) {
      const { html } = await this.sessions.server.request(
        "pi/render",
        await session.request("pi/entry", { entryId: leafId }),
      );
      passages.push({ id: leafId, html: `<article>${html}</article>` });
    }
    if (session !== this.sessions.shown || leafId !== this.previewed || from !== this.from) return;
    [this.from, this.previewEnd] = [page.offset, page.endId];
    this.post({
      type: "passages",
      key: `${session.info.id} ${leafId} ${page.match}`,
      passages,
      earlier: page.offset,
      previewed: leafId,
      match: page.match,
    });
    this.postStream();
    this.postLive();
  }

  private readonly postStream = coalesced(async () => {
    const stream = this.previewed ? undefined : this.sessions.shown?.soFar;
    const html =
      stream?.text && this.host.hasPage
        ? (await this.sessions.server.request("pi/render", { markdown: stream.text })).html
        : "";
    this.post({ type: "stream", html, thinking: stream?.thinking ?? "" });
  }, 40);

  private async receive(message: FromPage): Promise<unknown> {
    switch (message.type) {
      case "ready":
        this.pageHasFocus = false;
        this.box.connect((it) => this.post(it));
        this.handle({ type: "switched" });
        return this.wantsFocus && this.post({ type: "focus" });
      case "focusChanged":
        this.pageHasFocus = message.hasFocus;
        return;
      case "earlier":
        this.from = Math.max(0, (this.from ?? 0) - 2 * PAGE);
        return this.postPassages();
      case "endPreview":
        return this.preview();
      case "selectPreviewed":
        return runCommand("select", { entryId: this.previewedEnd });
      case "run":
        return BUTTONS.includes(message.command) && runCommand(message.command, message.argument);
      case "takeBack":
        await this.box.receive(message);
        return this.post({ type: "focus" });
      case "ask":
        return this.post({ type: "reply", id: message.id, result: await askForPage(this.sessions, message) });
      case "answer": {
        const session = this.sessions.byKey(message.session);
        return session && sendAnswer(session, message.question, message.answer, message.reason);
      }
      case "open": {
        const selection = new vscode.Range(Math.max(0, message.line - 1), 0, Math.max(0, message.line - 1), 0);
        return vscode.commands.executeCommand("vscode.open", vscode.Uri.file(message.path), { selection });
      }
      case "send":
        this.preview();
        return this.box.receive(message);
      default:
        return this.box.receive(message);
    }
  }
}
