// Putting sessions in order: pinning, archiving and deleting one or several.
import * as vscode from "vscode";
import { offerRemedy } from "../server/remedies";
import type { Sessions } from "./sessions";
import { cancel, confirm, counted, Failure, literal, pick, showMessage } from "../ui/ui";
import type { Listed } from "../wire";

/** A session, open or not. One that has no file yet says so. */
export type SessionFile = Pick<Listed, "path" | "title" | "state"> & { saved?: boolean };

/** Of a dialog that lists them. */
const TITLES_SHOWN = 10;

export class PinsAndArchive {
  constructor(private readonly sessions: Sessions) {}

  /** The rows that a command was given, or else the session that is shown. */
  async targets(given: unknown, selected: unknown): Promise<SessionFile[]> {
    const rows = (Array.isArray(selected) ? selected : [given]) as ({ session?: Listed } | undefined)[];
    const listed = rows.flatMap((row) => row?.session ?? []);
    if (listed.length) return listed;
    const { path, title, saved, running } = (await this.sessions.get()).info;
    if (!path) throw new Failure("An ephemeral session has no file.");
    return [{ path, title, saved, state: running ? "running" : undefined }];
  }

  async mark(method: "pi/pin" | "pi/archive", targets: SessionFile[], undo = false): Promise<void> {
    const paths = targets.map(({ path }) => path);
    showMessage((await this.sessions.server.request(method, { paths, undo })).message);
  }

  async delete(targets: SessionFile[]): Promise<void> {
    const [first = cancel(), ...more] = targets;
    if (targets.some(({ state }) => state)) throw new Failure("A running session cannot be deleted. Stop it, or wait.");
    const titles = targets.slice(0, TITLES_SHOWN).map(({ title }) => title);
    const question = more.length
      ? [`Move ${targets.length} sessions to the trash?`, ...titles, targets.length > TITLES_SHOWN ? "…" : ""].join(
          "\n",
        )
      : `Move “${first.title}” to the trash?`;
    // With no file there is nothing to ask about, and the server says so.
    if (first.saved !== false) await confirm(question, "Move to Trash");
    const { server } = this.sessions;
    await server
      .request("pi/delete", { paths: targets.map(({ path }) => path) })
      .catch((error) => offerRemedy(server, error));
  }

  /** By keyboard, and from more sessions than the view holds. */
  async tidy(root: string): Promise<void> {
    const { sessions } = await this.sessions.server.request("pi/list", { root, sort: "recent" });
    if (!sessions.length) throw new Failure("This folder has no sessions outside the archive.");
    const items = sessions.map((session) => ({
      session,
      label: (session.pinned ? "$(pinned) " : "") + literal(session.title),
      description: `${session.age} · ${counted(session.messageCount, "message")}`,
    }));
    const picked = await vscode.window.showQuickPick(items, { title: "Select sessions", canPickMany: true });
    const targets = picked?.length ? picked.map(({ session }) => session) : cancel();
    const choices = [
      { text: "Archive", act: () => this.mark("pi/archive", targets) },
      { text: "Move to the trash", act: () => this.delete(targets) },
    ];
    await (await pick(counted(targets.length, "session"), choices)).act();
  }
}
