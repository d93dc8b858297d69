//! Replaces the credentials in entries, and says where they were.

use indexmap::IndexMap;
use macro_rules_attribute::apply;
use rayon::prelude::*;
use serde_json::Value;

use super::secrets::{self, Known, Plain};
use crate::{
    error::Result,
    session::{
        EntryId,
        json::{self, Fields},
    },
};

#[apply(wire)]
pub struct Redaction {
    /// For the header, the session's id.
    pub entry_id: EntryId,
    /// What it looked like, such as `GitHub token`.
    pub kind: String,
    /// `text`, `tool arguments` or `tool output`.
    pub place: String,
}

const ARGUMENTS: &str = "tool arguments";
/// Outside a call's arguments these hold the session together, and are never what anybody said.
const STRUCTURE: [&str; 9] =
    ["type", "role", "id", "parentId", "targetId", "firstKeptEntryId", "fromId", "toolCallId", "timestamp"];

/// One text of an entry.
struct Text<'a> {
    text: &'a mut String,
    /// The name that it is the value of.
    field: Option<&'a str>,
    place: &'static str,
}

/// A value that is found once goes everywhere, so all lines are read before any is changed. Lines with no secret keep
/// their bytes.
pub fn lines(lines: &mut [String], configured: Vec<String>) -> Result<Vec<Redaction>> {
    let found: Vec<_> = lines.par_iter().map(|line| secrets_in(line)).collect();
    let mut known: IndexMap<_, _> = configured.into_iter().map(|secret| (secret, "configured key")).collect();
    known.shift_remove("");
    for (secret, kind) in found.iter().flatten() {
        for form in secrets::repeatable(secret) {
            known.entry(form).or_insert(kind);
        }
    }
    let known = Known::new(known)?;
    let redacted = lines.par_iter_mut().zip(found).flat_map_iter(|(line, own)| redact(line, !own.is_empty(), &known));
    Ok(redacted.collect())
}

fn secrets_in(line: &str) -> Vec<(String, &'static str)> {
    let mut secrets = Vec::new();
    let mut entry = json::parse(line.as_bytes()).unwrap_or_default();
    walk_entry(&mut entry, &mut |Text { text, field, .. }| {
        let plain = Plain::new(text);
        let found = secrets::find(&plain.text, field);
        secrets.extend(found.into_iter().map(|it| (plain.text[it.range].to_owned(), it.kind)));
        false
    });
    secrets
}

fn redact(line: &mut String, has_own: bool, known: &Known) -> Vec<Redaction> {
    let Ok(mut entry) = json::parse(line.as_bytes()) else { return Vec::new() };
    let (entry_id, mut redactions) = (EntryId::from(entry.text("id")), Vec::new());
    let has_changed = walk_entry(&mut entry, &mut |Text { text, field, place }| {
        let plain = Plain::new(text);
        let mut found = if has_own { secrets::find(&plain.text, field) } else { Vec::new() };
        found.extend(known.find(&plain.text));
        if found.is_empty() {
            return false;
        }
        let (mut redacted, mut copied) = (String::new(), 0);
        for secret in secrets::merged(found) {
            let range = plain.original(secret.range);
            redacted += &format!("{}[redacted: {}]", &text[copied..range.start], secret.kind);
            copied = range.end;
            redactions.push(Redaction { entry_id: entry_id.clone(), kind: secret.kind.into(), place: place.into() });
        }
        *text = redacted + &text[copied..];
        true
    });
    // What lies deeper than we read was not checked, so it must not go out.
    if has_changed || entry.to_string().contains(json::TOO_DEEP) {
        *line = json::line(&entry.to_string());
    }
    redactions
}

/// `visit` says whether it changed the text. So does this, of any.
fn walk_entry(entry: &mut Value, visit: &mut dyn FnMut(Text) -> bool) -> bool {
    let is_output = matches!(entry["message"].text("role"), "toolResult" | "bashExecution");
    walk(entry, None, if is_output { "tool output" } else { "text" }, visit)
}

/// Recursion is bounded by [`json::MAX_DEPTH`].
fn walk(value: &mut Value, field: Option<&str>, place: &'static str, visit: &mut dyn FnMut(Text) -> bool) -> bool {
    let mut has_changed = false;
    match value {
        Value::String(text) => has_changed = visit(Text { text, field, place }),
        Value::Number(number) if place == ARGUMENTS => {
            let mut text = number.to_string();
            has_changed = visit(Text { text: &mut text, field, place });
            if has_changed {
                *value = text.into();
            }
        }
        Value::Array(items) => {
            // As in a command's words, where a flag names the one after it.
            let mut flag = None;
            for item in items {
                let next_flag =
                    item.as_str().filter(|word| word.starts_with('-') && word.len() < 100).map(str::to_owned);
                has_changed |= walk(item, flag.as_deref().or(field), place, visit);
                flag = next_flag;
            }
        }
        Value::Object(fields) => {
            let is_image = fields.get("type").is_some_and(|kind| kind == "image");
            let is_opaque =
                |key: &str| STRUCTURE.contains(&key) || key.ends_with("Signature") || (is_image && key == "data");
            let pair_name = ["name", "key"].iter().find_map(|key| fields.get(*key)?.as_str()).map(str::to_owned);
            for (key, inner) in fields.iter_mut().filter(|(key, _)| place == ARGUMENTS || !is_opaque(key)) {
                let name = pair_name.as_deref().filter(|_| key == "value").unwrap_or(key);
                has_changed |= walk(inner, Some(name), if key == "arguments" { ARGUMENTS } else { place }, visit);
            }
            // A signature no longer fits the changed thinking, and may quote it.
            if has_changed {
                fields.shift_remove("thinkingSignature");
            }
        }
        _ => {}
    }
    has_changed
}
