//! The ignore files that count in a folder, by git's rules, whether or not it is in a repository.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// The weakest first.
const FILES: [&str; 3] = [".git/info/exclude", ".gitignore", ".ignore"];

/// Whether a change to what has this name can change the rules of its folder.
pub fn holds_rules(name: &str) -> bool {
    FILES.iter().any(|file| file.split('/').next() == Some(name))
}

/// The outermost first. The first is the user's own file for all repositories.
#[derive(Clone)]
pub struct Ignores(Vec<Arc<Gitignore>>);

impl Ignores {
    /// What the folders above `root` say, up to the top of its repository.
    pub fn above(root: &Path) -> Self {
        let own = Self(vec![Arc::new(GitignoreBuilder::new(root).build_global().0)]);
        let Some(top) = root.ancestors().position(|folder| folder.join(".git").exists()) else { return own };
        let folders: Vec<PathBuf> = root.ancestors().take(top + 1).map(Path::to_owned).collect();
        let mut ignores = own.clone();
        for pair in folders.windows(2).rev() {
            ignores = ignores.inside(&pair[1], |name| pair[1].join(name).exists());
            // A project that its surroundings ignore, as under a home folder that is a repository, is one of its own.
            if ignores.ignores(&pair[0], true) {
                return own;
            }
        }
        ignores
    }

    /// The rules for what is in `folder`. `has` says whether it holds a name.
    pub fn inside(&self, folder: &Path, has: impl Fn(&str) -> bool) -> Self {
        let mut ignores = self.clone();
        if has(".git") {
            ignores.0.truncate(1);
        }
        for file in FILES.iter().filter(|file| file.split('/').next().is_some_and(&has)) {
            let mut rules = GitignoreBuilder::new(folder);
            let file = folder.join(file);
            if file.is_file() {
                // As in git, a line that is no pattern is passed over.
                rules.add(file);
                ignores.0.extend(rules.build().map(Arc::new));
            }
        }
        ignores
    }

    pub fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        let mut verdicts = self.0.iter().rev().map(|rules| rules.matched(path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}
