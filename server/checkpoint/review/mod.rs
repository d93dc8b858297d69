//! The changes of turns that the user has neither kept nor undone. They are stored for each turn and file, and found
//! again in the file as it is now.

mod committed;
mod file_review;
mod hunks;
mod pending;
mod replay;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    path::{MAIN_SEPARATOR, Path, PathBuf},
};

pub use committed::Commits;
pub use file_review::{Contents, FileReview, LoadedReview, Side, State};
pub use hunks::{Hunk, follow, lines, split};
pub use pending::{PartIndex, PendingFile, ShownHunk};
pub use replay::{Recorded, replay};
use rusqlite::Connection;

use super::{
    Change, Database, Key, Plan, Project, Update,
    records::pack,
    update::text,
    working_copy::{Folders, is_allowed},
};
use crate::{
    error::Result,
    store::{Lock, folder::real},
};

/// A project's reviews. Only one holds them at a time, across processes.
pub struct Reviews<'a> {
    pub project: &'a Project,
    _lock: Lock,
}

/// The reviews of each file, oldest first.
pub type ByFile<T> = BTreeMap<String, Vec<T>>;

/// For a client to draw.
pub fn shown_line(line: &[u8]) -> String {
    crate::text::printable(String::from_utf8_lossy(line).trim_end_matches('\n'))
}

/// What a step did to one file.
pub struct StepChange {
    pub change: Change,
    /// Those that were above it before.
    pub folders: Folders,
    pub is_shared: bool,
    /// If the step has made commits, the one that they follow.
    pub commit_before: Option<Option<String>>,
}

impl Database {
    /// The turns that have reviews, each with its project's root.
    pub fn turns_under_review(&self) -> Result<Vec<(PathBuf, Key)>> {
        let rows = self.rows::<(String, _, _)>("SELECT DISTINCT project, entry, entry_time FROM reviews", [])?;
        Ok(rows.into_iter().map(|(project, entry, time)| (project.into(), Key { entry, time })).collect())
    }
}

impl Project {
    pub fn reviews(&self) -> Result<Reviews<'_>> {
        Ok(Reviews { project: self, _lock: Lock::acquire(&self.lock_path("reviews"))? })
    }

    /// How reviews name `file`, which has no symlinks.
    pub fn review_path(&self, file: &Path) -> Option<String> {
        if file.starts_with(&self.root) {
            self.relative(file)
        } else {
            Some(file.to_str()?.replace(MAIN_SEPARATOR, "/"))
        }
    }

    /// Makes the reviews of these turns this project's, where the folder that they were made in has become this one.
    pub fn follow_move(&self, is_wanted: impl Fn(&Key) -> bool) -> Result<()> {
        const SQL: &str = "SELECT id, entry, entry_time FROM reviews WHERE project = ?";
        let (database, here) = (&self.database, self.name());
        let mut update = Update::default();
        for (folder,) in
            database.rows::<(String,)>("SELECT DISTINCT project FROM reviews WHERE project != ?", [&here])?
        {
            if Path::new(&folder).exists() && real(Path::new(&folder)) != self.root {
                continue;
            }
            for (id, entry, time) in database.rows::<(i64, _, _)>(SQL, [&folder])? {
                if is_wanted(&Key { entry, time }) {
                    update.add("UPDATE OR IGNORE reviews SET project = ? WHERE id = ?", [text(&here), id.into()]);
                }
            }
        }
        database.commit(update)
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
            let mut review: FileReview = self.project.database.unpack(&packed)?;
            // Format 1 has the files of other version control systems.
            if !is_allowed(&review.change.path) {
                continue;
            }
            if review.change.path.starts_with('/') {
                // Format 1 has these without their first slash.
                let whole = |(folder, mode): (String, u32)| (format!("/{}", folder.trim_start_matches('/')), mode);
                review.folders = review.folders.into_iter().map(whole).collect();
            }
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
    pub fn save<'r>(&self, update: &mut Update, reviews: impl IntoIterator<Item = &'r FileReview>) -> Result<()> {
        const SAVE: &str =
            "INSERT INTO reviews VALUES (NULL, ?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET review = ?5";
        const FORGET: &str = "DELETE FROM reviews WHERE project = ? AND path = ? AND entry = ? AND entry_time = ?";
        for review @ FileReview { turn, change, parts, .. } in reviews {
            let [project, path, entry] = [&self.project.name(), &change.path, &turn.entry].map(|it| text(it));
            match parts.iter().all(|part| part.state == State::Kept) {
                true => update.add(FORGET, [project, path, entry, turn.time.into()]),
                false => update.add(SAVE, [project, path, entry, turn.time.into(), pack(review)?.into()]),
            }
        }
        Ok(())
    }

    /// Adds what a step of `turn` changed, in order. What the user did to a file since the turn's last step is not the
    /// turn's.
    pub fn add_step(&self, update: &mut Update, turn: &Key, changes: Vec<StepChange>) -> Result<()> {
        let mut earlier = self.stored(None, |key| key == turn)?;
        let (mut commits, mut added) = (Commits::new(self.project), BTreeMap::new());
        for StepChange { change, mut folders, mut is_shared, commit_before } in changes {
            let [before, after] = [change.before, change.after].map(|version| self.project.database.contents(version));
            let Some((mut before, after)) = before?.zip(after?) else { continue };
            let (last, stored) = (added.remove(&change.path), || earlier.remove(&change.path).unwrap_or_default());
            let mut earlier = self.load(last.map_or_else(stored, |last| vec![last]))?;
            let in_head = commits.file_in(Some("HEAD"), &change.path);
            if let Some(in_head) =
                in_head.as_ref().filter(|head| earlier.iter().any(|it| it.review.committed != head.hash()))
            {
                for (at, part) in in_head.parts_of(&earlier) {
                    let part = &mut earlier[at].review.parts[part];
                    part.state = if part.was_in_head { part.state } else { State::Kept };
                }
            }
            if let Some(earlier) = earlier.pop() {
                earlier.switch(&mut before, &earlier.parts_that(|_, state| state != State::Kept), Side::Before);
                self.project.database.store(&before)?;
                (folders, is_shared) = (earlier.review.folders, is_shared || earlier.review.is_shared);
            }
            let mut loaded = [LoadedReview::new(turn.clone(), change.path.clone(), before, after)];
            let base = commit_before.map_or(in_head, |commit| commits.file_in(commit.as_deref(), &change.path));
            // A conflict's resolution is settled once git has it, even if it only chose the side that git had.
            let is_resolution = self.project.database.has_markers(change.before)?;
            let base = base.filter(|_| !is_resolution);
            for (_, part) in base.iter().flat_map(|base| base.parts_of(&loaded)).collect::<Vec<_>>() {
                loaded[0].review.parts[part].was_in_head = true;
            }
            let [LoadedReview { review, .. }] = loaded;
            added.insert(
                change.path,
                FileReview { folders, is_shared, committed: base.and_then(|it| it.hash()), ..review },
            );
        }
        self.save(update, added.values())
    }

    /// For a restore: whatever cannot be found in the files that `plan` writes goes with it, and whatever can be found
    /// again comes back.
    pub fn follow_plan(&self, update: &mut Update, plan: &Plan) -> Result<()> {
        for (path, stored) in self.stored(None, |_| true)? {
            let written = plan.writes.get(&path).map(|write| self.project.database.contents(write.to.seen()));
            let Some(mut file) = written.transpose()?.flatten() else { continue };
            for mut loaded in self.load(stored)?.into_iter().rev() {
                let open = loaded.parts_that(|_, state| matches!(state, State::Open | State::TakenAway));
                let still_there = loaded.switch(&mut file, &open, Side::Before).done;
                for part in open {
                    loaded.review.parts[part].state =
                        if still_there.contains(&part) { State::Open } else { State::TakenAway };
                }
                self.save(update, [&loaded.review])?;
            }
        }
        Ok(())
    }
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
