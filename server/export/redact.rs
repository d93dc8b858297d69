//! Replaces the credentials in entries, and says where they were.

use indexmap::IndexMap;
use macro_rules_attribute::apply;
use rayon::prelude::*;
use serde_json::{Map, Value};

use super::secrets::{self, Known, Plain};
use crate::{
    error::{ErrorKind, Result},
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
/// Tools and extensions put what they like under these.
const FREE_FORM: [&str; 3] = ["arguments", "details", "data"];
/// Elsewhere these hold the session together, and are never what anybody said.
const STRUCTURE: [&str; 9] =
    ["type", "role", "id", "parentId", "targetId", "firstKeptEntryId", "fromId", "toolCallId", "timestamp"];

/// One text of an entry.
struct Text<'a> {
    text: &'a mut String,
    /// The name that it is the value of.
    field: Option<&'a str>,
    place: &'static str,
}

/// Where in an entry a value lies.
#[derive(Clone, Copy)]
struct Region {
    place: &'static str,
    is_free_form: bool,
}

/// A value that is found once goes everywhere, so all lines are read before any is changed. Lines with no secret keep
/// their bytes.
pub fn lines(lines: &mut [String], configured: Vec<String>) -> Result<Vec<Redaction>> {
    let found: Vec<_> = lines.par_iter().map(|line| secrets_in(line)).collect::<Result<_>>()?;
    let mut known: IndexMap<_, _> = configured.into_iter().map(|secret| (secret, "configured key")).collect();
    known.shift_remove("");
    for (secret, kind) in found.iter().flatten() {
        for form in secrets::repeatable(secret) {
            known.entry(form).or_insert(kind);
        }
    }
    let known = Known::new(known)?;
    let redacted = lines.par_iter_mut().zip(found).map(|(line, own)| redact(line, !own.is_empty(), &known));
    Ok(redacted.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

fn parse(line: &str) -> Result<Value> {
    json::parse(line.as_bytes()).map_err(|cause| {
        ErrorKind::Damaged
            .because(format!("An entry cannot be searched for secrets ({cause}), so nothing was exported."))
    })
}

fn secrets_in(line: &str) -> Result<Vec<(String, &'static str)>> {
    let mut secrets = Vec::new();
    let mut entry = parse(line)?;
    walk_entry(&mut entry, &mut |Text { text, field, .. }| {
        let plain = Plain::new(text);
        let found = secrets::find(&plain.text, field);
        secrets.extend(found.into_iter().map(|it| (plain.text[it.range].to_owned(), it.kind)));
        false
    });
    Ok(secrets)
}

fn redact(line: &mut String, has_own: bool, known: &Known) -> Result<Vec<Redaction>> {
    let mut entry = parse(line)?;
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
    Ok(redactions)
}

/// `visit` says whether it changed the text. So does this, of any.
fn walk_entry(entry: &mut Value, visit: &mut dyn FnMut(Text) -> bool) -> bool {
    let is_output = matches!(entry["message"].text("role"), "toolResult" | "bashExecution");
    walk(entry, None, Region { place: if is_output { "tool output" } else { "text" }, is_free_form: false }, visit)
}

/// Recursion is bounded by [`json::MAX_DEPTH`].
fn walk(value: &mut Value, field: Option<&str>, region: Region, visit: &mut dyn FnMut(Text) -> bool) -> bool {
    let (mut has_changed, place) = (false, region.place);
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
                has_changed |= walk(item, flag.as_deref().or(field), region, visit);
                flag = next_flag;
            }
        }
        Value::Object(fields) => has_changed = walk_fields(fields, region, visit),
        _ => {}
    }
    has_changed
}

fn walk_fields(fields: &mut Map<String, Value>, region: Region, visit: &mut dyn FnMut(Text) -> bool) -> bool {
    let is_image = region.place != ARGUMENTS && fields.get("type").is_some_and(|kind| kind == "image");
    let is_structure = |key: &str| !region.is_free_form && (STRUCTURE.contains(&key) || key.ends_with("Signature"));
    let is_opaque = |key: &str| is_structure(key) || (is_image && key == "data");
    let pair_name = ["name", "key"].iter().find_map(|key| fields.get(*key)?.as_str()).map(str::to_owned);
    let mut has_changed = false;
    for (key, inner) in fields.iter_mut().filter(|(key, _)| !is_opaque(key)) {
        let name = pair_name.as_deref().filter(|_| key == "value").unwrap_or(key);
        let place = if key == "arguments" { ARGUMENTS } else { region.place };
        let is_free_form = region.is_free_form || FREE_FORM.contains(&key.as_str());
        has_changed |= walk(inner, Some(name), Region { place, is_free_form }, visit);
    }
    if region.is_free_form {
        for (mut key, inner) in std::mem::take(fields) {
            has_changed |= visit(Text { text: &mut key, field: None, place: region.place });
            fields.insert(key, inner);
        }
    }
    // A signature no longer fits the changed thinking, and may quote it.
    if has_changed {
        fields.shift_remove("thinkingSignature");
    }
    has_changed
}
