//! The messages that wait behind a run. Each leaves in one of three ways, and only one: it gets the turn, the run
//! takes it as steering, or the user takes it back.

use std::{sync::Arc, time::SystemTime};

use macro_rules_attribute::apply;
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::{Owner, RunId, Ticket, Work, queue::Queue};
use crate::{
    agent::{Runner, run::RunEnd},
    data::Draft,
    error::{Error, ErrorKind, Result},
    session::message::Block,
};

#[apply(wire)]
#[derive(PartialEq)]
pub struct WaitingMessage {
    pub id: RunId,
    /// As it was typed.
    pub text: String,
    /// It goes to the model at the run's next step, rather than after the run.
    pub steer: bool,
}

pub(super) struct Waiting {
    text: String,
    steers: bool,
    draft_id: Option<String>,
    /// For steering, once its content is ready.
    offer: Option<Offer>,
}

/// A steering message's content, and where to say that a run has recorded it.
pub type Offer = (Vec<Block>, oneshot::Sender<LaterEnd>);

/// Has a value once the run has ended.
pub type LaterEnd = watch::Receiver<Option<RunEnd>>;

impl Waiting {
    fn shown(&self, id: RunId) -> WaitingMessage {
        WaitingMessage { id, text: self.text.clone(), steer: self.steers }
    }
}

impl Queue {
    /// Oldest first.
    pub fn waiting(&self) -> Vec<(SystemTime, WaitingMessage)> {
        let next = self.run().filter(|_| !self.waits_for_another_process());
        let behind = self.slots.iter().filter(|slot| Some(slot.id) != next);
        behind.filter_map(|slot| Some((slot.since, slot.waiting.as_ref()?.shown(slot.id)))).collect()
    }

    fn take_steering(&mut self) -> Option<Offer> {
        let mut live = self.slots.iter_mut().filter(|slot| !slot.cancel.is_cancelled());
        let next = live.find(|slot| slot.waiting.as_ref().is_some_and(|it| it.steers))?;
        next.waiting.take_if(|it| it.offer.is_some())?.offer
    }
}

impl Owner {
    /// It is listed for as long as it waits behind a run.
    pub fn line_up_prompt(
        &self,
        text: &str,
        draft_id: Option<String>,
        steers: bool,
        request: &CancellationToken,
    ) -> Ticket {
        let waiting = Waiting { text: text.to_owned(), steers, draft_id, offer: None };
        self.line_up_as(Work::Prompt, "prompt", request, Some(waiting))
    }

    pub(in crate::agent) async fn take_steering(&self) -> Option<Offer> {
        self.ask(|state| state.queue.take_steering()).await?
    }
}

impl Runner {
    /// Cancels a message of this process, by default the last. Gives it, and the draft that has its text now.
    pub(in crate::agent) fn take_back_own(
        &self,
        id: Option<RunId>,
    ) -> impl Future<Output = Result<(WaitingMessage, Option<Draft>)>> + use<> {
        let drafts = self.drafts.clone();
        let taken = self.owner.ask(move |state| {
            let mut named = state.queue.slots.iter_mut().rev().filter(|slot| id.is_none_or(|id| id == slot.id));
            let (waiting, slot) = named.find_map(|slot| Some((slot.waiting.take()?, slot)))?;
            let draft = waiting.draft_id.as_deref().and_then(|draft| drafts.take_back(draft));
            slot.cancel.cancel();
            Some((waiting.shown(slot.id), draft))
        });
        let why = if id.is_some() { "That message has gone to the model already." } else { "No message is waiting." };
        async move { taken.await.ok_or_else(Error::bug)?.ok_or_else(|| ErrorKind::NotFound.because(why)) }
    }
}

impl Ticket {
    /// Offers the message to the run, if it is to steer, until its own turn comes or it is cancelled. If the run has
    /// recorded it, gives that run's end.
    pub async fn steer(&self, content: &[Block]) -> Option<LaterEnd> {
        let (id, content, (sender, mut recorded)) = (self.id, content.to_vec(), oneshot::channel());
        self.owner.tell(move |state| {
            if let Some(waiting) = state.queue.slot(id).and_then(|slot| slot.waiting.as_mut()).filter(|it| it.steers) {
                waiting.offer = Some((content, sender));
            }
        });
        if let Some(end) = self.cancel.run_until_cancelled(&mut recorded).await {
            return end.ok();
        }
        self.owner.tell(move |state| state.queue.slot(id).into_iter().for_each(|slot| slot.waiting = None));
        // The run may have taken it just before.
        recorded.await.ok()
    }
}

/// Where a run gets its steering messages.
#[derive(Clone)]
pub struct Steering {
    pub runner: Arc<Runner>,
    pub end: LaterEnd,
}

/// A message that the run has taken. If it is dropped unrecorded, it waits for its own turn.
pub struct Steer {
    pub content: Vec<Block>,
    sender: oneshot::Sender<LaterEnd>,
    end: LaterEnd,
}

impl Steering {
    pub async fn take(&self) -> Option<Steer> {
        let (content, sender) = match self.runner.owner.take_steering().await {
            Some(own) => own,
            None => self.runner.take_steering_of_others().await?,
        };
        Some(Steer { content, sender, end: self.end.clone() })
    }
}

impl Steer {
    pub fn recorded(self) {
        let _ = self.sender.send(self.end);
    }
}
