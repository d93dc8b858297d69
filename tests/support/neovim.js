// A real Neovim with the plugin, typed into and looked at through its UI protocol.
import { decodeMultiStream, encode } from "@msgpack/msgpack";
import { openPage, picture } from "./browser.js";
import { repo, sleep, until, which } from "./sandbox.js";

const matches = (text, wanted) => (typeof wanted === "string" ? text.includes(wanted) : wanted.test(text));

export class Neovim {
  grid = [];
  #styles = new Map();
  #pending = new Map();
  #next = 0;

  static async start(box, { columns = 130, lines = 40, args = [], options, plugin = `${repo}editors/nvim` } = {}) {
    const setUp = [`set rtp^=${plugin}`, "set termguicolors noswapfile shortmess+=I"];
    setUp.push(`lua vim.g.pitree = vim.json.decode([[${JSON.stringify(options ?? {})} ]])`);
    const nvim = new Neovim();
    nvim.box = box;
    nvim.child = box.spawn(which("nvim"), ["--embed", "--clean", ...setUp.flatMap((it) => ["--cmd", it]), ...args]);
    nvim.child.stdin.on("error", () => {});
    nvim.exited = new Promise((resolve) => nvim.child.on("close", resolve));
    nvim.#listen();
    await nvim.call("nvim_ui_attach", columns, lines, { ext_linegrid: true });
    await until(() => nvim.lua("return vim.v.vim_did_enter == 1"));
    return nvim;
  }

  async #listen() {
    for await (const [type, ...rest] of decodeMultiStream(this.child.stdout)) {
      if (type === 1) this.#pending.get(rest[0])(rest[1], rest[2]);
      if (type !== 2 || rest[0] !== "redraw") continue;
      for (const [name, ...calls] of rest[1]) calls.forEach((call) => this.#redraw(name, call));
    }
  }

  #redraw(name, call) {
    const blank = (width) => Array(width).fill([" ", 0]);
    if (name === "grid_resize") this.grid = Array.from({ length: call[2] }, () => blank(call[1]));
    if (name === "grid_clear") this.grid = this.grid.map((row) => blank(row.length));
    if (name === "hl_attr_define") this.#styles.set(call[0], call[1]);
    if (name === "default_colors_set") this.colours = call;
    if (name === "flush") this.onFlush?.();
    if (name === "grid_line") {
      let [column, style] = [call[2], 0];
      for (const [text, given, repeat = 1] of call[3]) {
        this.grid[call[1]].fill([text, (style = given ?? style)], column, (column += repeat));
      }
    }
    if (name === "grid_scroll") {
      const [, top, bottom, left, right, rows] = call;
      const old = this.grid.map((row) => row.slice(left, right));
      for (let row = Math.max(top, top - rows); row < Math.min(bottom, bottom - rows); row++) {
        this.grid[row].splice(left, right - left, ...old[row + rows]);
      }
    }
  }

  call(method, ...params) {
    return new Promise((resolve, reject) => {
      this.#pending.set(++this.#next, (error, result) => (error ? reject(new Error(error[1])) : resolve(result)));
      this.child.stdin.write(encode([0, this.#next, method, params]));
    });
  }

  lua(code, ...args) {
    return this.call("nvim_exec_lua", code, args);
  }

  type(keys) {
    return this.call("nvim_input", keys);
  }

  screen() {
    return this.grid
      .map((row) =>
        row
          .map(([text]) => text)
          .join("")
          .trimEnd(),
      )
      .join("\n");
  }

  /** Waits for `check`, and shows the screen if it never holds. */
  until(check, what) {
    return until(check, () => `waited for ${what} on\n${this.screen()}`);
  }

  async see(...all) {
    await until(
      () => all.every((it) => matches(this.screen(), it)),
      () => `no ${all.join(" and ")} on\n${this.screen()}`,
    );
  }

  /** Waits until the keys so far are taken, and the screen shows the server's latest revision. */
  async drawn() {
    const ask = `local task, workspace = require("pitree.task"), package.loaded["pitree.sessions.workspace"]
      local session = workspace and workspace.shown()
      _G.has_latest = not session
      task.run(function()
        pcall(function() session:request("info") end)
        _G.has_latest = true
      end)`;
    const check = `local is_drawn = has_latest and require("pitree.task").drawing == 0
      vim.cmd.redraw()
      return is_drawn`;
    await this.lua(ask);
    await this.until(() => this.lua(check), "the latest revision");
    // The screen follows that answer.
    await this.lua("");
  }

  async seeNo(unwanted) {
    await until(
      async () => (await this.drawn(), !matches(this.screen(), unwanted)),
      () => `${unwanted} stays on\n${this.screen()}`,
    );
  }

  /** Types, and waits for what should follow. */
  async do(keys, ...wanted) {
    await this.type(keys);
    await this.see(...wanted);
  }

  /** Waits until the cursor is on a line with this text or pattern, in a buffer of that type. */
  async at(wanted, filetype = "pitree") {
    const where = () => this.lua("return { vim.bo.filetype, vim.api.nvim_get_current_line() }");
    const there = ([type, line]) => type === filetype && matches(line, wanted);
    await until(
      async () => there(await where()),
      async () => `the cursor is at ${await where()}, not ${wanted}\n${this.screen()}`,
    );
  }

  /** Moves the tree's cursor to the first row with this text, once no move is on its way that would take it along. */
  async go(text) {
    const hasArrived = "return require('pitree.ui.hold').flows == 0 and require('pitree.task').drawing == 0";
    await this.until(() => this.lua(hasArrived), "the last move's end");
    await this.goAtOnce(text);
  }

  async goAtOnce(text) {
    await this.lua("vim.cmd.stopinsert(); require('pitree').open()");
    const line = "indexof(getline(1, '$'), 'stridx(v:val, g:row_text) >= 0') + 1";
    await until(
      () => this.lua(`vim.g.row_text = ...; return vim.fn.eval([[${line}]]) > 0`, text),
      () => `no row ${text}\n${this.screen()}`,
    );
    // The key itself finds the line: rows may shift while it is on its way.
    await this.type(`<Cmd>execute 'normal!' (${line}) . 'G'<CR>`);
    await this.at(text);
  }

  /** Answers a menu that was not asked for, which waits for Normal mode and then ignores keys for a moment. */
  async answer(question, key) {
    await this.see(question);
    if ((await this.lua("return vim.fn.mode()")) === "i") await this.type("<Esc>");
    await this.at(/^/, "pitree-menu");
    await this.seeNo("Go to Normal mode");
    await sleep(500);
    await this.type(key);
    await this.seeNo(question);
  }

  /** Answers a run's question from the panel, with the option of that number. */
  async decide(question, option) {
    await this.see("▌Waiting for you", question);
    await this.type(`<C-\\><C-n>ga${option}`);
  }

  info() {
    return this.lua("return require('pitree').info()");
  }

  async serverPid() {
    return (await this.lua("return vim.api.nvim_get_proc_children(vim.uv.os_getpid())"))[0];
  }

  /** Types, and quits in the same breath. `answer` is for the question about runs; without one, they must end first. */
  async quit(keys = "", answer) {
    const wouldAsk = `return vim.iter(package.loaded["pitree.sessions.session"] and require("pitree.sessions.session").all() or {})
      :any(function(it) return it.info.running and not it.info.runsElsewhere end)`;
    if (!answer) await this.until(async () => !(await this.lua(wouldAsk)), "the end of its runs");
    await this.type(`${keys}<Cmd>qa!<CR>`);
    if (answer) await this.see("still running.").then(() => this.type(answer));
    await this.exited;
  }

  async restart(keys, settings, answer) {
    await this.quit(keys, answer);
    return Neovim.start(this.box, settings);
  }

  lines(buffer = "%") {
    return this.lua("return vim.fn.getbufline(..., 1, '$')", buffer);
  }

  /** Waits until the prompt window holds exactly this text. */
  async hasDraft(text) {
    const read = `for _, window in ipairs(vim.api.nvim_list_wins()) do
      local buffer = vim.api.nvim_win_get_buf(window)
      if vim.bo[buffer].filetype == "pitree-prompt" then return table.concat(vim.fn.getbufline(buffer, 1, "$"), "\\n") end
    end`;
    await this.until(async () => (await this.lua(read)) === text, `the draft ${JSON.stringify(text)}`);
  }

  async picture(name) {
    if (!process.env.PITREE_PICTURES) return;
    await sleep(300);
    const hex = (colour) => `#${colour.toString(16).padStart(6, "0")}`;
    const cell = ([text, id]) => {
      const { foreground = this.colours[0], background = this.colours[1], ...style } = this.#styles.get(id) ?? {};
      const [ink, paper] = style.reverse ? [background, foreground] : [foreground, background];
      const font = `${style.bold ? "font-weight:bold;" : ""}${style.italic ? "font-style:italic;" : ""}`;
      const line = style.strikethrough ? "line-through" : style.underline ? "underline" : "none";
      const safe = text.replace("&", "&amp;").replace("<", "&lt;");
      return `<span style="color:${hex(ink)};background:${hex(paper)};${font}text-decoration:${line}">${safe}</span>`;
    };
    const viewport = { width: this.grid[0].length * 9, height: this.grid.length * 18 };
    this.page ??= await openPage(this.box, { viewport });
    const css =
      "body{margin:0;font:15px/18px 'DejaVu Sans Mono'}div{display:flex}span{flex:0 0 9px;width:9px;height:18px;white-space:pre}";
    await this.page.setContent(
      `<style>${css}</style>${this.grid.map((row) => `<div>${row.map(cell).join("")}</div>`).join("")}`,
    );
    await picture(this.page, name);
  }
}
