// The server names a file without its symlinks and relative to the session's folder; VS Code, as the user opened it.
import { realpathSync } from "node:fs";
import { isAbsolute, relative, resolve, sep } from "node:path";
import * as vscode from "vscode";
import type { Session } from "../sessions/session";

function real(path: string): string {
  try {
    return realpathSync(path);
  } catch {
    return path;
  }
}

/** Through its workspace folder, so that a file does not open in a second tab under another name. */
export function fileUri(session: Session, path: string): vscode.Uri {
  const absolute = resolve(real(session.info.cwd), path);
  for (const { uri } of vscode.workspace.workspaceFolders ?? []) {
    const inside = relative(real(uri.fsPath), absolute);
    if (!isAbsolute(inside) && inside.split(sep)[0] !== "..") return vscode.Uri.joinPath(uri, ...inside.split(sep));
  }
  return vscode.Uri.file(absolute);
}

/** The one of the server's `files` that an editor knows by this URI. */
export function findFile<T extends { path: string }>(session: Session, files: T[], uri: vscode.Uri): T | undefined {
  if (uri.scheme !== "file" || !files.length) return undefined;
  const [folder, wanted] = [real(session.info.cwd), real(uri.fsPath)];
  return files.find(({ path }) => relative(resolve(folder, path), wanted) === "");
}
