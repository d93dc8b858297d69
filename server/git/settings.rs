//! Where a repository keeps its own files, and what its configuration says, from all the sources that git reads.

use std::path::PathBuf;

use super::{Repository, history::UNFINISHED};

pub struct Layout {
    /// This working tree's own folder, and the one that it shares with the others.
    pub git_folder: PathBuf,
    pub common_folder: PathBuf,
    pub hooks: PathBuf,
    /// The files of ignore rules that are not in the working tree, the weakest first.
    pub excludes: Vec<PathBuf>,
    pub ignores_case: bool,
    /// The files that the configuration was read from.
    pub sources: Vec<PathBuf>,
}

impl Repository {
    pub fn layout(&self) -> Layout {
        let folders = self.ask(&["rev-parse", "--git-dir", "--git-common-dir"]).unwrap_or_default();
        let folder = |at| self.top.join(folders.lines().nth(at).unwrap_or(".git"));
        let (git_folder, common_folder) = (folder(0), folder(1));
        // What is no repository yet has this configuration once it becomes one.
        let own = if folders.is_empty() { &["--file", ".git/config"][..] } else { &[] };
        let listed = self.ask(&[&["config", "--list", "--show-origin", "-z"], own].concat()).unwrap_or_default();
        let fields: Vec<&str> = listed.split('\0').collect();
        let settings =
            fields.as_chunks().0.iter().map(|[origin, it]| (origin, it.split_once('\n').unwrap_or((it, "true"))));
        let value = |wanted| settings.clone().rfind(|(_, (name, _))| *name == wanted).map(|(_, (_, value))| value);
        let path = |name| {
            let expanded = value(name).and_then(|_| self.ask(&[&["config", "--type=path"], own, &[name]].concat()));
            expanded.map(|path| self.top.join(path))
        };
        let in_home =
            || Some(PathBuf::from(self.git.variable("HOME").or(self.git.variable("USERPROFILE"))?).join(".config"));
        let usual =
            || Some(self.git.variable("XDG_CONFIG_HOME").map(PathBuf::from).or_else(in_home)?.join("git/ignore"));
        let mut sources =
            Vec::from_iter(settings.clone().filter_map(|(it, _)| Some(self.top.join(it.strip_prefix("file:")?))));
        sources.dedup();
        Layout {
            hooks: path("core.hookspath").unwrap_or_else(|| common_folder.join("hooks")),
            excludes: path("core.excludesfile")
                .or_else(usual)
                .into_iter()
                .chain([common_folder.join("info/exclude")])
                .collect(),
            ignores_case: value("core.ignorecase")
                .is_some_and(|it| ["true", "yes", "on", "1"].contains(&&*it.to_lowercase())),
            sources,
            git_folder,
            common_folder,
        }
    }
}

impl Layout {
    /// One of these changes whenever HEAD moves from `branch` or with it.
    pub fn files_of_head(&self, branch: Option<&str>) -> Vec<PathBuf> {
        let own = ["HEAD", "logs/HEAD", "reftable/tables.list"]
            .into_iter()
            .chain(UNFINISHED)
            .map(|name| self.git_folder.join(name));
        let shared =
            ["packed-refs".into(), "reftable/tables.list".into(), format!("refs/heads/{}", branch.unwrap_or(""))];
        own.chain(shared.map(|name: String| self.common_folder.join(name))).collect()
    }

    /// One of these changes whenever what is tracked or ignored does, but for the working tree's own ignore files.
    pub fn files_of_rules(&self) -> Vec<PathBuf> {
        [self.git_folder.join("index")].into_iter().chain(self.sources.iter().chain(&self.excludes).cloned()).collect()
    }
}
