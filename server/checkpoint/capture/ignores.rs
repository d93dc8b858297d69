//! What is ignored in a folder, by git's rules, whether or not it is in a repository. What git tracks never is.

use std::{path::Path, sync::Arc};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::repositories::{KnownRepository, Repositories};
use crate::git;

/// The weaker first.
const FILES: [&str; 2] = [".gitignore", ".ignore"];

/// Whether a change to what has this name can change the rules of its folder.
pub fn holds_rules(name: &str) -> bool {
    name == ".git" || FILES.contains(&name)
}

#[derive(Clone, Default)]
pub struct Ignores {
    /// The weakest first.
    rules: Vec<Arc<Gitignore>>,
    pub repository: Option<Arc<KnownRepository>>,
    /// The folder is ignored, and is entered only for what git tracks in it.
    pub is_in_ignored_folder: bool,
}

impl Ignores {
    /// What the folders above `root` say, up to the top of its repository.
    pub fn above(root: &Path, repositories: &Repositories) -> Self {
        let own = || Self { rules: vec![Arc::new(GitignoreBuilder::new(root).build_global().0)], ..Self::default() };
        let Some(top) = root.ancestors().position(git::is_top) else { return own() };
        let mut ignores = Self::default();
        for pair in Vec::from_iter(root.ancestors().take(top + 1)).windows(2).rev() {
            ignores = ignores.inside(pair[1], pair[1], |name| pair[1].join(name).exists(), repositories);
            // A project that its surroundings ignore, as under a home folder that is a repository, is one of its own.
            if ignores.matches(pair[0], true) {
                return own();
            }
        }
        ignores
    }

    /// The rules for what is in `folder`. `on_disk` is that folder or a copy of it, and `has` says whether it holds a name.
    pub fn inside(
        &self,
        folder: &Path,
        on_disk: &Path,
        has: impl Fn(&str) -> bool,
        repositories: &Repositories,
    ) -> Self {
        let mut ignores = if has(".git") {
            let repository = repositories.at(folder);
            let mut ignores = Self { repository: Some(repository.clone()), ..Self::default() };
            repository.layout.excludes.iter().for_each(|file| ignores.add(folder, file));
            ignores
        } else {
            Self { is_in_ignored_folder: self.repository.is_some() && self.matches(folder, true), ..self.clone() }
        };
        FILES.iter().filter(|file| has(file)).for_each(|file| ignores.add(folder, &on_disk.join(file)));
        ignores
    }

    fn add(&mut self, folder: &Path, file: &Path) {
        let mut rules = GitignoreBuilder::new(folder);
        if file.is_file()
            && rules.case_insensitive(self.repository.as_ref().is_some_and(|it| it.layout.ignores_case)).is_ok()
        {
            // As in git, a line that is no pattern is passed over.
            rules.add(file);
            self.rules.extend(rules.build().map(Arc::new));
        }
    }

    fn matches(&self, path: &Path, is_folder: bool) -> bool {
        let mut verdicts = self.rules.iter().rev().map(|rules| rules.matched(path, is_folder));
        self.is_in_ignored_folder
            || verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }

    pub fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        self.matches(path, is_folder) && !self.repository.as_ref().is_some_and(|repository| repository.tracks(path))
    }
}
