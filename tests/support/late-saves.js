// A server that answers `pi/saveDraft` late, as on a slow disk. Run as a program, this stands in front of the real one.
import { spawn } from "node:child_process";
import fs from "node:fs";
import { fileURLToPath } from "node:url";
import { binary, sleep } from "./sandbox.js";

const thisFile = fileURLToPath(import.meta.url);

/** Gives the server's path. No save is answered from `hold()` until the function that it returns is called. */
export function serverWithLateSaves(box) {
  const flag = `${box.dir}/saves-are-late`;
  const script = `#!/bin/sh\nexec '${process.execPath}' '${thisFile}' '${flag}' '${binary}' "$@"\n`;
  const hold = () => {
    box.write(flag, "");
    return () => box.remove(flag);
  };
  return { path: box.write(`${box.bin}/late-pitree`, script, { mode: 0o755 }), hold };
}

function onMessages(stream, handle) {
  let buffer = Buffer.alloc(0);
  stream.on("data", (data) => {
    buffer = Buffer.concat([buffer, data]);
    for (let at; (at = buffer.indexOf("\r\n\r\n")) >= 0;) {
      const end = at + 4 + Number(/\d+/.exec(buffer.subarray(0, at).toString()));
      if (buffer.length < end) break;
      handle(JSON.parse(buffer.subarray(at + 4, end).toString()), buffer.subarray(0, end));
      buffer = buffer.subarray(end);
    }
  });
}

if (process.argv[1] === thisFile) {
  const [flag, program, ...args] = process.argv.slice(2);
  const server = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] }).on("close", process.exit);
  const saves = new Set();
  onMessages(process.stdin, ({ id, method }) => method === "pi/saveDraft" && saves.add(id));
  process.stdin.pipe(server.stdin);
  onMessages(server.stdout, async ({ id, method }, bytes) => {
    while (!method && saves.has(id) && fs.existsSync(flag)) await sleep(10);
    process.stdout.write(bytes);
  });
}
