//! API keys, by Pi's precedence: `auth.json`, then `models.json`, then the environment. Sign-ins stay Pi's.

use std::{collections::HashMap, process::Stdio, sync::LazyLock, time::Duration};

use dashmap::DashMap;
use futures_util::future::OptionFuture;
use regex::{Captures, Regex};

use super::{Config, catalog::PROVIDERS, models::Model, settings::stated};
use crate::{
    error::{ErrorKind, Result},
    lenient::Table,
    session::json::pattern,
};

/// What key commands printed, so that it can be redacted without running them.
static PRINTED: LazyLock<DashMap<String, String>> = LazyLock::new(DashMap::new);

/// Anthropic's variables that hold no API key.
const BEARER_TOKEN: &str = "$ANTHROPIC_AUTH_TOKEN";
const SIGN_IN_TOKEN: &str = "$ANTHROPIC_OAUTH_TOKEN";

/// Stands for a key in what is recorded.
pub const HIDDEN_KEY: &str = "[a key, hidden by pitree]";

lenient! {
    /// One provider's entry in `auth.json`.
    pub(super) struct Credential {
        r#type: String,
        /// A literal, `$NAME` or `!command`.
        key: Option<String>,
        /// Variables for this provider alone.
        env: Table<String>,
        access: Option<String>,
        refresh: Option<String>,
    }
}

/// Deliberately not `Debug`.
pub struct Access {
    pub key: String,
    pub key_place: KeyPlace,
    /// They take the place of ours. One without a value is not sent.
    pub headers: Vec<(String, Option<String>)>,
}

#[derive(Clone, Copy)]
pub enum KeyPlace {
    /// Where the API has it.
    Usual,
    /// There, and as a bearer token in `Authorization`.
    AlsoBearer,
    /// As a bearer token in this header alone.
    Only(&'static str),
}

impl Access {
    /// Servers quote keys in their errors.
    pub fn scrub(&self, text: &str) -> String {
        let secrets = self.headers.iter().flat_map(|(_, value)| value).chain([&self.key]);
        let secrets = secrets.map(|it| without_scheme(it)).filter(|secret| secret.len() >= 8);
        secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "[key]"))
    }
}

impl Config {
    /// The first that the user has configured: a literal, `$NAME` or `!command`. If that one is of no use, no other
    /// takes its place, since it may have been meant for another server.
    fn configured_key(&self, provider: &str) -> Option<String> {
        let stored = self.auth.get(provider).and_then(|credential| stated(&credential.key));
        let given = stored.or_else(|| stated(&self.providers.get(provider)?.api_key)).map(str::to_owned);
        given.or_else(|| {
            let variables = &PROVIDERS.get(provider)?.key_variables;
            let is_usable =
                |name: &&&str| self.provider_variable(provider, name).is_some() && !self.is_for_gateway(name);
            let set = variables.iter().find(is_usable);
            Some(format!("${}", set.or(variables.last())?))
        })
    }

    /// Other tools send Anthropic's bearer token to `ANTHROPIC_BASE_URL`. We do only if models.json names that too.
    fn is_for_gateway(&self, variable: &str) -> bool {
        let ours =
            self.providers.get("anthropic").and_then(|it| stated(&it.base_url)).unwrap_or("https://api.anthropic.com");
        let differs = |theirs: &str| theirs.trim_end_matches('/') != ours.trim_end_matches('/');
        variable == &BEARER_TOKEN[1..] && self.env.variable("ANTHROPIC_BASE_URL").is_some_and(differs)
    }

    pub(super) fn is_signed_in(&self, provider: &str) -> bool {
        self.auth.get(provider).is_some_and(|credential| credential.r#type == "oauth")
            || self.configured_key(provider).is_some_and(|source| source == SIGN_IN_TOKEN)
    }

    pub(super) fn has_credentials(&self, provider: &str) -> bool {
        self.is_signed_in(provider) || self.key_source(provider).is_ok()
    }

    /// The configured key, if it can be had. Nothing runs.
    pub(super) fn key_source(&self, provider: &str) -> Result<String> {
        let why_not = match self.configured_key(provider) {
            Some(source) if source == SIGN_IN_TOKEN => {
                format!("{source} is a sign-in, and only Pi uses it. Unset it to have an API key billed in its place")
            }
            _ if self.is_signed_in(provider) => "it is signed in through Pi, and only Pi uses that sign-in".into(),
            Some(source) if source.starts_with('!') => return Ok(source),
            Some(source) => match self.interpolate(provider, &source) {
                Ok(_) => return Ok(source),
                Err(variable) => format!("{variable} is not set"),
            },
            None => "models.json gives it no apiKey (any text does for a local server)".into(),
        };
        Err(ErrorKind::NoModel.because(why_not))
    }

    /// Cloudflare's addresses hold the names of variables, in braces.
    pub(super) fn fill_in_account(&self, provider: &str, base_url: &str) -> Result<String> {
        let source = base_url.replace('$', "$$").replace("{CLOUDFLARE_", "${CLOUDFLARE_");
        self.interpolate(provider, &source).map_err(|name| ErrorKind::NoModel.because(format!("{name} is not set")))
    }

    pub async fn access(&self, model: &Model) -> Result<Access> {
        let provider = model.reference.provider.as_str();
        let source = self.key_source(provider)?;
        let key_place = match PROVIDERS.get(provider).and_then(|it| it.key_header) {
            Some(header) => KeyPlace::Only(header),
            None if source == BEARER_TOKEN => KeyPlace::Only("authorization"),
            None if self.providers.get(provider).is_some_and(|it| it.auth_header) => KeyPlace::AlsoBearer,
            None => KeyPlace::Usual,
        };
        let mut headers = Vec::new();
        for (name, source) in model.spec.headers.iter() {
            let value = OptionFuture::from(source.as_deref().map(|source| self.resolve(provider, source))).await;
            headers.push((name.clone(), value.transpose()?));
        }
        Ok(Access { key: self.resolve(provider, &source).await?, key_place, headers })
    }

    async fn resolve(&self, provider: &str, source: &str) -> Result<String> {
        let failed = |why: &str| ErrorKind::Config.because(format!("A key or header of provider {provider} {why}."));
        let Some(command) = source.strip_prefix('!') else {
            return self
                .interpolate(provider, source)
                .map_err(|name| failed(&format!("needs {name}, which is not set")));
        };
        // As in Pi, a command in auth.json runs once, and one in models.json each time.
        let is_stored = self.auth.get(provider).is_some_and(|credential| credential.key.as_deref() == Some(source));
        if is_stored && let Some(known) = PRINTED.get(command) {
            return Ok(known.clone());
        }
        let mut shell = tokio::process::Command::new(self.shell()?);
        shell.args(["-c", command]).stdin(Stdio::null()).kill_on_drop(true);
        let output = tokio::time::timeout(Duration::from_secs(30), shell.output()).await.ok().and_then(Result::ok);
        let printed =
            output.filter(|it| it.status.success()).map(|it| String::from_utf8_lossy(&it.stdout).trim().to_owned());
        let key = printed.filter(|key| !key.is_empty()).ok_or_else(|| failed("comes from a command that gave none"))?;
        PRINTED.insert(command.to_owned(), key.clone());
        Ok(key)
    }

    fn provider_variable(&self, provider: &str, name: &str) -> Option<&str> {
        let own = self.auth.get(provider).and_then(|credential| credential.env.get(name));
        own.map(String::as_str).or(self.env.variable(name))
    }

    /// Fails with a variable that is not set.
    fn interpolate(&self, provider: &str, source: &str) -> Result<String, String> {
        let mut unset = None;
        let text = VARIABLE.replace_all(source, |found: &Captures| {
            let Some(name) = found.get(1).or(found.get(2)).map(|name| name.as_str()) else {
                return found[0][1..].to_owned();
            };
            let value = self.provider_variable(provider, name);
            unset = unset.take().or(value.is_none().then(|| format!("${name}")));
            value.unwrap_or_default().to_owned()
        });
        unset.map_or(Ok(text.trim().to_owned()), Err)
    }

    /// Every credential that is known without running anything, for redaction.
    pub fn secrets(&self) -> Vec<String> {
        let mut secrets: Vec<String> = PRINTED.iter().map(|printed| printed.value().clone()).collect();
        let mut add = |provider: &str, source: &Option<String>| {
            let source = source.as_deref().filter(|source| !source.starts_with('!'));
            secrets.extend(source.and_then(|source| self.interpolate(provider, source).ok()));
        };
        for (name, credential) in self.auth.iter() {
            for source in [&credential.key, &credential.access, &credential.refresh] {
                add(name, source);
            }
        }
        for (name, provider) in self.providers.iter() {
            add(name, &provider.api_key);
            let models = provider.models.iter().chain(provider.model_overrides.values());
            for (header, source) in models.flat_map(|model| model.headers.iter()).chain(provider.headers.iter()) {
                if SECRET_HEADER.is_match(header) {
                    add(name, source);
                }
            }
        }
        let secret_name =
            |name: &str| ["_API_KEY", "_TOKEN", "_SECRET", "_SECRET_ACCESS_KEY"].iter().any(|it| name.ends_with(it));
        secrets.extend(self.env.variables.iter().filter(|(name, _)| secret_name(name)).map(|(_, value)| value.clone()));
        secrets.iter_mut().for_each(|secret| *secret = without_scheme(secret).to_owned());
        // A local server's dummy key is an ordinary word.
        secrets.retain(|secret| secret.len() >= 8 && !(secret.len() < 12 && secret.chars().all(char::is_alphabetic)));
        secrets
    }

    /// Without each that holds a credential, or is named like one.
    pub fn without_credentials(&self, mut variables: HashMap<String, String>) -> HashMap<String, String> {
        static NAME: LazyLock<Regex> = LazyLock::new(|| {
            pattern("(?i)(^|_)(API_?KEY|ACCESS_KEY|PRIVATE_KEY|TOKEN|AUTHTOKEN|SECRET|PASSWORD|CREDENTIALS)(_|$)")
        });
        let secrets = self.secrets();
        variables.retain(|name, value| !NAME.is_match(name) && !secrets.iter().any(|secret| value.contains(secret)));
        variables
    }

    /// For text that is about to be recorded, such as the output of `env`.
    pub fn scrub(&self, text: &str) -> String {
        self.scrubber()(text)
    }

    /// The same for many texts.
    pub fn scrubber(&self) -> impl Fn(&str) -> String {
        let secrets = self.secrets();
        move |text| secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, HIDDEN_KEY))
    }

    pub async fn github_token(&self) -> Result<String> {
        if let Some(token) = self.env.variable("GH_TOKEN").or(self.env.variable("GITHUB_TOKEN")) {
            return Ok(token.trim().to_owned());
        }
        let missing =
            || ErrorKind::Share.because("No GitHub token. Set GH_TOKEN or GITHUB_TOKEN, or run `gh auth login`.");
        let mut gh = tokio::process::Command::new(self.env.program("gh").ok_or_else(missing)?);
        let output =
            gh.args(["auth", "token"]).stdin(Stdio::null()).kill_on_drop(true).output().await.map_err(|_| missing())?;
        let token = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        if output.status.success() && !token.is_empty() { Ok(token) } else { Err(missing()) }
    }
}

/// The secret part of `Bearer …`, which a server or a file may hold alone.
fn without_scheme(value: &str) -> &str {
    value.split_once(' ').filter(|(scheme, _)| scheme.chars().all(char::is_alphabetic)).map_or(value, |it| it.1.trim())
}

static SECRET_HEADER: LazyLock<Regex> = LazyLock::new(|| pattern("(?i)auth|key|token|secret|cookie"));
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$(?:[$!]|\{(\w+)\}|([A-Za-z_]\w*))"));
