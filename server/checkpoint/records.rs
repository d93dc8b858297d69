//! The store's rows: which entry has which checkpoint, where each session's files are, and its restores.

use rusqlite::{Connection, OptionalExtension, Row};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Arrival, Change, Database, Hash, Heads, Plan, Project, Update, database::compress, update::text};
use crate::error::{Error, Result};

/// An entry's id and time, which forks and clones keep.
#[derive(Debug, Default, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key {
    pub entry: String,
    pub time: i64,
}

#[derive(Clone)]
pub struct Checkpoint {
    /// The folder that it was taken in.
    pub project: String,
    /// `None` once it is pruned, or if `notes` say why there is none.
    pub tree: Option<Hash>,
    /// For a prompt, how the files differed from those of its parent because of other turns. For any other entry, what
    /// its step changed.
    pub changes: Vec<Change>,
    /// The step may have changed more: the list was pruned, or format 1 dropped what overlapped.
    pub is_incomplete: bool,
    pub notes: Notes,
}

/// What is known beyond the changes.
#[derive(Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Notes {
    /// The changed paths that someone else may have changed, as well or instead.
    pub shared: Vec<String>,
    /// The ignored files that a command deleted or overwrote.
    pub ignored: Vec<Change>,
    pub arrivals: Vec<Arrival>,
    /// The ignored files and folders that a command deleted, and that are not kept for rescue.
    pub vanished: Vec<String>,
    /// The step's results were not there yet when its run died, so this entry stands for them.
    pub is_cut_short: bool,
    /// Why a prompt got no checkpoint.
    pub failure: Option<String>,
    /// Where git was when the checkpoint was taken.
    pub heads: Heads,
    /// What the step did to HEAD, in a few words each, and the commits that it made.
    pub git_actions: Vec<String>,
    pub commits: Vec<String>,
}

impl Notes {
    /// Those of a later step.
    pub fn add(&mut self, later: Self) {
        self.shared.extend(later.shared);
        self.ignored.extend(later.ignored);
        self.arrivals.extend(later.arrivals);
        self.vanished.extend(later.vanished);
        self.git_actions.extend(later.git_actions);
        self.commits.extend(later.commits);
    }
}

impl Checkpoint {
    pub fn of(project: &Project, tree: Option<Hash>) -> Self {
        let project = project.original().to_string_lossy().into();
        Self { project, tree, changes: Vec::new(), is_incomplete: false, notes: Notes::default() }
    }
}

/// Where a session's files are.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FilesPlace {
    pub entry: Option<Key>,
    /// How they differ from that entry's other than by hand, oldest first: a file taken from elsewhere, or kept.
    pub exceptions: Vec<Change>,
    /// How many entries the session had. What later ones changed is not accounted for.
    pub entries: usize,
    /// For finding its labels when pruning.
    pub session_file: Option<String>,
}

/// One change to the project's files, with all that is needed to take it back.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Restore {
    pub plan: Plan,
    pub place_before: FilesPlace,
    pub place_after: FilesPlace,
    /// In milliseconds. Format 1 has none.
    #[serde(default)]
    pub time: i64,
}

/// A session's restores lie on two stacks.
#[derive(Clone, Copy)]
pub enum Stack {
    /// An undo reverses the top one.
    ToUndo,
    /// What undos have written. A redo reverses the top one.
    ToRedo,
}

impl Stack {
    /// What its rows have for a session.
    pub(super) fn key(self, session: &str) -> String {
        match self {
            Self::ToUndo => session.to_owned(),
            Self::ToRedo => format!("{session} redo"),
        }
    }
}

pub(super) fn pack(value: &impl Serialize) -> Result<Vec<u8>> {
    compress(&serde_json::to_vec(value).map_err(|_| Error::bug())?)
}

impl Update {
    /// It does not replace one that is there. An extra checkpoint has no key.
    pub fn add_checkpoint(&mut self, key: Option<&Key>, checkpoint: &Checkpoint) -> Result<()> {
        self.write_checkpoint("INSERT OR IGNORE INTO checkpoints VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", key, checkpoint)
    }

    pub fn replace_checkpoint(&mut self, key: &Key, checkpoint: &Checkpoint) -> Result<()> {
        const SQL: &str = "INSERT OR REPLACE INTO checkpoints VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)";
        self.write_checkpoint(SQL, Some(key), checkpoint)
    }

    fn write_checkpoint(&mut self, sql: &'static str, key: Option<&Key>, checkpoint: &Checkpoint) -> Result<()> {
        let Checkpoint { project, tree, changes, is_incomplete, notes } = checkpoint;
        let (entry, time) = key.cloned().map(|key| (key.entry, key.time)).unzip();
        let tree = tree.map(|hash| hash.0.to_vec());
        let changes = (!changes.is_empty()).then(|| pack(changes)).transpose()?;
        let notes = (*notes != Notes::default()).then(|| pack(notes)).transpose()?;
        self.add(
            sql,
            [
                entry.into(),
                time.into(),
                text(project),
                tree.into(),
                changes.into(),
                (*is_incomplete).into(),
                notes.into(),
            ],
        );
        Ok(())
    }

    pub fn set_place(&mut self, session: &str, place: &FilesPlace) -> Result<()> {
        let values = [text(session), place.session_file.clone().into(), pack(place)?.into()];
        self.add("INSERT OR REPLACE INTO places VALUES (?, ?, ?)", values);
        Ok(())
    }

    pub fn add_restore(&mut self, session: &str, stack: Stack, project: &Project, restore: &Restore) -> Result<()> {
        let values = [stack.key(session).into(), project.name().into(), pack(restore)?.into()];
        self.add("INSERT INTO restores VALUES (NULL, ?, 1, ?, ?)", values);
        Ok(())
    }

    pub fn forget_last_restore(&mut self, session: &str, stack: Stack) {
        const SQL: &str =
            "DELETE FROM restores WHERE id = (SELECT max(id) FROM restores WHERE session = ? AND finished)";
        self.add(SQL, [stack.key(session).into()]);
    }

    pub fn forget_restores(&mut self, session: &str, stack: Stack) {
        self.add("DELETE FROM restores WHERE session = ? AND finished", [stack.key(session).into()]);
    }

    pub(super) fn begin_writing(&mut self, session: &str, project: &Project, restore: &Restore) -> Result<()> {
        let values = [text(session), project.name().into(), pack(restore)?.into()];
        self.add("INSERT INTO restores VALUES (NULL, ?, 0, ?, ?)", values);
        Ok(())
    }

    pub(super) fn end_writing(&mut self, project: &Project) {
        self.add("DELETE FROM restores WHERE project = ? AND NOT finished", [project.name().into()]);
    }

    /// A step has made `path` one more name of the file `identity`.
    pub fn add_made_link(&mut self, project: &Project, path: &str, identity: u64) {
        let values = [project.name().into(), text(path), identity.cast_signed().into()];
        self.add("INSERT OR REPLACE INTO made_links VALUES (?, ?, ?)", values);
    }
}

impl Database {
    pub(super) fn unpack<T: DeserializeOwned>(&self, packed: &[u8]) -> Result<T> {
        let json = zstd::decode_all(packed).ok();
        json.and_then(|json| serde_json::from_slice(&json).ok()).ok_or_else(|| self.damaged("a record cannot be read"))
    }

    pub(super) fn unpack_or_default<T: DeserializeOwned + Default>(&self, packed: Option<Vec<u8>>) -> Result<T> {
        packed.map_or_else(|| Ok(T::default()), |packed| self.unpack(&packed))
    }

    /// All rows of a query, each as a tuple.
    pub(super) fn rows<T>(&self, sql: &str, values: impl rusqlite::Params) -> Result<Vec<T>>
    where
        T: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error>,
    {
        self.query(|connection| connection.prepare_cached(sql)?.query_map(values, |row| T::try_from(row))?.collect())
    }

    /// `project`'s own, or else that of the folder that the session was copied from.
    pub fn checkpoint(&self, project: &str, key: &Key) -> Result<Option<Checkpoint>> {
        const SQL: &str = "SELECT project, tree, changes, incomplete, notes FROM checkpoints \
                           WHERE entry = ? AND entry_time = ? ORDER BY project != ? LIMIT 1";
        let mut rows = self.rows::<(_, Option<[u8; 32]>, _, _, _)>(SQL, (&key.entry, key.time, project))?;
        let Some((project, tree, changes, is_incomplete, notes)) = rows.pop() else { return Ok(None) };
        let (changes, notes) = (self.unpack_or_default(changes)?, self.unpack_or_default(notes)?);
        Ok(Some(Checkpoint { project, tree: tree.map(Hash), changes, is_incomplete, notes }))
    }

    pub fn place(&self, session: &str) -> Result<Option<FilesPlace>> {
        self.packed_row("SELECT place FROM places WHERE session = ?", session)
    }

    /// The files of all sessions that have checkpoints.
    pub fn session_files(&self) -> Result<Vec<String>> {
        let rows = self.rows("SELECT session_file FROM places WHERE session_file IS NOT NULL", [])?;
        Ok(rows.into_iter().map(|(file,)| file).collect())
    }

    pub fn has_restore(&self, session: &str) -> Result<bool> {
        self.query(|it| it.prepare_cached("SELECT 1 FROM restores WHERE session = ? AND finished")?.exists([session]))
    }

    pub fn last_restore(&self, session: &str, stack: Stack) -> Result<Option<Restore>> {
        const SQL: &str = "SELECT restore FROM restores WHERE session = ? AND finished ORDER BY id DESC LIMIT 1";
        self.packed_row(SQL, &stack.key(session))
    }

    pub(super) fn unfinished_restore(&self, project: &str) -> Result<Option<Restore>> {
        self.packed_row("SELECT restore FROM restores WHERE project = ? AND NOT finished", project)
    }

    pub(super) fn is_made_link(&self, project: &str, path: &str, identity: u64) -> Result<bool> {
        const SQL: &str = "SELECT 1 FROM made_links WHERE project = ? AND path = ? AND identity = ?";
        self.query(|connection| connection.prepare_cached(SQL)?.exists((project, path, identity.cast_signed())))
    }

    fn packed_row<T: DeserializeOwned>(&self, sql: &str, key: &str) -> Result<Option<T>> {
        let select =
            |it: &Connection| it.prepare_cached(sql)?.query_row([key], |row| row.get::<_, Vec<u8>>(0)).optional();
        self.query(select)?.map(|packed| self.unpack(&packed)).transpose()
    }
}
