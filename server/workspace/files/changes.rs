//! The project's files along the tree: looking at them, and looking after their store.

use std::{path::Path, sync::Arc};

use crate::{
    agent::{Event, EventParams, recover_attempts, with_progress},
    api::*,
    checkpoint::{
        Checkpoint, NoBuffers, Progress, Project, Pruned, Update,
        patch::{Content, FileChange, FileDiff, MAX_BYTES_BY_LINES},
        review::{Hunk, lines, split},
    },
    error::{ErrorKind, Result},
    session::{EntryId, Ix, Session, calls::without_dots},
    store::folder::real,
    text::{counted, one_line, short_count},
    timeline::{self, Differences, GitWork, Timeline},
    workspace::{OpenSession, Request, Workspace},
};

impl Workspace {
    pub(crate) fn project(&self, folder: &Path) -> Result<Project> {
        timeline::project(&self.config(folder), &self.checkpoints)
    }

    pub(crate) fn with_timeline<T>(&self, open: &OpenSession, work: impl FnOnce(&Timeline) -> Result<T>) -> Result<T> {
        work(&Timeline::new(&self.project(&open.cwd)?, &open.file.session(), open.file.path.as_deref()))
    }

    /// For what is shown beside the conversation. It creates no store, and one that fails does not hide the session.
    pub(crate) fn ask_timeline<T: Default>(
        &self,
        open: &OpenSession,
        session: &Session,
        ask: impl FnOnce(&Timeline) -> Result<T>,
    ) -> T {
        let answer = || ask(&Timeline::new(&self.project(&open.cwd)?, session, open.file.path.as_deref()));
        if self.checkpoints.exists() { answer().unwrap_or_default() } else { T::default() }
    }

    /// During a run the files go where the run goes.
    pub(crate) fn files_elsewhere(&self, open: &OpenSession, session: &Session) -> Option<Ix> {
        (!open.runner.owner.is_running()).then(|| self.ask_timeline(open, session, |it| it.files_elsewhere()))?
    }

    /// Finishes what killed processes have left undone in `folder`, and says so.
    pub(crate) fn recover(&self, folder: &Path, handle: &str) {
        if !self.checkpoints.exists() || self.env.options.restricted == Some(true) {
            return;
        }
        self.recover_attempts(handle);
        // A store that cannot be opened is reported by whatever needs it.
        let Ok(project) = timeline::any_project(&self.config(folder), &self.checkpoints) else { return };
        let failed = |error| vec![format!("Work on the files was cut short, and cannot be put in order. {error}")];
        for report in timeline::recover(&project).unwrap_or_else(failed) {
            self.report(handle, Event::warning(report));
        }
    }

    pub(crate) fn recover_attempts(&self, handle: &str) {
        if self.env.options.restricted != Some(true) {
            let failures = recover_attempts(&self.env, &self.checkpoints, |path| self.file_at(path));
            failures.into_iter().for_each(|failure| self.report(handle, Event::warning(failure)));
        }
    }

    fn report(&self, handle: &str, event: Event) {
        self.watchers.event(EventParams { session: handle.to_owned(), run: None, activity: event.activity(), event });
    }

    /// Without a store, or in a folder that gets no checkpoints, the recorded edits are all there is.
    fn differences(
        &self,
        open: &OpenSession,
        entry: &EntryId,
        base: Option<&EntryId>,
        only: Option<&str>,
    ) -> Result<Differences> {
        let session = open.file.session();
        let entry = session.find_end(entry)?;
        let base = base.map(|id| session.find_end(id)).transpose()?;
        match self.checkpoints.exists().then(|| self.project(&open.cwd)) {
            Some(Err(error)) if error.kind != ErrorKind::NoCheckpoint => Err(error),
            Some(Ok(project)) => {
                let timeline = Timeline::new(&project, &session, None);
                base.map_or_else(
                    || timeline.turn_differences(&session.turn(entry), only),
                    |base| timeline.differences(base, entry, only),
                )
            }
            _ => match base {
                Some(base) => timeline::recorded_edits::between(&session, base, entry, only),
                None => timeline::recorded_edits::of_turn(&session, &session.turn(entry), only),
            },
        }
    }

    /// The project, if it may have checkpoints.
    pub(crate) fn project_with_store(&self, folder: &Path) -> Option<Project> {
        self.checkpoints.exists().then(|| self.project(folder).ok())?
    }

    /// Gives what a turn did to git's HEAD.
    pub(crate) fn git_work(&self, folder: &Path, session: &Session) -> impl Fn(&[Ix]) -> GitWork {
        let project = self.project_with_store(folder);
        move |turn| {
            project.as_ref().and_then(|it| Timeline::new(it, session, None).git_work(turn).ok()).unwrap_or_default()
        }
    }

    /// Gives the files that a turn changed, to show beside it. Where checkpoints fail, the recorded edits will do.
    pub(crate) fn turn_changes(&self, folder: &Path, session: &Session) -> impl Fn(&[Ix]) -> Vec<FileChange> {
        let project = self.project_with_store(folder);
        move |turn| {
            let exact =
                project.as_ref().and_then(|it| Timeline::new(it, session, None).turn_differences(turn, None).ok());
            let differences = exact.or_else(|| timeline::recorded_edits::of_turn(session, turn, None).ok());
            differences.iter().flat_map(Differences::summaries).collect()
        }
    }
}

impl OpenSession {
    /// As checkpoints spell it. `given` is absolute, or relative to the session's folder.
    pub(crate) fn project_path(&self, given: &str) -> Result<String> {
        let (root, whole) = (real(&self.cwd), without_dots(&real(&self.cwd).join(given)));
        let outside = || ErrorKind::InvalidParams.because(format!("{given} is not inside {}.", root.display()));
        let inside = whole.strip_prefix(&root).or(whole.strip_prefix(&self.cwd)).map_err(|_| outside())?;
        Ok(inside.iter().map(|name| name.to_string_lossy()).collect::<Vec<_>>().join("/"))
    }
}

fn title(session: &Session, entry: &EntryId) -> Result<String> {
    let entry = session.find(entry)?;
    let prompt = session.prompt_of(entry).unwrap_or(entry);
    Ok(one_line(session.preview(prompt).chars(), 40))
}

fn changes(session: &Session, params: &ChangesParams, differences: &Differences) -> Result<Changes> {
    let base = params.base_id.as_ref().map(|base| title(session, base)).transpose()?;
    let own = title(session, &params.entry_id)?;
    Ok(Changes {
        files: differences.summaries(),
        exact: differences.exact,
        title: base.filter(|base| *base != own).map(|base| format!("{base} → ")).unwrap_or_default() + &own,
        note: differences.note.clone(),
    })
}

fn text(content: Content, is_binary: bool) -> String {
    match is_binary {
        true => format!("(A binary file of {}B.)\n", short_count(content.bytes.len() as u64)),
        false => String::from_utf8_lossy(&content.bytes).into_owned(),
    }
}

fn hunks_of(diff: &FileDiff) -> Vec<DiffHunk> {
    let fits = |content: &&Content| !diff.is_binary() && content.bytes.len() <= MAX_BYTES_BY_LINES;
    let Some((before, after)) = diff.before.as_ref().filter(fits).zip(diff.after.as_ref().filter(fits)) else {
        return Vec::new();
    };
    let hunk = |Hunk { before, after }| DiffHunk {
        before_start: before.start,
        before_end: before.end,
        start: after.start,
        end: after.end,
    };
    split(&lines(&before.bytes), &lines(&after.bytes)).into_iter().map(hunk).collect()
}

impl Request {
    pub fn path_in_project(&self, session: &str, given: &str) -> Result<String> {
        self.workspace.open(session)?.project_path(given)
    }

    pub async fn changes(self, params: ChangesParams) -> Result<Changes> {
        self.read_until_cancelled(move |it| {
            let open = it.open(&params.session)?;
            let differences = it.differences(&open, &params.entry_id, params.base_id.as_ref(), None)?;
            changes(&open.file.session(), &params, &differences)
        })
        .await
    }

    /// With the same as a patch, if whole files are known.
    pub async fn patch(self, params: ChangesParams) -> Result<(Changes, Option<String>)> {
        self.read_until_cancelled(move |it| {
            let open = it.open(&params.session)?;
            let differences = it.differences(&open, &params.entry_id, params.base_id.as_ref(), None)?;
            let patch = differences.whole_files.then(|| differences.files.iter().map(FileDiff::patch).collect());
            Ok((changes(&open.file.session(), &params, &differences)?, patch))
        })
        .await
    }

    pub async fn file_diff(self, params: FileDiffParams) -> Result<FileTexts> {
        self.read_until_cancelled(move |it| {
            let open = it.open(&params.session)?;
            let mut files = it.differences(&open, &params.entry_id, params.base_id.as_ref(), Some(&params.path))?.files;
            let unchanged = || ErrorKind::NotFound.because(format!("{} is not among those changes.", params.path));
            let diff = files.pop().ok_or_else(unchanged)?;
            let binary = diff.is_binary();
            Ok(FileTexts {
                hunks: hunks_of(&diff),
                before: diff.before.map(|it| text(it, binary)),
                after: diff.after.map(|it| text(it, binary)),
                binary,
            })
        })
        .await
    }

    pub async fn file_at(self, params: FileAtParams) -> Result<FileAt> {
        self.read_until_cancelled(move |it| {
            let open = it.open(&params.session)?;
            let path = open.project_path(&params.path)?;
            let content = it.with_timeline(&open, |it| it.file_at(it.session.find_end(&params.entry_id)?, &path))?;
            let binary = content.as_ref().is_some_and(Content::is_binary);
            Ok(FileAt { text: content.filter(|_| !binary).map(|it| text(it, false)), binary: binary.then_some(true) })
        })
        .await
    }

    /// An extra checkpoint of the first root, which belongs to no entry.
    pub async fn checkpoint(self) -> Result<ExtraCheckpoint> {
        let progress = Arc::new(Progress::new(self.cancel.clone()));
        let shared_progress = progress.clone();
        let work = self.on_blocking_thread(move |it| {
            let root = it.root(None)?;
            if !it.config(&root).takes_checkpoints() {
                return Err(ErrorKind::NoCheckpoint.because("Checkpoints are turned off (pitree.checkpoints.enabled)."));
            }
            it.recover(&root, "");
            let project = it.project(&root)?;
            let capturing = project.database.enter()?;
            let capture = project.capture(&NoBuffers, &shared_progress)?;
            let mut update = Update::default();
            update.add_checkpoint(None, &Checkpoint::of(&project, Some(capture.tree)))?;
            project.database.commit(update)?;
            drop(capturing);
            let mut sentences = vec![format!("Took a checkpoint of {}.", counted(capture.files, "file", "files"))];
            sentences.extend(capture.describe_skipped().into_iter().chain(timeline::prune_if_over_limit(&project)?));
            Ok(ExtraCheckpoint { files: capture.files, message: sentences.join(" ") })
        });
        with_progress(work, "Taking a checkpoint", &progress, |event| self.workspace.report("", event)).await
    }

    pub async fn prune(self) -> Result<Pruned> {
        self.on_blocking_thread(|it| {
            timeline::prune(&timeline::any_project(&it.config(&it.root(None)?), &it.checkpoints)?)
        })
        .await
    }
}
