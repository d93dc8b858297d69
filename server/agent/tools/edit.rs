//! The `edit` and `write` tools. A file that is open in the editor is changed there.

use serde::Deserialize;
use serde_json::json;

use super::{Output, Toolbox, refusal};
use crate::{
    agent::{
        Buffer, Run,
        buffers::{self, Changed},
    },
    config::HIDDEN_KEY,
    error::Result,
    session::transcript::line_diff,
    text::{bom_of, without_bom},
};

#[derive(Deserialize)]
pub struct Edit {
    path: String,
    #[serde(default)]
    edits: Vec<Replacement>,
    /// Models copy the shape of older calls in the history.
    #[serde(flatten)]
    single: Option<Replacement>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Replacement {
    old_text: String,
    new_text: String,
}

#[derive(Deserialize)]
pub struct Write {
    path: String,
    content: String,
}

impl Toolbox {
    pub(super) async fn edit(&mut self, run: &Run, Edit { path, mut edits, single }: Edit) -> Result<Output> {
        edits.extend(single);
        let missing = || refusal(format!("{path} does not exist."));
        self.change(run, &path, |text, _| replace(text.ok_or_else(missing)?, &edits)).await
    }

    pub(super) async fn write(&mut self, run: &Run, Write { path, content }: Write) -> Result<Output> {
        let seen = self.seen.get(&run.config.tool_path(&path)).cloned();
        let make = |text: Option<&str>, buffer: Option<&Buffer>| {
            let Some(text) = text else { return Ok(content.clone()) };
            let unsaved = buffer.is_some_and(|it| !it.clean);
            if seen.as_ref().map_or(unsaved, |seen| without_bom(seen) != without_bom(text)) {
                return Err(refusal(format!("Not written: {path} has changes that you have not seen. Read it first.")));
            }
            let content = if is_crlf(text) { with_crlf(&content) } else { content.clone() };
            Ok(bom_of(text).to_owned() + without_bom(&content))
        };
        self.change(run, &path, make).await
    }

    async fn change(
        &mut self,
        run: &Run,
        name: &str,
        make: impl Fn(Option<&str>, Option<&Buffer>) -> Result<String>,
    ) -> Result<Output> {
        let path = run.config.tool_path(name);
        let checked = |before: Option<&str>, buffer: Option<&Buffer>| {
            let after = make(before, buffer)?;
            if after.matches(HIDDEN_KEY).count() > before.unwrap_or_default().matches(HIDDEN_KEY).count() {
                return Err(refusal(format!(
                    "Not written: {HIDDEN_KEY} would take the real key's place. Edit around it."
                )));
            }
            Ok(after)
        };
        let Changed { before, after, on_disk } = buffers::change(&*run.user.runner.host, &path, checked).await?;
        let mut output = Output::from(match on_disk {
            true => format!("{name} is {}.", if before.is_some() { "changed" } else { "created" }),
            false => format!(
                "{name} is changed in the editor, but not saved: it has the user's unsaved work, or is read-only. \
                 The file on disk differs, and that is what shell commands see."
            ),
        });
        output.details = before.as_deref().map(|before| details(run, name, before, &after));
        if self.seen.get(&path).is_none_or(|seen| Some(seen) == before.as_ref()) {
            self.seen.insert(path, after);
        }
        Ok(output)
    }
}

/// In the fields that Pi draws an edit from.
fn details(run: &Run, name: &str, before: &str, after: &str) -> serde_json::Value {
    let diff = line_diff(before, after);
    let hunks = diff.grouped_ops(3);
    let changes = || hunks.iter().flatten().flat_map(|op| diff.iter_changes(op));
    let numbered = changes().map(|it| {
        format!(
            "{}{} {}",
            it.tag(),
            it.new_index().or(it.old_index()).unwrap_or(0) + 1,
            it.value().trim_end_matches(['\r', '\n'])
        )
    });
    let first = diff.ops().iter().find(|op| op.tag() != similar::DiffTag::Equal).map_or(0, |op| op.new_range().start);
    json!({
        "diff": run.config.scrub(&numbered.collect::<Vec<_>>().join("\n")),
        "patch": run.config.scrub(&diff.unified_diff().header(name, name).to_string()),
        "firstChangedLine": first + 1,
    })
}

fn is_crlf(text: &str) -> bool {
    text.matches("\r\n").count() * 2 > text.matches('\n').count()
}

fn with_crlf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\n', "\r\n")
}

/// Models write `\n` whatever the file has, so a CRLF file is matched and written in its own endings.
fn replace(text: &str, edits: &[Replacement]) -> Result<String> {
    let mut found = Vec::new();
    for (number, edit) in (1..).zip(edits) {
        let crlf = text.contains(&with_crlf(&edit.old_text)) && (is_crlf(text) || !text.contains(&edit.old_text));
        let [old, new] = [&edit.old_text, &edit.new_text].map(|it| if crlf { with_crlf(it) } else { it.clone() });
        match (text.find(&old), text.rfind(&old)) {
            _ if old.is_empty() && !text.is_empty() => {
                return Err(refusal(format!("Edit {number}: oldText is empty.")));
            }
            (Some(first), Some(last)) if first == last => found.push((first..first + old.len(), new)),
            (Some(_), _) => {
                return Err(refusal(format!("Edit {number}: oldText occurs more than once. Add lines around it.")));
            }
            _ => {
                return Err(refusal(format!("Edit {number}: oldText is not in the file as it is now. Read it again.")));
            }
        }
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
