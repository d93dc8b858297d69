//! Undoing and redoing pending changes.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use super::{
    Reviewed, ReviewedFile, Scope, Timeline, listed,
    restore::with_exceptions,
    review::{done, files_of},
};
use crate::{
    checkpoint::{
        Arrival, Buffers, Change, Conflicts, Exclusion, FileState, Folders, Left, Plan, Planner, Progress, Restore,
        Stack, Update, Version, Write, Writer, folders_above,
        review::{Contents, FileReview, LoadedReview, PartIndex, Reviews, Side, State},
    },
    error::{Detail, Error, ErrorKind, Result},
    session::{Ix, time},
};

/// What an undo or a redo did, which may be only a part of what was asked.
#[derive(Default)]
pub struct Rewritten {
    /// Those with parts that were undone or redone, or that were written for their sake.
    pub written: Vec<String>,
    parts: usize,
    plan: Plan,
    remark: Option<String>,
}

/// A file whose reviews have the states that they get if it is written.
struct Rewrite {
    file: ReviewedFile,
    /// In order.
    parts: Vec<PartIndex>,
    done: usize,
    /// Why not all of `parts` are done.
    left: Option<Left>,
}

impl Rewrite {
    fn new(file: ReviewedFile, mut parts: Vec<PartIndex>) -> Option<Self> {
        parts.sort_unstable();
        (!parts.is_empty()).then_some(Self { file, parts, done: 0, left: None })
    }

    fn oldest(&self) -> &FileReview {
        &self.file.reviews[self.parts[0].0].review
    }

    /// Undoes `parts` in `contents`, or redoes them if their new `state` is open.
    fn switch(&mut self, parts: &[PartIndex], state: State, contents: &mut Contents) {
        let side = if state == State::Open { Side::After } else { Side::Before };
        let cause = if contents.version == Version::Absent { Left::Gone } else { Left::ChangedSince };
        let mut turns: Vec<&[PartIndex]> = parts.chunk_by(|a, b| a.0 == b.0).collect();
        if side == Side::Before {
            turns.reverse();
        }
        for turn in turns {
            let (loaded, chosen) =
                (&mut self.file.reviews[turn[0].0], Vec::from_iter(turn.iter().map(|&(_, part)| part)));
            let switched = loaded.switch(contents, &chosen, side);
            self.done += switched.done.len();
            let settled = if side == Side::After { &chosen } else { &switched.done };
            settled.iter().for_each(|&part| loaded.review.parts[part].state = state);
            // So that the next redo gets past them.
            for &(part, _) in switched.blocked.iter().filter(|_| side == Side::After) {
                loaded.review.parts[part].state = State::TakenAway;
            }
            if settled.len() < chosen.len() || !switched.blocked.is_empty() {
                self.left = Some(cause);
            }
        }
    }
}

impl Timeline<'_> {
    /// The files in which an undo of `scope` would take back what someone else may have changed.
    pub fn shared_in(&self, scope: &Scope, buffers: &dyn Buffers) -> Result<Vec<String>> {
        let reviews = self.project.reviews()?;
        let mut stored = reviews.stored(None, |turn| self.find(turn).is_some())?;
        stored.retain(|path, of_file| scope.includes(path) && of_file.iter().any(|review| review.is_shared));
        let mut files = files_of(&reviews, stored, buffers)?;
        files.retain(|file| self.parts_in(scope, file).iter().any(|&(at, _)| file.reviews[at].review.is_shared));
        Ok(files.into_iter().map(|file| file.path).collect())
    }

    pub fn undo(&self, scope: &Scope, leaves_shared: bool, buffers: &dyn Buffers) -> Result<Rewritten> {
        let writer = self.project.begin_writing(Exclusion::Tools)?;
        writer.despite_typing(|| self.undo_with(&writer, scope, leaves_shared, buffers))
    }

    pub fn redo(&self, buffers: &dyn Buffers) -> Result<Rewritten> {
        let writer = self.project.begin_writing(Exclusion::Tools)?;
        writer.despite_typing(|| self.redo_with(&writer, None, buffers))
    }

    /// The same, as the undo of an undo, which a redo then takes back.
    pub fn put_back(&self, buffers: &dyn Buffers) -> Result<Rewritten> {
        let writer = self.project.begin_writing(Exclusion::Tools)?;
        writer.despite_typing(|| self.redo_with(&writer, Some(Stack::ToRedo), buffers))
    }

    fn undo_with(
        &self,
        writer: &Writer,
        scope: &Scope,
        leaves_shared: bool,
        buffers: &dyn Buffers,
    ) -> Result<Rewritten> {
        // Its time, by which it has its place among the turns and the restores.
        let number = self.latest_undo(&writer.reviews)?.map_or(0, |latest| latest + 1).max(time::now().unsigned_abs());
        let mut planner = Planner::new(self.project, buffers, Conflicts::Keep);
        let (mut rewrites, mut turns) = (Vec::new(), BTreeSet::new());
        for file in self.files_in(&writer.reviews, scope, buffers)? {
            let parts = self.parts_in(scope, &file);
            let reviews = Vec::from_iter(parts.iter().map(|&(at, _)| &file.reviews[at].review));
            turns.extend(reviews.iter().filter_map(|review| self.find(&review.turn)));
            if leaves_shared && reviews.iter().any(|review| review.is_shared) {
                planner.leave(&file.path, Left::Shared);
            } else if let Some(mut rewrite) = Rewrite::new(file, parts) {
                self.plan_parts(&mut planner, &mut rewrite, State::Undone(number))?;
                rewrites.push(rewrite);
            }
        }
        let is_whole = scope.paths.is_none() && scope.hunks.is_none();
        turns.extend(scope.turn.filter(|_| is_whole));
        let steps: Vec<Ix> = turns.into_iter().flat_map(|turn| self.session.turn(turn).into_iter().skip(1)).collect();
        leave_edited_moves(&mut planner, &rewrites, &self.changes_along(&steps)?, &self.notes_of(&steps)?.arrivals);
        planner.keep_last_copies(&self.notes_of(&steps)?.arrivals)?;
        if is_whole && !planner.plan.writes.is_empty() {
            self.move_ignored(&mut planner, &steps, &[], |_| true)?;
        }
        for change in self.changes_along(&steps)?.iter().filter(|_| is_whole) {
            if [change.before, change.after].contains(&Version::Unknown)
                && !planner.plan.writes.contains_key(&change.path)
            {
                planner.leave(&change.path, Left::NotStored);
            }
        }
        let plan = Plan { folders_after: folders_before_turns(&rewrites), ..planner.finish()? };
        remember_writes(&mut rewrites, &plan, number);
        let remarks = [self.describe_ignored(&steps)?, self.describe_vanished(&steps)?];
        let remark =
            remarks.into_iter().flatten().filter(|_| is_whole).reduce(|first, second| format!("{first} {second}"));
        Ok(Rewritten { remark, ..self.write(writer, rewrites, plan, Side::Before, None, buffers)? })
    }

    fn redo_with(&self, writer: &Writer, stack: Option<Stack>, buffers: &dyn Buffers) -> Result<Rewritten> {
        let Some(number) = self.latest_undo(&writer.reviews)? else { return Ok(Rewritten::default()) };
        let mut planner = Planner::new(self.project, buffers, Conflicts::Keep);
        let mut stored = writer.reviews.stored(None, |turn| self.find(turn).is_some())?;
        stored.retain(|_, of_file| of_file.iter().any(|review| review.latest_undo() == Some(number)));
        let mut rewrites = Vec::new();
        for mut file in files_of(&writer.reviews, stored, buffers)? {
            let of_review = |(at, loaded): (usize, &LoadedReview)| {
                loaded.parts_that(|_, state| state == State::Undone(number)).into_iter().map(move |part| (at, part))
            };
            let parts = file.reviews.iter().enumerate().flat_map(of_review).collect();
            let undos = file.reviews.iter_mut().filter_map(|loaded| loaded.review.undos.remove(&number));
            let writes: BTreeMap<_, _> = undos.flatten().collect();
            let Some(mut rewrite) = Rewrite::new(file, parts) else { continue };
            let own = writes.get(&rewrite.file.path);
            if own.map_or(Ok(false), |&write| planner.reverse_exactly(&rewrite.file.path, write))? {
                rewrite
                    .parts
                    .iter()
                    .for_each(|&(at, part)| rewrite.file.reviews[at].review.parts[part].state = State::Open);
                rewrite.done = rewrite.parts.len();
                self.plan_moves_again(&mut planner, writes.into_iter().filter(|(path, _)| *path != rewrite.file.path))?;
            } else {
                self.plan_parts(&mut planner, &mut rewrite, State::Open)?;
            }
            rewrites.push(rewrite);
        }
        let turns = BTreeSet::from_iter(rewrites.iter().filter_map(|rewrite| self.find(&rewrite.oldest().turn)));
        let end = turns.last().and_then(|&turn| self.session.turn(turn).pop());
        let plan = self.with_folders_at(end, planner.finish()?)?;
        self.write(writer, rewrites, plan, Side::After, stack, buffers)
    }

    /// All or none, so that no file is removed whose copy is not made.
    fn plan_moves_again(&self, planner: &mut Planner, writes: impl Iterator<Item = (String, Write)>) -> Result<()> {
        let mut planned = BTreeSet::new();
        for (path, write) in writes {
            if !planner.reverse_exactly(&path, write)? {
                planner.plan.writes.retain(|path, _| !planned.contains(path));
                break;
            }
            planned.insert(path);
        }
        Ok(())
    }

    pub(super) fn latest_undo(&self, reviews: &Reviews) -> Result<Option<u64>> {
        let stored = reviews.stored(None, |turn| self.find(turn).is_some())?;
        Ok(stored.values().flatten().filter_map(FileReview::latest_undo).max())
    }

    /// A file with unsaved text changes in its buffer, and on disk only in the parts that the buffer lacks.
    fn plan_parts(&self, planner: &mut Planner, rewrite: &mut Rewrite, state: State) -> Result<()> {
        let path = rewrite.file.path.clone();
        let now = planner.state(&path)?;
        let Some(mut seen) = self.database().contents(now.seen())? else {
            planner.leave(&path, Left::NotStored);
            return Ok(());
        };
        let hidden = rewrite.file.pending.hunks.iter().find(|hunk| hunk.is_on_disk_only && now.unsaved.is_some());
        let (on_disk_only, shown): (Vec<_>, Vec<_>) =
            rewrite.parts.iter().partition(|part| hidden.is_some_and(|hunk| hunk.parts.contains(part)));
        let mut to = now;
        if !on_disk_only.is_empty()
            && let Some(mut on_disk) = self.database().contents(now.on_disk)?
        {
            rewrite.switch(&on_disk_only, state, &mut on_disk);
            to.on_disk = self.database().store(&on_disk)?;
        }
        rewrite.switch(&shown, state, &mut seen);
        let new = self.database().store(&seen)?;
        let can_be_unsaved =
            now.unsaved.is_some() && new != to.on_disk && seen.is_text() && str::from_utf8(&seen.bytes).is_ok();
        to = match to.on_disk {
            Version::File { .. } if can_be_unsaved => FileState { unsaved: new.hash(), ..to },
            on_disk if new == now.seen() => FileState::saved(on_disk),
            _ => FileState::saved(new),
        };
        planner.write(&path, now, to);
        Ok(())
    }

    /// A file that the plan leaves alone keeps its reviews as they were.
    fn write(
        &self,
        writer: &Writer,
        mut rewrites: Vec<Rewrite>,
        mut plan: Plan,
        side: Side,
        stack: Option<Stack>,
        buffers: &dyn Buffers,
    ) -> Result<Rewritten> {
        plan.left.extend(plan.conflicts.iter().map(|path| (path.clone(), Left::InTheWay)));
        rewrites.retain(|rewrite| !plan.left.contains_key(&rewrite.file.path));
        plan.left.extend(rewrites.iter().filter_map(|rewrite| Some((rewrite.file.path.clone(), rewrite.left?))));
        let mut records = Update::default();
        writer.reviews.save(&mut records, rewrites.iter().flat_map(|it| &it.file.reviews).map(|it| &it.review))?;
        let reviewed = BTreeSet::from_iter(rewrites.iter().filter(|it| it.done > 0).map(|it| it.file.path.as_str()));
        // Restores then know of it, and so does the model with the next prompt.
        let place_before = self.place()?;
        // What a restore has counted as taken out already is no exception to it.
        let in_files = BTreeSet::from_iter(self.changes_to(&place_before, None)?.into_iter().map(|change| change.path));
        let is_exception = |path: &str| reviewed.contains(path) && (in_files.contains(path) || side == Side::After);
        let place_after = with_exceptions(&place_before, &plan, is_exception);
        let written = BTreeSet::from_iter(reviewed.into_iter().chain(plan.writes.keys().map(String::as_str)));
        let written = written.into_iter().map(str::to_owned).collect();
        let restore = Restore { plan, place_before, place_after, time: time::now() };
        if let Some(stack) = stack.filter(|_| !restore.plan.writes.is_empty()) {
            records.add_restore(&self.session.header.id, stack, self.project, &restore)?;
        }
        writer.apply(&self.session.header.id, &restore, records, buffers, &Progress::default())?;
        Ok(Rewritten { written, parts: rewrites.iter().map(|it| it.done).sum(), plan: restore.plan, remark: None })
    }
}

/// Of a file that was moved and then edited, only the edits would be left under its new name.
fn leave_edited_moves(planner: &mut Planner, rewrites: &[Rewrite], changes: &[Change], arrivals: &[Arrival]) {
    let deleted = changes.iter().filter(|change| change.after == Version::Absent).map(|change| change.before);
    let moved = HashSet::from_iter(deleted.chain(arrivals.iter().map(|it| it.version)).filter_map(Version::hash));
    for Change { path, before, after } in rewrites.iter().map(|rewrite| &rewrite.oldest().change) {
        let is_cut = planner.plan.writes.get(path).is_some_and(|write| write.to.seen() != Version::Absent);
        if is_cut && *before == Version::Absent && after.hash().is_some_and(|hash| moved.contains(&hash)) {
            planner.leave(path, Left::EditedAfterMove);
        }
    }
}

/// Those that were above the files before any of the turns.
fn folders_before_turns(rewrites: &[Rewrite]) -> Folders {
    let mut folders: Folders = rewrites.iter().flat_map(|rewrite| rewrite.oldest().folders.clone()).collect();
    for FileReview { change, folders: found, .. } in rewrites.iter().map(Rewrite::oldest) {
        for made in folders_above(&change.path).filter(|folder| !found.contains_key(*folder)) {
            folders.remove(made);
        }
    }
    folders
}

/// Each file's review gets its own write. The moves of ignored files go with the first.
fn remember_writes(rewrites: &mut [Rewrite], plan: &Plan, number: u64) {
    let mut moves = plan.writes.clone();
    for rewrite in &*rewrites {
        moves.remove(&rewrite.file.path);
    }
    for Rewrite { file, .. } in rewrites {
        let undone = file.reviews.iter_mut().find(|loaded| loaded.review.latest_undo() == Some(number));
        let Some((loaded, write)) = undone.zip(plan.writes.get(&file.path)) else { continue };
        let mut writes = std::mem::take(&mut moves);
        writes.insert(file.path.clone(), *write);
        loaded.review.undos.insert(number, writes);
    }
}

impl Rewritten {
    pub fn is_empty(&self) -> bool {
        self.written.is_empty() && self.plan.left.is_empty()
    }

    /// What there is to say even if nothing was undone.
    pub fn add_remark_to(&self, error: Error) -> Error {
        Error { message: Vec::from_iter([&error.message].into_iter().chain(&self.remark).cloned()).join(" "), ..error }
    }

    /// It is an error unless all was done. `verb` is in the past tense.
    pub fn report(self, verb: &str) -> Result<Reviewed> {
        // What failed comes first, since an editor may cut the message short.
        let mut sentences = self.plan.describe_left();
        sentences.extend((!self.written.is_empty()).then(|| done(verb, self.parts, &self.written)));
        let unsaved =
            self.plan.writes.iter().filter(|(_, it)| it.to.unsaved.is_some() && it.to.unsaved != it.from.unsaved);
        let unsaved = listed(unsaved.map(|(path, _)| path));
        sentences.extend(unsaved.map(|names| format!("Not saved, because of your unsaved text: {names}.")));
        sentences.extend(self.remark);
        let message = sentences.join(" ");
        if self.plan.left.is_empty() {
            return Ok(Reviewed { files: self.written, message });
        }
        Err(ErrorKind::Conflict.because(message).with(Detail::Files(self.plan.left.into_keys().collect())))
    }
}
