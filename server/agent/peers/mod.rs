//! The other pitrees that have a session open. A run stays in the process that began it, with that editor's
//! environment, trust and version. While a process has work on a session it keeps a door open, and the others follow
//! it and call on it there.

mod calls;
mod door;
mod following;
mod line;
mod steering;

use std::{sync::OnceLock, time::Duration};

pub use calls::{Call, Sighting, look, stop_jobs_at};
pub(super) use door::Doorkeeper;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    data::{Address, Door},
    error::{Error, ErrorKind, Result},
};

/// How long another process may take to say who it is.
const PATIENCE: Duration = Duration::from_secs(2);

/// One open session's connections.
pub struct Peers {
    /// With this process's door. `None` if no other process can have the session.
    place: Option<(Address, Door)>,
    /// Why the door could not be opened.
    fault: OnceLock<Error>,
    editor_has_gone: CancellationToken,
    closed: CancellationToken,
    tasks: TaskTracker,
}

impl Peers {
    pub fn new(address: Option<Address>, editor_has_gone: CancellationToken) -> Self {
        Self {
            place: address.map(|address| (address.clone(), address.new_door())),
            fault: OnceLock::new(),
            editor_has_gone,
            closed: CancellationToken::new(),
            tasks: TaskTracker::new(),
        }
    }

    /// Fails if no other process could find this one's work.
    pub fn check_reachable(&self) -> Result<()> {
        let why = match (&self.place, self.fault.get()) {
            (None, _) => "The session is ephemeral.",
            (_, Some(fault)) => &fault.message,
            _ => return Ok(()),
        };
        Err(ErrorKind::Io.because(format!("This run ends with its editor. {why}")))
    }

    /// For a session whose work has ended. The others get the last of it.
    pub async fn close(&self) {
        self.closed.cancel();
        self.tasks.close();
        let _ = tokio::time::timeout(PATIENCE, self.tasks.wait()).await;
    }

    pub fn is_own(&self, door: &Door) -> bool {
        self.place.as_ref().is_some_and(|(_, own)| own == door)
    }

    /// Those of the others.
    fn doors(&self) -> Vec<Door> {
        self.place.iter().flat_map(|(address, _)| address.doors()).filter(|door| !self.is_own(door)).collect()
    }
}
