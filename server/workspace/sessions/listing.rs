//! Sessions as files: listing, searching, and what can be done to one without opening it.

use std::path::Path;

use foldhash::HashMap;
use rayon::prelude::*;

use crate::{
    api::*,
    data::ListMark,
    error::Result,
    session::{
        new_entry::NewEntry,
        query::Query,
        rows::role,
        time,
        transcript::{Part, close_fence, inline_code},
    },
    store::{
        catalog::Summary,
        folder::{FileOnDisk, Scope},
        search,
    },
    text::{head, one_line},
    workspace::{
        Request,
        sessions::origins::{Origins, SessionOrigin},
        tree::views::{add_changes, add_git_work},
    },
};

/// Deeper forks of forks are drawn at this depth.
const MAX_INDENT: usize = 8;
/// Counting a session's unreviewed files reads them all.
const LOOKED_AT_FOR_REVIEW: usize = 20;

impl Request {
    pub async fn list(self, params: ListParams) -> Result<Listing> {
        let (cancel, buffers, mut at_work) =
            (self.cancel.clone(), self.editor_buffers(), self.workspace.at_work().await);
        self.read_until_cancelled(move |it| {
            let query = Query::parse(params.query.as_deref(), &cancel)?;
            let (storage, marks) = (it.config(&it.root(params.root.as_deref())?).storage(), it.all_marks());
            let own_scope = scope(params.all, params.repository);
            let with_moved = params.moved == Some(true) && own_scope != Scope::All;
            let list_mark = |summary: &Summary| marks.list_mark(&summary.id, &summary.path);
            let mut listing = Listing { sessions: Vec::new(), total: 0, archived: 0 };
            for scope in std::iter::once(own_scope).chain(with_moved.then_some(Scope::BeforeAMove)) {
                let mut summaries = storage.summaries(scope);
                summaries.retain(|summary| {
                    let is_archived = list_mark(summary) == Some(ListMark::Archived);
                    listing.archived += usize::from(is_archived);
                    let is_wanted =
                        if params.archived == Some(true) { is_archived } else { !is_archived || query.is_some() };
                    is_wanted && (params.named_only != Some(true) || summary.name.is_some())
                });
                let sort = params.sort.unwrap_or(Sort::Threaded);
                let order = match &query {
                    Some(query) => found(&summaries, query, sort),
                    None => pinned_first(&mut summaries, sort, |summary| list_mark(summary) == Some(ListMark::Pinned)),
                };
                let skipped = params.offset.unwrap_or(0).saturating_sub(listing.total);
                let room = params.limit.unwrap_or(usize::MAX) - listing.sessions.len();
                let mut origins = Origins::new(&storage, scope);
                let (page, depths): (Vec<_>, Vec<_>) =
                    order.iter().skip(skipped).take(room).map(|&(at, depth)| (&summaries[at], depth)).unzip();
                let standings = it.standings(&page, &mut at_work, &buffers, LOOKED_AT_FOR_REVIEW);
                listing.sessions.extend(page.into_iter().zip(depths).zip(standings).map(
                    |((summary, depth), standing)| {
                        standing.shown_in(Listed {
                            moved: (scope == Scope::BeforeAMove).then_some(true),
                            ..listed(summary, depth, list_mark(summary), origins.of(summary))
                        })
                    },
                ));
                listing.total += order.len();
            }
            Ok(listing)
        })
        .await
    }

    pub async fn search(self, params: SearchParams) -> Result<Hits> {
        let cancel = self.cancel.clone();
        self.read_until_cancelled(move |it| {
            let Some(query) = Query::parse(Some(&params.query), &cancel)? else {
                return Ok(Hits { hits: Vec::new(), more: false });
            };
            let (storage, marks) = (it.config(&it.root(params.root.as_deref())?).storage(), it.all_marks());
            let (scope, offset) = (scope(params.all, params.repository), params.offset.unwrap_or(0));
            let end = offset.saturating_add(params.limit.unwrap_or(100));
            let (is_in_scope, mut origins, mut hits) =
                (storage.scope_test(scope), Origins::new(&storage, scope), Vec::new());
            // Only files with a hit are summarised, so a search needs no listing first.
            let search = |file: &FileOnDisk| {
                let found = search::matches(&file.path, &query, end.saturating_add(1));
                Some((found.first().and_then(|_| Summary::of(file)).filter(|it| is_in_scope(&it.cwd))?, found))
            };
            for batch in storage.newest_files(scope).chunks(32) {
                if hits.len() > end || cancel.is_cancelled() {
                    break;
                }
                for (summary, found) in batch.par_iter().filter_map(search).collect::<Vec<_>>() {
                    let session =
                        listed(&summary, 0, marks.list_mark(&summary.id, &summary.path), origins.of(&summary));
                    hits.extend(found.into_iter().map(|found| hit(&session, found)));
                }
            }
            Ok(Hits { more: hits.len() > end, hits: hits.into_iter().take(end).skip(offset).collect() })
        })
        .await
    }

    /// A little of a session that need not be open: the end of its branch, one entry, or one turn.
    pub async fn peek(self, params: PathParams) -> Result<Peek> {
        let cancel = self.cancel.clone();
        self.read_until_cancelled(move |it| {
            let session = it.file_at(Path::new(&params.path))?.session();
            let leaf = session.leaf(params.entry_id.as_ref())?;
            let turn = leaf.filter(|_| params.turn == Some(true)).map(|entry| session.turn(entry));
            let entries = session.conversation(turn.as_ref().map_or(leaf, |turn| turn.last().copied()));
            let is_alone = turn.is_none() && params.entry_id.is_some();
            let start = match &turn {
                Some(turn) => entries.partition_point(|entry| Some(entry) < turn.first()),
                None => entries.len().saturating_sub(if is_alone { 1 } else { 12 }),
            };
            let mut passages = session.passages(&entries, start..entries.len())?;
            if let Some((turn, prompt)) = turn.zip(passages.first_mut()) {
                add_changes(prompt, &it.turn_changes(&session.header.cwd, &session)(&turn));
                add_git_work(prompt, it.git_work(&session.header.cwd, &session)(&turn));
            }
            let query = Query::parse(params.query.as_deref(), &cancel)?;
            let brief = |part: &Part| match &part.title {
                Some(title) if part.folded && !is_alone => format!("▸ {}", inline_code(title)),
                title => {
                    let title = title.as_ref().map(|title| format!("▾ {}\n\n", inline_code(title)));
                    title.unwrap_or_default() + &excerpt(&part.markdown, query.as_ref())
                }
            };
            let pieces = passages.iter().flat_map(|passage| {
                passage.heading.iter().map(|heading| format!("## {heading}")).chain(passage.parts.iter().map(brief))
            });
            let markdown = pieces.collect::<Vec<_>>().join("\n\n");
            Ok(Peek { r#match: query.and_then(|query| query.matched_text(&markdown)), markdown })
        })
        .await
    }

    pub async fn rename(self, params: RenameParams) -> Result<()> {
        let name = move |session: &crate::session::Session| Ok((session.position, vec![NewEntry::name(&params.name)]));
        self.on_blocking_thread(move |it| it.file_at(Path::new(&params.path))?.append(name).map(drop)).await
    }
}

fn scope(all: Option<bool>, repository: Option<bool>) -> Scope {
    match (all, repository) {
        (Some(true), _) => Scope::All,
        (_, Some(true)) => Scope::Repository,
        _ => Scope::Folder,
    }
}

/// The sessions that match, each with a depth of 0.
fn found(newest_first: &[Summary], query: &Query, sort: Sort) -> Vec<(usize, usize)> {
    let score = |it| (!query.cancel.is_cancelled()).then(|| search::relevance(it, query, sort != Sort::Recent))?;
    let mut scored: Vec<_> =
        newest_first.par_iter().enumerate().filter_map(|(at, it)| Some((at, score(it)?))).collect();
    scored.sort_by_key(|&(_, score)| std::cmp::Reverse(if sort == Sort::Recent { 0 } else { score }));
    scored.into_iter().map(|(at, _)| (at, 0)).collect()
}

/// Each session with its depth. A pinned one stands alone, whoever its parent or its forks are.
fn pinned_first(newest_first: &mut [Summary], sort: Sort, is_pinned: impl Fn(&Summary) -> bool) -> Vec<(usize, usize)> {
    newest_first.sort_by_cached_key(|summary| !is_pinned(summary));
    let flat = if sort == Sort::Threaded { newest_first.partition_point(is_pinned) } else { newest_first.len() };
    let rest = threaded(&newest_first[flat..]).into_iter().map(|(at, depth)| (flat + at, depth));
    (0..flat).map(|at| (at, 0)).chain(rest).collect()
}

fn hit(session: &Listed, found: search::Match) -> Hit {
    Hit {
        path: session.path.clone(),
        entry_id: found.entry,
        snippet: found.snippet,
        role: role(found.kind).into(),
        title: session.title.clone(),
        age: session.age.clone(),
        place: session.place.clone(),
        archived: session.archived,
    }
}

/// The start of a long text, and the part around a match that lies beyond it.
fn excerpt(text: &str, query: Option<&Query>) -> String {
    const BYTES: usize = 20_000;
    match query.and_then(|query| query.first_match(text)).filter(|found| found.end > BYTES) {
        Some(found) => {
            let start = head(text, found.start.saturating_sub(BYTES / 10)).len();
            close_fence(&format!("{}\n⋯\n{}", head(text, BYTES / 10), head(&text[start..], BYTES)))
        }
        None => close_fence(head(text, BYTES)),
    }
}

pub(super) fn listed(summary: &Summary, depth: usize, list_mark: Option<ListMark>, place: SessionOrigin) -> Listed {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    Listed {
        id: summary.id.clone(),
        path: text(&summary.path),
        cwd: text(&summary.cwd),
        name: summary.name.clone(),
        first_message: summary.first_message.clone(),
        message_count: summary.message_count,
        created: time::iso(summary.created),
        modified: time::iso(summary.modified),
        parent_session: summary.parent_session.as_deref().map(text),
        title: one_line(summary.title().chars(), 160),
        age: time::age(summary.modified),
        depth,
        prefix: depth.min(MAX_INDENT).checked_sub(1).map(|above| "  ".repeat(above) + "└ ").unwrap_or_default(),
        state: None,
        unreviewed_files: None,
        standing: None,
        pinned: (list_mark == Some(ListMark::Pinned)).then_some(true),
        archived: (list_mark == Some(ListMark::Archived)).then_some(true),
        moved: None,
        branch: place.branch,
        place: place.text,
    }
}

/// Each session with its depth, forks under their parent. A family is as recent as its newest member.
fn threaded(newest_first: &[Summary]) -> Vec<(usize, usize)> {
    // By name, because a parent's path may have been written through a symlink or on another machine.
    let by_name: HashMap<_, _> = newest_first.iter().enumerate().map(|(at, it)| (it.path.file_name(), at)).collect();
    let birth = |at: usize| (newest_first[at].created, &newest_first[at].id);
    let parent = |at: usize| {
        let parent = by_name.get(&newest_first[at].parent_session.as_ref()?.file_name()).copied();
        // A parent is older than its fork, which also rules out cycles.
        parent.filter(|&parent| birth(parent) < birth(at))
    };
    let top = newest_first.len();
    let (mut children, mut placed) = (vec![Vec::new(); top + 1], vec![false; top]);
    for newest in 0..top {
        for at in std::iter::successors(Some(newest), |&at| parent(at))
            .take_while(|&at| !std::mem::replace(&mut placed[at], true))
        {
            children[parent(at).unwrap_or(top)].push(at);
        }
    }
    let (mut order, mut pending) = (Vec::new(), Vec::from_iter(children[top].iter().rev().map(|&at| (at, 0))));
    while let Some((at, depth)) = pending.pop() {
        order.push((at, depth));
        pending.extend(children[at].iter().rev().map(|&child| (child, depth + 1)));
    }
    order
}
