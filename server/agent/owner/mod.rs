//! The one task that owns what changes while a session works: its queue, its questions, what the user has allowed, and
//! the text that is streaming. Others send it messages, which it takes in order, and read snapshots. It never waits.

mod others;
mod queue;
mod snapshot;
mod so_far;
mod ticket;
mod waiting;

use std::{collections::HashSet, time::Duration};

use others::{Followers, Others};
pub use others::{Report, Told};
use queue::Queue;
pub use queue::{Follows, RunId, Work};
use serde::{Deserialize, Serialize};
pub use snapshot::Snapshot;
pub use so_far::SoFar;
pub use ticket::Ticket;
use tokio::sync::{mpsc, oneshot, watch};
pub use waiting::{LaterEnd, Offer, Steer, Steering, WaitingMessage};

use super::{
    Event, EventParams,
    approval::Allowance,
    attempt::Attempts,
    jobs::Jobs,
    live::{LiveItem, LiveItems},
    peers::Doorkeeper,
    question::OpenQuestions,
};
use crate::data::{Address, Door};

const WAITING: &str = "Waiting for you";
/// How often a run that another process holds up tries for the session. As a rule that process says when it is done.
const TRY_AGAIN: Duration = Duration::from_millis(100);

/// The way to a session's task, which ends with the last of these.
#[derive(Clone)]
pub struct Owner {
    inbox: mpsc::UnboundedSender<Message>,
    snapshots: watch::Receiver<Snapshot>,
}

#[derive(Default)]
pub(super) struct State {
    queue: Queue,
    pub questions: OpenQuestions,
    pub allowed: HashSet<Allowance>,
    pub live: LiveItems,
    pub jobs: Jobs,
    pub attempts: Attempts,
    pub doorkeeper: Doorkeeper,
    warned_of: HashSet<String>,
    so_far: SoFar,
    others: Others,
    followers: Followers,
    editor_has_gone: bool,
}

/// What the task passes on to those who watch, in the order in which it happened.
pub enum News {
    Event(EventParams),
    State(Cause, Box<Snapshot>, SoFar),
    /// To be answered once all before it has been passed on.
    Mark(oneshot::Sender<()>),
}

/// Why the session's state is news.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Cause {
    Changed,
    /// The project's files or its pending changes have changed too.
    FilesChanged,
    Asked,
}

/// It answers whoever sent a change, once the snapshot shows that.
type Reply = Box<dyn FnOnce() + Send>;

enum Message {
    Change(Box<dyn FnOnce(&mut State) -> Reply + Send>),
    Event(Option<RunId>, Event),
    WarnOnce { topic: String, message: String },
    ShowLive(Option<RunId>),
    Announce(Cause),
    Mark(oneshot::Sender<()>),
    Follower(mpsc::UnboundedSender<Told>),
    Heard(Door, Told),
}

impl Owner {
    /// With no `address`, no other process can have the session.
    pub fn start(handle: String, address: Option<Address>) -> (Self, mpsc::UnboundedReceiver<News>) {
        let (inbox, mut messages) = mpsc::unbounded_channel();
        let (news, for_watchers) = mpsc::unbounded_channel();
        let (snapshot, snapshots) = watch::channel(Snapshot::default());
        let state = State { queue: Queue::new(address), ..State::default() };
        let mut task = Task { handle, state, own_live: Vec::new(), snapshot, news };
        tokio::spawn(async move {
            loop {
                tokio::select! {
                    message = messages.recv() => match message {
                        Some(message) => task.take(message),
                        None => return,
                    },
                    () = async { tokio::time::sleep(TRY_AGAIN).await }, if task.state.queue.is_held_up() => task.settle(),
                }
            }
        });
        (Self { inbox, snapshots }, for_watchers)
    }

    pub fn snapshot(&self) -> watch::Ref<'_, Snapshot> {
        self.snapshots.borrow()
    }

    /// Ends with the first snapshot that passes `test`.
    pub fn until<F: FnMut(&Snapshot) -> bool>(&self, test: F) -> impl Future<Output = ()> + use<F> {
        let mut snapshots = self.snapshots.clone();
        async move { drop(snapshots.wait_for(test).await) }
    }

    pub fn is_running(&self) -> bool {
        self.snapshot().run.is_some()
    }

    pub fn event(&self, run: Option<RunId>, event: Event) {
        self.send(Message::Event(run, event));
    }

    pub fn warn_once(&self, topic: &str, message: &str) {
        self.send(Message::WarnOnce { topic: topic.into(), message: message.into() });
    }

    /// Has the watchers told of the state, for a change that the task does not see.
    pub fn announce(&self, cause: Cause) {
        self.send(Message::Announce(cause));
    }

    /// Ends when the watchers have been told of all that came before the call.
    pub fn all_told(&self) -> impl Future<Output = ()> + use<> {
        let (mark, passed) = oneshot::channel();
        self.send(Message::Mark(mark));
        async { passed.await.unwrap_or_default() }
    }

    pub(super) fn show_live(&self, run: Option<RunId>) {
        self.send(Message::ShowLive(run));
    }

    pub(super) fn tell(&self, change: impl FnOnce(&mut State) + Send + 'static) {
        drop(self.ask(change));
    }

    /// The message is sent by the call, not by waiting for its answer. `None` only if the task has failed.
    pub(super) fn ask<T: Send + 'static, F: FnOnce(&mut State) -> T + Send + 'static>(
        &self,
        change: F,
    ) -> impl Future<Output = Option<T>> + use<T, F> {
        let (sender, answer) = oneshot::channel();
        self.send(Message::Change(Box::new(|state| {
            let result = change(state);
            Box::new(|| drop(sender.send(result)))
        })));
        async { answer.await.ok() }
    }

    fn send(&self, message: Message) {
        let _ = self.inbox.send(message);
    }
}

struct Task {
    handle: String,
    state: State,
    /// As the followers were last told.
    own_live: Vec<LiveItem>,
    snapshot: watch::Sender<Snapshot>,
    news: mpsc::UnboundedSender<News>,
}

impl Task {
    fn take(&mut self, message: Message) {
        match message {
            Message::Change(change) => {
                let reply = change(&mut self.state);
                self.settle();
                reply();
            }
            Message::Event(run, event) => self.pass_on_event(run, event),
            Message::WarnOnce { topic, message } => {
                if self.state.warned_of.insert(topic) {
                    self.pass_on_event(None, Event::warning(message));
                }
            }
            Message::ShowLive(run) => self.show_live(run),
            Message::Announce(cause) => {
                if cause != Cause::Asked {
                    self.state.followers.tell(|| Told::Changed(cause));
                }
                self.pass_on_state(cause);
            }
            Message::Mark(mark) => self.pass_on(News::Mark(mark)),
            Message::Follower(follower) => self.add_follower(follower),
            Message::Heard(door, told) => self.hear(&door, told),
        }
    }

    fn show_live(&mut self, run: Option<RunId>) {
        let own = self.state.live.items(self.snapshot.borrow().waiting.iter().any(|message| message.steer));
        if own != self.own_live {
            self.state.followers.tell(|| Told::Event(run, Event::Live { items: own.clone() }));
            self.own_live = own;
        }
        let items = Vec::from_iter(self.state.others.live().chain(self.own_live.clone()));
        if items != self.state.so_far.live {
            self.show_event(run, Event::Live { items });
        }
    }

    /// For one of this process's.
    fn pass_on_event(&mut self, run: Option<RunId>, event: Event) {
        let State { queue, followers, .. } = &mut self.state;
        let is_about_work = run.is_some() || (matches!(event, Event::Notice { .. }) && !queue.is_held_up());
        if is_about_work && !matches!(event, Event::Draft { .. }) {
            followers.tell(|| Told::Event(run, event.clone()));
        }
        let is_new_activity = event.activity().is_some_and(|activity| queue.set_activity(run, &activity));
        self.show_event(run, event);
        if is_new_activity {
            self.settle();
        }
    }

    fn show_event(&mut self, run: Option<RunId>, event: Event) {
        self.state.so_far.follow(&event);
        let is_asking = self.snapshot.borrow().asking_since.is_some();
        let activity = event.activity().map(|activity| if is_asking { WAITING.into() } else { activity });
        self.pass_on(News::Event(EventParams { session: self.handle.clone(), run, event, activity }));
    }

    /// After a change: passes the turn on if it can be, and tells all who must know.
    fn settle(&mut self) {
        let State { queue, attempts, others, .. } = &mut self.state;
        queue.is_left_running &= queue.run().is_some() || !attempts.is_empty();
        queue.pass_turn(others);
        let mut now = self.state.snapshot();
        let before = self.snapshot.borrow();
        now.own.revision = before.own.revision;
        if now == *before {
            return;
        }
        self.state.doorkeeper.keep_open(now.own.has_work());
        if now.own != before.own {
            now.own.revision += 1;
            self.state.followers.tell(|| Told::Report(Box::new(now.own.clone())));
        }
        if !now.own.has_work() {
            self.state.followers.dismiss();
        }
        let is_news = !now.looks_like(&before);
        drop(before);
        self.snapshot.send_replace(now);
        if is_news {
            self.pass_on_state(Cause::Changed);
        }
    }

    fn pass_on_state(&self, cause: Cause) {
        let snapshot = Box::new(self.snapshot.borrow().clone());
        self.pass_on(News::State(cause, snapshot, self.state.so_far.clone()));
    }

    fn pass_on(&self, news: News) {
        let _ = self.news.send(news);
    }
}
