//! All that a run knows and its entries do not have yet. It is stored after every change, so that what a killed run has
//! done is not lost.

use std::{collections::BTreeSet, time::SystemTime};

use serde::{Deserialize, Serialize};

use super::step::{Closed, Ending, OpenStep, Step, Trees};
use crate::{
    checkpoint::{
        Arrival, Capture, Change, Checkpoint, FilesPlace, Held, Key, NoBuffers, Progress, Project, Tracker, Update,
        Version, renamed_arrivals,
        review::{Reviews, StepChange},
    },
    error::{ErrorKind, Result},
    platform::CLOCK_TICK,
    text::some_of,
};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunRecord {
    began: SystemTime,
    pub session: Option<String>,
    /// The prompt of the turn that its steps belong to. Steering begins another.
    pub turn: Option<Key>,
    /// Its latest reply or result.
    pub newest: Option<Key>,
    pub entries: Vec<Key>,
    pub at_prompt: Option<Trees>,
    pub latest: Option<Trees>,
    pub open_step: Option<OpenStep>,
    /// Those whose results are not in the session yet.
    pub steps: Vec<Step>,
    /// The folders that its steps made for their files.
    made_folders: BTreeSet<String>,
    arrivals: Vec<Arrival>,
    has_changed_files: bool,
}

impl RunRecord {
    pub fn new() -> Self {
        let (session, turn, newest, entries, at_prompt, latest, open_step, steps, made_folders) = Default::default();
        let began = SystemTime::now() - CLOCK_TICK;
        Self {
            began,
            session,
            turn,
            newest,
            entries,
            at_prompt,
            latest,
            open_step,
            steps,
            made_folders,
            arrivals: Vec::new(),
            has_changed_files: false,
        }
    }

    pub fn held(&self) -> Held {
        let of_steps = self.steps.iter().flat_map(|step| [&step.before, &step.after]);
        let captures =
            of_steps.chain(self.open_step.iter().map(|step| &step.before)).chain([&self.at_prompt, &self.latest]);
        let names = captures.clone().flatten().filter_map(|trees| trees.ignored_names);
        let trees = captures.flatten().flat_map(|trees| [trees.seen, trees.on_disk]);
        let changed = self.steps.iter().flat_map(|step| &step.changes).flat_map(|change| [change.before, change.after]);
        let files = self.open_step.iter().flat_map(OpenStep::versions).chain(changed).filter_map(Version::hash);
        Held { trees: trees.collect(), files: files.chain(names).collect(), entries: self.entries.clone() }
    }

    /// Returns the step's changes by its `edit` and `write` calls, and the paths of all.
    pub fn close_step(
        &mut self,
        reviews: &Reviews,
        update: &mut Update,
        step: OpenStep,
        after: Option<&Capture>,
        ending: Ending,
    ) -> Result<(Vec<Change>, BTreeSet<String>)> {
        let project = reviews.project;
        let Closed { mut step, to_review, named } = step.close(project, after, self.began, ending)?;
        step.notes.arrivals.extend(renamed_arrivals(&self.arrivals, &step.changes));
        self.arrivals.extend(step.notes.arrivals.iter().cloned());
        if !matches!(ending, Ending::CutShort(_)) {
            for (path, identity) in after.iter().flat_map(|capture| &capture.traces.new_links) {
                update.add_made_link(project, path, *identity);
            }
        }
        let paths = to_review.iter().map(|it| it.change.path.clone()).collect();
        self.add_step(reviews, update, step, to_review)?;
        Ok((named, paths))
    }

    pub fn add_step(
        &mut self,
        reviews: &Reviews,
        update: &mut Update,
        step: Step,
        mut changes: Vec<StepChange>,
    ) -> Result<()> {
        self.has_changed_files |= !changes.is_empty() || !step.notes.ignored.is_empty();
        self.steps.push(step);
        let is_to_review = !changes.is_empty() && reviews.project.copy.is_none();
        let Some(turn) = self.turn.as_ref().filter(|_| is_to_review) else { return Ok(()) };
        for StepChange { change, folders, .. } in &mut changes {
            let now = reviews.project.folders_of(&change.path).into_keys();
            self.made_folders.extend(now.filter(|folder| !folders.contains_key(folder)));
            folders.retain(|folder, _| !self.made_folders.contains(folder));
        }
        reviews.add_step(update, turn, changes)
    }

    /// Steps whose results never came are recorded with the run's newest entry, and the files are there.
    pub fn end(self, id: &str, project: &Project, update: &mut Update) -> Result<()> {
        update.end_run(id, self.has_changed_files.then_some(self.entries))?;
        let (Some(session), Some(newest), false) = (self.session, self.newest, self.steps.is_empty()) else {
            return Ok(());
        };
        let known = project.database.checkpoint(&project.name(), &newest)?;
        let mut checkpoint = known.unwrap_or_else(|| Checkpoint::of(project, None));
        for Step { after, changes, is_incomplete, notes, .. } in self.steps {
            (checkpoint.tree, checkpoint.notes.is_cut_short) = (after.as_ref().map(|trees| trees.seen), true);
            checkpoint.notes.heads = after.map(|trees| trees.heads).unwrap_or_default();
            checkpoint.is_incomplete |= is_incomplete;
            checkpoint.changes.extend(changes);
            checkpoint.notes.add(notes);
        }
        update.replace_checkpoint(&newest, &checkpoint)?;
        if project.copy.is_some() {
            return Ok(());
        }
        let place = project.database.place(&session)?.unwrap_or_default();
        update.set_place(&session, &FilesPlace { entry: Some(newest), ..place })
    }
}

/// Finishes what killed processes have left undone in `project`. Returns what the user must be told.
pub fn recover(project: &Project) -> Result<Vec<String>> {
    if !project.root.is_dir() {
        return Ok(Vec::new());
    }
    let mut reports = Vec::from_iter(project.recover()?);
    project.for_dead_runs(|id, mut record: RunRecord, died| {
        let (_in_store, reviews, mut update) = (project.database.enter()?, project.reviews()?, Update::default());
        let inbox = record.open_step.as_ref().map(|step| project.inbox_of(&step.stay));
        if let Some(step) = record.open_step.take() {
            let capture = |before: &Trees| {
                Tracker::after_death(project.clone(), before.ignored_names)?.capture(&NoBuffers, &Progress::default())
            };
            let after = match step.before.as_ref().map(capture).transpose() {
                Err(error) if error.kind == ErrorKind::NoCheckpoint => None,
                result => result?,
            };
            let (_, paths) = record.close_step(&reviews, &mut update, step, after.as_ref(), Ending::CutShort(died))?;
            let paths = Vec::from_iter(paths.iter().map(String::as_str));
            if !paths.is_empty() {
                reports.push(format!("A run was cut short in a step. Its changes are pending: {}.", some_of(&paths)));
            }
        }
        record.end(id, project, &mut update)?;
        project.database.commit(update).map(|()| inbox.iter().for_each(|inbox| inbox.clear()))
    })?;
    Ok(reports)
}
