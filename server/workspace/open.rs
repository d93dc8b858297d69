//! One open session: its file, its queue of work, and what the user has been told about it.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::Workspace;
use crate::{
    agent::{Desk, Event, Host, pi::Pi},
    config::Config,
    error::Result,
    session::{EntryId, Ix, Session, new_entry::NewEntry, query::Query},
    store::SessionFile,
    text::{counted, one_line},
};

/// For each entry, whether a query finds it.
type Matches = Arc<Vec<bool>>;

pub struct OpenSession {
    pub file: Arc<SessionFile>,
    pub desk: Arc<Desk>,
    /// The session's own folder, which need not exist.
    pub cwd: PathBuf,
    pub pi: Pi,
    /// Whoever holds it may run or move. It keeps the leaf at which the last job ended. Waiters are served in order.
    pub turn: Arc<tokio::sync::Mutex<Option<EntryId>>>,
    /// How many prompts wait for `turn`.
    pub queued: Mutex<usize>,
    /// Cancels the running job and all that wait.
    pub stop: Mutex<CancellationToken>,
    told: Mutex<Told>,
    /// The last query, the revision that it was run on, and its result: paging must not search again.
    searched: Mutex<Option<(String, u64, Matches)>>,
}

#[derive(Default)]
struct Told {
    revision: u64,
    problems: usize,
    topics: HashSet<String>,
    /// After our last write: how many entries there were, and the last thing said on our branch.
    ours: Option<(usize, Option<EntryId>)>,
}

fn last_said(session: &Session, leaf: Option<Ix>) -> Option<EntryId> {
    session.id(session.ancestry(leaf).find(|&ix| session[ix].kind.is_conversation()))
}

impl OpenSession {
    pub fn new(handle: String, file: Arc<SessionFile>, root: &Path, host: Arc<dyn Host>) -> Self {
        let cwd = Some(file.session().header.cwd.clone()).filter(|cwd| !cwd.as_os_str().is_empty());
        Self {
            told: Mutex::new(Told { revision: file.revision(), ..Told::default() }),
            file,
            desk: Arc::new(Desk::new(handle, host)),
            cwd: cwd.unwrap_or_else(|| root.to_owned()),
            pi: Pi::default(),
            turn: Arc::default(),
            queued: Mutex::default(),
            stop: Mutex::default(),
            searched: Mutex::default(),
        }
    }

    pub fn config(&self, workspace: &Workspace) -> Config {
        workspace.config(&self.cwd)
    }

    /// Appends at the position, as the file has it at that moment.
    pub fn note(&self, entries: Vec<NewEntry>) -> Result<()> {
        if !entries.is_empty() {
            self.file.append(|session| Ok((session.position, entries)))?;
            self.announce();
        }
        Ok(())
    }

    pub fn matches(&self, query: Option<&str>) -> Result<(Arc<Session>, Option<Matches>)> {
        let (revision, session) = (self.file.revision(), self.file.session());
        let (Some(text), Some(query)) = (query, Query::parse(query)?) else { return Ok((session, None)) };
        let known = self.searched.lock().clone().filter(|(searched, at, _)| searched == text && *at == revision);
        let matches = known.map_or_else(|| session.matching(&query).map(Arc::new), |(.., matches)| Ok(matches))?;
        *self.searched.lock() = Some((text.to_owned(), revision, matches.clone()));
        Ok((session, Some(matches)))
    }

    pub fn warn_once(&self, topic: &str, message: &str) {
        if self.told.lock().topics.insert(topic.to_owned()) {
            self.desk.event(Event::warning(message));
        }
    }

    /// Says what is wrong with a session that was just opened.
    pub fn greet(&self, config: &Config) {
        config.faults.iter().for_each(|fault| self.warn_once(fault, fault));
        self.announce();
    }

    /// Tells the client if the session has changed since it was last told.
    pub fn announce(&self) {
        let (revision, problems, session) = (self.file.revision(), self.file.problems(), self.file.session());
        let mut told = self.told.lock();
        if let Some(first) = problems.get(told.problems) {
            let message = one_line(first.message.chars(), 500);
            self.desk.event(Event::warning(match first.line {
                0 => message,
                line => format!(
                    "This session's file has {} (line {line}: {message}) All that is intact is shown; repair writes a mended copy.",
                    counted(problems.len(), "problem", "problems")
                ),
            }));
        }
        told.problems = problems.len();
        let outside = |count: usize| session.all().skip(count).find(|&ix| session[ix].kind.is_conversation());
        if let Some((first, ours)) = told.ours.clone().and_then(|(count, ours)| Some((outside(count)?, ours))) {
            told.ours = None;
            if last_said(&session, session[first].parent) != ours {
                self.desk.event(Event::warning(
                    "Another program went on from a different point, so the conversation branched; nothing is lost. \
                     A Pi that is open sees what you did here only after /resume.",
                ));
            }
        }
        if std::mem::replace(&mut told.revision, revision) != revision {
            self.desk.host.changed(&self.desk.session);
        }
    }

    /// From now until [`Self::end_writing`], new entries are ours.
    pub fn begin_writing(&self) {
        self.told.lock().ours = None;
    }

    pub fn end_writing(&self) {
        let session = self.file.session();
        self.told.lock().ours = Some((session.nodes.len(), last_said(&session, session.position)));
        self.announce();
    }

    pub fn stop_all(&self) {
        std::mem::take(&mut *self.stop.lock()).cancel();
    }

    pub async fn shut_down(&self) {
        self.stop_all();
        let _idle = self.turn.lock().await;
        self.pi.stop().await;
    }
}
