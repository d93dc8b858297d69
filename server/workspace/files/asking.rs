//! The questions before files are written: whether the user wants what a dry run shows, and what becomes of conflicts.

use std::sync::Arc;

use crate::{
    api::*,
    error::{Error, Result},
    text::one_line,
    timeline::{Goal, RestoreRequest},
    workspace::{OpenSession, Request},
};

const LEAVE: &str = "Leave the files as they are";
const IGNORED_OFFERED: usize = 5;

/// The question, and the answer that agrees.
fn words(goal: &Goal) -> (&'static str, &'static str) {
    match goal {
        Goal::Exactly(_) => ("Make these files as they were there, whoever changed them?", "Restore exactly"),
        Goal::Revert(_) => ("Take this turn's changes out of the files? Later turns stay.", "Revert the turn"),
        Goal::Apply(_) => ("Put this turn's changes into the files?", "Apply the turn"),
        Goal::Entry(_) | Goal::Hunk(_) | Goal::Undo | Goal::Redo => {
            ("Restore the files of this entry? The conversation stays.", "Restore the files")
        }
    }
}

/// What the user can do about a plan. The flag says that it must be shown before it is carried out.
fn ways(request: &RestoreRequest, plan: &Restored) -> Vec<(String, RestoreRequest, bool)> {
    let mut ways = Vec::new();
    if !plan.files.is_empty() || !plan.conflicts.is_empty() {
        ways.push((words(&request.goal).1.to_owned(), request.clone(), false));
    }
    let (Goal::Entry(entry) | Goal::Exactly(entry)) = &request.goal else { return ways };
    if !plan.differing.is_empty() && matches!(request.goal, Goal::Entry(_)) {
        let exact = RestoreRequest { goal: Goal::Exactly(entry.clone()), ..request.clone() };
        ways.push(("Take the files that still differ too".into(), exact, true));
    }
    for path in plan.ignored.iter().take(IGNORED_OFFERED) {
        let only =
            RestoreRequest { paths: Some(vec![path.clone()]), ..RestoreRequest::new(Goal::Entry(entry.clone())) };
        ways.push((format!("Only bring back {}", one_line(path.chars(), 500)), only, false));
    }
    ways
}

impl Request {
    /// No ticket is held while the user thinks.
    pub(crate) async fn write_after_asking(
        self,
        open: Arc<OpenSession>,
        mut request: RestoreRequest,
    ) -> Result<Restored> {
        loop {
            let plan = self.clone().change_files(&open.runner.handle, request.clone(), Some(true), None).await?;
            let mut ways = ways(&request, &plan);
            if ways.is_empty() {
                return Ok(plan);
            }
            let options = Vec::from_iter(ways.iter().map(|(title, ..)| title.as_str()).chain([LEAVE]));
            let chosen = self.choose(ChooseParams::new(words(&request.goal).0, &options, LEAVE).about(&plan)).await?;
            if chosen == ways.len() {
                return Err(Error::cancelled());
            }
            let must_be_shown;
            (_, request, must_be_shown) = ways.swap_remove(chosen);
            if !must_be_shown {
                return self.change_files(&open.runner.handle, request, None, None).await;
            }
        }
    }

    pub(crate) async fn ask_about_conflicts(&self, edits: &str, mut plan: Restored) -> Result<Conflicts> {
        let title = format!("{edits} to these files cannot be merged. Nothing was written.");
        let options = ["Keep these files as they are, and restore the others", "Overwrite the edits", "Cancel"];
        plan.files.retain(|file| plan.conflicts.contains(&file.path));
        plan.message = "Undoing the restore brings back what is overwritten.".into();
        let chosen = self.choose(ChooseParams::new(&title, &options, "Cancel").about(&plan)).await?;
        [Conflicts::Keep, Conflicts::Overwrite].get(chosen).copied().ok_or_else(Error::cancelled)
    }
}
