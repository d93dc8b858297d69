// The way out that the server names with an error: offering it, and taking it.
import type { Method, Params, Server } from "./server";
import { askInNotification, cancel, confirm, Failure, messageOf } from "./ui";
import type { Info } from "./wire";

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
  const remedy = error instanceof Error ? (error as Failure).data?.remedy : undefined;
  if (!remedy) throw error;
  const generation = server.generation;
  if (!options.unprompted) await confirm(messageOf(error), remedy.title);
  else if (!(await askInNotification(messageOf(error), [remedy.title], "error"))) cancel();
  // Its handles would name other sessions now.
  if (server.generation !== generation) throw new Failure("The server has restarted since. Try it again.");

  const result: unknown = await server.request(remedy.method as Method, remedy.params as Params<Method>);
  if (!remedy.retry || !options.retry) return result as T;
  return options.retry(isInfo(result) ? result : undefined);
}

function isInfo(result: unknown): result is Info {
  return typeof result === "object" && result !== null && "session" in result;
}
