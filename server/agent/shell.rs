//! The `bash` tool.

use std::{
    fs::File,
    io::{self, PipeReader, Read, Seek, SeekFrom, Write},
    path::Path,
    process::Stdio,
    time::Duration,
};

use serde::Deserialize;
use tempfile::NamedTempFile;
use tokio::sync::oneshot;

use super::{MAX_BYTES, MAX_LINES, Output, refusal};
use crate::{
    agent::Run,
    error::{Error, Result, blocking},
    lenient::or_quoted,
    platform::ProcessGroup,
    text::printable,
};

/// A command that prints without end must not fill the disk.
const MAX_OUTPUT: u64 = 256 << 20;

#[derive(Deserialize)]
pub struct Arguments {
    command: String,
    #[serde(default, deserialize_with = "or_quoted")]
    timeout: Option<f64>,
}

pub async fn run(run: &Run, Arguments { command, timeout }: Arguments) -> Result<Output> {
    let shell = run.config.shell()?;
    let failed = Error::io("run", &shell);
    let log = tempfile::Builder::new().prefix("pitree-bash-").suffix(".log").tempfile().map_err(failed)?;
    // One pipe keeps both streams in order. Background jobs may hold it open, so a mark of ours ends the output.
    let (pipe, mut sink) = io::pipe().map_err(failed)?;
    let end_mark = uuid::Uuid::now_v7().into_bytes();
    let mut logged = keep_log(pipe, log.reopen().map_err(failed)?, end_mark);
    let script = run.config.shell_prefix().map_or(command.clone(), |prefix| format!("{prefix}\n{command}"));
    let mut process = tokio::process::Command::new(&shell);
    process.arg("-c").arg(script).current_dir(&run.config.cwd).stdin(Stdio::null());
    process.stdout(sink.try_clone().map_err(failed)?).stderr(sink.try_clone().map_err(failed)?);
    let (mut child, group) = ProcessGroup::spawn(&mut process).map_err(failed)?;

    let limit = timeout.filter(|&seconds| seconds > 0.0).and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let mut ending = tokio::select! {
        status = child.wait() => Ok(status.map_err(failed)?),
        () = run.cancel.cancelled() => Err("The user stopped the command.".to_owned()),
        Ok(Err(why)) = &mut logged => Err(why),
        () = tokio::time::sleep(limit.unwrap_or(Duration::MAX)) => {
            Err(format!("The command was ended after its timeout of {} s.", timeout.unwrap_or_default()))
        }
    };
    if ending.is_ok() {
        group.release()
    } else {
        drop(group)
    }
    if !logged.is_terminated() {
        // It fails only if the log has failed, which says why.
        let _ = blocking(move || Ok(sink.write_all(&end_mark))).await;
        if let Ok(Err(why)) = logged.await {
            ending = Err(why);
        }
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

/// Copies the output to `log`, and tells when that is done or why it ended early. What background jobs print after
/// the mark is dropped, up to the same limit; then their output is closed.
fn keep_log(mut pipe: PipeReader, log: File, end_mark: [u8; 16]) -> oneshot::Receiver<std::result::Result<(), String>> {
    let (report, logged) = oneshot::channel();
    std::thread::spawn(move || {
        let result = copy_until(&end_mark, pipe.by_ref().take(MAX_OUTPUT), log);
        let is_whole = result.is_ok();
        let _ = report.send(result.map_err(|cause| format!("The command was ended: {cause}.")));
        if is_whole {
            let _ = io::copy(&mut pipe.take(MAX_OUTPUT), &mut io::sink());
        }
    });
    logged
}

fn copy_until(end_mark: &[u8], mut output: impl Read, mut log: File) -> io::Result<()> {
    let (mut pending, mut chunk) = (Vec::new(), vec![0; 64 << 10]);
    loop {
        match output.read(&mut chunk)? {
            0 => return Err(io::Error::other("it printed more than the limit of 256 MiB")),
            count => pending.extend_from_slice(&chunk[..count]),
        }
        if let Some(end) = memchr::memmem::find(&pending, end_mark) {
            return log.write_all(&pending[..end]);
        }
        log.write_all(pending.drain(..pending.len().saturating_sub(end_mark.len())).as_slice())?;
    }
}

/// The end of the output. If that is not all, the file is kept and named.
fn tail(log: NamedTempFile) -> io::Result<String> {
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
