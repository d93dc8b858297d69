//! Pending changes: showing them, and keeping, undoing and redoing them.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    agent::{Cause, EditorBuffers},
    api::*,
    checkpoint::{
        Buffers, Exclusion, Version,
        review::{ShownHunk, lines, shown_line},
    },
    error::{Error, ErrorKind, Result},
    session::{Ix, calls::without_dots},
    store::folder::real,
    text::{one_line, without_bom},
    timeline::{self, Goal, RestoreRequest, ReviewedFile, Rewritten, Scope, Timeline},
    workspace::{OpenSession, Request, Workspace, remedy},
};

impl Workspace {
    /// `None` while there is no store, and so nothing to review.
    pub(crate) fn with_reviews<T>(
        &self,
        open: &OpenSession,
        work: impl FnOnce(&Timeline) -> Result<T>,
    ) -> Result<Option<T>> {
        if !self.checkpoints.exists() {
            return Ok(None);
        }
        let project = timeline::any_project(&self.config(&open.cwd), &self.checkpoints)?;
        work(&Timeline::new(&project, &open.file.session(), open.file.path.as_deref())).map(Some)
    }

    fn files_under_review(&self, open: &OpenSession, buffers: &dyn Buffers) -> Result<Vec<ReviewedFile>> {
        Ok(self.with_reviews(open, |timeline| timeline.files_under_review(None, buffers))?.unwrap_or_default())
    }

    pub(crate) fn file_under_review(
        &self,
        open: &OpenSession,
        given: &str,
        buffers: &dyn Buffers,
    ) -> Result<Option<ReviewedFile>> {
        let find = |timeline: &Timeline| {
            let of_path = |path: String| timeline.files_under_review(Some(&path), buffers).map(|mut it| it.pop());
            review_paths(timeline, given).into_iter().find_map(|path| of_path(path).transpose()).transpose()
        };
        Ok(self.with_reviews(open, find)?.flatten())
    }

    pub(super) fn rewrite(
        &self,
        open: &OpenSession,
        work: impl FnOnce(&Timeline) -> Result<Rewritten>,
    ) -> Result<Rewritten> {
        self.check_writable(open)?;
        let rewritten = self.with_reviews(open, work)?.unwrap_or_default();
        self.watchers.files_changed(rewritten.written.iter().map(|path| open.cwd.join(path)).collect());
        open.runner.owner.announce(Cause::FilesChanged);
        Ok(rewritten)
    }

    fn scope(&self, open: &OpenSession, params: &ReviewParams) -> Result<Option<Scope>> {
        params.entry_id.as_ref().map(|id| open.file.session().find(id)).transpose()?;
        Ok(self.with_reviews(open, |timeline| scope(timeline, params))?.flatten())
    }

    fn nothing_to_undo(&self, open: &OpenSession, params: &ReviewParams) -> Error {
        let is_wider = params.paths.is_some() || params.hunks.is_some() || params.all == Some(true);
        let is_one_turn = params.latest == Some(true) || !is_wider;
        ErrorKind::NothingToDo.because(match params.entry_id {
            _ if !self.config(&open.cwd).takes_checkpoints() => {
                "Nothing is pending, since checkpoints are turned off (pitree.checkpoints.enabled)."
            }
            None if is_one_turn => "Nothing to undo: the latest turn that changed files has no pending changes.",
            Some(_) if is_one_turn => "Nothing to undo: that turn has no pending changes.",
            _ => "Nothing to undo: no change is pending there.",
        })
    }
}

/// `given` is absolute, or relative to the session's folder. For a link, its target comes first, then the link
/// itself.
fn review_paths(timeline: &Timeline, given: &str) -> Vec<String> {
    let whole = without_dots(&timeline.project.root.join(given));
    let itself = whole.parent().zip(whole.file_name()).map(|(folder, name)| real(folder).join(name));
    let mut paths: Vec<String> =
        [real(&whole)].iter().chain(&itself).filter_map(|file| timeline.project.review_path(file)).collect();
    paths.dedup();
    paths
}

/// `None` if it means the latest turn that changed files, and there is none.
fn scope(timeline: &Timeline, params: &ReviewParams) -> Result<Option<Scope>> {
    let paths = params.paths.as_ref().map(|named| named.iter().flat_map(|path| review_paths(timeline, path)).collect());
    let turn = match &params.entry_id {
        Some(id) => timeline.session.prompt_of(timeline.session.find(id)?),
        None if params.latest == Some(true) => timeline.latest_changing_turn()?,
        None if params.paths.is_some() || params.hunks.is_some() || params.all == Some(true) => {
            return Ok(Some(Scope { turn: None, paths, hunks: params.hunks.clone() }));
        }
        None => timeline.latest_changing_turn()?,
    };
    Ok(turn.map(|turn| Scope { turn: Some(turn), paths, hunks: params.hunks.clone() }))
}

fn hunks_of(file: &ReviewedFile, with_before: bool) -> Hunks {
    let has_removed = file.pending.hunks.iter().any(|hunk| !hunk.before.is_empty());
    let before = if has_removed { lines(&file.pending.before.bytes) } else { Vec::new() };
    let present = lines(&file.pending.present.bytes);
    let hunk = |hunk: &ShownHunk| Hunk {
        id: file.id_of(hunk),
        entry_id: file.reviews[hunk.parts[0].0].review.turn.entry.as_str().into(),
        start: hunk.present.start,
        end: hunk.present.end,
        removed: before
            .get(hunk.before.clone())
            .into_iter()
            .flatten()
            .filter(|_| !hunk.is_blocked)
            .map(|it| shown_line(it))
            .collect(),
        white_space: before
            .get(hunk.before.clone())
            .zip(present.get(hunk.present.clone()))
            .and_then(|(old, new)| describe_white_space(old, new)),
        conflict: hunk.is_blocked.then_some(true),
        on_disk_only: hunk.is_on_disk_only.then_some(true),
    };
    let text = || without_bom(&String::from_utf8_lossy(&file.pending.before.bytes)).to_owned();
    Hunks { hunks: file.pending.hunks.iter().map(hunk).collect(), before: with_before.then(text), comments: Vec::new() }
}

/// `None` unless the lines differ in white space alone.
fn describe_white_space(old: &[&[u8]], new: &[&[u8]]) -> Option<String> {
    const SHOWN: usize = 24;
    let [old, new] = [old, new].map(|lines| String::from_utf8_lossy(&lines.concat()).into_owned());
    let marks = |text: &str| String::from_iter(text.split_whitespace());
    if old == new || marks(&old) != marks(&new) {
        return None;
    }
    let same = old.chars().zip(new.chars()).take_while(|(old, new)| old == new).count();
    let [old, new] = [old, new].map(|text| {
        let visible = |c: char| match c {
            '\t' => '→',
            '\r' => '␍',
            '\n' => '⏎',
            ' ' => '·',
            other if other.is_whitespace() => '␣',
            other => other,
        };
        one_line(text.chars().skip(same.saturating_sub(SHOWN / 3)).map(visible), SHOWN)
    });
    Some(format!("white space only: “{old}” became “{new}”"))
}

/// One file's text, as a request gave it.
pub(crate) struct GivenText(pub String);

impl Buffers for GivenText {
    fn unsaved(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    fn text(&self, _: &Path) -> Option<(String, bool)> {
        Some((self.0.clone(), false))
    }

    fn replace(&self, _: &Path, _: &str, _: &str) -> bool {
        false
    }

    fn save(&self, _: &Path) -> bool {
        false
    }
}

impl Request {
    pub(crate) fn session_and_buffers(&self, handle: &str) -> Result<(Arc<OpenSession>, EditorBuffers)> {
        Ok((self.workspace.open(handle)?, self.editor_buffers()))
    }

    pub async fn pending(self, params: SessionParams) -> Result<Pending> {
        let (open, buffers) = self.session_and_buffers(&params.session)?;
        self.read_until_cancelled(move |it| {
            it.recover(&open.cwd, &open.runner.handle);
            let (files, session) = (it.files_under_review(&open, &buffers)?, open.file.session());
            let can_redo = it.with_reviews(&open, |timeline| timeline.to_redo())?.flatten().is_some();
            let mut pending = Pending { can_redo, comments: it.placed_comments(&open, &buffers), ..Pending::default() };
            let mut turns = BTreeMap::<Reverse<Ix>, Vec<_>>::new();
            for file in files.into_iter().filter(|file| !file.pending.hunks.is_empty()) {
                pending.hunks += file.pending.hunks.len();
                pending.files.push(file.pending.summary(&file.path));
                for (review, summary) in file.pending.summaries {
                    let prompt = session.find(&file.reviews[review].review.turn.entry.as_str().into())?;
                    turns.entry(Reverse(prompt)).or_default().push(summary);
                }
            }
            if !turns.is_empty() {
                let latest = it.with_reviews(&open, |timeline| timeline.latest_changing_turn())?.flatten();
                pending.can_undo = latest.is_some_and(|latest| turns.contains_key(&Reverse(latest)));
            }
            let turn = |(Reverse(prompt), files): (Reverse<Ix>, _)| PendingTurn {
                entry_id: session[prompt].id.clone(),
                title: one_line(session.preview(prompt).chars(), 80),
                files,
            };
            Ok(Pending { turns: turns.into_iter().map(turn).collect(), ..pending })
        })
        .await
    }

    pub async fn hunks(self, params: HunksParams) -> Result<Hunks> {
        let (open, buffers) = self.session_and_buffers(&params.session)?;
        self.read_until_cancelled(move |it| {
            let given = params.text.map(GivenText);
            let buffers = given.as_ref().map_or(&buffers as &dyn Buffers, |given| given);
            let file = it.file_under_review(&open, &params.path, buffers)?;
            let hunks = file.map(|file| hunks_of(&file, params.with_before == Some(true))).unwrap_or_default();
            Ok(Hunks { comments: it.comments_on(&open, &params.path, buffers), ..hunks })
        })
        .await
    }

    pub async fn next_hunk(self, params: NextHunkParams) -> Result<NextHunk> {
        let (open, buffers) = self.session_and_buffers(&params.session)?;
        self.read_until_cancelled(move |it| {
            let mut places = Vec::new();
            for ReviewedFile { path, pending, .. } in it.files_under_review(&open, &buffers)? {
                // A cursor cannot stand below the last line.
                let last_line = pending.present.bytes.split_inclusive(|&byte| byte == b'\n').count().saturating_sub(1);
                let hunks = pending.hunks.iter().filter(|_| pending.present.version != Version::Absent);
                places.extend(hunks.map(|hunk| (path.clone(), hunk.present.start.min(last_line))));
            }
            let path = it.with_reviews(&open, |it| Ok(params.path.and_then(|path| review_paths(it, &path).pop())))?;
            let here = (path.flatten().unwrap_or_default(), params.line.unwrap_or(0));
            let total = places.len();
            let at = match params.backwards {
                Some(true) => places.partition_point(|place| *place < here) + total.saturating_sub(1),
                _ if params.inclusive == Some(true) => places.partition_point(|place| *place < here),
                _ => places.partition_point(|place| *place <= here),
            };
            let Some(at) = at.checked_rem(total) else { return Ok(NextHunk::default()) };
            let (path, line) = places.swap_remove(at);
            Ok(NextHunk { path: Some(path), line, number: at + 1, total })
        })
        .await
    }

    pub async fn review(self, params: ReviewParams) -> Result<Reviewed> {
        let (open, buffers) = self.session_and_buffers(&params.session)?;
        if params.undo {
            return self.undo(open, params).await;
        }
        self.on_blocking_thread(move |it| {
            let scope = it.scope(&open, &params)?;
            let kept = scope.map(|scope| it.with_reviews(&open, |it| it.keep(&scope, &buffers))).transpose()?;
            let kept = kept.flatten().unwrap_or_else(Reviewed::nothing);
            open.runner.owner.announce(Cause::FilesChanged);
            Ok(kept)
        })
        .await
    }

    async fn undo(&self, open: Arc<OpenSession>, params: ReviewParams) -> Result<Reviewed> {
        let (shared, buffers) = self.session_and_buffers(&params.session)?;
        let look = self.on_blocking_thread(move |it| {
            it.check_writable(&shared)?;
            let nothing = it.nothing_to_undo(&shared, &params);
            let scope = it.scope(&shared, &params)?.ok_or_else(|| nothing.clone())?;
            let paths = it.with_reviews(&shared, |timeline| {
                // Nobody is asked about an undo that cannot be made now.
                timeline.project.begin_writing(Exclusion::Tools)?;
                timeline.shared_in(&scope, &buffers)
            })?;
            Ok((scope, paths.unwrap_or_default(), nothing, buffers))
        });
        let (scope, paths, nothing, buffers) = look.await?;
        let leaves_shared = !self.agrees_to_shared(&paths).await?;
        let (shared, is_whole_turn) = (open.clone(), scope.paths.is_none() && scope.hunks.is_none());
        let turn = open.file.session().id(scope.turn.filter(|_| is_whole_turn));
        let undone = self
            .on_blocking_thread(move |it| it.rewrite(&shared, |it| it.undo(&scope, leaves_shared, &buffers)))
            .await?;
        if !undone.is_empty() {
            return undone.report("Undid");
        }
        let nothing = undone.add_remark_to(nothing);
        let Some(turn) = turn else { return Err(nothing) };
        let revert = self.preview(&open, RestoreRequest::new(Goal::Revert(turn.clone()))).await;
        let is_in_files = revert.is_ok_and(|revert| !revert.files.is_empty());
        Err(if is_in_files { remedy::for_kept_turn(nothing, &open.runner.handle, turn) } else { nothing })
    }
}
