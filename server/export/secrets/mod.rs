//! What credentials look like in text. It is a net, not a guarantee.
//!
//! A secret is known by where it came from, by its own format, or by its place together with the shape of its value.

mod assignments;
mod formats;
mod names;
mod neighbours;
mod origin;
mod positions;
mod settings;
mod tables;
#[cfg(test)]
mod tests;
mod values;

use std::{ops::Range, sync::LazyLock};

use aho_corasick::{AhoCorasick, MatchKind};
use indexmap::IndexMap;
pub use origin::{Origin, Source};
use regex::Regex;

use crate::{session::json::pattern, text::tail};

const ASSIGNMENT: &str = "secret assignment";
const HEADER: &str = "authorization header";
/// A shorter value may well occur by chance.
const SHORTEST_REPEATED: usize = 8;
/// So much of a line is read for its quotes.
const LONGEST_LINE: usize = 1000;

#[derive(Debug, Clone)]
pub struct SecretMatch {
    pub range: Range<usize>,
    pub kind: &'static str,
    /// Only a word nearby speaks for it, so it is not looked for elsewhere.
    pub is_guess: bool,
}

impl SecretMatch {
    pub fn new(range: Range<usize>, kind: &'static str) -> Self {
        Self { range, kind, is_guess: false }
    }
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
        Self::without(&CODE, coloured)
    }

    /// Without what a diff, a search or line numbers put before each line.
    fn without_prefixes(text: &'a str) -> Self {
        static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?m)^(?:[^\s:=]+?[:-][0-9]+[:-]|[^\s:=]*\.[[:word:].]+:|[ +-]? *[0-9]+(?:[	:→ -]|$)|[<>] |[+-])")
        });
        Self::without(&PREFIX, text)
    }

    fn without(codes: &Regex, whole: &'a str) -> Self {
        let mut left_out = 0;
        let place = |code: regex::Match| {
            left_out += code.len();
            (code.end() - left_out, left_out)
        };
        Self { codes: codes.find_iter(whole).map(place).collect(), text: codes.replace_all(whole, "") }
    }

    /// The same stretch of the coloured text.
    pub fn original(&self, range: Range<usize>) -> Range<usize> {
        let shifted = |at: usize, codes_before: usize| at + self.codes[..codes_before].last().map_or(0, |code| code.1);
        let start = shifted(range.start, self.codes.partition_point(|code| code.0 <= range.start));
        start..shifted(range.end, self.codes.partition_point(|code| code.0 < range.end))
    }
}

/// `field` is the name that the whole text is the value of, as in JSON.
pub fn find(text: &str, field: Option<&str>, origin: Origin) -> Vec<SecretMatch> {
    let mut found = Vec::new();
    formats::find(text, &mut found);
    found.extend(field.and_then(|name| assignments::in_field(name, text)));
    for (range, origin) in origin.sections(text) {
        let (section, mut inside) = (&text[range.clone()], Vec::new());
        find_by_place(section, origin, &mut inside);
        // What looks like a prefix may be none, so both are read.
        let bare = Plain::without_prefixes(section);
        if bare.text.len() < section.len() && origin.source != Source::Secret {
            let first = inside.len();
            find_by_place(&bare.text, origin, &mut inside);
            inside[first..].iter_mut().for_each(|it| it.range = bare.original(it.range.clone()));
        }
        inside.retain(|it| origin.source != Source::Code || can_be_one_in_code(section, it));
        let shifted = |it: &Range<usize>| range.start + it.start..range.start + it.end;
        found.extend(inside.into_iter().map(|it| SecretMatch { range: shifted(&it.range), ..it }));
    }
    found
}

fn find_by_place(text: &str, origin: Origin, found: &mut Vec<SecretMatch>) {
    if text.len() >= values::SHORTEST {
        assignments::find(text, found);
        positions::find(text, found);
        tables::find(text, found);
        neighbours::find(text, origin.source, found);
    }
    settings::find(text, origin, found);
}

/// Only a literal can, and a guess must look the part.
fn can_be_one_in_code(code: &str, SecretMatch { range, is_guess, .. }: &SecretMatch) -> bool {
    let line = tail(&code[..range.start], LONGEST_LINE).rsplit('\n').next().unwrap_or_default();
    let is_open = |quote: &char| line.ends_with(*quote) || line.matches(*quote).count() % 2 == 1;
    let value = &code[range.clone()];
    let looks_so = || values::looks_like_a_password(value) || (value.len() >= 16 && values::is_random(value));
    assignments::QUOTES.iter().any(is_open) && (!is_guess || looks_so())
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

/// The values to look for everywhere, of those in a file of settings.
pub fn in_settings(text: &str) -> Vec<String> {
    let found = find(text, None, Source::Settings.into()).into_iter().filter(|it| !it.is_guess);
    found.flat_map(|it| repeatable(&text[it.range])).collect()
}

/// The forms in which a secret that was found once may stand elsewhere. A word that any project uses has none.
pub fn repeatable(secret: &str) -> impl Iterator<Item = String> {
    let decoded = percent_encoding::percent_decode_str(secret).decode_utf8_lossy().into_owned();
    let lines_of_a_key = secret.split(['\n', '\\']).filter(|line| line.len() >= 40 && values::is_random(line));
    let forms = [secret.to_owned(), decoded].into_iter().chain(lines_of_a_key.map(str::to_owned));
    forms.filter(|form| form.chars().count() >= SHORTEST_REPEATED && !values::is_common(form))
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
        matches.map(|found| SecretMatch::new(found.range(), self.kinds[found.pattern()]))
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
