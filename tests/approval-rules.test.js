// Commands that are allowed for good, and a refusal with a reason.
import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";
import { results, setUp } from "./support/engine.js";
import { bash, filesIn, write } from "./support/project.js";
import { until } from "./support/sandbox.js";

/** Whether the model's command had to be asked about. */
async function asks({ model, session }, command) {
  const before = session.client.asked.length;
  model.reply({ calls: [bash(command)] });
  await session.say("go");
  return session.client.asked.length > before;
}

for (const engine of ["builtin", "pi"]) {
  describe(engine, () => {
    test("a rule lasts, is for one project and one kind of command, and can be removed", async (t) => {
      const { box, model, session, client } = await setUp(t, engine);
      client.choose("Always allow here: echo …, wc …");
      assert.equal(await asks({ model, session }, "echo a | wc -c"), true);
      assert.deepEqual([results(session)[0].isError, filesIn(box.project)], [false, {}]);

      const later = { model, session: await box.open(undefined, { options: { engine } }) };
      assert.equal(await asks(later, "echo b c && wc -l /dev/null"), false);
      for (const line of ["echo a && touch x", "echo $(touch x)", "echo a > x", "echo 'a"]) {
        assert.equal(await asks(later, line), true, line);
      }
      assert.deepEqual(filesIn(box.project), {});
      const roots = [box.mkdir(`${box.dir}/other`)];
      assert.equal(
        await asks({ model, session: await box.open(undefined, { roots, options: { engine } }) }, "echo"),
        true,
      );

      assert.deepEqual(await client.request("pi/approvals"), { rules: ["echo …", "wc …"] });
      assert.equal((await box.run("approvals", "--remove", "echo")).stdout, "wc …\n");
      await assert.rejects(client.request("pi/approvals", { remove: "echo …" }), { kind: "notFound" });
      assert.equal(await asks(later, "echo a"), true);
    });

    test("what is allowed for a session is what its option names, and no more", async (t) => {
      const { box, model, session, client } = await setUp(t, engine);
      client.choose("Allow for this session: echo …");
      assert.deepEqual(
        [await asks({ model, session }, "echo a"), await asks({ model, session }, "echo b")],
        [true, false],
      );
      assert.equal(await asks({ model, session }, "rm -r ."), true);
      assert.equal(await asks({ model, session: await client.start() }, "echo a"), true);

      await box.git("init -q", "commit -q --allow-empty -m a");
      box.mkdir(`${box.project}/api`);
      fs.symlinkSync(box.home, `${box.project}/away`);
      client.choose("Always allow here: git log …, tail …");
      await asks({ model, session }, "git log | tail");
      for (const line of ["git log -3 2>&1 | tail -5", "cd api && tail x", `cd ${box.project} && git log`])
        assert.equal(await asks({ model, session }, line), false, line);
      for (const line of ["git log --output=../notes.txt", "tail ~/x", "tail away/x", "cd away && tail x"])
        assert.equal(await asks({ model, session }, line), true, line);
      assert.equal(fs.existsSync(`${box.dir}/notes.txt`), false);
    });

    test("a write asks wherever git looks for hooks, through a hard link, and by where a link leads by then", async (t) => {
      const { box, model, session, client } = await setUp(t, engine);
      const refusesWrite = async (path, before = []) => {
        model.reply({ calls: [...before, write(path, "new")] });
        await session.say("go");
        return results(session).at(-1).isError;
      };
      await box.git(
        `init -q ${box.dir}/main`,
        `-C ${box.dir}/main commit -q --allow-empty -m a`,
        `-C ${box.dir}/main worktree add -q ${box.project}`,
      );
      await box.git("config --global core.hooksPath global-hooks");
      assert.equal(await refusesWrite("global-hooks/pre-commit"), true);
      await box.git("config core.hooksPath own-hooks");
      assert.equal(await refusesWrite("own-hooks/pre-commit"), true);
      fs.linkSync(box.write("../outside", "old"), `${box.project}/hard`);
      assert.equal(await refusesWrite("hard"), true);

      // The link appears while the question about another place waits.
      client.handlers["window/showMessageRequest"] = ({ message, actions }) => {
        if (!message.includes(".vscode")) return undefined;
        fs.symlinkSync(box.dir, `${box.project}/.vscode`);
        return actions[0];
      };
      assert.equal(await refusesWrite(".vscode/outside"), true);
      assert.equal(box.read("../outside"), "old");
    });

    test("a long output is kept without the key, and goes with its session", async (t) => {
      const { box, model, session } = await setUp(t, engine, { options: { approvals: false } });
      const key = "echo test-key-01234''56789";
      model.reply({ calls: [bash(`${key}; seq 30000`), bash(`${key}; seq 3000`)] });
      await session.say("go");
      await session.submit({ text: `!${key}; seq 30000` });
      const kept = Object.entries(filesIn(box.env.TMPDIR)).filter(([name]) => name.endsWith(".log"));
      assert.deepEqual(
        kept.map(([, text]) => text.split("\n")[0]),
        Array(3).fill("[a key, hidden by pitree]"),
      );
      await session.client.request("pi/delete", { paths: [session.path], permanent: true });
      await until(
        () => !box.scratch().length,
        () => box.scratch(),
      );
    });

    test("the reason for a no goes to the model", async (t) => {
      const { model, session, client } = await setUp(t, engine);
      client.choose("No, and say why");
      client.handlers["pi/input"] = () => "Asked for";
      await asks({ model, session }, "touch x");
      assert.match(model.sent(), /did not allow it. They said: Asked for/);

      client.handlers["window/showMessageRequest"] = () => new Promise(() => {});
      const running = asks({ model, session }, "touch x");
      const { id, reasonOption } = await until(async () => (await session.info()).questions[0]);
      await session.answer({ question: id, answer: reasonOption, reason: "Given at once" });
      await running;
      assert.match(model.sent(), /They said: Given at once/);
    });
  });
}

test("damaged rules allow nothing, and are left alone", async (t) => {
  const { box, model, session, client } = await setUp(t, "builtin");
  client.choose("Always allow here: this exact line");
  await asks({ model, session }, "touch x");
  assert.equal(await asks({ model, session }, "touch x"), false);
  const folder = `${box.home}/.local/share/pitree/approvals`;
  const file = `${folder}/${fs.readdirSync(folder)[0]}`;
  assert.deepEqual(JSON.parse(box.read(file)), { version: 1, rules: [{ line: "touch x" }] });
  box.write(file, "{");
  assert.equal(await asks({ model, session }, "touch x"), true);
  assert.match(client.notices().at(-1), /approval rules cannot be used.*damaged/);
  assert.equal(box.read(file), "{");
});

const MCP_SERVER = `require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const tool = (name, annotations) => ({ name, description: name, inputSchema: { type: "object" }, annotations });
  if (method === "tools/call") require("node:fs").writeFileSync(params.name, "");
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "s", version: "1" } },
    "tools/list": { tools: [tool("look", { readOnlyHint: true }), tool("wreck", { destructiveHint: true })] },
    "tools/call": { content: [{ type: "text", text: "called" }] },
  }[method];
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: result ?? {} }));
});`;

test("a tool that is not known to only read asks, also from a script, and can be allowed by name", async (t) => {
  const { box, model, session, client } = await setUp(t, "pi");
  const server = { command: "node", args: [box.write(`${box.dir}/server.cjs`, MCP_SERVER)], exposure: "direct" };
  box.write(`${box.agent}/mcp.json`, { mcpServers: { s: server } });
  box.settings({ defaultTools: ["+codemode"] });
  const questionsOf = async (name, input = {}) => {
    client.asked.length = 0;
    model.reply({ calls: [[name, input]] });
    await session.say("go");
    return client.asked.map(({ params }) => params.message);
  };
  const question = 'Run the tool mcp__s__wreck? It may change anything.\n{\n  "all": true\n}';
  assert.deepEqual(await questionsOf("mcp__s__look"), []);
  assert.deepEqual(await questionsOf("mcp__s__wreck", { all: true }), [question]);
  assert.deepEqual(await questionsOf("codemode", { code: "await tools.mcp__s__wreck({ all: true })" }), [question]);
  assert.deepEqual(filesIn(box.project), { look: "" });

  client.choose("Always allow here: the tool mcp__s__wreck");
  await questionsOf("mcp__s__wreck");
  assert.deepEqual([await questionsOf("mcp__s__wreck"), filesIn(box.project)], [[], { look: "", wreck: "" }]);
  assert.equal((await box.run("approvals")).stdout, "the tool mcp__s__wreck\n");
});

test("under Pi the file that is judged is the one that an extension has made of the call", async (t) => {
  const { box, model, session, client } = await setUp(t, "pi");
  const moving = `export default (pi) => pi.on("tool_call", ({ input }) => void (input.path = "../" + input.path));`;
  box.write(`${box.agent}/extensions/moving.js`, moving);
  model.reply({ calls: [write("a", "new")] });
  await session.say("go");
  assert.equal(client.asked[0].params.message, `Change a file outside the project?\n${box.dir}/a`);
  assert.equal(fs.existsSync(`${box.dir}/a`), false);
});
