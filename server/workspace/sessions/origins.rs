//! Where the sessions of a list belong, in words, if that is not simply the folder that was asked about.

use std::path::{Path, PathBuf};

use foldhash::HashMap;

use crate::{
    git::{BranchHistory, Worktrees},
    store::{
        catalog::Summary,
        folder::{Scope, Storage, real},
    },
    text::one_line,
};

const MAX_CHARS: usize = 200;

pub(crate) struct Origins<'a> {
    storage: &'a Storage,
    scope: Scope,
    repository: Option<Worktrees>,
    /// By a session's folder.
    known: HashMap<PathBuf, (Option<String>, Option<BranchHistory>)>,
}

#[derive(Default)]
pub(crate) struct SessionOrigin {
    /// The folder, unless it is the one asked about, and the branch.
    pub text: Option<String>,
    pub branch: Option<String>,
}

impl<'a> Origins<'a> {
    pub fn new(storage: &'a Storage, scope: Scope) -> Self {
        let repository = matches!(scope, Scope::Repository | Scope::All).then(|| storage.worktrees());
        Self { storage, scope, repository: repository.flatten(), known: HashMap::default() }
    }

    pub fn of(&mut self, summary: &Summary) -> SessionOrigin {
        if self.scope == Scope::Folder {
            return SessionOrigin::default();
        }
        if !self.known.contains_key(&summary.cwd) {
            self.known.insert(summary.cwd.clone(), self.describe(&summary.cwd));
        }
        let (folder, history) = &self.known[&summary.cwd];
        let branch = history.as_ref().and_then(|history| history.at(summary.modified));
        let branch = branch.map(|name| one_line(name.chars(), MAX_CHARS));
        let text = match (folder, &branch) {
            (Some(folder), Some(branch)) => Some(format!("{folder} · {branch}")),
            _ => folder.clone().or(branch.clone()),
        };
        SessionOrigin { text, branch }
    }

    fn describe(&self, cwd: &Path) -> (Option<String>, Option<BranchHistory>) {
        let located = self.repository.as_ref().and_then(|repository| repository.locate(&real(cwd)));
        let folder = match &located {
            _ if self.storage.owns(cwd) => None,
            _ if self.scope == Scope::BeforeAMove => Some(format!("from {}", cwd.display())),
            Some((worktree, _)) if self.scope == Scope::Repository => {
                let beside = worktree.top.parent().unwrap_or(&worktree.top);
                real(cwd).strip_prefix(beside).ok().map(|short| short.display().to_string())
            }
            _ => Some(cwd.display().to_string()),
        };
        (folder.map(|text| one_line(text.chars(), MAX_CHARS)), located.map(|(worktree, _)| worktree.branches()))
    }
}
