//! What git has committed of the files under review.

use std::{
    cell::OnceCell,
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use foldhash::HashSet;

use super::{Contents, LoadedReview, PartIndex, PendingFile, Side, State};
use crate::{
    checkpoint::{Hash, Project, Version, working_copy::read_file},
    git::{Index, Objects, Repository},
};

/// Of the commits that were made since a turn, this many are searched for its changes.
const SEARCHED_COMMITS: usize = 20;

/// It starts one git for each repository that it is asked about.
pub struct Commits<'a> {
    project: &'a Project,
    open: BTreeMap<PathBuf, OpenRepository>,
}

struct OpenRepository {
    repository: Repository,
    objects: Objects,
    index: OnceCell<Index>,
    /// By the time that was asked about.
    recent: BTreeMap<i64, Vec<String>>,
}

/// A file as a commit has it.
pub struct Committed {
    id: Option<String>,
    pub contents: Contents,
}

impl Committed {
    pub fn hash(&self) -> Option<Hash> {
        self.contents.version.hash()
    }

    fn absent() -> Self {
        Self { id: None, contents: Contents { version: Version::Absent, bytes: Default::default() } }
    }

    /// The parts of `reviews` that are not kept, and that it has.
    pub fn parts_of(&self, reviews: &[LoadedReview]) -> HashSet<PartIndex> {
        let (mut file, mut found) = (self.contents.clone(), HashSet::default());
        for (at, loaded) in reviews.iter().enumerate().rev() {
            let parts = loaded.parts_that(|_, state| state != State::Kept);
            // A commit has no permissions to compare.
            if file.version.hash() == loaded.after.version.hash() {
                file = loaded.after.clone();
            }
            found.extend(loaded.switch(&mut file, &parts, Side::Before).done.into_iter().map(|part| (at, part)));
        }
        found
    }
}

impl<'a> Commits<'a> {
    pub fn new(project: &'a Project) -> Self {
        Self { project, open: BTreeMap::new() }
    }

    fn holder_of(&mut self, path: &str) -> Option<(&mut OpenRepository, String)> {
        let whole = self.project.root.join(path);
        let repository = self.project.git.around(whole.parent().unwrap_or(Path::new("")))?;
        let name = repository.name_of(&whole)?;
        let open = self.open.entry(repository.top.clone()).or_insert_with(|| OpenRepository {
            objects: repository.objects(),
            index: OnceCell::new(),
            recent: BTreeMap::new(),
            repository,
        });
        Some((open, name))
    }

    /// `None` outside a repository, or where git cannot tell. Without a commit, the file is absent.
    pub fn file_in(&mut self, commit: Option<&str>, path: &str) -> Option<Committed> {
        let limit = self.project.limits.file_bytes;
        let (open, name) = self.holder_of(path)?;
        let Some(commit) = commit else { return Some(Committed::absent()) };
        let Some((id, bytes)) = open.objects.read(&format!("{commit}:{name}"), limit).ok()? else {
            return Some(Committed::absent());
        };
        Some(Committed { id: Some(id), contents: Contents::text(bytes?, 0) })
    }

    /// The parts of `pending` that a commit since their turn holds.
    pub fn committed_parts(&mut self, path: &str, reviews: &[LoadedReview], pending: &PendingFile) -> Vec<PartIndex> {
        let mut parts = pending.parts.clone();
        parts.retain(|&(review, part)| !reviews[review].review.parts[part].was_in_head);
        let Some(in_head) = self.file_in(Some("HEAD"), path).filter(|_| !parts.is_empty()) else { return Vec::new() };
        let is_newer = |&(review, _): &PartIndex| reviews[review].review.committed != in_head.hash();
        let mut found = HashSet::default();
        if parts.iter().any(is_newer) {
            let in_head = self.as_checked_out(path, &in_head);
            let is_all = in_head.hash() == pending.present.version.hash();
            found.extend(if is_all { HashSet::from_iter(parts.clone()) } else { in_head.parts_of(reviews) });
            found.retain(is_newer);
        }
        // What cannot be found in the file may have been committed before a switch to another branch.
        if pending.hunks.iter().any(|hunk| hunk.is_blocked) {
            for commit in self.commits_since(path, reviews[parts[0].0].review.turn.time / 1000) {
                let is_new = |file: &Committed| reviews.iter().all(|loaded| loaded.review.committed != file.hash());
                found.extend(
                    self.file_in(Some(&commit), path).filter(is_new).iter().flat_map(|file| file.parts_of(reviews)),
                );
            }
        }
        parts.retain(|part| found.contains(part));
        parts
    }

    /// The file on disk, if that is to git what `committed` is, as through a filter.
    fn as_checked_out(&mut self, path: &str, committed: &Committed) -> Committed {
        let on_disk = read_file(&self.project.root.join(path), self.project.limits.file_bytes);
        let on_disk = on_disk.filter(|bytes| *bytes != *committed.contents.bytes).zip(committed.id.as_ref());
        let is_same = |(_, id): &(Vec<u8>, &String)| {
            self.holder_of(path)
                .is_some_and(|(open, name)| open.index.get_or_init(|| open.repository.index()).has_as(&name, id))
        };
        let contents = on_disk.filter(is_same).map(|(bytes, _)| Contents::text(bytes, 0));
        Committed { id: committed.id.clone(), contents: contents.unwrap_or_else(|| committed.contents.clone()) }
    }

    fn commits_since(&mut self, path: &str, seconds: i64) -> Vec<String> {
        let Some((open, _)) = self.holder_of(path) else { return Vec::new() };
        let commits = open.recent.entry(seconds).or_insert_with(|| open.repository.commits_since(seconds));
        commits.iter().rev().take(SEARCHED_COMMITS).cloned().collect()
    }
}
