//! Entries that are about to be written, and lack only their id, parent and time.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{EntryId, Kind, ModelRef, POSITION_TYPE, Session, json, message::Message, time};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NewEntry {
    entry_type: Cow<'static, str>,
    fields: Value,
}

impl NewEntry {
    pub fn new(entry_type: &'static str, fields: Value) -> Self {
        Self { entry_type: entry_type.into(), fields }
    }

    pub fn message(message: &Message) -> Self {
        let mut message = json!(message);
        json::set(&mut message, "timestamp", time::now());
        Self::new("message", json!({ "message": message }))
    }

    /// Something that the model is told, and that the user did not type.
    pub fn note(custom_type: &str, text: &str) -> Self {
        Self::new("custom_message", json!({ "customType": custom_type, "content": text, "display": true }))
    }

    pub fn position() -> Self {
        Self::new("custom", json!({ "customType": POSITION_TYPE }))
    }

    pub fn name(name: &str) -> Self {
        Self::new("session_info", json!({ "name": name.replace(['\r', '\n'], " ").trim() }))
    }

    pub fn label(target: &EntryId, label: Option<&str>) -> Self {
        let mut fields = json!({ "targetId": target });
        if let Some(label) = label.map(str::trim).filter(|label| !label.is_empty()) {
            fields["label"] = label.into();
        }
        Self::new("label", fields)
    }

    pub fn model(model: &ModelRef) -> Self {
        Self::new("model_change", json!(model))
    }

    pub fn thinking(level: &str) -> Self {
        Self::new("thinking_level_change", json!({ "thinkingLevel": level }))
    }

    /// `content` replaces the target's for the model; `None` omits the target.
    pub fn context_edit(target: &EntryId, content: Option<Value>) -> Self {
        let replacement = content.map(|content| json!({ "content": content }));
        Self::new("context_edit", json!({ "targetId": target, "replacement": replacement }))
    }

    /// Pi has no way to withdraw an edit, so this replaces the content with the original and says so for us.
    pub fn restore(target: &EntryId, original: Value) -> Self {
        let mut new_entry = Self::context_edit(target, Some(original));
        new_entry.fields["restores"] = true.into();
        new_entry
    }

    pub(super) fn copy_of_adjustment(kind: Kind, mut stored: Value) -> Self {
        let entry_type = match kind {
            Kind::ModelChange => "model_change",
            Kind::ThinkingChange => "thinking_level_change",
            _ => "context_edit",
        };
        if let Some(fields) = stored.as_object_mut() {
            fields.retain(|key, _| !["id", "parentId", "timestamp"].contains(&key.as_str()));
        }
        Self::new(entry_type, stored)
    }

    pub fn line(&self, id: &EntryId, parent: Option<&EntryId>, at: i64) -> String {
        let mut entry = json!({ "type": self.entry_type, "id": id, "parentId": parent, "timestamp": time::iso(at) });
        for (key, value) in self.fields.as_object().into_iter().flatten() {
            entry[key] = value.clone();
        }
        json::line(&entry.to_string())
    }
}

impl Session {
    pub fn fresh_id(&self) -> EntryId {
        loop {
            let id = EntryId::from(format!("{:08x}", fastrand::u32(..)).as_str());
            if self.lookup(&id).is_none() {
                return id;
            }
        }
    }
}
