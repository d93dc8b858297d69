//! Stores the project's files as they are now. Only files whose stamp has changed are read.

mod ignores;
mod scan;

use std::sync::atomic::{AtomicU64, Ordering};

use compact_str::CompactString;
use foldhash::HashMap;
use parking_lot::Mutex;
use rayon::prelude::*;
use scan::{Found, ScannedFolder, scan};

use super::{
    Buffers, Hash, Progress, Project,
    database::Object,
    tree::{Item, Skip, Tree, join},
    working_copy::{read_file, read_link},
};
use crate::{
    error::{ErrorKind, Result},
    text::{counted, some_of},
};

/// How much is gathered before it is written. Other processes wait for each such write.
const BATCH_BYTES: usize = 2 << 20;

pub struct Capture {
    /// The files as the user sees them, with unsaved text.
    pub tree: Hash,
    /// The files as a command sees them.
    pub on_disk: Hash,
    pub files: usize,
    /// Without what is ignored.
    skipped: Vec<(String, Skip)>,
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

/// A folder as the last capture found it. It is stored as its tree, and a stamp for each item of that.
#[derive(Default)]
struct KnownFolder {
    tree: Vec<u8>,
    stamps: Vec<u8>,
}

/// A folder whose files are stored, and whose folders are not yet.
struct ReadFolder {
    tree: Tree,
    stamps: Vec<u8>,
}

struct Capturer<'a> {
    project: &'a Project,
    progress: &'a Progress,
    known: HashMap<String, KnownFolder>,
    batch: Mutex<(Vec<Object>, usize)>,
    stored_bytes: AtomicU64,
}

impl Project {
    /// The caller has begun a run or a capture.
    pub fn capture(&self, buffers: &dyn Buffers, progress: &Progress) -> Result<Capture> {
        let (folders, known) = rayon::join(|| scan(self, progress), || self.known_folders());
        let (folders, known) = (folders?, known?);
        let capturer = Capturer { project: self, progress, known, batch: Mutex::default(), stored_bytes: 0.into() };
        let read: Vec<_> = folders.par_iter().map(|folder| capturer.read(folder)).collect::<Result<_>>()?;
        let mut capture = capturer.finish(&folders, read)?;
        for path in buffers.unsaved().iter().filter_map(|path| self.relative(path)) {
            if let Some(text) = self.state_of(&path, buffers)?.unsaved {
                capture.tree = self.database.with_content(capture.tree, &path, text)?;
            }
        }
        Ok(capture)
    }

    fn known_folders(&self) -> Result<HashMap<String, KnownFolder>> {
        self.database.query(|connection| {
            let mut select = connection.prepare("SELECT path, tree, stamps FROM scanned_folders WHERE project = ?")?;
            let row = |row: &rusqlite::Row| Ok((row.get(0)?, KnownFolder { tree: row.get(1)?, stamps: row.get(2)? }));
            select.query_map([self.name()], row)?.collect()
        })
    }
}

impl Capturer<'_> {
    fn read(&self, folder: &ScannedFolder) -> Result<Option<ReadFolder>> {
        let Some(entries) = &folder.entries else { return Ok(None) };
        let known = self.known.get(&folder.path);
        let known_tree = known.and_then(|known| Tree::decode(&known.tree)).unwrap_or_default();
        let known_stamps = known.map_or(&[][..], |known| known.stamps.as_chunks::<8>().0);
        let unchanged = |name: &str, stamp: u64| {
            let place = known_tree.place_of(name)?;
            let Item::File { hash, .. } = known_tree.0[place].1 else { return None };
            (stamp != 0 && known_stamps.get(place) == Some(&stamp.to_le_bytes())).then_some(hash)
        };
        let item = |(name, found): &(CompactString, Found)| {
            let path = || self.project.root.join(&folder.path).join(name);
            let (stored, stamp) = match *found {
                Found::File { mode, stamp } => {
                    self.progress.step()?;
                    let hash = match unchanged(name, stamp) {
                        Some(hash) => Some(hash),
                        None => self.store(read_file(&path(), self.project.limits.file_bytes))?,
                    };
                    (hash.map(|hash| Item::File { hash, mode }), stamp)
                }
                Found::Link => (self.store(read_link(&path()))?.map(|hash| Item::Link { hash }), 0),
                Found::Folder { mode } => (Some(Item::Folder { hash: Hash([0; 32]), mode }), 0),
                Found::Skipped(reason) => (Some(Item::Skipped(reason)), 0),
            };
            Ok(((name.clone(), stored.unwrap_or(Item::Skipped(Skip::Unreadable))), stamp.to_le_bytes()))
        };
        let (items, stamps): (_, Vec<_>) = entries.par_iter().with_min_len(32).map(item).collect::<Result<_>>()?;
        Ok(Some(ReadFolder { tree: Tree(items), stamps: stamps.into_flattened() }))
    }

    fn store(&self, bytes: Option<Vec<u8>>) -> Result<Option<Hash>> {
        let Some(bytes) = bytes else { return Ok(None) };
        let object = Object::new(&bytes)?;
        let (hash, size) = (object.hash, object.data.len());
        if self.stored_bytes.fetch_add(size as u64, Ordering::Relaxed) > self.project.limits.disk_bytes {
            return Err(ErrorKind::NoCheckpoint.because(format!(
                "{} alone needs more than pitree.checkpoints.maxDiskMegabytes in Pi's settings.json allows.",
                self.project.root.display()
            )));
        }
        let mut batch = self.batch.lock();
        batch.0.push(object);
        batch.1 += size;
        if batch.1 >= BATCH_BYTES {
            let (objects, _) = std::mem::take(&mut *batch);
            drop(batch);
            self.project
                .database
                .write(|connection| objects.iter().try_for_each(|object| object.insert(connection)))?;
        }
        Ok(Some(hash))
    }

    /// Stores the folders, the innermost first, and remembers them for the next capture.
    fn finish(mut self, folders: &[ScannedFolder], read: Vec<Option<ReadFolder>>) -> Result<Capture> {
        let mut hashes = HashMap::<&str, Hash>::default();
        let (mut skipped, mut changed) = (Vec::new(), Vec::new());
        for (folder, read) in folders.iter().zip(read).rev() {
            let Some(ReadFolder { mut tree, stamps }) = read else { continue };
            for (name, item) in &mut tree.0 {
                if let Item::Folder { mode, .. } = *item {
                    let inner = hashes.remove(join(&folder.path, name).as_str());
                    *item = inner.map_or(Item::Skipped(Skip::Unreadable), |hash| Item::Folder { hash, mode });
                }
                if let Item::Skipped(reason @ (Skip::TooLarge | Skip::Unreadable)) = *item {
                    skipped.push((join(&folder.path, name), reason));
                }
            }
            let tree = tree.encode();
            hashes.insert(&folder.path, Hash::of(&tree));
            if self.known.remove(&folder.path).is_none_or(|known| known.tree != tree || known.stamps != stamps) {
                self.store(Some(tree.clone()))?;
                changed.push((&folder.path, KnownFolder { tree, stamps }));
            }
        }
        let project = self.project.name();
        self.project.database.write(|connection| {
            self.batch.lock().0.iter().try_for_each(|object| object.insert(connection))?;
            let mut replace = connection.prepare("INSERT OR REPLACE INTO scanned_folders VALUES (?, ?, ?, ?)")?;
            for (path, folder) in &changed {
                replace.execute((&project, path, &folder.tree, &folder.stamps))?;
            }
            let mut delete = connection.prepare("DELETE FROM scanned_folders WHERE project = ? AND path = ?")?;
            self.known.keys().try_for_each(|gone| delete.execute((&project, gone)).map(drop))
        })?;
        let unlisted = || ErrorKind::Io.because(format!("Cannot read {}.", self.project.root.display()));
        let tree = hashes.remove("").ok_or_else(unlisted)?;
        skipped.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(Capture { tree, on_disk: tree, files: self.progress.total.load(Ordering::Relaxed), skipped })
    }
}
