// One open session: the server's last word on it, and what its run has sent since.
import * as vscode from "vscode";
import type { Method, Params, Progress, Result, Server } from "./server";
import { cancel, coalesced, kindOf } from "./ui";
import type { Drafts, EventParams, Info, LiveItem } from "./wire";

/** `switched`: it is now the shown one. `closed`: its `state` is no longer "open". `unheld`: a holder let go. */
export type SessionEvent = EventParams | { type: "changed" | "switched" | "closed" | "unheld" };

/** Names a session in a URI, which outlives the server. */
export interface SessionAddress {
  root: string;
  sessionId: string;
  /** Absent for an ephemeral session. */
  path?: string;
}

let lastKey = 0;

export class Session {
  /** Names it in a page or a link. Unlike a handle, it is not used again after the server restarts. */
  readonly key = ++lastKey;
  /** "disconnected" if its server ended while it was open. */
  state: "open" | "closed" | "disconnected" = "open";
  /** What it is doing now. */
  activity?: string;
  /** What has arrived and is not recorded yet. */
  stream?: { text: string; thinking: string };
  /** The commands and the retry that it waits for. */
  live: LiveItem[] = [];
  drafts?: Drafts;
  /** It was made only because the folder had no session. */
  standIn = false;
  private readonly holders = new Set<unknown>();

  constructor(
    private readonly server: Server,
    public info: Info,
    private readonly emit: (event: SessionEvent) => void,
  ) {
    this.activity = info.activity;
  }

  /** The URI of its workspace folder. */
  get root(): string {
    return vscode.Uri.file(this.info.rootPath).toString();
  }

  get address(): SessionAddress {
    return { root: this.root, sessionId: this.info.id, path: this.info.path };
  }

  get isOpen(): boolean {
    return this.state === "open";
  }

  get isEphemeral(): boolean {
    return !this.info.path;
  }

  get isRunning(): boolean {
    return this.isOpen && this.info.running;
  }

  get isWaiting(): boolean {
    return this.isOpen && this.info.questions.length > 0;
  }

  get isHeld(): boolean {
    return this.holders.size > 0;
  }

  /** A stand-in that the user has put nothing into. */
  get isUnusedStandIn(): boolean {
    const typed = this.drafts?.current.text || this.drafts?.aside.length || this.drafts?.waiting.length;
    return this.standIn && !typed && !this.info.stats.entries && !this.info.running;
  }

  async request<M extends Method>(
    method: M,
    params: Omit<Params<M>, "session">,
    progress?: Progress,
  ): Promise<Result<M>> {
    if (!this.isOpen) cancel();
    try {
      return await this.server.request(method, { ...params, session: this.info.session } as Params<M>, progress);
    } catch (error) {
      if (this.state === "closed" && kindOf(error) === "notFound") cancel();
      throw error;
    }
  }

  /** Keeps it open, shown or not, until the holder lets go. */
  hold(holder: unknown): void {
    this.holders.add(holder);
  }

  letGo(holder: unknown): void {
    if (this.holders.delete(holder)) this.emit({ type: "unheld" });
  }

  async holdDuring<T>(work: () => Promise<T>): Promise<T> {
    this.hold(work);
    try {
      return await work();
    } finally {
      this.letGo(work);
    }
  }

  readonly refresh = coalesced(async () => {
    const info = await this.request("pi/info", {}).catch(cancel);
    if (!this.isOpen) return;
    this.info = info;
    this.activity = info.running ? (info.activity ?? "Working") : undefined;
    this.emit({ type: "changed" });
  });

  apply(event: EventParams): void {
    this.activity = event.activity ?? this.activity;
    if (event.type === "text" || event.type === "thinking") {
      this.stream ??= { text: "", thinking: "" };
      this.stream[event.type] += event.delta;
    }
    if (event.type === "live") this.live = event.items;
    if (["settled", "retry", "end"].includes(event.type)) this.stream = undefined;
    this.emit(event);
  }

  /** After the server has let go of it. */
  end(state: "closed" | "disconnected"): void {
    this.state = state;
    this.activity = undefined;
    this.stream = undefined;
    this.live = [];
    this.emit({ type: "closed" });
  }
}
