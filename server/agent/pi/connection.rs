//! Talking to a running Pi: one command at a time, with its events relayed until it is answered.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    process::Process,
    relay::Relay,
    rpc::{Call, CallAnswer, Command, Prompted, Record, Sent},
};
use crate::error::{Error, ErrorKind, Result};

/// How long Pi has to wind down after the user stops it.
const GRACE: Duration = Duration::from_secs(5);

pub struct Connection {
    pub process: Process,
    commands_sent: u64,
}

impl Connection {
    pub fn new(process: Process) -> Self {
        Self { process, commands_sent: 0 }
    }

    pub async fn ask<T: DeserializeOwned + Default>(&mut self, relay: &mut Relay<'_>, command: Command) -> Result<T> {
        let data = self.exchange(relay, command, |_, _| true).await?;
        Ok(T::deserialize(data).unwrap_or_default())
    }

    /// Returns when the turn has settled, and so has any that an extension starts in its place or after it.
    pub async fn prompt(&mut self, relay: &mut Relay<'_>, command: Command) -> Result<()> {
        let is_over = |relay: &Relay, data: &Value| {
            relay.settled || serde::Deserialize::deserialize(data).is_ok_and(|it: Prompted| it.disposition == "handled")
        };
        relay.is_prompting = true;
        self.exchange(relay, command, is_over).await?;
        match self.call(relay, Call::Settle).await {
            // An extension may ask Pi to quit once the prompt is dealt with.
            Err(_) if self.process.has_quit() => Ok(()),
            settled => settled.map(drop),
        }
    }

    pub async fn call(&mut self, relay: &mut Relay<'_>, call: Call<'_>) -> Result<CallAnswer> {
        let command = Command::Prompt { message: format!("/pitree-internal {}", json!(call)), images: Vec::new() };
        self.exchange(relay, command, |_, _| true).await?;
        let unanswered = || ErrorKind::Engine.because("Pi did not answer pitree's extension. Try again.");
        match relay.call_answer.take().ok_or_else(unanswered)? {
            CallAnswer { cancelled: true, .. } => Err(Error::cancelled()),
            CallAnswer { error: Some(error), .. } => {
                Err(ErrorKind::Model.because(format!("Pi: {} Nothing was written.", relay.in_our_words(&error))))
            }
            answer => Ok(answer),
        }
    }

    /// Sends a command and relays events until it is answered and `is_over`. Cancelling the run aborts it.
    async fn exchange(
        &mut self,
        relay: &mut Relay<'_>,
        command: Command,
        is_over: fn(&Relay, &Value) -> bool,
    ) -> Result<Value> {
        let is_shell = matches!(command, Command::Bash { .. });
        let id = self.send(command);
        let cancel = relay.cancel_token();
        let mut answer = None;
        let mut abort_was_sent = false;
        let overdue = async {
            cancel.cancelled().await;
            tokio::time::sleep(GRACE).await;
        };
        tokio::pin!(overdue);
        loop {
            if let Some(data) = answer.take_if(|data| is_over(relay, data)) {
                return Ok(data);
            }
            let record = tokio::select! {
                record = self.process.next() => record,
                () = cancel.cancelled(), if !abort_was_sent => {
                    abort_was_sent = true;
                    // Pi would go on with a message that it holds.
                    self.send(Command::ClearQueue);
                    self.send(if is_shell { Command::AbortBash } else { Command::Abort });
                    continue;
                }
                () = &mut overdue => {
                    tracing::warn!("Pi did not stop when it was asked to, and is ended");
                    self.process.is_stuck = true;
                    return Err(Error::cancelled());
                }
            };
            match record {
                None => return Err(self.process.cause_of_death(&relay.config).await),
                Some(Record::Response { id: answered, success, data, .. }) if answered.as_ref() != Some(&id) => {
                    let data = success.then_some(&data);
                    relay.steering.take_response(&answered.unwrap_or_default(), data, &self.process.input);
                }
                Some(Record::Response { success: true, data, .. }) => answer = Some(data),
                Some(Record::Response { .. }) if cancel.is_cancelled() => return Err(Error::cancelled()),
                Some(Record::Response { error, .. }) => {
                    let cause = relay.in_our_words(&error.unwrap_or_default());
                    return Err(ErrorKind::Model.because(format!("Pi: {cause}")));
                }
                // An abort that came before the run began has stopped nothing.
                Some(Record::AgentStart) => abort_was_sent = false,
                Some(record) => relay.take(record, &self.process.input).await,
            }
        }
    }

    fn send(&mut self, command: Command) -> String {
        self.commands_sent += 1;
        let id = self.commands_sent.to_string();
        let _ = self.process.input.send(Sent { id: id.clone(), command });
        id
    }
}
