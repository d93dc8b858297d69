// One open session: the server's last word on it, and what its run has sent since.
import * as vscode from "vscode";
import type { Method, Params, Progress, Result, Server } from "../server/server";
import { cancel, kindOf } from "../ui/ui";
import type { Changed, Drafts, EventParams, Info, SoFar } from "../wire";

/** `switched`: it is now the shown one. `closed`: its `state` is no longer "open". */
export type SessionEvent = EventParams | ({ type: "changed" } & Changed) | { type: "switched" | "closed" | "drafts" };

/** Names a session in a URI, which outlives the server. */
export interface SessionAddress {
  root: string;
  sessionId: string;
  /** Absent for an ephemeral session. */
  path?: string;
}

/** Whether a view of that part must be drawn anew. */
export function affects(event: SessionEvent, part: keyof Changed): boolean {
  return event.type === "changed" ? event[part] : event.type === "switched" || event.type === "closed";
}

let lastKey = 0;

export class Session {
  /** Names it in a page or a link. Unlike a handle, it is not used again after the server restarts. */
  readonly key = ++lastKey;
  /** "disconnected" if its server ended while it was open. */
  state: "open" | "closed" | "disconnected" = "open";
  soFar?: SoFar;
  drafts?: Drafts;

  constructor(
    private readonly server: Server,
    public info: Info,
    private readonly emit: (event: SessionEvent) => void,
  ) {}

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

  get activity(): string | undefined {
    return this.isOpen ? this.info.activity : undefined;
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

  takeInfo(info: Info, changed: Changed): void {
    if (info.revision < this.info.revision) return;
    this.info = info;
    this.soFar = { ...info.soFar };
    this.emit({ type: "changed", ...changed });
  }

  takeDrafts(drafts: Drafts): void {
    if (drafts.revision < (this.drafts?.revision ?? 0)) return;
    this.drafts = drafts;
    this.emit({ type: "drafts" });
  }

  takeEvent(event: EventParams): void {
    const { soFar } = this;
    if (soFar && (event.type === "text" || event.type === "thinking")) soFar[event.type] += event.delta;
    if (soFar && event.type === "live") soFar.live = event.items;
    if (soFar && ["settled", "retry", "end"].includes(event.type)) soFar.text = soFar.thinking = "";
    this.emit(event);
  }

  /** After the server has let go of it. */
  end(state: "closed" | "disconnected"): void {
    this.state = state;
    this.soFar = undefined;
    this.emit({ type: "closed" });
  }
}
