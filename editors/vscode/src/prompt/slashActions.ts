// The slash commands that the server hands back, because they need a view or a picker.
import * as vscode from "vscode";
import { pick, runCommand, showMessage } from "../ui/ui";
import type { ClientAction } from "../wire";

const KEYS: [string, string][] = [
  ["Enter", "Send; during a run, steer it at its next step"],
  ["Alt+Enter", "Send for after the run"],
  ["Shift+Enter", "Start a line"],
  ["Alt+Up", "Take back the last waiting message"],
  ["Escape", "Close the suggestions, or stop the run"],
  ["Ctrl+B", "Send the running command to the background"],
  ["Up, Down", "Recall earlier prompts"],
  ["Ctrl+R", "Search earlier prompts"],
  ["Tab", "Take the suggestion"],
  ["Ctrl+Space", "Complete a path"],
];

/** Returns whether it was done. If not, the user has been told why. */
export async function carryOut({ command, argument }: ClientAction): Promise<boolean> {
  switch (command) {
    case "copy":
      await vscode.env.clipboard.writeText(argument ?? "");
      showMessage("The last reply is copied.");
      return true;
    case "hotkeys":
      await pick(
        "The prompt's keys",
        KEYS.map(([text, detail]) => ({ text, detail })),
      );
      return true;
    case "tree":
      return runCommand("open");
    case "undo":
      return runCommand("undoLast");
    case "answer":
      return runCommand("answer", "prompt");
    default:
      return runCommand(command, argument);
  }
}
