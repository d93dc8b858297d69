//! The store's rows: which entry has which checkpoint, where each session's files are, and its restores.

use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Change, Database, Hash, Plan, Project, database::compress};
use crate::error::{Error, Result};

/// An entry's id and time, which forks and clones keep.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key {
    pub entry: String,
    pub time: i64,
}

#[derive(Clone)]
pub struct Checkpoint {
    /// The folder that it was taken in.
    pub project: String,
    /// `None` once it is pruned.
    pub tree: Option<Hash>,
    /// For a tool's result, what the step changed. For a prompt, how the files differed from those of its parent
    /// because of other turns.
    pub changes: Vec<Change>,
    /// Another session was at work in the folder at the same time.
    pub overlapped: bool,
}

impl Checkpoint {
    pub fn of(project: &Project, tree: Hash) -> Self {
        Self { project: project.name(), tree: Some(tree), changes: Vec::new(), overlapped: false }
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
    /// A restore has left the files and the conversation apart, and the model does not know.
    pub needs_note: bool,
    /// For finding its labels when pruning.
    pub session_file: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Restore {
    pub plan: Plan,
    pub place_before: FilesPlace,
    pub place_after: FilesPlace,
    /// False for an undo that overwrote nothing. It and what it undid are forgotten, so the next undo goes further back.
    pub can_be_undone: bool,
}

pub(super) fn pack(value: &impl Serialize) -> Result<Vec<u8>> {
    compress(&serde_json::to_vec(value).map_err(|_| Error::bug())?)
}

fn write_place(connection: &Connection, session: &str, place: &FilesPlace, packed: &[u8]) -> rusqlite::Result<()> {
    connection
        .execute("INSERT OR REPLACE INTO places VALUES (?, ?, ?)", (session, &place.session_file, packed))
        .map(drop)
}

impl Database {
    pub(super) fn unpack<T: DeserializeOwned>(&self, packed: &[u8]) -> Result<T> {
        let json = zstd::decode_all(packed).ok();
        json.and_then(|json| serde_json::from_slice(&json).ok()).ok_or_else(|| self.damaged("a record cannot be read"))
    }

    /// `project`'s own, or else that of the folder that the session was copied from.
    pub fn checkpoint(&self, project: &str, key: &Key) -> Result<Option<Checkpoint>> {
        const SQL: &str = "SELECT project, tree, changes, overlapped FROM checkpoints WHERE entry = ? AND entry_time = ? \
                           ORDER BY project != ? LIMIT 1";
        type Row = (String, Option<[u8; 32]>, Option<Vec<u8>>, bool);
        let select = |connection: &Connection| {
            connection
                .prepare_cached(SQL)?
                .query_row((&key.entry, key.time, project), |row| Row::try_from(row))
                .optional()
        };
        let Some((project, tree, changes, overlapped)) = self.query(select)? else { return Ok(None) };
        let changes = changes.map(|packed| self.unpack(&packed)).transpose()?.unwrap_or_default();
        Ok(Some(Checkpoint { project, tree: tree.map(Hash), changes, overlapped }))
    }

    /// None replaces one that is there. An extra checkpoint has no key.
    pub fn add_checkpoints(
        &self,
        added: &[(Option<Key>, Checkpoint)],
        place: Option<(&str, &FilesPlace)>,
    ) -> Result<()> {
        const SQL: &str = "INSERT OR IGNORE INTO checkpoints VALUES (NULL, ?, ?, ?, ?, ?, ?)";
        let pack_changes = |it: &Checkpoint| (!it.changes.is_empty()).then(|| pack(&it.changes)).transpose();
        let changes: Vec<_> = added.iter().map(|(_, checkpoint)| pack_changes(checkpoint)).collect::<Result<_>>()?;
        let packed_place = pack(&place.map(|(_, place)| place))?;
        self.write(|connection| {
            for ((key, it), changes) in added.iter().zip(changes) {
                let (entry, time) = key.as_ref().map(|key| (&key.entry, key.time)).unzip();
                let tree = it.tree.map(|hash| hash.0);
                connection.prepare_cached(SQL)?.execute((entry, time, &it.project, tree, changes, it.overlapped))?;
            }
            place.map_or(Ok(()), |(session, place)| write_place(connection, session, place, &packed_place))
        })
    }

    pub fn mark_overlapped(&self, project: &str, key: &Key) -> Result<()> {
        const SQL: &str = "UPDATE checkpoints SET overlapped = 1 WHERE entry = ? AND entry_time = ? AND project = ?";
        self.query(|connection| connection.execute(SQL, (&key.entry, key.time, project))).map(drop)
    }

    pub fn place(&self, session: &str) -> Result<Option<FilesPlace>> {
        self.packed_row("SELECT place FROM places WHERE session = ?", session)
    }

    pub fn set_place(&self, session: &str, place: &FilesPlace) -> Result<()> {
        self.add_checkpoints(&[], Some((session, place)))
    }

    /// The files of all sessions that have checkpoints.
    pub fn session_files(&self) -> Result<Vec<String>> {
        const SQL: &str = "SELECT session_file FROM places WHERE session_file IS NOT NULL";
        self.query(|connection| connection.prepare(SQL)?.query_map([], |row| row.get(0))?.collect())
    }

    pub fn has_restore(&self, session: &str) -> Result<bool> {
        self.query(|it| it.prepare_cached("SELECT 1 FROM restores WHERE session = ? AND finished")?.exists([session]))
    }

    pub fn last_restore(&self, session: &str) -> Result<Option<Restore>> {
        self.packed_row("SELECT restore FROM restores WHERE session = ? AND finished ORDER BY id DESC LIMIT 1", session)
    }

    pub fn add_finished_restore(&self, session: &str, project: &str, restore: &Restore) -> Result<()> {
        let row = (session, project, pack(restore)?);
        self.write(|connection| connection.execute("INSERT INTO restores VALUES (NULL, ?, 1, ?, ?)", row)).map(drop)
    }

    /// With its session.
    pub(super) fn unfinished_restore(&self, project: &str) -> Result<Option<(String, Restore)>> {
        const SQL: &str = "SELECT session, restore FROM restores WHERE project = ? AND NOT finished";
        let row = self.query(|it| it.query_row(SQL, [project], |row| <(String, Vec<u8>)>::try_from(row)).optional())?;
        row.map(|(session, packed)| Ok((session, self.unpack(&packed)?))).transpose()
    }

    pub(super) fn begin_restore(&self, session: &str, project: &str, restore: &Restore) -> Result<()> {
        let packed = pack(restore)?;
        let insert =
            |it: &Connection| it.execute("INSERT INTO restores VALUES (NULL, ?, 0, ?, ?)", (session, project, packed));
        self.write_durably(insert).map(drop)
    }

    pub(super) fn finish_restore(&self, session: &str, restore: &Restore) -> Result<()> {
        const FORGET_LAST_TWO: &str =
            "DELETE FROM restores WHERE id IN (SELECT id FROM restores WHERE session = ? ORDER BY id DESC LIMIT 2)";
        let place = pack(&restore.place_after)?;
        self.write_durably(|connection| {
            connection.execute("UPDATE restores SET finished = 1 WHERE session = ? AND NOT finished", [session])?;
            if !restore.can_be_undone {
                connection.execute(FORGET_LAST_TWO, [session])?;
            }
            write_place(connection, session, &restore.place_after, &place)
        })
    }

    pub(super) fn drop_unfinished_restore(&self, session: &str) -> Result<()> {
        self.write_durably(|it| it.execute("DELETE FROM restores WHERE session = ? AND NOT finished", [session]))
            .map(drop)
    }

    fn packed_row<T: DeserializeOwned>(&self, sql: &str, key: &str) -> Result<Option<T>> {
        let row =
            self.query(|it| it.prepare_cached(sql)?.query_row([key], |row| row.get::<_, Vec<u8>>(0)).optional())?;
        row.map(|packed| self.unpack(&packed)).transpose()
    }
}
