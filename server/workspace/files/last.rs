//! One undo and one redo, for whatever was last done to the files.

use std::sync::Arc;

use crate::{
    api::*,
    checkpoint::Progress,
    error::{ErrorKind, Result},
    text::one_line,
    timeline::{Goal, RestoreRequest, Timeline, WayBack},
    workspace::{OpenSession, Request},
};

impl Request {
    pub async fn undo_last(self, params: UndoParams) -> Result<Reviewed> {
        let (open, buffers) = self.session_and_buffers(&params.session)?;
        let (shared, progress) = (open.clone(), Progress::new(self.cancel.clone()));
        let way_back = self.on_blocking_thread(move |it| {
            it.check_writable(&shared)?;
            let way_back = |timeline: &Timeline| {
                let _in_store = timeline.project.database.enter()?;
                timeline.to_undo(&buffers, &progress)
            };
            Ok(it.with_reviews(&shared, way_back)?.flatten())
        });
        match way_back.await?.ok_or_else(|| ErrorKind::NothingToDo.because("Nothing to undo."))? {
            WayBack::Restore(request) => self.go_back(open, request, params).await,
            WayBack::PutBack => {
                let buffers = self.editor_buffers();
                self.on_blocking_thread(move |it| it.rewrite(&open, |it| it.put_back(&buffers))?.report("Put back"))
                    .await
            }
        }
    }

    pub async fn redo(self, params: UndoParams) -> Result<Reviewed> {
        let (open, buffers) = self.session_and_buffers(&params.session)?;
        let shared = open.clone();
        let way_back = self.on_blocking_thread(move |it| it.with_reviews(&shared, |it| it.to_redo())).await?;
        if let Some(WayBack::Restore(request)) = way_back.flatten() {
            return self.go_back(open, request, params).await;
        }
        let redone = self.on_blocking_thread(move |it| it.rewrite(&open, |it| it.redo(&buffers))).await?;
        if redone.is_empty() { Err(ErrorKind::NothingToDo.because("Nothing to redo.")) } else { redone.report("Redid") }
    }

    async fn go_back(self, open: Arc<OpenSession>, request: RestoreRequest, params: UndoParams) -> Result<Reviewed> {
        let turn = if let Goal::Revert(step) = &request.goal { Some(step.clone()) } else { None };
        let request = RestoreRequest { conflicts: params.conflicts, ..request };
        let Restored { files, mut message, conflicts, .. } =
            self.clone().change_files(&params.session, request, None, None).await?;
        if files.iter().any(|file| conflicts.contains(&file.path)) {
            message += " The next undo brings back the edits that this has overwritten.";
        }
        let title = move |_: &_| {
            let session = open.file.session();
            let prompt = turn.and_then(|step| session.prompt_of(session.lookup(&step)?));
            Ok(prompt.map(|prompt| one_line(session.preview(prompt).chars(), 40)))
        };
        if let Some(title) = self.on_blocking_thread(title).await? {
            message = format!("\"{title}\": {message}");
        }
        Ok(Reviewed { files: files.into_iter().map(|file| file.path).collect(), message })
    }
}
