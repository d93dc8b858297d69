//! The git repository around a folder, read from git's own files: its worktrees, and the branch that each was on.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::folder::real;

pub struct Repository {
    pub worktrees: Vec<Worktree>,
}

pub struct Worktree {
    /// It need not exist any more.
    pub top: PathBuf,
    git_folder: PathBuf,
}

/// The branches that a worktree has been on, as far as its reflog tells.
pub struct BranchHistory {
    now: Option<String>,
    /// The time of each checkout, in milliseconds, with the branch that it left.
    checkouts: Vec<(i64, String)>,
    known_since: i64,
}

/// Follows one of git's files that hold a path, which may be relative to the file.
fn linked(file: &Path, prefix: &str) -> Option<PathBuf> {
    let text = fs::read_to_string(file).ok()?;
    Some(real(&file.parent()?.join(text.strip_prefix(prefix)?.trim_end_matches(['\r', '\n']))))
}

fn has_git(folder: &Path) -> bool {
    folder.join(".git").exists()
}

impl Repository {
    pub fn around(folder: &Path) -> Option<Self> {
        let top = real(folder).ancestors().find(|folder| has_git(folder))?.to_owned();
        let git_folder = linked(&top.join(".git"), "gitdir: ").unwrap_or_else(|| top.join(".git"));
        let shared = linked(&git_folder.join("commondir"), "").unwrap_or_else(|| git_folder.clone());
        let main = shared.parent().filter(|_| shared.ends_with(".git"));
        let main = main.map(|top| Worktree { top: top.to_owned(), git_folder: shared.clone() });
        let added = fs::read_dir(shared.join("worktrees")).into_iter().flatten().flatten().filter_map(|entry| {
            let top = linked(&entry.path().join("gitdir"), "")?.parent()?.to_owned();
            Some(Worktree { top, git_folder: entry.path() })
        });
        let others = main.into_iter().chain(added).filter(|other| other.top != top).collect::<Vec<_>>();
        Some(Self { worktrees: std::iter::once(Worktree { top, git_folder }).chain(others).collect() })
    }

    /// The worktree that `path` lies in, and the rest of the path. A repository inside this one is another.
    pub fn locate(&self, path: &Path) -> Option<(&Worktree, PathBuf)> {
        let path = real(path);
        let with_top = |folder: &Path| self.worktrees.iter().find(|worktree| worktree.top == folder);
        let top = path.ancestors().find(|folder| with_top(folder).is_some() || has_git(folder))?;
        Some((with_top(top)?, path.strip_prefix(top).ok()?.to_owned()))
    }
}

impl Worktree {
    pub fn branches(&self) -> BranchHistory {
        let read =
            |name| String::from_utf8_lossy(&fs::read(self.git_folder.join(name)).unwrap_or_default()).into_owned();
        BranchHistory::read(&read("HEAD"), &read("logs/HEAD"))
    }
}

impl BranchHistory {
    fn read(head: &str, reflog: &str) -> Self {
        // `OLD NEW NAME <MAIL> SECONDS ZONE`, a tab, and what happened.
        let events = reflog.lines().filter_map(|line| {
            let (facts, message) = line.split_once('\t').unwrap_or((line, ""));
            Some((facts.rsplit(' ').nth(1)?.parse::<i64>().ok()?.saturating_mul(1000), message))
        });
        let checkouts = events.clone().filter_map(|(time, message)| {
            Some((time, message.strip_prefix("checkout: moving from ")?.split(' ').next()?.to_owned()))
        });
        // Where git keeps its references in a table, `HEAD` holds a name that no branch can have.
        let now = head.trim_end().strip_prefix("ref: refs/heads/").filter(|name| *name != ".invalid");
        Self {
            now: now.map(str::to_owned),
            checkouts: checkouts.collect(),
            known_since: events.map(|(time, _)| time).next().unwrap_or_default(),
        }
    }

    /// `None` if no branch was checked out then, or the reflog does not reach back that far.
    pub fn at(&self, time: i64) -> Option<&str> {
        let is_commit = |name: &str| name.len() >= 40 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        match self.checkouts.iter().find(|(moment, _)| *moment > time) {
            Some(_) if time < self.known_since => None,
            Some((_, left)) => Some(left.as_str()).filter(|name| !is_commit(name)),
            None => self.now.as_deref(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moment_has_the_branch_that_was_checked_out_then() {
        let commit = "a".repeat(40);
        let events = [
            "10 +0000\tcommit (initial): Start".to_owned(),
            "20 +0100\tcheckout: moving from main to fix/x".to_owned(),
            format!("30 +0000\tcheckout: moving from fix/x to {commit}"),
            format!("40 +0000\tcheckout: moving from {commit} to next"),
        ];
        let reflog = events.map(|event| format!("0 1 A B <a@b> {event}\n")).concat();
        let history = BranchHistory::read("ref: refs/heads/next\n", &reflog);
        let at = [5, 15, 25, 35, 45].map(|seconds| history.at(seconds * 1000));
        assert_eq!(at, [None, Some("main"), Some("fix/x"), None, Some("next")]);
        assert_eq!(BranchHistory::read("ref: refs/heads/only\n", "").at(0), Some("only"));
        assert_eq!(BranchHistory::read(&commit, "").at(0), None);
    }
}
