// The one server process: starting it, requests in both directions, and its end.
import { spawn } from "node:child_process";
import { once } from "node:events";
import * as vscode from "vscode";
import {
  CloseAction,
  ErrorAction,
  LanguageClient,
  RevealOutputChannelOn,
  ShowMessageRequest,
} from "vscode-languageclient/node";
import { binary, options } from "./binary";
import { cancel, Failure, kindOf, messageOf, question } from "./ui";
import type { EventParams, InputParams, Requests } from "./wire";

const PROTOCOL = 1;

export type Method = keyof Requests;
export type Params<M extends Method> = Requests[M]["params"];
export type Result<M extends Method> = Requests[M]["result"];

export type ServerNotification =
  | ({ kind: "event" } & EventParams)
  | { kind: "changed"; session: string }
  | { kind: "listChanged"; root?: string }
  | { kind: "ended"; crashed: boolean };

/** The library would add notifications of its own to the one message that we give. */
class QuietClient extends LanguageClient {
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}

export class Server {
  readonly log = vscode.window.createOutputChannel("pitree", { log: true });
  private readonly emitter = new vscode.EventEmitter<ServerNotification>();
  readonly onNotification = this.emitter.event;
  private client?: Promise<LanguageClient>;

  constructor(private readonly context: vscode.ExtensionContext) {}

  /** With a title, the request shows progress that the user can cancel. */
  async request<M extends Method>(method: M, params: Params<M>, title?: string): Promise<Result<M>> {
    const starting = (this.client ??= this.start());
    const client = await starting;
    const progress = { location: vscode.ProgressLocation.Notification, title, cancellable: true };
    try {
      if (!title) return await client.sendRequest(method, params);
      return await vscode.window.withProgress(progress, (_, token) =>
        client.sendRequest(method, { ...params, workDoneToken: method }, token),
      );
    } catch (error) {
      // That the server ended is said once, not by each request.
      if (!kindOf(error) && (this.client !== starting || !client.isRunning())) cancel();
      this.log.debug(`${method}: ${messageOf(error)}`);
      throw error;
    }
  }

  async stop(): Promise<void> {
    const stopping = this.client;
    this.client = undefined;
    await stopping?.then((client) => client.dispose(10_000)).catch(() => {});
  }

  async restart(): Promise<void> {
    await this.stop();
    this.emitter.fire({ kind: "ended", crashed: false });
  }

  private async start(): Promise<LanguageClient> {
    const command = binary(this.context);
    const child = spawn(command, ["--stdio"], { windowsHide: true });
    await once(child, "spawn").catch((error) => {
      throw new Failure(`The pitree server cannot start: ${messageOf(error)}. Check the setting pitree.serverPath.`);
    });
    let started = false;
    const client = new QuietClient("pitree", "pitree", () => Promise.resolve(child), {
      documentSelector: [{ scheme: "file" }],
      initializationOptions: options(),
      outputChannel: this.log,
      revealOutputChannelOn: RevealOutputChannelOn.Never,
      initializationFailedHandler: () => false,
      errorHandler: {
        error: () => ({ action: ErrorAction.Continue, handled: true }),
        closed: () => {
          if (started && this.client) {
            this.client = undefined;
            this.emitter.fire({ kind: "ended", crashed: true });
          }
          return { action: CloseAction.DoNotRestart, handled: true };
        },
      },
    });
    await client.start().catch((error) => {
      throw new Failure(`${command} did not start: ${messageOf(error)}`);
    });
    const experimental = client.initializeResult?.capabilities.experimental as
      { pitree?: { version: number } } | undefined;
    if (experimental?.pitree?.version !== PROTOCOL)
      throw new Failure(`${command} is of another version than the extension.`);
    started = true;
    this.log.info(`Started ${command}`);
    this.listen(client);
    return client;
  }

  private listen(client: LanguageClient): void {
    const fire = (notification: ServerNotification) => this.emitter.fire(notification);
    client.onNotification("pi/event", (params: EventParams) => fire({ kind: "event", ...params }));
    client.onNotification("pi/didChange", (params: { session: string }) => fire({ kind: "changed", ...params }));
    client.onNotification("pi/didChangeList", (params: { root?: string }) => fire({ kind: "listChanged", ...params }));
    client.onRequest(ShowMessageRequest.type, async ({ message, actions = [] }) => {
      const title = await question(
        message,
        actions.map((action) => action.title),
      );
      return title === undefined ? null : { title };
    });
    client.onRequest("pi/input", async ({ title, prefill }: InputParams) => {
      return (await vscode.window.showInputBox({ title, value: prefill, ignoreFocusOut: true })) ?? null;
    });
    client.onRequest("pi/save", async ({ uri }: { uri: string }) => {
      const document = await vscode.workspace.openTextDocument(vscode.Uri.parse(uri));
      return !document.isDirty || document.save();
    });
  }
}
