//! A place in a file, with its diagnostics, as part of a prompt.

use std::path::PathBuf;

use super::{Host, buffers, files::read_bytes};
use crate::{
    config::Config,
    error::{ErrorKind, Result},
    provider::image,
    session::{
        message::Block,
        transcript::{fence, file_language, wrap_attachment},
    },
    store::folder::real,
    text::{head, without_bom},
};

/// Lines shown on each side of a cursor.
const AROUND: usize = 30;
const MAX_BYTES: usize = 200 << 10;

pub struct Attachment {
    pub path: PathBuf,
    pub place: Place,
    /// With their lines, from 0.
    pub diagnostics: Vec<(usize, String)>,
}

pub enum Place {
    Whole,
    Cursor(usize),
    /// The first and the last.
    Lines(usize, usize),
}

impl Attachment {
    pub fn block(&self, config: &Config, host: &dyn Host) -> Result<Block> {
        if let Some(image) = read_bytes(&self.path)?.and_then(|bytes| image::fit(&bytes)) {
            return Ok(image);
        }
        let name = config.display_path(&self.path);
        let missing = || ErrorKind::NotFound.because(format!("The attached file {name} does not exist."));
        let text = match host.shown_text(&real(&self.path)) {
            Some(text) => text,
            None => buffers::read(host, &self.path)?.ok_or_else(missing)?,
        };
        let (lines, title, lead) = match self.place {
            Place::Whole => (0..=usize::MAX, name.clone(), "The whole file:".to_owned()),
            Place::Cursor(at) => {
                let first = at.saturating_sub(AROUND);
                let lead = format!("My cursor is on line {}. The file from line {}:", at + 1, first + 1);
                (first..=at + AROUND, format!("{name}:{}", at + 1), lead)
            }
            Place::Lines(first, last) => {
                (first..=last, format!("{name}:{}-{}", first + 1, last + 1), "My selection:".into())
            }
        };
        let shown = without_bom(&text).lines().enumerate().filter(|(at, _)| lines.contains(at));
        let shown = shown.map(|(_, line)| line).collect::<Vec<_>>().join("\n");
        let mut body = format!("{lead}\n{}", fence(file_language(&name), head(&shown, MAX_BYTES)));
        if shown.len() > MAX_BYTES {
            body += "\n(Cut at 200 KiB; read the file for the rest.)";
        }
        for (line, message) in self.diagnostics.iter().filter(|(line, _)| lines.contains(line)) {
            body += &format!("\n- Line {}, {message}", line + 1);
        }
        Ok(Block::text(config.scrub(&wrap_attachment(&title, &body))))
    }
}
