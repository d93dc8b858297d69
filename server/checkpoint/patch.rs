//! One file's change, as counts of lines and as a patch in git's format.

use std::{fmt::Write, time::Duration};

use macro_rules_attribute::apply;
use similar::{Algorithm, DiffOp, DiffTag};

use super::{Change, Database, Version};
use crate::{
    error::{ErrorKind, Result},
    text::stable_hash,
};

const CONTEXT: usize = 3;
/// After this a diff is still right, but no longer the shortest.
const PATIENCE: Duration = Duration::from_millis(200);

/// Comparing lines takes many times a file's size in memory. A larger file is reviewed and merged as one change.
pub const MAX_BYTES_BY_LINES: usize = 4_000_000;

#[apply(wire)]
pub struct FileChange {
    /// Relative to the session's folder, if it is inside.
    pub path: String,
    pub status: FileStatus,
    /// Lines. Both are 0 for a binary file.
    pub added: usize,
    pub removed: usize,
    /// Someone else may have made the change: another session's command, the user's, or the user after a kill.
    pub shared: Option<bool>,
}

#[apply(wire_enum)]
pub enum FileStatus {
    Added,
    Modified,
    Deleted,
}

pub struct Content {
    pub bytes: Vec<u8>,
    /// As git writes it.
    mode: &'static str,
}

const PLAIN: &str = "100644";
const EXECUTABLE: &str = "100755";
const LINK: &str = "120000";

impl Content {
    pub fn plain(bytes: impl Into<Vec<u8>>) -> Self {
        Self { bytes: bytes.into(), mode: PLAIN }
    }

    pub fn is_binary(&self) -> bool {
        self.bytes.contains(&0)
    }
}

/// `None` is a file that is not there.
pub struct FileDiff {
    pub path: String,
    pub before: Option<Content>,
    pub after: Option<Content>,
}

impl Database {
    /// `None` for a file that is absent.
    pub fn content(&self, path: &str, version: Version) -> Result<Option<Content>> {
        let mode = match version {
            Version::Absent => return Ok(None),
            Version::File { mode, .. } if mode & 0o100 != 0 => EXECUTABLE,
            Version::File { .. } | Version::Unknown => PLAIN,
            Version::Link { .. } => LINK,
        };
        let lacking =
            || ErrorKind::NoCheckpoint.because(format!("{path} was skipped or pruned, so its text is not known."));
        let bytes = version.hash().map(|hash| self.find(hash)).transpose()?.flatten().ok_or_else(lacking)?;
        Ok(Some(Content { bytes, mode }))
    }

    pub fn file_diff(&self, Change { path, before, after }: Change) -> Result<FileDiff> {
        Ok(FileDiff { before: self.content(&path, before)?, after: self.content(&path, after)?, path })
    }
}

/// Lines end at `\n` alone, as for git.
fn lines(content: Option<&Content>) -> Vec<&[u8]> {
    content.map_or(&[][..], |content| &content.bytes).split_inclusive(|&byte| byte == b'\n').collect()
}

pub fn line_ops(before: &[&[u8]], after: &[&[u8]]) -> Vec<DiffOp> {
    similar::capture_diff_slices_deadline(Algorithm::Myers, before, after, Some(std::time::Instant::now() + PATIENCE))
}

/// How many bytes of whole lines two texts have in common at their start, and after that at their end.
pub(super) fn common_ends(a: &[u8], b: &[u8]) -> (usize, usize) {
    let same = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let start = memchr::memrchr(b'\n', &a[..same]).map_or(0, |at| at + 1);
    let same = a[start..].iter().rev().zip(b[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    let begins_line = |text: &[u8]| text.len() - same == start || text[text.len() - same - 1] == b'\n';
    if begins_line(a) && begins_line(b) {
        return (start, same);
    }
    (start, memchr::memchr(b'\n', &a[a.len() - same..]).map_or(0, |at| same - at - 1))
}

/// Lines added and removed. In a large file, one that has only moved is neither.
fn count_lines(before: &[u8], after: &[u8]) -> (usize, usize) {
    let (start, end) = common_ends(before, after);
    let middles = [before, after].map(|text| &text[start..text.len() - end]);
    let [before, after] = middles.map(|text| text.split_inclusive(|&byte| byte == b'\n'));
    if middles.iter().all(|text| text.len() <= MAX_BYTES_BY_LINES) {
        let mut ops = line_ops(&Vec::from_iter(before), &Vec::from_iter(after));
        ops.retain(|op| op.tag() != DiffTag::Equal);
        return (ops.iter().map(|op| op.new_range().len()).sum(), ops.iter().map(|op| op.old_range().len()).sum());
    }
    let [before, after] = [before, after].map(|lines| {
        let mut hashes: Vec<u32> = lines.map(|line| stable_hash(line) as u32).collect();
        hashes.sort_unstable();
        hashes
    });
    let mut old = before.iter().peekable();
    let is_old = |line: &&u32| {
        while old.next_if(|other| other < line).is_some() {}
        old.next_if_eq(line).is_some()
    };
    let common = after.iter().filter(is_old).count();
    (after.len() - common, before.len() - common)
}

impl FileChange {
    /// `None` is a file that is not there.
    pub fn between(path: &str, before: Option<&[u8]>, after: Option<&[u8]>) -> Self {
        let status = match (before, after) {
            (None, _) => FileStatus::Added,
            (_, None) => FileStatus::Deleted,
            _ => FileStatus::Modified,
        };
        let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());
        let (added, removed) =
            if before.contains(&0) || after.contains(&0) { (0, 0) } else { count_lines(before, after) };
        Self { path: path.to_owned(), status, added, removed, shared: None }
    }
}

impl FileDiff {
    pub fn is_binary(&self) -> bool {
        self.before.iter().chain(&self.after).any(Content::is_binary)
    }

    pub fn summary(&self) -> FileChange {
        let [before, after] = [&self.before, &self.after].map(|content| content.as_ref().map(|it| &it.bytes[..]));
        FileChange::between(&self.path, before, after)
    }

    /// What `git apply` takes. It is always UTF-8: other bytes go as a binary patch.
    pub fn patch(&self) -> String {
        match (&self.before, &self.after) {
            // Git has no way to change a file into a link but to delete the one and add the other.
            (Some(before), Some(after)) if (before.mode == LINK) != (after.mode == LINK) => {
                patch(&self.path, Some(before), None) + &patch(&self.path, None, Some(after))
            }
            (before, after) => patch(&self.path, before.as_ref(), after.as_ref()),
        }
    }
}

fn patch(path: &str, before: Option<&Content>, after: Option<&Content>) -> String {
    let (old_name, new_name) = (quoted("a/", path), quoted("b/", path));
    let modes = match (before, after) {
        (None, Some(new)) => format!("new file mode {}\n", new.mode),
        (Some(old), None) => format!("deleted file mode {}\n", old.mode),
        (Some(old), Some(new)) if old.mode != new.mode => format!("old mode {}\nnew mode {}\n", old.mode, new.mode),
        _ => String::new(),
    };
    let is_text = |content: &Content| !content.is_binary() && str::from_utf8(&content.bytes).is_ok();
    let body = if lines(before) == lines(after) {
        String::new()
    } else if before.into_iter().chain(after).all(is_text) {
        // The tab tells where a name with spaces ends.
        let name = |content: Option<_>, name: &str| {
            content.map_or("/dev/null".into(), |_| format!("{name}{}", if name.contains(' ') { "\t" } else { "" }))
        };
        format!(
            "--- {}\n+++ {}\n{}",
            name(before, &old_name),
            name(after, &new_name),
            hunks(&lines(before), &lines(after))
        )
    } else {
        format!(
            "index {}..{}\nGIT binary patch\n{}{}",
            blob_id(before),
            blob_id(after),
            literal(after),
            literal(before)
        )
    };
    if modes.is_empty() && body.is_empty() { body } else { format!("diff --git {old_name} {new_name}\n{modes}{body}") }
}

fn quoted(side: &str, path: &str) -> String {
    if !path.contains(|c: char| c.is_control() || c == '"' || c == '\\') {
        return format!("{side}{path}");
    }
    let escape = |byte: u8| match byte {
        b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{side}{}\"", path.bytes().map(escape).collect::<String>())
}

fn hunks(before: &[&[u8]], after: &[&[u8]]) -> String {
    let mut text = String::new();
    let range = |start: usize, len: usize| format!("{},{len}", start + usize::from(len > 0));
    let mut shift = 0isize;
    for group in similar::group_diff_ops(line_ops(before, after), CONTEXT) {
        let old_start = group.first().map_or(0, |op| op.old_range().start);
        let old_len: usize = group.iter().map(|op| op.old_range().len()).sum();
        let new_len: usize = group.iter().map(|op| op.new_range().len()).sum();
        let new_start = old_start.saturating_add_signed(shift);
        shift += new_len as isize - old_len as isize;
        let _ = writeln!(text, "@@ -{} +{} @@", range(old_start, old_len), range(new_start, new_len));
        for change in group.iter().flat_map(|op| op.iter_changes(before, after)) {
            let _ = write!(text, "{}{}", change.tag(), String::from_utf8_lossy(change.value()));
            if !text.ends_with('\n') {
                text += "\n\\ No newline at end of file\n";
            }
        }
    }
    text
}

/// Git applies a binary patch only to the file that has this id.
fn blob_id(content: Option<&Content>) -> String {
    let Some(Content { bytes, .. }) = content else { return "0".repeat(40) };
    let mut hasher = sha1_smol::Sha1::from(format!("blob {}\0", bytes.len()));
    hasher.update(bytes);
    hasher.digest().to_string()
}

/// The whole content: deflated, in base 85, in lines that each start with a letter for their length.
fn literal(content: Option<&Content>) -> String {
    const DIGITS: &[u8; 85] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
    let bytes = content.map_or(&[][..], |content| &content.bytes);
    let mut text = format!("literal {}\n", bytes.len());
    for line in miniz_oxide::deflate::compress_to_vec_zlib(bytes, 1).chunks(52) {
        text.push(char::from(DIGITS[9 + line.len()]));
        for group in line.chunks(4) {
            let number = (0..4).fold(0, |number, at| number << 8 | usize::from(*group.get(at).unwrap_or(&0)));
            text.extend((0..5).rev().map(|power| char::from(DIGITS[number / 85usize.pow(power) % 85])));
        }
        text.push('\n');
    }
    text + "\n"
}
