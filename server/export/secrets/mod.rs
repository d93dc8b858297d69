//! What credentials look like in text. It is a net, not a guarantee.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use crate::session::json::pattern;

pub const ASSIGNMENT: &str = "secret assignment";
const HEADER: &str = "authorization header";

/// The end of a name that says its value is secret, and what may follow it.
const NAME: &str = r"(?i-u:secret|token|password|passwd|passphrase|[_.-]pass|credentials?|(?:api|access|private|secret|signing|encryption|auth|master|license|account|client)[_.-]?key)";
const SUFFIX: &str = r"(?i-u:[_-](?:prod|production|staging|dev|test|live|base|data|value|old|new|[0-9]+))?";

/// Tokens that are known by their start. They count only at the start of a word.
const TOKENS: &[(&str, &str)] = &[
    (
        "provider key",
        r"sk-(?:ant|proj|or|svcacct|admin)-[[:word:]-]{16,}|sk-[[:alnum:]]{20,}|AIza[[:word:]-]{35}|(?:gsk_|xai-|hf_|npm_|[sr]k_live_)[[:alnum:]]{20,}|(?:glpat|xox[abprs])-[[:word:]-]{16,}",
    ),
    ("GitHub token", r"gh[pousr]_[[:alnum:]]{30,}|github_pat_[[:word:]]{30,}"),
    ("AWS key", r"(?:AKIA|ASIA)[A-Z0-9]{16}(?-u:\b)"),
    ("JWT", r"eyJ[[:word:]-]{8,}\.eyJ[[:word:]-]{8,}\.[[:word:]-]*"),
];

/// Secrets that are known by what stands around them. The last group that matched, or else the whole match, is the
/// secret. `NAME` stands for a secret-looking name.
const SETTINGS: &[(&str, &str)] = &[
    (
        "private key",
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?-----END [A-Z ]*PRIVATE KEY[A-Z ]*-----|[[:ascii:]]{1,120}?[A-Za-z0-9+/=]{40,}(?:[[:ascii:]]{1,12}?[A-Za-z0-9+/=]{16,})*)",
    ),
    ("password in a URL", r#"://[^\s/:@"']*:([^\s/"']+)@[[:alnum:]\[]"#),
    ("webhook", r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([[:word:]/-]{20,})"),
    (HEADER, r#"(?i-u:authorization\\?["']?\s*[:=]\s*\\?["']?(?:bearer|basic|token) +)([[:word:].+/=~-]{12,})"#),
    (HEADER, r#"(?i-u:cookie): *([[:word:].-]+=[^\n"'\\]{12,})"#),
    (HEADER, r#"curl [^\n]*?(?:-u|--user)[ =]["']?[^\s:"']+:([^\s"']+)"#),
    // The environment: DB_PASSWORD=…
    (
        ASSIGNMENT,
        r#"(?:SECRET[A-Z_]*|TOKEN|PASSWORD|PASSWD|_PASS|_PWD|_KEY|APIKEY|CREDENTIALS?)SUFFIX=(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"'`]+))"#,
    ),
    // Code and JSON, perhaps inside a string: "apiKey": "…", env["TOKEN"] = "…", const TOKEN: &str = "…"
    (
        ASSIGNMENT,
        r#"NAME\\?["']?\]?(?:: *&?[[:word:]]+)?[ \t]*(?:=>|:=|[:=])[ \t]*(?:\\?"([^"\s]*[^"\s\\])\\?"|'([^'\s]+)')"#,
    ),
    (ASSIGNMENT, r#"(?i-u:password *=|passphrase *[:=]) *"([^"\n]+)""#),
    (ASSIGNMENT, r#"_KEY *[:=] *["']([[:word:]+/=-]*[0-9][[:word:]+/=-]{15,})["']"#),
    (ASSIGNMENT, r#"(?i-u:define|setenv|set_var)\( *["'][[:word:]]*NAME["'], *["']([^"'\n]+)["']"#),
    // No quotes. Anywhere if it has a digit, and otherwise only as the whole rest of a line.
    (ASSIGNMENT, r#"NAME[ \t]*[:=][ \t]*([[:word:]+/=~!@#%^*-]*[0-9][[:word:]+/=~!@#%^*-]*)(?:[\s&;"']|$)"#),
    (
        ASSIGNMENT,
        r#"(?i-u:password|passwd|secret)(?::[ \t]+|[ \t]*=[ \t]*)([^\s"'`(\[{<,]*[^\s"'`(\[{<,;)])[ \t]*(?mR:$)"#,
    ),
    (ASSIGNMENT, r#"--(?:password|token|api-key|secret) ["']?([^\s"']*[0-9][^\s"']*)"#),
    // .netrc, Docker, Kubernetes, XML.
    (ASSIGNMENT, r"login\s+\S+\s+password\s+(\S+)"),
    (ASSIGNMENT, r#""auth": *"([A-Za-z0-9+/=]{12,})""#),
    (ASSIGNMENT, r#"name: *[[:word:]]*NAME\s+value: *["']?([^\s"']+)"#),
    (ASSIGNMENT, r"NAME>([^<\s]+)</"),
];

fn compile(source: &str) -> Regex {
    pattern(&source.replace("NAME", &format!("{NAME}SUFFIX")).replace("SUFFIX", SUFFIX))
}

/// With each, whether it is one of the [`TOKENS`].
static PATTERNS: LazyLock<Vec<(&str, Regex, bool)>> = LazyLock::new(|| {
    let tokens = TOKENS.iter().map(|(kind, source)| (*kind, compile(source), true));
    tokens.chain(SETTINGS.iter().map(|(kind, source)| (*kind, compile(source), false))).collect()
});
/// A value that only stands for a secret: a variable, a type, an example.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^(?:\$\{?[a-z_]+\}?$|\$[({]|[<{\[]|%\w+%$|your[_-]|x{4,}|\*+$|(?:true|false|null|none|undefined|string|secretstr|(?:\w+[._])*(?:password|secret))$|process\.env|os\.environ)|\.\.\.$",
    )
});
/// What may stand right before a token: no letter, or the letter of a `\n` or of a colour code.
static WORD_START: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|[[:^word:]]|\\[nrt]|\[[0-9;]*[mK])$"));

/// Whether a field of this name holds a secret, whatever the value looks like.
pub fn is_secret_field(name: &str, value: &str) -> bool {
    static FIELD: LazyLock<Regex> = LazyLock::new(|| compile("NAME$"));
    value.len() >= 6 && FIELD.is_match(name) && !PLACEHOLDER.is_match(value)
}

/// Each secret and its kind, in order and without overlaps. `known` are found in any form.
pub fn find(text: &str, known: &[String]) -> Vec<(Range<usize>, &'static str)> {
    let known = known.iter().flat_map(|secret| text.match_indices(secret));
    let mut spans: Vec<_> = known.map(|(at, it)| (at..at + it.len(), "configured key")).collect();
    for (kind, pattern, is_token) in PATTERNS.iter().filter(|(_, it, _)| text.len() >= 8 && it.is_match(text)) {
        let found = pattern.captures_iter(text).filter_map(|groups| groups.iter().flatten().last());
        let real = found.filter(|it| match is_token {
            true => WORD_START.is_match(&text[..it.start()]),
            false => !PLACEHOLDER.is_match(it.as_str()) && (*kind != ASSIGNMENT || it.len() >= 6),
        });
        spans.extend(real.map(|it| (it.range(), *kind)));
    }
    spans.sort_by_key(|(range, _)| range.start);
    spans.dedup_by(|(next, _), (kept, _)| {
        let overlaps = next.start < kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    spans
}
