//! Makes any stored history valid to send. It mends the request; the file is never touched.

use std::collections::HashSet;

use serde_json::json;

use super::image;
use crate::{
    config::models::Model,
    error::Result,
    session::{
        context::Context,
        message::{Block, Message, Reply, ToolCall, ToolResult},
    },
    text::stable_hash,
};

/// The strictest limits of the three APIs.
const MAX_CALL_ID: usize = 40;
const MAX_TOOL_NAME: usize = 64;
const MAX_IMAGES: usize = 100;
const MAX_IMAGE_BYTES: usize = 20 << 20;

/// Valid by construction: the first is the user's, none is empty, and each call has exactly one result.
pub enum Turn {
    User(Vec<Block>),
    Model { said: Vec<Block>, exchanges: Vec<Exchange> },
}

pub struct Exchange {
    /// Its id is unique in the request and fits the API.
    pub call: ToolCall,
    /// The id of the Responses item that made the call, if the same model is asked again.
    pub item_id: Option<String>,
    pub result: Vec<Block>,
    pub failed: bool,
    stored_id: String,
    answered: bool,
}

impl Turn {
    /// What the user and the tools gave.
    pub fn given(&self) -> Vec<&Block> {
        match self {
            Self::User(content) => content.iter().collect(),
            Self::Model { exchanges, .. } => exchanges.iter().flat_map(|exchange| &exchange.result).collect(),
        }
    }

    pub fn forget_thinking(&mut self) {
        if let Self::Model { said, .. } = self {
            said.retain(|block| !matches!(block, Block::Thinking { .. }));
        }
    }
}

pub fn mend(context: &Context, model: &Model, images_allowed: bool) -> Result<Vec<Turn>> {
    let mut turns = Vec::new();
    let (mut sent_ids, mut stored_ids) = (HashSet::new(), HashSet::new());
    for message in context.messages()? {
        match Message::read(&message) {
            Message::Assistant(reply) => {
                stored_ids.extend(reply.calls().map(|call| call.id.clone()));
                turns.extend(model_turn(reply, model, &mut sent_ids));
            }
            Message::ToolResult(result) => answer(&mut turns, result, &stored_ids),
            other => turns.extend(other.into_user_content().map(sendable).filter(|it| !it.is_empty()).map(Turn::User)),
        }
    }
    if !matches!(turns.first(), Some(Turn::User(_))) {
        turns.insert(0, Turn::User(vec![Block::text("(The start of this conversation is left out.)")]));
    }
    explain_omitted(&mut turns, &context.omitted_calls().into_iter().collect());
    fit_images(&mut turns, images_allowed && model.sees_images());
    Ok(turns)
}

fn explain_omitted(turns: &mut [Turn], omitted: &HashSet<&str>) {
    for turn in turns {
        let Turn::Model { exchanges, .. } = turn else { continue };
        for exchange in exchanges.iter_mut().filter(|it| !it.answered && omitted.contains(it.stored_id.as_str())) {
            exchange.result =
                vec![Block::text("(The call was made. The user has left its result out of the context.)")];
            exchange.failed = false;
        }
    }
}

fn sendable(mut content: Vec<Block>) -> Vec<Block> {
    content.retain(|block| match block {
        Block::Text { text, .. } => !text.trim().is_empty(),
        other => matches!(other, Block::Image { .. }),
    });
    content
}

fn model_turn(reply: Reply, model: &Model, sent_ids: &mut HashSet<String>) -> Option<Turn> {
    if reply.is_unfinished() {
        return None;
    }
    // Signatures hold only for the model that made them.
    let own = (&reply.provider, &reply.model) == (&model.reference.provider, &model.reference.model_id)
        && model.api_name() == reply.api;
    let is_taken = |signature: &str| !signature.is_empty() || model.compat().allow_empty_signature == Some(true);
    let (mut said, mut exchanges) = (Vec::new(), Vec::new());
    for block in reply.content {
        match block {
            Block::ToolCall(call) => exchanges.push(exchange(call, own, sent_ids)),
            Block::Thinking { thinking_signature: Some(ref signature), .. } if own && is_taken(signature) => {
                said.push(block)
            }
            // As text, thinking would pass for something that the model had said.
            Block::Thinking { .. } | Block::Image { .. } => {}
            Block::Text { text, .. } if text.trim().is_empty() => {}
            Block::Text { .. } if own => said.push(block),
            Block::Text { text, .. } => said.push(Block::text(text)),
        }
    }
    // Thinking must lead to something.
    while exchanges.is_empty() && said.pop_if(|last| matches!(last, Block::Thinking { .. })).is_some() {}
    (!said.is_empty() || !exchanges.is_empty()).then_some(Turn::Model { said, exchanges })
}

fn exchange(call: ToolCall, own: bool, sent_ids: &mut HashSet<String>) -> Exchange {
    let plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let (first, item_id) = call.id.split_once('|').map_or((&*call.id, None), |(first, item)| (first, Some(item)));
    let mut id = first.to_owned();
    // Kimi makes ids such as `functions.bash:0`, and goes wrong if it gets others back.
    let fits = |id: &str| id.len() <= MAX_CALL_ID && id.chars().all(|c| plain(c) || (own && ".:".contains(c)));
    while id.is_empty() || !fits(&id) || !sent_ids.insert(id.clone()) {
        // Derived from the stored id, so that the next request has the same prefix and hits the cache.
        id = format!("call_{:016x}", stable_hash(format!("{id}{}", sent_ids.len()).as_bytes()));
    }
    let name: String = call.name.chars().map(|c| if plain(c) { c } else { '_' }).take(MAX_TOOL_NAME).collect();
    Exchange {
        item_id: item_id.filter(|_| own && id == first).map(str::to_owned),
        call: ToolCall {
            id,
            name: if name.is_empty() { "unknown".into() } else { name },
            arguments: if call.arguments.is_object() { call.arguments } else { json!({}) },
            thought_signature: call.thought_signature.filter(|_| own),
        },
        result: vec![Block::text("This call has no recorded result; it may not have run.")],
        failed: true,
        stored_id: call.id,
        answered: false,
    }
}

/// A result goes to its call even if messages came between them. Only the first result counts.
fn answer(turns: &mut Vec<Turn>, result: ToolResult, stored_ids: &HashSet<String>) {
    let mut content = sendable(result.content);
    if content.is_empty() {
        content.push(Block::text("(no output)"));
    }
    let last_calls = turns.iter_mut().rev().find_map(|turn| match turn {
        Turn::Model { exchanges, .. } => Some(exchanges),
        Turn::User(_) => None,
    });
    let waiting = last_calls.into_iter().flatten().find(|it| !it.answered && it.stored_id == result.tool_call_id);
    if let Some(exchange) = waiting {
        (exchange.result, exchange.failed, exchange.answered) = (content, result.is_error, true);
    } else if !stored_ids.contains(&result.tool_call_id) {
        // Its call was omitted or lost, but what it found is still part of the context.
        content.insert(0, Block::text(format!("Output of an earlier {} call:", result.tool_name)));
        turns.push(Turn::User(content));
    }
}

/// The newest images have first claim on the request's room.
fn fit_images(turns: &mut [Turn], allowed: bool) {
    let contents = turns.iter_mut().flat_map(|turn| match turn {
        Turn::User(content) => vec![content],
        Turn::Model { exchanges, .. } => exchanges.iter_mut().map(|exchange| &mut exchange.result).collect(),
    });
    let (mut count, mut bytes) = (0, 0);
    for block in contents.flatten().rev() {
        let Block::Image { data, .. } = block else { continue };
        *block = match () {
            () if !allowed => Block::text("(An image is left out: this model is not sent images.)"),
            () if count >= MAX_IMAGES || bytes > MAX_IMAGE_BYTES => Block::text("(An older image is left out.)"),
            () => image::fit_encoded(data).unwrap_or_else(|| Block::text("(An unreadable image is left out.)")),
        };
        if let Block::Image { data, .. } = block {
            (count, bytes) = (count + 1, bytes + data.len());
        }
    }
}
