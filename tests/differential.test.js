// The built-in engine does what real Pi does. Each `instead` is a difference that docs/models.md gives the reason for.
import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";
import { observe } from "./support/differential.js";
import { deltas } from "./support/model.js";
import { bash, edit, write } from "./support/project.js";
import { APIS } from "./support/requests.js";
import { repo } from "./support/sandbox.js";
import { assistant, call, result, Story, text, user } from "./support/stories.js";

/** `shows` keeps a scene from passing because both did nothing. `instead` turns what Pi did into what we do. */
function same(name, { shows, instead, ...scene }) {
  test(name, async (t) => {
    const [pi, ours] = await Promise.all(["pi", "pitree"].map((program) => observe(t, program, scene)));
    const expected = structuredClone(pi.seen);
    if (instead) {
      instead(expected, ours.seen);
      assert.notDeepEqual(expected, pi.seen, "Pi now does as we do");
    }
    assert.deepEqual(ours.seen, expected);
    shows(ours.seen, ours);
  });
}

const calling = (...calls) => calls.map((it) => ({ calls: [it] }));
const piece = (id, name, json, more) => ({ tool_calls: [{ id, function: { name, arguments: json }, ...more }] });
const results = ({ requests }) => requests.at(-1).items.flatMap((it) => (it.kind === "result" ? it.text : []));
const field = (name, value) => (seen) => assert.deepEqual(seen.requests[0].fields[name], value);
const requests = (count) => (seen) => assert.equal(seen.requests.length, count);
const file = (content) => (seen) => assert.equal(seen.files.a, content);
const refusal = (status, error) => ({ status, body: { error } });
const reply = ({ entries }) => entries.find((it) => it.stopReason);
const withoutFailedTries = (seen) =>
  (seen.entries = seen.entries.filter((it) => it !== "context_edit" && it.stopReason !== "error"));
/** Where Pi fails altogether, `shows` alone says what is right. */
const whatPiLoses = (expected, { stdout, files, entries, requests }) =>
  Object.assign(expected, { stdout, files, entries, requests: [expected.requests[0], ...requests.slice(1)] });
function levelAndToolsAsFields({ requests }, ours) {
  for (const request of requests) {
    (request.fields.output_config ?? request.fields.reasoning).effort = "high";
    request.tools = ours.requests[0].tools;
  }
}
const long = (cwd) => new Story(cwd).talk(...["one", "two", "three", "four"].map((word) => `${word} `.repeat(50)));

for (const api of APIS) {
  describe(api, () => {
    for (const level of ["off", "high"]) {
      same(`a turn with tools, thinking ${level}`, {
        api,
        model: { reasoning: true },
        args: ["--model", `mock/small:${level}`],
        files: { a: "alpha\n" },
        replies: [{ thinking: "Hm.", text: "Look.", calls: [["read", { path: "a" }], write("b", "beta")] }],
        shows: (seen) => assert.deepEqual([seen.files.b, results(seen)[0]], ["beta", "alpha"]),
      });
    }
    same("a stream that is cut, and then an overloaded server, are tried again", {
      api,
      replies: [{ text: "hal", cut: true }, refusal(529, { message: "Overloaded" })],
      instead: withoutFailedTries,
      shows: requests(3),
    });
    same("a call that the output limit cut off does not run", {
      api,
      replies: [{ calls: [write("a", "x")], stop: "length" }],
      shows: file(undefined),
    });
    same("another model's thinking", {
      api,
      story: (cwd) =>
        new Story(cwd)
          .message(user("asked"), assistant([{ type: "thinking", thinking: "private" }, text("said")], { model: "x" }))
          .add("model_change", { provider: "mock", modelId: "small" }),
      shows: (_, { bodies }) => assert.doesNotMatch(JSON.stringify(bodies), /private/),
    });
  });
}

describe("settings and keys", () => {
  same("models.json with trailing commas", {
    spell: (json) => json.replaceAll("}]", "},]"),
    shows: requests(1),
  });
  for (const [defaultTools, expected] of [
    [["+edit"], "read bash edit write"],
    [["-bash"], "read edit write"],
    [["read"], "read"],
  ]) {
    same(`defaultTools ${defaultTools}`, {
      settings: { defaultTools },
      shows: ({ requests }) => assert.equal(requests[0].tools.map(([name]) => name).join(" "), expected),
    });
  }
  same("enabledModels chooses the model and its level", {
    model: { reasoning: true },
    settings: { defaultModel: "other", enabledModels: ["sm*:low"] },
    shows: field("reasoning_effort", "low"),
  });
  same("a key of the wrong provider does not go to a gateway", {
    env: { OPENAI_API_KEY: "for-openai-0123456789" },
    providers: (url) => ({ openai: { baseUrl: `${url}/v1`, apiKey: "$GATEWAY_KEY" } }),
    args: ["--model", "openai/gpt-5"],
    shows: (_, { stderr }) => assert.match(stderr, /GATEWAY_KEY/),
  });
  same("a header of the user's replaces ours", {
    api: "anthropic-messages",
    provider: { headers: { "X-Api-Key": "own-0123456789" } },
    shows: ({ requests }) => assert.deepEqual(requests[0].keys, { "x-api-key": "own-0123456789" }),
  });
  same("ANTHROPIC_AUTH_TOKEN is a bearer token", {
    env: { ANTHROPIC_AUTH_TOKEN: "token-0123456789" },
    providers: (url) => ({ anthropic: { baseUrl: url } }),
    args: ["--model", "anthropic/claude-sonnet-4-6"],
    shows: ({ requests }) => assert.deepEqual(requests[0].keys, { authorization: "Bearer token-0123456789" }),
  });
});

describe("each provider of the catalogue works from its key alone", () => {
  const { providers } = JSON.parse(fs.readFileSync(`${repo}server/config/catalog.json`));
  for (const [name, { keyVariables, shared, models }] of Object.entries(providers)) {
    const { id, compat } = models.find((it) => it.reasoning) ?? models[0];
    same(`${name}/${id}`, {
      env: {
        [keyVariables.at(-1)]: "key-0123456789",
        CLOUDFLARE_ACCOUNT_ID: "account",
        CLOUDFLARE_GATEWAY_ID: "gateway",
      },
      providers: (baseUrl) => ({ [name]: { baseUrl } }),
      args: ["--model", `${name}/${id}:high`],
      replies: [{ thinking: "Hm.", calls: [bash("true")] }],
      instead: { ...shared.compat, ...compat }.supportsMidConvoEffort && levelAndToolsAsFields,
      shows: ({ requests }) => assert.match(JSON.stringify(requests[1].keys), /key-0123456789/),
    });
  }
});

describe("requests", () => {
  same("a server that neither knows gets the fields that most servers take", {
    model: { compat: { maxTokensField: undefined, supportsStore: undefined } },
    instead({ requests: [{ fields }] }) {
      fields.max_tokens = fields.max_completion_tokens;
      delete fields.max_completion_tokens && delete fields.store;
    },
    shows: field("max_tokens", 16_384),
  });
  const used = (input) => ({ input, output: 0, cacheRead: 0, cacheWrite: 0, totalTokens: input, cost: { total: 0 } });
  same("a nearly full window leaves the answer its room", {
    model: { contextWindow: 200_000, maxTokens: 16_000 },
    story: (cwd) => new Story(cwd).message(user("asked"), assistant("said", { usage: used(178_000) })),
    shows: field("max_completion_tokens", 16_000),
  });
  same("DeepSeek gets reasoning_content with each reply that has calls", {
    model: {
      reasoning: true,
      compat: { thinkingFormat: "deepseek", requiresReasoningContentOnAssistantMessages: true },
    },
    replies: calling(bash("true")),
    shows: ({ requests }) => assert.deepEqual(requests[1].marks, [{ reasoning_content: "" }]),
  });
  const signed = { extra_content: { google: { thought_signature: "c2ln" } } };
  same("Gemini's thought signature goes back with its call", {
    replies: [deltas([piece("a1", "bash", '{"command":"true"}', { index: 0, ...signed })], "tool_calls")],
    instead: ({ requests }) => requests[1].marks.push(signed),
    shows: ({ requests }) => assert.deepEqual(requests[1].marks, [signed]),
  });
  same("a result that the user omitted", {
    story: (cwd) =>
      new Story(cwd)
        .message(
          user("asked"),
          assistant([call("c", "bash", {})], { stopReason: "toolUse" }),
          result("c", "bash", "out"),
        )
        .add("context_edit", { targetId: "e3", replacement: null }),
    shows: (_, { bodies }) => assert.doesNotMatch(JSON.stringify(bodies), /not have run|"out"/),
  });
});

describe("replies", () => {
  same("one call whose pieces have ids of their own", {
    replies: [
      deltas(
        [
          piece("a1", "write", '{"path":', { index: 0 }),
          piece("a2", undefined, '"a","content"', { index: 0 }),
          piece("a3", undefined, ':"x"}', { index: 0 }),
        ],
        "tool_calls",
      ),
    ],
    shows: file("x"),
  });
  for (const index of [0, undefined]) {
    same(`two calls with index ${index}`, {
      replies: [
        deltas(
          ["a", "b"].map((path) => piece(path, "write", JSON.stringify({ path, content: "x" }), { index })),
          "tool_calls",
        ),
      ],
      instead: index === 0 && whatPiLoses,
      shows: (seen) => assert.deepEqual(seen.files, { a: "x", b: "x" }),
    });
  }
  same("an emoji that is cut in half", {
    replies: [deltas(["a\ud83d", "\ude00\ud83d", "\ude01 \\ud83d"].map((content) => ({ content })))],
    shows: (seen) => assert.equal(seen.stdout, "a😀😁 \\ud83d"),
  });
  same("content as a list of parts", {
    replies: [deltas([{ content: [text("Hel")] }, { content: "lo" }])],
    instead: whatPiLoses,
    shows: (seen) => assert.equal(seen.stdout, "Hello"),
  });
  same("OpenRouter's own cost and reasoning details", {
    model: { reasoning: true },
    replies: [
      deltas(
        [
          ...["Th", "ink"].map((text) => ({ reasoning: text, reasoning_details: [{ type: "reasoning.text", text }] })),
          piece("a1", "bash", '{"command":"true"}', { index: 0 }),
        ],
        "tool_calls",
        { prompt_tokens: 100, completion_tokens: 20, cost: 0.5 },
      ),
    ],
    instead: (seen) => (reply(seen).cost = "0.500000"),
    shows: ({ requests }) => assert.equal(requests[1].marks[0].reasoning_details[0].text, "Think"),
  });
  same("OpenRouter's real error", {
    replies: [refusal(400, { message: "Bad request", metadata: { raw: "tools are not supported" } })],
    shows: (_, { stderr }) => assert.match(stderr, /tools are not supported/),
  });
  same("an empty reply that stopped for length", {
    model: { maxTokens: 20 },
    replies: [deltas([], "length")],
    shows: (seen, { stderr }) => assert(seen.failed && /output limit/.test(stderr)),
  });
  same("Ollama's overflow compacts", {
    story: long,
    settings: { compaction: { keepRecentTokens: 110 } },
    replies: [refusal(400, { message: "prompt too long; exceeded max context length by 77 tokens" }), "Summary."],
    instead(expected, ours) {
      withoutFailedTries(expected);
      expected.requests.splice(1, Infinity, ...ours.requests.slice(1));
    },
    shows(seen) {
      assert.deepEqual([seen.entries.includes("compaction"), seen.stdout, seen.requests.length], [true, "Done.", 3]);
      assert.deepEqual(
        [seen.requests[2].items.at(-1).text, JSON.stringify(seen.requests[2]).includes("one")],
        ["go", false],
      );
    },
  });
  same("an account with no credit is not tried again", {
    replies: [refusal(429, { message: "You exceeded your current quota", code: "insufficient_quota" })],
    shows: requests(1),
  });
});

describe("tools", () => {
  const edits = [{ oldText: "one", newText: "1" }];
  for (const [how, given] of Object.entries({
    "as a JSON string": { edits: JSON.stringify(edits) },
    "as one object": { edits: edits[0] },
    "with no list": edits[0],
  })) {
    same(`edits ${how}`, {
      files: { a: "one\n" },
      replies: calling(["edit", { path: "a", ...given }]),
      instead: given.edits && (({ requests }) => (requests[1].items[1].input.edits = given.edits)),
      shows: file("1\n"),
    });
  }
  same("numbers in quotes", {
    files: { a: "one\ntwo\n" },
    replies: calling(["read", { path: "a", offset: "2" }], ["bash", { command: "echo fine", timeout: "20" }]),
    shows: (seen) => assert.deepEqual(results(seen), ["two", "fine"]),
  });
  same("a straight quote for a curly one, and no trailing spaces", {
    files: { a: "‘kept’  \nsay “hi”  \nend\n‘kept’ \n" },
    replies: calling(edit("a", 'say "hi"\nend', "changed")),
    shows: file("‘kept’  \nchanged\n‘kept’ \n"),
  });
  same("a BOM and mixed line ends", {
    files: { a: "\ufeffone\r\ntwo\r\nthree\n" },
    replies: calling(edit("a", "one\ntwo", "1\n2")),
    shows: file("\ufeff1\r\n2\r\nthree\n"),
  });
  same("what is ambiguous, missing or overlapping is refused", {
    files: { a: "x abc x\n" },
    replies: calling(edit("a", "x", "y"), edit("a", "z", "y"), edit("none", "x", "y"), [
      "edit",
      { path: "a", edits: ["ab", "bc"].map((oldText) => ({ oldText, newText: "" })) },
    ]),
    shows: (seen) => assert.equal(seen.entries.filter((it) => it === "edit failed").length, 4),
  });
  same("a name with U+202F in it", {
    files: { "a\u202fb": "narrow" },
    replies: calling(["read", { path: "a\u202fb" }]),
    shows: (seen) => assert.deepEqual(results(seen), ["narrow"]),
  });
  same("output to /dev/stderr", {
    replies: calling(bash("echo a; echo b >/dev/stderr; echo c")),
    output: "a\nb\nc",
    instead: whatPiLoses,
    shows: (seen) => assert.deepEqual(results(seen), ["a\nb\nc"]),
  });
  same("a command that fails or runs out of time, and a tool that does not exist", {
    replies: calling(bash("exit 3"), ["bash", { command: "sleep 30", timeout: 0.2 }], ["teleport", {}]),
    shows: (seen) => assert.equal(seen.entries.filter((it) => /failed/.test(it)).length, 3),
  });
});
