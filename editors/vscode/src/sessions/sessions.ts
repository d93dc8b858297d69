// The sessions that the server has open, the one that it shows for each folder, and the folder that the views follow.
import * as vscode from "vscode";
import { draftFileOf } from "../prompt/draftFile";
import { offerRemedy } from "../server/remedies";
import type { Server, ServerNotification } from "../server/server";
import { Session, type SessionAddress, type SessionEvent } from "./session";
import { askInDialog, cancel, Failure, setContext, showError, showMessage } from "../ui/ui";
import type { Info } from "../wire";

const SHOWN_ROOT = "shownRoot";
/** A server that crashes twice within this many milliseconds is not started again. */
const CRASH_INTERVAL = 10_000;

export class Sessions {
  private readonly byRoot = new Map<string, Session>();
  private readonly byHandle = new Map<string, Session>();
  private readonly emitter = new vscode.EventEmitter<{ session: Session; event: SessionEvent }>();
  readonly onEvent = this.emitter.event;
  /** The session that the views show. */
  shown?: Session;
  private lastCrash = 0;
  private lastRoot?: string;

  constructor(
    readonly server: Server,
    private readonly context: vscode.ExtensionContext,
  ) {
    this.lastRoot = context.workspaceState.get<string>(SHOWN_ROOT) ?? rootOfEditor(vscode.window.activeTextEditor);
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

  /** One for each folder that has been used. */
  get inUse(): Session[] {
    return [...this.byRoot.values()].filter((session) => session.isOpen);
  }

  /** The folder used last. */
  get root(): string {
    const roots = vscode.workspace.workspaceFolders?.map((folder) => folder.uri.toString()) ?? [];
    const root = roots.find((root) => root === this.lastRoot) ?? roots[0];
    if (!root) throw new Failure("Sessions belong to a folder. Open one first.");
    return root;
  }

  byKey(key: number): Session | undefined {
    return this.all.find((session) => session.key === key);
  }

  /** The server tells of a session before any answer names it. */
  of(info: Info): Session {
    return this.byHandle.get(info.session) ?? cancel();
  }

  /** Opens it if need be, without showing it. */
  async at({ root, sessionId, path }: SessionAddress): Promise<Session> {
    const open = this.all.find(({ info }) => info.id === sessionId && info.path === path);
    if (!open && !path) throw new Failure("Its ephemeral session has ended.");
    return open ?? this.of(await this.open(root, path));
  }

  open(root: string, target?: string): Promise<Info> {
    return this.server.request("pi/resume", { root, target }).catch((error) => offerRemedy<Info>(this.server, error));
  }

  /** Like `get`, for when no command waits for the result. */
  start(root?: string): void {
    if (!vscode.workspace.workspaceFolders?.length) return;
    this.get(root)
      .catch(async (error) => {
        if (!this.shown?.isOpen) setContext("state", "failed");
        await this.use(this.of(await offerRemedy<Info>(this.server, error, { unprompted: true })));
      })
      .catch(showError);
  }

  /** Shows the folder's session. */
  async get(root = this.root): Promise<Session> {
    this.lastRoot = root;
    const known = this.byRoot.get(root);
    if (known?.isOpen && known === this.shown) return known;
    const isLost = known?.state === "disconnected" && !known.info.standIn;
    const previous = isLost ? { path: known.info.path, name: known.info.name } : undefined;
    const draftFile = draftFileOf(this.context, root);
    return this.of(await this.server.request("pi/reopen", { root, previous, draftFile }));
  }

  /** Leaves the session of `root` for the one that `open` gives. It asks first if that would lose anything. */
  async switchTo(root: string, open: () => Promise<Info>): Promise<Session> {
    const old = this.byRoot.get(root);
    const warning = old?.isOpen && old.info.endWarning;
    // A key that is pressed twice chooses the first.
    const answer = warning ? await askInDialog(warning, ["Keep It Open", "End It", "Cancel"]) : "Keep It Open";
    if (answer === undefined || answer === "Cancel") cancel();
    const session = await this.use(this.of(await open()));
    if (answer === "End It" && old !== session) await old?.request("pi/close", {});
    return session;
  }

  resume(root: string, target?: string): Promise<Session> {
    return this.switchTo(root, () => this.open(root, target));
  }

  async use(session: Session): Promise<Session> {
    this.lastRoot = session.root;
    await session.request("pi/use", {});
    return session;
  }

  private handle(notification: ServerNotification): void {
    if (notification.kind === "ended") return this.recover(notification.crashed);
    if (notification.kind === "listChanged" || notification.kind === "found") return;
    const session = this.byHandle.get(notification.session);
    switch (notification.kind) {
      case "changed":
        return (session ?? this.add(notification.info)).takeInfo(notification.info, notification.changed);
      case "shown":
        session?.takeDrafts(notification);
        return session && this.show(session);
      case "drafts":
        return session?.takeDrafts(notification);
      case "closed":
        this.byHandle.delete(notification.session);
        return session?.end("closed");
      case "event":
        if (notification.type === "notice") showMessage(notification.message, notification.level);
        else session?.takeEvent(notification);
    }
  }

  private add(info: Info): Session {
    const session: Session = new Session(this.server, info, (event) => this.emitter.fire({ session, event }));
    this.byHandle.set(info.session, session);
    return session;
  }

  private show(session: Session): void {
    this.byRoot.set(session.root, session);
    if (session === this.shown || session.root !== this.root) return;
    this.shown = session;
    void this.context.workspaceState.update(SHOWN_ROOT, session.root);
    this.emitter.fire({ session, event: { type: "switched" } });
  }

  private recover(crashed: boolean): void {
    const again = crashed && Date.now() - this.lastCrash < CRASH_INTERVAL;
    const lost = this.all;
    this.byHandle.clear();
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
