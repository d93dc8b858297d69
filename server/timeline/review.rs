//! A session's pending changes: listing them, and keeping them.

use std::collections::BTreeSet;

use foldhash::HashSet;
use macro_rules_attribute::apply;

use super::{Timeline, listed};
use crate::{
    checkpoint::{
        Buffers, Change, Key, NoBuffers, Project, Update,
        review::{self, ByFile, Commits, FileReview, LoadedReview, PartIndex, PendingFile, Reviews, ShownHunk},
    },
    error::Result,
    session::{Ix, Kind},
    text::{counted, stable_hash},
};

/// Between the ids of the parts that one hunk shows.
const ID_JOINT: &str = "+";

/// What a keep or an undo is about: the parts that pass every test given.
#[derive(Default, Clone)]
pub struct Scope {
    /// The prompt.
    pub turn: Option<Ix>,
    pub paths: Option<BTreeSet<String>>,
    pub hunks: Option<Vec<String>>,
}

impl Scope {
    pub(super) fn includes(&self, path: &str) -> bool {
        self.paths.as_ref().is_none_or(|paths| paths.contains(path))
    }
}

pub struct ReviewedFile {
    pub path: String,
    /// Oldest first.
    pub reviews: Vec<LoadedReview>,
    pub pending: PendingFile,
}

#[apply(wire)]
pub struct Reviewed {
    /// Those with changes that were kept, undone or redone.
    pub files: Vec<String>,
    /// What was done, for the user.
    pub message: String,
}

/// A part's id changes when a later step of its turn changes the file.
fn part_id(review: &FileReview, part: usize) -> String {
    let Change { path, before, after } = &review.change;
    format!("{}-{:08x}-{part}", review.turn.entry, stable_hash(format!("{path}{before:?}{after:?}").as_bytes()) as u32)
}

impl Reviewed {
    pub fn nothing() -> Self {
        Self { files: Vec::new(), message: "Nothing to keep: no change is pending there.".into() }
    }
}

impl ReviewedFile {
    pub fn id_of(&self, hunk: &ShownHunk) -> String {
        let ids = hunk.parts.iter().map(|&(review, part)| part_id(&self.reviews[review].review, part));
        ids.collect::<Vec<_>>().join(ID_JOINT)
    }
}

/// What was committed meanwhile is kept now.
pub(super) fn files_of(
    reviews: &Reviews,
    stored: ByFile<FileReview>,
    buffers: &dyn Buffers,
) -> Result<Vec<ReviewedFile>> {
    let project = reviews.project;
    let mut commits = Commits::new(project);
    let (mut files, mut update) = (Vec::new(), Update::default());
    for (path, stored) in stored {
        let mut loaded = reviews.load(stored)?;
        let (state, present) = project.look_at(&path, buffers)?;
        let mut pending = PendingFile::new(&loaded, present);
        let parts = commits.committed_parts(&path, &loaded, &pending);
        if !parts.is_empty() {
            pending = review::keep(&mut loaded, pending, &parts);
            reviews.save(&mut update, loaded.iter().map(|it| &it.review))?;
        }
        if state.unsaved.is_some() {
            pending.add_disk(&loaded, project.look_at(&path, &NoBuffers)?.1);
        }
        files.push(ReviewedFile { path, reviews: loaded, pending });
    }
    project.database.commit(update).map(|()| files)
}

/// How many files have pending changes from `turns`.
pub fn count_pending_files(project: &Project, turns: &HashSet<Key>, buffers: &dyn Buffers) -> Result<usize> {
    let reviews = project.reviews()?;
    let files = files_of(&reviews, reviews.stored(None, |turn| turns.contains(turn))?, buffers)?;
    Ok(files.iter().filter(|file| !file.pending.hunks.is_empty()).count())
}

impl Timeline<'_> {
    /// The prompt of the latest turn on the active branch that changed files.
    pub fn latest_changing_turn(&self) -> Result<Option<Ix>> {
        let stored = self.project.reviews()?.stored(None, |turn| self.find(turn).is_some())?;
        let reviewed: BTreeSet<Ix> = stored.values().flatten().filter_map(|review| self.find(&review.turn)).collect();
        let mut has_changed = false;
        for entry in self.session.ancestry(self.session.position) {
            if self.session[entry].kind == Kind::User && (has_changed || reviewed.contains(&entry)) {
                return Ok(Some(entry));
            }
            has_changed = has_changed
                || !self.session.changed_files(&[entry]).is_empty()
                || (self.session[entry].kind.is_answer() && self.has_changed_files(entry)?);
        }
        Ok(None)
    }

    fn has_changed_files(&self, entry: Ix) -> Result<bool> {
        Ok(!self.changes_of(entry)?.is_empty() || !self.notes_of(&[entry])?.ignored.is_empty())
    }

    /// Brings along the pending changes that the session has in a folder that was moved to this one.
    pub fn follow_move(&self) -> Result<()> {
        self.project.follow_move(|turn| self.find(turn).is_some())
    }

    /// The files that this session's turns have reviews of, by path. Also those whose changes are all undone.
    pub fn files_under_review(&self, only: Option<&str>, buffers: &dyn Buffers) -> Result<Vec<ReviewedFile>> {
        let reviews = self.project.reviews()?;
        files_of(&reviews, reviews.stored(only, |turn| self.find(turn).is_some())?, buffers)
    }

    pub(super) fn files_in(
        &self,
        reviews: &Reviews,
        scope: &Scope,
        buffers: &dyn Buffers,
    ) -> Result<Vec<ReviewedFile>> {
        let mut stored = reviews.stored(None, |turn| self.find(turn).is_some())?;
        let has_part = |review: &FileReview| (0..review.parts.len()).any(|part| self.is_in(scope, review, part));
        stored.retain(|path, of_file| scope.includes(path) && of_file.iter().any(has_part));
        files_of(reviews, stored, buffers)
    }

    /// Those that are pending.
    pub(super) fn parts_in(&self, scope: &Scope, file: &ReviewedFile) -> Vec<PartIndex> {
        let parts = file.pending.parts.iter().copied();
        parts.filter(|&(review, part)| self.is_in(scope, &file.reviews[review].review, part)).collect()
    }

    fn is_in(&self, scope: &Scope, review: &FileReview, part: usize) -> bool {
        let is_named = |hunks: &Vec<String>| {
            let id = part_id(review, part);
            hunks.iter().flat_map(|hunk| hunk.split(ID_JOINT)).any(|named| named == id)
        };
        scope.turn.is_none_or(|turn| self.find(&review.turn) == Some(turn)) && scope.hunks.as_ref().is_none_or(is_named)
    }

    pub fn keep(&self, scope: &Scope, buffers: &dyn Buffers) -> Result<Reviewed> {
        let reviews = self.project.reviews()?;
        let (mut files, mut count, mut update) = (Vec::new(), 0, Update::default());
        for file in self.files_in(&reviews, scope, buffers)? {
            let parts = self.parts_in(scope, &file);
            let ReviewedFile { path, reviews: mut loaded, pending } = file;
            if !parts.is_empty() {
                count += parts.len();
                review::keep(&mut loaded, pending, &parts);
                reviews.save(&mut update, loaded.iter().map(|it| &it.review))?;
                files.push(path);
            }
        }
        self.database().commit(update)?;
        Ok(if files.is_empty() {
            Reviewed::nothing()
        } else {
            Reviewed { message: done("Kept", count, &files), files }
        })
    }
}

pub(super) fn done(verb: &str, parts: usize, files: &[String]) -> String {
    format!("{verb} {} in {}.", counted(parts, "change", "changes"), listed(files).unwrap_or_default())
}
