//! Giving Pi a session at the run's leaf, and taking it back at Pi's.
//!
//! While Pi works, it writes the file and we follow. An ephemeral session has no file, so its entries are copied over.

use std::{collections::HashSet, time::Instant};

use serde::de::IgnoredAny;

use super::{
    connection::Connection,
    process::Process,
    relay::Relay,
    rpc::{Command, DescribedModel, Entries, State},
};
use crate::{
    agent::{Run, next_model},
    error::{Detail, Error, ErrorKind, Result, blocking},
    session::{EntryId, Ix, Kind, ModelRef, Session, json},
    store::SessionFile,
    text::counted,
};

/// How often the file is handed over anew because another program wrote to it before Pi had read it.
const ATTEMPTS: usize = 10;

/// A Pi, and what it has of the session.
pub struct RunningPi {
    pub connection: Connection,
    pub last_used: Instant,
    trusted: bool,
    /// Whether Pi was started on the session's file.
    on_file: bool,
    /// An entry that Pi has, so that only those after it need be asked for.
    last_known: Option<EntryId>,
    /// The entries of an ephemeral session that Pi has.
    copied: HashSet<EntryId>,
}

impl RunningPi {
    /// The Pi in `slot`, or a new one. If `on_file`, it has just read the session's file.
    pub async fn ready<'a>(slot: &'a mut Option<Self>, relay: &mut Relay<'_>, on_file: bool) -> Result<&'a mut Self> {
        let (config, file) = (relay.config.clone(), relay.user.runner.file.clone());
        let path = file.path.as_deref().filter(|_| on_file);
        slot.take_if(|pi| {
            !pi.connection.process.is_running() || pi.trusted != config.trusted || (on_file && !pi.on_file)
        });
        if let Some(pi) = slot {
            pi.last_used = Instant::now();
            if let Some(path) = path {
                pi.connection.read_again(relay, path).await?;
            }
            return Ok(pi);
        }
        let started = relay.cancel_token().run_until_cancelled_owned(Process::start(&config, path)).await;
        Ok(slot.insert(Self {
            connection: Connection::new(started.ok_or_else(Error::cancelled)??),
            last_used: Instant::now(),
            trusted: config.trusted,
            on_file,
            last_known: None,
            copied: HashSet::new(),
        }))
    }

    /// Puts a Pi that stands at the run's leaf into `slot`.
    pub async fn hand_over<'a>(slot: &'a mut Option<Self>, run: &Run, relay: &mut Relay<'_>) -> Result<&'a mut Self> {
        if run.cursor.file.path.is_none() {
            let pi = Self::ready(slot, relay, false).await?;
            pi.move_within_copy(run, relay).await?;
            return Ok(pi);
        }
        for _ in 0..ATTEMPTS {
            let (file, leaf) = (run.cursor.file.clone(), run.cursor.leaf.clone());
            let last_entry = blocking(move || ready_file(&file, leaf.as_ref())).await?;
            let pi = Self::ready(slot, relay, true).await?;
            pi.last_known = last_entry;
            let pi_leaf = pi.entries(relay).await?.leaf_id;
            if run.cursor.read(|session, leaf| Ok(stands_at(session, pi_leaf, leaf))).await? {
                return slot.as_mut().ok_or_else(Error::bug);
            }
            tracing::debug!("another program wrote to the session before Pi had read it");
        }
        Err(ErrorKind::Busy.because("Another program keeps writing to the session, so Pi cannot take it. Try again."))
    }

    /// Where Pi stands now.
    pub async fn take_back(&mut self, file: &SessionFile, relay: &mut Relay<'_>) -> Result<Option<EntryId>> {
        self.last_used = Instant::now();
        let Entries { entries, leaf_id } = self.entries(relay).await?;
        if file.path.is_none() {
            let mut lines = String::new();
            for entry in entries {
                let id = EntryId::from(entry["id"].as_str().unwrap_or_default());
                self.copied.insert(id.clone());
                self.last_known = Some(id);
                lines += &json::line(&entry.to_string());
            }
            file.append_lines(lines)?;
        }
        Ok(leaf_id)
    }

    async fn entries(&mut self, relay: &mut Relay<'_>) -> Result<Entries> {
        self.connection.ask(relay, Command::GetEntries { since: self.last_known.clone() }).await
    }

    /// Moves Pi to our leaf in an ephemeral session, where no marker can tell it.
    async fn move_within_copy(&mut self, run: &Run, relay: &mut Relay<'_>) -> Result<()> {
        let copied = self.copied.clone();
        let find = move |session: &Session, leaf| {
            let mut ancestry = session.ancestry(leaf).map(|ix| &session[ix]);
            let mut lacking = ancestry.clone().filter(|node| !copied.contains(&node.id));
            if lacking.any(|node| node.kind.is_conversation() || node.kind == Kind::ContextEdit) {
                return Err(ErrorKind::Engine.because(
                    "This ephemeral session holds messages or context edits that Pi does not have, and has no file \
                     to hand over. Export it as JSONL and resume that.",
                ));
            }
            // Selecting a prompt leads to its parent, which is the only way to the very start.
            let first_prompt =
                || session.nodes.iter().find(|node| node.kind == Kind::User && copied.contains(&node.id));
            Ok(ancestry.find(|node| copied.contains(&node.id)).or_else(first_prompt).map(|node| node.id.clone()))
        };
        match run.cursor.read(find).await? {
            Some(entry) => self.connection.navigate(relay, &entry, None).await,
            None => Ok(()),
        }
    }

    /// Pi falls back to another model without a word when it lacks the session's. Asking for it makes that an error.
    pub async fn take_settings(&mut self, run: &Run, relay: &mut Relay<'_>) -> Result<Option<DescribedModel>> {
        let config = run.config.clone();
        let wanted = move |session: &Session, leaf| {
            let was_chosen = session.model_at(leaf).is_some() || config.env.options.model.is_some();
            let model = next_model(&config, session, leaf).filter(|_| was_chosen);
            Ok((model, session.thinking_at(leaf).map(str::to_owned)))
        };
        let (wanted_model, wanted_level) = run.cursor.read(wanted).await?;
        let State { mut model, thinking_level } = self.connection.ask(relay, Command::GetState).await?;
        let present = model.as_ref().map(DescribedModel::reference);
        if let Some(wanted) = wanted_model.filter(|wanted| Some(wanted) != present.as_ref()) {
            let command = Command::SetModel { provider: wanted.provider.clone(), model_id: wanted.model_id.clone() };
            model = self
                .connection
                .ask(relay, command)
                .await
                .map_err(|error| unreachable_model(error, &wanted, present))?;
        }
        if let Some(level) = wanted_level.filter(|level| *level != thinking_level) {
            self.connection.ask::<IgnoredAny>(relay, Command::SetThinkingLevel { level }).await?;
        }
        Ok(model)
    }
}

impl DescribedModel {
    pub fn reference(&self) -> ModelRef {
        ModelRef { provider: self.provider.clone(), model_id: self.spec.id.clone().unwrap_or_default() }
    }
}

fn unreachable_model(error: Error, wanted: &ModelRef, present: Option<ModelRef>) -> Error {
    if error.kind != ErrorKind::Model {
        return error;
    }
    let message = format!("This session uses {wanted}, which Pi cannot reach either. {error}. Choose another model.");
    match present.filter(|model| model.model_id != "unknown") {
        Some(fallback) => ErrorKind::NoModel.because(message).with(fallback.as_fallback()),
        None => ErrorKind::NoModel.because(message),
    }
}

/// Makes the file end at `leaf`. Returns its last entry.
fn ready_file(file: &SessionFile, leaf: Option<&EntryId>) -> Result<Option<EntryId>> {
    let problems = file.problems().len();
    if problems > 0 {
        let message = format!(
            "The session's file has {}, and Pi would read a shorter history from it. \
             Repair it (`pitree repair`) and go on in the mended copy.",
            counted(problems, "problem", "problems")
        );
        return Err(ErrorKind::Damaged.because(message).with(Detail::File(file.path.clone().unwrap_or_default())));
    }
    file.hand_over(leaf)?;
    let session = file.session();
    Ok(session.id(session.all().next_back()))
}

/// Pi and its extensions may add notes of their own when they open a session.
fn stands_at(session: &Session, pi_leaf: Option<EntryId>, leaf: Option<Ix>) -> bool {
    let pi_leaf = pi_leaf.and_then(|id| session.lookup(&id));
    let is_note = |&ix: &Ix| !session[ix].kind.is_conversation() || session[ix].kind == Kind::CustomMessage;
    session.common_ancestor(pi_leaf, leaf) == leaf && session.only_on(pi_leaf, leaf).iter().all(is_note)
}

/// For a Pi that can no longer be asked: the end of the chain that has grown under `leaf` since the session had
/// `entries_before` entries.
pub fn end_of_chain(session: &Session, leaf: Option<Ix>, entries_before: usize) -> Option<Ix> {
    let mut chain = HashSet::from([leaf]);
    let mut end = leaf;
    for ix in session.all().skip(entries_before) {
        if chain.contains(&session.anchor(session[ix].parent)) {
            end = session.anchor(Some(ix));
            chain.insert(end);
        }
    }
    end
}
