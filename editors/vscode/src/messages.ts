// What the conversation's webview and the extension say to each other.
import type { Draft, Question } from "./wire";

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
      pending: { files: number; turns: number };
      queued: number;
    }
  | { type: "question"; session: number; question?: Question; more: number }
  | { type: "draft"; box: Box }
  | { type: "aside"; count: number }
  | { type: "focus" | "showQuestion" };

/** Each has the box as it is afterwards. */
export type FromBox = { type: "typed" | "shown" | "swap"; box: Box } | { type: "send"; box: Box; draft: Draft };

export type FromPage =
  | FromBox
  | { type: "ready"; kept?: Box }
  | { type: "earlier" | "endPreview" | "selectPreviewed" | "stop" }
  | { type: "answer"; session: number; question: Question["id"]; answer?: string }
  | { type: "open"; path: string; line: number }
  | { type: "run"; command: (typeof BUTTONS)[number] };

/** The commands that the page has buttons for. It can run no others. */
export const BUTTONS = ["model", "thinking", "keepAll", "undo", "diff"] as const;

/** Each runs the command of its name. Any other text that starts with a slash is a prompt, which Pi may understand. */
export const SLASH_COMMANDS: Record<string, string> = {
  resume: "Pick a session",
  new: "Start a session",
  name: "Name this session",
  session: "File, tokens and cost",
  tree: "Go to the tree",
  fork: "New session from a prompt",
  clone: "Copy the active branch",
  compact: "Summarise old context",
  model: "Choose the model",
  thinking: "Choose the thinking level",
  search: "Search all sessions",
  context: "What the model sees",
  changes: "The last turn's changes to the files",
  review: "The changes to keep or undo",
  compare: "Compare two branches",
  export: "Write HTML, Markdown or JSONL",
  share: "Upload as a secret gist",
  answer: "Answer the run's question",
  waiting: "Go to the session that waits",
  running: "The sessions that run",
};
