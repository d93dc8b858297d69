// A folder's draft file. It takes the text that the server has not saved when the window closes, and the server imports it.
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import * as path from "node:path";
import type * as vscode from "vscode";

interface Contents {
  text: string;
  aside: string[];
  waiting: string[];
}

export function draftFileOf({ globalStorageUri }: vscode.ExtensionContext, root: string): string {
  return path.join(globalStorageUri.fsPath, `draft-${createHash("sha256").update(root).digest("hex")}.json`);
}

export function addToDraftFile(file: string, text: string): void {
  const contents = read(file);
  if (contents.text) contents.aside.push(contents.text);
  fs.mkdirSync(path.dirname(file), { recursive: true, mode: 0o700 });
  fs.writeFileSync(`${file}.new`, JSON.stringify({ ...contents, text }), { mode: 0o600 });
  fs.renameSync(`${file}.new`, file);
}

function read(file: string): Contents {
  const empty = { text: "", aside: [], waiting: [] };
  try {
    return { ...empty, ...(JSON.parse(fs.readFileSync(file, "utf8")) as Partial<Contents>) };
  } catch {
    return empty;
  }
}
