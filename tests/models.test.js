import assert from "node:assert/strict";
import zlib from "node:zlib";
import { describe, test } from "node:test";
import { LLMock } from "@copilotkit/aimock";
import { textOf } from "./support/client.js";
import { APIS, itemsOf } from "./support/requests.js";
import { Sandbox } from "./support/sandbox.js";
import { assistant, call, entriesOf, image, messagesOf, random, result, Story, text, user } from "./support/stories.js";

function widePng(width) {
  const chunk = (name, data) => {
    const body = Buffer.concat([Buffer.from(name), data]);
    const number = (value) => Buffer.from(new Uint32Array([value]).buffer).reverse();
    return Buffer.concat([number(data.length), body, number(zlib.crc32(body))]);
  };
  const header = Buffer.from([0, 0, width >> 8, width & 255, 0, 0, 0, 9, 8, 0, 0, 0, 0]);
  const parts = [
    chunk("IHDR", header),
    chunk("IDAT", zlib.deflateSync(Buffer.alloc((width + 1) * 9))),
    chunk("IEND", Buffer.alloc(0)),
  ];
  return Buffer.concat([Buffer.from("89504e470d0a1a0a", "hex"), ...parts]).toString("base64");
}

/** A tree of everything that has left people unable to go on. */
function troubled(cwd, seed, api) {
  const { below, pick } = random(seed);
  const story = new Story(cwd);
  const id = () => pick(["a", "b", "a|fc_1", "a|fc_2", "", "has space", `${"x".repeat(450)}${below(2)}`]);
  const own =
    api === "openai-responses"
      ? JSON.stringify({ type: "reasoning", id: `rs_${seed}`, summary: [], encrypted_content: "signed" })
      : "signed";
  const reply = () => {
    const foreign = pick([undefined, { provider: "other" }, { model: "other" }, { api: "google-generative-ai" }]);
    const block = () =>
      pick([
        call(id(), pick(["read", "mcp.tool name", ""]), pick([{ path: "a" }, null, "text"])),
        call(id(), "bash", {}),
        text(pick(["said", "", " \n", "half \ud83d"])),
        {
          type: "thinking",
          thinking: pick(["", "thought"]),
          thinkingSignature: pick([undefined, foreign ? "foreign" : own]),
          redacted: below(5) === 0,
        },
      ]);
    return assistant(Array.from({ length: below(4) }, block), {
      api,
      stopReason: pick(["stop", "toolUse", "toolUse", "aborted", "error"]),
      ...foreign,
    });
  };
  for (let count = 0; count < 25; count++) {
    if (count && below(8) === 0) story.at(`e${1 + below(count)}`);
    pick([
      () => story.message(reply()),
      () => story.message(reply()),
      () => story.message(result(id(), "read", pick(["out", ""]))),
      () => story.message(result(id(), "read", "", { content: pick([[image()], null]) })),
      () =>
        story.message({
          ...user(""),
          content: pick(["asked \udc00", "", null, [image()], [image("bm90IGFuIGltYWdl")]]),
        }),
      () => story.add("custom_message", { customType: "note", content: "between", display: true }),
      () =>
        story.add("context_edit", { targetId: `e${1 + below(count)}`, replacement: pick([null, { content: "new" }]) }),
    ])();
  }
  return story;
}

for (const api of APIS) {
  describe(api, () => {
    test("a turn with thinking and tools is streamed, priced and replayed", async (t) => {
      const box = new Sandbox(t);
      const model = await box.model(api, { reasoning: true });
      box.write("a.txt", "älpha\n");
      model.reply(
        {
          thinking: "Let me look.",
          text: "Looking.",
          calls: [
            ["read", { path: "a.txt" }],
            ["bash", { command: "echo beta" }],
          ],
        },
        "Both seen.",
      );
      assert.deepEqual(await box.run("-p", "go"), { code: 0, stdout: "Both seen.\n", stderr: "" });
      const items = itemsOf(model.requests[1].body);
      assert.deepEqual(
        items.map((it) => it.kind),
        ["user", "thinking", "assistant", "call", "call", "result", "result"],
      );
      assert.deepEqual(
        items.slice(-2).map((it) => it.text),
        ["älpha\n", "beta"],
      );
      const { path, thinkingLevel } = await box.json("info");
      const [{ usage, stopReason }] = messagesOf(path, "assistant");
      assert.deepEqual(
        [usage.input, usage.cacheRead, usage.output, usage.totalTokens, stopReason],
        [100, 40, 20, 160, "toolUse"],
      );
      assert.deepEqual([usage.cost.total.toFixed(6), thinkingLevel], ["0.000204", "medium"]);
      assert.match(model.sent(), /"budget_tokens":8192|effort":"medium"/);
      assert.match(JSON.stringify(model.requests[0].headers), /test-key-0123456789/);
      if (api !== "openai-completions") assert.match(model.sent(), /cache_control|prompt_cache_key/);
    });

    test("we send what real Pi sends for the same history, whoever recorded it", async (t) => {
      const box = new Sandbox(t);
      box.installPi();
      const model = await box.model(api, { reasoning: true });
      box.write("a.txt", "alpha\n");
      const print = (program, file, prompt) =>
        box.exec(program, [...(program === "pi" ? [] : ["--engine", "builtin"]), "--session", file, "-p", prompt]);
      for (const program of ["pi", "pitree"]) {
        const story = new Story(box.project).message(
          { ...user(""), content: [text("see"), image()] },
          assistant("stopped", { api, stopReason: "aborted" }),
        );
        const file = box.save(story.add("thinking_level_change", { thinkingLevel: "high" }));
        model.reply(
          { thinking: "First.", text: "Reading.", calls: [["read", { path: "a.txt" }]] },
          { thinking: "Then.", text: "Read." },
        );
        await print(program, file, "read it");
        const bodies = [];
        for (const sender of ["pi", "pitree"]) {
          await print(sender, box.write("copy.jsonl", box.read(file)), "next");
          bodies.push(model.requests.at(-1).body);
        }
        assert.equal(itemsOf(bodies[0]).length, 10);
        assert.deepEqual(itemsOf(bodies[1]), itemsOf(bodies[0]), `recorded by ${program}`);
        const asked = ({ reasoning_effort, reasoning, thinking, include }) => [
          reasoning_effort,
          reasoning,
          thinking?.type,
          include,
        ];
        assert.deepEqual(asked(bodies[1]), asked(bodies[0]));
      }
      assert.deepEqual([model.requests.length, model.invalid], [8, []]);
    });

    test("every leaf of random troubled sessions gives a valid request", async (t) => {
      const box = new Sandbox(t);
      const model = await box.model(api, { reasoning: true });
      const client = await box.serve();
      for (let seed = 1; seed <= 20; seed++) {
        const story = troubled(box.project, seed, api);
        const leaves = story.entries
          .slice(1)
          .map(({ id }) => story.at(id).add("model_change", { provider: "mock", modelId: "small" }).leaf);
        const session = await client.resume(box.save(story));
        for (const leafId of leaves) {
          const { stopReason, errorMessage } = await session.say("go on", { leafId });
          assert.equal(stopReason, "stop", `seed ${seed}, leaf ${leafId}: ${errorMessage}`);
        }
        assert(box.read(session.path).startsWith(story.text()));
      }
      assert.equal(model.requests.length, 500);
    });

    test("a stream that ends early is a failure, and Retry-After is honoured", async (t) => {
      const box = new Sandbox(t);
      const model = await box.model(api);
      const session = await box.open();
      model.reply({ text: "cut", cut: true }, { status: 429, headers: { "retry-after": "0.2" } }, "Whole.");
      await session.say("go");
      assert.deepEqual(
        [await session.texts(), session.client.events("retry").map((it) => it.delayMs)],
        [
          ["go", "Whole."],
          [10, 200],
        ],
      );
      model.otherwise = () => ({ text: "cut", cut: true });
      const { code, stderr } = await box.run("-p", "go");
      assert.deepEqual([code, /ended before/.test(stderr), model.requests.length], [1, true, 7]);
    });

    test("it understands an independent scripted server", async (t) => {
      const box = new Sandbox(t);
      const mock = new LLMock({ port: 0, host: "127.0.0.1" });
      let requests = 0;
      mock.on(
        { predicate: () => requests++ === 0 },
        { toolCalls: [{ name: "write", arguments: '{"path":"made.txt","content":"é"}' }] },
      );
      mock.on({ predicate: () => true }, { content: "It is written.", reasoning: "All went well." });
      const url = await mock.start();
      box.defer(() => mock.stop());
      box.provide(api === "anthropic-messages" ? url : `${url}/v1`, api, { reasoning: true });
      assert.deepEqual([(await box.run("-p", "go")).stdout, box.read("made.txt")], ["It is written.\n", "é"]);
    });
  });
}

test("an oversized image is scaled, and a text-only model gets a note", async (t) => {
  const box = new Sandbox(t);
  const model = await box.model();
  const session = await box.open(
    box.save(new Story(box.project).message({ ...user(""), content: [image(widePng(9000))] })),
  );
  await session.say("look");
  const jpeg = Buffer.from(/data:image\/jpeg;base64,([^"]+)/.exec(model.sent())[1], "base64");
  assert.equal(jpeg.readUInt16BE(jpeg.indexOf(Buffer.from([0xff, 0xc0])) + 7), 2000);
  await session.setModel({ provider: "mock", modelId: "other" });
  await session.say("look");
  assert.match(model.sent(), /image is left out/);
  assert.doesNotMatch(model.sent(), /image_url/);
});

test("with no model all else works, and a prompt says how to set one", async (t) => {
  const box = new Sandbox(t);
  const session = await box.open(box.save(new Story(box.project).talk("hello")));
  await assert.rejects(session.say("go"), { kind: "noModel", message: /ANTHROPIC_API_KEY.*models\.json/ });
  assert.deepEqual([await session.texts(), (await session.name({ name: "fine" })).name], [["hello"], "fine"]);
});

for (const [provider, variable, path, header] of [
  ["anthropic", "ANTHROPIC_API_KEY", "", "x-api-key"],
  ["openai", "OPENAI_API_KEY", "/v1", "authorization"],
]) {
  test(`${variable} is enough, and auth.json, then models.json, come before it`, async (t) => {
    const box = new Sandbox(t);
    const model = await box.model();
    box.write(`${box.agent}/settings.json`, {});
    Object.assign(box.env, { [variable]: "from-the-environment", OTHER: "variable" });
    const keyWith = async (apiKey) => {
      box.write(
        `${box.agent}/models.json`,
        `// a comment\n${JSON.stringify({ providers: { [provider]: { baseUrl: model.url + path, apiKey } } })}`,
      );
      assert.equal((await box.run("-p", "go")).stdout, "Done.\n");
      return model.requests.at(-1).headers[header].replace("Bearer ", "");
    };
    assert.deepEqual(
      [await keyWith(), await keyWith("a-${OTHER}-$$"), await keyWith("!echo printed")],
      ["from-the-environment", "a-variable-$", "printed"],
    );
    box.write(`${box.agent}/auth.json`, { [provider]: { type: "api_key", key: "stored" } });
    assert.equal(await keyWith("literal"), "stored");
    const { stats, model: chosen } = await box.json("info");
    assert(chosen.provider === provider && stats.cost > 0 && stats.context.window > 128_000);
  });
}

test("keys reach neither an error nor the session file, and opening runs no key command", async (t) => {
  const box = new Sandbox(t);
  const model = await box.model();
  box.env.OPENAI_API_KEY = "sk-exported-0123456789";
  model.reply(
    { calls: [["bash", { command: "env" }]] },
    { status: 401, body: { error: { message: "Wrong key test-key-0123456789" } } },
  );
  const { stderr, code } = await box.run("-p", "go");
  assert.deepEqual([code, stderr], [1, "pitree: HTTP 401: Wrong key [key] Check the provider's API key.\n"]);
  const { path } = await box.json("info");
  assert.match(box.read(path), /OPENAI_API_KEY=\[a key/);
  assert.doesNotMatch(box.read(path), /0123456789/);
  box.write(`${box.agent}/auth.json`, { mock: { type: "api_key", key: "!touch ran" } });
  const session = await box.open(path);
  await Promise.all([session.models(), session.contextView(), session.export()]);
  assert.throws(() => box.read("ran"));
});

test("a key in a model's header is hidden too, with or without its scheme", async (t) => {
  const box = new Sandbox(t);
  const model = await box.model(undefined, { headers: { Authorization: "Bearer header-9876543210" } });
  model.reply(
    { calls: [["bash", { command: `cat ${box.agent}/models.json` }]] },
    { status: 401, body: { error: { message: "Wrong key header-9876543210" } } },
  );
  assert.match((await box.run("-p", "go")).stderr, /Wrong key \[key\]/);
  assert.doesNotMatch(box.read((await box.json("info")).path), /9876543210/);
});

test("a reply that ends for an unknown reason has failed, and a network error is retried", async (t) => {
  const box = new Sandbox(t);
  const model = await box.model();
  model.reply({ text: "hal", stop: "network_error" }, { text: "hal", stop: "out_of_ideas" });
  const { stderr, code } = await box.run("-p", "go");
  assert.deepEqual([code, model.requests.length], [1, 2]);
  assert.match(stderr, /ended the reply: out_of_ideas/);
});

test("a broken settings file is named, and stops running but not reading", async (t) => {
  const box = new Sandbox(t);
  await box.model();
  box.write(`${box.agent}/settings.json`, '{"defaultModel": oops}');
  const session = await box.open(box.save(new Story(box.project).talk("hello")));
  await assert.rejects(session.say("go"), { kind: "config", message: /settings.json cannot be read.*line 1/ });
  assert.deepEqual((await session.context()).messages.map(textOf), ["hello"]);
});

test("thinking levels are recorded as Pi records them, and fitted to the model", async (t) => {
  const box = new Sandbox(t);
  const model = await box.model("anthropic-messages", {
    reasoning: true,
    thinkingLevelMap: { minimal: null, max: "max" },
    compat: { supportsMidConvoEffort: true },
  });
  const session = await box.open();
  assert.deepEqual((await session.models()).thinkingLevels, ["off", "low", "medium", "high", "max"]);
  await session.setThinking({ level: "xhigh" });
  await session.say("go");
  assert.deepEqual(
    [entriesOf(session.path)[1].thinkingLevel, model.requests[0].body.output_config],
    ["xhigh", { effort: "max" }],
  );
  assert.equal(model.requests[0].body.thinking.block_binding.prefix_mismatch_behavior, "drop_block");
  assert.match(model.requests[0].headers["anthropic-beta"], /^thinking-binding/);
  await assert.rejects(session.setThinking({ level: "deep" }), { code: -32602 });
});
