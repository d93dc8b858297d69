//! The commands about attempts.

use clap::Subcommand;

use super::{Done, Shell};
use crate::{
    api::*,
    error::{ErrorKind, Result},
    session::EntryId,
    text::{counted, fit},
    workspace::Wishes,
};

const WIDTH: usize = 100;

#[derive(Subcommand)]
pub enum AttemptCommand {
    /// Try several ways at once, each on a private copy of the project
    Try {
        /// One attempt for each, times the count and the models
        #[arg(required_unless_present = "from")]
        prompt: Vec<String>,
        /// A command to run in each copy at its end. It is remembered here, and "" is none
        #[arg(long, value_name = "COMMAND")]
        check: Option<String>,
        /// How many times each
        #[arg(long, value_name = "N", default_value_t = 1)]
        count: usize,
        #[arg(long, value_name = "A,B", value_delimiter = ',')]
        models: Vec<String>,
        /// Begin before this prompt, with its files and by default its text
        #[arg(long, value_name = "ENTRY")]
        from: Option<EntryId>,
        /// In a new session, rather than at the latest one's position
        #[arg(long, conflicts_with_all = ["from", "session", "fork", "resume", "continue_latest"])]
        new: bool,
    },
    /// Set the latest attempts side by side, or steer, stop or hide them
    Attempts {
        /// Also the earlier and the hidden ones
        #[arg(long)]
        all: bool,
        /// Give attempt N a message at its next step
        #[arg(long, num_args = 2, value_names = ["N", "TEXT"], group = "action")]
        steer: Vec<String>,
        #[arg(long, value_name = "N", group = "action")]
        stop: Option<usize>,
        /// Hide those that have ended and are not taken
        #[arg(long, group = "action")]
        hide: bool,
    },
    /// Go to an attempt's end, and merge its changes into the files
    Take {
        number: usize,
        /// What to do with edits of yours that cannot be merged [default: write nothing]
        #[arg(long)]
        conflicts: Option<Conflicts>,
        /// Do not ask about another git branch, or about files that other programs run
        #[arg(long)]
        yes: bool,
    },
}

impl Shell {
    pub(super) async fn attempt_command(&self, command: AttemptCommand) -> Result<Done> {
        let Info { session, title, .. } = self.session().await?;
        match command {
            AttemptCommand::Try { prompt: mut prompts, check, count, models, from: mut entry_id, .. } => {
                if prompts.is_empty() {
                    let (prompt, text) = self.request.prompt_to_try_again(&session, entry_id).await?;
                    (entry_id, prompts) = (Some(prompt), vec![text]);
                }
                let attempts = Wishes { prompts, count, models }.each()?;
                let checked =
                    if check.is_some() { check.clone() } else { self.request.check_in_force(&session).await? };
                let checked = checked.filter(|it| !it.trim().is_empty()).map(|it| format!(", checked by `{it}`"));
                let total = counted(attempts.len(), "attempt", "attempts");
                self.terminal.say(&format!("Starting {total} in \"{title}\"{}.", checked.unwrap_or_default()));
                let ended = self.request().try_attempts(TryParams { session, attempts, check, entry_id }).await?;
                let has_finished = ended.attempts.iter().any(|it| it.state == AttemptState::Finished);
                let failure = (!has_finished).then(|| "No attempt has finished.".into());
                Ok(Done { failure, ..Done::text(self.show(&ended, draw)) })
            }
            AttemptCommand::Attempts { all, steer, stop, hide } => {
                if let [number, text] = &steer[..] {
                    let no_number = |_| ErrorKind::InvalidParams.because("--steer takes an attempt's number first.");
                    let (number, text) = (number.parse().map_err(no_number)?, text.clone());
                    self.request().steer_attempt(SteerAttemptParams { session: session.clone(), number, text }).await?;
                } else if stop.is_some() {
                    self.request().stop_attempt(AttemptParams { session: session.clone(), number: stop }).await?;
                } else if hide {
                    self.request().hide_attempts(SessionParams { session: session.clone() }).await?;
                    self.terminal.say("Hid those that are not taken. --all lists them.");
                }
                Ok(Done::text(
                    self.show(&self.request().attempts(AttemptsParams { session, all: Some(all) }).await?, draw),
                ))
            }
            AttemptCommand::Take { number, conflicts, .. } => {
                let taken = self.request().take(TakeParams { session, number, conflicts }).await;
                let moved = taken.map_err(|error| self.with_flag_hint(error))?;
                let said = |moved: &Moved| moved.restored.iter().map(|it| format!("{}\n", it.message)).collect();
                Ok(Done::text(self.show(&moved, said)))
            }
        }
    }
}

fn draw(Attempts { attempts }: &Attempts) -> String {
    let mut text = String::new();
    for attempt in attempts {
        let marks =
            [(attempt.taken, " (taken)"), (attempt.hidden, " (hidden)")].map(|(is, mark)| if is { mark } else { "" });
        let ids = attempt.prompt_id.as_ref().zip(attempt.leaf_id.as_ref());
        let diff =
            ids.filter(|_| !attempt.files.is_empty()).map(|(prompt, leaf)| format!(" · pitree diff {prompt} {leaf}"));
        let mut lines = vec![
            format!("{}  {}{}  {}", attempt.number, attempt.standing, marks.concat(), attempt.title),
            format!("   {}{}", attempt.facts, crate::text::printable(&diff.unwrap_or_default())),
        ];
        lines.extend(attempt.answer.iter().map(|answer| format!("   {answer}")));
        text.extend(lines.iter().map(|line| fit(line, WIDTH) + "\n"));
        text.extend(attempt.error.iter().map(|error| format!("   {error}\n")));
    }
    if attempts.is_empty() { "No attempts.\n".into() } else { text }
}
