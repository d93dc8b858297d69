//! Thin handlers: params in, a workspace operation, and a result or an error out.

use std::sync::{Arc, OnceLock};

use futures_util::{FutureExt, TryFutureExt, future::BoxFuture};
use lsp_types::{
    DidChangeTextDocumentParams, DidChangeWorkspaceFoldersParams, DidCloseTextDocumentParams,
    DidOpenTextDocumentParams, DidSaveTextDocumentParams, InitializeParams, InitializeResult, WorkspaceFolder,
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use tower_lsp::{LanguageServer, LspService, jsonrpc};

use super::{Running, documents::Documents, editor::Editor, outbox::Outbox, progress::Progress};
use crate::{
    api::{self, *},
    config::{Environment, Options},
    error::{Error, ErrorKind, Result},
    lenient::merge,
    workspace::{Request, Selection, Workspace},
};

pub struct Backend {
    outbox: Outbox,
    running: Running,
    flags: Mutex<(Options, Selection)>,
    initialized: OnceLock<Initialized>,
}

struct Initialized {
    workspace: Arc<Workspace>,
    editor: Arc<Editor>,
    may_create_progress: bool,
}

/// The answer to one of our own requests.
pub type Answer = BoxFuture<'static, jsonrpc::Result<Value>>;

macro_rules! handlers {
    ($($name:literal $operation:ident($params:ty) -> $result:ty, $title:literal;)*) => {
        impl Backend {
            /// Begins one of our own requests.
            pub fn begin(&self, method: &str, params: Value, cancel: CancellationToken) -> jsonrpc::Result<Answer> {
                match method {
                    $($name => self.call::<$params, $result, _>($title, params, cancel, Request::$operation),)*
                    _ => Err(jsonrpc::Error::method_not_found()),
                }
            }
        }
    };
}
api::requests!(handlers);

impl Backend {
    pub fn service(options: Options, selection: Selection, outbox: Outbox, running: Running) -> LspService<Self> {
        let backend = Self { outbox, running, flags: Mutex::new((options, selection)), initialized: OnceLock::new() };
        LspService::build(|_| backend).custom_method("pi/didChangeModified", Self::did_change_modified).finish().0
    }

    fn call<P: DeserializeOwned, R: Serialize, F: Future<Output = Result<R>> + Send + 'static>(
        &self,
        title: &'static str,
        params: Value,
        cancel: CancellationToken,
        operation: impl FnOnce(Request, P) -> F,
    ) -> jsonrpc::Result<Answer> {
        let Some(Initialized { workspace, editor, may_create_progress }) = self.initialized.get() else {
            const NOT_INITIALIZED: i64 = -32002;
            let error = jsonrpc::Error::new(jsonrpc::ErrorCode::ServerError(NOT_INITIALIZED));
            return Err(jsonrpc::Error { message: "Send initialize first.".into(), ..error });
        };
        let (env, buffers) = (workspace.env.clone(), editor.clone());
        let request = Request { workspace: workspace.clone(), cancel: cancel.clone(), env, buffers };
        let progress = Progress {
            title,
            token: params.get("workDoneToken").cloned(),
            may_create_token: *may_create_progress && !title.is_empty(),
            outbox: self.outbox.clone(),
            running: self.running.clone(),
        };
        let session = params["session"].as_str().unwrap_or_default().to_owned();
        let invalid = |cause| ErrorKind::InvalidParams.because(format!("The params are not valid: {cause}."));
        let work = operation(request, serde_json::from_value(params).map_err(invalid)?);
        let work = work.map_ok(|result| json!(result)).boxed();
        Ok(answer(workspace.clone(), session, work, progress, cancel).boxed())
    }

    pub fn workspace(&self) -> Option<&Arc<Workspace>> {
        self.initialized.get().map(|initialized| &initialized.workspace)
    }

    /// Returns whether any work goes on without it.
    pub async fn lose_editor(&self) -> bool {
        let Some(Initialized { workspace, editor, .. }) = self.initialized.get() else { return false };
        editor.go();
        workspace.lose_editor().await
    }

    async fn did_change_modified(&self, ModifiedParams { uri, version, modified }: ModifiedParams) {
        if let Ok(uri) = uri.parse() {
            self.with_documents(|documents| documents.set_modified(&uri, Some(version), modified));
        }
    }

    fn with_documents(&self, change: impl FnOnce(&Documents)) {
        if let Some(initialized) = self.initialized.get().filter(|it| it.editor.left_unsaved.get().is_none()) {
            change(&initialized.editor.documents);
        }
    }
}

/// What the request has changed in its session is told first, so no client has to patch what it knows.
async fn answer(
    workspace: Arc<Workspace>,
    session: String,
    work: BoxFuture<'static, Result<Value>>,
    progress: Progress,
    cancel: CancellationToken,
) -> jsonrpc::Result<Value> {
    let result = progress.during(work, &cancel).await;
    workspace.all_told(&session).await;
    result.map_err(|error| match error.kind {
        // Clients swallow this code, so it is only for a request that they cancelled themselves.
        ErrorKind::Cancelled if cancel.is_cancelled() => {
            jsonrpc::Error { code: jsonrpc::ErrorCode::RequestCancelled, ..error.into() }
        }
        _ => error.into(),
    })
}

impl From<Error> for jsonrpc::Error {
    fn from(error: Error) -> Self {
        const REQUEST_FAILED: i64 = -32803;
        tracing::info!(kind = ?error.kind, "failed");
        let code = match error.kind {
            ErrorKind::InvalidParams => jsonrpc::ErrorCode::InvalidParams,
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
        let features = ClientFeatures::deserialize(&params.capabilities.experimental.unwrap_or_default()["pitree"]);
        let features = features.unwrap_or_default();
        let editor = Arc::new(Editor {
            outbox: self.outbox.clone(),
            documents: Documents::default(),
            lists_questions: features.questions == Some(true),
            shows_choices: features.choices == Some(true),
            workspace: OnceLock::new(),
            left_unsaved: OnceLock::new(),
        });
        let workspace = Workspace::new(Arc::new(env), roots, std::mem::take(&mut self.flags.lock().1), editor.clone());
        editor.workspace.get_or_init(|| Arc::downgrade(&workspace));
        let may_create_progress = params.capabilities.window.and_then(|it| it.work_done_progress) == Some(true);
        self.initialized.get_or_init(|| Initialized { workspace, editor, may_create_progress });
        let result = json!({
            "serverInfo": { "name": "pitree", "version": env!("CARGO_PKG_VERSION") },
            "capabilities": {
                "textDocumentSync": { "openClose": true, "change": 1, "save": true },
                "workspace": { "workspaceFolders": { "supported": true, "changeNotifications": true } },
                "experimental": { "pitree": ServerFeatures::default() },
            },
        });
        serde_json::from_value(result).map_err(|_| jsonrpc::Error::internal_error())
    }

    async fn shutdown(&self) -> jsonrpc::Result<()> {
        self.lose_editor().await;
        Ok(())
    }

    async fn did_change_workspace_folders(&self, params: DidChangeWorkspaceFoldersParams) {
        if let Some(Initialized { workspace, .. }) = self.initialized.get() {
            workspace.change_roots(paths(params.event.added), &paths(params.event.removed));
        }
    }

    async fn did_open(&self, DidOpenTextDocumentParams { text_document: it }: DidOpenTextDocumentParams) {
        self.with_documents(|documents| documents.update(it.uri, it.version, it.text));
    }

    async fn did_change(&self, mut params: DidChangeTextDocumentParams) {
        let document = params.text_document;
        self.with_documents(|documents| match params.content_changes.pop().filter(|change| change.range.is_none()) {
            Some(change) => documents.update(document.uri, document.version, change.text),
            // We asked for whole texts. A part of one must not be taken for the file.
            None => documents.close(&document.uri),
        });
    }

    async fn did_save(&self, params: DidSaveTextDocumentParams) {
        let uri = params.text_document.uri;
        self.with_documents(|documents| documents.set_modified(&uri, None, false));
        let noted = self.workspace().zip(uri.to_file_path().ok()).map(|(workspace, file)| workspace.note_save(&file));
        if let Some(Err(error)) = noted {
            tracing::warn!(kind = ?error.kind, "a save was not told apart from a step's changes");
        }
    }

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        self.with_documents(|documents| documents.close(&params.text_document.uri));
    }
}
