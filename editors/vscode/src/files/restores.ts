// Restoring files, reverting or applying a turn, and taking that back, with the questions that go with it.
import * as vscode from "vscode";
import type { Session } from "../sessions/session";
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
} from "../ui/ui";
import type { Conflicts, FileChange, Restored, RestoreParams } from "../wire";

const ICONS = { added: "diff-added", modified: "diff-modified", deleted: "diff-removed" };
const CONFLICTS_LISTED = 12;
const [UNDO, EXACT, IGNORED] = ["Undo", "Take Those Too…", "Ignored Files…"];

const WORDS = {
  "pi/restore": {
    question: "Restore the files of this entry? The conversation stays.",
    action: "Restore the files",
    progress: "Restoring files",
  },
  "pi/revert": {
    question: "Take this turn's changes out of the files? Later turns stay.",
    action: "Revert the turn",
    progress: "Reverting the turn",
  },
  "pi/apply": {
    question: "Put this turn's changes into the files?",
    action: "Apply the turn",
    progress: "Applying the turn",
  },
};
const EXACT_WORDS = {
  question: "Make these files as they were there, whoever changed them?",
  action: "Restore exactly",
};

type Writing = keyof typeof WORDS;
type Target = Pick<RestoreParams, "entryId" | "paths" | "exact">;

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
  return write(session, "pi/restore", { entryId, paths });
}

function write(session: Session, method: Writing, target: Target): Promise<Restored> {
  return settlingConflicts((conflicts) => session.request(method, { ...target, conflicts }, WORDS[method].progress));
}

/** Shows what would change, and writes it if the user agrees. */
export async function writeAfterAsking(session: Session, method: Writing, target: Target): Promise<void> {
  const plan = await session.request(method, { ...target, dryRun: true }, "Comparing files");
  if (!plan.files.length && !plan.conflicts.length) return announceRestore(session, plan, target);
  const { question, action } = target.exact ? EXACT_WORDS : WORDS[method];
  if ((await offer(question, plan, { leave: "Leave the files as they are", action })) === "action")
    announceRestore(session, await write(session, method, target), target);
}

async function bringBackIgnored(session: Session, entryId: string, ignored: string[]): Promise<void> {
  const items = ignored.map((path) => ({ label: literal(path), path }));
  const chosen = await vscode.window.showQuickPick(items, { title: "Which ignored file should come back?" });
  if (chosen) announceRestore(session, await restoreFiles(session, entryId, [chosen.path]));
}

export async function undoRestore(session: Session): Promise<void> {
  const undone = await settlingConflicts((conflicts) =>
    session.request("pi/undoRestore", { conflicts }, "Undoing the restore"),
  );
  latest.delete(session);
  showMessage(undone.message);
}

/** With its `target`, it offers the files that still differ from that. */
export function announceRestore(session: Session, restored: Restored, target?: Target): void {
  if (restored.files.length) latest.set(session, restored);
  offerMore(session, restored, target).catch(showError);
}

async function offerMore(session: Session, restored: Restored, target?: Target): Promise<void> {
  const { files, differing, ignored, message } = restored;
  const options = [
    ...(files.length ? [UNDO] : []),
    ...(target && differing.length ? [EXACT] : []),
    ...(target && ignored.length ? [IGNORED] : []),
  ];
  if (!options.length) return showMessage(message);
  const answer = await askInNotification(message, options, "info");
  if (!answer) return;
  if (!session.isOpen) throw new Failure("Its session is closed. Resume it, and run “Pi: Undo the Last Restore”.");
  if (target && answer === EXACT) return writeAfterAsking(session, "pi/restore", { ...target, exact: true });
  if (target && answer === IGNORED) return bringBackIgnored(session, target.entryId, ignored);
  // A notification can outlive its restore, and must not undo another.
  if (latest.get(session) !== restored) throw new Failure("That is no longer the last restore, so nothing was undone.");
  await undoRestore(session);
}
