//! Deleting sessions, open or not.

use std::{path::Path, sync::Arc};

use indexmap::IndexMap;

use crate::{
    agent::{Ticket, Work, stop_jobs_at},
    api::*,
    data::{Address, BadEnds, DraftFiles, Marks, SessionComments, SessionKey, SessionMarks},
    error::Result,
    store::{self, SessionFile, folder::real},
    timeline,
    workspace::{OpenSession, Request, Task, Workspace, remedy},
};

/// An open session, and its place in the queue.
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
                open.tell_closed();
            }
            None => store::delete(&path, permanent)?,
        }
        // The drafts, comments and marks of a session in the trash stay, in case it is taken out again.
        if permanent {
            let data_folder = self.env.data_folder();
            open.map_or(Ok(()), |open| open.runner.drafts.discard())?;
            BadEnds::new(&data_folder).forget(&SessionKey::of(&real(&path)));
            DraftFiles::new(&data_folder, &header.cwd, &header.id).remove_left()?;
            SessionComments::forget(&data_folder, &header)?;
            if self.all_marks().of(&header.id, &path).is_some() {
                SessionMarks::change(&data_folder, |all| *all.of_mut(&header.id, &path) = Marks::default())?;
            }
        }
        Ok(())
    }
}

impl Request {
    /// If one of the sessions runs or is not there, none is deleted.
    pub fn delete(self, params: DeleteParams) -> Task<Deleted> {
        // One file may be named in two ways.
        let by_file = IndexMap::<_, _>::from_iter(params.paths.into_iter().map(|path| (real(Path::new(&path)), path)));
        let (paths, permanent) = (Vec::from_iter(by_file.into_values()), params.permanent == Some(true));
        let hold = |path: &String| {
            let open = self.workspace.open_at(Path::new(path))?;
            self.line_up(&open.runner.handle, Work::Brief, "delete it").ok()
        };
        let held = Vec::from_iter(paths.iter().map(hold));
        Task::spawn(async move {
            let mut roots = self.workspace.roots.read().clone();
            roots.retain(|root| self.workspace.shown_in(root).is_some());
            let deleted = self.delete_all(paths, held, permanent).await;
            for root in roots {
                // A client that is left without a session asks for one, and learns the cause then.
                let _ = self.show_some_session(root, Default::default(), None).await;
            }
            deleted.map(|()| Deleted { trashed: !permanent })
        })
    }

    async fn delete_all(&self, paths: Vec<String>, held: Vec<Option<Held>>, permanent: bool) -> Result<()> {
        for (_, ticket) in held.iter().flatten() {
            ticket.turn().await?;
        }
        let address = |path: &String| Address::new(&self.workspace.env.data_folder(), &real(Path::new(path)));
        let addresses = Vec::from_iter(paths.iter().map(address));
        // No other pitree begins a run meanwhile.
        let claims: Option<Vec<_>> = addresses.iter().map(Address::claim).collect();
        let _claims = claims.ok_or_else(|| Work::refusal("delete it"))?;
        let at_work = self.workspace.at_work().await;
        if paths
            .iter()
            .filter_map(|path| at_work.get(&SessionKey::of(&real(Path::new(path)))))
            .any(|it| it.has_attempts)
        {
            return Err(Work::refusal("delete it"));
        }
        let all = paths.clone();
        self.on_blocking_thread(move |it| all.iter().try_for_each(|path| it.saved_session(path, "delete").map(drop)))
            .await?;
        for (at, held) in held.into_iter().enumerate() {
            let deleted = self.delete_one(paths[at].clone(), held, permanent).await;
            deleted.map_err(|error| remedy::for_delete(error, &paths[at..]))?;
            stop_jobs_at(&addresses[at]).await;
        }
        Ok(())
    }

    async fn delete_one(&self, path: String, held: Option<Held>, permanent: bool) -> Result<()> {
        let Some((open, ticket)) = held else {
            return self.on_blocking_thread(move |it| it.delete(&path, None, permanent)).await;
        };
        let shared = open.clone();
        let deleted = self.on_blocking_thread(move |it| it.delete(&path, Some(&shared), permanent)).await;
        if open.was_told_closed() {
            // Closed before the turn is given up, so that no prompt that waits gets it.
            let closed = self.workspace.close(&open);
            drop(ticket);
            closed.await;
        }
        deleted
    }
}
