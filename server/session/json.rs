//! JSON as JavaScript writes it: half emoji, any depth. Reading mends a copy; stored bytes are patched, not re-encoded.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::{Captures, Regex};
use serde_json::{Value, value::RawValue};

/// Deeper values read as a note. serde_json stops at 128, and the protocol adds a few levels of its own.
pub const MAX_DEPTH: usize = 100;
pub const TOO_DEEP: &str = "[nested too deeply to show]";
/// A value takes up to a hundred times its bytes in memory, so after this many in one entry, long lists are cut.
const MAX_VALUES: usize = 200_000;
const SHORT_LIST: usize = 64;

pub fn parse(bytes: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice(bytes).or_else(|_| serde_json::from_str(&mend(bytes)))
}

/// The same for a line of a session file, which may hold any number of values.
pub fn parse_entry(bytes: &[u8]) -> serde_json::Result<Value> {
    let may_have_too_many = memchr::memchr3_iter(b',', b'[', b'{', bytes).nth(MAX_VALUES).is_some();
    if may_have_too_many { parse(&with_long_lists_cut(bytes)) } else { parse(bytes) }
}

fn with_long_lists_cut(bytes: &[u8]) -> Vec<u8> {
    let mut kept = Vec::new();
    // How many members each open list or object has had, and the depth of the one whose rest is being dropped.
    let (mut members, mut cut_depth) = (Vec::<usize>::new(), None);
    let (mut values, mut in_string, mut escaped) = (0, false, false);
    for &byte in bytes {
        match (byte, members.last_mut()) {
            _ if in_string => {}
            (b'{' | b'[', _) => {
                members.push(1);
                values += usize::from(cut_depth.is_none());
            }
            (b'}' | b']', _) => {
                cut_depth.take_if(|depth| *depth == members.len());
                members.pop();
            }
            (b',', Some(count)) if cut_depth.is_none() => {
                (*count, values) = (*count + 1, values + 1);
                if values > MAX_VALUES * if *count > SHORT_LIST { 1 } else { 2 } {
                    cut_depth = Some(members.len());
                }
            }
            _ => {}
        }
        in_string ^= byte == b'"' && !escaped;
        escaped = in_string && byte == b'\\' && !escaped;
        if cut_depth.is_none() {
            kept.push(byte);
        }
    }
    kept
}

/// Invalid UTF-8 and lone surrogates become U+FFFD, and what is nested too deeply becomes a note.
pub fn mend(bytes: &[u8]) -> String {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|(\\u[dD][89a-fA-F][[:xdigit:]]{2})"));
    let text = String::from_utf8_lossy(bytes);
    let whole = ESCAPE.replace_all(&text, |found: &Captures| match found.get(1) {
        Some(_) => "\u{fffd}".to_owned(),
        None => found[0].to_owned(),
    });
    prune(&whole)
}

fn prune(text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    let (mut depth, mut in_string, mut escaped) = (0usize, false, false);
    for c in text.chars() {
        let opens = !in_string && matches!(c, '{' | '[');
        let closes = !in_string && matches!(c, '}' | ']');
        in_string ^= c == '"' && !escaped;
        escaped = in_string && c == '\\' && !escaped;
        depth += usize::from(opens);
        if depth <= MAX_DEPTH {
            kept.push(c);
        } else if opens && depth == MAX_DEPTH + 1 {
            kept.extend(["\"", TOO_DEEP, "\""]);
        }
        depth = depth.saturating_sub(usize::from(closes));
    }
    kept
}

/// Compiles a pattern that is written in the source.
#[expect(clippy::expect_used, reason = "patterns are constants, and tests use each of them")]
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// One line of a session file. U+2028 and U+2029 are escaped because Pi's lister splits lines at them.
pub fn line(json: &str) -> String {
    json.replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029") + "\n"
}

/// An object whose untouched fields are written back exactly as they were read.
pub struct Patch(IndexMap<String, Box<RawValue>>);

impl Patch {
    pub fn new(object: &str) -> serde_json::Result<Self> {
        serde_json::from_str(object).map(Self)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(|raw| raw.get())
    }

    pub fn set(&mut self, key: &str, value: &impl serde::Serialize) -> serde_json::Result<()> {
        self.0.insert(key.to_owned(), serde_json::value::to_raw_value(value)?);
        Ok(())
    }

    pub fn remove(&mut self, key: &str) {
        self.0.shift_remove(key);
    }

    pub fn finish(&self) -> serde_json::Result<Box<RawValue>> {
        serde_json::value::to_raw_value(&self.0)
    }
}

/// Forgiving access to stored JSON: a missing or mistyped field reads as empty.
pub trait Fields {
    fn text(&self, key: &str) -> &str;
    fn owned(&self, key: &str) -> Option<String>;
    fn list(&self, key: &str) -> &[Value];
    fn count(&self, key: &str) -> u64;
}

impl Fields for Value {
    fn text(&self, key: &str) -> &str {
        self[key].as_str().unwrap_or_default()
    }

    fn owned(&self, key: &str) -> Option<String> {
        self[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned)
    }

    fn list(&self, key: &str) -> &[Value] {
        self[key].as_array().map_or(&[], Vec::as_slice)
    }

    fn count(&self, key: &str) -> u64 {
        // The cap keeps sums of absurd counts from overflowing.
        (self[key].as_f64().unwrap_or_default() as u64).min(u64::from(u32::MAX))
    }
}

/// Sets a field of an object; anything else is left alone.
pub fn set(object: &mut Value, key: &str, value: impl Into<Value>) {
    if let Some(fields) = object.as_object_mut() {
        fields.insert(key.to_owned(), value.into());
    }
}

/// The characters of a JSON string literal, decoded lazily so that a preview costs only its own length.
pub fn literal_chars(literal: &str) -> impl Iterator<Item = char> {
    let mut rest = literal.strip_prefix('"').unwrap_or_default().chars();
    std::iter::from_fn(move || match rest.next()? {
        '"' => None,
        '\\' => Some(match rest.next()? {
            'n' | 'r' | 't' | 'b' | 'f' => ' ',
            'u' => {
                let tail = rest.as_str();
                let unit = |at: usize| u16::from_str_radix(tail.get(at..at + 4)?, 16).ok();
                let low = unit(6).filter(|_| tail.get(4..6) == Some("\\u"));
                let decoded = char::decode_utf16(unit(0).into_iter().chain(low)).next()?.unwrap_or('\u{fffd}');
                rest = tail.get(decoded.len_utf16() * 6 - 2..)?.chars();
                decoded
            }
            other => other,
        }),
        other => Some(other),
    })
}
