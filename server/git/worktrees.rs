//! A repository's working trees, and the branch that each was on.

use std::path::{Path, PathBuf};

use super::{Repository, history::Logged, is_top};

/// Far more than git keeps as a rule.
const REFLOG_ENTRIES: usize = 20_000;

/// The one that was asked about comes first. The others need not exist any more.
pub struct Worktrees(pub Vec<Repository>);

/// The branches that a worktree has been on, as far as its reflog tells.
pub struct BranchHistory {
    now: Option<String>,
    /// The time of each checkout, in milliseconds, with the branch that it left.
    checkouts: Vec<(i64, String)>,
    known_since: i64,
}

impl Repository {
    pub fn worktrees(self) -> Worktrees {
        let listed = self.ask(&["worktree", "list", "--porcelain"]).unwrap_or_default();
        let tops = listed.lines().filter_map(|line| line.strip_prefix("worktree "));
        let real = |top: &str| dunce::canonicalize(top).unwrap_or_else(|_| top.into());
        let others = Vec::from_iter(tops.map(real).filter(|top| *top != self.top).map(|top| self.git.at(&top)));
        Worktrees([self].into_iter().chain(others).collect())
    }

    pub fn branches(&self) -> BranchHistory {
        BranchHistory::new(self.branch(), &self.reflog("HEAD", REFLOG_ENTRIES))
    }
}

impl Worktrees {
    /// The worktree that `path` lies in, and the rest of the path, which has no symlinks. A repository inside this one is
    /// another.
    pub fn locate(&self, path: &Path) -> Option<(&Repository, PathBuf)> {
        let with_top = |folder: &Path| self.0.iter().find(|worktree| worktree.top == folder);
        let top = path.ancestors().find(|folder| with_top(folder).is_some() || is_top(folder))?;
        Some((with_top(top)?, path.strip_prefix(top).ok()?.to_owned()))
    }
}

impl BranchHistory {
    fn new(now: Option<String>, newest_first: &[Logged]) -> Self {
        let checkout = |Logged { time, message, .. }: &Logged| {
            Some((time * 1000, message.strip_prefix("checkout: moving from ")?.split(' ').next()?.to_owned()))
        };
        let known_since = newest_first.last().map_or(0, |entry| entry.time * 1000);
        Self { now, checkouts: newest_first.iter().rev().filter_map(checkout).collect(), known_since }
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
            (40, format!("checkout: moving from {commit} to next")),
            (30, format!("checkout: moving from fix/x to {commit}")),
            (20, "checkout: moving from main to fix/x".to_owned()),
            (10, "commit (initial): Start".to_owned()),
        ];
        let reflog = events.map(|(time, message)| Logged { time, commit: commit.clone(), message });
        let history = BranchHistory::new(Some("next".into()), &reflog);
        let at = [5, 15, 25, 35, 45].map(|seconds| history.at(seconds * 1000));
        assert_eq!(at, [None, Some("main"), Some("fix/x"), None, Some("next")]);
        assert_eq!(BranchHistory::new(Some("only".into()), &[]).at(0), Some("only"));
    }
}
