//! The stdio server: the only module that speaks LSP.
//!
//! tower-lsp's own loop holds back a fifth request, reorders notifications, and ends on one bad frame, so its service
//! is driven from the loop here. That loop begins our own requests itself, one after the other.

mod documents;
mod editor;
mod frame;
mod outbox;
mod progress;
mod router;

use std::{
    ops::ControlFlow,
    panic::AssertUnwindSafe,
    sync::Arc,
    time::{Duration, Instant},
};

use dashmap::DashMap;
use frame::Frame;
use futures_util::{
    FutureExt,
    future::{BoxFuture, FusedFuture, OptionFuture},
};
use outbox::Outbox;
use router::Backend;
use serde_json::{Value, json};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tower_lsp::{
    LspService,
    jsonrpc::{Error as RpcError, Id, Request, Response},
};
use tower_service::Service;
use tracing::Instrument;

use crate::{config::Options, error::Error, platform, session::json, workspace::Selection};

const TIME_TO_END: Duration = Duration::from_secs(8);
const TIME_TO_WRITE: Duration = Duration::from_secs(1);

/// Requests under way, by id and by progress token.
type Running = Arc<DashMap<String, CancellationToken>>;

struct Server {
    service: LspService<Backend>,
    outbox: Outbox,
    running: Running,
    answering: TaskTracker,
    was_shut_down: bool,
}

/// Serves until `exit`, the end of input or a signal, and stays while work outlives the client. Returns the exit code.
pub async fn serve(options: Options, selection: Selection) -> u8 {
    let (outbox, written) = Outbox::start();
    let running = Running::default();
    let service = Backend::service(options, selection, outbox.clone(), running.clone());
    let mut server = Server { service, outbox, running, answering: TaskTracker::new(), was_shut_down: false };
    let mut written = written.fuse();
    let mut code = 0;
    let live = async {
        code = server.read_input().await;
        let backend = server.service.inner();
        if tokio::time::timeout(TIME_TO_END, backend.lose_editor()).await != Ok(false) {
            server.outbox.close();
            let _ = tokio::time::timeout(TIME_TO_WRITE, &mut written).await;
            let _ = platform::close_output();
            OptionFuture::from(backend.workspace().map(|it| it.outlive_editor())).await;
        }
    };
    tokio::select! {
        () = live => {}
        Ok(()) = platform::interrupted() => {}
    }
    let _ = tokio::time::timeout(TIME_TO_END, server.end_requests()).await;
    server.outbox.close();
    if !written.is_terminated() {
        let _ = tokio::time::timeout(TIME_TO_WRITE, written).await;
    }
    code
}

impl Server {
    /// Returns the exit code.
    async fn read_input(&mut self) -> u8 {
        let (mut frames, mut hung_up) = (frame::read_stdin(), std::pin::pin!(platform::hung_up()));
        loop {
            let frame = tokio::select! {
                frame = frames.recv() => frame,
                Ok(()) = &mut hung_up => None,
            };
            match frame {
                None => return 0,
                Some(Frame::Bad(cause)) => {
                    self.outbox.fail(Id::Null, RpcError { message: cause.into(), ..RpcError::parse_error() });
                }
                Some(Frame::Message(message)) => {
                    if let ControlFlow::Break(code) = self.receive(message).await {
                        return code;
                    }
                }
            }
        }
    }

    /// Breaks with the exit code.
    async fn receive(&mut self, mut message: Value) -> ControlFlow<u8> {
        match message["method"].as_str().map(str::to_owned).as_deref() {
            None => match serde_json::from_value(message) {
                Ok(response) => self.outbox.take_answer(response),
                Err(_) => self.outbox.fail(Id::Null, RpcError::invalid_request()),
            },
            Some("exit") => return ControlFlow::Break(u8::from(!self.was_shut_down)),
            Some("$/cancelRequest") => self.cancel(&message["params"]["id"].to_string()),
            Some("window/workDoneProgress/cancel") => self.cancel(&format!("token {}", message["params"]["token"])),
            Some(method) => {
                self.was_shut_down |= method == "shutdown";
                normalize(&mut message, method);
                let id: Option<Id> = serde_json::from_value(message["id"].clone()).ok().flatten();
                let was_initialized = self.service.inner().workspace().is_some();
                match serde_json::from_value(message) {
                    Ok(request) => self.dispatch(request).await,
                    Err(_) => self.outbox.fail(id.unwrap_or(Id::Null), RpcError::invalid_request()),
                }
                // Only now, since nothing may be told before the answer to `initialize`.
                if !was_initialized && let Some(workspace) = self.service.inner().workspace() {
                    tokio::spawn(workspace.clone().follow());
                }
            }
        }
        ControlFlow::Continue(())
    }

    /// Ends all work, and waits until each request has its answer.
    async fn end_requests(&self) {
        self.outbox.expect_no_answers();
        OptionFuture::from(self.service.inner().workspace().map(|it| it.shut_down())).await;
        self.running.iter().for_each(|request| request.cancel());
        self.answering.close();
        self.answering.wait().await;
    }

    fn cancel(&self, key: &str) {
        if let Some(token) = self.running.get(key) {
            token.cancel();
        }
    }

    async fn dispatch(&mut self, request: Request) {
        let id = request.id().cloned();
        let must_finish_first = id.is_none() || request.method() == "initialize";
        let key = json!(id).to_string();
        let span = tracing::info_span!("request", method = request.method(), id = %key);
        let cancel = CancellationToken::new();
        self.running.insert(key.clone(), cancel.clone());
        let begun = std::panic::catch_unwind(AssertUnwindSafe(|| span.in_scope(|| self.begin(request, cancel))));
        let handled = async { AssertUnwindSafe(begun?).catch_unwind().await };
        let (outbox, running) = (self.outbox.clone(), self.running.clone());
        let answer = async move {
            let started = Instant::now();
            match (handled.await, id) {
                (Ok(Some(response)), _) => outbox.send(json!(response)),
                (Err(_), Some(id)) => outbox.fail(id, Error::bug().into()),
                // tower-lsp passes over a `$/` method that it does not know, also when it is a request.
                (Ok(None), Some(id)) => outbox.fail(id, RpcError::method_not_found()),
                _ => {}
            }
            running.remove(&key);
            tracing::debug!(took = ?started.elapsed(), "done");
        };
        if must_finish_first {
            answer.instrument(span).await;
        } else {
            self.answering.spawn(answer.instrument(span));
        }
    }

    fn begin(&mut self, request: Request, cancel: CancellationToken) -> BoxFuture<'static, Option<Response>> {
        let Some(id) = request.id().cloned().filter(|_| request.method().starts_with("pi/")) else {
            return self.service.call(request).map(|answered| answered.ok().flatten()).boxed();
        };
        let (method, _, params) = request.into_parts();
        let answer = match self.was_shut_down {
            true => Err(RpcError::invalid_request()),
            false => self.service.inner().begin(&method, params.unwrap_or_default(), cancel),
        };
        async { Some(Response::from_parts(id, async { answer?.await }.await)) }.boxed()
    }
}

/// Lua cannot tell `{}` from `[]`, and clients differ on whether empty params are sent.
fn normalize(message: &mut Value, method: &str) {
    let is_empty = |value: &Value| value.is_null() || *value == json!([]);
    if method == "shutdown" {
        message.as_object_mut().map(|fields| fields.remove("params"));
    } else if is_empty(&message["params"]) {
        json::set(message, "params", json!({}));
    }
    let objects =
        if method == "initialize" { &["capabilities", "initializationOptions"][..] } else { &["summary", "previous"] };
    for key in objects {
        if let Some(field) =
            message.get_mut("params").and_then(|it| it.get_mut(key)).filter(|field| **field == json!([]))
        {
            *field = json!({});
        }
    }
}
