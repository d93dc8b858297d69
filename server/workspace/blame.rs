//! From a file's lines to the prompts that wrote them.

use std::{fs, path::Path};

use super::{Request, path_of};
use crate::{
    api::*,
    blame::{Blamer, check_size},
    error::{Error, ErrorKind, Result},
    session::calls::ProjectPath,
    store::folder::real,
};

pub fn read_for_blame(path: &Path) -> Result<String> {
    let metadata = path.metadata().map_err(Error::io("read", path))?;
    if !metadata.is_file() {
        return Err(ErrorKind::InvalidParams.because(format!("{} is not a file.", path.display())));
    }
    check_size(&path.to_string_lossy(), metadata.len() as usize)?;
    Ok(String::from_utf8_lossy(&fs::read(path).map_err(Error::io("read", path))?).into_owned())
}

impl Request {
    pub async fn blame(self, params: BlameParams) -> Result<Blame> {
        let cancel = self.cancel.clone();
        self.read(move |it| {
            let path = real(&path_of(&params.uri)?);
            let text = params.text.map_or_else(|| read_for_blame(&path), Ok)?;
            let around = it.roots.read().iter().filter(|root| path.starts_with(real(root))).max().cloned();
            let root = around.map_or_else(|| it.root(None), Ok)?;
            let (storage, project) = (it.config(&root).storage(), it.project_with_store(&root));
            let file = ProjectPath::new(&path.to_string_lossy(), &real(&root));
            let blamer = Blamer { storage: &storage, project: project.as_ref(), cancel: &cancel };
            Ok(Blame { ranges: blamer.blame(file.as_str(), &text)? })
        })
        .await
    }
}
