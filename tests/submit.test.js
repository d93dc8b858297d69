// Slash commands, mentions, completion and history.
import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";
import { textOf } from "./support/client.js";
import { setUp } from "./support/engine.js";
import { filesIn } from "./support/project.js";
import { until } from "./support/sandbox.js";
import { messagesOf, PIXEL, Story } from "./support/stories.js";

const lastPrompt = (session) => textOf(messagesOf(session.path, "user").at(-1));
const lines = (start, end) => ({ start: { line: start, character: 0 }, end: { line: end, character: 0 } });

async function completions(session, text, explicit) {
  const { items } = await until(async () => {
    const found = await session.complete({ text, explicit });
    return !found.incomplete && found;
  });
  return items.map((item) => item.text);
}

function addCommands(box) {
  const front = "\ufeff---\r\ndescription: Audit files\r\nargument-hint: <file>\r\n---\r\n";
  box.write(`${box.agent}/prompts/audit.md`, `${front}Audit $1 and $2.\r\n`);
  box.write(`${box.agent}/prompts/review.md`, "My own review of $@");
  const skill = "---\nname: pdf\ndescription: Reads PDFs\ndisable-model-invocation: true\n---\nUse pdftotext.";
  box.write(`${box.agent}/skills/pdf/SKILL.md`, skill);
  box.write(".pi/prompts/untrusted.md", "From the project");
}

for (const engine of ["builtin", "pi"]) {
  describe(engine, () => {
    test("templates and skills are completed, expanded and recalled as typed", async (t) => {
      const { box, session } = await setUp(t, engine);
      addCommands(box);
      box.write("a.py", "in the file");
      assert.equal((await completions(session, "/au"))[0], "/audit");
      assert.deepEqual([await completions(session, "/pdf"), await completions(session, "/untr")], [["/skill:pdf"], []]);
      await session.submit({ text: '/audit a.py "b c.py"' });
      assert.equal(lastPrompt(session), "Audit a.py and b c.py.");
      await session.submit({ text: "/review @a.py" });
      assert.match(lastPrompt(session), /^My own review of @a.py\n?<attachment of="a.py">[^]*in the file/);
      await session.submit({ text: "/skill:pdf read x" });
      assert.match(
        lastPrompt(session),
        /^<skill name="pdf" location=".*SKILL.md">\n[^]*pdftotext.\n<\/skill>\n\nread x$/,
      );
      assert.equal((await session.rows({ filter: "user-only" })).at(-1).text, "/skill:pdf read x");
      const { prompts } = await session.history({ limit: 4 });
      assert.deepEqual(prompts, ["/skill:pdf read x", "/review @a.py", '/audit a.py "b c.py"', "five"]);
    });

    test("our commands take their argument, and what is refused keeps its text", async (t) => {
      const { model, session } = await setUp(t, engine);
      await session.drafts();
      const refusals = {
        "/model nope": /No model matches "nope"/,
        "/model mock": /Several models match/,
        "/thinking hard": /hard/,
        "/tree of life": /takes no text/,
        "/modle": /no command \/modle/,
        "/skill:nope x": /no skill "nope"/,
        "/login": /only in Pi's terminal/,
        "/compact keep all": /compact/i,
        "!": /Type a shell command/,
      };
      for (const [text, message] of Object.entries(refusals)) {
        await assert.rejects(session.submit({ text, draftId: "d" }), { message });
        assert.deepEqual((await session.drafts()).aside, [{ id: "d", text }]);
      }
      assert.deepEqual((await session.submit({ text: "/export a b.md", draftId: "d" })).action, {
        command: "export",
        argument: "a b.md",
      });
      assert.equal((await session.submit({ text: "/copy" })).action.argument, "six");
      assert.match((await session.submit({ text: "/name My work" })).message, /My work/);
      assert.deepEqual([(await session.drafts()).aside, model.requests], [[], []]);

      assert.deepEqual(await completions(session, "/model ot"), ["mock/other"]);
      await Promise.all(["/model oth", "/usr/bin/env is missing"].map((text) => session.submit({ text })));
      assert.deepEqual([model.requests[0].body.model, lastPrompt(session)], ["other", "/usr/bin/env is missing"]);
      await session.submit({ text: "/health gives 500" });
      assert.equal(lastPrompt(session), "/health gives 500");
    });

    test("what is attached is listed, stays with the draft as it was, and goes with its words", async (t) => {
      const { box, model, session } = await setUp(t, engine);
      const [a, b] = [box.write("a.py", "a1\na2\na3\n"), box.write("b c.py", "b1\nb2\n")].map((it) => `file://${it}`);
      box.write("large.txt", "x".repeat(60_000));
      box.write("my shot.png", Buffer.from(PIXEL, "base64"));
      const { text: marks } = await session.attach({
        attachments: [
          { uri: a, range: lines(1, 2) },
          { uri: b, range: lines(0, 1) },
        ],
        image: PIXEL,
        list: { title: "problems", places: [{ uri: a, line: 2, message: "Unused", severity: 2 }] },
      });
      const text = `See ${marks}, @"b c.py":2, @large.txt, me@a.py and ${box.project}/my\\ shot.png.`;
      await session.saveDraft({ id: "d", text });
      session.client.child.kill("SIGKILL");
      await session.client.exited;
      box.write("a.py", "changed");

      const next = await box.open(session.path, { options: { engine } });
      const { items } = await next.attached({ text: (await next.drafts()).current.text });
      const labels = ["a.py:2-2", "b c.py:1-1", "image", "problems (1)", "b c.py:2", "my shot.png"];
      assert.deepEqual(
        items.map(({ label }) => label),
        labels,
      );
      await next.submit({ text: text.replace(items[1].mark, "") });
      assert.match(
        lastPrompt(next),
        /^See \[a.py:2-2\] {2}\[image\][^]*\na2\n[^]*a.py:3: warning: Unused\n +a3[^]*\nb2\n/,
      );
      assert.doesNotMatch(lastPrompt(next), /b1|xxx|changed/);
      assert.equal(model.sent().match(/data:image\/png/g).length, 2);

      await next.submit({ text: "/model other" });
      assert.match((await next.attached({ text })).items[2].problem, /mock\/other takes only text/);
      await assert.rejects(next.submit({ text }), { message: /mock\/other takes only text/ });
    });
  });
}

test("templates are filled as Pi fills them", async (t) => {
  const template = "$1|$2|$3|$0|$@|$ARGUMENTS|${2:-d}|${@:-all}|${@:2}|${@:0:1}|${@:2:0}|${1}|$99999999999999999999.";
  const typed = ["", "a", `doesn't "b \\"c\\" d"e '' f`, `"open a\\\\"b 'x\\y' $2`, "a\n'b\nc'", `"a\\" b`, `x "`];
  const filled = async (engine) => {
    const { box, session } = await setUp(t, engine, { story: null });
    box.write(`${box.agent}/prompts/t.md`, template);
    for (const text of typed) await session.submit({ text: `/t ${text}` });
    return messagesOf(session.path, "user").map(textOf);
  };
  assert.deepEqual(await filled("builtin"), await filled("pi"));
});

test("an extension's command is completed and run, and so is its hook on shell lines", async (t) => {
  const { box, model, session, client } = await setUp(t, "pi");
  const extension = `export default (pi) => {
    pi.registerCommand("greet", { description: "Greets", handler: async (name, { ui }) => ui.notify("Hello " + name) });
    pi.on("user_bash", () => ({ result: { output: "hooked", exitCode: 0, cancelled: false, truncated: false } }));
  }`;
  box.write(`${box.agent}/extensions/greet.js`, extension);
  assert.deepEqual([await completions(session, "/gree"), await completions(session, "/pitree")], [["/greet"], []]);
  await session.submit({ text: "/greet you all" });
  const { text: image } = await session.attach({ image: PIXEL });
  await assert.rejects(session.submit({ text: `/greet ${image}` }), { message: /takes no attachments/ });
  await session.submit({ text: "/reload" });
  await session.submit({ text: "!true" });
  assert.deepEqual([client.notices(), model.requests], [["Hello you all"], []]);
  assert.equal(messagesOf(session.path, "bashExecution")[0].output, "hooked");
});

test("paths are completed fuzzily, without what is ignored", async (t) => {
  const { box, session } = await setUp(t, "builtin");
  box.write(".gitignore", "out/\n");
  ["src/rate_limiter.py", "src/my notes/a b.md", "limiter/x.py", "out/limiter.o"].forEach((it) => box.write(it, ""));
  assert.deepEqual(await completions(session, "see\n(@ratlim"), ["@src/rate_limiter.py"]);
  assert.deepEqual(await completions(session, "@limiter"), ["@limiter/", "@src/rate_limiter.py", "@limiter/x.py"]);
  assert.deepEqual(await completions(session, '@"src/my n'), ['@"src/my notes/', '@"src/my notes/a b.md"']);
  assert.deepEqual(await completions(session, "@./out/"), ["@./out/limiter.o"]);
  assert.deepEqual(await completions(session, "!cat ratlim", true), ["src/rate_limiter.py"]);
  for (const text of ["me@src", "@src ", "ratlim", "!npm i @s"]) assert.deepEqual(await completions(session, text), []);
  box.write("fresh.txt", "");
  await until(async () => (await completions(session, "@fresh")).length);
});

test("a mention that was completed is attached, and its lines must exist", async (t) => {
  const { box, session } = await setUp(t, "builtin");
  box.write("[id].tsx", "l1\nl2\nl3\n");
  const [mention] = await completions(session, "@id].ts");
  await session.submit({ text: `${mention}:3-2` });
  assert.match(lastPrompt(session), /selection:\n```tsx\nl2\nl3\n/);
  await assert.rejects(session.submit({ text: `${mention}:4` }), { message: /has no line 4/ });
});

test("a copy of an ephemeral session takes the draft along with its attachments", async (t) => {
  const { model, client } = await setUp(t, "builtin", { story: null });
  const ephemeral = await client.start({ ephemeral: true });
  await ephemeral.say("first");
  await ephemeral.drafts();
  const { text } = await ephemeral.attach({ list: { title: "list", places: [{ message: "A finding" }] } });
  await ephemeral.saveDraft({ id: "d", text });
  const { session } = await ephemeral.forkTree();
  const { current } = await client.request("pi/drafts", { session });
  await client.request("pi/submit", { session, text: current.text });
  assert.match(model.sent(), /A finding/);
});

test("history has every session of the project, and nothing of an ephemeral one is stored", async (t) => {
  const { box, session, client } = await setUp(t, "builtin", { story: null });
  const old = box.save(new Story(box.project).talk("Old PROMPT here", "reply"));
  box.save(new Story(box.mkdir(`${box.dir}/other`)).talk("foreign prompt", "reply"));
  for (const text of ["new prompt", "!!true", "new prompt"]) await session.submit({ text });
  assert.deepEqual((await session.history()).prompts, ["new prompt", "!!true", "Old PROMPT here"]);
  assert.deepEqual((await session.history({ query: "here prompt" })).prompts, ["Old PROMPT here"]);
  fs.rmSync(old);

  addCommands(box);
  const ephemeral = await client.start({ ephemeral: true });
  const { text } = await ephemeral.attach({ list: { title: "list", places: [{ message: "secret" }] } });
  await ephemeral.submit({ text: `/review secret ${text}` });
  assert.match((await ephemeral.history()).prompts[0], /secret/);
  assert.deepEqual((await session.history()).prompts, ["new prompt", "!!true"]);
  assert.doesNotMatch(JSON.stringify(filesIn(box.home)), /secret/);
});

test("an old attachment is removed only if no draft names it", async (t) => {
  const { box, session } = await setUp(t, "builtin");
  const attach = async (message) => (await session.attach({ list: { title: "list", places: [{ message }] } })).text;
  const [kept, dropped] = [await attach("kept"), await attach("dropped")];
  await session.saveDraft({ id: "d", text: kept });
  const folder = `${box.home}/.local/share/pitree/attachments`;
  fs.readdirSync(folder).forEach((name) => fs.utimesSync(`${folder}/${name}`, 1, 1));
  await attach("new");
  await assert.rejects(session.submit({ text: dropped }), { message: /no longer stored/ });
  await session.submit({ text: kept });
  assert.match(lastPrompt(session), /kept/);
});
