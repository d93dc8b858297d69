//! LSP's progress, for a request that has a token or is slow.

use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Running, outbox::Outbox};

/// Quicker requests show no progress.
const PROGRESS_AFTER: Duration = Duration::from_millis(300);

pub struct Progress {
    pub title: &'static str,
    /// The client's.
    pub token: Option<Value>,
    pub may_create_token: bool,
    pub outbox: Outbox,
    pub running: Running,
}

impl Progress {
    pub async fn during<T>(mut self, mut work: BoxFuture<'static, T>, cancel: &CancellationToken) -> T {
        let token = match self.token.take() {
            Some(token) => token,
            None if !self.may_create_token => return work.await,
            None => tokio::select! {
                biased;
                result = &mut work => return result,
                Some(token) = self.create_token() => token,
            },
        };
        let report = |value: Value| self.outbox.notify("$/progress", json!({ "token": token, "value": value }));
        let key = format!("token {token}");
        self.running.insert(key.clone(), cancel.clone());
        let title = if self.title.is_empty() { "Working" } else { self.title };
        report(json!({ "kind": "begin", "title": title, "cancellable": true }));
        let result = work.await;
        report(json!({ "kind": "end" }));
        self.running.remove(&key);
        result
    }

    async fn create_token(&self) -> Option<Value> {
        tokio::time::sleep(PROGRESS_AFTER).await;
        let token = json!(format!("pitree-{}", fastrand::u64(..)));
        self.outbox.request::<IgnoredAny>("window/workDoneProgress/create", json!({ "token": token })).await?;
        Some(token)
    }
}
