// Restarting the server, which ends every ephemeral session, and so may need a question first.
import type { Sessions } from "../sessions/sessions";
import { askInNotification, cancel, confirm } from "../ui/ui";

export async function restart(sessions: Sessions): Promise<void> {
  const warning = endWarning(sessions);
  if (warning) await confirm(`Restart the server?\n${warning}`, "Restart");
  sessions.server.restart();
}

/** After a change of settings or trust. The user may be typing, so the question takes no focus. */
export async function restartForSettings(sessions: Sessions): Promise<void> {
  const warning = endWarning(sessions);
  const message = `The change takes effect when the pitree server restarts. ${warning}`;
  if (warning && !(await askInNotification(message, ["Restart"], "warning"))) cancel();
  sessions.server.restart();
}

/** From what is known already, since the server may hang. Drafts alone need no question: they outlive a restart. */
function endWarning(sessions: Sessions): string {
  const warnings = sessions.all.flatMap(({ info }) => info.endWarning ?? []);
  return [...new Set(warnings)].join(" ");
}
