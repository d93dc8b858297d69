//! Confining a command with the system's bubblewrap: it writes only in the project, and reaches no network and no other
//! program.

mod mounts;
mod places;

use std::{
    collections::HashMap,
    ffi::OsString,
    path::{Path, PathBuf},
    process::Stdio,
    sync::{Arc, LazyLock},
};

use indexmap::IndexSet;
use mounts::Mounts;
use parking_lot::Mutex;
pub use places::PlaceFinder;
use places::Places;
use regex::Regex;

use super::{Event, Question, QuestionKind, UserChannel, scratch::Scratch};
use crate::{
    checkpoint::{Store, check_root},
    config::Config,
    error::{Error, ErrorKind, Result, blocking},
    platform::system_calls,
    session::json::pattern,
    store::folder::real,
    text::one_line,
};

/// A bubblewrap that has been seen to work.
#[derive(Clone)]
struct Bubblewrap {
    program: PathBuf,
    /// Without them, package caches are read-only.
    has_overlays: bool,
}

/// All that is needed to start one confined command, and to see afterwards what it has made.
pub struct Confinement {
    bubblewrap: Bubblewrap,
    mounts: Mounts,
    places: Places,
    config: Arc<Config>,
    scratch: Arc<Scratch>,
}

/// A command whose first line is this asks to run outside the sandbox. To a shell it is a comment.
const OUTSIDE_MARK: &str = "#outside";

/// `None` if it has no such mark.
pub fn without_outside_mark(command: &str) -> Option<&str> {
    let (first, rest) = command.trim_start().split_once('\n')?;
    (first.replace(' ', "") == OUTSIDE_MARK).then_some(rest)
}

fn cannot(why: &str) -> Error {
    ErrorKind::Config.because(format!("The sandbox cannot be used: {why}."))
}

impl UserChannel {
    /// Fails with the reason if commands cannot be confined here.
    pub(super) async fn check_sandbox(&self, config: &Arc<Config>) -> Result<()> {
        let (config, runner) = (config.clone(), self.runner.clone());
        blocking(move || probed(&config, &runner.scratch.get()?).map(drop)).await
    }
}

/// Each project is tried once.
fn probed(config: &Arc<Config>, scratch: &Arc<Scratch>) -> Result<Bubblewrap> {
    static KNOWN: LazyLock<Mutex<HashMap<PathBuf, Result<Bubblewrap>>>> = LazyLock::new(Mutex::default);
    KNOWN.lock().entry(config.work_folder.clone()).or_insert_with(|| probe(config, scratch)).clone()
}

/// What it takes to show a copy at the project's own path.
#[derive(Clone)]
pub struct ViewPrograms {
    pub bubblewrap: PathBuf,
    pub nsenter: PathBuf,
}

/// It blocks.
pub fn view_programs(config: &Arc<Config>, scratch: &Arc<Scratch>) -> Result<ViewPrograms> {
    let nsenter = || program_outside_project(config, "nsenter").ok_or_else(|| cannot("nsenter is not installed"));
    Ok(ViewPrograms { bubblewrap: probed(config, scratch)?.program, nsenter: nsenter()? })
}

/// Fails if no command can be confined inside the view of `config`. It blocks.
pub fn check_view(config: &Arc<Config>, scratch: &Arc<Scratch>) -> Result<()> {
    Confinement::new(config, scratch)?.try_out()
}

fn program_outside_project(config: &Config, name: &str) -> Option<PathBuf> {
    let mut programs = config.env.program_folders().into_iter().map(|folder| folder.join(name));
    programs.find(|program| program.is_file() && !real(program).starts_with(real(&config.work_folder)))
}

fn probe(config: &Arc<Config>, scratch: &Arc<Scratch>) -> Result<Bubblewrap> {
    let project = real(&config.work_folder);
    system_calls::filter().ok_or_else(|| cannot("it needs Linux on x64 or Arm"))?;
    check_root(&project, &real(&config.env.home())).map_err(|_| cannot("this folder holds all your files"))?;
    let program =
        program_outside_project(config, "bwrap").ok_or_else(|| cannot("bubblewrap (bwrap) is not installed"))?;
    let try_with = |has_overlays| {
        let bubblewrap = Bubblewrap { program: program.clone(), has_overlays };
        Confinement::with(bubblewrap.clone(), config, scratch)?.try_out().map(|()| bubblewrap)
    };
    try_with(true).or_else(|_| try_with(false))
}

impl Confinement {
    /// It blocks.
    pub fn new(config: &Arc<Config>, scratch: &Arc<Scratch>) -> Result<Self> {
        Self::with(probed(config, scratch)?, config, scratch)
    }

    fn with(bubblewrap: Bubblewrap, config: &Arc<Config>, scratch: &Arc<Scratch>) -> Result<Self> {
        let places = Places::find(config, &mut scratch.places.lock())?;
        let failed = Error::io("prepare the sandbox in", &scratch.folder);
        let mounts = Mounts::new(config, scratch, &places, bubblewrap.has_overlays).map_err(failed)?;
        let filter = scratch.folder.join("filter");
        if !filter.exists() {
            std::fs::write(filter, system_calls::filter().unwrap_or_default()).map_err(failed)?;
        }
        Ok(Self { bubblewrap, mounts, places, config: config.clone(), scratch: scratch.clone() })
    }

    fn try_out(&self) -> Result<()> {
        let mut command =
            self.command(&self.config.shell()?, "true", &self.config.work_folder, HashMap::new()).into_std();
        let ended = command.stdin(Stdio::null()).output().map_err(Error::io("run", &self.bubblewrap.program))?;
        let said = one_line(String::from_utf8_lossy(&ended.stderr).chars(), 300);
        if ended.status.success() { Ok(()) } else { Err(cannot(&format!("bubblewrap fails here ({said})"))) }
    }

    pub fn command(
        &self,
        shell: &Path,
        script: &str,
        folder: &Path,
        variables: HashMap<String, String>,
    ) -> tokio::process::Command {
        // bubblewrap takes the filter only as an open file.
        let mut command = tokio::process::Command::new("/bin/sh");
        command
            .args(["-c", r#"exec "$@" 3<"$0""#])
            .arg(self.scratch.folder.join("filter"))
            .args(self.config.copy_view().map(|view| view.entry(Path::new("/"))).unwrap_or_default())
            .arg(&self.bubblewrap.program);
        // What the command leaves running ends with it, and so cannot write after the project has been looked at.
        command.args(["--unshare-all", "--cap-drop", "ALL", "--seccomp", "3", "--die-with-parent"]);
        command.args(self.mounts.arguments()).arg("--chdir").arg(real(folder));
        command.args([OsString::from("--"), shell.into(), "-c".into(), script.into()]);
        command.env_clear().envs(self.config.without_credentials(variables)).envs(self.mounts.variables());
        command
    }

    /// The places that other programs run, that are new since the command began, and that may be its work. It blocks.
    pub fn new_places(&self, store: &Store) -> Vec<PathBuf> {
        // They reach the project only if the attempt is taken, and are asked about then.
        if self.config.copy_view().is_some() {
            return Vec::new();
        }
        let mut new = self.places.new_ones(&mut self.scratch.places.lock());
        new.retain(|place| !places::is_the_users(place, &self.config, store));
        new
    }

    /// Puts each such place out of action at once, and asks whether it may stay. Returns what the model is told.
    pub async fn review(self, user: &UserChannel) -> Result<Option<String>> {
        const KEEP: &str = "Keep them";
        const HOLD: &str = "Leave them renamed, as NAME.held";
        if !self.bubblewrap.has_overlays {
            let why = "In the sandbox, package caches are read-only: this bubblewrap or kernel cannot lay overlays.";
            user.warn_once("overlays", why);
        }
        let (config, store) = (self.config.clone(), user.runner.checkpoints.clone());
        let tried =
            blocking(move || Ok(Vec::from_iter(self.new_places(&store).iter().map(|place| places::hold(place)))))
                .await?;
        let warn = |error: &Error| {
            user.event(Event::warning(format!("A command has made what other programs may run. {error}")))
        };
        let held = Vec::from_iter(tried.into_iter().filter_map(|held| held.inspect_err(warn).ok()));
        if held.is_empty() {
            return Ok(None);
        }
        let names = Vec::from_iter(held.iter().map(|(place, _)| config.display_path(place)));
        let message = "These appeared during a command in the sandbox, and other programs may run them. Keep them?";
        let question = Question::new(QuestionKind::Write, message, &[KEEP, HOLD]).with_detail(&names.join("\n"));
        let answer = user.ask(question).await;
        let are_kept = answer.as_deref() == Some(KEEP);
        let is_back = |(place, held): &(PathBuf, PathBuf)| {
            place.symlink_metadata().is_err() && std::fs::rename(held, place).is_ok()
        };
        let still_held = held.iter().filter(|pair| !(are_kept && is_back(pair)));
        let still_held = Vec::from_iter(still_held.map(|(_, held)| config.display_path(held))).join(", ");
        if still_held.is_empty() {
            return Ok(None);
        }
        let said =
            format!("Other programs would run what appeared during the command, so it was renamed: {still_held}");
        if answer.as_deref() != Some(HOLD) {
            user.event(Event::warning(one_line(said.chars(), 1000)));
        }
        Ok(Some(format!("[{said}]")))
    }
}

/// What the model is told of a confined command that has failed, or whose line or output speaks of a limit.
pub fn explain(line: &str, output: &str, has_failed: bool, can_leave: bool) -> Option<String> {
    const NO_WRITING: &str = "it can write only in the project and /tmp, and not in .git or what other programs run";
    const NO_NETWORK: &str = "it has no network, and reaches only the servers that it starts itself";
    static IN_OUTPUT: LazyLock<[(Regex, &str); 3]> = LazyLock::new(|| {
        let unreachable = r"(?i)network is unreachable|resolve host|name resolution|connection refused|failed to connect|\b(EAI_AGAIN|ENOTFOUND|ENETUNREACH|ECONNREFUSED)\b";
        [
            (pattern(r"(?i)read-only file system|\bEROFS\b|resource busy"), NO_WRITING),
            (pattern(unreachable), NO_NETWORK),
            (pattern(r"(?i)address family not supported|\bEAFNOSUPPORT\b"), "it cannot use Unix sockets"),
        ]
    });
    // These may fail without a word.
    static IN_LINE: LazyLock<[(Regex, &str); 2]> = LazyLock::new(|| {
        [
            (pattern(r"\bgit +(stash|add|commit|checkout|switch|reset|restore|merge|rebase|rm|mv)\b"), NO_WRITING),
            (pattern(r"(?m)[^&]&( |$)"), "all that it has started has ended with it"),
        ]
    });
    let found = |signs: &'static [(Regex, &str)], text| signs.iter().filter(move |(sign, _)| sign.is_match(text));
    let causes = IndexSet::<&str>::from_iter(found(&*IN_OUTPUT, output).chain(found(&*IN_LINE, line)).map(|it| it.1));
    if !can_leave {
        let cause = found(&IN_OUTPUT[1..], output).chain(found(&IN_LINE[1..], line)).next();
        return cause.map(|(_, cause)| format!("[This ran in a sandbox that it cannot leave: {cause}.]"));
    }
    let in_general =
        "it has no network and no credentials, cannot write in .git, and has a /tmp that other tools do not see";
    let causes =
        if causes.is_empty() { has_failed.then_some(in_general)?.into() } else { Vec::from_iter(causes).join("; ") };
    Some(format!(
        "[This ran in a sandbox: {causes}. If that is in the way, run it again with `{OUTSIDE_MARK}` as its first line, and the user is asked.]"
    ))
}
