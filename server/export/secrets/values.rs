//! Whether a value could be a secret. Types, identifiers, words, paths and references are not.

use std::sync::LazyLock;

use regex::Regex;

use super::names::{Secrecy, mentions_a_secret};
use crate::session::json::pattern;

pub const SHORTEST: usize = 6;

/// How sure it is that a value is data, and that it belongs to the name.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    /// It is a whole setting's value, so it is data.
    Setting,
    /// It is given to the name in quotes, or as in a `.env` file.
    Literal,
    /// It is given to the name, but may be code.
    Bare,
    /// It only stands near the name, or where a password often does.
    Near,
}

/// A variable, a template, or a mask.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^\$[A-Z_0-9]+(?:$|[^a-z])|\$[({][[:word:]{ ]|\{\{|[#%]\{|\{(?:[a-z0-9_.][[:word:].]*|[A-Z_]*)\}|<%|^%[[:word:]]+%$|%\(|^%[a-z](?:$|[^[:alnum:]])",
        r"|^<.*>$|^<[a-z]+$|^\[.*\]$|^\(.*\)$|^\{.*\}$|^__.*__$|^@.*@$|\.\.\.$|…|\*{3}|•|^ENC[(\[]|^\[redacted",
    ))
});
/// An example, or a variable of a program.
static EXAMPLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^\$[A-Za-z_][A-Za-z_:.]*[0-9]?$",
        r"|(?i:x{5}|^(?:your|insert|replace|enter|put)[ _-]|[_-]here$|change[ _-]?(?:me|it|this)|placeholder|redacted|example$|^(?:dummy|fake|sample|example|mock)[_-])",
    ))
});
/// Data of a kind that is no credential: a path, an address, a date, a version, a pattern.
static OTHER_DATA: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:~|\.\.?|[A-Za-z]:)?[/\\](?:[a-z_.-]+|[A-Z][a-z]+)[0-9]?(?:[/\\]|$)|^[a-z@.][a-z_.-]*/[a-z][a-z0-9_.-]*(?:/|$)|^[a-z][a-z0-9+]*://|^(?:arn|urn|op|vault|env|file|ssm):[a-z/A-Z]",
        r"|\.(?:pem|p8|der|key|crt|pub|p12|pfx|jks|json|ya?ml|toml|txt|env|conf|ini|xml|html|md|sh|py|rs|go|[jt]sx?|rb|php|java|csv|log|db|gpg|enc)(?::[0-9:]+)?$",
        r"|^[[:word:].+-]+@[a-z0-9-]+(?:\.[a-z]{2,})+$|^[a-z0-9.-]+\.(?:com|org|net|io|dev|internal|local)(?:$|[:/])",
        r"|^[0-9]{4}-[0-9]{2}-[0-9]{2}|^[v^~><=]*[0-9]+(?:[.,:_][0-9]+)+(?:$|[-+/a-z])|:[0-9]+\.[0-9]+\.[0-9]+|^[a-z-]+[0-9]+\.[0-9]+(?:-[a-z0-9]+)*$|^[0-9]+(?:ms|[smhd]|px|[KMG]i?B?)$|^#[[:xdigit:]]{6,8};?$",
        r"|^\^.*\$$|\[(?:\^|a-z|A-Z|0-9)|\\[dwsS][+*{]|\\[xuU][[:xdigit:]]{2}|&#[0-9]+;|(?i:abcdefghijklmnopqrstuvwxyz)|\\r(?:\\n|$)|^[[:word:]]+(?:\(\)|(?:::[[:word:]]+)+)$|\(\?[=:]|\.[*+]\??[)$]|(?:required|string|nullable)[|,]|^(?i:sha[0-9]+)[:-]|^-{1,2}[a-z-]+(?:$|=)",
    ))
});
/// Words whose digits do not make a password of them.
static TERM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i-u)(?:u?int|float|bytes|base|sha-?|hmac|md|oauth|utf-?|aes-?|rsa-?|pkcs|argon|pbkdf|http|ipv|web|auth)[0-9]{1,4}",
        r"|\b[uif](?:8|16|32|64|128)\b|x509|ed25519|\b[hrep]s(?:256|384|512)\b|\bs3\b|k8s|2fa|i18n|(?:\b|_)v[0-9]{1,2}\b",
    ))
});
static IDENTIFIER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[&*!@:$#.]{0,2}[\p{L}_]+(?:(?:[!?]?\.|::?|->|[-/|])[\p{L}_]*)*(?:\[\])?[!?]?$"));
static CALL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[$@]?[A-Za-z_](?:[[:word:].:]|->)*[(\[][[:word:].&($]*[\]),]*$"));
/// What a setting or a schema says in a password's place.
static COMMON_WORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)^(?:secret|postgres|development|production|localhost|mysql|string|varchar|boolean|number|object|required|optional|nullable|undefined|default|example|include|",
        r"enabled|disabled|hidden|masked|missing|invalid|unknown|prompt|always|inherit|bearer|bcrypt|scrypt|encrypted|hashed|plaintext|",
        r"correct|incorrect|expired|strong|medium|failed|passed|success|confirm|changed|present|testing|whatever|anything|wrong.*|",
        r"passwort|kennwort|contraseña|mot de passe|wachtwoord)$",
    ))
});
/// They give away a message or a label.
static SENTENCE_WORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^[A-Z](?-i:[A-Z])|[:.?!]$|[(){}=<>$]|(?-u:\b)(?:your?|must|should|not|is|are|was|please|enter|required|invalid|least|too|cannot|can|be|has|characters|failed|for|this|use|from)(?-u:\b)",
    )
});

pub fn is_stand_in(value: &str) -> bool {
    static PLAINLY: LazyLock<Regex> = LazyLock::new(|| pattern(r"[{*.\[]|(?i:x{5})|EXAMPLE$"));
    // A random value may start with `$` or end like a word by chance.
    (REFERENCE.is_match(value) || EXAMPLE.is_match(value)) && (PLAINLY.is_match(value) || !is_random(value))
}

/// Few of its characters are in anything like a word.
pub fn is_random(value: &str) -> bool {
    static PIECE: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+"));
    let without_terms = if value.len() < 40 { TERM.replace_all(value, "_") } else { value.into() };
    let (mut total, mut in_words, mut numbers) = (0, 0, 0);
    for piece in PIECE.find_iter(&without_terms).map(|piece| piece.as_str()) {
        let vowels = piece.bytes().filter(|byte| b"aeiouy".contains(&byte.to_ascii_lowercase())).count();
        let is_word = piece.len() >= 3 && vowels * 6 >= piece.len();
        let is_lone_short_word = piece.len() == 2 && piece.as_bytes()[1].is_ascii_lowercase() && vowels > 0;
        total += piece.len();
        in_words += if is_word || is_lone_short_word { piece.len() } else { 0 };
        numbers += usize::from(piece.as_bytes()[0].is_ascii_digit());
    }
    let has_letters = value.bytes().any(|byte| byte.is_ascii_alphabetic());
    let is_unbroken = value.split(['_', '-', '.', '/', ' ']).any(|part| part.len() >= 8);
    let is_abbreviated_name = numbers == 0 && mentions_a_secret(value) && value.len() < 32;
    has_letters
        && is_unbroken
        && !is_abbreviated_name
        && (total >= 8 && in_words * 2 < total || total >= 16 && numbers >= 3)
}

/// A word or an identifier, which may occur anywhere without being a secret there.
pub fn is_plain(value: &str) -> bool {
    IDENTIFIER.is_match(&TERM.replace_all(value, "_")) && !is_random(value) && !is_joined_phrase(value)
}

/// It says what it is, or is in every project.
pub fn is_common(value: &str) -> bool {
    COMMON_WORD.is_match(value)
        || OTHER_DATA.is_match(value)
        || (is_plain(value) && mentions_a_secret(value))
        || EXAMPLE.is_match(value) && is_plain(value)
}

/// As in `correct-horse-battery`.
fn is_joined_phrase(value: &str) -> bool {
    let is_joined_by =
        |mark| value.split(mark).count() >= 3 && value.chars().all(|c| c.is_ascii_lowercase() || c == mark);
    let is_reference = || {
        mentions_a_secret(value)
            || ["config.", "self.", "this.", "var.", "local.", "settings."].iter().any(|it| value.starts_with(it))
    };
    is_joined_by('-') || (is_joined_by('.') && !is_reference())
}

pub fn is_secret(value: &str, secrecy: Secrecy, standing: Standing) -> bool {
    static NO_VALUE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^(?i:true|false|yes|no|on|off|null|none|nil|[01~]|[|>][+-]?|[\[{(]|![a-z]+ .*|[a-z]+://.*|[0-9]{4}-[0-9]{2}-[0-9]{2}.*|\W*)$",
        )
    });
    if standing == Standing::Setting && secrecy > Secrecy::Perhaps {
        let is_about_it =
            value.len() < SHORTEST || COMMON_WORD.is_match(value) || OTHER_DATA.is_match(value) || value.contains(' ');
        let is_reference = is_stand_in(value) && (REFERENCE.is_match(value) || !value.starts_with('$'));
        return !NO_VALUE.is_match(value) && !is_reference && (secrecy > Secrecy::Token || !is_about_it);
    }
    if value.chars().count() < SHORTEST || is_stand_in(value) || OTHER_DATA.is_match(value) {
        return false;
    }
    let is_chosen_by_a_person = matches!(secrecy, Secrecy::Password | Secrecy::Secret);
    if value.contains(char::is_whitespace) {
        let is_phrase = !mentions_a_secret(value) && !SENTENCE_WORD.is_match(value) && value.len() < 250;
        return is_phrase && is_chosen_by_a_person && standing == Standing::Literal;
    }
    if secrecy == Secrecy::Perhaps {
        let is_key_id = value.len() == 16 && value.bytes().all(|byte| byte.is_ascii_hexdigit());
        return value.len() >= 16 && !is_key_id && is_random(value);
    }
    if standing != Standing::Literal && CALL.is_match(value) {
        return false;
    }
    if is_random(value) {
        return true;
    }
    if is_joined_phrase(value) {
        let is_given = standing == Standing::Literal
            || (standing == Standing::Bare && secrecy == Secrecy::Password && !value.contains('.'));
        return is_chosen_by_a_person
            && is_given
            && (!mentions_a_secret(value) || secrecy == Secrecy::Secret && !value.ends_with("api-key"));
    }
    if is_plain(value) {
        let is_name = value.contains('.') || !value.chars().any(char::is_lowercase) || !value.is_ascii();
        let says_what_it_is = COMMON_WORD.is_match(value) || (mentions_a_secret(value) && !value.contains("secret"));
        let is_word =
            secrecy == Secrecy::Password || (is_chosen_by_a_person && value.contains('_') && !mentions_a_secret(value));
        let is_phrase = value.contains('_')
            && !mentions_a_secret(value)
            && value.split('_').all(|word| word.len() > 1 && word.bytes().all(|it| it.is_ascii_lowercase()));
        return is_word && (standing == Standing::Literal || is_phrase) && !is_name && !says_what_it_is;
    }
    is_made_up(value, secrecy, standing)
}

/// For a value with digits or punctuation among its words.
fn is_made_up(value: &str, secrecy: Secrecy, standing: Standing) -> bool {
    static CODE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^[&*!@(\[]*[A-Za-z_$][[:word:].:$!?-]*[(\[<{]|^[A-Za-z_]+(?:\.[a-z_][[:word:]]*)+$|^[a-z]+(?:_[a-z]+)+_?[0-9]$",
        )
    });
    let (has_digit, has_letter) = (value.contains(|c: char| c.is_ascii_digit()), value.contains(char::is_alphabetic));
    let is_numbered_name =
        is_plain(value.strip_suffix(|c: char| c.is_ascii_digit()).unwrap_or(value)) && mentions_a_secret(value);
    match standing {
        _ if !has_letter => {
            has_digit && standing != Standing::Near && (secrecy == Secrecy::Password || value.len() >= 16)
        }
        Standing::Literal | Standing::Setting => secrecy != Secrecy::Token || (has_digit && value.len() >= 8),
        _ if CODE.is_match(value) || is_numbered_name => false,
        Standing::Bare if secrecy == Secrecy::Token => has_digit && value.len() >= 8,
        Standing::Bare => has_digit || value.contains(['!', '@', '#', '$', '%', '^']),
        Standing::Near if !has_digit => {
            secrecy == Secrecy::Password
                && value.trim_matches(['!', '#', '$']).contains(['!', '#', '$'])
                && value.chars().all(|c| c.is_ascii_alphabetic() || "!#$".contains(c))
        }
        Standing::Near => value.starts_with(char::is_uppercase) || !value.contains([':', '/', '=']),
    }
}

/// Words with a capital, and digits or a sign as people add them: `Summer2031`, `Tr1cycle`, `Rain#4`.
pub fn looks_like_a_password(word: &str) -> bool {
    static DRESSING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"[a-z][_.-]?[0-9]{2,4}!?$|[A-Za-z][013457][a-z]|[[:alnum:]][!#$%&@^*][[:alnum:]]|[0-9]!$")
    });
    static FORM: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[[:alnum:]]+(?:[!#$%&@^*_-]+[[:alnum:]]+){0,3}!?$"));
    let has = |class: fn(&u8) -> bool| word.as_bytes().iter().any(class);
    let is_mixed = (8..=28).contains(&word.len())
        && has(u8::is_ascii_digit)
        && has(u8::is_ascii_uppercase)
        && has(u8::is_ascii_lowercase);
    let is_respelled = || {
        let small = word.bytes().filter(u8::is_ascii_lowercase).count();
        !word.contains(['2', '6', '8', '9']) && small * 10 >= word.len() * 6 && word.len() <= 16
    };
    is_mixed
        && FORM.is_match(word)
        && DRESSING.is_match(&TERM.replace_all(word, "_"))
        && (!is_random(word) || is_respelled())
        && !mentions_a_secret(word)
        && !is_stand_in(word)
}

/// Long and random, and neither a digest nor an id with a prefix that says what it is of.
pub fn looks_like_a_key(word: &str) -> bool {
    static FORM: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:0x[[:xdigit:]]{64}|[[:word:]+-]{28,200})$"));
    static OTHER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^[[:xdigit:]-]+$|^[a-z]+[_-]|^_|[_-][a-z]{4,}(?:[_-]|$)"));
    word.len() >= 28
        && FORM.is_match(word)
        && !OTHER.is_match(word)
        && word.contains(|c: char| c.is_ascii_digit())
        && is_random(word)
        && !is_stand_in(word)
}
