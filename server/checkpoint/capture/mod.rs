//! Stores the project's files as they are now. A [`Tracker`] does that again and again, at the cost of what has changed.

mod ignored_folders;
mod ignores;
mod repositories;
mod scan;
mod storing;

use std::time::SystemTime;

use foldhash::{HashMap, HashSet};
use ignored_folders::IgnoredFolders;
pub use ignored_folders::Likeness;
use ignores::Ignores;
use repositories::Repositories;
use scan::{Found, Outdated, ScannedFolder, Scanner};
use storing::{Storing, choose_for_rescue};

use super::{
    Buffers, Change, Hash, Heads, Progress, Project,
    tree::{Skip, Tree, join},
    working_copy::folders_above,
};
use crate::{
    error::{ErrorKind, Result},
    platform::watch::{Touched, Watch},
    text::{counted, some_of},
};

pub struct Capture {
    /// The files as the user sees them, with unsaved text.
    pub tree: Hash,
    /// The files as a command sees them.
    pub on_disk: Hash,
    pub files: usize,
    /// Without what is ignored.
    skipped: Vec<(String, Skip)>,
    pub traces: Traces,
    /// Only a run's tracker asks for them.
    pub heads: Heads,
    /// What small ignored folders hold, stored for whoever must close a step after a kill.
    pub ignored_names: Option<Hash>,
}

/// What has happened since a tracker's last capture that the two checkpoints do not show.
#[derive(Default)]
pub struct Traces {
    /// The identities of the files that were captured then, of all that may have moved.
    pub were_captured: HashSet<u64>,
    /// The paths that have become one more name of a file, with its identity.
    pub new_links: Vec<(String, u64)>,
    /// The files that have left small ignored folders.
    pub vanished: Vec<(String, Likeness)>,
    /// The ignored folders that have gone and whose files were known, so that `vanished` has them all.
    pub listed: HashSet<String>,
}

impl Capture {
    /// For the user, if anything was left out that they did not ask to leave out.
    pub fn describe_skipped(&self) -> Option<String> {
        let part = |reason: Skip, words: &str| {
            let paths: Vec<&str> = self.skipped.iter().filter(|it| it.1 == reason).map(|it| it.0.as_str()).collect();
            (!paths.is_empty())
                .then(|| format!("{} {words} ({})", counted(paths.len(), "file", "files"), some_of(&paths)))
        };
        let parts = [
            part(Skip::TooLarge, "over pitree.checkpoints.maxFileMegabytes"),
            part(Skip::Unreadable, "that cannot be read"),
        ];
        let parts = parts.into_iter().flatten().reduce(|first, second| format!("{first} and {second}"))?;
        Some(format!("Checkpoints leave out {parts}. A restore does not touch them."))
    }
}

type KnownFolders = HashMap<String, KnownFolder>;

/// A folder as the last capture found it. It is stored as its tree, and a stamp for each item of that.
struct KnownFolder {
    tree: Vec<u8>,
    hash: Hash,
    stamps: Vec<u8>,
    seen: Seen,
}

/// What only the process that listed a folder knows of it.
#[derive(Default)]
struct Seen {
    ignores: Option<Ignores>,
    files: usize,
    rescue_bytes: u64,
    /// For each item of its tree; 0 unless that is a captured file.
    identities: Vec<u64>,
    has_hard_links: bool,
    /// It is the top of a repository.
    is_top: bool,
    skipped: Vec<(String, Skip)>,
    ignored_folders: Vec<String>,
}

/// Whoever holds one must keep its latest capture from being pruned.
pub struct Tracker {
    project: Project,
    known: KnownFolders,
    watch: Option<Watch>,
    /// Since `known` was true. `None` if anything may have been.
    touched: Option<Touched>,
    repositories: Repositories,
    /// `None` for a single capture.
    ignored_folders: Option<IgnoredFolders>,
    ignored_names: Option<Hash>,
}

impl Project {
    /// The caller is in the store.
    pub fn capture(&self, buffers: &dyn Buffers, progress: &Progress) -> Result<Capture> {
        Tracker::without_watch(self.clone()).capture(buffers, progress)
    }

    fn known_folders(&self) -> Result<KnownFolders> {
        let row = |row: &rusqlite::Row| {
            let tree: Vec<u8> = row.get(1)?;
            Ok((row.get(0)?, KnownFolder { hash: Hash::of(&tree), tree, stamps: row.get(2)?, seen: Seen::default() }))
        };
        self.database.query(|connection| {
            let mut select = connection.prepare("SELECT path, tree, stamps FROM scanned_folders WHERE project = ?")?;
            select.query_map([self.name()], row)?.collect()
        })
    }
}

impl Tracker {
    pub fn new(project: Project) -> Self {
        Self { watch: Watch::new(), ignored_folders: Some(IgnoredFolders::default()), ..Self::without_watch(project) }
    }

    /// For the one capture that closes the step of a run that has died. `ignored_names` is from the step's beginning.
    pub fn after_death(project: Project, ignored_names: Option<Hash>) -> Result<Self> {
        let stored = ignored_names.map(|hash| project.database.get(hash)).transpose()?;
        let ignored_folders = stored.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        Ok(Self { ignored_folders: Some(ignored_folders), ..Self::without_watch(project) })
    }

    fn without_watch(project: Project) -> Self {
        let (known, repositories) = (KnownFolders::default(), Repositories::new(project.git.clone()));
        Self { project, known, repositories, watch: None, touched: None, ignored_folders: None, ignored_names: None }
    }

    fn heads(&self) -> Heads {
        if let Some(copy) = &self.project.copy {
            return copy.heads.clone();
        }
        let head = |(path, folder): (&String, &KnownFolder)| {
            let known = folder.seen.ignores.as_ref()?.repository.as_ref()?;
            (path.is_empty() || folder.seen.is_top).then(|| (path.clone(), known.head()))
        };
        self.known.iter().filter_map(head).collect()
    }

    /// The caller is in the store.
    pub fn capture(&mut self, buffers: &dyn Buffers, progress: &Progress) -> Result<Capture> {
        self.take_events();
        if self.repositories.forget_outdated() {
            self.touched = None;
        }
        let mut folders = self.scan(progress)?;
        let mut new_links = self.new_links(&folders);
        // The file's other names have changed with it, and no event says where those are.
        if !new_links.is_empty() && self.touched.take().is_some() {
            folders = self.scan(progress)?;
            new_links = self.new_links(&folders);
        }
        let mut traces = Traces { new_links, ..self.store(folders, progress)? };
        self.touched = Some(Touched::default());

        let seen = || self.known.values().map(|folder| &folder.seen);
        if let Some(ignored) = &mut self.ignored_folders {
            traces.listed.retain(|folder| ignored.is_listed(folder));
            let folders = seen().flat_map(|it| &it.ignored_folders).map(String::as_str).collect();
            if let Some(vanished) = ignored.look(&self.project.root, folders) {
                traces.vanished = vanished;
                self.ignored_names =
                    serde_json::to_vec(ignored).ok().map(|json| self.project.database.put(&json)).transpose()?;
            }
        }
        let unlisted = || ErrorKind::Io.because(format!("Cannot read {}.", self.project.root.display()));
        let on_disk = self.known.get("").ok_or_else(unlisted)?.hash;
        let mut skipped: Vec<_> = seen().flat_map(|it| it.skipped.iter().cloned()).collect();
        skipped.sort_by(|a, b| a.0.cmp(&b.0));
        let heads = if self.ignored_folders.is_some() { self.heads() } else { Heads::new() };
        let mut capture = Capture {
            tree: on_disk,
            on_disk,
            files: seen().map(|it| it.files).sum(),
            skipped,
            traces,
            heads,
            ignored_names: self.ignored_names,
        };
        self.project.check_count(capture.files)?;
        for path in buffers.unsaved().iter().filter_map(|path| self.project.relative(path)) {
            if let Some(text) = self.project.state_of(&path, buffers)?.unsaved {
                capture.tree = self.project.database.with_content(capture.tree, &path, text)?;
            }
        }
        Ok(capture)
    }

    /// Walks the whole project, to find the changes since the last capture of which the watch has said nothing, such as
    /// writes through a memory map. `None` if there are none, or no watch was relied on. It ends the watch.
    pub fn find_unreported(&mut self, buffers: &dyn Buffers) -> Result<Option<(Capture, Vec<Change>)>> {
        self.take_events();
        let last = self.known.get("").map(|root| root.hash);
        let (Some(mut reported), Some(mut watch), Some(last)) = (self.touched.take(), self.watch.take(), last) else {
            return Ok(None);
        };
        let now = self.capture(buffers, &Progress::default())?;
        let Some(meanwhile) = watch.drain() else { return Ok(None) };
        reported.extend(meanwhile);
        let mut changes = self.project.database.compare(last, now.on_disk)?.changes;
        changes.retain(|it| !folders_above(&it.path).chain([it.path.as_str()]).any(|path| reported.contains(path)));
        Ok((!changes.is_empty()).then_some((now, changes)))
    }

    fn take_events(&mut self) {
        match (&mut self.touched, self.watch.as_mut().and_then(Watch::drain)) {
            (Some(touched), Some(more)) => touched.extend(more),
            _ => self.touched = None,
        }
    }

    fn scan(&mut self, progress: &Progress) -> Result<Vec<ScannedFolder>> {
        let scanner = Scanner {
            project: &self.project,
            progress,
            watch: self.watch.as_ref(),
            repositories: &self.repositories,
            outdated: self.touched.as_ref().map(|touched| Outdated::new(&self.known, touched)),
            started: SystemTime::now(),
        };
        // What a capture that was stopped has loaded may have been pruned since.
        let is_first = self.known.get("").is_none_or(|root| root.seen.ignores.is_none());
        let (folders, stored) = rayon::join(|| scanner.scan(), || is_first.then(|| self.project.known_folders()));
        if let Some(stored) = stored {
            self.known = stored?;
        }
        folders
    }

    fn new_links(&self, folders: &[ScannedFolder]) -> Vec<(String, u64)> {
        let mut new = Vec::new();
        for folder in folders {
            let known = self.known.get(&folder.path);
            let known_tree = std::cell::LazyCell::new(|| known.and_then(|known| Tree::decode(&known.tree)));
            for (name, found) in folder.entries.iter().flatten() {
                let earlier = || known?.seen.identities.get(known_tree.as_ref()?.place_of(name)?).copied();
                match found {
                    Found::File(file) if file.has_other_names && earlier() != Some(file.identity) => {
                        new.push((join(&folder.path, name), file.identity));
                    }
                    _ => {}
                }
            }
        }
        new
    }

    /// Puts `folders` in the place of what was known of them.
    fn store(&mut self, mut folders: Vec<ScannedFolder>, progress: &Progress) -> Result<Traces> {
        let scanned: HashSet<&str> = folders.iter().map(|folder| folder.path.as_str()).collect();
        let mut passed = HashSet::default();
        for folder in &folders {
            let inner = folder.entries.iter().flatten().filter(|(_, found)| matches!(found, Found::Folder { .. }));
            passed.extend(inner.map(|(name, _)| join(&folder.path, name)).filter(|it| !scanned.contains(it.as_str())));
        }
        let stands = |path: &str| folders_above(path).chain([path]).any(|folder| passed.contains(folder));
        let (standing, outdated): (Vec<_>, Vec<_>) = self.known.iter().partition(|(path, _)| stands(path));
        let listed: HashSet<&String> = folders.iter().filter(|it| it.entries.is_some()).map(|it| &it.path).collect();
        let gone: Vec<String> = outdated.iter().map(|it| it.0).filter(|it| !listed.contains(it)).cloned().collect();
        let were_seen = || outdated.iter().map(|(_, folder)| &folder.seen);
        let traces = Traces {
            were_captured: were_seen().flat_map(|seen| seen.identities.iter().copied()).collect(),
            listed: were_seen().flat_map(|seen| seen.ignored_folders.iter().cloned()).collect(),
            ..Traces::default()
        };
        choose_for_rescue(&mut folders, standing.iter().map(|(_, folder)| folder.seen.rescue_bytes).sum());
        let stored = Storing::new(&self.project, progress, &self.known).store(&folders, &gone)?;
        gone.iter().for_each(|path| drop(self.known.remove(path)));
        self.known.extend(stored);
        Ok(traces)
    }
}
