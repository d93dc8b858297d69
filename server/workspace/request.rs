//! One request: who has made it, and the ways in which its work is done.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{OpenSession, Workspace};
use crate::{
    agent::{BufferOwner, EditorBuffers, Ticket, UserChannel, Work},
    api::Info,
    config::{Config, Environment},
    error::{Error, Result, blocking},
    store::Lock,
};

/// Every operation is a method of this. One whose order matters is a plain `fn`, which hands its message to the
/// session's owner and gives a [`Task`]. An `async fn` may begin at any time.
#[derive(Clone)]
pub struct Request {
    pub workspace: Arc<Workspace>,
    pub cancel: CancellationToken,
    /// The caller's variables and options, and so its keys, trust and approvals. A run keeps those that it began with.
    pub env: Arc<Environment>,
    pub buffers: Arc<dyn BufferOwner>,
}

/// Work that goes on whether or not anyone waits for it.
pub struct Task<T>(JoinHandle<Result<T>>);

impl<T: Send + 'static> Task<T> {
    pub(crate) fn spawn(work: impl Future<Output = Result<T>> + Send + 'static) -> Self {
        Self(tokio::spawn(work.in_current_span()))
    }

    /// Goes on with `work`, unless it could not begin.
    pub(crate) fn after(work: Result<impl Future<Output = Result<T>> + Send + 'static>) -> Self {
        Self::spawn(async { work?.await })
    }
}

impl<T> Future for Task<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Result<T>> {
        Pin::new(&mut self.0).poll(context).map(|ended| ended.map_err(|_| Error::bug())?)
    }
}

impl Request {
    pub(crate) fn line_up(&self, handle: &str, work: Work, action: &'static str) -> Result<(Arc<OpenSession>, Ticket)> {
        let open = self.workspace.open(handle)?;
        let ticket = open.runner.owner.line_up(work, action, &self.cancel);
        Ok((open, ticket))
    }

    /// The settings for what this request runs.
    pub(crate) fn config(&self, open: &OpenSession) -> Config {
        Config::load(&self.env, &open.cwd)
    }

    pub(crate) fn user(&self, open: &OpenSession, cancel: &CancellationToken) -> UserChannel {
        UserChannel { runner: open.runner.clone(), buffers: self.buffers.clone(), run: None, cancel: cancel.clone() }
    }

    pub(crate) fn editor_buffers(&self) -> EditorBuffers {
        EditorBuffers::new(self.buffers.clone())
    }

    /// Runs `work` off the async threads.
    pub(crate) async fn on_blocking_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Workspace) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (workspace, cancel) = (self.workspace.clone(), self.cancel.clone());
        blocking(move || Lock::waiting_until(cancel, || work(&workspace))).await
    }

    /// For work that only reads: cancelling answers at once.
    pub(crate) async fn read_until_cancelled<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Workspace) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.cancel.run_until_cancelled(self.on_blocking_thread(work)).await.unwrap_or_else(|| Err(Error::cancelled()))
    }

    /// The state of the session that `work` opens or changes.
    pub(crate) async fn info_after(
        &self,
        work: impl FnOnce(&Workspace) -> Result<Arc<OpenSession>> + Send + 'static,
    ) -> Result<Info> {
        self.on_blocking_thread(work).await?.info().await
    }
}
