//! The project's files as the user sees them: in the editor's buffer where there is one, and otherwise on disk.

use std::path::{Path, PathBuf};

use dashmap::DashSet;

use super::{BufferOwner, Save, files};
use crate::{
    error::{Error, ErrorKind, Result},
    text::without_bom,
};

/// How often an edit is made anew because the user typed in between.
const ATTEMPTS: usize = 3;

#[derive(Clone)]
pub struct Buffer {
    pub text: String,
    pub version: i32,
    /// It has no changes of the user's that the disk lacks.
    pub clean: bool,
}

#[derive(Clone)]
pub struct Changed {
    /// `None` for a file that was created.
    pub before: Option<String>,
    pub after: String,
    /// False if the change is only in the buffer.
    pub on_disk: bool,
    pub in_buffer: bool,
}

/// The files that had unsaved text when their editor went, until the user allows a change. The editor may bring that
/// text back.
pub struct LeftUnsaved(pub DashSet<PathBuf>);

/// For a call that was allowed while the editor was still there.
fn check_not_left_unsaved(editor: &dyn BufferOwner, path: &Path) -> Result<()> {
    if editor.left_unsaved().is_some_and(|left| left.0.contains(path)) {
        let why =
            "Not written: the editor has just closed with unsaved text in this file. Try again; the user is asked.";
        return Err(ErrorKind::Conflict.because(why));
    }
    Ok(())
}

/// `None` if there is no such file.
pub fn read(editor: &dyn BufferOwner, path: &Path) -> Result<Option<String>> {
    match editor.buffer(path) {
        Some(buffer) => Ok(Some(buffer.text)),
        None => files::read_text(path),
    }
}

/// Gives a file the text that `make` makes of its present one. If the user types in between, `make` is asked again,
/// so that nothing typed is overwritten.
pub async fn change(
    editor: &dyn BufferOwner,
    path: &Path,
    make: impl Fn(Option<&str>, Option<&Buffer>) -> Result<String>,
) -> Result<Changed> {
    for _ in 0..ATTEMPTS {
        let Some(buffer) = editor.buffer(path) else {
            check_not_left_unsaved(editor, path)?;
            let before = files::read_text(path)?;
            let after = make(before.as_deref(), None)?;
            files::write(path, &after).map_err(Error::io("write", path))?;
            return Ok(Changed { before, after, on_disk: true, in_buffer: false });
        };
        let after = make(Some(&buffer.text), Some(&buffer))?;
        if editor.edit(path, &buffer, &after).await {
            let on_disk = buffer.clean && editor.save(path, Save::Usual).await;
            if on_disk || editor.left_unsaved().is_none() {
                return Ok(Changed { before: Some(buffer.text), after, on_disk, in_buffer: true });
            }
        }
        // The editor has gone in the middle of it. If the buffer was clean, what it left unsaved is only this change.
        if let Some(left) = editor.left_unsaved().filter(|_| buffer.clean) {
            left.0.remove(path);
            if files::read_text(path)?.is_some_and(|on_disk| without_bom(&on_disk) == without_bom(&after)) {
                return Ok(Changed { before: Some(buffer.text), after, on_disk: true, in_buffer: true });
            }
        }
    }
    let message = format!("The editor refused the change to {}; the user may be typing there.", path.display());
    Err(ErrorKind::Busy.because(message))
}
