//! The ways in which a file comes to be, grows, is upgraded or goes. A crash at any moment leaves the old state or the new.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Read, Seek, SeekFrom, Write},
    path::Path,
};

use tempfile::NamedTempFile;

use super::{
    folder::header_of,
    sweep::{STAGED_PREFIX, STAGED_SUFFIX, sweep},
};
use crate::{
    error::{Error, ErrorKind, Result},
    platform,
    session::{Header, Session, copy::Extent, json},
};

/// Writes a private file that appears whole or not at all.
pub fn write_atomically(path: &Path, replace: bool, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    publish(stage(path, fill)?, path, replace)
}

/// An empty private file, which is removed unless it is given another name.
pub(super) fn staged_in(folder: &Path) -> io::Result<NamedTempFile> {
    platform::create_private_dir(folder)?;
    sweep(folder);
    tempfile::Builder::new().prefix(STAGED_PREFIX).suffix(STAGED_SUFFIX).tempfile_in(folder)
}

fn stage(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<NamedTempFile> {
    let failed = Error::io("write", path);
    let staged = staged_in(path.parent().unwrap_or(path)).map_err(failed)?;
    let mut output = BufWriter::with_capacity(256 << 10, staged.as_file());
    fill(&mut output)?;
    output.flush().map_err(failed)?;
    drop(output);
    staged.as_file().sync_all().map_err(failed)?;
    Ok(staged)
}

fn publish(staged: NamedTempFile, path: &Path, replace: bool) -> Result<()> {
    let failed = Error::io("write", path);
    match if replace { staged.persist(path) } else { staged.persist_noclobber(path) } {
        Ok(_) => platform::sync_dir(path.parent().unwrap_or(path)).map_err(failed),
        Err(cause) if cause.error.kind() == io::ErrorKind::AlreadyExists => {
            Err(ErrorKind::Exists.because(format!("{} already exists.", path.display())))
        }
        Err(cause) => Err(failed(cause.error)),
    }
}

/// Adds `text` to a file of `len` bytes. If that fails halfway, as on a full disk, what was written is taken back,
/// unless another program has written too.
pub(super) fn append(path: &Path, len: u64, text: &[u8]) -> io::Result<()> {
    let mut file = File::options().append(true).open(path)?;
    file.write_all(text).and_then(|()| file.sync_data()).inspect_err(|_| drop(take_back(path, len, text)))
}

fn take_back(path: &Path, len: u64, text: &[u8]) -> io::Result<()> {
    let mut file = File::options().read(true).write(true).open(path)?;
    let mut tail = Vec::new();
    file.seek(SeekFrom::Start(len))?;
    file.read_to_end(&mut tail)?;
    if !tail.is_empty() && text.starts_with(&tail) {
        file.set_len(len)?;
        file.sync_data()?;
    }
    Ok(())
}

/// Rewrites a file of format 1 or 2, `len` bytes long, in format 3. The original stays as `*.jsonl.bak`.
pub(super) fn upgrade(path: &Path, session: &Session, len: u64) -> Result<()> {
    let failed = Error::io("upgrade", path);
    let staged = stage(path, |output| {
        let mut write = |line: &str| output.write_all(line.as_bytes()).map_err(failed);
        write(&json::line(&session.header.to_value().to_string()))?;
        session.copy(Extent::Tree, &mut write)
    })?;
    let numbered = (1..u32::MAX).map(|number| path.with_extension(format!("{number}.jsonl.bak")));
    if let Some(backup) = std::iter::once(path.with_added_extension("bak")).chain(numbered).find(|it| !it.exists()) {
        let copy = |output: &mut dyn Write| File::open(path).and_then(|mut original| io::copy(&mut original, output));
        write_atomically(&backup, false, |output| copy(output).map(drop).map_err(failed))?;
    }
    let now = fs::metadata(path).map_err(failed)?;
    if now.len() != len {
        return Err(ErrorKind::Busy.because("Another program wrote to the session while it was upgraded. Try again."));
    }
    staged.as_file().set_permissions(now.permissions()).map_err(failed)?;
    publish(staged, path, true)
}

/// Fails, with `verb` in the message, unless `path` is a session's file.
pub fn require_header(path: &Path, verb: &str) -> Result<Header> {
    path.metadata().map_err(Error::io(verb, path))?;
    let header = header_of(path).filter(|_| path.extension().is_some_and(|extension| extension == "jsonl"));
    header.ok_or_else(|| ErrorKind::NotASession.because(format!("{} is not a session file.", path.display())))
}

/// Moves a session file to the trash or, if `permanent`, removes it. Any other file is refused.
pub fn delete(path: &Path, permanent: bool) -> Result<()> {
    require_header(path, "delete")?;
    if permanent {
        return fs::remove_file(path).map_err(Error::io("delete", path));
    }
    crate::platform::move_to_trash(path).map_err(|cause| {
        let cause = std::error::Error::source(&cause).map_or_else(|| cause.to_string(), ToString::to_string);
        ErrorKind::NoTrash.because(format!("The session cannot go to the trash ({cause}), so it was left alone."))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_bytes_are_taken_back() {
        let file = NamedTempFile::new().unwrap();
        for (found, left) in [("old\nour li", "old\n"), ("old\nour liPi's\n", "old\nour liPi's\n"), ("ol", "ol")] {
            fs::write(&file, found).unwrap();
            take_back(file.path(), 4, b"our line\n").unwrap();
            assert_eq!(fs::read_to_string(&file).unwrap(), left);
        }
    }
}
