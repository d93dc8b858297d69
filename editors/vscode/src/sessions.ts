// The active session of each workspace folder, and the events of it that the views draw.
import { existsSync } from "node:fs";
import * as vscode from "vscode";
import type { Method, ServerNotification, Params, Result, Server } from "./server";
import { cancel, coalesced, confirm, Failure, kindOf, showError, showMessage, setContext } from "./ui";
import type { Change, EventParams, Info } from "./wire";

export type SessionEvent = EventParams | { type: "changed" | "switched" | "closed" };

export class Session {
  /** What it is doing now. */
  activity?: string;
  /** What has arrived and is not recorded yet. */
  stream?: { text: string; thinking: string };
  /** By path: what waits to be kept or undone. */
  readonly edits = new Map<string, { before: string; changes: Change[] }>();
  /** It was made only because the folder had no session. */
  standIn = false;
  /** It was closed, or its server has ended. */
  closed = false;

  constructor(
    private readonly server: Server,
    /** The folder's URI. */
    public root: string,
    public info: Info,
    private readonly changed: (session: Session) => void,
  ) {}

  async request<M extends Method>(
    method: M,
    params: Omit<Params<M>, "session">,
    progress?: string,
  ): Promise<Result<M>> {
    if (this.closed) cancel();
    return this.server.request(method, { ...params, session: this.info.session } as Params<M>, progress);
  }

  readonly refresh = coalesced(async () => {
    this.info = await this.request("pi/info", {}).catch(cancel);
    this.activity = this.info.running ? (this.activity ?? "Working") : undefined;
    this.changed(this);
  });
}

export class Sessions {
  private readonly byRoot = new Map<string, Session>();
  private readonly byHandle = new Map<string, Session>();
  private readonly emitter = new vscode.EventEmitter<{ session: Session; event: SessionEvent }>();
  readonly onEvent = this.emitter.event;
  /** The session that the views show. */
  shown?: Session;
  private lastCrash = 0;
  private lastRoot?: string;

  constructor(readonly server: Server) {
    server.onNotification((notification) => this.handle(notification));
    vscode.window.onDidChangeActiveTextEditor((editor) =>
      this.follow(editor && vscode.workspace.getWorkspaceFolder(editor.document.uri)),
    );
    vscode.workspace.onDidChangeWorkspaceFolders(() => this.start());
  }

  start(): void {
    const editor = vscode.window.activeTextEditor;
    this.lastRoot ??= editor && vscode.workspace.getWorkspaceFolder(editor.document.uri)?.uri.toString();
    if (!vscode.workspace.workspaceFolders?.length) return;
    this.get().catch((error) => {
      setContext("state", "failed");
      showError(error);
    });
  }

  private follow(folder?: vscode.WorkspaceFolder): void {
    if (folder && folder.uri.toString() !== this.lastRoot) this.get(folder.uri.toString()).catch(showError);
  }

  /** The folder used last. */
  get root(): string {
    const roots = vscode.workspace.workspaceFolders?.map((folder) => folder.uri.toString()) ?? [];
    const root = roots.find((root) => root === this.lastRoot) ?? roots[0];
    if (!root) throw new Failure("Sessions belong to a folder. Open one first.");
    return root;
  }

  /** Shows the folder's active session: the one in use, or else the latest, or else a new one. */
  async get(root = this.root): Promise<Session> {
    const known = this.byRoot.get(root);
    if (known && !known.closed) return this.activate(root, known.info);
    const target = known?.info.path;
    if (known && !(target && existsSync(target)))
      return this.create(root, { name: known.info.name, ephemeral: !target });
    return this.resume(root, target).catch(async (error) => {
      if (kindOf(error) !== "notFound") throw error;
      return Object.assign(await this.create(root), { standIn: true });
    });
  }

  async resume(root: string, target?: string): Promise<Session> {
    const info = await this.server.request("pi/resume", { root, target }).catch(async (error: Failure) => {
      if (kindOf(error) !== "damaged" || !error.data?.path) throw error;
      await confirm(error.message, "Repair It");
      return this.server.request("pi/repair", { root, path: error.data.path });
    });
    return this.activate(root, info);
  }

  async create(root: string, params?: Params<"pi/new">): Promise<Session> {
    return this.activate(root, await this.server.request("pi/new", { ...params, root }));
  }

  /** Makes the session that `info` describes the active one of `root`, and shows it. */
  activate(root: string, info: Info): Session {
    const old = this.byRoot.get(root);
    const session =
      this.byHandle.get(info.session) ??
      new Session(this.server, root, info, (it) => this.emit(it, { type: "changed" }));
    session.root = this.lastRoot = root;
    this.byRoot.set(root, session);
    this.byHandle.set(info.session, session);
    if (old && !old.closed && !old.activity && !old.edits.size && ![...this.byRoot.values()].includes(old)) {
      old.request("pi/close", {}).catch(() => {});
      this.drop(old);
    }
    if (this.shown !== session) this.emit((this.shown = session), { type: "switched" });
    return session;
  }

  /** After the file at `path` was deleted. */
  forget(path: string): void {
    for (const [root, session] of this.byRoot) {
      if (session.info.path !== path) continue;
      this.byRoot.delete(root);
      this.drop(session);
    }
    this.start();
  }

  private drop(session: Session): void {
    Object.assign(session, { closed: true, activity: undefined, stream: undefined });
    this.byHandle.delete(session.info.session);
    session.edits.clear();
    this.emit(session, { type: "closed" });
  }

  private emit(session: Session, event: SessionEvent): void {
    this.emitter.fire({ session, event });
  }

  private handle(notification: ServerNotification): void {
    switch (notification.kind) {
      case "changed":
        return this.byHandle.get(notification.session)?.refresh();
      case "listChanged":
        if (this.shown?.standIn && !this.shown.info.stats.entries && !this.shown.activity)
          this.resume(this.shown.root).catch(() => {});
        return;
      case "ended":
        return this.recover(notification.crashed);
      case "event": {
        const session = this.byHandle.get(notification.session);
        if (notification.type === "notice") return showMessage(notification.message, notification.level);
        if (!session) return;
        session.activity = notification.activity ?? session.activity;
        if (notification.type === "text" || notification.type === "thinking")
          (session.stream ??= { text: "", thinking: "" })[notification.type] += notification.delta;
        if (["settled", "retry", "end"].includes(notification.type)) session.stream = undefined;
        if (notification.type === "edited") session.edits.set(notification.path, notification);
        if (notification.type === "reviewed") notification.paths.forEach((path) => session.edits.delete(path));
        return this.emit(session, notification);
      }
    }
  }

  private recover(crashed: boolean): void {
    const again = crashed && Date.now() - this.lastCrash < 10_000;
    [...this.byHandle.values()].forEach((session) => this.drop(session));
    if (crashed) {
      this.lastCrash = Date.now();
      showMessage(
        `The pitree server stopped. ${again ? "Run “Pi: Restart the Server”." : "Restarting it."}`,
        "warning",
      );
    }
    if (!again) this.start();
  }
}
