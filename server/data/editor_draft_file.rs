//! The file in which an editor leaves text that the server has not saved. Each editor has one for each root.

use std::path::Path;

use serde::Deserialize;

use super::{DraftPlace, StoredDraft, read_text, unreadable};
use crate::error::Result;

#[derive(Deserialize)]
#[serde(untagged)]
enum EditorFile {
    /// The last is in the prompt box.
    Neovim(Vec<String>),
    VsCode {
        text: String,
        aside: Vec<String>,
        waiting: Vec<String>,
    },
}

/// A file that is gone was imported by another editor, and has none.
pub fn read(path: &Path) -> Result<Vec<StoredDraft>> {
    let Some(json) = read_text(path)?.filter(|json| !json.trim().is_empty()) else { return Ok(Vec::new()) };
    let texts = match serde_json::from_str(&json).map_err(|cause| unreadable(path, &cause))? {
        EditorFile::Neovim(texts) => texts,
        EditorFile::VsCode { text, aside, waiting } => [aside, waiting, vec![text]].concat(),
    };
    let mut drafts: Vec<_> = texts.into_iter().map(|text| StoredDraft::new(None, text, DraftPlace::Aside)).collect();
    drafts.retain(|draft| !draft.is_blank());
    if let Some(last) = drafts.last_mut() {
        last.place = DraftPlace::Prompt;
    }
    Ok(drafts)
}
