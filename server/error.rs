//! The one error type: a stable kind for programs, and a message that names the cause and the way out.

use std::{
    fmt, io,
    path::{Path, PathBuf},
};

use macro_rules_attribute::apply;
use serde_json::Value;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub detail: Option<Box<Detail>>,
    pub remedy: Option<Box<Remedy>>,
}

/// What a program needs to know of an error beyond its kind.
#[derive(Debug, Clone)]
pub enum Detail {
    Candidates(Vec<Candidate>),
    Fallback { provider: String, model_id: String },
    File(PathBuf),
    Files(Vec<String>),
}

/// A session whose id starts as asked.
#[apply(wire)]
pub struct Candidate {
    pub id: String,
    pub path: String,
}

/// A request that gets past an error. Ask the user first, with the error's message.
#[apply(wire)]
pub struct Remedy {
    /// For the button.
    pub title: String,
    pub method: String,
    #[ts(type = "Record<string, unknown>")]
    pub params: Value,
    /// Whether to send the failed request again afterwards. If the remedy gives another session, send it there.
    pub retry: bool,
    /// A second way, to offer beside this one.
    pub other: Option<Box<Remedy>>,
}

#[apply(wire_enum)]
pub enum ErrorKind {
    InvalidParams,
    NotFound,
    Ambiguous,
    NotASession,
    Io,
    Busy,
    NoModel,
    Model,
    NothingToDo,
    Exists,
    NoTrash,
    WrongFolder,
    Restricted,
    Damaged,
    Engine,
    Config,
    Share,
    Git,
    NoCheckpoint,
    Conflict,
    Cancelled,
    Internal,
}

impl ErrorKind {
    pub fn because(self, message: impl Into<String>) -> Error {
        Error { kind: self, message: message.into(), detail: None, remedy: None }
    }
}

impl Error {
    pub fn with(self, detail: Detail) -> Self {
        Self { detail: Some(Box::new(detail)), ..self }
    }

    pub fn cancelled() -> Self {
        ErrorKind::Cancelled.because("Cancelled; nothing was written.")
    }

    /// After a panic.
    pub fn bug() -> Self {
        ErrorKind::Internal.because("pitree ran into a bug; its log says where.")
    }

    /// For `map_err`: names the action and the file.
    pub fn io<'a>(action: &'a str, path: &'a Path) -> impl Fn(io::Error) -> Self + Copy + 'a {
        move |cause| {
            let kind = if cause.kind() == io::ErrorKind::NotFound { ErrorKind::NotFound } else { ErrorKind::Io };
            kind.because(format!("Cannot {action} {}: {cause}", path.display()))
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Runs file work off the async threads, so that it never delays another request.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let span = tracing::Span::current();
    tokio::task::spawn_blocking(move || span.in_scope(work)).await.map_err(|_| Error::bug())?
}
