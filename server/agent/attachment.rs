//! A place in a file with its diagnostics, or a list of places, as part of a prompt.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use super::{BufferOwner, buffers, files::read_bytes};
use crate::{
    config::Config,
    error::{ErrorKind, Result},
    provider::image,
    session::{
        message::Block,
        transcript::{fence, file_language, wrap_attachment},
    },
    store::folder::real,
    text::{head, one_line, without_bom},
};

/// Lines shown on each side of a cursor.
const AROUND: usize = 30;
const MAX_LISTED: usize = 200;
const MAX_BYTES: usize = 200 << 10;

pub struct Attachment {
    pub path: PathBuf,
    pub place: FilePart,
    /// With their lines, from 0.
    pub diagnostics: Vec<(usize, String)>,
}

pub enum FilePart {
    Whole,
    Cursor(usize),
    /// The first and the last.
    Lines(usize, usize),
}

/// A diagnostic, or a line of a quickfix list.
pub struct Listed {
    pub path: Option<PathBuf>,
    pub line: Option<usize>,
    pub message: String,
}

impl Attachment {
    pub fn title(&self, config: &Config) -> String {
        let name = config.display_path(&self.path);
        match self.place {
            FilePart::Whole => name,
            FilePart::Cursor(at) => format!("{name}:{}", at + 1),
            FilePart::Lines(first, last) => format!("{name}:{}-{}", first + 1, last + 1),
        }
    }

    pub fn block(&self, config: &Config, editor: &dyn BufferOwner) -> Result<Block> {
        if let Some(image) = read_bytes(&self.path)?.and_then(|bytes| image::fit(&bytes)) {
            return Ok(image);
        }
        let name = config.display_path(&self.path);
        let missing = || ErrorKind::NotFound.because(format!("The attached file {name} does not exist."));
        let text = shown_text(editor, &self.path)?.ok_or_else(missing)?;
        let (lines, lead) = match self.place {
            FilePart::Whole => (0..=usize::MAX, "The whole file:".to_owned()),
            FilePart::Cursor(at) => {
                let first = at.saturating_sub(AROUND);
                let lead = format!("My cursor is on line {}. The file from line {}:", at + 1, first + 1);
                (first..=at + AROUND, lead)
            }
            FilePart::Lines(first, _) if first >= text.lines().count().max(1) => {
                return Err(ErrorKind::InvalidParams.because(format!("{name} has no line {}.", first + 1)));
            }
            FilePart::Lines(first, last) => (first..=last, "My selection:".into()),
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
        Ok(Block::text(config.scrub(&wrap_attachment(&self.title(config), &body))))
    }
}

fn shown_text(editor: &dyn BufferOwner, path: &Path) -> Result<Option<String>> {
    editor.shown_text(&real(path)).map_or_else(|| buffers::read(editor, path), |text| Ok(Some(text)))
}

/// Each place with its line of code. Also returns the list's label.
pub fn list_block(
    title: &str,
    places: &[Listed],
    config: &Config,
    editor: &dyn BufferOwner,
) -> Result<(String, Block)> {
    if places.is_empty() {
        return Err(ErrorKind::NothingToDo.because(format!("Nothing to attach: the list of {title} is empty.")));
    }
    let (mut texts, mut lines) = (HashMap::new(), Vec::new());
    for Listed { path, line, message } in places.iter().take(MAX_LISTED) {
        let Some(path) = path else {
            lines.push(message.clone());
            continue;
        };
        let number = line.map(|line| format!(":{}", line.saturating_add(1))).unwrap_or_default();
        lines.push(format!("{}{number}: {message}", config.display_path(path)));
        let text = texts.entry(path).or_insert_with(|| shown_text(editor, path).ok().flatten().unwrap_or_default());
        let code = line.and_then(|line| without_bom(text).lines().nth(line));
        lines.extend(code.map(|code| format!("    {}", one_line(code.chars(), 300))));
    }
    let mut body = fence("", &lines.join("\n"));
    if places.len() > MAX_LISTED {
        body += &format!("\n(These are the first {MAX_LISTED}.)");
    }
    let label = format!("{title} ({})", places.len());
    let block = Block::text(config.scrub(&wrap_attachment(&label, &body)));
    Ok((label, block))
}
