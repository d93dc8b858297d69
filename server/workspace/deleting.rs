//! Deleting sessions, open or not.

use std::{path::Path, sync::Arc};

use super::{OpenSession, Request, Workspace, remedy};
use crate::{
    agent::{Ticket, Work},
    api::*,
    data::{DraftFiles, Marks, SessionMarks},
    error::Result,
    store::{self, SessionFile},
    timeline,
};

/// An open session, and its turn.
type Held = (Arc<OpenSession>, Ticket);

impl Workspace {
    fn delete(&self, path: &str, open: Option<&OpenSession>, permanent: bool) -> Result<()> {
        let (path, header) = self.saved_session(path, "delete")?;
        if let Some((project, file)) = self.project_with_store(&header.cwd).zip(SessionFile::open(&path).ok()) {
            // A store that fails must not keep a session from being deleted.
            let _ = timeline::release(&project, &file.session(), &path);
        }
        match open {
            Some(open) => {
                open.announcer.falling_silent(|| store::delete(&path, permanent))?;
                self.host.closed(&open.runner.handle);
                self.sessions.remove(&open.runner.handle);
            }
            None => store::delete(&path, permanent)?,
        }
        // The drafts and marks of a session in the trash stay, in case it is taken out again.
        if permanent {
            let data_folder = self.env.data_folder();
            open.map_or(Ok(()), |open| open.runner.drafts.discard())?;
            DraftFiles::new(&data_folder, &header.cwd, &header.id).remove_left()?;
            if self.all_marks().of(&header.id, &path).is_some() {
                SessionMarks::change(&data_folder, |all| *all.of_mut(&header.id, &path) = Marks::default())?;
            }
        }
        Ok(())
    }
}

impl Request {
    /// If one of the sessions runs or is not there, none is deleted.
    pub async fn delete(self, params: DeleteParams) -> Result<Deleted> {
        let permanent = params.permanent == Some(true);
        let paths = std::iter::once(params.path).chain(params.more_paths.into_iter().flatten());
        let mut paths = Vec::from_iter(paths.collect::<indexmap::IndexSet<_>>());
        // The open ones last, or a client would open one of the others in their place.
        paths.sort_by_cached_key(|path| self.workspace.open_at(Path::new(path)).is_some());
        let held = paths.iter().map(|path| self.hold(path)).collect::<Result<Vec<_>>>()?;
        let all = paths.clone();
        self.with(move |it| all.iter().try_for_each(|path| it.saved_session(path, "delete").map(drop))).await?;
        for (at, held) in held.into_iter().enumerate() {
            let deleted = self.delete_one(paths[at].clone(), held, permanent).await;
            deleted.map_err(|error| remedy::for_delete(error, &paths[at..]))?;
        }
        Ok(Deleted { trashed: !permanent })
    }

    fn hold(&self, path: &str) -> Result<Option<Held>> {
        let Some(open) = self.workspace.open_at(Path::new(path)) else { return Ok(None) };
        let ticket = open.runner.queue.admit(Work::Brief, "delete it", &self.cancel)?;
        Ok(Some((open, ticket)))
    }

    async fn delete_one(&self, path: String, held: Option<Held>, permanent: bool) -> Result<()> {
        let Some((open, ticket)) = held else { return self.with(move |it| it.delete(&path, None, permanent)).await };
        ticket.turn().await?;
        let shared = open.clone();
        self.with(move |it| it.delete(&path, Some(&shared), permanent)).await?;
        // Closed before the turn is given up, so that no prompt that waits gets it.
        let closed = open.shut_down();
        drop(ticket);
        closed.await;
        Ok(())
    }
}
