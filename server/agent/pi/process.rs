//! One `pi --mode rpc` process: starting it, commands and their answers, events, and its end.

use std::{path::Path, process::Stdio, time::Duration};

use serde::Deserialize;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{Child, Command},
    sync::mpsc,
    task::JoinHandle,
};

use super::{
    extension,
    installed::program,
    rpc::{Record, Sent},
};
use crate::{
    config::Config,
    error::{Error, ErrorKind, Result},
    platform::{Farewell, ProcessGroup},
    session::json,
    text::one_line,
};

/// The session that a Pi is started on.
#[derive(Clone, Copy)]
pub enum Opened<'a> {
    File(&'a Path),
    /// An empty stand-in, with this id, for a session whose file is not ready for Pi.
    Scratch(&'a str),
    InMemory,
}

/// Dropping it kills Pi.
pub struct Process {
    /// Dropped first: Pi would take the end of its input as a request to shut down.
    _group: ProcessGroup,
    pub input: mpsc::UnboundedSender<Sent>,
    /// It did not stop when it was asked to.
    pub is_stuck: bool,
    output: mpsc::UnboundedReceiver<Record>,
    writer: JoinHandle<()>,
    last_words: Option<JoinHandle<String>>,
    child: Child,
    _scratch: tempfile::TempDir,
}

impl Process {
    pub fn start(config: &Config, session: Opened<'_>) -> Result<Self> {
        let program = program(config)?;
        let failed = Error::io("start", &program);
        let scratch = tempfile::Builder::new().prefix("pitree-").tempdir().map_err(failed)?;
        let extension = extension::put_in(&config.storage().cache).or_else(|_| extension::put_in(scratch.path()))?;

        let mut line = config.copy_view().map(|view| view.entry(&config.work_folder)).unwrap_or_default();
        line.push(program.clone().into());
        let mut command = Command::new(&line[0]);
        command.args(&line[1..]);
        command.args(["--mode", "rpc", "-e"]).arg(extension).current_dir(&config.work_folder);
        match session {
            Opened::File(path) => command.arg("--session").arg(path),
            Opened::Scratch(id) => command.args(["--session-id", id, "--session-dir"]).arg(scratch.path()),
            Opened::InMemory => command.arg("--no-session"),
        };
        command.arg(if config.trusted { "--approve" } else { "--no-approve" });
        if let Some(tools) = &config.env.options.tools {
            command.arg("--tools").arg(tools.join(","));
        }
        // By this, our extension for terminal Pi knows to do nothing.
        command.env("PITREE_PARENT", "1");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, group) =
            ProcessGroup::spawn(&mut command, Farewell::AskToEnd, scratch.path()).map_err(failed)?;
        tracing::info!(pid = child.id(), "started Pi");
        let (Some(mut stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(ErrorKind::Internal.because("Pi was started without pipes."));
        };

        let (input, mut commands) = mpsc::unbounded_channel::<Sent>();
        let writer = tokio::spawn(async move {
            while let Some(command) = commands.recv().await {
                let _ = stdin.write_all(format!("{}\n", serde_json::json!(command)).as_bytes()).await;
            }
        });
        let (records, output) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            let mut lines = BufReader::new(stdout).split(b'\n');
            while let Ok(Some(line)) = lines.next_segment().await {
                if let Ok(record) = json::parse(&line).and_then(Record::deserialize) {
                    let _ = records.send(record);
                }
            }
        });
        let last_words = tokio::spawn(async move {
            let (mut lines, mut last) = (BufReader::new(stderr).split(b'\n'), std::collections::VecDeque::new());
            while let Ok(Some(line)) = lines.next_segment().await {
                last.push_back(crate::text::printable(&String::from_utf8_lossy(&line)));
                last.drain(..last.len().saturating_sub(6));
            }
            one_line(Vec::from(last).join(" ").chars(), 600)
        });
        Ok(Self {
            _group: group,
            input,
            is_stuck: false,
            output,
            writer,
            last_words: Some(last_words),
            child,
            _scratch: scratch,
        })
    }

    pub fn has_quit(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(Some(status)) if status.success())
    }

    pub fn is_running(&mut self) -> bool {
        !self.is_stuck && matches!(self.child.try_wait(), Ok(None))
    }

    /// The next record, or `None` once Pi has ended.
    pub async fn next(&mut self) -> Option<Record> {
        self.output.recv().await
    }

    pub async fn cause_of_death(&mut self, config: &Config) -> Error {
        let patience = Duration::from_secs(1);
        let status = tokio::time::timeout(patience, self.child.wait()).await.ok().and_then(Result::ok);
        let said = match self.last_words.take() {
            Some(words) => tokio::time::timeout(patience, words).await.ok().and_then(Result::ok),
            None => None,
        };
        ErrorKind::Engine.because(
            format!(
                "Pi ended unexpectedly ({}). What it had written is kept; send again to restart it. {}",
                status.map_or("no status".into(), |status| status.to_string()),
                config.scrub(&said.unwrap_or_default())
            )
            .trim_end(),
        )
    }

    /// Closes its input, which is how Pi is asked to end, and kills it if it does not.
    pub async fn stop(mut self) {
        self.writer.abort();
        let _ = tokio::time::timeout(Duration::from_secs(2), self.child.wait()).await;
    }
}
