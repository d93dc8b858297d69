//! A session as a file for others: HTML, Markdown or JSONL, with secrets redacted, on disk or in a gist.

pub mod gist;
mod highlight;
pub mod html;
mod markdown;
mod page;
mod redact;
mod secrets;

use macro_rules_attribute::apply;
pub use redact::{Finding, Redaction, Secrets};
pub use secrets::{Source, in_settings};

use crate::{
    error::Result,
    session::{Ix, Session, copy::Extent, json},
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
        match &*extension.to_ascii_lowercase() {
            "html" | "htm" => Some(Self::Html),
            "md" | "markdown" => Some(Self::Markdown),
            "jsonl" => Some(Self::Jsonl),
            _ => None,
        }
    }
}

/// The position, or the newest entry if nothing was said on the way to the position.
fn shown_end(session: &Session) -> Option<Ix> {
    let is_said = |&ix: &Ix| session[ix].is_for_reading();
    if session.ancestry(session.position).any(|ix| is_said(&ix)) {
        session.position
    } else {
        session.all().rfind(is_said)
    }
}

/// The session's lines that `format` draws from, without their secrets.
pub fn redacted(session: &Session, format: Format, secrets: Option<&Secrets>) -> Result<(Vec<String>, Vec<Finding>)> {
    let extent = if format == Format::Html { Extent::Tree } else { Extent::BranchWithName(shown_end(session)) };
    let mut lines = vec![json::line(&session.header.to_value().to_string())];
    session.copy(extent, &mut |line| {
        lines.push(line.to_owned());
        Ok(())
    })?;
    let findings = secrets.map(|secrets| redact::lines(&mut lines, secrets)).transpose()?;
    Ok((lines, findings.unwrap_or_default()))
}

/// Without `secrets`, nothing is redacted.
///
/// Everything is drawn from a redacted copy, so that no preview or title can show what a body hides.
pub fn export(session: &Session, format: Format, secrets: Option<&Secrets>) -> Result<(String, Vec<Finding>)> {
    let (lines, findings) = redacted(session, format, secrets)?;
    let text: String = lines.into_iter().collect();
    let copy = |text: String| SessionFile::of_lines(session.header.clone(), text.into_bytes()).map(|log| log.session());
    let text = match format {
        Format::Jsonl => text,
        Format::Html => page::render(&*copy(text)?)?,
        Format::Markdown => markdown::render(&*copy(text)?)?,
    };
    Ok((text, findings))
}
