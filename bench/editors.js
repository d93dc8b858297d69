// What a user waits for on 45,000 entries: from a key or a click to the screen.
import fs from "node:fs";
import { openPage } from "../tests/support/browser.js";
import { Neovim } from "../tests/support/neovim.js";
import { sleep } from "../tests/support/sandbox.js";
import { line, user, writeLarge } from "../tests/support/stories.js";
import { VSCode } from "../tests/support/vscode.js";
import { ms, row, spread, table, timed } from "./measure.js";

async function neovim(box, append) {
  const nvim = await Neovim.start(box, { options: { view: "turns" } });
  const until = (act, wanted) =>
    new Promise((resolve) => {
      nvim.onFlush = () => wanted.test(nvim.screen()) && resolve();
      act();
    });
  const press = (keys, wanted) => until(() => nvim.type(keys), wanted);
  row("Neovim: `:PiTree` to the position, with starting the server", ms(await timed(() => press(":PiTree<CR>", /◆/))));
  const total = Number(/\d+\/(\d+)/.exec(nvim.screen())[1]);
  row("Neovim: a line up", await spread(300, (at) => press("k", new RegExp(` ${total - at - 1}/`))));
  const far = (at) => 1 + (((at + 1) * 7919) % total);
  row(
    "Neovim: a jump to rows that are not loaded",
    await spread(50, (at) => press(`${far(at)}G`, new RegExp(` ${far(at)}/.*\n.*[●○]`))),
  );
  await press("gp", /◆/);
  row(
    "Neovim: an outside append",
    await spread(20, (at) => until(() => append(`nvim ${at}.`), new RegExp(`◆ +nvim ${at}\\.`))),
  );
  nvim.child.kill();
}

async function exported(box) {
  row("Export: writing the HTML", ms(await timed(() => box.run("export", "page.html"))));
  const page = await openPage(box);
  const shown = async () => {
    await page.goto(`file://${box.project}/page.html`, { waitUntil: "commit" });
    await page.locator("main article").last().waitFor();
  };
  row("Export: its first screen in Chromium", ms(await timed(shown)));
  await page.context().browser().close();
}

async function vscode(box, file, append) {
  const code = await VSCode.start(box, { settings: { "pitree.view": "turns" } });
  // Playwright's own waits poll too slowly for this.
  const shows = (text) =>
    code.page.waitForFunction(
      (text) =>
        [...globalThis.document.querySelectorAll("[role=treeitem]")].some((it) => it.textContent.includes(text)),
      text,
    );
  // It starts on the session in use, which is the large one.
  await shows("Last.");
  await code.say("/new");
  await sleep(3000);
  await code.prompt.fill(`/resume ${file}`);
  row(
    "VS Code: resume to the position",
    ms(await timed(() => Promise.all([code.prompt.press("Enter"), shows("Last.")]))),
  );
  const times = [];
  for (let at = 0; at < 10; at++) times.push(await sleep(700).then(() => timed(() => shows(append(`code ${at}.`)))));
  times.sort((a, b) => a - b);
  row("VS Code: an outside append", `${ms(times[4])}, slowest ${ms(times[9])}`);
  await code.row("code 9.").click();
  await code.page.keyboard.press("Home");
  await shows("1–200");
  row(
    "VS Code: opening a group of 200",
    ms(await timed(() => Promise.all([code.page.keyboard.press("ArrowRight"), shows("Turn 0:")]))),
  );
  const frame = () => code.page.evaluate(() => new Promise(globalThis.requestAnimationFrame));
  row(
    "VS Code: a page down, to the next frame",
    await spread(25, () => code.page.keyboard.press("PageDown").then(frame)),
  );
}

export async function editors(box) {
  await box.model();
  let { file, leaf } = writeLarge(`${box.mkdir(box.folder)}/large.jsonl`, box.project, 45_000);
  const append = (text) => {
    const parent = leaf;
    fs.appendFileSync(file, line((leaf = text.replace(/\W/g, "")), parent, { message: user(text) }));
    return text;
  };
  table("On 45,000 entries", "Time (median and slowest, if repeated)");
  await neovim(box, append);
  await exported(box);
  append("Last.");
  await vscode(box, file, append);
}
