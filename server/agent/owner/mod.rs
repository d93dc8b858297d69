//! The one task that owns what changes while a session works: its queue, its questions, what the user has allowed, and
//! the text that is streaming. Others send it messages, which it takes in order, and read snapshots. It never waits.

mod queue;
mod so_far;
mod ticket;
mod waiting;

use std::{collections::HashSet, time::Instant};

use queue::Queue;
pub use queue::{RunId, Work};
pub use so_far::SoFar;
pub use ticket::Ticket;
use tokio::sync::{mpsc, oneshot, watch};
pub use waiting::{LaterEnd, Steer, Steering, WaitingMessage};

use super::{Event, EventParams, Question, approval::Risk, live::LiveItems, question::OpenQuestions};
use crate::session::EntryId;

const WAITING: &str = "Waiting for you";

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
    pub allowed: HashSet<Risk>,
    pub live: LiveItems,
    warned_of: HashSet<String>,
    so_far: SoFar,
}

#[derive(Clone, Default, PartialEq)]
pub struct Snapshot {
    /// All work that was admitted. The first has the turn.
    line: Vec<RunId>,
    /// Where the work before the first ended.
    follows: Option<EntryId>,
    pub run: Option<RunId>,
    /// What the session is doing, in a line.
    pub activity: Option<String>,
    pub questions: Vec<Question>,
    /// When the oldest question was asked.
    pub asking_since: Option<Instant>,
    pub waiting: Vec<WaitingMessage>,
    pub has_allowances: bool,
}

/// What the task passes on to those who watch, in the order in which it happened.
pub enum News {
    Event(EventParams),
    State(Cause, Box<Snapshot>, SoFar),
    /// To be answered once all before it has been passed on.
    Mark(oneshot::Sender<()>),
}

/// Why the session's state is news.
#[derive(Clone, Copy, PartialEq)]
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
}

impl Owner {
    pub fn start(handle: String) -> (Self, mpsc::UnboundedReceiver<News>) {
        let (inbox, mut messages) = mpsc::unbounded_channel();
        let (news, for_watchers) = mpsc::unbounded_channel();
        let (snapshot, snapshots) = watch::channel(Snapshot::default());
        let mut task = Task { handle, state: State::default(), snapshot, news };
        tokio::spawn(async move {
            while let Some(message) = messages.recv().await {
                task.take(message);
            }
        });
        (Self { inbox, snapshots }, for_watchers)
    }

    pub fn snapshot(&self) -> watch::Ref<'_, Snapshot> {
        self.snapshots.borrow()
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
    snapshot: watch::Sender<Snapshot>,
    news: mpsc::UnboundedSender<News>,
}

impl Task {
    fn take(&mut self, message: Message) {
        match message {
            Message::Change(change) => {
                let reply = change(&mut self.state);
                self.take_snapshot();
                reply();
            }
            Message::Event(run, event) => self.pass_on_event(run, event),
            Message::WarnOnce { topic, message } => {
                if self.state.warned_of.insert(topic) {
                    self.pass_on_event(None, Event::warning(message));
                }
            }
            Message::ShowLive(run) => {
                let items = self.state.live.items();
                if items != self.state.so_far.live {
                    self.pass_on_event(run, Event::Live { items });
                }
            }
            Message::Announce(cause) => self.pass_on_state(cause),
            Message::Mark(mark) => self.pass_on(News::Mark(mark)),
        }
    }

    fn pass_on_event(&mut self, run: Option<RunId>, event: Event) {
        self.state.so_far.follow(&event);
        let activity = event.activity();
        let is_new_activity = activity.as_ref().is_some_and(|activity| self.state.queue.set_activity(run, activity));
        let is_asking = self.state.questions.asking_since().is_some();
        let activity = activity.map(|activity| if is_asking { WAITING.into() } else { activity });
        self.pass_on(News::Event(EventParams { session: self.handle.clone(), run, event, activity }));
        if is_new_activity {
            self.take_snapshot();
        }
    }

    fn take_snapshot(&mut self) {
        let State { queue, questions, allowed, .. } = &self.state;
        let asking_since = questions.asking_since();
        let now = Snapshot {
            line: queue.line(),
            follows: queue.follows(),
            run: queue.run(),
            activity: asking_since.map(|_| WAITING.into()).or_else(|| queue.activity()),
            questions: questions.list(),
            asking_since,
            waiting: queue.waiting(),
            has_allowances: !allowed.is_empty(),
        };
        if now == *self.snapshot.borrow() {
            return;
        }
        let before = self.snapshot.send_replace(now);
        if !before.looks_like(&self.snapshot.borrow()) {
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

impl Snapshot {
    pub fn is_idle(&self) -> bool {
        self.line.is_empty() && self.questions.is_empty()
    }

    /// To those who watch.
    fn looks_like(&self, other: &Self) -> bool {
        self.run == other.run
            && self.activity == other.activity
            && self.questions == other.questions
            && self.waiting == other.waiting
    }
}
