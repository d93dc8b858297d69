//! Some gateways cut text between the two halves of an emoji, and send each half as an escape in an event of its own.

use std::sync::LazyLock;

use regex::Regex;

use crate::session::json::pattern;

/// At the end of a string. Before it stands no backslash, which would make it plain text.
static FIRST_HALF: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i)[^\\](\\ud[89ab][0-9a-f]{2})""#));
static SECOND_HALF: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i)"(\\ud[c-f][0-9a-f]{2})"#));

#[derive(Default)]
pub struct SplitCharacters {
    first_half: Option<String>,
}

impl SplitCharacters {
    /// Moves a first half from the end of one event's text to the start of the next.
    pub fn join(&mut self, mut event: String) -> String {
        if let Some(first) = self.first_half.take_if(|_| SECOND_HALF.is_match(&event)) {
            event = SECOND_HALF.replace(&event, format!("\"{first}${{1}}")).into_owned();
        }
        if let Some(half) = FIRST_HALF.captures(&event).and_then(|found| found.get(1)).map(|it| it.range()) {
            self.first_half = Some(event.drain(half).collect());
        }
        event
    }
}
