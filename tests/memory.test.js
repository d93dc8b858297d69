// What the server remembers for an editor: drafts, the session in use, and the way out of an error.
import assert from "node:assert/strict";
import fs from "node:fs";
import { dirname } from "node:path";
import { test } from "node:test";
import { Sandbox, sleep, until } from "./support/sandbox.js";
import { line, six, user } from "./support/stories.js";

/** `aside [box] waiting` */
function drawn({ aside, current, waiting }) {
  const texts = (drafts) => drafts.map((it) => it.text).join();
  return `${texts(aside)} [${current.text}] ${texts(waiting)}`.trim();
}

async function kill(client) {
  client.child.kill("SIGKILL");
  await client.exited;
}

const dataFiles = (box) => fs.globSync(`${box.home}/.local/share/pitree/drafts/*/*.json`);
const reopen = async (box, params) => {
  const client = await box.serve();
  return client.bind(await client.request("pi/reopen", params));
};

test("each session has its own drafts, and all of them outlive a killed server", async (t) => {
  const box = new Sandbox(t);
  const first = await box.open(box.save(six(box.project)));
  const second = await first.client.resume(box.save(six(box.project)));
  await first.saveDraft({ id: "a", text: "typed" });
  assert.equal(drawn(await first.saveDraft({ id: "selected", text: "three" })), "typed [three]");
  await first.saveDraft({ id: "b", text: "inline", place: "inline" });
  await first.saveDraft({ text: "half a lab", place: "label", entryId: "e1" });
  await first.saveDraft({ text: "shorter", place: "replacement", entryId: "e2" });
  await second.saveDraft({ id: "c", text: "other\n🌲" });
  await kill(first.client);

  const again = await box.open(first.path);
  assert.equal(drawn(await again.drafts()), "typed,inline [three]");
  assert.match(again.client.notices().join(), /label that you were typing for "one" was kept/);
  assert.equal(drawn(await (await again.client.resume(second.path)).drafts()), "[other\n🌲]");
  const drafted = async () => [
    (await again.entry({ entryId: "e1" })).labelDraft,
    (await again.entry({ entryId: "e2" })).replacementDraft,
  ];
  assert.deepEqual(await drafted(), ["half a lab", "shorter"]);
  await again.label({ entryId: "e1", label: "whole" });
  await again.editContext({ entryId: "e2", replacement: "short" });
  assert.deepEqual(await drafted(), [undefined, undefined]);
  for (const file of dataFiles(box)) {
    const modes = [file, dirname(file)].map((it) => fs.statSync(it).mode & 0o777);
    assert.deepEqual([modes, JSON.parse(box.read(file)).version], [[0o600, 0o700], 1]);
  }
});

for (const engine of ["builtin", "pi"]) {
  test(`${engine}: after a kill, a prompt is in the session or among the drafts, and never in both`, async (t) => {
    const box = new Sandbox(t);
    box.installPi();
    const model = await box.model();
    const session = await box.open(box.save(six(box.project)), { options: { engine } });
    model.hold({ text: "slow" });
    for (const text of ["recorded", "queued"]) {
      await session.saveDraft({ id: text, text, place: "sent" });
      session.say(text, { draftId: text }).catch(() => {});
    }
    await until(() => model.requests.length);
    await kill(session.client);
    const again = await box.open(session.path);
    assert.deepEqual([drawn(await again.drafts()), (await again.texts())[6]], ["[queued]", "recorded"]);
  });
}

test("two editors on one session never overwrite each other's drafts", async (t) => {
  const box = new Sandbox(t);
  const path = box.save(six(box.project));
  const [one, two] = [await box.open(path), await box.open(path)];
  await one.saveDraft({ id: "a", text: "first" });
  assert.equal(drawn(await two.drafts()), "first []");
  await two.saveDraft({ id: "a", text: "second" });
  await one.saveDraft({ id: "a", text: "first, longer" });
  await Promise.all([one, two].map((it) => kill(it.client)));
  assert.equal(drawn(await (await box.open(path)).drafts()), "second [first, longer]");
});

test("a server that starts before the last has ended still gets its drafts", async (t) => {
  const box = new Sandbox(t);
  const old = await box.open(box.save(six(box.project)));
  await old.saveDraft({ id: "a", text: "typed" });
  const next = await box.open(old.path);
  await next.drafts();
  await old.client.end();
  const { params } = await until(() => next.client.notifications.find((it) => it.method === "pi/didChangeDrafts"));
  assert.deepEqual([drawn(params), params.offered.text], ["typed []", "typed"]);
});

test("an ephemeral session's drafts never reach the disk, and ending it needs a question", async (t) => {
  const box = new Sandbox(t);
  const session = await (await box.serve()).start({ ephemeral: true });
  assert.equal(session.opened.endWarning, undefined);
  await session.use();
  await session.saveDraft({ id: "a", text: "secret" });
  assert.match((await session.info()).endWarning, /ephemeral.*loses what you typed/);
  for (let count = 0; count < 2; count++) await (await session.client.start({ ephemeral: true })).use();
  assert.equal(drawn(await session.drafts()), "[secret]");
  await session.client.end();
  assert(!fs.existsSync(`${box.home}/.local/share/pitree`));
});

test("a draft of a session that never got a file comes back in the next new one", async (t) => {
  const box = new Sandbox(t);
  box.save(six(box.project));
  const fresh = await (await box.serve()).start({ name: "Plan" });
  await fresh.use();
  await fresh.saveDraft({ id: "a", text: "not sent yet" });
  await kill(fresh.client);
  const again = await reopen(box);
  assert.deepEqual(
    [again.opened.name, again.opened.standIn, drawn(await again.drafts())],
    ["Plan", false, "[not sent yet]"],
  );
});

test("the editors' own draft files are taken over whole", async (t) => {
  const box = new Sandbox(t);
  box.save(six(box.project));
  const session = await reopen(box, {
    draftFile: box.write("../nvim.json", '\ufeff["set aside", "in\\nthe box"]\r\n'),
  });
  const neovim = `${box.dir}/nvim.json`;
  const code = box.write("../code.json", { text: "typed", aside: ["a", "b"], waiting: ["sent"], offered: "x" });
  const damaged = box.write("../damaged.json", '["private');
  for (const draftFile of [code, damaged]) await session.client.request("pi/reopen", { draftFile });
  assert.match(session.client.notices().join(), /damaged \(line 1.*left alone/);
  await kill(session.client);
  assert.equal(drawn(await (await box.open(session.path)).drafts()), "set aside,typed,a,b,sent [in\nthe box]");
  assert.deepEqual([neovim, code, damaged].map(fs.existsSync), [false, false, true]);
});

test("a draft file that is damaged, or of a later format, is reported and left alone", async (t) => {
  const box = new Sandbox(t);
  const session = await box.open(box.save(six(box.project)));
  await session.saveDraft({ id: "a", text: "typed" });
  await session.client.end();
  const [file] = dataFiles(box);
  for (const [text, cause] of [
    ['{"version":2}', /has format 2.*Update pitree/],
    ['{"version":1,"dra', /is damaged/],
  ]) {
    box.write(file, text);
    const again = await box.open(session.path);
    await again.drafts();
    await again.saveDraft({ id: "b", text: "new" });
    assert.match(again.client.notices().join(), cause);
    assert.equal(box.read(file), text);
  }
});

test("a root comes back to the session in use, unless another has had a message since", async (t) => {
  const box = new Sandbox(t);
  const model = await box.model();
  const [older, newer] = [box.save(six(box.project)), box.save(six(box.project))];
  const first = await reopen(box);
  assert.equal(first.path, newer);
  // A run that the user left going is no sign that they went on elsewhere.
  const finish = model.hold({ text: "slow" });
  const running = first.say("go");
  await until(() => model.requests.length);
  await (await first.client.resume(older)).use();
  finish();
  await running;
  await kill(first.client);
  const second = await reopen(box);
  assert.deepEqual([second.path, (await second.client.resume()).path], [older, newer]);
  await sleep(5);
  fs.appendFileSync(newer, line("later", "e6", { message: user("In the terminal") }));
  assert.equal((await reopen(box, { previous: { path: older } })).path, older);
  await sleep(5);
  fs.appendFileSync(newer, line("latest", "later", { message: user("In the terminal") }));
  assert.equal((await reopen(box)).path, newer);
  fs.rmSync(newer);
  assert.equal((await reopen(box)).path, older);
  fs.rmSync(older);
  assert.equal((await reopen(box)).opened.standIn, true);
});

test("a session belongs to its own root, whichever it was opened from", async (t) => {
  const box = new Sandbox(t);
  const [other, closed] = ["other", "closed"].map((name) => box.mkdir(`${box.dir}/${name}`));
  const client = await box.serve({ roots: [box.project, other] });
  const rootOf = async (cwd) => (await client.resume(box.save(six(cwd)))).opened.rootPath;
  assert.deepEqual([await rootOf(other), await rootOf(closed)], [other, box.project]);
});

test("an error's remedy gets past it, and a copy takes the drafts along", async (t) => {
  const box = new Sandbox(t);
  await box.model();
  const session = await box.open(box.save(six(`${box.dir}/gone`)));
  const { client } = session;
  const remedied = async (failing) => {
    const { remedy } = (await failing.then(assert.fail, (error) => error)).data;
    return [remedy.title, remedy.retry, await client.request(remedy.method, remedy.params)];
  };
  await session.drafts();
  const [title, retry, info] = await remedied(session.say("go", { draftId: "a" }));
  assert.deepEqual([title, retry, info.cwd], ["Fork It Here", true, box.project]);
  const copy = client.bind(info);
  assert.deepEqual([drawn(await session.drafts()), drawn(await copy.drafts())], ["[]", "go []"]);
  await copy.say("go", { draftId: "a" });
  assert.equal(drawn(await copy.drafts()), "[]");

  const [replace] = await remedied(copy.export({ path: box.write("page.md", "old") }));
  assert.deepEqual([replace, /five/.test(box.read("page.md"))], ["Replace It", true]);
  const headless = box.save(six(box.project).lines().slice(1).join("\n"), "headless.jsonl");
  const [repair, again, mended] = await remedied(client.resume(headless));
  assert.deepEqual([repair, again, mended.stats.totalMessages], ["Repair It", false, 6]);
});
