//! The instruction files and skills that Pi would find for a project.

use std::{
    fs,
    path::{Path, PathBuf},
};

use globset::GlobBuilder;

use super::{Config, markdown_file::MarkdownFile};
use crate::{
    error::{Error, ErrorKind, Result},
    store::folder::real,
    text::without_bom,
};

pub struct Skill {
    pub name: String,
    pub description: String,
    pub path: PathBuf,
    /// Otherwise only `/skill:name` brings it in.
    pub is_for_model: bool,
}

/// `None` if there is no such file.
pub(super) fn read(path: &Path) -> Result<Option<String>> {
    let text = path.is_file().then(|| fs::read_to_string(path)).transpose().map_err(Error::io("read", path))?;
    Ok(text.map(|text| without_bom(&text).replace("\r\n", "\n")))
}

/// The first of `paths` that can be read. Those before it that cannot are named in `left_out`.
fn first_of(mut paths: impl Iterator<Item = PathBuf>, left_out: &mut Vec<String>) -> Option<(PathBuf, String)> {
    paths.find_map(|path| {
        let text = read(&path).map_err(|error| left_out.push(error.message)).ok()??;
        Some((path, text))
    })
}

impl Config {
    /// The user's own, then one from each folder down to the project. These need no trust, as in Pi.
    pub fn instruction_files(&self, left_out: &mut Vec<String>) -> Vec<(PathBuf, String)> {
        const NAMES: [&str; 5] = ["AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD"];
        let mut folders: Vec<&Path> = self.project.ancestors().filter(|folder| *folder != self.agent_dir).collect();
        folders.push(&self.agent_dir);
        let first = |folder: &Path| first_of(NAMES.iter().map(|name| folder.join(name)), left_out);
        let mut files = Vec::from_iter(folders.into_iter().rev().filter_map(first));
        // A worktree that lies inside its main checkout has its own version of that one's file.
        let top = self.project.ancestors().find(|folder| crate::git::is_top(folder));
        let own = top.and_then(|top| files.iter().find(|(path, _)| path.parent() == Some(top)));
        let shadowed = top.and_then(crate::git::main_checkout).zip(own.and_then(|(path, _)| path.file_name()));
        let shadowed = shadowed.map(|(main, name)| real(&main.join(name)));
        files.retain(|(path, _)| Some(real(path)) != shadowed);
        files
    }

    /// `SYSTEM.md` or `APPEND_SYSTEM.md`: a trusted project's, or else the user's.
    pub fn prompt_file(&self, name: &str, left_out: &mut Vec<String>) -> Option<String> {
        let own = self.trusted.then(|| self.project.join(".pi").join(name));
        Some(first_of(own.into_iter().chain([self.agent_dir.join(name)]), left_out)?.1)
    }

    pub fn skills(&self, left_out: &mut Vec<String>) -> Vec<Skill> {
        let mut files = Vec::new();
        let own_shared = self.env.home().join(".agents");
        if self.trusted {
            let repository = self.project.ancestors().position(crate::git::is_top);
            let folders = self.project.ancestors().take(repository.map_or(usize::MAX, |up| up + 1));
            let shared = folders.map(|folder| folder.join(".agents")).filter(|folder| *folder != own_shared);
            let base = self.project.join(".pi");
            let usual = [base.clone()].into_iter().chain(shared).map(|folder| folder.join("skills"));
            files = self.enabled_files(&self.project_settings.skills, &base, usual, skill_files);
        }
        let usual = [&self.agent_dir, &own_shared].map(|folder| folder.join("skills"));
        files.extend(self.enabled_files(&self.user_settings.skills, &self.agent_dir, usual, skill_files));
        let mut names = std::collections::HashSet::new();
        let skill = |path| read_skill(path).map_err(|error| left_out.push(error.message)).ok()?;
        files.into_iter().filter_map(skill).filter(|skill| names.insert(skill.name.clone())).collect()
    }

    /// `entries` are those of the settings in `base`: paths, `!glob` to leave some out, and `+path` and `-path` to
    /// decide on one.
    pub(super) fn enabled_files(
        &self,
        entries: &[String],
        base: &Path,
        usual_folders: impl IntoIterator<Item = PathBuf>,
        files_in: impl Fn(&Path) -> Vec<PathBuf>,
    ) -> Vec<PathBuf> {
        let marked = |mark: char| entries.iter().filter_map(move |entry| entry.strip_prefix(mark));
        let is_enabled = |file: &Path, base: &Path| {
            let names = [Some(file), file.parent().filter(|_| file.ends_with("SKILL.md"))];
            let is_named = |path: &str| names.contains(&Some(&self.env.path(path, base)));
            let matches = |pattern: &str| {
                let glob = GlobBuilder::new(pattern).literal_separator(true).build().map(|it| it.compile_matcher());
                let spellings = names.into_iter().flatten().flat_map(|path| {
                    [Some(path), path.strip_prefix(base).ok(), path.file_name().map(Path::new)].into_iter().flatten()
                });
                glob.is_ok_and(|glob| spellings.into_iter().any(|path| glob.is_match(path)))
            };
            !marked('-').any(is_named) && (marked('+').any(is_named) || !marked('!').any(matches))
        };
        let listed = entries.iter().filter(|entry| !entry.starts_with(['!', '+', '-']));
        let listed = listed.map(|path| (self.env.path(path, base), base.to_owned()));
        let usual =
            usual_folders.into_iter().map(|folder| (folder.clone(), folder.parent().unwrap_or(base).to_owned()));
        let enabled = |(place, base): (PathBuf, PathBuf)| {
            files_in(&place).into_iter().filter(|file| is_enabled(file, &base)).collect::<Vec<_>>()
        };
        listed.chain(usual).flat_map(enabled).collect()
    }

    /// The files and folders that the settings name as Pi's extensions.
    pub fn listed_extensions(&self) -> impl Iterator<Item = PathBuf> {
        let listed =
            [(&self.user_settings, self.agent_dir.clone()), (&self.project_settings, self.project.join(".pi"))];
        listed.into_iter().flat_map(move |(settings, base)| {
            settings.extensions.iter().map(move |path| self.env.path(path.trim_start_matches('+'), &base))
        })
    }

    /// Whether the project has settings or skills that go unused because it is not trusted.
    pub fn ignores_project(&self) -> bool {
        const GUARDED: [&str; 6] = [
            ".pi/settings.json",
            ".pi/prompts",
            ".pi/skills",
            ".pi/SYSTEM.md",
            ".pi/APPEND_SYSTEM.md",
            ".pi/extensions",
        ];
        !self.trusted && GUARDED.iter().any(|name| self.project.join(name).exists())
    }
}

/// Each `SKILL.md` below `place`, but none inside another skill, and Markdown files directly in it.
fn skill_files(place: &Path) -> Vec<PathBuf> {
    let mut walk = walkdir::WalkDir::new(place).follow_links(true).max_depth(8).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    while let Some(entry) = walk.next() {
        let Ok(entry) = entry else { continue };
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy());
        if !entry.file_type().is_dir() {
            files.extend((entry.depth() <= 1 && name.ends_with(".md")).then(|| path.to_owned()));
        } else if entry.depth() > 0 && (name.starts_with('.') || name == "node_modules") {
            walk.skip_current_dir();
        } else if path.join("SKILL.md").is_file() {
            files.push(path.join("SKILL.md"));
            walk.skip_current_dir();
        }
    }
    files
}

/// `None` for other Markdown that lies among the skills.
fn read_skill(path: PathBuf) -> Result<Option<Skill>> {
    let front = MarkdownFile::read(&path)?.front;
    let Some(description) = front.description.map(|it| it.trim().to_owned()).filter(|it| !it.is_empty()) else {
        let lacks = || ErrorKind::Config.because(format!("{} has no description.", path.display()));
        return if path.ends_with("SKILL.md") { Err(lacks()) } else { Ok(None) };
    };
    let name = front.name.or_else(|| Some(path.parent()?.file_name()?.to_string_lossy().into_owned()));
    Ok(name.map(|name| Skill { name, description, path, is_for_model: !front.disable_model_invocation }))
}
