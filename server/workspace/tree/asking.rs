//! Going back and forking with the questions that go with them, so that each editor only has to draw one.

use crate::{
    api::*,
    error::{Error, Result},
    workspace::Request,
};

const BOTH: &str = "Conversation and files";
const CONVERSATION: &str = "Conversation only";
const FILES: &str = "Files only";
const NO_SUMMARY: &str = "No summary";

#[derive(Clone, Copy, PartialEq)]
enum Summary {
    None,
    Plain,
    Instructed,
}

/// The options of the one question, each with what moves. `files` is what is known to move, if anything is.
fn ways(files: Option<&'static str>, offers_summary: bool) -> Vec<(String, &'static str, Summary)> {
    if let Some(moves) = files {
        let ways = [
            (NO_SUMMARY, Summary::None),
            ("Summarise it", Summary::Plain),
            ("Summarise it with instructions", Summary::Instructed),
        ];
        return ways
            .into_iter()
            .take(if offers_summary { 3 } else { 1 })
            .map(|(title, it)| (title.into(), moves, it))
            .collect();
    }
    let mut ways = Vec::from_iter([BOTH, CONVERSATION, FILES].map(|moves| (moves.to_owned(), moves, Summary::None)));
    for (moves, words) in [(BOTH, "Both"), (CONVERSATION, "Not the files")].into_iter().filter(|_| offers_summary) {
        ways.push((format!("{words}, and summarise the branch that I leave"), moves, Summary::Plain));
        ways.push((format!("{words}, and summarise it with instructions"), moves, Summary::Instructed));
    }
    ways
}

/// `None` if the user must be asked.
fn settled_move(plan: Option<&Restored>, setting: Option<FilesFollow>) -> Option<&'static str> {
    match (plan, setting) {
        (None, _) | (_, Some(FilesFollow::Never)) => Some(CONVERSATION),
        (_, Some(FilesFollow::Always)) => Some(BOTH),
        _ => None,
    }
}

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
        let settled = settled_move(restore.as_ref(), files);
        let ways = ways(settled, offer_summary);
        let options = Vec::from_iter(ways.iter().map(|(title, ..)| title.as_str()));
        let question = match restore.as_ref().filter(|_| settled.is_none()) {
            Some(plan) => {
                ChooseParams::new("The files differ there. What should move?", &options, CONVERSATION).about(plan)
            }
            None => ChooseParams::new("You are leaving a branch. Bring a summary of it along?", &options, NO_SUMMARY),
        };
        let (_, moves, summary) = ways[if ways.len() > 1 { self.choose(question).await? } else { 0 }];
        let Info { leaf_id, files_at, .. } = self.workspace.open(&session)?.info().await?;
        if moves == FILES {
            return Ok(Moved { leaf_id, editor_text: None, restored: Some(self.restore_all(entry).await?) });
        }
        let summary = self.summary_params(summary).await?;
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
        let takes_files = match (settled_move(plan.as_ref(), Some(files)), &plan) {
            (None, Some(plan)) => {
                self.choose(ChooseParams::new(title, &[BOTH, CONVERSATION], CONVERSATION).about(plan)).await? == 0
            }
            (moves, _) => moves == Some(BOTH),
        };
        if takes_files { self.restore_all(entry).await.map(Some) } else { Ok(None) }
    }

    async fn restore_all(&self, EntryParams { session, entry_id }: EntryParams) -> Result<Restored> {
        let all =
            RestoreParams { session, entry_id, paths: None, dry_run: None, ask: None, conflicts: None, exact: None };
        self.clone().restore(all).await
    }

    async fn summary_params(&self, summary: Summary) -> Result<Option<SummaryParams>> {
        let instructions = match summary {
            Summary::None => return Ok(None),
            Summary::Plain => None,
            Summary::Instructed => {
                let asking = self.cancel.run_until_cancelled(self.workspace.watchers.read_line("Instructions"));
                Some(asking.await.flatten().ok_or_else(Error::cancelled)?)
            }
        };
        Ok(Some(SummaryParams { instructions }))
    }
}
