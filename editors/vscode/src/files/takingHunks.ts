// Taking one hunk of a comparison into the working file: a button for each side above it.
import * as vscode from "vscode";
import { SCHEME, sideOf } from "./diffs";
import { announceRestore } from "./restores";
import type { Sessions } from "../sessions/sessions";
import { Failure } from "../ui/ui";

interface ChosenHunk {
  uri: vscode.Uri;
  index: number;
  fromBase: boolean;
}

export class TakingHunks implements vscode.CodeLensProvider {
  constructor(private readonly sessions: Sessions) {
    vscode.languages.registerCodeLensProvider({ scheme: SCHEME }, this);
  }

  private async comparisonOf(uri: vscode.Uri) {
    const { session: address, baseId, entryId, file: path, side } = sideOf(uri) ?? {};
    if (!address || !baseId || !entryId || !path) return undefined;
    const [session, compared] = [await this.sessions.at(address), { baseId, entryId, path }];
    return { session, compared, isBase: side === "before", ...(await session.request("pi/fileDiff", compared)) };
  }

  /** Both are on the right side, since a narrow diff has no other. */
  async provideCodeLenses({ uri, lineCount }: vscode.TextDocument): Promise<vscode.CodeLens[]> {
    const hunks = sideOf(uri)?.side === "after" ? (await this.comparisonOf(uri))?.hunks : [];
    return (hunks ?? []).flatMap(({ start }, index) => {
      const line = Math.min(start, lineCount - 1);
      const lens = (title: string, fromBase: boolean) =>
        new vscode.CodeLens(new vscode.Range(line, 0, line, 0), {
          title,
          command: "pitree.takeHunk",
          arguments: [{ uri, index, fromBase } satisfies ChosenHunk],
        });
      return [lens("Take left", true), lens("Take right", false)];
    });
  }

  /** That of a button, or else the one at the cursor, from the cursor's side. */
  async take(given: unknown): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    const chosen = given instanceof vscode.Uri ? undefined : (given as ChosenHunk | undefined);
    const [uri, line] = [chosen?.uri ?? editor?.document.uri, editor?.selection.active.line ?? 0];
    const comparison = uri && (await this.comparisonOf(uri));
    if (!comparison) throw new Failure("Put the cursor on a change in a comparison first.");
    const { session, compared, hunks, isBase } = comparison;
    const places = hunks.map((it) => (isBase ? { start: it.beforeStart, end: it.beforeEnd } : it));
    const index =
      chosen?.index ?? places.findIndex(({ start, end }) => start <= line && line < Math.max(end, start + 1));
    if (index < 0) throw new Failure("The cursor is on no change.");
    announceRestore(
      session,
      await session.request("pi/takeHunk", { ...compared, index, fromBase: chosen?.fromBase ?? isBase }),
    );
  }
}
