//! What to call a session that has no name: the user's own words, without what they pasted or attached.

use std::sync::LazyLock;

use regex::Regex;

use super::{json, preview};

/// After so many prompts that say nothing, the first will do.
pub const PROMPTS_TRIED: usize = 5;
/// A line is judged by its start.
const JUDGED_BYTES: usize = 200;
const MAX_LINES: usize = 20;

/// `None` for a prompt that says nothing about its session, such as a greeting or a lone command.
pub fn of_prompt(entry: &[u8]) -> Option<String> {
    Some(preview::short(&gist(&preview::typed_text(entry)))).filter(|title| !says_nothing(title))
}

fn says_nothing(title: &str) -> bool {
    let word = title.trim_end_matches(['!', '.']);
    let is_command = word.strip_prefix('/').is_some_and(|name| name.chars().all(|c| c.is_ascii_lowercase()));
    is_command || ["", "hi", "hello", "hey", "(image)"].iter().any(|empty| word.eq_ignore_ascii_case(empty))
}

/// People write before what they paste, or after it.
fn gist(text: &str) -> String {
    let text = text.trim_matches(['\r', '\n']).trim_end();
    if !text.contains('\n') {
        return text.to_owned();
    }
    let before: Vec<_> = text.lines().take(MAX_LINES).take_while(|line| is_blank(line) || is_prose(line)).collect();
    let mut after: Vec<_> = text.lines().rev().take(MAX_LINES).take_while(|line| is_prose(line)).collect();
    after.reverse();
    let stands_apart = before.iter().any(|line| is_blank(line) || line.trim_end().ends_with([':', '?', '.', '!']));
    if stands_apart || before.len() == MAX_LINES || before.len() == text.lines().count() {
        return before.join(" ").trim_end().trim_end_matches(':').to_owned();
    }
    [after, before].into_iter().find(|lines| !lines.is_empty()).map_or_else(|| telling_line(text), |it| it.join(" "))
}

/// Of a paste with no words around it.
fn telling_line(text: &str) -> String {
    static TROUBLE: LazyLock<Regex> =
        LazyLock::new(|| json::pattern(r"(?i-u:\b\w*(?:error|exception|panicked|fatal)\b)[^\n]{8,}"));
    let first = || text.lines().find(|line| !is_blank(line) && !line.starts_with("```"));
    TROUBLE.find(text).map(|found| found.as_str()).or_else(first).unwrap_or_default().to_owned()
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

fn is_prose(line: &str) -> bool {
    static PASTED: LazyLock<Regex> = LazyLock::new(|| {
        json::pattern(concat!(
            r"^(?:  |\t|```|[\[{<$>+|=}]|@@|---|[0-9]+[-/:][0-9]|[^ ]+:[0-9]|diff --git|npm (?:ERR|WARN|error|warn)|Traceback",
            r"|[[:word:].]*(?:Error|Exception|Warning)(?::| in )|(?:error|warning|note|help|fatal)[:\[]|thread '|Caused by",
            r"|(?:ERROR|WARN|WARNING|INFO|DEBUG|TRACE|FATAL|FAIL|FAILED|PASS)(?-u:\b))|[{;] *$",
        ))
    });
    let start = crate::text::head(line, JUDGED_BYTES);
    let wordy = start.chars().filter(|c| c.is_alphabetic() || " ,.'`?!、。".contains(*c)).count();
    !is_blank(start) && wordy * 4 >= start.chars().count() * 3 && !PASTED.is_match(start)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::session::transcript::wrap_attachment;

    fn title(text: &str) -> Option<String> {
        of_prompt(json!({ "type": "message", "message": { "role": "user", "content": text } }).to_string().as_bytes())
    }

    #[test]
    fn a_title_is_the_words_around_a_paste() {
        let log = "2026-01-02 10:00:01 INFO started\n2026-01-02 10:00:02 ERROR pool is exhausted\n".repeat(500);
        let trace = "Traceback (most recent call last):\n  File \"a.py\", line 3\nKeyError: 'user_name'";
        let cases = [
            ("Fix the login\nand add a test".to_owned(), "Fix the login and add a test"),
            (format!("Why does this fail:\n{log}"), "Why does this fail"),
            (format!("{log}\nwhy is the pool empty?"), "why is the pool empty?"),
            (format!("Starting server\n{log}make it stop"), "make it stop"),
            (format!("see the log\n{log}"), "see the log"),
            (log, "ERROR pool is exhausted"),
            (trace.to_owned(), "KeyError: 'user_name'"),
            ("```rust\nfn main() {}\n```\nMake this async".to_owned(), "Make this async"),
            (format!("{}\nExplain it", wrap_attachment("a.rs", "some words")), "Explain it"),
            ("<file name=\"/p/a.rs\">\nsome words\n</file>\nExplain it".to_owned(), "Explain it"),
            ("/tmp/shot.png why red?".to_owned(), "(image) why red?"),
            ("ログインを直して。\nテストも".to_owned(), "ログインを直して。 テストも"),
        ];
        for (text, expected) in cases {
            assert_eq!(title(&text).as_deref(), Some(expected));
        }
        for empty in ["/mode", "Hi!", " ", &wrap_attachment("a.rs", "words")] {
            assert_eq!(title(empty), None);
        }
    }
}
