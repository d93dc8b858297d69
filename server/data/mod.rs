//! What pitree remembers for the user, in the data folder: drafts, approval rules, and the like. Each file carries
//! a format version, and one that cannot be read is reported and left as it is.

mod approval_rules;
mod attachments;
mod attempts;
mod bad_ends;
mod comments;
mod draft_files;
mod draft_list;
mod editor_draft_file;
mod in_use;
mod running;
mod secret_choices;
mod session_drafts;
mod session_marks;
mod typed_commands;

use std::{fs, io, path::Path};

pub use approval_rules::{ApprovalRules, Rule};
pub use attachments::StoredAttachments;
pub use attempts::{AttemptFolder, RememberedCheck};
pub use bad_ends::{BadEnd, BadEnds};
pub use comments::{SessionComments, StoredComment, TakenComments};
pub use draft_files::DraftFiles;
pub use draft_list::{Draft, DraftPlace, Drafts, StoredDraft};
pub use in_use::InUse;
pub use running::{Address, Claim, Door, OpenDoor, SessionKey};
pub use secret_choices::SecretChoices;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
pub use session_drafts::{SentDraft, SessionDrafts};
pub use session_marks::{ListMark, Marks, SessionMarks};
pub use typed_commands::TypedCommands;

use crate::{
    error::{Error, ErrorKind, Result},
    platform,
    store::{Lock, folder::real, write_atomically},
    text::{stable_hash, without_bom},
};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

/// A name for a project that any file system takes.
fn project_key(project: &Path) -> String {
    format!("{:016x}", stable_hash(real(project).as_os_str().as_encoded_bytes()))
}

/// `None` if there is no such file.
fn read_text(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Ok(text) => Ok(Some(without_bom(&text).to_owned())),
        Err(cause) if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        Err(cause) => Err(Error::io("read", path)(cause)),
    }
}

/// The error does not quote the file, which holds the user's text.
fn unreadable(path: &Path, cause: &serde_json::Error) -> Error {
    let place = format!("line {}, column {}", cause.line(), cause.column());
    ErrorKind::Io.because(format!("{} is damaged ({place}), so it was left alone.", path.display()))
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(text) = read_text(path)? else { return Ok(None) };
    let failed = |cause| unreadable(path, &cause);
    let version = serde_json::from_str::<Versioned<()>>(&text).map_err(failed)?.version;
    if version > VERSION {
        let message = format!("{} has format {version}, and this pitree reads up to {VERSION}.", path.display());
        return Err(ErrorKind::Io.because(format!("{message} Update pitree.")));
    }
    Ok(Some(serde_json::from_str::<Versioned<T>>(&text).map_err(failed)?.content))
}

/// Changes a file that other editors change too.
fn change<T: Default + Serialize + DeserializeOwned, R>(path: &Path, change: impl FnOnce(&mut T) -> R) -> Result<R> {
    path.parent().map_or(Ok(()), platform::create_private_dir).map_err(Error::io("create the folder of", path))?;
    let _lock = Lock::acquire(path)?;
    let mut content = read(path)?.unwrap_or_default();
    let result = change(&mut content);
    write(path, &content).map(|()| result)
}

fn write(path: &Path, content: &impl Serialize) -> Result<()> {
    let versioned = Versioned { version: VERSION, content };
    write_atomically(path, true, |file| {
        serde_json::to_writer(file, &versioned).map_err(|cause| Error::io("write", path)(cause.into()))
    })
}
