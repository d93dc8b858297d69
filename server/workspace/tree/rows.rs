//! The tree as rows or as an outline, with what the checkpoints add to it.

use crate::{
    api::*,
    checkpoint::patch::FileChange,
    error::Result,
    session::{
        self, EntryId, Ix, Kind, Session,
        hidden::Hidden,
        rows::{Filter, Layout, TreeEntry, View},
        time,
    },
    timeline::{self, SETTLING, Timeline},
    workspace::{OpenSession, Request, Workspace},
};

/// Files, added lines, removed lines, and what was done to git's HEAD.
pub(crate) type ChangeCounts = (usize, usize, usize, Option<String>);

/// An entry that has gone, as after a rewrite of the file, falls back to the position like `""`.
fn anchor(session: &Session, id: &EntryId) -> Option<Ix> {
    session.lookup(id).or(session.position)
}

/// Hidden branches are shown to whoever asks for them, for everything, or for something that may be on them.
fn view<'a>(
    filter: Filter,
    matches: Option<&'a Vec<bool>>,
    also: Option<Ix>,
    hidden: &'a Hidden,
    with_hidden: Option<bool>,
) -> View<'a> {
    let is_sought = matches.is_some() || also.is_some_and(|ix| hidden.contains(ix));
    let without = Some(hidden).filter(|_| with_hidden != Some(true) && filter != Filter::All && !is_sought);
    View { filter, matches: matches.map(Vec::as_slice), also, without }
}

fn mark_hidden<'a>(session: &Session, hidden: &Hidden, rows: impl Iterator<Item = &'a mut TreeEntry>) {
    for row in rows {
        row.hidden = session.lookup(&row.id).is_some_and(|ix| hidden.contains(ix)).then_some(true);
    }
}

impl Workspace {
    /// Gives the reason for a prompt. The newest gets its checkpoint only after a while, so it has none during a run.
    fn why_no_checkpoint(&self, open: &OpenSession, session: &Session) -> impl Fn(Ix) -> Option<String> {
        let project =
            self.checkpoints.exists().then(|| timeline::any_project(&open.config(self), &self.checkpoints).ok());
        let (project, never) = (project.flatten(), timeline::never_recorded(open.config(self).takes_checkpoints()));
        let is_running =
            open.runner.owner.is_running() || project.iter().any(|it| it.has_unfinished_run().unwrap_or(false));
        let running = session.all().rev().find(|&entry| session[entry].kind == Kind::User).filter(|_| is_running);
        move |prompt| match &project {
            _ if Some(prompt) == running => None,
            Some(project) => Timeline::new(project, session, None).why_no_checkpoint(prompt).ok()?,
            None => Some(never.to_owned()),
        }
    }

    fn is_recorded(&self, open: &OpenSession, session: &Session) -> bool {
        let project = timeline::any_project(&open.config(self), &self.checkpoints);
        project.and_then(|it| it.database.place(&session.header.id)).is_ok_and(|place| place.is_some())
    }

    fn count_changes<'a>(&self, open: &OpenSession, session: &Session, rows: impl Iterator<Item = &'a mut TreeEntry>) {
        let turns = rows.filter(|row| row.kind == Kind::User).filter_map(|row| row.turn.as_mut());
        let changes = self.turn_changes(&open.cwd, session);
        let git_work = self.git_work(&open.cwd, session);
        let why_no_checkpoint = self.why_no_checkpoint(open, session);
        let is_recorded = self.checkpoints.exists() && self.is_recorded(open, session);
        for turn in turns {
            let Some(end) = session.lookup(&turn.end_id) else { continue };
            turn.no_checkpoint = session.prompt_of(end).and_then(&why_no_checkpoint);
            turn.marked = (is_recorded && turn.no_checkpoint.is_some()).then_some(true);
            let known = open.change_counts.lock().get(&turn.end_id).cloned();
            let counts = known.unwrap_or_else(|| {
                let entries = session.turn_up_to(end);
                let files: Vec<FileChange> = changes(&entries);
                let (added, removed) = (files.iter().map(|it| it.added).sum(), files.iter().map(|it| it.removed).sum());
                (files.len(), added, removed, git_work(&entries).summary)
            });
            if time::now() - session[end].time > SETTLING {
                open.change_counts.lock().insert(turn.end_id.clone(), counts.clone());
            }
            (turn.files, turn.added, turn.removed, turn.git) = counts;
        }
    }
}

impl Request {
    pub async fn tree(self, params: TreeParams) -> Result<Tree> {
        let cancel = self.cancel.clone();
        self.read_until_cancelled(move |it| {
            let open = it.open(&params.session)?;
            let (session, matches) = open.matches(params.query.as_deref(), &cancel)?;
            let filter = params.filter.unwrap_or_else(|| open.config(it).tree_filter());
            let also = params.also.and_then(|id| session.lookup(&id));
            let hidden = it.hidden(&open, &session);
            let view = view(filter, matches.as_deref(), also, &hidden, params.hidden);
            let (folded, by_turns) = (params.folded.unwrap_or_default(), params.turns == Some(true));
            let layout = match by_turns {
                true => {
                    let unfolded = params.unfolded.iter().flatten().filter_map(|id| anchor(&session, id));
                    Layout::by_turns(&session, &view, &folded, unfolded)
                }
                false => Layout::new(&session, &view, &folded),
            };
            let (total, limit) = (layout.len(), params.limit.unwrap_or(usize::MAX));
            let index = params.around.as_ref().and_then(|id| layout.index_of(anchor(&session, id)));
            let centred = index.map(|index| index.saturating_sub(limit / 2).min(total.saturating_sub(limit)));
            let offset = centred.or(params.offset).unwrap_or(0).min(total);
            let mut rows = layout.rows(offset..offset.saturating_add(limit));
            let files_row = layout.index_of(it.files_elsewhere(&open, &session));
            if let Some(row) = files_row.and_then(|index| rows.get_mut(index.checked_sub(offset)?)) {
                row.entry.files = Some(true);
            }
            mark_hidden(&session, &hidden, rows.iter_mut().map(|row| &mut row.entry));
            if by_turns {
                it.count_changes(&open, &session, rows.iter_mut().map(|row| &mut row.entry));
            }
            Ok(Tree { rows, total, offset, filter, index })
        })
        .await
    }

    pub async fn outline(self, params: OutlineParams) -> Result<Outline> {
        let cancel = self.cancel.clone();
        self.read_until_cancelled(move |it| {
            let open = it.open(&params.session)?;
            let (session, matches) = open.matches(params.query.as_deref(), &cancel)?;
            let filter = params.filter.unwrap_or_else(|| open.config(it).tree_filter());
            let also = params.also.and_then(|id| session.lookup(&id));
            let hidden = it.hidden(&open, &session);
            let view = view(filter, matches.as_deref(), also, &hidden, params.hidden);
            let by_turns = params.turns == Some(true);
            let outline = match by_turns {
                true => session::outline::Outline::by_turns(&session, &view),
                false => session::outline::Outline::new(&session, &view),
            };
            let shown =
                |id: EntryId| if id.to_string().is_empty() { outline.position() } else { anchor(&session, &id) };
            let path = params.reveal.map(|id| outline.path(shown(id))).unwrap_or_default();
            let mut items = outline.children(params.parent.as_deref());
            let with_files = outline.items_for(it.files_elsewhere(&open, &session));
            for entry in items.iter_mut().filter_map(|item| item.entry.as_mut()) {
                entry.files = with_files.contains(&session.lookup(&entry.id)).then_some(true);
            }
            mark_hidden(&session, &hidden, items.iter_mut().filter_map(|item| item.entry.as_mut()));
            if by_turns {
                it.count_changes(&open, &session, items.iter_mut().filter_map(|item| item.entry.as_mut()));
            }
            Ok(Outline { items, filter, path })
        })
        .await
    }
}
