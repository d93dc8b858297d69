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

use aho_corasick::{AhoCorasick, MatchKind};
use tempfile::TempPath;
use tokio::{process::Child, sync::oneshot};
use tokio_util::sync::CancellationToken;

use super::{
    UserChannel,
    live::{self, Live},
    sandbox::{self, Confinement},
    scratch::Scratch,
    tools::{MAX_BYTES, MAX_LINES},
};
use crate::{
    config::{Config, HIDDEN_KEY},
    error::{Error, Result, blocking},
    platform::{Farewell, ProcessGroup},
    text::printable,
};

/// A command that prints without end must not fill the disk.
const MAX_OUTPUT: u64 = 256 << 20;

const UNREACHABLE: &str =
    "[It runs in a sandbox with a network of its own, so neither the user nor later commands can connect to it.]";

pub struct Command {
    /// As the model or the user wrote it.
    pub line: String,
    /// What the shell is given.
    pub script: String,
    pub folder: PathBuf,
    /// In place of this process's.
    pub variables: Option<HashMap<String, String>>,
    pub timeout: Option<Duration>,
    pub is_confined: bool,
}

pub struct Ran {
    /// The file with its output, which goes with the last of these.
    pub log: Arc<TempPath>,
    pub ending: Ending,
    /// What the model must know of the sandbox.
    pub notes: Vec<String>,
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
    pub confinement: Option<Confinement>,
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
        Self {
            line: line.to_owned(),
            script,
            folder: config.work_folder.clone(),
            variables: None,
            timeout: None,
            is_confined: false,
        }
    }

    /// Only a positive number is a limit.
    pub fn with_timeout(self, seconds: Option<f64>) -> Self {
        let timeout = seconds.filter(|&it| it > 0.0).and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        Self { timeout, ..self }
    }

    /// Until it ends, `user` stops it, or it is sent to the background.
    pub async fn run(self, config: &Arc<Config>, user: &UserChannel, live: &Live) -> Result<Ran> {
        let (settings, runner, is_confined) =
            (config.clone(), user.runner.clone(), self.is_confined || config.copy_view().is_some());
        let prepare = move || {
            let scratch = runner.scratch.get()?;
            Ok((is_confined.then(|| Confinement::new(&settings, &scratch)).transpose()?, scratch))
        };
        let (confinement, scratch) = blocking(prepare).await?;
        let mut running = self.start(config, &scratch, confinement)?;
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
                let notes = Vec::from_iter(is_confined.then(|| UNREACHABLE.to_owned()));
                return Ok(Ran { log, ending: Ending::InBackground(note), notes });
            }
            never = follow => never,
        };
        drop(offer);
        let confinement = running.confinement.take();
        let ending = running.end(ending).await;
        let mut notes = Vec::new();
        if let Some(confinement) = confinement {
            let has_failed = matches!(ending, Ending::Exited(code) if code != 0);
            notes.extend(sandbox::explain(
                &self.line,
                &end_of(&log, live::OUTPUT_BYTES).unwrap_or_default(),
                has_failed,
                config.copy_view().is_none(),
            ));
            live.end(&ending.in_brief());
            notes.extend(confinement.review(user).await?);
        }
        Ok(Ran { log, ending, notes })
    }

    fn start(&self, config: &Config, scratch: &Scratch, confinement: Option<Confinement>) -> Result<Running> {
        let shell = config.shell()?;
        let failed = Error::io("run", &shell);
        let log =
            tempfile::Builder::new().prefix("bash-").suffix(".log").tempfile_in(scratch.output()).map_err(failed)?;
        let (file, log) = log.into_parts();
        // One pipe keeps both streams in order. What the command leaves behind may hold it open, so a mark of ours
        // ends the output.
        let (pipe, sink) = io::pipe().map_err(failed)?;
        let end_mark = uuid::Uuid::now_v7().into_bytes();
        let logged = keep_log(pipe, file, end_mark, config.secrets());
        let mut process = tokio::process::Command::new(&shell);
        process.arg("-c").arg(&self.script);
        if let Some(confinement) = &confinement {
            let variables = self.variables.as_ref().unwrap_or(config.env.variables()).clone();
            process = confinement.command(&shell, &self.script, &self.folder, variables);
        } else if let Some(variables) = &self.variables {
            process.env_clear().envs(variables);
        }
        process.current_dir(if confinement.is_some() { Path::new("/") } else { &self.folder }).stdin(Stdio::null());
        process.stdout(sink.try_clone().map_err(failed)?).stderr(sink.try_clone().map_err(failed)?);
        let (child, group) = ProcessGroup::spawn(&mut process, Farewell::Kill, &log).map_err(failed)?;
        Ok(Running { log: Arc::new(log), confinement, shell, child, group, sink, end_mark, logged })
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

/// Copies the output to `log` without the `secrets`, and tells when that is done or why it ended early. What is printed after the
/// mark is dropped, up to the same limit; then the pipe is closed.
fn keep_log(
    mut pipe: PipeReader,
    log: File,
    end_mark: [u8; 16],
    secrets: Vec<String>,
) -> oneshot::Receiver<Result<(), String>> {
    let (report, logged) = oneshot::channel();
    std::thread::spawn(move || {
        let result = copy_until(&end_mark, &secrets, pipe.by_ref().take(MAX_OUTPUT), log);
        let is_whole = result.is_ok();
        let _ = report.send(result.map_err(|cause| format!("The command was ended: {cause}.")));
        if is_whole {
            let _ = io::copy(&mut pipe.take(MAX_OUTPUT), &mut io::sink());
        }
    });
    logged
}

fn copy_until(end_mark: &[u8], secrets: &[String], mut output: impl Read, mut log: File) -> io::Result<()> {
    let (mut pending, mut chunk) = (Vec::new(), vec![0; 64 << 10]);
    let finder =
        AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(secrets).map_err(io::Error::other)?;
    let stand_ins = vec![HIDDEN_KEY; secrets.len()];
    loop {
        match output.read(&mut chunk)? {
            0 => return Err(io::Error::other("it printed more than the limit of 256 MiB")),
            count => pending.extend_from_slice(&chunk[..count]),
        }
        pending = finder.replace_all_bytes(&pending, &stand_ins);
        if let Some(end) = memchr::memmem::find(&pending, end_mark) {
            return log.write_all(&pending[..end]);
        }
        let start_of = |whole: &[u8]| (1..whole.len()).rfind(|&length| pending.ends_with(&whole[..length]));
        let undecided = secrets.iter().map(String::as_bytes).chain([end_mark]).filter_map(start_of).max();
        log.write_all(pending.drain(..pending.len() - undecided.unwrap_or(0)).as_slice())?;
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
    /// The end of the output. If that is not all, the file is named, and is kept for as long as its session or its job.
    pub fn into_text(self) -> Result<(String, Option<PathBuf>, Ending)> {
        let (output, is_whole) = end_of_output(&self.log)?;
        let file = (!is_whole).then(|| self.log.to_path_buf());
        if let Some(mut log) = Arc::into_inner(self.log) {
            log.disable_cleanup(!is_whole);
        }
        Ok((output, file, self.ending))
    }
}
