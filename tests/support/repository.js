import assert from "node:assert/strict";

/** Makes the project a git repository on `main`. Returns a second worktree, which is on `fix/login`. */
export async function withWorktree(box) {
  const script = `git init -qb main && git -c user.name=Test -c user.email=test@example.com commit -qm Start --allow-empty &&
    git worktree add -qb fix/login ../login`;
  assert.deepEqual(await box.exec("sh", ["-c", script]), { stdout: "", stderr: "", code: 0 });
  return `${box.dir}/login`;
}

/** Commits the project as it is, with an identity for later commits. Gives a way to ask git. */
export async function withHistory(box) {
  box.write(`${box.home}/.gitconfig`, "[user]\nname = Tester\nemail = tester@example.com\n");
  await box.git("init -qb main", "add .", "commit -qm start");
  return async (...words) => (await box.exec("git", words)).stdout;
}
