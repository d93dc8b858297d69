//! The client, as one who watches and as the one who has the buffers.

use std::{
    path::{Path, PathBuf},
    sync::{OnceLock, Weak},
};

use async_trait::async_trait;
use lsp_types::{
    DocumentChanges, MessageActionItem, MessageType, OneOf, OptionalVersionedTextDocumentIdentifier,
    ShowMessageRequestParams, TextDocumentEdit, Url, WorkspaceEdit,
    request::{ApplyWorkspaceEdit, Request, ShowMessageRequest},
};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    documents::{Documents, edits},
    outbox::Outbox,
};
use crate::{
    agent::{Buffer, BufferOwner, LeftUnsaved, Question, QuestionKind, RunId, Save, Watchers},
    api::{Drafts, EventParams, InputParams},
    workspace::Workspace,
};

pub struct Editor {
    pub outbox: Outbox,
    pub documents: Documents,
    /// The client shows a session's questions itself.
    pub lists_questions: bool,
    /// The client answers `pi/choose`.
    pub shows_choices: bool,
    pub workspace: OnceLock<Weak<Workspace>>,
    /// Set once it has gone.
    pub left_unsaved: OnceLock<LeftUnsaved>,
}

/// The params of a request that carries a run's question.
#[serde_with::skip_serializing_none]
#[derive(Serialize)]
struct OfRun<'a, T> {
    #[serde(flatten)]
    params: T,
    session: &'a str,
    run: Option<RunId>,
}

fn message_request(message: String, options: &[String]) -> ShowMessageRequestParams {
    let action = |title: &String| MessageActionItem { title: title.clone(), properties: Default::default() };
    ShowMessageRequestParams { typ: MessageType::WARNING, message, actions: Some(options.iter().map(action).collect()) }
}

impl Editor {
    /// From now on tools work on the disk, and nothing waits for its answer.
    pub fn go(&self) {
        self.left_unsaved.get_or_init(|| LeftUnsaved(self.documents.unsaved().into_iter().collect()));
        self.documents.close_all();
        self.outbox.expect_no_answers();
    }

    async fn put_question(&self, session: &str, question: &Question) -> Option<String> {
        let mut text = question.text();
        if self.workspace.get().and_then(Weak::upgrade).is_some_and(|it| it.has_several_sessions()) {
            text += &format!("\n(Asked in \"{}\".)", question.session_title);
        }
        let run = question.run;
        if question.kind == QuestionKind::Text {
            let params = InputParams { title: text, prefill: question.prefill.clone().unwrap_or_default() };
            return self.outbox.request("pi/input", json!(OfRun { params, session, run })).await;
        }
        self.show_message(json!(OfRun { params: message_request(text, &question.options), session, run })).await
    }

    async fn show_message(&self, params: Value) -> Option<String> {
        let chosen: MessageActionItem = self.outbox.request(ShowMessageRequest::METHOD, params).await?;
        Some(chosen.title)
    }
}

#[async_trait]
impl Watchers for Editor {
    fn event(&self, params: EventParams) {
        self.outbox.notify("pi/event", json!(params));
    }

    fn follow_state(&self) -> bool {
        true
    }

    fn changed(&self, change: Value) {
        self.outbox.notify("pi/didChange", change);
    }

    fn shown(&self, drafts: Drafts) {
        self.outbox.notify("pi/didShow", json!(drafts));
    }

    fn closed(&self, session: &str) {
        self.outbox.notify("pi/didClose", json!({ "session": session }));
    }

    fn list_changed(&self, root: &Path) {
        self.outbox.notify("pi/didChangeList", json!({ "root": Url::from_file_path(root).ok() }));
    }

    fn found(&self, session: Value) {
        self.outbox.notify("pi/didFind", session);
    }

    fn drafts_changed(&self, drafts: Drafts) {
        self.outbox.notify("pi/didChangeDrafts", json!(drafts));
    }

    fn files_changed(&self, paths: Vec<PathBuf>) {
        if !paths.is_empty() {
            self.outbox.notify(
                "pi/didChangeFiles",
                json!({ "paths": Vec::from_iter(paths.iter().map(|path| path.to_string_lossy())) }),
            );
        }
    }

    async fn choose(&self, question: &str, options: &[String]) -> Option<String> {
        self.show_message(json!(message_request(question.into(), options))).await
    }

    fn can_pick(&self) -> bool {
        self.shows_choices
    }

    async fn pick(&self, question: Value) -> Option<String> {
        self.outbox.request("pi/choose", question).await
    }

    async fn read_line(&self, title: &str) -> Option<String> {
        self.outbox.request("pi/input", json!(InputParams { title: title.into(), prefill: String::new() })).await
    }

    async fn ask(&self, session: &str, question: &Question) -> Option<String> {
        let answer = if self.lists_questions { None } else { Some(self.put_question(session, question).await) };
        // That the editor has gone is no answer.
        match answer.filter(|answer| answer.is_some() || self.left_unsaved.get().is_none()) {
            Some(answer) => answer,
            None => std::future::pending().await,
        }
    }
}

#[async_trait]
impl BufferOwner for Editor {
    fn buffer(&self, path: &Path) -> Option<Buffer> {
        self.documents.buffer(path)
    }

    fn shown_text(&self, path: &Path) -> Option<String> {
        self.documents.text(path)
    }

    fn unsaved(&self) -> Vec<PathBuf> {
        self.documents.unsaved()
    }

    fn left_unsaved(&self) -> Option<&LeftUnsaved> {
        self.left_unsaved.get()
    }

    async fn edit(&self, path: &Path, seen: &Buffer, text: &str) -> bool {
        let Some(uri) = self.documents.uri(path) else { return false };
        if seen.text == text {
            return true;
        }
        let change = TextDocumentEdit {
            text_document: OptionalVersionedTextDocumentIdentifier::new(uri.clone(), seen.version),
            edits: edits(&seen.text, text).into_iter().map(OneOf::Left).collect(),
        };
        let edit =
            WorkspaceEdit { document_changes: Some(DocumentChanges::Edits(vec![change])), ..WorkspaceEdit::default() };
        let params = lsp_types::ApplyWorkspaceEditParams { label: Some("pitree".into()), edit };
        let answer = self.outbox.request(ApplyWorkspaceEdit::METHOD, json!(params)).await;
        let applied = answer.is_some_and(|answer: lsp_types::ApplyWorkspaceEditResponse| answer.applied);
        // The next step must see the edit, or what the user typed instead.
        if !self.documents.moves_past(path, seen.version).await && applied {
            self.documents.update(uri, seen.version, text.into());
        }
        applied
    }

    async fn save(&self, path: &Path, how: Save) -> bool {
        let Some(uri) = self.documents.uri(path) else { return false };
        let params = match how {
            Save::Usual => json!({ "uri": uri }),
            Save::Plain => json!({ "uri": uri, "plain": true }),
        };
        let saved = self.outbox.request("pi/save", params).await == Some(true);
        if saved {
            self.documents.set_modified(&uri, None, false);
        }
        saved
    }
}
