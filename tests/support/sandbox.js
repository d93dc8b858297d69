// A scratch HOME and project with an otherwise empty environment, so that no test sees a real key or a real ~/.pi.
import { spawn, spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { Client } from "./client.js";
import { Model } from "./model.js";

export const repo = fileURLToPath(new URL("../..", import.meta.url));
export const binary = process.env.PITREE_BIN ?? path.join(repo, "target/debug/pitree");
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Polls until `check` gives something, and fails with `explain()` if it never does. */
export async function until(
  check,
  explain = () => check.toString(),
  seconds = Number(process.env.PITREE_PATIENCE ?? 30),
) {
  for (const deadline = Date.now() + seconds * 1000; Date.now() < deadline; await sleep(15)) {
    const result = await check();
    if (result) return result;
  }
  throw new Error(`Timed out: ${await explain()}`);
}

export function which(name) {
  const folders = [...process.env.PATH.split(":"), ...["conda", "llama"].map((it) => `${repo}.tools/${it}/bin`)];
  const found = folders.map((folder) => path.join(folder, name)).find((file) => fs.existsSync(file));
  if (!found) throw new Error(`${name} is missing; scripts/test installs it`);
  return found;
}

export function isAlive(pid) {
  try {
    process.kill(pid, 0);
    // A zombie still takes signals.
    return process.platform !== "linux" || !/\) Z /.test(fs.readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

export class Sandbox {
  #cleanups = [];

  /** `test` is node:test's context, or anything with `after`. */
  constructor(test) {
    this.dir = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "pitree-")));
    [this.home, this.project, this.bin] = ["home", "project", "bin"].map((name) => this.mkdir(`${this.dir}/${name}`));
    this.agent = this.mkdir(`${this.home}/.pi/agent`);
    this.folder = this.folderOf(this.project);
    fs.symlinkSync(binary, `${this.bin}/pitree`);
    fs.symlinkSync(process.execPath, `${this.bin}/node`);
    this.env = {
      HOME: this.home,
      PATH: `${this.bin}:/usr/bin:/bin`,
      TMPDIR: this.mkdir(`${this.dir}/tmp`),
      PI_OFFLINE: "1",
      LANG: "C.UTF-8",
      // Pi and VS Code start hundreds of times.
      NODE_COMPILE_CACHE: `${repo}.tools/node-cache`,
    };
    test.after(async () => {
      for (const cleanup of this.#cleanups.reverse()) await cleanup();
      // A server that an editor has started outlives it during a run.
      for (const pid of await this.processes()) spawnSync("kill", ["-KILL", pid]);
      fs.rmSync(this.dir, { recursive: true, force: true, maxRetries: 5 });
    });
  }

  /** The ids of all that run with its HOME, but for the browser. */
  async processes() {
    const has = async (pid) => {
      const read = (name) => fs.promises.readFile(`/proc/${pid}/${name}`, "utf8").catch(() => "");
      const isOurs = (await read("environ")).split("\0").includes(`HOME=${this.home}`);
      return isOurs && !(await read("comm")).startsWith("chrom") ? [pid] : [];
    };
    const all = fs.existsSync("/proc") ? fs.readdirSync("/proc").filter(Number) : [];
    return (await Promise.all(all.map(has))).flat();
  }

  /** What is in its temporary folder, but for Pi's cache of compiled extensions. */
  scratch() {
    return fs.readdirSync(this.env.TMPDIR).filter((name) => name !== "jiti");
  }

  defer(cleanup) {
    this.#cleanups.push(cleanup);
  }

  mkdir(folder) {
    fs.mkdirSync(folder, { recursive: true });
    return folder;
  }

  folderOf(cwd) {
    return `${this.agent}/sessions/--${cwd.slice(1).replaceAll("/", "-")}--`;
  }

  /** Relative to the project. An object is written as JSON. */
  write(name, content, options) {
    const file = path.resolve(this.project, name);
    this.mkdir(path.dirname(file));
    fs.writeFileSync(
      file,
      typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content),
      options,
    );
    return file;
  }

  remove(file) {
    fs.rmSync(file, { force: true });
  }

  read(name) {
    return fs.readFileSync(path.resolve(this.project, name), "utf8");
  }

  /** Saves a `Story`, or raw bytes, among the project's sessions. */
  save(story, name = `${story.id ?? "session"}.jsonl`) {
    return this.write(`${this.folderOf(story.cwd ?? this.project)}/${name}`, story.text?.() ?? story);
  }

  example() {
    fs.cpSync(`${repo}examples/project`, this.project, { recursive: true });
    const text = fs.readFileSync(`${repo}examples/session.jsonl`, "utf8").replace("/example/project", this.project);
    return this.save(text.replaceAll('"anthropic"', '"mock"').replaceAll("claude-sonnet-5", "small"));
  }

  settings(settings) {
    this.stored = { ...this.stored, ...settings };
    this.write(`${this.agent}/settings.json`, this.stored);
  }

  /** Starts a loopback model, and makes it the default as `mock/small`. */
  async model(api = "openai-completions", fields = {}) {
    const model = await Model.start();
    this.defer(() => model.close());
    this.provide(api === "anthropic-messages" ? model.url : `${model.url}/v1`, api, fields);
    return model;
  }

  provide(baseUrl, api, fields = {}) {
    const cost = { input: 1, output: 5, cacheRead: 0.1, cacheWrite: 1.25 };
    const models = [
      { id: "small", input: ["text", "image"], cost, ...fields },
      { id: "other", cost },
    ];
    this.write(`${this.agent}/models.json`, {
      providers: { mock: { baseUrl, api, apiKey: "test-key-0123456789", models } },
    });
    this.settings({ defaultProvider: "mock", defaultModel: "small", retry: { baseDelayMs: 10 } });
  }

  /** The oldest is the first version that pitree runs. */
  installPi(version = "newest") {
    const name = version === "oldest" ? "pi-oldest" : "@earendil-works/pi-coding-agent";
    fs.symlinkSync(`${repo}node_modules/${name}/dist/bundle/cli.js`, `${this.bin}/pi`);
  }

  spawn(program, args, options) {
    const child = spawn(program, args, { cwd: this.project, env: this.env, ...options });
    this.defer(() => child.kill("SIGKILL"));
    return child;
  }

  async exec(program, args, options) {
    const child = this.spawn(program, args, { stdio: ["ignore", "pipe", "pipe"], ...options });
    const ended = new Promise((resolve) => child.on("close", resolve));
    const [stdout, stderr] = await Promise.all(
      [child.stdout, child.stderr].map(async (it) => Buffer.concat(await it.toArray()).toString()),
    );
    return { stdout, stderr, code: await ended };
  }

  /** Runs each line as git's arguments, in the project. Gives the last one's output. */
  async git(...lines) {
    const script = lines.map((line) => `git -c user.name=t -c user.email=t@example.com ${line}`).join(" && ");
    const { code, stdout, stderr } = await this.exec("sh", ["-c", script]);
    if (code) throw new Error(`${script}: ${stderr}`);
    return stdout;
  }

  run(...args) {
    return this.exec(binary, args);
  }

  async json(...args) {
    return JSON.parse((await this.run(...args, "--json")).stdout);
  }

  async serve({ args = [], roots = [this.project], options, capabilities = {}, wrap = [] } = {}) {
    const [program, ...rest] = [...wrap, binary, "--stdio", ...args];
    const client = new Client(this.spawn(program, rest));
    this.defer(() => client.leave());
    const workspaceFolders = roots.map((root) => ({ uri: `file://${root}`, name: path.basename(root) }));
    client.initialized = await client.request("initialize", {
      capabilities,
      workspaceFolders,
      initializationOptions: options,
    });
    client.notify("initialized", {});
    return client;
  }

  /** A server with the file, or else a new session, open. */
  async open(target, settings) {
    const client = await this.serve(settings);
    return target ? client.resume(target) : client.start();
  }
}
