//! Entries as Markdown, in parts that a client can fold.

use macro_rules_attribute::apply;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::{
    EntryId, Flavor, Ix, Kind, Node, Session,
    calls::ProjectPath,
    context::ContextStatus,
    json::Fields,
    message::{Block, Message, Reply, StopReason, ToolCall, ToolResult, text_of},
    preview::CallTitle,
    rows::{Status, status},
    skill_block::SkillBlock,
    time,
};
use crate::{
    error::Result,
    text::{head, one_line, printable, short_count, without_page},
};

#[apply(wire)]
pub struct Passage {
    pub id: EntryId,
    pub kind: Kind,
    /// The speaker. Absent where the one before goes on.
    pub heading: Option<String>,
    pub time: String,
    pub label: Option<String>,
    pub status: Option<Status>,
    pub context: Option<ContextStatus>,
    pub parts: Vec<Part>,
    /// The heading and all parts as one text.
    pub markdown: String,
    /// When asked for. It has no script, no remote content, and only web and mail links.
    pub html: Option<String>,
}

#[apply(wire)]
pub struct Part {
    pub kind: PartKind,
    /// One line. A part with a title can be folded.
    pub title: Option<String>,
    pub markdown: String,
    /// For the user's own words: these, to show as they are. `markdown` has them in a code block if it would change them.
    pub typed: Option<String>,
    pub folded: bool,
    /// The file that a tool worked on, as an absolute path, and the line from 1.
    pub path: Option<String>,
    pub line: Option<u64>,
    #[serde(skip)]
    pub image: Option<(String, String)>,
}

#[apply(wire_enum)]
pub enum PartKind {
    Text,
    Thinking,
    Tool,
    Summary,
    Image,
    Error,
}

/// Where a call is shown. In a transcript it goes with its result, so that each tool is one fold.
#[derive(Clone, Copy)]
pub enum Setting<'a> {
    Alone,
    Among { previous: Option<Ix>, following: &'a [Ix] },
}

impl Node {
    pub fn is_for_reading(&self) -> bool {
        self.kind.is_conversation() && self.flavor != Flavor::Unshown
    }
}

impl Session {
    pub fn passage(&self, ix: Ix, setting: Setting) -> Result<Passage> {
        let node = &self[ix];
        let parts = self.parts(ix, setting)?;
        let answering = |ix: Ix| self[ix].kind.is_answer();
        let goes_on = answering(ix) && matches!(setting, Setting::Among { previous: Some(it), .. } if answering(it));
        let heading = match node.kind {
            _ if goes_on => None,
            Kind::User | Kind::Bash => Some("You"),
            Kind::Assistant | Kind::ToolResult => Some("Pi"),
            Kind::CustomMessage => Some("Note"),
            _ => None,
        };
        Ok(Passage {
            id: node.id.clone(),
            kind: node.kind,
            heading: heading.map(str::to_owned),
            time: time::iso(node.time),
            label: self.labels.get(&ix).map(|label| one_line(label.text.chars(), 200)),
            status: status(node.flavor),
            context: None,
            html: None,
            markdown: joined(heading, &parts),
            parts,
        })
    }

    /// The passages for `range` of `entries`, which follow one another on a branch.
    pub fn passages(&self, entries: &[Ix], range: std::ops::Range<usize>) -> Result<Vec<Passage>> {
        let setting =
            |at: usize| Setting::Among { previous: entries[..at].last().copied(), following: &entries[at + 1..] };
        (range.start..range.end.min(entries.len())).map(|at| self.passage(entries[at], setting(at))).collect()
    }

    /// The texts of the replies among `entries`, and how the last one ended if it did not end well.
    pub fn answer(&self, entries: &[Ix]) -> Result<String> {
        let mut parts = Vec::new();
        for &reply in entries.iter().filter(|&&ix| self[ix].kind == Kind::Assistant) {
            parts.pop_if(|part: &mut Part| part.kind == PartKind::Error);
            let said = self.parts(reply, Setting::Alone)?.into_iter();
            parts.extend(said.filter(|part| matches!(part.kind, PartKind::Text | PartKind::Error)));
        }
        Ok(parts.into_iter().map(|part| part.markdown).collect::<Vec<_>>().join("\n\n"))
    }

    /// What was said on the way to `leaf`, for a person to read.
    pub fn conversation(&self, leaf: Option<Ix>) -> Vec<Ix> {
        self.branch(leaf).into_iter().filter(|&ix| self[ix].is_for_reading()).collect()
    }

    fn parts(&self, ix: Ix, setting: Setting) -> Result<Vec<Part>> {
        let node = &self[ix];
        Ok(match self.message(ix)? {
            Message::User { content } => content.into_iter().flat_map(|block| parts_of(block, Part::typed)).collect(),
            Message::Custom { content } => content.into_iter().flat_map(said).collect(),
            Message::Assistant(reply) => self.reply_parts(ix, reply, setting)?,
            Message::ToolResult(result) => self.result_parts(ix, result)?,
            Message::Bash { command, output, ending, excluded } => {
                let unseen = excluded.then(|| "The model does not see this.".to_owned());
                let remarks = ending.into_iter().chain(unseen).collect::<Vec<_>>().join(" ");
                let title = self.preview(ix);
                let whole_command = if title == command { String::new() } else { fence("sh", &command) };
                let body = [whole_command, fence("", &output), remarks].join("\n");
                // Whoever runs a command wants to read what it says.
                let folded = output.lines().count() > 200;
                vec![Part { folded, ..Part::folded(PartKind::Tool, &format!("$ {title}"), &body) }]
            }
            Message::BranchSummary(text) => vec![Part::folded(PartKind::Summary, "Summary of another branch", &text)],
            Message::CompactionSummary(text) => {
                vec![Part::folded(PartKind::Summary, &format!("Compacted from {}", self.preview(ix)), &text)]
            }
            Message::Other => {
                let title = format!("{}: {}", super::rows::role(node.kind), self.preview(ix));
                vec![Part::folded(PartKind::Summary, &title, &fence("json", &format!("{:#}", self.entry(ix)?)))]
            }
        })
    }

    fn reply_parts(&self, ix: Ix, reply: Reply, setting: Setting) -> Result<Vec<Part>> {
        let following = if let Setting::Among { following, .. } = setting { following } else { &[] };
        let results = following.iter().take_while(|&&next| self[next].kind != Kind::Assistant);
        let calls = results.filter_map(|&result| self.call_of(result)).filter(|call| call.caller == ix);
        let mut results_left = foldhash::HashMap::<&str, usize>::default();
        calls.for_each(|call| *results_left.entry(&call.id).or_default() += 1);
        let has_calls = reply.calls().next().is_some();
        let is_empty = !has_calls && text_of(&reply.content).trim().is_empty();
        let mut parts = Vec::new();
        for block in reply.content {
            let Block::ToolCall(call) = block else {
                parts.extend(said(block));
                continue;
            };
            match results_left.get_mut(call.id.as_str()) {
                Some(left @ 1..) => *left -= 1,
                _ => {
                    let title = CallTitle::new(&call.name, &call.arguments, &self.header.cwd).whole();
                    parts.push(self.tool_part(&title, Some(&call), call_markdown(&call)));
                }
            }
        }
        let ending = match reply.stop_reason {
            StopReason::Error => Some(format!("Failed: {}", without_page(&reply.error_message.unwrap_or_default()))),
            StopReason::Aborted => Some("Stopped.".into()),
            StopReason::Length => Some("Cut off at the model's output limit.".into()),
            StopReason::Stop | StopReason::ToolUse => is_empty.then(|| "The model's reply was empty.".into()),
        };
        parts.extend(ending.map(|text| Part::plain(PartKind::Error, &text)));
        Ok(parts)
    }

    fn result_parts(&self, ix: Ix, result: ToolResult) -> Result<Vec<Part>> {
        let call = self.call_of(ix).map(|call| self.stored_call(call)).transpose()?;
        let title = self.call_of(ix).map_or_else(|| self.preview(ix), |call| self.title_with_result(call, ix).whole());
        let (output, details) = (text_of(&result.content), result.details.unwrap_or_default());
        let request = call.as_ref().map(call_markdown).unwrap_or_default();
        let patch = details.owned("patch").map(|patch| patch[patch.find("@@").unwrap_or(0)..].to_owned());
        let body = match (result.tool_name.as_str(), result.is_error) {
            ("read", false) => fence(call.as_ref().map_or("", language), &output),
            ("edit" | "write", false) => patch.map_or(request, |patch| fence("diff", &patch)),
            _ => format!("{request}\n{}", fence("", &output)),
        };
        let mut part = self.tool_part(&title, call.as_ref(), body);
        part.line = details["firstChangedLine"].as_u64().or(part.line);
        // What changed is the point of an edit, so a short one is shown at once.
        part.folded = result.tool_name != "edit" || result.is_error || part.markdown.lines().count() > 24;
        let images = result.content.into_iter().filter(|block| matches!(block, Block::Image { .. }));
        Ok(std::iter::once(part).chain(images.flat_map(said)).collect())
    }

    fn tool_part(&self, title: &str, call: Option<&ToolCall>, body: String) -> Part {
        let path = call.and_then(|call| call.arguments.owned("path"));
        let path = path.map(|given| self.header.cwd.join(ProjectPath::new(&given, &self.header.cwd).as_str()));
        Part {
            path: path.map(|path| path.to_string_lossy().into_owned()),
            line: call.and_then(|call| call.arguments["offset"].as_u64()),
            ..Part::folded(PartKind::Tool, title, &body)
        }
    }
}

impl Passage {
    pub fn add(&mut self, part: Part) {
        self.markdown += &format!("\n\n{}", part.titled());
        self.parts.push(part);
    }

    /// Cuts each part to `limit` bytes, and says so there.
    pub fn shorten(&mut self, limit: usize) {
        if self.markdown.len() <= limit {
            return;
        }
        for part in self.parts.iter_mut().filter(|part| part.markdown.len() > limit) {
            let (start, rest) = (close_fence(head(&part.markdown, limit)), (part.markdown.len() - limit) as u64);
            let note = format!("\n\n[{}B more. Copy the entry to get all of it.]", short_count(rest));
            part.typed = part.typed.as_ref().map(|typed| format!("{}{note}", head(typed, limit)));
            part.markdown = start + &note;
        }
        self.markdown = joined(self.heading.as_deref(), &self.parts);
    }
}

fn joined(heading: Option<&str>, parts: &[Part]) -> String {
    let pieces = heading.map(|heading| format!("## {heading}")).into_iter().chain(parts.iter().map(Part::titled));
    pieces.collect::<Vec<_>>().join("\n\n")
}

impl Part {
    pub fn titled(&self) -> String {
        self.title.as_ref().map(|title| format!("**{}**\n\n", inline_code(title))).unwrap_or_default() + &self.markdown
    }

    fn plain(kind: PartKind, markdown: &str) -> Self {
        let markdown = close_fence(printable(markdown).trim_matches('\n'));
        Self { kind, title: None, markdown, typed: None, folded: false, path: None, line: None, image: None }
    }

    fn typed(text: &str) -> Self {
        let text = printable(text).trim_matches('\n').to_owned();
        let markdown = if reads_the_same_as_markdown(&text) { text.clone() } else { fence("", &text) };
        Self { markdown, typed: Some(text), ..Self::plain(PartKind::Text, "") }
    }

    pub fn folded(kind: PartKind, title: &str, markdown: &str) -> Self {
        Self { title: Some(one_line(title.chars(), 200)), folded: true, ..Self::plain(kind, markdown) }
    }
}

/// Whether Markdown finds nothing in it to format, or to leave out.
fn reads_the_same_as_markdown(text: &str) -> bool {
    let mut shown = String::new();
    for event in Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
        match event {
            Event::Text(piece) => shown += &piece,
            Event::SoftBreak => shown += "\n",
            Event::End(TagEnd::Paragraph) => shown += "\n\n",
            Event::Start(Tag::Paragraph) => {}
            _ => return false,
        }
    }
    // An editor hides brackets, which it takes for a link.
    shown.trim_end() == text.trim_end() && !text.contains('[')
}

fn said(block: Block) -> Vec<Part> {
    parts_of(block, |text| Part::plain(PartKind::Text, text))
}

fn parts_of(block: Block, words: fn(&str) -> Part) -> Vec<Part> {
    match block {
        Block::Text { text, .. } => {
            let mut pieces = text.split(ATTACHMENT);
            let own =
                pieces.next().filter(|it| !it.trim().is_empty()).into_iter().flat_map(|text| own_words(text, words));
            let attached = pieces.map(|piece| {
                match piece.trim_end().strip_suffix("</attachment>").and_then(|inner| inner.split_once("\">\n")) {
                    Some((name, body)) => Part::folded(PartKind::Tool, name, body),
                    None => words(&format!("{ATTACHMENT}{piece}")),
                }
            });
            own.chain(attached).collect()
        }
        Block::Thinking { thinking, .. } if !thinking.trim().is_empty() => {
            vec![Part::folded(PartKind::Thinking, "Thinking", &thinking)]
        }
        Block::Image { data, mime_type } => {
            let note = format!("[{mime_type}, {}B]", short_count(data.len() as u64 * 3 / 4));
            vec![Part { image: Some((mime_type, data)), ..Part::plain(PartKind::Image, &note) }]
        }
        _ => Vec::new(),
    }
}

fn own_words(text: &str, words: fn(&str) -> Part) -> Vec<Part> {
    let Some(skill) = SkillBlock::parse(text) else { return vec![words(text)] };
    vec![words(&skill.as_typed()), Part::folded(PartKind::Tool, skill.location, skill.body)]
}

pub const ATTACHMENT: &str = "<attachment of=\"";

/// Wraps what the editor attached to a prompt, so that the model and a transcript can tell it from the user's words.
pub fn wrap_attachment(name: &str, body: &str) -> String {
    format!("{ATTACHMENT}{name}\">\n{body}\n</attachment>")
}

fn language(call: &ToolCall) -> &str {
    file_language(call.arguments.text("path"))
}

pub fn file_language(path: &str) -> &str {
    let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
    if extension.chars().all(char::is_alphanumeric) { extension } else { "" }
}

fn call_markdown(call: &ToolCall) -> String {
    let arguments = &call.arguments;
    match call.name.as_str() {
        "bash" => fence("sh", arguments.text("command")),
        "write" => fence(language(call), arguments.text("content")),
        "edit" => fence("diff", &call.replacements().map(replacement_diff).collect::<Vec<_>>().join("@@\n")),
        _ => fence("json", &format!("{arguments:#}")),
    }
}

fn replacement_diff((old, new): (String, String)) -> String {
    let diff = line_diff(&old, &new);
    diff.iter_all_changes()
        .map(|change| format!("{}{}\n", change.tag(), change.value().trim_end_matches('\n')))
        .collect()
}

/// A diff that gives up on being the shortest rather than take long.
pub fn line_diff<'a>(old: &'a str, new: &'a str) -> similar::TextDiff<'a, 'a, str> {
    similar::TextDiff::configure().timeout(std::time::Duration::from_millis(200)).diff_lines(old, new)
}

fn longest_ticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// A code block that `text` cannot break out of.
pub fn fence(language: &str, text: &str) -> String {
    let text = printable(text);
    let ticks = "`".repeat((longest_ticks(&text) + 1).max(3));
    format!("{ticks}{language}\n{}\n{ticks}", text.trim_end_matches('\n'))
}

pub fn inline_code(text: &str) -> String {
    match "`".repeat(longest_ticks(text) + 1) {
        ticks if ticks.len() == 1 => format!("`{text}`"),
        ticks => format!("{ticks} {text} {ticks}"),
    }
}

/// A reply that was stopped inside a code block must not swallow the entries after it.
pub fn close_fence(markdown: &str) -> String {
    let open = markdown.lines().fold(0, |open, line| {
        let rest = line.trim_start_matches('`');
        match (open, line.len() - rest.len()) {
            (0, ticks) if ticks >= 3 && !rest.contains('`') => ticks,
            (open, ticks) if ticks >= open && rest.trim().is_empty() => 0,
            _ => open,
        }
    });
    if open > 0 { format!("{markdown}\n{}", "`".repeat(open)) } else { markdown.to_owned() }
}
