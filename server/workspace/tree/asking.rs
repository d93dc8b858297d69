//! Going back and forking with the questions that go with them, so that each editor only has to draw one.

use crate::{
    api::*,
    error::{Error, Result},
    workspace::Request,
};

const BOTH: &str = "Conversation and files";
const CONVERSATION: &str = "Conversation only";
const FILES: &str = "Files only";
const SUMMARIES: [&str; 3] = ["No summary", "Summarise it", "Summarise it with instructions"];

impl ChooseParams {
    pub(crate) fn new(title: &str, options: &[&str], safe: &str) -> Self {
        let options = options.iter().map(|&option| option.to_owned()).collect();
        Self { title: title.into(), options, safe: safe.into(), plan: None }
    }

    pub(crate) fn about(self, plan: &Restored) -> Self {
        Self { plan: Some(plan.clone()), ..self }
    }
}

impl Request {
    /// Gives the option's index. A question that is dismissed ends the request.
    pub(crate) async fn choose(&self, question: ChooseParams) -> Result<usize> {
        let asking = self.workspace.watchers.pick(serde_json::json!(question));
        let answer = self.cancel.run_until_cancelled(asking).await.flatten();
        question.options.iter().position(|option| Some(option) == answer.as_ref()).ok_or_else(Error::cancelled)
    }

    pub async fn select(self, SelectParams { session, entry_id, files }: SelectParams) -> Result<Moved> {
        let entry = EntryParams { session: session.clone(), entry_id: entry_id.clone() };
        let Departure { offer_summary, restore, .. } = self.clone().departure(entry.clone()).await?;
        let title = "The files differ there. What should move?";
        let moves = self.what_moves(restore.as_ref(), files, title, &[BOTH, CONVERSATION, FILES]).await?;
        let Info { leaf_id, files_at, .. } = self.workspace.open(&session)?.info().await?;
        if moves == FILES {
            return Ok(Moved { leaf_id, editor_text: None, restored: Some(self.restore_all(entry).await?) });
        }
        let summary = if offer_summary { self.ask_for_summary().await? } else { None };
        // With no word on the files, a move warns that they stay. That would be wrong if they are there already.
        let restore_files = (restore.is_some() || files_at.is_some()).then_some(moves == BOTH);
        self.navigate(NavigateParams { session, entry_id, summary, restore_files, conflicts: None }).await
    }

    /// It comes before the fork, which may not have that entry.
    pub(crate) async fn restore_for_fork(&self, entry: EntryParams, files: FilesFollow) -> Result<Option<Restored>> {
        // A session can be forked during its run, but no file can be restored then.
        if files == FilesFollow::Never || self.workspace.open(&entry.session)?.info().await?.running {
            return Ok(None);
        }
        let plan = self.clone().departure(entry.clone()).await?.restore;
        let title = "The files differ there. What should the fork take?";
        match self.what_moves(plan.as_ref(), Some(files), title, &[BOTH, CONVERSATION]).await? {
            BOTH => self.restore_all(entry).await.map(Some),
            _ => Ok(None),
        }
    }

    async fn what_moves(
        &self,
        plan: Option<&Restored>,
        setting: Option<FilesFollow>,
        title: &str,
        options: &[&'static str],
    ) -> Result<&'static str> {
        Ok(match (plan, setting) {
            (None, _) | (_, Some(FilesFollow::Never)) => CONVERSATION,
            (_, Some(FilesFollow::Always)) => BOTH,
            (Some(plan), _) => {
                options[self.choose(ChooseParams::new(title, options, CONVERSATION).about(plan)).await?]
            }
        })
    }

    async fn restore_all(&self, EntryParams { session, entry_id }: EntryParams) -> Result<Restored> {
        let all =
            RestoreParams { session, entry_id, paths: None, dry_run: None, ask: None, conflicts: None, exact: None };
        self.clone().restore(all).await
    }

    async fn ask_for_summary(&self) -> Result<Option<SummaryParams>> {
        let title = "You are leaving a branch. Bring a summary of it along?";
        let instructions = match self.choose(ChooseParams::new(title, &SUMMARIES, SUMMARIES[0])).await? {
            0 => return Ok(None),
            1 => None,
            _ => {
                let asking = self.cancel.run_until_cancelled(self.workspace.watchers.read_line("Instructions"));
                Some(asking.await.flatten().ok_or_else(Error::cancelled)?)
            }
        };
        Ok(Some(SummaryParams { instructions }))
    }
}
