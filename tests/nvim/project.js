// A project of a few files, with turns that change them.
import fs from "node:fs";
import { setUp } from "./setup.js";

export const write = (path, content) => ["write", { path, content }];
export const numbered = (changes = {}) =>
  Array.from({ length: 9 }, (_, at) => `${changes[at] ?? `line ${at}`}\n`).join("");

/** Neovim on the first of `files`, with no session yet. */
export async function project(t, files, { options, panel = true, ...settings } = {}) {
  const prepare = (box) => {
    if (options?.engine === "pi") box.installPi();
    for (const [name, content] of Object.entries(files)) box.write(name, content);
  };
  const args = Object.keys(files);
  const made = await setUp(t, {
    prepare,
    example: false,
    args,
    options: { approvals: false, ...options },
    ...settings,
  });
  const { box, model, nvim } = made;
  if (panel) await nvim.do(":PiTree<CR>", "Nothing here yet");
  const onDisk = (name) => (fs.existsSync(`${box.project}/${name}`) ? box.read(name) : null);
  return {
    ...made,
    onDisk,
    /** Runs a prompt, in place of any draft, whose one step is `step`. */
    async turn(prompt, step) {
      model.reply(step, `Did ${prompt}.`);
      await nvim.type(":PiTree open<CR>");
      await nvim.at(/./);
      await nvim.do(`i<C-u>${prompt}<C-s><Esc>`, `◆   pi Did ${prompt}.`, "<CR> send");
    },
    /** Waits until the disk has these files, and then their buffers. `null` is no file. */
    async has(wanted, nvim = made.nvim) {
      for (const [name, text] of Object.entries(wanted)) {
        await nvim.until(() => onDisk(name) === text, `${name} to be ${JSON.stringify(text)}`);
        if (!(await nvim.lua("return vim.fn.bufloaded(...) == 1", name))) continue;
        const lines = (text ?? "").replace(/^\uFEFF|\r|\n$/g, "");
        await nvim.until(async () => (await nvim.lines(name)).join("\n") === lines, `the buffer of ${name}`);
      }
    },
    /** Runs an Ex command in a file's buffer. */
    inBuffer: (name, command) =>
      nvim.lua(
        `local name, command = ...
        vim.api.nvim_buf_call(vim.fn.bufnr(name), function() vim.cmd(command) end)`,
        name,
        command,
      ),
  };
}
