//! Queries: words, "phrases" and `re:` patterns, in any case, against the full text of entries.

use std::ops::Range;

use rayon::prelude::*;
use regex::{Regex, RegexBuilder, bytes};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{Flavor, Ix, Session, json};
use crate::{
    error::{Error, ErrorKind, Result},
    text::{head, one_line},
};

/// A long text is searched in windows, so that a slow pattern can be stopped. Each overlaps the next by a third.
const WINDOW: usize = 48 << 10;

pub struct Query {
    pub terms: Vec<Term>,
    /// Once it is cancelled, nothing matches.
    pub cancel: CancellationToken,
}

pub struct Term {
    pattern: Regex,
    /// Matches stored JSON wherever `pattern` could match its text, so that most lines need no decoding.
    sieve: Option<bytes::Regex>,
    cancel: CancellationToken,
}

impl Query {
    /// `None` for a query that asks for nothing.
    pub fn parse(query: Option<&str>, cancel: &CancellationToken) -> Result<Option<Self>> {
        let query = query.unwrap_or_default().trim();
        let terms = match query.strip_prefix("re:") {
            Some(pattern) => vec![Term { pattern: compile(pattern.trim())?, sieve: None, cancel: cancel.clone() }],
            None => {
                let closed = query.matches('"').count() / 2 * 2;
                let parts = query.split('"').enumerate().flat_map(|(at, part)| match at % 2 == 1 && at < closed {
                    true => vec![part],
                    false => part.split_whitespace().collect(),
                });
                parts
                    .filter(|part| !part.trim().is_empty())
                    .map(|part| Term::literal(part, cancel))
                    .collect::<Result<_>>()?
            }
        };
        Ok((!terms.is_empty()).then_some(Self { terms, cancel: cancel.clone() }))
    }

    pub fn matches(&self, text: &str) -> bool {
        self.terms.iter().all(|term| term.matches(text))
    }

    pub fn first_match(&self, text: &str) -> Option<Range<usize>> {
        self.terms.iter().filter_map(|term| term.find(text)).min_by_key(|found| found.start)
    }

    /// What a view can look for in `text` to show the match: its first line, as it is written there.
    pub fn matched_text(&self, text: &str) -> Option<String> {
        let first_line = text[self.first_match(text)?].trim_start().lines().next()?;
        Some(head(first_line, 200).to_owned())
    }

    /// One line around the first match.
    pub fn snippet(&self, text: &str) -> String {
        let at = self.first_match(text).map_or(0, |found| found.start);
        let before = head(text, at.saturating_sub(30)).len();
        let start = if before == 0 { 0 } else { text[before..at].find(' ').map_or(before, |gap| before + gap + 1) };
        let lead = if start > 0 { "…" } else { "" };
        one_line(lead.chars().chain(text[start..].chars()), 140)
    }
}

impl Term {
    fn literal(phrase: &str, cancel: &CancellationToken) -> Result<Self> {
        let words: Vec<String> = phrase.split_whitespace().map(regex::escape).collect();
        let runs = phrase.split(|c: char| c.is_whitespace() || c.is_control() || matches!(c, '"' | '\\' | '/'));
        let run = runs.max_by_key(|run| run.len()).unwrap_or_default();
        // Some writers escape all that is not ASCII.
        let source = regex::escape(run) + if run.is_ascii() { "" } else { r"|\\u" };
        let sieve = bytes::RegexBuilder::new(&source).case_insensitive(true).unicode(!run.is_ascii()).build().ok();
        Ok(Self { pattern: compile(&words.join(r"\s+"))?, sieve, cancel: cancel.clone() })
    }

    pub fn matches(&self, text: &str) -> bool {
        self.window_with_match(text).is_some()
    }

    fn find(&self, text: &str) -> Option<Range<usize>> {
        let window = self.window_with_match(text)?;
        self.pattern.find_at(&text[..window.end], window.start).map(|found| found.range())
    }

    fn window_with_match(&self, text: &str) -> Option<Range<usize>> {
        let mut start = 0;
        while !self.cancel.is_cancelled() {
            let end = text.floor_char_boundary(start + WINDOW);
            // The end of a window is no end of a line or a word.
            let is_real = |match_end: usize| match_end < end || end == text.len();
            if self.pattern.shortest_match_at(&text[..end], start).is_some_and(is_real) {
                return Some(start..end);
            }
            start = (end < text.len()).then(|| text.floor_char_boundary(start + WINDOW / 3 * 2))?;
        }
        None
    }

    pub fn may_match(&self, stored: &[u8]) -> bool {
        self.sieve.as_ref().is_none_or(|sieve| sieve.is_match(stored))
    }
}

fn compile(pattern: &str) -> Result<Regex> {
    RegexBuilder::new(pattern).case_insensitive(true).multi_line(true).build().map_err(|cause| {
        let cause = cause.to_string();
        let reason = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
        ErrorKind::InvalidParams.because(format!("The search pattern is not valid: {reason}"))
    })
}

/// All that an entry says: text, thinking, arguments, output, errors. Not its ids, signatures or image data.
pub fn full_text(entry: &Value) -> String {
    const SAID: &[&str] = &[
        "message",
        "content",
        "text",
        "thinking",
        "name",
        "toolName",
        "command",
        "output",
        "errorMessage",
        "summary",
        "label",
        "customType",
        "modelId",
        "replacement",
    ];
    let mut text = String::new();
    let mut pending = vec![(entry, false)];
    while let Some((value, in_arguments)) = pending.pop() {
        match value {
            Value::String(said) => text.extend([said, "\n"]),
            Value::Number(number) if in_arguments => text.extend([&number.to_string(), "\n"]),
            Value::Array(items) => pending.extend(items.iter().rev().map(|item| (item, in_arguments))),
            Value::Object(fields) => pending.extend(fields.iter().rev().filter_map(|(key, field)| {
                let in_arguments = in_arguments || key == "arguments";
                (in_arguments || SAID.contains(&key.as_str())).then_some((field, in_arguments))
            })),
            _ => {}
        }
    }
    text
}

impl Session {
    /// For each entry, whether it matches in its text, its row or its label.
    pub fn matching(&self, query: &Query) -> Result<Vec<bool>> {
        let matches = |ix: Ix| {
            if query.cancel.is_cancelled() {
                return Err(Error::cancelled());
            }
            let (node, call) = (&self[ix], self.call_of(ix));
            let label = self.labels.get(&ix).map_or("", |label| &label.text);
            let open: Vec<&Term> = query.terms.iter().filter(|term| !term.matches(label)).collect();
            // A result's row stands for its call too, which most filters hide.
            let stored_call = call.map(|call| self.bodies.read(call.span)).transpose();
            let stored =
                [self.bytes(ix)?, stored_call.map_err(|cause| self.unreadable(ix, &cause))?.unwrap_or_default()];
            let row_has_own_words = !node.kind.is_editable() || node.flavor == Flavor::Aborted;
            let may_match = |term: &&Term| row_has_own_words || stored.iter().any(|bytes| term.may_match(bytes));
            Ok(open.iter().all(may_match) && {
                let [entry, call] = stored.map(|bytes| full_text(&json::parse_entry(&bytes).unwrap_or_default()));
                let text = entry + &call;
                open.iter().all(|term| term.matches(&text) || term.matches(&self.preview(ix)))
            })
        };
        let found = (0..self.nodes.len() as u32).into_par_iter().with_min_len(512).map(|at| matches(Ix(at))).collect();
        if query.cancel.is_cancelled() { Err(Error::cancelled()) } else { found }
    }
}
