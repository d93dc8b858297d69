//! A session's entries with their checkpoints: the files at an entry, what a turn changed, and the way from one
//! entry's files to another's. It knows no editor and no model.

mod attempts;
mod changes;
mod commit;
mod git;
mod hunk;
mod last;
mod left_out;
mod place;
pub mod recorded_edits;
mod recorder;
mod restore;
mod review;
mod run_record;
mod step;
#[cfg(test)]
mod tests;
mod to_entry;
mod undo;
mod upkeep;

use std::{cell::RefCell, collections::BTreeMap, path::Path, rc::Rc};

pub use attempts::StartingFiles;
pub use changes::Differences;
pub use commit::CommitPlan;
use foldhash::HashMap;
pub use git::GitWork;
pub use hunk::ComparedHunk;
pub use last::WayBack;
pub use left_out::{never_recorded, no_checkpoint};
pub use recorder::{Call, Recorder};
pub use restore::{Goal, Prepared, RestoreRequest, Restored};
pub use review::{Reviewed, ReviewedFile, Scope, count_pending_files};
pub use run_record::recover;
pub use undo::Rewritten;
pub use upkeep::{prune, prune_if_over_limit, release};

use crate::{
    checkpoint::{Change, Checkpoint, Database, Hash, Key, Notes, Project, Route, Store, Version, check_root},
    config::Config,
    error::Result,
    session::{Flavor, Ix, Kind, Session},
    store::folder::real,
    text::some_of,
};

/// The `customType` of the message that tells the model which files are not as it left them.
pub const NOTE_TYPE: &str = "pitree.files";
/// Milliseconds after an entry in which its checkpoint may still arrive, or a save may change it.
pub const SETTLING: i64 = 10_000;

pub struct Timeline<'a> {
    pub project: &'a Project,
    pub session: &'a Session,
    session_file: Option<&'a Path>,
    read: RefCell<HashMap<Ix, Option<Rc<Checkpoint>>>>,
}

/// The folder of `config`. This creates the store.
pub fn project(config: &Config, store: &Store) -> Result<Project> {
    check_root(&real(&config.work_folder), &real(&config.env.home()))?;
    any_project(config, store)
}

/// The same for work that captures nothing.
pub fn any_project(config: &Config, store: &Store) -> Result<Project> {
    let storage = config.storage();
    Ok(Project {
        root: config.copy.as_ref().map_or_else(|| real(&config.work_folder), |copy| copy.folder.clone()),
        copy: config.copy.clone(),
        database: store.database()?,
        limits: config.checkpoint_limits(),
        takes_checkpoints: config.takes_checkpoints(),
        own_folders: [&config.env.data_folder(), &storage.cache, &storage.base].map(|folder| real(folder)).into(),
        session_folder: storage.home(),
        home: real(&config.env.home()),
        git: config.env.git(),
    })
}

/// For a message. `None` if there are none.
fn listed<'a>(paths: impl IntoIterator<Item = &'a String>) -> Option<String> {
    let paths: Vec<&str> = paths.into_iter().map(String::as_str).collect();
    (!paths.is_empty()).then(|| some_of(&paths))
}

impl<'a> Timeline<'a> {
    pub fn new(project: &'a Project, session: &'a Session, session_file: Option<&'a Path>) -> Self {
        Self { project, session, session_file, read: RefCell::default() }
    }

    fn database(&self) -> &'a Database {
        &self.project.database
    }

    pub fn can_undo_restore(&self) -> Result<bool> {
        self.database().has_restore(&self.session.header.id)
    }

    fn key(&self, entry: Ix) -> Key {
        Key { entry: self.session[entry].id.to_string(), time: self.session[entry].time }
    }

    fn find(&self, key: &Key) -> Option<Ix> {
        self.session.lookup(&key.entry.as_str().into()).filter(|&entry| self.session[entry].time == key.time)
    }

    /// Whether it is the result of a tool that may have changed files.
    fn is_step(&self, entry: Ix) -> bool {
        self.session.call_of(entry).is_some_and(|call| {
            let was_refused = call.kind.writes_its_file() && self.session[entry].flavor == Flavor::Failed;
            call.kind.may_write() && !was_refused
        })
    }

    fn checkpoint(&self, entry: Ix) -> Result<Option<Rc<Checkpoint>>> {
        if !matches!(self.session[entry].kind, Kind::User | Kind::Assistant | Kind::ToolResult) {
            return Ok(None);
        }
        if let Some(known) = self.read.borrow().get(&entry) {
            return Ok(known.clone());
        }
        let mut checkpoint = self.database().checkpoint(&self.project.name(), &self.key(entry))?;
        if checkpoint.is_none() && self.session[entry].kind == Kind::ToolResult {
            checkpoint = self.of_late_result(entry)?;
        }
        let checkpoint = checkpoint.map(Rc::new);
        self.read.borrow_mut().insert(entry, checkpoint.clone());
        Ok(checkpoint)
    }

    /// A result that was written after its run had died. An entry before it has its step's changes.
    fn of_late_result(&self, result: Ix) -> Result<Option<Checkpoint>> {
        let Some(call) = self.session.call_of(result) else { return Ok(None) };
        for entry in self.session.ancestry(self.session[result].parent).take_while(|&entry| entry >= call.caller) {
            let known = self.read.borrow().get(&entry).cloned();
            let stored =
                || self.database().checkpoint(&self.project.name(), &self.key(entry)).map(|it| it.map(Rc::new));
            if let Some(earlier) = known.map_or_else(stored, Ok)? {
                let Notes { failure, heads, .. } = earlier.notes.clone();
                let notes = Notes { is_cut_short: true, failure, heads, ..Notes::default() };
                return Ok(earlier
                    .notes
                    .is_cut_short
                    .then(|| Checkpoint { notes, ..Checkpoint::of(self.project, earlier.tree) }));
            }
        }
        Ok(None)
    }

    /// The nearest entry up from `entry` that has a checkpoint, unless the files may have changed in between.
    fn source(&self, entry: Ix) -> Result<Option<(Ix, Rc<Checkpoint>)>> {
        for entry in self.session.ancestry(Some(entry)) {
            if let Some(checkpoint) = self.checkpoint(entry)? {
                return Ok(Some((entry, checkpoint)));
            }
            if self.session[entry].kind == Kind::User || self.is_step(entry) {
                break;
            }
        }
        Ok(None)
    }

    fn tree_at(&self, entry: Option<Ix>) -> Result<Option<Hash>> {
        let Some(entry) = entry else { return Ok(None) };
        Ok(self.source(entry)?.and_then(|(_, checkpoint)| checkpoint.tree))
    }

    /// Of a step without a checkpoint, only the name of an edited file is known.
    fn changes_of(&self, entry: Ix) -> Result<Vec<Change>> {
        if let Some(checkpoint) = self.checkpoint(entry)?.filter(|it| !it.is_incomplete || !it.changes.is_empty()) {
            return Ok(checkpoint.changes.clone());
        }
        let edit = self.session.call_of(entry).filter(|call| call.kind.writes_its_file() && self.is_step(entry));
        let path = edit.and_then(|call| self.project.relative(&self.project.root.join(call.path.as_ref()?.as_str())));
        Ok(Vec::from_iter(path.map(|path| Change { path, before: Version::Unknown, after: Version::Unknown })))
    }

    fn changes_along(&self, entries: &[Ix]) -> Result<Vec<Change>> {
        Ok(entries.iter().map(|&entry| self.changes_of(entry)).collect::<Result<Vec<_>>>()?.concat())
    }

    fn changes_by_path(&self, entries: &[Ix]) -> Result<BTreeMap<String, Vec<Change>>> {
        let mut by_path = BTreeMap::<String, Vec<Change>>::new();
        for change in self.changes_along(entries)?.into_iter().filter(|it| Path::new(&it.path).is_relative()) {
            by_path.entry(change.path.clone()).or_default().push(change);
        }
        Ok(by_path)
    }

    /// Each file that turns changed between two entries. `exceptions` are changes on top of `from`.
    fn routes(&self, from: Option<Ix>, exceptions: &[Change], to: Ix) -> Result<BTreeMap<String, Route>> {
        let mut routes = BTreeMap::<String, Route>::new();
        let undone = self.changes_along(&self.session.only_on(from, Some(to)))?;
        for change in undone.into_iter().chain(exceptions.iter().cloned()) {
            routes.entry(change.path.clone()).or_default().undone.push(change);
        }
        for change in self.changes_along(&self.session.only_on(Some(to), from))? {
            routes.entry(change.path.clone()).or_default().applied.push(change);
        }
        // An undo may have changed a file outside the project.
        routes.retain(|path, _| Path::new(path).is_relative());
        let mut at_parting = self.files_at(self.session.common_ancestor(from, Some(to)))?;
        let mut at_target = self.files_at(Some(to))?;
        for (path, route) in &mut routes {
            route.at_parting = at_parting.version(path)?;
            route.target = at_target.version(path)?;
            // An ignored file that a later turn edited. That it was not there then says nothing of earlier turns.
            if route.target == Version::Unknown && route.end() != Version::Absent {
                route.target = route.end();
            }
        }
        Ok(routes)
    }
}
