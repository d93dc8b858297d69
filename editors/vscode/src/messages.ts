// What the conversation's webview and the extension say to each other.
import type { Draft, LiveItem, Question, Requests, WaitingMessage } from "./wire";

/** The prompt box. */
export interface Box extends Draft {
  /** The key of the session that its text belongs to. */
  owner: number;
  /** How often the user has changed it. The page refuses a draft that was chosen before the last change. */
  changes: number;
  /** The session's lasting id. Absent for an ephemeral one, of whose text the page keeps no copy. */
  sessionId?: string;
}

/** The owner of the box until a session has opened. */
export const NO_SESSION = 0;

export type ToPage =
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
      model: string;
      thinking: string;
      activity?: string;
      blocked?: string;
      pending: { files: number; turns: number; canUndo: boolean };
      waiting: WaitingMessage[];
    }
  | { type: "live"; items: LiveItem[] }
  | { type: "insert"; text: string }
  | { type: "reply"; id: number; result?: unknown }
  | { type: "question"; session: number; question?: Question; more: number }
  | { type: "draft"; box: Box }
  | { type: "aside"; count: number }
  | { type: "focus" | "showQuestion" };

/** Each has the box as it is afterwards. */
export type FromBox =
  { type: "typed" | "shown" | "swap"; box: Box } | { type: "send"; box: Box; draft: Draft; steer: boolean };

export type FromPage =
  | FromBox
  | { type: "ready"; kept?: Box }
  | { type: "earlier" | "endPreview" | "selectPreviewed" | "stop" }
  | { type: "focusChanged"; hasFocus: boolean }
  | { type: "takeBack"; id?: WaitingMessage["id"] }
  | { type: "ask"; id: number; method: PageRequest; params: PageParams<PageRequest> }
  | { type: "answer"; session: number; question: Question["id"]; answer?: string }
  | { type: "open"; path: string; line: number }
  | { type: "run"; command: (typeof BUTTONS)[number] };

/** The commands that the page has buttons or keys for. It can run no others. */
export const BUTTONS = ["model", "thinking", "keepAll", "undo", "diff", "history"] as const;

/** What the page can ask the server about the shown session. */
export const PAGE_REQUESTS = ["pi/complete", "pi/attached", "pi/attach", "pi/history"] as const;
export type PageRequest = (typeof PAGE_REQUESTS)[number];
export type PageParams<M extends PageRequest> = Omit<Requests[M]["params"], "session">;
