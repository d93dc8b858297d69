//! Secrets that are known by their own format, wherever they stand.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    HEADER, SecretMatch, last_group,
    names::mentions_a_secret,
    range_in,
    values::{SHORTEST, is_plain, is_random, is_stand_in},
};
use crate::session::json::pattern;

/// Their makers give them a start by which scanners can find them.
const TOKENS: &[(&str, &str)] = &[
    (
        "provider key",
        concat!(
            r"sk-[[:word:]-]{20,}|AIza[[:word:]-]{35}|ya29\.[[:word:].-]{20,}|1//0[[:word:]-]{30,}|SG\.[[:word:]-]{16,}\.[[:word:]-]{16,}",
            r"|(?:gsk_|xai-|hf_|r8_|pplx-|npm_|[sr]k_(?:live|test|prod)_|whsec_|shp(?:at|ss|ca|pa)_|do[opr]_v1_|dapi|lin_api_|ntn_|secret_|key-|rubygems_|PMAK-|NRAK-|pul-|sbp_|nfp_|rnd_|tvly-|lsv2_pt_|re_)[[:alnum:]][[:word:]-]{19,}",
            r"|(?:gl(?:pat|rt|dt|ptt)-|gl(?:sa|c)_|xox[abeprs]-|xapp-|pypi-|GOCSPX-|sq0(?:atp|csp)-|dckr_pat_|sntry[su]_|tskey-|pscale_(?:pw|tkn)_|ATATT3|figd_|sb_secret_|xkeysib-|ops_|AGE-SECRET-KEY-1|hv[sbr]\.|dp\.(?:pt|st)\.)[[:word:].+/=-]{15,}[[:word:]=]",
            r"|[[:alnum:]]{14}\.atlasv1\.[[:word:]=-]{40,}|(?:bot)?[0-9]{8,10}:AA[[:word:]-]{30,}|[[:xdigit:]]{32}-us[0-9]{1,2}|[MNO][[:word:]-]{23,25}\.[[:word:]-]{6}\.[[:word:]-]{27,}|[[:word:].~]{3}[0-9]Q~[[:word:].~-]{31,34}",
        ),
    ),
    ("GitHub token", r"gh[pousr]_[[:alnum:]]{30,}|github_pat_[[:word:]]{30,}"),
    ("AWS key", r"(?:AKIA|ASIA)[A-Z0-9]{16}(?-u:\b)"),
    ("JWT", r"eyJ[[:word:]-]{8,}\.eyJ[[:word:]-]{8,}\.[[:word:]-]*"),
];

/// The secret is the last group, or else the whole match.
const PARTS: &[(&str, &str)] = &[
    (
        "private key",
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:[[:ascii:]]{1,120}?[A-Za-z0-9+/=]{40,}(?:[[:ascii:]]{1,12}?[A-Za-z0-9+/=]{16,})*(?:[[:ascii:]]{0,60}?-----END [A-Z ]*PRIVATE KEY[A-Z ]*-----)?|[^-]{16,200}-----END [A-Z ]*PRIVATE KEY[A-Z ]*-----)",
    ),
    ("password in a URL", r#"://[^\s/:"']*:([^\s/"']+)@[[:alnum:]\[$]"#),
    // With a slash, it must not be a port and a path.
    ("password in a URL", r#"://[[:word:].%+-]*:([0-9]*[^\s/"'0-9${<%:][^\s/"'@]*/[^\s"'@]*)@[[:alnum:]]"#),
    ("password in a URL", r#"://([[:word:]-]{20,})@[[:alnum:]]"#),
    ("password in a URL", r#"[[:word:]]:([^\s:"']+)@(?:tcp|unix)\("#),
    (
        "webhook",
        r"(?:hooks\.[[:word:].]+/(?:services|workflows|hooks/catch)|/api/webhooks|/IncomingWebhook)/([[:word:]/-]{20,})",
    ),
    ("webhook", r#"(?i-u:webhook)[[:word:]]*["']? *[:=] *["']?https?://[^\s"']+/([[:word:]-]{20,})"#),
    (HEADER, r#"(?i-u:cookie)["']?: *["']?([[:word:].-]+=[^\n"'\\]{12,})"#),
];

static PATTERNS: LazyLock<Vec<(&str, Regex)>> = LazyLock::new(|| {
    // A token starts a word, which it also does after the letter of a `\n`.
    let tokens =
        TOKENS.iter().map(|(kind, source)| (*kind, pattern(&format!(r"(?:(?-u:\b)|\\[nrt]|%3D|%20)({source})"))));
    tokens.chain(PARTS.iter().map(|(kind, source)| (*kind, pattern(source)))).collect()
});

pub fn find(text: &str, found: &mut Vec<SecretMatch>) {
    for (kind, pattern) in PATTERNS.iter().filter(|(_, pattern)| pattern.is_match(text)) {
        let is_real = |value: &&str| match *kind {
            "private key" => true,
            _ if is_stand_in(value) => false,
            "AWS key" => true,
            "password in a URL" => !value.starts_with('$') && !is_example_word(value),
            HEADER => value.split(['=', ';']).any(is_random),
            _ => is_random(value) || is_mixed(value),
        };
        let values = pattern.captures_iter(text).map(|groups| last_group(&groups)).filter(is_real);
        found.extend(values.map(|value| SecretMatch::new(range_in(text, value), kind)));
    }
}

/// As in `user:password@host`.
fn is_example_word(value: &str) -> bool {
    is_plain(value) && (mentions_a_secret(value) || value.len() < SHORTEST || value == "postgres")
}

fn is_mixed(value: &str) -> bool {
    let classes = [char::is_ascii_uppercase, char::is_ascii_lowercase, char::is_ascii_digit];
    classes.iter().all(|is_of_class| value.chars().any(|c| is_of_class(&c))) && !is_plain(value)
}
