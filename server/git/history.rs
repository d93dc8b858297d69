//! Where HEAD is, and how it has got there.

use serde::{Deserialize, Serialize};

use super::Repository;

/// Of the reflog. The first is for marking its end, and the second for finding that mark again.
const NEWEST_ENTRIES: usize = 100;
const SEARCHED_ENTRIES: usize = 5_000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Head {
    /// `None` while it is detached.
    pub branch: Option<String>,
    /// `None` before the first.
    pub commit: Option<String>,
    /// The other side of a merge that is not concluded.
    pub merging: Option<String>,
    /// The end of its reflog: the last entry's time, and how many in a row have that time.
    logged: (i64, usize),
}

/// One move of HEAD.
#[derive(Debug, Clone)]
pub struct Event {
    pub kind: EventKind,
    pub from: Option<String>,
    pub to: String,
    /// For a commit its subject, and for a switch where it led.
    pub subject: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum EventKind {
    /// The only kind that brings nothing into the working tree.
    Commit,
    Pull,
    Switch,
    Merge,
    Rebase,
    Reset,
    Other,
}

pub(super) struct Logged {
    pub time: i64,
    pub commit: String,
    pub message: String,
}

impl Head {
    /// As it was while `other` was being merged into `commit`.
    pub fn merging(commit: Option<String>, other: Option<String>) -> Self {
        Self { commit, merging: other, ..Self::default() }
    }
}

impl Event {
    fn new(from: Option<String>, Logged { commit, message, .. }: &Logged) -> Self {
        let (action, subject) = message.split_once(": ").unwrap_or((message, ""));
        let (kind, subject) = match action.split(' ').next() {
            Some("commit") => (EventKind::Commit, subject),
            Some("pull") => (EventKind::Pull, ""),
            Some("checkout") => (EventKind::Switch, subject.rsplit(' ').next().unwrap_or_default()),
            Some("merge") => (EventKind::Merge, ""),
            Some("rebase") => (EventKind::Rebase, ""),
            Some("reset") => (EventKind::Reset, ""),
            _ => (EventKind::Other, ""),
        };
        Self { kind, from, to: commit.clone(), subject: subject.to_owned() }
    }
}

impl Repository {
    pub fn head(&self) -> Head {
        let commit_of = |name| self.ask(&["rev-parse", "--quiet", "--verify", name]);
        let log = self.reflog("HEAD", NEWEST_ENTRIES);
        let last_time = log.first().map_or(0, |entry| entry.time);
        Head {
            branch: self.branch(),
            commit: commit_of("HEAD"),
            merging: commit_of("MERGE_HEAD"),
            logged: (last_time, log.iter().take_while(|entry| entry.time == last_time).count()),
        }
    }

    pub(super) fn branch(&self) -> Option<String> {
        Some(self.ask(&["symbolic-ref", "--quiet", "HEAD"])?.strip_prefix("refs/heads/")?.to_owned())
    }

    /// Oldest first. Where the reflog does not tell, one event stands for them all.
    pub fn events(&self, then: &Head, now: &Head) -> Vec<Event> {
        let Some(commit) = now.commit.clone().filter(|_| then != now) else { return Vec::new() };
        let log = self.reflog("HEAD", SEARCHED_ENTRIES);
        let (time, count) = then.logged;
        let later = log.iter().take_while(|entry| entry.time != time).count();
        let since = (later + log[later..].iter().take_while(|entry| entry.time == time).count()).checked_sub(count);
        let is_found = |since: &usize| log.get(*since).map(|entry| &entry.commit) == then.commit.as_ref();
        let mut from = then.commit.clone();
        let mut events = Vec::new();
        for entry in log[..since.filter(is_found).unwrap_or(0)].iter().rev() {
            events.push(Event::new(from.replace(entry.commit.clone()), entry));
        }
        if from != now.commit {
            events.push(Event { kind: EventKind::Other, from, to: commit, subject: String::new() });
        }
        events
    }

    /// For a repository that was not there at `since`, in seconds: it may be new, or have been moved here.
    pub fn events_of_new(&self, since: i64) -> Vec<Event> {
        let log = self.reflog("HEAD", SEARCHED_ENTRIES);
        let mut from = None;
        let recent = &log[..log.iter().take_while(|entry| entry.time >= since).count()];
        recent.iter().rev().map(|entry| Event::new(from.replace(entry.commit.clone()), entry)).collect()
    }

    /// The commits that were made here from `since` on, in seconds, the newest first.
    pub fn commits_since(&self, since: i64) -> Vec<String> {
        let mut events = self.events_of_new(since);
        events.retain(|event| event.kind == EventKind::Commit);
        events.into_iter().rev().map(|event| event.to).collect()
    }

    /// Whether the branch of `now` is that of `then`, perhaps under a new name.
    pub fn is_same_branch(&self, then: &Head, now: &Head) -> bool {
        let (Some(then), Some(now), false) = (&then.branch, &now.branch, then.branch == now.branch) else {
            return then.branch == now.branch;
        };
        let renamed = format!("Branch: renamed refs/heads/{then} to ");
        self.reflog(&format!("refs/heads/{now}"), SEARCHED_ENTRIES)
            .iter()
            .any(|entry| entry.message.starts_with(&renamed))
    }

    pub fn second_parent(&self, commit: &str) -> Option<String> {
        self.ask(&["rev-parse", "--quiet", "--verify", &format!("{commit}^2")])
    }

    /// The last commit that both have.
    pub fn merge_base(&self, one: &str, other: &str) -> Option<String> {
        self.ask(&["merge-base", one, other])
    }

    /// The newest first.
    pub(super) fn reflog(&self, name: &str, limit: usize) -> Vec<Logged> {
        let arguments =
            ["log", "--walk-reflogs", "--date=unix", "--format=%H %gd %gs", &format!("-n{limit}"), name, "--"];
        let entry = |line: &str| {
            let mut fields = line.splitn(3, ' ');
            let (commit, selector) = (fields.next()?.to_owned(), fields.next()?);
            let time = selector.rsplit_once('{')?.1.trim_end_matches('}').parse().ok()?;
            Some(Logged { time, commit, message: fields.next().unwrap_or_default().to_owned() })
        };
        self.ask(&arguments).unwrap_or_default().lines().filter_map(entry).collect()
    }
}
