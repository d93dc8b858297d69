//! Keeps the store within its limit: the oldest checkpoints go first, and those of labelled entries last.

use std::collections::HashSet;

use foldhash::HashMap;
use macro_rules_attribute::apply;
use rusqlite::Connection;

use super::{
    Change, Database, FilesPlace, Hash, Key, Restore,
    review::{FileReview, State},
    tree::Item,
};
use crate::error::{ErrorKind, Result};

/// What an object costs beyond its bytes: its row, its place in the index, and in the list of scanned files.
const OVERHEAD: u64 = 160;

#[apply(wire)]
pub struct Pruned {
    pub checkpoints: usize,
    pub bytes_before: u64,
    pub bytes_after: u64,
}

struct Row {
    id: i64,
    key: Option<Key>,
    tree: Hash,
    changes: Option<Vec<u8>>,
}

/// The objects that stay.
struct Kept<'a> {
    database: &'a Database,
    sizes: HashMap<Hash, u64>,
    hashes: HashSet<Hash>,
    /// Those of them whose contents stay too.
    trees: HashSet<Hash>,
    bytes: u64,
}

impl Kept<'_> {
    /// Keeps `tree` and `files`, unless all that is kept would then pass `limit`.
    fn add(&mut self, tree: Option<Hash>, files: impl Iterator<Item = Hash>, limit: u64) -> Result<bool> {
        let (mut added, mut walked) = (HashSet::new(), HashSet::new());
        let mut trees = Vec::from_iter(tree);
        while let Some(hash) = trees.pop() {
            if self.trees.contains(&hash) || !walked.insert(hash) {
                continue;
            }
            for (_, item) in self.database.tree(hash)?.0 {
                match item {
                    Item::Folder { hash, .. } => trees.push(hash),
                    Item::File { hash, .. } | Item::Link { hash } => drop(added.insert(hash)),
                    Item::Skipped(_) => {}
                }
            }
        }
        added.extend(files.chain(walked.iter().copied()));
        added.retain(|hash| !self.hashes.contains(hash));
        let bytes = self.bytes + added.iter().filter_map(|hash| self.sizes.get(hash)).sum::<u64>();
        if bytes <= limit {
            self.hashes.extend(added);
            self.trees.extend(walked);
            self.bytes = bytes;
        }
        Ok(bytes <= limit)
    }
}

fn hashes(changes: &[Change]) -> impl Iterator<Item = Hash> {
    changes.iter().flat_map(|change| [change.before, change.after]).filter_map(|version| version.hash())
}

impl Database {
    /// A store that is over `limit` is brought well below it, so that the next run need not prune again.
    pub fn prune(&self, limit: u64, labelled: &HashSet<Key>) -> Result<Pruned> {
        let busy = || ErrorKind::Busy.because("Checkpoints cannot be pruned while a session runs. Try again then.");
        let _alone = self.gate().close()?.ok_or_else(busy)?;
        let bytes_before = self.size()?;
        let budget = if bytes_before > limit { limit / 4 * 3 } else { u64::MAX };
        if bytes_before > limit {
            self.write(forget_older_restores)?;
        }
        let mut kept = Kept {
            database: self,
            sizes: self.object_sizes()?,
            hashes: HashSet::new(),
            trees: HashSet::new(),
            bytes: 0,
        };
        self.keep_restores(&mut kept)?;
        self.keep_reviews(&mut kept)?;

        let mut rows = self.rows_newest_first()?;
        let is_labelled = |row: &Row| row.key.as_ref().is_some_and(|key| labelled.contains(key));
        rows.sort_by_key(|row| !is_labelled(row));
        let mut pruned = Vec::new();
        for row in rows {
            let changes: Vec<Change> = row.changes.map(|it| self.unpack(&it)).transpose()?.unwrap_or_default();
            if !pruned.is_empty() || !kept.add(Some(row.tree), hashes(&changes), budget)? {
                pruned.push(row.id);
            }
        }
        self.write(|connection| sweep(connection, &pruned, &kept))?;
        self.query(|connection| {
            // Each step of this statement frees one page.
            connection.prepare("PRAGMA incremental_vacuum")?.query_map([], |_| Ok(()))?.collect::<Result<(), _>>()?;
            connection.pragma_update(None, "wal_checkpoint", "TRUNCATE")
        })?;
        Ok(Pruned { checkpoints: pruned.len(), bytes_before, bytes_after: self.size()? })
    }

    /// What a rollback or an undo would write, and what a later restore would merge with.
    fn keep_restores(&self, kept: &mut Kept) -> Result<()> {
        for packed in self.blobs("SELECT restore FROM restores")? {
            let restore: Restore = self.unpack(&packed)?;
            let states = restore.plan.writes.values().flat_map(|write| [write.from, write.to]);
            kept.add(None, states.flat_map(|state| [state.on_disk.hash(), state.unsaved]).flatten(), u64::MAX)?;
        }
        for packed in self.blobs("SELECT place FROM places")? {
            kept.add(None, hashes(&self.unpack::<FilesPlace>(&packed)?.exceptions), u64::MAX)?;
        }
        Ok(())
    }

    /// What an undo or a redo would write.
    fn keep_reviews(&self, kept: &mut Kept) -> Result<()> {
        for packed in self.blobs("SELECT review FROM reviews")? {
            let FileReview { change, parts, .. } = self.unpack(&packed)?;
            if parts.iter().any(|part| matches!(part.state, State::Open | State::Undone(_))) {
                kept.add(None, hashes(&[change]), u64::MAX)?;
            }
        }
        Ok(())
    }

    fn blobs(&self, sql: &str) -> Result<Vec<Vec<u8>>> {
        self.query(|connection| connection.prepare(sql)?.query_map([], |row| row.get(0))?.collect())
    }

    fn object_sizes(&self) -> Result<HashMap<Hash, u64>> {
        let size = |row: &rusqlite::Row| Ok((Hash(row.get(0)?), row.get::<_, i64>(1)? as u64 + OVERHEAD));
        self.query(|connection| {
            connection.prepare("SELECT hash, length(data) FROM objects")?.query_map([], size)?.collect()
        })
    }

    fn rows_newest_first(&self) -> Result<Vec<Row>> {
        const SQL: &str =
            "SELECT id, entry, entry_time, tree, changes FROM checkpoints WHERE tree NOT NULL ORDER BY id DESC";
        let row = |row: &rusqlite::Row| {
            let key = row.get::<_, Option<String>>(1)?.zip(row.get(2)?).map(|(entry, time)| Key { entry, time });
            Ok(Row { id: row.get(0)?, key, tree: Hash(row.get(3)?), changes: row.get(4)? })
        };
        self.query(|connection| connection.prepare(SQL)?.query_map([], row)?.collect())
    }
}

/// Each session's last one stays.
fn forget_older_restores(connection: &Connection) -> rusqlite::Result<()> {
    connection.execute_batch(
        "DELETE FROM restores WHERE finished AND id NOT IN (SELECT max(id) FROM restores WHERE finished GROUP BY session)",
    )
}

fn sweep(connection: &Connection, pruned: &[i64], kept: &Kept) -> rusqlite::Result<()> {
    // A pruned step still says which files it changed, as long as there is an older checkpoint to go back to.
    let mut prune = connection.prepare("UPDATE checkpoints SET tree = NULL WHERE id = ?")?;
    pruned.iter().try_for_each(|id| prune.execute([id]).map(drop))?;
    connection.execute_batch(
        "DELETE FROM checkpoints WHERE tree IS NULL AND (entry IS NULL
             OR id < (SELECT coalesce(min(id), 1e18) FROM checkpoints WHERE tree NOT NULL))",
    )?;
    let mut delete = connection.prepare("DELETE FROM objects WHERE hash = ?")?;
    let mut unused = kept.sizes.keys().filter(|hash| !kept.hashes.contains(hash));
    unused.try_for_each(|hash| delete.execute([hash.0]).map(drop))?;

    // The next capture must read again what is no longer stored.
    let folder = |row: &rusqlite::Row| Ok((row.get::<_, i64>(0)?, Hash::of(&row.get::<_, Vec<u8>>(1)?)));
    let folders: Vec<_> = connection
        .prepare("SELECT rowid, tree FROM scanned_folders")?
        .query_map([], folder)?
        .collect::<Result<_, _>>()?;
    let mut forget = connection.prepare("DELETE FROM scanned_folders WHERE rowid = ?")?;
    let mut gone = folders.iter().filter(|(_, tree)| !kept.trees.contains(tree));
    gone.try_for_each(|(row, _)| forget.execute([row]).map(drop))
}
