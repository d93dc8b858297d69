//! Reads one JSON object into the little that the index keeps of it. This is the hot path of opening a session.

use std::{borrow::Cow, fmt, marker::PhantomData};

use compact_str::CompactString;
use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;

use super::{
    EntryId, Flavor, Kind, ModelRef, POSITION_TYPE, Usage, abridge::abridge, calls::ToolKind, json,
    transcript::ATTACHMENT,
};
use crate::text::{one_line, short_count, stable_hash};

const PREVIEW_CHARS: usize = 160;

/// What one entry says of itself, before its links are resolved.
#[derive(Debug)]
pub struct Record {
    pub id: Option<EntryId>,
    pub parent: Parent,
    pub kind: Kind,
    pub flavor: Flavor,
    pub time: Option<i64>,
    pub preview: Box<str>,
    pub link: Link,
    /// A name, a label or a thinking level, in full.
    pub value: Option<String>,
    pub model: Option<(CompactString, CompactString)>,
    pub usage: Option<Usage>,
    pub calls: Vec<ScannedCall>,
    pub is_message: bool,
}

#[derive(Debug)]
pub struct ScannedCall {
    pub id: CompactString,
    pub kind: ToolKind,
    /// As the model wrote it.
    pub path: Option<CompactString>,
    pub title: Box<str>,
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
    let read = |text: &str| serde_json::from_str::<Envelope>(text).ok().map(Envelope::finish);
    if bytes.first() != Some(&b'{') || bytes.last() != Some(&b'}') {
        return None;
    }
    let sound = simdutf8::basic::from_utf8(bytes).ok();
    let short = sound.map(|text| if text.starts_with(r#"{"type":"message","#) { abridge(text) } else { text.into() });
    short.as_deref().and_then(read).or_else(|| read(&json::mend(bytes)))?
}

impl Record {
    pub fn new(kind: Kind, id: Option<EntryId>, parent: Parent) -> Self {
        Self {
            id,
            parent,
            kind,
            flavor: Flavor::Plain,
            time: None,
            preview: Box::default(),
            link: Link::None,
            value: None,
            model: None,
            usage: None,
            calls: Vec::new(),
            is_message: false,
        }
    }

    fn describe(&mut self, kind: Kind, preview: String) {
        self.kind = kind;
        self.preview = preview.as_str().into();
    }
}

/// A field of any type, left undecoded.
#[derive(Default, Clone, Copy)]
struct Raw<'a>(Option<&'a str>);

impl<'de: 'a, 'a> Deserialize<'de> for Raw<'a> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(input).map(|raw| Self(Some(raw.get())))
    }
}

impl<'a> Raw<'a> {
    fn text(self) -> Option<Cow<'a, str>> {
        json::literal(self.0?).filter(|text| !text.is_empty())
    }

    fn name(self) -> CompactString {
        self.text().map(CompactString::from).unwrap_or_default()
    }

    fn id(self) -> Option<EntryId> {
        self.text().map(|id| EntryId::from(&*id))
    }

    fn preview(self) -> String {
        one_line(json::literal_chars(self.0.unwrap_or_default()), PREVIEW_CHARS)
    }

    fn number(self) -> f64 {
        self.0.and_then(|raw| raw.parse().ok()).filter(|number: &f64| number.is_finite()).unwrap_or_default()
    }

    fn count(self) -> u64 {
        u64::from(self.number() as u32)
    }

    fn is(self, json: &str) -> bool {
        self.0 == Some(json)
    }
}

/// A field that should hold `T`s. Any other shape is tolerated, so that one odd field does not cost the entry.
#[derive(Default)]
enum Loose<T> {
    #[default]
    Other,
    Preview(String),
    One(Box<T>),
    Many(Vec<Loose<T>>),
}

impl<T> Loose<T> {
    fn one(&self) -> Option<&T> {
        if let Self::One(value) = self { Some(value) } else { None }
    }

    fn many(&self) -> impl Iterator<Item = &T> {
        (if let Self::Many(values) = self { values.as_slice() } else { &[] }).iter().filter_map(Self::one)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Loose<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(LooseVisitor(PhantomData))
    }
}

struct LooseVisitor<T>(PhantomData<T>);

macro_rules! other {
    ($($method:ident($($value:ty)?))*) => {
        $(fn $method<E>(self $(, _: $value)?) -> Result<Self::Value, E> { Ok(Loose::Other) })*
    };
}

impl<'de, T: Deserialize<'de>> de::Visitor<'de> for LooseVisitor<T> {
    type Value = Loose<T>;

    other!(visit_unit() visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_f64(f64));

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any JSON")
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Loose::Preview(one_line(text.chars(), PREVIEW_CHARS)))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(de::value::MapAccessDeserializer::new(map)).map(|value| Loose::One(Box::new(value)))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(items)).map(Loose::Many)
    }
}

/// Declares a struct of borrowed, optional fields: the plain names are `Raw`, the rest are `Loose`.
macro_rules! fields {
    ($name:ident { $($raw:ident)* $(, $loose:ident: $inner:ident)* }) => {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct $name<'a> {
            $(#[serde(borrow)] $raw: Raw<'a>,)*
            $(#[serde(borrow)] $loose: Loose<$inner<'a>>,)*
        }
    };
}

fields!(Envelope {
    r#type id parent_id timestamp provider model_id thinking_level summary first_kept_entry_id first_kept_entry_index
    tokens_before target_id label name custom_type replacement restores kind,
    message: Message, content: Block, usage: Tokens
});
fields!(Message {
    role provider model stop_reason error_message tool_call_id tool_name is_error command exit_code cancelled summary,
    content: Block, usage: Tokens
});
fields!(Block { r#type text id name, arguments: Arguments });
fields!(Arguments { path file_path command pattern query url });
fields!(Tokens { input output cache_read cache_write total_tokens, cost: Cost });
fields!(Cost { total });

impl Envelope<'_> {
    fn finish(self) -> Option<Scanned> {
        let entry_type = self.r#type.text()?;
        let parent = match self.parent_id.id() {
            Some(id) => Parent::Id(id),
            None if self.parent_id.is("null") => Parent::Root,
            None => Parent::Unstated,
        };
        let mut record = Record::new(Kind::Unknown, self.id.id(), parent);
        record.time = self.timestamp.text().and_then(|time| super::time::parse(&time));
        record.link = self.target_id.id().map_or(Link::None, Link::Entry);
        match &*entry_type {
            "session" => return Some(Scanned::Header),
            "message" => self.message.one().unwrap_or(&Message::default()).fill(&mut record),
            "custom_message" => record.describe(Kind::CustomMessage, self.content.preview()),
            "compaction" => {
                record.describe(Kind::Compaction, format!("{} tokens", short_count(self.tokens_before.count())));
                record.link = match self.first_kept_entry_id.id() {
                    Some(id) => Link::Entry(id),
                    None => Link::Ordinal(self.first_kept_entry_index.count() as usize),
                };
            }
            "branch_summary" => record.describe(Kind::BranchSummary, summary_preview(self.summary)),
            "model_change" => {
                let model = ModelRef { provider: self.provider.preview(), model_id: self.model_id.preview() };
                record.describe(Kind::ModelChange, model.to_string());
                record.model = Some((self.provider.name(), self.model_id.name()));
            }
            "thinking_level_change" => record.set_value(Kind::ThinkingChange, self.thinking_level),
            "label" => record.set_value(Kind::Label, self.label),
            "session_info" => record.set_value(Kind::Name, self.name),
            "context_edit" => {
                let (flavor, preview) = match (self.replacement.is("null"), self.restores.is("true")) {
                    (true, _) => (Flavor::Omits, "omit"),
                    (_, true) => (Flavor::Restores, "restore"),
                    _ => (Flavor::Plain, "replace"),
                };
                record.flavor = flavor;
                record.describe(Kind::ContextEdit, format!("{preview} {}", self.target_id.preview()));
            }
            "custom" if self.custom_type.name() == POSITION_TYPE => {
                record.describe(Kind::Position, "moved here".into())
            }
            "custom" => record.describe(Kind::Custom, self.custom_type.preview()),
            "usage" => record.describe(Kind::Usage, self.kind.preview()),
            _ => record.describe(Kind::Unknown, self.r#type.preview()),
        }
        if matches!(record.kind, Kind::Usage | Kind::Compaction | Kind::BranchSummary) && !record.is_message {
            record.usage = self.usage.one().map(Tokens::usage);
        }
        Some(Scanned::Entry(record))
    }
}

impl Record {
    fn set_value(&mut self, kind: Kind, value: Raw) {
        self.value = value.text().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
        self.describe(kind, if self.value.is_some() { value.preview() } else { "(cleared)".into() });
    }
}

/// A summary opens with boilerplate; its goal says more.
fn summary_preview(summary: Raw) -> String {
    let text = summary.text().unwrap_or_default();
    let goal = text.split_once("## Goal").map_or(&*text, |(_, rest)| rest.split("\n#").next().unwrap_or(rest));
    one_line(goal.split("\n\n<").next().unwrap_or(goal).chars(), PREVIEW_CHARS)
}

/// Drops bold marks, and code fences with their language.
fn without_markup(preview: &str) -> String {
    let words = preview.split(' ').filter(|word| !word.starts_with("```") || word.matches("```").count() > 1);
    words.collect::<Vec<_>>().join(" ").replace("**", "")
}

impl Message<'_> {
    fn fill(&self, record: &mut Record) {
        record.is_message = true;
        match &*self.role.name() {
            "user" => {
                let preview = self.content.preview();
                let own = preview.split(ATTACHMENT).next().map(str::trim_end).filter(|own| !own.is_empty());
                record.describe(Kind::User, own.unwrap_or(&preview).to_owned());
            }
            "assistant" => self.fill_assistant(record),
            "toolResult" => {
                record.describe(Kind::ToolResult, self.tool_name.preview());
                record.link = Link::Call(stable_hash(self.tool_call_id.name().as_bytes()));
                record.usage = self.usage.one().map(Tokens::usage);
                if self.is_error.is("true") {
                    record.flavor = Flavor::Failed;
                }
            }
            "bashExecution" => {
                record.describe(Kind::Bash, self.command.preview());
                if self.cancelled.is("true") {
                    record.flavor = Flavor::Aborted;
                } else if self.exit_code.number() != 0.0 {
                    record.flavor = Flavor::Failed;
                }
            }
            "custom" | "hookMessage" => record.describe(Kind::CustomMessage, self.content.preview()),
            "system" => record.describe(Kind::System, "prompt and tools".into()),
            _ => record.describe(Kind::Unknown, self.role.preview()),
        }
    }

    fn fill_assistant(&self, record: &mut Record) {
        record.model = Some((self.provider.name(), self.model.name()));
        record.usage = self.usage.one().map(Tokens::usage);
        let calls = self.content.many().filter(|block| block.r#type.is("\"toolCall\""));
        record.calls = calls.map(Block::call).collect();
        let mut text = self.content.preview();
        if text.contains(['*', '`']) {
            text = without_markup(&text);
        }
        let (flavor, otherwise) = match &*self.stop_reason.name() {
            "error" => (Flavor::Failed, self.error_message.preview()),
            "aborted" => (Flavor::Aborted, "(stopped)".into()),
            _ if text.is_empty() && !record.calls.is_empty() => {
                let titles = record.calls.iter().flat_map(|call| "; ".chars().chain(call.title.chars()));
                (Flavor::OnlyCalls, one_line(titles.skip(2), PREVIEW_CHARS))
            }
            _ => (Flavor::Plain, "(no text)".into()),
        };
        record.flavor = flavor;
        record.describe(Kind::Assistant, if text.is_empty() { otherwise } else { text });
    }
}

impl Loose<Block<'_>> {
    fn preview(&self) -> String {
        if let Self::Preview(text) = self {
            return text.clone();
        }
        let text = self.many().map(|block| block.text.preview()).find(|text| !text.is_empty());
        let image = || self.many().any(|block| block.r#type.is("\"image\"")).then(|| "(image)".to_owned());
        text.or_else(image).unwrap_or_default()
    }
}

impl Block<'_> {
    fn call(&self) -> ScannedCall {
        let path = self.arguments.one().and_then(|arguments| arguments.path.text().or(arguments.file_path.text()));
        ScannedCall {
            id: self.id.name(),
            kind: ToolKind::of(&self.name.name()),
            path: path.map(CompactString::from),
            title: self.title().into(),
        }
    }

    fn title(&self) -> String {
        let subject = self.arguments.one().and_then(|it| {
            let subjects = [it.command, it.pattern, it.path, it.file_path, it.query, it.url];
            subjects.into_iter().map(Raw::preview).find(|text| !text.is_empty())
        });
        subject.into_iter().fold(self.name.preview(), |name, subject| format!("{name} {subject}"))
    }
}

/// The title that a row gives a call: `edit src/a.rs`.
pub fn call_title(name: &str, arguments: &serde_json::Value) -> String {
    let call = serde_json::json!({ "name": name, "arguments": arguments }).to_string();
    serde_json::from_str::<Block>(&call).map_or_else(|_| name.to_owned(), |block| block.title())
}

impl Tokens<'_> {
    fn usage(&self) -> Usage {
        let mut usage = Usage {
            input: self.input.count(),
            output: self.output.count(),
            cache_read: self.cache_read.count(),
            cache_write: self.cache_write.count(),
            total_tokens: self.total_tokens.count(),
            ..Usage::default()
        };
        usage.cost.total = self.cost.one().map_or(0.0, |cost| cost.total.number());
        usage
    }
}
