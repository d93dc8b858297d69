//! A session's entries beside git: what a turn did to HEAD, and how git has moved since an entry.

use std::time::{Duration, SystemTime};

use super::Timeline;
use crate::{
    checkpoint::{GitMoves, Heads},
    error::Result,
    git::{Event, EventKind, Head},
    session::Ix,
    text::one_line,
};

const SHORT_ID: usize = 7;

/// What a turn did to HEAD.
#[derive(Default, Clone)]
pub struct GitWork {
    /// Such as `committed, switched to main`.
    pub summary: Option<String>,
    /// Each with its short id and its subject.
    pub commits: Vec<String>,
}

/// For a step's notes: a few words for each thing that it did, and its commits.
pub(super) fn describe(moves: &GitMoves) -> (Vec<String>, Vec<String>) {
    let (events, conflict) = (moves.events(), moves.has_begun_merge().then(|| "met a conflict".to_owned()));
    let words = |event: &Event| match event.kind {
        EventKind::Commit => Some("committed".into()),
        EventKind::Switch if event.subject.starts_with(&event.to[..SHORT_ID]) => {
            Some(format!("switched to {}", &event.to[..SHORT_ID]))
        }
        EventKind::Switch => Some(format!("switched to {}", one_line(event.subject.chars(), 60))),
        // A stash resets to where HEAD is.
        _ if event.from.as_ref() == Some(&event.to) => None,
        EventKind::Pull | EventKind::PullByRebase => Some("pulled".into()),
        EventKind::Merge => Some("merged".into()),
        EventKind::Rebase => Some("rebased".into()),
        EventKind::Reset => Some("reset".into()),
        EventKind::Pick => Some("cherry-picked".into()),
        EventKind::Revert => Some("reverted".into()),
        EventKind::Other => Some("moved HEAD".into()),
    };
    let commit = |event: &Event| format!("{} {}", &event.to[..SHORT_ID], one_line(event.subject.chars(), 200));
    (
        events.iter().filter_map(words).chain(conflict).collect(),
        events.iter().filter(|it| it.kind == EventKind::Commit).map(commit).collect(),
    )
}

fn place(head: &Head) -> String {
    head.branch.as_ref().map_or("a detached HEAD".into(), |name| format!("branch {}", one_line(name.chars(), 100)))
}

/// How git has moved since an entry.
pub(super) struct GitSince<'a> {
    pub moves: GitMoves<'a>,
    /// A sentence that names both, if git is on another branch.
    pub other_branch: Option<String>,
    pub has_moved_on: bool,
}

impl<'a> Timeline<'a> {
    pub fn git_work(&self, turn: &[Ix]) -> Result<GitWork> {
        let notes = self.notes_of(turn)?;
        let words = Vec::from_iter(indexmap::IndexSet::<String>::from_iter(notes.git_actions));
        Ok(GitWork { summary: (!words.is_empty()).then(|| words.join(", ")), commits: notes.commits })
    }

    /// For the files at `paths`. Nothing is known of a checkpoint from another folder, or of one that format 1 holds.
    pub(super) fn git_since<'p>(&self, entry: Ix, paths: impl Iterator<Item = &'p String>) -> Result<GitSince<'a>> {
        let source =
            self.source(entry)?.map(|(_, checkpoint)| checkpoint).filter(|it| it.project == self.project.name());
        let then = source.map_or_else(Heads::new, |checkpoint| checkpoint.notes.heads.clone());
        let now = self.project.heads_now(&then, paths);
        let is_other =
            |(then, now): &(&Head, &Head)| self.project.repository("").is_some_and(|it| !it.is_same_branch(then, now));
        let other_branch = then.get("").zip(now.get("")).filter(is_other);
        let moves = self.project.git_moves(
            &then,
            &now,
            SystemTime::UNIX_EPOCH + Duration::from_millis(self.session[entry].time.unsigned_abs()),
        );
        Ok(GitSince {
            moves,
            other_branch: other_branch
                .map(|(then, now)| format!("That was on {}, and git is on {} now.", place(then), place(now))),
            has_moved_on: then
                .iter()
                .any(|(folder, then)| now.get(folder).is_some_and(|now| then.commit != now.commit)),
        })
    }
}
