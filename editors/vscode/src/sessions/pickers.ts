// The pickers over sessions: resume, full-text search, earlier prompts, and those that run. The server filters and orders.
import * as vscode from "vscode";
import type { Server } from "../server/server";
import type { Session } from "./session";
import { describeWithoutFile, type RunState, runStateOf, sessionsWithoutFile, STATE_ICONS } from "./sessionMarks";
import type { Sessions } from "./sessions";
import type { SessionRow } from "./sessionsView";
import { cancel, coalesced, counted, Failure, literal, messageOf, pick } from "../ui/ui";
import type { Hit, ModelChoice, Sort } from "../wire";

/** So many more come each time that the user asks. */
const PAGE = 200;

type Button = [icon: string, tooltip: string, press: () => unknown];
type Item<T> = vscode.QuickPickItem & { value?: T };

interface PickerSpec<T> {
  title(): string;
  query?: string;
  placeholder?: string;
  /** `more` says that `limit` has left some out. */
  fetch(query: string, limit: number, token: vscode.CancellationToken): Promise<{ items: Item<T>[]; more?: boolean }>;
  buttons: Button[];
}

async function livePick<T>(spec: PickerSpec<T>): Promise<T> {
  const picker = vscode.window.createQuickPick<Item<T>>();
  const { placeholder = 'Words, "phrases" or re:PATTERN' } = spec;
  // Not in the stable typings. Without it, titles that happen to match would go before the server's order.
  Object.assign(picker, { sortByLabel: false, value: spec.query ?? "", placeholder });
  picker.buttons = spec.buttons.map(([icon, tooltip]) => ({ iconPath: new vscode.ThemeIcon(icon), tooltip }));
  let fetching = new vscode.CancellationTokenSource();
  const showMore = { label: "$(ellipsis) There are more. Show them", alwaysShow: true };
  let limit = PAGE;
  const fetch = coalesced(async () => {
    [picker.busy, fetching] = [true, new vscode.CancellationTokenSource()];
    const { items, more } = await spec
      .fetch(picker.value, limit, fetching.token)
      .catch((error) => ({ items: [{ label: `$(warning) ${literal(messageOf(error))}` }], more: false }));
    if (fetching.token.isCancellationRequested) return;
    const firstNew = limit > PAGE ? picker.items.indexOf(showMore) : -1;
    picker.items = [...items.map((item) => ({ ...item, alwaysShow: true })), ...(more ? [showMore] : [])];
    if (firstNew > 0) picker.activeItems = picker.items.slice(firstNew, firstNew + 1);
    [picker.title, picker.busy] = [spec.title(), false];
  });
  picker.onDidChangeValue(() => {
    limit = PAGE;
    // A pattern can be slow.
    fetching.cancel();
    fetch();
  });
  picker.onDidTriggerButton((button) => {
    spec.buttons.find(([, tooltip]) => tooltip === button.tooltip)?.[2]();
    limit = PAGE;
    fetch();
  });
  picker.show();
  fetch();
  const picked = await new Promise<T | undefined>((resolve) => {
    picker.onDidAccept(() => {
      const [item] = picker.selectedItems;
      if (item?.value) resolve(item.value);
      if (item !== showMore) return;
      limit += PAGE;
      fetch();
    });
    picker.onDidHide(() => resolve(undefined));
  });
  fetching.cancel();
  picker.dispose();
  return picked ?? cancel();
}

const NEXT_SORT: Record<Sort, Sort> = { threaded: "recent", recent: "relevance", relevance: "threaded" };

const SCOPES = [
  { name: "this project", params: {} },
  { name: "this repository", params: { repository: true } },
  { name: "all projects", params: { all: true } },
] as const;

class Scope {
  now: (typeof SCOPES)[number] = SCOPES[0];
  readonly button: Button = [
    "globe",
    "This project, its repository or all",
    () => (this.now = SCOPES[SCOPES.indexOf(this.now) + 1] ?? SCOPES[0]),
  ];
}

const iconOf = (state: RunState) => (state ? `$(${STATE_ICONS[state]}) ` : "");
const joined = (...parts: (string | false | undefined)[]) => parts.filter(Boolean).join(" · ");

export function pickSession(sessions: Sessions, root: string, archived = false): Promise<SessionRow> {
  const params = { root, archived, moved: true, namedOnly: false, sort: "threaded" as Sort };
  const scope = new Scope();
  let [paths, total] = [false, 0];
  return livePick<SessionRow>({
    title: () =>
      joined(
        "Resume",
        scope.now.name,
        params.sort,
        params.namedOnly && "named",
        params.archived && "archived",
        `${total}`,
      ),
    async fetch(query, limit, token) {
      const listing = await sessions.server.request("pi/list", { ...params, ...scope.now.params, query, limit }, token);
      total = listing.total;
      const withoutFile = (query || params.archived ? [] : sessionsWithoutFile(sessions, root)).map((session) => ({
        value: { root, key: session.key },
        label: iconOf(runStateOf(session)) + literal(session.info.title),
        description: describeWithoutFile(session),
      }));
      const listed = listing.sessions.map((session) => {
        const mark = session.pinned ? "$(pinned) " : session.archived ? "$(archive) " : "";
        const detail = paths ? session.path : session.place;
        return {
          value: { root, session },
          label: session.prefix + mark + iconOf(session.state) + literal(session.title),
          description: `${session.standing ?? session.age} · ${counted(session.messageCount, "message")}`,
          detail: detail && literal(detail),
        };
      });
      return { items: [...withoutFile, ...listed], more: total > limit };
    },
    buttons: [
      scope.button,
      ["sort-precedence", "Threaded, recent or by relevance", () => (params.sort = NEXT_SORT[params.sort])],
      ["tag", "Only named sessions", () => (params.namedOnly = !params.namedOnly)],
      ["archive", "Only archived sessions", () => (params.archived = !params.archived)],
      ["file", "Show or hide paths", () => (paths = !paths)],
    ],
  });
}

export function pickHit(server: Server, root: string, query?: string): Promise<Hit> {
  const scope = new Scope();
  let count = "";
  return livePick({
    query,
    title: () => joined("Search", scope.now.name, count),
    async fetch(query, limit, token) {
      const { hits, more } = await server.request("pi/search", { root, ...scope.now.params, query, limit }, token);
      count = query && `${more ? "the first " : ""}${hits.length}`;
      const items = hits.map((value) => ({
        value,
        label: literal(value.snippet),
        detail: literal(
          joined(`${value.role || "tool"} in ${value.title}`, value.age, value.archived && "archived", value.place),
        ),
      }));
      return { items, more };
    },
    buttons: [scope.button],
  });
}

export function pickEarlierPrompt(session: Session): Promise<string> {
  return livePick({
    title: () => "Earlier prompts",
    placeholder: "Words",
    async fetch(query, limit, token) {
      const { prompts } = await session.request("pi/history", { query, limit }, token);
      const items = prompts.map((value) => ({ value, label: literal(value.slice(0, 300).replace(/\s+/g, " ")) }));
      return { items, more: prompts.length === limit };
    },
    buttons: [],
  });
}

export async function pickRunning(sessions: Sessions, title: string): Promise<Session> {
  const busy = await sessions.server.request("pi/busy", {});
  if (!busy.sessions.length) throw new Failure("No session is running.");
  const items = busy.sessions.map((info) => {
    const session = sessions.of(info);
    return {
      session,
      label: iconOf(runStateOf(session)) + literal(info.title),
      description: literal(info.activity ?? ""),
    };
  });
  const { session } = (await vscode.window.showQuickPick(items, { title })) ?? cancel();
  return session;
}

export async function pickModel(session: Session, title: string): Promise<ModelChoice & { text: string }> {
  const { models } = await session.request("pi/models", {}, "Listing models");
  if (!models.length) throw new Failure(session.info.blocked ?? "No model is set up.");
  const choices = models.map((it) => ({ ...it, text: `${it.provider}/${it.modelId}` }));
  return pick(title, choices);
}
