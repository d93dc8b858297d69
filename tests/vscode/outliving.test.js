// Runs through a reload of the window, and commands in the background.
import assert from "node:assert/strict";
import { test } from "node:test";
import { heldCommand } from "../support/commands.js";
import { isAlive, until } from "../support/sandbox.js";
import { setUp } from "./setup.js";

for (const engine of ["builtin", "pi"]) {
  test(`${engine}: a reload during a question and one during a command lose nothing`, async (t) => {
    const settings = { "pitree.engine": engine };
    const { box, model, code } = await setUp(t, { prepare: (box) => box.installPi(), settings });
    const command = heldCommand(box, "touch made");
    model.reply({ text: "Let me see.", ...command.reply }, "Finished.", "The next one.");
    await code.position("A 429 now carries");
    await code.say("go");
    await code.question.getByText("Run this command?").waitFor();
    await code.prompt.fill("afterwards");
    await code.prompt.press("Alt+Enter");
    await code.chat.getByText("1 queued").waitFor();
    await code.prompt.pressSequentially("half a thought");
    await code.reload();

    await code.promptIs("half a thought");
    await code.question.getByRole("button", { name: "Allow once", disabled: false }).click();
    await command.started();
    await code.reload({ sudden: false });

    await code.chat.locator("#live pre", { hasText: "started" }).waitFor();
    await code.chat.getByText("1 queued").waitFor();
    await code.picture("vscode-outlived");
    command.release();
    await code.position("The next one.");
    await code.chat.getByText("1 file changed").waitFor();
    await code.promptIs("half a thought");
    const servers = async () => (await box.exec("pgrep", ["-f", `${box.dir}/extensions/.*/bin/pitree`])).stdout;
    await until(async () => (await servers()).trim().split("\n").length === 1);
  });
}

test("a command that holds a steering message up becomes a job, and a session of terminal Pi is offered", async (t) => {
  const settings = { "pitree.engine": "builtin", "pitree.approvals": false };
  const { box, model, code } = await setUp(t, { prepare: (box) => box.installPi(), settings });
  const command = heldCommand(box);
  model.reply(command.reply, "Steered.");
  await code.position("A 429 now carries");
  await code.say("serve");
  const pid = await command.started();
  await code.say("and now");
  await code.chat.getByText("Your message waits for this command.").waitFor();
  await code.picture("vscode-held-up");
  await code.prompt.press("Control+b");
  await code.position("Steered.");
  await code.see("1 job", ".statusbar");
  await code.picture("vscode-job");
  await code.chat.getByRole("button", { name: "Jobs" }).click();
  await code.pick("Read: ");
  await code.see("started", ".part.panel");
  assert(isAlive(pid));
  await code.command("Pi: Read or Stop a Job");
  await code.pick("Stop: ");
  await until(() => !isAlive(pid));

  await box.exec("pi", ["-p", "from the terminal"]);
  await code.see("A session has begun outside this editor");
  await code.button("Show");
  await code.see("from the terminal · small", ".statusbar");
});
