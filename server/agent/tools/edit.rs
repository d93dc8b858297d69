//! The `edit` and `write` tools. A file that is open in the editor is changed there.

use std::path::Path;

use serde::Deserialize;
use serde_json::json;

use super::{
    Output, Toolbox, refusal,
    replace::{Replacement, is_crlf, replace, with_crlf},
};
use crate::{
    agent::{
        Buffer, BufferOwner, Run,
        buffers::{self, Changed},
    },
    config::HIDDEN_KEY,
    error::Result,
    session::{message::ToolCall, transcript::line_diff},
    text::{bom_of, head, without_bom},
};

/// What a result records of its change is for showing, and must not outgrow the session.
const MAX_RECORDED: usize = 256 << 10;
const MAX_RECORDED_LINE: usize = 2000;

#[derive(Deserialize)]
pub struct Edit {
    path: String,
}

#[derive(Deserialize)]
pub struct Write {
    path: String,
    content: String,
}

impl Toolbox {
    pub(super) async fn edit(&self, run: &Run, file: &Path, Edit { path }: Edit, call: &ToolCall) -> Result<Output> {
        let edits = call.edits().iter().map(super::arguments).collect::<Result<Vec<Replacement>>>()?;
        let missing = || refusal(format!("{path} does not exist."));
        let make = |text: Option<&str>, _: Option<&Buffer>| replace(text.ok_or_else(missing)?, &edits);
        Ok(output(run, &path, self.change(&*run.user.buffers, file, make).await?))
    }

    pub(super) async fn write(&self, run: &Run, file: &Path, Write { path, content }: Write) -> Result<Output> {
        Ok(output(run, &path, self.overwrite(&*run.user.buffers, file, &content).await?))
    }

    /// Fails rather than destroy what the user has changed and the model has not read.
    pub async fn overwrite(&self, editor: &dyn BufferOwner, file: &Path, content: &str) -> Result<Changed> {
        let seen = self.seen.lock().get(file).cloned();
        let make = |text: Option<&str>, buffer: Option<&Buffer>| {
            let Some(text) = text else { return Ok(content.to_owned()) };
            let unsaved = buffer.is_some_and(|it| !it.clean);
            if seen.as_ref().map_or(unsaved, |seen| without_bom(seen) != without_bom(text)) {
                return Err(refusal("Not written: the file has changes that you have not seen. Read it first."));
            }
            let content = if is_crlf(text) { with_crlf(content) } else { content.to_owned() };
            Ok(bom_of(text).to_owned() + without_bom(&content))
        };
        self.change(editor, file, make).await
    }

    pub async fn change(
        &self,
        editor: &dyn BufferOwner,
        file: &Path,
        make: impl Fn(Option<&str>, Option<&Buffer>) -> Result<String>,
    ) -> Result<Changed> {
        let checked = |before: Option<&str>, buffer: Option<&Buffer>| {
            let after = make(before, buffer)?;
            if after.matches(HIDDEN_KEY).count() > before.unwrap_or_default().matches(HIDDEN_KEY).count() {
                return Err(refusal(format!(
                    "Not written: {HIDDEN_KEY} would take the real key's place. Edit around it."
                )));
            }
            Ok(after)
        };
        let changed = buffers::change(editor, file, checked).await?;
        if changed.in_buffer {
            self.checkpoints.note_buffer_edit(file, &changed).await;
        }
        let mut seen = self.seen.lock();
        if seen.get(file).is_none_or(|seen| Some(seen) == changed.before.as_ref()) {
            seen.insert(file.to_owned(), changed.after.clone());
        }
        Ok(changed)
    }
}

/// For the model, of a change that is only in a buffer.
pub fn not_saved(name: &str) -> String {
    format!(
        "{name} is changed in the editor, but not saved: it has the user's unsaved work, or is read-only. \
         The file on disk differs, and that is what shell commands see."
    )
}

fn output(run: &Run, name: &str, Changed { before, after, on_disk, .. }: Changed) -> Output {
    let said = match on_disk {
        true => format!("{name} is {}.", if before.is_some() { "changed" } else { "created" }),
        false => not_saved(name),
    };
    Output { details: before.map(|before| details(run, name, &before, &after)), ..said.into() }
}

/// In the fields that Pi draws an edit from. The diff may be cut; a patch is whole or absent.
fn details(run: &Run, name: &str, before: &str, after: &str) -> serde_json::Value {
    let diff = line_diff(before, after);
    let (hunks, scrub) = (diff.grouped_ops(3), run.config.scrubber());
    let numbered = hunks.iter().flatten().flat_map(|op| diff.iter_changes(op)).map(|it| {
        // Before the cut, which could leave half of a key.
        let line = scrub(it.value().trim_end_matches(['\r', '\n']));
        let cut = if line.len() > MAX_RECORDED_LINE { "…" } else { "" };
        let number = it.new_index().or(it.old_index()).unwrap_or(0) + 1;
        format!("{}{number} {}{cut}", it.tag(), head(&line, MAX_RECORDED_LINE))
    });
    let mut size = 0;
    let shown = numbered.map_while(|line| {
        let room = MAX_RECORDED.checked_sub(size)?;
        size += line.len() + 1;
        Some(if line.len() < room { line } else { " …".into() })
    });
    let first = diff.ops().iter().find(|op| op.tag() != similar::DiffTag::Equal).map_or(0, |op| op.new_range().start);
    let mut details = json!({ "diff": shown.collect::<Vec<_>>().join("\n"), "firstChangedLine": first + 1 });
    let patch = diff.unified_diff().header(name, name).to_string();
    if patch.len() <= MAX_RECORDED {
        details["patch"] = scrub(&patch).into();
    }
    details
}
