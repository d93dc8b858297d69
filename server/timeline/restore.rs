//! Bringing the files to an entry, taking one turn out of them or putting it in, and taking any of that back.

use std::collections::{BTreeMap, BTreeSet};

use macro_rules_attribute::apply;

use super::{ComparedHunk, Timeline, git::GitSince, listed, place::condensed};
use crate::{
    checkpoint::{
        Buffers, Change, Conflicts, Exclusion, FilesPlace, Left, Plan, Planner, Progress, Restore, Stack, Update,
        Version, Writer, patch::FileChange,
    },
    error::{Detail, ErrorKind, Result},
    session::{EntryId, Ix, Kind, time},
    text::counted,
};

#[derive(Clone)]
pub enum Goal {
    /// The files at an entry, with the user's edits.
    Entry(EntryId),
    /// The same, whoever has changed them.
    Exactly(EntryId),
    Revert(EntryId),
    Apply(EntryId),
    Hunk(ComparedHunk),
    /// The session's last one of the others, taken back.
    Undo,
    /// What the last undo wrote, taken back.
    Redo,
}

#[derive(Clone)]
pub struct RestoreRequest {
    pub goal: Goal,
    /// Files or folders, relative to the project. `None` is all.
    pub paths: Option<Vec<String>>,
    pub conflicts: Option<Conflicts>,
    /// The user does not want changes taken back that someone else may have made.
    pub leaves_shared: bool,
    /// What turns have changed in the project since this time stays, like the user's edits.
    pub keeps_turns_since: Option<i64>,
    /// For a revert: it is the undo of its turn, so that a redo takes it back.
    pub is_undo: bool,
}

#[apply(wire)]
pub struct Restored {
    /// What is written, from the files as they are now. A dry run with no choice counts conflicts as overwritten.
    pub files: Vec<FileChange>,
    /// The files whose hand edits cannot be merged.
    pub conflicts: Vec<String>,
    /// Left alone, for the reasons that `message` gives.
    pub skipped: Vec<String>,
    /// The files that differ from the entry's afterwards, and that a restore with `exact` would write.
    pub differing: Vec<String>,
    /// The ignored files that are not as at the entry, and that a restore of their `paths` would bring back.
    pub ignored: Vec<String>,
    /// What was done and what was left, for the user.
    pub message: String,
}

/// A restore that is worked out, and has written nothing.
pub struct Prepared {
    pub(super) restore: Restore,
    request: RestoreRequest,
    /// The files in which it takes back what someone else may have changed.
    pub shared: Vec<String>,
    /// The folder that its checkpoints were taken in, if that is not this one.
    pub foreign_folder: Option<String>,
    /// A sentence that names both, if git is on another branch than it was there.
    pub other_branch: Option<String>,
    has_git_moved: bool,
    pub(super) differing: Vec<String>,
    pub(super) ignored: Vec<String>,
    /// More sentences for the user.
    pub(super) remarks: Vec<String>,
    /// The changes that it brings in from copies, by their turn's prompt.
    pub(super) of_attempts: BTreeMap<Ix, Vec<Change>>,
}

impl RestoreRequest {
    pub fn new(goal: Goal) -> Self {
        Self { goal, paths: None, conflicts: None, leaves_shared: false, keeps_turns_since: None, is_undo: false }
    }

    pub fn entry(&self) -> Option<&EntryId> {
        match &self.goal {
            Goal::Entry(id) | Goal::Exactly(id) | Goal::Revert(id) | Goal::Apply(id) => Some(id),
            Goal::Hunk(hunk) => Some(hunk.source()),
            Goal::Undo | Goal::Redo => None,
        }
    }

    pub(super) fn includes(&self, path: &str) -> bool {
        let is_within = |chosen: &String| {
            chosen.is_empty() || path.strip_prefix(chosen).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        self.paths.as_ref().is_none_or(|paths| paths.iter().any(is_within))
    }

    /// Without a choice, the plan shows what overwriting would do.
    pub(super) fn planner<'a>(&self, timeline: &'a Timeline, buffers: &'a dyn Buffers) -> Planner<'a> {
        Planner::new(timeline.project, buffers, self.conflicts.unwrap_or(Conflicts::Overwrite))
    }

    /// Returns those of `shared` that the plan goes on to write.
    pub(super) fn settle_shared(&self, planner: &mut Planner, mut shared: BTreeSet<String>) -> Vec<String> {
        shared.retain(|path| planner.plan.writes.contains_key(path));
        if self.leaves_shared {
            std::mem::take(&mut shared).iter().for_each(|path| planner.leave(path, Left::Shared));
        }
        Vec::from_iter(shared)
    }

    /// A file that is named and is to be overwritten goes, even if it may be a last copy.
    pub(super) fn insists(&self) -> bool {
        self.paths.is_some() && self.conflicts == Some(Conflicts::Overwrite)
    }
}

/// `place`, after `plan` has changed the files at `paths` other than by hand.
pub(super) fn with_exceptions(place: &FilesPlace, plan: &Plan, is_wanted: impl Fn(&str) -> bool) -> FilesPlace {
    let written = plan.writes.iter().filter(|(path, _)| is_wanted(path));
    let changes = written.map(|(path, it)| Change { path: path.clone(), before: it.from.seen(), after: it.to.seen() });
    FilesPlace { exceptions: condensed(place.exceptions.iter().cloned().chain(changes)), ..place.clone() }
}

impl Timeline<'_> {
    /// The caller is in the store.
    pub fn prepare(&self, request: &RestoreRequest, buffers: &dyn Buffers, progress: &Progress) -> Result<Prepared> {
        let Some(entry) = request.entry().map(|id| self.session.find_end(id)).transpose()? else {
            return self.prepare_undo(request, buffers);
        };
        let mut prepared = match &request.goal {
            Goal::Hunk(hunk) => self.prepare_hunk(hunk, request, buffers)?,
            Goal::Revert(_) | Goal::Apply(_) => self.prepare_turn(entry, request, buffers, progress)?,
            _ => self.prepare_entry(entry, request, buffers, progress)?,
        };
        let folder = self.source(entry)?.map(|(_, checkpoint)| checkpoint.project.clone());
        prepared.foreign_folder = folder.filter(|folder| *folder != self.project.name());
        Ok(prepared)
    }

    fn prepare_turn(
        &self,
        entry: Ix,
        request: &RestoreRequest,
        buffers: &dyn Buffers,
        progress: &Progress,
    ) -> Result<Prepared> {
        let (mut steps, is_revert) = (self.session.turn(entry), matches!(request.goal, Goal::Revert(_)));
        self.tree_at(steps.first().copied())?
            .ok_or_else(|| self.no_checkpoint(steps.first().copied().unwrap_or(entry)))?;
        steps.retain(|&entry| self.session[entry].kind != Kind::User);
        let mut by_path = self.changes_by_path(&steps)?;
        by_path.retain(|path, _| request.includes(path));
        if by_path.is_empty() {
            let what = if request.paths.is_some() { "none of those files" } else { "no files" };
            let ignored = self.describe_ignored(&steps)?.map(|remark| format!(" {remark}")).unwrap_or_default();
            return Err(ErrorKind::NothingToDo.because(format!("Checkpoints show that turn changing {what}.{ignored}")));
        }
        let git = steps.last().map(|&end| self.git_since(end, by_path.keys())).transpose()?;
        let mut planner = request.planner(self, buffers);
        progress.begin(by_path.len());
        for (path, changes) in &mut by_path {
            progress.step()?;
            if is_revert {
                *changes = changes.drain(..).rev().map(Change::reversed).collect();
            }
            let (now, (first, last)) = (planner.state(path)?, (&changes[0], &changes[changes.len() - 1]));
            // A file that the turn made and removed again is none of its work.
            if first.before.is(last.after) {
                continue;
            }
            let (merged, moves) = (self.database().put_in(changes, now.seen())?, git.as_ref().map(|git| &git.moves));
            // Not even overwriting takes out what git has brought in.
            match moves
                .filter(|_| merged.is_none())
                .map_or(Ok(Some(last.after)), |it| it.carry(path, last.after, now.seen()))?
            {
                Some(target) => planner.decide(path, now, merged, target)?,
                None => planner.leave(path, Left::MovedByGit),
            }
        }
        let notes = self.notes_of(&steps)?;
        let mut shared = Vec::new();
        if is_revert {
            shared = request.settle_shared(&mut planner, notes.shared.into_iter().collect());
            planner.keep_last_copies(notes.arrivals.iter().filter(|_| !request.insists()))?;
        }
        let (undone, applied) = if is_revert { (&steps[..], &[][..]) } else { (&[][..], &steps[..]) };
        self.move_ignored(&mut planner, undone, applied, |path| request.includes(path))?;
        let end =
            if is_revert { steps.first().and_then(|&first| self.session[first].parent) } else { steps.last().copied() };
        let plan = self.with_folders_at(end, planner.finish()?)?;
        let place_before = self.place()?;
        let place_after = with_exceptions(&place_before, &plan, |path| by_path.contains_key(path));
        let mut remarks = Vec::from_iter(self.describe_unknown(&steps)?);
        remarks.extend(self.describe_ignored(undone)?.into_iter().chain(self.describe_vanished(undone)?));
        let mut prepared = Prepared {
            shared,
            remarks,
            ..Prepared::new(Restore { plan, place_before, place_after, time: time::now() }, request)
        };
        git.into_iter().filter(|_| is_revert).for_each(|git| prepared.note_git(git));
        self.note_attempts(&mut prepared, applied)?;
        Ok(prepared)
    }

    fn prepare_undo(&self, request: &RestoreRequest, buffers: &dyn Buffers) -> Result<Prepared> {
        let stack = if matches!(request.goal, Goal::Redo) { Stack::ToRedo } else { Stack::ToUndo };
        let nothing = || ErrorKind::NothingToDo.because("This session has no restore to undo.");
        let last = self.database().last_restore(&self.session.header.id, stack)?.ok_or_else(nothing)?;
        let mut planner = request.planner(self, buffers);
        for (path, &write) in &last.plan.writes {
            if !planner.reverse_exactly(path, write)? {
                let (now, from) = (planner.state(path)?, write.from.seen());
                planner.decide(path, now, self.database().merge(write.to.seen(), now.seen(), from)?, from)?;
            }
        }
        let plan = Plan { folders_after: last.plan.folders_before, ..planner.finish()? };
        let place_before = self.place()?;
        let has_stayed =
            (&place_before.entry, &place_before.exceptions) == (&last.place_after.entry, &last.place_after.exceptions);
        let FilesPlace { entry, exceptions, .. } = last.place_before;
        let place_after = match has_stayed {
            true => FilesPlace { entry, exceptions, ..place_before.clone() },
            false => with_exceptions(&place_before, &plan, |_| true),
        };
        Ok(Prepared::new(Restore { plan, place_before, place_after, time: time::now() }, request))
    }

    pub fn restore(&self, request: &RestoreRequest, buffers: &dyn Buffers, progress: &Progress) -> Result<Restored> {
        let writer = self.project.begin_writing(Exclusion::Runs)?;
        writer.despite_typing(|| {
            let mut prepared = self.prepare(request, buffers, progress)?;
            prepared.check_conflicts()?;
            self.find_differing(&mut prepared, buffers, progress)?;
            self.apply(&writer, prepared, buffers, progress)
        })
    }

    fn apply(
        &self,
        writer: &Writer,
        prepared: Prepared,
        buffers: &dyn Buffers,
        progress: &Progress,
    ) -> Result<Restored> {
        let (session, plan) = (&self.session.header.id, &prepared.restore.plan);
        let mut records = Update::default();
        let RestoreRequest { goal, is_undo, .. } = &prepared.request;
        let overwrites = plan.conflicts.iter().any(|path| plan.writes.contains_key(path));
        let is_unfinished = plan.left.values().any(|cause| *cause == Left::InUse);
        // An undo is forgotten with what it undid, so that the next goes further back, unless it is all that holds an
        // edit or has left something to do. A restore that writes nothing leaves the last one to be undone.
        let stack = match goal {
            Goal::Undo if overwrites => Some(Stack::ToUndo),
            Goal::Undo if is_unfinished => None,
            Goal::Undo => {
                records.forget_last_restore(session, Stack::ToUndo);
                Some(Stack::ToRedo)
            }
            Goal::Redo => {
                records.forget_last_restore(session, Stack::ToRedo);
                Some(Stack::ToUndo)
            }
            _ if plan.writes.is_empty() => None,
            _ if *is_undo && !overwrites => Some(Stack::ToRedo),
            _ => {
                records.forget_restores(session, Stack::ToRedo);
                Some(Stack::ToUndo)
            }
        };
        if let Some(stack) = stack.filter(|_| !plan.writes.is_empty()) {
            records.add_restore(session, stack, self.project, &prepared.restore)?;
        }
        writer.reviews.follow_plan(&mut records, plan)?;
        self.review_attempts(&writer.reviews, &mut records, &prepared.of_attempts)?;
        let restored = self.report(&prepared, true)?;
        writer.apply(session, &prepared.restore, records, buffers, progress).map(|()| restored)
    }

    pub fn dry_run(&self, prepared: &Prepared) -> Result<Restored> {
        self.report(prepared, false)
    }

    fn report(&self, prepared: &Prepared, is_done: bool) -> Result<Restored> {
        let (plan, request) = (&prepared.restore.plan, &prepared.request);
        let mut files = Vec::new();
        for (path, write) in &plan.writes {
            let change = Change { path: path.clone(), before: write.from.seen(), after: write.to.seen() };
            let shared = prepared.shared.binary_search(path).is_ok().then_some(true);
            files.push(FileChange { shared, ..self.database().file_diff(change)?.summary() });
        }
        let count = counted(files.len(), "file", "files");
        let is_settled = plan.conflicts.is_empty() && plan.left.is_empty();
        let mut sentences = vec![match (&request.goal, files.is_empty(), is_done) {
            (Goal::Revert(_), true, _) if is_settled => "That turn's changes are not in the files.".into(),
            (Goal::Apply(_), true, _) if is_settled => "The files have that turn's changes already.".into(),
            (Goal::Hunk(_), true, _) if is_settled => "The file has those lines already.".into(),
            (_, true, false) => "No file would change.".into(),
            (_, true, true) => "No file was changed.".into(),
            (_, false, false) => format!("{count} would change."),
            (Goal::Entry(_) | Goal::Exactly(_), ..) => format!("Restored {count}."),
            (Goal::Revert(_), ..) => format!("Reverted the turn in {count}."),
            (Goal::Apply(_), ..) => format!("Applied the turn to {count}."),
            (Goal::Hunk(_), ..) => format!("Took the change into {}.", files[0].path),
            (Goal::Undo, ..) => format!("Undid the restore of {count}."),
            (Goal::Redo, ..) => format!("Redid the changes to {count}."),
        }];
        let fate = match request.conflicts {
            Some(Conflicts::Keep) => "Kept as they are".into(),
            Some(Conflicts::Overwrite) if is_done => format!("{} were overwritten", prepared.edits_in_the_way()),
            _ => format!("{} cannot be merged", prepared.edits_in_the_way()),
        };
        let edited = plan.conflicts.iter().filter(|path| !plan.left.contains_key(*path));
        sentences.extend(listed(edited).map(|names| format!("{fate}: {names}.")));
        sentences.extend(plan.describe_left());
        let unsaved =
            plan.writes.iter().filter(|(_, write)| is_done && write.to.unsaved.is_some()).map(|(path, _)| path);
        sentences.extend(listed(unsaved).map(|names| format!("Not saved, because of your unsaved text: {names}.")));
        let verb = if is_done { "Still" } else { "Then still" };
        sentences.extend(listed(&prepared.differing).map(|names| format!("{verb} not as at that entry: {names}.")));
        sentences.extend(prepared.remarks.iter().cloned());
        Ok(Restored {
            files,
            conflicts: plan.conflicts.iter().cloned().collect(),
            skipped: plan.left.keys().cloned().collect(),
            differing: prepared.differing.clone(),
            ignored: prepared.ignored.clone(),
            message: sentences.join(" "),
        })
    }

    /// `plan`, which keeps and makes the folders that the files at `entry` have.
    pub(super) fn with_folders_at(&self, entry: Option<Ix>, mut plan: Plan) -> Result<Plan> {
        let Some(tree) = self.tree_at(entry)? else { return Ok(plan) };
        let mut tree = self.database().reader(tree);
        for path in plan.writes.keys() {
            plan.folders_after.extend(tree.folders_above(path)?);
        }
        Ok(plan)
    }
}

impl Prepared {
    pub(super) fn new(restore: Restore, request: &RestoreRequest) -> Self {
        let (shared, foreign_folder, differing, ignored, remarks) = Default::default();
        Self {
            restore,
            request: request.clone(),
            shared,
            foreign_folder,
            other_branch: None,
            has_git_moved: false,
            differing,
            ignored,
            remarks,
            of_attempts: BTreeMap::new(),
        }
    }

    pub(super) fn note_git(&mut self, GitSince { other_branch, has_moved_on, .. }: GitSince) {
        let moved_on = "Git has moved on since, and its commits and what it brought in stay.";
        self.remarks.extend(other_branch.clone().or(has_moved_on.then(|| moved_on.into())));
        self.other_branch = other_branch.filter(|_| !self.restore.plan.writes.is_empty());
        self.has_git_moved = has_moved_on;
    }

    pub(super) fn request(&self) -> &RestoreRequest {
        &self.request
    }

    /// What `path` is once this is done, if it is written.
    pub(super) fn written(&self, path: &str) -> Option<Version> {
        self.restore.plan.writes.get(path).map(|write| write.to.seen())
    }

    /// They may also be a later turn's, or have come through git.
    pub fn edits_in_the_way(&self) -> &'static str {
        let is_of_one_turn = matches!(self.request.goal, Goal::Revert(_) | Goal::Apply(_));
        if self.has_git_moved || is_of_one_turn { "Other edits" } else { "Your edits" }
    }

    /// Fails if there is a conflict and no choice.
    pub fn check_conflicts(&self) -> Result<()> {
        let conflicts = &self.restore.plan.conflicts;
        let Some(names) = listed(conflicts).filter(|_| self.request.conflicts.is_none()) else { return Ok(()) };
        let edits = self.edits_in_the_way();
        let message =
            format!("{edits} to {names} cannot be merged, so nothing was written. Keep them, or overwrite them.");
        Err(ErrorKind::Conflict.because(message).with(Detail::Files(conflicts.iter().cloned().collect())))
    }
}
