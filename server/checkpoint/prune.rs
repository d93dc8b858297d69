//! Keeps the store within its limit. The newest work and what runs are using always stay; of the rest the oldest goes first.

use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use macro_rules_attribute::apply;
use rusqlite::Connection;

use super::{
    Change, Database, FilesPlace, Hash, Held, Key, Restore, Update, Write,
    records::pack,
    review::{FileReview, State},
    tree::Item,
    update::text,
};
use crate::{
    error::{ErrorKind, Result},
    store::Lock,
    text::{counted, some_of},
};

/// What an object costs beyond its bytes: its row, its place in the index, and in the list of scanned files.
const OVERHEAD: u64 = 160;
/// For a capture or a restore that is under way.
const PATIENCE: Duration = Duration::from_secs(5);

#[apply(wire)]
pub struct Pruned {
    pub checkpoints: usize,
    /// The files whose pending changes went, and so can no longer be undone.
    pub unreviewed: Vec<String>,
    pub bytes_before: u64,
    pub bytes_after: u64,
}

impl Pruned {
    /// What the user must be told.
    pub fn warning(&self) -> Option<String> {
        let paths = Vec::from_iter(self.unreviewed.iter().map(String::as_str));
        (!paths.is_empty()).then(|| {
            format!(
                "Checkpoints reached pitree.checkpoints.maxDiskMegabytes, so the oldest unreviewed changes now count \
                 as kept, in {}: {}.",
                counted(paths.len(), "file", "files"),
                some_of(&paths)
            )
        })
    }
}

/// A row, and the objects that it needs.
struct Claim {
    id: i64,
    key: Option<Key>,
    tree: Option<Hash>,
    files: Vec<Hash>,
}

/// The objects that stay.
struct Kept<'a> {
    database: &'a Database,
    sizes: HashMap<Hash, u64>,
    hashes: HashSet<Hash>,
    /// Those of them whose contents stay too.
    trees: HashSet<Hash>,
    bytes: u64,
    budget: u64,
}

enum Room {
    Any,
    AllThatIsLeft,
    AThirdOfThat,
}

impl Kept<'_> {
    /// Keeps `trees` and `files`, unless all that is kept would then pass `limit`.
    fn add(&mut self, mut trees: Vec<Hash>, files: &[Hash], limit: u64) -> Result<bool> {
        let (mut added, mut walked) = (HashSet::default(), HashSet::default());
        while let Some(hash) = trees.pop() {
            if self.trees.contains(&hash) || !walked.insert(hash) {
                continue;
            }
            for (_, item) in self.database.tree(hash)?.0 {
                match item {
                    Item::Folder { hash, .. } => trees.push(hash),
                    Item::File { hash, .. } | Item::Link { hash } | Item::Rescue { hash, .. } => {
                        added.insert(hash);
                    }
                    Item::Skipped(_) => {}
                }
            }
        }
        added.extend(files.iter().chain(&walked));
        added.retain(|hash| !self.hashes.contains(hash));
        let more = added.iter().filter_map(|hash| self.sizes.get(hash)).sum::<u64>();
        let fits = more == 0 || self.bytes + more <= limit;
        if fits {
            self.hashes.extend(added);
            self.trees.extend(walked);
            self.bytes += more;
        }
        Ok(fits)
    }

    /// Keeps each of `claims` that `is_wanted` and fits into `room`, and leaves the others in the list.
    fn choose(&mut self, claims: &mut Vec<Claim>, room: Room, is_wanted: impl Fn(&Claim) -> bool) -> Result<()> {
        let limit = match room {
            Room::Any => u64::MAX,
            Room::AllThatIsLeft => self.budget,
            Room::AThirdOfThat => self.bytes + self.budget.saturating_sub(self.bytes) / 3,
        };
        for claim in std::mem::take(claims) {
            if !is_wanted(&claim) || !self.add(Vec::from_iter(claim.tree), &claim.files, limit)? {
                claims.push(claim);
            }
        }
        Ok(())
    }
}

fn of_changes(changes: &[Change]) -> Vec<Hash> {
    changes.iter().flat_map(|change| [change.before, change.after]).filter_map(|version| version.hash()).collect()
}

fn of_writes<'a>(writes: impl Iterator<Item = &'a Write>) -> Vec<Hash> {
    let states = writes.flat_map(|write| [write.from, write.to]);
    states.flat_map(|state| [state.on_disk.hash(), state.unsaved]).flatten().collect()
}

fn is_among(keys: &HashSet<Key>) -> impl Fn(&Claim) -> bool {
    |claim| claim.key.as_ref().is_some_and(|key| keys.contains(key))
}

impl Update {
    /// The next pruning forgets `entries`, unless `file` is back by then.
    pub fn release_session(&mut self, session: &str, file: &str, entries: &[Key]) -> Result<()> {
        self.add(
            "INSERT OR REPLACE INTO deleted_sessions VALUES (?, ?, ?)",
            [text(session), text(file), pack(&entries)?.into()],
        );
        Ok(())
    }

    fn forget_session(&mut self, session: &str, entries: Vec<Key>) {
        self.add("DELETE FROM places WHERE session = ?", [text(session)]);
        self.forget_restores(session, super::Stack::ToUndo);
        self.forget_restores(session, super::Stack::ToRedo);
        for Key { entry, time } in entries {
            self.add("DELETE FROM checkpoints WHERE entry = ? AND entry_time = ?", [text(&entry), time.into()]);
        }
    }
}

impl Database {
    /// A store that is over `limit` is brought well below it, so that the next run need not prune again.
    pub fn prune(&self, limit: u64, labelled: &HashSet<Key>) -> Result<Pruned> {
        let _alone = self.wait_to_be_alone()?;
        let bytes_before = self.size()?;
        let budget = if bytes_before > limit { limit / 4 * 3 } else { u64::MAX };
        self.forget_deleted_sessions()?;
        let sizes = self.rows::<([u8; 32], i64)>("SELECT hash, length(data) FROM objects", [])?;
        let sizes = sizes.into_iter().map(|(hash, size)| (Hash(hash), size as u64 + OVERHEAD)).collect();
        let mut kept =
            Kept { database: self, sizes, hashes: HashSet::default(), trees: HashSet::default(), bytes: 0, budget };
        let (mut checkpoints, mut restores) = (self.checkpoint_claims()?, self.restore_claims("finished")?);
        let (mut reviews, pending) = self.review_claims()?;

        let newest = self.keep_what_is_in_use(&mut kept)?;
        kept.choose(&mut checkpoints, Room::Any, is_among(&newest))?;
        kept.choose(&mut reviews, Room::Any, is_among(&newest))?;
        // These are small as a rule, and worth more than the checkpoints of their time. None may crowd out the rest.
        kept.choose(&mut restores, Room::AThirdOfThat, |_| true)?;
        kept.choose(&mut reviews, Room::AThirdOfThat, |_| true)?;
        kept.choose(&mut self.place_claims()?, Room::AThirdOfThat, |_| true)?;
        kept.choose(&mut checkpoints, Room::AllThatIsLeft, is_among(labelled))?;
        let mut pruned = checkpoints.into_iter();
        let mut first_pruned = None;
        while first_pruned.is_none()
            && let Some(claim) = pruned.next()
        {
            first_pruned = (!kept.add(Vec::from_iter(claim.tree), &claim.files, budget)?).then_some(claim);
        }
        let pruned: Vec<i64> = first_pruned.into_iter().chain(pruned).map(|claim| claim.id).collect();
        kept.choose(&mut reviews, Room::AllThatIsLeft, |_| true)?;
        kept.choose(&mut restores, Room::AllThatIsLeft, |_| true)?;

        let mut update = Update::default();
        pruned.iter().for_each(|&id| update.add("UPDATE checkpoints SET tree = NULL WHERE id = ?", [id.into()]));
        reviews.iter().for_each(|claim| update.add("DELETE FROM reviews WHERE id = ?", [claim.id.into()]));
        restores.iter().for_each(|claim| update.add(FORGET_RESTORE_AND_EARLIER, [claim.id.into()]));
        self.write(|connection| update.run(connection).and_then(|()| sweep(connection, &kept)))?;
        self.query(|connection| {
            // Each step of this statement frees one page.
            connection.prepare("PRAGMA incremental_vacuum")?.query_map([], |_| Ok(()))?.collect::<Result<(), _>>()?;
            connection.pragma_update(None, "wal_checkpoint", "TRUNCATE")
        })?;
        let mut unreviewed: Vec<String> = reviews.iter().filter_map(|claim| pending.get(&claim.id)).cloned().collect();
        unreviewed.sort();
        unreviewed.dedup();
        Ok(Pruned { checkpoints: pruned.len(), unreviewed, bytes_before, bytes_after: self.size()? })
    }

    /// It does not hold the door meanwhile, since whoever is inside may be waiting for an editor.
    fn wait_to_be_alone(&self) -> Result<Lock> {
        let started = Instant::now();
        while started.elapsed() < PATIENCE {
            match self.gate().close()? {
                Some(alone) => return Ok(alone),
                None => std::thread::sleep(Duration::from_millis(5)),
            }
        }
        Err(ErrorKind::Busy.because("Checkpoints cannot be pruned while one is being taken or restored. Try again."))
    }

    fn forget_deleted_sessions(&self) -> Result<()> {
        let (mut update, mut turns) = (Update::default(), HashSet::default());
        for (session, file, entries) in self.rows::<(String, String, Vec<u8>)>("SELECT * FROM deleted_sessions", [])? {
            if !std::path::Path::new(&file).exists() {
                let entries: Vec<Key> = self.unpack(&entries)?;
                turns.extend(entries.iter().cloned());
                update.forget_session(&session, entries);
            }
            update.add("DELETE FROM deleted_sessions WHERE session = ?", [session.into()]);
        }
        for (id, entry, time) in self.rows::<(i64, _, _)>("SELECT id, entry, entry_time FROM reviews", [])? {
            if turns.contains(&Key { entry, time }) {
                update.add("DELETE FROM reviews WHERE id = ?", [id.into()]);
            }
        }
        self.commit(update)
    }

    /// What a run or a rollback needs. Returns the entries of the newest work.
    fn keep_what_is_in_use(&self, kept: &mut Kept) -> Result<HashSet<Key>> {
        let mut newest = HashSet::default();
        for (packed,) in self.rows::<(Vec<u8>,)>("SELECT held FROM runs", [])? {
            let Held { trees, files, entries } = self.unpack(&packed)?;
            kept.add(trees, &files, u64::MAX)?;
            newest.extend(entries);
        }
        kept.choose(&mut self.restore_claims("NOT finished")?, Room::Any, |_| true)?;
        Ok(newest)
    }

    /// The newest first, as in the other lists of claims.
    fn checkpoint_claims(&self) -> Result<Vec<Claim>> {
        const SQL: &str =
            "SELECT id, entry, entry_time, tree, changes FROM checkpoints WHERE tree NOT NULL ORDER BY id DESC";
        let claim = |(id, entry, time, tree, changes): (_, Option<String>, _, _, _)| {
            let key = entry.zip(time).map(|(entry, time)| Key { entry, time });
            Ok(Claim {
                id,
                key,
                tree: Some(Hash(tree)),
                files: of_changes(&self.unpack_or_default::<Vec<_>>(changes)?),
            })
        };
        self.rows(SQL, [])?.into_iter().map(claim).collect()
    }

    fn restore_claims(&self, condition: &str) -> Result<Vec<Claim>> {
        let claim = |(id, packed): (_, Vec<u8>)| {
            let files = of_writes(self.unpack::<Restore>(&packed)?.plan.writes.values());
            Ok(Claim { id, key: None, tree: None, files })
        };
        let sql = format!("SELECT id, restore FROM restores WHERE {condition} ORDER BY id DESC");
        self.rows(&sql, [])?.into_iter().map(claim).collect()
    }

    /// What a later restore would merge with. Without it, that restore has a conflict.
    fn place_claims(&self) -> Result<Vec<Claim>> {
        let claim = |(id, packed): (_, Vec<u8>)| {
            Ok(Claim { id, key: None, tree: None, files: of_changes(&self.unpack::<FilesPlace>(&packed)?.exceptions) })
        };
        self.rows("SELECT rowid, place FROM places ORDER BY rowid DESC", [])?.into_iter().map(claim).collect()
    }

    /// With the file of each that is pending.
    fn review_claims(&self) -> Result<(Vec<Claim>, HashMap<i64, String>)> {
        let (mut claims, mut pending) = (Vec::new(), HashMap::default());
        for (id, project, packed) in
            self.rows::<(_, String, Vec<u8>)>("SELECT id, project, review FROM reviews ORDER BY id DESC", [])?
        {
            let FileReview { turn, change, parts, undos, .. } = self.unpack(&packed)?;
            if parts.iter().any(|part| part.state == State::Open) {
                pending.insert(id, std::path::Path::new(&project).join(&change.path).to_string_lossy().into());
            }
            let files = [of_changes(&[change]), of_writes(undos.values().flat_map(|writes| writes.values()))].concat();
            claims.push(Claim { id, key: Some(turn), tree: None, files });
        }
        Ok((claims, pending))
    }
}

/// Restores are undone in order, so those before a forgotten one cannot be reached.
const FORGET_RESTORE_AND_EARLIER: &str =
    "DELETE FROM restores WHERE finished AND id <= ?1 AND session = (SELECT session FROM restores WHERE id = ?1)";

fn sweep(connection: &Connection, kept: &Kept) -> rusqlite::Result<()> {
    // A pruned step still says which files it changed, as long as there is an older checkpoint to go back to. Its row
    // stays to say that it was pruned.
    connection.execute_batch(
        "DELETE FROM checkpoints WHERE tree IS NULL AND entry IS NULL;
         UPDATE checkpoints SET changes = NULL, incomplete = 1 WHERE tree IS NULL AND changes NOT NULL
             AND id < (SELECT coalesce(min(id), 1e18) FROM checkpoints WHERE tree NOT NULL)",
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
