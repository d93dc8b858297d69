//! Restores, reverts and applies: the checks and questions before them, and telling the client afterwards.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::{
    agent::{Cause, EditorBuffers, ExecutedPlaces, Ticket, Work, with_progress},
    api::*,
    checkpoint::{Exclusion, Progress, review::Side},
    error::{Error, ErrorKind, Result},
    store::folder::real,
    text::{one_line, some_of},
    timeline::{self, ComparedHunk, Goal, Prepared, RestoreRequest, Timeline},
    workspace::{OpenSession, Request, Task, Workspace},
};

impl Workspace {
    pub(crate) fn check_writable(&self, open: &OpenSession) -> Result<()> {
        if self.env.options.restricted == Some(true) {
            return Err(
                ErrorKind::Restricted.because("No file is changed in an untrusted workspace. Trust it to go on.")
            );
        }
        self.check_folder(open)?;
        self.recover(&open.cwd, &open.runner.handle);
        Ok(())
    }

    fn check_restorable(&self, open: &OpenSession, request: &RestoreRequest) -> Result<()> {
        self.check_writable(open)?;
        let Some(id) = request.entry().filter(|_| !self.checkpoints.exists()) else { return Ok(()) };
        let reason = timeline::never_recorded(self.config(&open.cwd).takes_checkpoints());
        open.file.session().find(id).and(Err(timeline::no_checkpoint(reason)))
    }

    /// A prompt that is admitted and has not begun holds no lock yet.
    fn check_no_other_run(&self, open: &OpenSession) -> Result<()> {
        let runs_here = |other: &Arc<OpenSession>| {
            other.runner.handle != open.runner.handle
                && other.runner.owner.is_running()
                && real(&other.cwd) == real(&open.cwd)
        };
        let Some(other) = self.all_open().into_iter().find(runs_here) else { return Ok(()) };
        let title = other.file.session().title();
        Err(ErrorKind::Busy
            .because(format!("Files cannot be restored while \"{title}\" runs in this folder. Stop it, or wait.")))
    }
}

impl Request {
    pub fn restore(self, params: RestoreParams) -> Task<Restored> {
        let RestoreParams { session, entry_id, paths, dry_run, ask, conflicts, exact } = params;
        let goal = if exact == Some(true) { Goal::Exactly(entry_id) } else { Goal::Entry(entry_id) };
        self.change_files(&session, RestoreRequest { paths, conflicts, ..RestoreRequest::new(goal) }, dry_run, ask)
    }

    pub fn revert(
        self,
        TurnParams { session, entry_id, paths, dry_run, ask, conflicts }: TurnParams,
    ) -> Task<Restored> {
        let request = RestoreRequest { paths, conflicts, ..RestoreRequest::new(Goal::Revert(entry_id)) };
        self.change_files(&session, request, dry_run, ask)
    }

    pub fn apply(self, TurnParams { session, entry_id, paths, dry_run, ask, conflicts }: TurnParams) -> Task<Restored> {
        let request = RestoreRequest { paths, conflicts, ..RestoreRequest::new(Goal::Apply(entry_id)) };
        self.change_files(&session, request, dry_run, ask)
    }

    pub fn take_hunk(self, params: TakeHunkParams) -> Task<Restored> {
        let TakeHunkParams { session, base_id: base, entry_id: entry, path, index, from_base } = params;
        let wanted = if from_base { Side::Before } else { Side::After };
        let path = self.workspace.open(&session).and_then(|open| open.project_path(&path));
        let request =
            path.map(|path| RestoreRequest::new(Goal::Hunk(ComparedHunk { path, base, entry, index, wanted })));
        Task::after(request.map(|request| self.change_files(&session, request, None, None)))
    }

    pub fn undo_restore(self, UndoRestoreParams { session, dry_run, conflicts }: UndoRestoreParams) -> Task<Restored> {
        self.change_files(&session, RestoreRequest { conflicts, ..RestoreRequest::new(Goal::Undo) }, dry_run, None)
    }

    /// A dry run is refused like the real one, so that nobody is asked about what cannot be done.
    pub(crate) fn change_files(
        self,
        session: &str,
        request: RestoreRequest,
        dry_run: Option<bool>,
        ask: Option<bool>,
    ) -> Task<Restored> {
        if ask == Some(true) && dry_run != Some(true) {
            return Task::after(self.workspace.open(session).map(|open| self.write_after_asking(open, request)));
        }
        let place = self.line_up(session, Work::Brief, "restore files");
        Task::after(place.map(|(open, ticket)| self.restore_in_turn(open, ticket, request, dry_run == Some(true))))
    }

    async fn restore_in_turn(
        mut self,
        open: Arc<OpenSession>,
        ticket: Ticket,
        mut request: RestoreRequest,
        is_dry_run: bool,
    ) -> Result<Restored> {
        request.paths.iter_mut().flatten().try_for_each(|path| open.project_path(path).map(|inside| *path = inside))?;
        ticket.turn().await?;
        self.cancel = ticket.cancel.clone();
        if is_dry_run {
            self.check_can_write_now(&open).await?;
            let report = |timeline: &Timeline, mut prepared, buffers: &EditorBuffers, progress: &Progress| {
                timeline.find_differing(&mut prepared, buffers, progress)?;
                timeline.dry_run(&prepared)
            };
            return self.with_prepared(&open, request, report).await;
        }
        let agreed = self.agree_on(&open, request).await?;
        self.apply_restore(&open, agreed, &ticket.cancel).await
    }

    /// Fails while any session runs in its folder, in this process or another.
    pub(crate) async fn check_can_write_now(&self, open: &Arc<OpenSession>) -> Result<()> {
        let open = open.clone();
        self.on_blocking_thread(move |it| {
            it.check_no_other_run(&open)?;
            it.project_with_store(&open.cwd).map_or(Ok(()), |project| project.begin_writing(Exclusion::Runs).map(drop))
        })
        .await
    }

    /// What it would write. It does not look at the other files.
    pub(crate) async fn preview(&self, open: &Arc<OpenSession>, request: RestoreRequest) -> Result<Restored> {
        self.with_prepared(open, request, |timeline, prepared, _, _| timeline.dry_run(&prepared)).await
    }

    /// Writes no file of the project.
    async fn with_prepared<T: Send + 'static>(
        &self,
        open: &Arc<OpenSession>,
        request: RestoreRequest,
        then: impl FnOnce(&Timeline, Prepared, &EditorBuffers, &Progress) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (owner, shown_progress) = (open.runner.owner.clone(), Arc::new(Progress::new(self.cancel.clone())));
        let (open, progress, buffers) = (open.clone(), shown_progress.clone(), self.editor_buffers());
        let work = self.on_blocking_thread(move |it| {
            it.check_restorable(&open, &request)?;
            it.with_timeline(&open, |timeline| {
                let _in_store = timeline.project.database.enter()?;
                then(timeline, timeline.prepare(&request, &buffers, &progress)?, &buffers, &progress)
            })
        });
        with_progress(work, "Comparing files", &shown_progress, |event| owner.event(None, event)).await
    }

    /// Fails now if the restore would, so that the conversation does not move alone, and asks what must be asked.
    pub(crate) async fn agree_on(
        &self,
        open: &Arc<OpenSession>,
        mut request: RestoreRequest,
    ) -> Result<RestoreRequest> {
        let mut prepared = self.with_prepared(open, request.clone(), |_, prepared, _, _| Ok(prepared)).await?;
        self.check_can_write_now(open).await?;
        if let Some(branches) = &prepared.other_branch {
            let question = format!("{branches} Change the files here by the turns' own changes?");
            if !self.agrees(&question, "Leave the Files", "Change Them").await? {
                return Err(ErrorKind::Cancelled.because(format!("Nothing was restored. {branches}")));
            }
        }
        if prepared.check_conflicts().is_err() && self.workspace.watchers.can_pick() {
            let plan = self.preview(open, request.clone()).await?;
            request.conflicts = Some(self.ask_about_conflicts(prepared.edits_in_the_way(), plan).await?);
            prepared = self.with_prepared(open, request.clone(), |_, prepared, _, _| Ok(prepared)).await?;
        }
        prepared.check_conflicts()?;
        if let Some(folder) = &prepared.foreign_folder {
            let question =
                format!("That checkpoint was taken in {folder}. Restore it into {}?", real(&open.cwd).display());
            if !self.agrees(&question, "Leave the Files", "Restore").await? {
                return Err(
                    ErrorKind::Cancelled.because(format!("Nothing was restored: that checkpoint is from {folder}."))
                );
            }
        }
        self.agree_on_programs(open, prepared.files_of_attempts()).await?;
        Ok(RestoreRequest { leaves_shared: !self.agrees_to_shared(&prepared.shared).await?, ..request })
    }

    /// An attempt was not asked before it changed, in its copy, what other programs run.
    async fn agree_on_programs(&self, open: &Arc<OpenSession>, mut paths: Vec<String>) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let (config, root) = (self.config(open), real(&open.cwd));
        let executed = move |_: &_| {
            let places = ExecutedPlaces::of(&config);
            paths.retain(|path| places.hold(&root.join(path)));
            Ok(one_line(paths.join(", ").chars(), 1000))
        };
        let names = self.on_blocking_thread(executed).await?;
        let question = format!("The attempt has changed files that other programs may run: {names}. Take them?");
        if names.is_empty() || self.agrees(&question, "Leave the Files", "Take Them").await? {
            return Ok(());
        }
        Err(ErrorKind::Cancelled.because(format!("Nothing was taken: other programs may run {names}.")))
    }

    /// False also if there is nothing to ask, so that what becomes shared meanwhile is not taken unasked.
    pub(crate) async fn agrees_to_shared(&self, paths: &[String]) -> Result<bool> {
        if paths.is_empty() {
            return Ok(false);
        }
        let names = some_of(&Vec::from_iter(paths.iter().map(String::as_str)));
        let question =
            format!("Someone else may have made these changes while the turn ran: {names}. Take them back too?");
        self.agrees(&question, "Leave Them", "Take Them Back").await
    }

    pub(super) async fn agrees(&self, question: &str, refusal: &str, action: &str) -> Result<bool> {
        let asking = self.workspace.watchers.agrees(question, refusal, action);
        self.cancel.run_until_cancelled(asking).await.ok_or_else(Error::cancelled)
    }

    /// The caller has the session's turn.
    pub(crate) async fn apply_restore(
        &self,
        open: &Arc<OpenSession>,
        request: RestoreRequest,
        cancel: &CancellationToken,
    ) -> Result<Restored> {
        let progress = Arc::new(Progress::new(cancel.clone()));
        let buffers = self.editor_buffers();
        let (shared, shared_progress) = (open.clone(), progress.clone());
        let work = self.on_blocking_thread(move |it| {
            it.check_no_other_run(&shared)?;
            it.check_writable(&shared)?;
            let restored =
                it.with_timeline(&shared, |timeline| timeline.restore(&request, &buffers, &shared_progress))?;
            it.watchers.files_changed(restored.files.iter().map(|file| shared.cwd.join(&file.path)).collect());
            shared.runner.owner.announce(Cause::FilesChanged);
            Ok(restored)
        });
        with_progress(work, "Restoring", &progress, |event| open.runner.owner.event(None, event)).await
    }
}
