// What confining a command adds to it.
import assert from "node:assert/strict";
import { medians, ms, row, table } from "./measure.js";

/** From the start of the tool call to its end. */
async function timeOfCommand(model, session) {
  const times = {};
  session.client.onNotification = ({ params }) => (times[params.type] = performance.now());
  model.reply({ calls: [["bash", { command: "true" }]] });
  await session.say("go");
  assert(!session.client.events("toolEnd").at(-1).failed);
  return times.toolEnd - times.toolStart;
}

export async function sandbox(box) {
  const model = await box.model();
  for (const name of [".cargo", ".rustup", ".npm", ".cache", ".ssh", ".aws"]) box.mkdir(`${box.home}/${name}`);
  await box.git("init -q");
  table("The command `true`, in a project of", "Not confined", "Confined");
  for (const files of [100, 20_000]) {
    for (let at = 0; at < files; at++) box.write(`src/${Math.floor(at / 400)}/${Math.floor(at / 10)}/${at}.txt`, "");
    const open = (sandbox) => box.open(undefined, { options: { sandbox, approvals: false, checkpoints: false } });
    const [free, confined] = [await open(false), await open(true)];
    const times = await medians(21, async () => ({
      free: await timeOfCommand(model, free),
      confined: await timeOfCommand(model, confined),
    }));
    row(`${files.toLocaleString("en")} files, ten to a folder`, ms(times.free), ms(times.confined));
  }
}
