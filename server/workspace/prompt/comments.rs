//! Comments on lines: making them, finding their lines again, and what a prompt sends of them.

use std::{ops::Range, sync::Arc};

use crate::{
    agent::Cause,
    api::*,
    checkpoint::{
        Buffers,
        patch::MAX_BYTES_BY_LINES,
        review::{Hunk, follow, lines, shown_line, split},
    },
    data::{StoredComment, TakenComments},
    error::{Error, ErrorKind, Result},
    session::{
        calls::without_dots,
        message::Block,
        transcript::{fence, file_language, wrap_attachment},
    },
    store::folder::real,
    text::{head, some_of},
    workspace::{OpenSession, Request, Workspace, files::review::GivenText},
};

/// In a longer hunk, a comment at the cursor is on that line alone.
const WHOLE_HUNK_LINES: usize = 20;
/// Of each stretch of code that goes with a comment.
const MAX_BYTES: usize = 20_000;

/// The comments that go with a prompt. The editors are told when they go, and when they are back.
pub struct SentComments {
    open: Arc<OpenSession>,
    taken: Option<TakenComments>,
}

impl OpenSession {
    fn comment_path(&self, given: &str) -> String {
        let whole = real(&without_dots(&real(&self.cwd).join(given))).to_string_lossy().into_owned();
        self.project_path(&whole).unwrap_or(whole)
    }

    /// As the user sees it.
    fn text_of(&self, path: &str, buffers: &dyn Buffers) -> Result<String> {
        let whole = real(&self.cwd).join(path);
        let on_disk = || std::fs::read(&whole).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        buffers.text(&whole).map_or_else(on_disk, |(text, _)| Ok(text)).map_err(Error::io("read", &whole))
    }

    fn place_comment(&self, comment: &StoredComment, buffers: &dyn Buffers) -> Comment {
        let now = self.text_of(&comment.path, buffers).unwrap_or_default();
        let Range { start, end } = lines_in(&now, comment);
        Comment { id: comment.id.clone(), path: comment.path.clone(), start, end, text: comment.text.clone() }
    }

    fn listed_comments(&self) -> Vec<StoredComment> {
        self.comments.list().inspect_err(|error| self.warn_of(Err(error.clone()))).unwrap_or_default()
    }

    pub(crate) fn pass_comments_to(&self, copy: &Self) -> Result<()> {
        let comments = self.comments.list()?;
        if !comments.is_empty() {
            self.comments.remove_all()?;
            copy.comments.change(|own| own.extend(comments))?;
        }
        Ok(())
    }

    pub(crate) fn take_comments(self: &Arc<Self>) -> SentComments {
        let taken = self.comments.take().inspect_err(|error| self.warn_of(Err(error.clone()))).ok().flatten();
        if taken.is_some() {
            self.runner.owner.announce(Cause::FilesChanged);
        }
        SentComments { open: self.clone(), taken }
    }
}

/// Line endings may differ between a buffer and the disk.
fn bare_lines(text: &str) -> Vec<&[u8]> {
    lines(text.as_bytes())
        .into_iter()
        .map(|line| line.strip_suffix(b"\n").unwrap_or(line))
        .map(without_return)
        .collect()
}

fn without_return(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\r").unwrap_or(line)
}

fn lines_in(text: &str, comment: &StoredComment) -> Range<usize> {
    follow(&bare_lines(&comment.file), &bare_lines(text), comment.lines.clone())
}

fn marked(mark: &str, lines: &[&[u8]]) -> String {
    lines.iter().map(|line| format!("{mark}{}\n", shown_line(line))).collect()
}

/// The lines that are meant, and as a diff if they are a change.
fn excerpt(before: &[&[u8]], file: &[&[u8]], start: usize, end: Option<usize>) -> (Range<usize>, Option<String>) {
    let hunks = split(before, file);
    // Lines that were only removed belong to the line below them, or at the file's end to the last.
    let shown_at = |hunk: &Hunk| {
        let first = hunk.after.start.min(file.len().saturating_sub(1));
        first..hunk.after.end.max(first + 1)
    };
    let at_cursor = hunks.iter().find(|hunk| shown_at(hunk).contains(&start) && hunk.after.len() <= WHOLE_HUNK_LINES);
    let own = end.map_or_else(|| at_cursor.map_or(start..start + 1, shown_at), |end| start..end.max(start + 1));
    let own = own.start..own.end.min(file.len());
    let touches = |hunk: &&Hunk| shown_at(hunk).start < own.end.max(1) && own.start < shown_at(hunk).end;
    let (mut diff, mut copied) = (None::<String>, own.start);
    for hunk in hunks.iter().filter(touches) {
        let added = hunk.after.start.clamp(own.start, own.end)..hunk.after.end.clamp(own.start, own.end);
        let parts =
            [(" ", &file[copied..added.start]), ("-", &before[hunk.before.clone()]), ("+", &file[added.clone()])];
        diff.get_or_insert_default().extend(parts.map(|(mark, lines)| marked(mark, lines)));
        copied = added.end;
    }
    (own.clone(), diff.map(|diff| diff + &marked(" ", &file[copied..own.end])))
}

impl Workspace {
    pub(crate) fn placed_comments(&self, open: &OpenSession, buffers: &dyn Buffers) -> Vec<Comment> {
        open.listed_comments().iter().map(|comment| open.place_comment(comment, buffers)).collect()
    }

    pub(crate) fn comments_on(&self, open: &OpenSession, given: &str, buffers: &dyn Buffers) -> Vec<Comment> {
        let (path, all) = (open.comment_path(given), open.listed_comments());
        all.iter().filter(|it| it.path == path).map(|comment| open.place_comment(comment, buffers)).collect()
    }

    fn new_comment(&self, open: &OpenSession, params: CommentParams, buffers: &dyn Buffers) -> Result<StoredComment> {
        let CommentParams { text, path: Some(given), start: Some(start), end, file_text, before_text, .. } = params
        else {
            return Err(ErrorKind::InvalidParams.because("A comment needs a path and a start, or else an id."));
        };
        let path = open.comment_path(&given);
        let file = file_text.map_or_else(|| open.text_of(&path, buffers), Ok)?;
        let refusal = match () {
            () if text.trim().is_empty() => Some("The comment is empty.".into()),
            () if file.len() > MAX_BYTES_BY_LINES || file.contains('\0') => {
                Some(format!("{path} is binary or over 4 MB, so it takes no comments."))
            }
            () if start > 0 && start >= bare_lines(&file).len() => Some(format!("{path} has no line {}.", start + 1)),
            () => None,
        };
        refusal.map_or(Ok(()), |why| Err(ErrorKind::InvalidParams.because(why)))?;
        let pending = self.file_under_review(open, &given, &GivenText(file.clone()))?;
        let before = before_text.or(pending.map(|it| String::from_utf8_lossy(&it.pending.before.bytes).into()));
        let (lines, diff) = excerpt(&bare_lines(before.as_ref().unwrap_or(&file)), &bare_lines(&file), start, end);
        Ok(StoredComment { id: format!("{:08x}", fastrand::u32(..)), text, path, file, lines, diff, sent: None })
    }
}

impl Request {
    pub async fn comment(self, params: CommentParams) -> Result<Comments> {
        let (open, buffers) = self.session_and_buffers(&params.session)?;
        self.on_blocking_thread(move |it| {
            if let Some(id) = &params.id {
                let gone = || ErrorKind::NotFound.because("That comment has been sent or removed.");
                let change = |all: &mut Vec<StoredComment>| {
                    all.iter_mut().find(|it| it.id == *id).map(|it| it.text.clone_from(&params.text))?;
                    all.retain(|it| !it.text.trim().is_empty());
                    Some(())
                };
                open.comments.change(change)?.ok_or_else(gone)?;
            } else {
                let comment = it.new_comment(&open, params, &buffers)?;
                open.comments.change(|all| all.push(comment))?;
            }
            open.runner.owner.announce(Cause::FilesChanged);
            Ok(Comments { comments: it.placed_comments(&open, &buffers) })
        })
        .await
    }
}

/// Of a prompt that has only comments.
pub const STAND_IN_START: &str = "Address my comments: ";

impl SentComments {
    /// For a prompt that has no text of its own.
    pub fn stand_in_text(&self) -> Option<String> {
        let comments = &self.taken.as_ref()?.comments;
        let paths = indexmap::IndexSet::<_>::from_iter(comments.iter().map(|comment| comment.path.as_str()));
        Some(format!("{STAND_IN_START}{} on {}.", comments.len(), some_of(&Vec::from_iter(paths))))
    }

    /// It blocks.
    pub fn blocks(&self, workspace: &Workspace, buffers: &dyn Buffers) -> Result<Vec<Block>> {
        let Some(taken) = &self.taken else { return Ok(Vec::new()) };
        let config = self.open.config(workspace);
        let block = |comment: &StoredComment| {
            let StoredComment { path, text, .. } = comment;
            let now = self.open.text_of(path, buffers).unwrap_or_default();
            let (place, code) =
                (lines_in(&now, comment), |lines| fence(file_language(path), head(&marked("", lines), MAX_BYTES)));
            let (then, now) = (bare_lines(&comment.file), bare_lines(&now));
            let (then, now) = (then.get(comment.lines.clone()).unwrap_or_default(), &now[place.clone()]);
            let about = match &comment.diff {
                Some(diff) => format!("It is about this change:\n{}", fence("diff", head(diff, MAX_BYTES))),
                None => format!("It is about these lines:\n{}", code(then)),
            };
            let since = match now {
                _ if now == then => String::new(),
                [] => "\nThe file no longer has those lines.".into(),
                _ => format!("\nThe file now has this in their place:\n{}", code(now)),
            };
            let name = format!("comment on {path}:{}-{}", place.start + 1, place.end.max(place.start + 1));
            config.scrub(&wrap_attachment(&name, &format!("{}\n\n{about}{since}", text.trim())))
        };
        let blocks = Vec::from_iter(taken.comments.iter().map(block));
        taken.note_sent(&blocks)?;
        Ok(blocks.into_iter().map(Block::text).collect())
    }

    pub fn recorded(&self) {
        self.open.warn_of(self.taken.as_ref().map_or(Ok(()), TakenComments::recorded));
    }
}

impl Drop for SentComments {
    fn drop(&mut self) {
        if self.taken.take().is_some() {
            self.open.runner.owner.announce(Cause::FilesChanged);
        }
    }
}
