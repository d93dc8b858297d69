//! The user's own slash commands: prompt templates and skills, and through Pi those of extensions.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use super::{Config, markdown_file::MarkdownFile};

#[derive(Clone)]
pub struct UserCommand {
    /// Without the slash.
    pub name: String,
    pub description: String,
    /// What to type after it.
    pub hint: Option<String>,
    pub source: Source,
}

#[derive(Clone)]
pub enum Source {
    Template(PathBuf),
    Skill(PathBuf),
    Extension,
}

impl UserCommand {
    pub fn template(path: PathBuf) -> Option<Self> {
        // One that cannot be read stays in the list, so that calling it says why.
        let MarkdownFile { front, body } = MarkdownFile::read(&path).unwrap_or_default();
        let first_line = || body.lines().find(|line| !line.trim().is_empty()).unwrap_or_default().to_owned();
        Some(Self {
            name: path.file_stem()?.to_str()?.to_owned(),
            description: front.description.unwrap_or_else(first_line),
            hint: front.argument_hint,
            source: Source::Template(path),
        })
    }
}

impl Config {
    /// Those that can be found without Pi. Of two with one name, the project's counts.
    pub fn user_commands(&self) -> Vec<UserCommand> {
        let own_folder = self.project.join(".pi");
        let project = self.trusted.then_some((&self.project_settings, &own_folder));
        let templates =
            project.into_iter().chain([(&self.user_settings, &self.agent_dir)]).flat_map(|(settings, base)| {
                let usual = base.join("prompts");
                let find = |place: &Path| markdown_files(place, if place == usual { 1 } else { 8 });
                self.enabled_files(&settings.prompts, base, [usual.clone()], find)
            });
        let skills = self.skills(&mut Vec::new()).into_iter().map(|skill| UserCommand {
            name: format!("skill:{}", skill.name),
            description: skill.description,
            hint: None,
            source: Source::Skill(skill.path),
        });
        let mut names = HashSet::new();
        templates.filter_map(UserCommand::template).chain(skills).filter(|it| names.insert(it.name.clone())).collect()
    }
}

fn markdown_files(place: &Path, depth: usize) -> Vec<PathBuf> {
    let walk = walkdir::WalkDir::new(place).follow_links(true).max_depth(depth).sort_by_file_name();
    let paths = walk.into_iter().flatten().map(walkdir::DirEntry::into_path);
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}
