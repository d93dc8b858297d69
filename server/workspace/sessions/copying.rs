//! New sessions that start as copies: forks, clones and repairs.

use std::{path::Path, sync::Arc};

use crate::{
    api::*,
    error::{ErrorKind, Result},
    session::{Ix, Problem, Session, copy::Extent},
    store::{SessionFile, folder::real, read_without_header},
    workspace::{OpenSession, Request, Source, Workspace, tree::moving::editor_text},
};

impl Workspace {
    /// A copy of the branch up to `leaf`, in the project where the user is.
    fn copy_branch(&self, open: &OpenSession, session: &Session, leaf: Option<Ix>) -> Result<Arc<OpenSession>> {
        let source = Source { session, path: open.file.path.as_deref() };
        let root = self.root_of(open);
        self.copy(source, Extent::Branch(leaf), &root, &root)
    }
}

impl Request {
    pub async fn fork(self, ForkParams { session, entry_id, files }: ForkParams) -> Result<Forked> {
        let params = EntryParams { session, entry_id };
        let restored = self.restore_for_fork(params.clone(), files.unwrap_or(FilesFollow::Never)).await?;
        let fork = self.on_blocking_thread(move |it| {
            let open = it.open(&params.session)?;
            let session = open.file.session();
            let ix = session.find_end(&params.entry_id)?;
            let fork = it.copy_branch(&open, &session, session.destination(ix))?;
            fork.append_at_position(session.adjustments_left_below(ix)?)?;
            Ok((fork, editor_text(&session, ix)?))
        });
        let (fork, editor_text) = fork.await?;
        Ok(Forked { info: fork.info().await?, editor_text, restored })
    }

    pub async fn clone_branch(self, params: SessionParams) -> Result<Info> {
        self.info_after(move |it| {
            let open = it.open(&params.session)?;
            let session = open.file.session();
            if !session.has_conversation_in(Extent::Branch(session.position)) {
                return Err(
                    ErrorKind::NothingToDo.because("There is nothing to clone: the active branch has no message.")
                );
            }
            it.copy_branch(&open, &session, session.position)
        })
        .await
    }

    pub async fn fork_tree(self, params: ForkTreeParams) -> Result<Info> {
        self.info_after(move |it| {
            let open = it.open(&params.session)?;
            let root = it.root(params.root.as_deref())?;
            let session = open.file.session();
            let (source, marks) =
                (Source { session: &session, path: open.file.path.as_deref() }, it.marks(&open, &session));
            let hidden = (params.without_hidden == Some(true)).then(|| session.hidden(&marks.hidden_ends));
            let extent = hidden.as_ref().map_or(Extent::Tree, Extent::TreeWithout);
            if hidden.is_some() && !session.has_conversation_in(extent) {
                return Err(ErrorKind::NothingToDo.because("There is nothing to copy: no message is in sight."));
            }
            let copy = it.copy(source, extent, &root, &root)?;
            if hidden.is_none() && !marks.hidden_ends.is_empty() {
                it.change_marks(&copy, |of_copy| of_copy.hidden_ends = marks.hidden_ends)?;
            }
            open.pass_drafts_to(&copy);
            Ok(copy)
        })
        .await
    }

    pub async fn repair(self, params: RepairParams) -> Result<Repaired> {
        let repaired = self.on_blocking_thread(move |it| {
            let root = it.root(params.root.as_deref())?;
            let path = it.resolve(&root, &params.path)?;
            let (session, mended) = read_damaged(&path, &root)?;
            if !session.has_conversation() {
                return Err(ErrorKind::NothingToDo.because(format!("{} holds no message to save.", path.display())));
            }
            let cwd = Some(&*session.header.cwd).filter(|cwd| *cwd != Path::new("")).unwrap_or(&root);
            let copy = it.copy(Source { session: &session, path: Some(&real(&path)) }, Extent::Tree, cwd, &root)?;
            if let Some(original) = it.open_at(&path) {
                original.pass_drafts_to(&copy);
            }
            Ok((copy, mended))
        });
        let (copy, mended) = repaired.await?;
        Ok(Repaired { info: copy.info().await?, mended })
    }
}

/// What is intact of a file, and what is wrong with it. One that has lost its header is taken for a session of `root`.
fn read_damaged(path: &Path, root: &Path) -> Result<(Arc<Session>, Vec<Problem>)> {
    match SessionFile::open(path) {
        Ok(file) => Ok((file.session(), file.problems())),
        Err(error) if error.kind == ErrorKind::Damaged => {
            let session = read_without_header(path, root)?;
            let lost = Problem { line: 1, message: "The header is missing.".into() };
            let problems = std::iter::once(lost).chain(session.problems.clone()).collect();
            Ok((session, problems))
        }
        Err(error) => Err(error),
    }
}
