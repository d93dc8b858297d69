//! What a restore would write. Making a plan captures each file that it concerns, and changes none.

use std::collections::{BTreeMap, BTreeSet};

use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};

use super::{
    Buffers, Hash, Progress, Project, Restore, Route, Version,
    working_copy::{FileState, Folders, folders_above},
};
use crate::error::Result;

/// What to do with a file whose hand edits cannot be merged.
#[apply(wire_enum)]
#[derive(clap::ValueEnum)]
pub enum Conflicts {
    Keep,
    Overwrite,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Write {
    pub from: FileState,
    pub to: FileState,
}

#[derive(Default, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub writes: BTreeMap<String, Write>,
    /// Unless they are to be overwritten, they are not among the writes.
    pub conflicts: BTreeSet<String>,
    /// Left alone, because they cannot be captured now or were not captured then.
    pub skipped: BTreeSet<String>,
    /// Of the folders above the writes, those that are there now, and those that the target has.
    pub(super) folders_before: Folders,
    pub(super) folders_after: Folders,
}

struct Planner<'a> {
    project: &'a Project,
    buffers: &'a dyn Buffers,
    overwrite: bool,
    plan: Plan,
}

impl Project {
    /// For going along `routes` to the checkpoint `target`.
    pub fn plan(
        &self,
        routes: &BTreeMap<String, Route>,
        target: Hash,
        conflicts: Option<Conflicts>,
        buffers: &dyn Buffers,
        progress: &Progress,
    ) -> Result<Plan> {
        let mut planner = Planner::new(self, buffers, conflicts);
        progress.begin(routes.len());
        for (path, route) in routes {
            progress.step()?;
            planner.follow(path, route)?;
        }
        let mut plan = planner.finish()?;
        let mut target = self.database.reader(target);
        for path in plan.writes.keys() {
            plan.folders_after.extend(target.folders_above(path)?);
        }
        Ok(plan)
    }

    /// For taking `restore` back. What was changed since is a hand edit.
    pub fn plan_undo(&self, restore: &Restore, conflicts: Option<Conflicts>, buffers: &dyn Buffers) -> Result<Plan> {
        let mut planner = Planner::new(self, buffers, conflicts);
        for (path, &Write { from, to }) in &restore.plan.writes {
            let now = self.state_of(path, buffers)?;
            let is_open = buffers.text(&self.root.join(path)).is_some();
            if now == to && (is_open || from.unsaved.is_none()) {
                planner.plan.writes.insert(path.clone(), Write { from: now, to: from });
            } else {
                planner.decide(path, now, self.database.merge(to.seen(), now.seen(), from.seen())?, from.seen())?;
            }
        }
        Ok(Plan { folders_after: restore.plan.folders_before.clone(), ..planner.finish()? })
    }
}

impl<'a> Planner<'a> {
    fn new(project: &'a Project, buffers: &'a dyn Buffers, conflicts: Option<Conflicts>) -> Self {
        Self { project, buffers, overwrite: conflicts == Some(Conflicts::Overwrite), plan: Plan::default() }
    }

    fn follow(&mut self, path: &str, route: &Route) -> Result<()> {
        let now = self.project.state_of(path, self.buffers)?;
        if now.seen().is(route.target) {
            return Ok(());
        }
        let merged = match self.project.database.follow(route, now.seen())? {
            // Only what the target is known to lack is deleted.
            Some(Version::Absent) if now.seen() != Version::Absent => Some(route.target),
            merged => merged,
        };
        self.decide(path, now, merged, route.target)
    }

    /// `merged` is `None` for a conflict.
    fn decide(&mut self, path: &str, now: FileState, merged: Option<Version>, target: Version) -> Result<()> {
        if now.seen() == Version::Unknown || !self.is_stored(target)? {
            self.plan.skipped.insert(path.to_owned());
            return Ok(());
        }
        let result = match merged {
            Some(merged) if self.is_stored(merged)? => merged,
            _ => {
                self.plan.conflicts.insert(path.to_owned());
                if self.overwrite { target } else { now.seen() }
            }
        };
        let to = match result {
            _ if result == now.seen() => return Ok(()),
            // Unsaved work stays unsaved.
            Version::File { hash, mode } if now.unsaved.is_some() && result != target && self.is_text(hash)? => {
                let on_disk = now.on_disk.hash().map_or(now.on_disk, |hash| Version::File { hash, mode });
                FileState { on_disk, unsaved: Some(hash) }
            }
            _ => FileState::saved(result),
        };
        self.plan.writes.insert(path.to_owned(), Write { from: now, to });
        Ok(())
    }

    /// Reading it also checks it, so a damaged store fails the plan and not the writing.
    fn is_stored(&self, version: Version) -> Result<bool> {
        match version.hash() {
            Some(hash) => Ok(self.project.database.find(hash)?.is_some()),
            None => Ok(version == Version::Absent),
        }
    }

    fn is_text(&self, hash: Hash) -> Result<bool> {
        Ok(str::from_utf8(&self.project.database.get(hash)?).is_ok())
    }

    fn finish(mut self) -> Result<Plan> {
        let created = self.plan.writes.iter().filter(|(_, write)| write.from.on_disk == Version::Absent);
        for path in created.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            self.make_room(&path)?;
        }
        for folder in self.plan.writes.keys().flat_map(|path| folders_above(path)) {
            self.plan.folders_before.extend(self.project.folder_mode(folder).map(|mode| (folder.to_owned(), mode)));
        }
        Ok(self.plan)
    }

    /// A new file conflicts with what stands where it needs a folder, and with what is in a folder of its own name.
    fn make_room(&mut self, path: &str) -> Result<()> {
        let mut obstacles = self.obstacles(path);
        obstacles.retain(|it| self.plan.writes.get(it).is_none_or(|write| write.to.on_disk != Version::Absent));
        if obstacles.is_empty() {
            return Ok(());
        }
        self.plan.conflicts.insert(path.to_owned());
        if self.overwrite {
            let states = obstacles.iter().map(|obstacle| self.project.state_of(obstacle, self.buffers));
            let states: Vec<FileState> = states.collect::<Result<_>>()?;
            if states.iter().all(|state| state.on_disk.hash().is_some()) {
                let remove = |from| Write { from, to: FileState::saved(Version::Absent) };
                self.plan.writes.extend(obstacles.into_iter().zip(states.into_iter().map(remove)));
                return Ok(());
            }
            self.plan.skipped.insert(path.to_owned());
        }
        self.plan.writes.remove(path);
        Ok(())
    }

    fn obstacles(&self, path: &str) -> Vec<String> {
        if let Some(above) = self.project.obstacle_above(path) {
            return vec![above.to_owned()];
        }
        if self.project.folder_mode(path).is_none() {
            return Vec::new();
        }
        let inside = walkdir::WalkDir::new(self.project.root.join(path)).into_iter();
        let files = inside.filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.file_type().is_dir()));
        // What has no name here can never be captured, and so stays in the way.
        files
            .map(|entry| entry.ok().and_then(|entry| self.project.relative(entry.path())).unwrap_or_default())
            .collect()
    }
}
