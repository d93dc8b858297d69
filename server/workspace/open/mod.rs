//! One open session: its file, its runs, and its Pi.

pub mod announce;
mod info;
pub mod stream;

use std::{
    path::{Path, PathBuf},
    sync::{Arc, atomic::AtomicBool},
};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::{
    agent::{Owner, Peers, Runner, pi::Pi},
    api::RunState,
    config::Config,
    data::{Address, DraftFiles, Marks, SessionComments, SessionDrafts},
    error::{Result, blocking},
    session::{EntryId, Session, message::Block, new_entry::NewEntry, query::Query},
    store::SessionFile,
    workspace::{Workspace, open::announce::Announcer, tree::rows::ChangeCounts},
};

/// For each entry, whether a query finds it.
type Matches = Arc<Vec<bool>>;

pub struct OpenSession {
    pub file: Arc<SessionFile>,
    pub runner: Arc<Runner>,
    pub announcer: Announcer,
    pub comments: Arc<SessionComments>,
    pub told: Mutex<stream::Told>,
    /// The session's own folder, which need not exist.
    pub cwd: PathBuf,
    /// The root that the user was in.
    pub opened_from: PathBuf,
    pub pi: Pi,
    /// Ends the work that no request waits for.
    pub closing: CancellationToken,
    /// By id, if it is ephemeral.
    pub unstored_attachments: Mutex<HashMap<String, Block>>,
    /// If it is ephemeral.
    pub unstored_marks: Mutex<Marks>,
    /// The user has agreed that it runs in its own folder, although that is not open.
    pub may_run_outside: AtomicBool,
    /// It was made only because its root had no session.
    pub stands_in: AtomicBool,
    /// Paging must not search again.
    last_search: Mutex<Option<Search>>,
    /// By the last entry of a turn. Paging must not compare files again.
    pub change_counts: Mutex<HashMap<EntryId, ChangeCounts>>,
}

#[derive(Clone)]
struct Search {
    query: String,
    revision: u64,
    matches: Matches,
}

impl OpenSession {
    pub fn start(workspace: &Workspace, handle: String, file: Arc<SessionFile>, root: &Path) -> Arc<Self> {
        let session = file.session();
        let header = &session.header;
        let draft_files = DraftFiles::new(&workspace.env.data_folder(), &header.cwd, &header.id);
        let (watchers, checkpoints) = (workspace.watchers.clone(), workspace.checkpoints.clone());
        let on_change = move |drafts| watchers.drafts_changed(drafts);
        let drafts = SessionDrafts::new(handle.clone(), file.clone(), draft_files, on_change);
        // An untrusted workspace must not steer or answer what another editor runs.
        let shared_path = file.path.as_deref().filter(|_| workspace.env.options.restricted != Some(true));
        let address = shared_path.map(|path| Address::new(&workspace.env.data_folder(), path));
        let (owner, news) = Owner::start(handle.clone(), address.clone());
        let peers = Peers::new(address, workspace.editor_has_gone.clone());
        let cwd = if header.cwd.as_os_str().is_empty() { root.to_owned() } else { header.cwd.clone() };
        let watchers = workspace.watchers.clone();
        let runner = Arc::new(Runner {
            handle,
            file: file.clone(),
            cwd: cwd.clone(),
            owner,
            peers,
            watchers,
            drafts,
            checkpoints,
            scratch: Default::default(),
            attempt: None,
        });
        runner.keep_door();
        let open = Arc::new(Self {
            comments: SessionComments::new(&workspace.env.data_folder(), file.clone()),
            file,
            announcer: Announcer::new(runner.clone()),
            runner,
            cwd,
            opened_from: root.to_owned(),
            pi: Pi::default(),
            closing: CancellationToken::new(),
            unstored_attachments: Mutex::default(),
            unstored_marks: Mutex::default(),
            may_run_outside: AtomicBool::new(false),
            stands_in: AtomicBool::new(false),
            told: Mutex::default(),
            last_search: Mutex::default(),
            change_counts: Mutex::default(),
        });
        tokio::spawn(stream::pass_on(workspace.this.clone(), Arc::downgrade(&open), news));
        open
    }

    pub fn config(&self, workspace: &Workspace) -> Config {
        workspace.config(&self.cwd)
    }

    /// Appends at the position, as the file has it at that moment.
    pub fn append_at_position(&self, entries: Vec<NewEntry>) -> Result<()> {
        if !entries.is_empty() {
            self.file.append(|session| Ok((session.position, entries)))?;
            self.announcer.announce();
        }
        Ok(())
    }

    pub fn matches(&self, query: Option<&str>, cancel: &CancellationToken) -> Result<(Arc<Session>, Option<Matches>)> {
        let (revision, session) = (self.file.revision(), self.file.session());
        let (Some(text), Some(query)) = (query, Query::parse(query, cancel)?) else { return Ok((session, None)) };
        let last = self.last_search.lock().clone();
        let matches = match last.filter(|last| last.query == text && last.revision == revision) {
            Some(last) => last.matches,
            None => Arc::new(session.matching(&query)?),
        };
        *self.last_search.lock() = Some(Search { query: text.to_owned(), revision, matches: matches.clone() });
        Ok((session, Some(matches)))
    }

    pub fn run_state(&self) -> Option<RunState> {
        let now = self.runner.owner.snapshot();
        match now.asking_since {
            Some(_) => Some(RunState::Waiting),
            None => (now.run.is_some() || !now.attempts.is_empty()).then_some(RunState::Running),
        }
    }

    /// What closing it would lose.
    pub fn end_warning(&self) -> Option<String> {
        if self.file.path.is_some() {
            return None;
        }
        let has_comments = self.comments.list().is_ok_and(|comments| !comments.is_empty());
        let lost = match (self.file.session().has_conversation(), !self.runner.drafts.is_empty() || has_comments) {
            (true, true) => "its messages and what you typed",
            (true, false) => "its messages",
            (false, true) => "what you typed",
            (false, false) => return None,
        };
        Some(format!("This session is ephemeral: ending it loses {lost} for good."))
    }

    /// For work that no request waits for.
    pub fn warn_of(&self, result: Result<()>) {
        if let Err(error) = result {
            self.runner.owner.warn_once(&error.message, &error.message);
        }
    }

    /// The work is stopped by the call itself, not by polling what it returns.
    pub fn shut_down(self: &Arc<Self>) -> impl Future<Output = ()> + use<> {
        self.runner.drafts.leave_box();
        self.closing.cancel();
        let stopped = self.runner.owner.close();
        let open = self.clone();
        async move {
            stopped.await;
            let drafts = open.runner.drafts.clone();
            open.warn_of(blocking(move || drafts.release()).await);
            open.runner.peers.close().await;
            open.pi.stop().await;
            let runner = open.runner.clone();
            let _ = tokio::task::spawn_blocking(move || runner.scratch.remove()).await;
            open.runner.owner.all_told().await;
        }
    }
}
