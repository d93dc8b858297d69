// The way out that the server names with an error: offering it, and taking it.
import type { Method, Params, Server } from "./server";
import { askInDialog, askInNotification, cancel, Failure, messageOf } from "../ui/ui";
import type { Info } from "../wire";

interface Options<T> {
  /** The user may be typing, so the question must not take the focus. */
  unprompted?: boolean;
  /** Sends the failed request again. It gets the session to go on in, if the remedy gave one. */
  retry?: (info?: Info) => Promise<T>;
}

export function hasRemedy(error: unknown): boolean {
  return error instanceof Error && (error as Failure).data?.remedy !== undefined;
}

/** Gives what the failed request would have given. An error with no remedy is thrown again. */
export async function offerRemedy<T>(server: Server, error: unknown, options: Options<T> = {}): Promise<T> {
  const first = error instanceof Error ? (error as Failure).data?.remedy : undefined;
  if (!first) throw error;
  const generation = server.generation;
  const ways = [first, first.other ?? []].flat();
  const titles = ways.map(({ title }) => title);
  const answer = await (options.unprompted
    ? askInNotification(messageOf(error), titles, "error")
    : askInDialog(messageOf(error), [...titles, "Cancel"]));
  const remedy = ways.find(({ title }) => title === answer) ?? cancel();
  // Its handles would name other sessions now.
  if (server.generation !== generation) throw new Failure("The server has restarted since. Try it again.");

  const result: unknown = await server.request(remedy.method as Method, remedy.params as Params<Method>);
  if (!remedy.retry || !options.retry) return result as T;
  return options.retry(isInfo(result) ? result : undefined);
}

function isInfo(result: unknown): result is Info {
  return typeof result === "object" && result !== null && "session" in result;
}
