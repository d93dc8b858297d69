//! Where a compaction cuts, by Pi's rules, and which files a stretch of conversation touched.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use super::{EntryId, Flavor, Ix, Kind, context::Context, json::Fields, message::estimate_tokens};
use crate::{
    error::{ErrorKind, Result},
    text::short_count,
};

pub struct Cut {
    pub first_kept: Ix,
    /// Whole turns to summarise.
    pub history: Vec<Ix>,
    /// The start of a turn that is too long to keep whole.
    pub turn_start: Vec<Ix>,
    pub previous: Option<Ix>,
    pub tokens_before: u64,
}

/// What the cut needs to know of one entry.
struct Weight {
    ix: Ix,
    tokens: u64,
    /// It gives the model a message.
    seen: bool,
    /// It would, but for an edit.
    omitted: bool,
    starts_turn: bool,
    may_cut: bool,
}

/// What a compaction leaves as it is.
#[derive(Clone)]
pub enum Keep {
    /// About the last so many.
    Tokens(u64),
    /// All from the start of this entry's turn.
    FromTurn(EntryId),
}

impl Context<'_> {
    pub fn require_cut(&self, leaf: Option<Ix>, keep: &Keep) -> Result<Cut> {
        self.cut(leaf, keep)?.ok_or_else(|| {
            ErrorKind::NothingToDo.because(match keep {
                Keep::FromTurn(_) => "Nothing to compact: the model sees no turn before that one.".into(),
                _ if leaf.is_some() && leaf == self.compaction() => {
                    "Nothing to compact: the context was just compacted.".into()
                }
                Keep::Tokens(count) => format!(
                    "Nothing to compact: the last {} tokens are kept (compaction.keepRecentTokens), unless you \
                     choose a turn to keep from.",
                    short_count(*count)
                ),
            })
        })
    }

    /// `None` when nothing is old enough to summarise.
    fn cut(&self, leaf: Option<Ix>, keep: &Keep) -> Result<Option<Cut>> {
        let previous = self.compaction();
        let candidates = &self.entries[usize::from(previous.is_some())..];
        let weights = candidates.iter().map(|&ix| self.weigh(ix)).collect::<Result<Vec<_>>>()?;
        let at = match keep {
            Keep::Tokens(_) if leaf == previous => None,
            Keep::Tokens(count) => self.cut_index(&weights, *count),
            Keep::FromTurn(entry) => {
                let prompt = self.session.prompt_of(self.session.find(entry)?);
                let unseen = "The model does not see that turn's prompt: it is on another branch or was summarised.";
                let at = candidates.iter().position(|&ix| Some(ix) == prompt);
                Some(at.ok_or_else(|| ErrorKind::InvalidParams.because(unseen))?)
            }
        };
        let Some(at) = at else { return Ok(None) };
        let turn = weights[..=at].iter().rposition(|weight| weight.starts_turn).unwrap_or(at);
        let said = |weights: &[Weight]| -> Vec<Ix> {
            weights.iter().filter(|it| it.seen && self.session[it.ix].kind != Kind::System).map(|it| it.ix).collect()
        };
        let (history, turn_start) = (said(&weights[..turn]), said(&weights[turn..at]));
        if history.is_empty() && turn_start.is_empty() {
            return Ok(None);
        }
        Ok(Some(Cut { first_kept: weights[at].ix, history, turn_start, previous, tokens_before: self.tokens()? }))
    }

    fn weigh(&self, ix: Ix) -> Result<Weight> {
        let messages = self.messages_of(ix)?;
        let role = messages.first().map_or("", |message| message.text("role"));
        let starts_turn = matches!(role, "user" | "bashExecution" | "custom" | "branchSummary" | "compactionSummary");
        Ok(Weight {
            ix,
            tokens: messages.iter().map(estimate_tokens).sum(),
            seen: !messages.is_empty(),
            omitted: messages.is_empty() && !self.session.messages_of(ix)?.is_empty(),
            starts_turn,
            may_cut: starts_turn || role == "assistant",
        })
    }

    fn cut_index(&self, weights: &[Weight], keep_tokens: u64) -> Option<usize> {
        let mut kept = 0;
        let full = weights.iter().rposition(|weight| {
            kept += weight.tokens;
            weight.tokens > 0 && kept >= keep_tokens
        });
        let next = (full.unwrap_or(0)..weights.len()).find(|&at| weights[at].may_cut);
        let mut at = next.or_else(|| weights.iter().rposition(|weight| weight.may_cut))?;
        if full.is_some() && self.is_abandoned_attempt(&weights[at + 1..]) {
            at += 1;
        }
        // Bookkeeping just before the cut is kept with what follows it.
        let holds = |weight: &Weight| weight.seen || self.session[weight.ix].kind == Kind::Compaction;
        Some(weights[..at].iter().rposition(holds).map_or(0, |before| before + 1))
    }

    /// Whether `tail` is only a reply that was omitted after an overflow. The input that overflowed may then go too.
    fn is_abandoned_attempt(&self, tail: &[Weight]) -> bool {
        let node = |weight: &Weight| &self.session[weight.ix];
        let replaces_elsewhere = |weight: &Weight| {
            let edit = node(weight);
            edit.kind == Kind::ContextEdit
                && edit.flavor != Flavor::Omits
                && !tail.iter().any(|other| other.omitted && Some(other.ix) == edit.link)
        };
        tail.iter().all(|weight| !weight.seen && node(weight).kind != Kind::Compaction)
            && tail.iter().any(|weight| weight.omitted && node(weight).kind == Kind::Assistant)
            && !tail.iter().any(replaces_elsewhere)
    }
}

/// The `details` of a summary.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Files {
    /// Without those that were modified too.
    pub read_files: BTreeSet<String>,
    pub modified_files: BTreeSet<String>,
}

impl Files {
    pub fn add_message(&mut self, message: &Value) {
        let calls = message.list("content").iter().filter(|block| block["type"] == "toolCall");
        for call in calls.chain(message["nestedCalls"].list("calls")) {
            match (call.text("name"), call["arguments"].owned("path")) {
                ("read", Some(path)) => self.read(path),
                ("write" | "edit", Some(path)) => self.modify(path),
                _ => {}
            }
        }
    }

    /// Carries on the lists of an earlier summary, unless an extension wrote it in a format of its own.
    pub fn add_summary(&mut self, entry: &Value) {
        if entry["fromHook"] != true {
            let paths = |key| entry["details"].list(key).iter().filter_map(Value::as_str).map(str::to_owned);
            paths("readFiles").for_each(|path| self.read(path));
            paths("modifiedFiles").for_each(|path| self.modify(path));
        }
    }

    fn read(&mut self, path: String) {
        if !self.modified_files.contains(&path) {
            self.read_files.insert(path);
        }
    }

    fn modify(&mut self, path: String) {
        self.read_files.remove(&path);
        self.modified_files.insert(path);
    }
}
