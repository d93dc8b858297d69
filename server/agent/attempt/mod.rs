//! Attempts. Each is a run with a session of its own, on a private copy of the project, so that it needs no turn and the
//! engines need not know of it. Its entries are copied into the user's session as they come.

mod copy;
mod listed;
mod mirror;
mod view;

use std::{path::PathBuf, sync::Arc, time::Duration};

pub use copy::{MadeCopy, Template};
pub use listed::{Attempt, Attempts, MAX_ATTEMPTS, RunningAttempt};
pub use mirror::recover_attempts;
use mirror::{About, Mirror};
use tracing::Instrument;

use super::{BufferOwner, Builtin, Engine, Outcome, Peers, Run, Runner, UserChannel, UserShellCommand, pi::Pi};
use crate::{
    checkpoint::Change,
    config::Config,
    data::{AttemptFolder, SentDraft},
    error::{Error, ErrorKind, Result, blocking},
    session::{
        Header,
        attempts::{AttemptEnd, AttemptState},
        copy::Extent,
        message::{Block, StopReason},
        new_entry::NewEntry,
    },
    store::SessionFile,
    timeline,
};

/// Pi writes the attempt's session by itself, and does not always say so.
const MIRROR_EVERY: Duration = Duration::from_millis(100);

/// What an attempt is to do.
pub struct Assignment {
    pub config: Config,
    pub uses_pi: bool,
    /// Its own model and thinking level.
    pub adjustments: Vec<NewEntry>,
    pub content: Vec<Block>,
    pub draft: Option<SentDraft>,
}

/// The user's buffers are of the original.
struct NoEditor;

impl BufferOwner for NoEditor {}

impl Attempt {
    /// From now on, the attempt is recorded even after a kill. It blocks.
    pub fn make_copy(&self, template: &Template) -> Result<MadeCopy> {
        self.session.file.put_on_disk()?;
        let folder = AttemptFolder::create(&template.config.env.data_folder())?;
        let session = self.session.file.path.clone().map(|path| (path, self.start.clone()));
        let about = About { session, copy: template.copy_in(&folder) };
        match folder.write_about(&about).and_then(|()| template.write(&folder, about.copy, &self.cancel)) {
            Ok((copy, view, notes)) => Ok(MadeCopy { folder, copy, view, notes }),
            Err(error) => folder.remove().and(Err(error)),
        }
    }

    /// Ends when the session has the attempt's end, and its copy is gone. Fails only if that could not be recorded.
    pub async fn run(mut self, made: Result<MadeCopy>, carried: Vec<Change>, assignment: Assignment) -> Result<()> {
        let MadeCopy { folder, copy, view, notes } = match made {
            Ok(made) => made,
            Err(error) => {
                let (file, end) = (self.session.file.clone(), self.end(Err(error)));
                return blocking(move || mirror::record_end(&file, end.start.start_id.clone(), &end)).await;
            }
        };
        notes.iter().for_each(|note| self.session.owner.warn_once(note, note));
        let Assignment { config, uses_pi, adjustments, content, draft } = assignment;
        let (config, pi) = (Arc::new(config.on_copy(copy.clone())), Pi::default());
        let mut mirror = Mirror { from: None, to: self.session.file.clone(), start: self.start.clone(), copy };
        let result = async {
            let mut run = self.begin(&config, folder.session()).await?;
            mirror.from = Some(run.cursor.file.clone());
            let engine: &dyn Engine = if uses_pi { &pi } else { &Builtin };
            let work = async {
                run.record(adjustments).await?;
                run.start_prompt(draft);
                converse(run, engine, content, carried, self.start.check_command.clone()).await
            };
            tokio::select! { result = work => result, error = self.keep_up(&mirror) => Err(error) }
        };
        let result = result.await;
        pi.stop().await;
        let (end, store) = (self.end(result), self.session.checkpoints.clone());
        blocking(move || {
            drop(view);
            // First, since the disk may be full.
            let removed = folder.remove_files().and_then(|()| timeline::any_project(&config, &store)?.forget_copy());
            mirror::record_end(&mirror.to, mirror.catch_up()?, &end)?;
            removed.and_then(|()| folder.remove())
        })
        .await
    }

    async fn begin(&mut self, config: &Arc<Config>, folder: PathBuf) -> Result<Run> {
        let (session, start, cwd) = (self.session.clone(), self.start.start_id.clone(), config.work_folder.clone());
        let header = Header::new(&cwd, None);
        let create = move || {
            let source = session.file.session();
            let branch = Extent::Branch(start.map(|id| source.find(&id)).transpose()?);
            let file =
                SessionFile::create(header, session.file.path.as_ref().map(|_| &*folder), Some((&source, branch)))?;
            let own = file.session();
            Ok((own.id(own.position), Arc::new(file)))
        };
        let (leaf, file) = blocking(create).await?;
        let Runner { handle, watchers, drafts, checkpoints, .. } = &*self.session;
        let runner = Arc::new(Runner {
            handle: handle.clone(),
            file,
            cwd,
            owner: self.owner.clone(),
            peers: Peers::new(None, Default::default()),
            watchers: watchers.clone(),
            drafts: drafts.clone(),
            checkpoints: checkpoints.clone(),
            scratch: Default::default(),
            attempt: Some((self.session.clone(), self.start.number)),
        });
        let ticket = self.ticket.take().ok_or_else(Error::bug)?;
        ticket.turn().await?;
        let user = UserChannel { runner, buffers: Arc::new(NoEditor), run: None, cancel: self.cancel.clone() };
        Ok(Run::new(user, ticket, leaf, config.clone()))
    }

    /// Goes on for as long as the session takes the entries.
    async fn keep_up(&self, mirror: &Mirror) -> Error {
        let mut copied = None;
        loop {
            let _ = tokio::time::timeout(MIRROR_EVERY, self.went_on.notified()).await;
            let mirror = mirror.clone();
            let catch_up = move || {
                let revision = mirror.from.as_ref().map(|file| file.revision());
                Ok((revision, (revision != copied).then(|| mirror.catch_up()).transpose()?))
            };
            match blocking(catch_up).await {
                Ok((revision, Some(leaf))) => {
                    copied = revision;
                    self.show_leaf(leaf);
                }
                Ok(_) => {}
                Err(error) => return error,
            }
        }
    }

    fn end(&self, result: Result<Outcome>) -> AttemptEnd {
        let (state, error) = match result {
            _ if self.cancel.is_cancelled() && self.session.owner.snapshot().is_closed => (AttemptState::CutOff, None),
            _ if self.cancel.is_cancelled() => (AttemptState::Stopped, None),
            Ok(Outcome { stop_reason: StopReason::Error | StopReason::Aborted, error }) => {
                (AttemptState::Failed, error)
            }
            Ok(_) => (AttemptState::Finished, None),
            Err(error) => (AttemptState::Failed, Some(error.message)),
        };
        AttemptEnd { start: self.start.clone(), state, error }
    }
}

async fn converse(
    mut run: Run,
    engine: &dyn Engine,
    content: Vec<Block>,
    carried: Vec<Change>,
    check: Option<String>,
) -> Result<Outcome> {
    let (config, span) = (run.config.clone(), run.span.clone());
    let of_files = run.checkpoints.begin_on_copy(&config, run.cursor.leaf.clone(), carried).await;
    // It stays true in the user's session, where the project's path stands for the copy's.
    let of_folder = format!("The project is in {}. Name its files by relative paths.", config.work_folder.display());
    let notes = of_files.into_iter().chain(config.copy_view().is_none().then_some(of_folder));
    let result = engine.prompt(&mut run, content, notes.reduce(|all, next| all + " " + &next)).instrument(span).await;
    let is_stored = run.checkpoints.finish(run.cursor.leaf.clone()).await;
    let mut outcome = result?;
    run.prompt_was_recorded();
    if !is_stored {
        return Err(ErrorKind::NoCheckpoint.because("Its files could not be stored, so it cannot be taken whole."));
    }
    outcome.error = outcome.error.map(|message| config.scrub(&message));
    let has_finished = !matches!(outcome.stop_reason, StopReason::Error | StopReason::Aborted);
    if let Some(command) = check.filter(|_| has_finished && !run.cancel.is_cancelled()) {
        run.user.event(super::Event::Progress { message: "Checking".into() });
        Builtin.shell(&mut run, &UserShellCommand { command, excluded: false }).await?;
    }
    Ok(outcome)
}
