// Keeping sessions in order.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { withWorktree } from "../support/repository.js";
import { until } from "../support/sandbox.js";
import { line, messagesOf, six, Story } from "../support/stories.js";
import { errors } from "./project.js";
import { setUp } from "./setup.js";

test("the Sessions view follows other programs, and pins, archives and deletes several at once", async (t) => {
  const names = ["alpha", "beta", "gamma", "delta"];
  let files, there;
  const prepare = async (box) => {
    files = names.map((name) => box.save(new Story(box.project).talk(`${name} task`, ...Array(55).fill("needle"))));
    there = box.save(six(await withWorktree(box)));
  };
  const { box, code, page } = await setUp(t, { prepare, example: false, viewport: { width: 1280, height: 1200 } });
  const row = (text) => code.row(text, "Sessions");
  await code.pane("Sessions").locator(".pane-header").click();
  await row("alpha task").waitFor();
  fs.appendFileSync(files[0], line("named", "e56", { type: "session_info", name: "Alpha, renamed" }));
  await row("Alpha, renamed").waitFor();
  box.save(new Story(box.project, { parentSession: files[1] }).talk("first fork"));
  await row("first fork").waitFor();

  await code.menu("Alpha, renamed", "Pin Session", "Sessions");
  await until(async () => /Alpha/.test(await code.pane("Sessions").getByRole("treeitem").first().innerText()));
  await row("beta task").click({ modifiers: ["Control"] });
  await row("gamma task").click({ modifiers: ["Control"] });
  await code.menu("gamma task", "Archive Session", "Sessions");
  await row("Archive (2)").waitFor();
  await code.picture("vscode-order");
  assert.deepEqual(
    (await box.json("list", "--archived")).sessions.map((it) => it.title),
    ["gamma task", "beta task"],
  );

  // The title's button is given the focused row.
  await row("delta task").click();
  await code.pane("Sessions").getByRole("button", { name: "Resume a Session" }).click();
  await code.option("first fork").waitFor();
  await code.input.press("Escape");

  await code.command("Pi: Search All Sessions");
  await code.input.fill("needle");
  await code.see("the first 200");
  await code.input.press("ArrowUp");
  await code.option("There are more").waitFor();
  await code.input.press("Enter");
  await code.see("this project · 220");
  await code.input.press("Escape");

  await code.command("Pi: Archive or Delete Several");
  await code.pick("delta task");
  await code.pick("first fork");
  await code.button("OK");
  await code.pick("Move to the trash");
  await code.button("Move to Trash");
  await row("delta task").waitFor({ state: "hidden" });
  assert.equal((await box.json("list")).total, 1);

  await code.command("Pi: Resume a Session");
  await code.button("This project, its repository or all");
  await code.pick("login · fix/login");
  await code.position("six");
  await code.say("seven");
  await page.locator(".notification-toast").getByRole("button", { name: "Continue There" }).click();
  await code.position("Done.");
  assert.deepEqual([messagesOf(there, "user").length, await errors(page)], [4, []]);
  assert.equal(await page.getByText("while open").count(), 0);
});

test("a branch is hidden, shown and left out of a copy; a compaction keeps from a turn; the model names it", async (t) => {
  const { box, model, code } = await setUp(t);
  await code.menu("Try the fixed window", "Hide This Branch");
  await code.row("Try the fixed window").waitFor({ state: "hidden" });
  await code.command("Pi: Show or Leave Out Hidden Branches");
  await code.row(/\(hidden\).*Try the fixed/).waitFor();
  await code.command("Pi: Copy the Session Without Hidden Branches");
  await code.see("This is a copy without");
  // Until VS Code redraws the tree, its rows are the original's.
  await code.row("Try the fixed window").waitFor({ state: "hidden" });
  assert.doesNotMatch(box.read((await box.json("info")).path), /Try the fixed window/);

  await code.menu("Tell clients when", "Compact All Before This Turn");
  await code.see(/All from “Tell clients when to retry” on stays/);
  await code.input.fill("keep the numbers");
  await code.picture("vscode-compact");
  await code.button("Let another model write the summary…");
  await code.pick("mock/other");
  await code.see("Compact with mock/other");
  await code.input.press("Enter");
  await code.see("Compacted from");
  assert.equal(model.requests[0].body.model, "other");
  assert.match(model.sent(), /keep the numbers/);
  model.reply("Its new name");
  await code.say("/autoname");
  await code.see(/Its new name · small/, ".statusbar");
});
