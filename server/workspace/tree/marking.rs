//! Labels, a session's name, and hidden branches.

use std::collections::BTreeSet;

use crate::{
    api::*,
    data::DraftPlace,
    error::{ErrorKind, Result},
    session::new_entry::NewEntry,
    workspace::Request,
};

impl Request {
    pub async fn label(self, params: LabelParams) -> Result<Info> {
        self.info_after(move |it| {
            let open = it.open(&params.session)?;
            let session = open.file.session();
            let entry = session[session.find(&params.entry_id)?].id.clone();
            drop(session);
            open.append_at_position(vec![NewEntry::label(&entry, params.label.as_deref())])?;
            open.runner.drafts.forget(DraftPlace::Label, &params.entry_id);
            Ok(open)
        })
        .await
    }

    pub async fn name(self, params: NameParams) -> Result<Info> {
        self.info_after(move |it| {
            let open = it.open(&params.session)?;
            open.append_at_position(vec![NewEntry::name(&params.name)])?;
            Ok(open)
        })
        .await
    }

    pub async fn hide(self, params: HideParams) -> Result<Info> {
        self.info_after(move |it| {
            let open = it.open(&params.session)?;
            let (session, undo) = (open.file.session(), params.undo == Some(true));
            let Some(entry) = params.entry_id.map(|id| session.find(&id)).transpose()? else {
                if !undo {
                    return Err(ErrorKind::InvalidParams.because("Name an entry of the branch to hide."));
                }
                it.change_marks(&open, |marks| marks.hidden_ends.clear())?;
                return Ok(open);
            };
            if !undo && session.ancestry(session.position).any(|ix| ix == entry) {
                let why = "That is on the active branch, which cannot be hidden. Go to another branch first.";
                return Err(ErrorKind::InvalidParams.because(why));
            }
            let ends: BTreeSet<_> =
                session.ends_below(entry).into_iter().map(|end| session[end].id.to_string()).collect();
            if ends.is_empty() {
                return Err(ErrorKind::NothingToDo.because("Nothing is said from that entry on, so it is no branch."));
            }
            it.change_marks(&open, |marks| match undo {
                true => marks.hidden_ends.retain(|end| !ends.contains(end)),
                false => marks.hidden_ends.extend(ends),
            })?;
            Ok(open)
        })
        .await
    }
}
