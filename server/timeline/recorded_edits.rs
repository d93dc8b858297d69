//! What a session's `edit` and `write` calls show of its changes, for turns that have no checkpoints.

use std::collections::BTreeMap;

use super::Differences;
use crate::{
    checkpoint::patch::{Content, FileDiff},
    error::Result,
    session::{Ix, Session, calls::ToolKind, json::Fields},
};

/// Stands between two pieces of one file.
const GAP: &str = "⋯\n";

/// The pieces of one file that calls name, before and after them.
#[derive(Default)]
struct Pieces {
    /// `None` for a file that the session had not met before it wrote it.
    before: Option<Vec<String>>,
    after: Vec<String>,
}

impl Pieces {
    fn edit(&mut self, old: &str, new: &str) {
        match self.after.iter_mut().find(|piece| !old.is_empty() && piece.contains(old)) {
            Some(piece) => *piece = piece.replacen(old, new, 1),
            None => {
                self.before.get_or_insert_default().push(old.to_owned());
                self.after.push(new.to_owned());
            }
        }
    }
}

fn joined(pieces: Vec<String>) -> Content {
    let with_line_end = |piece: String| if piece.is_empty() || piece.ends_with('\n') { piece } else { piece + "\n" };
    Content::plain(pieces.into_iter().map(with_line_end).collect::<Vec<_>>().join(GAP))
}

fn pieces(session: &Session, entries: &[Ix], only: Option<&str>) -> Result<BTreeMap<String, Pieces>> {
    let mut files = BTreeMap::<String, Pieces>::new();
    let writes = entries.iter().flat_map(|&entry| session.done_writes(entry).map(move |write| (entry, write)));
    for (entry, (indexed, path)) in writes.filter(|(_, (_, path))| only.is_none_or(|only| only == path.as_str())) {
        let call = session.stored_call(indexed)?;
        let file = files.entry(path.as_str().to_owned()).or_insert_with(|| {
            let mut earlier = session.ancestry(session[entry].parent).flat_map(|it| session.done_calls(it));
            Pieces { before: earlier.any(|call| call.path.as_ref() == Some(path)).then(Vec::new), after: Vec::new() }
        });
        if indexed.kind == ToolKind::Write {
            match session.recorded_hunks(entry)?.filter(|hunks| hunks.iter().any(|(old, _)| !old.is_empty())) {
                Some(hunks) => hunks.iter().for_each(|(old, new)| file.edit(old, new)),
                None => file.after = vec![call.arguments.text("content").to_owned()],
            }
            continue;
        }
        call.replacements().for_each(|(old, new)| file.edit(&old, &new));
    }
    Ok(files)
}

fn inexact(files: Vec<FileDiff>) -> Differences {
    let note = "There are no checkpoints for this, so these are only the pieces that its edits name.";
    Differences { files, exact: false, whole_files: false, note: Some(note.into()), shared: Default::default() }
}

pub fn of_turn(session: &Session, turn: &[Ix], only: Option<&str>) -> Result<Differences> {
    let diff = |(path, file): (String, Pieces)| FileDiff {
        path,
        before: file.before.map(joined),
        after: Some(joined(file.after)),
    };
    Ok(inexact(pieces(session, turn, only)?.into_iter().map(diff).collect()))
}

/// A file that both branches changed is shown as what each made of it.
pub fn between(session: &Session, base: Ix, entry: Ix, only: Option<&str>) -> Result<Differences> {
    let mut files = BTreeMap::new();
    for (path, file) in pieces(session, &session.only_on(Some(base), Some(entry)), only)? {
        files.insert(path.clone(), FileDiff { path, before: Some(joined(file.after)), after: file.before.map(joined) });
    }
    for (path, file) in pieces(session, &session.only_on(Some(entry), Some(base)), only)? {
        let diff = files.entry(path.clone()).or_insert(FileDiff { path, before: file.before.map(joined), after: None });
        diff.after = Some(joined(file.after));
    }
    Ok(inexact(files.into_values().collect()))
}
