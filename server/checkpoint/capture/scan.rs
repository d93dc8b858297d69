//! Lists a project's folders and what is in them, without reading any file, so that a limit is met quickly.

use std::{
    fs::{self, DirEntry, Metadata},
    path::Path,
    sync::atomic::Ordering,
    time::{Duration, SystemTime},
};

use compact_str::CompactString;
use rayon::prelude::*;

use super::ignores::Ignores;
use crate::{
    checkpoint::{
        Progress, Project,
        tree::{Skip, join},
        working_copy::is_allowed,
    },
    error::{Error, ErrorKind, Result},
    platform,
    text::stable_hash,
};

/// A file that changed this recently may change again without getting another time.
const CLOCK_TICK: Duration = Duration::from_millis(50);
/// The same on a file system that keeps whole seconds, or even ones.
const COARSE_TICK: Duration = Duration::from_secs(3);

pub struct ScannedFolder {
    pub path: String,
    /// By name. `None` if it cannot be listed.
    pub entries: Option<Vec<(CompactString, Found)>>,
}

#[derive(Clone, Copy)]
pub enum Found {
    /// While `stamp` stays the same, so do the bytes. It is 0 where that is not sure.
    File {
        mode: u32,
        stamp: u64,
    },
    Link,
    Folder {
        mode: u32,
    },
    Skipped(Skip),
}

struct Scanner<'a> {
    project: &'a Project,
    progress: &'a Progress,
    started: SystemTime,
}

/// Level by level, so a folder comes before those inside it.
pub fn scan(project: &Project, progress: &Progress) -> Result<Vec<ScannedFolder>> {
    fs::read_dir(&project.root).map_err(Error::io("read", &project.root))?;
    progress.begin(0);
    let scanner = Scanner { project, progress, started: SystemTime::now() };
    let mut folders = Vec::new();
    let mut level = vec![(String::new(), Ignores::above(&project.root))];
    while !level.is_empty() {
        let listed: Vec<_> =
            level.into_par_iter().map(|(path, above)| scanner.list(path, &above)).collect::<Result<_>>()?;
        level = Vec::new();
        for (folder, ignores) in listed {
            let inner = folder.entries.iter().flatten().filter(|(_, found)| matches!(found, Found::Folder { .. }));
            level.extend(inner.map(|(name, _)| (join(&folder.path, name), ignores.clone())));
            folders.push(folder);
        }
    }
    Ok(folders)
}

impl Scanner<'_> {
    fn list(&self, path: String, above: &Ignores) -> Result<(ScannedFolder, Ignores)> {
        self.progress.check()?;
        let folder = self.project.root.join(&path);
        let Ok(listing) = fs::read_dir(&folder).and_then(|entries| entries.collect::<Result<Vec<_>, _>>()) else {
            return Ok((ScannedFolder { path, entries: None }, above.clone()));
        };
        let mut named: Vec<_> = listing.into_iter().map(|entry| (entry.file_name(), entry)).collect();
        named.sort_unstable_by(|(a, _), (b, _)| a.to_string_lossy().cmp(&b.to_string_lossy()));
        let ignores = above.inside(&folder, |wanted| named.iter().any(|(name, _)| name == wanted));
        let may_hold_own = folder == self.project.session_folder
            || self.project.own_folders.iter().any(|own| own.parent() == Some(&folder));

        let mut entries = Vec::with_capacity(named.len());
        let mut files = 0;
        for (name, entry) in &named {
            let whole = folder.join(name);
            let found = match name.to_str() {
                None => Some(Found::Skipped(Skip::Unreadable)),
                Some(name) if !is_allowed(name) => Some(Found::Skipped(Skip::Ignored)),
                Some(_) if may_hold_own && self.project.is_own(&whole) => Some(Found::Skipped(Skip::Ignored)),
                Some(_) => self.look_at(entry, &whole, &ignores),
            };
            files += usize::from(matches!(found, Some(Found::File { .. } | Found::Link)));
            entries.extend(found.map(|found| (name.to_string_lossy().into(), found)));
        }
        self.count(files)?;
        Ok((ScannedFolder { path, entries: Some(entries) }, ignores))
    }

    /// `None` for what has gone since it was listed.
    fn look_at(&self, entry: &DirEntry, path: &Path, ignores: &Ignores) -> Option<Found> {
        if ignores.ignores(path, entry.file_type().is_ok_and(|kind| kind.is_dir())) {
            return Some(Found::Skipped(Skip::Ignored));
        }
        Some(match entry.metadata() {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => return None,
            Err(_) => Found::Skipped(Skip::Unreadable),
            Ok(it) if it.is_symlink() => Found::Link,
            Ok(it) if it.is_dir() => Found::Folder { mode: platform::mode_of(&it) },
            Ok(it) if !it.is_file() => Found::Skipped(Skip::Ignored),
            Ok(it) if it.len() > self.project.limits.file_bytes => Found::Skipped(Skip::TooLarge),
            Ok(it) => Found::File { mode: platform::mode_of(&it), stamp: self.stamp(&it) },
        })
    }

    fn stamp(&self, file: &Metadata) -> u64 {
        let since_epoch = |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let (changed, identity) = platform::last_change(file);
        let tick = if changed.subsec_nanos() == 0 { COARSE_TICK } else { CLOCK_TICK };
        if changed + tick >= since_epoch(self.started) {
            return 0;
        }
        let modified = file.modified().map(since_epoch).unwrap_or_default();
        let fields = [file.len(), identity, changed.as_nanos() as u64, modified.as_nanos() as u64];
        stable_hash(fields.map(u64::to_le_bytes).as_flattened())
    }

    fn count(&self, files: usize) -> Result<()> {
        let limit = self.project.limits.files;
        if self.progress.total.fetch_add(files, Ordering::Relaxed) + files <= limit {
            return Ok(());
        }
        Err(ErrorKind::NoCheckpoint.because(format!(
            "{} has more than {limit} files. Ignore some, or raise pitree.checkpoints.maxFiles in Pi's settings.json.",
            self.project.root.display()
        )))
    }
}
