//! The one module that talks to git. But for `commit`, it only reads, and only by commands that run no hook, filter,
//! monitor or other program that a repository's configuration names. Where git is missing or fails, an answer is empty.

pub mod commit;
mod copying;
mod history;
mod objects;
mod settings;
mod worktrees;

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
};

pub use copying::{copy_repository, copy_without_objects};
pub use history::{Event, EventKind, Head};
pub use objects::{Blob, Index, Objects};
pub use settings::Layout;
pub use worktrees::{BranchHistory, Worktrees};

/// Those that lead to the user's own configuration. Others could lead to another repository.
const VARIABLES: [&str; 9] = [
    "PATH",
    "Path",
    "HOME",
    "USERPROFILE",
    "SYSTEMROOT",
    "XDG_CONFIG_HOME",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_NOSYSTEM",
];

/// The user's git, if they have one.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Git(Arc<Vec<(&'static str, String)>>);

/// One working tree.
#[derive(Clone)]
pub struct Repository {
    pub top: PathBuf,
    git: Git,
}

pub fn is_top(folder: &Path) -> bool {
    folder.join(".git").exists()
}

/// Of a linked worktree.
pub fn main_checkout(top: &Path) -> Option<PathBuf> {
    let pointed =
        |file: PathBuf, start| Some(std::fs::read_to_string(file).ok()?.strip_prefix(start)?.trim().to_owned());
    let own = top.join(pointed(top.join(".git"), "gitdir:")?);
    let common = own.join(pointed(own.join("commondir"), "")?).canonicalize().ok()?;
    common.parent().filter(|_| common.ends_with(".git")).map(Path::to_owned)
}

impl Git {
    pub fn new<'a>(variable: impl Fn(&str) -> Option<&'a str>) -> Self {
        Self(Arc::new(VARIABLES.iter().filter_map(|&name| Some((name, variable(name)?.to_owned()))).collect()))
    }

    /// `path` has no symlinks, and need not exist.
    pub fn around(&self, path: &Path) -> Option<Repository> {
        path.ancestors().find(|folder| is_top(folder)).map(|top| self.at(top))
    }

    pub fn at(&self, top: &Path) -> Repository {
        Repository { top: top.to_owned(), git: self.clone() }
    }

    fn variable(&self, wanted: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.as_str())
    }
}

impl Repository {
    /// Git's folder, or the file that says where that is.
    pub fn entry(&self) -> PathBuf {
        self.top.join(".git")
    }

    /// As git spells a file that is inside.
    pub fn name_of(&self, file: &Path) -> Option<String> {
        let names: Option<Vec<&str>> = file.strip_prefix(&self.top).ok()?.iter().map(OsStr::to_str).collect();
        Some(names?.join("/"))
    }

    fn program(&self) -> Option<PathBuf> {
        // A relative folder on the path must not be looked for in the repository.
        let outside = self.top.ancestors().last()?;
        which::which_in("git", self.git.variable("PATH").or(self.git.variable("Path")), outside).ok()
    }

    fn command(&self, arguments: &[&str]) -> Option<Command> {
        let mut command = Command::new(self.program()?);
        command
            .env_clear()
            .envs(self.git.0.iter().cloned())
            .env("GIT_NO_LAZY_FETCH", "1")
            .env("GIT_ALLOW_PROTOCOL", "");
        // Named outright, a repository is also read if another user owns it, and git looks for none further up.
        command.env("GIT_DIR", self.entry()).env("GIT_WORK_TREE", &self.top).current_dir(&self.top);
        command.args(["--no-pager", "--no-optional-locks", "--literal-pathspecs"]);
        command.args(["-c", "core.fsmonitor=", "-c", "log.showSignature=false"]).args(arguments);
        command.stdin(Stdio::null()).stderr(Stdio::null());
        Some(command)
    }

    /// What it prints, without the last line's end. `None` if it fails.
    fn ask(&self, arguments: &[&str]) -> Option<String> {
        let output = self.command(arguments)?.output().ok().filter(|output| output.status.success())?;
        let text = String::from_utf8_lossy(&output.stdout);
        Some(text.strip_suffix('\n').unwrap_or(&text).to_owned())
    }
}
