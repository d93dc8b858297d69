//! The order of work on one session. Work is admitted as it arrives, has the turn alone, and leaves when its
//! [`Ticket`] is dropped. It knows nothing of what the work is.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use crate::{
    error::{Error, ErrorKind, Result},
    session::{EntryId, new_entry::NewEntry},
};

/// No two runs of a server share one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize, ts_rs::TS)]
pub struct RunId(pub u64);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Work {
    Prompt,
    /// A compaction or a branch summary.
    Summary,
    /// It needs no model and ends at once, like a move.
    Brief,
}

/// A change that waits for the next step of a run, and who waits to hear that it was written.
pub struct Deferred {
    pub entries: Vec<NewEntry>,
    pub written: oneshot::Sender<Result<()>>,
}

#[derive(Debug, Default, PartialEq)]
pub struct QueueStatus {
    pub run: Option<RunId>,
    pub activity: Option<String>,
    /// The prompts behind the run.
    pub queued: usize,
}

#[derive(Clone)]
pub struct Queue {
    state: watch::Sender<State>,
    /// Called when work comes or goes.
    on_change: Arc<dyn Fn() + Send + Sync>,
}

#[derive(Default)]
struct State {
    /// The first has the turn.
    slots: Vec<QueueSlot>,
    closed: bool,
}

struct QueueSlot {
    id: RunId,
    work: Work,
    cancel: CancellationToken,
    /// Where the work before it ended, if any has since it was admitted.
    follows: Option<EntryId>,
    activity: Option<String>,
    deferred: Vec<Deferred>,
}

/// A place in the queue.
pub struct Ticket {
    pub id: RunId,
    /// Cancelled by a stop, by the request that asked for the work, and when the ticket is dropped.
    pub cancel: CancellationToken,
    queue: Queue,
}

impl State {
    fn runs(&self) -> impl Iterator<Item = &QueueSlot> {
        self.slots.iter().filter(|slot| slot.work != Work::Brief)
    }
}

impl Queue {
    pub fn new(on_change: impl Fn() + Send + Sync + 'static) -> Self {
        Self { state: watch::Sender::default(), on_change: Arc::new(on_change) }
    }

    /// A prompt waits behind a run. Other work fails with `busy` then, and `action` says what it was.
    pub fn admit(&self, work: Work, action: &str, request: &CancellationToken) -> Result<Ticket> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let cancel = request.child_token();
        let id = self.change(|state| {
            if state.closed {
                return Err(ErrorKind::NotFound.because("The session was closed. Resume it first."));
            }
            if work != Work::Prompt && state.runs().next().is_some() {
                let message = format!("Cannot {action} while the session is running. Stop it, or wait.");
                return Err(ErrorKind::Busy.because(message));
            }
            let id = RunId(NEXT_ID.fetch_add(1, Ordering::Relaxed));
            let cancel = cancel.clone();
            state.slots.push(QueueSlot { id, work, cancel, follows: None, activity: None, deferred: Vec::new() });
            Ok(id)
        })?;
        (self.on_change)();
        Ok(Ticket { id, cancel, queue: self.clone() })
    }

    /// Cancels all that was admitted so far. The future ends when all of that has left.
    pub fn stop(&self) -> impl Future<Output = ()> + use<> {
        let mut state = self.state.subscribe();
        let mut last = None;
        for slot in &state.borrow().slots {
            slot.cancel.cancel();
            last = Some(slot.id);
        }
        async move { drop(state.wait_for(|state| state.slots.iter().all(|slot| Some(slot.id) > last)).await) }
    }

    /// Waits until the queue is empty, or holds a run.
    pub async fn brief_work_ended(&self) {
        drop(self.state.subscribe().wait_for(|state| state.slots.is_empty() || state.runs().next().is_some()).await);
    }

    /// Stops, and admits nothing more.
    pub fn close(&self) -> impl Future<Output = ()> + use<> {
        self.change(|state| state.closed = true);
        self.stop()
    }

    pub fn status(&self) -> QueueStatus {
        let state = self.state.borrow();
        let mut runs = state.runs();
        let Some(run) = runs.next() else { return QueueStatus::default() };
        QueueStatus { run: Some(run.id), activity: run.activity.clone(), queued: runs.count() }
    }

    pub fn is_running(&self) -> bool {
        self.state.borrow().runs().next().is_some()
    }

    pub fn set_activity(&self, run: RunId, activity: &str) {
        self.change_slot(run, |slot| slot.activity = Some(activity.to_owned()));
    }

    /// Hands `entries` to the run for its next step. `None` if nothing runs. If the run ends without having written
    /// them, the receiver fails.
    pub fn defer(&self, entries: &[NewEntry]) -> Option<oneshot::Receiver<Result<()>>> {
        self.change(|state| {
            let run = state.slots.iter_mut().find(|slot| slot.work != Work::Brief)?;
            let (written, receiver) = oneshot::channel();
            run.deferred.push(Deferred { entries: entries.to_vec(), written });
            Some(receiver)
        })
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut result = None;
        self.state.send_modify(|state| result = Some(change(state)));
        result.unwrap_or_else(|| unreachable!("send_modify always calls its argument"))
    }

    fn change_slot<T>(&self, id: RunId, change: impl FnOnce(&mut QueueSlot) -> T) -> Option<T> {
        self.change(|state| state.slots.iter_mut().find(|slot| slot.id == id).map(change))
    }
}

impl Ticket {
    /// Waits until all before it has left. If that work moved the leaf, gives the leaf to go on from, in the form in
    /// which a client names one.
    pub async fn turn(&self) -> Result<Option<EntryId>> {
        let follows = self.cancel.run_until_cancelled(self.turn_even_if_stopped()).await;
        follows.filter(|_| !self.cancel.is_cancelled()).ok_or_else(Error::cancelled)
    }

    /// For work that has something to record however it ended.
    pub async fn turn_even_if_stopped(&self) -> Option<EntryId> {
        let mut state = self.queue.state.subscribe();
        let is_first = |state: &State| state.slots.first().is_some_and(|first| first.id == self.id);
        state.wait_for(is_first).await.ok()?.slots[0].follows.clone()
    }

    pub fn take_deferred(&self) -> Vec<Deferred> {
        self.queue.change_slot(self.id, |slot| std::mem::take(&mut slot.deferred)).unwrap_or_default()
    }

    /// Those that wait now go on from `leaf`. The work no longer counts as running, though it keeps the turn.
    pub fn finish_at(&self, leaf: Option<&EntryId>) {
        let leaf = leaf.cloned().unwrap_or_else(|| "".into());
        self.queue.change(|state| {
            for slot in &mut state.slots {
                match slot.id == self.id {
                    true => slot.work = Work::Brief,
                    false => slot.follows = Some(leaf.clone()),
                }
            }
        });
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.cancel.cancel();
        self.queue.change(|state| state.slots.retain(|slot| slot.id != self.id));
        (self.queue.on_change)();
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn admit(queue: &Queue, work: Work) -> Ticket {
        queue.admit(work, "move", &CancellationToken::new()).unwrap()
    }

    /// `None` while it has to wait.
    fn turn(ticket: &Ticket) -> Option<Result<Option<EntryId>, ErrorKind>> {
        ticket.turn().now_or_never().map(|turn| turn.map_err(|error| error.kind))
    }

    #[test]
    fn prompts_take_turns_in_order_and_follow_the_one_before() {
        let queue = Queue::new(|| {});
        let [first, second, third] = [(); 3].map(|()| admit(&queue, Work::Prompt));
        assert_eq!([&first, &second, &third].map(turn), [Some(Ok(None)), None, None]);
        assert_eq!(queue.status(), QueueStatus { run: Some(first.id), activity: None, queued: 2 });
        first.finish_at(Some(&"end".into()));
        drop(first);
        assert_eq!([&second, &third].map(turn), [Some(Ok(Some("end".into()))), None]);
        // One that never began leaves the leaf as it was.
        drop(second);
        assert_eq!(turn(&third), Some(Ok(Some("end".into()))));
    }

    #[test]
    fn a_prompt_that_comes_to_an_idle_queue_follows_nothing() {
        let queue = Queue::new(|| {});
        admit(&queue, Work::Prompt).finish_at(Some(&"end".into()));
        assert_eq!(turn(&admit(&queue, Work::Prompt)), Some(Ok(None)));
    }

    #[test]
    fn other_work_is_refused_during_a_run_and_waits_behind_a_move() {
        let queue = Queue::new(|| {});
        let [first, second] = [(); 2].map(|()| admit(&queue, Work::Brief));
        assert_eq!((turn(&second), queue.is_running()), (None, false));
        drop((first, second));
        let _run = admit(&queue, Work::Summary);
        for work in [Work::Summary, Work::Brief] {
            let refused = queue.admit(work, "move", &CancellationToken::new()).err().unwrap();
            assert_eq!(refused.kind, ErrorKind::Busy);
        }
    }

    #[test]
    fn a_stop_reaches_work_that_has_not_begun_and_spares_later_work() {
        let queue = Queue::new(|| {});
        let early = admit(&queue, Work::Prompt);
        let mut stopped = Box::pin(queue.stop());
        let late = admit(&queue, Work::Prompt);
        assert_eq!(turn(&early), Some(Err(ErrorKind::Cancelled)));
        assert!((&mut stopped).now_or_never().is_none());
        drop(early);
        assert!(stopped.now_or_never().is_some());
        assert_eq!(turn(&late), Some(Ok(None)));
    }

    #[test]
    fn cancelling_a_request_ends_only_its_own_work() {
        let (queue, request) = (Queue::new(|| {}), CancellationToken::new());
        let running = admit(&queue, Work::Prompt);
        let waiting = queue.admit(Work::Prompt, "prompt", &request).unwrap();
        request.cancel();
        assert_eq!([&running, &waiting].map(turn), [Some(Ok(None)), Some(Err(ErrorKind::Cancelled))]);
    }

    #[test]
    fn a_closed_queue_admits_nothing() {
        let queue = Queue::new(|| {});
        drop(queue.close());
        let refused = queue.admit(Work::Prompt, "prompt", &CancellationToken::new()).err().unwrap();
        assert_eq!(refused.kind, ErrorKind::NotFound);
    }

    #[test]
    fn a_panic_frees_the_turn_and_returns_deferred_changes() {
        let queue = Queue::new(|| {});
        let [failing, next] = [(); 2].map(|()| admit(&queue, Work::Prompt));
        let mut written = queue.defer(&[NewEntry::position()]).unwrap();
        let work = std::thread::spawn(move || {
            let _ticket = failing;
            std::panic::resume_unwind(Box::new("a bug"));
        });
        assert!(work.join().is_err());
        assert_eq!(written.try_recv().unwrap_err(), oneshot::error::TryRecvError::Closed);
        assert_eq!(turn(&next), Some(Ok(None)));
    }
}
