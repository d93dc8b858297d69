//! Moving in the tree, marking it, and copying it.

use std::{path::Path, sync::Arc};

use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{OpenSession, Request, Source, Workspace};
use crate::{
    agent::{Event, Level, Work},
    api::*,
    data::DraftPlace,
    error::{Error, ErrorKind, Result},
    session::{EntryId, Ix, Problem, Session, copy::Extent, new_entry::NewEntry},
    store::{SessionFile, folder::real, read_without_header},
    text::one_line,
    timeline::{Goal, RestoreRequest},
};

fn editor_text(session: &Session, ix: Ix) -> Result<Option<String>> {
    session[ix].kind.is_prompt().then(|| session.text(ix)).transpose()
}

/// What was said between the position and where selecting `ix` leads.
fn left_behind(session: &Session, ix: Ix) -> Vec<Ix> {
    let mut left = session.only_on(session.position, session.destination(ix));
    left.retain(|&ix| session[ix].kind.is_conversation());
    left
}

impl OpenSession {
    /// Selects `entry` without a summary. Returns the new leaf.
    fn move_to(&self, entry: &EntryId) -> Result<Option<EntryId>> {
        let mut leaf = None;
        let written = self.file.append(|session| {
            let destination = session.destination(session.find(entry)?);
            leaf = session.id(destination);
            Ok((destination, Vec::from_iter((destination != session.position).then(NewEntry::position))))
        })?;
        if written.is_some() {
            self.announcer.wrote(leaf.as_ref());
        }
        Ok(leaf)
    }
}

impl Workspace {
    /// A copy of the branch up to `leaf`, in the project where the user is.
    fn copy_branch(&self, open: &OpenSession, session: &Session, leaf: Option<Ix>) -> Result<Arc<OpenSession>> {
        let source = Source { session, path: open.file.path.as_deref() };
        let root = self.root_of(open);
        self.copy(source, Extent::Branch(leaf), &root, &root)
    }
}

impl Request {
    pub async fn departure(self, params: EntryParams) -> Result<Departure> {
        let open = self.workspace.open(&params.session)?;
        let restore = match self.preview(&open, RestoreRequest::new(Goal::Entry(params.entry_id.clone()))).await {
            Ok(restored) => Some(restored).filter(|it| !it.files.is_empty() || !it.conflicts.is_empty()),
            Err(error) => {
                // The conversation can move all the same.
                if matches!(error.kind, ErrorKind::Damaged | ErrorKind::Io) {
                    open.warn_of(Err(error));
                }
                None
            }
        };
        self.read(move |it| {
            let (config, session) = (open.config(it), open.file.session());
            let left = left_behind(&session, session.find(&params.entry_id)?);
            let can_run = !open.runner.queue.is_running() && it.check_model(&open, &config, &session).is_ok();
            Ok(Departure {
                offer_summary: !left.is_empty() && !config.skips_summary_prompt() && can_run,
                left_behind: left.len(),
                restore,
                changed_files: session.changed_files(&left),
            })
        })
        .await
    }

    pub async fn navigate(self, params: NavigateParams) -> Result<Moved> {
        let open = self.workspace.open(&params.session)?;
        let work = if params.summary.is_some() { Work::Summary } else { Work::Brief };
        let ticket = open.runner.queue.admit(work, "move", &self.cancel)?;
        ticket.turn().await?;
        let (file, id) = (open.file.clone(), params.entry_id.clone());
        let look = move |_: &_| {
            let session = file.session();
            let ix = session.find(&id)?;
            let left = left_behind(&session, ix);
            Ok((editor_text(&session, ix)?, session.changed_files(&left), left.is_empty()))
        };
        let (editor_text, changed, nothing_left) = self.with(look).await?;
        let request =
            RestoreRequest { conflicts: params.conflicts, ..RestoreRequest::new(Goal::Entry(params.entry_id.clone())) };
        let goal = if params.restore_files == Some(true) { Some(self.agree_on(&open, request).await?) } else { None };
        let (leaf_id, restored) = match params.summary.filter(|_| !nothing_left) {
            Some(SummaryParams { instructions }) => {
                let (mut run, engine) = self.begin(&open, ticket, None).await?;
                let span = run.span.clone();
                let mut result = engine
                    .leave(&mut run, &params.entry_id, instructions.as_deref())
                    .instrument(span)
                    .await
                    .map(|()| None);
                if result.is_ok() {
                    result = self.follow_with_files(&open, goal, &run.cancel).await;
                }
                let finished = self.finish(&open, run, result).await?;
                (finished.leaf, finished.value)
            }
            None => {
                let shared = open.clone();
                let leaf = self.with(move |_| shared.move_to(&params.entry_id)).await?;
                ticket.finish_at(leaf.as_ref());
                (leaf, self.follow_with_files(&open, goal, &ticket.cancel).await?)
            }
        };
        open.runner.drafts.offer(editor_text.clone());
        if !changed.is_empty() && params.restore_files.is_none() {
            let files = one_line(changed.join(", ").chars(), 120);
            open.runner
                .warn_once("files", &format!("Files are not rolled back: the branch that you left changed {files}."));
        }
        Ok(Moved { leaf_id, editor_text, restored })
    }

    /// After the conversation has moved.
    async fn follow_with_files(
        &self,
        open: &Arc<OpenSession>,
        goal: Option<RestoreRequest>,
        cancel: &CancellationToken,
    ) -> Result<Option<Restored>> {
        let Some(goal) = goal else { return Ok(None) };
        match self.apply_restore(open, goal, cancel).await {
            Ok(restored) => Ok(Some(restored)),
            Err(error) => {
                Err(Error { message: format!("The conversation has moved, but the files have not. {error}"), ..error })
            }
        }
    }

    pub async fn label(self, params: LabelParams) -> Result<Info> {
        self.with(move |it| {
            let open = it.open(&params.session)?;
            open.file.session().find(&params.entry_id)?;
            open.append_at_position(vec![NewEntry::label(&params.entry_id, params.label.as_deref())])?;
            open.runner.drafts.forget(DraftPlace::Label, &params.entry_id);
            it.info(&open)
        })
        .await
    }

    pub async fn name(self, params: NameParams) -> Result<Info> {
        self.with(move |it| {
            let open = it.open(&params.session)?;
            open.append_at_position(vec![NewEntry::name(&params.name)])?;
            it.info(&open)
        })
        .await
    }

    /// Records a change to what the next request holds: now, or at the run's next step. It joins the queue before
    /// `entries` is worked out, so that a prompt that is sent right after it goes on from it.
    pub(super) async fn record_now_or_at_next_step(
        &self,
        open: &Arc<OpenSession>,
        entries: impl Future<Output = Result<Vec<NewEntry>>>,
    ) -> Result<Info> {
        let queue = &open.runner.queue;
        let ticket = queue.admit(Work::Brief, "change it", &self.cancel).ok();
        if let Some(ticket) = &ticket {
            ticket.turn().await?;
        }
        let mut entries = entries.await?;
        if ticket.is_none() && !entries.is_empty() {
            open.runner.event(
                None,
                Event::Notice { level: Level::Info, message: "That applies from the run's next step.".into() },
            );
        }
        // A run may end without another step, and the next may have begun by then.
        while ticket.is_none()
            && let Some(written) = queue.defer(&entries)
        {
            if let Ok(result) = written.await {
                result?;
                entries.clear();
                break;
            }
        }
        let open = open.clone();
        self.with(move |it| {
            open.append_at_position(entries)?;
            if let Some(ticket) = ticket {
                let session = open.file.session();
                ticket.finish_at(session.id(session.position).as_ref());
            }
            it.info(&open)
        })
        .await
    }

    pub async fn fork(self, params: EntryParams) -> Result<Forked> {
        self.with(move |it| {
            let open = it.open(&params.session)?;
            let session = open.file.session();
            let ix = session.find(&params.entry_id)?;
            let editor_text = editor_text(&session, ix)?;
            let fork = it.copy_branch(&open, &session, session.destination(ix))?;
            if open.runner.drafts.is_shown() {
                fork.runner.drafts.show();
                fork.runner.drafts.offer(editor_text.clone());
            }
            Ok(Forked { info: it.info(&fork)?, editor_text })
        })
        .await
    }

    pub async fn clone_branch(self, params: SessionParams) -> Result<Info> {
        self.with(move |it| {
            let open = it.open(&params.session)?;
            let session = open.file.session();
            if !session.has_conversation_in(Extent::Branch(session.position)) {
                return Err(
                    ErrorKind::NothingToDo.because("There is nothing to clone: the active branch has no message.")
                );
            }
            it.info(&*it.copy_branch(&open, &session, session.position)?)
        })
        .await
    }

    pub async fn fork_tree(self, params: ForkTreeParams) -> Result<Info> {
        self.with(move |it| {
            let open = it.open(&params.session)?;
            let root = it.root(params.root.as_deref())?;
            let session = open.file.session();
            let (source, marks) =
                (Source { session: &session, path: open.file.path.as_deref() }, it.marks(&open, &session));
            let hidden = (params.without_hidden == Some(true)).then(|| session.hidden(&marks.hidden_ends));
            let extent = hidden.as_ref().map_or(Extent::Tree, Extent::TreeWithout);
            if hidden.is_some() && !session.has_conversation_in(extent) {
                return Err(ErrorKind::NothingToDo.because("There is nothing to copy: no message is in sight."));
            }
            let copy = it.copy(source, extent, &root, &root)?;
            if hidden.is_none() && !marks.hidden_ends.is_empty() {
                it.change_marks(&copy, |of_copy| of_copy.hidden_ends = marks.hidden_ends)?;
            }
            open.pass_drafts_to(&copy);
            it.info(&copy)
        })
        .await
    }

    pub async fn repair(self, params: RepairParams) -> Result<Repaired> {
        self.with(move |it| {
            let root = it.root(params.root.as_deref())?;
            let path = it.resolve(&root, &params.path)?;
            let (session, mended) = read_damaged(&path, &root)?;
            if !session.has_conversation() {
                return Err(ErrorKind::NothingToDo.because(format!("{} holds no message to save.", path.display())));
            }
            let cwd = Some(&*session.header.cwd).filter(|cwd| *cwd != Path::new("")).unwrap_or(&root);
            let copy = it.copy(Source { session: &session, path: Some(&real(&path)) }, Extent::Tree, cwd, &root)?;
            if let Some(original) = it.open_at(&path) {
                original.pass_drafts_to(&copy);
            }
            Ok(Repaired { info: it.info(&copy)?, mended })
        })
        .await
    }
}

/// What is intact of a file, and what is wrong with it. One that has lost its header is taken for a session of `root`.
fn read_damaged(path: &Path, root: &Path) -> Result<(Arc<Session>, Vec<Problem>)> {
    match SessionFile::open(path) {
        Ok(file) => Ok((file.session(), file.problems())),
        Err(error) if error.kind == ErrorKind::Damaged => {
            let session = read_without_header(path, root)?;
            let lost = Problem { line: 1, message: "The header is missing.".into() };
            let problems = std::iter::once(lost).chain(session.problems.clone()).collect();
            Ok((session, problems))
        }
        Err(error) => Err(error),
    }
}
