//! The places whose files other programs run unasked: git's hooks, Pi's extensions, an editor's or a shell's start-up.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{config::Config, git::Layout, store::folder::real};

/// Files and folders, at any depth.
const NAMES: &[&str] = &[
    // Version control and its hooks
    ".git",
    ".gitconfig",
    ".githooks",
    ".hg",
    ".jj",
    ".husky",
    ".pre-commit-config.yaml",
    ".lefthook",
    ".lefthook-local",
    // Coding agents
    ".pi",
    ".claude",
    ".codex",
    ".cursor",
    ".gemini",
    ".mcp.json",
    // Editors
    ".vscode",
    ".devcontainer",
    ".devcontainer.json",
    ".idea",
    ".zed",
    ".helix",
    ".nvim.lua",
    ".nvimrc",
    ".exrc",
    ".lazy.lua",
    ".neoconf.json",
    ".vim",
    ".vimrc",
    ".dir-locals.el",
    ".emacs",
    ".emacs.d",
    // Shells, and what they load on entering a folder
    ".envrc",
    ".direnv",
    ".mise",
    ".config",
    ".bashrc",
    ".bash_profile",
    ".bash_login",
    ".profile",
    ".zshrc",
    ".zshenv",
    ".zprofile",
    ".ssh",
    // What an editor's language server or any command of the tool runs
    ".cargo",
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    "pyvenv.cfg",
    ".pnpmfile.cjs",
];

/// In the home folder.
const IN_HOME: [&str; 4] = [".config", ".local/bin", ".local/share/nvim", "Library/LaunchAgents"];

/// Each is a whole family of settings files, such as `lefthook-local.yaml` or `.mise.dev.toml`.
const SETTINGS_STEMS: [&str; 2] = ["lefthook", "mise"];
const SETTINGS_ENDINGS: [&str; 5] = [".toml", ".yml", ".yaml", ".json", ".jsonc"];

pub struct ExecutedPlaces {
    project: PathBuf,
    agent_dir: PathBuf,
    elsewhere: Vec<PathBuf>,
}

impl ExecutedPlaces {
    pub fn of(config: &Config) -> Self {
        let project = real(&config.work_folder);
        Self { elsewhere: elsewhere(config, &project), project, agent_dir: real(&config.agent_dir) }
    }

    /// `path` is absolute and has no `..`.
    pub fn hold(&self, path: &Path) -> bool {
        // The folders above the project are the user's choice: one may well work in `~/.cargo/git`.
        let mut own_part = path.ancestors().take_while(|part| *part != self.project);
        let is_place = |part: &Path| is_listed(&part.file_name().unwrap_or_default().to_string_lossy());
        let has_programs = |folder: &Path| programs_in(folder).is_some_and(|it| path.starts_with(it));
        own_part.any(|part| is_place(part) || has_programs(part))
            || path.starts_with(&self.agent_dir)
            || self.elsewhere.iter().any(|place| path.starts_with(place))
    }
}

/// Some file systems ignore case, and Windows drops dots and spaces at the end of a name.
pub fn is_listed(name: &str) -> bool {
    let name = name.trim_end_matches(['.', ' ']).to_lowercase();
    let stem = name.trim_start_matches('.').split(['.', '-']).next().unwrap_or_default();
    let is_settings = SETTINGS_STEMS.contains(&stem) && SETTINGS_ENDINGS.iter().any(|ending| name.ends_with(ending));
    NAMES.contains(&name.as_str()) || name.ends_with(".code-workspace") || is_settings
}

fn is_virtual_environment(folder: &Path) -> bool {
    folder.ends_with(".venv") || folder.join("pyvenv.cfg").exists()
}

/// If `folder` holds installed packages, the part of it that editors and shells start. Python runs what it finds anywhere
/// in a virtual environment.
pub fn programs_in(folder: &Path) -> Option<PathBuf> {
    match folder.ends_with("node_modules") {
        true => Some(folder.join(".bin")),
        false => is_virtual_environment(folder).then(|| folder.to_owned()),
    }
}

/// The places that no listed name gives away: where a link of such a name leads, and where git and the shell are told
/// to look. They need not exist, and none holds the whole project.
pub fn elsewhere(config: &Config, project: &Path) -> Vec<PathBuf> {
    let in_project = fs::read_dir(project).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut places = Vec::from_iter(
        in_project.filter(|it| it.is_symlink() && is_listed(&it.file_name().unwrap_or_default().to_string_lossy())),
    );
    places.extend(IN_HOME.map(|name| config.env.home().join(name)));
    places.extend([config.env.data_folder(), config.storage().cache, config.agent_dir.clone()]);
    places.extend(config.env.program_folders());
    if let Some(repository) = config.env.git().around(project) {
        let Layout { git_folder, common_folder, hooks, sources, .. } = repository.layout();
        places.extend(fs::read_dir(&hooks).into_iter().flatten().flatten().map(|hook| hook.path()));
        places.extend([git_folder, common_folder, hooks].into_iter().chain(sources));
    }
    let followed =
        |place: PathBuf| real(&place.read_link().map_or(place.clone(), |target| place.with_file_name(target)));
    places.into_iter().map(followed).filter(|place| !project.starts_with(place)).collect()
}
