//! The requests about drafts.

use std::{path::Path, sync::Arc};

use crate::{
    agent::Cause,
    api::*,
    data::{DraftPlace, StoredDraft},
    error::{ErrorKind, Result, blocking},
    text::one_line,
    workspace::{OpenSession, Request, Task},
};

impl OpenSession {
    /// Takes over what earlier editors left, and says where the user would not think to look.
    pub(crate) fn load_drafts(&self, editor_file: Option<&Path>) {
        let drafts = &self.runner.drafts;
        let known = drafts.unfinished();
        drafts.show();
        // First, so that the box gets its text, which is newer than any that a server has taken.
        self.warn_of(editor_file.map_or(Ok(()), |file| drafts.import(file)));
        match drafts.load() {
            Ok(unreadable) => unreadable.into_iter().for_each(|error| self.warn_of(Err(error))),
            Err(error) => self.warn_of(Err(error)),
        }
        let session = self.file.session();
        for (place, entry) in drafts.unfinished().into_iter().filter(|draft| !known.contains(draft)) {
            let Ok(ix) = session.find(&entry) else { continue };
            let (what, action) =
                if place == DraftPlace::Label { ("label", "Label") } else { ("replacement", "Replace") };
            let row = one_line(session.preview(ix).chars(), 40);
            let message =
                format!("The {what} that you were typing for \"{row}\" was kept. {action} that entry to go on.");
            self.runner.owner.warn_once(&format!("{what} {entry}"), &message);
        }
    }

    /// For a copy that the user goes on in.
    pub(crate) fn pass_drafts_to(&self, copy: &Self) {
        copy.unstored_attachments.lock().extend(self.unstored_attachments.lock().clone());
        copy.warn_of(self.runner.drafts.move_to(&copy.runner.drafts));
        copy.warn_of(self.pass_comments_to(copy));
    }

    /// Ends once all changes so far are on disk.
    pub(crate) async fn write_drafts(&self) -> Result<()> {
        let drafts = self.runner.drafts.clone();
        blocking(move || drafts.write()).await
    }
}

impl Request {
    pub async fn drafts(self, params: SessionParams) -> Result<Drafts> {
        self.on_blocking_thread(move |it| {
            let open = it.open(&params.session)?;
            open.load_drafts(None);
            Ok(open.runner.drafts.shown())
        })
        .await
    }

    pub fn save_draft(self, params: SaveDraftParams) -> Task<Drafts> {
        let place = params.place.unwrap_or_default();
        self.change_drafts(&params.session, |open| {
            let (id, entry_id) = match (place.belongs_to_entry(), params.id, params.entry_id) {
                (true, _, Some(entry)) => (None, Some(entry)),
                (false, Some(id), _) => (Some(id), None),
                (true, _, None) => return Err(ErrorKind::InvalidParams.because("This draft needs an entryId.")),
                (false, None, _) => return Err(ErrorKind::InvalidParams.because("This draft needs an id.")),
            };
            if id.is_some() && !params.text.trim().is_empty() {
                self.start_pi_early(open);
                self.workspace.file_index(open);
            }
            open.runner.drafts.save(StoredDraft { entry_id, ..StoredDraft::new(id, params.text, place) });
            Ok(())
        })
    }

    pub fn swap_draft(self, params: SessionParams) -> Task<Drafts> {
        self.change_drafts(&params.session, |open| {
            open.runner.drafts.swap();
            Ok(())
        })
    }

    /// Answers with the drafts once they are on disk.
    fn change_drafts(&self, handle: &str, change: impl FnOnce(&Arc<OpenSession>) -> Result<()>) -> Task<Drafts> {
        let changed = self.workspace.open(handle).and_then(|open| {
            let was_empty = open.runner.drafts.is_empty();
            open.runner.drafts.show();
            change(&open)?;
            if was_empty != open.runner.drafts.is_empty() {
                open.runner.owner.announce(Cause::Changed);
            }
            Ok(open)
        });
        Task::spawn(async {
            let open = changed?;
            open.write_drafts().await?;
            Ok(open.runner.drafts.shown())
        })
    }
}
