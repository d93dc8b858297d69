// Bringing the project's files to an entry and taking that back, with the questions that go with it.
import * as vscode from "vscode";
import type { Session } from "./session";
import {
  askInDialog,
  askInNotification,
  cancel,
  Failure,
  kindOf,
  lineCounts,
  literal,
  showError,
  showMessage,
} from "./ui";
import type { Conflicts, FileChange, Restored } from "./wire";

const ICONS = { added: "diff-added", modified: "diff-modified", deleted: "diff-removed" };
const CONFLICTS_LISTED = 12;

/** By session: the restore that an undo would take back. */
const latest = new WeakMap<Session, Restored>();

function fileItem(file: FileChange): vscode.QuickPickItem {
  return {
    label: literal(file.path),
    description: lineCounts(file),
    iconPath: new vscode.ThemeIcon(ICONS[file.status]),
  };
}

/** Lists what a restore would write, under the options. Enter alone takes the first, which must change no file. */
async function offer<T extends string>(title: string, plan: Restored, options: Record<T, string>): Promise<T> {
  const picker = vscode.window.createQuickPick<vscode.QuickPickItem & { option?: T }>();
  const files = plan.files.map((file) => {
    const item = fileItem(file);
    if (plan.conflicts.includes(file.path)) item.description += " · conflicts with your edits";
    return item;
  });
  // Nothing is sorted and no option is filtered away, so that stray typing cannot choose one.
  Object.assign(picker, { title, placeholder: plan.message, sortByLabel: false, ignoreFocusOut: true });
  picker.items = [
    ...(Object.keys(options) as T[]).map((option) => ({ option, label: options[option], alwaysShow: true })),
    { label: "files that would change", kind: vscode.QuickPickItemKind.Separator },
    ...files,
  ];
  const chosen = await new Promise<T | undefined>((resolve) => {
    picker.onDidAccept(() => picker.selectedItems[0]?.option && resolve(picker.selectedItems[0].option));
    picker.onDidHide(() => resolve(undefined));
    picker.show();
  });
  picker.dispose();
  return chosen ?? cancel();
}

/** What goes to an entry whose files differ. The setting answers, or else the user. */
export async function chooseWhatMoves<T extends string>(
  title: string,
  plan: Restored,
  options: Record<"conversation" | "both" | T, string>,
): Promise<"conversation" | "both" | T> {
  const setting = vscode.workspace.getConfiguration("pitree").get<string>("restoreFiles");
  if (setting === "always") return "both";
  if (setting === "never") return "conversation";
  return offer(title, plan, options);
}

/** Sends a request that may restore files. After a conflict it asks, and sends it again with the answer. */
export async function settlingConflicts<T>(send: (conflicts?: Conflicts) => Promise<T>): Promise<T> {
  try {
    return await send();
  } catch (error) {
    if (kindOf(error) !== "conflict") throw error;
    return send(await askAboutConflicts((error as Failure).data?.files ?? []));
  }
}

async function askAboutConflicts(paths: string[]): Promise<Conflicts> {
  const more = paths.length - CONFLICTS_LISTED;
  const lines = [
    "Your edits to these files cannot be merged. Nothing has been written.",
    ...paths.slice(0, CONFLICTS_LISTED),
    ...(more > 0 ? [`and ${more} more`] : []),
    "\nThe other files are restored either way. “Pi: Undo the Last Restore” brings back what is overwritten.",
  ];
  // A key that is pressed twice chooses the first.
  const answer = await askInDialog(lines.join("\n"), ["Keep My Edits", "Overwrite", "Cancel"]);
  if (answer === "Keep My Edits") return "keep";
  return answer === "Overwrite" ? "overwrite" : cancel();
}

/** The conversation stays where it is. Without `paths`, all files that differ are restored. */
export function restoreFiles(session: Session, entryId: string, paths?: string[]): Promise<Restored> {
  return session.holdDuring(() =>
    settlingConflicts((conflicts) => session.request("pi/restore", { entryId, paths, conflicts }, "Restoring files")),
  );
}

export async function restoreAfterAsking(session: Session, entryId: string): Promise<void> {
  const plan = await session.request("pi/restore", { entryId, dryRun: true }, "Comparing files");
  if (!plan.files.length && !plan.conflicts.length) return showMessage(plan.message);
  const options = { leave: "Leave the files as they are", restore: "Restore the files" };
  if ((await offer("Restore the files of this entry? The conversation stays.", plan, options)) === "restore")
    announceRestore(session, await restoreFiles(session, entryId));
}

export async function undoRestore(session: Session): Promise<void> {
  const undone = await settlingConflicts((conflicts) =>
    session.request("pi/undoRestore", { conflicts }, "Undoing the restore"),
  );
  latest.delete(session);
  showMessage(undone.message);
}

export function announceRestore(session: Session, restored: Restored): void {
  if (!restored.files.length) return showMessage(restored.message);
  latest.set(session, restored);
  offerUndo(session, restored).catch(showError);
}

/** A notification can outlive its restore, and must not undo another. */
async function offerUndo(session: Session, restored: Restored): Promise<void> {
  if (!(await askInNotification(restored.message, ["Undo"], "info"))) return;
  if (!session.isOpen) throw new Failure("Its session is closed. Resume it, and run “Pi: Undo the Last Restore”.");
  if (latest.get(session) !== restored) throw new Failure("That is no longer the last restore, so nothing was undone.");
  await undoRestore(session);
}
