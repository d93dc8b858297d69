//! The operations on the sessions of the open roots. The server and the command line are thin shells over these.

mod attempts;
mod files;
mod open;
mod prompt;
mod remedy;
mod request;
mod runs;
mod sessions;
mod tree;

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering},
    },
};

pub use attempts::Wishes;
use dashmap::DashMap;
pub use files::blame::read_for_blame;
use open::OpenSession;
use parking_lot::{Mutex, RwLock};
pub use request::{Request, Task};
pub use runs::models::{only_match, thinking_report};
pub use sessions::opening::{Selection, Start};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::{
    agent::Watchers,
    api::RunState,
    checkpoint::Store,
    config::{Config, Environment},
    error::{Error, ErrorKind, Result},
    input::file_index::FileIndex,
    session::{Header, Session, copy::Extent},
    store::{SessionFile, folder::real},
};

pub struct Workspace {
    this: Weak<Self>,
    /// For finding and showing sessions. A run has that of its request.
    pub env: Arc<Environment>,
    watchers: Arc<dyn Watchers>,
    checkpoints: Arc<Store>,
    roots: RwLock<Vec<PathBuf>>,
    sessions: DashMap<String, Arc<OpenSession>>,
    handles: AtomicU64,
    /// Held while a file is checked against the open ones, so that it gets one handle.
    opening: Mutex<()>,
    shown: Mutex<sessions::shown::ShownSessions>,
    /// Held while a session is found for a root that shows none, so that it gets one.
    finding_session: tokio::sync::Mutex<()>,
    recording_in_use: Mutex<()>,
    selection: Mutex<Selection>,
    ephemeral: bool,
    /// By root.
    file_indexes: DashMap<PathBuf, Arc<FileIndex>>,
    /// By session file.
    known_prompts: DashMap<PathBuf, prompt::history::KnownPrompts>,
    /// By session file.
    known_turns: DashMap<PathBuf, sessions::status::KnownTurns>,
    /// What other processes ran in the roots when that was last looked at.
    runs_elsewhere: Mutex<Vec<(PathBuf, RunState)>>,
    editor_has_gone: CancellationToken,
    /// Makes the follower look now.
    wake: Arc<Notify>,
}

pub fn path_of(uri: &str) -> Result<PathBuf> {
    let path = Url::parse(uri).ok().and_then(|url| url.to_file_path().ok());
    let path = path.ok_or_else(|| ErrorKind::InvalidParams.because(format!("\"{uri}\" is not a file: URI.")))?;
    Ok(path.components().collect())
}

impl Workspace {
    pub fn new(
        env: Arc<Environment>,
        roots: Vec<PathBuf>,
        selection: Selection,
        watchers: Arc<dyn Watchers>,
    ) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            checkpoints: Arc::new(Store::new(&env.data_folder())),
            env,
            watchers,
            roots: RwLock::new(roots),
            sessions: DashMap::new(),
            handles: AtomicU64::new(1),
            opening: Mutex::new(()),
            shown: Mutex::default(),
            finding_session: Default::default(),
            recording_in_use: Mutex::new(()),
            ephemeral: selection.start == Start::Ephemeral,
            selection: selection.into(),
            file_indexes: DashMap::new(),
            known_prompts: DashMap::new(),
            known_turns: DashMap::new(),
            runs_elsewhere: Mutex::default(),
            editor_has_gone: CancellationToken::new(),
            wake: Arc::default(),
        })
    }

    /// The sessions of a removed root stay readable, but no longer run.
    pub fn change_roots(&self, added: Vec<PathBuf>, removed: &[PathBuf]) {
        let mut roots = self.roots.write();
        roots.retain(|root| !removed.contains(root) && !added.contains(root));
        roots.extend(added);
        self.wake.notify_one();
    }

    /// Stops every run, lets each record how it ended, and ends every Pi.
    pub async fn shut_down(&self) {
        futures_util::future::join_all(self.all_open().iter().map(|open| open.shut_down())).await;
    }

    /// Ends when the watchers know all that has happened in a session so far.
    pub async fn all_told(&self, handle: &str) {
        if let Ok(open) = self.open(handle) {
            open.runner.owner.all_told().await;
        }
    }

    /// What the user saves is theirs, whichever pitree's tool is at work then.
    pub fn note_save(&self, file: &Path) -> Result<()> {
        self.checkpoints.note_save(&real(file)).map_err(Error::io("note the save of", file))
    }

    pub fn has_several_sessions(&self) -> bool {
        self.sessions.len() > 1
    }

    /// The open root that is `folder`, spelled as the client gave it.
    fn root_at(&self, folder: &Path) -> Option<PathBuf> {
        let folder = real(folder);
        self.roots.read().iter().find(|root| real(root) == folder).cloned()
    }

    fn root_of(&self, open: &OpenSession) -> PathBuf {
        self.root_at(&open.cwd).unwrap_or_else(|| open.opened_from.clone())
    }

    fn root(&self, uri: Option<&str>) -> Result<PathBuf> {
        let Some(uri) = uri else { return Ok(self.roots.read().first().unwrap_or(&self.env.cwd).clone()) };
        let wanted = path_of(uri)?;
        self.root_at(&wanted).ok_or_else(|| {
            ErrorKind::NotFound.because(format!("{} is not an open workspace folder.", wanted.display()))
        })
    }

    fn config(&self, cwd: &Path) -> Config {
        Config::load(&self.env, cwd)
    }

    fn open(&self, handle: &str) -> Result<Arc<OpenSession>> {
        let unknown = || ErrorKind::NotFound.because(format!("No session is open as \"{handle}\". Resume it first."));
        self.sessions.get(handle).map(|open| open.clone()).ok_or_else(unknown)
    }

    fn all_open(&self) -> Vec<Arc<OpenSession>> {
        self.sessions.iter().map(|open| open.clone()).collect()
    }

    fn open_at(&self, path: &Path) -> Option<Arc<OpenSession>> {
        let path = real(path);
        self.all_open().into_iter().find(|open| open.file.path.as_ref() == Some(&path))
    }

    /// The open session's file, or one for the moment.
    fn file_at(&self, path: &Path) -> Result<Arc<SessionFile>> {
        self.open_at(path).map_or_else(|| SessionFile::open(path).map(Arc::new), |open| Ok(open.file.clone()))
    }

    fn adopt(&self, file: Arc<SessionFile>, root: &Path) -> Arc<OpenSession> {
        let _only_one = self.opening.lock();
        file.path.as_deref().and_then(|path| self.open_at(path)).unwrap_or_else(|| {
            let handle = format!("s{}", self.handles.fetch_add(1, Ordering::Relaxed));
            let open = OpenSession::start(self, handle.clone(), file, root);
            self.sessions.insert(handle, open.clone());
            self.wake.notify_one();
            open
        })
    }

    fn create(&self, cwd: &Path, ephemeral: bool) -> Result<Arc<OpenSession>> {
        let folder = (!ephemeral).then(|| self.config(cwd).storage().home());
        let file = SessionFile::create(Header::new(&real(cwd), None), folder.as_deref(), None)?;
        Ok(self.adopt(Arc::new(file), cwd))
    }

    /// A new session in `cwd` that starts as a copy. The copy of a session that has no `path` is ephemeral too.
    fn copy(&self, source: Source, extent: Extent, cwd: &Path, root: &Path) -> Result<Arc<OpenSession>> {
        let folder = source.path.map(|_| self.config(cwd).storage().home());
        let header = Header::new(&real(cwd), source.path);
        let file = SessionFile::create(header, folder.as_deref(), Some((source.session, extent)))?;
        let copy = self.adopt(Arc::new(file), root);
        self.ask_timeline(&copy, &copy.file.session(), |timeline| timeline.inherit_place(source.session));
        Ok(copy)
    }
}

/// What a copy is made of.
struct Source<'a> {
    session: &'a Session,
    path: Option<&'a Path>,
}
