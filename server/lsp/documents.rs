//! The files that are open in the editor, and the edits that turn one text into another.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use dashmap::DashMap;
use lsp_types::{Position, Range, TextEdit, Url};
use similar::DiffTag;
use tokio::sync::Notify;

use crate::{agent::Buffer, session::transcript::line_diff, store::folder::real, text::without_bom};

#[derive(Default)]
pub struct Documents {
    open: DashMap<PathBuf, Document>,
    changed: Notify,
}

struct Document {
    uri: Url,
    text: String,
    version: i32,
    /// As the client has said. Until it does, whether the text differed from the disk when it came.
    modified: bool,
}

fn path_of(uri: &Url) -> Option<PathBuf> {
    uri.to_file_path().ok().map(|path| real(&path))
}

#[derive(PartialEq)]
enum Likeness {
    Exact,
    /// An editor may even out line ends, and replaces bytes that are not UTF-8.
    SameLines,
    Different,
}

/// Editors hide a BOM.
fn likeness_to_disk(path: &Path, text: &str) -> Likeness {
    let bytes = if path.is_file() { std::fs::read(path).unwrap_or_default() } else { Vec::new() };
    let disk = String::from_utf8_lossy(&bytes);
    match (without_bom(&disk), without_bom(text)) {
        (on_disk, text) if on_disk == text && disk.as_bytes() == bytes => Likeness::Exact,
        (on_disk, text) if on_disk.lines().eq(text.lines()) => Likeness::SameLines,
        _ => Likeness::Different,
    }
}

impl Documents {
    pub fn update(&self, uri: Url, version: i32, text: String) {
        if let Some(path) = path_of(&uri) {
            let modified = likeness_to_disk(&path, &text) == Likeness::Different;
            self.open.insert(path, Document { uri, text, version, modified });
            self.changed.notify_waiters();
        }
    }

    /// For one version, or else the present one.
    pub fn set_modified(&self, uri: &Url, version: Option<i32>, modified: bool) {
        let document = path_of(uri).and_then(|path| self.open.get_mut(&path));
        if let Some(mut document) = document.filter(|document| version.is_none_or(|it| it == document.version)) {
            document.modified = modified;
        }
    }

    pub fn close_all(&self) {
        self.open.clear();
        self.changed.notify_waiters();
    }

    pub fn close(&self, uri: &Url) {
        path_of(uri).and_then(|path| self.open.remove(&path));
    }

    pub fn uri(&self, path: &Path) -> Option<Url> {
        self.open.get(path).map(|document| document.uri.clone())
    }

    pub fn text(&self, path: &Path) -> Option<String> {
        self.open.get(path).map(|document| document.text.clone())
    }

    /// `None` also for an unmodified buffer that does not spell the file exactly: a command has overtaken it, or
    /// saving it would change other bytes too. The disk is the truth then.
    pub fn buffer(&self, path: &Path) -> Option<Buffer> {
        let (text, version, modified) = self.open.get(path).map(|it| (it.text.clone(), it.version, it.modified))?;
        let clean = likeness_to_disk(path, &text) == Likeness::Exact;
        (clean || modified).then_some(Buffer { text, version, clean })
    }

    pub fn unsaved(&self) -> Vec<PathBuf> {
        let paths: Vec<PathBuf> = self.open.iter().map(|document| document.key().clone()).collect();
        paths.into_iter().filter(|path| self.buffer(path).is_some_and(|buffer| !buffer.clean)).collect()
    }

    /// Waits a moment for the editor to report a version after `version`.
    pub async fn moves_past(&self, path: &Path, version: i32) -> bool {
        let moved = async {
            loop {
                let changed = self.changed.notified();
                if self.open.get(path).is_none_or(|document| document.version != version) {
                    return;
                }
                changed.await;
            }
        };
        tokio::time::timeout(Duration::from_secs(1), moved).await.is_ok()
    }
}

/// Edits of whole lines, so that marks and cursors elsewhere stay put and columns matter only at the very end.
pub fn edits(old: &str, new: &str) -> Vec<TextEdit> {
    let diff = line_diff(old, new);
    let count = diff.ops().last().map_or(0, |op| op.old_range().end);
    let unended =
        count.checked_sub(1).and_then(|last| diff.old_slice(last)).filter(|line| !line.ends_with(['\n', '\r']));
    let position = |line: usize| match unended.filter(|_| line == count) {
        Some(last) => Position::new(line as u32 - 1, last.encode_utf16().count() as u32),
        None => Position::new(line as u32, 0),
    };
    let changed = diff.ops().iter().filter(|op| op.tag() != DiffTag::Equal);
    let edit = |op: &similar::DiffOp| TextEdit {
        range: Range::new(position(op.old_range().start), position(op.old_range().end)),
        new_text: op.new_range().filter_map(|at| diff.new_slice(at)).collect(),
    };
    changed.map(edit).collect()
}
