//! The files that commits and the index hold.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    path::PathBuf,
    process::{Child, ChildStdout, Stdio},
    time::{Duration, UNIX_EPOCH},
};

use super::Repository;

const SKIP_WORKTREE: u32 = 1 << 30;

/// A file or a link in a commit.
#[derive(Debug, Clone, PartialEq)]
pub struct Blob {
    pub id: String,
    pub is_link: bool,
    pub is_executable: bool,
}

/// Reads one object after another, through one process.
pub struct Objects(Option<(Child, BufReader<ChildStdout>)>);

pub struct Index {
    top: PathBuf,
    entries: BTreeMap<String, Staged>,
}

struct Staged {
    id: String,
    is_unmerged: bool,
    /// A sparse checkout leaves it out.
    is_skipped: bool,
    /// The file's time and length when git last found it to be that object.
    seen: Option<(Duration, u64)>,
}

impl Blob {
    /// `None` for what is not there, and for a submodule.
    pub(super) fn new(mode: &str, id: &str) -> Option<Self> {
        let is_link = mode == "120000";
        (is_link || mode.starts_with("100")).then(|| Self {
            id: id.to_owned(),
            is_link,
            is_executable: mode == "100755",
        })
    }

    pub(super) fn mode(&self) -> &'static str {
        match self {
            Self { is_link: true, .. } => "120000",
            Self { is_executable: true, .. } => "100755",
            _ => "100644",
        }
    }
}

impl Repository {
    /// In order, with the folders of submodules.
    pub fn tracked(&self) -> Vec<String> {
        self.ask(&["ls-files", "-z", "--cached"]).unwrap_or_default().split_terminator('\0').map(Into::into).collect()
    }

    /// Each path that differs, as the two commits have it.
    pub fn differences(&self, from: Option<&str>, to: &str) -> BTreeMap<String, [Option<Blob>; 2]> {
        let empty = || self.ask(&["hash-object", "-t", "tree", "--stdin"]);
        let raw = from
            .map(str::to_owned)
            .or_else(empty)
            .and_then(|from| self.ask(&["diff-tree", "-r", "-z", "--no-renames", &from, to]));
        let fields: Vec<&str> = raw.as_deref().unwrap_or_default().split('\0').collect();
        let change = |[facts, path]: &[&str; 2]| {
            let [old_mode, new_mode, old, new, _] = Vec::from_iter(facts.strip_prefix(':')?.split(' '))[..] else {
                return None;
            };
            Some(((*path).to_owned(), [Blob::new(old_mode, old), Blob::new(new_mode, new)]))
        };
        fields.as_chunks().0.iter().filter_map(change).collect()
    }

    pub fn objects(&self) -> Objects {
        let start = || {
            let mut child =
                self.command(&["cat-file", "--batch"])?.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().ok()?;
            let output = BufReader::new(child.stdout.take()?);
            Some((child, output))
        };
        Objects(start())
    }

    /// Asking git whether a file is modified would run its clean filter, so this reads what git has last seen of it.
    pub fn index(&self) -> Index {
        let listed = self.ask(&["ls-files", "-z", "--stage", "--debug"]).unwrap_or_default();
        // The lines about an entry follow its NUL, and the next entry's first line follows those.
        let mut pieces = listed.split('\0');
        let (mut entries, mut first_line) = (BTreeMap::new(), pieces.next().unwrap_or_default());
        for piece in pieces {
            let number = |name: &str| piece.split_once(name)?.1.split(char::is_whitespace).next();
            let seen = || {
                let (seconds, nanoseconds) = number("mtime: ")?.split_once(':')?;
                Some((Duration::new(seconds.parse().ok()?, nanoseconds.parse().ok()?), number("size: ")?.parse().ok()?))
            };
            let flags = number("flags: ").and_then(|flags| u32::from_str_radix(flags, 16).ok());
            let is_skipped = flags.is_some_and(|flags| flags & SKIP_WORKTREE != 0);
            if let Some((facts, path)) = first_line.split_once('\t')
                && let [_, id, stage] = Vec::from_iter(facts.split(' '))[..]
            {
                entries.insert(
                    path.to_owned(),
                    Staged { id: id.to_owned(), is_unmerged: stage != "0", is_skipped, seen: seen() },
                );
            }
            first_line = piece.split_once("flags: ").and_then(|(_, rest)| rest.split_once('\n')).unwrap_or_default().1;
        }
        Index { top: self.top.clone(), entries }
    }
}

impl Objects {
    pub(super) fn has(&mut self, name: &str) -> bool {
        self.read(name, 0).is_ok_and(|found| found.is_some())
    }

    /// The id and the bytes of `COMMIT:PATH` or of an id. `None` if there is no such file.
    pub fn read(&mut self, name: &str, limit: u64) -> io::Result<Option<(String, Option<Vec<u8>>)>> {
        let (child, output) =
            self.0.as_mut().filter(|_| !name.contains(['\n', '\r'])).ok_or(io::ErrorKind::Unsupported)?;
        child.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(format!("{name}\n").as_bytes())?;
        let mut header = String::new();
        output.read_line(&mut header)?;
        if header.ends_with(" missing\n") {
            return Ok(None);
        }
        let [id, kind, size] = Vec::from_iter(header.split_whitespace())[..] else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        let size: u64 = size.parse().map_err(io::Error::other)?;
        let mut bytes = Vec::new();
        let read = output.take(if size <= limit { size } else { 0 }).read_to_end(&mut bytes)?;
        io::copy(&mut output.take(size + 1 - read as u64), &mut io::sink())?;
        Ok((kind != "tree").then(|| (id.to_owned(), (size <= limit).then_some(bytes))))
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        // Waiting closes its input first.
        if let Some((mut child, output)) = self.0.take() {
            drop(output);
            let _ = child.wait();
        }
    }
}

impl Index {
    /// Whether the file on disk is the object `id` to git, whatever filters and line endings lie between the two.
    pub fn has_as(&self, path: &str, id: &str) -> bool {
        let Some(Staged { seen: Some((time, length)), .. }) = self.entries.get(path).filter(|it| it.id == id) else {
            return false;
        };
        let is_as_seen =
            |file: std::fs::Metadata| file.len() == *length && file.modified().ok() == Some(UNIX_EPOCH + *time);
        self.top.join(path).symlink_metadata().is_ok_and(is_as_seen)
    }

    pub fn is_skipped(&self, path: &str) -> bool {
        self.entries.get(path).is_some_and(|entry| entry.is_skipped)
    }

    pub fn is_unmerged(&self, path: &str) -> bool {
        self.entries.get(path).is_some_and(|entry| entry.is_unmerged)
    }
}
