// What follows a restore, a revert or an apply: its report, and taking it back.
import type { Session } from "../sessions/session";
import { askInNotification, Failure, showError, showMessage } from "../ui/ui";
import type { Restored } from "../wire";

const [UNDO, MORE] = ["Undo", "The Other Files…"];

/** By session: the restore that an undo would take back. */
const latest = new WeakMap<Session, Restored>();

/** The server shows what would change, and writes it if the user agrees. */
export async function writeAfterAsking(
  session: Session,
  method: "pi/restore" | "pi/revert" | "pi/apply",
  entryId: string,
): Promise<void> {
  announceRestore(session, await session.request(method, { entryId, ask: true }), entryId);
}

/** After another way back, no notification's restore is known to be the last. */
export function forgetRestore(session: Session): void {
  latest.delete(session);
}

export async function undoRestore(session: Session): Promise<void> {
  const undone = await session.request("pi/undoRestore", {});
  latest.delete(session);
  showMessage(undone.message);
}

/** With its entry, it offers the files that still differ from that. */
export function announceRestore(session: Session, restored?: Restored, entryId?: string): void {
  if (restored?.files.length) latest.set(session, restored);
  if (restored) offerMore(session, restored, entryId).catch(showError);
}

async function offerMore(session: Session, restored: Restored, entryId?: string): Promise<void> {
  const { files, differing, ignored, message } = restored;
  const options = [files.length ? UNDO : [], entryId && differing.length + ignored.length ? MORE : []].flat();
  const answer = await askInNotification(message, options, "info");
  if (!answer) return;
  if (!session.isOpen)
    throw new Failure("Its session is closed. Resume it, and run “Pi: Undo the Last Change to the Files”.");
  if (entryId && answer === MORE) return writeAfterAsking(session, "pi/restore", entryId);
  // A notification can outlive its restore, and must not undo another.
  if (latest.get(session) !== restored) throw new Failure("That is no longer the last restore, so nothing was undone.");
  await undoRestore(session);
}
