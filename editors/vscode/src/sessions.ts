// The open sessions: which one each workspace folder uses, which one is shown, and when the others are let go.
import * as vscode from "vscode";
import { offerRemedy } from "./remedies";
import type { Params, Server, ServerNotification } from "./server";
import { Session, type SessionAddress, type SessionEvent } from "./session";
import { askInDialog, cancel, Failure, setContext, showError, showMessage } from "./ui";
import type { Info } from "./wire";

const SHOWN_ROOT = "shownRoot";
/** A server that crashes twice within this many milliseconds is not started again. */
const CRASH_INTERVAL = 10_000;

export class Sessions {
  private readonly byRoot = new Map<string, Session>();
  private readonly byHandle = new Map<string, Session>();
  private readonly reopening = new Map<string, Promise<Session>>();
  private readonly emitter = new vscode.EventEmitter<{ session: Session; event: SessionEvent }>();
  readonly onEvent = this.emitter.event;
  /** The session that the views show. */
  shown?: Session;
  private lastCrash = 0;
  private lastRoot?: string;

  constructor(
    readonly server: Server,
    private readonly storage: vscode.Memento,
  ) {
    this.lastRoot = storage.get<string>(SHOWN_ROOT) ?? rootOfEditor(vscode.window.activeTextEditor);
    server.onNotification((notification) => this.handle(notification));
    vscode.workspace.onDidChangeWorkspaceFolders(() => this.start());
    vscode.window.onDidChangeActiveTextEditor((editor) => {
      const root = rootOfEditor(editor);
      if (root && root !== this.lastRoot) this.start(root);
    });
  }

  get all(): Session[] {
    return [...this.byHandle.values()];
  }

  byKey(key: number): Session | undefined {
    return this.all.find((session) => session.key === key);
  }

  /** Opens it if need be, without showing it. */
  async at({ root, sessionId, path }: SessionAddress): Promise<Session> {
    const open = this.all.find(({ info }) => info.id === sessionId && info.path === path);
    if (open) return open;
    if (!path) throw new Failure("Its ephemeral session has ended.");
    return this.register(await this.server.request("pi/resume", { root, target: path }));
  }

  inUse(root: string): Session | undefined {
    return this.byRoot.get(root);
  }

  /** The folder used last. */
  get root(): string {
    const roots = vscode.workspace.workspaceFolders?.map((folder) => folder.uri.toString()) ?? [];
    const root = roots.find((root) => root === this.lastRoot) ?? roots[0];
    if (!root) throw new Failure("Sessions belong to a folder. Open one first.");
    return root;
  }

  /** Like `get`, for when no command waits for the result. */
  start(root?: string): void {
    if (!vscode.workspace.workspaceFolders?.length) return;
    this.get(root)
      .catch(async (error) => {
        if (!this.shown?.isOpen) setContext("state", "failed");
        this.use(this.register(await offerRemedy<Info>(this.server, error, { unprompted: true })));
      })
      .catch(showError);
  }

  /** Shows the session that the folder uses. */
  async get(root = this.root): Promise<Session> {
    this.lastRoot = root;
    const known = this.byRoot.get(root);
    const session = known?.isOpen ? known : await this.reopenOnce(root);
    if (this.root === root) this.show(session);
    return session;
  }

  private reopenOnce(root: string): Promise<Session> {
    const reopening = this.reopening.get(root) ?? this.reopen(root).finally(() => this.reopening.delete(root));
    this.reopening.set(root, reopening);
    return reopening;
  }

  private async reopen(root: string): Promise<Session> {
    const old = this.byRoot.get(root);
    const previous = old && !old.isUnusedStandIn ? { path: old.info.path, name: old.info.name } : undefined;
    const { standIn, ...info } = await this.server.request("pi/reopen", { root, previous });
    const session = this.register(info);
    session.standIn = standIn;
    const chosenMeanwhile = this.byRoot.get(root);
    if (chosenMeanwhile?.isOpen) return chosenMeanwhile;
    this.byRoot.set(root, session);
    return session;
  }

  resume(root: string, target?: string): Promise<Session> {
    return this.switchTo(root, () =>
      this.server.request("pi/resume", { root, target }).catch((error) => offerRemedy<Info>(this.server, error)),
    );
  }

  create(root: string, params?: Params<"pi/new">): Promise<Session> {
    return this.switchTo(root, () => this.server.request("pi/new", { ...params, root }));
  }

  /** Leaves the session that `root` uses for the one that `open` gives. It asks first if that would lose anything. */
  async switchTo(root: string, open: () => Promise<Info>): Promise<Session> {
    const old = this.byRoot.get(root);
    const ending = old?.isOpen && old.isEphemeral && (await this.wantsToEnd(old));
    const session = this.use(this.register(await open()));
    if (ending && old !== session) {
      await old.request("pi/close", {});
      this.forget(old);
    }
    return session;
  }

  private async wantsToEnd(session: Session): Promise<boolean> {
    const { endWarning } = await session.request("pi/info", {});
    if (!endWarning) return false;
    // A key that is pressed twice chooses the first.
    const answer = await askInDialog(endWarning, ["Keep It Open", "End It", "Cancel"]);
    if (answer === undefined || answer === "Cancel") cancel();
    return answer === "End It";
  }

  /** The session that `info` describes. Unless it is used or held, it is released at the next chance. */
  register(info: Info): Session {
    const known = this.byHandle.get(info.session);
    if (known) {
      known.info = info;
      return known;
    }
    const session: Session = new Session(this.server, info, (event) => this.publish(session, event));
    this.byHandle.set(info.session, session);
    return session;
  }

  /** Makes it the session of its folder, and shows it. The one before stays open while it runs or has anything to lose. */
  use(session: Session): Session {
    this.stopUsing(session);
    this.byRoot.set(session.root, session);
    session.request("pi/use", {}).catch(showError);
    this.show(session);
    return session;
  }

  private stopUsing(session: Session): void {
    for (const [root, used] of this.byRoot) if (used === session) this.byRoot.delete(root);
  }

  private show(session: Session): void {
    if (this.shown === session) return;
    this.shown = session;
    this.lastRoot = session.root;
    void this.storage.update(SHOWN_ROOT, session.root);
    this.publish(session, { type: "switched" });
  }

  /** After the server has closed it. Another takes its place if it was shown. */
  private forget(session: Session): void {
    if (!session.isOpen) return;
    this.stopUsing(session);
    this.byHandle.delete(session.info.session);
    session.end("closed");
    if (session === this.shown) this.start();
  }

  private publish(session: Session, event: SessionEvent): void {
    this.emitter.fire({ session, event });
    if (event.type === "switched") this.all.forEach((other) => this.releaseIfUnused(other));
    else if (["changed", "unheld"].includes(event.type)) this.releaseIfUnused(session);
  }

  /** The server decides whether closing it would lose anything. */
  private releaseIfUnused(session: Session): void {
    if (!session.isOpen || session.isHeld || session.isRunning || this.inUse(session.root) === session) return;
    session.request("pi/release", {}).then(
      ({ closed }) => closed && this.forget(session),
      // An earlier release has closed it, or the server has ended.
      () => {},
    );
  }

  private handle(notification: ServerNotification): void {
    switch (notification.kind) {
      case "changed":
        return this.byHandle.get(notification.session)?.refresh();
      case "closed": {
        const session = this.byHandle.get(notification.session);
        return session && this.forget(session);
      }
      case "listChanged":
        return void this.replaceStandIns();
      case "ended":
        return this.recover(notification.crashed);
      case "event":
        if (notification.event.type === "notice")
          return showMessage(notification.event.message, notification.event.level);
        return this.byHandle.get(notification.event.session)?.apply(notification.event);
    }
  }

  /** A folder's first session, as from Pi in a terminal, takes the place of the stand-in. */
  private async replaceStandIns(): Promise<void> {
    for (const [root, standIn] of [...this.byRoot]) {
      if (!standIn.isOpen || !standIn.isUnusedStandIn) continue;
      const info = await this.server.request("pi/resume", { root }).catch(() => undefined);
      if (!info || this.inUse(root) !== standIn || !standIn.isUnusedStandIn) continue;
      const session = this.register(info);
      if (standIn === this.shown) this.use(session);
      else this.byRoot.set(root, session);
    }
  }

  private recover(crashed: boolean): void {
    const again = crashed && Date.now() - this.lastCrash < CRASH_INTERVAL;
    const lost = this.all;
    this.byHandle.clear();
    this.reopening.clear();
    lost.forEach((session) => session.end("disconnected"));
    if (crashed) {
      this.lastCrash = Date.now();
      const next = again ? "Run “Pi: Restart the Server”." : "Restarting it.";
      showMessage(`The pitree server stopped. ${next}`, "warning");
    }
    if (again) setContext("state", "failed");
    else this.start();
  }
}

function rootOfEditor(editor?: vscode.TextEditor): string | undefined {
  return editor && vscode.workspace.getWorkspaceFolder(editor.document.uri)?.uri.toString();
}
