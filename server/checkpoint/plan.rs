//! What a change to the project's files would write. Making a plan captures each file that it concerns, and changes none.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::Read,
};

use foldhash::HashMap;
use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};

use super::{
    Arrival, Buffers, Hash, NoBuffers, Project, Version,
    working_copy::{FileState, Folders, folders_above},
};
use crate::{error::Result, platform, text::some_of};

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

/// Why a path is left alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Left {
    ChangedSince,
    Gone,
    EditedAfterMove,
    InTheWay,
    NotStored,
    InUse,
    MovedByGit,
    Shared,
    NotKnownNew,
    MovedUnseen,
}

impl Left {
    pub fn words(self) -> &'static str {
        match self {
            Self::ChangedSince => "changed since in the same lines",
            Self::Gone => "deleted or moved since",
            Self::EditedAfterMove => "edited since the turn moved it here",
            Self::InTheWay => "another file is in its way",
            Self::NotStored => "too large, unreadable or pruned, so checkpoints do not hold it",
            Self::InUse => "a database that a program has open",
            Self::MovedByGit => "git has changed the same lines since, or moved it",
            Self::Shared => "someone else may have changed it",
            Self::NotKnownNew => "may be the only copy of a file that checkpoints never held; delete it if it is not",
            Self::MovedUnseen => "a command moved it here, and checkpoints do not hold it",
        }
    }
}

#[derive(Default, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub writes: BTreeMap<String, Write>,
    /// Unless they are to be overwritten, they are not among the writes.
    #[serde(skip)]
    pub conflicts: BTreeSet<String>,
    #[serde(skip)]
    pub left: BTreeMap<String, Left>,
    /// Of the folders above the writes, those that are there now, and those that are to be there.
    pub folders_before: Folders,
    pub folders_after: Folders,
}

impl Plan {
    /// A sentence for each cause.
    pub fn describe_left(&self) -> Vec<String> {
        let mut by_cause = BTreeMap::<Left, Vec<&str>>::new();
        self.left.iter().for_each(|(path, cause)| by_cause.entry(*cause).or_default().push(path));
        by_cause.iter().map(|(cause, paths)| format!("Left alone ({}): {}.", cause.words(), some_of(paths))).collect()
    }
}

pub struct Planner<'a> {
    project: &'a Project,
    buffers: &'a dyn Buffers,
    conflicts: Conflicts,
    /// Unsaved text stays unsaved even where it becomes just what the target has.
    pub saves_nothing: bool,
    pub plan: Plan,
}

impl<'a> Planner<'a> {
    pub fn new(project: &'a Project, buffers: &'a dyn Buffers, conflicts: Conflicts) -> Self {
        Self { project, buffers, conflicts, saves_nothing: false, plan: Plan::default() }
    }

    /// What is there now, which this stores.
    pub fn state(&self, path: &str) -> Result<FileState> {
        self.project.state_of(path, self.buffers)
    }

    pub fn write(&mut self, path: &str, from: FileState, to: FileState) {
        if from != to {
            self.plan.writes.insert(path.to_owned(), Write { from, to });
        }
    }

    pub fn leave(&mut self, path: &str, cause: Left) {
        self.plan.writes.remove(path);
        self.plan.conflicts.remove(path);
        self.plan.left.insert(path.to_owned(), cause);
    }

    /// Plans the exact reverse of `write`, if the file is still as that left it.
    pub fn reverse_exactly(&mut self, path: &str, Write { from, to }: Write) -> Result<bool> {
        let has_buffer = from.unsaved.is_none() || self.buffers.text(&self.project.root.join(path)).is_some();
        let fits =
            self.state(path)? == to && has_buffer && self.is_stored(from.on_disk)? && self.is_stored(from.seen())?;
        if fits {
            self.write(path, to, from);
        }
        Ok(fits)
    }

    /// `merged` is `None` for a conflict, in which overwriting gives `target`.
    pub fn decide(&mut self, path: &str, now: FileState, merged: Option<Version>, target: Version) -> Result<()> {
        if merged.is_some_and(|merged| merged.is(now.seen())) {
            return Ok(());
        }
        if now.seen() == Version::Unknown || !self.is_stored(target)? {
            self.leave(path, Left::NotStored);
            return Ok(());
        }
        // Taking back a conflict's resolution would bring its markers into a merge that is long over.
        let has_markers = |version| self.project.database.has_markers(version);
        if let Some(merged) = merged.filter(|merged| *merged != target)
            && has_markers(merged)?
            && !has_markers(target)?
            && !has_markers(now.seen())?
        {
            self.leave(path, Left::MovedByGit);
            return Ok(());
        }
        let result = match merged {
            Some(merged) if merged == target || self.is_stored(merged)? => merged,
            _ => {
                self.plan.conflicts.insert(path.to_owned());
                if self.conflicts == Conflicts::Overwrite { target } else { now.seen() }
            }
        };
        let to = match result {
            _ if result == now.seen() => return Ok(()),
            // Unsaved work stays unsaved.
            Version::File { hash, mode }
                if now.unsaved.is_some() && (result != target || self.saves_nothing) && self.is_text(hash)? =>
            {
                let on_disk = now.on_disk.hash().map_or(now.on_disk, |hash| Version::File { hash, mode });
                FileState { on_disk, unsaved: Some(hash) }
            }
            _ => FileState::saved(result),
        };
        self.write(path, now, to);
        Ok(())
    }

    /// Where the plan takes away what has arrived from outside the checkpoints, that goes back, or else it stays. It may
    /// have been renamed since.
    pub fn keep_last_copies<'b>(&mut self, arrivals: impl IntoIterator<Item = &'b Arrival>) -> Result<()> {
        let mut deleted = HashMap::<Option<Hash>, Vec<String>>::default();
        for (path, write) in self.plan.writes.iter().filter(|(_, write)| write.to.on_disk == Version::Absent) {
            deleted.entry(write.from.on_disk.hash()).or_default().push(path.clone());
        }
        for Arrival { path, version, origin, .. } in arrivals.into_iter().filter(|it| !it.is_ignored) {
            let holders = match self.plan.writes.get(path) {
                Some(write) if write.from.on_disk != Version::Absent && !write.to.seen().is(*version) => {
                    vec![path.clone()]
                }
                Some(_) => Vec::new(),
                None => deleted.remove(&version.hash()).unwrap_or_default(),
            };
            if !holders.is_empty() && !origin.as_ref().map_or(Ok(false), |origin| self.put_at(origin, *version))? {
                holders.iter().for_each(|holder| self.leave(holder, Left::NotKnownNew));
            }
        }
        Ok(())
    }

    /// An ignored file that a command moved goes with the files around it.
    pub fn move_ignored(&mut self, from: &str, to: &str) -> Result<()> {
        // An earlier move of this plan may have brought it here.
        let planned = self.plan.writes.get(from).copied();
        let now = planned.map_or_else(|| self.project.state_of(from, &NoBuffers), |write| Ok(write.to))?;
        if now.on_disk.hash().is_some() && self.put_at(to, now.on_disk)? {
            self.plan.writes.remove(from);
            let (was, gone) = (self.state(from)?, FileState::saved(Version::Absent));
            self.write(from, was, gone);
        } else if self.project.root.join(from).symlink_metadata().is_ok() {
            self.leave(from, Left::MovedUnseen);
        }
        Ok(())
    }

    /// Whether `path` will have `version`, with nothing overwritten for it.
    pub fn put_at(&mut self, path: &str, version: Version) -> Result<bool> {
        let now = self.state(path)?;
        let is_free = now.on_disk == Version::Absent && !self.plan.writes.contains_key(path);
        let fits = is_free && self.obstacles(path).is_empty() && self.is_stored(version)?;
        if fits {
            self.write(path, now, FileState::saved(version));
        }
        Ok(self.plan.writes.get(path).map_or(now, |write| write.to).on_disk.hash() == version.hash())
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

    pub fn finish(mut self) -> Result<Plan> {
        let paths: Vec<String> = self.plan.writes.keys().cloned().collect();
        for path in &paths {
            if self.is_of_open_database(path) {
                self.leave(path, Left::InUse);
            }
        }
        for path in &paths {
            if self.plan.writes.get(path).is_some_and(|write| write.from.on_disk == Version::Absent) {
                self.make_room(path)?;
            }
        }
        for folder in BTreeSet::from_iter(self.plan.writes.keys().flat_map(|path| folders_above(path))) {
            self.plan.folders_before.extend(self.project.folder_mode(folder).map(|mode| (folder.to_owned(), mode)));
        }
        Ok(self.plan)
    }

    /// SQLite keeps a part of a database in memory and in files beside it, which would no longer fit the rest.
    fn is_of_open_database(&self, path: &str) -> bool {
        let database = ["-wal", "-shm", "-journal"].iter().find_map(|end| path.strip_suffix(end)).unwrap_or(path);
        let (file, mut start) = (self.project.root.join(database), [0; 16]);
        let is_plain = file.symlink_metadata().is_ok_and(|it| it.is_file());
        if !is_plain || fs::File::open(&file).and_then(|mut it| it.read_exact(&mut start)).is_err() {
            return false;
        }
        let log = format!("{database}-wal");
        let has_other_log = || {
            !self.plan.writes.contains_key(&log) && self.project.root.join(&log).metadata().is_ok_and(|it| it.len() > 0)
        };
        start == *b"SQLite format 3\0" && (platform::is_in_use(&file) || has_other_log())
    }

    /// A new file conflicts with what is in its way.
    fn make_room(&mut self, path: &str) -> Result<()> {
        let obstacles = self.obstacles(path);
        if obstacles.is_empty() {
            return Ok(());
        }
        self.plan.conflicts.insert(path.to_owned());
        self.plan.writes.remove(path).filter(|_| self.conflicts == Conflicts::Overwrite).map_or(Ok(()), |write| {
            let states: Vec<FileState> = obstacles.iter().map(|it| self.state(it)).collect::<Result<_>>()?;
            if states.iter().any(|state| state.on_disk.hash().is_none()) {
                self.plan.left.insert(path.to_owned(), Left::InTheWay);
                return Ok(());
            }
            for (obstacle, state) in obstacles.iter().zip(states) {
                self.write(obstacle, state, FileState::saved(Version::Absent));
            }
            self.write(path, write.from, write.to);
            Ok(())
        })
    }

    /// Unless the plan removes it: what stands where a new file needs a folder, what is in a folder of its name, and what
    /// has its name in another case on a disk that folds them.
    fn obstacles(&self, path: &str) -> Vec<String> {
        let whole = self.project.root.join(path);
        let mut obstacles = match (self.project.obstacle_above(path), whole.symlink_metadata()) {
            (Some(above), _) => vec![above.to_owned()],
            (None, Ok(folder)) if folder.is_dir() => {
                let inside = walkdir::WalkDir::new(whole).into_iter();
                let files = inside.filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.file_type().is_dir()));
                // What has no name here can never be captured, and so stays in the way.
                files
                    .map(|entry| entry.ok().and_then(|it| self.project.relative(it.path())).unwrap_or_default())
                    .collect()
            }
            (None, Ok(_)) => vec![self.project.spelling_on_disk(path)],
            (None, Err(_)) => Vec::new(),
        };
        obstacles.retain(|it| self.plan.writes.get(it).is_none_or(|write| write.to.on_disk != Version::Absent));
        obstacles
    }
}
