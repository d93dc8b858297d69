//! Opening and closing sessions, and which one a root comes back to.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, atomic::Ordering},
};

use crate::{
    api::*,
    config::ThinkingLevel,
    data::InUse,
    error::{ErrorKind, Result},
    session::{copy::Extent, new_entry::NewEntry},
    store::folder::Scope,
    text::{counted, one_line},
    workspace::{OpenSession, Request, Source, Workspace, remedy},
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

    pub(crate) fn select(&self, root: &Path, selection: Selection) -> Result<Arc<OpenSession>> {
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
            open.runner.owner.warn_once("moved", &offer);
        }
        for fault in config.faults.iter().chain(&config.warnings) {
            open.runner.owner.warn_once(fault, fault);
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

    fn in_place_of_latest(&self, root: &Path, selection: Selection) -> Selection {
        if selection.start != Start::Latest {
            return selection;
        }
        let last = self.last_in_use(root).unwrap_or(Selection::named(Start::LatestOrNew, None));
        Selection { start: last.start, name: selection.name.or(last.name), ..selection }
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
}

impl Request {
    pub async fn new_session(self, params: NewParams) -> Result<Info> {
        self.info_after(move |it| {
            let open = it.create(&it.root(params.root.as_deref())?, params.ephemeral.unwrap_or(it.ephemeral))?;
            if let Some(name) = params.name.filter(|name| !name.trim().is_empty()) {
                open.append_at_position(vec![NewEntry::name(&name)])?;
            }
            Ok(open)
        })
        .await
    }

    pub async fn resume(self, params: ResumeParams) -> Result<Info> {
        let root = self.workspace.root(params.root.as_deref())?;
        let selection = match params.target {
            Some(target) => Selection::named(Start::Session(target), None),
            None => self.selection_of_flags(params.root).await?,
        };
        self.info_after(move |it| it.select(&root, selection)).await
    }

    pub async fn reopen(self, params: ReopenParams) -> Result<Info> {
        let root = self.workspace.root(params.root.as_deref())?;
        let selection = match params.previous {
            Some(previous) => self.workspace.previous(previous),
            None => self.selection_of_flags(params.root).await?,
        };
        self.show_some_session(root, selection, params.draft_file.map(PathBuf::from)).await
    }

    /// Gives the session that the root shows, after finding one if there is none.
    pub(crate) async fn show_some_session(
        &self,
        root: PathBuf,
        selection: Selection,
        draft_file: Option<PathBuf>,
    ) -> Result<Info> {
        let _only_one = self.workspace.finding_session.lock().await;
        let open = self.on_blocking_thread(move |it| {
            if let Some(shown) = it.shown_in(&root) {
                return Ok(shown);
            }
            let open = it.select(&root, it.in_place_of_latest(&root, selection))?;
            let stands_in = open.file.path.is_some() && it.config(&root).storage().latest().is_none();
            open.stands_in.store(stands_in, Ordering::Relaxed);
            // The user may have chosen one meanwhile.
            Ok(it.shown_in(&root).unwrap_or(open))
        });
        self.workspace.show(open.await?, draft_file).await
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
        let answer =
            if lines.is_empty() { None } else { self.workspace.watchers.choose("Resume a session", &lines).await };
        let picked = lines.iter().zip(sessions).find(|(line, _)| Some(*line) == answer.as_ref());
        picked.map(|(_, it)| it.path).ok_or_else(|| ErrorKind::NotFound.because("No session was picked."))
    }
}
