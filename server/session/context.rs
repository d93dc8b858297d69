//! What the model sees at a leaf: the branch, with its latest compaction and its context edits applied.

use foldhash::HashMap;
use macro_rules_attribute::apply;
use serde_json::{Value, json};

use super::{
    Flavor, Ix, Kind, Session,
    json::{self, Fields},
    message::{Message, blocks, estimate_tokens, text_of},
    system::System,
};
use crate::error::Result;

/// Made from the index alone; messages are read when asked for.
pub struct Context<'a> {
    pub session: &'a Session,
    /// The latest compaction first, then what it kept, then what came after it.
    pub entries: Vec<Ix>,
    edits: HashMap<Ix, Ix>,
}

/// How an entry of the active branch differs, for the model, from what was recorded.
#[apply(wire_enum)]
pub enum ContextStatus {
    Summarized,
    Omitted,
    Replaced,
}

impl Session {
    pub fn context(&self, leaf: Option<Ix>) -> Context<'_> {
        let mut entries = Vec::new();
        let mut ancestry = self.ancestry(leaf);
        let compaction = ancestry.find(|&ix| {
            entries.push(ix);
            self[ix].kind == Kind::Compaction
        });
        if let Some(compaction) = compaction {
            entries.pop();
            let first_kept = self[compaction].link;
            let kept: Vec<Ix> = ancestry.take_while(|&ix| first_kept.is_some_and(|first| ix >= first)).collect();
            if kept.last().copied() == first_kept {
                entries.extend(kept.into_iter().filter(|&ix| self[ix].kind != Kind::System));
            }
            entries.push(compaction);
        }
        entries.reverse();
        let edits = entries.iter().filter(|&&ix| self[ix].kind == Kind::ContextEdit);
        Context { session: self, edits: edits.filter_map(|&ix| Some((self[ix].link?, ix))).collect(), entries }
    }

    /// The messages that an entry gives, before any edit.
    pub fn messages_of(&self, ix: Ix) -> Result<Vec<Value>> {
        let node = &self[ix];
        if !node.kind.is_conversation() && node.kind != Kind::System {
            return Ok(Vec::new());
        }
        let mut entry = self.entry(ix)?;
        let entry_type = entry.text("type").to_owned();
        let mut take = |key: &str| entry.as_object_mut().and_then(|fields| fields.swap_remove(key));
        let mut derive = |role: &str, keys: &[&str]| {
            let mut message = json!({ "role": role });
            for (key, value) in keys.iter().filter_map(|key| Some((key, take(key)?))) {
                message[key] = value;
            }
            message["timestamp"] = node.time.into();
            message
        };
        let mut messages = match entry_type.as_str() {
            "message" => Vec::from_iter(take("message").filter(Value::is_object)),
            "custom_message" => vec![derive("custom", &["customType", "content", "display", "details"])],
            "branch_summary" => {
                let summary = derive("branchSummary", &["summary", "fromId"]);
                Vec::from_iter(summary.owned("summary").map(|_| summary))
            }
            "compaction" => {
                let summary = derive("compactionSummary", &["summary", "tokensBefore"]);
                take("systemMessage").filter(Value::is_object).into_iter().chain([summary]).collect()
            }
            _ => Vec::new(),
        };
        for message in messages.iter_mut().filter(|message| message["content"].is_null()) {
            match message.text("role") {
                "system" => json::set(message, "content", ""),
                "user" | "assistant" | "toolResult" | "custom" => json::set(message, "content", json!([])),
                _ => {}
            }
        }
        Ok(messages)
    }

    /// The entry's own message; for a compaction, its summary.
    pub fn message(&self, ix: Ix) -> Result<Message> {
        Ok(self.messages_of(ix)?.last().map_or(Message::Other, Message::read))
    }

    /// The text that a person would edit or copy.
    pub fn text(&self, ix: Ix) -> Result<String> {
        Ok(self.messages_of(ix)?.last().map(message_text).unwrap_or_default())
    }
}

pub fn message_text(message: &Value) -> String {
    let plain = message.owned("summary").or_else(|| message.owned("output"));
    plain.unwrap_or_else(|| text_of(&blocks(&message["content"])))
}

impl Context<'_> {
    pub fn compaction(&self) -> Option<Ix> {
        self.entries.first().copied().filter(|&ix| self.session[ix].kind == Kind::Compaction)
    }

    pub fn contains(&self, ix: Ix) -> bool {
        let rest = &self.entries[usize::from(self.compaction().is_some())..];
        self.compaction() == Some(ix) || (rest.binary_search(&ix).is_ok() && self.session[ix].kind != Kind::Compaction)
    }

    /// The edit that counts for an entry.
    pub(super) fn edit_of(&self, ix: Ix) -> Option<Ix> {
        self.edits.get(&ix).copied()
    }

    /// For an entry of this branch.
    pub fn status(&self, ix: Ix) -> Option<ContextStatus> {
        if !self.contains(ix) {
            return self.session[ix].kind.is_conversation().then_some(ContextStatus::Summarized);
        }
        match self.session[*self.edits.get(&ix)?].flavor {
            Flavor::Omits => Some(ContextStatus::Omitted),
            Flavor::Restores => None,
            _ => Some(ContextStatus::Replaced),
        }
    }

    /// The messages that one of [`Self::entries`] gives the model.
    pub fn messages_of(&self, ix: Ix) -> Result<Vec<Value>> {
        let (session, kind) = (self.session, self.session[ix].kind);
        let edit = self.edits.get(&ix).copied();
        if edit.is_some_and(|edit| session[edit].flavor == Flavor::Omits) || !self.contains(ix) {
            return Ok(Vec::new());
        }
        let mut messages = session.messages_of(ix)?;
        if let Some(edit) = edit.filter(|_| kind.is_editable()) {
            let content = replacement_content(kind, session.entry(edit)?["replacement"]["content"].clone());
            messages.iter_mut().for_each(|message| json::set(message, "content", content.clone()));
        }
        Ok(messages)
    }

    pub fn messages(&self) -> Result<Vec<Value>> {
        let mut messages = Vec::new();
        for &ix in &self.entries {
            messages.append(&mut self.messages_of(ix)?);
        }
        Ok(messages)
    }

    /// The ids of the calls whose results the user has omitted.
    pub fn omitted_calls(&self) -> Vec<&str> {
        let omitted = self.edits.keys().filter(|&&ix| self.status(ix) == Some(ContextStatus::Omitted));
        omitted.filter_map(|&result| Some(self.session.call_of(result)?.id.as_str())).collect()
    }

    pub fn system(&self) -> Result<System> {
        let mut system = System::default();
        for &ix in self.entries.iter().filter(|&&ix| matches!(self.session[ix].kind, Kind::System | Kind::Compaction)) {
            self.messages_of(ix)?.iter().filter(|it| it["role"] == "system").for_each(|it| system.replay(it));
        }
        Ok(system)
    }

    /// The estimate for one entry, without the system prompt.
    pub fn tokens_of(&self, ix: Ix) -> Result<u64> {
        Ok(self.messages_of(ix)?.iter().filter(|message| message["role"] != "system").map(estimate_tokens).sum())
    }

    /// The size of the context: what the model last reported plus an estimate of the rest. An edit or a compaction
    /// after that report voids it.
    pub fn tokens(&self) -> Result<u64> {
        let session = self.session;
        let compaction = self.compaction();
        let since = self.entries.iter().rev().take_while(|&&ix| Some(ix) > compaction);
        let reported = since.take_while(|&&ix| session[ix].kind != Kind::ContextEdit).position(|&ix| {
            let node = &session[ix];
            node.kind == Kind::Assistant && node.tokens > 0 && !matches!(node.flavor, Flavor::Failed | Flavor::Aborted)
        });
        let Some(after) = reported else {
            let system = self.system()?.checkpoint().as_ref().map_or(0, estimate_tokens);
            return self.entries.iter().try_fold(system, |sum, &ix| Ok(sum + self.tokens_of(ix)?));
        };
        let at = self.entries.len() - 1 - after;
        self.entries[at + 1..].iter().try_fold(u64::from(session[self.entries[at]].tokens), |sum, &ix| {
            Ok(sum + self.messages_of(ix)?.iter().map(estimate_tokens).sum::<u64>())
        })
    }
}

/// Replies and tool results hold blocks, never a bare string.
pub fn replacement_content(kind: Kind, content: Value) -> Value {
    match content {
        Value::String(text) if !kind.is_prompt() => json!([{ "type": "text", "text": text }]),
        other => other,
    }
}
