// Attempts in VS Code: starting them, their view, and taking one.
import assert from "node:assert/strict";
import { test } from "node:test";
import { threeWays } from "../support/attempts.js";
import { until } from "../support/sandbox.js";
import { setUp } from "./setup.js";

for (const engine of ["builtin", "pi"]) {
  test(`${engine}: three attempts run through an edit and a reload, and the one that passes is taken`, async (t) => {
    const settings = { "pitree.engine": engine };
    const { box, model, code, page } = await setUp(t, { prepare: (box) => box.installPi(), settings });
    const { prompts, check, release } = threeWays(model);
    const attempt = (text) => code.row(text, "Attempts");
    await code.position("A 429 now carries");
    await code.say(`/try ${prompts[0]}`);
    for (const prompt of prompts.slice(1)) {
      await code.pick("Add another prompt");
      await code.answer("Another prompt", prompt);
    }
    await code.pick("Check: none");
    await code.answer("A command that checks", check);
    await code.option("Check: grep").waitFor();
    await code.picture("vscode-try");
    await code.pick("Start 3 attempts");
    await attempt("3 Answering").waitFor();
    await code.edit("limiter.py");
    await page.keyboard.press("Control+End");
    await page.keyboard.type("# by hand");
    await page.keyboard.press("Control+s");
    await until(() => box.read("limiter.py").endsWith("# by hand"));
    await code.reload();

    await code.act("3 Answering", "Stop an Attempt", "Attempts");
    await attempt("3 stopped").waitFor();
    release();
    await Promise.all(["1 check failed", "2 passed"].map((text) => attempt(text).waitFor()));
    await code.position("A 429 now carries");
    await code.menu("2 passed", "Show an Attempt's Changes", "Attempts");
    await code.see("threading", ".multiDiffEditor");
    await code.picture("vscode-attempts");
    await code.act("2 passed", "Show a Check's Output", "Attempts");
    await code.see("threading", ".part.panel");
    await code.act("2 passed", "Take an Attempt", "Attempts");
    await attempt("2 passed · taken").waitFor();
    await code.row("limiter.py", "Pending Changes").waitFor();
    assert.match(box.read("limiter.py"), /^import threading\nimport time[^]*# by hand$/);
    await code.command("Pi: Hide the Attempts That Are Not Taken");
    await code.pane("Attempts").waitFor({ state: "hidden" });
  });
}
