//! The commands about what runs, in whichever pitree.

use clap::Subcommand;
use serde_json::json;

use super::{Shell, draw};
use crate::{
    api::*,
    error::{ErrorKind, Result},
    text::{one_line, printable},
};

#[derive(Subcommand)]
pub enum RunningCommand {
    /// Show what runs, waits, has failed, was cut off or has unreviewed changes
    Status {
        /// In every project
        #[arg(long)]
        all: bool,
    },
    /// Stop all that runs here, or in the selected session
    Stop {
        /// In every project
        #[arg(long)]
        all: bool,
    },
    /// Answer the question that a run waits with
    Answer {
        /// An option's number or text, or the text that is asked for
        #[arg(required = true)]
        answer: Vec<String>,
        /// Why not, for the model
        #[arg(long)]
        reason: Option<String>,
    },
    /// Let what runs go on to its end with no editor
    Leave,
    /// Send the command that runs to the background
    Background,
    /// List the commands in the background, or print one's output
    Jobs {
        job: Option<String>,
        /// Stop that job, or all
        #[arg(long)]
        stop: bool,
    },
}

fn runs(status: &SessionStatus) -> bool {
    matches!(status.session.state, Some(RunState::Running | RunState::Waiting))
}

impl Shell {
    pub(super) async fn running_command(&self, command: RunningCommand, is_selected: bool) -> Result<String> {
        let among = async |all, is_wanted: &dyn Fn(&SessionStatus) -> bool, lack: &str| {
            self.sessions_at_work(is_selected, all, is_wanted, lack).await
        };
        let said = match command {
            RunningCommand::Status { all } => return Ok(self.show(&self.status(all).await?, draw::status)),
            RunningCommand::Stop { all } => {
                let sessions = among(all, &runs, "No run is under way").await?;
                let stop = |session| self.request().stop(StopParams { session, with_attempts: Some(true) });
                self.for_each(sessions, "Stopped", stop).await?
            }
            RunningCommand::Leave => {
                let sessions = among(false, &runs, "No run is under way").await?;
                let leave = |session| self.request().leave_running(SessionParams { session });
                self.for_each(sessions, "Left running:", leave).await?
            }
            RunningCommand::Background => {
                let session = only(among(false, &runs, "No run is under way").await?)?;
                let send = |session| self.request().background(JobParams { session, job_id: None });
                self.for_each(vec![session], "The command goes on in the background of", send).await?
            }
            RunningCommand::Answer { answer, reason } => {
                let info = only(among(false, &|it| !it.questions.is_empty(), "No question waits").await?)?;
                self.answer(info, answer.join(" "), reason).await?
            }
            RunningCommand::Jobs { job: None, stop: false } => {
                let jobs = match is_selected {
                    true => self.session().await?.jobs,
                    false => self.status(false).await?.sessions.into_iter().flat_map(|status| status.jobs).collect(),
                };
                let lines = || if jobs.is_empty() { "No jobs.\n".into() } else { jobs.iter().map(draw::job).collect() };
                return Ok(self.show(&json!({ "jobs": jobs }), |_| lines()));
            }
            RunningCommand::Jobs { job: job_id, stop } => {
                let has_it =
                    |it: &SessionStatus| it.jobs.iter().any(|job| job_id.as_ref().is_none_or(|id| *id == job.id));
                let lack = if job_id.is_some() { "There is no such job" } else { "There are no jobs" };
                let sessions = among(false, &has_it, lack).await?;
                if let Some(job_id) = job_id.clone().filter(|_| !stop) {
                    let output =
                        self.request().job_output(JobOutputParams { session: only(sessions)?.session, job_id });
                    return Ok(self.show(&output.await?, |output| output.text.clone()));
                }
                let stop = |session| self.request().stop_job(JobParams { session, job_id: job_id.clone() });
                self.for_each(
                    sessions,
                    if job_id.is_some() { "Stopped the job of" } else { "Stopped the jobs of" },
                    stop,
                )
                .await?
            }
        };
        Ok(said)
    }

    pub(super) async fn status(&self, all: bool) -> Result<ProjectStatus> {
        self.request().status(StatusParams { root: None, all: Some(all) }).await
    }

    /// Opens those that pass `is_wanted`: of the project, or only the selected one. `lack` says that there is none.
    async fn sessions_at_work(
        &self,
        is_selected: bool,
        all: bool,
        is_wanted: &dyn Fn(&SessionStatus) -> bool,
        lack: &str,
    ) -> Result<Vec<Info>> {
        let selected = if is_selected { Some(self.session().await?.id) } else { None };
        let mut sessions = Vec::new();
        for status in self.status(all || is_selected).await?.sessions {
            if is_wanted(&status) && selected.as_ref().is_none_or(|id| *id == status.session.id) {
                sessions
                    .push(self.request().resume(ResumeParams { target: Some(status.session.path), root: None }).await?);
            }
        }
        let place = if is_selected {
            " in that session"
        } else if all {
            ""
        } else {
            " here"
        };
        if sessions.is_empty() { Err(ErrorKind::NothingToDo.because(format!("{lack}{place}."))) } else { Ok(sessions) }
    }

    async fn for_each<F: Future<Output = Result<()>>>(
        &self,
        sessions: Vec<Info>,
        done: &str,
        work: impl Fn(String) -> F,
    ) -> Result<String> {
        futures_util::future::join_all(sessions.iter().map(|info| work(info.session.clone())))
            .await
            .into_iter()
            .collect::<Result<()>>()?;
        let paths = Vec::from_iter(sessions.iter().map(|info| &info.path));
        let said = |_: &_| sessions.iter().map(|info| format!("{done} \"{}\".\n", info.title)).collect();
        Ok(self.show(&json!({ "paths": paths }), said))
    }

    async fn answer(&self, info: Info, given: String, reason: Option<String>) -> Result<String> {
        let question = info.questions.first().ok_or_else(|| ErrorKind::NothingToDo.because("No question waits."))?;
        let by_number = given.parse::<usize>().ok().and_then(|number| question.options.get(number.checked_sub(1)?));
        let by_text = || question.options.iter().find(|option| option.eq_ignore_ascii_case(&given));
        let answer = by_number.or_else(by_text).unwrap_or(&given).clone();
        let said = printable(&format!("{}\nAnswered: {}\n", question.text(), one_line(answer.chars(), 200)));
        let result = json!({ "path": info.path, "question": question, "answer": answer });
        let params =
            AnswerParams { session: info.session, question: question.id.clone(), answer: Some(answer), reason };
        self.request().answer(params).await?;
        Ok(self.show(&result, |_| said))
    }
}

fn only(mut sessions: Vec<Info>) -> Result<Info> {
    let several = || {
        ErrorKind::Ambiguous
            .because("That could mean several sessions. Name one with --session; `pitree status` lists them.")
    };
    sessions.pop().filter(|_| sessions.is_empty()).ok_or_else(several)
}
