//! A place in a session's queue, as the work that holds it sees it.

use std::time::SystemTime;

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::{
    Follows, Owner, RunId, Snapshot, Told, Work,
    queue::{Deferred, Slot},
    waiting::Waiting,
};
use crate::{
    agent::unique_number,
    error::{Error, ErrorKind, Result},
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
        let (id, cancel) = (RunId(unique_number()), request.child_token());
        let slot = Slot::new(id, work, cancel.clone(), waiting);
        let answer = self.ask(move |state| state.queue.admit(slot, action, &state.others));
        let admission = async { answer.await.ok_or_else(Error::bug)? }.boxed().shared();
        Ticket { id, cancel, admission, owner: self.clone() }
    }

    /// Cancels all that has lined up so far, or until `time` if another process passes the stop on. The future ends
    /// when all of that has left.
    pub(in crate::agent) fn stop(&self, time: Option<SystemTime>) -> impl Future<Output = ()> + use<> {
        let stopped = Told::Stopped(time.unwrap_or_else(SystemTime::now));
        self.until_left(self.ask(move |state| {
            state.followers.tell(|| stopped.clone());
            state.queue.cancel_until(time)
        }))
    }

    /// Ends this process's work, jobs and attempts, and admits nothing more.
    pub fn close(&self) -> impl Future<Output = ()> + use<> {
        let left = self.until_left(self.ask(|state| {
            state.queue.is_closed = true;
            state.jobs.close();
            state.attempts.cancel(None);
            state.queue.cancel_until(None)
        }));
        let owner = self.clone();
        async move {
            left.await;
            owner.until(|now| now.own.jobs.is_empty() && now.own.attempts.is_empty()).await;
        }
    }

    fn until_left<F: Future<Output = Option<Vec<RunId>>>>(&self, work: F) -> impl Future<Output = ()> + use<F> {
        let owner = self.clone();
        async move {
            let work = work.await.unwrap_or_default();
            owner.until(|now| work.iter().all(|id| !now.line.contains(id))).await;
        }
    }

    /// Gives what this process has to do without it.
    pub fn lose_editor(&self) -> impl Future<Output = super::Report> + use<> {
        let report = self.ask(|state| {
            state.editor_has_gone = true;
            state.snapshot().own
        });
        async { report.await.unwrap_or_default() }
    }

    pub(in crate::agent) fn leave_running(&self) -> impl Future<Output = Result<()>> + use<> {
        let has_run = self.ask(|state| {
            state.queue.is_left_running = state.queue.run().is_some() || !state.attempts.is_empty();
            state.queue.is_left_running
        });
        async {
            has_run.await.filter(|&it| it).map(drop).ok_or_else(|| ErrorKind::NotFound.because("Nothing is running."))
        }
    }

    /// Has a run of this process write `entries` at its next step. Fails with `notFound` if none has another step.
    pub(in crate::agent) async fn record_at_next_step(&self, entries: Vec<NewEntry>) -> Result<()> {
        // When one run ends without another step, the next may have begun.
        while let Some(written) = self.defer(entries.clone()).await {
            if let Ok(result) = written.await {
                return result;
            }
        }
        Err(ErrorKind::NotFound.because("Nothing is running."))
    }

    /// `None` if nothing runs. If the run ends without having written them, the receiver fails.
    async fn defer(&self, entries: Vec<NewEntry>) -> Option<oneshot::Receiver<Result<()>>> {
        let (written, receiver) = oneshot::channel();
        let deferred = self.ask(|state| {
            let has_run = !state.queue.waits_for_another_process();
            state.queue.running().filter(|_| has_run).map(|run| run.deferred.push(Deferred { entries, written }))
        });
        deferred.await??;
        Some(receiver)
    }
}

impl Ticket {
    /// Fails if it was refused. Returns whether there is a run before it.
    pub async fn admitted(&self) -> Result<bool> {
        self.admission.clone().await
    }

    /// Waits until all before it has left.
    pub async fn turn(&self) -> Result<Follows> {
        self.admitted().await?;
        let follows = self.cancel.run_until_cancelled(self.turn_even_if_stopped()).await;
        follows.filter(|_| !self.cancel.is_cancelled()).ok_or_else(Error::cancelled)
    }

    /// For work that was admitted, and has something to record however it ended.
    pub async fn turn_even_if_stopped(&self) -> Follows {
        let has_turn = |now: &Snapshot| now.turn.as_ref().is_some_and(|(id, _)| *id == self.id);
        let turn = self.owner.snapshots.clone().wait_for(has_turn).await.ok().and_then(|now| now.turn.clone());
        turn.map_or(Follows::Position, |(_, follows)| follows)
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
    use crate::data::Address;

    fn owner() -> Owner {
        Owner::start("s1".into(), None).0
    }

    fn line_up(owner: &Owner, work: Work) -> Ticket {
        owner.line_up(work, "move", &CancellationToken::new())
    }

    /// `None` while it has to wait.
    async fn turn(ticket: &Ticket) -> Option<Result<Option<EntryId>, ErrorKind>> {
        ticket.owner.ask(|_| ()).await;
        ticket
            .turn()
            .now_or_never()
            .map(|turn| turn.map(|follows| follows.leaf_after(None)).map_err(|error| error.kind))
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
        let mut stopped = Box::pin(owner.stop(None));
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
    async fn a_run_waits_for_the_one_that_has_the_claim_and_goes_on_from_the_position() {
        let data = tempfile::tempdir().unwrap();
        let [here, there] =
            [(); 2].map(|()| Owner::start("s1".into(), Some(Address::new(data.path(), "s".as_ref()))).0);
        let running = line_up(&there, Work::Prompt);
        assert_eq!(turn(&running).await, Some(Ok(None)));
        assert_eq!(turn(&line_up(&here, Work::Summary)).await, Some(Err(ErrorKind::Busy)));
        let waiting = here.line_up_prompt("next", None, false, &CancellationToken::new());
        assert_eq!((turn(&waiting).await, here.snapshot().waiting.len()), (None, 1));
        drop(running);
        assert_eq!(waiting.turn().await.unwrap(), Follows::Position);
        assert_eq!(here.snapshot().waiting, []);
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
