//! A steering message from another process. It stays in that one's queue until the run has recorded it, so that it
//! still runs, or comes back as a draft, if the run's process is killed.

use std::io;

use serde_json::{Value, json};
use tokio::sync::{oneshot, watch};

use super::{
    calls::reach,
    line::{Line, Purpose},
};
use crate::{
    agent::{LaterEnd, Outcome, RunEnd, Runner, owner::Offer},
    data::Door,
    session::message::{StopReason, blocks},
};

impl Runner {
    pub(in crate::agent) async fn take_steering_of_others(&self) -> Option<Offer> {
        for door in self.peers.doors() {
            if let Some(offer) = self.take_steering_at(&door).await {
                return Some(offer);
            }
        }
        None
    }

    async fn take_steering_at(&self, door: &Door) -> Option<Offer> {
        let Line { mut input, mut output } = reach(door).await?.ok()?;
        output.send(&Purpose::TakeSteering).await.ok()?;
        let content: Value = input.next().await?;
        let (sender, recorded) = oneshot::channel::<LaterEnd>();
        self.peers.tasks.spawn(async move {
            let mut end = recorded.await.ok()?;
            output.send(&true).await.ok()?;
            let end = end.wait_for(Option::is_some).await.ok()?.clone();
            output.send(&end).await.ok()
        });
        Some((blocks(&content), sender))
    }

    pub(super) async fn give_steering(&self, Line { mut input, mut output }: Line) -> io::Result<()> {
        let Some((content, recorded)) = self.owner.take_steering().await else { return Ok(()) };
        output.send(&json!(content)).await?;
        if input.next::<bool>().await.is_some() {
            let (end, later) = watch::channel(None);
            let _ = recorded.send(later);
            let ended = self.peers.closed.run_until_cancelled(input.next()).await.flatten();
            let error = Some("The run went on elsewhere, and its end was not seen here.".into());
            let unseen = RunEnd { outcome: Outcome { stop_reason: StopReason::Error, error }, start: None, leaf: None };
            end.send_replace(ended.or(Some(unseen)));
        }
        Ok(())
    }
}
