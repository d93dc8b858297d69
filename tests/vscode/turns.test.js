// The turn view and blame in VS Code, and a selection that holds.
import assert from "node:assert/strict";
import fs from "node:fs";
import test from "node:test";
import { until } from "../support/sandbox.js";
import { line, Story, user } from "../support/stories.js";
import { setUp } from "./setup.js";

const selected = (code, text) =>
  code.pane("Tree").locator("[role=treeitem][aria-selected=true]", { hasText: text }).waitFor();

test("the tree starts by turns, and blame leads from a line to its turn", async (t) => {
  const { code, page } = await setUp(t);
  await code.position("A 429");
  await code.row(/\w{3} \d+ \w{3} 20\d\d/).waitFor();
  assert.equal(await code.row("write limiter.py").count(), 0);
  await code.row("+18 −0 Use a token").click();
  await code.chat.getByText("Changed 1 file").waitFor();
  await code.chat.getByText("The bucket is in").waitFor();
  await code.picture("vscode-turns");
  await page.keyboard.press("Alt+t");
  await code.row("write limiter.py").waitFor();
  await selected(code, "Use a token");

  await code.say("/new");
  await code.edit("limiter.py");
  await code.command("Pi: Show or Hide the Prompt of Each Line");
  const annotations = () =>
    page
      .locator(".view-line span span")
      .evaluateAll((all) => all.map((it) => globalThis.getComputedStyle(it, "::before").content).join());
  await until(async () => /20\d\d-\d\d-\d\d Use a token/.test(await annotations()));
  await page.keyboard.type("import something_of_mine\n");
  await until(async () => (await annotations()).includes("unknown"));
  await code.picture("vscode-blame");
  const blame = async (action) => {
    await code.edit("limiter.py");
    for (const key of ["Control+Home", "ArrowDown"]) await page.keyboard.press(key);
    await code.command("Pi: Which Prompt Wrote This?");
    await code.option("Use a token bucket instead").waitFor();
    await code.pick(action);
  };
  await blame("See its diff");
  await page.locator(".tab.active", { hasText: "Use a token" }).waitFor();
  await blame("Read the turn");
  await code.see(/bucket.is.in/, ".part.editor");
  assert.equal(await code.row("Use a token").count(), 0);
  await blame("Continue from it");
  await code.option("No summary").waitFor();
  await page.keyboard.press("Escape");
  await code.input.waitFor({ state: "hidden" });
  await code.drawn();
  assert.equal(await code.row("Use a token").count(), 0);
  await blame("Continue from it");
  await code.pick("No summary");
  await code.position("The bucket is in");
});

test("the selection holds when a group forms or the branch changes, and a hit leaves the filter alone", async (t) => {
  let file;
  const prepare = (box) => {
    const story = new Story(box.project)
      .talk("Look")
      .tool("bash", { command: "cat" }, `${"hay\n".repeat(200)}a Needle`);
    for (let at = 1; at < 299; at++) story.talk(`Prompt ${at}.`);
    file = box.save(story);
    box.settings({ treeFilterMode: "no-tools" });
  };
  const { code, page } = await setUp(t, { example: false, prepare });
  await code.row("Prompt 298.").click();
  await page.keyboard.press("Home");
  await code.row("Prompt 2.").click();
  await code.chat.locator(".previewed", { hasText: "Prompt 2." }).waitFor();
  fs.appendFileSync(file, line("next", "e301", { message: user("One more") }));
  await code.row("1–200").waitFor();
  await selected(code, "Prompt 2.");
  fs.appendFileSync(file, line("aside", "e3", { message: user("Another way") }));
  await code
    .pane("Tree")
    .getByRole("treeitem", { name: /Prompt 2\., other branch/ })
    .waitFor();
  await selected(code, "Prompt 2.");

  await code.command("Pi: Search All Sessions");
  await code.input.fill("needle");
  await code.pick("Needle");
  await selected(code, "bash cat");
  await code.pane("Tree").locator(".description", { hasText: "no-tools" }).waitFor();
  await code.command("Pi: Search the Tree");
  await code.input.fill("needle");
  await code
    .pane("Tree")
    .getByRole("treeitem", { name: /bash cat, above the position/ })
    .click();
  await until(() =>
    code.prompt.evaluate(() => [...globalThis.CSS.highlights.get("match")].join() === "Needle").catch(() => false),
  );
});
