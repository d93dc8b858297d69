//! Words that look so much like a password or a key that any hint on their line is enough.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    ASSIGNMENT, SecretMatch, last_group,
    origin::Source,
    range_in,
    values::{is_random, looks_like_a_key, looks_like_a_password},
};
use crate::session::json::pattern;

/// On each side of a hint, within its line.
const REACH: usize = 160;

static HINT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i-u)passw|passph|pwd|secret|token|cred|auth|log ?in|key|unseal|vault|community|contrase|kennwort|senha|mot de passe",
        r#"|\b(?:(?-i:[Pp]ass)|pw|user|username|admin|root|sa|kty)\b|_(?:pk|pw|pass|user)\b| -[kuU] |/(?:reset|invite|magic)"#,
    ))
});
/// Where a line has one of these, what is long and random is public.
static PUBLIC: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)sha-?[0-9]|digest|hash|checksum|integrity|fingerprint|pub|ssh-[a-z]|ecdsa-|base64,|cursor|page|certificate|idempot|site_?key|nonce|challenge|cache|\bpk_",
    )
});
static ID_BEFORE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:(?i-u:id|sid|state|arn|user|username)|/d)["']? ?[:=/]? ?["']?$"#));

/// As where a key's file is printed. One of 40 hexadecimal digits is a commit.
static LINE_BELOW: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:\r?\n){1,2} {0,8}([[:word:]+/=-]{24,200})(?:\r?\n|$)"));

pub fn find(text: &str, source: Source, found: &mut Vec<SecretMatch>) {
    let is_break = |c: char| c.is_whitespace() || "\"'`,;=:()[]{}<>/\\|".contains(c);
    let mut from = 0;
    while let Some(hint) = HINT.find_at(text, from) {
        let start = text.ceil_char_boundary(hint.start().saturating_sub(REACH).max(from));
        let start = text[start..hint.start()].rfind('\n').map_or(start, |at| start + at + 1);
        let end = text.floor_char_boundary(hint.end() + REACH);
        let end = text[hint.end()..end].find('\n').map_or(end, |at| hint.end() + at);
        // To the end of a word, so that no part of one is left.
        from = text[end..].find(is_break).map_or(text.len(), |at| end + at);
        let line = &text[start..from];
        for word in line.split(is_break).map(|word| word.trim_end_matches(['.', '?'])) {
            let range = range_in(text, word);
            // In a program's output such a word is a name, as it is anywhere before a bracket.
            let is_said = source == Source::Talk && !text[range.end..].starts_with(['(', '<']);
            let is_secret =
                (is_said && looks_like_a_password(word)) || (looks_like_a_key(word) && !PUBLIC.is_match(line));
            if is_secret && !ID_BEFORE.is_match(&text[start..range.start]) {
                found.push(SecretMatch { range, kind: ASSIGNMENT, is_guess: true });
            }
        }
        let below = LINE_BELOW.captures(&text[from..]).map(|groups| last_group(&groups));
        let below = below
            .filter(|word| is_random(word) && !PUBLIC.is_match(line) && (word.len() != 40 || looks_like_a_key(word)));
        found.extend(below.map(|word| SecretMatch { range: range_in(text, word), kind: ASSIGNMENT, is_guess: true }));
    }
}
