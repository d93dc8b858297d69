//! Splits a change into hunks, and finds them again in a text that has been edited or formatted since. White space is
//! passed over to find a hunk's place, but a change to it inside the hunk is an edit like any other.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use similar::DiffTag;

use crate::checkpoint::patch::line_ops;

/// With its ending. Only `\n` ends one.
pub type Line<'a> = &'a [u8];

pub const BOM: &[u8] = "\u{feff}".as_bytes();

/// A BOM is no part of the first.
pub fn lines(bytes: &[u8]) -> Vec<Line<'_>> {
    bytes.strip_prefix(BOM).unwrap_or(bytes).split_inclusive(|&byte| byte == b'\n').collect()
}

/// Without its ending.
fn bare<'a>(line: &Line<'a>) -> &'a [u8] {
    line.strip_suffix(b"\n").map_or(line, |text| text.strip_suffix(b"\r").unwrap_or(text))
}

fn is_blank(text: &[u8]) -> bool {
    text.iter().all(u8::is_ascii_whitespace)
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hunk {
    pub before: Range<usize>,
    pub after: Range<usize>,
}

/// Changes with only blank lines between them are one hunk, so each has a line with text on either side.
pub fn split(before: &[Line], after: &[Line]) -> Vec<Hunk> {
    let mut hunks: Vec<Hunk> = Vec::new();
    for op in line_ops(before, after).into_iter().filter(|op| op.tag() != DiffTag::Equal) {
        // The place of an insertion or removal in the other text follows from the hunks before it.
        let (before_end, after_end) = hunks.last().map_or((0, 0), |last| (last.before.end, last.after.end));
        let gap = match op.tag() {
            DiffTag::Insert => op.new_range().start - after_end,
            _ => op.old_range().start - before_end,
        };
        let (before_start, after_start) = (before_end + gap, after_end + gap);
        let mut hunk = Hunk {
            before: before_start..before_start + op.old_range().len(),
            after: after_start..after_start + op.new_range().len(),
        };
        if let Some(last) = hunks.pop_if(|_| before[before_end..before_start].iter().all(|line| is_blank(line))) {
            (hunk.before.start, hunk.after.start) = (last.before.start, last.after.start);
        }
        hunks.push(hunk);
    }
    hunks
}

/// Where the lines `own` of `then` are in `now`. A hunk that they touch counts whole.
pub fn follow(then: &[Line], now: &[Line], own: Range<usize>) -> Range<usize> {
    let hunks = split(then, now);
    let shifted = |line: usize, passed: usize| match hunks[..passed].last() {
        Some(above) => above.after.end + (line - above.before.end),
        None => line,
    };
    let first = hunks.partition_point(|hunk| hunk.before.end <= own.start);
    let start = match hunks.get(first).filter(|hunk| hunk.before.start <= own.start) {
        Some(hunk) => hunk.after.start,
        None => shifted(own.start, first),
    };
    let last = hunks.partition_point(|hunk| hunk.before.start < own.end);
    let end = match hunks[..last].last().filter(|hunk| hunk.before.end >= own.end) {
        Some(hunk) => hunk.after.end,
        None => shifted(own.end, last),
    };
    start..end.max(start)
}

/// Lines, and the same without white space.
struct Text<'a> {
    lines: &'a [Line<'a>],
    squeezed: Vec<u8>,
    /// Where each line starts in `squeezed`, and where the last ends.
    starts: Vec<usize>,
}

impl<'a> Text<'a> {
    fn new(lines: &'a [Line<'a>]) -> Self {
        let mut text = Self { lines, squeezed: Vec::new(), starts: vec![0] };
        for line in lines {
            text.squeezed.extend(line.iter().filter(|byte| !byte.is_ascii_whitespace()));
            text.starts.push(text.squeezed.len());
        }
        text
    }

    fn squeezed(&self, lines: Range<usize>) -> &[u8] {
        &self.squeezed[self.starts[lines.start]..self.starts[lines.end]]
    }

    /// The lines that are not blank: their numbers, and their squeezed texts.
    fn filled(&self) -> (Vec<usize>, Vec<&[u8]>) {
        (0..self.lines.len()).map(|at| (at, self.squeezed(at..at + 1))).filter(|(_, text)| !text.is_empty()).unzip()
    }
}

#[derive(Debug, PartialEq)]
pub enum Found {
    /// These lines are the hunk's, but for their endings.
    AsExpected(Range<usize>),
    /// The hunk's other side stands in its place.
    OtherSide,
    /// These lines stand in its place, and are neither side.
    Changed(Range<usize>),
}

/// A text as it would be if nobody had touched it, beside the text as it is.
pub struct Finder<'a> {
    expected: Text<'a>,
    present: Text<'a>,
    /// The lines that both have, white space aside: `(expected, present)`.
    anchors: Vec<(usize, usize)>,
}

/// The lines between the nearest anchors outside a hunk.
struct Window {
    expected: Range<usize>,
    present: Range<usize>,
}

impl<'a> Finder<'a> {
    pub fn new(expected: &'a [Line<'a>], present: &'a [Line<'a>]) -> Self {
        let (expected, present) = (Text::new(expected), Text::new(present));
        let ((expected_lines, old), (present_lines, new)) = (expected.filled(), present.filled());
        let equal = line_ops(&old, &new).into_iter().filter(|op| op.tag() == DiffTag::Equal);
        let pairs = equal.flat_map(|op| op.old_range().zip(op.new_range()));
        let anchors = pairs.map(|(old, new)| (expected_lines[old], present_lines[new])).collect();
        Self { expected, present, anchors }
    }

    /// `own` are the hunk's lines in the expected text, and `other` those of its other side.
    pub fn find(&self, own: Range<usize>, other: &[Line]) -> Found {
        let window = self.window(&own);
        let found = self.place(&window, own.clone(), other);
        let Found::AsExpected(lines) = found else { return found };
        let are = |side: &[Line]| self.present.lines[lines.clone()].iter().map(bare).eq(side.iter().map(bare));
        match are(&self.expected.lines[own.clone()]) {
            // With no text of its own, only its neighbours show how deep the other side must be indented.
            true if self.expected.squeezed(own).is_empty() && self.is_indented_anew(&window) => Found::Changed(lines),
            true => Found::AsExpected(lines),
            false if are(other) => Found::OtherSide,
            false => Found::Changed(lines),
        }
    }

    /// Whether a line that bounds the window is.
    fn is_indented_anew(&self, Window { expected, present }: &Window) -> bool {
        let indentation = |line: Line<'a>| &line[..line.len() - line.trim_ascii_start().len()];
        let above = expected.start.checked_sub(1).zip(present.start.checked_sub(1));
        let below = (expected.end < self.expected.lines.len()).then_some((expected.end, present.end));
        let mut bounds = above.into_iter().chain(below);
        bounds.any(|(then, now)| indentation(self.expected.lines[then]) != indentation(self.present.lines[now]))
    }

    fn place(&self, window: &Window, own: Range<usize>, other: &[Line]) -> Found {
        let (ahead, behind) = (window.expected.start..own.start, own.end..window.expected.end);
        let own_lines = &self.expected.lines[own.clone()];
        let changed = Found::Changed(window.present.clone());

        let is_exactly = |side: &[Line]| {
            let whole =
                self.expected.lines[ahead.clone()].iter().chain(side).chain(&self.expected.lines[behind.clone()]);
            self.present.lines[window.present.clone()].iter().eq(whole)
        };
        if is_exactly(own_lines) {
            return Found::AsExpected(window.present.start + ahead.len()..window.present.end - behind.len());
        }
        if is_exactly(other) {
            return Found::OtherSide;
        }

        let present = self.present.squeezed(window.present.clone());
        let [text_ahead, own_text, text_behind] = [&ahead, &own, &behind].map(|it| self.expected.squeezed(it.clone()));
        let other_text = Text::new(other).squeezed;
        let between = present.strip_prefix(text_ahead).and_then(|rest| rest.strip_suffix(text_behind));
        let lines_at = |offset| self.lines_at(window, offset, own.clone());
        if between == Some(own_text) {
            return lines_at(text_ahead.len()).map_or(changed, Found::AsExpected);
        }
        if between == Some(&other_text) {
            return Found::OtherSide;
        }

        // Its neighbours were edited.
        let own_places = self.whole_line_places(window, own_text);
        let other_places = self.whole_line_places(window, &other_text);
        let beside_ahead = present.starts_with(text_ahead).then_some(text_ahead.len());
        let beside_behind = present.strip_suffix(text_behind).and_then(|rest| rest.len().checked_sub(own_text.len()));
        let mut beside_neighbour = beside_ahead.into_iter().chain(beside_behind);
        let offset = match own_places[..] {
            [only] => Some(only),
            [] if !other_places.is_empty() => return Found::OtherSide,
            [] if own_text.is_empty() => beside_neighbour.next(),
            _ => beside_neighbour.find(|offset| own_places.contains(offset)),
        };
        offset.and_then(lines_at).map_or(changed, Found::AsExpected)
    }

    fn window(&self, own: &Range<usize>) -> Window {
        let above = self.anchors[..self.anchors.partition_point(|anchor| anchor.0 < own.start)].last();
        let below = self.anchors.get(self.anchors.partition_point(|anchor| anchor.0 < own.end));
        let start = above.map_or((0, 0), |anchor| (anchor.0 + 1, anchor.1 + 1));
        let end = below.copied().unwrap_or((self.expected.lines.len(), self.present.lines.len()));
        Window { expected: start.0..end.0, present: start.1..end.1 }
    }

    /// The offsets in the squeezed window at which whole lines spell `text`.
    fn whole_line_places(&self, window: &Window, text: &[u8]) -> Vec<usize> {
        if text.is_empty() {
            return Vec::new();
        }
        let base = self.present.starts[window.present.start];
        let is_boundary = |offset: usize| self.present.starts.binary_search(&(base + offset)).is_ok();
        let found = memchr::memmem::find_iter(self.present.squeezed(window.present.clone()), text);
        found.filter(|&offset| is_boundary(offset) && is_boundary(offset + text.len())).collect()
    }

    /// The present lines that spell the expected lines `own` from `offset` of the squeezed window on, with as many
    /// blank lines around them as `own` has. `None` unless they are whole lines.
    fn lines_at(&self, window: &Window, offset: usize, own: Range<usize>) -> Option<Range<usize>> {
        // The boundaries at one offset: there are several where lines are blank.
        let boundaries = |offset: usize| {
            let starts = &self.present.starts;
            let at = starts[window.present.start] + offset;
            let first = starts.partition_point(|&start| start < at).max(window.present.start);
            let last = (starts.partition_point(|&start| start <= at) - 1).min(window.present.end);
            (first <= last).then_some((first, last))
        };
        let blank = |line: &&Line| is_blank(line);
        let (length, own_lines) = (self.expected.squeezed(own.clone()).len(), &self.expected.lines[own.clone()]);
        let (above, below) = (boundaries(offset)?, boundaries(offset + length)?);
        if length == 0 {
            let blanks_ahead = self.expected.lines[..own.start].iter().rev().take_while(blank).count();
            let start = (above.0 + blanks_ahead).min(above.1);
            return Some(start..(start + own.len()).min(above.1));
        }
        let start = above.1.saturating_sub(own_lines.iter().take_while(blank).count()).max(above.0);
        Some(start..(below.0 + own_lines.iter().rev().take_while(blank).count()).min(below.1))
    }
}
