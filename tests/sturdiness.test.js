// What the built-in engine does where real Pi is no guide: settings that are wrong, refusals, and limits.
import assert from "node:assert/strict";
import fs from "node:fs";
import net from "node:net";
import { describe, test } from "node:test";
import { textOf } from "./support/client.js";
import { deltas } from "./support/model.js";
import { bash, edit } from "./support/project.js";
import { isAlive, Sandbox, until } from "./support/sandbox.js";
import { assistant, call, image, messagesOf, result, Story, user } from "./support/stories.js";

async function setUp(t, api, fields) {
  const box = new Sandbox(t);
  return { box, model: await box.model(api, fields), go: (...args) => box.run(...args, "-p", "go") };
}
const recorded = async (box, role) => messagesOf((await box.json("info")).path, role);

describe("settings and keys", () => {
  test("a number in quotes is that number, and a value that fits nothing is named", async (t) => {
    const { box, go } = await setUp(t, undefined, { contextWindow: "65536", maxTokens: "plenty" });
    assert.match((await go()).stderr, /"maxTokens" in .*models.json/);
    assert.equal((await box.json("info")).stats.context.window, 65_536);
  });

  test("a sign-in in the environment stops the API key from being billed in its place", async (t) => {
    const { box, model, go } = await setUp(t, "anthropic-messages");
    box.write(`${box.agent}/settings.json`, {});
    box.write(`${box.agent}/models.json`, { providers: { anthropic: { baseUrl: model.url } } });
    Object.assign(box.env, { ANTHROPIC_OAUTH_TOKEN: "sign-in-0123456789", ANTHROPIC_API_KEY: "key-0123456789" });
    const { code, stderr } = await go();
    assert.deepEqual([code, model.requests], [1, []]);
    assert.match(stderr, /ANTHROPIC_OAUTH_TOKEN.*install Pi/);
  });

  test("enabled models are listed first, and a disabled skill is not offered", async (t) => {
    const { box, model, go } = await setUp(t);
    for (const name of ["kept", "dropped"])
      box.write(`${box.agent}/skills/${name}/SKILL.md`, `---\nname: ${name}\ndescription: The ${name} one.\n---\n`);
    box.settings({ enabledModels: ["oth*"], skills: ["-skills/dropped/SKILL.md"] });
    await go();
    assert.deepEqual(model.sent().match(/The \w+ one/g), ["The kept one"]);
    assert.deepEqual(
      (await box.json("models")).models.map((it) => it.modelId),
      ["other", "small"],
    );
  });

  test("httpProxy carries the request", async (t) => {
    const { box, model, go } = await setUp(t);
    box.provide("http://model.invalid/v1", "openai-completions");
    box.settings({ httpProxy: model.url });
    assert.deepEqual(
      [(await go()).stdout, model.requests[0].url],
      ["Done.\n", "http://model.invalid/v1/chat/completions"],
    );
  });

  test("a SOCKS proxy carries the request", async (t) => {
    const { box, model, go } = await setUp(t);
    const proxy = net.createServer((socket) =>
      socket.once("data", () => {
        socket.write(Buffer.from([5, 0]));
        socket.once("data", () => {
          socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
          socket
            .on("error", () => {})
            .pipe(net.connect(new URL(model.url).port, "127.0.0.1"))
            .pipe(socket);
        });
      }),
    );
    await new Promise((resolve) => proxy.listen(0, "127.0.0.1", resolve));
    box.defer(() => proxy.close());
    box.provide("http://model.invalid/v1", "openai-completions");
    box.env.ALL_PROXY = `socks5h://127.0.0.1:${proxy.address().port}`;
    assert.equal((await go()).stdout, "Done.\n");
  });
});

describe("Anthropic", () => {
  test("a failed result holds only text, and its image follows it", async (t) => {
    const { box, model, go } = await setUp(t, "anthropic-messages");
    const story = new Story(box.project).message(
      user("look"),
      assistant([call("c", "read", {})], { stopReason: "toolUse" }),
      result("c", "read", "", { content: [image()], isError: true }),
    );
    assert.equal((await go("--session", box.save(story))).code, 0);
    const blocks = model.requests[0].body.messages.slice(2).flatMap((it) => it.content);
    assert.deepEqual([blocks[0].is_error, /"image"/.test(JSON.stringify(blocks[0]))], [true, false]);
    assert(blocks.some((it) => it.type === "image"));
  });

  test("thinking whose signature is refused is left out, once", async (t) => {
    const { model, go } = await setUp(t, "anthropic-messages", { reasoning: true });
    const refused = {
      status: 400,
      body: { error: { message: "messages.1: Invalid `signature` in `thinking` block" } },
    };
    model.reply({ thinking: "Hm.", text: "First." }, refused, "Second.", refused, refused);
    await go();
    assert.equal((await go("-c")).stdout, "Second.\n");
    assert.deepEqual([/"signed"/.test(model.sent(1)), /"signed"/.test(model.sent(2))], [true, false]);
    assert.deepEqual([(await go("-c")).code, model.requests.length], [1, 5]);
  });
});

describe("limits", () => {
  const writeForever = (text, pause) => (response) => {
    const next = () => response.destroyed || response.write(text, () => setTimeout(next, pause));
    next();
  };

  test("50,000 pieces of reasoning, and one event of 10 MB, arrive whole", async (t) => {
    const { box, model, go } = await setUp(t);
    box.settings({ compaction: { enabled: false } });
    const piece = { reasoning_details: [{ type: "reasoning.text", text: "ab" }] };
    model.reply(deltas([...Array(50_000).fill(piece), { content: "x".repeat(10_000_000) }]));
    assert.equal((await go()).stdout.length, 10_000_001);
    const [{ content }] = await recorded(box, "assistant");
    assert.equal(JSON.parse(content.find((it) => it.thinkingSignature).thinkingSignature)[0].text.length, 100_000);
  });

  test("silence, an endless keep-alive and an endless response each end", async (t) => {
    const { box, model, go } = await setUp(t);
    box.settings({ httpIdleTimeoutMs: 300, retry: { enabled: false } });
    model.reply({ raw: (response) => response.write(": hello\n\n") }, { raw: writeForever(": still here\n\n", 20) });
    assert.match((await go()).stderr, /httpIdleTimeoutMs/);
    assert.match((await go()).stderr, /without adding to the reply/);
    box.settings({ httpIdleTimeoutMs: 60_000 });
    model.reply({ raw: writeForever(`data: ${"x".repeat(1 << 20)}`, 0) });
    assert.match((await go()).stderr, /128 MiB/);
  });

  test("a loop of tool calls ends, and can be continued", async (t) => {
    const { box, model, go } = await setUp(t);
    box.settings({ pitree: { maxRequestsPerTurn: 3 } });
    model.otherwise = () => ({ calls: [bash("true")] });
    const { code, stderr } = await go();
    assert.deepEqual([code, model.requests.length, /after 3 requests/.test(stderr)], [1, 3, true]);
    model.reply("Stopped.");
    assert.deepEqual([(await go("-c")).stdout, model.invalid], ["Stopped.\n", []]);
  });

  test("a background process that keeps printing fills neither the result nor the disk", async (t) => {
    const { box, model } = await setUp(t);
    const session = await box.open(undefined, { options: { approvals: false } });
    model.reply({ calls: [bash("(sleep 0.3; exec yes) & echo $! > pid; echo started")] });
    await session.say("go");
    await until(() => !isAlive(Number(box.read("pid"))));
    const spilled = fs.readdirSync(box.env.TMPDIR).map((name) => fs.statSync(`${box.env.TMPDIR}/${name}`).size);
    assert.deepEqual(
      [textOf(messagesOf(session.path, "toolResult")[0]), spilled.filter((size) => size > 1 << 20)],
      ["started", []],
    );
  });

  test("a small edit in a line of 2 MB records little", async (t) => {
    const { box, model, go } = await setUp(t);
    box.write("min.js", `${"a".repeat(1 << 20)}needle${"a".repeat(1 << 20)}`);
    model.reply({ calls: [edit("min.js", "needle", "thread")] });
    await go();
    assert(box.read("min.js").includes("athreada") && fs.statSync((await box.json("info")).path).size < 20_000);
  });
});

test("an unknown $/ request is answered", async (t) => {
  await assert.rejects((await new Sandbox(t).serve()).request("$/unknown", {}), { code: -32601 });
});
