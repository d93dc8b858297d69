//! What a client attaches to a prompt, as the agent takes it.

use crate::{
    agent::attachment::{Attachment, FilePart, Listed},
    api::{self, Diagnostic, ListedPlace, Range},
    error::Result,
    store::folder::real,
    text::one_line,
    workspace::path_of,
};

pub fn attachment(given: api::Attachment) -> Result<Attachment> {
    Ok(Attachment {
        path: real(&path_of(&given.uri)?),
        place: given.range.map_or(FilePart::Whole, place),
        diagnostics: given.diagnostics.into_iter().flatten().map(diagnostic).collect(),
    })
}

fn place(Range { start, end }: Range) -> FilePart {
    if start == end {
        return FilePart::Cursor(start.line as usize);
    }
    // A range that ends at the start of a line has none of that line.
    let last = end.line.saturating_sub(u32::from(end.character == 0));
    FilePart::Lines(start.line as usize, last.max(start.line) as usize)
}

/// A place that is in no file, such as an untitled buffer, keeps only its message.
pub fn listed_place(ListedPlace { uri, line, message, severity }: ListedPlace) -> Listed {
    let message = if severity.is_some() { with_severity(severity, &message) } else { one_line(message.chars(), 1000) };
    Listed { path: uri.and_then(|uri| path_of(&uri).ok()).map(|path| real(&path)), line, message }
}

fn diagnostic(diagnostic: Diagnostic) -> (usize, String) {
    (diagnostic.range.start.line as usize, with_severity(diagnostic.severity, &diagnostic.message))
}

fn with_severity(severity: Option<i32>, message: &str) -> String {
    let severity = match severity {
        Some(2) => "warning",
        Some(3 | 4) => "hint",
        _ => "error",
    };
    format!("{severity}: {}", one_line(message.chars(), 1000))
}
