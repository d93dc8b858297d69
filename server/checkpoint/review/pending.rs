//! All that is pending in one file. Its turns are taken back newest first, in memory, so a turn is found even where a
//! later one has changed its lines. Parts that overlap are shown as one hunk.

use std::ops::Range;

use super::file_review::{Contents, Edit, LoadedReview, Side, State};
use crate::checkpoint::patch::{FileChange, FileStatus};

/// A review's place among those of its file, oldest first, and a part's place in it.
pub type PartIndex = (usize, usize);

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ShownHunk {
    /// The newest first.
    pub parts: Vec<PartIndex>,
    pub present: Range<usize>,
    /// Its lines in [`PendingFile::before`].
    pub before: Range<usize>,
    /// None of it can be undone.
    pub is_blocked: bool,
    /// The file has unsaved text, which lacks it.
    pub is_on_disk_only: bool,
}

pub struct PendingFile {
    pub present: Contents,
    /// With all undone that can be.
    pub before: Contents,
    /// In order. Changes that cancel each other out are not among them.
    pub hunks: Vec<ShownHunk>,
    /// Those too.
    pub parts: Vec<PartIndex>,
    /// For each review that has pending parts, what they come to.
    pub summaries: Vec<(usize, FileChange)>,
    /// The lines, added and removed, of the parts that `before` could not be rid of.
    unmatched_lines: (usize, usize),
}

impl PendingFile {
    pub fn new(reviews: &[LoadedReview], present: Contents) -> Self {
        let (hunks, parts, summaries, unmatched_lines) = Default::default();
        let mut file = Self { before: present.clone(), present, hunks, parts, summaries, unmatched_lines };
        let mut has_lines = true;
        for (at, loaded) in reviews.iter().enumerate().rev() {
            let after = file.before.clone();
            let switched = loaded.switch(&mut file.before, &loaded.parts_that(|_, it| it != State::Kept), Side::Before);
            let blocked = switched.blocked.iter().map(|(part, _)| part);
            let own: Vec<PartIndex> = switched.done.iter().chain(blocked).map(|&part| (at, part)).collect();
            if own.is_empty() {
                continue;
            }
            has_lines &= after.is_text() && loaded.review.parts.iter().all(|part| part.hunk.is_some());
            file.parts.extend(own);
            let mut change = summary(&loaded.review.change.path, &file.before, &after);
            for hunk in switched.blocked.iter().filter_map(|&(part, _)| loaded.review.parts[part].hunk.as_ref()) {
                file.count_unmatched(&mut change, hunk.after.len(), hunk.before.len());
            }
            file.summaries.push((at, FileChange { shared: loaded.review.is_shared.then_some(true), ..change }));
            for edits in switched.passes {
                file.add(at, edits, false);
            }
            let unchanged = |(part, lines): (usize, Range<usize>)| Edit { part, length: lines.len(), lines };
            file.add(at, switched.blocked.into_iter().map(unchanged).collect(), true);
        }
        if !has_lines {
            let is_blocked = file.before == file.present && file.hunks.iter().any(|hunk| hunk.is_blocked);
            let whole = ShownHunk { parts: file.parts.clone(), is_blocked, ..ShownHunk::default() };
            file.hunks = Vec::from_iter((is_blocked || file.before != file.present).then_some(whole));
            return file;
        }
        if file.hunks.is_empty() {
            return file;
        }
        let (before, present) = (super::lines(&file.before.bytes), super::lines(&file.present.bytes));
        file.hunks.retain(|hunk| hunk.is_blocked || before[hunk.before.clone()] != present[hunk.present.clone()]);
        file
    }

    pub fn summary(&self, path: &str) -> FileChange {
        let (change, (added, removed)) = (summary(path, &self.before, &self.present), self.unmatched_lines);
        let shared = self.summaries.iter().find_map(|(_, of_turn)| of_turn.shared);
        FileChange { added: change.added + added, removed: change.removed + removed, shared, ..change }
    }

    fn count_unmatched(&mut self, change: &mut FileChange, added: usize, removed: usize) {
        (change.added, change.removed) = (change.added + added, change.removed + removed);
        self.unmatched_lines = (self.unmatched_lines.0 + added, self.unmatched_lines.1 + removed);
    }

    /// For a file with unsaved text: adds the open parts that only `on_disk` has, as one hunk without lines.
    pub fn add_disk(&mut self, reviews: &[LoadedReview], on_disk: Contents) {
        let mut reviews = reviews.to_vec();
        for (at, loaded) in reviews.iter_mut().enumerate() {
            for part in loaded.parts_that(|part, state| state != State::Open || self.parts.contains(&(at, part))) {
                loaded.review.parts[part].state = State::Kept;
            }
        }
        let mut disk = Self::new(&reviews, on_disk);
        disk.hunks.retain(|hunk| !hunk.is_blocked);
        let mut parts: Vec<PartIndex> = disk.hunks.into_iter().flat_map(|hunk| hunk.parts).collect();
        if parts.is_empty() {
            return;
        }
        parts.sort_by(|a, b| b.cmp(a));
        for (review, on_disk) in disk.summaries {
            let known = self.summaries.iter().position(|(it, _)| *it == review);
            let mut change = match known {
                Some(at) => self.summaries.remove(at).1,
                None => FileChange { added: 0, removed: 0, ..on_disk },
            };
            self.count_unmatched(&mut change, on_disk.added, on_disk.removed);
            self.summaries.push((review, change));
        }
        self.parts.extend(&parts);
        self.hunks.insert(0, ShownHunk { parts, is_on_disk_only: true, ..ShownHunk::default() });
    }

    /// Joins `edits` of the text that the newer turns' undoing left with the hunks so far.
    fn add(&mut self, review: usize, edits: Vec<Edit>, is_blocked: bool) {
        let growth = |from: usize, to: usize| to as isize - from as isize;
        let known = self.hunks.drain(..).map(|hunk| Stretch {
            to_present: growth(hunk.before.len(), hunk.present.len()),
            to_before: 0,
            lines: hunk.before,
            parts: hunk.parts,
            is_blocked: hunk.is_blocked,
        });
        let new = edits.into_iter().map(|edit| Stretch {
            to_present: 0,
            to_before: growth(edit.lines.len(), edit.length),
            lines: edit.lines,
            parts: vec![(review, edit.part)],
            is_blocked,
        });
        let (mut present_shift, mut before_shift) = (0, 0);
        for Stretch { lines, to_present, to_before, mut parts, is_blocked } in joined(known.chain(new).collect()) {
            let shifted = |shift: &mut isize, growth: isize| {
                let start = lines.start.saturating_add_signed(*shift);
                *shift += growth;
                start..lines.end.saturating_add_signed(*shift)
            };
            parts.sort_by(|a, b| b.cmp(a));
            let (present, before) = (shifted(&mut present_shift, to_present), shifted(&mut before_shift, to_before));
            self.hunks.push(ShownHunk { parts, present, before, is_blocked, is_on_disk_only: false });
        }
    }
}

/// Lines of a text that is between the present and the one before, and how many more those two have in their place.
struct Stretch {
    lines: Range<usize>,
    to_present: isize,
    to_before: isize,
    parts: Vec<PartIndex>,
    is_blocked: bool,
}

fn joined(mut stretches: Vec<Stretch>) -> Vec<Stretch> {
    stretches.sort_by_key(|stretch| (stretch.lines.start, stretch.lines.end));
    let mut joined: Vec<Stretch> = Vec::new();
    for next in stretches {
        match joined.last_mut().filter(|last| next.lines.start <= last.lines.end) {
            Some(last) => {
                last.lines.end = last.lines.end.max(next.lines.end);
                last.to_present += next.to_present;
                last.to_before += next.to_before;
                last.parts.extend(next.parts);
                last.is_blocked &= next.is_blocked;
            }
            None => joined.push(next),
        }
    }
    joined
}

fn summary(path: &str, before: &Contents, after: &Contents) -> FileChange {
    let [before, after] = [before, after].map(|it| it.version.hash().map(|_| &it.bytes[..]));
    let is_gone = before.is_none() && after.is_none();
    let change = FileChange::between(path, before, after);
    // The user deleted it, and not the turn.
    if is_gone { FileChange { status: FileStatus::Modified, ..change } } else { change }
}
