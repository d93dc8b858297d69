// The pickers over sessions: resume, full-text search, earlier prompts, and those that run. The server filters and orders.
import * as vscode from "vscode";
import type { Server } from "./server";
import type { Session } from "./session";
import { describeWithoutFile, RUN_STATES, type RunState, runStateOf, sessionsWithoutFile } from "./sessionMarks";
import type { Sessions } from "./sessions";
import type { SessionRow } from "./sessionsView";
import { cancel, coalesced, Failure, literal, messageOf } from "./ui";
import type { Hit, Sort } from "./wire";

interface PickerSpec<T> {
  title(): string;
  query?: string;
  placeholder?: string;
  fetch(query: string, token: vscode.CancellationToken): Promise<(vscode.QuickPickItem & { value: T })[]>;
  buttons: [icon: string, tooltip: string, press: () => unknown][];
}

async function livePick<T>(spec: PickerSpec<T>): Promise<T> {
  const picker = vscode.window.createQuickPick<vscode.QuickPickItem & { value?: T }>();
  const { placeholder = 'Words, "phrases" or re:PATTERN' } = spec;
  // Not in the stable typings. Without it, titles that happen to match would go before the server's order.
  Object.assign(picker, { sortByLabel: false, value: spec.query ?? "", placeholder });
  picker.buttons = spec.buttons.map(([icon, tooltip]) => ({ iconPath: new vscode.ThemeIcon(icon), tooltip }));
  let fetching = new vscode.CancellationTokenSource();
  const fetch = coalesced(async () => {
    [picker.busy, fetching] = [true, new vscode.CancellationTokenSource()];
    const items = await spec
      .fetch(picker.value, fetching.token)
      .catch((error) => [{ label: `$(warning) ${literal(messageOf(error))}` }]);
    if (fetching.token.isCancellationRequested) return;
    picker.items = items.map((item) => ({ ...item, alwaysShow: true }));
    [picker.title, picker.busy] = [spec.title(), false];
  });
  picker.onDidChangeValue(() => {
    // A pattern can be slow.
    fetching.cancel();
    fetch();
  });
  picker.onDidTriggerButton((button) => {
    spec.buttons.find(([, tooltip]) => tooltip === button.tooltip)?.[2]();
    fetch();
  });
  picker.show();
  fetch();
  const picked = await new Promise<T | undefined>((resolve) => {
    picker.onDidAccept(() => picker.selectedItems[0]?.value && resolve(picker.selectedItems[0].value));
    picker.onDidHide(() => resolve(undefined));
  });
  fetching.cancel();
  picker.dispose();
  return picked ?? cancel();
}

const NEXT_SORT: Record<Sort, Sort> = { threaded: "recent", recent: "relevance", relevance: "threaded" };
const scope = (all: boolean) => (all ? "all projects" : "this project");

const iconOf = (state: RunState) => (state ? `$(${RUN_STATES[state].icon}) ` : "");

export function pickSession(sessions: Sessions, root: string): Promise<SessionRow> {
  const params = { root, all: false, namedOnly: false, sort: "threaded" as Sort, limit: 300 };
  let [paths, total] = [false, 0];
  return livePick<SessionRow>({
    title: () => `Resume · ${scope(params.all)} · ${params.sort}${params.namedOnly ? " · named" : ""} · ${total}`,
    async fetch(query, token) {
      const listing = await sessions.server.request("pi/list", { ...params, query }, token);
      total = listing.total;
      const withoutFile = (query ? [] : sessionsWithoutFile(sessions, root)).map((session) => ({
        value: { root, key: session.key },
        label: iconOf(runStateOf(session)) + literal(session.info.title),
        description: describeWithoutFile(session),
      }));
      const listed = listing.sessions.map((session) => ({
        value: { root, session },
        label: session.prefix + iconOf(session.state) + literal(session.title),
        description: `${session.state ? RUN_STATES[session.state].text : session.age} · ${session.messageCount} messages`,
        detail: paths || params.all ? literal(paths ? session.path : session.cwd) : undefined,
      }));
      return [...withoutFile, ...listed];
    },
    buttons: [
      ["globe", "This project or all", () => (params.all = !params.all)],
      ["sort-precedence", "Threaded, recent or by relevance", () => (params.sort = NEXT_SORT[params.sort])],
      ["tag", "Only named sessions", () => (params.namedOnly = !params.namedOnly)],
      ["file", "Show or hide paths", () => (paths = !paths)],
    ],
  });
}

export function pickHit(server: Server, root: string, query?: string): Promise<Hit> {
  let all = false;
  return livePick({
    query,
    title: () => `Search · ${scope(all)}`,
    async fetch(query, token) {
      const { hits } = await server.request("pi/search", { root, all, query }, token);
      return hits.map((value) => ({
        value,
        label: literal(value.snippet),
        detail: literal(`${value.role || "tool"} in ${value.title} · ${value.age}`),
      }));
    },
    buttons: [["globe", "This project or all", () => (all = !all)]],
  });
}

export function pickEarlierPrompt(session: Session): Promise<string> {
  return livePick({
    title: () => "Earlier prompts",
    placeholder: "Words",
    async fetch(query, token) {
      const { prompts } = await session.request("pi/history", { query }, token);
      return prompts.map((value) => ({ value, label: literal(value.slice(0, 300).replace(/\s+/g, " ")) }));
    },
    buttons: [],
  });
}

export async function pickRunning(sessions: Sessions, title: string): Promise<Session> {
  const busy = await sessions.server.request("pi/busy", {});
  if (!busy.sessions.length) throw new Failure("No session is running.");
  const items = busy.sessions.map((info) => {
    const session = sessions.register(info);
    return {
      session,
      label: iconOf(runStateOf(session)) + literal(info.title),
      description: literal(info.activity ?? ""),
    };
  });
  const { session } = (await vscode.window.showQuickPick(items, { title })) ?? cancel();
  return session;
}
