// Taking back on a disk that folds case, and on one that fills up. Mounting them takes root, or sudo with no password.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { bash, Project } from "./support/project.js";

/** Puts a small exFAT disk in the project's place, and starts the server anew there. */
async function onExfat(t, files) {
  const project = await Project.open(t, "builtin", {});
  const { box } = project;
  const asRoot = async (line) => {
    const words = [
      ...(process.getuid() ? ["sudo", "-n"] : []),
      "env",
      "PATH=/usr/sbin:/sbin:/usr/bin:/bin",
      "sh",
      "-c",
      line,
    ];
    const { code, stdout, stderr } = await box.exec(words[0], words.slice(1), { cwd: box.dir });
    assert.equal(code, 0, stderr);
    return stdout.trim();
  };
  await project.session.client.end();
  const device = await asRoot("truncate -s 8M disk && mkfs.exfat disk >/dev/null && losetup -f --show disk");
  box.defer(() => asRoot(`umount -l project; losetup -d ${device}`));
  await asRoot(`mount.exfat-fuse -o uid=${process.getuid()} ${device} project >/dev/null 2>&1`);
  for (const [name, content] of Object.entries(files)) box.write(name, content);
  project.session = await box.open(undefined, { options: project.options });
  return project;
}

test("a rename that only changes case is undone, redone and restored", async (t) => {
  const start = { "button.tsx": "button\n", "src/a": "a\n" };
  const project = await onExfat(t, start);
  const { session } = project;
  const { prompt } = await project.turn("go", bash("mv button.tsx x; mv x Button.tsx; mv src x; mv x Src"));
  await assert.rejects(session.review({ undo: true, paths: ["button.tsx"] }), {
    message: /another file is in its way/,
  });
  await session.review({ undo: true });
  assert.deepEqual(project.files(), start);
  await session.redo();
  assert.deepEqual(project.files(), { "Button.tsx": "button\n", "Src/a": "a\n" });
  await session.restore({ entryId: prompt });
  assert.deepEqual(project.files(), start);
});

test("an undo that fills the disk leaves the files and what is pending as they were", async (t) => {
  const project = await onExfat(t, { a: "a\n", z: "z".repeat(3e6) });
  const { box, session } = project;
  await project.turn("go", bash("echo A > a; echo Z > z"));
  box.write("filler", "-".repeat(4e6));
  const pending = await session.pending();
  await assert.rejects(session.review({ undo: true }), { kind: "io", message: /No space left.*rolled back/ });
  assert.deepEqual([box.read("a"), box.read("z"), await session.pending()], ["A\n", "Z\n", pending]);
  fs.rmSync(`${box.project}/filler`);
  await session.review({ undo: true });
  assert.equal(box.read("z").length, 3e6);
});
