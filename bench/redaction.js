// False alarms of redaction in code that others wrote: each package is one session that reads all its files.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { repo } from "../tests/support/sandbox.js";
import { Story } from "../tests/support/stories.js";
import { row, table } from "./measure.js";

async function count(box, name, folders, extension, exclude) {
  let [lines, alarms] = [0, 0];
  for (const cwd of folders) {
    const story = new Story(box.project);
    for (const file of fs.globSync(`**/*.${extension}`, { cwd, exclude })) {
      const text = fs.readFileSync(path.join(cwd, file), "utf8");
      lines += text.split("\n").length - 1;
      story.tool("read", { path: file }, text);
    }
    const { stdout } = await box.run("export", "-", "--format=jsonl", "--session", box.save(story, "read.jsonl"));
    alarms += stdout.split("[redacted: ").length - 1;
  }
  row(name, lines.toLocaleString("en"), alarms, ((alarms * 1e5) / lines).toFixed(2));
}

export async function redaction(box) {
  const library = execFileSync("python3", ["-c", "import os; print(os.path.dirname(os.__file__))"], {
    encoding: "utf8",
  });
  const { packages } = JSON.parse(fs.readFileSync(`${repo}target/crates.json`, "utf8"));
  const crates = packages.filter((it) => it.source).map((it) => path.dirname(it.manifest_path));
  table("Code", "Lines", "Redactions", "In 100,000 lines");
  await count(box, "Python's library", [library.trim()], "py", ["site-packages", "**/test", "**/tests"]);
  await count(box, "Its tests", [`${library.trim()}/test`], "py");
  await count(box, `The ${crates.length} crates that pitree depends on`, crates, "rs");
}
