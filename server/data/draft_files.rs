//! Drafts on disk. Each editor that has a session open writes a file of its own and holds its lock, so none can
//! overwrite another's. A file whose lock is free was left by an editor that has ended, and may be taken over.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{StoredDraft, project_key};
use crate::{
    error::{Error, Result},
    platform,
    store::Lock,
    text::stable_hash,
};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct DraftFile {
    /// Where the session's file will be, if it had none yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    unsaved_session: Option<String>,
    drafts: Vec<StoredDraft>,
}

pub struct DraftFiles {
    /// One for each project.
    folder: PathBuf,
    /// What the names of this session's files start with.
    session_key: String,
    own: PathBuf,
    lock: Option<Lock>,
}

/// A file that an editor has left. It is ours until this is dropped.
pub struct LeftFile {
    pub drafts: Vec<StoredDraft>,
    path: PathBuf,
    _lock: Lock,
}

#[derive(Default)]
pub struct OtherFiles {
    pub left: Vec<LeftFile>,
    /// The drafts of editors that are running.
    pub in_use: Vec<StoredDraft>,
    pub unreadable: Vec<Error>,
}

impl DraftFiles {
    pub fn new(data_folder: &Path, project: &Path, session_id: &str) -> Self {
        let folder = data_folder.join("drafts").join(project_key(project));
        let session_key = format!("{:016x}-", stable_hash(session_id.as_bytes()));
        Self::with_new_file(folder, session_key)
    }

    /// As another editor would have them.
    pub fn another(&self) -> Self {
        Self::with_new_file(self.folder.clone(), self.session_key.clone())
    }

    fn with_new_file(folder: PathBuf, session_key: String) -> Self {
        let own = folder.join(format!("{session_key}{}.json", uuid::Uuid::now_v7().simple()));
        Self { folder, session_key, own, lock: None }
    }

    /// `unsaved_session` is the path of a session that has no file yet.
    pub fn write(&mut self, drafts: Vec<StoredDraft>, unsaved_session: Option<&Path>) -> Result<()> {
        if drafts.is_empty() {
            if self.own.exists() {
                fs::remove_file(&self.own).map_err(Error::io("remove", &self.own))?;
            }
            self.release();
            return Ok(());
        }
        if self.lock.is_none() {
            platform::create_private_dir(&self.folder).map_err(Error::io("create", &self.folder))?;
            self.lock = Some(Lock::acquire(&self.own)?);
        }
        let unsaved_session = unsaved_session.map(|path| path.to_string_lossy().into());
        super::write(&self.own, &DraftFile { unsaved_session, drafts })
    }

    /// Leaves our file to whoever opens the session next.
    pub fn release(&mut self) {
        self.lock = None;
    }

    /// For a session that is gone for good.
    pub fn remove_left(&self) -> Result<()> {
        self.others(false).left.into_iter().try_for_each(LeftFile::remove)
    }

    /// The session's other files, newest first. A session that never got a file cannot be opened again, so with
    /// `orphans` the files that such sessions left are among them.
    pub fn others(&self, orphans: bool) -> OtherFiles {
        let mut paths: Vec<PathBuf> =
            fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|it| it.path()).collect();
        paths.retain(|path| *path != self.own && path.extension().is_some_and(|extension| extension == "json"));
        paths.sort_by_cached_key(|path| std::cmp::Reverse(path.metadata().and_then(|it| it.modified()).ok()));
        let mut others = OtherFiles::default();
        for path in paths {
            let is_this_session =
                path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&self.session_key));
            if is_this_session {
                if let Err(error) = others.add(path) {
                    others.unreadable.push(error);
                }
            } else if orphans && let Ok(Some(orphan)) = orphan(path) {
                others.left.push(orphan);
            }
        }
        others
    }
}

impl OtherFiles {
    fn add(&mut self, path: PathBuf) -> Result<()> {
        let lock = Lock::try_acquire(&path)?;
        match (super::read::<DraftFile>(&path)?, lock) {
            (Some(file), Some(_lock)) => self.left.push(LeftFile { drafts: file.drafts, path, _lock }),
            (Some(file), None) => self.in_use.extend(file.drafts),
            (None, _) => {}
        }
        Ok(())
    }
}

fn orphan(path: PathBuf) -> Result<Option<LeftFile>> {
    let Some(_lock) = Lock::try_acquire(&path)? else { return Ok(None) };
    let is_orphan = |file: &DraftFile| file.unsaved_session.as_ref().is_some_and(|it| !Path::new(it).exists());
    Ok(super::read(&path)?.filter(is_orphan).map(|file| LeftFile { drafts: file.drafts, path, _lock }))
}

impl LeftFile {
    pub fn remove(self) -> Result<()> {
        fs::remove_file(&self.path).map_err(Error::io("remove", &self.path))
    }
}
