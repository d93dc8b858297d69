//! A skill or a prompt template: Markdown that may start with YAML.

use std::path::Path;

use serde::Deserialize;

use super::resources::read;
use crate::{
    error::{ErrorKind, Result},
    lenient::or_default,
};

#[derive(Default)]
pub struct MarkdownFile {
    pub front: FrontMatter,
    pub body: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case", default)]
pub struct FrontMatter {
    pub name: Option<String>,
    pub description: Option<String>,
    /// `[file]` without quotes is a list to YAML.
    #[serde(deserialize_with = "or_default")]
    pub argument_hint: Option<String>,
    pub disable_model_invocation: bool,
}

/// People write a sentence with a colon, or one that starts with a sign, where YAML wants quotes.
fn with_quotes(yaml: &str) -> String {
    let quoted = |line: &str| {
        let (name, value) =
            line.split_once(": ").filter(|(name, _)| matches!(*name, "description" | "argument-hint"))?;
        (!value.starts_with(['|', '>'])).then(|| format!("{name}: {}", serde_json::Value::from(value.trim())))
    };
    yaml.lines().map(|line| quoted(line).unwrap_or_else(|| line.into()) + "\n").collect()
}

impl MarkdownFile {
    pub fn read(path: &Path) -> Result<Self> {
        let failed = |cause: String| ErrorKind::Config.because(format!("Cannot read {}: {cause}.", path.display()));
        let text = read(path)?.ok_or_else(|| failed("it is no readable file".into()))?;
        let Some((yaml, body)) = text.trim_start().strip_prefix("---").and_then(|rest| rest.split_once("\n---")) else {
            return Ok(Self { front: FrontMatter::default(), body: text });
        };
        let front: Option<FrontMatter> = serde_norway::from_str(yaml)
            .or_else(|cause| serde_norway::from_str(&with_quotes(yaml)).map_err(|_| failed(cause.to_string())))?;
        Ok(Self { front: front.unwrap_or_default(), body: body.trim().to_owned() })
    }
}
