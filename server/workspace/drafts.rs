//! The requests about drafts. Each takes effect before its first `await`, and so in the order sent.

use std::{path::PathBuf, sync::Arc};

use super::{OpenSession, Request};
use crate::{
    api::*,
    data::{DraftPlace, StoredDraft},
    error::{ErrorKind, Result},
    text::one_line,
};

impl OpenSession {
    /// Takes over what earlier editors left, and says where the user would not think to look.
    fn load_drafts(&self) {
        let drafts = &self.runner.drafts;
        let known = drafts.unfinished();
        match drafts.load() {
            Ok(unreadable) => unreadable.into_iter().for_each(|error| self.warn_of(Err(error))),
            Err(error) => self.warn_of(Err(error)),
        }
        let session = self.file.session();
        for (place, entry) in drafts.unfinished().into_iter().filter(|draft| !known.contains(draft)) {
            let Some(ix) = session.lookup(&entry) else { continue };
            let (what, action) =
                if place == DraftPlace::Label { ("label", "Label") } else { ("replacement", "Replace") };
            let row = one_line(session.preview(ix).chars(), 40);
            let message =
                format!("The {what} that you were typing for \"{row}\" was kept. {action} that entry to go on.");
            self.runner.warn_once(&format!("{what} {entry}"), &message);
        }
    }

    /// For a copy that the user goes on in.
    pub(super) fn pass_drafts_to(&self, copy: &Self) {
        if self.runner.drafts.is_shown() {
            copy.runner.drafts.show();
            copy.unstored_attachments.lock().extend(self.unstored_attachments.lock().clone());
            copy.warn_of(self.runner.drafts.move_to(&copy.runner.drafts));
        }
    }
}

impl Request {
    fn open_with_drafts(&self, handle: &str) -> Result<Arc<OpenSession>> {
        let open = self.workspace.open(handle)?;
        open.runner.drafts.show();
        Ok(open)
    }

    /// Answers with the drafts once `work` is done and they are on disk.
    async fn written(
        &self,
        open: Arc<OpenSession>,
        work: impl FnOnce(&OpenSession) -> Result<()> + Send + 'static,
    ) -> Result<Drafts> {
        self.with(move |_| {
            work(&open)?;
            open.runner.drafts.write()?;
            Ok(open.runner.drafts.shown())
        })
        .await
    }

    pub async fn drafts(self, params: SessionParams) -> Result<Drafts> {
        let open = self.open_with_drafts(&params.session)?;
        self.with(move |_| {
            open.load_drafts();
            Ok(open.runner.drafts.shown())
        })
        .await
    }

    pub async fn save_draft(self, params: SaveDraftParams) -> Result<Drafts> {
        let open = self.open_with_drafts(&params.session)?;
        let place = params.place.unwrap_or_default();
        let (id, entry_id) = match (place.belongs_to_entry(), params.id, params.entry_id) {
            (true, _, Some(entry)) => (None, Some(entry)),
            (false, Some(id), _) => (Some(id), None),
            (true, _, None) => return Err(ErrorKind::InvalidParams.because("This draft needs an entryId.")),
            (false, None, _) => return Err(ErrorKind::InvalidParams.because("This draft needs an id.")),
        };
        if id.is_some() && !params.text.trim().is_empty() {
            self.start_pi_early(&open);
            self.workspace.file_index(&open);
        }
        open.runner.drafts.save(StoredDraft { entry_id, ..StoredDraft::new(id, params.text, place) });
        self.written(open, |_| Ok(())).await
    }

    pub async fn swap_draft(self, params: SessionParams) -> Result<Drafts> {
        let open = self.open_with_drafts(&params.session)?;
        open.runner.drafts.swap();
        self.written(open, |_| Ok(())).await
    }

    pub async fn import_drafts(self, params: ImportDraftsParams) -> Result<Drafts> {
        let open = self.open_with_drafts(&params.session)?;
        let file = PathBuf::from(params.file);
        self.written(open, move |open| open.runner.drafts.import(&file)).await
    }
}
