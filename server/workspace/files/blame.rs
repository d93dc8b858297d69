//! From a file's lines to the prompts that wrote them.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use crate::{
    api::*,
    blame::{Blamer, blame, check_size},
    error::{Error, ErrorKind, Result},
    session::calls::ProjectPath,
    store::folder::{Scope, real},
    workspace::{Request, Workspace, path_of},
};

pub fn read_for_blame(path: &Path) -> Result<String> {
    let metadata = path.metadata().map_err(Error::io("read", path))?;
    if !metadata.is_file() {
        return Err(ErrorKind::InvalidParams.because(format!("{} is not a file.", path.display())));
    }
    check_size(&path.to_string_lossy(), metadata.len() as usize)?;
    Ok(String::from_utf8_lossy(&fs::read(path).map_err(Error::io("read", path))?).into_owned())
}

impl Workspace {
    /// The repository's other folders that have sessions, each with the path that `file` has in its worktree.
    fn same_file_elsewhere(&self, root: &Path, file: &Path) -> Vec<(PathBuf, PathBuf)> {
        let storage = self.config(root).storage();
        let Some(repository) = storage.worktrees() else { return Vec::new() };
        let Some((_, inside)) = repository.locate(file) else { return Vec::new() };
        let folders: BTreeSet<_> = storage.summaries(Scope::Repository).into_iter().map(|it| it.cwd).collect();
        let with_file = |folder: PathBuf| Some((real(&folder), repository.locate(&real(&folder))?.0.top.join(&inside)));
        folders.into_iter().filter(|folder| !storage.owns(folder)).filter_map(with_file).collect()
    }
}

impl Request {
    pub async fn blame(self, params: BlameParams) -> Result<Blame> {
        let cancel = self.cancel.clone();
        self.read_until_cancelled(move |it| {
            let path = real(&path_of(&params.uri)?);
            let text = params.text.map_or_else(|| read_for_blame(&path), Ok)?;
            let around = it.roots.read().iter().filter(|root| path.starts_with(real(root))).max().cloned();
            let root = around.map_or_else(|| it.root(None), Ok)?;
            let mut folders = vec![(root.clone(), path.clone())];
            if params.repository == Some(true) {
                folders.extend(it.same_file_elsewhere(&root, &path));
            }
            let blamer = |(folder, file): (PathBuf, PathBuf)| Blamer {
                storage: it.config(&folder).storage(),
                project: it.project_with_store(&folder),
                file: ProjectPath::new(&file.to_string_lossy(), &real(&folder)),
                cancel: &cancel,
            };
            Ok(Blame { ranges: blame(&folders.into_iter().map(blamer).collect::<Vec<_>>(), &text)? })
        })
        .await
    }
}
