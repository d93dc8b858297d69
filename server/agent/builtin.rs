//! Our own engine: ask the model, run its tools, and compact when the context fills.

use async_trait::async_trait;
use serde_json::json;

use super::{
    Engine, Event, Outcome, Run, UserShellCommand, prompt,
    scribe::{OwnScribe, Scribe},
    tools,
};
use crate::{
    config::{Config, ThinkingLevel, models::Model},
    error::{ErrorKind, Result},
    provider::{
        Delta, Recovery, Request,
        history::{self, Turn},
    },
    session::{
        EntryId, Ix, ModelRef, Session,
        cut::Keep,
        message::{Block, Message, Reply, StopReason},
        new_entry::NewEntry,
    },
    timeline::NOTE_TYPE,
};

pub struct Builtin;

/// The model that the next request at `leaf` is for, whether or not we can reach it.
pub fn next_model(config: &Config, session: &Session, leaf: Option<Ix>) -> Option<ModelRef> {
    let recorded = session.model_at(leaf).filter(|model| !model.model_id.is_empty()).cloned();
    recorded.or_else(|| config.model_for_new_sessions())
}

/// Whether the session or the user names the model. Otherwise Pi is free to take its own default.
pub fn model_was_chosen(config: &Config, session: &Session, leaf: Option<Ix>) -> bool {
    session.model_at(leaf).is_some() || config.env.options.model.is_some()
}

/// A model that we cannot reach is an error, never a silent switch.
pub fn reachable_model(config: &Config, session: &Session, leaf: Option<Ix>) -> Result<Model> {
    let wanted = next_model(config, session, leaf).ok_or_else(|| config.no_model())?;
    config.reach(&wanted).map_err(|why| {
        let lead = format!("This session uses {wanted}, which the built-in engine cannot reach: {why}.");
        match config.default_model().map(|model| model.reference) {
            Some(other) => ErrorKind::NoModel
                .because(format!("{lead} Switch to {other} or another model, or run it through Pi."))
                .with(other.as_fallback()),
            None => ErrorKind::NoModel.because(format!("{lead} {}", config.no_model())),
        }
    })
}

pub fn thinking_level(config: &Config, session: &Session, leaf: Option<Ix>, model: &Model) -> ThinkingLevel {
    // A level that a later Pi adds is likely to be a higher one.
    let recorded = session.thinking_at(leaf).map(|name| name.parse().unwrap_or(ThinkingLevel::Max));
    model.nearest_level(recorded.unwrap_or_else(|| config.default_thinking(&model.reference)))
}

impl Run {
    /// The model and thinking level at the cursor.
    pub(super) async fn model(&self) -> Result<(Model, ThinkingLevel)> {
        let config = self.config.clone();
        let read = move |session: &Session, leaf| {
            let model = reachable_model(&config, session, leaf)?;
            let level = thinking_level(&config, session, leaf, &model);
            Ok((model, level))
        };
        self.cursor.read(read).await
    }

    /// The entries that Pi would write before a prompt: the model, the level, and changes to the system prompt.
    async fn preamble(&self) -> Result<Vec<NewEntry>> {
        let ((model, level), config) = (self.model().await?, self.config.clone());
        model.note_if_unknown().iter().for_each(|note| self.user.warn_once(note, note));
        let user = self.user.clone();
        let read = move |session: &Session, leaf| {
            let mut left_out = Vec::new();
            let sections = prompt::sections(&config, &mut left_out);
            left_out.iter().for_each(|cause| user.warn_once(cause, &format!("The model does not get a file. {cause}")));
            let system = session.context(leaf).system()?.patch(&sections, &tools::declarations(&config));
            let entries = [
                session.model_at(leaf).is_none().then(|| NewEntry::model(&model.reference)),
                session.thinking_at(leaf).is_none().then(|| NewEntry::thinking(level.name())),
                system.map(|message| NewEntry::new("message", json!({ "message": message }))),
            ];
            Ok(entries.into_iter().flatten().collect())
        };
        self.cursor.read(read).await
    }

    /// The thinking of the first `unsigned` turns is left out. If the provider refuses some, that grows to them all.
    async fn next_reply(&self, unsigned: &mut usize) -> Result<(Reply, Recovery)> {
        let (model, thinking) = self.model().await?;
        let (for_model, images) = (model.clone(), !self.config.blocks_images());
        let read = move |session: &Session, leaf| {
            let context = session.context(leaf);
            let turns = history::mend(&context, &for_model, images)?;
            Ok((context.system()?.text(), turns, context.tokens()?, session.header.id.clone()))
        };
        let (system, mut turns, used, id) = self.cursor.read(read).await?;
        turns.iter_mut().take(*unsigned).for_each(Turn::forget_thinking);
        let request = Request {
            model: &model,
            system: &system,
            turns: &turns,
            tools: &tools::declarations(&self.config),
            thinking,
            thinking_budget: self.config.thinking_budget(thinking),
            max_tokens: model.room_after(used),
            cache_key: Some(&id),
        };
        let watch = |delta: Delta| match delta {
            Delta::Text(delta) => self.user.event(Event::Text { delta: delta.into() }),
            Delta::Thinking(delta) => self.user.event(Event::Thinking { delta: delta.into() }),
        };
        let (reply, recovery) = self.ask(&request, &watch).await;
        // Some servers cut an input that overflows, and then have no room left to answer.
        let was_cramped = request.max_tokens < model.max_tokens()
            || model.known_window().is_some_and(|window| reply.usage.total_tokens >= window / 100 * 99);
        let recovery = match recovery {
            Recovery::ForgetThinking if std::mem::replace(unsigned, turns.len()) >= turns.len() => Recovery::None,
            _ if reply.stop_reason == StopReason::Length && was_cramped => Recovery::Shorten,
            other => other,
        };
        Ok((reply, recovery))
    }

    /// Compacts if the context is past Pi's threshold, or has `overflowed`. A failure is told to the user and leaves
    /// the session as it was.
    async fn make_room(&mut self, overflowed: bool) -> Result<Room> {
        let (model, _) = self.model().await?;
        let settings = self.config.compaction(Some(&model.reference))?;
        let used = self.cursor.read(|session, leaf| session.context(leaf).tokens()).await?;
        let (keep, window) = (settings.keep_recent_tokens, model.known_window().unwrap_or(u64::MAX));
        let budgets = match overflowed {
            _ if !settings.enabled => vec![],
            // The usual amount to keep may be more than a small window holds.
            true => vec![keep.min(window / 4), 0],
            false => Vec::from_iter((used > window.saturating_sub(settings.reserve_tokens)).then_some(keep)),
        };
        for keep in budgets {
            match self.compact(&mut OwnScribe(self.model().await?.0), Keep::Tokens(keep), None).await {
                Ok(()) => return Ok(Room::Made),
                Err(error) if matches!(error.kind, ErrorKind::NothingToDo | ErrorKind::Cancelled) => {}
                Err(error) => {
                    self.user.event(Event::warning(format!("Automatic compaction failed. {error}")));
                    return Ok(Room::Failed);
                }
            }
        }
        Ok(Room::Unchanged)
    }

    /// Returns whether a message was waiting.
    async fn record_steering(&mut self) -> Result<bool> {
        let (steering, mut was_steered) = (self.steering(), false);
        while (!was_steered || self.config.steers_with_all())
            && let Some(steer) = steering.take().await
        {
            self.record(vec![NewEntry::message(&Message::User { content: steer.content.clone() })]).await?;
            steer.recorded();
            was_steered = true;
        }
        Ok(was_steered)
    }

    async fn converse(&mut self, mut room: Room) -> Result<Outcome> {
        let toolbox = tools::Toolbox::new(&self.checkpoints);
        let (mut recovered, mut unsigned) = (false, 0);
        let limit = self.config.max_requests_per_turn();
        for _ in 0..limit {
            let (mut reply, recovery) = self.next_reply(&mut unsigned).await?;
            if recovery == Recovery::ForgetThinking {
                continue;
            }
            if recovery == Recovery::Shorten {
                if !std::mem::replace(&mut recovered, true) && self.make_room(true).await? == Room::Made {
                    self.user.event(Event::Settled);
                    continue;
                }
                let way_out = " The context is too large: compact, omit a large entry, or pick a larger model.";
                reply.error_message.iter_mut().for_each(|message| message.push_str(way_out));
            }
            recovered = false;
            self.record(vec![NewEntry::message(&Message::Assistant(reply.clone()))]).await?;
            self.user.event(Event::Settled);
            let outcome = Outcome { stop_reason: reply.stop_reason, error: reply.error_message.clone() };
            if reply.is_unfinished() {
                return Ok(outcome);
            }
            for call in reply.calls() {
                let result = toolbox.run(self, call, reply.stop_reason == StopReason::Length).await;
                self.checkpoints.end_step().await;
                self.record(vec![NewEntry::message(&Message::ToolResult(result))]).await?;
                self.checkpoints.attach(self.cursor.leaf.clone()).await;
            }
            let was_steered = self.record_steering().await?;
            if !was_steered && reply.calls().next().is_none() {
                return Ok(outcome);
            }
            if self.cancel.is_cancelled() {
                return Ok(Outcome { stop_reason: StopReason::Aborted, error: None });
            }
            self.write_deferred().await;
            if room != Room::Failed {
                room = self.make_room(false).await?;
            }
        }
        Err(ErrorKind::Model.because(format!(
            "The turn was ended after {limit} requests to the model (pitree.maxRequestsPerTurn). Send a prompt to go on."
        )))
    }
}

#[derive(PartialEq)]
enum Room {
    Unchanged,
    Made,
    Failed,
}

#[async_trait]
impl Engine for Builtin {
    async fn prompt(&self, run: &mut Run, content: Vec<Block>, note: Option<String>) -> Result<Outcome> {
        tools::note_on_missing(&run.config).iter().for_each(|note| run.user.warn_once("tools", note));
        let room = run.make_room(false).await?;
        let mut entries = run.unless_cancelled(run.preamble()).await?;
        entries.push(NewEntry::message(&Message::User { content }));
        entries.extend(note.map(|text| NewEntry::note(NOTE_TYPE, &text)));
        run.record_unless_stopped(entries).await?;
        run.prompt_was_recorded();
        let failed =
            |error: crate::error::Error| Outcome { stop_reason: StopReason::Error, error: Some(error.message) };
        Ok(run.converse(room).await.unwrap_or_else(failed))
    }

    async fn shell(&self, run: &mut Run, command: &UserShellCommand) -> Result<()> {
        let unrecorded = command.run(&run.config, &run.user).await?;
        unrecorded.show_ending();
        run.record(vec![unrecorded.entry.clone()]).await
    }

    async fn compact(&self, run: &mut Run, instructions: Option<&str>) -> Result<()> {
        let (model, _) = run.model().await?;
        let keep = run.config.compaction(Some(&model.reference))?.keep_recent_tokens;
        run.compact(&mut OwnScribe(model), Keep::Tokens(keep), instructions).await
    }

    async fn scribe(&self, run: &Run, model: Option<ModelRef>) -> Result<Box<dyn Scribe>> {
        let model = match model {
            Some(wanted) => run.config.reach(&wanted)?,
            None => run.model().await?.0,
        };
        Ok(Box::new(OwnScribe(model)))
    }

    async fn leave(&self, run: &mut Run, entry: &EntryId, instructions: Option<&str>) -> Result<()> {
        run.leave(&mut OwnScribe(run.model().await?.0), entry.clone(), instructions).await
    }
}
