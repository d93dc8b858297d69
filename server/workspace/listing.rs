//! Sessions as files: listing, searching, and what can be done to one without opening it.

use std::{path::Path, sync::Arc};

use foldhash::HashMap;
use rayon::prelude::*;

use super::{OpenSession, Request, remedy, view::add_changes};
use crate::{
    agent::Work,
    api::*,
    data::DraftFiles,
    error::{Error, Result},
    session::{
        new_entry::NewEntry,
        query::Query,
        rows::role,
        time,
        transcript::{Part, close_fence, inline_code},
    },
    store::{self, catalog::Summary, folder::header_of, search},
    text::{head, one_line},
};

/// Deeper forks of forks are drawn at this depth.
const MAX_INDENT: usize = 8;

impl Request {
    pub async fn list(self, params: ListParams) -> Result<Listing> {
        let cancel = self.cancel.clone();
        self.read(move |it| {
            let query = Query::parse(params.query.as_deref(), &cancel)?;
            let mut summaries =
                it.config(&it.root(params.root.as_deref())?).storage().summaries(params.all == Some(true));
            summaries.retain(|summary| params.named_only != Some(true) || summary.name.is_some());
            let sort = params.sort.unwrap_or(Sort::Threaded);
            let order: Vec<(usize, usize)> = match query {
                Some(query) => {
                    let score = |summary| {
                        (!cancel.is_cancelled()).then(|| search::relevance(summary, &query, sort != Sort::Recent))?
                    };
                    let mut scored: Vec<_> =
                        summaries.par_iter().enumerate().filter_map(|(at, it)| Some((at, score(it)?))).collect();
                    scored.sort_by_key(|&(_, score)| std::cmp::Reverse(if sort == Sort::Recent { 0 } else { score }));
                    scored.into_iter().map(|(at, _)| (at, 0)).collect()
                }
                None if sort == Sort::Threaded => threaded(&summaries),
                None => (0..summaries.len()).map(|at| (at, 0)).collect(),
            };
            let page = order.iter().skip(params.offset.unwrap_or(0)).take(params.limit.unwrap_or(usize::MAX));
            let states: HashMap<_, _> = it.run_states().into_iter().collect();
            let with_state = |&(at, depth): &(usize, usize)| {
                let summary = &summaries[at];
                Listed { state: states.get(&summary.path).copied(), ..listed(summary, depth) }
            };
            Ok(Listing { sessions: page.map(with_state).collect(), total: order.len() })
        })
        .await
    }

    pub async fn search(self, params: SearchParams) -> Result<Hits> {
        let cancel = self.cancel.clone();
        self.read(move |it| {
            let (limit, mut hits) = (params.limit.unwrap_or(100), Vec::new());
            let Some(query) = Query::parse(Some(&params.query), &cancel)? else { return Ok(Hits { hits }) };
            let storage = it.config(&it.root(params.root.as_deref())?).storage();
            let all = params.all == Some(true);
            // Only files with a hit are summarised, so a search needs no listing first.
            for batch in storage.newest_files(all).chunks(32) {
                if hits.len() >= limit || cancel.is_cancelled() {
                    break;
                }
                hits.par_extend(batch.par_iter().flat_map_iter(|file| {
                    let found = search::matches(&file.path, &query, limit);
                    let summary =
                        found.first().and_then(|_| Summary::of(file)).filter(|it| all || storage.owns(&it.cwd));
                    found.into_iter().filter_map(move |found| {
                        let Listed { path, title, age, .. } = listed(summary.as_ref()?, 0);
                        Some(Hit {
                            path,
                            entry_id: found.entry,
                            snippet: found.snippet,
                            role: role(found.kind).into(),
                            title,
                            age,
                        })
                    })
                }));
            }
            hits.truncate(limit);
            Ok(Hits { hits })
        })
        .await
    }

    /// A little of a session that need not be open: the end of its branch, one entry, or one turn.
    pub async fn peek(self, params: PathParams) -> Result<Peek> {
        let cancel = self.cancel.clone();
        self.read(move |it| {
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
        self.with(move |it| it.file_at(Path::new(&params.path))?.append(name).map(drop)).await
    }

    pub async fn delete(self, params: DeleteParams) -> Result<Deleted> {
        let open = self.workspace.open_at(Path::new(&params.path));
        let admit = |open: &Arc<OpenSession>| open.runner.queue.admit(Work::Brief, "delete it", &self.cancel);
        let ticket = open.as_ref().map(admit).transpose()?;
        if let Some(ticket) = &ticket {
            ticket.turn().await?;
        }
        let permanent = params.permanent == Some(true);
        let shared = open.clone();
        self.with(move |it| {
            let path = std::path::absolute(&params.path).map_err(Error::io("find", Path::new(&params.path)))?;
            let header = header_of(&path);
            store::delete(&path, permanent).map_err(|error| remedy::for_delete(error, params))?;
            if let Some(open) = &shared {
                it.sessions.remove(&open.runner.handle);
            }
            // The drafts of a session in the trash stay, in case it is taken out again.
            if let Some(header) = header.filter(|_| permanent) {
                shared.map_or(Ok(()), |open| open.runner.drafts.discard())?;
                DraftFiles::new(&it.env.data_folder(), &header.cwd, &header.id).remove_left()?;
            }
            Ok(())
        })
        .await?;
        if let Some(open) = open {
            // Closed before the turn is given up, so that no prompt that waits gets it.
            let closed = open.shut_down();
            drop(ticket);
            closed.await;
        }
        Ok(Deleted { trashed: !permanent })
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

fn listed(summary: &Summary, depth: usize) -> Listed {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let title = summary
        .name
        .as_deref()
        .or(Some(&*summary.first_message).filter(|it| !it.is_empty()))
        .unwrap_or("(no messages)");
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
        title: one_line(title.chars(), 160),
        age: time::age(summary.modified),
        depth,
        prefix: depth.min(MAX_INDENT).checked_sub(1).map(|above| "  ".repeat(above) + "└ ").unwrap_or_default(),
        state: None,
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
