//! What runs on one session share: the way to the user, what the user allowed, and the files as the editor has them.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use indexmap::IndexMap;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::oneshot;

use super::{Buffer, Event, Host, Job, files};
use crate::{
    config::Config,
    error::{Error, ErrorKind, Result},
    session::{EntryId, json::Fields, new_entry::NewEntry},
    store::folder::real,
    text::printable,
};

/// Entries to write, and who waits to hear that they were.
type Deferred = (Vec<NewEntry>, oneshot::Sender<Result<()>>);

pub struct Desk {
    pub session: String,
    pub host: Arc<dyn Host>,
    allowed: Mutex<HashSet<Risk>>,
    /// Each file that the latest prompt changed: its text before, and as we left it.
    pub(super) edits: Mutex<IndexMap<PathBuf, (Option<String>, String)>>,
    /// Changes that wait for the run's next step. `None` while nothing runs.
    waiting: Mutex<Option<Vec<Deferred>>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Risk {
    Shell,
    WriteOutside,
}

/// Where a change went.
#[derive(PartialEq)]
pub enum Landed {
    OnDisk,
    InBufferOnly,
}

impl Desk {
    pub fn new(session: String, host: Arc<dyn Host>) -> Self {
        Self { session, host, allowed: Mutex::default(), edits: Mutex::default(), waiting: Mutex::default() }
    }

    pub fn event(&self, event: Event) {
        self.host.event(&self.session, event);
    }

    /// Whether a tool call may run. A shell command, or a write outside the root, asks first.
    pub async fn permits(&self, config: &Config, tool: &str, arguments: &Value) -> bool {
        let path = config.tool_path(arguments.text("path"));
        // A link that is left after resolving leads to something that does not exist yet.
        let inside = path.starts_with(real(&config.cwd)) && !path.is_symlink();
        let (risk, question) = match tool {
            "bash" | "powershell" => (Risk::Shell, format!("Run this command?\n{}", arguments.text("command"))),
            "write" | "edit" if !inside => {
                (Risk::WriteOutside, format!("Change a file outside the project?\n{}", path.display()))
            }
            _ => return true,
        };
        if config.env.options.approvals == Some(false) || self.allowed.lock().contains(&risk) {
            return true;
        }
        let options = ["Allow once", "Allow for this session", "No"].map(String::from);
        let answer = self.host.choose(&printable(&question.replace('\x1b', "␛")), &options).await;
        if answer.as_ref() == Some(&options[1]) {
            self.allowed.lock().insert(risk);
        }
        answer.is_some_and(|answer| options[..2].contains(&answer))
    }

    /// A file's text as the user sees it, with its buffer if that is what counts. `None` if there is no such file.
    pub fn read(&self, path: &Path) -> Result<Option<(String, Option<Buffer>)>> {
        if let Some(buffer) = self.host.buffer(path) {
            return Ok(Some((buffer.text.clone(), Some(buffer))));
        }
        Ok(files::read_text(path)?.map(|text| (text, None)))
    }

    /// Gives a file the text that `make` makes of its present one. If the user types in between, `make` is asked
    /// again, so that nothing typed is overwritten. Returns the text before and after.
    pub async fn change(
        &self,
        path: &Path,
        make: impl Fn(Option<&str>, Option<&Buffer>) -> Result<String>,
    ) -> Result<(Option<String>, String, Landed)> {
        for _ in 0..3 {
            let (before, buffer) = self.read(path)?.unzip();
            let buffer = buffer.flatten();
            let after = make(before.as_deref(), buffer.as_ref())?;
            let saved = match buffer {
                Some(buffer) if self.host.edit(path, &buffer, &after).await => {
                    buffer.clean && self.host.save(path).await
                }
                Some(_) => continue,
                None => {
                    files::write(path, &after).map_err(Error::io("write", path))?;
                    true
                }
            };
            return Ok((before, after, if saved { Landed::OnDisk } else { Landed::InBufferOnly }));
        }
        Err(ErrorKind::Busy
            .because(format!("The editor refused the change to {}; the user may be typing there.", path.display())))
    }

    pub fn begin(&self) {
        *self.waiting.lock() = Some(Vec::new());
    }

    pub fn is_busy(&self) -> bool {
        self.waiting.lock().is_some()
    }

    /// Hands `entries` to the run, if there is one, for its next step. Otherwise they come back.
    pub fn defer(&self, entries: Vec<NewEntry>) -> Result<oneshot::Receiver<Result<()>>, Vec<NewEntry>> {
        let mut waiting = self.waiting.lock();
        let Some(waiting) = waiting.as_mut() else { return Err(entries) };
        let (done, written) = oneshot::channel();
        waiting.push((entries, done));
        Ok(written)
    }
}

impl Job {
    /// Writes the model changes and context edits that were made since the last step.
    pub async fn catch_up(&mut self) {
        let waiting = self.desk.waiting.lock().as_mut().map(std::mem::take);
        self.write_waiting(waiting).await;
    }

    /// Ends the job. Returns where it ended.
    pub async fn finish(mut self) -> Option<EntryId> {
        let waiting = self.desk.waiting.lock().take();
        self.write_waiting(waiting).await;
        self.cursor.leaf
    }

    async fn write_waiting(&mut self, waiting: Option<Vec<Deferred>>) {
        for (entries, done) in waiting.into_iter().flatten() {
            let _ = done.send(self.cursor.append(entries).await);
        }
    }

    pub(super) async fn record(&mut self, entries: Vec<NewEntry>) -> Result<()> {
        self.cursor.append(entries).await?;
        self.desk.host.changed(&self.desk.session);
        Ok(())
    }
}
