//! Following the work of another process, so that this one's watchers see it like their own.

use std::sync::Arc;

use super::{
    PATIENCE,
    line::{Line, Purpose},
};
use crate::{
    agent::{
        Cause, Event, Runner,
        owner::{Report, Told},
    },
    data::Door,
    error::blocking,
    session::message::StopReason,
};

impl Runner {
    /// Follows all that have work on the session now. The future ends when each has reported, or has had the time to.
    pub fn join_others(self: &Arc<Self>) -> impl Future<Output = ()> + use<> {
        let (begun, owner) = (self.begin_following(), self.owner.clone());
        async move {
            if let Some(begun) = begun {
                let _ = begun.await;
                owner.until(|now| !now.is_joining).await;
            }
        }
    }

    pub fn follow_others(self: &Arc<Self>) {
        self.begin_following();
    }

    fn begin_following(self: &Arc<Self>) -> Option<tokio::task::JoinHandle<()>> {
        let (runner, doors) = (self.clone(), Some(self.peers.doors()).filter(|doors| !doors.is_empty())?);
        Some(tokio::spawn(async move {
            for door in runner.owner.begin_following(doors).await {
                tokio::spawn(runner.clone().follow(door));
            }
        }))
    }

    async fn follow(self: Arc<Self>, door: Door) {
        let mut last = None;
        let has_gone = self.peers.closed.run_until_cancelled(self.listen(&door, &mut last)).await.is_some();
        if let Some(last) = last.filter(|last| has_gone && last.has_work()) {
            let file = self.file.clone();
            let title = blocking(move || Ok(file.session().title())).await.unwrap_or_default();
            let why = format!("The pitree that worked on \"{title}\" has ended, and its run and jobs with it.");
            self.owner.hear(&door, Told::Event(None, Event::warning(why)));
            if last.run.is_some() {
                let end = Event::End { stop_reason: StopReason::Error, message: format!("\"{title}\" was cut off.") };
                self.owner.hear(&door, Told::Event(last.run, end));
            }
            self.owner.hear(&door, Told::Changed(Cause::FilesChanged));
        }
        self.owner.end_following(door);
    }

    /// Ends when the other has no more work, or has gone.
    async fn listen(&self, door: &Door, last: &mut Option<Report>) -> Option<()> {
        let mut greeted = std::pin::pin!(Line::to(door));
        let (Line { mut input, mut output }, greeting) = match tokio::time::timeout(PATIENCE, &mut greeted).await {
            Ok(greeted) => greeted?,
            Err(_) => {
                self.owner.hear(door, Told::Report(Box::default()));
                greeted.await?
            }
        };
        if let Err(other_version) = greeting.check_version() {
            self.owner.warn_once(&other_version.message, &other_version.message);
            self.owner.hear(door, Told::Report(Box::default()));
            input.end().await;
            return None;
        }
        output.send(&Purpose::Follow).await.ok()?;
        let attend = async {
            self.peers.editor_has_gone.cancelled().await;
            output.close().await;
            std::future::pending().await
        };
        let hear = async {
            loop {
                match input.next().await? {
                    Told::Files(paths) => self.watchers.files_changed(paths.into_iter().map(Into::into).collect()),
                    Told::Report(report) => {
                        // A prompt that will not run comes back as a draft.
                        if report.editor_has_gone {
                            self.drafts.expect_handover();
                        }
                        *last = Some((*report).clone());
                        self.owner.hear(door, Told::Report(report));
                    }
                    told => self.owner.hear(door, told),
                }
            }
        };
        tokio::select! { ended = hear => ended, never = attend => never }
    }
}
