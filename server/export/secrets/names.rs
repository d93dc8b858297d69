//! Whether a name says that its value is secret.

use std::sync::LazyLock;

use regex::Regex;

use crate::session::json::pattern;

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Secrecy {
    /// Only if it is long and random: most keys are no credentials.
    Perhaps,
    /// A machine makes it.
    Token,
    /// A machine or a person.
    Secret,
    /// It may be any word.
    Password,
}

/// Every name that says something has one of these in it.
pub static KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "(?i-u)pass|pw|psk|secret|tok|cred|key|auth|bearer|jwt|cookie|sess|sid|sig|salt|pepper|pat\\b|_sk\\b|pin|mnemonic|seed|hmac|licen[sc]e",
    )
});

/// After the telling word, one of these shows that the value is only about a secret.
const ABOUT: &str = "name names file files path dir url uri endpoint type kind length len size id ids count limit ttl \
    field header label hint title text message msg error regex pattern min max expiry expires expire expiration timeout \
    lifetime age policy prompt env var ref arn method mode provider format algorithm alg encryption encoder helper \
    prefix suffix param input placeholder required enabled version user username email domain host port scope scopes \
    issuer audience sock socket store storage manager service class model usage budget index at date time fingerprint \
    hash digest selector route page form strength rule rules template alias region location source level state status \
    hasher ms seconds minutes";
/// Before `key`, these make it a credential, and those make it none.
const SECRET_KEYS: &str = "api access private priv secret signing sign encryption enc crypto auth master license licence \
    account client app service admin subscription deploy session jwt hmac aes unseal recovery shared consumer write";
const OPEN_KEYS: &str = "public pub publishable primary foreign cache sort partition idempotency row object s3 site \
    storage map unique lookup query translation routing dedup dedupe gpg recv host anon";

pub fn mentions_a_secret(text: &str) -> bool {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i-u:pass|pwd|secret|token|credential|auth|(?:\b|_|api)key)|Key"));
    WORD.is_match(text)
}

pub fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

fn of_word(word: &str, before: &str) -> Option<Secrecy> {
    let ends = |endings: &[&str]| endings.iter().any(|ending| word.ends_with(ending));
    Some(match word {
        "bypass" | "compass" | "surpass" | "lowpass" | "highpass" | "oldpwd" => return None,
        "pw" | "psk" | "masterauth" | "mnemonic" | "pin" => Secrecy::Password,
        _ if ends(&[
            "password",
            "passwd",
            "pass",
            "pwd",
            "passphrase",
            "passcode",
            "passwort",
            "rootpw",
            "bindpw",
            "adminpw",
            "dbpw",
        ]) =>
        {
            Secrecy::Password
        }
        "phrase" if is_among("pass seed recovery", before) => Secrecy::Password,
        "salt" | "pepper" => Secrecy::Secret,
        "secret" if before == "existing" => return None,
        "pat" if !before.is_empty() && !is_among("re regex", before) => Secrecy::Token,
        _ if ends(&["secret"]) => Secrecy::Secret,
        "key" | "keys" if is_among(OPEN_KEYS, before) => return None,
        "key" if is_among("secret jwt signing encryption hmac", before) => Secrecy::Secret,
        "key" | "keys" if is_among(SECRET_KEYS, before) => Secrecy::Token,
        _ if word.strip_suffix("key").is_some_and(|start| is_among(SECRET_KEYS, start)) => Secrecy::Token,
        "auth" | "authorization" | "bearer" | "jwt" | "tok" | "cred" | "creds" => Secrecy::Token,
        _ if ends(&["token", "credential", "credentials"]) => Secrecy::Token,
        "key" | "keys" | "tokens" | "secrets" | "sig" | "signature" | "cookie" | "hmac" | "license" => Secrecy::Perhaps,
        "sk" | "sid" | "sessionid" | "phpsessid" | "jsessionid" => Secrecy::Perhaps,
        _ => return None,
    })
}

/// By the last of its words that says something: `GITHUB_TOKEN_READONLY` holds a token, and `token_url` none.
pub fn secrecy(name: &str) -> Option<Secrecy> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern("[A-Z]?[a-z]+|[A-Z]+"));
    // An acronym takes the capital of the word after it along, as in `APISecret`.
    static ACRONYM: LazyLock<Regex> = LazyLock::new(|| pattern("([A-Z])([A-Z][a-z])"));
    if name == "PWD" || name == "PASS" {
        // The shell's folder, or a test's result, more often than a password.
        return Some(Secrecy::Token);
    }
    let spaced = ACRONYM.replace_all(name, "${1}_$2");
    let words: Vec<_> = WORD.find_iter(&spaced).map(|word| word.as_str().to_ascii_lowercase()).collect();
    let before = |at: usize| at.checked_sub(1).map_or("", |before| &words[before]);
    let (at, secrecy) = (0..words.len()).rev().find_map(|at| Some((at, of_word(&words[at], before(at))?)))?;
    let after = &words[at + 1..];
    let is_about = after.last().is_some_and(|word| is_among(ABOUT, word)) && !name.ends_with("VAULT_SECRET_ID");
    let is_paging = words[at] == "token" && is_among("page next continuation cancellation pagination sync", before(at));
    let is_public = words.iter().any(|word| is_among("public publishable", word)) && secrecy < Secrecy::Secret;
    match after.len() {
        _ if is_about || is_paging || is_public => None,
        0 => Some(secrecy),
        // What follows may make it a message's key, as in `passwordMismatch`, or the name of another thing.
        _ if words[at] == "auth" || secrecy == Secrecy::Perhaps => Some(Secrecy::Perhaps),
        _ => Some(Secrecy::Token),
    }
}
