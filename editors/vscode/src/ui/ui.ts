// Messages and questions in which conversation text stays text.
import * as vscode from "vscode";
import type { ErrorData, ErrorKind, FileChange, Level } from "../wire";

/** An error of the server's, or one of ours in the same shape. */
export class Failure extends Error {
  constructor(
    message: string,
    readonly data?: ErrorData,
  ) {
    super(message);
  }
}

export function kindOf(error: unknown): ErrorKind | undefined {
  return error instanceof Error ? (error as Failure).data?.kind : undefined;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Ends a flow without a word, as when the user dismisses a question. */
export function cancel(): never {
  throw new Failure("Cancelled.", { kind: "cancelled" });
}

/** The active editor, which must show a file. */
export function fileEditor(): vscode.TextEditor {
  const editor = vscode.window.activeTextEditor;
  if (editor?.document.uri.scheme !== "file") throw new Failure("Put the cursor in a file first.");
  return editor;
}

/** Notifications run `[a](command:b)` links, labels draw `$(icons)`, and Markdown loads `![images]`. */
export function literal(text: string): string {
  return text.replace(/[\]$](?=\()/g, "$&\u200b");
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function lineCounts({ status, added, removed, shared }: FileChange): string {
  return `+${added} −${removed}${status === "modified" ? "" : ` · ${status}`}${shared ? " · shared" : ""}`;
}

export function withoutImages(markdown: string): vscode.MarkdownString {
  return new vscode.MarkdownString(markdown.replaceAll("![", "!\u200b["));
}

export function showMessage(message: string, level: Level = "info"): void {
  void askInNotification(message, [], level);
}

export function showError(error: unknown): void {
  if (kindOf(error) !== "cancelled") showMessage(messageOf(error), "error");
}

/** It takes no keys from the user, but shows only one short paragraph. */
export async function askInNotification(message: string, options: string[], level: Level): Promise<string | undefined> {
  const { showInformationMessage: info, showWarningMessage: warning, showErrorMessage: error } = vscode.window;
  return { info, warning, error }[level](literal(message), ...options);
}

/** It takes the focus, so it is only for what the user has just asked for. Enter chooses the first option. */
export async function askInDialog(message: string, options: string[]): Promise<string | undefined> {
  const [title = "", ...rest] = message.split("\n");
  const items = options.map((title) => ({ title, isCloseAffordance: title === "Cancel" || title === "No" }));
  return (await vscode.window.showWarningMessage(title, { modal: true, detail: rest.join("\n") }, ...items))?.title;
}

export async function confirm(message: string, action: string): Promise<void> {
  if ((await askInDialog(message, [action, "Cancel"])) !== action) cancel();
}

export async function input(title: string, value?: string): Promise<string> {
  return (await vscode.window.showInputBox({ title, value, ignoreFocusOut: true })) ?? cancel();
}

export interface Choice {
  text: string;
  detail?: string;
  current?: boolean;
}

export async function pick<T extends Choice>(title: string, choices: T[]): Promise<T> {
  const items = choices.map((choice) => ({
    choice,
    label: literal(choice.text),
    description: literal(choice.detail ?? ""),
    iconPath: choices.some((it) => it.current) ? new vscode.ThemeIcon(choice.current ? "check" : "blank") : undefined,
  }));
  return (await vscode.window.showQuickPick(items, { title, matchOnDescription: true }))?.choice ?? cancel();
}

/** Work that ends within this many milliseconds shows no progress. */
const PROGRESS_DELAY = 400;

/** The user can cancel it. */
export function withProgress<T>(title: string, work: (token: vscode.CancellationToken) => Promise<T>): Promise<T> {
  const source = new vscode.CancellationTokenSource();
  const working = work(source.token);
  const show = () =>
    vscode.window.withProgress(
      { location: vscode.ProgressLocation.Notification, title, cancellable: true },
      (_, token) => {
        token.onCancellationRequested(() => source.cancel());
        return Promise.allSettled([working]);
      },
    );
  const timer = setTimeout(() => void show(), PROGRESS_DELAY);
  return working.finally(() => clearTimeout(timer));
}

let output: vscode.OutputChannel | undefined;

/** A command's, in the panel. The focus stays where it is. */
export function showOutput(text: string): void {
  output ??= vscode.window.createOutputChannel("pitree output");
  output.replace(text || "(no output)");
  output.show(true);
}

/** Runs one of our commands. Returns whether it was done; if not, the user has been told why. */
export function runCommand(name: string, argument?: unknown): Thenable<boolean> {
  return vscode.commands.executeCommand<boolean>(`pitree.${name}`, ...(argument === undefined ? [] : [argument]));
}

const contexts = new Map<string, unknown>();

export function setContext(name: string, value: unknown): void {
  if (contexts.get(name) === value) return;
  contexts.set(name, value);
  void vscode.commands.executeCommand("setContext", `pitree.${name}`, value);
}

/** A function that starts `work`. However often it is called during a run, one more run follows. */
export function coalesced(work: () => Promise<void>, pause = 0, onBusy?: (isBusy: boolean) => void): () => void {
  let [running, again] = [false, false];
  const loop = async () => {
    onBusy?.(true);
    for (running = true; again; await new Promise((resume) => setTimeout(resume, pause))) {
      again = false;
      await work().catch(showError);
    }
    running = false;
    onBusy?.(false);
  };
  return () => {
    again = true;
    if (!running) void loop();
  };
}
