//! Values that are given to a telling name, in the syntax of any language, file or sentence.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    ASSIGNMENT, HEADER, SecretMatch, last_group,
    names::{KEYWORD, Secrecy, secrecy},
    range_in,
    values::{Standing, is_plain, is_secret},
};
use crate::{
    session::json::pattern,
    text::{head, tail},
};

const LONGEST_NAME: usize = 100;
/// How far after a name its value may begin.
const REACH: usize = 300;
/// A value is judged by so much of it, so that a text is read in linear time.
const JUDGED_BYTES: usize = 4 << 10;

pub const QUOTES: [char; 3] = ['"', '\'', '`'];
/// What ends a name that is quoted, a subscript or an argument.
const CLOSE: &str = r#"^(?:\\*["'`])?(?:\[\])?[\])*]{0,2}"#;

fn after_name(source: &str) -> Regex {
    pattern(&format!("{CLOSE}{source}"))
}

/// Each leads from a name up to its value.
static LINKS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    [
        // With a type in between.
        r#"(?:\??: *[&\[]?[A-Za-z'][[:word:].\[\]<>|?' ]{0,40}?| (?:string|String|\[\]byte)) +:?= *"#,
        r"[ \t]*(?:[=!]==?|[:?]=|\|\|=?|\?\?=?|\?:|=>|<-|:-|[=:]| or )(?:\*\*)?[ \t]*",
        // The name and the value are fields or elements of their own.
        r#"(?:</(?:key|name)>\s*<(?:string|value)>|,?\s*["']?(?i-u:value)["']? *[:=] *| *\{[^{}]{0,200}?default *= *)"#,
        r":(?:\r?\n +[A-Za-z]+: [^\n]*){0,4}?\r?\n +(?i-u:default|value): *",
        r"(?:>|>\s*<!\[CDATA\[|>\s*<value>)",
    ]
    .map(after_name)
});

pub fn find(text: &str, found: &mut Vec<SecretMatch>) {
    let is_of_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    let mut from = 0;
    while let Some(keyword) = KEYWORD.find_at(text, from) {
        let (before, after) = text.as_bytes().split_at(keyword.start());
        let start = keyword.start() - before.iter().rev().take(LONGEST_NAME).take_while(|it| is_of_name(it)).count();
        from = keyword.start() + after.iter().take_while(|it| is_of_name(it)).count();
        let name = &text[start..from];
        let Some(secrecy) = (name.len() < LONGEST_NAME).then(|| secrecy(name)).flatten() else { continue };
        let is_test_result = name == "PASS" && !text[from..].starts_with('=');
        let is_match_arm = name.starts_with(char::is_uppercase) && text[from..].starts_with(" =>");
        if is_test_result || is_match_arm {
            continue;
        }
        let place = NameInText { name, secrecy, before: &text[..start], rest: head(&text[from..], JUDGED_BYTES) };
        // Without quotes, a plain word may be a variable.
        let may_be_name = |value: &str| {
            is_plain(value) && !place.is_setting() && !text[..range_in(text, value).start].ends_with(QUOTES)
        };
        let given = place.given().map(|value| (value, may_be_name(value)));
        if let Some((value, is_guess)) = given.or_else(|| place.nearby()) {
            let mut range = range_in(text, value);
            if range.end == from + place.rest.len() {
                range.end += word_length(&text[range.end..]);
            }
            from = range.end;
            found.push(SecretMatch { range, kind: kind_of(name), is_guess });
        }
    }
}

fn word_length(text: &str) -> usize {
    text.find(|c: char| c.is_whitespace() || c == '"' || c == '\'').unwrap_or(text.len())
}

pub fn in_field(name: &str, text: &str) -> Option<SecretMatch> {
    let value = judged(text, secrecy(name)?, Standing::Literal)?;
    Some(SecretMatch::new(range_in(text, value), kind_of(name)))
}

pub fn kind_of(name: &str) -> &'static str {
    let name = name.to_ascii_lowercase();
    if ["authorization", "bearer", "cookie"].iter().any(|it| name.ends_with(it)) { HEADER } else { ASSIGNMENT }
}

/// The part of `value` that is secret: all, or what follows the name of a scheme.
fn judged(value: &str, secrecy: Secrecy, standing: Standing) -> Option<&str> {
    Some(without_scheme(value)).filter(|value| is_secret(value, secrecy, standing))
}

pub fn without_scheme(value: &str) -> &str {
    static SCHEME: LazyLock<Regex> =
        LazyLock::new(|| pattern("^(?i-u:bearer|basic|token|api-?key|bot|ssws|key|oauth|negotiate) +"));
    &value[SCHEME.find(value).map_or(0, |scheme| scheme.end())..]
}

/// The inside of the string that `text` starts with. Its quotes may be escaped, as in a string within a string.
pub fn quoted(text: &str) -> Option<&str> {
    static STRING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"^(?:[bruBRLN@]|r#)?(?:"""([^"]+)"""|\\+"((?:[^"\n\\]|\\[^"\\])*)\\+"|"((?:[^"\n\\]|\\.)*)"|'((?:[^'\n]|'')*)'|`([^`\n]*)`|“([^”\n]*)”)"#,
        )
    });
    STRING.captures(text).map(|groups| last_group(&groups))
}

/// The value without quotes that `text` starts with. It ends where the next pair of a query or a list begins.
fn bare(text: &str) -> &str {
    static END: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"[\s"'`]|\\[n"']|</|\]\]>|[&;,][A-Za-z_][[:word:] .-]{0,30}="#));
    let value = &text[..END.find(text).map_or(text.len(), |end| end.start())];
    let value = value.trim_end_matches([',', ';', '.', ':']);
    let is_unopened =
        |close: char| "([{".chars().zip(")]}".chars()).any(|(open, it)| it == close && !value.contains(open));
    value.trim_end_matches(is_unopened)
}

/// A telling name, and the text around it.
struct NameInText<'a> {
    name: &'a str,
    secrecy: Secrecy,
    before: &'a str,
    rest: &'a str,
}

impl<'a> NameInText<'a> {
    /// The value that is assigned to the name, or compared with it.
    fn given(&self) -> Option<&'a str> {
        let reach = Some(head(self.rest, REACH)).filter(|reach| !reach.starts_with("::"))?;
        let linked = LINKS.iter().filter_map(|link| link.find(reach)).find_map(|link| self.value_after(link.as_str()));
        linked.or_else(|| self.after_space())
    }

    fn value_after(&self, link: &str) -> Option<&'a str> {
        static NEXT_LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^(?:[>|][+-]?|\(|\\)?\r?\n[ \t]+(?:- )?"#));
        static WRAPPER: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"^(?:new )?(?:Secret[[:word:]]*(?:::new|::from)?|\[\]byte|Some|String::from|Buffer\.from|bytes)\(")
        });
        let text = &self.rest[link.len()..];
        if let Some(line_break) = NEXT_LINE.find(head(text, REACH)) {
            let text = &text[line_break.end()..];
            let alone = Some(bare(text)).filter(|value| !text[value.len()..].starts_with(':'));
            return judged(quoted(text).or(alone)?, self.secrecy, Standing::Near);
        }
        if let Some(value) = quoted(&text[WRAPPER.find(text).map_or(0, |wrapper| wrapper.end())..]) {
            // In `"token=" + value + "&"`, the quote ends a string.
            let is_in_string = self.before.ends_with(['"', '\'']) && !link.starts_with(['"', '\'', '\\']);
            let is_between_strings = is_in_string && value.starts_with([' ', ',', '+', ')']);
            return judged(value, self.secrecy, Standing::Literal).filter(|_| !is_between_strings);
        }
        let text = without_scheme(text);
        if link.ends_with('>') && !link.ends_with("=>") {
            let (element, _) = text.split_once("</").filter(|(inside, _)| !inside.contains('<'))?;
            return judged(element.trim(), self.secrecy, Standing::Literal);
        }
        let value = bare(text);
        let is_call = value.contains('(') && !value.contains(|c: char| c.is_ascii_digit());
        // In code, a comma or a bracket would follow.
        let is_last = text[value.len()..].starts_with(['\r', '\n', '"']) || text.len() == value.len();
        let is_long_word = value.len() >= 10 && value.bytes().all(|byte| byte.is_ascii_lowercase());
        let is_word_of_a_file = is_long_word && is_last && matches!(link, "=" | ": ");
        let is_data = link == ":-"
            || self.before.ends_with("${")
            || is_word_of_a_file
            || (link == "=" && self.is_setting() && !text.starts_with(['(', '[']));
        judged(value, self.secrecy, if is_data && !is_call { Standing::Literal } else { Standing::Bare })
    }

    /// A flag, a variable of the environment, or a part of a query, a connection string or a property's name.
    fn is_setting(&self) -> bool {
        let is_part = self.before.ends_with(['?', '&', ';', '.']) && !self.before.ends_with("self.");
        self.name.starts_with('-') || self.is_in_capitals() || is_part
    }

    fn is_in_capitals(&self) -> bool {
        !self.name.contains(|c: char| c.is_ascii_lowercase())
    }

    fn is_one_word(&self) -> bool {
        self.name.bytes().all(|byte| byte.is_ascii_alphabetic())
    }

    /// As after a flag, in a directive or in SQL.
    fn after_space(&self) -> Option<&'a str> {
        let text = self.rest.strip_prefix([' ', '\t'])?.trim_start_matches([' ', '\t']);
        let (is_flag, is_verb) = (self.name.starts_with('-'), self.name.eq_ignore_ascii_case("pass"));
        match quoted(text) {
            Some(value) if is_flag || (self.secrecy == Secrecy::Password && !is_verb && !text.starts_with('`')) => {
                judged(value, self.secrecy, Standing::Literal)
            }
            Some(value) => judged(value, self.secrecy, Standing::Near),
            None if self.secrecy == Secrecy::Perhaps && self.is_one_word() && !self.follows_qualifier() => None,
            None => judged(bare(text), self.secrecy, if is_flag { Standing::Bare } else { Standing::Near }),
        }
    }

    /// As in "my API key".
    fn follows_qualifier(&self) -> bool {
        let word = self.before.strip_suffix(' ').and_then(|before| tail(before, 20).rsplit(' ').next());
        word.is_some_and(|word| secrecy(&format!("{word}_{}", self.name)) > Some(Secrecy::Perhaps))
    }

    /// A value further along the line, and whether it is a guess: a default, an argument, or the point of a sentence.
    fn nearby(&self) -> Option<(&'a str, bool)> {
        let line = head(self.rest, REACH).split('\n').next()?;
        let secrecy =
            if self.secrecy == Secrecy::Perhaps && self.follows_qualifier() { Secrecy::Token } else { self.secrecy };
        self.later_string(line, secrecy).or_else(|| Some((self.in_sentence(secrecy)?, false)))
    }

    fn later_string(&self, line: &'a str, secrecy: Secrecy) -> Option<(&'a str, bool)> {
        let mut at = usize::from(line.starts_with(QUOTES));
        loop {
            at += line.get(at..)?.find(QUOTES)?;
            let (gap, value) = (&line[..at], quoted(&self.rest[at..])?);
            at = range_in(self.rest, value).end + 1;
            let is_a_key = self.rest.get(at..).is_some_and(|after| after.trim_start_matches(' ').starts_with(':'));
            if is_a_key || turns_to_another_name(gap) {
                return None;
            }
            let is_guess = !self.is_given_across(gap) || value.contains(' ');
            if let Some(secret) = judged(value, secrecy, if is_guess { Standing::Near } else { Standing::Literal }) {
                return Some((secret, is_guess));
            }
        }
    }

    /// Whether the string after `gap` is a setter's argument, or what a lookup of the name falls back on.
    fn is_given_across(&self, gap: &str) -> bool {
        static FALLBACK: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r#"(?:\|\||\?\?|\?:| or|(?i-u:default[a-z_]*) *[:=(]|[oO]r(?:_else|Else)?\((?:\|_?\|)?"#,
                r#"|^["'] *,|^["']\) *\{) *$"#,
            ))
        });
        let is_looked_up = self.name.contains(['_', '-']) || self.is_in_capitals() || gap.contains("env");
        if gap.starts_with('(') {
            gap == "(" && self.name.starts_with("set")
        } else {
            is_looked_up && FALLBACK.is_match(gap)
        }
    }

    fn in_sentence(&self, secrecy: Secrecy) -> Option<&'a str> {
        static LEAD: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?: (?:is|was|are|to|now|it's|be|use|try|with|and|/|-|—|=|->)|[:,])(?: +|\r?\n +)")
        });
        let is_word = self.is_one_word() && self.rest.starts_with([' ', ':', ',']);
        let reach = head(self.rest, if is_word { 100 } else { 0 });
        let end_of_line = reach.find('\n').unwrap_or(reach.len());
        LEAD.find_iter(reach).take_while(|lead| lead.start() <= end_of_line).find_map(|lead| {
            let text = &self.rest[lead.end()..];
            let word = text[..word_length(text)].trim_end_matches([',', '.', '?', ')', ';']);
            let follows_at_once = lead.start() == 0 && lead.as_str().starts_with(' ');
            // Further off, a word of small letters and digits is a commit or an id as a rule.
            let is_mixed = word.contains(char::is_uppercase) && word.contains(char::is_lowercase)
                || word.contains(['!', '@', '#', '$']);
            let is_plausible =
                follows_at_once || is_mixed && secrecy > Secrecy::Perhaps && !lead.as_str().starts_with(',');
            judged(word, secrecy, Standing::Near).filter(|_| is_plausible)
        })
    }
}

/// Whether `gap` ends the statement, or names a field that is not about the same value.
fn turns_to_another_name(gap: &str) -> bool {
    static TURN: LazyLock<Regex> = LazyLock::new(|| pattern(r#"[,;{( ]["']?([A-Za-z_-]+)["']? ?[:=][^:=>]|;| from $"#));
    let leads_on = |word: &str| {
        ["default", "value", "fallback"].iter().any(|it| word.to_ascii_lowercase().contains(it))
            || secrecy(word).is_some()
    };
    TURN.captures_iter(gap).any(|turn| !turn.get(1).is_some_and(|word| leads_on(word.as_str())))
}
