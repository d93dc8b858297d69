// The pickers, inline continue, and the views of context, comparison and export.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { startGists } from "../support/gists.js";
import { Neovim } from "../support/neovim.js";
import { repo, until } from "../support/sandbox.js";
import { Story, text } from "../support/stories.js";
import { setUp } from "./setup.js";

const byEntries = { options: { view: "entries" } };

test("the resume picker searches, previews, sorts, renames and deletes", async (t) => {
  let plain;
  const prepare = (box) => {
    plain = box.save(new Story(box.project).talk("About parsers", "Use a Pratt parser"));
    box.save(new Story(box.project, { parentSession: plain }).talk("A fork of it"));
    box.save(new Story(`${box.dir}/far`).talk("Far away"));
  };
  const { nvim } = await setUp(t, { prepare });
  await nvim.do(":PiTree resume<CR>", "this project · threaded · 3", /About parsers.*\n.*└ A fork of it/);
  await nvim.picture("nvim-resume");
  await nvim.do("<Tab><Tab>", "all projects", "Far away");
  await nvim.do("<C-n>", "named · 1 ");
  await nvim.do("<C-n><C-s><C-p>", "recent · 4", ".jsonl");
  await nvim.do("<C-p>re:(", "pattern");
  await nvim.do("<C-u>pratt", "recent · 1 ", "Use a Pratt parser");
  await nvim.do("<C-r>", "Name:");
  await nvim.do("Parsing<CR>", /Parsing +2 /);
  await nvim.do("<C-d>", "Move “Parsing” to the trash?");
  await nvim.do("<CR>", "Nothing found.");
  assert(!fs.existsSync(plain));
  await nvim.do("<C-u>fork<CR>", "◆   A fork of it");
});

test("search jumps to an entry on another branch of another session", async (t) => {
  const prepare = (box) => box.save(new Story(box.project).talk("start", "a needle here").at("e1").talk("other way"));
  const { nvim } = await setUp(t, { prepare });
  await nvim.do(":PiTree search needle<CR>", "pi a needle here");
  await nvim.type("<CR>");
  await nvim.at("○   pi a needle here");
});

const edit = {
  calls: [
    [
      "edit",
      {
        path: "a.py",
        edits: [
          { oldText: "two", newText: "deux\nzwei" },
          { oldText: "🌲", newText: "木" },
        ],
      },
    ],
  ],
};

for (const engine of ["builtin", "pi"]) {
  test(`inline continue through ${engine}: answer at the spot, edits to undo or keep with the user's keys`, async (t) => {
    const disk = "één\r\ntwo\r\nthree\r\n🌲\r\n";
    const prepare = (box) => [box.installPi(), box.write("a.py", disk)];
    const { box, model, nvim } = await setUp(t, {
      prepare,
      args: ["a.py"],
      options: { engine, keys: { inline: { keep: "<CR>", undo: "<BS>" } } },
      columns: 90,
      lines: 20,
    });
    await nvim.lua(
      "vim.diagnostic.set(vim.api.nvim_create_namespace('t'), 0, { { lnum = 1, col = 0, message = 'Too plain' } })",
    );
    await nvim.type(":nnoremap <lt>buffer> <lt>BS> :echo 'my own map'<lt>CR><CR>");
    model.reply(edit);
    const release = model.hold({ text: "Translated both." });
    await nvim.do("jVj:PiTree continue translate<CR>", /▎ Translated both.\n *▎ Answering/);
    assert.match(model.sent(0), /translate.*a.py:2-3.*Too plain/);
    release();
    await nvim.see(/two\n.*deux.*\n.*zwei/, "<CR> keep  <BS> undo");
    await nvim.picture(`nvim-inline-${engine}`);
    assert.equal(box.read("a.py"), "één\r\ndeux\r\nzwei\r\nthree\r\n木\r\n");
    await nvim.type("<BS>");
    await nvim.seeNo("keep");
    assert.deepEqual([await nvim.lines(), box.read("a.py")], [["één", "two", "three", "🌲"], disk]);
    await nvim.do("<BS>", "my own map");

    model.reply(edit, "Again.");
    await nvim.do(":PiTree continue<CR>", "Ask Pi:");
    await nvim.do("once more<CR>", "Again.", "<CR> keep");
    await nvim.type("<CR>");
    await nvim.seeNo(/Again.|two/);
    await nvim.type("u");
    assert.deepEqual(await nvim.lines(), ["één", "two", "three", "🌲"]);

    model.hold({ text: "Slowly" });
    await nvim.do(":write<CR>:PiTree continue wait<CR>", "Slowly");
    await nvim.do("<C-c>", "dismiss");
    await nvim.do(":PiTree<CR>", "▾ ■ wait", "◆   pi ■ ");
    assert.equal(/via Pi/.test(nvim.screen()), engine === "pi");
  });
}

for (const engine of ["builtin", "pi"]) {
  test(`inline continue through ${engine} starts a session, sees unsaved text, and does not interrupt typing`, async (t) => {
    const { box, model, nvim } = await setUp(t, {
      example: false,
      args: ["new.py"],
      options: { engine },
      prepare: (box) => box.installPi(),
    });
    model.reply({ calls: [["read", { path: "new.py" }]] });
    const release = model.hold({
      calls: [
        ["edit", { path: "new.py", oldText: "first", newText: "1st" }],
        ["bash", { command: "true" }],
      ],
    });
    await nvim.do("ifirst<Esc>:PiTree continue look<CR>osecond", "second");
    await until(() => model.requests.length === 2);
    release();
    await nvim.see(/▎ Run this command\? *\n *▎ true *\n *▎ Waiting for you {2}:PiTree answer/);
    await nvim.do(" line<Esc>", "second line");
    await nvim.do(":PiTree answer<CR>", "3 No");
    await nvim.type("3");
    await nvim.see("Done.");
    assert.deepEqual([await nvim.lines(), fs.existsSync(`${box.project}/new.py`)], [["1st", "second line"], false]);
  });
}

test("writing to an empty buffer, and undoing it, leaves no blank line", async (t) => {
  const { box, model, nvim } = await setUp(t, { prepare: (box) => box.write("empty.py", ""), args: ["empty.py"] });
  model.reply({ calls: [["write", { path: "empty.py", content: "one\ntwo\n" }]] });
  await nvim.do(":PiTree continue fill it<CR>", "Done.", "keep");
  assert.equal(box.read("empty.py"), "one\ntwo\n");
  await nvim.type(":PiTree undo<CR>");
  await nvim.seeNo("keep");
  assert.equal(box.read("empty.py"), "");
});

test("undoing a write to a new buffer removes the file that it made", async (t) => {
  const { box, model, nvim } = await setUp(t, { args: ["new.py"] });
  model.reply({ calls: [["write", { path: "new.py", content: "one\n" }]] });
  await nvim.do(":PiTree continue fill it<CR>", "Done.", "keep");
  assert.equal(box.read("new.py"), "one\n");
  await nvim.type(":PiTree undo<CR>");
  await until(() => !fs.existsSync(`${box.project}/new.py`));
});

test("the context view omits, replaces and restores, and the tree shows it", async (t) => {
  const { box, nvim } = await setUp(t);
  await nvim.do(":PiTree context<CR>", "What the model sees", /of 128k.* █+░+/, "prompt and tools");
  await nvim.do("Gx", "(omitted) pi");
  await nvim.do("r", "What the model sees instead");
  await nvim.do("ggcGShorter<Esc>:w<CR>", "(replaced) pi Shorter");
  await nvim.picture("nvim-context");
  assert.deepEqual((await box.json("context")).messages.at(-1).content, [text("Shorter")]);
  await nvim.type("<CR>");
  await nvim.at("(replaced)");
  await nvim.see("≈ ");
  await nvim.type("X");
  await nvim.seeNo("replaced");
});

test("two branches open in a diff", async (t) => {
  const { nvim } = await setUp(t, byEntries);
  await nvim.do(":PiTree compare<CR>", "[dead end] Try the fixed window");
  await nvim.do("dead<CR>", "Compare it with");
  await nvim.do("Reject", /› +Reject/);
  await nvim.do("<CR>", /dead end.*works/, "Files changed", "Last answer");
  await nvim.type("<CR>");
  await nvim.until(() => nvim.lua("return vim.wo.diff"), "a diff window");
  await nvim.picture("nvim-compare");
  await nvim.type("q");
  await nvim.go("[dead end]");
  await nvim.do("c", "A⇄");
  await nvim.go("Use a token bucket");
  await nvim.do("c", /dead end.*Use a token bucket/);
});

test("export asks before it replaces, and share asks before it uploads", async (t) => {
  const { box } = await setUp(t);
  const gists = await startGists(box);
  const nvim = await Neovim.start(box, { options: { github_api_url: gists.url } });
  box.write("out.md", "mine");
  await nvim.do(":PiTree export out.md<CR>", "already exists");
  assert.equal(box.read("out.md"), "mine");
  await nvim.answer("already exists", "<CR>");
  await nvim.see("Exported to");
  assert.match(box.read("out.md"), /^# Rate limiting\n[^]*Use a token bucket instead/);
  await nvim.type(":PiTree share<CR>");
  await nvim.answer("Anyone with the", "<CR>");
  assert.equal(gists.requests.length, 0);
  await nvim.type(":PiTree share<CR>");
  await nvim.answer("Anyone with the", "2");
  await nvim.see("the link is yanked");
  assert.equal(gists.requests.length, 1);
});

test("the health check finds the server, and another plugin's :PiTree", async (t) => {
  const { box, nvim } = await setUp(t);
  await nvim.do(":checkhealth pitree<CR>", /OK pitree \d/, "Prompts can run", "is this plugin's");
  box.write(`${box.dir}/rival/plugin/pi.lua`, 'vim.api.nvim_create_user_command("PiTree", "", {})');
  const both = await Neovim.start(box, { args: ["--cmd", `set rtp+=${box.dir}/rival`] });
  await both.do(":checkhealth pitree<CR>", "pi.lua also defines :PiTree");
  box.installPi();
  box.remove(`${box.agent}/models.json`);
  await nvim.do(":checkhealth pitree<CR>", "a prompt cannot run", "No model is set");
});

test("vim.pack installs the plugin from the repository's root, with its help", async (t) => {
  const { box } = await setUp(t);
  const origin = `${box.dir}/pitree`;
  for (const folder of ["plugin", "editors/nvim"])
    fs.cpSync(`${repo}${folder}`, `${origin}/${folder}`, { recursive: true });
  const commit = "git init -q && git add . && git -c user.name=test -c user.email=test@localhost commit -qm Plugin";
  assert.equal((await box.exec("sh", ["-c", commit], { cwd: origin })).code, 0);
  const init = box.write(
    "init.lua",
    `vim.opt.packpath:append(vim.fn.stdpath("data") .. "/site")
    vim.pack.add({ "file://${origin}" }, { confirm = false })`,
  );
  const nvim = await Neovim.start(box, { plugin: box.home, args: ["-u", init, "--cmd", "set cmdheight=8"] });
  await nvim.do(":PiTree<CR>", "Rate limiting");
  await nvim.do(":PiTree close<CR>:help :PiTree-compare<CR>", "Open two branches in a diff");
  const tags = `${origin}/editors/nvim/doc/tags`;
  await nvim.lua("vim.cmd.helptags(vim.fs.dirname(...))", tags);
  assert.equal(box.read(tags), box.read(`${repo}editors/nvim/doc/tags`), "run :helptags editors/nvim/doc");
});

test("the help file has every key and subcommand, and each subcommand has a map", async (t) => {
  const { nvim } = await setUp(t);
  const help = fs.readFileSync(`${repo}editors/nvim/doc/pitree.txt`, "utf8").replace(/ +/g, " ");
  const views = await nvim.lua("return require('pitree.actions').views");
  const keys = Object.values(views).flatMap((view) =>
    view.map(([name, keys, text]) => `${keys.replace(/[ix]:/g, "")} ${name} ${text}`),
  );
  const commands = (await nvim.lua("return vim.fn.getcompletion('PiTree ', 'cmdline')")).map(
    (name) => `*:PiTree-${name}*`,
  );
  assert.deepEqual(
    [...keys, ...commands].filter((it) => !help.includes(it)),
    [],
  );
  const unmapped = `return vim.tbl_filter(function(name) return vim.fn.maparg("<Plug>(pitree-" .. name .. ")") == "" end,
    vim.fn.getcompletion("PiTree ", "cmdline"))`;
  assert.deepEqual(await nvim.lua(unmapped), []);
});

test("the list of secrets lets one keep a value and add one, which stays out of the history", async (t) => {
  const { box, nvim } = await setUp(t, {
    example: false,
    prepare: (box) =>
      void box.save(new Story(box.project).talk("Ask Blue Heron").tool("read", { path: ".env" }, "A_PASS=amber_coast")),
  });
  await nvim.do(":PiTree secrets<CR>", "leaves out 1 value", "A_PASS=am••••  in .env");
  await nvim.picture("nvim-secrets");
  await nvim.answer("leaves out 1 value", "3");
  await nvim.see("A value to redact");
  await nvim.type("Blue Heron<CR>");
  await nvim.answer("leaves out 2 values", "2");
  await nvim.see("Keep which value");
  await nvim.do("2", "(KEPT)");
  assert.equal(await nvim.lua("return vim.fn.histget('input')"), "");
  assert.deepEqual((await box.run("export", "-", "--format", "md")).stdout.match(/Heron|amber_coast/g), [
    "amber_coast",
  ]);
});
