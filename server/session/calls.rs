//! Tool calls as the index knows them: what each does, and to which file.

use std::{
    collections::BTreeSet,
    path::{Component, Path, PathBuf},
};

use compact_str::CompactString;

use super::{
    Flavor, Ix, Kind, Session, Span,
    json::{self, Fields},
    message::{Message, ToolCall},
};
use crate::{error::Result, text::is_odd_space};

#[derive(Debug, Clone)]
pub struct IndexedCall {
    pub id: CompactString,
    /// The reply that made it, or the result of the tool that did.
    pub caller: Ix,
    pub kind: ToolKind,
    pub path: Option<ProjectPath>,
    /// Its own bytes, so that reading it does not cost the whole reply.
    pub(super) span: Span,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ToolKind {
    Read,
    Edit,
    Write,
    Command,
    Search,
    /// An extension's.
    Other,
}

impl ToolKind {
    pub fn of(name: &str) -> Self {
        match name {
            "read" => Self::Read,
            "edit" => Self::Edit,
            "write" => Self::Write,
            "bash" | "powershell" => Self::Command,
            "grep" | "find" | "ls" => Self::Search,
            _ => Self::Other,
        }
    }

    pub fn may_write(self) -> bool {
        !matches!(self, Self::Read | Self::Search)
    }

    pub fn writes_its_file(self) -> bool {
        matches!(self, Self::Edit | Self::Write)
    }
}

/// The one spelling of a file: relative to the project, with `/`, if it is inside, and otherwise whole. It is worked
/// out from the text where that can be, since the session may come from another day or machine.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProjectPath(Box<str>);

impl ProjectPath {
    /// `given` is the path as a model wrote it.
    pub fn new(given: &str, project: &Path) -> Self {
        let is_plain = |name: &str| {
            !matches!(name, "" | "." | "..")
                && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"._-".contains(&it))
        };
        if given.split('/').all(is_plain) {
            return Self(given.into());
        }
        let path = likely_reading(given, project);
        let path = match path.strip_prefix("~") {
            // The home folder is not recorded, but it is above the project if the path leads into that.
            Ok(rest) => {
                let mut readings = project.ancestors().skip(1).map(|home| without_dots(&home.join(rest)));
                readings.find(|reading| reading.starts_with(project)).unwrap_or(path)
            }
            Err(_) => without_dots(&project.join(path)),
        };
        match path.strip_prefix(project) {
            Ok(inside) if !inside.has_root() => {
                let names: Vec<_> = inside.iter().map(|name| name.to_string_lossy()).collect();
                Self(names.join("/").into())
            }
            _ => Self(path.to_string_lossy().into()),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Pi's tools take `file:` URLs.
pub fn from_url(given: &str) -> PathBuf {
    let from_url = || url::Url::parse(given).ok()?.to_file_path().ok();
    given.starts_with("file://").then(from_url).flatten().unwrap_or_else(|| given.into())
}

/// A leading `@` and odd spaces may be the file's own, or a model's slip that the tool forgave.
fn likely_reading(given: &str, project: &Path) -> PathBuf {
    let (literal, plain) =
        (from_url(given), from_url(&given.strip_prefix('@').unwrap_or(given).replace(is_odd_space, " ")));
    if literal != plain && !project.join(&literal).exists() && project.join(&plain).exists() { plain } else { literal }
}

/// Resolves `.` and `..` by the text, as Pi does, and not by where links lead.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    plain
}

impl Session {
    /// The call that a tool result answers.
    pub fn call_of(&self, result: Ix) -> Option<&IndexedCall> {
        self.calls.get(self[result].call? as usize)
    }

    pub fn stored_call(&self, call: &IndexedCall) -> Result<ToolCall> {
        let bytes = self.bodies.read(call.span).map_err(|cause| self.unreadable(call.caller, &cause))?;
        Ok(ToolCall::read(&json::parse_entry(&bytes).map_err(|cause| self.unreadable(call.caller, &cause))?))
    }

    /// What was done with success for a tool's result: its call, and those that the tool made in turn.
    pub fn done_calls(&self, result: Ix) -> impl Iterator<Item = &IndexedCall> {
        let own = self.call_of(result).filter(|_| self[result].flavor == Flavor::Plain);
        let is_result = self[result].kind == Kind::ToolResult;
        let first = if is_result { self.calls.partition_point(|call| call.caller < result) } else { self.calls.len() };
        own.into_iter().chain(self.calls[first..].iter().take_while(move |call| call.caller == result))
    }

    /// Each with its file.
    pub fn done_writes(&self, result: Ix) -> impl Iterator<Item = (&IndexedCall, &ProjectPath)> {
        self.done_calls(result)
            .filter(|call| call.kind.writes_its_file())
            .filter_map(|call| Some((call, call.path.as_ref()?)))
    }

    /// The old and new lines of each hunk, if the result of a call holds its patch.
    pub fn recorded_hunks(&self, result: Ix) -> Result<Option<Vec<(String, String)>>> {
        let Message::ToolResult(result) = self.message(result)? else { return Ok(None) };
        let sides = |hunk: &str| {
            let side =
                |sign| Vec::from_iter(hunk.lines().skip(1).filter_map(|it| it.strip_prefix([' ', sign]))).join("\n");
            (side('-'), side('+'))
        };
        let patch = result.details.and_then(|details| details.owned("patch"));
        Ok(patch.map(|patch| format!("\n{patch}").split("\n@@").skip(1).map(sides).collect()))
    }

    /// The files that `write` and `edit` calls among `entries` changed, from the index alone.
    pub fn changed_files(&self, entries: &[Ix]) -> Vec<String> {
        let paths = BTreeSet::from_iter(entries.iter().flat_map(|&ix| self.done_writes(ix)).map(|(_, path)| path));
        paths.into_iter().map(|path| path.as_str().to_owned()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_has_one_spelling() {
        let spell = |given| ProjectPath::new(given, Path::new("/home/me/my app")).0.into_string();
        let spellings = [
            "src/x.py",
            "./src//x.py",
            "lib/../src/x.py",
            "../my app/src/x.py",
            "/home/me/my app/src/x.py",
            "file:///home/me/my%20app/src/x.py",
            "~/my app/src/x.py",
        ];
        for given in spellings {
            assert_eq!(spell(given), "src/x.py", "{given}");
        }
        assert_eq!(spell("../my app 2/x.py"), "/home/me/my app 2/x.py");
        assert_eq!(spell("~/.bashrc"), "~/.bashrc");
    }

    #[test]
    fn a_leading_at_sign_is_part_of_the_name_unless_only_the_file_without_it_is_there() {
        let project = tempfile::tempdir().unwrap();
        let _file = tempfile::Builder::new().prefix("a b").rand_bytes(0).tempfile_in(&project).unwrap();
        let spell = |given| ProjectPath::new(given, project.path()).0.into_string();
        assert_eq!([spell("@types/g.d.ts"), spell("@a\u{a0}b")], ["@types/g.d.ts", "a b"]);
    }
}
