//! Pi's settings, models, credentials and trust. The only reader of the environment; it never writes.

mod catalog;
pub mod commands;
mod credentials;
pub mod markdown_file;
pub mod model_spec;
pub mod models;
pub mod resources;
mod selection;
mod settings;
mod thinking;
mod work_copy;

use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use credentials::Credential;
pub use credentials::{Access, HIDDEN_KEY, KeyPlace};
use macro_rules_attribute::apply;
use model_spec::{ModelSpec, ModelsFile, Provider};
use serde::de::DeserializeOwned;
use serde_json::Value;
pub use settings::{CheckpointLimits, Network};
use settings::{Settings, stated};
pub use thinking::ThinkingLevel;
pub use work_copy::{CopyView, WorkCopy};

use crate::{
    error::{ErrorKind, Result},
    git::Git,
    lenient::{Layer, Table, read_with_misfits},
    platform,
    store::folder::{Storage, real},
    text::without_bom,
};

/// What the user chose for pitree itself: by flag, or in the editor's user-level settings.
#[apply(wire)]
#[derive(Default)]
pub struct Options {
    /// Default `auto`.
    pub engine: Option<EngineChoice>,
    /// Whether a shell command, an unknown tool, or a write outside the root or to a file that other programs run, asks first. Default true.
    pub approvals: Option<bool>,
    /// Commands run confined, and do not ask. All else that would reach outside the project asks then, whatever `approvals` says.
    pub sandbox: Option<bool>,
    /// Sessions can be read and arranged, but no model, tool or Pi runs.
    pub restricted: Option<bool>,
    /// Whether turns get checkpoints. Default true, unless Pi's settings turn them off.
    pub checkpoints: Option<bool>,
    /// How long runs and jobs go on with no client. Default 0.
    pub outlive_seconds: Option<u32>,
    /// Overrides Pi's saved trust in every project.
    pub trust_project: Option<bool>,
    /// Projects in these folders are trusted.
    pub trusted_folders: Option<Vec<String>>,
    pub session_dir: Option<String>,
    /// `provider/id`, or a part of an id, for new sessions. `:level` after it sets the thinking level.
    pub model: Option<String>,
    /// As Pi's `--tools`: names and patterns that replace the default tools, or `+name` and `-name`.
    pub tools: Option<Vec<String>>,
    /// Default: `pi` on PATH.
    pub pi_path: Option<String>,
    /// Default `https://api.github.com`.
    pub github_api_url: Option<String>,
    /// A page that shows a gist; `{id}` stands for the gist's id.
    pub share_viewer_url: Option<String>,
}

#[apply(wire_enum)]
#[derive(Default, clap::ValueEnum)]
pub enum EngineChoice {
    #[default]
    Auto,
    Builtin,
    Pi,
}

pub struct Environment {
    variables: HashMap<String, String>,
    pub cwd: PathBuf,
    pub options: Options,
}

impl Environment {
    pub fn capture(options: Options) -> Result<Self> {
        let cwd = std::env::current_dir().map_err(crate::error::Error::io("find", Path::new("the current folder")))?;
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        Ok(Self { variables: std::env::vars_os().filter_map(text).collect(), cwd, options })
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn home(&self) -> PathBuf {
        self.variable(platform::HOME_VARIABLE).map(PathBuf::from).or_else(std::env::home_dir).unwrap_or_default()
    }

    /// Resolves `~` and relative paths.
    pub fn path(&self, text: &str, base: &Path) -> PathBuf {
        Path::new(text)
            .strip_prefix("~")
            .map_or_else(|_| base.join(text), |rest| self.home().join(rest))
            .components()
            .collect()
    }

    pub fn program(&self, name: &str) -> Option<PathBuf> {
        let name = if name.contains(['/', '\\']) { self.path(name, &self.cwd) } else { name.into() };
        which::which_in(name, self.variable("PATH").or(self.variable("Path")), &self.cwd).ok()
    }

    /// The absolute ones on PATH.
    pub fn program_folders(&self) -> Vec<PathBuf> {
        std::env::split_paths(self.variable("PATH").unwrap_or_default()).filter(|it| it.is_absolute()).collect()
    }

    pub fn variables(&self) -> &HashMap<String, String> {
        &self.variables
    }

    pub fn git(&self) -> Git {
        Git::new(|name| self.variable(name))
    }

    pub fn own_program(&self) -> Result<PathBuf> {
        std::env::current_exe().map_err(crate::error::Error::io("find", Path::new("pitree itself")))
    }

    pub fn pi(&self) -> Option<PathBuf> {
        self.program(self.options.pi_path.as_deref().unwrap_or("pi"))
    }

    /// Where drafts and the like are kept.
    pub fn data_folder(&self) -> PathBuf {
        let chosen = self.variable(platform::DATA_VARIABLE).map(PathBuf::from).filter(|it| it.is_absolute());
        chosen.unwrap_or_else(|| self.home().join(platform::DATA_IN_HOME)).join("pitree")
    }

    fn agent_dir(&self) -> PathBuf {
        self.path(self.variable("PI_CODING_AGENT_DIR").unwrap_or("~/.pi/agent"), &self.cwd)
    }
}

/// `PITREE_LOG`. It is read before there is an [`Environment`], so that the start is logged too.
pub fn log_level() -> Option<String> {
    std::env::var("PITREE_LOG").ok().filter(|level| !level.is_empty())
}

/// The configuration as it is now for one project. Loading is cheap, so an edited file counts at once.
pub struct Config {
    pub env: Arc<Environment>,
    /// Whose settings, rules and sessions count.
    pub project: PathBuf,
    /// Where tools and commands work, as they see it.
    pub work_folder: PathBuf,
    /// For an attempt, what is really there.
    pub copy: Option<Arc<WorkCopy>>,
    pub agent_dir: PathBuf,
    pub trusted: bool,
    /// Files that could not be read. Browsing goes on without them; running does not.
    pub faults: Vec<String>,
    /// Values in them that are of no use, and are ignored.
    pub warnings: Vec<String>,
    /// A trusted project's over the user's.
    settings: Settings,
    user_settings: Settings,
    /// Empty unless the project is trusted.
    project_settings: Settings,
    project_session_dir: Option<String>,
    providers: Table<Provider>,
    /// By provider. It is large, so it is read at first need.
    fetched_models: OnceLock<HashMap<String, Vec<ModelSpec>>>,
    auth: Table<Credential>,
}

impl Config {
    pub fn load(env: &Arc<Environment>, cwd: &Path) -> Self {
        let agent_dir = env.agent_dir();
        let mut report = Report::default();
        let user_settings: Settings = report.read(&agent_dir.join("settings.json"));
        let auth = report.read(&agent_dir.join("auth.json"));
        let trust = report.read(&agent_dir.join("trust.json"));
        let ModelsFile { providers } = report.read(&agent_dir.join("models.json"));
        let trusted = is_trusted(env, &real(cwd), &trust, &user_settings);
        let mut unheeded = Report::default();
        let project: Settings = if trusted { &mut report } else { &mut unheeded }.read(&cwd.join(".pi/settings.json"));
        let project_session_dir = project.session_dir.clone();
        let project_settings = if trusted { project } else { Settings::default() };
        let mut settings = user_settings.clone();
        settings.overlay(&project_settings);
        Self {
            env: env.clone(),
            project: cwd.to_owned(),
            work_folder: cwd.to_owned(),
            copy: None,
            agent_dir,
            trusted,
            faults: report.faults,
            warnings: report.warnings,
            settings,
            user_settings,
            project_settings,
            project_session_dir,
            providers,
            fetched_models: OnceLock::new(),
            auth,
        }
    }

    pub fn storage(&self) -> Storage {
        let env = &self.env;
        let given = env.options.session_dir.as_deref().or(env.variable("PI_CODING_AGENT_SESSION_DIR"));
        let setting = stated(&self.project_session_dir).or(stated(&self.settings.session_dir));
        let cache =
            env.variable(platform::CACHE_VARIABLE).map_or(env.home().join(platform::CACHE_IN_HOME), PathBuf::from);
        Storage {
            cwd: self.project.clone(),
            base: self.agent_dir.join("sessions"),
            custom: given.or(setting).map(|folder| env.path(folder, &self.project)),
            cache: cache.join("pitree"),
            git: env.git(),
        }
    }

    /// Whether a tool call that could do harm needs the user's word.
    pub fn asks_first(&self) -> bool {
        self.env.options.approvals != Some(false) || self.env.options.sandbox == Some(true)
    }

    /// Fails unless a model or a tool may run with this configuration.
    pub fn allow_running(&self) -> Result<()> {
        if self.env.options.restricted == Some(true) {
            return Err(ErrorKind::Restricted.because("Nothing runs in an untrusted workspace. Trust it to go on."));
        }
        self.faults.first().map_or(Ok(()), |fault| Err(ErrorKind::Config.because(fault)))
    }
}

fn is_trusted(env: &Environment, cwd: &Path, saved: &Table<bool>, settings: &Settings) -> bool {
    let options = &env.options;
    let listed = options.trusted_folders.iter().flatten().any(|it| cwd.starts_with(real(&env.path(it, &env.home()))));
    let saved = || cwd.ancestors().find_map(|folder| saved.get(&*folder.to_string_lossy()).copied());
    let decision = options.trust_project.or(listed.then_some(true)).or_else(saved);
    options.restricted != Some(true) && decision.unwrap_or(stated(&settings.default_project_trust) == Some("always"))
}

/// What was wrong with the files. It never quotes them, since they may hold keys.
#[derive(Default)]
struct Report {
    faults: Vec<String>,
    warnings: Vec<String>,
}

impl Report {
    fn read<T: DeserializeOwned + Default>(&mut self, path: &Path) -> T {
        let shown = path.display();
        match read_object(path).map(read_with_misfits) {
            Ok((read, misfits)) => {
                let warning = |key| format!("\"{key}\" in {shown} has a value that it cannot take, and is ignored.");
                self.warnings.extend(misfits.into_iter().map(warning));
                read
            }
            Err(cause) => {
                self.faults.push(format!("{shown} cannot be read: {cause}. Mend or remove it."));
                T::default()
            }
        }
    }
}

/// Comments and trailing commas are allowed. A missing or empty file is `null`.
fn read_object(path: &Path) -> Result<Value, String> {
    let text = match fs::read_to_string(path) {
        Ok(text) if !without_bom(&text).trim().is_empty() => text,
        Err(cause) if !matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Err(cause.to_string());
        }
        _ => return Ok(Value::Null),
    };
    let value: Value = serde_json_lenient::from_str(without_bom(&text)).map_err(|cause| cause.to_string())?;
    Some(value).filter(Value::is_object).ok_or_else(|| "it is not a JSON object".into())
}
