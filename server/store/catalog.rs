//! What a session list shows of each file, kept in a disposable cache so that only changed files are read.

use std::{
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{
    folder::{FileOnDisk, Scope, Storage, files_in, header_of},
    lines::Line,
    reader::open_bytes,
    write::staged_in,
};
use crate::{
    session::{
        Bodies, Flavor, Kind, Span,
        line::{Piece, pieces},
        preview, title,
    },
    text::stable_hash,
};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Summary {
    pub path: PathBuf,
    pub id: String,
    pub cwd: PathBuf,
    pub name: Option<String>,
    pub first_message: String,
    /// From the first prompt that says something, where that differs from `first_message`.
    #[serde(skip_serializing_if = "Option::is_none")]
    gist: Option<String>,
    /// How many more prompts may be tried for it.
    #[serde(skip)]
    prompts_to_try: usize,
    pub message_count: u64,
    pub created: i64,
    /// The time of the last message.
    pub modified: i64,
    /// That message is a reply that ended its turn well.
    #[serde(default)]
    pub is_answered: bool,
    pub parent_session: Option<PathBuf>,
    stamp: (u64, SystemTime),
}

impl Storage {
    /// Newest first.
    pub fn summaries(&self, scope: Scope) -> Vec<Summary> {
        let mut summaries: Vec<Summary> =
            self.folders(scope).par_iter().flat_map(|it| self.folder_summaries(it)).collect();
        let (is_in_scope, mut known) = (self.scope_test(scope), HashMap::default());
        summaries.retain(|it| *known.entry(it.cwd.clone().into_os_string()).or_insert_with(|| is_in_scope(&it.cwd)));
        summaries.sort_by(|a, b| (b.modified, &b.path).cmp(&(a.modified, &a.path)));
        summaries
    }

    fn folder_summaries(&self, folder: &Path) -> Vec<Summary> {
        let cache = self.cache.join(format!("list-2-{:016x}.json", stable_hash(folder.as_os_str().as_encoded_bytes())));
        let cached: Vec<Summary> =
            fs::read(&cache).ok().and_then(|it| serde_json::from_slice(&it).ok()).unwrap_or_default();
        let mut cached: HashMap<_, _> = cached.into_iter().map(|it| (it.path.clone().into_os_string(), it)).collect();
        let (mut summaries, mut changed) = (Vec::new(), Vec::new());
        for file in files_in(folder) {
            match cached.remove(file.path.as_os_str()).filter(|summary| summary.stamp == (file.len, file.modified)) {
                Some(summary) => summaries.push(summary),
                None => changed.push(file),
            }
        }
        let known = summaries.len();
        summaries.par_extend(changed.par_iter().filter_map(Summary::of));
        if summaries.len() > known || !cached.is_empty() {
            // The list is right without its cache.
            let _ = self.store(&cache, &summaries);
        }
        summaries
    }

    fn store(&self, cache: &Path, summaries: &[Summary]) -> std::io::Result<()> {
        let staged = staged_in(&self.cache)?;
        fs::write(&staged, serde_json::to_vec(summaries)?)?;
        staged.persist(cache)?;
        Ok(())
    }
}

impl Summary {
    pub fn of(file: &FileOnDisk) -> Option<Self> {
        let (bytes, len) = open_bytes(&file.path).ok()?;
        let header = header_of(&file.path)?;
        let mut summary = Self {
            path: file.path.clone(),
            id: header.id,
            cwd: header.cwd,
            name: None,
            first_message: String::new(),
            gist: None,
            prompts_to_try: title::PROMPTS_TRIED,
            message_count: 0,
            created: header.created,
            modified: header.created,
            is_answered: false,
            parent_session: header.parent_session,
            stamp: (file.len, file.modified),
        };
        let mut last_counted = None;
        let visit = |line: Line| {
            let text = line.text.unwrap_or_default();
            // Nearly all bytes are in messages as Pi writes them, of which only the first prompt and the last are needed.
            if summary.prompts_to_try == 0 && text.starts_with(br#"{"type":"message","#) && text.ends_with(b"}}") {
                summary.message_count += 1;
                last_counted = Some(Span { offset: line.offset, len: text.len() as u32 });
            } else {
                summary.message_count += summary.read(text);
            }
            true
        };
        bytes.lines(0..len, len, false, visit).ok()?;
        if let Some(span) = last_counted {
            summary.read(&bytes.read(span).ok()?);
        }
        Some(summary)
    }

    pub fn title(&self) -> &str {
        let first_message = Some(&self.first_message).filter(|text| !text.is_empty());
        self.name.as_ref().or(self.gist.as_ref()).or(first_message).map_or("(no messages)", String::as_str)
    }

    /// Returns how many messages the line holds.
    fn read(&mut self, line: &[u8]) -> u64 {
        let mut messages = 0;
        pieces(line, |piece| {
            let Piece::Entry(range, record) = piece else { return };
            if record.is_message {
                messages += 1;
                self.is_answered =
                    record.kind == Kind::Assistant && record.flavor == Flavor::Plain && record.calls.is_empty();
                self.modified = self.modified.max(record.time.unwrap_or_default());
            }
            if self.created == 0 {
                self.created = record.time.unwrap_or_default();
            }
            match record.kind {
                Kind::User if self.prompts_to_try > 0 => {
                    let prompt = &line[range];
                    if self.first_message.is_empty() {
                        self.first_message = preview::of_entry(prompt, record.kind, record.flavor, &self.cwd);
                    }
                    let gist = title::of_prompt(prompt);
                    self.prompts_to_try = if gist.is_some() { 0 } else { self.prompts_to_try - 1 };
                    self.gist = gist.filter(|gist| *gist != self.first_message);
                }
                Kind::Name => self.name = record.value,
                _ => {}
            }
        });
        messages
    }
}
