//! Runs a shell command in the project, for the model or for the user.

use std::{
    fs::File,
    io::{self, PipeReader, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use tempfile::NamedTempFile;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::{
    live::{self, Live},
    tools::{MAX_BYTES, MAX_LINES},
};
use crate::{
    config::Config,
    error::{Error, Result, blocking},
    platform::{Farewell, ProcessGroup},
    text::printable,
};

/// A command that prints without end must not fill the disk.
const MAX_OUTPUT: u64 = 256 << 20;

pub struct Ran {
    pub output: String,
    /// The file with all of the output, if `output` is only its end.
    pub whole_output: Option<PathBuf>,
    pub ending: Ending,
}

pub enum Ending {
    Exited(i32),
    Stopped,
    /// By a signal or a limit, as this sentence says.
    Cut(String),
}

pub async fn run(
    config: &Arc<Config>,
    command: &str,
    limit: Option<Duration>,
    cancel: &CancellationToken,
    live: &Live,
) -> Result<Ran> {
    let shell = config.shell()?;
    let failed = Error::io("run", &shell);
    let log = tempfile::Builder::new().prefix("pitree-bash-").suffix(".log").tempfile().map_err(failed)?;
    // One pipe keeps both streams in order. Background jobs may hold it open, so a mark of ours ends the output.
    let (pipe, mut sink) = io::pipe().map_err(failed)?;
    let end_mark = uuid::Uuid::now_v7().into_bytes();
    let mut logged = keep_log(pipe, log.reopen().map_err(failed)?, end_mark);
    let script = config.shell_prefix().map_or(command.to_owned(), |prefix| format!("{prefix}\n{command}"));
    let mut process = tokio::process::Command::new(&shell);
    process.arg("-c").arg(script).current_dir(&config.work_folder).stdin(Stdio::null());
    process.stdout(sink.try_clone().map_err(failed)?).stderr(sink.try_clone().map_err(failed)?);
    let (mut child, group) = ProcessGroup::spawn(&mut process, Farewell::Kill).map_err(failed)?;

    let follow = async {
        loop {
            tokio::time::sleep(live::REDRAW_EVERY).await;
            live.show(config, &end_of(&log, live::OUTPUT_BYTES).unwrap_or_default());
        }
    };
    let limit = limit.unwrap_or(Duration::MAX);
    let (mut ending, has_ended) = tokio::select! {
        status = child.wait() => {
            (status.map_err(failed)?.code().map_or(Ending::Cut("The command was killed.".into()), Ending::Exited), true)
        }
        () = cancel.cancelled() => (Ending::Stopped, false),
        Ok(Err(why)) = &mut logged => (Ending::Cut(why), false),
        () = tokio::time::sleep(limit) => {
            (Ending::Cut(format!("The command was ended after its timeout of {} s.", limit.as_secs_f64())), false)
        }
        never = follow => never,
    };
    if has_ended {
        group.release()
    } else {
        drop(group)
    }
    if !logged.is_terminated() {
        // It fails only if the log has failed, which says why.
        let _ = blocking(move || Ok(sink.write_all(&end_mark))).await;
        if let Ok(Err(why)) = logged.await {
            ending = Ending::Cut(why);
        }
    }
    let (output, whole_output) = tail(log).map_err(Error::io("read", Path::new("the command's output")))?;
    Ok(Ran { output, whole_output, ending })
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
        let start_of_mark = (1..end_mark.len()).rfind(|&length| pending.ends_with(&end_mark[..length]));
        log.write_all(pending.drain(..pending.len() - start_of_mark.unwrap_or(0)).as_slice())?;
    }
}

fn end_of(log: &NamedTempFile, limit: usize) -> io::Result<String> {
    let mut file = log.reopen()?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(limit as u64)))?;
    let mut bytes = Vec::new();
    file.take(limit as u64).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The end of the output. If that is not all, the file is kept and named.
fn tail(log: NamedTempFile) -> io::Result<(String, Option<PathBuf>)> {
    let text = printable(&end_of(&log, MAX_BYTES)?);
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let kept = lines[lines.len().saturating_sub(MAX_LINES)..].concat();
    let is_whole = lines.len() <= MAX_LINES && log.as_file().metadata()?.len() <= MAX_BYTES as u64;
    Ok((kept, if is_whole { None } else { Some(log.keep()?.1) }))
}
