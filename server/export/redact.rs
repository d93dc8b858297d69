//! Replaces the credentials in entries, and says where they were.

use foldhash::HashMap;
use indexmap::IndexMap;
use macro_rules_attribute::apply;
use rayon::prelude::*;
use serde_json::{Map, Value};

use super::secrets::{self, Known, Origin, Plain, SecretMatch, Source};
use crate::{
    data::SecretChoices,
    error::{ErrorKind, Result},
    session::{
        EntryId,
        calls::ToolKind,
        json::{self, Fields},
    },
    text::{one_line, tail},
};

/// What pitree knows to be secret before it reads the session, and what the user has decided.
pub struct Secrets {
    /// Each with its kind.
    pub known: Vec<(String, &'static str)>,
    pub choices: SecretChoices,
}

#[apply(wire)]
pub struct Redaction {
    /// For the header, the session's id.
    pub entry_id: EntryId,
    /// What it looked like, such as `GitHub token`.
    pub kind: String,
    /// `text`, `tool arguments` or `tool output`.
    pub place: String,
}

/// One place where a secret stands.
pub struct Finding {
    pub redaction: Redaction,
    /// Of the value, by [`SecretChoices::id_of`].
    pub id: String,
    /// The value, masked, after the words before it.
    pub masked: String,
    /// The file that it is in.
    pub within: Option<String>,
    /// By the user's choice it stays in the export.
    pub is_kept: bool,
}

const CONTEXT_BYTES: usize = 32;
/// Of a call or its result, these hold what was read, written or printed.
const CONTENTS: [&str; 7] = ["text", "content", "output", "oldText", "newText", "diff", "patch"];
const TEXT: &str = "text";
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
    region: Region<'a>,
}

/// Where in an entry a value lies.
#[derive(Clone, Copy)]
struct Region<'a> {
    place: &'static str,
    is_free_form: bool,
    call: Option<&'a Call>,
}

/// What a tool's call says about the texts in it and in its result.
#[derive(Clone)]
struct Call {
    kind: ToolKind,
    origin: Origin,
    path: Option<String>,
}

/// By their ids.
type Calls = HashMap<String, Call>;

impl Call {
    fn new(tool: &str, arguments: &Value) -> Self {
        let (kind, path) = (ToolKind::of(tool), arguments.owned("path").or_else(|| arguments.owned("file_path")));
        let file = Source::of_file(path.as_deref().unwrap_or_default());
        let origin = match kind {
            ToolKind::Command => Origin::of_output(arguments.text("command")),
            ToolKind::Search | ToolKind::Other => file.min(Source::Settings).into(),
            ToolKind::Read | ToolKind::Edit | ToolKind::Write => file.into(),
        };
        Self { kind, origin, path }
    }
}

impl Text<'_> {
    fn origin(&self) -> Origin {
        let field = self.field.unwrap_or_default();
        match self.region.call {
            // Its result only says that it is done.
            Some(call) if call.kind.writes_its_file() && field == "text" => Source::Output.into(),
            // A piece of a settings file may be a value without its name.
            Some(call) if call.origin.source == Source::Settings && matches!(field, "oldText" | "newText") => {
                Origin { was_asked_for: true, ..call.origin }
            }
            Some(call) if CONTENTS.contains(&field) => call.origin,
            _ if self.region.place == TEXT => Source::Talk.into(),
            _ => Source::Output.into(),
        }
    }
}

/// A value that is found once goes everywhere, so all lines are read before any is changed. Lines with no secret keep
/// their bytes.
pub fn lines(lines: &mut [String], Secrets { known, choices }: &Secrets) -> Result<Vec<Finding>> {
    let calls: Vec<_> = lines.par_iter().map(|line| calls_in(line)).collect::<Result<_>>()?;
    let mut seen = Calls::default();
    // An id may come again, so each result takes the last call before it.
    let answered = |(made, answers): (Calls, Option<String>)| {
        seen.extend(made);
        seen.get(&answers?).cloned()
    };
    let calls = Vec::from_iter(calls.into_iter().map(answered));
    let found: Vec<_> =
        lines.par_iter().zip(&calls).map(|(line, call)| secrets_in(line, call.as_ref())).collect::<Result<_>>()?;
    let mut all = IndexMap::new();
    for (secret, kind) in known.iter().chain(found.iter().flatten().flatten()).filter(|(it, _)| !it.is_empty()) {
        all.entry(secret.clone()).or_insert(*kind);
    }
    let known = Known::new(all)?;
    let each = lines.par_iter_mut().zip(&calls).zip(found);
    let redacted = each.map(|((line, call), own)| redact(line, call.as_ref(), own.is_some(), &known, choices));
    Ok(redacted.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// Those that an entry makes, and the id of the one that it answers.
fn calls_in(line: &str) -> Result<(Calls, Option<String>)> {
    let entry = if line.contains("\"toolCall") { parse(line)? } else { Value::Null };
    let made = entry["message"].list("content").iter().filter(|block| block.text("type") == "toolCall");
    let made = made.map(|block| (block.text("id").to_owned(), Call::new(block.text("name"), &block["arguments"])));
    Ok((made.collect(), entry["message"].owned("toolCallId")))
}

fn parse(line: &str) -> Result<Value> {
    json::parse(line.as_bytes()).map_err(|cause| {
        ErrorKind::Damaged
            .because(format!("An entry cannot be searched for secrets ({cause}), so nothing was exported."))
    })
}

/// The values to look for everywhere. `None` if the entry has no secret of its own.
fn secrets_in(line: &str, call: Option<&Call>) -> Result<Option<Vec<(String, &'static str)>>> {
    let mut repeatable: Option<Vec<_>> = None;
    walk_entry(&mut parse(line)?, call, &mut |text| {
        let plain = Plain::new(text.text);
        for SecretMatch { range, kind, is_guess } in secrets::find(&plain.text, text.field, text.origin()) {
            let forms = secrets::repeatable(&plain.text[range]).filter(|_| !is_guess);
            repeatable.get_or_insert_default().extend(forms.map(|form| (form, kind)));
        }
        false
    });
    Ok(repeatable)
}

fn redact(
    line: &mut String,
    call: Option<&Call>,
    has_own: bool,
    known: &Known,
    choices: &SecretChoices,
) -> Result<Vec<Finding>> {
    let mut entry = parse(line)?;
    let (entry_id, mut findings) = (EntryId::from(entry.text("id")), Vec::new());
    let has_changed = walk_entry(&mut entry, call, &mut |it| {
        let (origin, Text { text, field, region }) = (it.origin(), it);
        let plain = Plain::new(text);
        let mut found = if has_own { secrets::find(&plain.text, field, origin) } else { Vec::new() };
        found.extend(known.find(&plain.text));
        found.extend(choices.added_in(&plain.text).map(|range| SecretMatch::new(range, "value that you added")));
        let (mut redacted, mut copied, mut last_end) = (String::new(), 0, 0);
        for SecretMatch { range, kind, .. } in secrets::merged(found) {
            let (value, place) = (&plain.text[range.clone()], region.place.into());
            let id = choices.id_of(value);
            let is_kept = choices.keeps(&id);
            findings.push(Finding {
                redaction: Redaction { entry_id: entry_id.clone(), kind: kind.into(), place },
                masked: masked(&plain.text[last_end..range.start], value),
                within: region.call.and_then(|call| call.path.clone()),
                id,
                is_kept,
            });
            last_end = range.end;
            if !is_kept {
                let range = plain.original(range);
                redacted += &format!("{}[redacted: {kind}]", &text[copied..range.start]);
                copied = range.end;
            }
        }
        if copied > 0 {
            *text = redacted + &text[copied..];
        }
        copied > 0
    });
    // What lies deeper than we read was not checked, so it must not go out.
    if has_changed || entry.to_string().contains(json::TOO_DEEP) {
        *line = json::line(&entry.to_string());
    }
    Ok(findings)
}

/// A quarter of the value shows, and at most four characters.
fn masked(before: &str, value: &str) -> String {
    let before = tail(before, CONTEXT_BYTES).rsplit('\n').next().unwrap_or_default().trim_start();
    let shown = value.chars().take((value.chars().count() / 4).min(4));
    one_line(before.chars().chain(shown).chain("••••".chars()), 100)
}

/// `visit` says whether it changed the text. So does this, of any. `call` is the one that the entry answers.
fn walk_entry(entry: &mut Value, call: Option<&Call>, visit: &mut dyn FnMut(Text) -> bool) -> bool {
    let message = &entry["message"];
    let own = (message.text("role") == "bashExecution").then(|| Call::new("bash", message));
    let place = if own.is_some() || message.text("role") == "toolResult" { "tool output" } else { TEXT };
    // A failed `read` gives an error, where a failed command may have printed all the same.
    let call = own.as_ref().or(call).filter(|call| message["isError"] != true || call.kind == ToolKind::Command);
    walk(entry, None, Region { place, is_free_form: false, call }, visit)
}

/// Recursion is bounded by [`json::MAX_DEPTH`].
fn walk(value: &mut Value, field: Option<&str>, region: Region, visit: &mut dyn FnMut(Text) -> bool) -> bool {
    let (mut has_changed, place) = (false, region.place);
    match value {
        Value::String(text) => has_changed = visit(Text { text, field, region }),
        Value::Number(number) if place == ARGUMENTS => {
            let mut text = number.to_string();
            has_changed = visit(Text { text: &mut text, field, region });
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
    let own = fields.get("arguments").zip(pair_name.as_deref()).map(|(arguments, tool)| Call::new(tool, arguments));
    let mut has_changed = false;
    for (key, inner) in fields.iter_mut().filter(|(key, _)| !is_opaque(key)) {
        let name = pair_name.as_deref().filter(|_| key == "value").unwrap_or(key);
        let place = if key == "arguments" { ARGUMENTS } else { region.place };
        let is_free_form = region.is_free_form || FREE_FORM.contains(&key.as_str());
        has_changed |=
            walk(inner, Some(name), Region { place, is_free_form, call: own.as_ref().or(region.call) }, visit);
    }
    if region.is_free_form {
        for (mut key, inner) in std::mem::take(fields) {
            has_changed |= visit(Text { text: &mut key, field: None, region });
            fields.insert(key, inner);
        }
    }
    // A signature no longer fits the changed thinking, and may quote it.
    if has_changed {
        fields.shift_remove("thinkingSignature");
    }
    has_changed
}
