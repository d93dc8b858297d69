//! The commands about checkpoints and pending changes.

use serde_json::json;

use super::{
    Done, Shell,
    args::{RestoreArguments, ReviewArguments, TurnArguments},
};
use crate::{
    api::*,
    checkpoint::{
        Left,
        patch::{FileChange, FileStatus},
    },
    error::{Error, ErrorKind, Result},
    session::EntryId,
    text::{counted, one_line, printable, short_count},
};

pub(super) fn file_lines(files: &[FileChange]) -> String {
    let line = |file: &FileChange| {
        let status = match file.status {
            FileStatus::Added => 'A',
            FileStatus::Modified => 'M',
            FileStatus::Deleted => 'D',
        };
        let shared = if file.shared == Some(true) { "  shared" } else { "" };
        format!("{status} {}  +{} -{}{shared}\n", one_line(file.path.chars(), 1000), file.added, file.removed)
    };
    files.iter().map(line).collect()
}

pub(super) fn files_and_outcome(restored: &Restored) -> String {
    let hint =
        if restored.differing.is_empty() { "" } else { "`pitree restore` with --exact takes those that differ too.\n" };
    format!("{}{}\n{hint}", file_lines(&restored.files), printable(&restored.message) + yes_hint(&restored.message))
}

fn yes_hint(message: &str) -> &'static str {
    if message.contains(Left::Shared.words()) { " With --yes, what may be someone else's goes too." } else { "" }
}

/// The command that does what an error's remedy offers.
fn with_revert_hint(error: Error) -> Error {
    let turn = error.remedy.as_ref().and_then(|remedy| remedy.params["entryId"].as_str());
    let hint = turn.map(|turn| format!(" Run `pitree revert {turn}`.")).unwrap_or_default();
    Error { message: format!("{error}{hint}{}", yes_hint(&error.message)), ..error }
}

impl Shell {
    /// With no entry, the turn at the position.
    pub(super) async fn diff(&self, first: Option<String>, second: Option<String>) -> Result<Done> {
        let info = self.session().await?;
        let mut entries: Vec<_> = first.iter().chain(&second).map(|id| id.as_str().into()).collect();
        let empty = || ErrorKind::NothingToDo.because("The conversation is empty. Name an entry.");
        let entry_id = entries.pop().or(info.leaf_id).ok_or_else(empty)?;
        let (changes, patch) =
            self.request().patch(ChangesParams { session: info.session, entry_id, base_id: entries.pop() }).await?;
        if self.json {
            let mut result = json!(changes);
            patch.into_iter().for_each(|patch| result["patch"] = patch.into());
            return Ok(Done::text(format!("{result}\n")));
        }
        let Some(patch) = patch else {
            let edits = file_lines(&changes.files);
            return Err(ErrorKind::NoCheckpoint.because(
                format!("There is no checkpoint to make a patch from. The recorded edits:\n{edits}").trim_end(),
            ));
        };
        changes.note.iter().for_each(|note| self.terminal.say(&format!("pitree: {note}")));
        Ok(Done::exact(patch))
    }

    pub(super) async fn restore(&self, arguments: RestoreArguments) -> Result<String> {
        let RestoreArguments { entry, paths, exact, how, .. } = arguments;
        let Some(entry) = entry else {
            let (session, dry_run) = (self.session().await?.session, Some(how.dry_run));
            let params = UndoRestoreParams { session, conflicts: how.conflicts, dry_run };
            return self.show_restored(self.request().undo_restore(params).await);
        };
        let TurnParams { session, entry_id, paths, dry_run, ask, conflicts } =
            self.turn_params(TurnArguments { entry, paths, how }).await?;
        let params = RestoreParams { session, entry_id, paths, dry_run, ask, conflicts, exact: Some(exact) };
        self.show_restored(self.request().restore(params).await)
    }

    pub(super) async fn turn_params(&self, TurnArguments { entry, paths, how }: TurnArguments) -> Result<TurnParams> {
        Ok(TurnParams {
            session: self.session().await?.session,
            entry_id: entry.as_str().into(),
            paths: (!paths.is_empty()).then(|| paths.into_iter().map(|path| self.absolute(path)).collect()),
            dry_run: Some(how.dry_run),
            ask: None,
            conflicts: how.conflicts,
        })
    }

    /// `line` counts in the file at `from`, from 1.
    pub(super) async fn take_hunk(&self, from: String, other: String, file: String, line: usize) -> Result<String> {
        let session = self.session().await?.session;
        let (entry_id, base_id): (EntryId, EntryId) = (from.as_str().into(), other.as_str().into());
        let path = self.request.path_in_project(&session, &self.absolute(file))?;
        let compared = FileDiffParams {
            session: session.clone(),
            entry_id: entry_id.clone(),
            base_id: Some(base_id.clone()),
            path: path.clone(),
        };
        let hunks = self.request().file_diff(compared).await?.hunks;
        let none = || ErrorKind::NotFound.because(format!("The two do not differ at line {line} of {path}."));
        let index = hunks.iter().position(|it| it.start < line && line <= it.end.max(it.start + 1)).ok_or_else(none)?;
        let taken =
            self.request().take_hunk(TakeHunkParams { session, base_id, entry_id, path, index, from_base: false });
        Ok(self.show(&taken.await?, files_and_outcome))
    }

    pub(super) fn show_restored(&self, restored: Result<Restored>) -> Result<String> {
        let restored = restored.map_err(|error| self.with_flag_hint(error))?;
        Ok(self.show(&restored, files_and_outcome))
    }

    pub(super) async fn pending(&self) -> Result<String> {
        let Info { session, id, .. } = self.session().await?;
        let pending = self.request().pending(SessionParams { session }).await?;
        let mut others = if self.json { Vec::new() } else { self.status(false).await?.sessions };
        others.retain(|other| other.session.id != id && other.session.unreviewed_files.is_some());
        let elsewhere = (!others.is_empty()).then(|| {
            let list = super::draw::status(&ProjectStatus { sessions: others });
            format!("\nOther sessions have pending changes. See them with --session ID.\n{list}")
        });
        let turn = |turn: &PendingTurn| format!("{}  {}\n{}", turn.entry_id, turn.title, file_lines(&turn.files));
        Ok(self.show(&pending, |pending| match &pending.turns[..] {
            [] if elsewhere.is_some() => "No change is pending in this session.\n".into(),
            [] => "No change is pending.\n".into(),
            turns => printable(&turns.iter().map(turn).collect::<Vec<_>>().join("\n")),
        }) + elsewhere.as_deref().unwrap_or_default())
    }

    pub(super) async fn review(
        &self,
        ReviewArguments { entry, path, all }: ReviewArguments,
        undo: bool,
    ) -> Result<String> {
        let params = ReviewParams {
            session: self.session().await?.session,
            undo,
            entry_id: entry.as_deref().map(Into::into),
            paths: path.map(|path| vec![self.absolute(path)]),
            all: Some(all),
            latest: Some(!all),
            ..ReviewParams::default()
        };
        Ok(self.show_reviewed(&self.request().review(params).await.map_err(with_revert_hint)?))
    }

    pub(super) fn show_reviewed(&self, reviewed: &Reviewed) -> String {
        self.show(reviewed, |it| format!("{}\n", printable(&it.message)))
    }

    pub(super) async fn checkpoint(&self, prune: bool) -> Result<String> {
        if !prune {
            return Ok(self.show(&self.request().checkpoint().await?, |it| format!("{}\n", printable(&it.message))));
        }
        Ok(self.show(&self.request().prune().await?, |it| {
            let [before, after] = [it.bytes_before, it.bytes_after].map(short_count);
            let warning = it.warning().map(|text| format!("{}\n", printable(&text))).unwrap_or_default();
            format!(
                "Pruned {}. The store had {before}B, and has {after}B.\n{warning}",
                counted(it.checkpoints, "checkpoint", "checkpoints")
            )
        }))
    }
}
