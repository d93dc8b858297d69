// Gives real Pi and the built-in engine the same settings, files and scripted replies, and notes what each did.
import fs from "node:fs";
import { Model } from "./model.js";
import { filesIn } from "./project.js";
import { itemsOf } from "./requests.js";
import { Sandbox } from "./sandbox.js";
import { entriesOf } from "./stories.js";

/** Each has its own wording of what it tells the model, so only what came from the script or a file is compared. */
const OWN_WORDS = "(own words)";
const CONVERSATION = ["messages", "input", "system", "instructions", "tools", "prompt_cache_key"];
const KEY_HEADERS = ["authorization", "x-api-key", "cf-aig-authorization"];

const pick = (object, keep) => Object.fromEntries(Object.entries(object).filter(([name]) => keep(name)));

function requestOf({ url, body, headers }, isGiven) {
  const items = itemsOf(body).map(({ id, text, ...item }) => ({
    ...item,
    ...(id && { id }),
    ...(text !== undefined && { text: isGiven(text.trim()) ? text.trim() : OWN_WORDS }),
  }));
  const shape = (it) => (it.function ? { ...it, ...it.function } : it);
  const marks = (item) =>
    pick(item, (name) => /^(status|reasoning_content|reasoning_details|extra_content)$/.test(name));
  const parts = (body.messages ?? body.input).flatMap((item) => [item, ...(item.tool_calls ?? [])]);
  const fields = pick(body, (name) => !CONVERSATION.includes(name));
  // What is left of a window depends on the length of the system prompt.
  for (const name of Object.keys(fields).filter((name) => /^max_\w*tokens$/.test(name) && fields[name] > 200_000))
    fields[name] = Math.floor(fields[name] / 10_000);
  return {
    path: url.split("?")[0],
    keys: pick(headers, (name) => KEY_HEADERS.includes(name)),
    fields,
    tools: body.tools?.map(shape).map(({ name, eager_input_streaming }) => [name, eager_input_streaming]),
    items,
    marks: parts.map(marks).filter((it) => Object.keys(it).length),
  };
}

function entryOf({ type, message, modelId, thinkingLevel }) {
  if (message?.role === "toolResult") return `${message.toolName} ${message.isError ? "failed" : "done"}`;
  if (message?.role !== "assistant") return message?.role ?? [type, modelId ?? thinkingLevel].join(" ").trim();
  const { content, stopReason, usage } = message;
  return {
    stopReason,
    content: content.map((it) => it.text ?? it.thinking ?? `${it.name} ${it.id}`),
    tokens: [usage.input, usage.output, usage.cacheRead, usage.cacheWrite],
    cost: usage.cost.total.toFixed(6),
  };
}

/**
 * `scene` is `{api, model, provider, providers, settings, env, files, story, args, replies}`, all optional.
 * `model` and `provider` are further fields of `mock/small` and `mock`. `providers(url)` replaces `mock`.
 */
export async function observe(t, program, scene) {
  const { api = "openai-completions", files = {}, replies = [], args = [] } = scene;
  const box = new Sandbox(t);
  box.installPi();
  const model = await Model.start();
  box.defer(() => model.close());
  // Stated, since the two have other defaults for a server that they do not know.
  const compat = { maxTokensField: "max_completion_tokens", supportsStore: true, ...scene.model?.compat };
  box.provide(api === "anthropic-messages" ? model.url : `${model.url}/v1`, api, { ...scene.model, compat });
  const modelsFile = `${box.agent}/models.json`;
  const mock = { ...JSON.parse(box.read(modelsFile)).providers.mock, ...scene.provider };
  const text = JSON.stringify({ providers: scene.providers?.(model.url) ?? { mock } });
  box.write(modelsFile, scene.spell?.(text) ?? text);
  box.settings(scene.settings);
  // A request that ignored its baseUrl must not leave this machine.
  Object.assign(box.env, { HTTPS_PROXY: model.url }, scene.env);
  for (const [name, content] of Object.entries(files)) box.write(name, content);
  const story = scene.story?.(box.project);
  const session = story ? box.write(`${box.dir}/session.jsonl`, story.text()) : `${box.dir}/session.jsonl`;
  model.reply(...replies);

  const place = story ? ["--session", session] : ["--session-dir", `${box.dir}/sessions`];
  const engine = program === "pi" ? [] : ["--engine", "builtin"];
  const { code, stdout, stderr } = await box.exec(program, [...engine, ...place, ...args, "-p", "go"]);
  const [file] = story ? [session] : fs.globSync(`${box.dir}/sessions/*.jsonl`);
  const given = JSON.stringify([files, replies, story?.entries, scene.output, "go", "Done."]);
  const isGiven = (said) => given.includes(JSON.stringify(said).slice(1, -1));
  const seen = {
    failed: code !== 0,
    stdout: stdout.trim(),
    requests: model.requests.map((request) => requestOf(request, isGiven)),
    invalid: model.invalid,
    files: filesIn(box.project),
    entries: (file ? entriesOf(file) : []).slice(story?.entries.length ?? 1).map(entryOf),
  };
  return { seen: JSON.parse(JSON.stringify(seen)), stderr, bodies: model.requests.map((it) => it.body) };
}
