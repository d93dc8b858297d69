//! The edits of the latest prompt, for the user to keep or undo.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use macro_rules_attribute::apply;
use parking_lot::Mutex;
use similar::DiffTag;

use super::{Event, UserChannel, buffers};
use crate::{
    error::{Error, ErrorKind, Result},
    session::transcript::line_diff,
    text::{bom_of, without_bom},
};

/// Lines `start` up to `end`, from 0, of the file as it is now.
#[apply(wire)]
pub struct Change {
    pub start: usize,
    pub end: usize,
    /// The lines that stood there.
    pub removed: Vec<String>,
}

/// Each file that the latest prompt changed: its text before, and as we left it.
#[derive(Default)]
pub struct Review(Mutex<IndexMap<PathBuf, (Option<String>, String)>>);

impl Review {
    pub fn is_pending(&self) -> bool {
        !self.0.lock().is_empty()
    }
}

impl UserChannel {
    pub(super) fn note_edit(&self, path: &Path, before: Option<String>, after: String) {
        let mut edits = self.runner.review.0.lock();
        let before = match (edits.get(path), before) {
            // What someone else changed between two of our edits is not ours to undo.
            (Some((first, left)), Some(found)) if *left != found => {
                Some(revert(first.as_deref().unwrap_or_default(), left, &found).unwrap_or(found))
            }
            (Some((first, _)), _) => first.clone(),
            (None, before) => before,
        };
        edits.insert(path.to_owned(), (before.clone(), after.clone()));
        let before = before.unwrap_or_default();
        let (diff, old): (_, Vec<&str>) = (line_diff(&before, &after), before.lines().collect());
        let changes = diff.ops().iter().map(|op| op.as_tag_tuple()).filter(|(tag, ..)| *tag != DiffTag::Equal);
        let changes = changes.map(|(_, was, is)| Change {
            start: is.start,
            end: is.end,
            removed: old.get(was).unwrap_or_default().iter().map(|line| crate::text::printable(line)).collect(),
        });
        self.event(Event::Edited {
            path: path.to_string_lossy().into(),
            changes: changes.collect(),
            before: before.clone(),
        });
    }

    /// Ends the review of one file, or of all.
    pub async fn review(&self, only: Option<&Path>, undo: bool) -> Result<()> {
        let chosen: Vec<PathBuf> =
            self.runner.review.0.lock().keys().filter(|it| only.is_none_or(|only| only == *it)).cloned().collect();
        for path in chosen {
            let Some((before, after)) = self.runner.review.0.lock().get(&path).cloned() else { continue };
            if undo {
                self.undo(&path, before, &after).await?;
            }
            self.runner.review.0.lock().shift_remove(&path);
            self.event(Event::Reviewed { paths: vec![path.to_string_lossy().into()] });
        }
        Ok(())
    }

    async fn undo(&self, path: &Path, before: Option<String>, after: &str) -> Result<()> {
        let clash = || {
            ErrorKind::Busy
                .because(format!("{} was changed since in the same lines, so it was left alone.", path.display()))
        };
        let reverted = |now: Option<&str>, _: Option<&_>| {
            revert(before.as_deref().unwrap_or_default(), after, now.unwrap_or_default()).ok_or_else(clash)
        };
        let left = buffers::change(&*self.runner.host, path, reverted).await?.after;
        if before.is_none() && left.trim().is_empty() && path.exists() {
            std::fs::remove_file(path).map_err(Error::io("remove", path))?;
        }
        Ok(())
    }
}

/// Takes the change from `before` to `after` out of `now`. `None` if the user has changed the same lines.
fn revert(before: &str, after: &str, now: &str) -> Option<String> {
    // A buffer has no BOM, though the file that Pi edited may.
    let bom = bom_of(now);
    let [before, after, now] = [before, after, now].map(without_bom);
    let (ours, theirs) = (line_diff(after, before), line_diff(after, now));
    let mut hunks = Vec::new();
    for diff in [&ours, &theirs] {
        let changed = diff.ops().iter().filter(|op| op.tag() != DiffTag::Equal);
        hunks.extend(
            changed.map(|op| (op.old_range(), op.new_range().filter_map(|at| diff.new_slice(at)).collect::<String>())),
        );
    }
    hunks.sort_by_key(|(range, _)| (range.start, range.end));
    hunks.dedup();
    let (mut text, mut at) = (bom.to_owned(), 0);
    for (range, replacement) in hunks {
        if range.start < at {
            return None;
        }
        text.extend((at..range.start).filter_map(|at| ours.old_slice(at)).chain([&*replacement]));
        at = range.end;
    }
    text.extend((at..).map_while(|at| ours.old_slice(at)));
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::revert;

    #[test]
    fn undo_keeps_what_the_user_typed_elsewhere() {
        assert_eq!(revert("a\nb\nc\n", "a\nB\nc\n", "new\na\nB\nc\nend\n").unwrap(), "new\na\nb\nc\nend\n");
    }

    #[test]
    fn undo_refuses_lines_that_the_user_changed_again() {
        assert_eq!(revert("a\nb\n", "a\nB\n", "a\nB!\n"), None);
    }

    #[test]
    fn undo_after_the_editors_own_undo_changes_nothing() {
        assert_eq!(revert("a\nb\n", "a\nB\n", "a\nb\n").unwrap(), "a\nb\n");
    }
}
