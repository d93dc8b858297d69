//! The instruction files and skills that Pi would find for a project.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::Deserialize;

use super::Config;
use crate::text::without_bom;

pub struct Skill {
    pub name: String,
    pub description: String,
    pub path: PathBuf,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct FrontMatter {
    name: Option<String>,
    description: String,
    #[serde(default)]
    disable_model_invocation: bool,
}

fn read(path: &Path) -> Option<String> {
    let bytes = fs::read(Some(path).filter(|path| path.is_file())?).ok()?;
    Some(without_bom(&String::from_utf8_lossy(&bytes)).replace("\r\n", "\n"))
}

impl Config {
    /// The user's own, then one from each folder down to the project. These need no trust, as in Pi.
    pub fn instruction_files(&self) -> Vec<(PathBuf, String)> {
        const NAMES: [&str; 5] = ["AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD"];
        let mut folders: Vec<&Path> = self.cwd.ancestors().filter(|folder| *folder != self.agent_dir).collect();
        folders.push(&self.agent_dir);
        let first =
            |folder: &Path| NAMES.iter().map(|name| folder.join(name)).find_map(|it| Some((it.clone(), read(&it)?)));
        folders.into_iter().rev().filter_map(first).collect()
    }

    /// `SYSTEM.md` or `APPEND_SYSTEM.md`: a trusted project's, or else the user's.
    pub fn prompt_file(&self, name: &str) -> Option<String> {
        self.trusted
            .then(|| read(&self.cwd.join(".pi").join(name)))
            .flatten()
            .or_else(|| read(&self.agent_dir.join(name)))
    }

    pub fn skills(&self) -> Vec<Skill> {
        let mut places = Vec::new();
        if self.trusted {
            places.push(self.cwd.join(".pi/skills"));
            let repository = self.cwd.ancestors().position(|folder| folder.join(".git").exists());
            places.extend(
                self.cwd
                    .ancestors()
                    .take(repository.map_or(usize::MAX, |up| up + 1))
                    .map(|it| it.join(".agents/skills")),
            );
        }
        places.extend(self.settings.skills.iter().map(|it| self.env.path(it, &self.agent_dir)));
        places.extend([self.agent_dir.join("skills"), self.env.home().join(".agents/skills")]);
        let mut names = std::collections::HashSet::new();
        let skills = places.iter().flat_map(|place| skill_files(place)).filter_map(read_skill);
        skills.filter(|skill| names.insert(skill.name.clone())).collect()
    }

    /// Whether the project has settings or skills that go unused because it is not trusted.
    pub fn ignores_project(&self) -> bool {
        const GUARDED: [&str; 5] =
            [".pi/settings.json", ".pi/skills", ".pi/SYSTEM.md", ".pi/APPEND_SYSTEM.md", ".pi/extensions"];
        !self.trusted && GUARDED.iter().any(|name| self.cwd.join(name).exists())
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

fn read_skill(path: PathBuf) -> Option<Skill> {
    let text = read(&path)?;
    let front: FrontMatter = serde_norway::from_str(text.strip_prefix("---\n")?.split_once("\n---")?.0).ok()?;
    let name = front.name.or_else(|| Some(path.parent()?.file_name()?.to_string_lossy().into_owned()))?;
    let description = front.description.trim().to_owned();
    (!front.disable_model_invocation && !description.is_empty()).then_some(Skill { name, description, path })
}
