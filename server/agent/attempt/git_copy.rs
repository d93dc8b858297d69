//! A repository of its own for a plain copy, so that nothing done there moves the user's HEAD, refs or index.

use std::{fs, io, path::Path};

use walkdir::WalkDir;

use crate::{
    git::{Layout, Repository},
    store::folder::real,
};

/// Of the shared folder. Objects are borrowed, and submodules get repositories of their own.
const NOT_COPIED: [&str; 4] = ["objects", "lfs", "worktrees", "modules"];
/// These would lead back to the original.
const POINTERS: [&str; 3] = ["commondir", "gitdir", "config.worktree"];

/// Makes `top`, which is a copy of the repository's, a repository in the same state.
pub fn copy_repository(repository: &Repository, top: &Path) -> io::Result<()> {
    let (Layout { git_folder, common_folder, .. }, own) = (repository.layout(), top.join(".git"));
    let _ = fs::remove_file(&own);
    for source in indexmap::IndexSet::from([real(&common_folder), real(&git_folder)]) {
        let is_wanted = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            !name.ends_with(".lock") && (entry.depth() != 1 || ![&NOT_COPIED[..], &POINTERS].concat().contains(&&*name))
        };
        // Git may be at work there.
        for entry in WalkDir::new(&source).follow_links(true).into_iter().filter_entry(is_wanted).flatten() {
            let target = own.join(entry.path().strip_prefix(&source).unwrap_or(entry.path()));
            match entry.file_type() {
                kind if kind.is_dir() => fs::create_dir_all(target)?,
                kind if kind.is_file() => super::copy::copy_file(entry.path(), &target)?,
                _ => {}
            }
        }
    }
    fs::create_dir_all(own.join("objects/info"))?;
    fs::write(own.join("objects/info/alternates"), format!("{}\n", real(&common_folder).join("objects").display()))?;
    let config = fs::read_to_string(own.join("config")).unwrap_or_default();
    let is_of_original = |line: &&str| matches!(line.split('=').next().map(str::trim), Some("worktree" | "bare"));
    fs::write(own.join("config"), String::from_iter(config.split_inclusive('\n').filter(|line| !is_of_original(line))))
}
