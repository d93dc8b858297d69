//! A model that is asked through Pi, with the user's sign-ins and providers, for one text outside the conversation.

use async_trait::async_trait;

use super::{Pi, handover::RunningPi, process::Opened, relay::Relay, rpc::Call};
use crate::{
    agent::{
        Run, next_model,
        recording::Recording,
        scribe::{Scribe, Task},
    },
    config::models::Model,
    error::{ErrorKind, Result},
    provider::{Recovery, is_overflow},
    session::{
        ModelRef,
        message::{Message, Reply, Usage},
    },
};

/// It has a Pi of its own, which writes to no session and is ended by dropping it.
pub struct PiScribe {
    pi: RunningPi,
    model: Model,
}

impl Pi {
    pub(super) async fn start_scribe(&self, run: &Run, wanted: Option<ModelRef>) -> Result<PiScribe> {
        let config = run.config.clone();
        let of_session = run.cursor.read(move |session, leaf| Ok(next_model(&config, session, leaf))).await?;
        let wanted = wanted.or(of_session).ok_or_else(|| run.config.no_model())?;
        let mut pi = RunningPi::start(&run.config, Opened::InMemory).await?;
        let mut relay = Relay::new(&run.config, &run.user, Recording::new(&run.user));
        let models = run.unless_cancelled(pi.connection.models(&mut relay)).await?;
        let unknown = || ErrorKind::NoModel.because(format!("Pi cannot reach {wanted}. Choose another model."));
        Ok(PiScribe { pi, model: models.into_iter().find(|model| model.reference == wanted).ok_or_else(unknown)? })
    }
}

#[async_trait]
impl Scribe for PiScribe {
    fn model(&self) -> &Model {
        &self.model
    }

    async fn write(
        &mut self,
        run: &Run,
        Task { system, text, thinking, max_tokens }: Task<'_>,
    ) -> Result<(Reply, Recovery)> {
        let reasoning = thinking.is_on().then(|| thinking.name());
        let call = Call::Write { model: &self.model.reference, system, text, reasoning, max_tokens };
        let mut relay = Relay::new(&run.config, &run.user, Recording::new(&run.user));
        let answer = run.unless_cancelled(self.pi.connection.call(&mut relay, call)).await?.reply;
        let Message::Assistant(mut reply) = Message::read(&answer) else {
            return Err(ErrorKind::Engine.because("Pi gave no reply. Nothing was written."));
        };
        reply.usage = serde::Deserialize::deserialize(&answer["usage"]).unwrap_or_else(|_| Usage::default());
        reply.error_message = reply.error_message.map(|error| relay.in_our_words(&error));
        let is_too_long = reply.error_message.as_deref().is_some_and(is_overflow);
        Ok((reply, if is_too_long { Recovery::Shorten } else { Recovery::None }))
    }
}
