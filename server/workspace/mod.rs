//! The operations on the sessions of the open roots. The server and the command line are thin shells over these.

mod arrange;
mod context;
mod follow;
mod info;
mod listing;
mod open;
mod publish;
mod run;
mod view;

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use dashmap::DashMap;
use lsp_types::Url;
use open::OpenSession;
use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::{
    agent::Host,
    api::*,
    config::{Config, Environment},
    error::{ErrorKind, Result, blocking},
    session::{Header, Session, copy::Extent, new_entry::NewEntry},
    store::{SessionFile, folder::real},
};

pub struct Workspace {
    pub env: Arc<Environment>,
    host: Arc<dyn Host>,
    roots: RwLock<Vec<PathBuf>>,
    sessions: DashMap<String, Arc<OpenSession>>,
    handles: AtomicU64,
    /// Held while a file is checked against the open ones, so that it gets one handle.
    opening: Mutex<()>,
    selection: tokio::sync::Mutex<Selection>,
    ephemeral: bool,
    wake: Arc<Notify>,
}

/// What Pi's flags select. It answers the first `resume` that names no target.
#[derive(Default)]
pub struct Selection {
    pub start: Start,
    pub name: Option<String>,
    /// `--model` was given, and something will run.
    pub switch_model: bool,
}

#[derive(Default, PartialEq)]
pub enum Start {
    #[default]
    Latest,
    LatestOrNew,
    New,
    Ephemeral,
    Pick,
    Session(String),
    Fork(String),
}

/// One request: every operation is a method of this.
#[derive(Clone)]
pub struct Request {
    pub workspace: Arc<Workspace>,
    pub cancel: CancellationToken,
}

pub fn path_of(uri: &str) -> Result<PathBuf> {
    let path = Url::parse(uri).ok().and_then(|url| url.to_file_path().ok());
    let path = path.ok_or_else(|| ErrorKind::InvalidParams.because(format!("\"{uri}\" is not a file: URI.")))?;
    Ok(path.components().collect())
}

impl Workspace {
    pub fn new(env: Environment, roots: Vec<PathBuf>, selection: Selection, host: Arc<dyn Host>) -> Arc<Self> {
        Arc::new(Self {
            env: Arc::new(env),
            host,
            roots: RwLock::new(roots),
            sessions: DashMap::new(),
            handles: AtomicU64::new(1),
            opening: Mutex::new(()),
            ephemeral: selection.start == Start::Ephemeral,
            selection: selection.into(),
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

    fn root(&self, uri: Option<&str>) -> Result<PathBuf> {
        let roots = self.roots.read();
        let Some(uri) = uri else { return Ok(roots.first().unwrap_or(&self.env.cwd).clone()) };
        let wanted = real(&path_of(uri)?);
        roots.iter().find(|root| real(root) == wanted).cloned().ok_or_else(|| {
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
            let open = Arc::new(OpenSession::new(handle.clone(), file, root, self.host.clone()));
            self.sessions.insert(handle, open.clone());
            self.wake.notify_one();
            open
        })
    }

    fn create(
        &self,
        cwd: &Path,
        ephemeral: bool,
        source: Option<(&Session, Extent, Option<&Path>)>,
    ) -> Result<Arc<OpenSession>> {
        let folder = (!ephemeral).then(|| self.config(cwd).storage().home());
        let header = Header::new(&real(cwd), source.and_then(|(.., parent)| parent));
        let file =
            SessionFile::create(header, folder.as_deref(), source.map(|(session, extent, _)| (session, extent)))?;
        Ok(self.adopt(Arc::new(file), cwd))
    }

    fn start(&self, root: &Path, start: &Start) -> Result<Arc<OpenSession>> {
        let storage = self.config(root).storage();
        let resolve = |target: &str| match target.starts_with('~') {
            true => Ok(self.env.path(target, root)),
            false => storage.resolve(target),
        };
        let path = match start {
            Start::Session(target) => Some(resolve(target)?),
            Start::Fork(target) => {
                let source = self.file_at(&resolve(target)?)?;
                return self.create(root, false, Some((&source.session(), Extent::Tree, source.path.as_deref())));
            }
            Start::New | Start::Ephemeral => None,
            Start::LatestOrNew => storage.latest(),
            Start::Latest | Start::Pick => Some(storage.latest().ok_or_else(|| {
                ErrorKind::NotFound.because(format!("{} has no sessions yet. A prompt starts one.", root.display()))
            })?),
        };
        match path {
            Some(path) => Ok(self.adopt(self.file_at(&path)?, root)),
            None => self.create(root, *start == Start::Ephemeral, None),
        }
    }
}

impl Request {
    /// Runs `work` off the async threads.
    async fn with<T: Send + 'static>(&self, work: impl FnOnce(&Workspace) -> Result<T> + Send + 'static) -> Result<T> {
        let workspace = self.workspace.clone();
        blocking(move || work(&workspace)).await
    }

    /// For work that only reads: cancelling answers at once.
    async fn read<T: Send + 'static>(&self, work: impl FnOnce(&Workspace) -> Result<T> + Send + 'static) -> Result<T> {
        self.cancel.run_until_cancelled(self.with(work)).await.unwrap_or_else(|| Err(crate::error::Error::cancelled()))
    }

    pub async fn new_session(self, params: NewParams) -> Result<Info> {
        self.with(move |it| {
            let root = it.root(params.root.as_deref())?;
            let open = it.create(&root, params.ephemeral.unwrap_or(it.ephemeral), None)?;
            open.note(Vec::from_iter(
                params.name.filter(|name| !name.trim().is_empty()).map(|name| NewEntry::name(&name)),
            ))?;
            it.info(&open)
        })
        .await
    }

    pub async fn resume(self, params: ResumeParams) -> Result<Info> {
        let root = self.workspace.root(params.root.as_deref())?;
        let mut selection = match params.target {
            Some(target) => Selection { start: Start::Session(target), ..Selection::default() },
            None => std::mem::take(&mut *self.workspace.selection.lock().await),
        };
        if selection.start == Start::Pick {
            selection.start = Start::Session(self.pick(params.root).await?);
        }
        self.with(move |it| {
            let open = it.start(&root, &selection.start)?;
            let (config, session) = (open.config(it), open.file.session());
            let model = if selection.switch_model { config.chosen_model()? } else { None };
            let switch =
                model.filter(|model| session.model_at(session.position).is_some_and(|recorded| recorded != model));
            open.note(
                selection
                    .name
                    .map(|it| NewEntry::name(&it))
                    .into_iter()
                    .chain(switch.map(|it| NewEntry::model(&it)))
                    .collect(),
            )?;
            open.greet(&config);
            it.info(&open)
        })
        .await
    }

    async fn pick(&self, root: Option<String>) -> Result<String> {
        let params = ListParams { root, sort: Some(Sort::Recent), limit: Some(200), ..ListParams::default() };
        let sessions = self.clone().list(params).await?.sessions;
        let lines: Vec<String> =
            (1..).zip(&sessions).map(|(n, it)| format!("{n}. {} ({})", it.title, it.age)).collect();
        let answer = if lines.is_empty() { None } else { self.workspace.host.choose("Resume a session", &lines).await };
        let picked = lines.iter().zip(sessions).find(|(line, _)| Some(*line) == answer.as_ref());
        picked.map(|(_, it)| it.path).ok_or_else(|| ErrorKind::NotFound.because("No session was picked."))
    }

    pub async fn close(self, params: SessionParams) -> Result<()> {
        let open = self.workspace.open(&params.session)?;
        self.workspace.sessions.remove(&params.session);
        open.shut_down().await;
        Ok(())
    }
}
