//! Finds written pieces in a file. Both are compared as one stream without white space, so it does not matter where
//! a formatter has put the line ends. From an added line that is found, a match grows in both directions.

use std::ops::Range;

use foldhash::HashMap;

use super::pieces::{Piece, Pieces, squeezed};

/// A line that is no whole line of the file is looked up by this many bytes.
const SEED: usize = 10;
/// How many places are tried for one line.
const PLACES: usize = 64;
/// Letters and digits that the lines of a match must have, not counting common ones.
const EVIDENCE: usize = 6;
/// The same for a match that covers no whole line, and for a line that counts although the file repeats it.
const STRONG_EVIDENCE: usize = 12;

/// A line of these alone could be anywhere.
const COMMON_WORDS: &[&str] = &[
    "break",
    "catch",
    "continue",
    "default",
    "done",
    "else",
    "end",
    "endif",
    "esac",
    "false",
    "fi",
    "finally",
    "nil",
    "None",
    "null",
    "Ok",
    "pass",
    "return",
    "returnfalse",
    "returnnil",
    "returnNone",
    "returnnull",
    "returntrue",
    "returnFalse",
    "returnTrue",
    "then",
    "true",
    "try",
];

/// Lines in a row, less what formatters add, drop or swap.
#[derive(Default)]
struct Stream {
    bytes: Vec<u8>,
    lines: Vec<Range<usize>>,
}

impl Stream {
    fn push(&mut self, line: &str) {
        let start = self.bytes.len();
        let kept = line.bytes().filter(|byte| !matches!(byte, b',' | b';'));
        self.bytes.extend(kept.map(|byte| if byte == b'\'' { b'"' } else { byte }));
        self.lines.push(start..self.bytes.len());
    }

    fn line(&self, at: usize) -> &[u8] {
        &self.bytes[self.lines[at].clone()]
    }

    fn lines_within(&self, span: &Range<usize>) -> Range<usize> {
        let first = self.lines.partition_point(|line| line.start < span.start);
        first..self.lines.partition_point(|line| line.end <= span.end).max(first)
    }

    fn lines_touching(&self, span: &Range<usize>) -> Range<usize> {
        self.lines.partition_point(|line| line.end <= span.start)
            ..self.lines.partition_point(|line| line.start < span.end)
    }
}

/// How much a line says.
fn weight(line: &[u8]) -> usize {
    let letters = || line.iter().filter(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
    let count = letters().count();
    if COMMON_WORDS.iter().any(|word| word.len() == count && letters().eq(word.as_bytes())) { 0 } else { count }
}

struct File<'a> {
    stream: &'a Stream,
    squeezed: &'a [String],
    /// Where each line's text starts a line.
    by_line: HashMap<&'a [u8], Vec<usize>>,
    /// The last place of each seed, and for each place the one before it that has the same seed.
    last_seed: HashMap<[u8; SEED], u32>,
    earlier_seed: Vec<Option<u32>>,
}

/// Bytes that a piece and the file share.
struct Match {
    in_piece: Range<usize>,
    in_file: Range<usize>,
}

/// The greatest wins a line.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Claim {
    is_exact: bool,
    length: usize,
    source: usize,
}

impl<'a> File<'a> {
    fn new(stream: &'a Stream, squeezed: &'a [String]) -> Self {
        let (mut by_line, mut last_seed) = (HashMap::<_, Vec<_>>::default(), HashMap::default());
        for (at, line) in stream.lines.iter().enumerate() {
            by_line.entry(stream.line(at)).or_default().push(line.start);
        }
        let seeds = (0..).zip(stream.bytes.array_windows());
        let earlier_seed = seeds.map(|(at, seed)| last_seed.insert(*seed, at)).collect();
        Self { stream, squeezed, by_line, last_seed, earlier_seed }
    }

    /// The longest that holds the piece's line.
    fn best_match(&self, piece: &Stream, line: usize) -> Option<Match> {
        let (start, text, own) = (piece.lines[line].start, piece.line(line), &self.stream.bytes);
        let as_line = self.by_line.get(text);
        let seed = piece.bytes[start..].first_chunk().filter(|_| as_line.is_none());
        let last = seed.and_then(|seed| self.last_seed.get(seed).copied());
        let by_seed = std::iter::successors(last, |&at| self.earlier_seed[at as usize]).map(|at| at as usize);
        let grown = |at: usize| {
            let same = |(a, b): &(&u8, &u8)| a == b;
            let before = piece.bytes[..start].iter().rev().zip(own[..at].iter().rev()).take_while(same).count();
            let after = piece.bytes[start..].iter().zip(&own[at..]).take_while(same).count();
            Match { in_piece: start - before..start + after, in_file: at - before..at + after }
        };
        let places = as_line.into_iter().flatten().copied().chain(by_seed).take(PLACES);
        places.filter(|&at| own[at..].starts_with(text)).map(grown).max_by_key(|found| found.in_file.len())
    }

    /// The lines that a match accounts for, if it is no accident.
    fn covered(&self, found: &Match, piece: &Piece, length: usize) -> Range<usize> {
        let (whole, touched) = (self.stream.lines_within(&found.in_file), self.stream.lines_touching(&found.in_file));
        let line_weight = |at: usize| match weight(self.stream.line(at)) {
            ..STRONG_EVIDENCE if self.by_line[self.stream.line(at)].len() > 1 => 1,
            weight => weight,
        };
        let is_sure = whole.clone().map(line_weight).sum::<usize>() >= EVIDENCE
            || found.in_file.len() == self.stream.bytes.len()
            || (found.in_piece.len() == length && weight(&self.stream.bytes[found.in_file.clone()]) >= STRONG_EVIDENCE);
        let start = if piece.edges.open_start && found.in_piece.start == 0 { touched.start } else { whole.start };
        let ends_open = piece.edges.open_end && found.in_piece.end == length;
        let end = if ends_open { touched.end } else { self.stream.lines_within(&(0..found.in_file.end)).end };
        if is_sure { start..end } else { 0..0 }
    }

    fn claim(&self, piece: &Piece, source: usize, claims: &mut [Option<Claim>]) {
        let mut stream = Stream::default();
        piece.lines.iter().for_each(|line| stream.push(line.text));
        let mut next = 0;
        for (at, line) in piece.lines.iter().enumerate() {
            let may_lead = at >= next && line.is_added && weight(stream.line(at)) > 0;
            let Some(found) = may_lead.then(|| self.best_match(&stream, at)).flatten() else { continue };
            let (covered, inside) =
                (self.covered(&found, piece, stream.bytes.len()), stream.lines_within(&found.in_piece));
            next = inside.end;
            for added in inside.filter(|&added| piece.lines[added].is_added) {
                let start = stream.lines[added].start - found.in_piece.start + found.in_file.start;
                let own = self.stream.lines_touching(&(start..start + stream.lines[added].len()));
                for line in own.filter(|line| covered.contains(line)) {
                    let is_exact = self.squeezed[line] == piece.lines[added].text;
                    claims[line] = claims[line].max(Some(Claim { is_exact, length: found.in_file.len(), source }));
                }
            }
        }
    }
}

/// Ranges of lines, each with the place in `sources` of what wrote it. Of equal matches the later source counts.
pub fn attribute<'a>(text: &str, sources: impl Iterator<Item = &'a Pieces>) -> Vec<(Range<usize>, usize)> {
    let says_something = |(_, line): &(usize, String)| line.contains(|c| !matches!(c, ',' | ';'));
    let (numbers, lines): (Vec<usize>, Vec<String>) =
        text.lines().map(squeezed).enumerate().filter(says_something).unzip();
    let mut stream = Stream::default();
    lines.iter().for_each(|line| stream.push(line));
    let (file, mut claims) = (File::new(&stream, &lines), vec![None; lines.len()]);
    for (source, pieces) in sources.enumerate() {
        pieces.iter().for_each(|piece| file.claim(&piece, source, &mut claims));
    }
    // Blank lines go with the lines around them.
    let sourced: Vec<_> = numbers.into_iter().zip(claims).map(|(line, it)| (line, it.map(|it| it.source))).collect();
    let range = |run: &[(usize, Option<usize>)]| Some((run.first()?.0..run.last()?.0 + 1, run.first()?.1?));
    sourced.chunk_by(|a, b| a.1 == b.1).filter_map(range).collect()
}
