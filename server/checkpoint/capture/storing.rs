//! Stores what a scan has found. Only files whose stamp has changed are read.

use std::sync::atomic::{AtomicU64, Ordering};

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use rayon::prelude::*;

use super::{
    KnownFolder, KnownFolders, Seen,
    scan::{Found, FoundFile, ScannedFolder},
};
use crate::{
    checkpoint::{
        Hash, Progress, Project,
        database::Object,
        tree::{Item, Skip, Tree, join},
        working_copy::{read_file, read_link},
    },
    error::{ErrorKind, Result},
};

/// How much is gathered before it is written. Other processes wait for each such write.
const BATCH_BYTES: usize = 2 << 20;
/// What is kept of ignored files, for one and for all. Each counts as at least a block, which limits their number.
const RESCUE_FILE_BYTES: u64 = 1_000_000;
const RESCUE_BYTES: u64 = 10_000_000;
const BLOCK_BYTES: u64 = 4_000;

/// A folder whose files are stored, and whose folders are not yet.
struct ReadFolder {
    tree: Tree,
    stamps: Vec<u8>,
}

pub struct Storing<'a> {
    project: &'a Project,
    progress: &'a Progress,
    known: &'a KnownFolders,
    batch: Mutex<(Vec<Object>, usize)>,
    stored_bytes: AtomicU64,
}

/// Leaves only those ignored files in `folders` that fit into the budget beside `used` bytes, the smallest first.
pub fn choose_for_rescue(folders: &mut [ScannedFolder], mut used: u64) {
    let found = folders.iter_mut().flat_map(|folder| folder.entries.iter_mut().flatten()).map(|(_, found)| found);
    let with_length = |found: &'_ mut Found| if let Found::IgnoredFile(file) = *found { Some(file.len) } else { None };
    let mut ignored: Vec<_> = found.filter_map(|found| Some((with_length(found)?, found))).collect();
    ignored.sort_by_key(|(len, _)| *len);
    for (len, found) in ignored {
        used += len.max(BLOCK_BYTES);
        if len > RESCUE_FILE_BYTES || used > RESCUE_BYTES {
            *found = Found::Skipped(Skip::Ignored);
        }
    }
}

fn seen_in(folder: &ScannedFolder, tree: &Tree) -> Seen {
    let mut seen = Seen { ignores: Some(folder.ignores.clone()), ..Seen::default() };
    for ((name, found), (_, item)) in folder.entries.iter().flatten().zip(&tree.0) {
        seen.is_top |= name == ".git";
        seen.files += usize::from(matches!(item, Item::File { .. } | Item::Link { .. }));
        seen.identities.push(if let Found::File(file) = found { file.identity } else { 0 });
        match (found, *item) {
            (_, Item::Skipped(reason @ (Skip::TooLarge | Skip::Unreadable))) => {
                seen.skipped.push((join(&folder.path, name), reason));
            }
            (Found::File(file), _) => seen.has_hard_links |= file.has_other_names,
            (Found::IgnoredFile(file), _) => seen.rescue_bytes += file.len.max(BLOCK_BYTES),
            (Found::IgnoredFolder, _) => seen.ignored_folders.push(join(&folder.path, name)),
            _ => {}
        }
    }
    seen
}

impl<'a> Storing<'a> {
    pub fn new(project: &'a Project, progress: &'a Progress, known: &'a KnownFolders) -> Self {
        Self { project, progress, known, batch: Mutex::default(), stored_bytes: 0.into() }
    }

    /// Stores `folders`, and remembers them for the next process in place of those that are `gone`.
    pub fn store(self, folders: &[ScannedFolder], gone: &[String]) -> Result<KnownFolders> {
        let read: Vec<_> = folders.par_iter().map(|folder| self.read(folder)).collect::<Result<_>>()?;
        let (mut stored, mut changed) = (HashMap::<String, KnownFolder>::default(), Vec::new());
        let unlisted: HashSet<&String> = folders.iter().filter(|it| it.entries.is_none()).map(|it| &it.path).collect();
        for (folder, read) in folders.iter().zip(read).rev() {
            let Some(ReadFolder { mut tree, stamps }) = read else { continue };
            for (name, item) in &mut tree.0 {
                if let Item::Folder { mode, .. } = *item {
                    let path = join(&folder.path, name);
                    let inner = stored.get(&path).or(self.known.get(&path)).filter(|_| !unlisted.contains(&path));
                    *item = inner.map_or(Item::Skipped(Skip::Unreadable), |it| Item::Folder { hash: it.hash, mode });
                }
            }
            let (seen, tree) = (seen_in(folder, &tree), tree.encode());
            if self.known.get(&folder.path).is_none_or(|known| known.tree != tree || known.stamps != stamps) {
                self.add(Some(tree.clone()))?;
                changed.push(&folder.path);
            }
            stored.insert(folder.path.clone(), KnownFolder { hash: Hash::of(&tree), tree, stamps, seen });
        }
        if changed.is_empty() && gone.is_empty() {
            return Ok(stored);
        }
        let project = self.project.name();
        self.project.database.write(|connection| {
            self.batch.lock().0.iter().try_for_each(|object| object.insert(connection))?;
            let mut replace = connection.prepare("INSERT OR REPLACE INTO scanned_folders VALUES (?, ?, ?, ?)")?;
            for path in changed {
                replace.execute((&project, path, &stored[path].tree, &stored[path].stamps))?;
            }
            let mut delete = connection.prepare("DELETE FROM scanned_folders WHERE project = ? AND path = ?")?;
            gone.iter().try_for_each(|path| delete.execute((&project, path)).map(drop))
        })?;
        Ok(stored)
    }

    fn read(&self, folder: &ScannedFolder) -> Result<Option<ReadFolder>> {
        let Some(entries) = &folder.entries else { return Ok(None) };
        let known = self.known.get(&folder.path);
        let known_tree = known.and_then(|known| Tree::decode(&known.tree)).unwrap_or_default();
        let known_stamps = known.map_or(&[][..], |known| known.stamps.as_chunks::<8>().0);
        let unchanged = |name: &str, stamp: u64| {
            let place = known_tree.place_of(name)?;
            let (Item::File { hash, .. } | Item::Rescue { hash, .. }) = known_tree.0[place].1 else { return None };
            (stamp != 0 && known_stamps.get(place) == Some(&stamp.to_le_bytes())).then_some(hash)
        };
        let item = |(name, found): &(CompactString, Found)| {
            let path = || self.project.root.join(&folder.path).join(name);
            let hash_of = |file: FoundFile| match unchanged(name, file.stamp) {
                Some(hash) => Ok(Some(hash)),
                None => self.add(read_file(&path(), self.project.limits.file_bytes)),
            };
            let (stored, stamp) = match *found {
                Found::File(file @ FoundFile { mode, stamp, .. }) => {
                    self.progress.step()?;
                    (hash_of(file)?.map(|hash| Item::File { hash, mode }), stamp)
                }
                Found::IgnoredFile(file @ FoundFile { mode, stamp, .. }) => {
                    let kept = hash_of(file)?.map(|hash| Item::Rescue { hash, mode });
                    (kept.or(Some(Item::Skipped(Skip::Ignored))), stamp)
                }
                Found::Link => (self.add(read_link(&path()))?.map(|hash| Item::Link { hash }), 0),
                Found::Folder { mode } => (Some(Item::Folder { hash: Hash([0; 32]), mode }), 0),
                Found::IgnoredFolder => (Some(Item::Skipped(Skip::Ignored)), 0),
                Found::Skipped(reason) => (Some(Item::Skipped(reason)), 0),
            };
            Ok(((name.clone(), stored.unwrap_or(Item::Skipped(Skip::Unreadable))), stamp.to_le_bytes()))
        };
        let (items, stamps): (_, Vec<_>) = entries.par_iter().with_min_len(32).map(item).collect::<Result<_>>()?;
        Ok(Some(ReadFolder { tree: Tree(items), stamps: stamps.into_flattened() }))
    }

    fn add(&self, bytes: Option<Vec<u8>>) -> Result<Option<Hash>> {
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
}
