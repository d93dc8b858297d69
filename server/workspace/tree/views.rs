//! Ways to look at a session. None of them writes.

use indexmap::IndexSet;

use crate::{
    api::*,
    checkpoint::patch::FileChange,
    data::DraftPlace,
    error::{ErrorKind, Result},
    export::html::Renderer,
    session::{
        EntryId, Ix, Kind,
        context::{ContextStatus, message_text},
        query::Query,
        transcript::{Part, PartKind, Passage, Setting, inline_code},
    },
    text::{counted, one_line},
    timeline::GitWork,
    workspace::Request,
};

/// Bytes of code that one answer highlights, newest first.
const HIGHLIGHTED: usize = 48 << 10;

/// Of one text in a transcript. An editor hangs on much more.
const SHOWN_BYTES: usize = 4 << 20;

/// Of a turn's changed files, a preview names this many.
const LISTED_FILES: usize = 30;

pub(crate) fn add_git_work(prompt: &mut Passage, GitWork { summary, commits }: GitWork) {
    let Some(summary) = summary else { return };
    let lines = Vec::from_iter(commits.iter().map(|commit| format!("- {}", inline_code(commit))));
    prompt
        .add(Part { folded: false, ..Part::folded(PartKind::Summary, &format!("Git: {summary}"), &lines.join("\n")) });
}

pub(crate) fn add_changes(prompt: &mut Passage, files: &[FileChange]) {
    if files.is_empty() {
        return;
    }
    let line =
        |it: &FileChange| format!("- {} +{} -{}", inline_code(&one_line(it.path.chars(), 500)), it.added, it.removed);
    let mut lines: Vec<String> = files.iter().take(LISTED_FILES).map(line).collect();
    lines.extend((files.len() > LISTED_FILES).then(|| format!("- and {} more", files.len() - LISTED_FILES)));
    let title = format!("Changed {}", counted(files.len(), "file", "files"));
    prompt.add(Part { folded: false, ..Part::folded(PartKind::Summary, &title, &lines.join("\n")) });
}

impl Request {
    pub async fn entry(self, params: EntryParams) -> Result<Entry> {
        self.read_until_cancelled(move |it| {
            let open = it.open(&params.session)?;
            let session = open.file.session();
            let (ix, context) = (session.find(&params.entry_id)?, session.context(session.position));
            let replaced =
                if context.status(ix) == Some(ContextStatus::Replaced) { context.messages_of(ix)? } else { Vec::new() };
            let markdown = session.passage(ix, Setting::Alone)?.markdown;
            let mut text = Some(session.text(ix)?).filter(|text| !text.is_empty()).unwrap_or_else(|| markdown.clone());
            if session.named_turn(&params.entry_id).is_some() {
                text = format!("{text}\n\n{}", session.answer(&session.turn(ix))?);
            }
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
        self.read_until_cancelled(move |it| {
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

    /// The whole text of the reply that the branch ends with. It is empty if something else was said last.
    pub async fn last_reply(self, handle: String, leaf: Option<EntryId>) -> Result<String> {
        self.read_until_cancelled(move |it| {
            let session = it.open(&handle)?.file.session();
            let mut ancestry = session.ancestry(leaf.and_then(|leaf| session.lookup(&leaf)));
            let last = ancestry.find(|&ix| matches!(session[ix].kind, Kind::User | Kind::Assistant));
            last.filter(|&ix| session[ix].kind == Kind::Assistant).map_or(Ok(String::new()), |ix| session.text(ix))
        })
        .await
    }

    /// In US dollars, of the turn that ends at `leaf`.
    pub async fn turn_cost(self, handle: String, leaf: EntryId) -> Result<f64> {
        self.read_until_cancelled(move |it| {
            let session = it.open(&handle)?.file.session();
            Ok(session.turn_up_to(session.find(&leaf)?).into_iter().map(|ix| session[ix].cost).sum())
        })
        .await
    }

    pub async fn transcript(self, params: TranscriptParams) -> Result<Transcript> {
        let cancel = self.cancel.clone();
        self.read_until_cancelled(move |it| {
            let open = it.open(&params.session)?;
            let session = open.file.session();
            let leaf = session.leaf(params.leaf_id.as_ref())?;
            let prompt = leaf.filter(|&leaf| params.turn == Some(true) && session[leaf].kind == Kind::User);
            let turn = prompt.map(|prompt| session.turn(prompt));
            let end = turn.as_ref().map_or(leaf, |turn| turn.last().copied());
            let (said, context) = (session.conversation(end), session.context(end));
            let up_to_leaf = said.partition_point(|&ix| Some(ix) <= leaf);
            let offset = match params.offset.unwrap_or(0) {
                from_leaf @ ..0 => up_to_leaf.saturating_sub(from_leaf.unsigned_abs() as usize),
                offset => said.len().min(offset as usize),
            };
            let mut entries =
                session.passages(&said, offset..offset.saturating_add(params.limit.unwrap_or(usize::MAX)))?;
            let mut found = None;
            if let Some(passage) = up_to_leaf.checked_sub(offset + 1).and_then(|at| entries.get_mut(at)) {
                found =
                    Query::parse(params.query.as_deref(), &cancel)?.and_then(|it| it.matched_text(&passage.markdown));
                if let Some(turn) = &turn {
                    add_changes(passage, &it.turn_changes(&open.cwd, &session)(turn));
                    add_git_work(passage, it.git_work(&open.cwd, &session)(turn));
                }
            }
            let mut renderer = Renderer { budget: HIGHLIGHTED, file_buttons: true };
            for (passage, &ix) in entries.iter_mut().zip(&said[offset..]).rev() {
                passage.shorten(SHOWN_BYTES);
                passage.context = context.status(ix);
                passage.html = (params.html == Some(true)).then(|| renderer.passage(passage));
            }
            let end_id = session.id(end.filter(|_| turn.is_some()));
            Ok(Transcript { entries, total: said.len(), offset, end_id, r#match: found })
        })
        .await
    }

    /// For text that is still streaming. Its code is highlighted once it is recorded.
    pub async fn render(self, params: RenderParams) -> Result<Rendered> {
        self.read_until_cancelled(move |_| {
            Ok(Rendered { html: Renderer { budget: 0, file_buttons: false }.markdown(&params.markdown) })
        })
        .await
    }

    pub async fn branches(self, params: BranchesParams) -> Result<Branches> {
        self.read_until_cancelled(move |it| {
            let session = it.open(&params.session)?.file.session();
            let except = params.except.map(|id| session.find_end(&id)).transpose()?;
            Ok(Branches { branches: session.branches(except) })
        })
        .await
    }

    pub async fn compare(self, params: CompareParams) -> Result<Comparison> {
        self.read_until_cancelled(move |it| {
            let open = it.open(&params.session)?;
            let session = open.file.session();
            let left = session.find_end(&params.left_id)?;
            let changes_of = it.turn_changes(&open.cwd, &session);
            // Checkpoints also know what commands changed.
            let files_of = |entries: &[Ix]| {
                let turns = entries.chunk_by(|_, &next| session[next].kind != Kind::User);
                let changed = turns.flat_map(&changes_of).map(|change| change.path);
                session.changed_files(entries).into_iter().chain(changed).collect::<IndexSet<_>>().into_iter().collect()
            };
            session.compare(left, session.leaf(params.right_id.as_ref())?.unwrap_or(left), &files_of)
        })
        .await
    }
}
