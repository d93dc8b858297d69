//! Where HEAD is, and how it has got there.

use serde::{Deserialize, Serialize};

use super::Repository;

/// The names that git gives the other side of what has stopped at a conflict.
pub(super) const UNFINISHED: [&str; 4] = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD"];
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
    /// Of a merge, a pick or a revert that has stopped at a conflict: the two commits whose difference it is bringing in.
    pub merging: Option<[String; 2]>,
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
    PullByRebase,
    Switch,
    Merge,
    Rebase,
    Reset,
    Pick,
    Revert,
    Other,
}

pub(super) struct Logged {
    pub time: i64,
    pub commit: String,
    pub message: String,
}

impl Event {
    fn new(from: Option<String>, Logged { commit, message, .. }: &Logged) -> Self {
        let (action, subject) = message.split_once(": ").unwrap_or((message, ""));
        let (kind, subject) = match action.split(' ').next() {
            Some("commit") => (EventKind::Commit, subject),
            Some("pull") if action.ends_with(')') => (EventKind::PullByRebase, ""),
            Some("cherry-pick") => (EventKind::Pick, ""),
            Some("revert") => (EventKind::Revert, ""),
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
        let log = self.reflog("HEAD", NEWEST_ENTRIES);
        let last_time = log.first().map_or(0, |entry| entry.time);
        Head {
            branch: self.branch(),
            commit: self.commit_of("HEAD"),
            merging: self.merging(),
            logged: (last_time, log.iter().take_while(|entry| entry.time == last_time).count()),
        }
    }

    fn commit_of(&self, name: &str) -> Option<String> {
        self.ask(&["rev-parse", "--quiet", "--verify", name])
    }

    fn merging(&self) -> Option<[String; 2]> {
        let mut objects = self.objects();
        let name = UNFINISHED.into_iter().find(|name| objects.has(name))?;
        let (other, parent) = (self.commit_of(name)?, || self.commit_of(&format!("{name}^")));
        match name {
            "MERGE_HEAD" => Some([self.ask(&["merge-base", "HEAD", &other])?, other]),
            "REVERT_HEAD" => Some([other, parent()?]),
            _ => Some([parent()?, other]),
        }
    }

    pub(super) fn branch(&self) -> Option<String> {
        Some(self.ask(&["symbolic-ref", "--quiet", "HEAD"])?.strip_prefix("refs/heads/")?.to_owned())
    }

    /// Oldest first. Where the reflog does not tell, they are guessed.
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
        let Some(start) = from.clone().filter(|from| *from != commit) else {
            events.extend(from.is_none().then(|| Event {
                kind: EventKind::Other,
                from,
                to: commit,
                subject: String::new(),
            }));
            return events;
        };
        // Commits that no remote has, on top of the same branch, were made here.
        let made =
            if then.branch == now.branch { self.first_parents(&commit, &[&start, "--remotes"]) } else { Vec::new() };
        let shared = made.last().and_then(|oldest| self.commit_of(&format!("{oldest}^"))).unwrap_or(commit);
        let moves =
            [(EventKind::Other, shared)].into_iter().chain(made.into_iter().rev().map(|it| (EventKind::Commit, it)));
        events.extend(moves.map(|(kind, to)| Event {
            kind,
            from: from.replace(to.clone()),
            to,
            subject: String::new(),
        }));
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

    /// If `commit` is a merge, the two commits whose difference it has brought in.
    pub fn merged_by(&self, commit: &str) -> Option<[String; 2]> {
        let other = self.commit_of(&format!("{commit}^2"))?;
        Some([self.ask(&["merge-base", &format!("{commit}^"), &other])?, other])
    }

    /// The commit that `commit` rests on, without those that were made here and that no branch or tag has any more.
    pub fn without_dropped(&self, commit: &str) -> String {
        let dropped = self.first_parents(commit, &["--branches", "--remotes", "--tags", "HEAD"]);
        let made_here = if dropped.is_empty() { Vec::new() } else { self.commits_since(0) };
        let oldest = dropped.iter().take_while(|commit| made_here.contains(commit)).last();
        oldest.and_then(|oldest| self.commit_of(&format!("{oldest}^"))).unwrap_or_else(|| commit.to_owned())
    }

    /// From `commit` back to what `others` have.
    fn first_parents(&self, commit: &str, others: &[&str]) -> Vec<String> {
        let listed = self.ask(&[&["rev-list", "--first-parent", commit, "--not"], others, &["--"]].concat());
        listed.unwrap_or_default().lines().map(Into::into).collect()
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
