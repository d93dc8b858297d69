// What the page knows of the session. An entry is a number: its place in these lists.
/* exported byId, element, ids, isReply, isResult, heads, turnRows, entryRows, position, branchThrough, headOf, addressOf, siblingsOf, whenLoaded, htmlOf, textOf, patternOf, patternIn */
"use strict";

const byId = (id) => document.getElementById(id);
const { ids, parents, isReply, isResult, heads, turnRows, entryRows, position, chunk } = JSON.parse(
  byId("index").textContent,
);

function element(tag, className, ...content) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...content);
  return made;
}

/** By parent; `null` has the first entries. */
const childrenOf = Map.groupBy(parents.keys(), (entry) => parents[entry]);
const siblingsOf = (entry) => childrenOf.get(parents[entry]);

/** By entry, the child that the reader last went on with. At first that leads to the position. */
const wayOn = new Map();

/** All of a branch. Below `entry` it goes the way that was last taken, or else the newest. */
function branchThrough(entry) {
  const branch = [];
  for (let at = entry; at !== null; at = parents[at]) {
    branch.push(at);
    wayOn.set(parents[at], at);
  }
  branch.reverse();
  for (let at = entry; (at = wayOn.get(at) ?? childrenOf.get(at)?.at(-1)) !== undefined;) branch.push(at);
  return branch;
}
branchThrough(position);

/** The first entry of the turn that `entry` is in. */
function headOf(entry) {
  while (!heads[entry] && parents[entry] !== null) entry = parents[entry];
  return entry;
}

/** Where the rest of its turn has branches, the address names the way through them too. */
function addressOf(entry) {
  let way;
  for (let at = entry; (at = wayOn.get(at) ?? childrenOf.get(at)?.at(-1)) !== undefined && !heads[at];)
    if (siblingsOf(at).length > 1) way = at;
  return `#${(way === undefined ? [entry] : [entry, way]).map((it) => encodeURIComponent(ids[it])).join("/")}`;
}

const chunks = new Map();

/** Bodies follow the script, and a chunk of them is whole once the parser has gone past it. */
function chunkOf(entry) {
  const number = Math.floor(entry / chunk);
  const source = chunks.has(number) ? undefined : byId(`chunk-${number}`);
  if (source?.nextSibling) chunks.set(number, JSON.parse(source.textContent));
  return chunks.get(number);
}

async function whenLoaded(entries) {
  for (const entry of entries) while (!chunkOf(entry)) await new Promise((resume) => setTimeout(resume, 20));
}

function htmlOf(entry) {
  return chunkOf(entry)?.[entry % chunk] ?? "<article>This part has not loaded yet.</article>";
}

const ENTITIES = { amp: "&", lt: "<", gt: ">", quot: '"', "#39": "'", "#x27": "'" };
const texts = [];

/** Without parsing its HTML, which would take minutes for a large session. The speaker's name is left out. */
function textOf(entry) {
  return (texts[entry] ??= htmlOf(entry)
    .replace(/<h2>\w+<\/h2>|<[^>]*>/g, (tag) => (/^<\/?(span|code|em|strong|del|a)\b/.test(tag) ? "" : " "))
    .replace(/&(amp|lt|gt|quot|#39|#x27);/g, (_, name) => ENTITIES[name]));
}

/** Finds any of the words, in any case. */
function patternOf(words, flags = "", between = "|") {
  return new RegExp(words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join(between), `i${flags}`);
}

/** Finds the words as one phrase if the text has that, and else any of them. */
function patternIn(text, words, flags = "") {
  const phrase = patternOf(words, flags, "\\s+");
  return text.search(phrase) < 0 ? patternOf(words, flags) : phrase;
}
