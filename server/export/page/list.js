// The tree or the hits of a search, and the address that says which entry is chosen. Only the rows in view are drawn.
/* global byId, element, ids, heads, turnRows, entryRows, position, branchThrough, headOf, addressOf, whenLoaded, textOf, patternOf, patternIn, reader */
(() => {
  const ROW_HEIGHT = 26;
  /** Characters of a hit's row before its match. */
  const LEAD = 16;
  const [tree, list, find, filter] = ["tree", "rows", "find", "filter"].map(byId);
  const asRow = ([entry, graph, role, text, labels, failed]) => ({ entry, graph, role, text, labels, failed });
  let [rows, chosen, branch, words] = [[], position, [], []];

  function withDays(turns) {
    let last;
    return turns.flatMap((row) => {
      const day = heads[row.entry] && new Date(heads[row.entry].time).toLocaleDateString([], { dateStyle: "full" });
      const isNew = day && day !== last;
      last = day ?? last;
      return isNew ? [{ heading: day }, row] : [row];
    });
  }

  function rowsOfFilter() {
    if (filter.value === "turns") return withDays(turnRows.map(asRow));
    const all = entryRows.map(asRow);
    return filter.value === "entries"
      ? all
      : all.filter((row) => row.labels.length).map((row) => ({ ...row, graph: "" }));
  }

  /** The chosen entry's row, or that of the nearest one above it. */
  function chosenRow() {
    const indexes = new Map(rows.map((row, at) => [row.entry, at]));
    return indexes.get(branch.findLast((entry) => entry <= chosen && indexes.has(entry))) ?? -1;
  }
  let [current, onBranch] = [-1, new Set()];

  function wordsOf(text) {
    if (!words.length) return [text];
    const parts = text.split(new RegExp(`(${patternOf(words).source})`, "i"));
    return parts.map((part, at) => (at % 2 ? element("mark", "", part) : part));
  }

  function factsOf({ time, files }) {
    const sum = (column) => files.reduce((total, file) => total + file[column], 0);
    const counts = element(
      "span",
      "counts",
      element("span", "plus", `+${sum(1)} `),
      element("span", "minus", `−${sum(2)}`),
    );
    return [
      files.length ? counts : "",
      element("time", "", new Date(time).toLocaleTimeString([], { timeStyle: "short" })),
    ];
  }

  function drawRow({ heading, entry, graph, role, text, labels, failed }, at) {
    if (heading)
      return Object.assign(element("div", "row heading", element("span", "words", heading)), { role: "presentation" });
    const isTurn = filter.value === "turns" && !words.length && heads[entry];
    const row = element("div", `row ${role || "tool"}${onBranch.has(entry) ? "" : " aside"}${failed ? " bad" : ""}`);
    row.append(element("span", "graph", graph), ...labels.map((label) => element("span", "label", label)));
    row.append(role && !(isTurn && role === "you") ? element("b", "", role) : "");
    row.append(element("span", "words", ...wordsOf(text)), ...(isTurn ? factsOf(heads[entry]) : []));
    const onclick = () => enter(entry);
    return Object.assign(row, {
      id: `row-${at}`,
      role: "option",
      ariaSelected: String(at === current),
      title: text,
      onclick,
    });
  }

  function draw() {
    const first = Math.max(0, Math.floor(tree.scrollTop / ROW_HEIGHT) - 10);
    const visible = rows.slice(first, first + Math.ceil(innerHeight / ROW_HEIGHT) + 20);
    list.style.height = `${rows.length * ROW_HEIGHT}px`;
    list.style.paddingTop = `${first * ROW_HEIGHT}px`;
    list.replaceChildren(...visible.map((row, at) => drawRow(row, first + at)));
    tree.setAttribute("aria-activedescendant", `row-${current}`);
  }

  /** Also scrolls to the chosen row, if that is out of sight. */
  function update() {
    branch = branchThrough(chosen);
    [onBranch, current] = [new Set(branch), chosenRow()];
    list.style.height = `${rows.length * ROW_HEIGHT}px`;
    const top = current * ROW_HEIGHT - tree.scrollTop;
    if (top < 0 || top + ROW_HEIGHT > tree.clientHeight) tree.scrollTop += top - tree.clientHeight / 2;
    draw();
  }

  /** Back leads to the place where the reader was. Stepping through rows is one step of it. */
  function choose(entry, { isStep, at } = {}) {
    const address = addressOf(entry);
    if (!isStep && address !== location.hash) {
      history.replaceState({ at: reader.place() }, "");
      history.pushState(null, "", address);
    } else history.replaceState(null, "", address);
    chosen = entry;
    update();
    return reader.show(entry, { at, words });
  }

  /** On a phone, the conversation takes the list's place. */
  async function enter(entry, { takesFocus = document.body.classList.contains("menu") } = {}) {
    document.body.classList.remove("menu");
    await choose(entry);
    if (takesFocus) reader.focus();
  }

  function followAddress() {
    const entryOf = (named) => ids.findIndex((id) => encodeURIComponent(id) === named);
    const [entry, way] = location.hash.slice(1).split("/").map(entryOf);
    if (way >= 0) branchThrough(way);
    chosen = entry < 0 ? position : entry;
    if (entry < 0 && location.hash) byId("count").textContent = "The link's turn is not in this export.";
    update();
    if (chosen !== null) reader.show(chosen, { at: history.state?.at });
  }

  function hitIn(entry, patterns) {
    const text = textOf(entry);
    if (!patterns.every((pattern) => pattern.test(text))) return [];
    const start = Math.max(0, text.search(patternIn(text, words)) - LEAD);
    const snippet =
      (start ? "…" : "") +
      text
        .slice(start, start + 200)
        .replace(/\s+/g, " ")
        .trim();
    return [{ entry, graph: "", role: "", text: snippet, labels: [] }];
  }

  /** Each turn's hits under its prompt. */
  function withTurns(hits) {
    const titles = new Map(turnRows.map(asRow).map((row) => [row.entry, row.text]));
    const groups = [...Map.groupBy(hits, (hit) => headOf(hit.entry))];
    return groups.flatMap(([head, inTurn]) => [{ heading: titles.get(head) || "Before the first prompt" }, ...inTurn]);
  }

  /** It gives way to the keyboard as it goes, and ends when the words change. */
  async function search() {
    const asked = (words = find.value.split(/\s+/).filter(Boolean));
    const [patterns, hits] = [asked.map((word) => patternOf([word])), []];
    for (let [entry, since] = [0, performance.now()]; asked.length && entry < ids.length; entry++) {
      await whenLoaded([entry]);
      if (performance.now() - since > 30) {
        byId("count").textContent = "Searching…";
        since = await new Promise((resume) => setTimeout(() => resume(performance.now())));
      }
      if (asked !== words) return;
      hits.push(...hitIn(entry, patterns));
    }
    rows = asked.length ? withTurns(hits) : rowsOfFilter();
    const matching = hits.length === 1 ? "1 entry matches" : `${hits.length} entries match`;
    const emptyNote = !rows.length && filter.value === "labelled" ? "No entry has a label." : "";
    byId("count").textContent = asked.length ? `${matching}, on all branches` : emptyNote;
    update();
  }

  tree.onscroll = window.onresize = draw;
  tree.onkeydown = (event) => {
    const page = Math.floor(tree.clientHeight / ROW_HEIGHT);
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: rows.length, Home: -rows.length };
    const step = steps[event.key];
    if (event.key === "Enter" && rows[current]) enter(rows[current].entry, { takesFocus: true });
    if (!step || !rows.length) return;
    event.preventDefault();
    const at = Math.max(0, Math.min(rows.length - 1, current + step));
    const row = rows[at].heading ? rows[at === 0 || step > 0 ? at + 1 : at - 1] : rows[at];
    choose(row.entry, { isStep: Boolean(location.hash) });
  };
  find.oninput = search;
  find.onkeydown = ({ key, shiftKey }) => {
    const hits = rows.filter((row) => !row.heading).sort((a, b) => a.entry - b.entry);
    const next = () => hits.find((row) => row.entry > chosen) ?? hits[0];
    const previous = () => hits.findLast((row) => row.entry < chosen) ?? hits.at(-1);
    if (key === "Enter" && words.length && rows.length) enter((shiftKey ? previous() : next()).entry);
    if (key === "ArrowDown") tree.focus();
  };
  filter.onchange = () => {
    chosen = reader.place()?.entry ?? chosen;
    reader.showSteps(filter.value === "entries");
    find.value = "";
    search();
  };
  reader.onBranch = async (entry, left, buttonName) => {
    await choose(entry, { at: { entry, offset: reader.place(left).offset } });
    reader.holderOf(entry)?.querySelector(`[aria-label="${buttonName}"]`).focus({ preventScroll: true });
  };
  byId("menu").onclick = () => {
    const before = reader.place();
    if (document.body.classList.toggle("menu")) placeBehindMenu = before;
    else reader.show(chosen, { at: placeBehindMenu });
    update();
  };
  /** A part that is not displayed forgets how far it was scrolled. */
  let placeBehindMenu;
  byId("theme").onclick = () => {
    const { style } = document.documentElement;
    const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = dark ? "light" : "dark";
  };
  document.querySelector("main").onclick = (event) => {
    const entry = event.target.closest(".stamp a")?.closest("[data-entry]").dataset.entry;
    if (entry === undefined || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    choose(Number(entry), { at: reader.place(entry) });
  };
  window.onpopstate = followAddress;
  rows = rowsOfFilter();
  followAddress();
})();
