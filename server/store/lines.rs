//! The bytes of a session, on disk or in memory, and its lines.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    ops::Range,
};

use parking_lot::RwLock;

use crate::{
    platform,
    session::{Bodies, Span},
};

/// A longer line is reported and skipped without being loaded.
const MAX_LINE: u64 = 256 << 20;
pub const READ_SIZE: u64 = 64 << 10;

pub enum Bytes {
    File(File),
    Memory(RwLock<Vec<u8>>),
}

pub struct Line<'a> {
    pub offset: u64,
    /// Without the newline. `None` for a line over [`MAX_LINE`].
    pub text: Option<&'a [u8]>,
    /// Where the next line starts.
    pub end: u64,
    pub terminated: bool,
}

impl Bytes {
    /// Visits the lines that start in `starts`, until `visit` says false. Nothing at or after `limit` is read.
    /// With `resync`, the range may begin inside a line, which then belongs to the range before.
    pub fn lines(
        &self,
        starts: Range<u64>,
        limit: u64,
        resync: bool,
        mut visit: impl FnMut(Line) -> bool,
    ) -> io::Result<()> {
        let mut offset = starts.start - u64::from(resync);
        let size = limit.saturating_sub(offset);
        let mut input = BufReader::with_capacity(size.min(READ_SIZE) as usize, At(self, offset).take(size));
        if resync {
            offset += input.by_ref().take(starts.end - offset).skip_until(b'\n')? as u64;
        }
        let mut long = Vec::new();
        while offset < starts.end {
            let buffer = input.fill_buf()?;
            let (line, consumed) = match memchr::memchr(b'\n', buffer) {
                Some(at) => {
                    (Line { offset, text: Some(&buffer[..at]), end: offset + at as u64 + 1, terminated: true }, at + 1)
                }
                None if buffer.is_empty() => break,
                None => (long_line(&mut input, &mut long, offset, limit)?, 0),
            };
            offset = line.end;
            if !visit(line) {
                break;
            }
            input.consume(consumed);
        }
        Ok(())
    }
}

fn long_line<'a>(input: &mut impl BufRead, text: &'a mut Vec<u8>, offset: u64, limit: u64) -> io::Result<Line<'a>> {
    text.clear();
    let end = offset + input.take(MAX_LINE + 1).read_until(b'\n', text)? as u64;
    let terminated = text.pop_if(|last| *last == b'\n').is_some();
    if text.len() as u64 <= MAX_LINE {
        return Ok(Line { offset, text: Some(text), end, terminated });
    }
    let end = end + input.skip_until(b'\n')? as u64;
    Ok(Line { offset, text: None, end, terminated: end < limit })
}

/// Reads at an offset of its own, so that threads can share one handle.
struct At<'a>(&'a Bytes, u64);

impl Read for At<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match self.0 {
            Bytes::File(file) => platform::read_at(file, buffer, self.1)?,
            Bytes::Memory(bytes) => bytes.read().get(self.1 as usize..).unwrap_or_default().read(buffer)?,
        };
        self.1 += count as u64;
        Ok(count)
    }
}

impl Bodies for Bytes {
    fn read(&self, span: Span) -> io::Result<Vec<u8>> {
        let mut body = vec![0; span.len as usize];
        At(self, span.offset).read_exact(&mut body)?;
        Ok(body)
    }
}
