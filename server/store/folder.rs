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
    session::Header,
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
}

pub struct Found {
    pub path: PathBuf,
    pub len: u64,
    pub modified: SystemTime,
}

/// No system opens a longer one.
const LONGEST_PATH: usize = 1 << 15;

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

impl Storage {
    /// Where new sessions go.
    pub fn home(&self) -> PathBuf {
        real(&self.custom.clone().unwrap_or_else(|| self.default_folder(&real(&self.cwd))))
    }

    fn default_folder(&self, cwd: &Path) -> PathBuf {
        let cwd = cwd.to_string_lossy();
        let name = cwd.strip_prefix(['/', '\\']).unwrap_or(&cwd).replace(['/', '\\', ':'], "-");
        self.base.join(format!("--{}--", name.strip_suffix('-').filter(|_| cwd.ends_with('/')).unwrap_or(&name)))
    }

    /// The folders that may hold this project's sessions or, with `all`, any project's.
    pub fn folders(&self, all: bool) -> Vec<PathBuf> {
        let mut folders = vec![self.home()];
        if self.custom.is_none() {
            folders.push(real(&self.default_folder(&self.cwd)));
            let others = fs::read_dir(real(&self.base)).into_iter().flatten().flatten().filter(|_| all);
            folders.extend(others.map(|entry| real(&entry.path())));
        }
        folders.sort();
        folders.dedup();
        folders
    }

    /// Whether a session made in `cwd` is this project's. Folder names cannot tell `/a/b-c` from `/a/b/c`.
    pub fn owns(&self, cwd: &Path) -> bool {
        cwd == self.cwd || cwd.as_os_str().is_empty() || real(cwd) == real(&self.cwd)
    }

    /// The files in [`Self::folders`], by when they were written.
    pub fn newest_files(&self, all: bool) -> Vec<Found> {
        let mut files: Vec<Found> = self.folders(all).iter().flat_map(|folder| files_in(folder)).collect();
        files.sort_by(|a, b| (b.modified, &b.path).cmp(&(a.modified, &a.path)));
        files
    }

    pub fn latest(&self) -> Option<PathBuf> {
        self.newest_files(false)
            .into_iter()
            .map(|file| file.path)
            .find(|path| header_of(path).is_some_and(|it| self.owns(&it.cwd)))
    }

    /// A path, or the start of an id. This project's sessions are tried before the others.
    pub fn resolve(&self, target: &str) -> Result<PathBuf> {
        if target.contains(['/', '\\']) || target.ends_with(".jsonl") || self.cwd.join(target).is_file() {
            return Ok(self.cwd.join(target));
        }
        for all in [false, true] {
            let files = self.newest_files(all).into_iter();
            let headers = files.filter_map(|file| Some((header_of(&file.path)?, file.path)));
            let mut found: Vec<_> =
                headers.filter(|(it, _)| it.id.starts_with(target) && (all || self.owns(&it.cwd))).collect();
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

pub fn files_in(folder: &Path) -> Vec<Found> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let found = |path: PathBuf| {
        let file = fs::metadata(&path).ok().filter(fs::Metadata::is_file)?;
        Some(Found { path, len: file.len(), modified: file.modified().ok()? })
    };
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "jsonl")).filter_map(found).collect()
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
