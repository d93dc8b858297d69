//! What providers say when a request fails, by what may help. Their status codes alone do not tell.

use std::sync::LazyLock;

use regex::Regex;

use crate::session::json;

fn any_of(wordings: &[&str]) -> Regex {
    json::pattern(&format!("(?i){}", wordings.join("|")))
}

pub static OVERFLOW: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"(prompt|input) (is )?too long",
        r"\brequest_too_large\b|exceed_context_size|context[_ ]?(length|window)[_ ]?exceed",
        r"max(imum)? (allowed )?(context|prompt|input) length",
        r"(exceed(s|ed)?|longer than|greater than) (the )?([\w']+ ){0,2}context (window|size|length|limit)",
        r"prompt exceeds max|input token count \S+ exceeds|token count of \d+ exceeds|decoded body exceeds",
        r"reduce the length of the messages|range of input length|the configured context size is",
        r"exceeded model token limit|token limit exceeded|too many tokens",
    ])
});

/// It may count tokens too, and is no overflow.
pub static THROTTLED: LazyLock<Regex> =
    LazyLock::new(|| any_of(&[r"rate[ _-]?limit|too many requests|throttl|slow_down|increased too quickly"]));

/// It comes as a 429, but no wait of a minute ends it.
pub static EXHAUSTED: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"insufficient[_ ](quota|balance|credits)|out of budget|budget has been exceeded|credit balance|available balance",
        r"usage[_ ]?limit|reached (your monthly|today's)|billing_(hard_limit|error|not_active)",
        r#""code": ?"?1308\b"#,
    ])
});

/// For an error within a stream, which has no status.
pub static PASSING: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"overloaded|busy|high demand|at capacity|admission ceiling|resource_?exhausted|unavailable",
        r"(server|internal|api|network|connection)[_ ]error|provider returned (an )?error|upstream",
        r"timed? ?out|terminated|interrupted|disconnected|cut short|socket hang up|\bECONN|\bETIMEDOUT",
        r"connection (\w+ ){0,4}(reset|refused|lost|closed)|empty response|schema_enforcement_failed|failure while generating",
        r"before (it was )?complet|(retry|repeat) (your|the) request|try (your request )?again",
        r#""(code|status)": ?"?(408|429|5\d\d)\b"#,
    ])
});

pub static THINKING_REFUSED: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"signature`? (in|of|for) `?thinking|thinking(`? block'?s?|\.)? ?`?signature|invalid `?signature",
        r"thinking`? blocks? [\w ]*(cannot be modified|bound to)|invalid_encrypted_content",
    ])
});
