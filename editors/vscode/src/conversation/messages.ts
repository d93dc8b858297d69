// What the conversation's webview and the extension say to each other.
import type { Draft, Job, LiveItem, Question, Requests, WaitingMessage } from "../wire";

/** The owner of the box until a session has opened. */
export const NO_SESSION = 0;

/** `owner` is the key of the session that the box belongs to. */
export type ToBox =
  | { type: "show"; owner: number; sessionId?: string; draft?: Draft; keepsText: boolean }
  | { type: "put"; owner: number; draft: Draft; over?: string }
  | { type: "insert"; owner: number; text: string }
  | { type: "edit"; owner: number; text: string }
  | { type: "aside"; count: number }
  | { type: "done"; id: string };

export type ToPage =
  | ToBox
  | {
      type: "passages";
      key: string;
      passages: { id: string; html: string }[];
      earlier: number;
      previewed?: string;
      match?: string;
    }
  | { type: "stream"; html: string; thinking: string }
  | {
      type: "state";
      /** The revision that the tree and the page show, unless one of them is behind. */
      drawn?: number;
      model: string;
      thinking: string;
      activity?: string;
      blocked?: string;
      pending: { files: number; turns: number; canUndo: boolean; comments: number };
      waiting: WaitingMessage[];
      jobs: Job[];
    }
  | { type: "live"; items: LiveItem[] }
  | { type: "reply"; id: number; result?: unknown }
  | { type: "question"; session: number; question?: Question; more: number }
  | { type: "focus" | "showQuestion" };

export type BoxAction =
  | { type: "typed"; draft: Draft }
  | { type: "send"; draft: Draft; steer: boolean }
  | { type: "swap"; text: string }
  | { type: "takeBack"; id?: WaitingMessage["id"] }
  | { type: "stop" };

export type FromBox = BoxAction & { owner: number };

export type FromPage =
  | FromBox
  | { type: "ready" | "earlier" | "endPreview" | "selectPreviewed" }
  | { type: "focusChanged"; hasFocus: boolean }
  | { type: "ask"; id: number; method: PageRequest; params: PageParams<PageRequest> }
  | { type: "answer"; session: number; question: Question["id"]; answer?: string; reason?: string }
  | { type: "open"; path: string; line: number }
  | { type: "run"; command: (typeof BUTTONS)[number]; argument?: string };

/** The commands that the page has buttons or keys for. It can run no others. */
export const BUTTONS = ["model", "thinking", "keepAll", "undo", "diff", "history", "background", "jobs"] as const;

/** What the page can ask the server about the shown session. */
export const PAGE_REQUESTS = ["pi/complete", "pi/attached", "pi/attach", "pi/history"] as const;
export type PageRequest = (typeof PAGE_REQUESTS)[number];
export type PageParams<M extends PageRequest> = Omit<Requests[M]["params"], "session">;
