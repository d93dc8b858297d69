//! A session's pending changes: listing them, and keeping, undoing and redoing them.

use std::collections::{BTreeMap, BTreeSet};

use macro_rules_attribute::apply;

use super::{Timeline, place::condensed};
use crate::{
    checkpoint::{
        Buffers, Change, FilesPlace, NoBuffers, Version,
        review::{self, FileReview, LoadedReview, PartIndex, PendingFile, Reviews, ShownHunk, Side, State},
    },
    error::{Detail, Error, ErrorKind, Result},
    session::{Ix, Kind},
    text::{counted, some_of, stable_hash},
};

/// Between the ids of the parts that one hunk shows.
const ID_JOINT: &str = "+";

/// What a keep or an undo is about: the parts that pass every test given.
#[derive(Default)]
pub struct Scope {
    /// The prompt.
    pub turn: Option<Ix>,
    pub paths: Option<Vec<String>>,
    pub hunks: Option<Vec<String>>,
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

/// What an undo or a redo did, which may be only a part of what was asked.
#[derive(Default)]
pub struct Rewritten {
    pub written: Vec<String>,
    parts: usize,
    unsaved: Vec<String>,
    /// By the cause.
    left: BTreeMap<String, Vec<String>>,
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
                || (self.is_step(entry) && !self.changes_of(entry)?.is_empty());
        }
        Ok(None)
    }

    /// The files that this session's turns have reviews of, by path. What was committed meanwhile is kept now.
    fn reviewed_files(
        &self,
        reviews: &Reviews,
        only: Option<&str>,
        buffers: &dyn Buffers,
    ) -> Result<Vec<ReviewedFile>> {
        let stored = reviews.stored(only, |turn| self.find(turn).is_some())?;
        let mut committed = reviews.newly_committed(&stored);
        let mut files = Vec::new();
        for (path, stored) in stored {
            let mut loaded = reviews.load(stored)?;
            let (state, present) = self.project.look_at(&path, buffers)?;
            let mut pending = PendingFile::new(&loaded, present);
            let parts = committed.remove(&path).map(|in_head| review::committed_parts(&loaded, &pending, in_head));
            if let Some(parts) = parts.filter(|parts| !parts.is_empty()) {
                pending = review::keep(&mut loaded, pending, &parts);
                reviews.save(loaded.iter().map(|it| &it.review))?;
            }
            if state.unsaved.is_some() {
                pending.add_disk(&loaded, self.project.look_at(&path, &NoBuffers)?.1);
            }
            files.push(ReviewedFile { path, reviews: loaded, pending });
        }
        Ok(files)
    }

    /// Also those whose changes are all undone.
    pub fn files_under_review(&self, only: Option<&str>, buffers: &dyn Buffers) -> Result<Vec<ReviewedFile>> {
        self.reviewed_files(&self.project.reviews()?, only, buffers)
    }

    fn files_in(&self, reviews: &Reviews, scope: &Scope, buffers: &dyn Buffers) -> Result<Vec<ReviewedFile>> {
        let Some(paths) = &scope.paths else { return self.reviewed_files(reviews, None, buffers) };
        let each = BTreeSet::from_iter(paths).into_iter().map(|path| self.reviewed_files(reviews, Some(path), buffers));
        Ok(each.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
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
        let (mut files, mut count) = (Vec::new(), 0);
        for ReviewedFile { path, reviews: mut loaded, pending } in self.files_in(&reviews, scope, buffers)? {
            let mut parts = pending.parts.clone();
            parts.retain(|&(review, part)| self.is_in(scope, &loaded[review].review, part));
            if !parts.is_empty() {
                count += parts.len();
                review::keep(&mut loaded, pending, &parts);
                reviews.save(loaded.iter().map(|it| &it.review))?;
                files.push(path);
            }
        }
        Ok(if files.is_empty() {
            Reviewed::nothing()
        } else {
            Reviewed { message: done("Kept", count, &files), files }
        })
    }

    pub fn undo(&self, scope: &Scope, buffers: &dyn Buffers) -> Result<Rewritten> {
        let _no_tools = self.project.keep_tools_out()?;
        let reviews = self.project.reviews()?;
        let number = self.latest_undo(&reviews)?.map_or(1, |latest| latest + 1);
        let mut rewritten = Rewritten::default();
        for mut file in self.files_in(&reviews, scope, buffers)? {
            let mut parts = file.pending.parts.clone();
            parts.retain(|&(review, part)| self.is_in(scope, &file.reviews[review].review, part));
            let hidden = file.pending.hunks.iter().find(|hunk| hunk.is_on_disk_only);
            let (on_disk, seen) = parts.iter().partition(|part| hidden.is_some_and(|it| it.parts.contains(part)));
            self.rewrite(&reviews, &mut file, on_disk, State::Undone(number), &NoBuffers, &mut rewritten)?;
            self.rewrite(&reviews, &mut file, seen, State::Undone(number), buffers, &mut rewritten)?;
        }
        let is_whole_turn = scope.paths.is_none() && scope.hunks.is_none();
        if let Some(turn) = scope.turn.filter(|_| is_whole_turn) {
            self.name_skipped(turn, &mut rewritten)?;
        }
        Ok(rewritten)
    }

    fn name_skipped(&self, turn: Ix, rewritten: &mut Rewritten) -> Result<()> {
        let steps = self.session.turn(turn).into_iter().filter(|&entry| self.is_step(entry));
        let checkpoints = steps.map(|step| self.checkpoint(step)).collect::<Result<Vec<_>>>()?;
        let changes = checkpoints.iter().flatten().flat_map(|checkpoint| &checkpoint.changes);
        let skipped = changes.filter(|change| [change.before, change.after].contains(&Version::Unknown));
        for path in BTreeSet::from_iter(skipped.map(|change| &change.path)) {
            rewritten.leave("too large or unreadable for a checkpoint", path);
        }
        Ok(())
    }

    pub fn redo(&self, buffers: &dyn Buffers) -> Result<Rewritten> {
        let _no_tools = self.project.keep_tools_out()?;
        let reviews = self.project.reviews()?;
        let mut rewritten = Rewritten::default();
        let Some(number) = self.latest_undo(&reviews)? else { return Ok(rewritten) };
        for mut file in self.reviewed_files(&reviews, None, buffers)? {
            let of_review = |(at, loaded): (usize, &LoadedReview)| {
                loaded.parts_that(|_, state| state == State::Undone(number)).into_iter().map(move |part| (at, part))
            };
            let parts = file.reviews.iter().enumerate().flat_map(of_review).collect();
            self.rewrite(&reviews, &mut file, parts, State::Open, buffers, &mut rewritten)?;
        }
        Ok(rewritten)
    }

    fn latest_undo(&self, reviews: &Reviews) -> Result<Option<u64>> {
        let stored = reviews.stored(None, |turn| self.find(turn).is_some())?;
        Ok(stored.values().flatten().filter_map(FileReview::latest_undo).max())
    }

    /// Undoes `parts`, or redoes them if their new `state` is open. A file that fails does not hold up the others.
    fn rewrite(
        &self,
        reviews: &Reviews,
        ReviewedFile { path, reviews: loaded, .. }: &mut ReviewedFile,
        mut parts: Vec<PartIndex>,
        state: State,
        buffers: &dyn Buffers,
        rewritten: &mut Rewritten,
    ) -> Result<()> {
        if parts.is_empty() {
            return Ok(());
        }
        let side = if state == State::Open { Side::After } else { Side::Before };
        parts.sort_unstable();
        let mut turns: Vec<&[PartIndex]> = parts.chunk_by(|a, b| a.0 == b.0).collect();
        let folders = loaded[parts[0].0].review.folders.clone();
        if side == Side::Before {
            turns.reverse();
        }
        let (seen, mut contents) = self.project.look_at(path, buffers)?;
        let mut count = 0;
        for turn in turns {
            let (loaded, chosen) = (&mut loaded[turn[0].0], Vec::from_iter(turn.iter().map(|&(_, part)| part)));
            let switched = loaded.switch(&mut contents, &chosen, side);
            count += switched.done.len();
            let settled = if side == Side::After { &chosen } else { &switched.done };
            settled.iter().for_each(|&part| loaded.review.parts[part].state = state);
            for &(part, _) in &switched.blocked {
                // So that the next redo gets past it.
                if side == Side::After {
                    loaded.review.parts[part].state = State::TakenAway;
                }
            }
            if settled.len() < chosen.len() || !switched.blocked.is_empty() {
                let is_gone = seen.on_disk == Version::Absent;
                rewritten
                    .leave(if is_gone { "deleted or moved since" } else { "changed since in the same lines" }, path);
            }
        }
        if contents.version != seen.seen() {
            match self.project.put_back(path, seen, &contents, &folders, buffers) {
                Ok(written) => rewritten.unsaved.extend(written.unsaved.map(|_| path.clone())),
                Err(error) => {
                    rewritten.leave(error.message.trim_end_matches('.'), path);
                    return Ok(());
                }
            }
            self.add_exception(Change { path: path.clone(), before: seen.seen(), after: contents.version })?;
        }
        rewritten.parts += count;
        if count > 0 && rewritten.written.last() != Some(path) {
            rewritten.written.push(path.clone());
        }
        reviews.save(loaded.iter().map(|it| &it.review))
    }

    /// Restores then know of it, and so does the model with the next prompt.
    fn add_exception(&self, change: Change) -> Result<()> {
        let place = self.place()?;
        let exceptions = condensed(place.exceptions.iter().cloned().chain([change]));
        self.database().set_place(&self.session.header.id, &FilesPlace { exceptions, needs_note: true, ..place })
    }
}

fn listed(paths: &[String]) -> String {
    some_of(&Vec::from_iter(paths.iter().map(String::as_str)))
}

fn done(verb: &str, parts: usize, files: &[String]) -> String {
    format!("{verb} {} in {}.", counted(parts, "change", "changes"), listed(files))
}

impl Rewritten {
    fn leave(&mut self, cause: &str, path: &str) {
        let paths = self.left.entry(cause.to_owned()).or_default();
        if paths.last().is_none_or(|last| last != path) {
            paths.push(path.to_owned());
        }
    }

    /// It is an error unless all was done. `verb` is in the past tense.
    pub fn report(self, verb: &str, nothing_to_do: impl FnOnce() -> Error) -> Result<Reviewed> {
        if self.written.is_empty() && self.left.is_empty() {
            return Err(nothing_to_do());
        }
        // What failed comes first, since an editor may cut the message short.
        let left = self.left.iter().map(|(cause, paths)| format!("Left alone ({cause}): {}.", listed(paths)));
        let mut sentences = Vec::from_iter(left);
        sentences.extend((!self.written.is_empty()).then(|| done(verb, self.parts, &self.written)));
        if !self.unsaved.is_empty() {
            sentences.push(format!("Not saved, because of your unsaved text: {}.", listed(&self.unsaved)));
        }
        let message = sentences.join(" ");
        if self.left.is_empty() {
            return Ok(Reviewed { files: self.written, message });
        }
        Err(ErrorKind::Conflict.because(message).with(Detail::Files(self.left.into_values().flatten().collect())))
    }
}
