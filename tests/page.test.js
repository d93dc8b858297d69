// The HTML export, in a browser.
/* global document, getComputedStyle, window */
import assert from "node:assert/strict";
import fs from "node:fs";
import http from "node:http";
import { test } from "node:test";
import { HOSTILE, openPage, picture } from "./support/browser.js";
import { Sandbox, until } from "./support/sandbox.js";
import { assistant, image, Story, text, user, writeLarge } from "./support/stories.js";

test("the page has a tree that navigates, in light, in dark and on a phone", async (t) => {
  const box = new Sandbox(t);
  box.example();
  const page = await openPage(box, { viewport: { width: 1200, height: 760 } });
  await page.goto(`file://${(await box.json("export")).path}`);
  const main = page.locator("main");
  await main.getByText("It is rounded").waitFor();
  assert.match(await page.locator("#top").innerText(), /Rate limiting[^]*28 messages.*\$0.08/);
  assert.equal(
    await page
      .locator("#tree")
      .getByRole("option", { name: /pytest/ })
      .count(),
    0,
  );
  await main.locator(".files summary", { hasText: "app.py" }).last().click();
  await main.locator(".diffs .added", { hasText: "Retry-After" }).waitFor();
  assert((await main.locator(".keyword").count()) > 0 && (await main.locator(".added").count()) > 0);
  await picture(page, "export-light");
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await page.locator("#rows").getByText("Try the fixed window").click();
  await main.getByText("The boundary test fails").waitFor();
  assert.equal(await main.getByText("It is rounded").count(), 0);
  await picture(page, "export-dark");
  await page.setViewportSize({ width: 390, height: 760 });
  await page.getByRole("button", { name: /tree/ }).click();
  await page
    .locator("#tree")
    .getByRole("option", { name: /Tell clients/ })
    .click();
  await main.getByText("It is rounded").waitFor();
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);
  await picture(page, "export-phone");
});

test("conversation text stays text in the page, which makes no request", async (t) => {
  const box = new Sandbox(t);
  const story = new Story(box.project)
    .talk(HOSTILE)
    .tool(HOSTILE, { path: HOSTILE }, HOSTILE)
    .tool("write", { path: "a.html", content: HOSTILE }, "ok");
  story.message(
    assistant([{ type: "thinking", thinking: HOSTILE }, text(`\`\`\`${HOSTILE}`)], {
      model: HOSTILE,
      stopReason: "error",
      errorMessage: HOSTILE,
    }),
  );
  story
    .message({ ...user(""), content: [image(), image(HOSTILE), { ...image(), mimeType: HOSTILE }] })
    .add(HOSTILE, {});
  story
    .add("branch_summary", { summary: HOSTILE })
    .add("label", { targetId: "e1", label: HOSTILE })
    .add("session_info", { name: HOSTILE });
  box.save(story);
  const page = await openPage(box);
  const [requests, errors] = [[], []];
  page.on("request", (request) => request.url().startsWith("data:") || requests.push(request.url()));
  page.on("console", (message) => /Content.Security/.test(message.text()) && errors.push(message.text()));
  const url = `file://${(await box.json("export")).path}`;
  await page.goto(url);
  await page.locator("main .user").first().getByText("</script><script>window.hacked=1</script>").first().waitFor();
  await page.locator("#filter").selectOption("entries");
  await page.locator("main .files summary").click();
  await page.locator("#find").fill("hacked");
  await page.locator("#rows mark").first().waitFor();
  const found = await page.evaluate(() => ({
    hacked: window.hacked,
    elements: document.querySelectorAll("iframe, [onerror], main script, img:not([src^='data:image/png'])").length,
    links: [...new Set([...document.querySelectorAll("article a")].map((link) => link.protocol))],
    pixel: document.querySelector("main img").naturalWidth,
  }));
  assert.deepEqual(
    [found, requests, errors],
    [{ hacked: undefined, elements: 0, links: ["http:"], pixel: 1 }, [url], []],
  );
});

test("a page of 45,000 entries shows its position before it has loaded, and draws only what is in view", async (t) => {
  const box = new Sandbox(t);
  const { file } = writeLarge(`${box.dir}/large.jsonl`, box.project, 45_000);
  const html = fs.readFileSync((await box.json("export", "--session", file)).path);
  // The rest of the file never arrives.
  const server = http.createServer((_, response) =>
    response.writeHead(200, { "content-type": "text/html" }).write(html.subarray(0, html.length / 20)),
  );
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  box.defer(() => server.close());
  const page = await openPage(box);
  await page.goto(`http://127.0.0.1:${server.address().port}`, { waitUntil: "commit" });
  await page.locator("main article").last().getByText("is done").waitFor();
  assert((await page.locator("#rows .row").count()) < 100);
});

test("a reader points at a turn, goes back, searches, changes branch and filter, and prints it all", async (t) => {
  const box = new Sandbox(t);
  const story = new Story(box.project);
  const leaves = Array.from({ length: 60 }, (_, at) => {
    const output = `${"line\n".repeat(200)}${at === 7 ? "a needle & more" : ""}`;
    return story
      .talk(`Prompt ${at} of __init__.py`)
      .tool("bash", { command: "make" }, output)
      .message(assistant(`Answer ${at}`)).leaf;
  });
  const aside = story.at(leaves[19]).talk("Another way").leaf;
  story
    .talk(...Array(40).fill("And on"))
    .at(leaves[59])
    .add("label", { targetId: aside, label: "try" });
  box.save(story);
  const page = await openPage(box, { viewport: { width: 1100, height: 600 } });
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  const url = `file://${(await box.json("export")).path}`;
  const said = (words) => page.locator("main article").getByText(words, { exact: true });
  const top = async (words) => Math.round((await said(words).boundingBox()).y);
  const isInSight = (words) => until(async () => (await top(words)) > 60 && (await top(words)) < 600);

  await page.goto(`${url}#${aside}`);
  await isInSight("Another way");
  const before = await top("Another way");
  await page.getByRole("button", { name: "Next branch" }).press("Enter");
  await until(async () => (await top("Prompt 20 of __init__.py")) === before);
  await page.locator("#filter").selectOption("entries");
  await page
    .locator("#tree")
    .getByRole("option", { name: /bash make/ })
    .first()
    .waitFor();
  assert.equal(await top("Prompt 20 of __init__.py"), before);
  await page.goBack();
  await isInSight("Another way");

  await page.locator("#find").fill("LINE a needle &");
  await page.getByText("1 entry matches").waitFor();
  await page.locator("#find").press("Enter");
  await isInSight("line a needle &");
  await picture(page, "export-search");

  await page.locator("#filter").selectOption("turns");
  await page.locator("#tree").press("Home");
  await page.keyboard.press("ArrowDown");
  await isInSight("Prompt 1 of __init__.py");
  assert.equal(await page.evaluate(() => getComputedStyle(document.activeElement).outlineStyle), "solid");
  assert.equal(page.url(), `${url}#e5`);
  await page.locator("#tree").press("End");
  await page.keyboard.press("Enter");
  await page.locator(".selected:focus").waitFor();
  await page.keyboard.press("Tab");
  await page.locator(".selected .stamp a:focus").waitFor();

  await page.goto(url);
  await isInSight("Answer 59");
  const beforePrinting = await top("Answer 59");
  await page.evaluate(() =>
    window.addEventListener("beforeprint", () => (window.printed = document.querySelector("main").innerText)),
  );
  const sheets = (await page.pdf()).toString("latin1").match(/\/Type \/Page\b/g).length;
  assert.match(await page.evaluate(() => window.printed), /Prompt 0[^]*a needle & more[^]*Answer 59/);
  assert(sheets > (60 * 200) / 80, `${sheets} sheets cannot hold 12,000 lines`);
  assert.equal(await top("Answer 59"), beforePrinting);

  await page.goto(`${url}#unknown`);
  await page.getByText("The link's turn is not in this export.").waitFor();
  assert.deepEqual(errors, []);
});

test("the page shows each answer, its own counts, the turn of a hit, and the answer that a link was made on", async (t) => {
  const box = new Sandbox(t);
  const story = new Story(box.project).talk("Shorten it");
  const patch = "--- a\n+++ a\n@@ -1,4 +1,2 @@\n keep\n-a\n-b\n-c\n+d\n";
  story
    .tool("write", { path: "a", content: "keep\nd\n" }, "Wrote", { details: { patch } })
    .message(assistant("First way."));
  story.message({ role: "bashExecution", command: "ls", output: "a needle", exitCode: 0, timestamp: 1 });
  const session = await box.open(box.save(story.at("e1").message(assistant("Second way."))));
  await session.navigate({ entryId: "e1" });
  assert.match(box.read((await session.export({ path: "a.md" })).path), /Second way/);
  await assert.rejects(session.export({ path: "x.pdf" }), { message: /no export as \.pdf/ });

  const page = await openPage(box, { viewport: { width: 1200, height: 760 } });
  const [main, { path }] = [page.locator("main"), await session.export()];
  await page.goto(`file://${path}`);
  await main.getByText("Second way.").waitFor();
  await main.getByRole("button", { name: "Previous branch" }).click();
  await main.getByText("First way.").waitFor();
  await main.locator(".stamp a").first().click();
  const link = page.url();
  await page.goto("about:blank");
  await page.goto(link);
  await main.getByText("First way.").waitFor();
  await page.locator("#find").fill("needle");
  await page.locator("#count").getByText("1 entry").waitFor();
  assert.equal(await page.locator("#rows .heading").innerText(), "Shorten it");
  await picture(page, "export-hits");
  await page.setViewportSize({ width: 360, height: 700 });
  assert((await page.locator("#top").boundingBox()).height < 75);

  await session.navigate({ entryId: "e4" });
  await page.goto(`file://${(await session.export({ path: "b.html" })).path}`);
  assert.match(await main.locator(".files").innerText(), /a \+1 −3/);
});
