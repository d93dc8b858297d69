//! This process's door, which is open for as long as it has work on the session.

use std::{
    io,
    sync::{Arc, Weak},
    time::Duration,
};

use tokio_util::task::AbortOnDropHandle;

use super::{
    PATIENCE,
    calls::Reply,
    line::{Greeting, Line, Purpose},
};
use crate::{
    agent::Runner,
    data::OpenDoor,
    platform::socket::{Listener, Stream},
};

/// While it has runs, a process looks so often for others whose prompts come before or after them.
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// The owner has it, and opens the door before it shows any work. So work that anyone has heard of can be reached.
#[derive(Default)]
pub(in crate::agent) struct Doorkeeper {
    runner: Weak<Runner>,
    open: Option<(OpenDoor, AbortOnDropHandle<()>)>,
}

impl Doorkeeper {
    pub fn keep_open(&mut self, has_work: bool) {
        self.open = has_work.then(|| self.open.take().or_else(|| self.runner.upgrade()?.open_door())).flatten();
    }
}

impl Runner {
    pub fn keep_door(self: &Arc<Self>) {
        let runner = Arc::downgrade(self);
        self.owner.tell(|state| state.doorkeeper = Doorkeeper { runner, open: None });
    }

    fn open_door(self: Arc<Self>) -> Option<(OpenDoor, AbortOnDropHandle<()>)> {
        let (_, door) = self.peers.place.as_ref().filter(|_| self.peers.fault.get().is_none())?;
        match door.open() {
            Ok((open, listener)) => Some((open, AbortOnDropHandle::new(tokio::spawn(self.serve(listener))))),
            Err(fault) => {
                tracing::info!("the session's socket cannot be opened");
                let _ = self.peers.fault.set(fault);
                None
            }
        }
    }

    async fn serve(self: Arc<Self>, listener: Listener) {
        let accept = async {
            loop {
                match listener.accept().await {
                    Ok(stream) => drop(self.peers.tasks.spawn(self.clone().receive(stream))),
                    // Such as for a lack of descriptors.
                    Err(_) => tokio::time::sleep(LOOK_EVERY).await,
                }
            }
        };
        let look = async {
            loop {
                self.owner.until(|now| now.own.has_runs()).await;
                self.follow_others();
                tokio::time::sleep(LOOK_EVERY).await;
            }
        };
        tokio::join!(accept, look);
    }

    async fn receive(self: Arc<Self>, stream: Stream) -> io::Result<()> {
        let mut line = Line::new(stream);
        let path = self.file.path.as_deref().unwrap_or("".as_ref()).to_string_lossy().into();
        line.output.send(&Greeting::new(path, self.cwd.to_string_lossy().into())).await?;
        // Another version says nothing, and stays to learn when the work has ended.
        let is_over = async {
            self.owner.until(|now| !now.own.has_work()).await;
            self.peers.closed.run_until_cancelled(tokio::time::sleep(PATIENCE)).await;
        };
        let purpose = tokio::select! {
            biased;
            purpose = line.input.next() => purpose,
            () = is_over => None,
        };
        match purpose {
            None => Ok(()),
            Some(Purpose::Look) => {
                let report = self.owner.snapshot().own.clone();
                line.output.send(&report).await
            }
            Some(Purpose::Follow) => self.be_followed(line).await,
            Some(Purpose::TakeSteering) => self.give_steering(line).await,
            Some(Purpose::Call(call)) => {
                let result = self.carry_out(call).await.map_err(|error| (error.kind, error.message));
                let revision = self.owner.snapshot().own.revision;
                line.output.send(&Reply { result, revision }).await
            }
        }
    }

    async fn be_followed(&self, Line { mut input, mut output }: Line) -> io::Result<()> {
        let (mut news, attendance) = self.owner.add_follower();
        let attend = async {
            input.end().await;
            drop(attendance);
            std::future::pending().await
        };
        let tell = async {
            while let Some(told) = news.recv().await {
                output.send(&told).await?;
            }
            Ok(())
        };
        tokio::select! { result = tell => result, never = attend => never }
    }
}
