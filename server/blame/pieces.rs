//! The lines that one step added to one file, with a few around them, and without white space.

use foldhash::HashMap;
use similar::DiffTag;

use crate::checkpoint::patch::line_ops;

/// Unchanged lines that are kept on each side of added ones, to tell places apart.
const CONTEXT: usize = 3;

/// As text, so that it is stored and read as it is. A line starts with `+` if it was added, and else with a space. A
/// piece starts with a line that has `@`, then `<` and `>` for its open edges.
#[derive(Default)]
pub struct Pieces(pub String);

pub struct Piece<'a> {
    pub lines: Vec<Line<'a>>,
    pub edges: Edges,
}

pub struct Line<'a> {
    pub text: &'a str,
    pub is_added: bool,
}

/// Whether the first line may be only the end of a file's line, and the last only its start.
#[derive(Clone, Copy, Default)]
pub struct Edges {
    pub open_start: bool,
    pub open_end: bool,
}

impl Edges {
    /// Of an edit's new text, which can begin and end anywhere.
    pub fn of_fragment(text: &str) -> Self {
        Self { open_start: !text.starts_with(char::is_whitespace), open_end: !text.ends_with(['\n', ';', '{', '}']) }
    }
}

pub fn squeezed(line: &str) -> String {
    line.split(|c: char| c.is_whitespace() || c == '\u{feff}').collect()
}

impl Pieces {
    /// Lines that were only moved, or wrapped anew, do not count as added.
    pub fn add(&mut self, old: &str, new: &str, edges: Edges) {
        let lines = |text: &str| Vec::from_iter(text.lines().map(squeezed).filter(|line| !line.is_empty()));
        let (old, new) = (lines(old), lines(new));
        let [old_bytes, new_bytes] = [&old, &new].map(|lines| Vec::from_iter(lines.iter().map(String::as_bytes)));
        let mut changes = line_ops(&old_bytes, &new_bytes);
        changes.retain(|op| op.tag() != DiffTag::Equal && old[op.old_range()].concat() != new[op.new_range()].concat());
        let mut removed = HashMap::<&str, usize>::default();
        for line in changes.iter().flat_map(|op| &old[op.old_range()]) {
            *removed.entry(line).or_default() += usize::from(line.contains(char::is_alphanumeric));
        }
        let mut is_added = vec![false; new.len()];
        for at in changes.iter().flat_map(|op| op.new_range()) {
            match removed.get_mut(new[at].as_str()) {
                Some(left @ 1..) => *left -= 1,
                _ => is_added[at] = true,
            }
        }
        let is_kept =
            |at: &usize| is_added[at.saturating_sub(CONTEXT)..new.len().min(at + CONTEXT + 1)].contains(&true);
        let kept: Vec<usize> = (0..new.len()).filter(is_kept).collect();
        for piece in kept.chunk_by(|a, b| a + 1 == *b) {
            let start = if edges.open_start && piece.first() == Some(&0) { "<" } else { "" };
            let end = if edges.open_end && piece.last() == Some(&(new.len() - 1)) { ">" } else { "" };
            self.0.extend(["@", start, end, "\n"]);
            for &at in piece {
                self.0.extend([if is_added[at] { "+" } else { " " }, &new[at], "\n"]);
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Piece<'_>> {
        let mut lines = self.0.lines().peekable();
        std::iter::from_fn(move || {
            let header = lines.next()?;
            let own = std::iter::from_fn(|| lines.next_if(|line| !line.starts_with('@')));
            let line = |line| str::split_at_checked(line, 1).map(|(sign, text)| Line { text, is_added: sign == "+" });
            let edges = Edges { open_start: header.contains('<'), open_end: header.contains('>') };
            Some(Piece { lines: own.filter_map(line).collect(), edges })
        })
    }
}
