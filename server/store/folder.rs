//! Which folder holds a project's sessions, and finding one of them by age, path or id.

use std::{
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde_json::json;

use super::reader::{open_bytes, read_header};
use crate::{
    error::{Candidate, Detail, ErrorKind, Result},
    git::{Git, Worktrees},
    session::Header,
    text::{head, stable_hash},
};

#[derive(Debug, Clone, PartialEq)]
pub struct Storage {
    /// The project, as the user reached it.
    pub cwd: PathBuf,
    /// Pi's `sessions` folder, with one folder a project.
    pub base: PathBuf,
    /// A folder that the user chose instead.
    pub custom: Option<PathBuf>,
    pub cache: PathBuf,
    pub git: Git,
}

/// Whose sessions are meant.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scope {
    Folder,
    /// Every folder of every worktree. Outside a repository, the folder.
    Repository,
    All,
    /// Those of folders that are gone, and that seem to have been this project.
    BeforeAMove,
}

pub struct FileOnDisk {
    pub path: PathBuf,
    pub len: u64,
    pub modified: SystemTime,
}

/// No system opens a longer one.
const LONGEST_PATH: usize = 1 << 15;
/// Of a folder, in bytes.
const LONGEST_NAME: usize = 255;
const KEPT_OF_A_LONG_NAME: usize = 200;

/// Without symlinks, as far as it exists. Pi sees its working directory that way.
pub fn real(path: &Path) -> PathBuf {
    let resolved = |start: &Path| {
        let mut whole = dunce::canonicalize(start).ok()?;
        whole.extend(path.strip_prefix(start).ok()?);
        Some(whole)
    };
    path.ancestors()
        .filter(|start| start.as_os_str().len() < LONGEST_PATH)
        .find_map(resolved)
        .unwrap_or(path.to_owned())
}

/// All but the closing `--`, so that the names of subfolders start with it too.
fn folder_name_start(cwd: &Path) -> String {
    let cwd = cwd.to_string_lossy();
    let name = cwd.strip_prefix(['/', '\\']).unwrap_or(&cwd).replace(['/', '\\', ':'], "-");
    format!("--{}", name.strip_suffix('-').filter(|_| cwd.ends_with('/')).unwrap_or(&name))
}

impl Storage {
    /// Where new sessions go.
    pub fn home(&self) -> PathBuf {
        real(&self.custom.clone().unwrap_or_else(|| self.default_folder(&real(&self.cwd))))
    }

    /// Pi's folder for a project. Where its name is too long for the file system, Pi can save nothing, and we take
    /// the name's start with a hash of the whole.
    fn default_folder(&self, cwd: &Path) -> PathBuf {
        let name = format!("{}--", folder_name_start(cwd));
        if name.len() <= LONGEST_NAME || self.base.join(&name).is_dir() {
            return self.base.join(name);
        }
        self.base.join(format!("{}~{:016x}--", head(&name, KEPT_OF_A_LONG_NAME), stable_hash(name.as_bytes())))
    }

    pub(super) fn project_folders(&self) -> impl Iterator<Item = PathBuf> {
        fs::read_dir(real(&self.base)).into_iter().flatten().flatten().map(|entry| entry.path())
    }

    /// The folders that may hold the sessions of `scope`.
    pub fn folders(&self, scope: Scope) -> Vec<PathBuf> {
        let mut folders = match (scope, &self.custom) {
            (Scope::BeforeAMove, None) => return self.folders_before_a_move(),
            (Scope::Repository, _) => self.folders_of_repository(),
            (Scope::All, None) => self.project_folders().collect(),
            _ => Vec::new(),
        };
        if self.custom.is_none() {
            folders.push(self.default_folder(&self.cwd));
            folders.extend_from_slice(&self.relatives().linked);
        }
        let mut folders: Vec<_> = folders.iter().map(|folder| real(folder)).chain([self.home()]).collect();
        folders.sort();
        folders.dedup();
        folders
    }

    /// Of the repository that the project is in.
    pub fn worktrees(&self) -> Option<Worktrees> {
        self.git.around(&real(&self.cwd)).map(|repository| repository.worktrees())
    }

    fn folders_of_repository(&self) -> Vec<PathBuf> {
        let Some(repository) = self.worktrees() else { return Vec::new() };
        let tops = repository.0.iter().map(|worktree| &worktree.top);
        if let Some(custom) = &self.custom {
            // A folder inside the project has its like in each worktree.
            let inside = repository.locate(&real(custom)).map(|(_, inside)| inside);
            return tops.filter_map(|top| Some(top.join(inside.as_ref()?))).collect();
        }
        let starts: Vec<_> = tops.map(|top| folder_name_start(top)).collect();
        let is_below = |folder: &PathBuf| {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            starts.iter().any(|start| name.starts_with(head(start, KEPT_OF_A_LONG_NAME)))
        };
        self.project_folders().filter(is_below).collect()
    }

    /// Tells whether a session that was made in a folder is in `scope`.
    pub fn scope_test(&self, scope: Scope) -> impl Fn(&Path) -> bool + Sync {
        let repository = (scope == Scope::Repository).then(|| self.worktrees()).flatten();
        move |cwd| match scope {
            Scope::All => true,
            Scope::BeforeAMove => {
                let is_alike = self.custom.is_none()
                    || cwd.file_name() == real(&self.cwd).file_name()
                    || self.home().starts_with(real(&self.cwd));
                cwd.is_absolute() && !cwd.exists() && is_alike
            }
            _ => {
                self.owns(cwd) || repository.as_ref().is_some_and(|repository| repository.locate(&real(cwd)).is_some())
            }
        }
    }

    /// Whether a session made in `cwd` is this project's. Folder names cannot tell `/a/b-c` from `/a/b/c`.
    pub fn owns(&self, cwd: &Path) -> bool {
        cwd == self.cwd || cwd.as_os_str().is_empty() || real(cwd) == real(&self.cwd)
    }

    /// The files in [`Self::folders`], by when they were written.
    pub fn newest_files(&self, scope: Scope) -> Vec<FileOnDisk> {
        let mut files: Vec<FileOnDisk> = self.folders(scope).iter().flat_map(|folder| files_in(folder)).collect();
        files.sort_by(|a, b| (b.modified, &b.path).cmp(&(a.modified, &a.path)));
        files
    }

    pub fn latest(&self) -> Option<PathBuf> {
        self.newest_files(Scope::Folder)
            .into_iter()
            .map(|file| file.path)
            .find(|path| header_of(path).is_some_and(|it| self.owns(&it.cwd)))
    }

    /// A path, or the start of an id. This project's sessions are tried before the others.
    pub fn resolve(&self, target: &str) -> Result<PathBuf> {
        if target.trim().is_empty() {
            return Err(ErrorKind::InvalidParams.because("The session's path or id is empty."));
        }
        if target.contains(['/', '\\']) || target.ends_with(".jsonl") || self.cwd.join(target).is_file() {
            return Ok(self.cwd.join(target));
        }
        for scope in [Scope::Folder, Scope::All] {
            let (files, is_in_scope) = (self.newest_files(scope).into_iter(), self.scope_test(scope));
            let headers = files.filter_map(|file| Some((header_of(&file.path)?, file.path)));
            let mut found: Vec<_> =
                headers.filter(|(it, _)| it.id.starts_with(target) && is_in_scope(&it.cwd)).collect();
            if found.iter().any(|(header, _)| header.id == target) {
                found.retain(|(header, _)| header.id == target);
            }
            found.sort_by(|(a, _), (b, _)| a.id.cmp(&b.id));
            match found.as_slice() {
                [] => {}
                [(_, path)] => return Ok(path.clone()),
                several => return Err(ambiguous(target, several)),
            }
        }
        Err(ErrorKind::NotFound.because(format!("No session's id starts with \"{target}\". `pitree list` shows them.")))
    }
}

fn ambiguous(target: &str, found: &[(Header, PathBuf)]) -> crate::error::Error {
    let lines: String = found.iter().take(20).map(|(it, path)| format!("\n  {}  {}", it.id, path.display())).collect();
    let candidates: Vec<_> =
        found.iter().map(|(it, path)| Candidate { id: it.id.clone(), path: path.to_string_lossy().into() }).collect();
    ErrorKind::Ambiguous
        .because(format!("{} sessions have an id that starts with \"{target}\". Give more of it:{lines}", found.len()))
        .with(Detail::Candidates(candidates))
}

pub fn files_in(folder: &Path) -> Vec<FileOnDisk> {
    let found = |entry: fs::DirEntry| {
        let path = Some(entry.path()).filter(|path| path.extension().is_some_and(|extension| extension == "jsonl"))?;
        // Through the entry it is quicker, but a link is not followed.
        let file = if entry.file_type().ok()?.is_symlink() { path.metadata() } else { entry.metadata() };
        let file = file.ok().filter(fs::Metadata::is_file)?;
        Some(FileOnDisk { path, len: file.len(), modified: file.modified().ok()? })
    };
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(found).collect()
}

/// `None` for a file that is no session. One that has lost its header is still a session, and must be found to be mended.
pub fn header_of(path: &Path) -> Option<Header> {
    match open_bytes(path).and_then(|(bytes, len)| read_header(&bytes, len, path)) {
        Err(error) if error.kind == ErrorKind::Damaged => {
            Header::read(json!({ "id": path.file_stem()?.to_string_lossy().rsplit('_').next() }))
        }
        header => header.ok(),
    }
}
