//! A private copy of the project as a run's work folder, and where its paths really lead.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::Config;
use crate::{git::Head, store::folder::real};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// Its paths have no symlinks.
#[derive(Clone, Serialize, Deserialize)]
pub struct WorkCopy {
    pub original: PathBuf,
    pub folder: PathBuf,
    /// Where git was in the original. What a run does to the copy's history stays there.
    pub heads: BTreeMap<String, Head>,
    #[serde(skip)]
    pub view: Option<CopyView>,
}

/// The mounts of a process to which the copy appears at the original's path.
#[derive(Clone)]
pub struct CopyView {
    pub process: u32,
    pub nsenter: PathBuf,
    /// The folders that are the original's, with what the run writes laid over them.
    pub overlaid: Vec<PathBuf>,
}

impl CopyView {
    /// The start of a command line. The program that follows it runs in the view, in `folder`.
    pub fn entry(&self, folder: &Path) -> Vec<OsString> {
        let mut words = vec![self.nsenter.clone().into(), format!("--target={}", self.process).into()];
        let joining = ["--user", "--mount", "--preserve-credentials", "/bin/sh", "-c", r#"cd "$0" && exec "$@""#];
        words.extend(joining.map(OsString::from));
        words.push(folder.into());
        words
    }

    fn root(&self) -> PathBuf {
        format!("/proc/{}/root", self.process).into()
    }
}

impl WorkCopy {
    /// Where the run sees it.
    pub fn seen_at(&self) -> &Path {
        if self.view.is_some() { &self.original } else { &self.folder }
    }

    /// Where this process finds what the run means by an absolute path. No link is followed.
    pub fn on_disk(&self, path: &Path) -> PathBuf {
        let view = self.view.as_ref().filter(|view| view.overlaid.iter().any(|folder| path.starts_with(folder)));
        match (view, path.strip_prefix(&self.original)) {
            (Some(view), _) => view.root().join(path.strip_prefix("/").unwrap_or(path)),
            (None, Ok(inside)) if !path.starts_with(&self.folder) => self.folder.iter().chain(inside).collect(),
            _ => path.to_owned(),
        }
    }

    /// The same with all links followed, none of which can lead to the original. Empty if they have no end.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        let parts = |path: &Path| Vec::from_iter(path.components().rev().map(|part| PathBuf::from(part.as_os_str())));
        let (mut seen, mut ahead, mut links) = (PathBuf::new(), parts(path), 0);
        while let Some(part) = ahead.pop() {
            match part.components().next() {
                Some(Component::ParentDir) => drop(seen.pop()),
                Some(Component::CurDir) => {}
                _ => seen.push(part),
            }
            if seen == self.folder {
                seen = self.seen_at().to_owned();
            }
            if let Ok(target) = self.on_disk(&seen).read_link() {
                links += 1;
                if links > MAX_LINKS {
                    return PathBuf::new();
                }
                seen.pop();
                ahead.extend(parts(&target));
            }
        }
        self.on_disk(&seen)
    }

    /// Relative to the copy, for what [`Self::resolve`] gives. `None` if that is outside it.
    pub fn inside<'a>(&self, file: &'a Path) -> Option<&'a Path> {
        let in_view = || file.strip_prefix(self.view.as_ref()?.root().join(self.original.strip_prefix("/").ok()?)).ok();
        file.strip_prefix(&self.folder).ok().or_else(in_view)
    }
}

impl Config {
    pub fn on_copy(self, copy: WorkCopy) -> Self {
        Self { work_folder: copy.seen_at().to_owned(), copy: Some(Arc::new(copy)), ..self }
    }

    pub fn copy_view(&self) -> Option<&CopyView> {
        self.copy.as_ref()?.view.as_ref()
    }

    /// The file that a run's absolute path leads to, without symlinks.
    pub fn real_file(&self, path: &Path) -> PathBuf {
        self.copy.as_ref().map_or_else(|| real(path), |copy| copy.resolve(path))
    }
}
