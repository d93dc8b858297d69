// Draws the exported tree. Only the rows in view and a window of the branch are in the document at any time.
(() => {
  const ROW_HEIGHT = 26;
  const WINDOW = 60;
  const byId = (id) => document.getElementById(id);
  const { rows, parents, position, chunk } = JSON.parse(byId("index").textContent);
  const [tree, list, main] = [byId("tree"), byId("rows"), document.querySelector("main")];
  const chunks = new Map();
  let [shown, selected, onBranch] = [rows, position, new Set()];

  // From any entry a branch goes on towards the position, or else through the newest child.
  const next = [];
  parents.forEach((parent, entry) => parent !== null && (next[parent] = entry));
  for (let entry = position; entry !== null && parents[entry] !== null; entry = parents[entry]) {
    next[parents[entry]] = entry;
  }

  function element(tag, className, text) {
    return Object.assign(document.createElement(tag), { className, textContent: text ?? "" });
  }

  async function body(entry) {
    const number = Math.floor(entry / chunk);
    while (!chunks.has(number)) {
      // A chunk is whole once the parser has gone past it.
      const source = byId(`chunk-${number}`);
      if (source?.nextSibling) chunks.set(number, JSON.parse(source.textContent));
      else await new Promise((resume) => setTimeout(resume, 20));
    }
    const holder = element("div", entry === selected && entry !== position ? "selected" : "");
    holder.innerHTML = chunks.get(number)[entry % chunk];
    holder.dataset.entry = entry;
    return holder;
  }

  function more(label, entries, fromEnd) {
    if (entries.length === 0) return [];
    const button = element("button", "more", `${label} (${entries.length})`);
    button.onclick = async () => {
      const bodies = await Promise.all((fromEnd ? entries.splice(-WINDOW) : entries.splice(0, WINDOW)).map(body));
      const rest = more(label, entries, fromEnd);
      button.replaceWith(...(fromEnd ? [...rest, ...bodies] : [...bodies, ...rest]));
    };
    return [button];
  }

  async function select(entry) {
    selected = entry;
    const branch = [];
    for (let at = entry; at !== null; at = parents[at]) branch.push(at);
    const start = Math.max(0, branch.reverse().length - WINDOW);
    for (let at = next[entry]; at !== undefined; at = next[at]) branch.push(at);
    onBranch = new Set(branch);
    drawRows();
    const bodies = await Promise.all(branch.slice(start, start + 2 * WINDOW).map(body));
    if (selected !== entry) return;
    const [earlier, later] = [branch.slice(0, start), branch.slice(start + 2 * WINDOW)];
    main.replaceChildren(...more("Earlier", earlier, true), ...bodies, ...more("Later", later, false));
    main.querySelector(`[data-entry="${entry}"]`)?.scrollIntoView({ block: "center" });
  }

  function drawRows() {
    const first = Math.max(0, Math.floor(tree.scrollTop / ROW_HEIGHT) - 10);
    const visible = shown.slice(first, first + Math.ceil(innerHeight / ROW_HEIGHT) + 20);
    list.style.height = `${shown.length * ROW_HEIGHT}px`;
    list.style.paddingTop = `${first * ROW_HEIGHT}px`;
    const draw = ([entry, graph, role, text, label, failed]) => {
      const row = element("div", `row ${role || "tool"}${onBranch.has(entry) ? "" : " aside"}${failed ? " bad" : ""}`);
      row.append(element("span", "graph", graph), label ? element("span", "label", label) : "");
      row.append(role ? element("b", "", role) : "", element("span", "words", text));
      Object.assign(row, { role: "option", ariaSelected: String(entry === selected), title: text });
      row.onclick = () => {
        document.body.classList.remove("menu");
        select(entry);
      };
      return row;
    };
    list.replaceChildren(...visible.map(draw));
  }

  function reveal() {
    tree.scrollTop = shown.findIndex(([entry]) => entry === selected) * ROW_HEIGHT - tree.clientHeight / 2;
  }

  tree.onscroll = window.onresize = drawRows;
  tree.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const row = step && shown[shown.findIndex(([entry]) => entry === selected) + step];
    if (!row) return;
    event.preventDefault();
    select(row[0]);
    reveal();
  };
  byId("find").oninput = ({ target }) => {
    const words = target.value.toLowerCase().split(/\s+/);
    const holds = (text) => words.every((word) => text.includes(word));
    shown = rows.filter(([, , role, text, label]) => holds(`${role} ${text} ${label ?? ""}`.toLowerCase()));
    drawRows();
  };
  byId("menu").onclick = () => {
    document.body.classList.toggle("menu");
    reveal();
  };
  byId("theme").onclick = () => {
    const { style } = document.documentElement;
    const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = dark ? "light" : "dark";
  };
  select(position);
  reveal();
})();
