//! API keys, by Pi's precedence: `auth.json`, then `models.json`, then the environment. Sign-ins stay Pi's.

use std::{process::Stdio, sync::LazyLock, time::Duration};

use dashmap::DashMap;
use regex::{Captures, Regex};

use super::{
    Config,
    models::{BUILT_IN, Model},
    settings::stated,
};
use crate::{
    error::{ErrorKind, Result},
    lenient::Table,
    session::json::pattern,
};

/// What key commands printed, so that it can be redacted without running them.
static PRINTED: LazyLock<DashMap<String, String>> = LazyLock::new(DashMap::new);

/// Stands for a key in what is recorded.
pub const HIDDEN_KEY: &str = "[a key, hidden by pitree]";

lenient! {
    /// One provider's entry in `auth.json`.
    pub(super) struct Credential {
        #[serde(rename = "type")]
        kind: String,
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
    pub headers: Vec<(String, String)>,
    pub bearer: bool,
}

impl Access {
    /// Servers quote keys in their errors.
    pub fn scrub(&self, text: &str) -> String {
        let secrets = self.headers.iter().map(|(_, value)| value).chain([&self.key]);
        let secrets = secrets.map(|it| without_scheme(it)).filter(|secret| secret.len() >= 8);
        secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "[key]"))
    }
}

impl Config {
    /// The key as configured: a literal, `$NAME` or `!command`. Nothing runs.
    pub(super) fn key_source(&self, provider: &str) -> Result<String> {
        let lacks = |reason: String| ErrorKind::NoModel.because(reason);
        let credential = self.auth.get(provider);
        if credential.is_some_and(|credential| credential.kind == "oauth") {
            return Err(lacks("it is signed in through Pi, and only Pi uses that sign-in".into()));
        }
        let stored = credential.and_then(|credential| stated(&credential.key));
        let configured = [self.providers.get(provider), BUILT_IN.get(provider)].into_iter().flatten();
        let sources: Vec<&str> = stored.into_iter().chain(configured.filter_map(|it| stated(&it.api_key))).collect();
        let is_usable = |source: &&&str| source.starts_with('!') || self.interpolate(provider, source).is_some();
        if let Some(&source) = sources.iter().find(is_usable) {
            return Ok(source.to_owned());
        }
        Err(match sources.first().and_then(|source| VARIABLE.find(source)) {
            Some(variable) => lacks(format!("{} is not set", variable.as_str())),
            None => lacks("models.json gives it no apiKey (any text does for a local server)".into()),
        })
    }

    pub async fn access(&self, model: &Model) -> Result<Access> {
        let provider = &model.reference.provider;
        let key = self.resolve(provider, &self.key_source(provider)?).await?;
        let mut headers = Vec::new();
        for (name, value) in model.spec.headers.iter() {
            headers.push((name.clone(), self.resolve(provider, value.as_deref().unwrap_or_default()).await?));
        }
        Ok(Access { key, headers, bearer: self.providers.get(provider).is_some_and(|it| it.auth_header) })
    }

    async fn resolve(&self, provider: &str, source: &str) -> Result<String> {
        let failed = |why: &str| ErrorKind::Config.because(format!("A key or header of provider {provider} {why}."));
        let Some(command) = source.strip_prefix('!') else {
            return self.interpolate(provider, source).ok_or_else(|| failed("names a variable that is not set"));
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

    fn interpolate(&self, provider: &str, source: &str) -> Option<String> {
        let mut complete = true;
        let text = VARIABLE.replace_all(source, |found: &Captures| {
            let Some(name) = found.get(1).or(found.get(2)).map(|name| name.as_str()) else {
                return found[0][1..].to_owned();
            };
            let own = self.auth.get(provider).and_then(|credential| credential.env.get(name));
            let value = own.map(String::as_str).or(self.env.variable(name));
            complete &= value.is_some();
            value.unwrap_or_default().to_owned()
        });
        complete.then(|| text.trim().to_owned())
    }

    /// Every credential that is known without running anything, for redaction.
    pub fn secrets(&self) -> Vec<String> {
        let mut secrets: Vec<String> = PRINTED.iter().map(|printed| printed.value().clone()).collect();
        let mut add = |provider: &str, source: &Option<String>| {
            let source = source.as_deref().filter(|source| !source.starts_with('!'));
            secrets.extend(source.and_then(|source| self.interpolate(provider, source)));
        };
        for (name, credential) in self.auth.iter() {
            for source in [&credential.key, &credential.access, &credential.refresh] {
                add(name, source);
            }
        }
        for (name, provider) in self.providers.iter().chain(BUILT_IN.iter()) {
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

    /// For text that is about to be recorded, such as the output of `env`.
    pub fn scrub(&self, text: &str) -> String {
        self.secrets().iter().fold(text.to_owned(), |text, secret| text.replace(secret, HIDDEN_KEY))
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
