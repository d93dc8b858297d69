//! The changes of turns that the user has neither kept nor undone. They are stored for each turn and file, and found
//! again in the file as it is now.

mod committed;
mod file_review;
mod hunks;
mod pending;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

pub use file_review::{Contents, FileReview, LoadedReview, Side, State};
pub use hunks::lines;
pub use pending::{PartIndex, PendingFile, ShownHunk};
use rusqlite::Connection;

use super::{
    Buffers, Change, Hash, Key, Project, Version, lock_path,
    patch::Content,
    plan::Write,
    records::pack,
    working_copy::{FileState, Folders, folders_above},
};
use crate::{
    error::{ErrorKind, Result},
    store::Lock,
};

/// A project's reviews. Only one holds them at a time, across processes.
pub struct Reviews<'a> {
    project: &'a Project,
    _lock: Lock,
}

/// The reviews of each file, oldest first.
pub type ByFile<T> = BTreeMap<String, Vec<T>>;

/// For a client to draw.
pub fn shown_line(line: &[u8]) -> String {
    crate::text::printable(String::from_utf8_lossy(line).trim_end_matches('\n'))
}

impl Contents {
    fn for_diff(&self) -> Option<Content> {
        self.version.hash().map(|_| Content::plain(self.bytes.clone()))
    }
}

impl Project {
    pub fn reviews(&self) -> Result<Reviews<'_>> {
        Ok(Reviews { project: self, _lock: Lock::acquire(&lock_path(&self.database.folder, &self.root, "reviews"))? })
    }

    /// Keeps tools from beginning, so that none is taken to have made what an undo writes.
    pub fn keep_tools_out(&self) -> Result<Lock> {
        let busy = || ErrorKind::Busy.because("A tool is at work in this folder. Wait for it, or stop it.");
        self.gate("steps").close()?.ok_or_else(busy)
    }

    /// How reviews name `file`, which has no symlinks.
    pub fn review_path(&self, file: &Path) -> Option<String> {
        if file.starts_with(&self.root) { self.relative(file) } else { file.to_str().map(str::to_owned) }
    }

    /// The folder that `path` is read and written in, and its name there. For an absolute one that is the top.
    pub fn holder_of(&self, path: &str) -> (Self, String) {
        let Some(top) = Path::new(path).ancestors().last().filter(|top| top.has_root()) else {
            return (self.clone(), path.to_owned());
        };
        let holder = Self { root: top.to_owned(), ..self.clone() };
        let name = holder.relative(Path::new(path)).unwrap_or_default();
        (holder, name)
    }

    /// The folders above `path` that are there now.
    pub fn folders_of(&self, path: &str) -> Folders {
        let (holder, name) = self.holder_of(path);
        folders_above(&name).filter_map(|folder| Some((folder.to_owned(), holder.folder_mode(folder)?))).collect()
    }

    /// The file as the user sees it. Nothing is stored.
    pub fn look_at(&self, path: &str, buffers: &dyn Buffers) -> Result<(FileState, Contents)> {
        let (holder, name) = self.holder_of(path);
        let mut bytes = Vec::new();
        let state = holder.read_state(&name, buffers, |read| {
            let hash = Hash::of(&read);
            bytes = read;
            Ok(hash)
        })?;
        Ok((state, Contents { version: state.seen(), bytes }))
    }

    /// Gives the file, which was `seen`, other contents. One with unsaved text changes only in its buffer.
    pub fn put_back(
        &self,
        path: &str,
        seen: FileState,
        new: &Contents,
        folders: &Folders,
        buffers: &dyn Buffers,
    ) -> Result<FileState> {
        let (holder, name) = self.holder_of(path);
        let stays_unsaved = seen.unsaved.is_some() && new.version != seen.on_disk && new.is_text();
        let hash = new.version.hash().map(|_| self.database.put(&new.bytes)).transpose()?;
        let to = match stays_unsaved && str::from_utf8(&new.bytes).is_ok() {
            true => FileState { unsaved: hash, ..seen },
            false => FileState::saved(new.version),
        };
        if holder.state_of(&name, buffers)? != seen {
            return Err(ErrorKind::Busy.because(format!("{path} is being changed.")));
        }
        holder.carry_out(&name, Write { from: seen, to }, folders, buffers)?;
        if to.on_disk == Version::Absent {
            holder.tidy_around(&name, folders);
        }
        Ok(to)
    }

    fn committed<'p>(&self, paths: impl Iterator<Item = &'p String>) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let files: Vec<PathBuf> = paths.map(|path| self.root.join(path)).collect();
        self.git.as_ref().map(|git| committed::committed(git, &files)).unwrap_or_default()
    }
}

impl Reviews<'_> {
    /// Those of the turns that pass `is_wanted`, for one file or all.
    pub fn stored(&self, only: Option<&str>, is_wanted: impl Fn(&Key) -> bool) -> Result<ByFile<FileReview>> {
        let sql = format!(
            "SELECT entry, entry_time, review FROM reviews WHERE project = ?1 AND {} ORDER BY id",
            if only.is_some() { "path = ?2" } else { "?2 IS NULL" }
        );
        let row = |row: &rusqlite::Row| {
            is_wanted(&Key { entry: row.get(0)?, time: row.get(1)? }).then(|| row.get::<_, Vec<u8>>(2)).transpose()
        };
        let select = |connection: &Connection| {
            let mut statement = connection.prepare_cached(&sql)?;
            statement.query_map((self.project.name(), only), row)?.filter_map(Result::transpose).collect()
        };
        let rows: Vec<Vec<u8>> = self.project.database.query(select)?;
        let mut by_file = ByFile::new();
        for packed in rows {
            let review: FileReview = self.project.database.unpack(&packed)?;
            by_file.entry(review.change.path.clone()).or_default().push(review);
        }
        Ok(by_file)
    }

    /// Without those whose texts were pruned.
    pub fn load(&self, reviews: Vec<FileReview>) -> Result<Vec<LoadedReview>> {
        let mut loaded = Vec::new();
        for review in reviews {
            let [before, after] =
                [review.change.before, review.change.after].map(|it| self.project.database.contents(it));
            loaded.extend(before?.zip(after?).map(|(before, after)| LoadedReview { review, before, after }));
        }
        Ok(loaded)
    }

    /// One that has nothing left to decide is forgotten.
    pub fn save<'r>(&self, reviews: impl IntoIterator<Item = &'r FileReview>) -> Result<()> {
        const SAVE: &str =
            "INSERT INTO reviews VALUES (NULL, ?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET review = ?5";
        const FORGET: &str = "DELETE FROM reviews WHERE project = ? AND path = ? AND entry = ? AND entry_time = ?";
        let rows: Vec<_> = reviews.into_iter().map(|it| Ok((it, pack(it)?))).collect::<Result<_>>()?;
        if rows.is_empty() {
            return Ok(());
        }
        let project = self.project.name();
        self.project.database.write(|connection| {
            for (FileReview { turn, change, parts, .. }, packed) in rows {
                match parts.iter().all(|part| part.state == State::Kept) {
                    true => {
                        connection.prepare_cached(FORGET)?.execute((&project, &change.path, &turn.entry, turn.time))
                    }
                    false => connection.prepare_cached(SAVE)?.execute((
                        &project,
                        &change.path,
                        &turn.entry,
                        turn.time,
                        packed,
                    )),
                }?;
            }
            Ok(())
        })
    }

    /// Adds what a step of `turn` changed, in order, with the folders that were above each file. What the user did to a file
    /// since the turn's last step is not the turn's.
    pub fn add_step(&self, turn: &Key, changes: Vec<(Change, Folders)>) -> Result<()> {
        let mut earlier = self.stored(None, |key| key == turn)?;
        let committed = self.project.committed(changes.iter().map(|(change, _)| &change.path));
        let mut added = BTreeMap::new();
        for (change, mut folders) in changes {
            let [before, after] = [change.before, change.after].map(|version| self.project.database.contents(version));
            let Some((mut before, after)) = before?.zip(after?) else { continue };
            let (last, stored) = (added.remove(&change.path), || earlier.remove(&change.path).unwrap_or_default());
            if let Some(earlier) = self.load(last.map_or_else(stored, |last| vec![last]))?.pop() {
                earlier.switch(&mut before, &earlier.parts_that(|_, state| state != State::Kept), Side::Before);
                before.version.hash().map(|_| self.project.database.put(&before.bytes)).transpose()?;
                folders = earlier.review.folders;
            }
            let in_head = committed.get(&self.project.root.join(&change.path)).and_then(Option::as_deref);
            added.insert(
                change.path.clone(),
                FileReview {
                    turn: turn.clone(),
                    parts: if before == after { Vec::new() } else { file_review::parts_between(&before, &after) },
                    change: Change { before: before.version, ..change },
                    folders,
                    committed: in_head.map(Hash::of),
                },
            );
        }
        self.save(added.values())
    }

    /// After a restore has written `paths`: whatever cannot be found in them any more went with it, and
    /// whatever can be found again came back.
    pub fn note_restored<'p>(&self, paths: impl Iterator<Item = &'p String>, buffers: &dyn Buffers) -> Result<()> {
        let mut changed = Vec::new();
        for path in paths {
            let mut reviews = self.load(self.stored(Some(path), |_| true)?.into_values().flatten().collect())?;
            let (_, mut file) = self.project.look_at(path, buffers)?;
            for loaded in reviews.iter_mut().rev() {
                let open = loaded.parts_that(|_, state| matches!(state, State::Open | State::TakenAway));
                let still_there = loaded.switch(&mut file, &open, Side::Before).done;
                for part in open {
                    loaded.review.parts[part].state =
                        if still_there.contains(&part) { State::Open } else { State::TakenAway };
                }
            }
            changed.extend(reviews.into_iter().map(|loaded| loaded.review));
        }
        self.save(&changed)
    }

    /// The files whose `HEAD` is no longer what one of their turns found, as they are there.
    pub fn newly_committed(&self, files: &ByFile<FileReview>) -> BTreeMap<String, Option<Vec<u8>>> {
        let mut committed = self.project.committed(files.keys());
        let newly = |(path, reviews): (&String, &Vec<FileReview>)| {
            let bytes = committed.remove(&self.project.root.join(path))?;
            let hash = bytes.as_deref().map(Hash::of);
            reviews.iter().any(|review| review.committed != hash).then(|| (path.clone(), bytes))
        };
        files.iter().filter_map(newly).collect()
    }
}

/// The parts of `pending` that a commit since their turn holds. `in_head` is the file there.
pub fn committed_parts(reviews: &[LoadedReview], pending: &PendingFile, in_head: Option<Vec<u8>>) -> Vec<PartIndex> {
    let hash = in_head.as_deref().map(Hash::of);
    let mut parts = pending.parts.clone();
    parts.retain(|&(review, _)| reviews[review].review.committed != hash);
    if hash == pending.present.version.hash() {
        return parts;
    }
    let mut file = in_head.map_or(Contents { version: Version::Absent, bytes: Vec::new() }, |it| Contents::text(it, 0));
    let mut found = foldhash::HashSet::default();
    for (at, loaded) in reviews.iter().enumerate().rev() {
        let done = loaded.switch(&mut file, &loaded.parts_that(|_, state| state != State::Kept), Side::Before).done;
        found.extend(done.into_iter().map(|part| (at, part)));
    }
    parts.retain(|part| found.contains(part));
    parts
}

/// Keeps `parts`. An older turn that made the same change does not become pending in their place.
pub fn keep(reviews: &mut [LoadedReview], pending: PendingFile, parts: &[PartIndex]) -> PendingFile {
    let were_pending: foldhash::HashSet<PartIndex> = pending.parts.into_iter().collect();
    let mut to_keep = parts.to_vec();
    loop {
        for (review, part) in to_keep {
            reviews[review].review.parts[part].state = State::Kept;
        }
        let now = PendingFile::new(reviews, pending.present.clone());
        to_keep = now.parts.iter().copied().filter(|part| !were_pending.contains(part)).collect();
        if to_keep.is_empty() {
            return now;
        }
    }
}
