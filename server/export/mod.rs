//! A session as a file for others: HTML, Markdown or JSONL, with secrets redacted, on disk or in a gist.

pub mod gist;
mod highlight;
pub mod html;
mod markdown;
mod page;
mod redact;
mod secrets;

use macro_rules_attribute::apply;
pub use redact::Redaction;

use crate::{
    error::Result,
    session::{Session, copy::Extent, json},
    store::SessionFile,
};

#[apply(wire_enum)]
#[derive(Default, clap::ValueEnum)]
pub enum Format {
    /// The whole tree, as one page.
    #[default]
    Html,
    /// The active branch.
    #[value(alias = "md")]
    Markdown,
    /// The active branch, as a session that Pi opens.
    Jsonl,
}

impl Format {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Html => "html",
            Self::Markdown => "md",
            Self::Jsonl => "jsonl",
        }
    }

    pub fn of_extension(extension: &str) -> Option<Self> {
        let named = |format: &Self| format.extension().eq_ignore_ascii_case(extension);
        [Self::Html, Self::Markdown, Self::Jsonl]
            .into_iter()
            .find(named)
            .or((extension == "markdown").then_some(Self::Markdown))
    }
}

/// `secrets` are the keys that we know; `None` turns redaction off.
///
/// Everything is drawn from a redacted copy, so that no preview or title can show what a body hides.
pub fn export(session: &Session, format: Format, secrets: Option<Vec<String>>) -> Result<(String, Vec<Redaction>)> {
    let extent = if format == Format::Html { Extent::Tree } else { Extent::BranchWithName(session.position) };
    let mut lines = vec![json::line(&session.header.to_value().to_string())];
    session.copy(extent, &mut |line| {
        lines.push(line.to_owned());
        Ok(())
    })?;
    let redactions = secrets.map(|secrets| redact::lines(&mut lines, secrets)).transpose()?.unwrap_or_default();
    let text: String = lines.into_iter().collect();
    let copy = |text: String| SessionFile::of_lines(session.header.clone(), text.into_bytes()).map(|log| log.session());
    let text = match format {
        Format::Jsonl => text,
        Format::Html => page::render(&*copy(text)?)?,
        Format::Markdown => markdown::render(&*copy(text)?)?,
    };
    Ok((text, redactions))
}
