//! Which request gets past which error, so that a client need only ask the user and send it.

use std::path::Path;

use serde::Serialize;
use serde_json::json;
use url::Url;

use crate::{
    api::*,
    error::{Detail, Error, ErrorKind, Remedy},
    session::EntryId,
};

fn remedy(title: impl Into<String>, method: &str, params: impl Serialize) -> Remedy {
    Remedy { title: title.into(), method: method.into(), params: json!(params), retry: false, other: None }
}

fn offer(error: Error, remedy: Option<Remedy>) -> Error {
    Error { remedy: remedy.map(Box::new), ..error }
}

fn uri(root: &Path) -> Option<String> {
    Url::from_file_path(root).ok().map(String::from)
}

fn repair(error: &Error, root: &Path) -> Option<Remedy> {
    let (ErrorKind::Damaged, Some(Detail::File(path))) = (error.kind, error.detail.as_deref()) else { return None };
    Some(remedy("Repair It", "pi/repair", RepairParams { path: path.to_string_lossy().into(), root: uri(root) }))
}

pub fn for_opening(error: Error, root: &Path) -> Error {
    let remedy = repair(&error, root);
    offer(error, remedy)
}

/// For a prompt, a compaction or a summary that could not begin.
pub fn for_run(error: Error, session: &str, root: &Path, is_of_repository: bool) -> Error {
    let session = session.to_owned();
    let remedy = match (error.kind, error.detail.as_deref().cloned()) {
        (ErrorKind::NoModel, Some(Detail::Fallback { provider, model_id })) => {
            let title = format!("Switch to {provider}/{model_id}");
            Some(remedy(title, "pi/setModel", SetModelParams { session, provider, model_id }))
        }
        (ErrorKind::WrongFolder, _) => {
            let there = remedy("Continue There", "pi/continueThere", SessionParams { session: session.clone() });
            let other = is_of_repository.then(|| Box::new(Remedy { retry: true, ..there }));
            let params = ForkTreeParams { session, root: uri(root), without_hidden: None };
            Some(Remedy { other, ..remedy("Fork It Here", "pi/forkTree", params) })
        }
        _ => repair(&error, root),
    };
    offer(error, remedy.map(|remedy| Remedy { retry: true, ..remedy }))
}

/// For an undo of a turn that has nothing pending, and whose changes are still in the files.
pub fn for_kept_turn(error: Error, session: &str, entry_id: EntryId) -> Error {
    let message = format!("{error} Its changes were kept or committed, and a revert takes them out.");
    let params =
        TurnParams { session: session.to_owned(), entry_id, paths: None, dry_run: None, ask: None, conflicts: None };
    offer(Error { message, ..error }, Some(remedy("Revert the Turn", "pi/revert", params)))
}

pub fn for_export(exists: Error, params: ExportParams) -> Error {
    offer(exists, Some(remedy("Replace It", "pi/export", ExportParams { overwrite: Some(true), ..params })))
}

/// `left` are the sessions that were not deleted.
pub fn for_delete(error: Error, left: &[String]) -> Error {
    let title =
        if left.len() == 1 { "Delete It for Good".into() } else { format!("Delete All {} for Good", left.len()) };
    let for_good = remedy(title, "pi/delete", DeleteParams { paths: left.to_vec(), permanent: Some(true) });
    let applies = error.kind == ErrorKind::NoTrash;
    offer(error, applies.then_some(for_good))
}
