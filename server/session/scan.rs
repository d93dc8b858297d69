//! Reads one JSON object into the little that the index keeps of it. This is the hot path of opening a session.

use std::ops::Range;

use compact_str::CompactString;

use super::{
    EntryId, Flavor, Kind, POSITION_TYPE, Usage,
    attempts::{ATTEMPT_FIELD, ATTEMPT_TYPE},
    calls::ToolKind,
    walker::{Raw, Walker},
};
use crate::text::stable_hash;

/// What one entry says of itself, before its links are resolved.
#[derive(Debug)]
pub struct Record {
    pub id: Option<EntryId>,
    pub parent: Parent,
    pub kind: Kind,
    pub flavor: Flavor,
    pub time: Option<i64>,
    pub link: Link,
    /// A name, a label or a thinking level, in full.
    pub value: Option<String>,
    pub model: Option<(CompactString, CompactString)>,
    pub usage: Option<Usage>,
    /// Of a tool's result, those that the tool made with success, as a script does.
    pub calls: Vec<ScannedCall>,
    pub is_message: bool,
    pub attempt: u16,
}

#[derive(Debug)]
pub struct ScannedCall {
    pub id: CompactString,
    pub kind: ToolKind,
    /// As the model wrote it.
    pub path: Option<CompactString>,
    /// Where it lies in the entry.
    pub range: Range<usize>,
}

#[derive(Debug, PartialEq)]
pub enum Parent {
    Unstated,
    Root,
    Id(EntryId),
}

#[derive(Debug)]
pub enum Link {
    None,
    Entry(EntryId),
    /// Format 1 counts entries from the header.
    Ordinal(usize),
    Call(u64),
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly every value is an entry")]
pub enum Scanned {
    Header,
    Entry(Record),
}

/// `None` unless `bytes` is exactly one JSON object with a `type`.
pub fn scan(bytes: &[u8]) -> Option<Scanned> {
    let (mut walker, mut entry) = (Walker::new(bytes), Envelope::default());
    entry.read(&mut walker)?;
    (walker.at == bytes.len()).then(|| entry.finish())?
}

impl Record {
    pub fn new(kind: Kind, id: Option<EntryId>, parent: Parent) -> Self {
        Self {
            id,
            parent,
            kind,
            flavor: Flavor::Plain,
            time: None,
            link: Link::None,
            value: None,
            model: None,
            usage: None,
            calls: Vec::new(),
            is_message: false,
            attempt: 0,
        }
    }
}

/// The fields of an entry that the index needs, not yet decoded.
#[derive(Default)]
struct Envelope<'a> {
    entry_type: Raw<'a>,
    id: Raw<'a>,
    parent_id: Raw<'a>,
    timestamp: Raw<'a>,
    provider: Raw<'a>,
    model_id: Raw<'a>,
    thinking_level: Raw<'a>,
    first_kept_id: Raw<'a>,
    first_kept_index: Raw<'a>,
    target_id: Raw<'a>,
    label: Raw<'a>,
    name: Raw<'a>,
    custom_type: Raw<'a>,
    replacement: Raw<'a>,
    restores: Raw<'a>,
    attempt: Raw<'a>,
    display: Raw<'a>,
    usage: Option<Usage>,
    message: Message<'a>,
}

#[derive(Default)]
struct Message<'a> {
    role: Raw<'a>,
    provider: Raw<'a>,
    model: Raw<'a>,
    stop_reason: Raw<'a>,
    tool_call_id: Raw<'a>,
    is_error: Raw<'a>,
    exit_code: Raw<'a>,
    cancelled: Raw<'a>,
    display: Raw<'a>,
    usage: Option<Usage>,
    calls: Vec<ScannedCall>,
    /// It has a text or an image.
    says_something: bool,
}

fn name(raw: Raw) -> CompactString {
    raw.text().map(CompactString::from).unwrap_or_default()
}

fn entry_id(raw: Raw) -> Option<EntryId> {
    raw.text().map(|id| EntryId::from(&*id))
}

impl<'a> Envelope<'a> {
    fn read(&mut self, walker: &mut Walker<'a>) -> Option<()> {
        walker.fields(|key, it| match key {
            b"type" => it.read(&mut self.entry_type),
            b"id" => it.read(&mut self.id),
            b"parentId" => it.read(&mut self.parent_id),
            b"timestamp" => it.read(&mut self.timestamp),
            b"message" => self.message.read(it),
            b"provider" => it.read(&mut self.provider),
            b"modelId" => it.read(&mut self.model_id),
            b"thinkingLevel" => it.read(&mut self.thinking_level),
            b"firstKeptEntryId" => it.read(&mut self.first_kept_id),
            b"firstKeptEntryIndex" => it.read(&mut self.first_kept_index),
            b"targetId" => it.read(&mut self.target_id),
            b"label" => it.read(&mut self.label),
            b"name" => it.read(&mut self.name),
            b"customType" => it.read(&mut self.custom_type),
            b"replacement" => it.read(&mut self.replacement),
            b"display" => it.read(&mut self.display),
            b"restores" => it.read(&mut self.restores),
            b"usage" => read_usage(it, self.usage.insert(Usage::default())),
            key if key == ATTEMPT_FIELD.as_bytes() => it.read(&mut self.attempt),
            _ => it.skip(),
        })
    }

    fn finish(self) -> Option<Scanned> {
        let parent = match entry_id(self.parent_id) {
            Some(id) => Parent::Id(id),
            None if self.parent_id.is("null") => Parent::Root,
            None => Parent::Unstated,
        };
        let mut record = Record::new(Kind::Unknown, entry_id(self.id), parent);
        record.time = self.timestamp.text().and_then(|time| super::time::parse(&time));
        record.link = entry_id(self.target_id).map_or(Link::None, Link::Entry);
        record.attempt = self.attempt.count().try_into().unwrap_or(u16::MAX);
        let mut with_value = |kind: Kind, value: Raw| {
            record.value = value.text().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
            kind
        };
        let is_unshown = self.display.is("false") || self.message.display.is("false");
        record.kind = match &*self.entry_type.text()? {
            "session" => return Some(Scanned::Header),
            "message" => self.message.fill(&mut record),
            "custom_message" => Kind::CustomMessage,
            "compaction" => {
                let ordinal = || Link::Ordinal(self.first_kept_index.count() as usize);
                record.link = entry_id(self.first_kept_id).map_or_else(ordinal, Link::Entry);
                Kind::Compaction
            }
            "branch_summary" => Kind::BranchSummary,
            "model_change" => {
                record.model = Some((name(self.provider), name(self.model_id)));
                Kind::ModelChange
            }
            "thinking_level_change" => with_value(Kind::ThinkingChange, self.thinking_level),
            "label" => with_value(Kind::Label, self.label),
            "session_info" => with_value(Kind::Name, self.name),
            "context_edit" => {
                record.flavor = match (self.replacement.is("null"), self.restores.is("true")) {
                    (true, _) => Flavor::Omits,
                    (_, true) => Flavor::Restores,
                    _ => Flavor::Plain,
                };
                Kind::ContextEdit
            }
            "custom" if name(self.custom_type) == POSITION_TYPE => Kind::Position,
            "custom" if name(self.custom_type) == ATTEMPT_TYPE => {
                record.flavor = Flavor::EndsAttempt;
                Kind::Custom
            }
            "custom" => Kind::Custom,
            "usage" => Kind::Usage,
            _ => Kind::Unknown,
        };
        if record.kind == Kind::CustomMessage && is_unshown {
            record.flavor = Flavor::Unshown;
        }
        if matches!(record.kind, Kind::Usage | Kind::Compaction | Kind::BranchSummary) {
            record.usage = self.usage;
        }
        Some(Scanned::Entry(record))
    }
}

impl<'a> Message<'a> {
    fn read(&mut self, walker: &mut Walker<'a>) -> Option<()> {
        walker.fields(|key, it| match key {
            b"role" => it.read(&mut self.role),
            b"content" => it.items(|it| self.read_block(it)),
            b"nestedCalls" => {
                it.fields(|key, it| if key == b"calls" { it.items(|it| self.read_block(it)) } else { it.skip() })
            }
            b"provider" => it.read(&mut self.provider),
            b"model" => it.read(&mut self.model),
            b"stopReason" => it.read(&mut self.stop_reason),
            b"toolCallId" => it.read(&mut self.tool_call_id),
            b"isError" => it.read(&mut self.is_error),
            b"exitCode" => it.read(&mut self.exit_code),
            b"display" => it.read(&mut self.display),
            b"cancelled" => it.read(&mut self.cancelled),
            b"usage" => read_usage(it, self.usage.insert(Usage::default())),
            _ => it.skip(),
        })
    }

    fn read_block(&mut self, walker: &mut Walker<'a>) -> Option<()> {
        let start = walker.at;
        let [mut block_type, mut text, mut id, mut tool, mut path, mut file_path, mut status] = [Raw::default(); 7];
        walker.fields(|key, it| match key {
            b"type" => it.read(&mut block_type),
            b"text" => it.read(&mut text),
            b"id" => it.read(&mut id),
            b"name" => it.read(&mut tool),
            b"status" => it.read(&mut status),
            b"arguments" => it.fields(|key, it| match key {
                b"path" => it.read(&mut path),
                b"file_path" => it.read(&mut file_path),
                _ => it.skip(),
            }),
            _ => it.skip(),
        })?;
        self.says_something |= block_type.is("\"image\"") || text.has_words();
        if block_type.is("\"toolCall\"") || status.is("\"ok\"") {
            let path = path.text().or_else(|| file_path.text()).map(CompactString::from);
            let (kind, range) = (ToolKind::of(&name(tool)), start..walker.at);
            self.calls.push(ScannedCall { id: name(id), kind, path, range });
        }
        Some(())
    }

    fn fill(self, record: &mut Record) -> Kind {
        record.is_message = true;
        match &*self.role.text().unwrap_or_default() {
            "user" => Kind::User,
            "assistant" => {
                record.flavor = match &*self.stop_reason.text().unwrap_or_default() {
                    "error" => Flavor::Failed,
                    "aborted" => Flavor::Aborted,
                    _ if !self.says_something && !self.calls.is_empty() => Flavor::OnlyCalls,
                    _ => Flavor::Plain,
                };
                record.model = Some((name(self.provider), name(self.model)));
                (record.usage, record.calls) = (self.usage, self.calls);
                Kind::Assistant
            }
            "toolResult" => {
                record.link = Link::Call(stable_hash(self.tool_call_id.text().unwrap_or_default().as_bytes()));
                (record.usage, record.calls) = (self.usage, self.calls);
                if self.is_error.is("true") {
                    record.flavor = Flavor::Failed;
                }
                Kind::ToolResult
            }
            "bashExecution" => {
                if self.cancelled.is("true") {
                    record.flavor = Flavor::Aborted;
                } else if self.exit_code.number() != 0.0 {
                    record.flavor = Flavor::Failed;
                }
                Kind::Bash
            }
            "custom" | "hookMessage" => Kind::CustomMessage,
            "system" => Kind::System,
            _ => Kind::Unknown,
        }
    }
}

fn read_usage(walker: &mut Walker, usage: &mut Usage) -> Option<()> {
    walker.fields(|key, it| {
        let count = match key {
            b"input" => &mut usage.input,
            b"output" => &mut usage.output,
            b"cacheRead" => &mut usage.cache_read,
            b"cacheWrite" => &mut usage.cache_write,
            b"totalTokens" => &mut usage.total_tokens,
            b"cost" => {
                return it.fields(|key, it| match key {
                    b"total" => it.value().map(|total| usage.cost.total = total.number()),
                    _ => it.skip(),
                });
            }
            _ => return it.skip(),
        };
        it.value().map(|value| *count = value.count())
    })
}
