//! What one turn did to one file, in parts that are kept or undone one by one.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use serde::{Deserialize, Serialize};

use super::hunks::{self, BOM, Finder, Found, Hunk, Line, lines};
use crate::{
    checkpoint::{
        Change, Database, Hash, Key, Version, Write, merge::merge_stretches, patch::MAX_BYTES_BY_LINES,
        working_copy::Folders,
    },
    error::Result,
};

#[derive(Clone, Serialize, Deserialize)]
pub struct FileReview {
    /// The turn's prompt.
    pub turn: Key,
    /// Its path is absolute for a file outside the project.
    pub change: Change,
    pub parts: Vec<Part>,
    /// Of the folders above the file, those that the turn found there.
    pub folders: Folders,
    /// The file in git's `HEAD` before any commit of the turn's last change to it.
    pub committed: Option<Hash>,
    /// Someone else may have made the change, or a part of it.
    #[serde(default)]
    pub is_shared: bool,
    /// By its number, what each undo wrote to the file and for its sake, so that a redo gives back the very bytes.
    #[serde(default)]
    pub undos: BTreeMap<u64, BTreeMap<String, Write>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Part {
    /// `None` for a change that has no lines: a deletion, a link, a mode, a binary or very large file.
    pub hunk: Option<Hunk>,
    pub state: State,
    /// It only brought the file back to what git had, as by `git stash`. No later commit makes that the user's wish.
    #[serde(default)]
    pub was_in_head: bool,
}

/// What was last decided. The file has the last word: a part that is undone and there again is pending, and one that
/// is open and not there is not.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    Open,
    Kept,
    /// By the undo of this number, which a redo takes back.
    Undone(u64),
    /// By a restore.
    TakenAway,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Side {
    Before,
    After,
}

/// A file's version with its bytes, which need not be stored.
#[derive(Clone, PartialEq)]
pub struct Contents {
    pub version: Version,
    pub bytes: Arc<Vec<u8>>,
}

/// Lines that gave way to `length` others.
pub struct Edit {
    pub part: usize,
    pub lines: Range<usize>,
    pub length: usize,
}

/// What came of bringing parts to one side. A part that is in neither list was on that side already.
#[derive(Default)]
pub struct Switched {
    pub done: Vec<usize>,
    /// Those that were changed since, with the lines in their place in the end.
    pub blocked: Vec<(usize, Range<usize>)>,
    /// The edits of each pass count the lines that the pass before it left.
    pub passes: Vec<Vec<Edit>>,
}

impl Contents {
    pub fn is_text(&self) -> bool {
        matches!(self.version, Version::File { .. }) && !self.bytes.contains(&0)
    }

    /// Whether it is reviewed line by line.
    pub fn has_lines(&self) -> bool {
        self.is_text() && self.bytes.len() <= MAX_BYTES_BY_LINES
    }

    pub fn text(bytes: Vec<u8>, mode: u32) -> Self {
        Self { version: Version::File { hash: Hash::of(&bytes), mode }, bytes: bytes.into() }
    }

    pub fn mode(&self) -> Option<u32> {
        if let Version::File { mode, .. } = self.version { Some(mode) } else { None }
    }
}

impl Database {
    /// `None` if it is not stored.
    pub fn contents(&self, version: Version) -> Result<Option<Contents>> {
        let bytes = match version.hash() {
            Some(hash) => self.find(hash)?,
            None => (version == Version::Absent).then(Vec::new),
        };
        Ok(bytes.map(|bytes| Contents { version, bytes: bytes.into() }))
    }

    pub fn store(&self, contents: &Contents) -> Result<Version> {
        contents.version.hash().map(|_| self.put(&contents.bytes)).transpose().map(|_| contents.version)
    }

    /// `now` with each hunk from `from` to `to`, as an undo would find it. `None` unless all are found.
    pub(in crate::checkpoint) fn merge_by_hunks(
        &self,
        from: Version,
        now: Version,
        to: Version,
    ) -> Result<Option<Version>> {
        let (Some(after), Some(mut file), Some(before)) =
            (self.contents(from)?, self.contents(now)?, self.contents(to)?)
        else {
            return Ok(None);
        };
        // A file that comes or goes does so whole.
        if [from, now, to].contains(&Version::Absent) {
            return Ok(None);
        }
        let change = LoadedReview::new(Key::default(), String::new(), before, after);
        let is_whole = change.switch(&mut file, &change.parts_that(|_, _| true), Side::Before).blocked.is_empty();
        is_whole.then(|| self.store(&file)).transpose()
    }
}

impl FileReview {
    pub fn latest_undo(&self) -> Option<u64> {
        self.parts
            .iter()
            .filter_map(|part| if let State::Undone(number) = part.state { Some(number) } else { None })
            .max()
    }
}

impl State {
    fn side(self) -> Side {
        if matches!(self, Self::Open | Self::Kept) { Side::After } else { Side::Before }
    }
}

/// A review with the file before and after its turn.
#[derive(Clone)]
pub struct LoadedReview {
    pub review: FileReview,
    pub before: Contents,
    pub after: Contents,
}

fn parts_between(before: &Contents, after: &Contents) -> Vec<Part> {
    let has_lines = after.has_lines() && (before.has_lines() || before.version == Version::Absent);
    let hunks = if has_lines { hunks::split(&lines(&before.bytes), &lines(&after.bytes)) } else { Vec::new() };
    let hunks = if hunks.is_empty() { vec![None] } else { hunks.into_iter().map(Some).collect() };
    hunks.into_iter().map(|hunk| Part { hunk, state: State::Open, was_in_head: false }).collect()
}

impl LoadedReview {
    pub fn new(turn: Key, path: String, before: Contents, after: Contents) -> Self {
        let review = FileReview {
            turn,
            change: Change { path, before: before.version, after: after.version },
            parts: if before == after { Vec::new() } else { parts_between(&before, &after) },
            folders: Folders::new(),
            committed: None,
            is_shared: false,
            undos: BTreeMap::new(),
        };
        Self { review, before, after }
    }

    pub fn parts_that(&self, test: impl Fn(usize, State) -> bool) -> Vec<usize> {
        (0..self.review.parts.len()).filter(|&part| test(part, self.review.parts[part].state)).collect()
    }

    /// Brings the `chosen` parts, which are in order, to the side `wanted` in `file`.
    pub fn switch(&self, file: &mut Contents, chosen: &[usize], wanted: Side) -> Switched {
        let (from, to) = if wanted == Side::Before { (&self.after, &self.before) } else { (&self.before, &self.after) };
        let hunks: Option<Vec<&Hunk>> = self.review.parts.iter().map(|part| part.hunk.as_ref()).collect();
        let may_be_absent = file.version == Version::Absent && self.before.version == Version::Absent;
        let mut switched = Switched::default();
        let mut sides: Vec<Side> = self.review.parts.iter().map(|part| part.state.side()).collect();
        match hunks {
            _ if chosen.is_empty() || file.version == to.version => {}
            Some(hunks) if file.is_text() || may_be_absent => {
                if file.version == from.version {
                    sides.fill(if wanted == Side::Before { Side::After } else { Side::Before });
                }
                let mut rewrite = Rewrite::new(self, hunks, sides, wanted);
                let bytes = rewrite.run(&file.bytes, chosen, &mut switched);
                if !switched.done.is_empty() {
                    let is_whole = rewrite.sides.iter().all(|&side| side == wanted);
                    *file = rewritten(file, bytes, if is_whole { [from, to] } else { [file, file] });
                }
            }
            _ if file.version == from.version => {
                switched.done = chosen.to_vec();
                *file = to.clone();
            }
            _ => match merged_whole(from, file, to) {
                Some(merged) => (switched.done, *file) = (chosen.to_vec(), merged),
                None => switched.blocked = chosen.iter().map(|&part| (part, 0..0)).collect(),
            },
        }
        switched.blocked.retain(|&(part, _)| self.review.parts[part].state.side() != wanted);
        switched
    }
}

/// For text that is too large to have hunks.
fn merged_whole(from: &Contents, file: &Contents, to: &Contents) -> Option<Contents> {
    let applies = [from, file, to].iter().all(|it| it.is_text()) && from.bytes != to.bytes;
    Some(Contents::text(applies.then(|| merge_stretches(&from.bytes, &file.bytes, &to.bytes))??, file.mode()?))
}

/// `file` with these lines. What belongs to no hunk goes from `from` to `to`: the BOM, the mode, and being there.
fn rewritten(file: &Contents, lines: Vec<u8>, [from, to]: [&Contents; 2]) -> Contents {
    if to.version == Version::Absent && lines.is_empty() {
        return to.clone();
    }
    let has_bom = |contents: &Contents| contents.bytes.starts_with(BOM);
    let bom = if has_bom(if has_bom(file) == has_bom(from) { to } else { file }) { BOM } else { &[] };
    let mode = if file.mode() == from.mode() { to.mode().or(file.mode()) } else { file.mode().or(to.mode()) };
    Contents::text([bom, &lines].concat(), mode.unwrap_or(0o644))
}

struct Rewrite<'a> {
    before: Vec<Line<'a>>,
    after: Vec<Line<'a>>,
    hunks: Vec<&'a Hunk>,
    /// Which side of each hunk the text is taken to hold.
    sides: Vec<Side>,
    wanted: Side,
}

impl<'a> Rewrite<'a> {
    fn new(loaded: &'a LoadedReview, hunks: Vec<&'a Hunk>, sides: Vec<Side>, wanted: Side) -> Self {
        Self { before: lines(&loaded.before.bytes), after: lines(&loaded.after.bytes), hunks, sides, wanted }
    }

    fn lines_of(&self, part: usize, side: Side) -> &[Line<'a>] {
        let Hunk { before, after } = self.hunks[part];
        if side == Side::Before { &self.before[before.clone()] } else { &self.after[after.clone()] }
    }

    /// The text that `sides` make, and each hunk's lines in it.
    fn expected(&self) -> (Vec<Line<'a>>, Vec<Range<usize>>) {
        let (mut text, mut places, mut copied) = (Vec::new(), Vec::new(), 0);
        for (part, hunk) in self.hunks.iter().enumerate() {
            text.extend(&self.after[copied..hunk.after.start]);
            let start = text.len();
            text.extend(self.lines_of(part, self.sides[part]));
            places.push(start..text.len());
            copied = hunk.after.end;
        }
        text.extend(&self.after[copied..]);
        (text, places)
    }

    /// It takes a second pass only where a guess of `sides` was wrong, or two hunks were found in one place.
    fn run(&mut self, bytes: &[u8], chosen: &[usize], switched: &mut Switched) -> Vec<u8> {
        let mut text = lines(bytes).concat();
        let mut left = chosen.to_vec();
        let mut corrected = vec![false; self.sides.len()];
        loop {
            let (sides_before, (expected, places)) = (self.sides.clone(), self.expected());
            let present = lines(&text);
            let finder = Finder::new(&expected, &present);
            let mut output = Output::new(&expected, &present);
            switched.blocked.clear();
            left.retain(|&part| {
                let other_side = if self.sides[part] == Side::Before { Side::After } else { Side::Before };
                let other = self.lines_of(part, other_side);
                match finder.find(places[part].clone(), other) {
                    Found::AsExpected(_) if self.sides[part] == self.wanted => return false,
                    Found::AsExpected(lines) if lines.start < output.copied => {}
                    Found::AsExpected(lines) => {
                        output.replace(part, lines, other);
                        switched.done.push(part);
                        self.sides[part] = self.wanted;
                        return false;
                    }
                    Found::OtherSide if !std::mem::replace(&mut corrected[part], true) => {
                        self.sides[part] = other_side;
                        return other_side != self.wanted;
                    }
                    Found::OtherSide => switched.blocked.push((part, 0..0)),
                    Found::Changed(lines) => switched.blocked.push((part, lines)),
                }
                true
            });
            let edits;
            (text, edits) = output.finish();
            switched.passes.push(edits);
            if left.is_empty() || self.sides == sides_before {
                return text;
            }
        }
    }
}

/// The present text, with some lines replaced.
struct Output<'a> {
    present: &'a [Line<'a>],
    copied: usize,
    /// The present line ending, if that is no longer the expected one.
    new_ending: Option<&'static [u8]>,
    bytes: Vec<u8>,
    edits: Vec<Edit>,
}

fn ending(lines: &[Line]) -> Option<&'static [u8]> {
    let crlf = lines.iter().filter(|line| line.ends_with(b"\r\n")).count();
    let all = lines.iter().filter(|line| line.ends_with(b"\n")).count();
    (all > 0).then_some(if crlf * 2 > all { b"\r\n" } else { b"\n" })
}

impl<'a> Output<'a> {
    fn new(expected: &[Line], present: &'a [Line<'a>]) -> Self {
        let new_ending = ending(present).filter(|&now| ending(expected).is_some_and(|then| then != now));
        Self { present, copied: 0, new_ending, bytes: Vec::new(), edits: Vec::new() }
    }

    /// A line that was the last, and had no ending, gets one.
    fn push(&mut self, line: &[u8]) {
        if self.bytes.last().is_some_and(|&byte| byte != b'\n') {
            self.bytes.extend(ending(self.present).unwrap_or(b"\n"));
        }
        self.bytes.extend(line);
    }

    fn copy_up_to(&mut self, end: usize) {
        self.present[self.copied..end].iter().for_each(|line| self.push(line));
    }

    fn replace(&mut self, part: usize, lines: Range<usize>, new: &[Line]) {
        self.copy_up_to(lines.start);
        for line in new {
            match self.new_ending.zip(line.strip_suffix(b"\n")) {
                Some((ending, text)) => self.push(&[text.strip_suffix(b"\r").unwrap_or(text), ending].concat()),
                None => self.push(line),
            }
        }
        self.copied = lines.end;
        self.edits.push(Edit { part, lines, length: new.len() });
    }

    fn finish(mut self) -> (Vec<u8>, Vec<Edit>) {
        self.copy_up_to(self.present.len());
        (self.bytes, self.edits)
    }
}
