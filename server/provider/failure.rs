//! Why a request failed, and what may help.

use std::{sync::LazyLock, time::Duration};

use regex::Regex;
use serde_json::Value;

use crate::{
    error::Error,
    session::json::{self, Fields},
    text::one_line,
};

#[derive(Debug)]
pub struct Failure {
    pub message: String,
    pub recovery: Recovery,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Recovery {
    None,
    /// After the wait that the server asked for, if it named one.
    Retry(Option<Duration>),
    /// The context is too large.
    Shorten,
}

static OVERFLOW: LazyLock<Regex> = LazyLock::new(|| {
    json::pattern(concat!(
        "(?i)prompt is too long|request_too_large|context_length_exceeded|exceed_context_size|",
        "maximum (context|prompt) length|exceeds? (the )?(\\w+ ){0,2}context (window|size|length|limit)|",
        "input token count.*exceeds|reduce the length of the messages",
    ))
});
static PASSING: LazyLock<Regex> = LazyLock::new(|| {
    json::pattern(r#"(?i)overloaded|rate.?limit|server_error|api_error|unavailable|"code":(429|5\d\d)"#)
});

impl Failure {
    pub(super) fn permanent(message: String) -> Self {
        Self { message, recovery: Recovery::None }
    }

    pub(super) fn passing(message: String) -> Self {
        Self { message, recovery: Recovery::Retry(None) }
    }

    pub(super) fn garbled(cause: &dyn std::fmt::Display) -> Self {
        Self::passing(format!("The stream cannot be read: {cause}"))
    }

    pub(super) async fn of_response(response: reqwest::Response) -> Self {
        let status = response.status();
        let wait = response.headers().get("retry-after").and_then(|value| wait_of(value.to_str().ok()?));
        let body = response.text().await.unwrap_or_default();
        let said =
            json::parse(body.as_bytes()).ok().and_then(|it| it["error"].owned("message").or(it.owned("message")));
        let recovery = match status.as_u16() {
            429 if body.contains("insufficient_quota") => Recovery::None,
            429 => Recovery::Retry(wait),
            code if code == 413 || OVERFLOW.is_match(&body) => Recovery::Shorten,
            408 | 409 | 500.. => Recovery::Retry(wait),
            _ => Recovery::None,
        };
        let hint = if matches!(status.as_u16(), 401 | 403) { " Check the provider's API key." } else { "" };
        Self {
            message: format!("HTTP {}: {}{hint}", status.as_u16(), one_line(said.unwrap_or(body).chars(), 2000)),
            recovery,
        }
    }

    /// All three APIs can fail in the middle of a stream.
    pub(super) fn in_event(event: &Value) -> Option<Self> {
        let nested = [&event["error"], &event["response"]["error"]].into_iter().find(|error| !error.is_null());
        let error = nested.or(matches!(event.text("type"), "error" | "response.failed").then_some(event))?;
        let whole = error.to_string();
        let recovery = match () {
            () if OVERFLOW.is_match(&whole) => Recovery::Shorten,
            () if PASSING.is_match(&whole) => Recovery::Retry(None),
            () => Recovery::None,
        };
        Some(Self { message: one_line(error.owned("message").unwrap_or(whole).chars(), 2000), recovery })
    }
}

/// Seconds, or an HTTP date.
fn wait_of(header: &str) -> Option<Duration> {
    let until_date = || {
        Some(jiff::fmt::rfc2822::parse(header).ok()?.timestamp().duration_since(jiff::Timestamp::now()).as_secs_f64())
    };
    Duration::try_from_secs_f64(header.parse::<f64>().ok().or_else(until_date)?.max(0.0)).ok()
}

/// The error and what lies under it; reqwest's own text says only that a request failed.
pub fn causes(error: &reqwest::Error) -> String {
    let place = error.url().map(|url| format!("{}: ", url.origin().ascii_serialization())).unwrap_or_default();
    let root = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source()).last();
    format!("{place}{}", root.map(ToString::to_string).unwrap_or_default())
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        match error.is_builder() {
            true => Self::permanent(format!("The model's baseUrl, key or headers are not valid: {}", causes(&error))),
            false => Self::passing(format!("The connection failed: {}", causes(&error))),
        }
    }
}

impl From<sse_stream::Error> for Failure {
    fn from(error: sse_stream::Error) -> Self {
        match error {
            sse_stream::Error::Body(cause) => match cause.downcast::<reqwest::Error>() {
                Ok(connection) => (*connection).into(),
                Err(other) => Self::garbled(&other),
            },
            other => Self::garbled(&other),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::permanent(error.message)
    }
}
