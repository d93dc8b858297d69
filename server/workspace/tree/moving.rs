//! Moving in the tree.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::{
    agent::{Event, Ticket, Work},
    api::*,
    error::{Error, ErrorKind, Result},
    session::{EntryId, Ix, Session, new_entry::NewEntry},
    text::one_line,
    timeline::{Goal, RestoreRequest},
    workspace::{OpenSession, Request, Task},
};

pub(crate) fn editor_text(session: &Session, ix: Ix) -> Result<Option<String>> {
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
}

impl Request {
    /// It is refused like the move, so that nobody is asked about one that cannot be made.
    pub fn departure(self, params: EntryParams) -> Task<Departure> {
        let place = self.line_up(&params.session, Work::Brief, "move");
        Task::spawn(async move {
            let (open, ticket) = place?;
            ticket.turn().await?;
            let stoppable = Self { cancel: ticket.cancel.clone(), ..self.clone() };
            let restore = stoppable.restore_to_offer(&open, &params.entry_id).await;
            stoppable
                .read_until_cancelled(move |it| {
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
        Task::after(place.map(|(open, ticket)| self.move_in_turn(open, ticket, params, None)))
    }

    pub(crate) async fn move_in_turn(
        self,
        open: Arc<OpenSession>,
        ticket: Ticket,
        params: NavigateParams,
        keeps_turns_since: Option<i64>,
    ) -> Result<Moved> {
        ticket.turn().await?;
        let (file, id) = (open.file.clone(), params.entry_id.clone());
        let Selected { goal: entry, editor_text, left_behind, changed_files: changed, adjustments } =
            self.on_blocking_thread(move |_| Selected::of(&file.session(), &id)).await?;
        let request = RestoreRequest {
            conflicts: params.conflicts,
            keeps_turns_since,
            ..RestoreRequest::new(Goal::Entry(params.entry_id.clone()))
        };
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
                let leaf = self.on_blocking_thread(move |_| shared.move_to(&entry, adjustments)).await?;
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
}
