// Runs the parts of the benchmark that are named, each in a sandbox of its own.
import { Sandbox } from "../tests/support/sandbox.js";
import { attempts } from "./attempts.js";
import { checkpoints, manyFiles, steps } from "./checkpoints.js";
import { completion } from "./completion.js";
import { editors } from "./editors.js";
import { redaction } from "./redaction.js";
import { sandbox } from "./sandbox.js";
import { large, runs, server } from "./server.js";

const parts = {
  server,
  runs,
  sandbox,
  attempts,
  large,
  editors,
  checkpoints,
  steps,
  completion,
  redaction,
  "many-files": manyFiles,
};
for (const name of process.argv.length > 2 ? process.argv.slice(2) : ["server"]) {
  if (!parts[name]) throw new Error(`There is no part "${name}". Choose from ${Object.keys(parts).join(", ")}.`);
  let cleanUp;
  const box = new Sandbox({ after: (work) => (cleanUp = work) });
  await parts[name](box).finally(cleanUp);
}
