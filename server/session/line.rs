//! Splits a line of a session file into its pieces. A sound line is one entry; a damaged one gives what can be saved.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;
use serde::de::IgnoredAny;

use super::{
    EntryId, Kind, json,
    scan::{Parent, Record, Scanned, scan},
};

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly every value is an entry")]
pub enum Piece {
    Header(Range<usize>),
    Entry(Range<usize>, Record),
    Damage(&'static str),
}

impl Piece {
    pub fn is_whole(&self) -> bool {
        !matches!(self, Self::Damage(_) | Self::Entry(_, Record { kind: Kind::Damaged, .. }))
    }
}

/// Calls `found` with each piece of `line`, in order.
pub fn pieces(line: &[u8], mut found: impl FnMut(Piece)) {
    let whole = trim(line, 0..line.len());
    if whole.is_empty() {
        return;
    }
    if let Some(piece) = read(line, whole.clone()) {
        return found(piece);
    }
    if line.contains(&0) {
        found(Piece::Damage("The line holds NUL bytes, as a crash leaves them."));
    }
    let mut start = 0;
    for part in line.split(|&byte| byte == 0) {
        salvage(line, trim(line, start..start + part.len()), &mut found);
        start += part.len() + 1;
    }
}

fn trim(line: &[u8], range: Range<usize>) -> Range<usize> {
    let part = &line[range.clone()];
    let rest = part.strip_prefix("\u{feff}".as_bytes()).unwrap_or(part).trim_ascii_start();
    let start = range.end - rest.len();
    start..start + rest.trim_ascii_end().len()
}

fn read(line: &[u8], range: Range<usize>) -> Option<Piece> {
    Some(match scan(&line[range.clone()])? {
        Scanned::Header => Piece::Header(range),
        Scanned::Entry(record) => Piece::Entry(range, record),
    })
}

/// Takes whole entries from the front, then from the back; what is left between them is torn.
fn salvage(line: &[u8], mut rest: Range<usize>, found: &mut impl FnMut(Piece)) {
    let mut whole = 0;
    while let Some(end) = first_value_len(&line[rest.clone()]).map(|len| rest.start + len)
        && let Some(piece) = read(line, rest.start..end)
    {
        found(piece);
        whole += 1;
        rest = trim(line, end..rest.end);
    }
    let mut behind = Vec::new();
    // A torn line may happen to end with a content block, which has a type too but no timestamp.
    while let Some(start) = last_object_start(&line[rest.clone()]).map(|at| rest.start + at)
        && let Some(piece @ Piece::Entry(_, Record { time: Some(_), .. })) = read(line, start..rest.end)
    {
        behind.push(piece);
        rest = trim(line, rest.start..start);
    }
    if whole > 1 || !behind.is_empty() {
        found(Piece::Damage("Entries share this line; the whole ones were recovered."));
    }
    if first_value_len(&line[rest.clone()]).is_some() {
        found(Piece::Damage("The line is not a session entry."));
    } else if !rest.is_empty() {
        found(Piece::Damage("The line is cut short or is not JSON."));
        if let Some(record) = placeholder(&line[rest.clone()]) {
            found(Piece::Entry(rest, record));
        }
    }
    behind.into_iter().rev().for_each(found);
}

fn first_value_len(bytes: &[u8]) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter::<IgnoredAny>();
    values.next()?.ok().map(|_| values.byte_offset())
}

/// Matches braces from the end, which needs nothing of the torn text before them.
fn last_object_start(bytes: &[u8]) -> Option<usize> {
    let (mut depth, mut in_string) = (0usize, false);
    for (at, &byte) in bytes.iter().enumerate().rev() {
        match byte {
            b'}' if !in_string => depth += 1,
            _ if depth == 0 => return None,
            b'"' => in_string ^= bytes[..at].iter().rev().take_while(|&&before| before == b'\\').count() % 2 == 0,
            b'{' if !in_string && depth == 1 => return Some(at),
            b'{' if !in_string => depth -= 1,
            _ => {}
        }
    }
    None
}

/// Stands in for a torn entry that still shows its links, so that branches and boundaries hold.
fn placeholder(torn: &[u8]) -> Option<Record> {
    static LINKS: LazyLock<Regex> =
        LazyLock::new(|| json::pattern(r#""id":\s*"([^"\\]+)",\s*"parentId":\s*(?:null|"([^"\\]+)")"#));
    let text = String::from_utf8_lossy(torn);
    let links = LINKS.captures(&text)?;
    let parent = links.get(2).map_or(Parent::Root, |id| Parent::Id(id.as_str().into()));
    Some(Record::new(Kind::Damaged, Some(EntryId::from(&links[1])), parent))
}
