//! What each of a project's sessions wrote, by file, in a disposable cache, so that only changed sessions are read.

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

use foldhash::HashMap;
use rayon::prelude::*;
use rusqlite::{Connection, Row, TransactionBehavior};

use super::{
    Blamer,
    pieces::Pieces,
    writes::{self, Write},
};
use crate::{
    error::{Error, ErrorKind, Result},
    platform,
    session::time,
    store::{
        SessionFile,
        folder::{FileOnDisk, Scope},
    },
    text::stable_hash,
    timeline::{SETTLING, Timeline},
};

const SCHEMA: &str = "
PRAGMA synchronous = OFF; PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS sessions (
    id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, stamp TEXT NOT NULL, title TEXT NOT NULL, created INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS writes (
    session INTEGER NOT NULL, file TEXT NOT NULL, entry TEXT NOT NULL, time INTEGER NOT NULL,
    prompt_id TEXT NOT NULL, prompt TEXT NOT NULL, prompt_time INTEGER NOT NULL, pieces TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS writes_to_file ON writes (file);
CREATE INDEX IF NOT EXISTS writes_of_session ON writes (session);
";
/// Sessions that are read before they are stored. This bounds memory.
const BATCH: usize = 32;

/// The session that a write is from.
#[derive(Default)]
pub struct Source {
    pub path: String,
    pub title: String,
    pub created: i64,
}

#[derive(Default)]
struct Indexed {
    source: Source,
    stamp: String,
    writes: Vec<Write>,
}

fn stamp(file: &FileOnDisk) -> String {
    format!("{} {}", file.len, file.modified.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos())
}

fn open(path: &Path) -> rusqlite::Result<Connection> {
    // Made here, because SQLite would let others read it. If that fails, so does opening.
    if !path.exists() {
        let _ = path.parent().map(platform::create_private_dir);
        let _ = platform::create_private_file(path);
    }
    let connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(30))?;
    Ok(connection)
}

impl Blamer<'_> {
    pub(super) fn writes(&self) -> Result<Vec<(Source, Write)>> {
        let project =
            [&self.storage.cwd, &self.storage.home()].map(|path| path.as_os_str().as_encoded_bytes().to_vec());
        let path: PathBuf = self.storage.cache.join(format!("blame-2-{:016x}.sqlite", stable_hash(&project.concat())));
        let ask = |connection: rusqlite::Result<Connection>| {
            let mut connection = connection?;
            self.refresh(&mut connection)?;
            select(&connection, self.file.as_str())
        };
        // Blame is right without its cache.
        let writes = ask(open(&path)).or_else(|_| {
            let _ = fs::remove_file(&path);
            ask(Connection::open_in_memory())
        });
        if self.cancel.is_cancelled() {
            return Err(Error::cancelled());
        }
        writes.map_err(|cause| ErrorKind::Io.because(format!("Cannot index the sessions: {cause}.")))
    }

    fn refresh(&self, connection: &mut Connection) -> rusqlite::Result<()> {
        connection.execute_batch(SCHEMA)?;
        let mut stamps: HashMap<String, String> = connection
            .prepare("SELECT path, stamp FROM sessions")?
            .query_map([], |row| row.try_into())?
            .collect::<rusqlite::Result<_>>()?;
        let mut changed = self.storage.newest_files(Scope::Folder);
        changed.retain(|file| stamps.remove(&*file.path.to_string_lossy()) != Some(stamp(file)));
        for gone in stamps.keys() {
            forget(connection, gone)?;
        }
        for batch in changed.chunks(BATCH).take_while(|_| !self.cancel.is_cancelled()) {
            let indexed: Vec<Indexed> = batch.par_iter().map(|file| self.index(file)).collect();
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            indexed.iter().try_for_each(|session| store(&transaction, session))?;
            transaction.commit()?;
        }
        Ok(())
    }

    /// A file that cannot be read, or that is another project's, has written nothing.
    fn index(&self, file: &FileOnDisk) -> Indexed {
        let source = Source { path: file.path.to_string_lossy().into(), ..Source::default() };
        let mut indexed = Indexed { source, stamp: stamp(file), ..Indexed::default() };
        let session = SessionFile::open(&file.path).ok().map(|file| file.session());
        let Some(session) = session.filter(|session| self.storage.owns(&session.header.cwd)) else { return indexed };
        let timeline = self.project.as_ref().map(|project| Timeline::new(project, &session, None));
        let writes = writes::of_session(&session, timeline.as_ref());
        let is_settling = session.nodes.last().is_some_and(|last| (0..SETTLING).contains(&(time::now() - last.time)));
        if writes.is_err() || (timeline.is_some() && is_settling) {
            indexed.stamp.clear();
        }
        (indexed.source.title, indexed.source.created) = (session.title(), session.header.created);
        Indexed { writes: writes.unwrap_or_default(), ..indexed }
    }
}

fn forget(connection: &Connection, path: &str) -> rusqlite::Result<()> {
    connection.execute("DELETE FROM writes WHERE session IN (SELECT id FROM sessions WHERE path = ?)", [path])?;
    connection.execute("DELETE FROM sessions WHERE path = ?", [path]).map(drop)
}

fn store(connection: &Connection, Indexed { source, stamp, writes }: &Indexed) -> rusqlite::Result<()> {
    forget(connection, &source.path)?;
    connection.execute(
        "INSERT INTO sessions VALUES (NULL, ?, ?, ?, ?)",
        (&source.path, stamp, &source.title, source.created),
    )?;
    let session = connection.last_insert_rowid();
    let mut insert = connection.prepare_cached("INSERT INTO writes VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?;
    for it in writes {
        insert.execute((
            session,
            &it.file,
            &it.entry_id,
            it.time,
            &it.prompt_id,
            &it.prompt,
            it.prompt_time,
            &it.pieces.0,
        ))?;
    }
    Ok(())
}

fn select(connection: &Connection, file: &str) -> rusqlite::Result<Vec<(Source, Write)>> {
    const SQL: &str = "SELECT path, title, entry, time, prompt_id, prompt, prompt_time, pieces, created \
                       FROM writes JOIN sessions ON sessions.id = session WHERE file = ? ORDER BY writes.rowid";
    let read = |row: &Row| {
        let (path, title, entry_id, time, prompt_id, prompt, prompt_time, pieces, created) = row.try_into()?;
        let write = Write { file: file.into(), entry_id, time, prompt_id, prompt, prompt_time, pieces: Pieces(pieces) };
        Ok((Source { path, title, created }, write))
    };
    connection.prepare(SQL)?.query_map([file], read)?.collect()
}
