// What a run asks the user.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { sleep } from "../support/sandbox.js";
import { messagesOf, text } from "../support/stories.js";
import { bash, setUp } from "./setup.js";

test("a question shows whole, takes no focus, and no typed key answers it", async (t) => {
  const { box, model, nvim } = await setUp(t);
  const made = (name) => fs.existsSync(`${box.project}/${name}`);
  const release = model.hold({ text: "```\nan open fence", ...bash("touch made # [a](b) `c`\n# ```\n# **d**") });
  model.reply(bash("touch refused"));
  await nvim.go("◆");
  await nvim.do("igo<C-s>typing", "an open fence");
  release();
  await nvim.see("▌Waiting for you Rate limiting", "│ touch made # [a](b) `c`", "│ # ```", "│ # **d**");
  await nvim.see("Waiting for you · Rate limiting", "● Waiting for you", " answer");
  assert.match(await nvim.lua("return require('pitree').statusline()"), / · Waiting for you$/);
  await nvim.picture("nvim-approval");

  const [question] = (await nvim.info()).questions;
  await nvim.type(" 1 y ga1<CR>2<Esc>1G yy<C-w>k1G2G G<CR><C-w>b");
  await nvim.hasDraft("typing 1 y ga1\n2");
  await nvim.do("ga", "1 Allow once");
  await nvim.picture("nvim-answer");
  await nvim.type("<CR><CR> q");
  await nvim.seeNo("1 Allow once");
  await nvim.do(":PiTree session<CR>", "Engine");
  assert.deepEqual([(await nvim.info()).questions, made("made")], [[question], false]);

  await nvim.type("qga11<Esc>");
  await nvim.decide("│ touch refused", 3);
  await nvim.see("◆   pi Done.");
  assert.deepEqual([made("made"), made("refused")], [true, false]);
  await nvim.hasDraft("typing 1 y ga1\n2");
});

test("a question and its menu are gone after a stop", async (t) => {
  const { box, model, nvim } = await setUp(t);
  model.reply(bash("touch made"));
  await nvim.go("◆");
  await nvim.do("igo<C-s><Esc>", "│ touch made");
  await nvim.do("ga", "1 Allow once");
  await nvim.type(":PiTree stop<CR>");
  await nvim.seeNo(/Allow once|Waiting for you/);
  await nvim.at(/^$/, "pitree-prompt");
  await nvim.do("ga", "no question");
  assert.equal(fs.existsSync(`${box.project}/made`), false);
});

const EXTENSION = `export default (pi) => pi.registerTool({
  name: "survey", label: "Survey", description: "Asks", parameters: { type: "object", properties: {} },
  async execute(_id, _input, _signal, _update, { ui }) {
    const answers = [await ui.select("Colour?", ["red", "green"]), await ui.select("Size?", ["big"]), await ui.input("Name?")];
    return { content: [{ type: "text", text: answers.join() }], details: {} };
  },
});`;

test("an extension's choices and texts are answered or dismissed", async (t) => {
  const prepare = (box) => [box.installPi(), box.write(`${box.agent}/extensions/survey.js`, EXTENSION)];
  const { file, model, nvim } = await setUp(t, { prepare, options: { engine: "pi" } });
  model.reply({ calls: [["survey", {}]] });
  await nvim.go("◆");
  await nvim.type("igo<C-s>");
  await nvim.decide("Run the tool survey?", 1);
  await nvim.decide("Colour?", 2);
  await nvim.decide("Size?", 2);
  await nvim.decide("Name?", "iAda<Esc>:w<CR>");
  await nvim.see("◆   pi Done.");
  assert.deepEqual(messagesOf(file, "toolResult").at(-1).content, [text("green,,Ada")]);
});

test("one chord allows from the prompt, a second press allows nothing unread, and typing goes on in place", async (t) => {
  const { box, model, nvim } = await setUp(t);
  const made = (name) => fs.existsSync(`${box.project}/${name}`);
  model.reply(bash("touch first"), bash("touch second"), bash("touch third"));
  await nvim.go("◆");
  await nvim.do("igo<C-s>ad<Left>", "│ touch first", "^g^y allow");
  await nvim.picture("nvim-sandbox-offer");
  await nvim.lua(`require("pitree.sessions.session").listen(function(session)
    if (session:question() or {}).detail == "touch second" and not vim.g.pressed then
      vim.g.pressed = true
      require("pitree.task").run(require("pitree.sessions.questions").allow_once, session)
    end
  end)`);
  // The time for which a new question counts as unread.
  await sleep(700);
  await nvim.do("<C-g><C-y>b", "│ touch second", "This question is new");
  assert.deepEqual([made("first"), made("second")], [true, false]);

  await nvim.do("<End><C-g><C-a>", "6 Use the sandbox for this session", "ignored");
  await nvim.picture("nvim-sandbox-menu");
  await nvim.do("6", "sandbox touch third", "◆   pi Done.");
  await nvim.type("e");
  await nvim.hasDraft("abde");
});
