//! The settings of Pi's that pitree honours, with Pi's defaults.

use std::{path::PathBuf, time::Duration};

use serde::Deserialize;
use serde_json::Value;

use globset::Glob;

use super::{Config, ThinkingLevel};
use crate::{
    error::{ErrorKind, Result},
    lenient::{List, Table},
    platform,
    session::{ModelRef, rows::Filter},
};

layered! {
    /// `settings.json`
    pub(super) struct Settings {
        pub default_provider: Option<String>,
        pub default_model: Option<String>,
        pub default_project_trust: Option<String>,
        pub session_dir: Option<String>,
        pub skills: List<String>,
        pub prompts: List<String>,
        pub extensions: List<String>,
        pub enabled_models: Option<List<String>>,
        http_proxy: Option<String>,
        http_idle_timeout_ms: Option<IdleTimeout>,
        default_thinking_level: Option<ThinkingLevel>,
        model_thinking_levels: Table<Option<ThinkingLevel>>,
        thinking_budgets: Table<Option<u64>>,
        default_tools: Option<List<String>>,
        tree_filter_mode: Option<Filter>,
        enable_skill_commands: Option<bool>,
        steering_mode: Option<String>,
        shell_path: Option<String>,
        shell_command_prefix: Option<String>,
        branch_summary: BranchSummarySettings,
        images: ImageSettings,
        compaction: CompactionSettings,
        retry: RetrySettings,
        pitree: OwnSettings,
    }
}

layered! {
    /// They are among Pi's, so that both editors, the command line and terminal Pi go by the same.
    struct OwnSettings {
        checkpoints: CheckpointSettings,
        max_requests_per_turn: Option<u64>,
    }
}

layered! {
    struct CheckpointSettings {
        enabled: Option<bool>,
        max_file_megabytes: Option<f64>,
        max_files: Option<usize>,
        max_disk_megabytes: Option<f64>,
    }
}

layered! {
    struct BranchSummarySettings {
        skip_prompt: Option<bool>,
    }
}

layered! {
    struct ImageSettings {
        block_images: Option<bool>,
    }
}

layered! {
    /// The counts stay raw, because a wrong one is an error and not the default.
    struct CompactionSettings {
        enabled: Option<bool>,
        reserve_tokens: Option<Value>,
        keep_recent_tokens: Option<Value>,
        model_overrides: Table<CompactionSettings>,
    }
}

layered! {
    struct RetrySettings {
        enabled: Option<bool>,
        max_retries: Option<u64>,
        base_delay_ms: Option<u64>,
        max_agent_delay_ms: Option<u64>,
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum IdleTimeout {
    Disabled,
    #[serde(untagged)]
    Milliseconds(f64),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Network {
    /// For `http` and for `https`. Without them, the environment's count.
    pub proxies: Option<[String; 2]>,
    /// How long a server may send nothing at all.
    pub idle_timeout: Option<Duration>,
}

pub struct Compaction {
    pub enabled: bool,
    pub reserve_tokens: u64,
    pub keep_recent_tokens: u64,
}

#[derive(Clone, Copy)]
pub struct CheckpointLimits {
    pub file_bytes: u64,
    pub files: usize,
    /// For all projects together.
    pub disk_bytes: u64,
}

pub struct Retry {
    pub attempts: u32,
    pub first_delay: Duration,
    pub longest_delay: Duration,
}

/// An empty text counts as none.
pub(super) fn stated(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

fn token_count(key: &str, given: Option<&Value>, default: u64) -> Result<u64> {
    let Some(value) = given else { return Ok(default) };
    let wrong = || format!("compaction.{key} in settings.json is {value}; give a whole number.");
    crate::lenient::unquoted(value).map_err(|_| ErrorKind::Config.because(wrong()))
}

impl Config {
    pub fn tree_filter(&self) -> Filter {
        self.settings.tree_filter_mode.unwrap_or_default()
    }

    pub fn skips_summary_prompt(&self) -> bool {
        self.settings.branch_summary.skip_prompt == Some(true)
    }

    pub fn lists_skill_commands(&self) -> bool {
        self.settings.enable_skill_commands != Some(false)
    }

    /// Otherwise each step takes one steering message.
    pub fn steers_with_all(&self) -> bool {
        self.settings.steering_mode.as_deref() == Some("all")
    }

    pub fn blocks_images(&self) -> bool {
        self.settings.images.block_images == Some(true)
    }

    pub fn compaction(&self, model: Option<&ModelRef>) -> Result<Compaction> {
        let general = &self.settings.compaction;
        let own = model.and_then(|model| general.model_overrides.get(&model.to_string())).unwrap_or(general);
        let reserve = own.reserve_tokens.as_ref().or(general.reserve_tokens.as_ref());
        let keep = own.keep_recent_tokens.as_ref().or(general.keep_recent_tokens.as_ref());
        Ok(Compaction {
            enabled: general.enabled.unwrap_or(true),
            reserve_tokens: token_count("reserveTokens", reserve, 16_384)?,
            keep_recent_tokens: token_count("keepRecentTokens", keep, 20_000)?,
        })
    }

    pub fn retry(&self) -> Retry {
        let retry = &self.settings.retry;
        Retry {
            attempts: if retry.enabled == Some(false) { 0 } else { retry.max_retries.unwrap_or(3).min(100) as u32 },
            first_delay: Duration::from_millis(retry.base_delay_ms.unwrap_or(2000)),
            longest_delay: Duration::from_millis(retry.max_agent_delay_ms.unwrap_or(60_000)),
        }
    }

    pub fn network(&self) -> Network {
        let proxy = |variable: &str, setting: &str| {
            self.env.variable(variable).or(self.env.variable(&variable.to_uppercase())).unwrap_or(setting).to_owned()
        };
        // As in Pi, a project cannot send requests through a proxy of its choice.
        let setting = self.user_settings.http_proxy.as_deref().map(str::trim).filter(|it| !it.is_empty());
        let idle_ms = match self.settings.http_idle_timeout_ms {
            Some(IdleTimeout::Milliseconds(given)) => u64::from(given as u32),
            Some(IdleTimeout::Disabled) => 0,
            None => 300_000,
        };
        Network {
            proxies: setting.map(|setting| ["http_proxy", "https_proxy"].map(|variable| proxy(variable, setting))),
            idle_timeout: (idle_ms > 0).then(|| Duration::from_millis(idle_ms)),
        }
    }

    pub fn max_requests_per_turn(&self) -> u64 {
        self.settings.pitree.max_requests_per_turn.unwrap_or(500).max(1)
    }

    pub fn takes_checkpoints(&self) -> bool {
        self.env.options.checkpoints != Some(false) && self.settings.pitree.checkpoints.enabled != Some(false)
    }

    pub fn checkpoint_limits(&self) -> CheckpointLimits {
        /// A file is held in memory, and SQLite takes no value over 1 GB.
        const LARGEST_FILE: u64 = 500_000_000;
        let given = &self.settings.pitree.checkpoints;
        let bytes = |megabytes: Option<f64>, default: f64| (megabytes.unwrap_or(default) * 1e6) as u64;
        CheckpointLimits {
            file_bytes: bytes(given.max_file_megabytes, 20.0).min(LARGEST_FILE),
            files: given.max_files.unwrap_or(250_000),
            disk_bytes: bytes(given.max_disk_megabytes, 2000.0),
        }
    }

    pub fn default_thinking(&self, model: &ModelRef) -> ThinkingLevel {
        let own = self.settings.model_thinking_levels.get(&model.to_string()).copied().flatten();
        let chosen = self.chosen_model().filter(|chosen| chosen.model == *model).and_then(|chosen| chosen.level);
        chosen.or(own).or(self.settings.default_thinking_level).unwrap_or(ThinkingLevel::Medium)
    }

    pub fn thinking_budget(&self, level: ThinkingLevel) -> u64 {
        let (level, default) = match level {
            ThinkingLevel::Minimal => (level, 1024),
            ThinkingLevel::Low => (level, 2048),
            ThinkingLevel::Medium => (level, 8192),
            _ => (ThinkingLevel::High, 16_384),
        };
        self.settings.thinking_budgets.get(level.name()).copied().flatten().unwrap_or(default)
    }

    /// Plain names in `defaultTools` or `--tools` replace the set so far; `+name` and `-name` change it.
    pub fn enables_tool(&self, name: &str) -> bool {
        let lists = [&self.user_settings.default_tools, &self.project_settings.default_tools];
        let lists = lists.into_iter().flatten().map(|listed| &listed[..]).chain(self.env.options.tools.as_deref());
        lists.fold(true, |enabled, listed| {
            if let Some(change) = listed.iter().rfind(|it| it.strip_prefix(['+', '-']) == Some(name)) {
                return change.starts_with('+');
            }
            let only_changes = !listed.is_empty() && listed.iter().all(|it| it.starts_with(['+', '-']));
            let matches = |pattern: &String| Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(name));
            if only_changes { enabled } else { listed.iter().any(matches) }
        })
    }

    pub fn shell(&self) -> Result<PathBuf> {
        let found = match stated(&self.settings.shell_path) {
            Some(chosen) => self.env.program(chosen),
            None => platform::SHELLS.iter().find_map(|shell| self.env.program(shell)),
        };
        found.ok_or_else(|| ErrorKind::Config.because("No shell was found. Set shellPath in settings.json."))
    }

    pub fn shell_prefix(&self) -> Option<&str> {
        stated(&self.settings.shell_command_prefix)
    }
}
