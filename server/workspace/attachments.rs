//! What a client attaches to a prompt, as the agent takes it.

use super::path_of;
use crate::{
    agent::attachment::{Attachment, Place},
    api::{self, Diagnostic, Range},
    error::Result,
    store::folder::real,
    text::one_line,
};

pub fn attachment(given: api::Attachment) -> Result<Attachment> {
    Ok(Attachment {
        path: real(&path_of(&given.uri)?),
        place: given.range.map_or(Place::Whole, place),
        diagnostics: given.diagnostics.into_iter().flatten().map(diagnostic).collect(),
    })
}

fn place(Range { start, end }: Range) -> Place {
    if start == end {
        return Place::Cursor(start.line as usize);
    }
    // A range that ends at the start of a line has none of that line.
    let last = end.line.saturating_sub(u32::from(end.character == 0));
    Place::Lines(start.line as usize, last.max(start.line) as usize)
}

fn diagnostic(diagnostic: Diagnostic) -> (usize, String) {
    let severity = match diagnostic.severity {
        Some(2) => "warning",
        Some(3 | 4) => "hint",
        _ => "error",
    };
    (diagnostic.range.start.line as usize, format!("{severity}: {}", one_line(diagnostic.message.chars(), 1000)))
}
