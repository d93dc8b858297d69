//! Work that needs a model: prompts, compaction, and choosing the model.

use std::sync::Arc;

use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{OpenSession, Request, path_of};
use crate::{
    agent::{
        Builtin, Engine, Event, Job,
        attachment::{self, Place},
        next_model,
    },
    api::*,
    config::{EngineChoice, models::THINKING_LEVELS},
    error::{Error, ErrorKind, Result},
    session::{
        EntryId, Kind, ModelRef,
        json::Fields,
        message::{Block, StopReason},
        new_entry::NewEntry,
    },
    store::{Cursor, folder::real},
    text::{one_line, short_count},
};

/// A job with the engine that does it.
pub(super) struct Run<'a> {
    pub job: Job,
    open: &'a Arc<OpenSession>,
    engine: EngineName,
    _stop_link: DropGuard,
}

impl<'a> Run<'a> {
    pub fn engine(&self) -> &'a dyn Engine {
        if self.engine == EngineName::Pi { &self.open.pi } else { &Builtin }
    }

    pub async fn end(self) -> Option<EntryId> {
        let (leaf, open) = (self.job.finish().await, self.open.clone());
        let tell = move || {
            open.end_writing();
            // `running` changes even if the file did not.
            open.desk.host.changed(&open.desk.session);
            Ok(())
        };
        let _ = crate::error::blocking(tell).await;
        leaf
    }
}

impl OpenSession {
    pub(super) fn claim(&self, action: &str) -> Result<OwnedMutexGuard<Option<EntryId>>> {
        let busy =
            |_| ErrorKind::Busy.because(format!("Cannot {action} while the session is running. Stop it, or wait."));
        self.turn.clone().try_lock_owned().map_err(busy)
    }

    /// Waits for the turn, until the session is stopped or the request cancelled.
    async fn queue(&self, request: &CancellationToken) -> Result<OwnedMutexGuard<Option<EntryId>>> {
        let stop = self.stop.lock().clone();
        *self.queued.lock() += 1;
        self.desk.host.changed(&self.desk.session);
        let turn = stop.run_until_cancelled(request.run_until_cancelled(self.turn.clone().lock_owned())).await;
        *self.queued.lock() -= 1;
        self.desk.host.changed(&self.desk.session);
        turn.flatten().filter(|_| !stop.is_cancelled()).ok_or_else(Error::cancelled)
    }
}

impl Request {
    /// Starts a job at `leaf`, or at the position. The caller holds the session's turn.
    pub(super) async fn begin<'a>(&self, open: &'a Arc<OpenSession>, leaf: Option<EntryId>) -> Result<Run<'a>> {
        let (stop, shared) = (open.stop.lock().child_token(), open.clone());
        let prepare = move |it: &super::Workspace| {
            let (config, session) = (shared.config(it), shared.file.session());
            config.allow_running()?;
            let leaf = session.leaf(leaf.as_ref())?;
            let engine = shared.engine(&config, &session, leaf);
            if engine == EngineName::Pi {
                it.check_folder(&shared)?;
            }
            Ok((config, session.id(leaf), engine))
        };
        let (config, leaf, engine) = self.with(prepare).await?;
        if config.ignores_project() {
            let advice = "Trust it with /trust in Pi, or in pitree's settings.";
            open.warn_once(
                "trust",
                &format!("This project is not trusted, so its .pi settings and skills are ignored. {advice}"),
            );
        }
        // Either `pi/stop` or cancelling the request ends the job.
        let (request, link) = (self.cancel.clone(), stop.clone());
        tokio::spawn(async move { link.run_until_cancelled(request.cancelled()).await.inspect(|()| link.cancel()) });
        open.begin_writing();
        open.desk.begin();
        open.desk.host.changed(&open.desk.session);
        let cursor = Cursor { file: open.file.clone(), leaf };
        let job = Job { cursor, config: Arc::new(config), desk: open.desk.clone(), cancel: stop.clone() };
        Ok(Run { job, open, engine, _stop_link: stop.drop_guard() })
    }

    pub async fn prompt(self, params: PromptParams) -> Result<Answered> {
        let open = self.workspace.open(&params.session)?;
        if params.text.trim().is_empty() {
            return Err(ErrorKind::InvalidParams.because("The prompt is empty."));
        }
        let (mut turn, leaf) = match open.claim("prompt") {
            Ok(turn) => (turn, params.leaf_id),
            Err(_) => {
                let turn = open.queue(&self.cancel).await?;
                // The position, if the job before this one left nothing to follow.
                let leaf = turn.clone();
                (turn, leaf)
            }
        };
        *turn = None;
        let shared = open.clone();
        let gather = move |it: &super::Workspace| {
            it.check_folder(&shared)?;
            let config = shared.config(it);
            let attached =
                params.attachments.into_iter().flatten().map(|it| attached(it)?.block(&config, &shared.desk));
            std::iter::once(Ok(Block::text(params.text))).chain(attached).collect::<Result<Vec<_>>>()
        };
        let content = self.with(gather).await?;
        let mut run = self.begin(&open, leaf).await?;
        let _ = open.desk.review(None, false).await;
        open.desk.event(Event::Start);
        let outcome = run.engine().prompt(&mut run.job, content).await;
        let config = run.job.config.clone();
        *turn = run.end().await;
        open.desk.event(Event::End { stop_reason: outcome.as_ref().map_or(StopReason::Error, |it| it.stop_reason) });
        let outcome = outcome?;
        let error_message =
            outcome.error.filter(|_| outcome.stop_reason == StopReason::Error).map(|it| config.scrub(&it));
        Ok(Answered { leaf_id: turn.clone(), stop_reason: outcome.stop_reason, error_message })
    }

    pub async fn compact(self, params: CompactParams) -> Result<Compacted> {
        let open = self.workspace.open(&params.session)?;
        let mut turn = open.claim("compact")?;
        *turn = None;
        let mut run = self.begin(&open, None).await?;
        let result = async {
            // Checked here for both engines, so that Pi is not started for nothing.
            let config = run.job.config.clone();
            let check = move |session: &crate::session::Session, leaf| {
                let keep = config.compaction(next_model(&config, session, leaf).as_ref())?.keep_recent_tokens;
                session.context(leaf).require_cut(leaf, keep).map(drop)
            };
            run.job.cursor.read(check).await?;
            run.engine()
                .compact(&mut run.job, params.instructions.as_deref().filter(|it| !it.trim().is_empty()))
                .await?;
            run.job.cursor.read(compacted).await
        };
        let result = result.await;
        *turn = run.end().await;
        result
    }

    pub async fn stop(self, params: SessionParams) -> Result<()> {
        let open = self.workspace.open(&params.session)?;
        open.stop_all();
        drop(open.turn.lock().await);
        Ok(())
    }

    pub async fn review(self, params: ReviewParams) -> Result<()> {
        let path = params.path.map(|path| real(path.as_ref()));
        self.workspace.open(&params.session)?.desk.review(path.as_deref(), params.undo).await
    }

    pub async fn models(self, params: SessionParams) -> Result<Models> {
        let open = self.workspace.open(&params.session)?;
        let shared = open.clone();
        let (config, info) = self.with(move |it| Ok((Arc::new(shared.config(it)), it.info(&shared)?))).await?;
        let choice = config.env.options.engine.unwrap_or_default();
        let cursor = Cursor { file: open.file.clone(), leaf: None };
        let job = Job { cursor, config: config.clone(), desk: open.desk.clone(), cancel: self.cancel.clone() };
        let mut offered = indexmap::IndexMap::new();
        for (name, engine) in [(EngineName::Builtin, &Builtin as &dyn Engine), (EngineName::Pi, &open.pi)] {
            let wanted = match name {
                EngineName::Builtin => choice != EngineChoice::Pi,
                EngineName::Pi => {
                    choice == EngineChoice::Pi || (choice == EngineChoice::Auto && config.env.pi().is_some())
                }
            };
            if !wanted
                || (name == EngineName::Pi && config.allow_running().and(self.workspace.check_folder(&open)).is_err())
            {
                continue;
            }
            match engine.models(&job).await {
                Ok(models) => {
                    for model in models {
                        offered.entry(model.reference.to_string()).or_insert((name, model));
                    }
                }
                Err(error) if choice == EngineChoice::Auto => open.warn_once(&error.message, &error.message),
                Err(error) => return Err(error),
            }
        }
        let models = offered.into_values().map(|(engine, model)| {
            let price = |key| model.spec["cost"][key].as_f64().filter(|&price| price > 0.0);
            let price =
                price("input").zip(price("output")).map(|(input, output)| format!(" · ${input} in, ${output} out"));
            let through = if engine == EngineName::Pi { " · via Pi" } else { "" };
            ModelChoice {
                current: info.model.as_ref() == Some(&model.reference),
                context_window: model.context_window(),
                detail: format!("{}{}{through}", short_count(model.context_window()), price.unwrap_or_default()),
                provider: model.reference.provider,
                model_id: model.reference.model_id,
                engine,
            }
        });
        let own = info.model.as_ref().and_then(|model| open.model(&config, model));
        let levels = own.map_or(THINKING_LEVELS.to_vec(), |model| model.thinking_levels());
        Ok(Models { models: models.collect(), thinking_levels: levels.into_iter().map(Into::into).collect() })
    }

    pub async fn set_model(self, params: SetModelParams) -> Result<Info> {
        let open = self.workspace.open(&params.session)?;
        let (model, config) =
            (ModelRef { provider: params.provider, model_id: params.model_id }, open.config(&self.workspace));
        if let Err(why) = config.reach(&model) {
            let listed = self.clone().models(SessionParams { session: params.session }).await?.models;
            if !listed.iter().any(|it| (&it.provider, &it.model_id) == (&model.provider, &model.model_id)) {
                return Err(ErrorKind::NoModel.because(format!("{model} cannot be reached: {why}.")));
            }
        }
        self.change(open, vec![NewEntry::model(&model)]).await
    }

    pub async fn set_thinking(self, params: SetThinkingParams) -> Result<Info> {
        if !THINKING_LEVELS.contains(&params.level.as_str()) {
            let levels = THINKING_LEVELS.join(", ");
            return Err(ErrorKind::InvalidParams
                .because(format!("\"{}\" is no thinking level. Choose from {levels}.", params.level)));
        }
        self.change(self.workspace.open(&params.session)?, vec![NewEntry::thinking(&params.level)]).await
    }
}

fn compacted(session: &crate::session::Session, leaf: Option<crate::session::Ix>) -> Result<Compacted> {
    let ix = session.ancestry(leaf).find(|&ix| session[ix].kind == Kind::Compaction).ok_or_else(Error::cancelled)?;
    let entry = session.entry(ix)?;
    let [before, after] = [entry.count("tokensBefore"), session.context(leaf).tokens()?];
    Ok(Compacted {
        entry_id: session[ix].id.clone(),
        first_kept_entry_id: entry.text("firstKeptEntryId").into(),
        tokens_before: before,
        message: format!("Compacted from {} to about {} tokens.", short_count(before), short_count(after)),
    })
}

fn attached(given: Attachment) -> Result<attachment::Attachment> {
    use lsp_types::DiagnosticSeverity as Severity;
    let place = match given.range {
        None => Place::Whole,
        Some(range) if range.start == range.end => Place::Cursor(range.start.line as usize),
        // A range that ends at the start of a line has none of that line.
        Some(lsp_types::Range { start, end }) => Place::Lines(
            start.line as usize,
            end.line.saturating_sub(u32::from(end.character == 0)).max(start.line) as usize,
        ),
    };
    let diagnostics = given.diagnostics.into_iter().flatten().map(|it| {
        let severity = match it.severity {
            Some(Severity::WARNING) => "warning",
            Some(Severity::INFORMATION | Severity::HINT) => "hint",
            _ => "error",
        };
        (it.range.start.line as usize, format!("{severity}: {}", one_line(it.message.chars(), 1000)))
    });
    Ok(attachment::Attachment { path: real(&path_of(&given.uri)?), place, diagnostics: diagnostics.collect() })
}
