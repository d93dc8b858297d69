//! Runs in which a model writes about the conversation: a compaction, or a name.

use std::sync::Arc;

use tracing::Instrument;

use crate::{
    agent::{Ticket, Work, material_for_a_name, next_model},
    api::*,
    config::Config,
    error::{Error, Result},
    session::{EntryId, Ix, Kind, ModelRef, Session, cut::Keep, json::Fields},
    text::short_count,
    workspace::{OpenSession, Request, Task, runs::models::only_match},
};

/// What a compaction at `leaf` keeps: all from the turn of `from`, or else as much as the settings say.
pub(crate) fn to_keep(config: &Config, session: &Session, leaf: Option<Ix>, from: Option<&EntryId>) -> Result<Keep> {
    Ok(match from {
        Some(entry) => Keep::FromTurn(entry.clone()),
        None => Keep::Tokens(config.compaction(next_model(config, session, leaf).as_ref())?.keep_recent_tokens),
    })
}

impl Request {
    pub fn compact(self, params: CompactParams) -> Task<Compacted> {
        let place = self.line_up(&params.session, Work::Summary, "compact");
        Task::after(place.map(|(open, ticket)| self.run_compaction(open, ticket, params)))
    }

    async fn run_compaction(self, open: Arc<OpenSession>, ticket: Ticket, params: CompactParams) -> Result<Compacted> {
        let CompactParams { instructions, model, keep_from, .. } = params;
        ticket.turn().await?;
        let model = self.model_named(&open, model).await?;
        let instructions = instructions.as_deref().filter(|text| !text.trim().is_empty());
        let is_as_usual = model.is_none() && keep_from.is_none();
        let (mut run, engine) = self.begin(&open, ticket, None).await?;
        let span = run.span.clone();
        let compact = async {
            // Checked here for both engines, so that Pi is not started for nothing.
            let config = run.config.clone();
            let check = move |session: &Session, leaf| {
                let keep = to_keep(&config, session, leaf, keep_from.as_ref())?;
                session.context(leaf).require_cut(leaf, &keep).map(|_| keep)
            };
            let keep = run.cursor.read(check).await?;
            if is_as_usual {
                engine.compact(&mut run, instructions).await?;
            } else {
                let mut scribe = engine.scribe(&run, model).await?;
                run.compact(&mut *scribe, keep, instructions).await?;
            }
            run.cursor.read(compacted).await
        };
        let result = compact.instrument(span).await;
        Ok(self.finish(&open, run, result).await?.value)
    }

    pub fn auto_name(self, params: AutoNameParams) -> Task<Info> {
        let place = self.line_up(&params.session, Work::Summary, "ask for a name");
        Task::after(place.map(|(open, ticket)| self.run_naming(open, ticket, params)))
    }

    async fn run_naming(self, open: Arc<OpenSession>, ticket: Ticket, params: AutoNameParams) -> Result<Info> {
        ticket.turn().await?;
        let model = self.model_named(&open, params.model).await?;
        let (mut run, engine) = self.begin(&open, ticket, None).await?;
        let span = run.span.clone();
        let name = async {
            let material = run.cursor.read(material_for_a_name).await?;
            let mut scribe = engine.scribe(&run, model).await?;
            run.name_session(&mut *scribe, material).await
        };
        let result = name.instrument(span).await;
        self.finish(&open, run, result).await?;
        open.info().await
    }

    async fn model_named(&self, open: &Arc<OpenSession>, name: Option<String>) -> Result<Option<ModelRef>> {
        let Some(name) = name else { return Ok(None) };
        only_match(self.clone().models(SessionParams { session: open.runner.handle.clone() }).await?, &name).map(Some)
    }
}

fn compacted(session: &Session, leaf: Option<Ix>) -> Result<Compacted> {
    let ix = session.ancestry(leaf).find(|&ix| session[ix].kind == Kind::Compaction).ok_or_else(Error::cancelled)?;
    let entry = session.entry(ix)?;
    let before = entry.count("tokensBefore");
    let after = session.context(leaf).tokens()?;
    Ok(Compacted {
        entry_id: session[ix].id.clone(),
        first_kept_entry_id: entry.text("firstKeptEntryId").into(),
        tokens_before: before,
        message: format!("Compacted from {} to about {} tokens.", short_count(before), short_count(after)),
    })
}
