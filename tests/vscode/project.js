// VS Code on a small project, with ways to make turns and to wait for its files and editors.
import fs from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { until } from "../support/sandbox.js";
import { setUp } from "./setup.js";

export const write = (path, content) => ["write", { path, content }];
export const edit = (path, ...pairs) => [
  "edit",
  { path, edits: pairs.map(([oldText, newText]) => ({ oldText, newText })) },
];
export const bash = (command) => ["bash", { command }];

/** VS Code on a project of these files, with no session yet. */
export async function project(t, files, settings, viewport) {
  const prepare = (box) => {
    if (settings["pitree.engine"] === "pi") box.installPi();
    for (const [name, content] of Object.entries(files)) box.write(name, content);
  };
  const made = await setUp(t, {
    prepare,
    example: false,
    viewport,
    settings: { "pitree.approvals": false, ...settings },
  });
  const { box, model, code, page } = made;
  const onDisk = (name) => (fs.existsSync(`${box.project}/${name}`) ? box.read(name) : null);
  const becomes = (look, wanted) =>
    until(
      async () => isDeepStrictEqual(await look(), wanted),
      async () => `${JSON.stringify(await look())} is not ${JSON.stringify(wanted)}`,
    );
  const lines = () =>
    page.locator(".editor-instance .view-line").evaluateAll((all) => {
      all.sort((a, b) => a.offsetTop - b.offsetTop);
      return all.map((line) => line.textContent.replaceAll("\u00a0", " ")).join("\n");
    });
  return {
    ...made,
    becomes,
    async turn(prompt, ...calls) {
      if (calls.length) model.reply({ calls });
      model.reply(`Did ${prompt}.`);
      await code.say(prompt);
      await code.position(`Did ${prompt}.`);
      await code.chat.locator("#running").waitFor({ state: "hidden" });
    },
    /** Waits until the disk has these files. `null` is no file. */
    has: (wanted) => becomes(() => Object.fromEntries(Object.keys(wanted).map((it) => [it, onDisk(it)])), wanted),
    /** Waits until the editor shows this text. */
    shows: (text) => becomes(lines, text),
    /** Waits until these are the tabs with unsaved text. */
    unsaved: (...names) => becomes(() => page.locator(".tab.dirty .label-name").allInnerTexts(), names),
    diffOf: (name) => page.locator(".multiDiffEntry:visible", { has: page.locator(".header", { hasText: name }) }),
  };
}

export const errors = (page) => page.locator(".notification-list-item:has(.codicon-error)").allInnerTexts();
