import { chromium } from "playwright-core";
import { which } from "./sandbox.js";

/** A page in a Chromium that can reach nothing but loopback. */
export async function openPage(box, options) {
  const args = [
    "--disable-gpu",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  ];
  const browser = await chromium.launch({
    executablePath: which("chromium"),
    args,
    env: { ...box.env, TMPDIR: "/tmp" },
  });
  box.defer(() => browser.close());
  const page = await browser.newPage({ ...options, extraHTTPHeaders: { "Accept-Encoding": "identity" } });
  page.setDefaultTimeout(Number(process.env.PITREE_PATIENCE ?? 30) * 1000);
  return page;
}

/** With PITREE_PICTURES set to a folder, tests leave pictures there to be looked at. */
export async function picture(page, name) {
  if (process.env.PITREE_PICTURES) await page.screenshot({ path: `${process.env.PITREE_PICTURES}/${name}.png` });
}

export const HOSTILE = [
  "</script><script>window.hacked=1</script><!--<script>",
  '<img src=x onerror="window.hacked=1">',
  "[a](javascript:window.hacked=1) [b](command:workbench.action.quit) <javascript:window.hacked=1>",
  "![c](http://127.0.0.1:9/pixel.png) \"'><iframe src=x>",
].join("\n\n");
