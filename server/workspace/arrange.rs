//! Moving in the tree, marking it, and copying it.

use std::{path::Path, sync::Arc};

use super::{OpenSession, Request};
use crate::{
    api::*,
    error::{ErrorKind, Result},
    session::{Ix, Problem, Session, copy::Extent, new_entry::NewEntry},
    store::read_without_header,
    text::one_line,
};

fn editor_text(session: &Session, ix: Ix) -> Result<Option<String>> {
    session[ix].kind.is_prompt().then(|| session.text(ix)).transpose()
}

/// What was said between the position and where selecting `ix` leads.
fn left_behind(session: &Session, ix: Ix) -> Vec<Ix> {
    let mut left = session.only_on(session.position, session.destination(ix));
    left.retain(|&ix| session[ix].kind.is_conversation());
    left
}

impl Request {
    pub async fn departure(self, params: EntryParams) -> Result<Departure> {
        self.read(move |it| {
            let open = it.open(&params.session)?;
            let (config, session) = (open.config(it), open.file.session());
            let left = left_behind(&session, session.find(&params.entry_id)?);
            let can_run = !open.desk.is_busy() && it.check_model(&open, &config, &session).is_ok();
            Ok(Departure {
                offer_summary: !left.is_empty() && !config.skips_summary_prompt() && can_run,
                left_behind: left.len(),
                changed_files: session.changed_files(&left),
            })
        })
        .await
    }

    pub async fn navigate(self, params: NavigateParams) -> Result<Moved> {
        let open = self.workspace.open(&params.session)?;
        let mut turn = open.claim("move")?;
        let (file, id) = (open.file.clone(), params.entry_id.clone());
        let look = move |_: &_| {
            let session = file.session();
            let ix = session.find(&id)?;
            let left = left_behind(&session, ix);
            Ok((editor_text(&session, ix)?, session.changed_files(&left), left.is_empty()))
        };
        let (editor_text, changed, nothing_left) = self.with(look).await?;
        match params.summary.filter(|_| !nothing_left) {
            Some(SummaryParams { instructions }) => {
                let mut run = self.begin(&open, None).await?;
                let result = run.engine().leave(&mut run.job, &params.entry_id, instructions.as_deref()).await;
                *turn = run.end().await;
                result?;
            }
            None => {
                let open = open.clone();
                let step = move |_: &_| {
                    let mut leaf = None;
                    let written = open.file.append(|session| {
                        let destination = session.destination(session.find(&params.entry_id)?);
                        leaf = session.id(destination);
                        Ok((destination, Vec::from_iter((destination != session.position).then(NewEntry::position))))
                    })?;
                    written.inspect(|_| open.end_writing());
                    Ok(leaf)
                };
                *turn = self.with(step).await?;
            }
        }
        if !changed.is_empty() {
            let files = one_line(changed.join(", ").chars(), 120);
            open.warn_once("files", &format!("Files are not rolled back: the branch that you left changed {files}."));
        }
        Ok(Moved { leaf_id: turn.clone(), editor_text })
    }

    pub async fn label(self, params: LabelParams) -> Result<Info> {
        self.with(move |it| {
            let open = it.open(&params.session)?;
            open.file.session().find(&params.entry_id)?;
            open.note(vec![NewEntry::label(&params.entry_id, params.label.as_deref())])?;
            it.info(&open)
        })
        .await
    }

    pub async fn name(self, params: NameParams) -> Result<Info> {
        self.with(move |it| {
            let open = it.open(&params.session)?;
            open.note(vec![NewEntry::name(&params.name)])?;
            it.info(&open)
        })
        .await
    }

    /// Records a change to what the next request holds: now, or at the running job's next step.
    pub(super) async fn change(&self, open: Arc<OpenSession>, entries: Vec<NewEntry>) -> Result<Info> {
        let entries = match open.desk.defer(entries) {
            Ok(written) => written
                .await
                .unwrap_or_else(|_| Err(ErrorKind::Internal.because("The run ended badly.")))
                .map(|()| Vec::new())?,
            Err(entries) => entries,
        };
        self.with(move |it| open.note(entries).and_then(|()| it.info(&open))).await
    }

    pub async fn fork(self, params: EntryParams) -> Result<Forked> {
        self.with(move |it| {
            let open = it.open(&params.session)?;
            let (session, path) = (open.file.session(), open.file.path.as_deref());
            let ix = session.find(&params.entry_id)?;
            let fork =
                it.create(&open.cwd, path.is_none(), Some((&session, Extent::Branch(session.destination(ix)), path)))?;
            Ok(Forked { info: it.info(&fork)?, editor_text: editor_text(&session, ix)? })
        })
        .await
    }

    pub async fn clone_branch(self, params: SessionParams) -> Result<Info> {
        self.with(move |it| {
            let open = it.open(&params.session)?;
            let (session, path) = (open.file.session(), open.file.path.as_deref());
            it.info(&*it.create(&open.cwd, path.is_none(), Some((&session, Extent::Branch(session.position), path)))?)
        })
        .await
    }

    pub async fn fork_tree(self, params: ForkTreeParams) -> Result<Info> {
        self.with(move |it| {
            let (file, root) = (it.open(&params.session)?.file.clone(), it.root(params.root.as_deref())?);
            it.info(&*it.create(
                &root,
                file.path.is_none(),
                Some((&file.session(), Extent::Tree, file.path.as_deref())),
            )?)
        })
        .await
    }

    pub async fn repair(self, params: RepairParams) -> Result<Repaired> {
        self.with(move |it| {
            let root = it.root(params.root.as_deref())?;
            let path = it.config(&root).storage().resolve(&params.path)?;
            let (session, mended) = match crate::store::SessionFile::open(&path) {
                Ok(file) => (file.session(), file.problems()),
                Err(error) if error.kind == ErrorKind::Damaged => {
                    let session = read_without_header(&path, &root)?;
                    let lost = Problem { line: 1, message: "The header is missing.".into() };
                    (session.clone(), std::iter::once(lost).chain(session.problems.clone()).collect())
                }
                Err(error) => return Err(error),
            };
            if !session.has_conversation() {
                return Err(ErrorKind::NothingToDo.because(format!("{} holds no message to save.", path.display())));
            }
            let cwd = Some(&*session.header.cwd).filter(|cwd| *cwd != Path::new("")).unwrap_or(&root);
            let copy =
                it.create(cwd, false, Some((&session, Extent::Tree, Some(&crate::store::folder::real(&path)))))?;
            Ok(Repaired { info: it.info(&copy)?, mended })
        })
        .await
    }
}
