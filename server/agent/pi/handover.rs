//! Giving Pi a session at the run's leaf, and taking it back at Pi's.
//!
//! While Pi works, it writes the file and we follow. An ephemeral session has no file, so its entries are copied over.

use std::{collections::HashSet, sync::Arc, time::Instant};

use serde::de::IgnoredAny;
use serde_json::Value;

use super::{
    connection::Connection,
    process::{Opened, Process},
    relay::Relay,
    rpc::{Call, Command, Entries},
    setup::fingerprint,
};
use crate::{
    agent::Run,
    config::{Config, Environment},
    error::{Detail, Error, ErrorKind, Result, blocking},
    session::{
        EntryId, Ix, Kind, Session,
        json::{self, Fields},
    },
    store::{Lock, SessionFile},
    text::counted,
};

/// How often the file is handed over anew because another program wrote to it before Pi had read it.
const ATTEMPTS: usize = 10;

/// A Pi, and what it has of the session.
pub struct RunningPi {
    pub connection: Connection,
    pub last_used: Instant,
    has_run: bool,
    /// That of the run which started it.
    env: Arc<Environment>,
    trusted: bool,
    /// The fingerprint of what it read at its start.
    setup: u64,
    /// An entry that Pi has, so that only those after it need be asked for.
    last_known: Option<EntryId>,
    /// The entries of an ephemeral session that Pi has.
    pub copied: HashSet<EntryId>,
}

impl RunningPi {
    /// The Pi in `slot`, or a new one on `session` if that has ended or is out of date.
    pub async fn ready<'a>(
        slot: &'a mut Option<Self>,
        config: &Arc<Config>,
        session: Opened<'_>,
    ) -> Result<&'a mut Self> {
        if let Some(mut pi) = slot.take() {
            if pi.is_current(config).await? {
                return Ok(slot.insert(Self { last_used: Instant::now(), ..pi }));
            }
            pi.stop().await;
        }
        Ok(slot.insert(Self::start(config, session).await?))
    }

    pub async fn start(config: &Arc<Config>, session: Opened<'_>) -> Result<Self> {
        Ok(Self {
            setup: setup_of(config).await?,
            connection: Connection::new(Process::start(config, session)?),
            last_used: Instant::now(),
            has_run: false,
            env: config.env.clone(),
            trusted: config.trusted,
            last_known: None,
            copied: HashSet::new(),
        })
    }

    /// One that was only started ahead is killed, so that no extension tidies up after work that was never done.
    pub async fn stop(self) {
        if self.has_run {
            self.connection.process.stop().await;
        }
    }

    pub async fn is_current(&mut self, config: &Arc<Config>) -> Result<bool> {
        // No other Pi could be given the entries of an ephemeral session.
        let has_setup = !self.copied.is_empty() || self.setup == setup_of(config).await?;
        let is_for_this_run = Arc::ptr_eq(&self.env, &config.env) && self.trusted == config.trusted;
        Ok(has_setup && is_for_this_run && self.connection.process.is_running())
    }

    /// Puts a Pi that stands at the run's leaf into `slot`.
    pub async fn hand_over<'a>(slot: &'a mut Option<Self>, run: &Run, relay: &mut Relay<'_>) -> Result<&'a mut Self> {
        let Some(path) = run.cursor.file.path.as_deref() else {
            let pi = Self::ready(slot, &run.config, Opened::InMemory).await?;
            pi.move_within_copy(run, relay).await?;
            return Ok(pi);
        };
        for _ in 0..ATTEMPTS {
            let (file, leaf, cancel) = (run.cursor.file.clone(), run.cursor.leaf.clone(), run.cancel.clone());
            let session = blocking(move || Lock::waiting_until(cancel, || ready_file(&file, leaf.as_ref()))).await?;
            let pi = Self::ready(slot, &run.config, Opened::File(path)).await?;
            pi.last_known = session.id(session.all().next_back());
            let (path, session_id, entry_count) =
                (path.to_string_lossy(), session.header.id.clone(), session.nodes.len());
            drop(session);
            let last_id = pi.last_known.as_ref();
            pi.connection
                .call(relay, Call::ReadAgain { path: &path, session_id: &session_id, entry_count, last_id })
                .await?;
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
        (self.last_used, self.has_run) = (Instant::now(), true);
        if relay.steering.is_left_with_pi() {
            self.connection.ask::<IgnoredAny>(relay, Command::ClearQueue).await?;
        }
        self.connection.call(relay, Call::Release).await?;
        let Entries { entries, leaf_id } = self.entries(relay).await?;
        if file.path.is_none() {
            copy_entries(file, &entries)?;
            let ids = entries.iter().map(|entry| EntryId::from(entry.text("id")));
            self.last_known = ids.clone().next_back().or(self.last_known.take());
            self.copied.extend(ids);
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
            if lacks_entries(&copied, session, leaf) {
                return Err(ErrorKind::Engine.because(
                    "This ephemeral session holds messages or context edits that Pi does not have, and has no file \
                     to hand over. Export it as JSONL and resume that.",
                ));
            }
            Ok(ancestry.find(|node| copied.contains(&node.id)).map(|node| node.id.clone()))
        };
        let entry = run.cursor.read(find).await?;
        // A Pi that has given us nothing yet stands at the start, after its own first notes.
        if !self.copied.is_empty() {
            self.connection.call(relay, Call::MoveTo { entry_id: entry.as_ref() }).await?;
        }
        Ok(())
    }
}

pub async fn setup_of(config: &Arc<Config>) -> Result<u64> {
    let config = config.clone();
    blocking(move || Ok(fingerprint(&config))).await
}

/// Adds those that an ephemeral session lacks.
pub fn copy_entries(file: &SessionFile, entries: &[Value]) -> Result<()> {
    if entries.is_empty() {
        return Ok(());
    }
    let session = file.session();
    let lacking = entries.iter().filter(|entry| session.lookup(&entry.text("id").into()).is_none());
    let lines = lacking.map(|entry| json::line(&entry.to_string())).collect();
    drop(session);
    file.append_lines(lines)
}

/// Whether the branch of an ephemeral session has more than what was `copied` from Pi, and notes that Pi can do without.
pub fn lacks_entries(copied: &HashSet<EntryId>, session: &Session, leaf: Option<Ix>) -> bool {
    let mut lacking = session.ancestry(leaf).map(|ix| &session[ix]).filter(|node| !copied.contains(&node.id));
    lacking.any(|node| node.kind.is_conversation() || node.kind == Kind::ContextEdit)
}

/// Makes the file end at `leaf`.
fn ready_file(file: &SessionFile, leaf: Option<&EntryId>) -> Result<Arc<Session>> {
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
    Ok(file.session())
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
    for ix in session.all().skip(entries_before).filter(|&ix| !session[ix].is_of_attempt()) {
        if chain.contains(&session.anchor(session[ix].parent)) {
            end = session.anchor(Some(ix));
            chain.insert(end);
        }
    }
    end
}
