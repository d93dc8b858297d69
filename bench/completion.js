// `@` completion in a large project, through the protocol.
import assert from "node:assert/strict";
import { until } from "../tests/support/sandbox.js";
import { medians, ms, row, spread, table, timed } from "./measure.js";

const FILES = 100_000;
const WORDS =
  "account billing cache client config event handler index model parser query render router schema server session stream token user worker".split(
    " ",
  );
const word = (at) => WORDS[Math.floor(at) % WORDS.length];
const pathOf = (at) =>
  `packages/${word(at / 5000)}/src/${word(at / 250)}/${word(at / 12.5)}/${word(at * 7)}_${word(at / 3)}${at}.ts`;

/** What is in the prompt after each key, as ten files are looked for. */
function keystrokes() {
  const queries = Array.from({ length: 10 }, (_, at) => `@${word(at * 3).slice(0, 4)}/${word(at + 5).slice(0, 4)}`);
  return queries.flatMap((query) => [...query].map((_, at) => query.slice(0, at + 1)));
}

export async function completion(box) {
  for (let at = 0; at < FILES; at++) box.write(pathOf(at), "");
  await box.exec("sync", []);
  const withSession = async (work) => {
    const client = await box.serve();
    const { session } = await client.request("pi/new", {});
    const complete = async (text) => (await client.request("pi/complete", { session, text })).items.length;
    const result = await work(complete, await timed(() => until(() => complete("@"))));
    await client.end();
    return result;
  };
  table("`@` on 100,000 files", "pitree");
  const { first } = await medians(7, () => withSession((_, first) => ({ first })));
  row("Reading the project, once, in the background", ms(first));
  const texts = keystrokes();
  const eachKey = (complete) => spread(texts.length, async (at) => assert(await complete(texts[at]), texts[at]));
  row("A key, median and slowest of 100", await withSession(eachKey));
}
