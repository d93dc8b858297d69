// A project whose files a scripted model changes, and an editor that has some of them open.
import fs from "node:fs";
import path from "node:path";
import { Sandbox } from "./sandbox.js";

export const bash = (command) => ["bash", { command }];
export const write = (path, content) => ["write", { path, content }];
export const edit = (path, oldText, newText) => ["edit", { path, edits: [{ oldText, newText }] }];

/** `line 1` to `line 9`, but for those that `changed` gives by number. */
export const numbered = (changed = {}) =>
  Array.from({ length: 9 }, (_, at) => `${changed[at + 1] ?? `line ${at + 1}`}\n`).join("");

/** Each file's bytes as text, a link as `-> target`, and an empty folder as `/`. */
export function filesIn(folder) {
  const content = (entry, whole) => {
    if (entry.isSymbolicLink()) return `-> ${fs.readlinkSync(whole)}`;
    if (entry.isFile()) return fs.readFileSync(whole, "utf8");
    return fs.readdirSync(whole).length ? undefined : "/";
  };
  const pairs = fs.readdirSync(folder, { recursive: true, withFileTypes: true }).map((entry) => {
    const whole = path.join(entry.parentPath, entry.name);
    return [path.relative(folder, whole), content(entry, whole)];
  });
  return Object.fromEntries(pairs.filter(([, text]) => text !== undefined));
}

export class Project {
  /** The engine is `builtin`, `pi` or `oldest pi`. */
  static async open(t, engine, files, options, prepare) {
    const box = new Sandbox(t);
    box.installPi(engine === "oldest pi" ? "oldest" : "newest");
    for (const [name, content] of Object.entries(files)) box.write(name, content);
    const model = await box.model();
    prepare?.(box);
    options = { engine: engine.replace("oldest ", ""), approvals: false, ...options };
    const session = await box.open(undefined, { options });
    return Object.assign(new Project(), {
      box,
      model,
      session,
      options,
      store: `${box.home}/.local/share/pitree/checkpoints`,
    });
  }

  /** Kills the server, and opens the session in a new one. */
  async restart() {
    this.session.client.child.kill("SIGKILL");
    await this.session.client.exited;
    return (this.session = await this.box.open(this.session.path, { options: this.options }));
  }

  files() {
    return filesIn(this.box.project);
  }

  /** Each step is a call, or a list of calls that the model makes at once. Gives the turn's first and last entry. */
  async turn(text, ...steps) {
    this.model.reply(...steps.map((step) => ({ calls: Array.isArray(step[0]) ? step : [step] })));
    const { leafId } = await this.session.say(text);
    const prompts = await this.session.rows({ filter: "user-only" });
    return { prompt: prompts.findLast((row) => row.active).id, end: leafId };
  }

  /** Opens buffers with these texts. Its `format` is applied to what it saves, and to the buffer unless the save is plain. */
  editor(texts) {
    const { client } = this.session;
    const uriOf = (name) => `file://${this.box.project}/${name}`;
    const nameOf = (uri) => path.basename(decodeURIComponent(uri));
    let version = 1;
    const editor = { texts, edits: 0, format: (text) => text };
    editor.type = (name, text) => {
      texts[name] = text;
      const textDocument = { uri: uriOf(name), version: ++version };
      client.notify("textDocument/didChange", { textDocument, contentChanges: [{ text }] });
    };
    for (const [name, text] of Object.entries(texts))
      client.notify("textDocument/didOpen", { textDocument: { uri: uriOf(name), languageId: "", version, text } });
    client.handlers["workspace/applyEdit"] = ({ edit }) => {
      const [{ textDocument, edits }] = edit.documentChanges;
      let text = texts[nameOf(textDocument.uri)];
      const lineStarts = [0, ...text.matchAll(/\r\n|\r|\n/g).map((end) => end.index + end[0].length)];
      const offset = ({ line, character }) => lineStarts[line] + character;
      for (const { range, newText } of edits.reverse())
        text = text.slice(0, offset(range.start)) + newText + text.slice(offset(range.end));
      editor.type(nameOf(textDocument.uri), text);
      editor.edits++;
      return { applied: true };
    };
    client.handlers["pi/save"] = ({ uri, plain }) => {
      const name = nameOf(uri);
      const formatted = editor.format(texts[name]);
      if (!plain && formatted !== texts[name]) editor.type(name, formatted);
      const bom = this.box.read(name).startsWith("\ufeff") ? "\ufeff" : "";
      return Boolean(this.box.write(name, bom + formatted));
    };
    return editor;
  }
}
