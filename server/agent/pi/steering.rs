//! Hands steering messages to Pi between two steps. They stay ours until then, so that they can be taken back.

use std::collections::VecDeque;

use serde::Deserialize;
use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;

use super::rpc::{Command, Prompted, Sent};
use crate::agent::owner::{Steer, Steering};

#[derive(Default)]
pub struct PiSteering {
    /// `None` for work that is no prompt.
    pub source: Option<Steering>,
    /// With the id of the dialog in which our extension holds the step up meanwhile.
    sent: Option<(String, Steer)>,
    queued: VecDeque<Steer>,
    /// Pi has reported its end, and writes it next.
    ended: Option<Steer>,
}

impl PiSteering {
    /// Our extension asks whether a message waits.
    pub async fn offer(&mut self, dialog: String, pi: &UnboundedSender<Sent>) {
        let Some(source) = &self.source else { return answer(pi, dialog, false) };
        let Some(steer) = source.take().await else { return answer(pi, dialog, false) };
        let (message, images) = Command::message_parts(steer.content.clone());
        let _ = pi.send(Sent { id: dialog.clone(), command: Command::Steer { message, images } });
        self.sent = Some((dialog, steer));
    }

    /// A message that Pi refuses runs as a prompt later, which then reports the cause.
    pub fn take_response(&mut self, id: &str, data: Option<&Value>, pi: &UnboundedSender<Sent>) {
        let Some((dialog, steer)) = self.sent.take_if(|(dialog, _)| dialog == id) else { return };
        match data.map(|data| Prompted::deserialize(data).unwrap_or_default()) {
            Some(prompted) if prompted.disposition == "handled" => steer.recorded(),
            Some(_) => self.queued.push_back(steer),
            None => {}
        }
        answer(pi, dialog, data.is_some());
    }

    pub fn user_message_ended(&mut self) {
        self.ended = self.queued.pop_front();
    }

    /// After a run, whether Pi may hold a message that it would send with the next prompt.
    pub fn is_left_with_pi(&self) -> bool {
        self.sent.is_some() || !self.queued.is_empty()
    }

    pub fn pi_went_on(&mut self) {
        if let Some(steer) = self.ended.take() {
            steer.recorded();
        }
    }
}

fn answer(pi: &UnboundedSender<Sent>, dialog: String, confirmed: bool) {
    let command = Command::ExtensionUiResponse { confirmed: Some(confirmed), value: None, cancelled: false };
    let _ = pi.send(Sent { id: dialog, command });
}
