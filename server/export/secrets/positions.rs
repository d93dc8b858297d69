//! Passwords that no name announces: they are known by their place in a command, a call or a file.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    ASSIGNMENT, HEADER, SecretMatch, last_group,
    names::Secrecy,
    range_in,
    values::{Standing, is_secret},
};
use crate::session::json::pattern;

/// `VALUE` is a word of the shell, `STRING` one in quotes, and `ARGS` the rest of a command so far.
/// Whatever stands in these places is a password.
const SURE: &[&str] = &[
    r"(?:mysql|mariadb|7za?|rar)[a-z-]*ARGS -pVALUE",
    r"sshpass -p ?VALUE",
    r"(?:redis|valkey)-cliARGS -a VALUE",
    r"(?:ldap[a-z]+|add-generic-password)ARGS -w VALUE",
    r"(?:zip|sqlcmd|bcp|mosquitto_[a-z]+|ipmitool)ARGS -P ?VALUE",
    r"security [a-z-]*keychainARGS -p VALUE",
    r"(?:wifi connectARGS password|wpa_passphrase [^\s]+|mc (?:alias set|config host add)(?: [^\s]+){3}) VALUE",
    r#"oracle:[a-z]+:[[:word:]]+/([^\s"]+?)@"#,
    r";(?i-u:pwd|password)=\{([^}\n]*[^[:word:].}\n][^}\n]*)\}",
    r"(?m)^[ \t+-]*[[:word:]]*(?i-u:password|passphrase|pass) *[:=] *([a-z]{4,}(?: [a-z]{3,}| [0-9]+){2,})\r?$",
    r"(?i-u:password|passphrase)(?: (?:for|of|on)(?: [[:word:].-]+){1,4})? (?:is|was|to) STRING",
    r"(?i-u:pragma (?:re)?key) *= *STRING",
    r#"(?i-u:\.login|getconnection|basic_?auth[a-z]*|credential|auth *= *)\([^()\n]+, *STRING *\)"#,
    r#"(?i-u:jwt\.(?:sign|verify|encode|decode)|createhmac|createcipheriv)\((?:[^()\n]|\([^()\n]*\))+?, *STRING *[,)]"#,
    r"ssh-keygenARGS -[NP] VALUE",
    r"opensslARGS (?:-k |pass:)VALUE",
    r#"htpasswd -[a-zA-Z]*b[a-zA-Z]* (?:[^\s]*[/.][^\s]* )?[[:word:].-]+ VALUE"#,
    r"rabbitmqctl (?:add_user|change_password|authenticate_user) [^\s]+ VALUE",
    r#"(?:echo|printf)(?: -n| ["']?%s["']?)? VALUE *\| *(?:sudo -S|[^|\n]*(?:--password-stdin|--with-token|--stdin|secret (?:create|put|set)))"#,
    r#"echo ["']?[[:word:]-]+:([^\s"']+)["']? *\| *(?:sudo )?chpasswd"#,
    r#" -U ["']?[[:word:]\\/.-]+%([^\s"']+)"#,
    r#"(?:sqlplus|impdp|expdp)ARGS [[:word:]]+/"?([^\s"]+?)"?@"#,
    r"(?i-u:identified)(?i-u: with [a-z_0-9]+)? (?i-u:by) VALUE",
    r"ConvertTo-SecureString(?: -String)? STRING",
    r"(?m)^[[:word:].*-]+:(?:[0-9]{4,5}|\*):[[:word:]*-]+:[A-Za-z_][[:word:]-]*:([^\s]+)\r?$",
    r"(?:machine|default|login) [^\s]+\s+password[ \t]+([^\s]+)[ \t]*(?mR:$)",
    r#"STRING(?:\.equals\(| ===? )[[:word:].]*(?i-u:password|passwd|secret)(?-u:\b)"#,
];
/// What stands in these is one if it looks like one.
const LIKELY: &[&str] = &[
    r"(?: login| -[uU] ?[^\s]+| --user(?:name)?[ =][^\s]+)ARGS -[pP] ?VALUE",
    r#"(?i-u:auth|log ?in(?: as| with)?|sign in(?: as| with)?|creds|credentials|account|admin user)(?: is| are|:)? [[:word:].@-]+(?::| ?/ ?)VALUE"#,
    r"VALUE (?:as|is|for) (?:the|my|your|our) (?:[a-zA-Z]+ ){0,2}(?:password|passphrase|token|secret|API key)(?-u:\b)",
    r" -[pP] VALUEARGS -[uU] ",
    r"(?:vault login|AUTH(?: default)?|net use(?: [^\s]+){1,2}|/user:[^\s]+|net user [^\s]+) VALUE",
    r#"(?i-u:login|authenticate|sign_?in[a-z_]*|basic_?auth[a-z]*|credentials?|connect|bind[a-z_]*|auth *[:=] *|auth|create_[a-z]*user)[(\[][^()\n]+, *STRING *[)\]]"#,
    r#"(?i-u:pdo|sequelize|mysqli|connect|connection|client)\((?:(?:"[^"\n]*"|'[^'\n]*'|[[:word:]$.]+), *){2}STRING"#,
    r#"(?i-u:hmac\.new|aes\.new|aes\.newcipher|crypt|password_hash|encoder\.encode|fernet|hashpw|bcrypt\.(?:hash|compare)[a-z]*|hmac[a-z0-9]*|secretkeyspec|cookiestore|cookieparser|btoa|b64encode)\((?:\[\]byte\()?b?STRING"#,
];
/// What stands in these is one if it is long and random.
const POSSIBLE: &[&str] = &[
    r#"(?:Client|Api|API|SDK|Bot|Wallet|from_key|fromSecretKey|(?:client|bot)\.(?:run|login))\((?:[^()\n]*, *)?STRING"#,
    r#"(?m)[A-Z_]=[[:word:]]+:([[:alnum:]]+)["']?\r?$"#,
    r#""(md5[[:xdigit:]]{32})""#,
    r"[?&]appid=([[:xdigit:]]{32})",
];
const USER_AND_PASSWORD: &str =
    r#"(?:curl|https?|xh|wget)ARGS (?:-[uUa]|--(?:proxy-)?user|--auth)[ =]?["']?[^\s:"']*:([^\s"']+)"#;

fn spelled_out(source: &str) -> String {
    let string = r#"(?:"([^"\n]+)"|'([^'\n]+)')"#;
    source.replace("VALUE", r#"(?:STRING|([^\s"'`]+))"#).replace("STRING", string).replace("ARGS", r"(?:[^\n|]|\\\n)*?")
}

struct Position {
    pattern: Regex,
    secrecy: Secrecy,
    standing: Standing,
    kind: &'static str,
}

static POSITIONS: LazyLock<Vec<Position>> = LazyLock::new(|| {
    let lists = [
        (&[USER_AND_PASSWORD][..], Secrecy::Password, Standing::Literal, HEADER),
        (SURE, Secrecy::Password, Standing::Literal, ASSIGNMENT),
        (LIKELY, Secrecy::Password, Standing::Near, ASSIGNMENT),
        (POSSIBLE, Secrecy::Perhaps, Standing::Near, ASSIGNMENT),
    ];
    let positions = lists.into_iter().flat_map(|(sources, secrecy, standing, kind)| {
        sources.iter().map(move |source| Position { pattern: pattern(&spelled_out(source)), secrecy, standing, kind })
    });
    positions.collect()
});

pub fn find(text: &str, found: &mut Vec<SecretMatch>) {
    for Position { pattern, secrecy, standing, kind } in POSITIONS.iter().filter(|it| it.pattern.is_match(text)) {
        let values = pattern.captures_iter(text).map(|groups| last_group(&groups));
        let secrets = values.filter(|value| is_secret(value, *secrecy, *standing));
        found.extend(secrets.map(|value| SecretMatch::new(range_in(text, value), kind)));
    }
}
