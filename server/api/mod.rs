//! The params and results that the protocol and `--json` share. protocol.md and the TypeScript types come from here.

mod attempts;
mod input;
mod listing;
mod params;
mod results;
mod review;
mod running;
#[cfg(test)]
mod tests;

pub use attempts::*;
pub use input::*;
pub use listing::*;
use macro_rules_attribute::apply;
pub use params::*;
pub use results::*;
pub use review::*;
pub use running::*;

pub use crate::{
    agent::{EventParams, Job, RunningAttempt, WaitingMessage},
    blame::BlameRange,
    checkpoint::Conflicts,
    data::Drafts,
    timeline::{Restored, Reviewed},
};
use crate::{
    config::ThinkingLevel,
    error::{Candidate, Detail, Error, ErrorKind, Remedy},
    export::Format,
    session::rows::Filter,
};

/// Raised only by a change that an existing client would notice.
pub const VERSION: u32 = 2;

/// The table of requests. `$then` is given each as `"name" operation(Params) -> Result, "progress title"`.
macro_rules! requests {
    ($then:ident) => {
        $then! {
            "pi/list" list(ListParams) -> Listing, "Listing sessions";
            "pi/search" search(SearchParams) -> Hits, "Searching sessions";
            "pi/status" status(StatusParams) -> ProjectStatus, "Listing sessions";
            "pi/peek" peek(PathParams) -> Peek, "";
            "pi/rename" rename(RenameParams) -> (), "";
            "pi/delete" delete(DeleteParams) -> Deleted, "";
            "pi/pin" pin(ShelveParams) -> Shelved, "";
            "pi/archive" archive(ShelveParams) -> Shelved, "";
            "pi/new" new_session(NewParams) -> Info, "";
            "pi/resume" resume(ResumeParams) -> Info, "Opening the session";
            "pi/info" info(SessionParams) -> Info, "";
            "pi/close" close(SessionParams) -> (), "";
            "pi/reopen" reopen(ReopenParams) -> Info, "Opening the session";
            "pi/use" use_session(SessionParams) -> (), "";
            "pi/continueThere" continue_there(SessionParams) -> Info, "";
            "pi/busy" busy(NoParams) -> Busy, "";
            "pi/tree" tree(TreeParams) -> Tree, "Searching the tree";
            "pi/outline" outline(OutlineParams) -> Outline, "Searching the tree";
            "pi/entry" entry(EntryParams) -> Entry, "";
            "pi/turn" turn(EntryParams) -> Turn, "";
            "pi/transcript" transcript(TranscriptParams) -> Transcript, "";
            "pi/render" render(RenderParams) -> Rendered, "";
            "pi/context" context(LeafParams) -> Context, "Reading the context";
            "pi/contextView" context_view(ContextViewParams) -> ContextView, "Reading the context";
            "pi/branches" branches(BranchesParams) -> Branches, "";
            "pi/compare" compare(CompareParams) -> Comparison, "";
            "pi/departure" departure(EntryParams) -> Departure, "Comparing files";
            "pi/navigate" navigate(NavigateParams) -> Moved, "Moving";
            "pi/select" select(SelectParams) -> Moved, "";
            "pi/changes" changes(ChangesParams) -> Changes, "Comparing files";
            "pi/fileDiff" file_diff(FileDiffParams) -> FileTexts, "";
            "pi/fileAt" file_at(FileAtParams) -> FileAt, "";
            "pi/restore" restore(RestoreParams) -> Restored, "Restoring files";
            "pi/revert" revert(TurnParams) -> Restored, "Reverting the turn";
            "pi/apply" apply(TurnParams) -> Restored, "Applying the turn";
            "pi/undoRestore" undo_restore(UndoRestoreParams) -> Restored, "Restoring files";
            "pi/blame" blame(BlameParams) -> Blame, "Reading the sessions";
            "pi/label" label(LabelParams) -> Info, "";
            "pi/hide" hide(HideParams) -> Info, "";
            "pi/name" name(NameParams) -> Info, "";
            "pi/autoName" auto_name(AutoNameParams) -> Info, "Asking for a name";
            "pi/editContext" edit_context(EditContextParams) -> Info, "";
            "pi/fork" fork(ForkParams) -> Forked, "Forking";
            "pi/clone" clone_branch(SessionParams) -> Info, "Cloning";
            "pi/forkTree" fork_tree(ForkTreeParams) -> Info, "Copying the session";
            "pi/repair" repair(RepairParams) -> Repaired, "Repairing";
            "pi/models" models(SessionParams) -> Models, "Listing models";
            "pi/setModel" set_model(SetModelParams) -> Info, "";
            "pi/setThinking" set_thinking(SetThinkingParams) -> Info, "";
            "pi/prompt" prompt(PromptParams) -> Answered, "Answering";
            "pi/submit" submit(SubmitParams) -> Submitted, "Working";
            "pi/takeBack" take_back(TakeBackParams) -> TakenBack, "";
            "pi/complete" complete(CompleteParams) -> Completions, "";
            "pi/attach" attach(AttachParams) -> AttachmentMarks, "";
            "pi/attached" attached(AttachedParams) -> Attached, "";
            "pi/history" history(HistoryParams) -> History, "";
            "pi/compact" compact(CompactParams) -> Compacted, "Compacting";
            "pi/stop" stop(StopParams) -> (), "";
            "pi/answer" answer(AnswerParams) -> (), "";
            "pi/leaveRunning" leave_running(SessionParams) -> (), "";
            "pi/background" background(JobParams) -> (), "";
            "pi/jobOutput" job_output(JobOutputParams) -> JobOutput, "";
            "pi/stopJob" stop_job(JobParams) -> (), "";
            "pi/try" try_attempts(TryParams) -> Attempts, "Trying";
            "pi/askToTry" ask_to_try(AskToTryParams) -> (), "";
            "pi/attempts" attempts(AttemptsParams) -> Attempts, "";
            "pi/steerAttempt" steer_attempt(SteerAttemptParams) -> (), "";
            "pi/stopAttempt" stop_attempt(AttemptParams) -> (), "";
            "pi/take" take(TakeParams) -> Moved, "";
            "pi/hideAttempts" hide_attempts(SessionParams) -> Info, "";
            "pi/approvals" approvals(ApprovalsParams) -> Approvals, "";
            "pi/drafts" drafts(SessionParams) -> Drafts, "";
            "pi/saveDraft" save_draft(SaveDraftParams) -> Drafts, "";
            "pi/swapDraft" swap_draft(SessionParams) -> Drafts, "";
            "pi/pending" pending(SessionParams) -> Pending, "";
            "pi/hunks" hunks(HunksParams) -> Hunks, "";
            "pi/nextHunk" next_hunk(NextHunkParams) -> NextHunk, "";
            "pi/review" review(ReviewParams) -> Reviewed, "";
            "pi/undo" undo_last(UndoParams) -> Reviewed, "";
            "pi/redo" redo(UndoParams) -> Reviewed, "";
            "pi/takeHunk" take_hunk(TakeHunkParams) -> Restored, "";
            "pi/comment" comment(CommentParams) -> Comments, "";
            "pi/commit" commit(CommitParams) -> Committed, "Committing";
            "pi/commitMessage" commit_message(CommitMessageParams) -> Committed, "Asking for a message";
            "pi/export" export(ExportParams) -> Exported, "Exporting";
            "pi/secrets" secrets(SecretsParams) -> SecretList, "Looking for secrets";
            "pi/share" share(SessionParams) -> Shared, "Sharing";
        }
    };
}
pub(crate) use requests;

/// `capabilities.experimental.pitree` in the result of `initialize`.
#[apply(wire)]
pub struct ServerFeatures {
    pub version: u32,
    pub thinking_levels: Vec<String>,
    pub filters: Vec<Filter>,
    pub formats: Vec<Format>,
}

impl Default for ServerFeatures {
    fn default() -> Self {
        use clap::ValueEnum;
        Self {
            version: VERSION,
            thinking_levels: ThinkingLevel::ALL.iter().map(ToString::to_string).collect(),
            filters: Filter::value_variants().to_vec(),
            formats: Format::value_variants().to_vec(),
        }
    }
}

/// `capabilities.experimental.pitree` in the params of `initialize`.
#[apply(wire)]
#[derive(Default)]
pub struct ClientFeatures {
    /// The client shows `Info.questions` and sends `pi/answer`, so a run sends it no request for them.
    pub questions: Option<bool>,
    /// The client answers `pi/choose`, so a conflict is asked about, and is no error.
    pub choices: Option<bool>,
}

/// `pi/input`, from the server. The answer is the text, or `null`.
#[apply(wire)]
pub struct InputParams {
    pub title: String,
    pub prefill: String,
}

/// `pi/choose`, from the server. The answer is one of the options, or `null`.
#[apply(wire)]
pub struct ChooseParams {
    pub title: String,
    pub options: Vec<String>,
    /// The option that changes no file. No other may be taken by a key that is pressed twice.
    pub safe: String,
    /// What would be written, to show with it.
    pub plan: Option<Restored>,
}

/// The `data` of an error.
#[apply(wire)]
pub struct ErrorData {
    pub kind: ErrorKind,
    /// `ambiguous`: the sessions that match.
    pub candidates: Option<Vec<Candidate>>,
    /// `exists`: the file. `damaged`: the file for `pi/repair` to mend.
    pub path: Option<String>,
    /// `conflict`: the files.
    pub files: Option<Vec<String>>,
    pub remedy: Option<Remedy>,
}

impl From<&Error> for ErrorData {
    fn from(error: &Error) -> Self {
        let remedy = error.remedy.as_deref().cloned();
        let mut data = Self { kind: error.kind, candidates: None, path: None, files: None, remedy };
        match error.detail.as_deref().cloned() {
            Some(Detail::Candidates(candidates)) => data.candidates = Some(candidates),
            Some(Detail::File(path)) => data.path = Some(path.to_string_lossy().into()),
            Some(Detail::Files(files)) => data.files = Some(files),
            Some(Detail::Fallback { .. }) | None => {}
        }
        data
    }
}
