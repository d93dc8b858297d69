//! Lists a project's folders and what is in them, without reading any file, so that a limit is met quickly.

use std::{
    fs::{self, DirEntry, Metadata},
    path::Path,
    sync::atomic::Ordering,
    time::{Duration, SystemTime},
};

use compact_str::CompactString;
use foldhash::HashSet;
use rayon::prelude::*;

use super::{
    KnownFolders,
    ignores::{self, Ignores},
    repositories::Repositories,
};
use crate::{
    checkpoint::{
        Progress, Project,
        tree::{Skip, join},
        working_copy::{folders_above, is_allowed},
    },
    error::{Error, ErrorKind, Result},
    platform::{
        self, CLOCK_TICK,
        watch::{Touched, Watch},
    },
    text::stable_hash,
};

/// The clock's tick on a file system that keeps whole seconds, or even ones.
const COARSE_TICK: Duration = Duration::from_secs(3);

pub struct ScannedFolder {
    pub path: String,
    /// By name. `None` if it cannot be listed.
    pub entries: Option<Vec<(CompactString, Found)>>,
    pub ignores: Ignores,
}

#[derive(Clone, Copy)]
pub enum Found {
    File(FoundFile),
    IgnoredFile(FoundFile),
    Link,
    Folder { mode: u32 },
    IgnoredFolder,
    Skipped(Skip),
}

#[derive(Clone, Copy)]
pub struct FoundFile {
    pub mode: u32,
    /// While it stays the same, so do the bytes. It is 0 where that is not sure.
    pub stamp: u64,
    pub len: u64,
    pub identity: u64,
    pub has_other_names: bool,
}

/// The folders that may differ from what is known of them.
pub struct Outdated<'a> {
    known: &'a KnownFolders,
    /// Those that hold a touched path, and those above them.
    holders: HashSet<&'a str>,
    /// These with all that is inside them: they were replaced, or their ignore rules have changed.
    wholly: HashSet<&'a str>,
}

impl<'a> Outdated<'a> {
    pub fn new(known: &'a KnownFolders, touched: &'a Touched) -> Self {
        let mut outdated = Self { known, holders: HashSet::default(), wholly: HashSet::default() };
        for path in touched {
            let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
            outdated.holders.extend(folders_above(path));
            outdated.wholly.insert(if ignores::holds_rules(name) { folder } else { path });
        }
        // A write through a file's other name is reported there alone.
        for (path, _) in known.iter().filter(|(_, folder)| folder.seen.has_hard_links) {
            outdated.holders.extend(folders_above(path).chain([path.as_str()]));
        }
        outdated
    }

    fn is_wholly(&self, path: &str) -> bool {
        folders_above(path).chain(["", path]).any(|folder| self.wholly.contains(folder))
    }

    fn includes(&self, path: &str) -> bool {
        self.holders.contains(path) || !self.known.contains_key(path) || self.is_wholly(path)
    }

    fn ignores_in(&self, path: &str) -> Option<Ignores> {
        self.known.get(path).filter(|_| !self.is_wholly(path))?.seen.ignores.clone()
    }
}

pub struct Scanner<'a> {
    pub project: &'a Project,
    pub progress: &'a Progress,
    pub watch: Option<&'a Watch>,
    pub repositories: &'a Repositories,
    /// Without it, every folder is listed.
    pub outdated: Option<Outdated<'a>>,
    pub started: SystemTime,
}

impl Scanner<'_> {
    /// Level by level, so a folder comes before those inside it.
    pub fn scan(&self) -> Result<Vec<ScannedFolder>> {
        let root = &self.project.root;
        fs::read_dir(root).map_err(Error::io("read", root))?;
        self.progress.begin(0);
        let mut folders = Vec::new();
        let mut level = vec![(String::new(), None)];
        while !level.is_empty() {
            let listed: Vec<_> =
                level.into_par_iter().map(|(path, above)| self.list(path, above)).collect::<Result<_>>()?;
            level = Vec::new();
            for folder in listed {
                let inner = folder.entries.iter().flatten().filter(|(_, found)| matches!(found, Found::Folder { .. }));
                let inner = inner.map(|(name, _)| join(&folder.path, name));
                let wanted = inner.filter(|path| self.outdated.as_ref().is_none_or(|it| it.includes(path)));
                level.extend(wanted.map(|path| (path, Some(folder.ignores.clone()))));
                folders.push(folder);
            }
        }
        Ok(folders)
    }

    fn list(&self, path: String, above: Option<Ignores>) -> Result<ScannedFolder> {
        self.progress.check()?;
        let (folder, in_original) = (self.project.root.join(&path), self.project.original().join(&path));
        self.watch.inspect(|watch| watch.add(&folder, &path));
        let above = || above.unwrap_or_else(|| Ignores::above(self.project.original(), self.repositories));
        let Ok(listing) = fs::read_dir(&folder).and_then(|entries| entries.collect::<Result<Vec<_>, _>>()) else {
            return Ok(ScannedFolder { path, entries: None, ignores: above() });
        };
        let mut named: Vec<_> = listing.into_iter().map(|entry| (entry.file_name(), entry)).collect();
        named.sort_unstable_by(|(a, _), (b, _)| a.to_string_lossy().cmp(&b.to_string_lossy()));
        let known_ignores = self.outdated.as_ref().and_then(|outdated| outdated.ignores_in(&path));
        let ignores = known_ignores.unwrap_or_else(|| {
            above().inside(
                &in_original,
                &folder,
                |wanted| named.iter().any(|(name, _)| name == wanted),
                self.repositories,
            )
        });
        let may_hold_own = folder == self.project.session_folder
            || self.project.own_folders.iter().any(|own| own.parent() == Some(&folder));

        let mut entries = Vec::with_capacity(named.len());
        let mut files = 0;
        for (name, entry) in &named {
            let found = match name.to_str() {
                None => Some(Found::Skipped(Skip::Unreadable)),
                Some(name) if !is_allowed(name) => Some(Found::Skipped(Skip::Ignored)),
                Some(_) if may_hold_own && self.project.is_own(&folder.join(name)) => {
                    Some(Found::Skipped(Skip::Ignored))
                }
                Some(_) => self.look_at(entry, &in_original.join(name), &ignores),
            };
            files += usize::from(matches!(found, Some(Found::File(_) | Found::Link)));
            entries.extend(found.map(|found| (name.to_string_lossy().into(), found)));
        }
        self.project.check_count(self.progress.total.fetch_add(files, Ordering::Relaxed) + files)?;
        Ok(ScannedFolder { path, entries: Some(entries), ignores })
    }

    /// `None` for what has gone since it was listed. The rules know it as `path`.
    fn look_at(&self, entry: &DirEntry, path: &Path, ignores: &Ignores) -> Option<Found> {
        let is_ignored = ignores.ignores(path, entry.file_type().is_ok_and(|kind| kind.is_dir()));
        Some(match entry.metadata() {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => return None,
            Ok(it) if is_ignored && it.is_dir() => Found::IgnoredFolder,
            Ok(it) if is_ignored && it.is_file() && !ignores.is_in_ignored_folder => Found::IgnoredFile(self.file(&it)),
            _ if is_ignored => Found::Skipped(Skip::Ignored),
            Err(_) => Found::Skipped(Skip::Unreadable),
            Ok(it) if it.is_symlink() => Found::Link,
            Ok(it) if it.is_dir() => Found::Folder { mode: platform::mode_of(&it) },
            Ok(it) if !it.is_file() => Found::Skipped(Skip::Ignored),
            Ok(it) if it.len() > self.project.limits.file_bytes => Found::Skipped(Skip::TooLarge),
            Ok(it) => Found::File(self.file(&it)),
        })
    }

    fn file(&self, file: &Metadata) -> FoundFile {
        let since_epoch = |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let (changed, identity) = platform::last_change(file);
        let tick = if changed.subsec_nanos() == 0 { COARSE_TICK } else { CLOCK_TICK };
        let modified = file.modified().map(since_epoch).unwrap_or_default();
        let fields = [file.len(), identity, changed.as_nanos() as u64, modified.as_nanos() as u64];
        let has_settled = changed + tick < since_epoch(self.started);
        FoundFile {
            mode: platform::mode_of(file),
            stamp: if has_settled { stable_hash(fields.map(u64::to_le_bytes).as_flattened()) } else { 0 },
            len: file.len(),
            identity,
            has_other_names: platform::has_other_names(file),
        }
    }
}

impl Project {
    pub(super) fn check_count(&self, files: usize) -> Result<()> {
        let limit = self.limits.files;
        if files <= limit {
            return Ok(());
        }
        Err(ErrorKind::NoCheckpoint.because(format!(
            "{} has more than {limit} files. Ignore some, or raise pitree.checkpoints.maxFiles in Pi's settings.json.",
            self.root.display()
        )))
    }
}
