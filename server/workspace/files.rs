//! The project's files along the tree: looking at them, restoring them, and looking after their store.

use std::{path::Path, sync::Arc};

use tokio_util::sync::CancellationToken;

use super::{OpenSession, Request, Workspace};
use crate::{
    agent::{EditorBuffers, Event, EventParams, Work, with_progress},
    api::*,
    checkpoint::{
        Buffers, Checkpoint, NoBuffers, Progress, Project, Pruned,
        patch::{Content, FileChange, FileDiff},
    },
    error::{ErrorKind, Result},
    session::{EntryId, Ix, Session, calls::without_dots},
    store::folder::real,
    text::{counted, one_line, short_count},
    timeline::{self, Differences, RestoreRequest, Timeline},
};

/// What a restore is to do.
#[derive(Clone)]
pub(super) enum Goal {
    Entry(EntryId, RestoreRequest),
    Undo(Option<Conflicts>),
}

impl Workspace {
    fn project(&self, folder: &Path) -> Result<Project> {
        timeline::project(&self.config(folder), &self.checkpoints)
    }

    fn with_timeline<T>(&self, open: &OpenSession, work: impl FnOnce(&Timeline) -> Result<T>) -> Result<T> {
        work(&Timeline::new(&self.project(&open.cwd)?, &open.file.session(), open.file.path.as_deref()))
    }

    /// For what is shown beside the conversation. It creates no store, and one that fails does not hide the session.
    pub(super) fn ask_timeline<T: Default>(
        &self,
        open: &OpenSession,
        session: &Session,
        ask: impl FnOnce(&Timeline) -> Result<T>,
    ) -> T {
        let answer = || ask(&Timeline::new(&self.project(&open.cwd)?, session, open.file.path.as_deref()));
        if self.checkpoints.exists() { answer().unwrap_or_default() } else { T::default() }
    }

    /// During a run the files go where the run goes.
    pub(super) fn files_elsewhere(&self, open: &OpenSession, session: &Session) -> Option<Ix> {
        (!open.runner.queue.is_running()).then(|| self.ask_timeline(open, session, |it| it.files_elsewhere()))?
    }

    /// Rolls back a restore in `folder` that was cut short, and says so.
    pub(super) fn recover(&self, folder: &Path, handle: &str) {
        if !self.checkpoints.has_unfinished_restore(&real(folder)) || self.env.options.restricted == Some(true) {
            return;
        }
        let report = self.project(folder).and_then(|project| project.recover());
        let failed = |error| Some(format!("A restore was cut short, and cannot be rolled back. {error}"));
        if let Some(report) = report.unwrap_or_else(failed) {
            self.report(handle, Event::warning(report));
        }
    }

    fn report(&self, handle: &str, event: Event) {
        self.host.event(EventParams { session: handle.to_owned(), run: None, activity: event.activity(), event });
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
        let entry = session.find(entry)?;
        let base = base.map(|id| session.find(id)).transpose()?;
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
    pub(super) fn project_with_store(&self, folder: &Path) -> Option<Project> {
        self.checkpoints.exists().then(|| self.project(folder).ok())?
    }

    /// Gives the files that a turn changed, to show beside it. Where checkpoints fail, the recorded edits will do.
    pub(super) fn turn_changes(&self, folder: &Path, session: &Session) -> impl Fn(&[Ix]) -> Vec<FileChange> {
        let project = self.project_with_store(folder);
        move |turn| {
            let exact =
                project.as_ref().and_then(|it| Timeline::new(it, session, None).turn_differences(turn, None).ok());
            let differences = exact.or_else(|| timeline::recorded_edits::of_turn(session, turn, None).ok());
            differences.iter().flat_map(|it| &it.files).map(FileDiff::summary).collect()
        }
    }

    fn prepare(
        &self,
        timeline: &Timeline,
        goal: &Goal,
        buffers: &dyn Buffers,
        progress: &Progress,
    ) -> Result<timeline::Prepared> {
        match goal {
            Goal::Entry(id, request) => {
                timeline.prepare_restore(timeline.session.find(id)?, request, buffers, progress)
            }
            Goal::Undo(conflicts) => timeline.prepare_undo(*conflicts, buffers),
        }
    }

    pub(super) fn check_writable(&self, open: &OpenSession) -> Result<()> {
        if self.env.options.restricted == Some(true) {
            return Err(
                ErrorKind::Restricted.because("No file is changed in an untrusted workspace. Trust it to go on.")
            );
        }
        self.check_folder(open)
    }

    fn check_restorable(&self, open: &OpenSession, goal: &Goal) -> Result<()> {
        self.check_writable(open)?;
        match goal {
            Goal::Entry(id, _) if !self.checkpoints.exists() => {
                open.file.session().find(id).and(Err(timeline::no_checkpoint()))
            }
            _ => Ok(()),
        }
    }

    /// A prompt that is admitted and has not begun holds no lock yet.
    fn check_no_other_run(&self, open: &OpenSession) -> Result<()> {
        let runs_here = |other: &Arc<OpenSession>| {
            other.runner.handle != open.runner.handle
                && other.runner.queue.is_running()
                && real(&other.cwd) == real(&open.cwd)
        };
        let Some(other) = self.all_open().into_iter().find(runs_here) else { return Ok(()) };
        let title = other.file.session().title();
        Err(ErrorKind::Busy
            .because(format!("Files cannot be restored while \"{title}\" runs in this folder. Stop it, or wait.")))
    }
}

impl OpenSession {
    /// As checkpoints spell it. `given` is absolute, or relative to the session's folder.
    fn project_path(&self, given: &str) -> Result<String> {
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
    Ok(Changes {
        files: differences.files.iter().map(FileDiff::summary).collect(),
        exact: differences.exact,
        title: base.map(|base| format!("{base} → ")).unwrap_or_default() + &title(session, &params.entry_id)?,
        note: differences.note.clone(),
    })
}

fn text(content: Content, is_binary: bool) -> String {
    match is_binary {
        true => format!("(A binary file of {}B.)\n", short_count(content.bytes.len() as u64)),
        false => String::from_utf8_lossy(&content.bytes).into_owned(),
    }
}

impl Request {
    pub async fn changes(self, params: ChangesParams) -> Result<Changes> {
        self.read(move |it| {
            let open = it.open(&params.session)?;
            let differences = it.differences(&open, &params.entry_id, params.base_id.as_ref(), None)?;
            changes(&open.file.session(), &params, &differences)
        })
        .await
    }

    /// With the same as a patch, if whole files are known.
    pub async fn patch(self, params: ChangesParams) -> Result<(Changes, Option<String>)> {
        self.read(move |it| {
            let open = it.open(&params.session)?;
            let differences = it.differences(&open, &params.entry_id, params.base_id.as_ref(), None)?;
            let patch = differences.whole_files.then(|| differences.files.iter().map(FileDiff::patch).collect());
            Ok((changes(&open.file.session(), &params, &differences)?, patch))
        })
        .await
    }

    pub async fn file_diff(self, params: FileDiffParams) -> Result<FileTexts> {
        self.read(move |it| {
            let open = it.open(&params.session)?;
            let mut files = it.differences(&open, &params.entry_id, params.base_id.as_ref(), Some(&params.path))?.files;
            let unchanged = || ErrorKind::NotFound.because(format!("{} is not among those changes.", params.path));
            let diff = files.pop().ok_or_else(unchanged)?;
            let binary = diff.is_binary();
            Ok(FileTexts {
                before: diff.before.map(|it| text(it, binary)),
                after: diff.after.map(|it| text(it, binary)),
                binary,
            })
        })
        .await
    }

    pub async fn file_at(self, params: FileAtParams) -> Result<FileAt> {
        self.read(move |it| {
            let open = it.open(&params.session)?;
            let path = open.project_path(&params.path)?;
            let content = it.with_timeline(&open, |it| it.file_at(it.session.find(&params.entry_id)?, &path))?;
            let binary = content.as_ref().is_some_and(Content::is_binary);
            Ok(FileAt { text: content.filter(|_| !binary).map(|it| text(it, false)), binary: binary.then_some(true) })
        })
        .await
    }

    pub async fn restore(self, params: RestoreParams) -> Result<Restored> {
        let open = self.workspace.open(&params.session)?;
        let paths = params.paths.map(|paths| paths.iter().map(|path| open.project_path(path)).collect()).transpose()?;
        let goal = Goal::Entry(
            params.entry_id,
            RestoreRequest { paths, conflicts: params.conflicts, with_conversation: false },
        );
        self.restore_files(&open, goal, params.dry_run == Some(true)).await
    }

    pub async fn undo_restore(self, params: UndoRestoreParams) -> Result<Restored> {
        let open = self.workspace.open(&params.session)?;
        self.restore_files(&open, Goal::Undo(params.conflicts), params.dry_run == Some(true)).await
    }

    async fn restore_files(&self, open: &Arc<OpenSession>, goal: Goal, dry_run: bool) -> Result<Restored> {
        if dry_run {
            return Ok(self.prepare_restore(open, goal).await?.dry_run());
        }
        let ticket = open.runner.queue.admit(Work::Brief, "restore files", &self.cancel)?;
        ticket.turn().await?;
        self.agree_on_folder(open, &goal).await?;
        self.apply_restore(open, goal, &ticket.cancel).await
    }

    /// Writes no file of the project.
    pub(super) async fn prepare_restore(&self, open: &Arc<OpenSession>, goal: Goal) -> Result<timeline::Prepared> {
        let (open, progress) = (open.clone(), Progress::new(self.cancel.clone()));
        let buffers = EditorBuffers::new(self.workspace.host.clone());
        self.with(move |it| {
            it.check_restorable(&open, &goal)?;
            it.with_timeline(&open, |timeline| it.prepare(timeline, &goal, &buffers, &progress))
        })
        .await
    }

    /// Fails now if the restore would, so that the conversation does not move alone.
    pub(super) async fn check_restore(&self, open: &Arc<OpenSession>, goal: &Goal) -> Result<()> {
        let prepared = self.prepare_restore(open, goal.clone()).await?;
        let shared = open.clone();
        self.with(move |it| {
            it.check_no_other_run(&shared)?;
            it.recover(&shared.cwd, &shared.runner.handle);
            it.project(&shared.cwd)?.begin_writing().map(drop)
        })
        .await?;
        prepared.check_conflicts()?;
        self.agree_on_folder(open, goal).await
    }

    async fn agree_on_folder(&self, open: &Arc<OpenSession>, goal: &Goal) -> Result<()> {
        let (shared, goal) = (open.clone(), goal.clone());
        let foreign_folder = move |it: &Workspace| {
            it.check_restorable(&shared, &goal)?;
            let Goal::Entry(id, _) = goal else { return Ok(None) };
            it.with_timeline(&shared, |timeline| timeline.foreign_folder(timeline.session.find(&id)?))
        };
        let Some(folder) = self.with(foreign_folder).await? else { return Ok(()) };
        let question = format!("That checkpoint was taken in {folder}. Restore it into {}?", real(&open.cwd).display());
        let asking = self.workspace.host.agrees(&question, "Leave the Files", "Restore");
        if self.cancel.run_until_cancelled(asking).await == Some(true) {
            return Ok(());
        }
        Err(ErrorKind::Cancelled.because(format!("Nothing was restored: that checkpoint is from {folder}.")))
    }

    /// The caller has the session's turn.
    pub(super) async fn apply_restore(
        &self,
        open: &Arc<OpenSession>,
        goal: Goal,
        cancel: &CancellationToken,
    ) -> Result<Restored> {
        let progress = Arc::new(Progress::new(cancel.clone()));
        let buffers = EditorBuffers::new(self.workspace.host.clone());
        let (shared, shared_progress) = (open.clone(), progress.clone());
        let work = self.with(move |it| {
            it.check_no_other_run(&shared)?;
            let restored = it.with_timeline(&shared, |timeline| {
                let writer = timeline.project.begin_writing()?;
                if let Some(report) = &writer.recovered {
                    shared.runner.event(None, Event::warning(report));
                }
                let prepared = it.prepare(timeline, &goal, &buffers, &shared_progress)?;
                timeline.apply(&writer, prepared, &buffers, &shared_progress)
            })?;
            it.host.files_changed(restored.files.iter().map(|file| shared.cwd.join(&file.path)).collect());
            it.host.changed(&shared.runner.handle);
            Ok(restored)
        });
        with_progress(work, "Restoring", &progress, |event| open.runner.event(None, event)).await
    }

    /// An extra checkpoint of the first root, which belongs to no entry.
    pub async fn checkpoint(self) -> Result<ExtraCheckpoint> {
        let progress = Arc::new(Progress::new(self.cancel.clone()));
        let shared_progress = progress.clone();
        let work = self.with(move |it| {
            let root = it.root(None)?;
            if !it.config(&root).takes_checkpoints() {
                return Err(ErrorKind::NoCheckpoint.because("Checkpoints are turned off (pitree.checkpoints.enabled)."));
            }
            it.recover(&root, "");
            let project = it.project(&root)?;
            let capturing = project.begin_capture()?;
            let capture = project.capture(&NoBuffers, &shared_progress)?;
            project.database.add_checkpoints(&[(None, Checkpoint::of(&project, capture.tree))], None)?;
            drop(capturing);
            timeline::prune_if_over_limit(&project)?;
            let skipped = capture.describe_skipped().map(|text| format!(" {text}")).unwrap_or_default();
            let message = format!("Took a checkpoint of {}.{skipped}", counted(capture.files, "file", "files"));
            Ok(ExtraCheckpoint { files: capture.files, message })
        });
        with_progress(work, "Taking a checkpoint", &progress, |event| self.workspace.report("", event)).await
    }

    pub async fn prune(self) -> Result<Pruned> {
        self.with(|it| timeline::prune(&timeline::any_project(&it.config(&it.root(None)?), &it.checkpoints)?)).await
    }
}
