// How the lists of sessions, in the view and in pickers, mark how they stand.
import type { Session } from "./session";
import type { Sessions } from "./sessions";
import type { Listed } from "../wire";

export type RunState = Listed["state"];

export const STATE_ICONS = { running: "sync~spin", waiting: "bell", failed: "error", cutOff: "debug-disconnect" };

export function runStateOf(session: Session): RunState {
  if (session.isWaiting) return "waiting";
  return session.isRunning ? "running" : undefined;
}

/** The open sessions that the server's lists lack for want of a file, if there is anything in them. */
export function sessionsWithoutFile(sessions: Sessions, root: string): Session[] {
  return sessions.all.filter((session) => {
    const { saved, endWarning } = session.info;
    if (session.root !== root || saved) return false;
    return session.isRunning || endWarning || session.drafts?.current.text || session.drafts?.aside.length;
  });
}

export function describeWithoutFile(session: Session): string {
  if (session.isRunning) return session.isWaiting ? "waiting for you" : "running";
  return session.isEphemeral ? "ephemeral" : "draft";
}
