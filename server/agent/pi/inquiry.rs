//! What Pi can tell outside a run: its models and its commands.

use std::sync::Arc;

use super::{
    Pi,
    connection::Connection,
    handover::{RunningPi, setup_of},
    process::Opened,
    relay::Relay,
    rpc::{Command, Commands, ListedCommand},
};
use crate::{
    agent::{UserChannel, recording::Recording},
    config::{
        Config,
        commands::{Source, UserCommand},
        models::Model,
    },
    error::{Result, blocking},
};

enum Topic {
    Models,
    Commands,
}

impl Pi {
    pub async fn models(&self, config: &Arc<Config>, user: &UserChannel) -> Result<Vec<Model>> {
        self.inquire(config, user, Topic::Models).await?;
        let known = self.known.lock();
        Ok(known.available.iter().flatten().filter_map(|model| known.models.get(&model.to_string()).cloned()).collect())
    }

    /// Its templates, skills and extensions' commands. They are remembered until its setup changes.
    pub async fn commands(&self, config: &Arc<Config>, user: &UserChannel) -> Result<Vec<UserCommand>> {
        let _one_at_a_time = self.listing_commands.lock().await;
        let setup = setup_of(config).await?;
        if self.known.lock().commands_setup != Some(setup) {
            self.inquire(config, user, Topic::Commands).await?;
        }
        Ok(self.known.lock().commands.clone())
    }

    async fn inquire(&self, config: &Arc<Config>, user: &UserChannel, topic: Topic) -> Result<()> {
        self.check(config).await?;
        // A second Pi answers if the session's own is busy or not there, so that asking writes nothing to the file.
        let (mut own, mut spare) = (self.running.try_lock(), None);
        let mut pi = own.as_deref_mut().ok().and_then(Option::as_mut);
        if let Some(running) = &mut pi
            && !running.is_current(config).await?
        {
            pi = None;
        }
        let pi = match pi {
            Some(pi) => pi,
            None => RunningPi::ready(&mut spare, config, Opened::InMemory).await?,
        };
        let mut relay = Relay::new(config, user, Recording::new(user));
        match topic {
            Topic::Models => self.learn_models(&mut pi.connection, &mut relay).await,
            Topic::Commands => self.learn_commands(&mut pi.connection, &mut relay).await,
        }
    }

    async fn learn_models(&self, connection: &mut Connection, relay: &mut Relay<'_>) -> Result<()> {
        let models = connection.models(relay).await?;
        let mut known = self.known.lock();
        known.available = Some(models.iter().map(|model| model.reference.clone()).collect());
        known.models.extend(models.into_iter().map(|model| (model.reference.to_string(), model)));
        Ok(())
    }

    pub(super) async fn learn_commands(&self, connection: &mut Connection, relay: &mut Relay<'_>) -> Result<()> {
        let setup = setup_of(&relay.config).await?;
        let listed: Commands = connection.ask(relay, Command::GetCommands).await?;
        let commands = blocking(move || Ok(listed.commands.into_iter().filter_map(user_command).collect())).await?;
        let mut known = self.known.lock();
        (known.commands, known.commands_setup) = (commands, Some(setup));
        Ok(())
    }
}

fn user_command(ListedCommand { name, description, source, source_info }: ListedCommand) -> Option<UserCommand> {
    let source = match source.as_str() {
        _ if name == "pitree-internal" => return None,
        "prompt" => return UserCommand::template(source_info.path).map(|template| UserCommand { name, ..template }),
        "skill" => Source::Skill(source_info.path),
        _ => Source::Extension,
    };
    Some(UserCommand { name, description, hint: None, source })
}
