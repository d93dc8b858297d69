//! Which prompt wrote a line. It matches the text of a file with what the project's sessions wrote to it, so it needs
//! no git and no record beyond the sessions and their checkpoints. It knows no editor.

mod cache;
mod matching;
mod pieces;
#[cfg(test)]
mod tests;
mod writes;

use macro_rules_attribute::apply;
use tokio_util::sync::CancellationToken;

use crate::{
    checkpoint::Project,
    error::{ErrorKind, Result},
    session::{EntryId, calls::ProjectPath, time},
    store::folder::Storage,
};

pub const MAX_BYTES: usize = 16 << 20;

/// Lines from 0 that one step wrote. `end` is exclusive.
#[apply(wire)]
pub struct BlameRange {
    pub start: usize,
    pub end: usize,
    /// The session's file.
    pub path: String,
    pub session_title: String,
    /// The result of the call that wrote them.
    pub entry_id: EntryId,
    pub prompt_id: EntryId,
    /// Its start, in one line.
    pub prompt: String,
    /// Of the prompt.
    pub time: String,
    /// `time` as `2025-11-20 14:03`, in local time.
    pub time_text: String,
}

/// Finds what the sessions of one folder wrote to a file.
pub struct Blamer<'a> {
    pub storage: Storage,
    /// If it may have checkpoints.
    pub project: Option<Project>,
    pub file: ProjectPath,
    pub cancel: &'a CancellationToken,
}

pub fn blame(folders: &[Blamer], text: &str) -> Result<Vec<BlameRange>> {
    let mut writes = Vec::new();
    for folder in folders {
        check_size(folder.file.as_str(), text.len())?;
        writes.extend(folder.writes(text)?);
    }
    // The oldest first. Of a step and its copies in forks, the original is last.
    writes.sort_by(|(a, of_a), (b, of_b)| (of_a.time, b.created, &b.path).cmp(&(of_b.time, a.created, &a.path)));
    let found = matching::attribute(text, writes.iter().map(|(_, write)| &write.pieces));
    let range = |(lines, source): (std::ops::Range<usize>, usize)| {
        let (session, write): &(cache::Source, writes::Write) = &writes[source];
        BlameRange {
            start: lines.start,
            end: lines.end,
            path: session.path.clone(),
            session_title: session.title.clone(),
            entry_id: write.entry_id.as_str().into(),
            prompt_id: write.prompt_id.as_str().into(),
            prompt: write.prompt.clone(),
            time: time::iso(write.prompt_time),
            time_text: time::dated(write.prompt_time),
        }
    };
    Ok(found.into_iter().map(range).collect())
}

pub fn check_size(file: &str, bytes: usize) -> Result<()> {
    if bytes <= MAX_BYTES {
        return Ok(());
    }
    Err(ErrorKind::InvalidParams.because(format!("{file} is larger than {} MiB, the limit of blame.", MAX_BYTES >> 20)))
}
