//! The question before attempts start, so that each editor only has to draw it.

use std::sync::Arc;

use super::starting::check_count;
use crate::{
    agent::{Event, MAX_ATTEMPTS},
    api::*,
    data::SentDraft,
    error::{Error, ErrorKind, Result},
    session::EntryId,
    text::{counted, one_line},
    workspace::{OpenSession, Request, runs::models::only_match},
};

const USUAL_COUNT: usize = 3;
const CANCEL: &str = "Cancel";

/// Each prompt, so many times with each model.
#[derive(Clone)]
pub struct Wishes {
    pub prompts: Vec<String>,
    pub count: usize,
    pub models: Vec<String>,
}

impl Wishes {
    pub fn each(&self) -> Result<Vec<AttemptWish>> {
        let models = if self.models.is_empty() { vec![None] } else { self.models.iter().cloned().map(Some).collect() };
        check_count(self.count.saturating_mul(self.prompts.len() * models.len()))?;
        let pairs = self.prompts.iter().flat_map(|text| models.iter().map(move |model| (text, model)));
        let wish = |(text, model): (&String, &Option<String>)| AttemptWish {
            text: text.clone(),
            model: model.clone(),
            thinking: None,
        };
        Ok(pairs.map(wish).flat_map(|wish| std::iter::repeat_n(wish, self.count)).collect())
    }
}

impl Request {
    /// Answers when they have started.
    pub async fn ask_to_try(self, params: AskToTryParams) -> Result<()> {
        let (prompt, text) = self.prompt_to_try_again(&params.session, params.entry_id).await?;
        self.try_after_asking(&self.workspace.open(&params.session)?, text, Some(prompt), None).await
    }

    /// That of the turn which has `entry`, or the position, and its text.
    pub async fn prompt_to_try_again(&self, session: &str, entry: Option<EntryId>) -> Result<(EntryId, String)> {
        let file = self.workspace.open(session)?.file.clone();
        self.on_blocking_thread(move |_| {
            let session = file.session();
            let entry = entry.map_or(Ok(session.position), |id| session.find(&id).map(Some))?;
            let none = || ErrorKind::NothingToDo.because("There is no prompt to try again. Type one after /try.");
            let prompt = entry.and_then(|entry| session.prompt_of(entry)).ok_or_else(none)?;
            Ok((session[prompt].id.clone(), session.text(prompt)?))
        })
        .await
    }

    pub(crate) async fn try_after_asking(
        &self,
        open: &Arc<OpenSession>,
        text: String,
        entry_id: Option<EntryId>,
        draft: Option<SentDraft>,
    ) -> Result<()> {
        if !self.workspace.watchers.can_pick() {
            return Err(
                ErrorKind::InvalidParams.because("This client cannot ask how many attempts to start. Use pi/try.")
            );
        }
        let session = open.runner.handle.clone();
        let mut wishes = Wishes { prompts: vec![text], count: USUAL_COUNT, models: Vec::new() };
        let mut check = self.check_in_force(&session).await?.unwrap_or_default();
        let mut has_chosen_count = false;
        let attempts = loop {
            let attempts = wishes.each()?;
            let (mut next, mut is_count_chosen) = (wishes.clone(), has_chosen_count);
            match self.choose(question(&wishes, attempts.len(), &check, entry_id.is_some())).await? {
                0 => break attempts,
                1 if let Some(count) = self.read_line("How many times each?").await => {
                    (next.count, is_count_chosen) = (count.trim().parse().unwrap_or(0), true);
                }
                2 if let Some(names) = self.read_line("Models, with commas between them").await => {
                    next.models =
                        names.split(',').map(|name| name.trim().to_owned()).filter(|it| !it.is_empty()).collect();
                }
                3 if let Some(text) = self.read_line("Another prompt").await => {
                    next.prompts.extend(Some(text).filter(|text| !text.trim().is_empty()));
                }
                4 if let Some(command) = self.read_line("A command that checks an attempt, or nothing").await => {
                    check = command
                }
                1..=4 => {}
                _ => return Err(Error::cancelled()),
            }
            if !is_count_chosen {
                next.count = if next.prompts.len() > 1 || next.models.len() > 1 { 1 } else { USUAL_COUNT };
            }
            match self.with_whole_names(&session, next).await {
                Ok(next) => (wishes, has_chosen_count) = (next, is_count_chosen),
                Err(error) => open.runner.owner.event(None, Event::warning(error.message)),
            }
        };
        let detached = Self { cancel: open.closing.clone(), ..self.clone() };
        let params = TryParams { session, attempts, check: Some(check), entry_id };
        detached.admit_batch(params, draft).await.map(|batch| detached.run_and_tell(batch))
    }

    async fn read_line(&self, title: &str) -> Option<String> {
        self.cancel.run_until_cancelled(self.workspace.watchers.read_line(title)).await.flatten()
    }

    /// Fails if they cannot be started.
    async fn with_whole_names(&self, session: &str, mut wishes: Wishes) -> Result<Wishes> {
        wishes.each()?;
        for name in &mut wishes.models {
            *name =
                only_match(self.clone().models(SessionParams { session: session.into() }).await?, name)?.to_string();
        }
        Ok(wishes)
    }
}

fn question(wishes: &Wishes, total: usize, check: &str, is_again: bool) -> ChooseParams {
    let Wishes { prompts, count, models } = wishes;
    let short = |text: &str| one_line(text.chars(), 50);
    let what =
        if let [only] = &prompts[..] { format!("\"{}\"", short(only)) } else { format!("{} prompts", prompts.len()) };
    let again = if is_again { " again, from the files before it" } else { "" };
    let options = [
        format!("Start {}", counted(total, "attempt", "attempts")),
        format!("How many times each: {count}"),
        format!("Models: {}", if models.is_empty() { "the session's".into() } else { short(&models.join(", ")) }),
        "Add another prompt".into(),
        format!("Check: {}", if check.trim().is_empty() { "none".into() } else { short(check) }),
        CANCEL.into(),
    ];
    let title = format!("Try {what}{again}? Each attempt costs a turn; {MAX_ATTEMPTS} can run at once.");
    ChooseParams::new(&title, &options.each_ref().map(String::as_str), CANCEL)
}
