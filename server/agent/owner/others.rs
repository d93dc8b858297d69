//! What the pitrees that have work on one session know of each other. Each owns its own work, reports on it, and
//! shows its watchers the sum.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant, SystemTime},
};

use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::{Cause, Message, Owner, RunId, Task, WaitingMessage};
use crate::{
    agent::{Event, Job, Question, RunningAttempt, live::LiveItem},
    data::Door,
};

/// For so long another's older prompt is left the turn. Its process may be suspended.
const RIGHT_OF_WAY: Duration = Duration::from_secs(2);

/// One process's own work on a session.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// Grows with each change.
    pub revision: u64,
    /// The one that has the session's claim.
    pub run: Option<RunId>,
    /// When the oldest run that has yet to begin was asked for.
    pub next_since: Option<SystemTime>,
    pub activity: Option<String>,
    pub questions: Vec<Question>,
    pub asking_since: Option<SystemTime>,
    pub waiting: Vec<(SystemTime, WaitingMessage)>,
    pub jobs: Vec<Job>,
    pub attempts: Vec<RunningAttempt>,
    pub editor_has_gone: bool,
    /// The user has asked that its runs go on with no editor.
    pub is_left_running: bool,
}

impl Report {
    pub fn has_runs(&self) -> bool {
        self.run.is_some() || self.next_since.is_some() || !self.attempts.is_empty()
    }

    pub fn has_work(&self) -> bool {
        self.has_runs() || !self.jobs.is_empty()
    }
}

/// What a process tells those that follow it, in the order in which it happened.
#[derive(Clone, Serialize, Deserialize)]
pub enum Told {
    Report(Box<Report>),
    Event(Option<RunId>, Event),
    Changed(Cause),
    /// A tool has written these.
    Files(Vec<String>),
    /// The user has stopped all that was asked for until then. It comes before the run's end, so none of that begins.
    Stopped(SystemTime),
}

#[derive(Default)]
pub(super) struct Others {
    by_door: BTreeMap<Door, Other>,
    last_heard: Option<Instant>,
}

#[derive(Default)]
struct Other {
    /// `None` until it has answered, or has had the time to.
    report: Option<Report>,
    live: Vec<LiveItem>,
}

impl Others {
    pub fn reports(&self) -> impl Iterator<Item = (&Door, &Report)> {
        self.by_door.iter().filter_map(|(door, other)| Some((door, other.report.as_ref()?)))
    }

    pub fn running(&self) -> Option<&Report> {
        self.reports().map(|(_, report)| report).find(|report| report.run.is_some())
    }

    pub fn has_older_than(&self, time: SystemTime) -> bool {
        self.last_heard.is_some_and(|heard| heard.elapsed() < RIGHT_OF_WAY)
            && self.reports().any(|(_, report)| report.next_since.is_some_and(|since| since < time))
    }

    pub fn is_joining(&self) -> bool {
        self.by_door.values().any(|other| other.report.is_none())
    }

    pub fn live(&self) -> impl Iterator<Item = LiveItem> {
        self.by_door.values().flat_map(|other| other.live.clone())
    }
}

/// The processes that follow this one's work.
#[derive(Default)]
pub(super) struct Followers {
    senders: Vec<UnboundedSender<Told>>,
    /// How many of them have an editor or a terminal.
    pub attending: usize,
}

impl Followers {
    pub fn tell(&mut self, told: impl Fn() -> Told) {
        self.senders.retain(|follower| follower.send(told()).is_ok());
    }

    pub fn dismiss(&mut self) {
        self.senders.clear();
    }
}

/// Somebody sees the work from another process, until this is dropped.
pub struct Attendance(Owner);

impl Drop for Attendance {
    fn drop(&mut self) {
        self.0.tell(|state| state.followers.attending -= 1);
    }
}

impl Owner {
    /// This process's work so far, and all that follows until it has none.
    pub(in crate::agent) fn add_follower(&self) -> (UnboundedReceiver<Told>, Attendance) {
        let (sender, told) = unbounded_channel();
        self.tell(|state| state.followers.attending += 1);
        self.send(Message::Follower(sender));
        (told, Attendance(self.clone()))
    }

    pub(in crate::agent) fn tell_followers(&self, told: Told) {
        self.tell(move |state| state.followers.tell(|| told.clone()));
    }

    /// Those of `doors` that nobody follows yet. The caller must, and must say when each has gone.
    pub(in crate::agent) async fn begin_following(&self, mut doors: Vec<Door>) -> Vec<Door> {
        let add = self.ask(move |state| {
            doors.retain(|door| !state.others.by_door.contains_key(door));
            state.others.by_door.extend(doors.iter().map(|door| (door.clone(), Other::default())));
            doors
        });
        add.await.unwrap_or_default()
    }

    pub(in crate::agent) fn hear(&self, door: &Door, told: Told) {
        self.send(Message::Heard(door.clone(), told));
    }

    pub(in crate::agent) fn end_following(&self, door: Door) {
        self.tell(move |state| drop(state.others.by_door.remove(&door)));
        self.show_live(None);
    }
}

impl Task {
    pub(super) fn add_follower(&mut self, follower: UnboundedSender<Told>) {
        let own = self.snapshot.borrow().own.clone();
        let (run, has_work, so_far) = (own.run, own.has_work(), &self.state.so_far);
        let mut events = vec![Event::Live { items: self.own_live.clone() }];
        if run.is_some() {
            events.extend(
                Some(so_far.thinking.clone()).filter(|it| !it.is_empty()).map(|delta| Event::Thinking { delta }),
            );
            events.extend(Some(so_far.text.clone()).filter(|it| !it.is_empty()).map(|delta| Event::Text { delta }));
        }
        // The report is last, since with it the follower counts as having joined.
        for told in events.into_iter().map(|event| Told::Event(run, event)).chain([Told::Report(Box::new(own))]) {
            let _ = follower.send(told);
        }
        self.state.followers.senders.extend(has_work.then_some(follower));
    }

    pub(super) fn hear(&mut self, door: &Door, told: Told) {
        let others = &mut self.state.others;
        let Some(other) = others.by_door.get_mut(door) else { return };
        match told {
            Told::Report(report) => {
                (other.report, others.last_heard) = (Some(*report), Some(Instant::now()));
                self.settle();
            }
            Told::Event(run, Event::Live { items }) => {
                other.live = items;
                self.show_live(run);
            }
            Told::Event(run, event) => self.show_event(run, event),
            Told::Changed(cause) => self.pass_on_state(cause),
            Told::Stopped(time) => drop(self.state.queue.cancel_until(Some(time))),
            Told::Files(_) => {}
        }
    }
}
