//! Starts every shell command: the model's and the user's, under both engines.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, PipeReader, PipeWriter, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use tempfile::TempPath;
use tokio::{process::Child, sync::oneshot};
use tokio_util::sync::CancellationToken;

use super::{
    UserChannel,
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

pub struct Command {
    /// As the model or the user wrote it.
    pub line: String,
    /// What the shell is given.
    pub script: String,
    pub folder: PathBuf,
    /// In place of this process's.
    pub variables: Option<HashMap<String, String>>,
    pub timeout: Option<Duration>,
}

pub struct Ran {
    /// The file with its output, which goes with the last of these.
    pub log: Arc<TempPath>,
    pub ending: Ending,
}

pub enum Ending {
    Exited(i32),
    Stopped,
    /// By a signal or a limit, as this sentence says.
    Cut(String),
    /// It goes on as a job, as this tells the model.
    InBackground(String),
}

/// Dropping it ends the command.
pub struct Running {
    pub log: Arc<TempPath>,
    shell: PathBuf,
    child: Child,
    group: ProcessGroup,
    sink: PipeWriter,
    end_mark: [u8; 16],
    logged: oneshot::Receiver<Result<(), String>>,
}

impl Command {
    pub fn new(config: &Config, line: &str) -> Self {
        let script = config.shell_prefix().map_or(line.to_owned(), |prefix| format!("{prefix}\n{line}"));
        Self { line: line.to_owned(), script, folder: config.work_folder.clone(), variables: None, timeout: None }
    }

    /// Only a positive number is a limit.
    pub fn with_timeout(self, seconds: Option<f64>) -> Self {
        let timeout = seconds.filter(|&it| it > 0.0).and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        Self { timeout, ..self }
    }

    /// Until it ends, `user` stops it, or it is sent to the background.
    pub async fn run(self, config: &Arc<Config>, user: &UserChannel, live: &Live) -> Result<Ran> {
        let mut running = self.start(config)?;
        let log = running.log.clone();
        let follow = async {
            loop {
                tokio::time::sleep(live::REDRAW_EVERY).await;
                live.show(config, &end_of(&log, live::OUTPUT_BYTES).unwrap_or_default());
            }
        };
        let timeout = self.timeout.unwrap_or(Duration::MAX);
        let offer = live.offer_background();
        let ending = tokio::select! {
            ending = running.wait(&user.cancel) => ending?,
            () = tokio::time::sleep(timeout) => {
                Ending::Cut(format!("The command was ended after its timeout of {} s.", timeout.as_secs_f64()))
            }
            id = offer.taken() => {
                let note = user.runner.begin_job(id, &self.line, running, config).await;
                return Ok(Ran { log, ending: Ending::InBackground(note) });
            }
            never = follow => never,
        };
        drop(offer);
        Ok(Ran { log, ending: running.end(ending).await })
    }

    fn start(&self, config: &Config) -> Result<Running> {
        let shell = config.shell()?;
        let failed = Error::io("run", &shell);
        let log = tempfile::Builder::new().prefix("pitree-bash-").suffix(".log").tempfile().map_err(failed)?;
        let (file, log) = log.into_parts();
        // One pipe keeps both streams in order. What the command leaves behind may hold it open, so a mark of ours
        // ends the output.
        let (pipe, sink) = io::pipe().map_err(failed)?;
        let end_mark = uuid::Uuid::now_v7().into_bytes();
        let logged = keep_log(pipe, file, end_mark);
        let mut process = tokio::process::Command::new(&shell);
        process.arg("-c").arg(&self.script).current_dir(&self.folder).stdin(Stdio::null());
        if let Some(variables) = &self.variables {
            process.env_clear().envs(variables);
        }
        process.stdout(sink.try_clone().map_err(failed)?).stderr(sink.try_clone().map_err(failed)?);
        let (child, group) = ProcessGroup::spawn(&mut process, Farewell::Kill, &log).map_err(failed)?;
        Ok(Running { log: Arc::new(log), shell, child, group, sink, end_mark, logged })
    }
}

impl Running {
    /// Nothing is lost if the future is dropped.
    pub async fn wait(&mut self, cancel: &CancellationToken) -> Result<Ending> {
        Ok(tokio::select! {
            status = self.child.wait() => {
                let code = status.map_err(Error::io("run", &self.shell))?.code();
                code.map_or(Ending::Cut("The command was killed.".into()), Ending::Exited)
            }
            () = cancel.cancelled() => Ending::Stopped,
            Ok(Err(why)) = &mut self.logged => Ending::Cut(why),
        })
    }

    /// Afterwards the log is whole.
    pub async fn end(self, ending: Ending) -> Ending {
        let Self { mut child, group, mut sink, end_mark, logged, .. } = self;
        if matches!(child.try_wait(), Ok(Some(_))) {
            group.release()
        } else {
            drop(group)
        }
        if logged.is_terminated() {
            return ending;
        }
        // It fails only if the log has failed, which says why.
        let _ = blocking(move || Ok(sink.write_all(&end_mark))).await;
        logged.await.ok().and_then(Result::err).map_or(ending, Ending::Cut)
    }
}

/// Copies the output to `log`, and tells when that is done or why it ended early. What is printed after the
/// mark is dropped, up to the same limit; then the pipe is closed.
fn keep_log(mut pipe: PipeReader, log: File, end_mark: [u8; 16]) -> oneshot::Receiver<Result<(), String>> {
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

fn end_of(log: &Path, limit: usize) -> io::Result<String> {
    let mut file = File::open(log)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(limit as u64)))?;
    let mut bytes = Vec::new();
    file.take(limit as u64).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The end of a command's log as plain text, and whether that is all.
pub fn end_of_output(log: &Path) -> Result<(String, bool)> {
    let failed = Error::io("read the command's output in", log);
    let text = printable(&end_of(log, MAX_BYTES).map_err(failed)?);
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let is_whole = lines.len() <= MAX_LINES && log.metadata().map_err(failed)?.len() <= MAX_BYTES as u64;
    Ok((lines[lines.len().saturating_sub(MAX_LINES)..].concat(), is_whole))
}

impl Ran {
    /// The end of the output. If that is not all, the file is named, and is kept unless it is a job's.
    pub fn into_text(self) -> Result<(String, Option<PathBuf>, Ending)> {
        let (output, is_whole) = end_of_output(&self.log)?;
        let file = (!is_whole).then(|| self.log.to_path_buf());
        if let Some(mut log) = Arc::into_inner(self.log) {
            log.disable_cleanup(!is_whole);
        }
        Ok((output, file, self.ending))
    }
}
