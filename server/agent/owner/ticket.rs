//! A place in a session's queue, as the work that holds it sees it.

use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::{
    Owner, RunId, Snapshot, Work,
    queue::{Deferred, Slot},
    waiting::Waiting,
};
use crate::{
    error::{Error, Result},
    session::{EntryId, new_entry::NewEntry},
};

/// Dropping it leaves the queue.
pub struct Ticket {
    pub id: RunId,
    /// Cancelled by a stop, by the request that asked for the work, and when the ticket is dropped.
    pub cancel: CancellationToken,
    admission: Shared<BoxFuture<'static, Result<bool>>>,
    pub(super) owner: Owner,
}

impl Owner {
    /// Asks for a place behind all that has asked before. `action` names the work, for a refusal.
    pub fn line_up(&self, work: Work, action: &'static str, request: &CancellationToken) -> Ticket {
        self.line_up_as(work, action, request, None)
    }

    pub(super) fn line_up_as(
        &self,
        work: Work,
        action: &'static str,
        request: &CancellationToken,
        waiting: Option<Waiting>,
    ) -> Ticket {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let (id, cancel) = (RunId(NEXT_ID.fetch_add(1, Ordering::Relaxed)), request.child_token());
        let slot = Slot::new(id, work, cancel.clone(), waiting);
        let answer = self.ask(move |state| state.queue.admit(slot, action));
        let admission = async { answer.await.ok_or_else(Error::bug)? }.boxed().shared();
        Ticket { id, cancel, admission, owner: self.clone() }
    }

    /// Cancels all that has lined up so far. The future ends when all of that has left.
    pub fn stop(&self) -> impl Future<Output = ()> + use<> {
        let (cancelled, mut snapshots) = (self.ask(|state| state.queue.cancel_all()), self.snapshots.clone());
        async move {
            let cancelled = cancelled.await.unwrap_or_default();
            drop(snapshots.wait_for(|now| cancelled.iter().all(|id| !now.line.contains(id))).await);
        }
    }

    /// Stops, and admits nothing more.
    pub fn close(&self) -> impl Future<Output = ()> + use<> {
        self.tell(|state| state.queue.is_closed = true);
        self.stop()
    }

    /// Hands `entries` to the run for its next step. `None` if nothing runs. If the run ends without having written
    /// them, the receiver fails.
    pub async fn defer(&self, entries: Vec<NewEntry>) -> Option<oneshot::Receiver<Result<()>>> {
        let (written, receiver) = oneshot::channel();
        self.ask(|state| state.queue.running().map(|run| run.deferred.push(Deferred { entries, written }))).await??;
        Some(receiver)
    }
}

impl Ticket {
    /// Fails if it was refused. Returns whether there is a run before it.
    pub async fn admitted(&self) -> Result<bool> {
        self.admission.clone().await
    }

    /// Waits until all before it has left. If that work moved the leaf, gives the leaf to go on from, in the form in
    /// which a client names one.
    pub async fn turn(&self) -> Result<Option<EntryId>> {
        self.admitted().await?;
        let follows = self.cancel.run_until_cancelled(self.turn_even_if_stopped()).await;
        follows.filter(|_| !self.cancel.is_cancelled()).ok_or_else(Error::cancelled)
    }

    /// For work that was admitted, and has something to record however it ended.
    pub async fn turn_even_if_stopped(&self) -> Option<EntryId> {
        let is_first = |now: &Snapshot| now.line.first() == Some(&self.id);
        self.owner.snapshots.clone().wait_for(is_first).await.ok()?.follows.clone()
    }

    pub async fn take_deferred(&self) -> Vec<Deferred> {
        let id = self.id;
        let taken = self.owner.ask(move |state| state.queue.slot(id).map(|slot| std::mem::take(&mut slot.deferred)));
        taken.await.flatten().unwrap_or_default()
    }

    /// Those that wait now go on from `leaf`. The work no longer counts as running, though it keeps the turn.
    pub fn finish_at(&self, leaf: Option<&EntryId>) {
        let (id, leaf) = (self.id, leaf.cloned().unwrap_or_else(|| "".into()));
        self.owner.tell(move |state| state.queue.finish(id, &leaf));
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.cancel.cancel();
        let id = self.id;
        self.owner.tell(move |state| state.queue.leave(id));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::ErrorKind;

    fn owner() -> Owner {
        Owner::start("s1".into()).0
    }

    fn line_up(owner: &Owner, work: Work) -> Ticket {
        owner.line_up(work, "move", &CancellationToken::new())
    }

    /// `None` while it has to wait.
    async fn turn(ticket: &Ticket) -> Option<Result<Option<EntryId>, ErrorKind>> {
        ticket.owner.ask(|_| ()).await;
        ticket.turn().now_or_never().map(|turn| turn.map_err(|error| error.kind))
    }

    #[tokio::test]
    async fn prompts_take_turns_in_order_and_follow_the_one_before() {
        let owner = owner();
        let [first, second, third] = [(); 3].map(|()| line_up(&owner, Work::Prompt));
        assert_eq!([turn(&first).await, turn(&second).await], [Some(Ok(None)), None]);
        assert_eq!(owner.snapshot().run, Some(first.id));
        first.finish_at(Some(&"end".into()));
        drop(first);
        assert_eq!([turn(&second).await, turn(&third).await], [Some(Ok(Some("end".into()))), None]);
        // One that never began leaves the leaf as it was.
        drop(second);
        assert_eq!(turn(&third).await, Some(Ok(Some("end".into()))));
    }

    #[tokio::test]
    async fn a_prompt_that_comes_to_an_idle_queue_follows_nothing() {
        let owner = owner();
        line_up(&owner, Work::Prompt).finish_at(Some(&"end".into()));
        assert_eq!(turn(&line_up(&owner, Work::Prompt)).await, Some(Ok(None)));
    }

    #[tokio::test]
    async fn other_work_is_refused_during_a_run_and_waits_behind_a_move() {
        let owner = owner();
        let [first, second] = [(); 2].map(|()| line_up(&owner, Work::Brief));
        assert_eq!((turn(&second).await, owner.is_running()), (None, false));
        drop((first, second));
        let _run = line_up(&owner, Work::Summary);
        for work in [Work::Summary, Work::Brief] {
            assert_eq!(turn(&line_up(&owner, work)).await, Some(Err(ErrorKind::Busy)));
        }
    }

    #[tokio::test]
    async fn a_stop_reaches_work_that_has_not_begun_and_spares_later_work() {
        let owner = owner();
        let early = line_up(&owner, Work::Prompt);
        let mut stopped = Box::pin(owner.stop());
        let late = line_up(&owner, Work::Prompt);
        assert_eq!(turn(&early).await, Some(Err(ErrorKind::Cancelled)));
        assert!((&mut stopped).now_or_never().is_none());
        drop(early);
        stopped.await;
        assert_eq!(turn(&late).await, Some(Ok(None)));
    }

    #[tokio::test]
    async fn cancelling_a_request_ends_only_its_own_work() {
        let (owner, request) = (owner(), CancellationToken::new());
        let running = line_up(&owner, Work::Prompt);
        let waiting = owner.line_up(Work::Prompt, "prompt", &request);
        request.cancel();
        assert_eq!([turn(&running).await, turn(&waiting).await], [Some(Ok(None)), Some(Err(ErrorKind::Cancelled))]);
    }

    #[tokio::test]
    async fn a_closed_queue_admits_nothing() {
        let owner = owner();
        drop(owner.close());
        assert_eq!(turn(&line_up(&owner, Work::Prompt)).await, Some(Err(ErrorKind::NotFound)));
    }

    #[tokio::test]
    async fn a_panic_frees_the_turn_and_returns_deferred_changes() {
        let owner = owner();
        let [failing, next] = [(); 2].map(|()| line_up(&owner, Work::Prompt));
        let written = owner.defer(vec![NewEntry::position()]).await.unwrap();
        let work = std::thread::spawn(move || {
            let _ticket = failing;
            std::panic::resume_unwind(Box::new("a bug"));
        });
        assert!(work.join().is_err());
        assert!(written.await.is_err());
        assert_eq!(turn(&next).await, Some(Ok(None)));
    }
}
