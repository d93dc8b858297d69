//! An entry in one line. It is made from the stored bytes when it is asked for, since few rows are ever shown.

use std::{borrow::Cow, path::Path, sync::LazyLock};

use regex::Regex;

use super::{
    Flavor, Ix, Kind, Session,
    calls::{IndexedCall, ProjectPath, ToolKind},
    json,
    skill_block::SkillBlock,
    transcript::ATTACHMENT,
    walker::Raw,
};
use crate::text::{one_line, short_count};

const PREVIEW_CHARS: usize = 160;
/// A file's name ends within this many characters of a row.
const ROW_CHARS: usize = 40;
/// What a path that has to be shortened leaves for the marks before a row.
const MARK_CHARS: usize = 6;

impl Session {
    /// Free of control characters.
    pub fn preview(&self, ix: Ix) -> String {
        let node = &self[ix];
        match (self.call_of(ix), node.kind) {
            (Some(call), _) => self.title_with_result(call, ix).for_row(),
            (_, Kind::Damaged) => "the entry's line is cut short".into(),
            _ => match self.bytes(ix) {
                Ok(bytes) => node.attempt_mark() + &of_entry(&bytes, node.kind, node.flavor, &self.header.cwd),
                Err(_) => "(cannot be read)".into(),
            },
        }
    }

    /// For the entry with the call's result, which knows where a command ran.
    pub fn title_with_result(&self, call: &IndexedCall, result: Ix) -> CallTitle {
        let is_confined = |bytes: &[u8]| Raw::of(bytes).field("message").field("details").field("confined").is("true");
        match call.kind == ToolKind::Command && self.bytes(result).is_ok_and(|bytes| is_confined(&bytes)) {
            true => CallTitle { tool: "sandbox".into(), ..self.title_of(call) },
            false => self.title_of(call),
        }
    }

    pub fn title_of(&self, call: &IndexedCall) -> CallTitle {
        CallTitle::read(Raw::of(&self.bodies.read(call.span).unwrap_or_default()), &self.header.cwd)
    }
}

pub fn of_entry(bytes: &[u8], kind: Kind, flavor: Flavor, project: &Path) -> String {
    let entry = Raw::of(bytes);
    let is_message = entry.field("type").is("\"message\"");
    let body = if is_message { entry.field("message") } else { entry };
    let field = |name: &str| short(&body.field(name).start());
    let value = |name: &str| Some(field(name)).filter(|text| !text.is_empty()).unwrap_or_else(|| "(cleared)".into());
    match kind {
        Kind::User => {
            let text = said(body);
            if text.starts_with(SkillBlock::START)
                && let Some(typed) = texts(body).find_map(|text| Some(SkillBlock::parse(&text.text()?)?.as_typed()))
            {
                return short(typed.split(ATTACHMENT).next().unwrap_or_default());
            }
            text.split(ATTACHMENT).next().map(str::trim_end).filter(|own| !own.is_empty()).unwrap_or(&text).to_owned()
        }
        Kind::Assistant => reply(body, flavor, project),
        Kind::ToolResult => field("toolName"),
        Kind::Bash => short(&from_project(&body.field("command").start(), project)),
        Kind::CustomMessage => said(body),
        Kind::System => "prompt and tools".into(),
        Kind::Compaction => format!("{} tokens", short_count(body.field("tokensBefore").count())),
        Kind::BranchSummary => goal(&body.field("summary").text().unwrap_or_default()),
        Kind::ModelChange => format!("{}/{}", field("provider"), field("modelId")),
        Kind::ThinkingChange => value("thinkingLevel"),
        Kind::Label => value("label"),
        Kind::Name => value("name"),
        Kind::ContextEdit => match flavor {
            Flavor::Omits => format!("omit {}", field("targetId")),
            Flavor::Restores => format!("restore {}", field("targetId")),
            _ => format!("replace {}", field("targetId")),
        },
        Kind::Custom => field("customType"),
        Kind::Position => "moved here".into(),
        Kind::Usage => field("kind"),
        Kind::Unknown | Kind::Damaged => field(if is_message { "role" } else { "type" }),
    }
}

/// All that the user typed or pasted of a prompt, without the files that we or Pi attached.
pub(super) fn typed_text(entry: &[u8]) -> String {
    let text = texts(Raw::of(entry).field("message")).find_map(|text| text.text()).unwrap_or_default();
    let typed = SkillBlock::parse(&text).map_or(text.clone(), |skill| skill.as_typed().into());
    let mut own = typed.into_owned();
    for (start, end) in [(ATTACHMENT, "</attachment>"), ("<file name=\"", "</file>")] {
        if let Some(from) = own.find(start) {
            let to = own.rfind(end).filter(|&to| to > from).map_or(own.len(), |to| to + end.len());
            own.replace_range(from..to, "");
        }
    }
    without_image_paths(&own).into_owned()
}

pub(super) fn short(text: &str) -> String {
    one_line(text.chars(), PREVIEW_CHARS)
}

fn texts(message: Raw) -> impl Iterator<Item = Raw> {
    let content = message.field("content");
    std::iter::once(content).chain(content.items().map(|block| block.field("text")))
}

fn said(message: Raw) -> String {
    let content = message.field("content");
    let image = || content.items().any(|block| block.field("type").is("\"image\"")).then(|| "(image)".to_owned());
    texts(message)
        .map(|text| short(&without_image_paths(&text.start())))
        .find(|text| !text.is_empty())
        .or_else(image)
        .unwrap_or_default()
}

/// A screenshot that is dropped on a terminal arrives as its path, which would push the words out of sight.
fn without_image_paths(text: &str) -> Cow<'_, str> {
    static LEADING: LazyLock<Regex> = LazyLock::new(|| {
        json::pattern(
            r"(?i)^(?:\s*(?:'/[^']+\.(?:png|jpe?g|gif|webp)'|/(?:\\+ |\S)+\.(?:png|jpe?g|gif|webp)\b))+\s+(\S)",
        )
    });
    if text.starts_with(['/', '\'']) { LEADING.replace(text, "(image) $1") } else { text.into() }
}

fn reply(message: Raw, flavor: Flavor, project: &Path) -> String {
    let text = without_markup(&said(message));
    match flavor {
        _ if !text.is_empty() => text,
        Flavor::Failed => short(&message.field("errorMessage").start()),
        Flavor::Aborted => "(stopped)".into(),
        Flavor::OnlyCalls => {
            let calls = message.field("content").items().filter(|block| block.field("type").is("\"toolCall\""));
            let titles = calls.take(PREVIEW_CHARS).map(|call| CallTitle::read(call, project).for_row());
            short(&titles.collect::<Vec<_>>().join("; "))
        }
        _ => "(no text)".into(),
    }
}

/// Drops bold marks, and code fences with their language.
fn without_markup(preview: &str) -> String {
    let words = preview.split(' ').filter(|word| !word.starts_with("```") || word.matches("```").count() > 1);
    words.collect::<Vec<_>>().join(" ").replace("**", "")
}

/// A summary opens with boilerplate; its goal says more.
fn goal(summary: &str) -> String {
    let goal = summary.split_once("## Goal").map_or(summary, |(_, rest)| rest.split("\n#").next().unwrap_or(rest));
    short(goal.split("\n\n<").next().unwrap_or(goal))
}

/// Commands run in the project's folder, so a `cd` to it says nothing, and one below it need not repeat it.
fn from_project(command: &str, project: &Path) -> String {
    static CD: LazyLock<Regex> =
        LazyLock::new(|| json::pattern(r#"^\s*cd\s+(?:"([^"]+)"|'([^']+)'|((?:\\ |[^\s;&|"'])+))\s*&&\s*"#));
    let Some(found) = CD.captures(command) else { return command.to_owned() };
    let (start, [given]) = found.extract();
    let rest = &command[start.len()..];
    match ProjectPath::new(&given.replace("\\ ", " "), project).as_str() {
        "" => rest.to_owned(),
        folder if Path::new(folder).is_relative() && !folder.contains(' ') => format!("cd {folder} && {rest}"),
        _ => command.to_owned(),
    }
}

/// Names a call: `edit src/a.rs`.
pub struct CallTitle {
    tool: String,
    subject: String,
    is_path: bool,
}

impl CallTitle {
    pub fn new(name: &str, arguments: &serde_json::Value, project: &Path) -> Self {
        let call = serde_json::json!({ "name": name, "arguments": arguments }).to_string();
        Self::read(Raw::of(call.as_bytes()), project)
    }

    fn read(call: Raw, project: &Path) -> Self {
        let arguments = call.field("arguments");
        let subjects = ["command", "pattern", "path", "file_path", "query", "url"].into_iter();
        let given = subjects.map(|key| (key, arguments.field(key).start())).find(|(_, text)| !text.trim().is_empty());
        let (subject, is_path) = match given.unwrap_or_default() {
            ("command", command) => (from_project(&command, project), false),
            ("path" | "file_path", path) => match ProjectPath::new(&path, project).as_str() {
                "" => (".".into(), true),
                path => (path.into(), true),
            },
            (_, text) => (text, false),
        };
        Self { tool: short(&call.field("name").start()), subject, is_path }
    }

    pub fn whole(&self) -> String {
        short(&format!("{} {}", self.tool, self.subject))
    }

    /// A long path loses its first folders.
    pub fn for_row(&self) -> String {
        let width = |path: &str| self.tool.chars().count() + 1 + path.chars().count();
        let ends = self.subject.match_indices('/').map(|(at, _)| format!("…{}", &self.subject[at..]));
        let mut ends: Vec<String> = ends.filter(|_| self.is_path && width(&self.subject) > ROW_CHARS).collect();
        let name_alone = ends.pop();
        match ends.into_iter().find(|end| width(end) <= ROW_CHARS - MARK_CHARS).or(name_alone) {
            Some(end) if width(&end) > ROW_CHARS => short(&format!("{} {}", self.tool, &end["…/".len()..])),
            Some(end) => short(&format!("{} {end}", self.tool)),
            None => self.whole(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_row_names_the_file_early_and_does_not_repeat_the_project() {
        let row = |name, arguments| CallTitle::new(name, &arguments, Path::new("/home/me/my app")).for_row();
        let edit = |path: &str| row("edit", json!({ "path": path }));
        assert_eq!(edit("/home/me/my app/packages/coding-agent/src/main.ts"), "edit packages/coding-agent/src/main.ts");
        assert_eq!(edit("packages/coding-agent/src/theme/theme.ts"), "edit …/src/theme/theme.ts");
        assert_eq!(edit(&format!("{}a.rs", "folder/".repeat(100))), "edit …/folder/folder/folder/a.rs");
        assert_eq!(edit("src/a-name-of-thirty-five-characters.rs"), "edit a-name-of-thirty-five-characters.rs");
        assert_eq!(row("ls", json!({ "path": "/home/me/my app" })), "ls .");

        let bash = |command| row("bash", json!({ "command": command }));
        for folder in ["\"/home/me/my app\"", "'/home/me/my app/'", "/home/me/my\\ app", "~/my\\ app", "."] {
            assert_eq!(bash(format!("cd {folder} && make")), "bash make");
        }
        assert_eq!(bash("cd '/home/me/my app/web' && make".into()), "bash cd web && make");
        assert_eq!(bash("cd /home/me/other && make".into()), "bash cd /home/me/other && make");
    }

    #[test]
    fn the_path_of_a_dropped_screenshot_makes_way_for_the_words() {
        assert_eq!(without_image_paths("'/var/T/Screen shot 1.png' '/a/b.JPG' why red?"), "(image) why red?");
        assert_eq!(without_image_paths("/tmp/a\\ b.png why?"), "(image) why?");
        for kept in ["/tmp/a.png", "/usr/bin/env is missing", "see /tmp/a.png here"] {
            assert_eq!(without_image_paths(kept), kept);
        }
    }
}
