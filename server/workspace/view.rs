//! Ways to look at a session. None of them writes.

use super::Request;
use crate::{
    api::*,
    data::DraftPlace,
    error::{ErrorKind, Result},
    export::html::Renderer,
    session::{
        self, EntryId, Ix, Session,
        context::{ContextStatus, message_text},
        rows::{Layout, View},
        transcript::Setting,
    },
};

/// Bytes of code that one answer highlights, newest first.
const HIGHLIGHTED: usize = 48 << 10;

/// An entry that has gone, as after a rewrite of the file, falls back to the position like `""`.
fn anchor(session: &Session, id: &EntryId) -> Option<Ix> {
    session.lookup(id).or(session.position)
}

impl Request {
    pub async fn tree(self, params: TreeParams) -> Result<Tree> {
        self.read(move |it| {
            let open = it.open(&params.session)?;
            let (session, matches) = open.matches(params.query.as_deref())?;
            let filter = params.filter.unwrap_or_else(|| open.config(it).tree_filter());
            let view = View { filter, matches: matches.as_deref().map(Vec::as_slice) };
            let layout = Layout::new(&session, &view, &params.folded.unwrap_or_default());
            let (total, limit) = (layout.len(), params.limit.unwrap_or(usize::MAX));
            let index = params.around.as_ref().and_then(|id| layout.index_of(anchor(&session, id)));
            let centred = index.map(|index| index.saturating_sub(limit / 2).min(total.saturating_sub(limit)));
            let offset = centred.or(params.offset).unwrap_or(0).min(total);
            let mut rows = layout.rows(offset..offset.saturating_add(limit));
            let files_row = layout.index_of(it.files_elsewhere(&open, &session));
            if let Some(row) = files_row.and_then(|index| rows.get_mut(index.checked_sub(offset)?)) {
                row.entry.files = Some(true);
            }
            Ok(Tree { rows, total, offset, filter, index })
        })
        .await
    }

    pub async fn outline(self, params: OutlineParams) -> Result<Outline> {
        self.read(move |it| {
            let open = it.open(&params.session)?;
            let (session, matches) = open.matches(params.query.as_deref())?;
            let filter = params.filter.unwrap_or_else(|| open.config(it).tree_filter());
            let view = View { filter, matches: matches.as_deref().map(Vec::as_slice) };
            let outline = session::outline::Outline::new(&session, &view);
            let path = params.reveal.map(|id| outline.path(anchor(&session, &id))).unwrap_or_default();
            let mut items = outline.children(params.parent.as_deref());
            let files_key = outline.path(it.files_elsewhere(&open, &session)).pop();
            let files_item = items.iter_mut().find(|item| Some(&item.key) == files_key.as_ref());
            if let Some(entry) = files_item.and_then(|item| item.entry.as_mut()) {
                entry.files = Some(true);
            }
            Ok(Outline { items, filter, path })
        })
        .await
    }

    pub async fn entry(self, params: EntryParams) -> Result<Entry> {
        self.read(move |it| {
            let open = it.open(&params.session)?;
            let session = open.file.session();
            let (ix, context) = (session.find(&params.entry_id)?, session.context(session.position));
            let replaced =
                if context.status(ix) == Some(ContextStatus::Replaced) { context.messages_of(ix)? } else { Vec::new() };
            let markdown = session.passage(ix, Setting::Alone)?.markdown;
            let text = Some(session.text(ix)?).filter(|text| !text.is_empty()).unwrap_or_else(|| markdown.clone());
            Ok(Entry {
                entry: session.entry(ix)?,
                markdown,
                text,
                replacement: replaced.last().map(message_text),
                replacement_draft: open.runner.drafts.for_entry(DraftPlace::Replacement, &params.entry_id),
                label_draft: open.runner.drafts.for_entry(DraftPlace::Label, &params.entry_id),
            })
        })
        .await
    }

    pub async fn turn(self, params: EntryParams) -> Result<Turn> {
        self.read(move |it| {
            let session = it.open(&params.session)?.file.session();
            let entry = session.find(&params.entry_id)?;
            let no_turn = || ErrorKind::NotFound.because("That entry comes before the first prompt.");
            let (prompt, turn) = (session.prompt_of(entry).ok_or_else(no_turn)?, session.turn(entry));
            Ok(Turn {
                prompt_id: session[prompt].id.clone(),
                prompt: session.text(prompt)?,
                answer: session.answer(&turn)?,
                leaf_id: session[turn.last().copied().unwrap_or(prompt)].id.clone(),
            })
        })
        .await
    }

    pub async fn transcript(self, params: TranscriptParams) -> Result<Transcript> {
        self.read(move |it| {
            let session = it.open(&params.session)?.file.session();
            let leaf = session.leaf(params.leaf_id.as_ref())?;
            let (said, context) = (session.conversation(leaf), session.context(leaf));
            let offset = match params.offset.unwrap_or(0) {
                from_end @ ..0 => said.len().saturating_sub(from_end.unsigned_abs() as usize),
                offset => said.len().min(offset as usize),
            };
            let mut entries =
                session.passages(&said, offset..offset.saturating_add(params.limit.unwrap_or(usize::MAX)))?;
            let mut renderer = Renderer { budget: HIGHLIGHTED, file_buttons: true };
            for (passage, &ix) in entries.iter_mut().zip(&said[offset..]).rev() {
                passage.context = context.status(ix);
                passage.html = (params.html == Some(true)).then(|| renderer.passage(passage));
            }
            Ok(Transcript { entries, total: said.len(), offset })
        })
        .await
    }

    /// For text that is still streaming. Its code is highlighted once it is recorded.
    pub async fn render(self, params: RenderParams) -> Result<Rendered> {
        self.read(move |_| {
            Ok(Rendered { html: Renderer { budget: 0, file_buttons: false }.markdown(&params.markdown) })
        })
        .await
    }

    pub async fn branches(self, params: SessionParams) -> Result<Branches> {
        self.read(move |it| Ok(Branches { branches: it.open(&params.session)?.file.session().branches() })).await
    }

    pub async fn compare(self, params: CompareParams) -> Result<Comparison> {
        self.read(move |it| {
            let session = it.open(&params.session)?.file.session();
            let left = session.find(&params.left_id)?;
            session.compare(left, session.leaf(params.right_id.as_ref())?.unwrap_or(left))
        })
        .await
    }
}
