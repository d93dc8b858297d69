//! The extension that gives terminal Pi checkpoints: installing it, and the process that it starts for each run.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    checkpoint::{NoBuffers, Progress, Store},
    config::Config,
    error::{Error, ErrorKind, Result},
    session::{EntryId, calls::ToolKind},
    store::{SessionFile, folder::real, write_atomically},
    timeline::{self, Call, Recorder},
};

const SOURCE: &str = include_str!("pi_extension.js");

fn path(config: &Config) -> PathBuf {
    config.agent_dir.join("extensions").join("pitree.js")
}

/// A file of that name that the user wrote is theirs.
fn check_is_ours(path: &Path) -> Result<()> {
    match fs::read_to_string(path) {
        Ok(text) if text.lines().next() == SOURCE.lines().next() => Ok(()),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        _ => Err(ErrorKind::Exists.because(format!("{} is not pitree's, so it was left alone.", path.display()))),
    }
}

pub fn install(config: &Config) -> Result<(PathBuf, String)> {
    let path = path(config);
    check_is_ours(&path)?;
    let source = SOURCE.replace("\"INSTALLED_FROM\"", &json!(config.env.own_program()?.to_string_lossy()).to_string());
    write_atomically(&path, true, |file| file.write_all(source.as_bytes()).map_err(Error::io("write", &path)))?;
    let message = format!("Installed {}. A Pi that is open takes it up at /reload.", path.display());
    Ok((path, message))
}

pub fn uninstall(config: &Config) -> Result<(PathBuf, String)> {
    let path = path(config);
    check_is_ours(&path)?;
    if !path.exists() {
        return Err(ErrorKind::NothingToDo.because(format!("{} is not installed.", path.display())));
    }
    fs::remove_file(&path).map_err(Error::io("remove", &path))?;
    let message = format!("Removed {}.", path.display());
    Ok((path, message))
}

/// One line from the extension. Each gets one line back.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    session_file: PathBuf,
    leaf_id: Option<EntryId>,
    #[serde(flatten)]
    moment: Moment,
}

#[derive(Deserialize)]
#[serde(tag = "at", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Moment {
    Prompt,
    Call { id: String, name: String, path: Option<String>, step_has_begun: bool },
    StepEnd,
    RunEnd,
}

#[serde_with::skip_serializing_none]
#[derive(Default, Serialize)]
struct Answer {
    /// For the model.
    note: Option<String>,
    /// For the user.
    warnings: Vec<String>,
}

struct TerminalRun {
    config: Config,
    file: Option<SessionFile>,
    recorder: Option<Recorder>,
    /// The answer to the prompt does not wait for its capture.
    prompt_is_captured: bool,
    warnings: Vec<String>,
}

/// Records one run of terminal Pi's, until its end or that of the input.
pub fn record(config: Config) -> Result<()> {
    let mut run = TerminalRun { config, file: None, recorder: None, prompt_is_captured: false, warnings: Vec::new() };
    let failed = Error::io("talk to", Path::new("Pi"));
    for line in io::stdin().lines() {
        let unknown = |_| ErrorKind::InvalidParams.because("This is not pitree's extension. Install it again.");
        let report: Report = serde_json::from_str(&line.map_err(failed)?).map_err(unknown)?;
        let is_last = matches!(report.moment, Moment::RunEnd);
        let note = run.or_warn(|run| run.take(report));
        writeln!(io::stdout(), "{}", json!(Answer { note, warnings: std::mem::take(&mut run.warnings) }))
            .map_err(failed)?;
        if is_last {
            break;
        }
        run.or_warn(TerminalRun::capture_prompt);
    }
    Ok(())
}

impl TerminalRun {
    fn or_warn<T: Default>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> T {
        let result = work(self).unwrap_or_else(|error| {
            self.warnings.push(format!("This turn has no checkpoint. {error}"));
            self.recorder = None;
            T::default()
        });
        self.warnings.extend(self.recorder.iter_mut().flat_map(|recorder| recorder.warnings.drain(..)));
        result
    }

    fn capture_prompt(&mut self) -> Result<()> {
        let was_captured = std::mem::replace(&mut self.prompt_is_captured, true);
        self.recorder.as_mut().filter(|_| !was_captured).map_or(Ok(()), |it| it.capture_prompt(&Progress::default()))
    }

    /// Returns a note for the model.
    fn take(&mut self, Report { session_file, leaf_id, moment }: Report) -> Result<Option<String>> {
        // A new session has no file until its prompt is recorded.
        if self.file.is_none() && session_file.exists() {
            self.file = Some(SessionFile::open(&session_file)?);
        }
        let session = self.file.as_ref().map(SessionFile::session);
        if matches!(moment, Moment::Prompt) && self.config.takes_checkpoints() {
            let project = timeline::any_project(&self.config, &Store::new(&self.config.env.data_folder()))?;
            return Ok(self
                .recorder
                .insert(Recorder::begin(project, Arc::new(NoBuffers), session.as_deref(), leaf_id)?)
                .note());
        }
        let Some(recorder) = &mut self.recorder else { return Ok(None) };
        match &moment {
            Moment::Call { id, name, path, step_has_begun } if ToolKind::of(name).may_write() => {
                let path = path.as_ref().filter(|_| ToolKind::of(name).writes_its_file());
                let call = Call {
                    id: id.clone(),
                    file: path.map(|it| real(&self.config.path_for_pi(it, ToolKind::of(name)))),
                    step_has_begun: *step_has_begun,
                };
                recorder.before_call(call, &Progress::default())?;
            }
            Moment::StepEnd | Moment::RunEnd => drop(recorder.end_step()?),
            Moment::Prompt | Moment::Call { .. } => {}
        }
        if let (Some(session), Some(file)) = (session, &self.file) {
            recorder.attach(&session, file.path.as_deref(), leaf_id.as_ref())?;
        }
        if let Some(recorder) = self.recorder.take_if(|_| matches!(moment, Moment::RunEnd)) {
            self.warnings.extend(recorder.finish()?);
        }
        Ok(None)
    }
}
