// The page's own requests to the server, about the shown session.
import * as vscode from "vscode";
import { type Attachable, files } from "../prompt/attachments";
import { type FromPage, PAGE_REQUESTS, type PageRequest } from "./messages";
import type { Session } from "../sessions/session";
import type { Sessions } from "../sessions/sessions";
import { showError } from "../ui/ui";

/** These fail without a word, and start no server. */
const FOLLOW_EACH_KEY: PageRequest[] = ["pi/complete", "pi/attached"];

/** Gives nothing if it fails. */
export async function askForPage(sessions: Sessions, { method, params }: FromPage & { type: "ask" }): Promise<unknown> {
  if (!PAGE_REQUESTS.includes(method)) return undefined;
  const dropped = (params as Attachable).attachments?.map(({ uri }) => vscode.Uri.parse(uri));
  const ask = (session: Session) => session.request(method, dropped ? files(dropped) : params);
  if (FOLLOW_EACH_KEY.includes(method)) return sessions.shown && ask(sessions.shown).catch(() => {});
  return sessions.get().then(ask).catch(showError);
}
