//! Turns a file's bytes into a [`Session`], in parallel at first and then by what is new. It never writes.

use std::{fs::File, io, path::Path, sync::Arc};

use rayon::prelude::*;

use super::lines::{Bytes, Line, READ_SIZE};
use crate::{
    error::{Detail, Error, ErrorKind, Result},
    session::{
        Bodies, FORMAT, Header, Session, Span, json,
        line::{Piece, pieces},
    },
};

/// A little under a whole number of reads, so that the last read mostly holds the end of the chunk's last line.
const CHUNK: u64 = 4 * READ_SIZE - (8 << 10);
/// Chunks read before their entries join the index. This bounds memory.
const BATCH: u64 = 16;
/// How far into a file its header may lie, as in Pi.
const HEADER_SEARCH: u64 = 1 << 20;

pub struct Reader {
    pub session: Arc<Session>,
    pub bytes: Arc<Bytes>,
    /// All before this is in the index. What lies after it is a line that is torn or still being written.
    pub offset: u64,
    /// The number of the line at `offset`.
    pub line: u64,
    /// Copies of the first and last bytes read, to notice a file that was rewritten in place.
    witnesses: Vec<(Span, Vec<u8>)>,
    headers: u32,
}

#[derive(Default)]
struct Chunk {
    /// With the line's number within the chunk, and its offset.
    pieces: Vec<(u64, u64, Piece)>,
    lines: u64,
    end: u64,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        let (bytes, len) = open_bytes(path)?;
        let header = read_header(&bytes, len, path)?;
        Self::new(header, bytes, len).map_err(Error::io("read", path))
    }

    pub fn new(header: Header, bytes: Bytes, len: u64) -> io::Result<Self> {
        let bytes = Arc::new(bytes);
        let session = Arc::new(Session::new(header, bytes.clone()));
        let mut reader = Self { session, bytes, offset: 0, line: 1, witnesses: Vec::new(), headers: 0 };
        reader.advance(len)?;
        Ok(reader)
    }

    /// Whether what was read is still there.
    pub fn is_intact(&self) -> bool {
        self.witnesses.iter().all(|(span, seen)| self.bytes.read(*span).is_ok_and(|now| now == *seen))
    }

    /// Reads the lines between `offset` and `len`.
    pub fn advance(&mut self, len: u64) -> io::Result<()> {
        let (from, bytes) = (self.offset, self.bytes.clone());
        let read = |start: u64| read_chunk(&bytes, start, len, start > from);
        let starts: Vec<u64> = (from..len).step_by(CHUNK as usize).collect();
        if starts.len() <= 2 {
            // A small read never waits for the thread pool.
            starts.into_iter().try_for_each(|start| read(start).map(|chunk| self.merge(chunk)))?;
        } else {
            let mut ready = Vec::new();
            for batch in starts.chunks(BATCH as usize).chain([&[][..]]) {
                let merge = || ready.drain(..).for_each(|chunk| self.merge(chunk));
                let ((), next) =
                    rayon::join(merge, || batch.par_iter().map(|&start| read(start)).collect::<io::Result<_>>());
                ready = next?;
            }
        }
        let last = self.session.nodes.last().map_or(0, |node| node.span.offset);
        let spans = [0, last, self.offset.saturating_sub(256)]
            .map(|at| Span { offset: at, len: (self.offset - at).min(256) as u32 });
        self.witnesses = spans.into_iter().map(|span| Ok((span, bytes.read(span)?))).collect::<io::Result<_>>()?;
        Ok(())
    }

    fn merge(&mut self, chunk: Chunk) {
        for (number, offset, piece) in chunk.pieces {
            let (session, line) = (Arc::make_mut(&mut self.session), self.line + number);
            match piece {
                Piece::Entry(range, record) => {
                    session.push(record, Span { offset: offset + range.start as u64, len: range.len() as u32 }, line);
                }
                Piece::Header(_) if self.headers > 0 => session.report(line, "The line is a second header."),
                Piece::Header(_) => self.headers += 1,
                Piece::Damage(message) => session.report(line, message),
            }
        }
        self.line += chunk.lines;
        self.offset = self.offset.max(chunk.end);
    }
}

fn read_chunk(bytes: &Bytes, start: u64, len: u64, resync: bool) -> io::Result<Chunk> {
    let mut chunk = Chunk::default();
    bytes.lines(start..len.min(start + CHUNK), len, resync, |line| {
        let before = chunk.pieces.len();
        let mut found = |piece| chunk.pieces.push((chunk.lines, line.offset, piece));
        match line.text {
            Some(text) => pieces(text, found),
            None => found(Piece::Damage("The line is longer than the limit of 256 MiB.")),
        }
        // The rest of a last line may be on its way, so it is left for later unless it holds a whole entry.
        if !line.terminated && !chunk.pieces[before..].iter().any(|(.., piece)| piece.is_whole()) {
            chunk.pieces.truncate(before);
            return false;
        }
        chunk.lines += u64::from(line.terminated);
        chunk.end = line.end;
        true
    })?;
    Ok(chunk)
}

pub fn open_bytes(path: &Path) -> Result<(Bytes, u64)> {
    // Checked first, because opening a pipe would wait for a writer.
    if !path.metadata().map_err(Error::io("open", path))?.is_file() {
        return Err(ErrorKind::NotASession.because(format!("{} is not a file.", path.display())));
    }
    let file = File::open(path).map_err(Error::io("open", path))?;
    let len = file.metadata().map_err(Error::io("read", path))?.len();
    Ok((Bytes::File(file), len))
}

/// The first header, unless an entry comes before it.
pub fn read_header(bytes: &Bytes, len: u64, path: &Path) -> Result<Header> {
    let (mut header, mut entry_first) = (None, false);
    let visit = |line: Line| {
        let text = line.text.unwrap_or_default();
        pieces(text, |piece| match piece {
            Piece::Header(range) if header.is_none() => header = json::parse(&text[range]).ok().and_then(Header::read),
            Piece::Entry(_, record) if record.time.is_some() => entry_first = true,
            _ => {}
        });
        header.is_none() && !entry_first
    };
    bytes.lines(0..len.min(HEADER_SEARCH), len, false, visit).map_err(Error::io("read", path))?;
    let path = path.display();
    match header {
        Some(header) if header.version <= FORMAT => Ok(header),
        Some(Header { version, .. }) => Err(ErrorKind::NotASession.because(format!(
            "{path} has session format {version}, and this pitree reads up to {FORMAT}. Update pitree."
        ))),
        None if entry_first => Err(ErrorKind::Damaged
            .because(format!("{path} has entries but has lost its header. `pitree repair FILE` writes a mended copy."))
            .with(Detail::File(path.to_string().into()))),
        None if len == 0 => Err(ErrorKind::NotASession.because(format!("{path} is empty, so it is not a Pi session."))),
        None => Err(ErrorKind::NotASession.because(format!("{path} is not a Pi session: it has no session header."))),
    }
}

/// Reads a file that has lost its header, as a session of `cwd`.
pub fn read_without_header(path: &Path, cwd: &Path) -> Result<Arc<Session>> {
    let (bytes, len) = open_bytes(path)?;
    Ok(Reader::new(Header::new(cwd, None), bytes, len).map_err(Error::io("read", path))?.session)
}
