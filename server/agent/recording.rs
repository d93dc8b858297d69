//! A run's checkpoints, taken off the async threads. If they fail, the user is told once and the run goes on.

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use tokio::{runtime::Handle, sync::Mutex};

use super::{BufferOwner, Cause, Event, UserChannel, approval::Permit, buffers::Changed, owner::Told};
use crate::{
    checkpoint::{Buffers, Change, Progress, Project},
    config::Config,
    error::{ErrorKind, Result, blocking},
    session::EntryId,
    timeline::{self, Call, Recorder},
};

const PROGRESS_EVERY: Duration = Duration::from_millis(300);

#[derive(Clone)]
pub struct Recording {
    /// `None` while no checkpoints are taken. Its lock keeps the work in order.
    recorder: Arc<Mutex<Option<Recorder>>>,
    progress: Arc<Progress>,
    /// A step has changed files, and its entry has no checkpoint yet.
    has_unattached_changes: Arc<AtomicBool>,
    user: UserChannel,
}

impl Recording {
    pub fn new(user: &UserChannel) -> Self {
        Self {
            recorder: Arc::default(),
            has_unattached_changes: Arc::default(),
            progress: Arc::new(Progress::new(user.cancel.clone())),
            user: user.clone(),
        }
    }

    /// Starts the prompt's capture, which goes on while the model is asked. Returns what the model must be told of
    /// the files.
    pub async fn begin(&self, config: &Arc<Config>, leaf: Option<EntryId>) -> Option<String> {
        let file = self.user.runner.file.clone();
        self.begin_with(config, move |project, buffers| Recorder::begin(project, buffers, Some(&file.session()), leaf))
            .await
    }

    /// `carried` is how the copy differs from the files at `leaf` because of other turns.
    pub(super) async fn begin_on_copy(
        &self,
        config: &Arc<Config>,
        leaf: Option<EntryId>,
        carried: Vec<Change>,
    ) -> Option<String> {
        self.begin_with(config, |project, buffers| Ok(Recorder::begin(project, buffers, None, leaf)?.carrying(carried)))
            .await
    }

    async fn begin_with(
        &self,
        config: &Arc<Config>,
        begin: impl FnOnce(Project, Arc<dyn Buffers>) -> Result<Recorder> + Send + 'static,
    ) -> Option<String> {
        if !config.takes_checkpoints() {
            return None;
        }
        let mut slot = self.recorder.clone().lock_owned().await;
        let (config, store) = (config.clone(), self.user.runner.checkpoints.clone());
        let buffers = Arc::new(EditorBuffers::new(self.user.buffers.clone()));
        let begin = move || begin(timeline::any_project(&config, &store)?, buffers);
        *slot = self.or_warn(blocking(begin).await);
        let note = slot.as_ref()?.note();
        let recording = self.clone();
        tokio::task::spawn_blocking(move || recording.work_on(&mut slot, Recorder::capture_prompt));
        note
    }

    pub(super) async fn before_call(&self, permit: &Permit, id: &str, step_has_begun: bool) {
        let file = if let Permit::File(file) = permit { Some(file.clone()) } else { None };
        let call = Call { id: id.to_owned(), file, step_has_begun };
        self.work(|recorder, progress| recorder.before_call(call, progress)).await;
    }

    pub(super) async fn after_waiting(&self) {
        self.work(|recorder, _| recorder.after_waiting()).await;
    }

    pub(super) async fn note_buffer_edit(&self, file: &Path, changed: &Changed) {
        let (file, Changed { before, after, on_disk, .. }) = (file.to_owned(), changed.clone());
        self.work(move |recorder, _| recorder.note_buffer_edit(&file, &before.unwrap_or_default(), &after, on_disk))
            .await;
    }

    pub(super) async fn end_step(&self) {
        let (runner, has_changes) = (self.user.runner.clone(), self.has_unattached_changes.clone());
        let end = move |recorder: &mut Recorder, _: &_| {
            let files = recorder.end_step()?;
            has_changes.fetch_or(!files.is_empty(), Ordering::Relaxed);
            runner.owner.tell_followers(Told::Files(files.iter().map(|file| file.to_string_lossy().into()).collect()));
            runner.watchers.files_changed(files);
            Ok(())
        };
        self.work(end).await;
    }

    /// The entries up to `leaf` are in the session.
    pub(super) async fn attach(&self, leaf: Option<EntryId>) {
        let file = self.user.runner.file.clone();
        self.work(move |recorder, _| recorder.attach(&file.session(), file.path.as_deref(), leaf.as_ref())).await;
        if self.has_unattached_changes.swap(false, Ordering::Relaxed) {
            self.user.runner.owner.announce(Cause::FilesChanged);
        }
    }

    /// Returns whether every checkpoint was stored.
    pub async fn finish(&self, leaf: Option<EntryId>) -> bool {
        self.end_step().await;
        self.attach(leaf).await;
        let Some(recorder) = self.recorder.lock().await.take() else { return false };
        let has_failed = recorder.has_failed();
        let warnings = self.or_warn(blocking(|| recorder.finish()).await);
        warnings.map(|warnings| self.warn(warnings)).is_some() && !has_failed
    }

    async fn work(&self, work: impl FnOnce(&mut Recorder, &Progress) -> Result<()> + Send + 'static) {
        let recording = self.clone();
        let done = async {
            let mut slot = self.recorder.clone().lock_owned().await;
            if slot.is_some() {
                let _ = tokio::task::spawn_blocking(move || recording.work_on(&mut slot, work)).await;
            }
        };
        with_progress(done, "Taking a checkpoint", &self.progress, |event| self.user.event(event)).await;
    }

    /// After a failure the run takes no more checkpoints, since a step that was missed would make later ones lie.
    fn work_on(&self, slot: &mut Option<Recorder>, work: impl FnOnce(&mut Recorder, &Progress) -> Result<()>) {
        let Some(mut recorder) = slot.take() else { return };
        let result = work(&mut recorder, &self.progress);
        self.warn(std::mem::take(&mut recorder.warnings));
        // A capture that was stopped comes before a tool that will not run.
        if result.as_ref().is_err_and(|error| error.kind == ErrorKind::Cancelled) || self.or_warn(result).is_some() {
            *slot = Some(recorder);
        }
    }

    fn warn(&self, warnings: Vec<String>) {
        warnings.iter().for_each(|warning| self.user.warn_once(warning, warning));
    }

    fn or_warn<T>(&self, result: Result<T>) -> Option<T> {
        let warn = |error: &crate::error::Error| {
            tracing::warn!(kind = ?error.kind, "no checkpoint was taken");
            self.user.warn_once(&error.message, &format!("This turn has no checkpoint. {error}"));
        };
        result.inspect_err(warn).ok()
    }
}

/// Reports how far `work` has got, if it is not quick.
pub async fn with_progress<T>(
    work: impl Future<Output = T>,
    title: &str,
    progress: &Progress,
    report: impl Fn(Event),
) -> T {
    tokio::pin!(work);
    let mut has_reported = false;
    loop {
        if let Ok(result) = tokio::time::timeout(PROGRESS_EVERY, &mut work).await {
            if has_reported {
                report(Event::Progress { message: "Working".into() });
            }
            return result;
        }
        has_reported = true;
        report(Event::Progress { message: format!("{title}: {}", progress.describe()) });
    }
}

/// The editor's buffers, for work on a blocking thread.
pub struct EditorBuffers {
    owner: Arc<dyn BufferOwner>,
    runtime: Handle,
}

impl EditorBuffers {
    pub fn new(owner: Arc<dyn BufferOwner>) -> Self {
        Self { owner, runtime: Handle::current() }
    }
}

impl Buffers for EditorBuffers {
    fn unsaved(&self) -> Vec<PathBuf> {
        self.owner.unsaved()
    }

    fn text(&self, path: &Path) -> Option<(String, bool)> {
        self.owner.buffer(path).map(|buffer| (buffer.text, buffer.clean))
    }

    fn replace(&self, path: &Path, seen: &str, text: &str) -> bool {
        let buffer = self.owner.buffer(path).filter(|buffer| buffer.text == seen);
        buffer.is_some_and(|buffer| self.runtime.block_on(self.owner.edit(path, &buffer, text)))
    }

    fn save(&self, path: &Path) -> bool {
        self.runtime.block_on(self.owner.save(path, super::Save::Plain))
    }
}
