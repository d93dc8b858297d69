// A question of the server's, with the files that would change under its options.
import * as vscode from "vscode";
import type { ChooseParams } from "../wire";
import { lineCounts, literal } from "./ui";

const ICONS = { added: "diff-added", modified: "diff-modified", deleted: "diff-removed" };

export async function choose({ title, options, safe, plan }: ChooseParams): Promise<string | null> {
  const picker = vscode.window.createQuickPick<vscode.QuickPickItem & { option?: string }>();
  const files = (plan?.files ?? []).map((file) => ({
    label: literal(file.path),
    description: lineCounts(file) + (plan?.conflicts.includes(file.path) ? " · cannot be merged" : ""),
    iconPath: new vscode.ThemeIcon(ICONS[file.status]),
  }));
  // Enter alone takes the first. Where files are at stake, typing moves no other option there.
  const ordered = [safe, ...options.filter((option) => option !== safe)];
  Object.assign(picker, { title, placeholder: plan?.message, sortByLabel: false, ignoreFocusOut: true });
  picker.items = [
    ...ordered.map((option) => ({ option, label: literal(option), alwaysShow: plan !== undefined })),
    { label: "files that would change", kind: vscode.QuickPickItemKind.Separator },
    ...files,
  ];
  const chosen = await new Promise<string | undefined>((resolve) => {
    picker.onDidAccept(() => picker.selectedItems[0]?.option && resolve(picker.selectedItems[0].option));
    picker.onDidHide(() => resolve(undefined));
    picker.show();
  });
  picker.dispose();
  return chosen ?? null;
}
