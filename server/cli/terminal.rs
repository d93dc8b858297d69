//! The terminal as the one who watches: progress and questions on stderr, so that stdout holds only the result.

use std::{
    io::{IsTerminal, Write, stderr, stdin},
    time::Duration,
};

use async_trait::async_trait;
use indicatif::{ProgressBar, ProgressDrawTarget};

use crate::{
    agent::{BufferOwner, Event, EventParams, Question, QuestionKind, Watchers},
    error::{Error, Result, blocking},
    text::{one_line, printable},
};

pub struct Terminal {
    spinner: ProgressBar,
    /// `--yes` was given.
    agreed: bool,
}

impl Terminal {
    pub fn new(agreed: bool) -> Self {
        let spinner = ProgressBar::with_draw_target(None, ProgressDrawTarget::hidden());
        spinner.set_style(indicatif::ProgressStyle::with_template("{spinner} {wide_msg}").unwrap_or(spinner.style()));
        Self { spinner: spinner.with_message("Working"), agreed }
    }

    /// Shows a spinner if `work` is not quick.
    pub async fn waiting_for<T>(&self, work: impl Future<Output = T>) -> T {
        let spin = async {
            tokio::time::sleep(Duration::from_millis(300)).await;
            self.spinner.set_draw_target(ProgressDrawTarget::stderr());
            self.spinner.enable_steady_tick(Duration::from_millis(100));
            std::future::pending().await
        };
        let result = tokio::select! { result = work => result, never = spin => never };
        self.spinner.finish_and_clear();
        result
    }

    pub fn say(&self, text: &str) {
        let _ = self.spinner.suspend(|| writeln!(stderr(), "{}", printable(text)));
    }

    /// For a program that draws on the terminal itself.
    pub async fn handed_over(&self, work: impl FnOnce() -> Result<String> + Send + 'static) -> Result<String> {
        let spinner = self.spinner.clone();
        blocking(move || spinner.suspend(work)).await
    }

    async fn prompt_user(
        &self,
        ask: impl FnOnce() -> inquire::error::InquireResult<String> + Send + 'static,
    ) -> Option<String> {
        let spinner = (stdin().is_terminal() && stderr().is_terminal()).then(|| self.spinner.clone())?;
        tokio::task::spawn_blocking(move || spinner.suspend(ask).ok()).await.ok()?
    }
}

/// What was piped in, which Pi too puts before the prompt.
pub async fn piped() -> Result<String> {
    let read = || std::io::read_to_string(stdin()).map_err(Error::io("read", "the standard input".as_ref()));
    if stdin().is_terminal() { Ok(String::new()) } else { blocking(read).await }
}

impl BufferOwner for Terminal {}

#[async_trait]
impl Watchers for Terminal {
    fn event(&self, params: EventParams) {
        match (params.event, params.activity) {
            (Event::Notice { message, .. }, _) => self.say(&format!("pitree: {message}")),
            (_, Some(activity)) => self.spinner.set_message(one_line(activity.chars(), 200)),
            _ => {}
        }
    }

    async fn choose(&self, question: &str, options: &[String]) -> Option<String> {
        self.say(question);
        let shown: Vec<String> = options.iter().map(|option| one_line(option.chars(), 200)).collect();
        let listed = shown.clone();
        let answer = self.prompt_user(move || inquire::Select::new("", listed).with_page_size(15).prompt()).await?;
        options.get(shown.iter().position(|option| *option == answer)?).cloned()
    }

    async fn confirm(&self, question: &str, options: &[String]) -> Option<String> {
        if self.agreed {
            self.say(question);
            return options.get(1).cloned();
        }
        self.choose(question, options).await
    }

    async fn read_line(&self, title: &str) -> Option<String> {
        let title = title.to_owned();
        self.prompt_user(move || inquire::Text::new(&title).prompt()).await
    }

    async fn ask(&self, _: &str, question: &Question) -> Option<String> {
        if question.kind != QuestionKind::Text {
            return self.choose(&question.text(), &question.options).await;
        }
        let title = one_line(question.text().chars(), 200);
        let prefill = printable(question.prefill.as_deref().unwrap_or_default());
        self.prompt_user(move || inquire::Text::new(&title).with_initial_value(&prefill).prompt()).await
    }
}
