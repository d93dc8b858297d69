//! Why a request failed, and what may help.

use std::time::Duration;

use futures_util::StreamExt;
use serde_json::Value;

use super::wordings::{EXHAUSTED, OVERFLOW, PASSING, THINKING_REFUSED, THROTTLED};
use crate::{
    error::Error,
    session::json::{self, Fields},
    text::{one_line, without_page},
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
    /// The signature of earlier thinking is no longer taken.
    ForgetThinking,
}

/// Of the body of an error.
const READ_BYTES: usize = 1 << 20;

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

    pub(super) fn stalled(time: Duration) -> Self {
        Self::permanent(format!(
            "The provider kept the connection open for {} s without adding to the reply.",
            time.as_secs()
        ))
    }

    /// For an answer that is no stream, whatever its status.
    pub(super) async fn of_response(response: reqwest::Response) -> Self {
        let status = response.status().as_u16();
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        let wait =
            header("retry-after-ms").and_then(wait_of).map(|it| it / 1000).or(header("retry-after").and_then(wait_of));
        let (mut chunks, mut bytes) = (response.bytes_stream(), Vec::new());
        while bytes.len() < READ_BYTES
            && let Some(Ok(chunk)) = chunks.next().await
        {
            bytes.extend(chunk);
        }
        let body = String::from_utf8_lossy(&bytes);
        let parsed = json::parse(&bytes).unwrap_or_default();
        let said = [&parsed["error"], &parsed[0]["error"], &parsed].into_iter().find_map(said_in);
        let hint = match status {
            401 | 403 => " Check the provider's API key.",
            200 if said.is_none() => " That is no stream of events. Check the model's baseUrl and api.",
            _ => "",
        };
        Self {
            message: format!(
                "HTTP {status}: {}{hint}",
                one_line(without_page(said.as_deref().unwrap_or(&body)).chars(), 2000)
            ),
            recovery: recovery(Some(status).filter(|&it| it != 200 || said.is_none()), &body, wait),
        }
    }

    /// All three APIs can fail in the middle of a stream.
    pub(super) fn in_event(event: &Value) -> Option<Self> {
        let places = [&event["error"], &event["response"]["error"], &event["choices"][0]["error"]];
        let nested = places.into_iter().find(|error| !error.is_null());
        let error = nested.or(matches!(event.text("type"), "error" | "response.failed").then_some(event))?;
        let whole = error.to_string();
        let recovery = recovery(None, &whole, None);
        Some(Self { message: one_line(said_in(error).unwrap_or(whole).chars(), 2000), recovery })
    }
}

/// OpenRouter's own message says only that its provider failed, and that provider's is in `metadata.raw`.
fn said_in(error: &Value) -> Option<String> {
    let message = error.as_str().map(str::to_owned).or(error.owned("message"))?;
    Some(match &error["metadata"]["raw"] {
        Value::Null => message,
        Value::String(raw) => format!("{message}: {raw}"),
        raw => format!("{message}: {raw}"),
    })
}

/// For an error whose status is not known.
pub fn is_overflow(said: &str) -> bool {
    recovery(None, said, None) == Recovery::Shorten
}

fn recovery(status: Option<u16>, said: &str, wait: Option<Duration>) -> Recovery {
    let is_throttled = status == Some(429) || THROTTLED.is_match(said);
    match status {
        Some(200 | 401 | 402) => Recovery::None,
        Some(413) => Recovery::Shorten,
        _ if EXHAUSTED.is_match(said) => Recovery::None,
        _ if is_throttled => Recovery::Retry(wait),
        _ if OVERFLOW.is_match(said) => Recovery::Shorten,
        _ if THINKING_REFUSED.is_match(said) => Recovery::ForgetThinking,
        Some(408 | 409 | 500..) => Recovery::Retry(wait),
        None if PASSING.is_match(said) => Recovery::Retry(None),
        _ => Recovery::None,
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
            false if error.is_timeout() && !error.is_connect() => {
                Self::passing("The provider sent nothing for too long, and timed out (httpIdleTimeoutMs).".into())
            }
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
