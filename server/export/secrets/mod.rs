//! What credentials look like in text. It is a net, not a guarantee.
//!
//! A secret is known by its own format, or by the place where it stands together with the shape of its value.

mod assignments;
mod formats;
mod names;
mod neighbours;
mod positions;
mod tables;
#[cfg(test)]
mod tests;
mod values;

use std::{ops::Range, sync::LazyLock};

use aho_corasick::{AhoCorasick, MatchKind};
use indexmap::IndexMap;
use regex::Regex;

use crate::session::json::pattern;

const ASSIGNMENT: &str = "secret assignment";
const HEADER: &str = "authorization header";
/// A shorter value may well occur by chance.
const SHORTEST_REPEATED: usize = 8;

#[derive(Debug, Clone)]
pub struct SecretMatch {
    pub range: Range<usize>,
    pub kind: &'static str,
}

/// A text without its colour codes, which may stand between a name and its value, or inside either.
pub struct Plain<'a> {
    pub text: std::borrow::Cow<'a, str>,
    /// For each code, its place in `text` and how many bytes have been left out up to its end.
    codes: Vec<(usize, usize)>,
}

impl<'a> Plain<'a> {
    pub fn new(coloured: &'a str) -> Self {
        static CODE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?:\x1b|\\(?:u001[bB]|x1[bB]|033|e)|\^\[)\[[0-9;]{0,40}[mK]"));
        let mut left_out = 0;
        let place = |code: regex::Match| {
            left_out += code.len();
            (code.end() - left_out, left_out)
        };
        let codes = CODE.find_iter(coloured).map(place).collect();
        Self { text: CODE.replace_all(coloured, ""), codes }
    }

    /// The same stretch of the coloured text.
    pub fn original(&self, range: Range<usize>) -> Range<usize> {
        let shifted = |at: usize, codes_before: usize| at + self.codes[..codes_before].last().map_or(0, |code| code.1);
        let start = shifted(range.start, self.codes.partition_point(|code| code.0 <= range.start));
        start..shifted(range.end, self.codes.partition_point(|code| code.0 < range.end))
    }
}

/// `field` is the name that the whole text is the value of, as in JSON.
pub fn find(text: &str, field: Option<&str>) -> Vec<SecretMatch> {
    let mut found = Vec::new();
    if text.len() >= values::SHORTEST {
        formats::find(text, &mut found);
        assignments::find(text, &mut found);
        positions::find(text, &mut found);
        tables::find(text, &mut found);
        found.extend(field.and_then(|name| assignments::in_field(name, text)));
        neighbours::find(text, &mut found);
    }
    found
}

/// In order and without overlaps. Of two that overlap, the earlier in `found` gives the kind.
pub fn merged(found: Vec<SecretMatch>) -> Vec<SecretMatch> {
    let mut ranked: Vec<_> = found.into_iter().enumerate().collect();
    ranked.sort_by_key(|(_, found)| found.range.start);
    ranked.dedup_by(|(rank, next), (kept_rank, kept)| {
        let overlaps = next.range.start < kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(next.range.end);
            if rank < kept_rank {
                (*kept_rank, kept.kind) = (*rank, next.kind);
            }
        }
        overlaps
    });
    ranked.into_iter().map(|(_, found)| found).collect()
}

/// The forms in which a secret that was found once may stand elsewhere. A plain word has none.
pub fn repeatable(secret: &str) -> impl Iterator<Item = String> {
    let decoded = percent_encoding::percent_decode_str(secret).decode_utf8_lossy().into_owned();
    let lines_of_a_key = secret.split(['\n', '\\']).filter(|line| line.len() >= 40 && values::is_random(line));
    let forms = [secret.to_owned(), decoded].into_iter().chain(lines_of_a_key.map(str::to_owned));
    forms.filter(|form| form.chars().count() >= SHORTEST_REPEATED && !values::is_plain(form))
}

/// Values that are secret wherever they stand.
pub struct Known {
    searcher: Option<AhoCorasick>,
    kinds: Vec<&'static str>,
}

impl Known {
    pub fn new(secrets: IndexMap<String, &'static str>) -> crate::error::Result<Self> {
        let build = || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(secrets.keys());
        let too_many = |cause| crate::error::ErrorKind::Io.because(format!("The secrets cannot be redacted: {cause}."));
        let searcher = (!secrets.is_empty()).then(build).transpose().map_err(too_many)?;
        Ok(Self { searcher, kinds: secrets.into_values().collect() })
    }

    pub fn find(&self, text: &str) -> impl Iterator<Item = SecretMatch> {
        let matches = self.searcher.iter().flat_map(move |searcher| searcher.find_iter(text));
        matches.map(|found| SecretMatch { range: found.range(), kind: self.kinds[found.pattern()] })
    }
}

/// Where `part`, a slice of `text`, lies in it.
fn range_in(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// The last group that took part in a match, or else all of it.
fn last_group<'a>(groups: &regex::Captures<'a>) -> &'a str {
    groups.iter().flatten().last().map_or("", |group| group.as_str())
}
