// Commands that are allowed for good, and a refusal with a reason.
import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";
import { results, setUp } from "./support/engine.js";
import { bash, filesIn } from "./support/project.js";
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
