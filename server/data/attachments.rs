//! What was added to a prompt from the editor, as it was then. A draft names each by its id.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    error::Result,
    session::message::{Block, blocks},
};

/// After this, one that no draft names is removed.
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Serialize, Deserialize)]
struct Stored {
    content: Value,
}

pub struct StoredAttachments {
    data_folder: PathBuf,
}

impl StoredAttachments {
    pub fn new(data_folder: PathBuf) -> Self {
        Self { data_folder }
    }

    pub fn id_of(block: &Block) -> String {
        blake3::hash(json!(block).to_string().as_bytes()).to_hex()[..10].to_owned()
    }

    pub fn write(&self, id: &str, block: &Block) -> Result<()> {
        super::write(&self.file(id), &Stored { content: json!([block]) })
    }

    pub fn read(&self, id: &str) -> Result<Option<Block>> {
        Ok(super::read::<Stored>(&self.file(id))?.and_then(|stored| blocks(&stored.content).pop()))
    }

    /// Removes nothing unless all drafts can be read.
    pub fn prune(&self) -> Option<()> {
        let is_old = |file: &PathBuf| {
            let age = fs::metadata(file).and_then(|it| it.modified()).ok().and_then(|time| time.elapsed().ok());
            age.is_some_and(|age| age > KEPT_FOR)
        };
        let mut unused: Vec<_> =
            json_files(&self.data_folder.join("attachments"))?.into_iter().filter(is_old).collect();
        if !unused.is_empty() {
            for drafts in json_files(&self.data_folder.join("drafts"))? {
                let text = fs::read_to_string(drafts).ok()?;
                unused.retain(|file| file.file_stem().is_some_and(|id| !text.contains(&*id.to_string_lossy())));
            }
        }
        unused.iter().try_for_each(fs::remove_file).ok()
    }

    fn file(&self, id: &str) -> PathBuf {
        self.data_folder.join("attachments").join(id).with_extension("json")
    }
}

fn json_files(folder: &Path) -> Option<Vec<PathBuf>> {
    let entries: Vec<_> = walkdir::WalkDir::new(folder).into_iter().collect::<Result<_, _>>().ok()?;
    let paths = entries.into_iter().map(walkdir::DirEntry::into_path);
    Some(paths.filter(|path| path.extension().is_some_and(|extension| extension == "json")).collect())
}
