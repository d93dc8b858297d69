//! All that goes to stdout, in order. Sending never waits, so a slow client cannot stall a run.

use std::{
    collections::HashMap,
    io::Write,
    sync::{Arc, mpsc},
};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tower_lsp::jsonrpc;

#[derive(Clone)]
pub struct Outbox {
    /// `None` ends the writer.
    messages: mpsc::Sender<Option<Value>>,
    requests: Arc<Mutex<Requests>>,
}

/// Ours, to the client.
#[derive(Default)]
struct Requests {
    next_id: i64,
    unanswered: HashMap<i64, oneshot::Sender<Value>>,
    client_is_gone: bool,
}

impl Outbox {
    /// Also returns a signal for when all was written after [`Self::close`].
    pub fn start() -> (Self, oneshot::Receiver<()>) {
        let (messages, to_write) = mpsc::channel::<Option<Value>>();
        let (done, written) = oneshot::channel();
        std::thread::spawn(move || {
            let mut output = std::io::stdout().lock();
            for body in to_write.into_iter().map_while(|message| Some(message?.to_string())) {
                let _ = write!(output, "Content-Length: {}\r\n\r\n{body}", body.len()).and_then(|()| output.flush());
            }
            done.send(())
        });
        (Self { messages, requests: Arc::default() }, written)
    }

    pub fn send(&self, message: Value) {
        let _ = self.messages.send(Some(message));
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.send(json!({ "jsonrpc": "2.0", "method": method, "params": params }));
    }

    pub fn fail(&self, id: jsonrpc::Id, error: jsonrpc::Error) {
        self.send(json!(jsonrpc::Response::from_error(id, error)));
    }

    /// `None` for an error, or an answer that is no `T`. Dropping the future cancels the request.
    pub async fn request<T: DeserializeOwned>(&self, method: &str, params: Value) -> Option<T> {
        let (sender, answer) = oneshot::channel();
        let id = {
            let mut requests = self.requests.lock();
            if requests.client_is_gone {
                return None;
            }
            let id = requests.next_id;
            requests.next_id += 1;
            requests.unanswered.insert(id, sender);
            id
        };
        let _cancel = CancelUnlessAnswered { outbox: self, id };
        self.send(json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }));
        serde_json::from_value(answer.await.ok()?).ok()
    }

    pub fn take_answer(&self, response: jsonrpc::Response) {
        let (jsonrpc::Id::Number(id), result) = response.into_parts() else { return };
        if let (Some(sender), Ok(answer)) = (self.requests.lock().unanswered.remove(&id), result) {
            let _ = sender.send(answer);
        }
    }

    /// Nothing more is read, so a run that waits for the editor must go on without it.
    pub fn expect_no_answers(&self) {
        *self.requests.lock() = Requests { client_is_gone: true, ..Requests::default() };
    }

    pub fn close(&self) {
        let _ = self.messages.send(None);
    }
}

struct CancelUnlessAnswered<'a> {
    outbox: &'a Outbox,
    id: i64,
}

impl Drop for CancelUnlessAnswered<'_> {
    fn drop(&mut self) {
        if self.outbox.requests.lock().unanswered.remove(&self.id).is_some() {
            self.outbox.notify("$/cancelRequest", json!({ "id": self.id }));
        }
    }
}
