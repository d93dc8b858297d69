//! Making a private copy of the project: the sources from a checkpoint, and the rest from the disk or by overlays.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use tokio_util::sync::CancellationToken;
use walkdir::WalkDir;

use super::view::ViewHolder;
use crate::{
    agent::{
        Runner,
        sandbox::{ViewPrograms, check_view, view_programs},
        scratch::Scratch,
    },
    checkpoint::{Progress, Project},
    config::{Config, WorkCopy},
    data::AttemptFolder,
    error::{Error, ErrorKind, Result},
    git::{Layout, Repository, copy_repository},
    platform,
    store::folder::real,
    text::some_of,
    timeline::StartingFiles,
};

/// An ignored folder up to these sizes is copied even where it could get an overlay.
const FEW_ENTRIES: usize = 200;
const FEW_BYTES: u64 = 5 << 20;
/// For all that a checkpoint leaves out, in one copy.
const MAX_BYTES: u64 = 2_000_000_000;

/// What the copies of attempts that begin together are made from.
pub struct Template {
    pub config: Arc<Config>,
    pub files: StartingFiles,
    project: Project,
    scratch: Arc<Scratch>,
    /// The error says why there can be no view.
    programs: Result<ViewPrograms>,
    /// The project's own or the one around it, and those inside.
    repositories: Vec<Repository>,
    /// What the checkpoint leaves out, by whole paths.
    left_out: Vec<LeftOut>,
}

struct LeftOut {
    path: PathBuf,
    is_large_folder: bool,
    bytes: OnceLock<u64>,
}

pub struct MadeCopy {
    pub(super) folder: AttemptFolder,
    pub(super) copy: WorkCopy,
    pub(super) view: Option<ViewHolder>,
    /// For the user.
    pub(super) notes: Vec<String>,
}

fn sizes_in(path: &Path) -> impl Iterator<Item = u64> {
    let entries = WalkDir::new(path).follow_root_links(false).into_iter().flatten();
    entries.map(|entry| entry.metadata().map_or(0, |it| it.len()))
}

impl LeftOut {
    fn new(path: PathBuf) -> Self {
        let first = Vec::from_iter(sizes_in(&path).take(FEW_ENTRIES + 1));
        let is_large = first.len() > FEW_ENTRIES || first.iter().sum::<u64>() > FEW_BYTES;
        Self { is_large_folder: is_large && path.is_dir() && !path.is_symlink(), path, bytes: OnceLock::new() }
    }

    /// As far as it matters for the limit.
    fn bytes(&self) -> u64 {
        let add = |sum: u64, next| if sum > MAX_BYTES { Err(sum) } else { Ok(sum + next) };
        *self.bytes.get_or_init(|| sizes_in(&self.path).try_fold(0, add).unwrap_or_else(|sum| sum))
    }
}

impl Template {
    /// It blocks.
    pub fn new(config: &Arc<Config>, session: &Runner, project: Project, files: StartingFiles) -> Result<Self> {
        let scratch = session.scratch.get()?;
        let (of_git, others): (Vec<_>, Vec<_>) =
            files.listing.left_out().map(|path| project.root.join(path)).partition(|path| path.ends_with(".git"));
        let inside = of_git.iter().filter_map(|path| path.parent()).filter(|top| *top != project.root);
        let repositories =
            Vec::from_iter(project.git.around(&project.root).into_iter().chain(inside.map(|top| project.git.at(top))));
        let needed = [config.env.data_folder(), config.storage().cache, config.agent_dir.clone()];
        let programs = match needed.iter().any(|folder| real(folder).starts_with(&project.root)) {
            true => Err(ErrorKind::Config.because("The project holds pitree's or Pi's own folders.")),
            false => view_programs(config, &scratch),
        };
        let left_out = others.into_iter().map(LeftOut::new).collect();
        Ok(Self { config: config.clone(), files, project, scratch, programs, repositories, left_out })
    }

    /// It lies as deep in its repository as the original, and has the same name.
    pub(super) fn copy_in(&self, folder: &AttemptFolder) -> WorkCopy {
        let original = self.project.root.clone();
        let folder = self.place_of(&original, folder);
        WorkCopy { original, folder, heads: self.files.heads.clone(), view: None }
    }

    fn place_of(&self, path: &Path, folder: &AttemptFolder) -> PathBuf {
        let tops = self.repositories.iter().map(|repository| &repository.top).chain([&self.project.root]);
        let above = tops.min().and_then(|top| top.parent()).unwrap_or(Path::new("/"));
        folder.files().join("copy").join(path.strip_prefix(above).unwrap_or(Path::new("")))
    }

    /// Gives the copy, who holds its view, and what the user must know. The caller is in the store.
    pub(super) fn write(
        &self,
        folder: &AttemptFolder,
        mut copy: WorkCopy,
        cancel: &CancellationToken,
    ) -> Result<(WorkCopy, Option<ViewHolder>, Vec<String>)> {
        self.project.write_copy(&self.files.listing, &copy.folder, &Progress::new(cancel.clone()))?;
        let (mut holder, mut notes) = (None, Vec::new());
        match self.programs.clone().and_then(|programs| self.view_of(&programs, folder, &copy)) {
            Ok((started, with_view)) => (holder, copy) = (Some(started), with_view),
            Err(why) => {
                notes.push(format!("Attempts work on plain copies, and their commands are not confined. {why}"))
            }
        }
        let failed = Error::io("write a copy of the project in", &copy.folder);
        for repository in self.repositories.iter().filter(|_| holder.is_none()) {
            copy_repository(repository, &self.place_of(&repository.top, folder)).map_err(failed)?;
        }
        let mut wanted = Vec::from_iter(self.left_out.iter().filter(|it| holder.is_none() || !it.is_large_folder));
        wanted.sort_by_key(|it| it.bytes());
        let (mut total, mut too_large) = (0, Vec::new());
        for left_out in wanted {
            total += left_out.bytes();
            match total > MAX_BYTES {
                true => too_large.push(self.config.display_path(&left_out.path)),
                false => copy_whole(&left_out.path, &copy, cancel).map_err(failed)?,
            }
        }
        if !too_large.is_empty() {
            let names = some_of(&Vec::from_iter(too_large.iter().map(String::as_str)));
            notes.push(format!("Attempts go without {names}: a copy takes at most 2 GB of ignored and large files."));
        }
        Ok((copy, holder, notes))
    }

    fn view_of(
        &self,
        programs: &ViewPrograms,
        folder: &AttemptFolder,
        copy: &WorkCopy,
    ) -> Result<(ViewHolder, WorkCopy)> {
        let failed = Error::io("write a copy of the project in", &copy.folder);
        let mut git_folders = Vec::new();
        let overlaid = Vec::from_iter(self.left_out.iter().filter(|it| it.is_large_folder).map(|it| it.path.clone()));
        for repository in &self.repositories {
            let (Layout { git_folder, common_folder, .. }, entry) = (repository.layout(), repository.entry());
            git_folders.extend([real(&git_folder), real(&common_folder)].into_iter().filter(|folder| folder.is_dir()));
            // That of a linked worktree or a submodule says where its folder is.
            if entry.starts_with(&copy.original) && entry.symlink_metadata().is_ok_and(|it| !it.is_dir()) {
                copy_whole(&entry, copy, &CancellationToken::new()).map_err(failed)?;
            }
        }
        git_folders.sort();
        git_folders.dedup_by(|inner, outer| inner.starts_with(outer));
        let (holder, view) = ViewHolder::start(programs, copy, overlaid, git_folders, &folder.files().join("layers"))?;
        let copy = WorkCopy { view: Some(view), ..copy.clone() };
        check_view(
            &Arc::new(Config::load(&self.config.env, &self.config.project).on_copy(copy.clone())),
            &self.scratch,
        )?;
        Ok((holder, copy))
    }
}

/// A file, link or folder of the original.
fn copy_whole(source: &Path, copy: &WorkCopy, cancel: &CancellationToken) -> io::Result<()> {
    for entry in
        WalkDir::new(source).follow_root_links(false).into_iter().flatten().take_while(|_| !cancel.is_cancelled())
    {
        let (target, kind) = (copy.on_disk(entry.path()), entry.file_type());
        if entry.depth() == 0 {
            fs::create_dir_all(target.parent().unwrap_or(&target))?;
        }
        if kind.is_dir() {
            fs::create_dir_all(target)?;
        } else if kind.is_file() {
            platform::copy_file(entry.path(), &target)?;
        } else if let Ok(link) = entry.path().read_link() {
            let link = link.strip_prefix(&copy.original).map_or(link.clone(), |inside| copy.seen_at().join(inside));
            platform::create_link(&link.to_string_lossy(), &target)?;
        }
    }
    Ok(())
}
