// What only the editor knows, in the form in which the server attaches it to a prompt.
import * as vscode from "vscode";
import type { Params } from "../server/server";
import { fileEditor } from "../ui/ui";
import type { Attachment, Range } from "../wire";

export type Attachable = Omit<Params<"pi/attach">, "session">;

const onWire = ({ start, end }: vscode.Range): Range => ({
  start: { line: start.line, character: start.character },
  end: { line: end.line, character: end.character },
});

export function selectionWithProblems(uri: vscode.Uri, range: vscode.Range): Attachment {
  const diagnostics = vscode.languages
    .getDiagnostics(uri)
    .map((it) => ({ range: onWire(it.range), message: it.message, severity: it.severity + 1 }));
  return { uri: uri.toString(), range: onWire(range), diagnostics };
}

export function files(uris: vscode.Uri[]): Attachable {
  return { attachments: uris.map((uri) => ({ uri: vscode.Uri.file(uri.fsPath).toString() })) };
}

/** The whole file if nothing is selected. */
export function selections(): Attachable {
  const { document, selections } = fileEditor();
  const ranges = selections.filter((selection) => !selection.isEmpty);
  if (!ranges.length) return files([document.uri]);
  return { attachments: ranges.map((range) => ({ uri: document.uri.toString(), range: onWire(range) })) };
}

export function problems(): Attachable {
  const { uri } = fileEditor().document;
  const places = vscode.languages
    .getDiagnostics(uri)
    .map((it) => ({ uri: uri.toString(), line: it.range.start.line, message: it.message, severity: it.severity + 1 }));
  return { list: { title: `problems in ${uri.path.split("/").at(-1)}`, places } };
}
