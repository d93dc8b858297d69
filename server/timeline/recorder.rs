//! Takes one run's checkpoints: at its prompt, and around each step of tools that may write. A capture comes before
//! its entry is written, so it is held until [`Recorder::attach`] finds that entry. Every method blocks.
//!
//! In a folder that is too large for checkpoints, the files that edits name are still recorded for review.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Timeline, prune_if_over_limit, recover,
    run_record::RunRecord,
    step::{Ending, OpenStep, Step, Trees},
};
use crate::{
    checkpoint::{
        Buffers, Capture, Change, Checkpoint, FilesPlace, Notes, Progress, Project, RunLife, Stay, Tracker, Update,
        check_root, review::StepChange,
    },
    error::{ErrorKind, Result},
    session::{EntryId, Ix, Kind, Session},
    text::some_of,
};

/// A tool call that may write, and is about to run.
pub struct Call {
    pub id: String,
    /// The one file that it says it writes, without symlinks. `None` if it may write any.
    pub file: Option<PathBuf>,
    /// Whether another call of its step has begun to run.
    pub step_has_begun: bool,
}

pub struct Recorder {
    project: Project,
    buffers: Arc<dyn Buffers>,
    tracker: Tracker,
    record: RunRecord,
    /// Of the open step.
    stay: Option<Stay>,
    life: RunLife,
    /// The entries up to this one have been dealt with.
    attached_to: Option<EntryId>,
    /// How the files differ from those of the prompt's parent because of other turns.
    carried: Vec<Change>,
    /// The exceptions among those. An undo during the run adds others.
    carried_exceptions: Vec<Change>,
    /// Why it takes no more checkpoints.
    failure: Option<String>,
    has_run_command: bool,
    /// For the user to take, and to say each once.
    pub warnings: Vec<String>,
}

impl Recorder {
    /// For a prompt that will hang under `leaf`. A session may have no file yet.
    pub fn begin(
        project: Project,
        buffers: Arc<dyn Buffers>,
        session: Option<&Session>,
        leaf: Option<EntryId>,
    ) -> Result<Self> {
        let life = project.begin_run()?;
        let mut warnings = Vec::from_iter(project.wait_for_whole_files()?);
        warnings.extend(recover(&project)?);
        let (mut carried, mut carried_exceptions) = (Vec::new(), Vec::new());
        if let Some(session) = session {
            let timeline = Timeline::new(&project, session, None);
            let place = timeline.place()?;
            carried = timeline.changes_to(&place, leaf.as_ref().and_then(|id| session.lookup(id)))?;
            carried_exceptions = place.exceptions;
        }
        let recorder = Self {
            tracker: Tracker::new(project.clone()),
            project,
            buffers,
            record: RunRecord::new(),
            stay: None,
            life,
            attached_to: leaf,
            carried,
            carried_exceptions,
            failure: None,
            has_run_command: false,
            warnings,
        };
        recorder.commit(Update::default()).map(|()| recorder)
    }

    /// For a copy, of which no session says where its files are.
    pub fn carrying(self, carried: Vec<Change>) -> Self {
        Self { carried, ..self }
    }

    /// What the model must be told with the prompt.
    pub fn note(&self) -> Option<String> {
        let mut paths: Vec<&str> = self.carried.iter().map(|change| change.path.as_str()).collect();
        paths.dedup();
        let listed = if paths.len() <= 50 { paths.join(", ") } else { some_of(&paths) };
        (!paths.is_empty()).then(|| {
            format!(
                "The user left another branch's work in the files, restored files or took changes back, so these are \
                 not as this conversation left them: {listed}. Read them before you rely on them."
            )
        })
    }

    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    /// With the record as it is now.
    fn commit(&self, mut update: Update) -> Result<()> {
        update.save_run(self.life.id(), &self.project, &self.record.held(), &self.record)?;
        self.project.database.commit(update)
    }

    /// `None` once a capture has failed, since later ones would not show who made the changes in between.
    fn capture(&mut self, progress: &Progress) -> Result<Option<Capture>> {
        if self.failure.is_some() {
            return Ok(None);
        }
        let Project { root, home, .. } = &self.project;
        let capture = match check_root(root, home).and_then(|()| self.tracker.capture(&*self.buffers, progress)) {
            Ok(capture) => Some(capture),
            Err(error) if error.kind == ErrorKind::Cancelled => return Err(error),
            Err(error) => {
                self.warnings.push(format!("This turn has no checkpoint, so only its edits can be undone. {error}"));
                self.failure = Some(error.message);
                None
            }
        };
        self.warnings.extend(capture.as_ref().and_then(Capture::describe_skipped));
        self.record.latest = capture.as_ref().map(Trees::from);
        Ok(capture)
    }

    pub fn capture_prompt(&mut self, progress: &Progress) -> Result<()> {
        let _in_store = self.project.database.enter()?;
        self.record.at_prompt = self.capture(progress)?.as_ref().map(Trees::from);
        self.commit(Update::default())
    }

    /// The calls of one step share its checkpoints.
    pub fn before_call(&mut self, call: Call, progress: &Progress) -> Result<()> {
        let stay = match self.stay.take() {
            Some(stay) => stay,
            None => self.begin_stay()?,
        };
        let _in_store = self.project.database.enter()?;
        let mut step = match self.record.open_step.take() {
            Some(step) if call.step_has_begun => step,
            // Its earlier calls may run even if this one is stopped.
            Some(step) => self.begin_anew(step, &Progress::default())?,
            None => self.begin_anew(OpenStep::new(stay.id()), progress)?,
        };
        step.calls.push(call.id);
        step.has_command |= call.file.is_none();
        self.has_run_command |= step.has_command;
        call.file.and_then(|file| self.project.review_path(&file)).map_or(Ok(()), |it| step.name(&self.project, it))?;
        (self.record.open_step, self.stay) = (Some(step), Some(stay));
        self.commit(Update::default())
    }

    /// No call of the open step has run yet, so what has changed while a question waited is not the step's.
    pub fn after_waiting(&mut self) -> Result<()> {
        let Some(step) = self.record.open_step.take() else { return Ok(()) };
        let _in_store = self.project.database.enter()?;
        self.record.open_step = Some(self.begin_anew(step, &Progress::default())?);
        self.commit(Update::default())
    }

    fn begin_stay(&mut self) -> Result<Stay> {
        self.life.watch_for_death()?;
        let stay = self.project.begin_step()?;
        self.warnings.extend(self.project.wait_for_whole_files()?);
        Ok(stay)
    }

    fn begin_anew(&mut self, mut step: OpenStep, progress: &Progress) -> Result<OpenStep> {
        self.project.inbox_of(&step.stay).forget_saves();
        let capture = self.capture(progress)?;
        step.begin_at(&self.project, capture.as_ref()).map(|()| step)
    }

    pub fn note_buffer_edit(&mut self, file: &Path, before: &str, after: &str, was_saved: bool) -> Result<()> {
        let (Some(path), Some(step)) = (self.project.review_path(file), &mut self.record.open_step) else {
            return Ok(());
        };
        let _in_store = self.project.database.enter()?;
        step.add_buffer_edit(&self.project, path, [before, after], was_saved)?;
        self.commit(Update::default())
    }

    /// This cannot be stopped: what a stopped tool has done must be known too. Gives the files that changed.
    pub fn end_step(&mut self) -> Result<Vec<PathBuf>> {
        let Some((step, stay)) = self.record.open_step.take().zip(self.stay.take()) else {
            return Ok(Vec::new());
        };
        let project = self.project.clone();
        let _in_store = project.database.enter()?;
        let after = self.capture(&Progress::default())?;
        let (reviews, mut update) = (project.reviews()?, Update::default());
        let (named, paths) = self.record.close_step(&reviews, &mut update, step, after.as_ref(), Ending::InTime)?;
        self.commit(update)?;

        let files = paths.iter().map(|path| project.root.join(path)).collect();
        stay.inbox.clear();
        stay.end(named, Vec::from_iter(paths)).map(|()| files)
    }

    /// Gives the entries that the run has written up to `leaf` their checkpoints. The files are there then.
    pub fn attach(&mut self, session: &Session, session_file: Option<&Path>, leaf: Option<&EntryId>) -> Result<()> {
        let leaf = leaf.and_then(|id| session.lookup(id));
        let start = self.attached_to.as_ref().and_then(|id| session.lookup(id));
        let project = self.project.clone();
        let timeline = Timeline::new(&project, session, session_file);
        let (mut update, mut last, mut with_ignored) = (Update::default(), None, Vec::new());
        for entry in session.only_on(leaf, start) {
            let is_running = |id: &str| self.record.open_step.iter().flat_map(|step| &step.calls).any(|it| it == id);
            if session.call_of(entry).is_some_and(|call| is_running(&call.id)) {
                break;
            }
            let kind = session[entry].kind;
            // An extension of Pi's may start a run with no prompt, and its steps then go on with the turn before.
            if kind == Kind::User || (self.record.turn.is_none() && kind == Kind::Assistant) {
                self.record.turn = session.prompt_of(entry).map(|prompt| timeline.key(prompt));
            }
            if kind.is_answer() {
                self.record.newest = Some(timeline.key(entry));
            }
            if kind == Kind::User || session.call_of(entry).is_some_and(|call| call.kind.may_write()) {
                last = Some(entry);
            }
            for (entry, checkpoint) in self.checkpoints_for(session, entry) {
                with_ignored.extend((!checkpoint.notes.ignored.is_empty()).then_some(entry));
                update.add_checkpoint(Some(&timeline.key(entry)), &checkpoint)?;
            }
            self.record.entries.push(timeline.key(entry));
            self.attached_to = session.id(Some(entry));
        }
        self.record.session = Some(session.header.id.clone());
        let _no_undo_meanwhile = project.reviews()?;
        if last.is_some() && project.copy.is_none() {
            let mut exceptions = project.database.place(&session.header.id)?.unwrap_or_default().exceptions;
            exceptions.retain(|change| !self.carried_exceptions.contains(change));
            update.set_place(&session.header.id, &FilesPlace { exceptions, ..timeline.place_at(last) })?;
        }
        self.commit(update)?;
        self.warnings.extend(timeline.describe_ignored(&with_ignored)?);
        Ok(())
    }

    fn checkpoints_for(&mut self, session: &Session, entry: Ix) -> Vec<(Ix, Checkpoint)> {
        let failure = self.failure.as_deref().unwrap_or("It was stopped before one was taken.");
        let of = |trees: &Option<Trees>| Trees::checkpoint(trees.as_ref(), &self.project, failure);
        let latest = &self.record.latest;
        if session[entry].kind == Kind::User {
            let trees = self.record.at_prompt.take().or_else(|| latest.clone());
            return vec![(entry, Checkpoint { changes: std::mem::take(&mut self.carried), ..of(&trees) })];
        }
        let Some(call) = session.call_of(entry).filter(|call| call.kind.may_write()) else { return Vec::new() };
        // A step's first result gets its changes. Its other results, and those of calls that were refused, get none.
        let Some(at) = self.record.steps.iter().position(|step| step.calls.iter().any(|id| *id == call.id)) else {
            return vec![(entry, of(latest))];
        };
        let Step { before, after, changes, is_incomplete, notes, .. } = self.record.steps.remove(at);
        let mut result = Checkpoint { changes, is_incomplete, ..of(&after) };
        result.notes.add(notes);
        vec![(call.caller, of(&before)), (entry, result)]
    }

    /// After the last [`Self::attach`]. Prunes the store if it is over its limit, and returns the last warnings.
    pub fn finish(mut self) -> Result<Vec<String>> {
        let (project, mut update) = (self.project.clone(), Update::default());
        let in_store = project.database.enter()?;
        let unreported = self.unreported_step()?;
        let reviews = project.reviews()?;
        unreported.map_or(Ok(()), |(step, changes)| self.record.add_step(&reviews, &mut update, step, changes))?;
        let Self { record, life, mut warnings, .. } = self;
        record.end(life.id(), &project, &mut update)?;
        project.database.commit(update)?;
        life.end();
        drop((reviews, in_store));
        warnings.extend(prune_if_over_limit(&project)?);
        Ok(warnings)
    }

    /// What the watch has missed. It is not known in which step that changed, or whether in any.
    fn unreported_step(&mut self) -> Result<Option<(Step, Vec<StepChange>)>> {
        if !self.has_run_command || self.failure.is_some() {
            return Ok(None);
        }
        let Some((capture, changes)) = self.tracker.find_unreported(&*self.buffers)? else { return Ok(None) };
        let notes = Notes { shared: changes.iter().map(|change| change.path.clone()).collect(), ..Notes::default() };
        let shared = |it: &Change| StepChange {
            change: it.clone(),
            folders: self.project.folders_of(&it.path),
            is_shared: true,
            commit_before: None,
        };
        let to_review = changes.iter().map(shared).collect();
        Ok(Some((Step { after: Some(Trees::from(&capture)), changes, notes, ..Step::default() }, to_review)))
    }
}
