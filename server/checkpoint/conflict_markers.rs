//! Files in which git has marked a conflict.

use super::{
    Database, Key, Version,
    patch::MAX_BYTES_BY_LINES,
    review::{Contents, LoadedReview, Side, lines},
};
use crate::error::Result;

fn is_marker(line: &[u8]) -> bool {
    ["<<<<<<<", "|||||||", "=======", ">>>>>>>"].iter().any(|marker| line.starts_with(marker.as_bytes()))
}

impl Database {
    pub fn has_markers(&self, version: Version) -> Result<bool> {
        let bytes = self.contents(version)?.map(|it| it.bytes).unwrap_or_default();
        Ok(["<<<<<<< ", "\n>>>>>>> "].iter().all(|marker| memchr::memmem::find(&bytes, marker.as_bytes()).is_some()))
    }

    /// `now`, but for what differs outside the conflicts from a merge of `sides`: the base, ours and theirs.
    pub(super) fn without_edits_beside_conflict(&self, sides: [Version; 3], now: Version) -> Result<Version> {
        let read = |version| self.contents(version).map(|it| it.filter(|it| it.bytes.len() <= MAX_BYTES_BY_LINES));
        let (Some(base), Some(ours), Some(theirs), Some(mut file)) =
            (read(sides[0])?, read(sides[1])?, read(sides[2])?, read(now)?)
        else {
            return Ok(now);
        };
        let merged = diffy::merge_bytes(&base.bytes, &ours.bytes, &theirs.bytes).unwrap_or_else(|marked| marked);
        let edits = LoadedReview::new(
            Key::default(),
            String::new(),
            Contents::text(merged, file.mode().unwrap_or(0)),
            file.clone(),
        );
        let (before, after) = (lines(&edits.before.bytes), lines(&edits.after.bytes));
        let is_beside = |part: usize, _| {
            let hunk = edits.review.parts[part].hunk.as_ref();
            hunk.is_some_and(|it| {
                !before[it.before.clone()].iter().chain(&after[it.after.clone()]).any(|line| is_marker(line))
            })
        };
        edits.switch(&mut file, &edits.parts_that(is_beside), Side::Before);
        self.store(&file)
    }
}
