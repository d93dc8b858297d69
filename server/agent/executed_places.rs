//! The places whose files other programs run unasked: git's hooks, Pi's extensions, an editor's or a shell's start-up.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{config::Config, data::ApprovalRules, git::Layout, store::folder::real};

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
    "lefthook.yml",
    ".lefthook.yml",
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
    "mise.toml",
    ".mise.toml",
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
    ".pnpmfile.cjs",
];

/// In the home folder.
const IN_HOME: [&str; 4] = [".config", ".local/bin", ".local/share/nvim", "Library/LaunchAgents"];

/// `path` is absolute and has no `..`.
pub fn is_executed(config: &Config, path: &Path) -> bool {
    let project = real(&config.work_folder);
    // The folders above the project are the user's choice: one may well work in `~/.cargo/git`.
    let own_part = path.strip_prefix(&project).unwrap_or(path);
    let has_listed_name = own_part.iter().any(|name| is_listed(&name.to_string_lossy()));
    let is_inside = |place: PathBuf| path.starts_with(&place) && !project.starts_with(&place);
    has_listed_name || path.starts_with(real(&config.agent_dir)) || elsewhere(config, &project).any(is_inside)
}

/// Some file systems ignore case, and Windows drops dots and spaces at the end of a name.
fn is_listed(name: &str) -> bool {
    let name = name.trim_end_matches(['.', ' ']).to_lowercase();
    NAMES.contains(&name.as_str()) || name.ends_with(".code-workspace")
}

/// The places that no listed name gives away: where a link of such a name leads, and where git is told to look.
fn elsewhere(config: &Config, project: &Path) -> impl Iterator<Item = PathBuf> {
    let mut places: Vec<PathBuf> = NAMES.iter().map(|name| project.join(name)).collect();
    places.extend(IN_HOME.map(|name| config.env.home().join(name)));
    places.push(ApprovalRules::folder(&config.env.data_folder()));
    if let Some(repository) = config.env.git().around(project) {
        let Layout { git_folder, common_folder, hooks, sources, .. } = repository.layout();
        places.extend(fs::read_dir(&hooks).into_iter().flatten().flatten().map(|hook| hook.path()));
        places.extend([git_folder, common_folder, hooks].into_iter().chain(sources));
    }
    places.into_iter().map(|place| real(&place))
}
