//! One open session: follows its file, whoever writes it, and appends to it.

use std::{
    fs,
    io::ErrorKind as IoKind,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use parking_lot::{Mutex, MutexGuard, RwLock};
use same_file::Handle;
use tokio_util::sync::CancellationToken;

use super::{
    lines::Bytes,
    lock::Lock,
    reader::Reader,
    sweep,
    write::{append, upgrade, write_atomically},
};
use crate::{
    error::{Error, ErrorKind, Result, blocking},
    session::{
        Bodies, EntryId, FORMAT, Header, Ix, Kind, Problem, Session, Span, copy::Extent, json, new_entry::NewEntry,
        time,
    },
};

/// How long an unfinished last line counts as being written.
const WRITING_TIME: Duration = Duration::from_secs(2);

pub struct SessionFile {
    /// `None` for an ephemeral session. The file itself appears with the first message.
    pub path: Option<PathBuf>,
    state: Mutex<State>,
}

struct State {
    reader: Reader,
    /// The file's length and time when it was last read.
    stamp: Option<(u64, Option<SystemTime>)>,
    /// When the file last grew while we followed it.
    grew: Option<Instant>,
    /// Why the path no longer leads to a session. What was read stays readable.
    lost: Option<Error>,
    /// Trouble with the file's end or whole, which may yet pass.
    passing: Option<Problem>,
    revision: u64,
}

impl SessionFile {
    pub fn open(path: &Path) -> Result<Self> {
        let path = dunce::canonicalize(path).map_err(Error::io("open", path))?;
        let stamp = stamp(&path);
        Ok(Self::new(Reader::open(&path)?, Some(path), stamp.ok()))
    }

    /// A new session in `folder`, or an ephemeral one, that starts as a copy of `source`.
    pub fn create(header: Header, folder: Option<&Path>, source: Option<(&Session, Extent)>) -> Result<Self> {
        let path = folder.map(|folder| folder.join(header.file_name()));
        let fill = |write: &mut dyn FnMut(&str) -> Result<()>| {
            write(&json::line(&header.to_value().to_string()))?;
            source.map_or(Ok(()), |(session, extent)| session.copy(extent, write))
        };
        match &path {
            Some(path) if source.is_some_and(|(session, extent)| session.has_conversation_in(extent)) => {
                let failed = Error::io("write", path);
                write_atomically(path, false, |file| {
                    fill(&mut |line| file.write_all(line.as_bytes()).map_err(failed))
                })?;
                Self::open(path)
            }
            _ => {
                let mut text = String::new();
                fill(&mut |line| {
                    text.push_str(line);
                    Ok(())
                })?;
                Ok(Self::new(in_memory(header, text.into_bytes())?, path, None))
            }
        }
    }

    /// An ephemeral session of these lines.
    pub fn of_lines(header: Header, lines: Vec<u8>) -> Result<Self> {
        Ok(Self::new(in_memory(header, lines)?, None, None))
    }

    fn new(reader: Reader, path: Option<PathBuf>, stamp: Option<(u64, Option<SystemTime>)>) -> Self {
        Self { path, state: Mutex::new(State { reader, stamp, grew: None, lost: None, passing: None, revision: 0 }) }
    }

    /// The session as the file has it now.
    pub fn session(&self) -> Arc<Session> {
        self.current().reader.session.clone()
    }

    /// Grows with every change.
    pub fn revision(&self) -> u64 {
        self.current().revision
    }

    pub fn problems(&self) -> Vec<Problem> {
        let state = self.current();
        state.reader.session.problems.iter().chain(&state.passing).cloned().collect()
    }

    fn current(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        if let Some(path) = &self.path {
            state.refresh(path);
        }
        state
    }

    /// Appends the chain of entries that `plan` makes of the session as it is once other writers are held off.
    /// The chain hangs under the entry that `plan` names. Returns the last id written.
    pub fn append(
        &self,
        plan: impl FnOnce(&Session) -> Result<(Option<Ix>, Vec<NewEntry>)>,
    ) -> Result<Option<EntryId>> {
        let mut last = None;
        self.write(|session| {
            let (parent, entries) = plan(session)?;
            let (mut parent, mut lines) = (session.id(session.anchor(parent)), String::new());
            for new_entry in entries {
                let id = session.fresh_id();
                lines += &new_entry.line(&id, parent.as_ref(), time::now());
                (parent, last) = (Some(id.clone()), Some(id));
            }
            Ok(lines)
        })?;
        Ok(last)
    }

    /// Appends entries that come with their own ids.
    pub fn append_lines(&self, lines: String) -> Result<()> {
        self.write(|_| Ok(lines))
    }

    /// Appends the lines that `make` gives, and after them a marker that leaves the position where it is.
    pub fn append_aside(&self, make: impl FnOnce(&Session) -> Result<String>) -> Result<()> {
        let marker = |session: &Session, leaf| {
            NewEntry::position().line(&session.fresh_id(), session.id(leaf).as_ref(), time::now())
        };
        let mut entries_before = None;
        self.write(|session| {
            let lines = make(session)?;
            entries_before = (!lines.is_empty()).then_some(session.nodes.len());
            Ok(if lines.is_empty() { lines } else { lines + &marker(session, session.position) })
        })?;
        // Pi takes no lock, and may have written just before us.
        let overtaken = |session: &Session| {
            let is_foreign =
                |&ix: &Ix| !session[ix].is_of_attempt() && !matches!(session[ix].kind, Kind::Position | Kind::Usage);
            let before = entries_before?;
            let newest = session.all().rev().take_while(|ix| ix.at() >= before).find(is_foreign)?;
            (session.position < Some(newest) && session.position == session.anchor(session[newest].parent))
                .then_some(newest)
        };
        match overtaken(&self.session()) {
            Some(_) => {
                self.write(|session| Ok(overtaken(session).map(|ix| marker(session, Some(ix))).unwrap_or_default()))
            }
            None => Ok(()),
        }
    }

    fn write(&self, make: impl FnOnce(&Session) -> Result<String>) -> Result<()> {
        let mut state = self.state.lock();
        let Some(path) = self.path.as_deref().filter(|_| state.is_on_disk()) else {
            let lines = make(&state.reader.session)?;
            return state.write_in_memory(&lines, self.path.as_deref());
        };
        // Readers go on while we wait. A write with nothing to say succeeds even where no lock can be had, as in a
        // read-only folder.
        let lock = MutexGuard::unlocked(&mut state, || Lock::acquire(path));
        if !state.is_on_disk() {
            drop((state, lock));
            return self.write(make);
        }
        state.refresh(path);
        state.lost.clone().map_or(Ok(()), Err)?;
        let lines = make(&state.reader.session)?;
        if lines.is_empty() {
            return Ok(());
        }
        let _lock = lock?;
        sweep(path.parent().unwrap_or(path));
        state.make_current(path)?;
        let failed = Error::io("write", path);
        let len = fs::metadata(path).map_err(failed)?.len();
        let ends_line =
            state.reader.bytes.read(Span { offset: len.saturating_sub(1), len: 1 }).map_err(failed)? == b"\n";
        let text = if ends_line { lines } else { format!("\n{lines}") };
        let written = append(path, len, text.as_bytes());
        state.refresh(path);
        written.map_err(failed)
    }

    /// Gives a session that has no message yet its file, for work that must find it after a kill.
    pub fn put_on_disk(&self) -> Result<()> {
        let mut state = self.current();
        self.path.as_deref().filter(|_| !state.is_on_disk()).map_or(Ok(()), |path| state.save(path))
    }

    /// Readies the file for Pi to open: it exists, has format 3, and its last entry stands for `leaf`.
    pub fn hand_over(&self, leaf: Option<&EntryId>) -> Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        self.put_on_disk()?;
        {
            let mut state = self.current();
            let _lock = MutexGuard::unlocked(&mut state, || Lock::acquire(path))?;
            state.refresh(path);
            state.lost.clone().map_or(Ok(()), Err)?;
            state.make_current(path)?;
        }
        let marker = |session: &Session| {
            let leaf = leaf.map(|id| session.find(id)).transpose()?;
            Ok((leaf, Vec::from_iter((!session.file_ends_at(leaf)).then(NewEntry::position))))
        };
        self.append(marker).map(drop)
    }

    /// Takes back the file of a hand-over that led to no message.
    pub fn withdraw_if_empty(&self) -> Result<()> {
        let mut state = self.current();
        let Some(path) = self.path.as_deref().filter(|_| state.is_on_disk()) else { return Ok(()) };
        if state.reader.session.totals.messages == 0 && state.lost.is_none() {
            let lines = fs::read(path).map_err(Error::io("read", path))?;
            state.reader = in_memory(state.reader.session.header.clone(), lines)?;
            fs::remove_file(path).map_err(Error::io("remove", path))?;
        }
        Ok(())
    }

    pub fn is_on_disk(&self) -> bool {
        self.state.lock().is_on_disk()
    }
}

fn in_memory(header: Header, lines: Vec<u8>) -> Result<Reader> {
    let len = lines.len() as u64;
    Reader::new(header, Bytes::Memory(RwLock::new(lines)), len).map_err(Error::io("read", Path::new("memory")))
}

fn stamp(path: &Path) -> std::io::Result<(u64, Option<SystemTime>)> {
    fs::metadata(path).map(|file| (file.len(), file.modified().ok()))
}

impl State {
    fn is_on_disk(&self) -> bool {
        matches!(*self.reader.bytes, Bytes::File(_))
    }

    fn write_in_memory(&mut self, lines: &str, path: Option<&Path>) -> Result<()> {
        let Bytes::Memory(bytes) = &*self.reader.bytes.clone() else { return Ok(()) };
        let before = bytes.read().len();
        bytes.write().extend(lines.as_bytes());
        self.reader.advance((before + lines.len()) as u64).map_err(Error::io("read", Path::new("memory")))?;
        self.revision += u64::from(!lines.is_empty());
        let Some(path) = path.filter(|_| self.reader.session.has_conversation()) else { return Ok(()) };
        self.save(path).or_else(|failure| {
            // What was not saved must not look saved.
            self.reader = in_memory(self.reader.session.header.clone(), bytes.read()[..before].to_vec())?;
            Err(failure)
        })
    }

    fn save(&mut self, path: &Path) -> Result<()> {
        if let Bytes::Memory(bytes) = &*self.reader.bytes {
            write_atomically(path, false, |file| file.write_all(&bytes.read()).map_err(Error::io("write", path)))?;
        }
        self.stamp = stamp(path).ok();
        self.reader = Reader::open(path)?;
        Ok(())
    }

    /// Checks that the file may be written, and upgrades it if its format is old.
    fn make_current(&mut self, path: &Path) -> Result<()> {
        if fs::metadata(path).map_err(Error::io("write", path))?.permissions().readonly() {
            let path = path.display();
            return Err(ErrorKind::Io.because(format!("{path} is read-only. Clone the session to go on from it.")));
        }
        if self.reader.session.header.version < FORMAT {
            upgrade(path, &self.reader.session, self.stamp.map_or(0, |(len, _)| len))?;
            self.refresh(path);
        }
        self.lost.clone().map_or(Ok(()), Err)
    }

    fn refresh(&mut self, path: &Path) {
        if !self.is_on_disk() {
            return;
        }
        let now = stamp(path);
        if now.as_ref().ok() != self.stamp.as_ref() {
            self.revision += 1;
            self.grew = Some(Instant::now());
            let before = std::mem::replace(&mut self.stamp, now.as_ref().ok().copied());
            self.lost = match now {
                Ok((len, _)) => self.reread(path, len, before.map(|(len, _)| len)).err(),
                Err(cause) if cause.kind() == IoKind::NotFound => Some(ErrorKind::NotFound.because(format!(
                    "{} was deleted or moved while open. Clone the session to keep it.",
                    path.display()
                ))),
                Err(cause) => Some(Error::io("read", path)(cause)),
            };
        }
        let torn = self.stamp.is_some_and(|(len, _)| len > self.reader.offset)
            && self.grew.is_none_or(|grew| grew.elapsed() > WRITING_TIME)
            && !self.tail_is_blank();
        let passing = match &self.lost {
            Some(lost) => Some(Problem { line: 0, message: lost.message.clone() }),
            None => torn.then(|| Problem { line: self.reader.line, message: "The last line is cut short.".into() }),
        };
        self.revision += u64::from(passing != self.passing);
        self.passing = passing;
    }

    fn tail_is_blank(&self) -> bool {
        let len = self.stamp.map_or(0, |(len, _)| len - self.reader.offset).min(4096) as u32;
        self.reader.bytes.read(Span { offset: self.reader.offset, len }).is_ok_and(|tail| tail.trim_ascii().is_empty())
    }

    fn reread(&mut self, path: &Path, len: u64, len_before: Option<u64>) -> Result<()> {
        let Bytes::File(file) = &*self.reader.bytes else { return Ok(()) };
        let ours = file.try_clone().and_then(Handle::from_file).ok();
        let same_file = ours.is_some() && ours == Handle::from_path(path).ok();
        if same_file && self.lost.is_none() && len_before.is_some_and(|before| len > before) && self.reader.is_intact()
        {
            return self.reader.advance(len).map_err(Error::io("read", path));
        }
        self.reader = Reader::open(path)?;
        Ok(())
    }
}

/// The end of a chain that is being written. It stays on its own branch, whatever others append meanwhile.
pub struct Cursor {
    pub file: Arc<SessionFile>,
    pub leaf: Option<EntryId>,
}

impl Cursor {
    /// `cancel` ends a wait for another pitree.
    pub async fn append(&mut self, entries: Vec<NewEntry>, cancel: CancellationToken) -> Result<()> {
        let (file, leaf) = (self.file.clone(), self.leaf.clone());
        let append = move || file.append(|session| Ok((Self::past_notes(session, leaf.as_ref())?, entries)));
        let written = blocking(move || Lock::waiting_until(cancel, append));
        self.leaf = written.await?.or(self.leaf.take());
        Ok(())
    }

    /// A name or label that was set meanwhile hangs under our leaf. Going on below it keeps the file a chain.
    fn past_notes(session: &Session, leaf: Option<&EntryId>) -> Result<Option<Ix>> {
        let leaf = leaf.map(|id| session.find(id)).transpose()?;
        let is_note = |ix: Ix| Some(ix) != leaf && matches!(session[ix].kind, Kind::Label | Kind::Name | Kind::Usage);
        Ok(if session.ancestry(session.position).find(|&ix| !is_note(ix)) == leaf { session.position } else { leaf })
    }

    /// Reads the session at this leaf, off the async threads.
    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Session, Option<Ix>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (file, leaf) = (self.file.clone(), self.leaf.clone());
        blocking(move || {
            let session = file.session();
            read(&session, leaf.map(|id| session.find(&id)).transpose()?)
        })
        .await
    }
}
