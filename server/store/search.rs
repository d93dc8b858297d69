//! Full-text search over session files. There is no index to go stale: stored bytes are sieved, and few lines decoded.

use std::path::Path;

use super::{
    catalog::Summary,
    lines::Line,
    reader::{Reader, open_bytes},
};
use crate::session::{
    EntryId, Kind, json,
    line::{Piece, pieces},
    query::{Query, full_text},
    scan::{Link, Record},
};

pub struct Match {
    pub entry: EntryId,
    pub kind: Kind,
    pub snippet: String,
}

/// Calls `visit` with each entry on a line that `sieve` lets through, its offset and its text, until it says false.
/// A file that went away meanwhile has no entries.
fn candidates<S>(
    path: &Path,
    query: &Query,
    state: &mut S,
    sieve: impl Fn(&S, &[u8]) -> bool,
    mut visit: impl FnMut(&mut S, Record, u64, &str) -> bool,
) {
    let Ok((bytes, len)) = open_bytes(path) else { return };
    let _ = bytes.lines(0..len, len, false, |Line { offset, text, .. }| {
        let mut more = true;
        if let Some(line) = text.filter(|line| sieve(state, line)) {
            pieces(line, |piece| {
                if let Piece::Entry(range, record) = piece
                    && let Ok(entry) = json::parse_entry(&line[range.clone()])
                {
                    more = more && visit(state, record, offset + range.start as u64, &full_text(&entry));
                }
            });
        }
        more && !query.cancel.is_cancelled()
    });
}

/// Up to `limit` entries that hold all of the query, on any branch.
pub fn matches(path: &Path, query: &Query, limit: usize) -> Vec<Match> {
    let mut found: Vec<Match> = Vec::new();
    let mut index = None;
    let sieve = |_: &_, line: &[u8]| query.terms.iter().all(|term| term.may_match(line));
    candidates(path, query, &mut found, sieve, |found, record, offset, text| {
        if query.matches(text) {
            let entry = match (record.kind, record.link) {
                (Kind::Label, Link::Entry(target)) => Some(target),
                // Format 1 stores no ids; the index derives them.
                _ => record.id.or_else(|| {
                    let session = &index.get_or_insert_with(|| Reader::open(path)).as_ref().ok()?.session;
                    let at = session.nodes.binary_search_by_key(&offset, |node| node.span.offset).ok()?;
                    Some(session.nodes[at].id.clone())
                }),
            };
            let fresh = entry.filter(|entry| !found.iter().rev().take(8).any(|hit| hit.entry == *entry));
            found.extend(fresh.map(|entry| Match { entry, kind: record.kind, snippet: query.snippet(text) }));
        }
        found.len() < limit
    });
    found
}

/// How well a session matches, or `None` if some term is nowhere in it. Without `rank`, the search ends as soon as
/// all terms are found.
pub fn relevance(summary: &Summary, query: &Query, rank: bool) -> Option<u32> {
    const ENOUGH: u32 = 20;
    let place = format!("{} {}", summary.id, summary.cwd.display());
    let opening = format!("{} {}", summary.first_message, summary.name.as_ref().map_or(summary.title(), |_| ""));
    let fields = [(summary.name.as_deref().unwrap_or_default(), 100), (&opening, 40), (&place, 1)];
    let in_fields =
        |term: &crate::session::query::Term| fields.iter().filter(|it| term.matches(it.0)).map(|it| it.1).sum();
    let mut scores: Vec<u32> = query.terms.iter().map(in_fields).collect();
    let wanted = if rank { ENOUGH } else { 1 };
    if scores.iter().any(|&score| score < wanted) {
        let sieve = |scores: &Vec<u32>, line: &[u8]| {
            query.terms.iter().zip(scores).any(|(term, &score)| score < wanted && term.may_match(line))
        };
        candidates(&summary.path, query, &mut scores, sieve, |scores, _, _, text| {
            query.terms.iter().zip(scores.iter_mut()).for_each(|(term, score)| *score += u32::from(term.matches(text)));
            scores.iter().any(|&score| score < wanted)
        });
    }
    (!scores.contains(&0)).then(|| scores.iter().sum())
}
