// The conversation: one branch, turn by turn. Only a window of it is in the document, except while it is printed.
/* global element, isReply, isResult, heads, position, branchThrough, addressOf, siblingsOf, whenLoaded, htmlOf, patternIn */
/* exported reader */
const reader = (() => {
  /** Turns on each side of the one that is shown. */
  const WINDOW = 15;
  /** A longer turn is drawn as several. */
  const LONGEST_TURN = 400;
  const main = document.querySelector("main");
  /** By their first and last entries, so that what the reader has unfolded stays so. */
  const sections = new Map();
  /** For each fold that is still empty, the function that fills it. */
  const fillers = new WeakMap();
  let turns = [];
  let stepsAreOpen = false;
  let newest;

  function turnsOf(branch) {
    const found = [];
    for (const entry of branch) {
      if (heads[entry] || !found.length || found.at(-1).length === LONGEST_TURN) found.push([]);
      found.at(-1).push(entry);
    }
    return found;
  }

  function fold(className, summary, fill) {
    const details = element("details", className, element("summary", "", ...summary));
    fillers.set(details, () => details.append(fill()));
    details.ontoggle = () => details.open && unfold(details);
    return details;
  }

  function unfold(details) {
    fillers.get(details)?.();
    fillers.delete(details);
    details.open = true;
  }

  function waysAt(entry) {
    const all = siblingsOf(entry);
    if (all.length < 2) return "";
    const at = all.indexOf(entry);
    const button = (text, ariaLabel, step) => {
      const onclick = () => reader.onBranch(all.at((at + step) % all.length), entry, ariaLabel);
      return Object.assign(element("button", "", text), { ariaLabel, onclick });
    };
    const buttons = [button("‹", "Previous branch", -1), button("›", "Next branch", 1)];
    return element("div", "ways", `Branch ${at + 1} of ${all.length}`, ...buttons);
  }

  function stampOf(entry) {
    if (!heads[entry]) return "";
    const time = new Date(heads[entry].time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    const link = element("a", "", element("time", "", time));
    Object.assign(link, { href: addressOf(entry), title: "A link to this turn" });
    return element("div", "stamp", link);
  }

  function bodyOf(entry) {
    const holder = element("div", "", waysAt(entry), stampOf(entry));
    holder.insertAdjacentHTML("beforeend", htmlOf(entry));
    holder.dataset.entry = entry;
    return holder;
  }

  function changeOf([path, added, removed, results]) {
    const counts = [element("span", "plus", ` +${added}`), element("span", "minus", ` −${removed}`)];
    const diffs = () => results.flatMap((entry) => [...bodyOf(entry).querySelectorAll("pre")]);
    return fold("", [element("code", "path", path), ...counts], () => element("article", "diffs", ...diffs()));
  }

  /** The prompt, its steps in a fold, the answer, and the files that changed. */
  function sectionOf(turn) {
    const key = `${turn[0]} ${turn.at(-1)}`;
    if (sections.has(key)) return sections.get(key);
    const steps = [...turn];
    const head = heads[turn[0]] && steps.shift();
    // A shell line or a note after the answer is no step on the way to it.
    const last = steps.findLastIndex((entry) => isReply[entry] || isResult[entry]);
    const end = steps.splice(isReply[steps[last]] ? last : last + 1);
    const section = element("section", "", head === undefined ? "" : bodyOf(head));
    if (steps.length) {
      const count = steps.filter((entry) => !isReply[entry]).length || steps.length;
      const forks = steps.some((entry) => siblingsOf(entry).length > 1) ? ", with branches" : "";
      const summary = `${count} ${count === 1 ? "step" : "steps"}${forks}`;
      section.append(fold("steps", [summary], () => element("div", "", ...steps.map(bodyOf))));
      if (stepsAreOpen) unfold(section.lastChild);
    }
    section.append(...end.map(bodyOf));
    if (heads[head]?.files.length) section.append(element("div", "files", ...heads[head].files.map(changeOf)));
    sections.set(key, section);
    return section;
  }

  function more(label, rest, isEarlier) {
    if (!rest.length) return "";
    const button = element("button", "more", `${label} (${rest.length})`);
    button.onclick = async () => {
      const added = isEarlier ? rest.splice(-WINDOW) : rest.splice(0, WINDOW);
      await whenLoaded(added.flat());
      const [drawn, next, before] = [added.map(sectionOf), more(label, rest, isEarlier), place()];
      button.replaceWith(...(isEarlier ? [next, ...drawn] : [...drawn, next]));
      scrollTo(before);
      (next || main).focus({ preventScroll: true });
    };
    return button;
  }

  const holderOf = (entry) => main.querySelector(`[data-entry="${entry}"]`);
  const offsetOf = (node) => node.getBoundingClientRect().top - main.getBoundingClientRect().top;

  /** Where `entry`, or else the first one in sight, stands. */
  function place(entry) {
    const isInSight = (node) => !node.closest("details:not([open])") && offsetOf(node) + node.offsetHeight > 1;
    const holder = holderOf(entry) ?? [...main.querySelectorAll("[data-entry]")].find(isInSight);
    return holder && { entry: Number(holder.dataset.entry), offset: offsetOf(holder) };
  }

  function scrollTo({ entry, offset } = {}) {
    const holder = holderOf(entry);
    const folded = holder?.closest("details:not([open])");
    if (holder) main.scrollTop += offsetOf(folded ?? holder) - (folded ? 0 : offset);
  }

  /** A match may reach over several nodes, as in highlighted code. Returns the first mark. */
  function mark(holder, words) {
    const walker = document.createTreeWalker(holder.querySelector("article"), NodeFilter.SHOW_TEXT);
    const nodes = [];
    while (walker.nextNode()) nodes.push(walker.currentNode);
    const text = nodes.map((node) => node.data).join("");
    const matches = [...text.matchAll(patternIn(text, words, "g"))].slice(0, 200).reverse();
    let start = 0;
    for (const node of nodes) {
      const [from, to] = [start, (start += node.length)];
      for (const { index, 0: found } of matches.filter((it) => it.index < to && it.index + it[0].length > from)) {
        const range = new Range();
        range.setStart(node, Math.max(index, from) - from);
        range.setEnd(node, Math.min(index + found.length, to) - from);
        range.surroundContents(element("mark", ""));
      }
    }
    const marks = [...holder.querySelectorAll("mark")];
    marks.forEach((it) => it.closest("details") && unfold(it.closest("details")));
    return marks[0];
  }

  /** Shows the branch through `entry`, scrolled to `at` or else to the entry, with `words` marked in it. */
  async function show(entry, { at, words = [] } = {}) {
    const request = (newest = {});
    const all = turnsOf(branchThrough(entry));
    const indexOf = (wanted) => all.findIndex((turn) => turn.includes(wanted));
    const target = at && indexOf(at.entry) >= 0 ? at : undefined;
    const middle = indexOf(target?.entry ?? entry);
    const [start, end] = [Math.max(0, middle - WINDOW), middle + WINDOW];
    await whenLoaded(all.slice(start, end).flat());
    if (request !== newest || middle < 0) return;
    turns = all;
    main.querySelectorAll("mark").forEach((it) => it.replaceWith(...it.childNodes));
    main.querySelector(".selected")?.classList.remove("selected");
    const drawn = all.slice(start, end).map(sectionOf);
    main.replaceChildren(
      more("Earlier turns", all.slice(0, start), true),
      ...drawn,
      more("Later turns", all.slice(end)),
    );
    const steps = sectionOf(all[middle]).querySelector(".steps");
    const holder = holderOf(target?.entry ?? entry);
    if (steps && (!holder || steps.contains(holder))) unfold(steps);
    if (target) return scrollTo(target);
    if (entry === position && !location.hash) return scrollTo({ entry: all[middle][0], offset: 24 });
    holderOf(entry).classList.add("selected");
    scrollTo({ entry, offset: 24 });
    if (words.length) mark(holderOf(entry), words)?.scrollIntoView({ block: "center" });
  }

  /** Tab then goes on from the selected entry, and not from the top. */
  function focus() {
    const holder = main.querySelector(".selected");
    if (holder) holder.tabIndex = -1;
    (holder ?? main).focus({ preventScroll: true });
  }

  function showSteps(open) {
    const before = place();
    stepsAreOpen = open;
    for (const steps of [...sections.values()].flatMap((it) => [...it.querySelectorAll(".steps")]))
      if (open) unfold(steps);
      else steps.open = false;
    scrollTo(before);
  }

  /** Puts the window back after printing. */
  let restore;

  function drawWhole() {
    if (restore) return;
    const [shown, before, opened] = [[...main.childNodes], place(), []];
    main.replaceChildren(...turns.map(sectionOf));
    // The diffs are among the steps already.
    for (const selector of [".steps:not([open])", "[data-entry] details:not([open])"])
      for (const details of main.querySelectorAll(selector)) opened.push(unfold(details) ?? details);
    restore = () => {
      restore = undefined;
      opened.forEach((details) => (details.open = false));
      main.replaceChildren(...shown);
      scrollTo(before);
    };
  }

  addEventListener("beforeprint", drawWhole);
  addEventListener("afterprint", () => restore?.());

  return {
    show,
    showSteps,
    place,
    holderOf,
    focus,
    /** Called when the reader asks for the branch of `entry` in place of that of `left`. */
    onBranch: () => {},
  };
})();
