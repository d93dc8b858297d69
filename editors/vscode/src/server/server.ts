// The one server process: starting it, requests in both directions, and its end.
import { spawn } from "node:child_process";
import { once } from "node:events";
import * as vscode from "vscode";
import {
  CloseAction,
  ErrorAction,
  type InitializeParams,
  CancellationToken,
  LanguageClient,
  RevealOutputChannelOn,
  ShowMessageRequest,
} from "vscode-languageclient/node";
import { binary, options } from "./binary";
import { choose } from "../ui/choice";
import { OpenFiles } from "./openFiles";
import { askInDialog, cancel, Failure, input, kindOf, messageOf, withProgress } from "../ui/ui";
import type {
  DidChange,
  Drafts,
  EventParams,
  Filter,
  FoundSession,
  InputParams,
  Requests,
  ServerFeatures,
} from "../wire";

const PROTOCOL = 2;
/** The requests that plan or make a restore, or write files as one does. */
const RESTORING: Method[] = [
  "pi/select",
  "pi/fork",
  "pi/restore",
  "pi/revert",
  "pi/apply",
  "pi/take",
  "pi/undoRestore",
  "pi/review",
  "pi/undo",
  "pi/redo",
  "pi/takeHunk",
];
const ASKING: Method[] = [...RESTORING, "pi/prompt", "pi/submit", "pi/askToTry"];

export type Method = keyof Requests;
export type Params<M extends Method> = Requests[M]["params"];
export type Result<M extends Method> = Requests[M]["result"];

export type ServerNotification =
  | ({ kind: "event" } & EventParams)
  | ({ kind: "changed" } & DidChange)
  | ({ kind: "shown" | "drafts" } & Drafts)
  | { kind: "closed"; session: string }
  | { kind: "listChanged" }
  | ({ kind: "found" } & FoundSession)
  | { kind: "ended"; crashed: boolean };

const NOTIFICATIONS = {
  "pi/event": "event",
  "pi/didChange": "changed",
  "pi/didShow": "shown",
  "pi/didChangeDrafts": "drafts",
  "pi/didClose": "closed",
  "pi/didChangeList": "listChanged",
  "pi/didFind": "found",
};

class Client extends LanguageClient {
  readonly openFiles: OpenFiles = new OpenFiles(this);

  get features(): ServerFeatures | undefined {
    return (this.initializeResult?.capabilities.experimental as { pitree?: ServerFeatures } | undefined)?.pitree;
  }

  /** The library would add notifications of its own to the one message that we give. */
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }

  protected override fillInitializeParams(params: InitializeParams): void {
    super.fillInitializeParams(params);
    params.capabilities.experimental = { pitree: { questions: true, choices: true } };
  }
}

/** The title of a progress notice that the user can cancel, or a token that cancels without one. */
export type Progress = string | vscode.CancellationToken;

export class Server {
  readonly log = vscode.window.createOutputChannel("pitree", { log: true });
  private readonly emitter = new vscode.EventEmitter<ServerNotification>();
  readonly onNotification = this.emitter.event;
  /** Counts the processes that have ended. Handles mean nothing beyond their own process, so neither do its answers. */
  generation = 0;
  private client?: Promise<Client>;
  private stopped: Promise<void> = Promise.resolve();

  constructor(private readonly context: vscode.ExtensionContext) {}

  async request<M extends Method>(method: M, params: Params<M>, progress?: Progress): Promise<Result<M>> {
    const generation = this.generation;
    const client = await this.connect();
    // With a token that nothing follows, the server starts no spinner, which would turn on while it waits for the user.
    const workDoneToken = ASKING.includes(method) ? method : undefined;
    const send = () =>
      typeof progress === "string"
        ? withProgress(progress, (token) =>
            client.sendRequest<Result<M>>(method, { ...params, workDoneToken: method }, token),
          )
        : client.sendRequest<Result<M>>(method, { ...params, workDoneToken }, progress ?? CancellationToken.None);
    try {
      const result: Result<M> = await (RESTORING.includes(method)
        ? client.openFiles.withholdSavedDuring(["pi/undoRestore", "pi/undo", "pi/redo"].includes(method), send)
        : send());
      return generation === this.generation ? result : cancel();
    } catch (error) {
      if (typeof progress === "object" && progress.isCancellationRequested) cancel();
      // That the server ended is said once, not by each request.
      if (generation !== this.generation || (!kindOf(error) && !client.isRunning())) cancel();
      this.log.debug(`${method}: ${messageOf(error)}`);
      throw error;
    }
  }

  async filters(): Promise<Filter[]> {
    return (await this.connect()).features?.filters ?? [];
  }

  stop(): Promise<void> {
    const stopping = this.client;
    this.client = undefined;
    this.generation++;
    if (stopping) this.stopped = stopping.then((client) => client.dispose(10_000)).catch(() => {});
    return this.stopped;
  }

  /** The next request starts the new process, once the old one has let go of its sessions. */
  restart(): void {
    void this.stop();
    this.emitter.fire({ kind: "ended", crashed: false });
  }

  private connect(): Promise<Client> {
    return (this.client ??= this.start(this.generation));
  }

  private async start(generation: number): Promise<Client> {
    await this.stopped;
    const command = binary(this.context);
    // It stays for as long as its runs go on, so neither VS Code nor the client library may end it.
    const detached = process.platform !== "win32";
    const child = spawn(command, ["--stdio"], { windowsHide: true, detached });
    await once(child, "spawn").catch((error) => {
      throw new Failure(`The pitree server cannot start: ${messageOf(error)}. Check the setting pitree.serverPath.`);
    });
    let started = false;
    const client = new Client("pitree", "pitree", () => Promise.resolve({ process: child, detached }), {
      documentSelector: [{ scheme: "file" }],
      initializationOptions: options(),
      outputChannel: this.log,
      revealOutputChannelOn: RevealOutputChannelOn.Never,
      initializationFailedHandler: () => false,
      errorHandler: {
        error: () => ({ action: ErrorAction.Continue, handled: true }),
        closed: () => {
          if (started && generation === this.generation) {
            this.client = undefined;
            this.generation++;
            this.emitter.fire({ kind: "ended", crashed: true });
          }
          return { action: CloseAction.DoNotRestart, handled: true };
        },
      },
    });
    child.stdout.once("close", () => client.openFiles.dispose());
    // Before the start, since a session with a run that outlived its editor is told of at once, and only once.
    this.listen(client, generation);
    await client.start().catch((error) => {
      throw new Failure(`${command} did not start: ${messageOf(error)}`);
    });
    if (client.features?.version !== PROTOCOL) {
      await client.dispose();
      throw new Failure(`${command} is of another version than the extension.`);
    }
    started = true;
    client.openFiles.reportModifiedFromNowOn();
    this.log.info(`Started ${command}`);
    return client;
  }

  private listen(client: Client, generation: number): void {
    for (const [method, kind] of Object.entries(NOTIFICATIONS)) {
      client.onNotification(method, (params: object) => {
        if (generation === this.generation) this.emitter.fire({ ...params, kind } as ServerNotification);
      });
    }
    // Only a request of the user's asks this way. A run's questions are in its session's `Info`.
    client.onRequest(ShowMessageRequest.type, async ({ message, actions = [] }) => {
      const titles = actions.map((action) => action.title);
      const title = await askInDialog(message, titles);
      return title === undefined ? null : { title };
    });
    client.onRequest("pi/choose", choose);
    client.onRequest("pi/input", ({ title }: InputParams) => input(title).catch(() => null));
    client.onRequest("pi/save", ({ uri, plain = false }: { uri: string; plain?: boolean }) =>
      client.openFiles.save(vscode.Uri.parse(uri), plain),
    );
  }
}
