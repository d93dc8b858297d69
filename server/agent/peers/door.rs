//! This process's door, which is open for as long as it has work on the session.

use std::{io, sync::Arc, time::Duration};

use super::{
    PATIENCE,
    calls::Reply,
    line::{Greeting, Line, Purpose},
};
use crate::{agent::Runner, data::OpenDoor, platform::socket::Stream};

/// While it has runs, a process looks so often for others whose prompts come before or after them.
const LOOK_EVERY: Duration = Duration::from_millis(100);

impl Runner {
    pub fn keep_door(self: &Arc<Self>) {
        let (runner, Some((_, door))) = (self.clone(), self.peers.place.clone()) else { return };
        let serve = async move {
            loop {
                runner.owner.until(|now| now.own.has_work()).await;
                match door.open() {
                    Ok(open) => runner.serve(open).await,
                    Err(fault) => {
                        tracing::info!("the session's socket cannot be opened");
                        return drop(runner.peers.fault.set(fault));
                    }
                }
            }
        };
        self.peers.tasks.spawn(self.peers.closed.clone().run_until_cancelled_owned(serve));
    }

    async fn serve(self: &Arc<Self>, open: OpenDoor) {
        let accept = async {
            loop {
                match open.listener.accept().await {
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
        tokio::select! {
            () = self.owner.until(|now| !now.own.has_work()) => {}
            () = accept => {}
            () = look => {}
        }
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
