// Answering what a run asks. The conversation shows the question; only a click or a command answers it.
import * as vscode from "vscode";
import type { Session } from "./session";
import type { Sessions } from "./sessions";
import { cancel, Failure, kindOf, literal } from "../ui/ui";
import type { Question } from "../wire";

const DISMISS = Symbol();

/** With no `answer`, the question is dismissed. */
export async function sendAnswer(
  session: Session,
  question: Question["id"],
  answer?: string,
  reason?: string,
): Promise<void> {
  await session.request("pi/answer", { question, answer, reason }).catch((error) => {
    // It has been answered already, or its run has ended.
    if (kindOf(error) !== "notFound") throw error;
  });
}

/** The session that has waited longest, or the one after it if that is shown. */
export async function nextWaiting(sessions: Sessions): Promise<Session> {
  const busy = await sessions.server.request("pi/busy", {});
  const waiting = busy.sessions.filter((info) => info.questions.length);
  const shownAt = waiting.findIndex((info) => info.session === sessions.shown?.info.session);
  const next = waiting[shownAt + 1] ?? waiting[0];
  if (!next) throw new Failure("No session is waiting for you.");
  return sessions.of(next);
}

/**
 * Asks for the answer to the session's oldest question, in a picker that closes when the question is gone.
 * Returns whether the user chose anything, rather than closing the picker or opening another.
 */
export async function pickAnswer(sessions: Sessions, session: Session): Promise<boolean> {
  const question = session.info.questions[0] ?? cancel();
  const gone = new vscode.CancellationTokenSource();
  const watching = sessions.onEvent(() => {
    if (!session.isOpen || !session.info.questions.some(({ id }) => id === question.id)) gone.cancel();
  });
  const title = literal(`${question.sessionTitle}: ${question.message}`);
  const answer =
    question.kind === "text"
      ? await vscode.window.showInputBox({ title, value: question.prefill, ignoreFocusOut: true }, gone.token)
      : await pickOption(title, question, gone.token);
  const wantsReason = typeof answer === "string" && answer === question.reasonOption;
  const reason = wantsReason
    ? await vscode.window.showInputBox({ title: "Why not?", ignoreFocusOut: true }, gone.token)
    : undefined;
  watching.dispose();
  if (wantsReason && reason === undefined) return false;
  if (answer === DISMISS) await sendAnswer(session, question.id);
  else if (typeof answer === "string") await sendAnswer(session, question.id, answer, reason);
  return answer !== undefined;
}

async function pickOption(title: string, { options, kind }: Question, gone: vscode.CancellationToken) {
  // The first item is the one that an Enter too many chooses.
  const items: { label: string; option: string | null | typeof DISMISS }[] = [
    { label: "Decide later", option: null },
    ...options.map((option) => ({ label: literal(option), option })),
  ];
  if (kind === "choice") items.push({ label: "Dismiss the question", option: DISMISS });
  const placeHolder = "The whole question is in the conversation";
  return (await vscode.window.showQuickPick(items, { title, placeHolder }, gone))?.option;
}
