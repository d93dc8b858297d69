//! Committing turns, and the message for that.

use std::sync::Arc;

use tracing::Instrument;

use crate::{
    agent::{Cause, Ticket, Work},
    api::*,
    checkpoint::{
        Exclusion,
        patch::{FileChange, FileDiff},
    },
    error::{ErrorKind, Result},
    git::commit::Committer,
    session::{EntryId, Ix, Session, context::ContextStatus},
    store::folder::real,
    text::{counted, head, one_line, some_of, stable_hash, without_bom},
    timeline::{CommitPlan, Timeline},
    workspace::{OpenSession, Request, Task, prompt::STAND_IN_START},
};

/// As in git, what follows this line is no part of the message.
const SCISSORS: &str = "# ------------------------ >8 ------------------------";
/// Below it, this leads the number by which the changes that were listed are known again.
const STAMP: &str = "# Changes ";
const SUBJECT_CHARS: usize = 72;
const PATCH_BYTES_FOR_THE_MODEL: usize = 30_000;

struct Planned {
    git: Committer,
    plan: CommitPlan,
    /// What the user wrote in each turn's prompt, in a line, and whether the model may see it.
    prompts: Vec<(String, bool)>,
}

impl Planned {
    fn message_from_prompts(&self) -> String {
        let mut prompts = self.prompts.iter().map(|(prompt, _)| prompt);
        let paths = Vec::from_iter(self.plan.diffs.iter().map(|diff| diff.path.as_str()));
        let first = prompts.next().cloned().unwrap_or_else(|| format!("Change {}", some_of(&paths)));
        let subject = one_line(first.trim_end_matches('.').chars(), SUBJECT_CHARS);
        let is_cut = subject != first.trim_end_matches('.');
        let body = String::from_iter(is_cut.then_some(&first).into_iter().chain(prompts).map(|it| format!("\n- {it}")));
        format!("{subject}\n{body}").trim_end().to_owned()
    }

    fn patch(&self) -> String {
        self.plan.diffs.iter().map(FileDiff::patch).collect()
    }

    fn stamp(&self) -> String {
        format!("{STAMP}{:016x}", stable_hash(self.patch().as_bytes()))
    }

    fn question_if_not_as_in(&self, template: &str) -> Option<String> {
        let notes = template.split_once(SCISSORS)?.1;
        (notes.contains(STAMP) && !notes.contains(&self.stamp()))
            .then(|| format!("The changes are no longer those that were listed. Commit these?\n{}", self.listed()))
    }

    fn template(&self, message: &str) -> String {
        let notes = String::from_iter(self.listed().lines().map(|line| format!("# {line}\n")));
        format!("{message}\n\n{SCISSORS}\n{notes}{}\n", self.stamp())
    }

    fn listed(&self) -> String {
        let line = |it: FileChange| format!("{}  +{} -{}", one_line(it.path.chars(), 500), it.added, it.removed);
        let files = self.plan.diffs.iter().map(FileDiff::summary).map(line);
        Vec::from_iter(files.chain(self.plan.remarks.clone())).join("\n")
    }

    fn preview(&self, message: &str) -> Committed {
        let files = Vec::from_iter(self.plan.diffs.iter().map(FileDiff::summary));
        let count = format!("{} would be committed.", counted(files.len(), "file", "files"));
        Committed {
            commit: None,
            template: Some(self.template(message)),
            message: [&[count][..], &self.plan.remarks].concat().join(" "),
            files,
        }
    }
}

fn prompts_of(session: &Session, turns: impl Iterator<Item = Ix>) -> Vec<(String, bool)> {
    let context = session.context(session.position);
    let is_in_context = |ix| matches!(context.status(ix), None | Some(ContextStatus::Summarized));
    let is_typed = |prompt: &String| !prompt.starts_with(STAND_IN_START);
    turns.filter_map(|ix| Some((session.gist(ix).filter(is_typed)?, is_in_context(ix)))).collect()
}

impl Request {
    fn committer(&self, open: &OpenSession) -> Result<Committer> {
        let root = real(&open.cwd);
        let none = || ErrorKind::Git.because(format!("{} is in no git repository.", root.display()));
        Committer::new(
            self.env.git().around(&root).ok_or_else(none)?,
            self.env.variables().clone().into_iter().collect(),
        )
    }

    pub async fn editor_for_messages(&self, session: &str) -> Result<String> {
        let (request, open) = (self.clone(), self.workspace.open(session)?);
        self.on_blocking_thread(move |_| request.committer(&open)?.editor()).await
    }

    async fn plan_commit(&self, open: &Arc<OpenSession>, entries: Option<Vec<EntryId>>) -> Result<Planned> {
        let (request, open, buffers) = (self.clone(), open.clone(), self.editor_buffers());
        self.on_blocking_thread(move |it| {
            it.check_writable(&open)?;
            let (git, session) = (request.committer(&open)?, open.file.session());
            let find_all = |ids: Vec<EntryId>| ids.iter().map(|id| session.find_end(id)).collect::<Result<Vec<_>>>();
            let entries = entries.filter(|ids| !ids.is_empty()).map(find_all).transpose()?;
            let plan = |timeline: &Timeline| {
                // A hook may write files, which must not pass for a tool's work.
                timeline.project.begin_writing(Exclusion::Tools)?;
                let _in_store = timeline.project.database.enter()?;
                timeline.plan_commit(entries.as_deref(), &git, &buffers)
            };
            let plan = it.with_reviews(&open, plan)?.unwrap_or_default();
            if plan.wanted.is_empty() {
                let why = match entries {
                    Some(_) => "Nothing to commit: the files have no change from there that git lacks.",
                    None => "Nothing to commit: no change is kept that git lacks. Keep some first, or commit a turn.",
                };
                return Err(ErrorKind::NothingToDo.because([&[why.to_owned()][..], &plan.remarks].concat().join(" ")));
            }
            Ok(Planned { git, prompts: prompts_of(&open.file.session(), plan.turns.iter().copied()), plan })
        })
        .await
    }

    pub async fn commit(
        self,
        CommitParams { session, entry_ids, message, dry_run }: CommitParams,
    ) -> Result<Committed> {
        let open = self.workspace.open(&session)?;
        let mut planned = self.plan_commit(&open, entry_ids.clone()).await?;
        if dry_run == Some(true) {
            return Ok(planned.preview(&message.unwrap_or_else(|| planned.message_from_prompts())));
        }
        let mut question =
            message.is_none().then(|| format!("Commit with this message?\n{}", planned.message_from_prompts()));
        let mut template = message.unwrap_or_else(|| planned.template(&planned.message_from_prompts()));
        let message = without_bom(&template).split(SCISSORS).next().unwrap_or_default().trim().replace("\r\n", "\n");
        if message.is_empty() {
            return Err(ErrorKind::InvalidParams.because("The message is empty, so nothing was committed."));
        }
        while let Some(question) = question.take().or_else(|| planned.question_if_not_as_in(&template)) {
            if !self.agrees(&question, "Cancel", "Commit").await? {
                return Err(ErrorKind::Cancelled.because("Nothing was committed."));
            }
            template = planned.template(&message);
            planned = self.plan_commit(&open, entry_ids.clone()).await?;
        }
        let cancel = self.cancel.clone();
        self.on_blocking_thread(move |_| {
            let Planned { git, plan, .. } = planned;
            let made = git.commit(&plan.wanted, &message, &cancel);
            open.runner.owner.announce(Cause::FilesChanged);
            let (made, count) = (made?, counted(plan.wanted.len(), "file", "files"));
            let mut sentences = vec![format!("Committed {count} as {}.", head(&made.commit, 7))];
            let by_hooks = Vec::from_iter(made.changed_by_hooks.iter().map(String::as_str));
            sentences
                .extend((!by_hooks.is_empty()).then(|| format!("A hook has changed in it: {}.", some_of(&by_hooks))));
            sentences.extend(plan.remarks);
            let files = plan.diffs.iter().map(FileDiff::summary).collect();
            Ok(Committed { commit: Some(made.commit), files, template: None, message: sentences.join(" ") })
        })
        .await
    }

    /// As a dry run, with a message that the model has written.
    pub fn commit_message(self, params: CommitMessageParams) -> Task<Committed> {
        let place = self.line_up(&params.session, Work::Summary, "ask for a message");
        Task::after(place.map(|(open, ticket)| self.ask_for_message(open, ticket, params.entry_ids)))
    }

    async fn ask_for_message(
        self,
        open: Arc<OpenSession>,
        ticket: Ticket,
        entries: Option<Vec<EntryId>>,
    ) -> Result<Committed> {
        ticket.turn().await?;
        let planned = self.plan_commit(&open, entries).await?;
        let prompts = String::from_iter(planned.prompts.iter().filter(|it| it.1).map(|(it, _)| format!("{it}\n")));
        let patch = planned.patch();
        let (mut run, engine) = self.begin(&open, ticket, None).await?;
        let span = run.span.clone();
        let write = async {
            let mut scribe = engine.scribe(&run, None).await?;
            run.write_commit_message(&mut *scribe, &prompts, head(&patch, PATCH_BYTES_FOR_THE_MODEL)).await
        };
        let result = write.instrument(span).await;
        Ok(planned.preview(&self.finish(&open, run, result).await?.value))
    }
}
