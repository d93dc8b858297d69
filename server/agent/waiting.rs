//! The messages that wait behind a run. Each leaves in one of three ways, and only one: it gets the turn, the run
//! takes it as steering, or the user takes it back.

use std::sync::Arc;

use macro_rules_attribute::apply;
use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::{RunId, Runner, Ticket, run::RunEnd};
use crate::{
    error::{ErrorKind, Result},
    session::message::Block,
};

#[apply(wire)]
pub struct WaitingMessage {
    pub id: RunId,
    /// As it was typed.
    pub text: String,
    /// It goes to the model at the run's next step, rather than after the run.
    pub steer: bool,
}

/// Oldest first.
#[derive(Default)]
pub struct WaitingMessages(Mutex<Vec<Entry>>);

struct Entry {
    message: WaitingMessage,
    draft_id: Option<String>,
    cancel: CancellationToken,
    /// Once its content is ready.
    offer: Option<(Vec<Block>, oneshot::Sender<LaterEnd>)>,
}

/// Has a value once the run has ended.
pub type LaterEnd = watch::Receiver<Option<RunEnd>>;

impl WaitingMessages {
    pub fn list(&self) -> Vec<WaitingMessage> {
        self.0.lock().iter().map(|entry| entry.message.clone()).collect()
    }
}

impl Runner {
    /// Lists a message, unless its turn has come already.
    pub fn list_waiting(
        self: &Arc<Self>,
        ticket: &Ticket,
        text: &str,
        draft: Option<&str>,
        steer: bool,
    ) -> WaitingPlace {
        if self.queue.status().run != Some(ticket.id) {
            let message = WaitingMessage { id: ticket.id, text: text.to_owned(), steer };
            let (draft_id, cancel) = (draft.map(str::to_owned), ticket.cancel.clone());
            self.waiting.0.lock().push(Entry { message, draft_id, cancel, offer: None });
            self.host.changed(&self.handle);
        }
        WaitingPlace { runner: self.clone(), id: ticket.id }
    }

    /// Cancels a message, by default the last, and puts its draft in the prompt box.
    pub fn take_back(&self, id: Option<RunId>) -> Result<WaitingMessage> {
        let mut entries = self.waiting.0.lock();
        let at = entries.iter().rposition(|entry| id.is_none_or(|id| id == entry.message.id));
        let why = if id.is_some() { "That message has gone to the model already." } else { "No message is waiting." };
        let entry = entries.remove(at.ok_or_else(|| ErrorKind::NotFound.because(why))?);
        entry.draft_id.iter().for_each(|draft| self.drafts.bring_back(draft));
        entry.cancel.cancel();
        Ok(entry.message)
    }
}

/// Takes a message off the list when it is dropped.
pub struct WaitingPlace {
    runner: Arc<Runner>,
    id: RunId,
}

impl WaitingPlace {
    /// Offers the message to the run as steering, until its own turn comes or it is cancelled. If the run has
    /// recorded it, gives that run's end.
    pub async fn steer(self, ticket: &Ticket, content: Vec<Block>) -> Option<LaterEnd> {
        let (sender, mut recorded) = oneshot::channel();
        self.runner.waiting.0.lock().iter_mut().find(|entry| entry.message.id == self.id)?.offer =
            Some((content, sender));
        tokio::select! {
            end = &mut recorded => return end.ok(),
            _ = ticket.turn() => drop(self),
        }
        // The run may have taken it just before.
        recorded.await.ok()
    }
}

impl Drop for WaitingPlace {
    fn drop(&mut self) {
        self.runner.waiting.0.lock().retain(|entry| entry.message.id != self.id);
        self.runner.host.changed(&self.runner.handle);
    }
}

/// Where a run gets its steering messages.
#[derive(Clone)]
pub struct Steering {
    pub(super) runner: Arc<Runner>,
    pub(super) end: LaterEnd,
}

/// A message that the run has taken. If it is dropped unrecorded, it waits for its own turn.
pub struct Steer {
    pub content: Vec<Block>,
    sender: oneshot::Sender<LaterEnd>,
    end: LaterEnd,
}

impl Steering {
    pub fn take(&self) -> Option<Steer> {
        let mut entries = self.runner.waiting.0.lock();
        let at = entries.iter().position(|entry| entry.message.steer && !entry.cancel.is_cancelled())?;
        let (content, sender) = entries[at].offer.take()?;
        entries.remove(at);
        Some(Steer { content, sender, end: self.end.clone() })
    }
}

impl Steer {
    pub fn recorded(self) {
        let _ = self.sender.send(self.end);
    }
}
