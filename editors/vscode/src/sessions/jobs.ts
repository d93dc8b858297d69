// The commands that go on in the background.
import type { Session } from "./session";
import { Failure, pick, showOutput } from "../ui/ui";

export async function pickJob(session: Session): Promise<void> {
  const { jobs } = await session.request("pi/info", {});
  if (!jobs.length) throw new Failure("This session has no jobs.");
  const choices = jobs.flatMap(({ id: jobId, command, ending }) => [
    { jobId, text: `Read: ${command}`, detail: ending ?? "running", stops: false },
    { jobId, text: `${ending ? "Remove" : "Stop"}: ${command}`, stops: true },
  ]);
  const { jobId, stops } = await pick("Jobs", choices);
  if (stops) return void (await session.request("pi/stopJob", { jobId }));
  showOutput((await session.request("pi/jobOutput", { jobId })).text);
}
