//! The order of work on one session. Work is admitted as it arrives, and has the turn alone; a run also needs the
//! session's claim, for which other processes compete. The queue knows nothing of what the work is.

use std::time::SystemTime;

use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::{Others, waiting::Waiting};
use crate::{
    data::{Address, Claim},
    error::{Error, ErrorKind, Result},
    session::{EntryId, new_entry::NewEntry},
};

/// No two runs share one.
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

impl Work {
    pub fn refusal(action: &str) -> Error {
        ErrorKind::Busy.because(format!("Cannot {action} while the session is running. Stop it, or wait."))
    }
}

/// A change that waits for the next step of a run, and who waits to hear that it was written.
pub struct Deferred {
    pub entries: Vec<NewEntry>,
    pub written: oneshot::Sender<Result<()>>,
}

/// What has happened to the leaf while work waited for its turn.
#[derive(Debug, Clone, PartialEq)]
pub enum Follows {
    Nothing,
    /// Work has ended here, in the form in which a client names a leaf.
    Leaf(EntryId),
    /// Another process has run the session.
    Position,
}

impl Follows {
    /// The leaf to go on from, if the user saw `seen`. `None` is the position.
    pub fn leaf_after(self, seen: Option<EntryId>) -> Option<EntryId> {
        match self {
            Self::Nothing => seen,
            Self::Leaf(leaf) => Some(leaf),
            Self::Position => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Queue {
    /// The first has the turn, or is a run that lacks only the claim.
    pub slots: Vec<Slot>,
    pub is_closed: bool,
    /// Until its last run and its last attempt have ended.
    pub is_left_running: bool,
    address: Option<Address>,
    /// The run that may go ahead. It has no claim where none is needed.
    claimant: Option<(RunId, Option<Claim>)>,
}

pub(super) struct Slot {
    pub id: RunId,
    work: Work,
    pub cancel: CancellationToken,
    pub since: SystemTime,
    follows: Follows,
    activity: Option<String>,
    pub deferred: Vec<Deferred>,
    /// For a prompt, until it gets the turn, the run takes it, or the user takes it back.
    pub waiting: Option<Waiting>,
}

impl Slot {
    pub fn new(id: RunId, work: Work, cancel: CancellationToken, waiting: Option<Waiting>) -> Self {
        let (since, follows) = (SystemTime::now(), Follows::Nothing);
        Self { id, work, cancel, since, follows, activity: None, deferred: Vec::new(), waiting }
    }

    fn is_run(&self) -> bool {
        self.work != Work::Brief
    }
}

impl Queue {
    pub fn new(address: Option<Address>) -> Self {
        Self { address, ..Self::default() }
    }

    /// A prompt waits behind a run. Other work fails with `busy` then, and `action` says what it was. Returns whether
    /// there is a run before it.
    pub fn admit(&mut self, slot: Slot, action: &str, others: &Others) -> Result<bool> {
        if self.is_closed {
            return Err(ErrorKind::NotFound.because("The session was closed. Resume it first."));
        }
        // A report may lag behind the end of its run.
        let runs_elsewhere = || others.running().is_some() && self.address.as_ref().is_some_and(Address::is_claimed);
        let (id, work, mut is_behind_run) = (slot.id, slot.work, self.run().is_some() || runs_elsewhere());
        self.slots.push(slot);
        self.pass_turn(others);
        is_behind_run |= self.waits_for_another_process();
        if is_behind_run && work != Work::Prompt {
            self.leave(id);
            return Err(Work::refusal(action));
        }
        Ok(is_behind_run)
    }

    /// Lets the first run go ahead, if no other process comes before it.
    pub fn pass_turn(&mut self, others: &Others) {
        let first = self.slots.first().filter(|slot| slot.is_run()).map(|slot| (slot.id, slot.since));
        self.claimant.take_if(|(claimant, _)| first.is_none_or(|(id, _)| id != *claimant));
        let Some((id, since)) = first.filter(|_| self.claimant.is_none()) else { return };
        let has_to_yield =
            others.has_older_than(since) || (self.waits_for_another_process() && others.running().is_some());
        // A closed queue has only what has happened left to record.
        let claim = match self.address.as_ref().filter(|_| !self.is_closed) {
            None => None,
            Some(address) => match (!has_to_yield).then(|| address.claim()).flatten() {
                None => return self.slots.iter_mut().for_each(|slot| slot.follows = Follows::Position),
                // Its last events are still on their way.
                Some(_) if others.running().is_some() => return,
                claim => claim,
            },
        };
        self.claimant = Some((id, claim));
        self.slots[0].waiting = None;
    }

    /// Those behind it go on from `leaf`. It no longer counts as running, though it keeps the turn.
    pub fn finish(&mut self, id: RunId, leaf: &EntryId) {
        for slot in &mut self.slots {
            match slot.id == id {
                true => (slot.work, slot.activity) = (Work::Brief, None),
                false => slot.follows = Follows::Leaf(leaf.clone()),
            }
        }
    }

    pub fn leave(&mut self, id: RunId) {
        self.slots.retain(|slot| slot.id != id);
    }

    /// Cancels what was asked for until `time`, or all. Returns what that is.
    pub fn cancel_until(&self, time: Option<SystemTime>) -> Vec<RunId> {
        let due = self.slots.iter().filter(|slot| time.is_none_or(|time| slot.since <= time));
        due.inspect(|slot| slot.cancel.cancel()).map(|slot| slot.id).collect()
    }

    /// Of a run, or else of the brief work that has the turn. Returns whether it is a change.
    pub fn set_activity(&mut self, run: Option<RunId>, activity: &str) -> bool {
        let slot = match run {
            Some(id) => self.slot(id),
            None => self.slots.first_mut().filter(|slot| !slot.is_run()),
        };
        let changed = slot.filter(|slot| slot.activity.as_deref() != Some(activity));
        changed.map(|slot| slot.activity = Some(activity.to_owned())).is_some()
    }

    pub fn slot(&mut self, id: RunId) -> Option<&mut Slot> {
        self.slots.iter_mut().find(|slot| slot.id == id)
    }

    pub fn running(&mut self) -> Option<&mut Slot> {
        self.slots.iter_mut().find(|slot| slot.is_run())
    }

    pub fn line(&self) -> Vec<RunId> {
        self.slots.iter().map(|slot| slot.id).collect()
    }

    pub fn turn(&self) -> Option<(RunId, Follows)> {
        self.slots.first().filter(|_| !self.is_held_up()).map(|slot| (slot.id, slot.follows.clone()))
    }

    pub fn is_held_up(&self) -> bool {
        self.claimant.is_none() && self.slots.first().is_some_and(Slot::is_run)
    }

    pub fn waits_for_another_process(&self) -> bool {
        self.is_held_up() && self.slots[0].follows == Follows::Position
    }

    pub fn claimant(&self) -> Option<RunId> {
        self.claimant.as_ref().map(|(id, _)| *id)
    }

    pub fn next_since(&self) -> Option<SystemTime> {
        self.slots.iter().find(|slot| slot.is_run() && Some(slot.id) != self.claimant()).map(|slot| slot.since)
    }

    pub fn run(&self) -> Option<RunId> {
        self.slots.iter().find(|slot| slot.is_run()).map(|slot| slot.id)
    }

    pub fn activity(&self) -> Option<String> {
        match self.slots.iter().find(|slot| slot.is_run()) {
            Some(_) if self.waits_for_another_process() => Some("Waiting for another pitree".into()),
            Some(run) => Some(run.activity.clone().unwrap_or_else(|| "Working".into())),
            None => self.slots.first()?.activity.clone(),
        }
    }
}
