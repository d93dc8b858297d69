import assert from "node:assert/strict";
import http from "node:http";
import { test } from "node:test";
import { HOSTILE } from "./support/browser.js";
import { startGists } from "./support/gists.js";
import { contextIn } from "./support/pi.js";
import { binary, Sandbox } from "./support/sandbox.js";
import { Story } from "./support/stories.js";

test("Markdown and JSONL hold the active branch, and no file is replaced unasked", async (t) => {
  const box = new Sandbox(t);
  const session = await box.open(box.example());
  const markdown = box.read((await session.export({ path: "notes.md" })).path);
  assert.match(markdown, /^# Rate limiting\n\n## You\n\nClients are flooding.*Compacted from.*Tell clients/s);
  assert.doesNotMatch(markdown, /Redis/);
  assert.deepEqual(contextIn(box, (await session.export({ format: "jsonl" })).path), await session.context());
  box.write("notes.md", "mine");
  await assert.rejects(session.export({ path: "notes.md" }), { kind: "exists" });
  assert.deepEqual([(await box.run("export", "notes.md")).code, box.read("notes.md")], [1, "mine"]);
  await box.run("export", "notes.md", "--force");
  assert.equal(box.read("notes.md"), markdown);
  await assert.rejects(session.export({ path: session.path, overwrite: true }), { message: /is a session/ });
  const elsewhere = box.write("kept/other.jsonl", box.read(session.path));
  await assert.rejects(session.export({ path: elsewhere, overwrite: true }), { message: /is a session/ });
  await box.exec("mkfifo", ["pipe"]);
  await assert.rejects(session.export({ path: "pipe", overwrite: true }), { message: /not a regular file/ });
  assert.equal(box.read((await session.export({ path: "notes.markdown" })).path), markdown);
});

test("the export of a branch has the name that was given on another", async (t) => {
  const box = new Sandbox(t);
  const session = await box.open(box.save(new Story(box.project).talk("one", "two", "three", "four")));
  await session.name({ name: "Given later" });
  await session.navigate({ entryId: "e2" });
  assert.match((await box.run("export", "-", "--format", "md")).stdout, /^# Given later\n[^]*two\n$/);
});

test("prompts stay as typed, HTML stays text, labels are kept, and what is for the model alone is not shown", async (t) => {
  const box = new Sandbox(t);
  const story = new Story(box.project).talk("Fix __init__.py", `${HOSTILE}\n\n\`<b>\``, "plain_words only");
  story.add("custom_message", { customType: "x", content: "for the model", display: false });
  story.add("custom_message", { customType: "x", content: "for everybody", display: true });
  const session = await box.open(box.save(story.add("label", { targetId: "e2", label: "works" })));
  const { stdout, stderr } = await box.run("export", "-", "--format", "markdown");
  assert.equal(stderr, "pitree: No secrets were found.\n");
  assert.match(
    stdout,
    /^# Fix \\_\\_init\\_\\_.py\n\n## You\n\n```\nFix __init__.py\n```\n\n## Pi\n\nLabel: `works`\n/,
  );
  assert.match(stdout, /&lt;img src=x[^]*`<b>`\n\n## You\n\nplain_words only\n\n## Note\n\nfor everybody\n$/);
  assert.doesNotMatch(stdout, /<\/?(script|img|iframe)|[^\\]!\[/);

  const { entries } = await session.transcript({ html: true });
  assert.match(entries[0].html, />Fix __init__.py</);
  const shown = [(await box.run("export", "-")).stdout, JSON.stringify([entries, await session.rows()])];
  assert.deepEqual(
    shown.map((text) => /for the model/.test(text)),
    [false, false],
  );
  assert((await session.rows({ filter: "all" })).some((row) => row.text === "for the model"));
  assert.deepEqual(contextIn(box, (await session.export({ format: "jsonl" })).path), await session.context());
});

test("share asks first, uploads the redacted page as a secret gist, and explains refusals", async (t) => {
  const box = new Sandbox(t);
  const { url: api, requests: posts, answers } = await startGists(box);
  Object.assign(box.env, { PITREE_GITHUB_API_URL: api, GH_TOKEN: "" });
  box.env.PATH = box.bin;
  const session = await box.open(box.save(new Story(box.project).talk("my token is from-gh-0123456789")));
  await assert.rejects(session.share(), { kind: "share", message: /GH_TOKEN.*gh auth login/ });
  box.write(`${box.bin}/gh`, "#!/bin/sh\necho from-gh-0123456789", { mode: 0o755 });
  await assert.rejects(session.share(), { kind: "cancelled" });
  assert.match(
    session.client.asked[0].params.message,
    /Anyone with the link.*1 message.*exact page: .*html.*Redacted 1 secret.*is from••••/s,
  );
  assert.equal(session.client.asked[0].params.actions[0].title, "Keep It Private");
  assert.deepEqual([(await box.run("share")).code, posts], [1, []]);

  session.client.choose("Share");
  assert.deepEqual(await session.share(), {
    url: "https://gisthost.github.io/?abc123",
    gistUrl: "https://gist.github.com/abc123",
    redactions: 1,
  });
  const [{ url, headers, body }] = posts;
  assert.deepEqual(
    [url, headers.authorization, headers.accept, body.public],
    ["/gists", "Bearer from-gh-0123456789", "application/vnd.github+json", false],
  );
  assert.match(body.files["index.html"].content, /my token is \[redacted/);
  assert.doesNotMatch(JSON.stringify(body), /from-gh/);
  for (const [status, said, message, errors] of [
    [401, "Bad credentials", /not valid/],
    [404, "Not Found", /gist scope/],
    [403, "API rate limit exceeded", /later/],
    [
      422,
      "Validation Failed",
      /Validation Failed \(files missing_field; too large\)\. Nothing was shared/,
      [{ field: "files", code: "missing_field" }, "too large"],
    ],
    [502, undefined, /answered 502\. The gist may exist/],
    [201, undefined, /The gist may exist/],
  ]) {
    answers.push([status, { message: said, errors }]);
    await assert.rejects(session.share(), { kind: "share", message });
  }
  Object.assign(box.env, { GH_TOKEN: "first", GITHUB_TOKEN: "second" });
  assert.deepEqual([(await box.run("share", "--yes")).code, posts.at(-1).headers.authorization], [0, "Bearer first"]);
  box.save(new Story(box.project).talk("x ".repeat(6_000_000)));
  assert.match((await box.run("share", "--yes")).stderr, /over 10 MB/);
});

test("Ctrl+C stops an upload that hangs, and says that the gist may exist", async (t) => {
  const box = new Sandbox(t);
  box.save(new Story(box.project).talk("hello"));
  const silent = http.createServer(() => child.kill("SIGINT"));
  await new Promise((resolve) => silent.listen(0, "127.0.0.1", resolve));
  box.defer(() => silent.close());
  Object.assign(box.env, {
    GH_TOKEN: "test-token",
    PITREE_GITHUB_API_URL: `http://127.0.0.1:${silent.address().port}`,
  });
  const child = box.spawn(binary, ["share", "--yes"]);
  assert.match(Buffer.concat(await child.stderr.toArray()).toString(), /The upload was stopped. The gist may exist/);
});
