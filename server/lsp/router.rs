//! Thin handlers: params in, a workspace operation, and a result, an error or progress out.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use lsp_types::{
    DidChangeTextDocumentParams, DidChangeWorkspaceFoldersParams, DidCloseTextDocumentParams,
    DidOpenTextDocumentParams, DidSaveTextDocumentParams, InitializeParams, InitializeResult, NumberOrString,
    WorkDoneProgressCreateParams, WorkspaceFolder, request::WorkDoneProgressCreate,
};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use tower_lsp::{ClientSocket, LanguageServer, LspService, jsonrpc};

use super::{
    Running,
    editor::{Editor, Outbox},
};
use crate::{
    api::{self, *},
    config::{Environment, Options, merge},
    error::{Error, ErrorKind, Result},
    workspace::{Request, Selection, Workspace},
};

tokio::task_local! {
    /// Set by the loop for each request. Handlers are never dropped halfway; they watch this instead.
    pub static CANCEL: CancellationToken;
}

/// Quicker requests show no progress.
const PROGRESS_AFTER: Duration = Duration::from_millis(300);

pub struct Backend {
    editor: Arc<Editor>,
    running: Running,
    flags: Mutex<(Options, Selection)>,
    /// With whether the client lets us create progress.
    ready: OnceLock<(Arc<Workspace>, bool)>,
}

macro_rules! handlers {
    ($($name:literal $operation:ident($params:ty) -> $result:ty, $title:literal;)*) => {
        impl Backend {
            pub fn service(options: Options, selection: Selection, outbox: Outbox, running: Running) -> (LspService<Self>, ClientSocket) {
                let backend = |client| Self {
                    editor: Arc::new(Editor { client, outbox, documents: Default::default() }),
                    running,
                    flags: Mutex::new((options, selection)),
                    ready: OnceLock::new(),
                };
                LspService::build(backend)$(.custom_method($name, Self::$operation))*.finish()
            }

            $(async fn $operation(&self, params: Value) -> jsonrpc::Result<$result> {
                self.handle::<$params, _, _>($title, params, Request::$operation).await
            })*
        }
    };
}
api::requests!(handlers);

impl Backend {
    async fn handle<P: DeserializeOwned, R: Serialize, F: Future<Output = Result<R>>>(
        &self,
        title: &str,
        params: Value,
        operation: impl FnOnce(Request, P) -> F,
    ) -> jsonrpc::Result<R> {
        let (workspace, may_create) = self.ready.get().ok_or_else(jsonrpc::Error::invalid_request)?;
        let request = Request { workspace: workspace.clone(), cancel: CANCEL.get() };
        let given = params.get("workDoneToken").cloned();
        let params = serde_json::from_value(params);
        let params =
            params.map_err(|cause| ErrorKind::InvalidParams.because(format!("The params are not valid: {cause}.")))?;
        let work = operation(request, params);
        tokio::pin!(work);

        let token = async {
            if given.is_some() || !may_create || title.is_empty() {
                return given;
            }
            tokio::time::sleep(PROGRESS_AFTER).await;
            let token = NumberOrString::String(format!("pitree-{}", fastrand::u64(..)));
            self.editor.ask::<WorkDoneProgressCreate>(WorkDoneProgressCreateParams { token: token.clone() }).await?;
            Some(json!(token))
        };
        let token = tokio::select! {
            biased;
            Some(token) = token => token,
            result = &mut work => return Ok(result?),
        };
        let report = |value: Value| self.editor.outbox.notify("$/progress", json!({ "token": token, "value": value }));
        let key = format!("token {token}");
        self.running.insert(key.clone(), CANCEL.get());
        report(
            json!({ "kind": "begin", "title": if title.is_empty() { "Working" } else { title }, "cancellable": true }),
        );
        let result = work.await;
        report(json!({ "kind": "end" }));
        self.running.remove(&key);
        Ok(result?)
    }

    pub async fn stop_all(&self) {
        if let Some((workspace, _)) = self.ready.get() {
            workspace.shut_down().await;
        }
    }
}

impl From<Error> for jsonrpc::Error {
    fn from(error: Error) -> Self {
        const REQUEST_FAILED: i64 = -32803;
        let code = match error.kind {
            ErrorKind::InvalidParams => jsonrpc::ErrorCode::InvalidParams,
            // Clients swallow this code, so it is only for a request that they cancelled themselves.
            ErrorKind::Cancelled if CANCEL.try_with(CancellationToken::is_cancelled).unwrap_or(false) => {
                jsonrpc::ErrorCode::RequestCancelled
            }
            ErrorKind::Internal => jsonrpc::ErrorCode::InternalError,
            _ => jsonrpc::ErrorCode::ServerError(REQUEST_FAILED),
        };
        Self {
            code,
            data: Some(json!(ErrorData::from(&error))),
            message: crate::text::printable(&error.message).into(),
        }
    }
}

fn paths(folders: impl IntoIterator<Item = WorkspaceFolder>) -> Vec<std::path::PathBuf> {
    folders.into_iter().filter_map(|folder| crate::workspace::path_of(folder.uri.as_str()).ok()).collect()
}

#[tower_lsp::async_trait]
impl LanguageServer for Backend {
    async fn initialize(&self, params: InitializeParams) -> jsonrpc::Result<InitializeResult> {
        let mut options = params.initialization_options.filter(Value::is_object).unwrap_or(json!({}));
        merge(&mut options, &json!(self.flags.lock().0));
        let invalid =
            |cause| ErrorKind::InvalidParams.because(format!("The initialization options are not valid: {cause}."));
        let env = Environment::capture(serde_json::from_value(options).map_err(invalid)?)?;

        let single = params.root_uri.map(|uri| WorkspaceFolder { uri, name: String::new() });
        let mut roots =
            paths(params.workspace_folders.filter(|it| !it.is_empty()).unwrap_or_else(|| Vec::from_iter(single)));
        if roots.is_empty() {
            roots.push(env.cwd.clone());
        }
        let workspace = Workspace::new(env, roots, std::mem::take(&mut self.flags.lock().1), self.editor.clone());
        tokio::spawn(workspace.clone().follow());
        let may_create_progress = params.capabilities.window.and_then(|it| it.work_done_progress) == Some(true);
        self.ready.get_or_init(|| (workspace, may_create_progress));
        let result = json!({
            "serverInfo": { "name": "pitree", "version": env!("CARGO_PKG_VERSION") },
            "capabilities": {
                "textDocumentSync": { "openClose": true, "change": 1, "save": true },
                "workspace": { "workspaceFolders": { "supported": true, "changeNotifications": true } },
                "experimental": { "pitree": { "version": api::VERSION } },
            },
        });
        serde_json::from_value(result).map_err(|_| jsonrpc::Error::internal_error())
    }

    async fn shutdown(&self) -> jsonrpc::Result<()> {
        self.stop_all().await;
        Ok(())
    }

    async fn did_change_workspace_folders(&self, params: DidChangeWorkspaceFoldersParams) {
        if let Some((workspace, _)) = self.ready.get() {
            workspace.change_roots(paths(params.event.added), &paths(params.event.removed));
        }
    }

    async fn did_open(&self, DidOpenTextDocumentParams { text_document: it }: DidOpenTextDocumentParams) {
        self.editor.documents.update(it.uri, it.version, it.text);
    }

    async fn did_change(&self, mut params: DidChangeTextDocumentParams) {
        let document = params.text_document;
        match params.content_changes.pop().filter(|change| change.range.is_none()) {
            Some(change) => self.editor.documents.update(document.uri, document.version, change.text),
            // We asked for whole texts. A part of one must not be taken for the file.
            None => self.editor.documents.close(&document.uri),
        }
    }

    async fn did_save(&self, params: DidSaveTextDocumentParams) {
        self.editor.documents.saved(&params.text_document.uri);
    }

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        self.editor.documents.close(&params.text_document.uri);
    }
}
