//! The order of work on one session. Work is admitted as it arrives, and has the turn alone. The queue knows nothing of
//! what the work is.

use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::waiting::Waiting;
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

#[derive(Default)]
pub(super) struct Queue {
    /// The first has the turn.
    pub slots: Vec<Slot>,
    pub is_closed: bool,
}

pub(super) struct Slot {
    pub id: RunId,
    work: Work,
    pub cancel: CancellationToken,
    /// Where the work before it ended, if any has since it was admitted.
    follows: Option<EntryId>,
    activity: Option<String>,
    pub deferred: Vec<Deferred>,
    /// For a prompt, until it gets the turn, the run takes it, or the user takes it back.
    pub waiting: Option<Waiting>,
}

impl Slot {
    pub fn new(id: RunId, work: Work, cancel: CancellationToken, waiting: Option<Waiting>) -> Self {
        Self { id, work, cancel, follows: None, activity: None, deferred: Vec::new(), waiting }
    }

    fn is_run(&self) -> bool {
        self.work != Work::Brief
    }
}

impl Queue {
    /// A prompt waits behind a run. Other work fails with `busy` then, and `action` says what it was. Returns whether
    /// there is a run before it.
    pub fn admit(&mut self, mut slot: Slot, action: &str) -> Result<bool> {
        if self.is_closed {
            return Err(ErrorKind::NotFound.because("The session was closed. Resume it first."));
        }
        let is_behind_run = self.run().is_some();
        if is_behind_run && slot.work != Work::Prompt {
            return Err(Work::refusal(action));
        }
        slot.waiting.take_if(|_| !is_behind_run);
        self.slots.push(slot);
        Ok(is_behind_run)
    }

    /// Those behind it go on from `leaf`. It no longer counts as running, though it keeps the turn.
    pub fn finish(&mut self, id: RunId, leaf: &EntryId) {
        for slot in &mut self.slots {
            match slot.id == id {
                true => (slot.work, slot.activity) = (Work::Brief, None),
                false => slot.follows = Some(leaf.clone()),
            }
        }
        self.end_wait_of_next_run();
    }

    pub fn leave(&mut self, id: RunId) {
        self.slots.retain(|slot| slot.id != id);
        self.end_wait_of_next_run();
    }

    fn end_wait_of_next_run(&mut self) {
        if let Some(run) = self.running() {
            run.waiting = None;
        }
    }

    /// Returns what it has cancelled.
    pub fn cancel_all(&self) -> Vec<RunId> {
        self.slots.iter().for_each(|slot| slot.cancel.cancel());
        self.line()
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

    pub fn follows(&self) -> Option<EntryId> {
        self.slots.first()?.follows.clone()
    }

    pub fn run(&self) -> Option<RunId> {
        self.slots.iter().find(|slot| slot.is_run()).map(|slot| slot.id)
    }

    pub fn activity(&self) -> Option<String> {
        match self.slots.iter().find(|slot| slot.is_run()) {
            Some(run) => Some(run.activity.clone().unwrap_or_else(|| "Working".into())),
            None => self.slots.first()?.activity.clone(),
        }
    }
}
