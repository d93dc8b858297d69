//! Finds an edit's old text in a file, also where a model copied it a little wrong, and replaces it.

use std::{
    cell::LazyCell,
    ops::Range,
    time::{Duration, Instant},
};

use serde::Deserialize;
use similar::{Algorithm, DiffOp};

use super::refusal;
use crate::{error::Result, text::plain_form};

/// Fewer equal characters than this, between two changes, are equal by chance.
const SHORTEST_MATCH: usize = 4;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Replacement {
    old_text: String,
    new_text: String,
}

/// One character, or the end of a line with the white space before it.
#[derive(Clone, Copy)]
struct Unit<'a> {
    plain: char,
    written: &'a str,
}

fn units(text: &str) -> impl Iterator<Item = Unit<'_>> {
    text.split_inclusive('\n').flat_map(|line| {
        let (body, end) = line.split_at(if line.ends_with('\n') { line.trim_end().len() } else { line.len() });
        let unit = move |(at, c): (usize, char)| Unit { plain: plain_form(c), written: &body[at..at + c.len_utf8()] };
        body.char_indices().map(unit).chain((!end.is_empty()).then_some(Unit { plain: '\n', written: end }))
    })
}

fn plain(text: &str) -> String {
    units(text).map(|unit| unit.plain).collect()
}

pub fn is_crlf(text: &str) -> bool {
    text.matches("\r\n").count() * 2 > text.matches('\n').count()
}

pub fn with_crlf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\n', "\r\n")
}

/// Each edit is matched against `text` as it is.
pub fn replace(text: &str, edits: &[Replacement]) -> Result<String> {
    let (plain_text, mostly_crlf) = (LazyCell::new(|| plain(text)), is_crlf(text));
    let mut found = Vec::new();
    for (number, edit) in (1..).zip(edits) {
        let refused = |why: &str| refusal(format!("Edit {number}: oldText {why}"));
        if edit.old_text.is_empty() && !text.is_empty() {
            return Err(refused("is empty."));
        }
        // Models write `\n` whatever the file has.
        let crlf = match text.contains(&with_crlf(&edit.old_text)) {
            true => mostly_crlf || !text.contains(&edit.old_text),
            false => mostly_crlf && !text.contains(&edit.old_text),
        };
        let [old, new] = [&edit.old_text, &edit.new_text].map(|it| if crlf { with_crlf(it) } else { it.clone() });
        let place = match only_place(text, &old).map_err(refused)? {
            Some(at) => Some((at..at + old.len(), new)),
            None => only_place(&plain_text, &plain(&old))
                .map_err(refused)?
                .map(|at| near_match(text, plain_text[..at].chars().count(), &old, &new)),
        };
        found.push(place.ok_or_else(|| refused("is not in the file as it is now. Read it again."))?);
    }
    found.sort_by_key(|(range, _)| range.start);
    let (mut changed, mut at) = (String::new(), 0);
    for (range, new) in found {
        changed += text.get(at..range.start).ok_or_else(|| refusal("Two edits overlap. Make them one."))?;
        changed += &new;
        at = range.end;
    }
    changed += &text[at..];
    if changed == text { Err(refusal("The edits change nothing.")) } else { Ok(changed) }
}

fn only_place(text: &str, part: &str) -> std::result::Result<Option<usize>, &'static str> {
    let first = text.find(part);
    if first == text.rfind(part) { Ok(first) } else { Err("occurs more than once. Add lines around it.") }
}

/// The place of a match that begins at unit `first`, and its new text. What the edit keeps stays as the file has it.
fn near_match(text: &str, first: usize, old: &str, new: &str) -> (Range<usize>, String) {
    let (old, mut new): (Vec<_>, Vec<_>) = (units(old).collect(), units(new).collect());
    let mut of_file = units(text);
    let start: usize = of_file.by_ref().take(first).map(|unit| unit.written.len()).sum();
    let found: Vec<_> = of_file.take(old.len()).collect();
    let [before, after] = [&old, &new].map(|side| side.iter().map(|unit| unit.plain).collect::<Vec<_>>());
    let deadline = Instant::now() + Duration::from_millis(200);
    let steps = similar::capture_diff_slices_deadline(Algorithm::Myers, &before, &after, Some(deadline));
    for (number, step) in steps.iter().enumerate() {
        let DiffOp::Equal { old_index, new_index, len } = *step else { continue };
        if len < SHORTEST_MATCH && number > 0 && number + 1 < steps.len() {
            continue;
        }
        for (from, to) in (old_index..).zip(new_index..).take(len) {
            if old[from].written == new[to].written {
                new[to] = found[from];
            }
        }
    }
    let end = start + found.iter().map(|unit| unit.written.len()).sum::<usize>();
    (start..end, new.iter().map(|unit| unit.written).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(text: &str, old: &str, new: &str) -> String {
        let edit = Replacement { old_text: old.into(), new_text: new.into() };
        replace(text, &[edit]).unwrap_or_else(|error| error.message)
    }

    #[test]
    fn a_near_match_changes_only_what_the_edit_changes() {
        assert_eq!(edited("‘a’  \nsay “hi” – now\n", "say \"hi\" -", "say \"ho\" -"), "‘a’  \nsay “ho” – now\n");
        assert_eq!(edited("one  \ntwo\t\nend \n", "one\ntwo\n", "one\nnew\n2\n"), "one  \nnew\n2\nend \n");
        assert_eq!(edited("one \r\ntwo\r\n", "one\ntwo", "one\nnew\ntwo"), "one \r\nnew\r\ntwo\r\n");
        assert_eq!(edited("x it’s a\u{a0}day y", "x it's a day y", "1 it's a day 2"), "1 it’s a\u{a0}day 2");
        assert_eq!(edited("one\ntwo\n", "one  \ntwo", "one  \n2"), "one\n2\n");
        assert_eq!(edited("say “a”;", "say \"a\";", "f(\"x\", \"y\")"), "f(\"x\", \"y\")");
    }

    #[test]
    fn an_exact_match_goes_first_and_two_near_ones_are_refused() {
        assert_eq!(edited("it’s it's", "it's", "is"), "it’s is");
        assert!(edited("it’s it‘s", "it's", "is").contains("more than once"));
        assert!(edited("  indented\n", "\tindented", "x").contains("not in the file"));
    }
}
