//! What is known of a session as a whole, and which engine would run it.

use std::{path::Path, sync::atomic::Ordering};

use futures_util::future::try_join_all;

use crate::{
    agent::{Snapshot, SoFar, next_model, thinking_level},
    api::*,
    config::{Config, ThinkingLevel},
    data::ListMark,
    error::{Error, ErrorKind, Result},
    session::{ModelRef, Session},
    store::folder::real,
    text::{counted, dollars, one_line, short_count},
    workspace::{OpenSession, Request, Workspace, attempts::has_attempts, runs::jobs::running_jobs},
};

impl Request {
    pub async fn info(self, params: SessionParams) -> Result<Info> {
        let open = self.workspace.open(&params.session)?;
        self.cancel.run_until_cancelled(open.info()).await.ok_or_else(Error::cancelled)?
    }

    pub async fn continue_there(self, params: SessionParams) -> Result<Info> {
        self.info_after(move |it| {
            let open = it.open(&params.session)?;
            open.may_run_outside.fetch_or(it.is_of_repository(&open), Ordering::Relaxed);
            it.check_folder(&open).map(|()| open)
        })
        .await
    }

    pub async fn busy(self, _: NoParams) -> Result<Busy> {
        let mut busy = self.workspace.all_open();
        busy.retain(|open| open.run_state().is_some());
        busy.sort_by_cached_key(|open| {
            let now = open.runner.owner.snapshot();
            (now.asking_since.is_none(), now.asking_since, now.run)
        });
        Ok(Busy { sessions: try_join_all(busy.iter().map(|open| open.info())).await? })
    }
}

impl OpenSession {
    pub fn fullness(&self, config: &Config, session: &Session) -> Fullness {
        // A file that is being rewritten must not keep its session from being shown.
        let tokens = session.context(session.position).tokens().unwrap_or_default();
        let model = next_model(config, session, session.position).and_then(|model| self.model(config, &model));
        Fullness::new(tokens, model.and_then(|model| model.known_window()))
    }

    /// From our configuration, or as Pi described it.
    pub fn model(&self, config: &Config, wanted: &ModelRef) -> Option<crate::config::models::Model> {
        self.pi.described(wanted).or_else(|| config.model(wanted))
    }
}

impl Workspace {
    /// A session runs in the folder that its header names, and only if the user has that folder open or has agreed.
    pub(crate) fn check_folder(&self, open: &OpenSession) -> Result<()> {
        let cwd = real(&open.cwd);
        let why = match () {
            () if !cwd.is_dir() => "no longer exists. Fork it here to go on",
            () if self.root_at(&cwd).is_some() || open.may_run_outside.load(Ordering::Relaxed) => return Ok(()),
            () if self.is_of_repository(open) => {
                "is not open here. Fork it here, or continue it there, where it will work on that folder's files"
            }
            () => "is not open here. Fork it here to go on",
        };
        let cwd = one_line(cwd.to_string_lossy().chars(), 500);
        Err(ErrorKind::WrongFolder.because(format!("This session belongs to {cwd}, which {why}.")))
    }

    /// Whether its folder exists, and is part of the repository that it was opened from.
    pub(crate) fn is_of_repository(&self, open: &OpenSession) -> bool {
        let repository = self.root_at(&open.opened_from).and_then(|root| self.config(&root).storage().worktrees());
        open.cwd.is_dir() && repository.is_some_and(|repository| repository.locate(&real(&open.cwd)).is_some())
    }

    /// Without its revision.
    pub(crate) fn describe(&self, open: &OpenSession, now: Snapshot, so_far: SoFar) -> Info {
        let (config, session) = (open.config(self), open.file.session());
        let (leaf, totals) = (session.position, &session.totals);
        let model = open.next_model(&config, &session, leaf);
        let engine = self.engine(open, &config, &session, leaf);
        let known_model = model.as_ref().and_then(|model| open.model(&config, model));
        let levels = known_model.as_ref().map_or(ThinkingLevel::ALL.to_vec(), |model| model.thinking_levels());
        let level = match &known_model {
            Some(model) => thinking_level(&config, &session, leaf, model).name(),
            None => session.thinking_at(leaf).unwrap_or("off"),
        };
        let usage = totals.usage;
        let files_at = self.files_elsewhere(open, &session);
        let marks = self.marks(open, &session);
        let mut info = Info {
            session: open.runner.handle.clone(),
            revision: 0,
            id: session.header.id.clone(),
            path: open.file.path.as_ref().map(|path| path.to_string_lossy().into()),
            cwd: open.cwd.to_string_lossy().into(),
            root_path: self.root_of(open).to_string_lossy().into(),
            name: session.name.clone(),
            title: session.title(),
            saved: open.file.is_on_disk(),
            stand_in: open.is_stand_in(),
            pinned: marks.list_mark == Some(ListMark::Pinned),
            archived: marks.list_mark == Some(ListMark::Archived),
            hidden_branches: session.hidden(&marks.hidden_ends).branches,
            leaf_id: session.id(leaf),
            files_at: session.id(files_at),
            can_undo_restore: self.ask_timeline(open, &session, |timeline| timeline.can_undo_restore()),
            model,
            thinking_level: level.into(),
            engine: engine.name,
            engine_note: engine.note,
            thinking_levels: levels.iter().map(ToString::to_string).collect(),
            running: now.run.is_some(),
            run: now.run,
            activity: now.activity,
            questions: now.questions,
            so_far,
            waiting: now.waiting,
            runs_elsewhere: now.runs_elsewhere,
            left_running: now.is_left_running,
            jobs: now.jobs,
            has_attempts: has_attempts(&session, files_at, &now.attempts, &marks.hidden_ends),
            running_attempts: now.attempts,
            stats: Stats {
                entries: session.nodes.len(),
                total_messages: totals.messages,
                user_messages: totals.user_messages,
                assistant_messages: totals.assistant_messages,
                tool_calls: totals.tool_calls,
                tool_results: totals.tool_results,
                tokens: Tokens {
                    input: usage.input,
                    output: usage.output,
                    cache_read: usage.cache_read,
                    cache_write: usage.cache_write,
                    total: usage.sum(),
                },
                cost: usage.cost.total,
                context: open.fullness(&config, &session),
            },
            problems: open.file.problems(),
            blocked: self
                .check_folder(open)
                .and_then(|()| self.check_model(open, &config, &session))
                .err()
                .map(|it| it.message),
            end_warning: open.end_warning(),
            status: String::new(),
            facts: Vec::new(),
        };
        (info.status, info.facts) = (status(&info, self.root_at(&open.cwd).is_none()), facts(&info));
        info
    }
}

impl Fullness {
    pub fn new(tokens: u64, window: Option<u64>) -> Self {
        Self { tokens, window, percent: window.map(|window| tokens as f64 * 100.0 / window as f64) }
    }

    pub fn describe(&self) -> String {
        match self.window.zip(self.percent) {
            Some((window, percent)) => {
                format!("{} of {} ({percent:.0}%)", short_count(self.tokens), short_count(window))
            }
            None => format!("{} tokens", short_count(self.tokens)),
        }
    }
}

fn status(info: &Info, is_elsewhere: bool) -> String {
    let context = &info.stats.context;
    let folder = Path::new(&info.cwd).file_name().unwrap_or_default().to_string_lossy();
    let parts = [
        // First, since a narrow bar loses its end.
        is_elsewhere.then(|| format!("in {}", one_line(folder.chars(), 40))),
        (!info.running_attempts.is_empty()).then(|| counted(info.running_attempts.len(), "attempt", "attempts")),
        running_jobs(&info.jobs),
        info.left_running.then(|| "left running".into()),
        Some(info.model.as_ref().map_or("no model".into(), |model| one_line(model.model_id.chars(), 40))),
        Some(info.thinking_level.clone()).filter(|level| level != "off"),
        Some(context.percent.map_or_else(|| short_count(context.tokens), |percent| format!("{percent:.0}%"))),
        Some(dollars(info.stats.cost)),
        (info.engine == EngineName::Pi).then(|| "via Pi".into()),
        info.engine_note.as_ref().map(|_| "without Pi".into()),
        info.files_at.as_ref().map(|_| "files elsewhere".into()),
        info.path.is_none().then(|| "ephemeral".into()),
        info.archived.then(|| "archived".into()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

fn facts(info: &Info) -> Vec<(String, String)> {
    let Stats { user_messages, assistant_messages, tool_calls, tool_results, tokens, .. } = &info.stats;
    let [input, output, read, written] =
        [tokens.input, tokens.output, tokens.cache_read, tokens.cache_write].map(short_count);
    let calls = counted(*tool_calls as usize, "tool call", "tool calls");
    let facts = [
        ("Name", info.name.clone()),
        ("Id", Some(info.id.clone())),
        ("File", Some(info.path.clone().unwrap_or_else(|| "none: the session is ephemeral".into()))),
        ("Folder", Some(info.cwd.clone())),
        ("Files", info.files_at.as_ref().map(|entry| format!("as at entry {entry}, not at the position"))),
        ("Model", info.model.as_ref().map(|model| format!("{model}, thinking {}", info.thinking_level))),
        ("Engine", Some(if info.engine == EngineName::Pi { "Pi" } else { "built-in" }.into())),
        ("Without Pi", info.engine_note.clone()),
        (
            "Messages",
            Some(format!(
                "{}: {user_messages} yours, {assistant_messages} replies, {tool_results} results of {calls}",
                info.stats.total_messages
            )),
        ),
        (
            "Tokens",
            Some(format!(
                "{}: {input} in, {output} out, {read} cache read, {written} cache write",
                short_count(tokens.total)
            )),
        ),
        ("Cost", Some(dollars(info.stats.cost))),
        ("Context", Some(info.stats.context.describe())),
        ("Hidden", (info.hidden_branches > 0).then(|| counted(info.hidden_branches, "branch", "branches"))),
        ("Cannot run", info.blocked.clone()),
    ];
    let problems =
        info.problems.iter().take(20).map(|it| ("Problem", Some(format!("line {}: {}", it.line, it.message))));
    facts
        .into_iter()
        .chain(problems)
        .filter_map(|(name, text)| Some((name.into(), one_line(text?.chars(), 1000))))
        .collect()
}
