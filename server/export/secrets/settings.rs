//! Values that are secret for where they came from, however they look.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    ASSIGNMENT, SecretMatch,
    assignments::{kind_of, quoted, without_scheme},
    names::{Secrecy, secrecy},
    origin::{Origin, Source},
    range_in,
    values::{Standing, is_plain, is_secret},
};
use crate::session::json::pattern;

const WHOLE: &str = "content of a secret file or variable";

static PUBLIC_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)pub|sha|hash|digest|sum$|integrity|rev$|commit|version|image|uses|ref$|name$|host|uid$|cert|print$|(?:client|tenant|app|account|project|subscription)_?id$|^id$",
    )
});

/// The name and the value of a line such as `export A=b # c` or `"a": "b",`.
fn setting(line: &str) -> Option<(&str, &str)> {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"^\s*(?:[#;] ?)?(?:export |ENV |declare -x |- )?["']?([[:word:].:/-]+?)["']?\s*(?:=>?|: |:"?$)\s*"#)
    });
    let Some(start) = START.captures(line.trim_end()) else {
        return line
            .trim()
            .split_once([' ', '\t'])
            .filter(|(_, value)| !value.trim().contains(' '))
            .map(|(name, value)| (name, value.trim()));
    };
    let (name, rest) = (start.get(1)?.as_str(), &line[start[0].len()..]);
    let bare = || rest.split(" #").next().unwrap_or_default().trim_end().trim_end_matches(['"', ',']);
    Some((name.rsplit([':', '/']).next()?, without_scheme(quoted(rest).unwrap_or_else(bare))))
}

/// A line that is one word, and no setting.
fn lone_value(line: &str) -> Option<&str> {
    let word = line.trim().trim_matches(['"', '\'']);
    let is_setting =
        || setting(line).is_some_and(|(name, _)| secrecy(name).is_some() || !name.contains(char::is_lowercase));
    (!word.contains(char::is_whitespace) && !word.contains("\":") && !is_setting()).then_some(word)
}

/// As a program makes a key or a password, where a digest or an id has one case.
fn is_generated(word: &str) -> bool {
    let is_mixed = word.contains(char::is_uppercase) && word.contains(char::is_lowercase);
    is_mixed && !word.contains([':', '"']) && is_secret(word, Secrecy::Perhaps, Standing::Near)
}

pub fn find(text: &str, origin: Origin, found: &mut Vec<SecretMatch>) {
    static DIFF_SIGN: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:(?:---|\+\+\+|@@|\\) .*|[ +-](?: *[0-9]+ )?)"));
    let mut add = |value, kind, is_guess| found.push(SecretMatch { range: range_in(text, value), kind, is_guess });
    let is_diff = text.contains('\n') && text.lines().all(|line| DIFF_SIGN.is_match(line));
    let standing = if text.trim().contains('\n') { Standing::Near } else { Standing::Literal };
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        let whole = line[DIFF_SIGN.find(line).filter(|_| is_diff).map_or(0, |sign| sign.end())..].trim();
        if origin.source == Source::Secret && !whole.is_empty() {
            add(whole, WHOLE, false);
        }
        if origin.was_asked_for {
            let lone = lone_value(line).filter(|it| is_secret(it, Secrecy::Password, standing));
            let last = line.split_whitespace().skip(1).last().filter(|it| is_generated(it));
            lone.or(last).into_iter().for_each(|it| add(it, ASSIGNMENT, is_plain(it)));
        }
        let Some((name, value)) = setting(line) else { continue };
        // That form is a variable of the environment, wherever it is printed or pasted.
        let is_variable =
            !name.contains(char::is_lowercase) && !line.trim().trim_start_matches("export ").contains(' ');
        let is_setting = origin.source >= Source::Settings || (is_variable && origin.source != Source::Code);
        let is_answer = origin.was_asked_for && name.eq_ignore_ascii_case("value");
        // Among settings, what is long and random is a key unless its name says otherwise.
        let otherwise = (origin.source >= Source::Settings && !PUBLIC_NAME.is_match(name)).then_some(Secrecy::Perhaps);
        let secrecy =
            if is_answer { Some(Secrecy::Secret) } else { secrecy(name).or(otherwise).filter(|_| is_setting) };
        if secrecy.is_some_and(|secrecy| is_secret(value, secrecy, Standing::Setting)) {
            add(value, kind_of(name), false);
        }
    }
}
