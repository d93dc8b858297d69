//! What each of a project's sessions wrote, by file, in a disposable cache, so that only changed sessions are read.

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use rusqlite::{Connection, Row, TransactionBehavior};

use super::{
    Blamer,
    pieces::{Pieces, squeezed},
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
    prompt_id TEXT NOT NULL, prompt TEXT NOT NULL, prompt_time INTEGER NOT NULL, pieces TEXT NOT NULL,
    renamed_from TEXT);
CREATE INDEX IF NOT EXISTS writes_to_file ON writes (file);
CREATE INDEX IF NOT EXISTS writes_of_session ON writes (session);
";
/// Sessions that are read before they are stored. This bounds memory.
const BATCH: usize = 32;
/// A shorter line may be in any file.
const TELLING_LENGTH: usize = 12;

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
    /// Those to the file that now has `text`, under any of its names.
    pub(super) fn writes(&self, text: &str) -> Result<Vec<(Source, Write)>> {
        let project =
            [&self.storage.cwd, &self.storage.home()].map(|path| path.as_os_str().as_encoded_bytes().to_vec());
        let path: PathBuf = self.storage.cache.join(format!("blame-3-{:016x}.sqlite", stable_hash(&project.concat())));
        let ask = |connection: rusqlite::Result<Connection>| {
            let mut connection = connection?;
            self.refresh(&mut connection)?;
            self.under_all_names(&connection, text)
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

    fn under_all_names(&self, connection: &Connection, text: &str) -> rusqlite::Result<Vec<(Source, Write)>> {
        let mut names = vec![(self.file.as_str().to_owned(), i64::MAX)];
        // Nothing records the user's renames, so a file that is gone counts as this one if its lines are here.
        let lines = HashSet::from_iter(text.lines().map(squeezed));
        let mut files = connection.prepare("SELECT DISTINCT file FROM writes")?;
        for file in files.query_map([], |row| row.get::<_, String>(0))? {
            let file = file?;
            if Path::new(&file).is_relative()
                && !self.storage.cwd.join(&file).exists()
                && is_among(&select(connection, &file)?, &lines)
            {
                names.push((file, i64::MAX));
            }
        }
        let (mut writes, mut seen) = (Vec::new(), HashSet::default());
        while let Some((name, until)) = names.pop() {
            for (source, write) in select(connection, &name)?.into_iter().filter(|(_, write)| write.time <= until) {
                if seen.insert((source.path.clone(), write.entry_id.clone(), name.clone())) {
                    names.extend(write.renamed_from.clone().map(|old| (old, write.time)));
                    writes.push((source, write));
                }
            }
        }
        Ok(writes)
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

/// Whether `lines` has most of the telling lines that the latest of `writes` added, or that all of them did.
fn is_among(writes: &[(Source, Write)], lines: &HashSet<String>) -> bool {
    let has_most = |writes: &[(Source, Write)]| {
        let added =
            writes.iter().flat_map(|(_, write)| write.pieces.0.lines()).filter_map(|line| line.strip_prefix('+'));
        let telling = Vec::from_iter(added.filter(|line| line.len() >= TELLING_LENGTH));
        telling.iter().filter(|line| lines.contains(**line)).count() * 2 > telling.len()
    };
    has_most(writes) || has_most(&writes[writes.len().saturating_sub(1)..])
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
    let mut insert = connection.prepare_cached("INSERT INTO writes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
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
            &it.renamed_from,
        ))?;
    }
    Ok(())
}

fn select(connection: &Connection, file: &str) -> rusqlite::Result<Vec<(Source, Write)>> {
    const SQL: &str = "SELECT path, title, entry, time, prompt_id, prompt, prompt_time, pieces, created, renamed_from \
                       FROM writes JOIN sessions ON sessions.id = session WHERE file = ? ORDER BY writes.rowid";
    let read = |row: &Row| {
        let (path, title, entry_id, time, prompt_id, prompt, prompt_time, pieces, created, renamed_from) =
            row.try_into()?;
        let write = Write {
            file: file.into(),
            entry_id,
            time,
            prompt_id,
            prompt,
            prompt_time,
            pieces: Pieces(pieces),
            renamed_from,
        };
        Ok((Source { path, title, created }, write))
    };
    connection.prepare(SQL)?.query_map([file], read)?.collect()
}
