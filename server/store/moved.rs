//! The sessions that a project had before it was moved or renamed. They stay in the folder named after its old path.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock, OnceLock},
    time::SystemTime,
};

use dashmap::DashMap;

use super::{
    SessionFile,
    folder::{Storage, files_in, header_of, real},
};

/// Fewer files in common, such as a README and a manifest, say nothing.
const TELLING_FILES: usize = 3;
/// Of a project's newest sessions, this many are read for the files that they touched.
const SESSIONS_READ: usize = 3;

/// Other projects' session folders, as they relate to one project.
pub(super) struct Relatives {
    /// When a folder last came or went among them.
    stamp: Option<SystemTime>,
    /// Their path is now a link to the project.
    pub linked: Vec<PathBuf>,
    /// Their path leads nowhere. Each with that path.
    orphaned: Vec<(PathBuf, PathBuf)>,
    alike: OnceLock<Vec<PathBuf>>,
}

fn project_of(folder: &Path) -> Option<PathBuf> {
    let paths = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path());
    let mut sessions = paths.filter(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
    sessions.find_map(|path| Some(header_of(&path)?.cwd).filter(|cwd| cwd.is_absolute()))
}

impl Storage {
    pub(super) fn relatives(&self) -> Arc<Relatives> {
        static KNOWN: LazyLock<DashMap<[PathBuf; 2], Arc<Relatives>>> = LazyLock::new(DashMap::new);
        let (key, stamp) =
            ([self.base.clone(), self.cwd.clone()], self.base.metadata().and_then(|it| it.modified()).ok());
        if let Some(known) = KNOWN.get(&key).filter(|known| known.stamp == stamp) {
            return known.clone();
        }
        let here = real(&self.cwd);
        let mut relatives = Relatives { stamp, linked: Vec::new(), orphaned: Vec::new(), alike: OnceLock::new() };
        for folder in self.project_folders() {
            match project_of(&folder) {
                Some(project) if !project.exists() => relatives.orphaned.push((folder, project)),
                Some(project) if real(&project) == here => relatives.linked.push(folder),
                _ => {}
            }
        }
        KNOWN.entry(key).insert(Arc::new(relatives)).clone()
    }

    /// The session folders of projects that are gone and look like this one: by their name, or by their files.
    pub(super) fn folders_before_a_move(&self) -> Vec<PathBuf> {
        let (relatives, here) = (self.relatives(), real(&self.cwd));
        let is_alike = |(folder, project): &&(PathBuf, PathBuf)| {
            project.file_name() == here.file_name() || has_files_of(folder, &here)
        };
        let find = || relatives.orphaned.iter().filter(is_alike).map(|(folder, _)| folder.clone()).collect();
        relatives.alike.get_or_init(find).clone()
    }
}

/// Whether most of the files that the newest sessions in `folder` worked on are in `project`.
fn has_files_of(folder: &Path, project: &Path) -> bool {
    let mut files = files_in(folder);
    files.sort_by_key(|file| std::cmp::Reverse(file.modified));
    let mut touched = HashSet::new();
    for session in files.iter().take(SESSIONS_READ).filter_map(|file| SessionFile::open(&file.path).ok()) {
        touched.extend(session.session().touched_paths().map(PathBuf::from).filter(|path| path.is_relative()));
    }
    let present = touched.iter().filter(|path| project.join(path).is_file()).count();
    present >= TELLING_FILES && present * 3 >= touched.len() * 2
}
