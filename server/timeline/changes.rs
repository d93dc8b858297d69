//! The files at an entry, and how two sets of files differ.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::{Timeline, listed, recorded_edits};
use crate::{
    checkpoint::{
        Change, TreeReader, Version,
        patch::{Content, FileChange, FileDiff},
    },
    error::Result,
    session::{Ix, Kind},
    text::some_of,
};

pub struct Differences {
    /// By path.
    pub files: Vec<FileDiff>,
    pub exact: bool,
    /// Whether `files` holds whole files, and not only the pieces that edits name.
    pub whole_files: bool,
    /// What is missing from them.
    pub note: Option<String>,
    /// The files that someone else may have changed.
    pub shared: BTreeSet<String>,
}

impl Differences {
    pub fn summaries(&self) -> Vec<FileChange> {
        let summary =
            |file: &FileDiff| FileChange { shared: self.shared.contains(&file.path).then_some(true), ..file.summary() };
        self.files.iter().map(summary).collect()
    }
}

/// The files at one entry.
pub(super) struct FilesAt<'t, 'a> {
    timeline: &'t Timeline<'a>,
    entry: Option<Ix>,
    tree: Option<TreeReader<'a>>,
    /// What the entry's turn knows of files that its checkpoints skip. Worked out at first need.
    from_turn: Option<HashMap<String, Version>>,
}

impl FilesAt<'_, '_> {
    pub fn version(&mut self, path: &str) -> Result<Version> {
        let (Some(entry), Some(tree)) = (self.entry, &mut self.tree) else { return Ok(Version::Unknown) };
        if let Some(version) = tree.version(path)?.known() {
            return Ok(version);
        }
        if self.from_turn.is_none() {
            self.from_turn = Some(self.timeline.known_in_turn(entry)?);
        }
        Ok(self.from_turn.as_ref().and_then(|known| known.get(path).copied()).unwrap_or(Version::Unknown))
    }
}

impl<'a> Timeline<'a> {
    pub(super) fn files_at(&self, entry: Option<Ix>) -> Result<FilesAt<'_, 'a>> {
        let tree = self.tree_at(entry)?.map(|tree| self.database().reader(tree));
        Ok(FilesAt { timeline: self, entry, tree, from_turn: None })
    }

    fn known_in_turn(&self, entry: Ix) -> Result<HashMap<String, Version>> {
        let turn = self.session.turn(entry);
        let (earlier, later) = turn.split_at(turn.partition_point(|&other| other <= entry));
        let mut known = HashMap::default();
        for change in self.changes_along(later)?.into_iter().rev() {
            known.insert(change.path, change.before);
        }
        for change in self.changes_along(earlier)? {
            known.insert(change.path, change.after);
        }
        Ok(known)
    }

    /// `None` if the file was not there.
    pub fn file_at(&self, entry: Ix, path: &str) -> Result<Option<Content>> {
        self.tree_at(Some(entry))?.ok_or_else(|| self.no_checkpoint(entry))?;
        self.database().content(path, self.files_at(Some(entry))?.version(path)?)
    }

    /// What a turn changed. Hand edits between its steps are left out where they can be.
    pub fn turn_differences(&self, turn: &[Ix], only: Option<&str>) -> Result<Differences> {
        let steps: Vec<Ix> = turn.iter().copied().filter(|&entry| self.session[entry].kind != Kind::User).collect();
        for &entry in turn.iter().filter(|&&entry| self.session[entry].kind == Kind::User || self.is_step(entry)) {
            if self.checkpoint(entry)?.is_none_or(|checkpoint| checkpoint.tree.is_none()) {
                return recorded_edits::of_turn(self.session, turn, only);
            }
        }
        let by_path = self.changes_by_path(&steps)?;
        let mut changes = Vec::new();
        for (path, steps) in by_path.into_iter().filter(|(path, _)| only.is_none_or(|only| only == path)) {
            let (Some(first), Some(last)) = (steps.first(), steps.last()) else { continue };
            let before = self.database().take_back(&steps, last.after)?.unwrap_or(first.before);
            changes.push(Change { path, before, after: last.after });
        }
        let mut differences = self.differences_of(changes)?;
        differences.shared = self.notes_of(&steps)?.shared.into_iter().collect();
        let shared = listed(&differences.shared).map(|names| format!("Someone else may have changed these: {names}."));
        let unknown = self.describe_unknown(&steps)?.map(|_| "What its commands changed was not recorded.".to_owned());
        differences.exact = shared.is_none() && unknown.is_none();
        let notes = [differences.note.take(), shared, unknown, self.describe_ignored(&steps)?];
        differences.note = notes.into_iter().flatten().reduce(|all, next| format!("{all} {next}"));
        Ok(differences)
    }

    /// What the checkpoint of one step shows that it changed, and nobody else.
    pub fn step_differences(&self, entry: Ix) -> Result<Vec<FileDiff>> {
        let checkpoint = if self.is_step(entry) { self.checkpoint(entry)? } else { None };
        let Some(checkpoint) = checkpoint.filter(|it| it.tree.is_some()) else { return Ok(Vec::new()) };
        let shared = BTreeSet::from_iter(&checkpoint.notes.shared);
        Ok(self
            .differences_of(checkpoint.changes.iter().filter(|it| !shared.contains(&it.path)).cloned().collect())?
            .files)
    }

    /// From the files at `base` to those at `entry`, whoever changed them.
    pub fn differences(&self, base: Ix, entry: Ix, only: Option<&str>) -> Result<Differences> {
        let (Some(before), Some(after)) = (self.tree_at(Some(base))?, self.tree_at(Some(entry))?) else {
            return recorded_edits::between(self.session, base, entry, only);
        };
        let in_trees = self.database().compare(before, after)?.changes;
        let mut changes: BTreeMap<_, _> = in_trees.into_iter().map(|change| (change.path.clone(), change)).collect();
        // Those that are ignored, and that a turn edited.
        let mut at_base = self.files_at(Some(base))?;
        for (path, route) in self.routes(Some(base), &[], entry)? {
            let before = at_base.version(&path)?.known().unwrap_or(route.start());
            let after = route.target.known().unwrap_or(route.end());
            changes.entry(path.clone()).or_insert(Change { path, before, after });
        }
        self.differences_of(
            changes.into_values().filter(|change| only.is_none_or(|only| only == change.path)).collect(),
        )
    }

    fn differences_of(&self, mut changes: Vec<Change>) -> Result<Differences> {
        changes.retain(|change| change.before != change.after);
        let is_known = |change: &Change| change.before != Version::Unknown && change.after != Version::Unknown;
        let (known, skipped): (Vec<_>, Vec<_>) = changes.into_iter().partition(is_known);
        let skipped: Vec<&str> = skipped.iter().map(|change| change.path.as_str()).collect();
        Ok(Differences {
            files: known.into_iter().map(|change| self.database().file_diff(change)).collect::<Result<_>>()?,
            exact: true,
            whole_files: true,
            shared: BTreeSet::new(),
            note: (!skipped.is_empty())
                .then(|| format!("Too large or unreadable, and so not shown: {}.", some_of(&skipped))),
        })
    }
}
