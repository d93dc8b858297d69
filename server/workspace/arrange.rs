//! Moving in the tree, marking it, and copying it.

use std::{path::Path, sync::Arc};

use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{OpenSession, Request, Source, Task, Workspace};
use crate::{
    agent::{Event, Level, Ticket, Work},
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

/// What selecting an entry comes to.
struct Selected {
    /// For an engine that makes the move. It leads to where the entry does, adjustments included.
    goal: EntryId,
    editor_text: Option<String>,
    left_behind: Vec<Ix>,
    changed_files: Vec<String>,
    adjustments: Vec<NewEntry>,
}

impl Selected {
    fn of(session: &Session, id: &EntryId) -> Result<Self> {
        let ix = session.find_end(id)?;
        let destination = session.destination(ix);
        let mut left_behind = session.only_on(session.position, destination);
        left_behind.retain(|&ix| session[ix].kind.is_conversation());
        Ok(Self {
            goal: session[destination.filter(|&it| session[it].kind.is_adjustment()).unwrap_or(ix)].id.clone(),
            editor_text: editor_text(session, ix)?,
            changed_files: session.changed_files(&left_behind),
            left_behind,
            adjustments: session.adjustments_left_below(ix)?,
        })
    }
}

impl OpenSession {
    /// Selects `entry` without a summary. Returns the new leaf.
    fn move_to(&self, entry: &EntryId, adjustments: Vec<NewEntry>) -> Result<Option<EntryId>> {
        let (mut leaf, is_adjusted) = (None, !adjustments.is_empty());
        let written = self.file.append(|session| {
            let destination = session.destination(session.find(entry)?);
            leaf = session.id(destination);
            let marker = (destination != session.position).then(NewEntry::position);
            Ok((destination, if is_adjusted { adjustments } else { Vec::from_iter(marker) }))
        })?;
        let leaf = written.clone().filter(|_| is_adjusted).or(leaf);
        if written.is_some() {
            self.announcer.wrote(leaf.as_ref());
        }
        Ok(leaf)
    }

    /// False if the runs have ended without another step.
    async fn record_at_next_step(&self, entries: &[NewEntry]) -> Result<bool> {
        if entries.is_empty() {
            return Ok(true);
        }
        let owner = &self.runner.owner;
        owner.event(
            None,
            Event::Notice { level: Level::Info, message: "That applies from the run's next step.".into() },
        );
        // When one run ends without another step, the next may have begun.
        while let Some(written) = owner.defer(entries.to_vec()).await {
            if let Ok(result) = written.await {
                return result.map(|()| true);
            }
        }
        Ok(false)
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
    /// It is refused like the move, so that nobody is asked about one that cannot be made.
    pub fn departure(self, params: EntryParams) -> Task<Departure> {
        let place = self.line_up(&params.session, Work::Brief, "move");
        Task::spawn(async move {
            let (open, ticket) = place?;
            ticket.turn().await?;
            drop(ticket);
            let restore = self.restore_to_offer(&open, &params.entry_id).await;
            self.read(move |it| {
                let (config, session) = (open.config(it), open.file.session());
                let Selected { left_behind, changed_files, .. } = Selected::of(&session, &params.entry_id)?;
                let can_run = it.check_model(&open, &config, &session).is_ok();
                Ok(Departure {
                    offer_summary: !left_behind.is_empty() && !config.skips_summary_prompt() && can_run,
                    left_behind: left_behind.len(),
                    restore,
                    changed_files,
                })
            })
            .await
        })
    }

    /// The conversation can move all the same, if the files cannot.
    async fn restore_to_offer(&self, open: &Arc<OpenSession>, entry: &EntryId) -> Option<Restored> {
        let restore = match self.preview(open, RestoreRequest::new(Goal::Entry(entry.clone()))).await {
            Ok(restore) => Some(restore).filter(|it| !it.files.is_empty() || !it.conflicts.is_empty())?,
            Err(error) => {
                if matches!(error.kind, ErrorKind::Damaged | ErrorKind::Io) {
                    open.warn_of(Err(error));
                }
                return None;
            }
        };
        let Err(refusal) = self.check_can_write_now(open).await else { return Some(restore) };
        open.runner.owner.event(None, Event::warning(refusal.message));
        None
    }

    pub fn navigate(self, params: NavigateParams) -> Task<Moved> {
        let work = if params.summary.is_some() { Work::Summary } else { Work::Brief };
        let place = self.line_up(&params.session, work, "move");
        Task::after(place.map(|(open, ticket)| self.move_in_turn(open, ticket, params)))
    }

    async fn move_in_turn(self, open: Arc<OpenSession>, ticket: Ticket, params: NavigateParams) -> Result<Moved> {
        ticket.turn().await?;
        let (file, id) = (open.file.clone(), params.entry_id.clone());
        let Selected { goal: entry, editor_text, left_behind, changed_files: changed, adjustments } =
            self.with(move |_| Selected::of(&file.session(), &id)).await?;
        let request =
            RestoreRequest { conflicts: params.conflicts, ..RestoreRequest::new(Goal::Entry(params.entry_id.clone())) };
        let goal = if params.restore_files == Some(true) { Some(self.agree_on(&open, request).await?) } else { None };
        let (leaf_id, restored) = match params.summary.filter(|_| !left_behind.is_empty()) {
            Some(SummaryParams { instructions }) => {
                let (mut run, engine) = self.begin(&open, ticket, None).await?;
                let span = run.span.clone();
                let mut result =
                    engine.leave(&mut run, &entry, instructions.as_deref()).instrument(span).await.map(|()| None);
                if result.is_ok() && !adjustments.is_empty() {
                    result = run.record(adjustments).await.map(|()| None);
                }
                if result.is_ok() {
                    result = self.follow_with_files(&open, goal, &run.cancel).await;
                }
                let finished = self.finish(&open, run, result).await?;
                (finished.leaf, finished.value)
            }
            None => {
                let shared = open.clone();
                let leaf = self.with(move |_| shared.move_to(&entry, adjustments)).await?;
                ticket.finish_at(leaf.as_ref());
                (leaf, self.follow_with_files(&open, goal, &ticket.cancel).await?)
            }
        };
        if !changed.is_empty() && params.restore_files.is_none() {
            let files = one_line(changed.join(", ").chars(), 120);
            open.runner
                .owner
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
        self.info_after(move |it| {
            let open = it.open(&params.session)?;
            let session = open.file.session();
            let entry = session[session.find(&params.entry_id)?].id.clone();
            drop(session);
            open.append_at_position(vec![NewEntry::label(&entry, params.label.as_deref())])?;
            open.runner.drafts.forget(DraftPlace::Label, &params.entry_id);
            Ok(open)
        })
        .await
    }

    pub async fn name(self, params: NameParams) -> Result<Info> {
        self.info_after(move |it| {
            let open = it.open(&params.session)?;
            open.append_at_position(vec![NewEntry::name(&params.name)])?;
            Ok(open)
        })
        .await
    }

    /// Records a change to what the next request holds: now, or at the run's next step. It joins the queue before
    /// `entries` is worked out, so that a prompt that is sent right after it goes on from it.
    pub(crate) fn adjust<F: Future<Output = Result<Vec<NewEntry>>> + Send + 'static>(
        self,
        handle: &str,
        entries: impl FnOnce(Self, Arc<OpenSession>) -> F + Send + 'static,
    ) -> Task<Info> {
        let place = self.line_up(handle, Work::Brief, "change it");
        Task::spawn(async move {
            let (open, ticket) = place?;
            let has_turn = match ticket.turn().await {
                Err(error) if error.kind == ErrorKind::Busy => false,
                turn => turn.map(|_| true)?,
            };
            let entries = entries(self.clone(), open.clone()).await?;
            if !has_turn && open.record_at_next_step(&entries).await? {
                return open.info().await;
            }
            self.info_after(move |_| {
                open.append_at_position(entries)?;
                if has_turn {
                    let session = open.file.session();
                    ticket.finish_at(session.id(session.position).as_ref());
                }
                Ok(open)
            })
            .await
        })
    }

    pub async fn fork(self, params: EntryParams) -> Result<Forked> {
        let fork = self.with(move |it| {
            let open = it.open(&params.session)?;
            let session = open.file.session();
            let ix = session.find_end(&params.entry_id)?;
            let fork = it.copy_branch(&open, &session, session.destination(ix))?;
            fork.append_at_position(session.adjustments_left_below(ix)?)?;
            Ok((fork, editor_text(&session, ix)?))
        });
        let (fork, editor_text) = fork.await?;
        Ok(Forked { info: fork.info().await?, editor_text })
    }

    pub async fn clone_branch(self, params: SessionParams) -> Result<Info> {
        self.info_after(move |it| {
            let open = it.open(&params.session)?;
            let session = open.file.session();
            if !session.has_conversation_in(Extent::Branch(session.position)) {
                return Err(
                    ErrorKind::NothingToDo.because("There is nothing to clone: the active branch has no message.")
                );
            }
            it.copy_branch(&open, &session, session.position)
        })
        .await
    }

    pub async fn fork_tree(self, params: ForkTreeParams) -> Result<Info> {
        self.info_after(move |it| {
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
            Ok(copy)
        })
        .await
    }

    pub async fn repair(self, params: RepairParams) -> Result<Repaired> {
        let repaired = self.with(move |it| {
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
            Ok((copy, mended))
        });
        let (copy, mended) = repaired.await?;
        Ok(Repaired { info: copy.info().await?, mended })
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
