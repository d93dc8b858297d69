// The question before a compaction: what will go, and the user's say in that.
import * as vscode from "vscode";
import { pickModel } from "../sessions/pickers";
import type { Session } from "../sessions/session";
import { cancel, Failure, kindOf, literal, pick } from "../ui/ui";
import type { CompactParams } from "../wire";

type Wishes = Omit<CompactParams, "session">;

const BUTTONS = {
  turn: { iconPath: new vscode.ThemeIcon("list-selection"), tooltip: "Keep everything from a turn on…" },
  model: { iconPath: new vscode.ThemeIcon("sparkle"), tooltip: "Let another model write the summary…" },
};

export async function askAboutCompacting(session: Session, given: Wishes): Promise<Wishes> {
  const wishes = { ...given };
  for (;;) {
    const { compactable, compaction } = await session.request("pi/contextView", { keepFrom: wishes.keepFrom });
    if (session.isRunning) throw new Failure(compaction);
    const answer = await showBox(compaction, wishes);
    if (!answer && !compactable) throw new Failure(compaction);
    if (!answer) return wishes;
    try {
      if (answer === BUTTONS.turn) wishes.keepFrom = await pickTurn(session);
      else wishes.model = (await pickModel(session, "The summary's model")).text;
    } catch (error) {
      // Escape leads back to the box, with what was typed there.
      if (kindOf(error) !== "cancelled") throw error;
    }
  }
}

/** Gives the button that was pressed, or nothing for Enter. What is typed goes into `wishes`. */
function showBox(preview: string, wishes: Wishes): Promise<vscode.QuickInputButton | undefined> {
  const box = Object.assign(vscode.window.createInputBox(), {
    title: wishes.model ? literal(`Compact with ${wishes.model}`) : "Compact",
    prompt: literal(preview),
    placeholder: "What the summary should dwell on (optional)",
    value: wishes.instructions ?? "",
    buttons: Object.values(BUTTONS),
  });
  box.show();
  return new Promise<vscode.QuickInputButton | "accepted" | "hidden">((resolve) => {
    box.onDidAccept(() => resolve("accepted"));
    box.onDidTriggerButton(resolve);
    box.onDidHide(() => resolve("hidden"));
  }).then((answer) => {
    wishes.instructions = box.value;
    box.dispose();
    return answer === "hidden" ? cancel() : answer === "accepted" ? undefined : answer;
  });
}

async function pickTurn(session: Session): Promise<string | undefined> {
  const { items } = await session.request("pi/contextView", {});
  return (await pick("Keep everything from", items.filter(({ kind }) => kind === "user").reverse())).entryId;
}
