//! Opening and closing sessions, and which one a root comes back to.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{OpenSession, Request, Source, Workspace, remedy};
use crate::{
    api::*,
    config::ThinkingLevel,
    data::InUse,
    error::{ErrorKind, Result},
    session::{copy::Extent, new_entry::NewEntry, time},
    store::folder::Scope,
    text::{counted, one_line},
};

/// What Pi's flags select. It answers the first `resume` or `reopen` that names no session.
#[derive(Default)]
pub struct Selection {
    pub start: Start,
    pub name: Option<String>,
    /// `--model` was given, and something will run.
    pub switch_model: bool,
    pub thinking: Option<ThinkingLevel>,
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

impl Selection {
    fn of_file(path: &Path) -> Self {
        Self { start: Start::Session(path.to_string_lossy().into()), ..Self::default() }
    }

    fn named(start: Start, name: Option<String>) -> Self {
        Self { start, name, ..Self::default() }
    }
}

impl Workspace {
    /// The file that a path, or the start of an id, stands for.
    pub fn resolve(&self, root: &Path, target: &str) -> Result<PathBuf> {
        if target.starts_with('~') {
            Ok(self.env.path(target, root))
        } else {
            self.config(root).storage().resolve(target)
        }
    }

    fn start(&self, root: &Path, start: &Start) -> Result<Arc<OpenSession>> {
        let storage = self.config(root).storage();
        let resolve = |target: &str| self.resolve(root, target);
        let path = match start {
            Start::Session(target) => Some(resolve(target)?),
            Start::Fork(target) => {
                let file = self.file_at(&resolve(target)?)?;
                let source = Source { session: &file.session(), path: file.path.as_deref() };
                return self.copy(source, Extent::Tree, root, root);
            }
            Start::New | Start::Ephemeral => None,
            Start::LatestOrNew => storage.latest(),
            Start::Latest | Start::Pick => Some(storage.latest().ok_or_else(|| {
                let way_on = self.offer_of_old_sessions(root).unwrap_or("A prompt starts one.".into());
                ErrorKind::NotFound.because(format!("{} has no sessions yet. {way_on}", root.display()))
            })?),
        };
        match path {
            Some(path) => Ok(self.adopt(self.file_at(&path)?, root)),
            None => self.create(root, *start == Start::Ephemeral),
        }
    }

    /// For a project that seems to have been moved.
    fn offer_of_old_sessions(&self, root: &Path) -> Option<String> {
        let old = self.config(root).storage().summaries(Scope::BeforeAMove);
        let (folder, count) = (one_line(old.first()?.cwd.to_string_lossy().chars(), 500), old.len());
        let sessions = counted(count, "session", "sessions");
        Some(format!("Was this project moved? {folder} is gone, and had {sessions}. Resume (-r) offers them."))
    }

    fn select(&self, root: &Path, selection: Selection) -> Result<Arc<OpenSession>> {
        let open = self.start(root, &selection.start).map_err(|error| remedy::for_opening(error, root))?;
        let (config, session) = (open.config(self), open.file.session());
        let mut entries = Vec::from_iter(selection.name.map(|name| NewEntry::name(&name)));
        let mut level = selection.thinking;
        if selection.switch_model
            && let Some(given) = config.given_model()?
        {
            if session.model_at(session.position).is_some_and(|recorded| *recorded != given.model) {
                entries.push(NewEntry::model(&given.model));
            }
            level = level.or(given.level.filter(|_| session.thinking_at(session.position).is_some()));
        }
        let is_new = |level: &&str| session.thinking_at(session.position) != Some(*level);
        entries.extend(level.map(ThinkingLevel::name).filter(is_new).map(NewEntry::thinking));
        open.append_at_position(entries)?;
        if selection.start == Start::LatestOrNew
            && !open.file.is_on_disk()
            && let Some(offer) = self.offer_of_old_sessions(root)
        {
            open.runner.warn_once("moved", &offer);
        }
        for fault in config.faults.iter().chain(&config.warnings) {
            open.runner.warn_once(fault, fault);
        }
        open.announcer.announce();
        self.recover(&open.cwd, &open.runner.handle);
        self.ask_timeline(&open, &open.file.session(), |timeline| timeline.follow_move());
        Ok(open)
    }

    fn exists(&self, session: &Path) -> bool {
        session.exists() || self.open_at(session).is_some_and(|open| !open.file.is_on_disk())
    }

    /// The session that the client had before the server was restarted, or a new one like it.
    fn previous(&self, previous: PreviousSession) -> Selection {
        match previous.path.map(PathBuf::from) {
            Some(path) if self.exists(&path) => Selection::of_file(&path),
            Some(_) => Selection::named(Start::New, previous.name),
            None => Selection::named(Start::Ephemeral, previous.name),
        }
    }

    /// The session that was in use, unless another has a newer message.
    fn last_in_use(&self, root: &Path) -> Option<Selection> {
        // The latest session will do in place of a record that cannot be read.
        let in_use = InUse::read(&self.env.data_folder(), root).ok()??;
        match in_use.overtaken_by(&self.config(root).storage()) {
            Some(newer) => Some(Selection::of_file(&newer)),
            None if self.exists(&in_use.path) => Some(Selection::of_file(&in_use.path)),
            None if !in_use.saved => Some(Selection::named(Start::New, in_use.name)),
            None => None,
        }
    }

    fn put_in_use(&self, open: &OpenSession) -> PathBuf {
        let root = self.root_of(open);
        self.in_use.lock().insert(root.clone(), open.runner.handle.clone());
        root
    }

    /// Writes down that the user is on the root's session in use at this moment.
    pub(super) fn record_in_use(&self, root: &Path) {
        // Held while writing, so that an earlier choice cannot overwrite a later one.
        let _writing = self.recording_in_use.lock();
        let handle = self.in_use.lock().get(root).cloned();
        let Some(open) = handle.and_then(|handle| self.open(&handle).ok()) else { return };
        let Some(path) = open.file.path.clone() else { return };
        let running = self.run_states().into_iter().map(|(running, _)| running);
        let in_use = InUse {
            left_running: running.filter(|running| *running != path).collect(),
            path,
            saved: open.file.is_on_disk(),
            name: open.file.session().name.clone(),
            since: time::now(),
        };
        open.warn_of(in_use.write(&self.env.data_folder(), root));
    }
}

impl Request {
    pub async fn new_session(self, params: NewParams) -> Result<Info> {
        self.with(move |it| {
            let open = it.create(&it.root(params.root.as_deref())?, params.ephemeral.unwrap_or(it.ephemeral))?;
            if let Some(name) = params.name.filter(|name| !name.trim().is_empty()) {
                open.append_at_position(vec![NewEntry::name(&name)])?;
            }
            it.info(&open)
        })
        .await
    }

    pub async fn resume(self, params: ResumeParams) -> Result<Info> {
        let root = self.workspace.root(params.root.as_deref())?;
        let selection = match params.target {
            Some(target) => Selection::named(Start::Session(target), None),
            None => self.selection_of_flags(params.root).await?,
        };
        self.with(move |it| it.info(&*it.select(&root, selection)?)).await
    }

    pub async fn reopen(self, params: ReopenParams) -> Result<Reopened> {
        let root = self.workspace.root(params.root.as_deref())?;
        let selection = match params.previous {
            Some(previous) => self.workspace.previous(previous),
            None => self.selection_of_flags(params.root).await?,
        };
        self.with(move |it| {
            let selection = match selection.start {
                Start::Latest => {
                    let last = it.last_in_use(&root).unwrap_or(Selection::named(Start::LatestOrNew, None));
                    Selection { start: last.start, name: selection.name.or(last.name), ..selection }
                }
                _ => selection,
            };
            let open = it.select(&root, selection)?;
            let is_untouched = open.file.path.is_some() && open.file.session().nodes.is_empty();
            let stand_in = is_untouched && it.config(&root).storage().latest().is_none();
            it.record_in_use(&it.put_in_use(&open));
            Ok(Reopened { info: it.info(&open)?, stand_in })
        })
        .await
    }

    async fn selection_of_flags(&self, root: Option<String>) -> Result<Selection> {
        let mut selection = std::mem::take(&mut *self.workspace.selection.lock());
        if selection.start == Start::Pick {
            selection.start = Start::Session(self.pick(root).await?);
        }
        Ok(selection)
    }

    async fn pick(&self, root: Option<String>) -> Result<String> {
        let params =
            ListParams { root, sort: Some(Sort::Recent), limit: Some(200), moved: Some(true), ..ListParams::default() };
        let sessions = self.clone().list(params).await?.sessions;
        let lines: Vec<String> = (1..)
            .zip(&sessions)
            .map(|(n, it)| {
                format!(
                    "{n}. {} ({})",
                    it.title,
                    Vec::from_iter([&it.age].into_iter().chain(&it.place).cloned()).join(", ")
                )
            })
            .collect();
        let answer = if lines.is_empty() { None } else { self.workspace.host.choose("Resume a session", &lines).await };
        let picked = lines.iter().zip(sessions).find(|(line, _)| Some(*line) == answer.as_ref());
        picked.map(|(_, it)| it.path).ok_or_else(|| ErrorKind::NotFound.because("No session was picked."))
    }

    pub async fn use_session(self, params: SessionParams) -> Result<()> {
        let root = self.workspace.put_in_use(&*self.workspace.open(&params.session)?);
        self.with(move |it| {
            it.record_in_use(&root);
            Ok(())
        })
        .await
    }

    pub async fn close(self, params: SessionParams) -> Result<()> {
        let open = self.workspace.open(&params.session)?;
        self.workspace.sessions.remove(&params.session);
        open.shut_down().await;
        Ok(())
    }

    pub async fn release(self, params: SessionParams) -> Result<Released> {
        let open = self.workspace.open(&params.session)?;
        open.runner.queue.brief_work_ended().await;
        let is_needed = open.run_state().is_some() || open.end_warning().is_some();
        if !is_needed {
            self.close(params).await?;
        }
        Ok(Released { closed: !is_needed })
    }
}
