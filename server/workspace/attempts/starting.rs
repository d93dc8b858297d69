//! Starting attempts: all that can be refused is refused before anything is copied or spent.

use std::sync::Arc;

use futures_util::future::join_all;

use crate::{
    agent::{Assignment, Attempt, Event, Level, MAX_ATTEMPTS, Template, reachable_model},
    api::*,
    checkpoint::{Presence, Progress},
    config::{Config, EngineChoice, ThinkingLevel},
    data::{RememberedCheck, SentDraft},
    error::{Error, ErrorKind, Result, blocking},
    session::{EntryId, attempts::AttemptStart, new_entry::NewEntry, time},
    text::one_line,
    timeline::{self, Timeline},
    workspace::{OpenSession, Request, Workspace, runs::models::only_match},
};

/// Attempts that are listed as running, and have no copies yet.
pub struct Batch {
    open: Arc<OpenSession>,
    attempts: Vec<(Attempt, Assignment)>,
    template: Template,
    /// Keeps the template's files from being pruned.
    in_store: Presence,
}

pub fn check_count(count: usize) -> Result<()> {
    let why = format!("That makes {count} attempts. There can be 1 to {MAX_ATTEMPTS} at once.");
    if (1..=MAX_ATTEMPTS).contains(&count) { Ok(()) } else { Err(ErrorKind::InvalidParams.because(why)) }
}

impl Workspace {
    pub(crate) fn remembered_check(&self, open: &OpenSession) -> RememberedCheck {
        RememberedCheck::of(&self.env.data_folder(), &open.cwd)
    }

    /// Gives the leaf that they go on from, and whether Pi runs them.
    fn plan_attempts(
        &self,
        open: &OpenSession,
        config: &Config,
        params: &TryParams,
    ) -> Result<(Option<EntryId>, bool)> {
        config.allow_running()?;
        self.check_folder(open)?;
        if !config.takes_checkpoints() {
            return Err(ErrorKind::NoCheckpoint.because("Attempts need checkpoints, which are turned off."));
        }
        timeline::project(config, &self.checkpoints)?;
        let session = open.file.session();
        let entry = params.entry_id.as_ref().map(|id| session.find_end(id)).transpose()?;
        let leaf = entry.map_or(session.position, |entry| session.destination(entry));
        // An ephemeral session has no file by which a new Pi could get its entries.
        let can_hand_over =
            open.file.path.is_some() || !session.ancestry(leaf).any(|ix| session[ix].kind.is_conversation());
        let uses_pi = self.engine(open, config, &session, leaf).name == EngineName::Pi
            && (can_hand_over || config.env.options.engine == Some(EngineChoice::Pi));
        if !uses_pi && params.attempts.iter().any(|wish| wish.model.is_none()) {
            reachable_model(config, &session, leaf)?;
        }
        Ok((session.id(leaf), uses_pi))
    }
}

impl Request {
    /// Answers when all have ended.
    pub async fn try_attempts(self, params: TryParams) -> Result<Attempts> {
        let batch = self.admit_batch(params, None).await?;
        self.run_batch(batch).await
    }

    pub async fn check_in_force(&self, session: &str) -> Result<Option<String>> {
        let open = self.workspace.open(session)?;
        self.on_blocking_thread(move |it| it.remembered_check(&open).read()).await
    }

    /// The caller's buffers are not needed afterwards. `draft` stays until an attempt has recorded its prompt.
    pub(super) async fn admit_batch(&self, params: TryParams, mut draft: Option<SentDraft>) -> Result<Batch> {
        check_count(params.attempts.len())?;
        let open = self.workspace.open(&params.session)?;
        let config = self.config_for_running(&open).await?;
        let (shared, settings, wanted) = (open.clone(), config.clone(), params.clone());
        let planned = self.on_blocking_thread(move |it| it.plan_attempts(&shared, &settings, &wanted)).await;
        let (start_id, uses_pi) = planned.map_err(|error| self.workspace.with_remedy(&open, error))?;
        let check_command = match &params.check {
            Some(given) => Some(given.trim().to_owned()).filter(|command| !command.is_empty()),
            None => self.check_in_force(&params.session).await?,
        };
        let (mut starts, mut assignments, began) = (Vec::new(), Vec::new(), time::now());
        for AttemptWish { text, model, thinking } in params.attempts {
            let models = async || self.clone().models(SessionParams { session: params.session.clone() }).await;
            let model = if let Some(wanted) = model { Some(only_match(models().await?, &wanted)?) } else { None };
            let level = thinking.map(|level| level.parse::<ThinkingLevel>()).transpose()?;
            let adjustments =
                model.iter().map(NewEntry::model).chain(level.map(|it| NewEntry::thinking(it.name()))).collect();
            let content = self.content_of(&open, &text).await?;
            assignments.push(Assignment {
                config: self.config(&open),
                uses_pi,
                adjustments,
                content,
                draft: draft.take(),
            });
            starts.push(AttemptStart {
                number: 0,
                batch: 0,
                start_id: start_id.clone(),
                began,
                prompt: one_line(text.chars(), 200),
                model: model.map(|model| model.to_string()),
                check_command: check_command.clone(),
            });
        }
        let last = self.find_attempts(&open, true).await?.last().map_or(0, |found| found.start.number);
        let attempts = open.runner.admit_attempts(starts, last, &self.cancel).await?;
        if params.check.is_some() {
            let remembered = self.workspace.remembered_check(&open);
            open.warn_of(blocking(move || remembered.write(check_command)).await);
        }
        let (shared, buffers, progress) = (open.clone(), self.editor_buffers(), Progress::new(self.cancel.clone()));
        let capture = move |it: &Workspace| {
            let (project, session) = (timeline::project(&config, &it.checkpoints)?, shared.file.session());
            let in_store = project.database.enter()?;
            let entry = params.entry_id.map(|id| session.find_end(&id)).transpose()?;
            let leaf = start_id.map(|id| session.find(&id)).transpose()?;
            let files = Timeline::new(&project, &session, None).starting_files(entry, leaf, &buffers, &progress)?;
            files.warning.iter().for_each(|warning| shared.runner.owner.event(None, Event::warning(warning)));
            Ok((Template::new(&config, &shared.runner, project, files)?, in_store))
        };
        let (template, in_store) = self.on_blocking_thread(capture).await?;
        Ok(Batch { open, attempts: attempts.into_iter().zip(assignments).collect(), template, in_store })
    }

    pub(super) async fn run_batch(&self, Batch { open, attempts, template, in_store }: Batch) -> Result<Attempts> {
        let first = attempts.first().map(|(attempt, _)| attempt.start.clone()).ok_or_else(Error::bug)?;
        let make_copies = move || {
            // One after the other, so that a full disk fails only those that it must.
            let copies = Vec::from_iter(attempts.iter().map(|(attempt, _)| attempt.make_copy(&template)));
            drop(in_store);
            Ok((attempts.into_iter().zip(copies), template.files.carried))
        };
        let (ready, carried) = blocking(make_copies).await?;
        let runs =
            ready.map(|((attempt, assignment), copy)| tokio::spawn(attempt.run(copy, carried.clone(), assignment)));
        join_all(runs).await.into_iter().try_for_each(|ended| ended.map_err(|_| Error::bug())?)?;

        // What they have done is told also after a stop.
        let reader = Self { cancel: Default::default(), ..self.clone() };
        let mut found = reader.find_attempts(&open, true).await?;
        found.retain(|it| (it.start.batch, it.start.began) == (first.batch, first.began));
        reader.describe_attempts(open, found).await
    }

    /// For attempts that no request waits for.
    pub(super) fn run_and_tell(&self, batch: Batch) {
        let (request, owner) = (self.clone(), batch.open.runner.owner.clone());
        tokio::spawn(async move {
            let standing = |it: &crate::api::Attempt| format!("{} {}", it.number, it.standing);
            let (level, message) = match request.run_batch(batch).await {
                Ok(Attempts { attempts }) if attempts.iter().all(|it| it.state == AttemptState::Stopped) => return,
                Ok(Attempts { attempts }) => (
                    Level::Info,
                    format!("The attempts have ended: {}.", Vec::from_iter(attempts.iter().map(standing)).join(", ")),
                ),
                Err(error) => (Level::Error, error.message),
            };
            owner.event(None, Event::Notice { level, message });
        });
    }
}
