// The files follow the tree: going back, diffs, taking a file, and the buffers of restored files.
import assert from "node:assert/strict";
import { test } from "node:test";
import { numbered, project, write } from "./project.js";
import { bash } from "./setup.js";

const layoutOf = (nvim) => nvim.lua("return { vim.fn.winlayout(), vim.fn.winrestcmd(), vim.fn.win_getid() }");

for (const engine of ["builtin", "pi"]) {
  test(`through ${engine}: try A, go back, try B, compare, return to A, take a file from B, undo that`, async (t) => {
    const { nvim, turn, has } = await project(t, { "app.py": "way = None\n" }, { options: { engine } });
    const wayA = { "app.py": "way = 'A'\n", "a.py": "only_in_a = 1\n", "b.py": null };
    await turn("way A", { calls: [write("app.py", wayA["app.py"]), write("a.py", wayA["a.py"])] });

    await nvim.go("▾ way A");
    await nvim.do("<CR>", "D a.py  +0 -1", "M app.py  +1 -1", "1 Conversation and files", "3 Files only");
    await nvim.picture("nvim-go-back");
    await nvim.do("1", "undo_last");
    await has({ "app.py": "way = None\n", "a.py": null });
    await nvim.at(/^way A$/, "pitree-prompt");
    await turn("way B", bash(`echo "way = 'B'" > app.py; echo 'only_in_b = 2' > b.py`));

    await nvim.go("▸ way A");
    await nvim.do(":PiTree compare<CR>", "Last answer", "D a.py", "M app.py", "A b.py");
    await nvim.do("j", "only_in_a = 1", "no such file");
    await nvim.do("j", /way = 'A'.*way = 'B'/);
    await nvim.picture("nvim-compare-code");
    await nvim.type("q");
    await nvim.at("▸ way A");

    await nvim.do("e", "Conversation and files");
    await nvim.do("1", "◆   pi Did way A");
    await has(wayA);

    await nvim.do(":PiTree compare<CR>", "D b.py");
    await nvim.do("<S-Tab>", "only_in_b = 2");
    await nvim.type("g<lt>");
    await has({ ...wayA, "b.py": "only_in_b = 2\n" });
    await nvim.see("undo_last");
    await nvim.type("u");
    await has(wayA);
  });
}

test("a turn's changes open in a tab that leaves the layout as it was, however it is closed", async (t) => {
  const { nvim, turn } = await project(t, { "app.py": "old\n" }, { columns: 80, lines: 24 });
  await turn("it", { calls: [write("app.py", "new\n"), write("z 100%{x}.txt", "one\r\ntwo")] });
  await nvim.type(":tabnew<CR>gT");
  await nvim.go("▾ it");
  const before = await layoutOf(nvim);
  for (const close of ["q", ":tabclose<CR>", "<CR>:quit<CR>"]) {
    await nvim.do("gd", "M app.py  +1 -1", "A z 100%{x}.txt  +2 -0", /old.*new/);
    await nvim.do("j", "CRLF · no final newline", /two$/m);
    await nvim.picture("nvim-changes");
    await nvim.type(close);
    await nvim.at("▾ it");
    assert.deepEqual([await layoutOf(nvim), await nvim.lua("return vim.fn.tabpagenr('$')")], [before, 2], close);
  }
});

test("buffers follow with exact bytes in one undo step, also those of files that go and come back", async (t) => {
  const before = { "dos.txt": "\uFEFFone\r\ntwo", "gone.txt": "here\n", "new.txt": null };
  const after = { "dos.txt": "uno\n", "gone.txt": null, "new.txt": "fresh\n" };
  const { box, nvim, turn, has, inBuffer } = await project(t, { "dos.txt": before["dos.txt"], "gone.txt": "here\n" });
  await turn("it", bash("echo uno > dos.txt; rm gone.txt; echo fresh > new.txt"));
  await nvim.do("<C-w>h:edit!<CR>:split gone.txt<CR>:split new.txt<CR>", "fresh");
  await nvim.go("▾ it");
  await nvim.do("<CR>", "3 Files only");
  await nvim.do("3", "▣ files it", "files elsewhere");
  await has(before);
  await nvim.picture("nvim-files-elsewhere");

  await inBuffer("dos.txt", "setlocal nofixendofline | write");
  assert.equal(box.read("dos.txt"), before["dos.txt"]);
  await inBuffer("dos.txt", "undo");
  assert.deepEqual(await nvim.lines("dos.txt"), ["uno"]);
  await inBuffer("dos.txt", "redo");

  await nvim.do(":checktime<CR>:PiTree undo_restore<CR>");
  await has(after);
  await nvim.seeNo("▣");
  await nvim.do(":checktime<CR>:echo 'modified:' len(getbufinfo(#{bufmodified: 1, buflisted: 1}))<CR>", "modified: 0");
  assert.doesNotMatch(await nvim.lua("return vim.fn.execute('messages')"), /[EW]\d+:/);
});

test("unsaved text is merged in one undo step, and a conflict asks first", async (t) => {
  const { nvim, turn, onDisk, inBuffer } = await project(t, { "app.py": numbered() });
  const shows = (text) => nvim.until(async () => `${(await nvim.lines("app.py")).join("\n")}\n` === text, text);
  await turn("it", { calls: [write("app.py", numbered({ 0: "theirs" }))] });
  await nvim.do("<C-w>hGccmine<Esc>", "mine");
  await nvim.go("▾ it");
  await nvim.do("<CR>", "3 Files only");
  await nvim.do("3", "undo_last");
  await shows(numbered({ 8: "mine" }));
  await inBuffer("app.py", "undo");
  await shows(numbered({ 0: "theirs", 8: "mine" }));
  await inBuffer("app.py", "redo | write");

  const edited = numbered({ 0: "also mine", 8: "mine" });
  await nvim.do("<C-w>hggccalso mine<Esc>", "also mine");
  await nvim.go("Did it");
  await nvim.do("<CR>", "cannot be merged");
  await nvim.do("<CR>3", "Overwrite the edits");
  await nvim.picture("nvim-conflict");
  await nvim.answer("Overwrite the edits", "<CR>q");
  await shows(edited);
  assert.equal(onDisk("app.py"), numbered({ 8: "mine" }));
  await nvim.type(":PiTree! restore<CR>");
  await nvim.answer("Overwrite the edits", "2");
  await shows(numbered({ 0: "theirs" }));
  await nvim.seeNo("▣");
  await nvim.type("u");
  await shows(edited);
  assert.equal(onDisk("app.py"), numbered({ 8: "mine" }));
});

test("the setting answers for the files, and a fork has the same offer", async (t) => {
  const { nvim, turn, has } = await project(t, { "app.py": "old\n" });
  const set = (answer) => nvim.lua("vim.g.pitree = { restore_files = ... }", answer);
  const select = async (row, ...wanted) => {
    await nvim.go(row);
    await nvim.do("e", ...wanted);
  };
  await turn("one", { calls: [write("app.py", "1\n")] });
  await turn("two", { calls: [write("app.py", "2\n")] });
  await set("never");
  await select(" one  ", "1 No summary");
  await nvim.do("1", "◆   pi Did one", "▣ files");
  await has({ "app.py": "2\n" });
  await set("always");
  await select(" one  ", "undo_last");
  await has({ "app.py": "1\n" });

  await set("ask");
  await nvim.go(" two  ");
  await nvim.do("F", "M app.py", "1 Conversation and files");
  await nvim.do("1", "Forked into a new session");
  await has({ "app.py": "2\n" });
  await nvim.type(":PiTree undo_restore<CR>");
  await has({ "app.py": "1\n" });
});

test("keys that follow going back at once arrive where it leads, and answer no question", async (t) => {
  const { nvim, turn, has } = await project(t, { "app.py": "old\n" });
  await turn("one", { calls: [write("app.py", "1\n")] });
  await turn("two", { calls: [write("app.py", "2\n")] });
  await nvim.go(" two  ");
  await nvim.do("<CR>1", "1 Conversation and files");
  await nvim.answer("Conversation and files", "2A, and more");
  await nvim.hasDraft("two, and more");
  await has({ "app.py": "2\n" });
});

test("a fork during a run leaves the files alone", async (t) => {
  const { model, nvim, turn, has } = await project(t, { "app.py": "old\n" }, { options: { restore_files: "always" } });
  await turn("one", { calls: [write("app.py", "1\n")] });
  model.hold({ text: "Going on" });
  await nvim.do("itwo<C-s><Esc>", "Going on");
  await nvim.type(":PiTree open<CR>");
  await nvim.go(" one  ");
  await nvim.do("F", "Forked into a new session");
  await has({ "app.py": "1\n" });
});

test("a kept turn is reverted and applied from its row, and a restore offers what still differs", async (t) => {
  const { box, nvim, turn, has } = await project(t, { ".gitignore": ".env\n", ".env": "KEY=1\n", a: "a\n", b: "b\n" });
  await turn("first", { calls: [write("a", "A\n")] });
  await nvim.do(":PiTree keep_all<CR>", "Kept 1 change");
  await turn("second", bash("echo B > b; rm .env"));
  await nvim.go("▸ first");
  await nvim.do("\\u", "1 Revert the Turn");
  await nvim.type("1");
  await has({ a: "a\n", b: "B\n" });
  await nvim.do("g+", "M a  +1 -1", "1 Apply the turn");
  await nvim.type("1");
  await has({ a: "A\n" });

  box.write("mine", "mine\n");
  await nvim.do("R", "1 Restore the files", "2 Take the files that still differ too", "3 Only bring back .env");
  await nvim.picture("nvim-still-differs");
  await nvim.do("2", "D mine", "1 Restore exactly");
  await nvim.type("1");
  await has({ a: "A\n", b: "b\n", mine: null, ".env": null });
  await nvim.do("R", "1 Only bring back .env");
  await nvim.type("1");
  await has({ ".env": "KEY=1\n" });
});

test("a turn's row says what it did to git, and a restore on another branch asks", async (t) => {
  const { box, model, nvim, has } = await project(t, { a: "a\n" }, { columns: 100 });
  await box.git("init -qb main", "add -A", "commit -qm start", "config user.name t", "config user.email t@example.com");
  model.reply(bash("echo A > a; git commit -qam 'Use capitals'"), "Done.");
  await nvim.do("iWrite it in capitals<C-s><Esc>", "1f +1 -1 committed", "<CR> send");
  await nvim.picture("nvim-git");
  await box.git("checkout -qb other");
  await nvim.go("committed");
  await nvim.do("<CR>", "1 Conversation and files");
  await nvim.do("3", "That was on branch main");
  await nvim.answer("2 Change Them", "2");
  await has({ a: "a\n" });
});

test("a turn's row means the whole turn, and going back during a run is refused at once", async (t) => {
  const { model, nvim, turn, has } = await project(t, { a: "start\n" });
  await turn("way A", { calls: [write("a", "from A\n")] });
  await nvim.go("▾ way A");
  await nvim.do("<CR>", "1 Conversation and files");
  await nvim.do("1", "Restored 1 file");
  await turn("way B", { calls: [write("a", "from B\n")] });
  await nvim.go(" way A  ");
  await nvim.do("c", "A⇄");
  await nvim.go(" way B  ");
  await nvim.do("c", "Did way A.", "Did way B.", "M a");
  await nvim.do("<Tab>", "from A", "from B");
  await nvim.type("q");
  await nvim.go(" way A  ");
  await nvim.do("R", "1 Restore the files");
  await nvim.type("1");
  await has({ a: "from A\n" });
  await nvim.go(" way B  ");
  await nvim.do("x", "Omit it");
  await nvim.do("1", "(omitted) way B", "(omitted) write a", "(omitted) pi Did way B.");

  model.hold({ text: "Going on" });
  await nvim.do("ion<C-s><Esc>", "Going on");
  assert.doesNotMatch(model.sent(), /way B|from B/);
  await nvim.go(" way A  ");
  await nvim.do("<CR>", "Cannot move while the session is running");
  await nvim.seeNo("Conversation and files");
});
