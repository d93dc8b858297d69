//! What a run asks the user. A question is state: it can be listed, and waits until it is answered or withdrawn.

use std::time::SystemTime;

use macro_rules_attribute::apply;
use tokio::sync::oneshot;

use super::{Owner, RunId, unique_number};
use crate::{
    error::{Error, ErrorKind, Result},
    text::printable,
};

#[apply(wire)]
#[derive(PartialEq)]
pub struct Question {
    pub id: String,
    /// Absent if an extension of Pi's asks outside a run.
    pub run: Option<RunId>,
    pub kind: QuestionKind,
    pub session_title: String,
    pub message: String,
    /// The whole command or path, which may have many lines.
    pub detail: Option<String>,
    /// What the user should know of the options. Show it with them.
    pub note: Option<String>,
    /// Empty for `text`. For `command` and `write`, the first allows just this one call.
    pub options: Vec<String>,
    /// The option with which the user gives a reason.
    pub reason_option: Option<String>,
    pub prefill: Option<String>,
}

pub struct Answer {
    pub text: String,
    pub reason: Option<String>,
}

#[apply(wire_enum)]
pub enum QuestionKind {
    Command,
    Write,
    Choice,
    Text,
}

impl Question {
    pub fn new(kind: QuestionKind, message: &str, options: &[impl AsRef<str>]) -> Self {
        Self {
            id: format!("q{}", unique_number()),
            run: None,
            kind,
            session_title: String::new(),
            message: printable(message),
            detail: None,
            note: None,
            options: options.iter().map(|option| option.as_ref().to_owned()).collect(),
            reason_option: None,
            prefill: None,
        }
    }

    /// An escape character is shown, since what it would hide is part of what the user agrees to.
    pub fn with_detail(self, detail: &str) -> Self {
        let detail = printable(&detail.replace('\x1b', "␛"));
        Self { detail: Some(detail).filter(|detail| !detail.is_empty()), ..self }
    }

    /// The message, its detail and its note.
    pub fn text(&self) -> String {
        let detail = self.detail.as_ref().map(|detail| format!("\n{detail}")).unwrap_or_default();
        let note = self.note.as_ref().map(|note| format!("\n\n{note}")).unwrap_or_default();
        format!("{}{detail}{note}", self.message)
    }

    pub fn accepts(&self, answer: &str) -> bool {
        self.kind == QuestionKind::Text || self.options.iter().any(|option| option == answer)
    }
}

/// The questions of one session that wait for an answer, oldest first.
#[derive(Default)]
pub struct OpenQuestions(Vec<OpenQuestion>);

struct OpenQuestion {
    question: Question,
    since: SystemTime,
    answer: oneshot::Sender<Option<Answer>>,
}

impl OpenQuestions {
    fn answer(&mut self, id: &str, answer: Option<String>, reason: Option<String>) -> Result<()> {
        let Some(at) = self.0.iter().position(|open| open.question.id == id) else {
            return Err(ErrorKind::NotFound.because("That question was answered already, or its run has ended."));
        };
        let question = &self.0[at].question;
        if answer.as_deref().is_some_and(|answer| !question.accepts(answer)) {
            let options = Vec::from_iter(question.options.iter().map(|option| format!("\"{option}\""))).join(", ");
            return Err(ErrorKind::InvalidParams.because(format!("The answer must be one of: {options}.")));
        }
        let _ = self.0.remove(at).answer.send(answer.map(|text| Answer { text, reason }));
        Ok(())
    }

    pub fn list(&self) -> Vec<Question> {
        self.0.iter().map(|open| open.question.clone()).collect()
    }

    pub fn asking_since(&self) -> Option<SystemTime> {
        self.0.first().map(|open| open.since)
    }
}

/// Dropping it withdraws the question.
pub(super) struct ListedQuestion<'a> {
    pub answer: oneshot::Receiver<Option<Answer>>,
    id: String,
    owner: &'a Owner,
}

impl Owner {
    pub(super) fn list_question(&self, question: Question) -> ListedQuestion<'_> {
        tracing::debug!(question = question.id, "asked");
        let (id, (sender, answer)) = (question.id.clone(), oneshot::channel());
        self.tell(|state| state.questions.0.push(OpenQuestion { question, since: SystemTime::now(), answer: sender }));
        ListedQuestion { answer, id, owner: self }
    }

    /// No answer dismisses the question.
    pub(super) fn answer(
        &self,
        id: String,
        answer: Option<String>,
        reason: Option<String>,
    ) -> impl Future<Output = Result<()>> + use<> {
        let taken = self.ask(move |state| state.questions.answer(&id, answer, reason));
        async { taken.await.ok_or_else(Error::bug)? }
    }
}

impl Drop for ListedQuestion<'_> {
    fn drop(&mut self) {
        let id = std::mem::take(&mut self.id);
        self.owner.tell(move |state| state.questions.0.retain(|open| open.question.id != id));
    }
}
