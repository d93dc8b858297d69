//! A repository of its own for a copy, so that neither it nor the user's moves the HEAD, refs or index of the other.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use super::{Layout, Repository};
use crate::platform;

/// Of the shared folder. Objects are borrowed, and submodules get repositories of their own.
const NOT_COPIED: [&str; 4] = ["objects", "lfs", "worktrees", "modules"];
/// These would lead back to the original.
const POINTERS: [&str; 3] = ["commondir", "gitdir", "config.worktree"];

/// Copies a git folder, with those of its worktrees and submodules. Gives the folders of objects, which it leaves empty.
pub fn copy_without_objects(folder: &Path, own: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut entries, mut of_objects) = (WalkDir::new(folder).follow_links(true).into_iter(), Vec::new());
    while let Some(entry) = entries.next() {
        // Git may be at work there.
        let Ok(entry) = entry else { continue };
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy());
        let target = own.join(path.strip_prefix(folder).unwrap_or(path));
        if entry.file_type().is_dir() {
            fs::create_dir_all(target)?;
            if ["objects", "lfs", "annex"].contains(&&*name) && path.with_file_name("config").is_file() {
                of_objects.push(path.to_owned());
                entries.skip_current_dir();
            }
        } else if entry.file_type().is_file() && !name.ends_with(".lock") {
            platform::copy_file(path, &target)?;
        }
    }
    Ok(of_objects)
}

/// Makes `top`, which is a copy of the repository's, a repository in the same state.
pub fn copy_repository(repository: &Repository, top: &Path) -> io::Result<()> {
    let (Layout { git_folder, common_folder, .. }, own) = (repository.layout(), top.join(".git"));
    let [git_folder, common_folder] = [git_folder, common_folder].map(|it| dunce::canonicalize(&it).unwrap_or(it));
    let _ = fs::remove_file(&own);
    for source in indexmap::IndexSet::from([&common_folder, &git_folder]) {
        let is_wanted = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            !name.ends_with(".lock") && (entry.depth() != 1 || ![&NOT_COPIED[..], &POINTERS].concat().contains(&&*name))
        };
        // Git may be at work there.
        for entry in WalkDir::new(source).follow_links(true).into_iter().filter_entry(is_wanted).flatten() {
            let target = own.join(entry.path().strip_prefix(source).unwrap_or(entry.path()));
            match entry.file_type() {
                kind if kind.is_dir() => fs::create_dir_all(target)?,
                kind if kind.is_file() => platform::copy_file(entry.path(), &target)?,
                _ => {}
            }
        }
    }
    fs::create_dir_all(own.join("objects/info"))?;
    fs::write(own.join("objects/info/alternates"), format!("{}\n", common_folder.join("objects").display()))?;
    let config = fs::read_to_string(own.join("config")).unwrap_or_default();
    let is_of_original = |line: &&str| matches!(line.split('=').next().map(str::trim), Some("worktree" | "bare"));
    fs::write(own.join("config"), String::from_iter(config.split_inclusive('\n').filter(|line| !is_of_original(line))))
}
