// Real VS Code (code-server) with the packaged extension, driven through Chromium.
import assert from "node:assert/strict";
import path from "node:path";
import { openPage, picture } from "./browser.js";
import { repo, sleep, until } from "./sandbox.js";

const QUIET = {
  "workbench.startupEditor": "none",
  "workbench.colorTheme": "Default Dark Modern",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.tips.enabled": false,
  "workbench.reduceMotion": "on",
  "chat.disableAIFeatures": true,
  "editor.minimap.enabled": false,
  "files.autoSave": "off",
  "git.enabled": false,
  "remote.autoForwardPorts": false,
  "workbench.tree.enableStickyScroll": false,
  "security.workspace.trust.startupPrompt": "never",
};

export class VSCode {
  /** `open` is the query that names a folder or workspace. */
  static async start(
    box,
    { settings, trust = true, open = `folder=${box.project}`, viewport = { width: 1280, height: 900 } } = {},
  ) {
    const home = `${repo}.tools/code-server`;
    const [data, extensions] = ["data", "extensions"].map((name) => box.mkdir(`${box.dir}/${name}`));
    const common = [
      `${home}/share/code-server/out/node/entry.js`,
      "--user-data-dir",
      data,
      "--extensions-dir",
      extensions,
    ];
    // The extension must bring its own server.
    box.remove(`${box.bin}/pitree`);
    // VSCODE_CLI keeps it from taking a login shell's environment.
    const env = { ...box.env, EXTENSIONS_GALLERY: "{}", VSCODE_CLI: "1" };
    const vsix = `${repo}editors/vscode/pitree-${process.platform}-${process.arch}.vsix`;
    const installed = await box.exec(`${home}/bin/node`, [...common, "--install-extension", vsix], { env });
    assert.match(installed.stdout, /successfully installed/, installed.stderr);
    const all = { ...QUIET, ...settings };
    const general = Object.entries(all).filter(([name]) => !name.startsWith("pitree."));
    // Some count only as the user's, and ours only as the machine's.
    box.write(`${data}/User/settings.json`, Object.fromEntries(general));
    box.write(`${data}/Machine/settings.json`, all);

    const flags = ["--auth", "none", "--bind-addr", "127.0.0.1:0", "--disable-telemetry", "--disable-update-check"];
    if (trust) flags.push("--disable-workspace-trust");
    const child = box.spawn(`${home}/bin/node`, [...common, ...flags], { env, detached: true });
    box.defer(() => process.kill(-child.pid, "SIGKILL"));
    let output = "";
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));
    const [url] = await until(
      () => /http:\/\/127\.0\.0\.1:\d+/.exec(output),
      () => output,
      60,
    );

    return VSCode.window(box, `${url}/?${open}`, viewport);
  }

  /** One more window of a running VS Code. */
  static async window(box, url, viewport) {
    const code = new VSCode();
    code.project = box.project;
    code.page = await openPage(box, { viewport, permissions: ["clipboard-read", "clipboard-write"] });
    code.chat = code.page.frameLocator("iframe.webview").frameLocator("#active-frame");
    code.prompt = code.chat.locator("#prompt");
    code.question = code.chat.locator("#question");
    await code.page.goto(url);
    await code.page.getByRole("tab", { name: "Pi Sessions" }).click({ timeout: 90_000 });
    await code.started();
    return code;
  }

  pane(name) {
    return this.page.locator(".pane", {
      has: this.page.locator(".pane-header .title", { hasText: new RegExp(`^${name}$`) }),
    });
  }

  row(text, pane = "Tree") {
    return this.pane(pane).getByRole("treeitem").filter({ hasText: text }).first();
  }

  /** Waits until the position is on a row with this text. */
  async position(text) {
    await this.pane("Tree")
      .getByRole("treeitem", { name: /, position/ })
      .filter({ hasText: text })
      .waitFor();
  }

  /** Waits until the tree and the conversation show the session's latest revision. */
  drawn() {
    return this.chat.locator('body[data-revision]:not([data-revision=""])').waitFor({ state: "attached" });
  }

  /** Presses one of a row's buttons. */
  async act(text, action, pane) {
    const row = this.row(text, pane);
    await row.waitFor();
    await this.drawn();
    await row.hover();
    await row.getByRole("button", { name: action }).click();
  }

  async menu(text, action, pane) {
    await this.row(text, pane).waitFor();
    await this.drawn();
    await this.row(text, pane).click({ button: "right" });
    await this.choose(action);
  }

  /** Takes an item of the open menu. */
  async choose(action) {
    const item = this.page.getByRole("menuitem", { name: action });
    await item.hover();
    // A menu ignores clicks at first, but no key.
    await item.and(this.page.locator(":focus")).waitFor();
    await this.page.keyboard.press("Enter");
  }

  async command(title) {
    await this.page.keyboard.press("F1");
    await this.input.fill(`>${title}`);
    await this.pick(title);
  }

  get input() {
    return this.page.locator(".quick-input-box input:visible");
  }

  option(text) {
    return this.page.locator(".quick-input-list .monaco-list-row:visible").filter({ hasText: text }).first();
  }

  pick(text) {
    return this.option(text).click();
  }

  /** Fills the input box that has this title. */
  async answer(title, text) {
    await this.page.locator(".quick-input-title:visible", { hasText: title }).waitFor();
    await this.input.fill(text);
    await this.input.press("Enter");
  }

  /** Answers a file dialog, which fills its box itself once it has listed the folder. */
  async saveAs(title, file) {
    await this.option("..").waitFor();
    await this.answer(title, file);
  }

  async say(text) {
    await this.prompt.fill(text);
    await this.prompt.press("Enter");
  }

  /** Waits until the prompt box holds exactly this text. */
  promptIs(text) {
    const value = () => this.prompt.inputValue({ timeout: 60_000 });
    return until(
      async () => (await value()) === text,
      async () => `the prompt box holds ${JSON.stringify(await value())}, not ${JSON.stringify(text)}`,
    );
  }

  /** A sudden one gives VS Code no time to store its tabs. */
  async reload({ sudden = true } = {}) {
    if (sudden) await this.page.reload();
    else await Promise.all([this.page.waitForEvent("load"), this.command("Developer: Reload Window")]);
    await this.started();
  }

  /** VS Code sets up some of its parts, such as formatting on save, only once it is idle. */
  async started() {
    await this.prompt.waitFor({ timeout: 60_000 });
    const isSetUp = () => performance.getEntriesByName("code/didCreateWorkbenchContributions/3").length > 0;
    await until(
      () => this.page.evaluate(isSetUp),
      () => "VS Code is still starting",
      60,
    );
  }

  /** Waits until keys go to the prompt box. */
  promptFocused() {
    return until(() => this.prompt.evaluate((it) => it.ownerDocument.hasFocus() && it.matches(":focus")));
  }

  async edit(file) {
    const rows = this.page.locator(".quick-input-list .monaco-list-row:visible");
    await this.page.locator(".statusbar").click({ position: { x: 500, y: 5 } });
    await this.page.keyboard.press("Control+p");
    // VS Code reorders the list as its search ends, which does no harm to a list of one.
    await this.input.fill(path.resolve(this.project, file));
    await until(async () => {
      const texts = await rows.allInnerTexts();
      return texts.length === 1 && texts[0].includes(path.basename(file));
    });
    await this.input.press("Enter");
    await this.page.locator(".editor-group-container.active .tab.active", { hasText: path.basename(file) }).waitFor();
    await this.page.locator(".editor-instance .monaco-editor.focused").waitFor();
    // VS Code notes in a timer that the list has lost the focus, and a busy browser lets keys overtake that.
    await this.page.locator(".quick-input-widget").waitFor({ state: "hidden" });
    await this.page.evaluate(() => new Promise((resolve) => setTimeout(resolve)));
  }

  /** Waits for a text somewhere outside the webview. */
  see(text, within = ".monaco-workbench") {
    return this.page.locator(within).getByText(text).locator("visible=true").first().waitFor();
  }

  async button(name) {
    // The tooltip of whatever the mouse rests on may cover it.
    await this.page.mouse.move(0, 0);
    await this.page.getByRole("button", { name, exact: true }).locator("visible=true").last().click();
  }

  async widen(width) {
    const { x, y, width: now } = await this.page.locator(".part.sidebar").boundingBox();
    await this.page.mouse.move(x + now, y + 200);
    await this.page.mouse.down();
    await this.page.mouse.move(x + width, y + 200, { steps: 3 });
    await this.page.mouse.up();
    await this.page.mouse.move(900, 600);
  }

  /** What a failed test leaves on the screen. */
  async describe() {
    const texts = this.page.locator(".notification-toast, .statusbar, .quick-input-widget:visible").allInnerTexts();
    const parts = await Promise.allSettled([texts, this.prompt.inputValue({ timeout: 1000 })]);
    return JSON.stringify({ outside: parts[0].value, prompt: parts[1].value });
  }

  async picture(name) {
    if (!process.env.PITREE_PICTURES) return;
    await sleep(700);
    await picture(this.page, name);
  }
}
