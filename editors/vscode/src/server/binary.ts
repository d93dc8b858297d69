// Which server to start, and with what options. Every setting is machine-scoped, so a workspace cannot set it.
import * as vscode from "vscode";
import type { Options } from "../wire";

const NAMES = [
  "engine",
  "approvals",
  "sandbox",
  "checkpoints",
  "outliveSeconds",
  "trustedFolders",
  "sessionDir",
  "model",
  "piPath",
  "githubApiUrl",
  "shareViewerUrl",
] satisfies (keyof Options)[];

export function binary(context: vscode.ExtensionContext): string {
  const bundled = context.asAbsolutePath(process.platform === "win32" ? "bin/pitree.exe" : "bin/pitree");
  return vscode.workspace.getConfiguration("pitree").get<string>("serverPath") || bundled;
}

export function affectsServer(change: vscode.ConfigurationChangeEvent): boolean {
  return ["serverPath", ...NAMES].some((name) => change.affectsConfiguration(`pitree.${name}`));
}

export function options(): Options {
  const settings = vscode.workspace.getConfiguration("pitree");
  const given = NAMES.map((name) => [name, settings.get(name)] as const).filter(([, value]) => value !== "");
  return { ...Object.fromEntries(given), restricted: !vscode.workspace.isTrusted };
}
