// What the user can do with attempts. An argument is a row of their view; without one, a picker asks.
import * as vscode from "vscode";
import type { Parts } from "../commands";
import { announceRestore } from "../files/restores";
import type { TreeNode } from "../tree/treeView";
import { Failure, input, pick, showMessage, showOutput } from "../ui/ui";
import type { Attempt } from "../wire";
import type { AttemptRow } from "./attemptsView";

function leafOf({ leafId, number }: Attempt): string {
  if (!leafId) throw new Failure(`Attempt ${number} has done nothing yet.`);
  return leafId;
}

async function pickAmong(title: string, attempts: Attempt[]): Promise<Attempt> {
  if (!attempts.length) throw new Failure("There is no such attempt. “/try” starts some.");
  const choices = attempts.map((it) => ({
    it,
    text: `#${it.number} ${it.standing}`,
    detail: `${it.facts} · ${it.title}`,
  }));
  return (await pick(title, choices)).it;
}

export function attemptCommands({ sessions, tree, diffs }: Parts): Record<string, (given: unknown) => unknown> {
  const chosen = async (given: unknown, title: string) => {
    const [session, number] = [await sessions.get(), (given as Partial<AttemptRow> | undefined)?.number];
    const { attempts } = await session.request("pi/attempts", {});
    const attempt = attempts.find((it) => it.number === number) ?? (await pickAmong(title, attempts));
    return { session, attempt, others: attempts.filter((it) => it !== attempt && it.leafId) };
  };

  return {
    async try(given) {
      await (
        await sessions.get()
      ).request("pi/askToTry", { entryId: (given as Partial<TreeNode> | undefined)?.entryId });
    },
    async attempts() {
      if (!(await sessions.get()).info.hasAttempts) return showMessage("No attempts are open. “/try” starts some.");
      await vscode.commands.executeCommand("pitree.attempts.focus", { preserveFocus: true });
    },
    readAttempt: async (given) => tree.reveal(leafOf((await chosen(given, "Read")).attempt)),
    async attemptChanges(given) {
      const { session, attempt } = await chosen(given, "Show the changes of");
      await diffs.showRange(session, `Attempt ${attempt.number}`, attempt.promptId ?? "", leafOf(attempt));
    },
    async checkOutput(given) {
      const { session, attempt } = await chosen(given, "Show the check of");
      if (!attempt.check) throw new Failure("No check has ended there.");
      showOutput((await session.request("pi/entry", { entryId: attempt.check.entryId })).text);
    },
    async compareAttempts(given) {
      const { session, attempt, others } = await chosen(given, "Compare");
      const other = (others.length === 1 && others[0]) || (await pickAmong("Compare it with", others));
      await diffs.showComparison(session, leafOf(attempt), leafOf(other));
    },
    async takeAttempt(given) {
      const { session, attempt } = await chosen(given, "Take");
      announceRestore(session, (await session.request("pi/take", { number: attempt.number })).restored);
      tree.reveal("");
    },
    async steerAttempt(given) {
      const { session, attempt } = await chosen(given, "Steer");
      const text = await input(`Tell attempt ${attempt.number} at its next step`);
      await session.request("pi/steerAttempt", { number: attempt.number, text });
    },
    async stopAttempt(given) {
      const { session, attempt } = await chosen(given, "Stop");
      await session.request("pi/stopAttempt", { number: attempt.number });
    },
    async hideAttempts() {
      await (await sessions.get()).request("pi/hideAttempts", {});
      tree.forgetRevealed();
    },
  };
}
