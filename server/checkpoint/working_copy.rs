//! Reading and writing one path: relative to the project, or whole for a file outside it. Nothing here follows a link, at
//! the path or above it.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{Hash, Project, Version, review::Contents};
use crate::{
    error::{Error, ErrorKind, Result},
    platform,
    text::{bom_of, without_bom},
};

/// A new file is written under this name and then renamed, so that it is never there by half.
const STAGED: &str = ".pitree-restore.tmp";

/// Where version control systems keep their own files.
const HISTORIES: [&str; 10] =
    [".git", ".hg", ".jj", ".sl", ".svn", ".bzr", ".pijul", "_darcs", ".fslckout", "_FOSSIL_"];

/// The files that are open in an editor. Each method may block.
pub trait Buffers: Send + Sync {
    fn unsaved(&self) -> Vec<PathBuf>;

    /// The text, and whether it is saved.
    fn text(&self, path: &Path) -> Option<(String, bool)>;

    /// In one undo step, unless the buffer no longer holds `seen`.
    fn replace(&self, path: &Path, seen: &str, text: &str) -> bool;

    fn save(&self, path: &Path) -> bool;
}

pub struct NoBuffers;

impl Buffers for NoBuffers {
    fn unsaved(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    fn text(&self, _: &Path) -> Option<(String, bool)> {
        None
    }

    fn replace(&self, _: &Path, _: &str, _: &str) -> bool {
        false
    }

    fn save(&self, _: &Path) -> bool {
        false
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct FileState {
    pub on_disk: Version,
    /// The text in the editor, where that differs.
    pub unsaved: Option<Hash>,
}

impl FileState {
    pub fn saved(on_disk: Version) -> Self {
        Self { on_disk, unsaved: None }
    }

    /// What the user sees.
    pub fn seen(self) -> Version {
        match (self.on_disk, self.unsaved) {
            (Version::File { mode, .. }, Some(hash)) => Version::File { hash, mode },
            _ => self.on_disk,
        }
    }
}

/// The folders that are meant to be there, with their modes.
pub type Folders = BTreeMap<String, u32>;

/// Whether a path may be captured and written.
pub fn is_allowed(path: &str) -> bool {
    let is_plain = |name: &str| Path::new(name).file_name().is_some_and(|whole| whole == name);
    let mut names = path.split('/').skip(Path::new(path).is_absolute().into());
    names.all(|name| is_plain(name) && !HISTORIES.iter().any(|it| name.eq_ignore_ascii_case(it)) && name != STAGED)
}

/// The folders above a path, the outermost first.
pub fn folders_above(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..at]).filter(|folder| !folder.is_empty())
}

/// `None` if it cannot be read, or has grown past `limit`.
pub fn read_file(path: &Path, limit: u64) -> Option<Vec<u8>> {
    let file = File::open(path).ok()?;
    let mut bytes = Vec::with_capacity(file.metadata().ok()?.len().min(limit) as usize + 1);
    file.take(limit + 1).read_to_end(&mut bytes).ok()?;
    (bytes.len() as u64 <= limit).then_some(bytes)
}

pub fn read_link(path: &Path) -> Option<Vec<u8>> {
    Some(fs::read_link(path).ok()?.into_os_string().into_string().ok()?.into_bytes())
}

impl Project {
    /// The file or link that stands where `path` needs a folder.
    pub(super) fn obstacle_above<'a>(&self, path: &'a str) -> Option<&'a str> {
        folders_above(path).find(|folder| self.root.join(folder).symlink_metadata().is_ok_and(|it| !it.is_dir()))
    }

    /// `None` unless it is a folder.
    pub(super) fn folder_mode(&self, path: &str) -> Option<u32> {
        let folder = self.root.join(path).symlink_metadata().ok()?;
        (folder.is_dir() && self.obstacle_above(path).is_none()).then(|| platform::mode_of(&folder))
    }

    /// Captures one path, ignored or not.
    pub fn state_of(&self, path: &str, buffers: &dyn Buffers) -> Result<FileState> {
        self.read_state(path, buffers, |bytes| self.database.put(&bytes))
    }

    /// The file as the user sees it. Nothing is stored.
    pub fn look_at(&self, path: &str, buffers: &dyn Buffers) -> Result<(FileState, Contents)> {
        let mut bytes = Vec::new();
        let state = self.read_state(path, buffers, |read| {
            bytes = read;
            Ok(Hash::of(&bytes))
        })?;
        Ok((state, Contents { version: state.seen(), bytes: bytes.into() }))
    }

    /// The folders above `path` that are there now.
    pub fn folders_of(&self, path: &str) -> Folders {
        folders_above(path).filter_map(|folder| Some((folder.to_owned(), self.folder_mode(folder)?))).collect()
    }

    /// How the disk spells `path`, which is there. It differs only on a disk that folds case.
    pub(super) fn spelling_on_disk(&self, path: &str) -> String {
        let mut spelled = String::new();
        for name in path.split_inclusive('/') {
            let (folder, bare) = (self.root.join(&spelled), name.trim_end_matches('/'));
            let is_also_there = |other: String| other != bare && folder.join(other).symlink_metadata().is_ok();
            let may_fold = is_also_there(bare.to_uppercase()) || is_also_there(bare.to_lowercase());
            let on_disk = may_fold.then(|| platform::name_on_disk(&folder, bare)).flatten();
            spelled.extend([on_disk.as_deref().unwrap_or(bare), &name[bare.len()..]]);
        }
        spelled
    }

    /// `take` gets the bytes on disk, and then any unsaved ones.
    fn read_state(
        &self,
        path: &str,
        buffers: &dyn Buffers,
        mut take: impl FnMut(Vec<u8>) -> Result<Hash>,
    ) -> Result<FileState> {
        let whole = self.root.join(path);
        if !is_allowed(path) || self.is_own(&whole) {
            return Ok(FileState::saved(Version::Unknown));
        }
        if self.obstacle_above(path).is_some() {
            return Ok(FileState::saved(Version::Absent));
        }
        let on_disk = match whole.symlink_metadata() {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Version::Absent,
            Ok(it) if it.is_dir() || self.spelling_on_disk(path) != path => Version::Absent,
            Ok(it) if it.is_symlink() => match read_link(&whole) {
                Some(target) => Version::Link { hash: take(target)? },
                None => Version::Unknown,
            },
            Ok(it) if it.is_file() => return self.state_of_file(&whole, platform::mode_of(&it), buffers, take),
            _ => Version::Unknown,
        };
        Ok(FileState::saved(on_disk))
    }

    fn state_of_file(
        &self,
        path: &Path,
        mode: u32,
        buffers: &dyn Buffers,
        mut take: impl FnMut(Vec<u8>) -> Result<Hash>,
    ) -> Result<FileState> {
        let Some(bytes) = read_file(path, self.limits.file_bytes) else {
            // A disk that folds case may still remember a name whose file has gone under another.
            let has_gone = File::open(path).is_err_and(|cause| cause.kind() == io::ErrorKind::NotFound);
            return Ok(FileState::saved(if has_gone { Version::Absent } else { Version::Unknown }));
        };
        // An editor hides the BOM. Its text of a file in another encoding says nothing about the bytes.
        let unsaved = match (str::from_utf8(&bytes), buffers.text(path)) {
            (Ok(stored), Some((text, false))) => Some([bom_of(stored), without_bom(&text)].concat().into_bytes()),
            _ => None,
        };
        let unsaved = unsaved.filter(|unsaved| *unsaved != bytes);
        Ok(FileState { on_disk: Version::File { hash: take(bytes)?, mode }, unsaved: unsaved.map(take).transpose()? })
    }

    /// A file is more than its bytes: it has an owner, attributes and perhaps other names. But a name that a step has
    /// added to another file must not be written through.
    pub(super) fn can_write_in_place(&self, path: &str) -> Result<bool> {
        let file = self.root.join(path).symlink_metadata().ok().filter(|file| file.is_file());
        let Some(file) = file.filter(|_| self.obstacle_above(path).is_none()) else { return Ok(false) };
        let identity = platform::last_change(&file).1;
        Ok(!platform::has_other_names(&file) || !self.database.is_made_link(&self.name(), path, identity)?)
    }

    /// Makes `path` be `version` on disk.
    pub(super) fn write(&self, path: &str, version: Version, folders: &Folders) -> Result<()> {
        let whole = self.root.join(path);
        let failed = Error::io("restore", &whole);
        if !is_allowed(path) || self.obstacle_above(path).is_some() {
            return Err(ErrorKind::Io.because(format!("Cannot restore {path}: a link or a file is in its way.")));
        }
        let Some(hash) = version.hash() else { return fs::remove_file(&whole).map_err(failed) };
        let bytes = self.database.get(hash)?;
        // One that is read-only, or a program that is running, can only be replaced.
        if let Version::File { mode, .. } = version
            && self.can_write_in_place(path)?
            && let Ok(mut file) = File::options().write(true).open(&whole)
        {
            file.write_all(&bytes).and_then(|()| file.set_len(bytes.len() as u64)).map_err(failed)?;
            let has_mode = file.metadata().is_ok_and(|it| platform::mode_of(&it) == mode);
            return if has_mode { Ok(()) } else { platform::set_mode(&whole, mode).map_err(failed) };
        }
        for folder in folders_above(path) {
            let made = self.root.join(folder);
            match fs::create_dir(&made) {
                Err(_) if made.is_dir() => continue,
                result => result.map_err(failed)?,
            }
            // Its owner must still be able to put files in it.
            folders.get(folder).map_or(Ok(()), |mode| platform::set_mode(&made, mode | 0o700)).map_err(failed)?;
        }
        let staged = whole.with_file_name(STAGED);
        let stage_and_rename = || {
            let _ = fs::remove_file(&staged);
            if let Version::File { mode, .. } = version {
                platform::create_private_file(&staged)?.write_all(&bytes)?;
                platform::set_mode(&staged, mode)?;
            } else {
                platform::create_link(&String::from_utf8_lossy(&bytes), &staged)?;
            }
            if self.folder_mode(path).is_some() {
                remove_empty_folders(&whole)?;
            }
            fs::rename(&staged, &whole)
        };
        stage_and_rename().inspect_err(|_| drop(fs::remove_file(&staged))).map_err(failed)
    }

    /// Removes what a write that was cut short left beside `path`, and the empty folders above it that are not `kept`.
    pub(super) fn tidy_around(&self, path: &str, kept: &Folders) {
        if self.obstacle_above(path).is_some() {
            return;
        }
        let _ = fs::remove_file(self.root.join(path).with_file_name(STAGED));
        for folder in folders_above(path).rev().filter(|folder| !kept.contains_key(*folder)) {
            let _ = fs::remove_dir(self.root.join(folder));
        }
    }
}

/// Fails if there is a file anywhere in it.
fn remove_empty_folders(folder: &Path) -> io::Result<()> {
    let mut innermost_first = walkdir::WalkDir::new(folder).contents_first(true).into_iter();
    innermost_first.try_for_each(|entry| fs::remove_dir(entry?.path()))
}
