// Pi's side of the benchmark, in a process of its own. Its start-up is not timed.
import assert from "node:assert/strict";
import { SessionManager } from "@earendil-works/pi-coding-agent";
import { peakMegabytes, timed } from "./measure.js";

const { filterAndSortSessions } = await import(
  new URL(
    "modes/interactive/components/session-selector-search.js",
    import.meta.resolve("@earendil-works/pi-coding-agent"),
  )
);

const [work, path, cwd] = process.argv.slice(2);
const works = {
  open: () => SessionManager.open(path).getTree(),
  list: () => SessionManager.list(cwd, path),
  search: async () => assert.equal(filterAndSortSessions(await works.list(), '"needle"', "recent").length, 1),
};
const time = await timed(works[work]);
console.log(JSON.stringify({ time, memory: peakMegabytes("self") }));
