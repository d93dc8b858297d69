//! The SQLite file that all pitree processes share, and the objects in it: compressed, and checked on every read.

use std::{
    cell::RefCell,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior};

use super::{Hash, Presence, gate::Gate};
use crate::{
    error::{Error, ErrorKind, Result},
    platform,
    store::Lock,
};

/// SQLite's `user_version`.
const FORMAT: usize = FORMATS.len();
const FILE: &str = "store.sqlite";
const COMPRESSION_LEVEL: i32 = 1;

/// What makes each format of the one before it.
const FORMATS: [&str; 2] = [FORMAT_1, FORMAT_2];

const FORMAT_1: &str = "
CREATE TABLE objects (hash BLOB NOT NULL UNIQUE, data BLOB NOT NULL);
CREATE TABLE scanned_folders (
    project TEXT NOT NULL, path TEXT NOT NULL, tree BLOB NOT NULL, stamps BLOB NOT NULL, UNIQUE (project, path));
CREATE TABLE checkpoints (
    id INTEGER PRIMARY KEY, entry TEXT, entry_time INTEGER, project TEXT NOT NULL,
    tree BLOB, changes BLOB, overlapped INTEGER NOT NULL, UNIQUE (entry, entry_time, project));
CREATE TABLE places (session TEXT PRIMARY KEY, session_file TEXT, place BLOB NOT NULL);
CREATE TABLE restores (
    id INTEGER PRIMARY KEY, session TEXT NOT NULL, finished INTEGER NOT NULL, project TEXT NOT NULL,
    restore BLOB NOT NULL);
CREATE INDEX restores_of_session ON restores (session);
CREATE TABLE reviews (
    id INTEGER PRIMARY KEY, project TEXT NOT NULL, path TEXT NOT NULL, entry TEXT NOT NULL, entry_time INTEGER NOT NULL,
    review BLOB NOT NULL, UNIQUE (project, path, entry, entry_time));
";

const FORMAT_2: &str = "
ALTER TABLE checkpoints RENAME COLUMN overlapped TO incomplete;
ALTER TABLE checkpoints ADD COLUMN notes BLOB;
CREATE TABLE runs (
    id TEXT PRIMARY KEY, project TEXT NOT NULL, finished INTEGER NOT NULL, held BLOB NOT NULL, state BLOB NOT NULL);
CREATE TABLE made_links (project TEXT NOT NULL, path TEXT NOT NULL, identity INTEGER NOT NULL, UNIQUE (project, path));
CREATE TABLE deleted_sessions (session TEXT PRIMARY KEY, session_file TEXT NOT NULL, entries BLOB NOT NULL);
";

/// Opens the database at first need, and keeps it open.
pub struct Store {
    pub(super) folder: PathBuf,
    open: Mutex<Option<Arc<Database>>>,
}

impl Store {
    pub fn new(data_folder: &Path) -> Self {
        Self { folder: data_folder.join("checkpoints"), open: Mutex::default() }
    }

    pub fn exists(&self) -> bool {
        self.folder.join(FILE).exists()
    }

    /// Creates it, also after the user has deleted it.
    pub fn database(&self) -> Result<Arc<Database>> {
        let mut open = self.open.lock();
        open.take_if(|_| !self.exists());
        match &*open {
            Some(database) => Ok(database.clone()),
            None => Ok(open.insert(Arc::new(Database::open(&self.folder)?)).clone()),
        }
    }
}

pub struct Database {
    pub folder: PathBuf,
    connection: Mutex<Connection>,
}

/// Ready to be stored.
pub(super) struct Object {
    pub hash: Hash,
    pub data: Vec<u8>,
}

impl Object {
    pub fn new(bytes: &[u8]) -> Result<Self> {
        Ok(Self { hash: Hash::of(bytes), data: compress(bytes)? })
    }

    pub fn insert(&self, connection: &Connection) -> rusqlite::Result<()> {
        // A damaged copy is mended by the next capture of the same bytes.
        const SQL: &str =
            "INSERT INTO objects VALUES (?1, ?2) ON CONFLICT (hash) DO UPDATE SET data = ?2 WHERE data != ?2";
        connection.prepare_cached(SQL)?.execute((self.hash.0, &self.data)).map(drop)
    }
}

pub(super) fn compress(bytes: &[u8]) -> Result<Vec<u8>> {
    thread_local! {
        static COMPRESSOR: RefCell<zstd::bulk::Compressor<'static>> = RefCell::default();
    }
    let compressed = COMPRESSOR.with_borrow_mut(|compressor| {
        compressor.set_compression_level(COMPRESSION_LEVEL)?;
        compressor.include_checksum(true)?;
        compressor.compress(bytes)
    });
    compressed.map_err(Error::io("compress", Path::new("a checkpoint")))
}

fn failure(folder: &Path, cause: &rusqlite::Error) -> Error {
    use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};
    match cause.sqlite_error_code() {
        Some(DatabaseCorrupt | NotADatabase) | None => damaged(folder, &cause.to_string()),
        Some(_) => ErrorKind::Io.because(format!("Cannot use the checkpoints in {}: {cause}.", folder.display())),
    }
}

fn damaged(folder: &Path, cause: &str) -> Error {
    let folder = folder.display();
    ErrorKind::Damaged
        .because(format!("The checkpoints in {folder} are damaged: {cause}. Move that folder away to start anew."))
}

impl Database {
    fn open(folder: &Path) -> Result<Self> {
        platform::create_private_dir(&folder.join("locks")).map_err(Error::io("create", folder))?;
        let path = folder.join(FILE);
        // SQLite does not wait for another process that is setting the file up.
        let _opening = Lock::acquire(&path)?;
        // Made here, because SQLite would let others read it. Closing a file drops the process's locks on it, so
        // one that exists is not touched.
        if !path.exists() {
            platform::create_private_file(&path).map_err(Error::io("create", &path))?;
        }
        let set_up = || {
            let connection = Connection::open(&path)?;
            connection.busy_timeout(Duration::from_secs(30))?;
            let format = connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize;
            if format == 0 {
                connection.execute_batch("PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL;")?;
            }
            // A write-ahead log needs memory that all processes share, which those of two machines cannot.
            let (journal, synchronous) =
                if platform::is_local(folder) { ("wal", "NORMAL") } else { ("delete", "FULL") };
            if connection.pragma_query_value(None, "journal_mode", |row| row.get::<_, String>(0))? != journal {
                connection.pragma_update(None, "journal_mode", journal)?;
            }
            if format < FORMAT {
                let steps = FORMATS[format..].concat();
                connection
                    .execute_batch(&format!("BEGIN IMMEDIATE; {steps} PRAGMA user_version = {FORMAT}; COMMIT;"))?;
            }
            connection
                .execute_batch(&format!("PRAGMA synchronous = {synchronous}; PRAGMA journal_size_limit = 4000000;"))?;
            Ok((connection, format))
        };
        let (connection, format) = set_up().map_err(|cause| failure(folder, &cause))?;
        if format > FORMAT {
            let message = format!("The checkpoints in {} have format {format}", folder.display());
            return Err(
                ErrorKind::Io.because(format!("{message}, and this pitree reads up to {FORMAT}. Update pitree."))
            );
        }
        Ok(Self { folder: folder.to_owned(), connection: Mutex::new(connection) })
    }

    /// Keeps pruning away, from adding objects until a row names them.
    pub fn enter(&self) -> Result<Presence> {
        self.gate().enter()
    }

    pub(super) fn gate(&self) -> Gate {
        Gate::new(self.folder.join("locks").join("store"))
    }

    pub(super) fn damaged(&self, cause: &str) -> Error {
        damaged(&self.folder, cause)
    }

    pub(super) fn query<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        work(&self.connection.lock()).map_err(|cause| failure(&self.folder, &cause))
    }

    /// All of it is written, or none.
    pub(super) fn write<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        self.query(|connection| {
            let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
            let result = work(&transaction)?;
            transaction.commit().map(|()| result)
        })
    }

    pub fn put(&self, bytes: &[u8]) -> Result<Hash> {
        let object = Object::new(bytes)?;
        self.query(|connection| object.insert(connection))?;
        Ok(object.hash)
    }

    /// `None` if it was pruned.
    pub fn find(&self, hash: Hash) -> Result<Option<Vec<u8>>> {
        let read = |connection: &Connection| {
            let mut select = connection.prepare_cached("SELECT data FROM objects WHERE hash = ?")?;
            select.query_row([hash.0], |row| row.get::<_, Vec<u8>>(0)).optional()
        };
        let Some(data) = self.query(read)? else { return Ok(None) };
        let size = zstd::zstd_safe::get_frame_content_size(&data).ok().flatten().unwrap_or(0);
        match zstd::bulk::decompress(&data, size.min(u32::MAX.into()) as usize) {
            Ok(bytes) if Hash::of(&bytes) == hash => Ok(Some(bytes)),
            _ => Err(self.damaged("a stored file is not what was captured")),
        }
    }

    pub fn get(&self, hash: Hash) -> Result<Vec<u8>> {
        self.find(hash)?.ok_or_else(|| self.damaged("a stored file is missing"))
    }

    /// In bytes.
    pub fn size(&self) -> Result<u64> {
        const SQL: &str = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        self.query(|connection| connection.query_row(SQL, [], |row| row.get::<_, i64>(0))).map(|size| size as u64)
    }
}
