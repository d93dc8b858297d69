//! The `bash` tool.

use std::{
    io::{Read, Seek, SeekFrom},
    path::Path,
    process::Stdio,
    time::Duration,
};

use serde::Deserialize;
use tempfile::NamedTempFile;

use super::{MAX_BYTES, MAX_LINES, Output, refusal};
use crate::{
    agent::Run,
    error::{Error, Result},
    platform::ProcessGroup,
    text::printable,
};

/// A command that prints without end must not fill the disk.
const MAX_OUTPUT: u64 = 256 << 20;

#[derive(Deserialize)]
pub struct Arguments {
    command: String,
    timeout: Option<f64>,
}

pub async fn run(run: &Run, Arguments { command, timeout }: Arguments) -> Result<Output> {
    let shell = run.config.shell()?;
    let failed = Error::io("run", &shell);
    // A file, unlike a pipe, keeps both streams in order and does not wait for background jobs.
    let log = tempfile::Builder::new().prefix("pitree-bash-").suffix(".log").append(true).tempfile().map_err(failed)?;
    let sink = || log.as_file().try_clone().map_err(failed);
    let script = run.config.shell_prefix().map_or(command.clone(), |prefix| format!("{prefix}\n{command}"));
    let mut process = tokio::process::Command::new(&shell);
    process.arg("-c").arg(script).current_dir(&run.config.cwd).stdin(Stdio::null()).stdout(sink()?).stderr(sink()?);
    let (mut child, group) = ProcessGroup::spawn(&mut process).map_err(failed)?;

    let limit = timeout.filter(|&seconds| seconds > 0.0).and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let flooded = async {
        while log.as_file().metadata().is_ok_and(|file| file.len() < MAX_OUTPUT) {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    let ending = tokio::select! {
        status = child.wait() => Ok(status.map_err(failed)?),
        () = run.cancel.cancelled() => Err("The user stopped the command.".to_owned()),
        () = flooded => Err("The command was ended after 256 MiB of output.".to_owned()),
        () = tokio::time::sleep(limit.unwrap_or(Duration::MAX)) => {
            Err(format!("The command was ended after its timeout of {} s.", timeout.unwrap_or_default()))
        }
    };
    if ending.is_ok() {
        group.release()
    } else {
        drop(group)
    }
    let output = tail(log).map_err(Error::io("read", Path::new("the command's output")))?;
    let why = match ending {
        Ok(status) if status.success() => {
            return Ok(if output.is_empty() { "(no output)".into() } else { output }.into());
        }
        Ok(status) => status.code().map_or("The command was killed.".into(), |code| format!("Exit code {code}.")),
        Err(why) => why,
    };
    Err(refusal(format!("{output}\n\n{why}").trim_start()))
}

/// The end of the output. If that is not all, the file is kept and named.
fn tail(log: NamedTempFile) -> std::io::Result<String> {
    let mut file = log.reopen()?;
    let skipped = file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(MAX_BYTES as u64)))?;
    let mut bytes = Vec::new();
    file.take(MAX_BYTES as u64).read_to_end(&mut bytes)?;
    let text = printable(&String::from_utf8_lossy(&bytes));
    let lines: Vec<&str> = text.lines().collect();
    let kept = lines[lines.len().saturating_sub(MAX_LINES)..].join("\n");
    if skipped == 0 && lines.len() <= MAX_LINES {
        return Ok(kept);
    }
    Ok(format!("{kept}\n\n[This is only the end of the output. All of it is in {}]", log.keep()?.1.display()))
}
