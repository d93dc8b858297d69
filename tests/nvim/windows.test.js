// Our windows and buffers can be closed in any way, at any moment.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setUp } from "./setup.js";

const WAYS = [
  "PiTree close",
  "quit",
  "only",
  "bwipeout!",
  "bdelete!",
  "bunload!",
  "edit!",
  "edit! app.py",
  "%bwipeout!",
  "wincmd T",
  "split | wincmd p | close",
  "noautocmd close",
];

const ourWindows = (nvim) =>
  nvim.lua(`return vim.iter(vim.api.nvim_list_wins())
    :map(function(window) return vim.bo[vim.api.nvim_win_get_buf(window)].filetype:match("^pitree.*") end)
    :totable()`);

async function assertNoError(nvim, what) {
  const said = await nvim.lua("return vim.v.errmsg .. vim.fn.execute('messages')");
  assert.doesNotMatch(said + nvim.screen(), /\.lua:\d+|Invalid|E\d+:/, what);
}

test("the panel survives every way of closing each window, while an answer streams", async (t) => {
  const { model, nvim } = await setUp(t);
  const release = model.hold({ text: "Going on" });
  await nvim.go("◆");
  await nvim.do("igo<C-s><Esc>", "Going on");
  await nvim.do("imy draft<Esc>", "my draft");
  for (const [window, keys] of Object.entries({ tree: "", conversation: "<Tab>", prompt: "<C-w>b" })) {
    for (const way of WAYS) {
      await nvim.type(`${keys}:${way}<CR>`);
      if (!way.startsWith("noautocmd")) await nvim.until(async () => (await ourWindows(nvim)).length === 0, way);
      await nvim.do(":PiTree open<CR>", "Going on");
      await nvim.hasDraft("my draft");
      await nvim.at("◆   go");
      assert.deepEqual(await ourWindows(nvim), ["pitree", "pitree-conversation", "pitree-prompt"], way);
      await assertNoError(nvim, `:${way} in the ${window}`);
      await nvim.do(":PiTree close<CR>:silent only<CR>:PiTree<CR>");
      await nvim.at("◆   go");
    }
  }
  // Closed and opened again before Neovim has had a moment to itself.
  await nvim.lua("vim.cmd('wincmd b | quit | PiTree open')");
  release();
  await nvim.see("◆   pi Going on", "my draft");
  await assertNoError(nvim);
});

test("floats survive it too, and never draw into a file that took their place", async (t) => {
  const { box, nvim } = await setUp(t);
  box.write("notes.md", "mine");
  const floats = [
    [":PiTree resume<CR>", "Resume · this project"],
    [":PiTree context<CR>", "What the model sees"],
    [":PiTree export notes.md<CR>", "already exists"],
  ];
  for (const [keys, title] of floats) {
    for (const way of ["fclose!", "bwipeout!", "%bwipeout!"]) {
      await nvim.do(keys, title);
      await nvim.type(`<Cmd>${way}<CR>`);
      await nvim.until(async () => (await ourWindows(nvim)).length === 0, `${way} on ${title}`);
      await nvim.seeNo(title);
      await assertNoError(nvim, `${way} on ${title}`);
    }
  }
  await nvim.do(":PiTree context<CR>", "What the model sees");
  await nvim.do(":edit! app.py<CR>:PiTree name Renamed<CR>");
  await nvim.until(() => nvim.lua("return require('pitree').info().name == 'Renamed'"), "a new name");
  await nvim.do(":PiTree session<CR>", /Name +Renamed/);
  assert.deepEqual(await nvim.lines("app.py"), box.read("app.py").trimEnd().split("\n"));
});
