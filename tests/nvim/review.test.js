// Pending changes: their marks, their list, and keeping, undoing and redoing them.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { Neovim } from "../support/neovim.js";
import { numbered, project, write } from "./project.js";
import { bash } from "./setup.js";

const edit = (path, ...pairs) => ["edit", { path, edits: pairs.map(([oldText, newText]) => ({ oldText, newText })) }];

/** Waits until the current buffer marks these lines as added, and shows those as removed. */
function marks(nvim, added, removed) {
  const read = `local added, removed = {}, {}
    for _, mark in ipairs(vim.api.nvim_buf_get_extmarks(0, vim.api.nvim_create_namespace("pitree.edits"), 0, -1, { details = true })) do
      if mark[4].line_hl_group then vim.list_extend(added, vim.fn.getline(mark[2] + 1, mark[4].end_row + 1)) end
      for _, line in ipairs(mark[4].virt_lines or {}) do table.insert(removed, line[1][1]) end
    end
    return { added, removed }`;
  const wanted = JSON.stringify([added, removed]);
  return nvim.until(async () => JSON.stringify(await nvim.lua(read)) === wanted, `the marks ${wanted}`);
}

/** Trims white space and doubles single quotes. */
const formatOnSave = (nvim) =>
  nvim.call("nvim_command", `autocmd BufWritePre *.py silent! keeppatterns %s/\\s\\+$//e | silent! %s/'/"/ge`);

for (const engine of ["builtin", "pi"]) {
  test(`through ${engine}: five files are reviewed hunk by hunk, with a formatter and across a restart`, async (t) => {
    const files = { "a.py": numbered(), "b.py": "b = 1\n", "c.py": "c = 1\n", "gone.py": "gone = 1\n" };
    const options = { engine, approvals: false };
    const {
      box,
      model,
      nvim: first,
      has,
    } = await project(t, files, { options, panel: false, columns: 100, lines: 28 });
    await formatOnSave(first);
    // Pi writes to the disk, so the formatter gets nothing to do.
    const one = engine === "pi" ? 'one = "uno"' : "one = 'uno'  ";
    const calls = [
      edit("a.py", ["line 1", one], ["line 7", "seven = 7"]),
      edit("b.py", ["b = 1", "b = 2"]),
      write("new/deep/d.py", "d = 1\n"),
    ];
    model.reply({ text: "First the edits.", calls }, bash("echo 'c = 2' > c.py; rm gone.py"), "Then the shell.");
    await first.do(":PiTree continue change five<CR>", /First the edits.[^]*Then the shell./, "\\A keep");
    await marks(first, ['one = "uno"', "seven = 7"], ["line 1", "line 7"]);
    await first.do("\\l", "6 changes to review", "M a.py  +2 -2", "M c.py", "D gone.py  +0 -1", "A new/deep/d.py");
    await first.picture(`nvim-review-${engine}`);
    await first.type("qgg]h");
    await first.at("uno", "python");
    await first.type("\\u");
    await has({ "a.py": numbered({ 7: "seven = 7" }) });
    await marks(first, ["seven = 7"], ["line 7"]);

    const nvim = await first.restart("", { args: ["a.py"], options });
    await formatOnSave(nvim);
    await nvim.do(":PiTree<CR>", "5 changes to review");
    await nvim.type("<C-w>h");
    await marks(nvim, ["seven = 7"], ["line 7"]);
    await nvim.type("\\r");
    await has({ "a.py": numbered({ 1: 'one = "uno"', 7: "seven = 7" }) }, nvim);
    await nvim.do("gg]h", "Change 1 of", "\\k keep  \\u undo");
    await nvim.picture(`nvim-review-hunk-${engine}`);
    await nvim.type("\\k\\u");
    await has({ "a.py": numbered({ 1: 'one = "uno"' }) }, nvim);
    await marks(nvim, ["b = 2"], ["b = 1"]);
    await nvim.type("\\k");
    await marks(nvim, ["c = 2"], ["c = 1"]);
    await nvim.type("\\u");
    await marks(nvim, ["d = 1"], []);
    await nvim.type("\\U");
    await has({ "b.py": "b = 2\n", "c.py": "c = 1\n", "new/deep/d.py": null }, nvim);
    assert(!fs.existsSync(`${box.project}/new`));

    await nvim.do(":PiTree review<CR>", "1 change to review", "D gone.py");
    await nvim.do("j<CR>", "gone = 1", "no such file");
    await nvim.type("q");
    await nvim.at("gone.py", "pitree-review");
    await nvim.do("\\u", "Nothing to review.");
    await has({ "a.py": numbered({ 1: 'one = "uno"' }), "gone.py": "gone = 1\n" }, nvim);
    assert.doesNotMatch(await nvim.lua("return vim.fn.execute('messages')"), /[EW]\d+:/);
  });
}

test("marks follow typing, stray keys change nothing, and an undo names what it had to leave", async (t) => {
  const files = { "a.py": numbered(), "b.py": "b = 1\n" };
  const { model, nvim, has } = await project(t, files, { panel: false, columns: 70, lines: 20 });
  await nvim.lua("vim.keymap.set('n', ']h', '<Cmd>echo \"my own map\"<CR>')");
  model.reply({ calls: [edit("a.py", ["line 4", "four"]), edit("b.py", ["1", "2"])] });
  await nvim.do(":PiTree continue go<CR>", "Done.", "\\A keep");
  assert.equal(await nvim.lua("return vim.fn.maparg('<C-c>', 'n')"), "", "the stop key is Neovim's own again");
  await nvim.do("<BS><CR><Esc><Space><Tab>]h", "my own map");
  await nvim.type("ggOabove<CR>more<Esc>");
  await marks(nvim, ["four"], ["line 4"]);
  await nvim.type("uu");
  await marks(nvim, [], ["Changed on disk, under your unsaved text."]);
  await nvim.type("<C-r>");
  await marks(nvim, ["four"], ["line 4"]);
  await nvim.do("5Gccmine<Esc>", "changed since");
  await nvim.picture("nvim-review-conflict");
  await nvim.do(":PiTree undo<CR>", /pitree: [^]*a\.py/);
  await has({ "b.py": "b = 1\n" });
  assert.equal((await nvim.lines())[4], "mine");
});

test("older turns are undone from the tree or the list, also after the server was killed", async (t) => {
  const { nvim, turn, has } = await project(t, { "a.py": numbered() });
  await turn("one", { calls: [edit("a.py", ["line 0", "zero"])] });
  await turn("two", { calls: [edit("a.py", ["line 8", "eight"])] });
  await nvim.see("2 changes to review");
  process.kill(await nvim.serverPid(), "SIGKILL");
  await nvim.see("The server stopped");
  await nvim.do(":PiTree undo<CR>:PiTree undo<CR>", "1 change to review");
  await nvim.do(":PiTree review<CR>", /you one.*\n.*M a.py {2}\+1 -1/);
  await has({ "a.py": numbered({ 0: "zero" }) });
  await nvim.go("▸ one");
  await nvim.type("\\u");
  await nvim.seeNo("to review  \\l");
  await has({ "a.py": numbered() });
  await nvim.do("<C-r><C-r>", "2 changes to review");
  assert.match(await nvim.lua("return require('pitree').statusline()"), /2 changes to review/);
  await nvim.type("\\l");
  await nvim.at("you ", "pitree-review");
  await nvim.do("t", "M a.py  +2 -2");
  await nvim.do("gd", /line 0.*zero/, /line 8.*eight/);
  await nvim.type("q");
  await nvim.at("a.py", "pitree-review");
  await nvim.do("\\A", "Nothing to review.");
  await has({ "a.py": numbered({ 0: "zero", 8: "eight" }) });
});

test("an edit through a buffer gives the bytes of one on disk, and so does its undo", async (t) => {
  const texts = {
    "cr.txt": "x\rj\nkeep\ntarget\nlast\n",
    "crlf.txt": "keep\r\ntarget\r\n",
    "mixed.txt": "keep\r\ntarget\nlast\r\n",
    "bom.txt": "\uFEFFtarget\nlast\n",
    "unended.txt": "keep 🌲\ntarget",
    "unended-elsewhere.txt": "target\nlast",
  };
  const names = Object.keys(texts);
  const closed = Object.fromEntries(names.map((name) => [`closed/${name}`, texts[name]]));
  const { box, model, nvim } = await project(t, { ...texts, ...closed }, { panel: false });
  await nvim.lua("for _, name in ipairs(...) do vim.fn.bufload(name) end", names);
  await nvim.call("nvim_command", "let g:saved = [] | autocmd BufWritePost * call add(g:saved, expand('<afile>:t'))");
  const change = (name) => edit(name, ["target", "hit\nagain"]);
  model.reply({ calls: [...names, ...Object.keys(closed)].map(change) });
  await nvim.do(":PiTree continue go<CR>", "Done.", "\\A keep");
  assert.deepEqual((await nvim.lua("return vim.g.saved")).sort(), names.toSorted());
  assert.equal(box.read("cr.txt"), "x\rj\nkeep\nhit\nagain\nlast\n");
  for (const name of names) assert.equal(box.read(name), box.read(`closed/${name}`), name);
  await nvim.do("\\X", "also changed what is not on screen");
  await nvim.do("1", "redo");
  for (const name of names) assert.equal(box.read(name), texts[name], name);
});

test("an unchanged Latin-1 buffer is not unsaved", async (t) => {
  const latin1 = (text) => Buffer.from(text, "latin1");
  const { box, model, nvim } = await project(t, { "old.txt": latin1("café\none\n") }, { panel: false });
  model.reply(bash("echo two >> old.txt"));
  await nvim.do(":PiTree continue go<CR>", "Done.", "\\A keep");
  assert.match(model.sent(0), /café/);
  assert.doesNotMatch(model.sent(1), /unsaved/);
  await marks(nvim, ["two"], []);
  await nvim.do("G\\u", "redo");
  assert.deepEqual(fs.readFileSync(`${box.project}/old.txt`), latin1("café\none\n"));
  assert.deepEqual(await nvim.lines(), ["café", "one"]);
});

test("an inline answer is in sight wherever the cursor is, and a long one can be read in full", async (t) => {
  const long = (word, count) => Array.from({ length: count }, (_, at) => `${word} ${at}.\n`).join("");
  const files = { "a.py": long("code", 99), "b.py": "other\n" };
  const { model, nvim } = await project(t, files, { panel: false, columns: 50, lines: 16 });
  const release = model.hold({ text: long("Point", 40) });
  await nvim.do("G:PiTree continue explain<CR>", "Point 39.", "code 98.");
  await nvim.do(":edit b.py<CR>", "other", "Point 39.");
  release();
  await nvim.see(":PiTree dismiss");
  await nvim.do("<C-^>gg", "code 0.", "Point 39.", "↑ more  \\o read");
  await nvim.picture("nvim-inline-float");
  await nvim.do("\\o", "Point 0.");
  await nvim.do("q\\q", "code 13.");
  await nvim.seeNo("Point");
  assert.doesNotMatch(await nvim.lua("return vim.fn.execute('nmap <buffer>')"), /pitree/);
});

test("a prompt can be sent from Neovim's command line", async (t) => {
  const { box, model } = await project(t, { "a.py": "one\n" }, { panel: false });
  model.reply("From the start.");
  const nvim = await Neovim.start(box, { args: ["a.py", "-c", "PiTree continue go"] });
  await nvim.see(/one\n▎ From the start./);
});

test("a buffer follows what terminal Pi writes", async (t) => {
  const { box, model, nvim, turn, has } = await project(t, { "a.py": "old\n" }, { options: { engine: "pi" } });
  await turn("look", bash("true"));
  await nvim.type("<C-w>h:split fresh.py<CR>");
  model.reply({ calls: [write("a.py", "new\n"), write("fresh.py", "fresh\n")] }, "Wrote it.");
  assert.equal((await box.exec("pi", ["-p", "--session", (await nvim.info()).path, "write"])).code, 0);
  await nvim.see("Wrote it.");
  await has({ "a.py": "new\n", "fresh.py": "fresh\n" });
});

test("a file that is saved while a command runs is not undone with the turn", async (t) => {
  const options = { approvals: false };
  const { box, model, nvim, has } = await project(t, { "a.py": "a = 1\n" }, { options, panel: false });
  model.reply(bash("touch started; until [ -e mine.py ]; do sleep 0.05; done; sleep 0.5"));
  await nvim.type(":PiTree continue go<CR>");
  await has({ started: "" });
  await nvim.do(":split mine.py<CR>imine<Esc>:write<CR>", "Done.");
  await nvim.type(":PiTree undo<CR>");
  await has({ started: null });
  assert.equal(box.read("mine.py"), "mine\n");
});

test("an inline answer goes with its last change, however that is kept", async (t) => {
  const { model, nvim } = await project(t, { "a.py": numbered() }, { panel: false });
  model.reply({ calls: [edit("a.py", ["line 0", "zero"])] }, "It is renamed.");
  await nvim.do(":PiTree continue rename<CR>", "It is renamed.", "keep");
  await nvim.type(":PiTree keep_file<CR>");
  await nvim.seeNo("It is renamed.");
});

test("an inline answer stays with its own turn when the run is steered", async (t) => {
  const { model, nvim, has } = await project(t, { "a.py": numbered() }, { panel: false });
  model.reply({ calls: [edit("a.py", ["line 0", "zero"])] });
  const release = model.hold({ text: "It is renamed." });
  model.reply("For the panel.");
  await nvim.do(":PiTree continue rename<CR>", "It is renamed.");
  await nvim.do(":PiTree<CR>", "Conversation");
  await nvim.do("isomething else<C-s><Esc>", "1 queued");
  release();
  await nvim.see("◆   pi For the panel.");
  await nvim.do(":PiTree close<CR>", "It is renamed.", "undo");
  await nvim.seeNo("For the panel.");
  await nvim.type("\\X");
  await has({ "a.py": numbered() });
});
