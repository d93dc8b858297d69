// A command that a test holds up and lets go on.
import fs from "node:fs";
import { until } from "./sandbox.js";

let count = 0;

/** It prints `started`, waits to be let go, and then prints `ended` and does `then`. */
export function heldCommand(box, then = "true") {
  const [pidFile, gate] = ["pid", "gate"].map((name) => `${box.dir}/${name}-${count}`);
  count++;
  const line = `echo $$ >${pidFile}; echo start''ed; until [ -e ${gate} ]; do sleep 0.02; done; echo end''ed; ${then}`;
  return {
    line,
    reply: { calls: [["bash", { command: line }]] },
    /** Gives the id of its process. */
    started: () => until(() => fs.existsSync(pidFile) && Number(fs.readFileSync(pidFile, "utf8"))),
    release: () => fs.writeFileSync(gate, ""),
  };
}
