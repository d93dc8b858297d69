//! A session's entries with their checkpoints: the files at an entry, what a turn changed, and the way from one
//! entry's files to another's. It knows no editor and no model.

mod changes;
mod place;
pub mod recorded_edits;
mod recorder;
mod restore;
mod review;
#[cfg(test)]
mod tests;

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashSet},
    path::Path,
    rc::Rc,
};

pub use changes::Differences;
use foldhash::HashMap;
pub use recorder::{Call, Recorder, StepChanges};
pub use restore::{Prepared, RestoreRequest, Restored};
pub use review::{Reviewed, ReviewedFile, Rewritten, Scope};

use crate::{
    checkpoint::{
        Change, Checkpoint, Database, Hash, Key, NoBuffers, Project, Pruned, Route, Store, Version, check_root,
    },
    config::Config,
    error::{Error, ErrorKind, Result},
    session::{Flavor, Ix, Kind, Session},
    store::{SessionFile, folder::real},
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
    check_root(&real(&config.cwd), &real(&config.env.home()))?;
    any_project(config, store)
}

/// The same for work that captures nothing.
pub fn any_project(config: &Config, store: &Store) -> Result<Project> {
    let storage = config.storage();
    Ok(Project {
        root: real(&config.cwd),
        database: store.database()?,
        limits: config.checkpoint_limits(),
        own_folders: [&config.env.data_folder(), &storage.cache, &storage.base].map(|folder| real(folder)).into(),
        session_folder: storage.home(),
        home: real(&config.env.home()),
        git: config.allow_running().ok().and_then(|()| config.env.program("git")),
    })
}

pub fn no_checkpoint() -> Error {
    ErrorKind::NoCheckpoint.because(
        "That entry has no checkpoint: its turn was made without them, or it was pruned. \
         For turns in terminal Pi, run `pitree pi-extension --install`.",
    )
}

/// While a session runs that is left to the last run that ends.
pub fn prune_if_over_limit(project: &Project) -> Result<()> {
    if project.database.size()? <= project.limits.disk_bytes {
        return Ok(());
    }
    match prune(project) {
        Err(error) if error.kind == ErrorKind::Busy => Ok(()),
        result => result.map(drop),
    }
}

/// Labels are in the session files, so those are read to learn which checkpoints go last. What was committed is
/// noticed on the way, and is then no longer held for review.
pub fn prune(project: &Project) -> Result<Pruned> {
    let mut labelled = HashSet::new();
    for path in project.database.session_files()? {
        let Ok(file) = SessionFile::open(Path::new(&path)) else { continue };
        let session = file.session();
        let own_project = Project { root: real(&session.header.cwd), ..project.clone() };
        let timeline = Timeline::new(&own_project, &session, None);
        timeline.files_under_review(None, &NoBuffers)?;
        for &entry in session.labels.keys() {
            labelled.extend(timeline.source(entry)?.map(|(source, _)| timeline.key(source)));
        }
    }
    project.database.prune(project.limits.disk_bytes, &labelled)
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
        let checkpoint = self.database().checkpoint(&self.project.name(), &self.key(entry))?.map(Rc::new);
        self.read.borrow_mut().insert(entry, checkpoint.clone());
        Ok(checkpoint)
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
        if let Some(checkpoint) = self.checkpoint(entry)? {
            return Ok(checkpoint.changes.clone());
        }
        let edit = self.session.call_of(entry).filter(|call| call.kind.writes_its_file() && self.is_step(entry));
        let path = edit.and_then(|call| self.project.relative(&self.project.root.join(call.path.as_ref()?.as_str())));
        Ok(Vec::from_iter(path.map(|path| Change { path, before: Version::Unknown, after: Version::Unknown })))
    }

    fn changes_along(&self, entries: &[Ix]) -> Result<Vec<Change>> {
        Ok(entries.iter().map(|&entry| self.changes_of(entry)).collect::<Result<Vec<_>>>()?.concat())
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
