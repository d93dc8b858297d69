//! The project's files on disk, as tools name, read and write them.

use std::{
    ffi::OsStr,
    fs,
    io::{self, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use crate::{
    config::Config,
    error::{Error, ErrorKind, Result},
    session::calls::{ToolKind, from_url, without_dots},
    store::folder::real,
    text::{is_odd_space, plain_form},
};

const MAX_FILE: u64 = 64 << 20;

/// `None` if there is no such file.
pub fn read_bytes(path: &Path) -> Result<Option<Vec<u8>>> {
    let refuse = |why: &str| Err(ErrorKind::InvalidParams.because(format!("{} is {why}.", path.display())));
    match path.metadata() {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Ok(file) if !file.is_file() => refuse("not a regular file"),
        Ok(file) if file.len() > MAX_FILE => refuse("larger than the limit of 64 MiB"),
        _ => fs::read(path).map(Some).map_err(Error::io("read", path)),
    }
}

pub fn read_text(path: &Path) -> Result<Option<String>> {
    let not_text = |_| ErrorKind::InvalidParams.because(format!("{} is not UTF-8 text.", path.display()));
    read_bytes(path)?.map(|bytes| String::from_utf8(bytes).map_err(not_text)).transpose()
}

/// In place, so that links, owner and mode stay. What makes the file longer is written first, so that a full disk
/// leaves it as it was.
pub fn write(path: &Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let mut file = fs::File::options().write(true).create(true).truncate(false).open(path)?;
    let len = file.seek(SeekFrom::End(0))?;
    let (start, growth) = text.as_bytes().split_at(text.len().min(len as usize));
    file.write_all(growth).inspect_err(|_| drop(file.set_len(len)))?;
    file.rewind()?;
    file.write_all(start)?;
    file.set_len(text.len() as u64)
}

fn only_lookalike(path: &Path) -> Option<PathBuf> {
    let decomposed = icu_normalizer::DecomposingNormalizerBorrowed::new_nfd();
    let plain = |name: &OsStr| String::from_iter(decomposed.normalize(&name.to_string_lossy()).chars().map(plain_form));
    let only_in = |folder: PathBuf, name: &OsStr| {
        if folder.join(name).symlink_metadata().is_ok() {
            return Some(folder.join(name));
        }
        let (wanted, beside) = (plain(name), fs::read_dir(folder).ok()?);
        let mut alike = beside.flatten().filter(|other| plain(&other.file_name()) == wanted).map(|entry| entry.path());
        alike.next().filter(|_| alike.next().is_none())
    };
    path.iter().try_fold(PathBuf::new(), only_in)
}

impl Config {
    /// A path as a model gives it, made absolute. Its symlinks are not followed. It must name the file that Pi's tools
    /// would open, since the question whether they may is asked about it.
    pub fn path_for_pi(&self, given: &str, kind: ToolKind) -> PathBuf {
        let literal = self.absolute(given);
        if kind == ToolKind::Write || literal.symlink_metadata().is_ok() {
            return literal;
        }
        only_lookalike(&literal).unwrap_or_else(|| self.absolute(&given.replace(is_odd_space, " ")))
    }

    /// The same for our own tools, which also forgive an `@` before a file that is there.
    pub fn meant_path(&self, given: &str, kind: ToolKind) -> PathBuf {
        let path = self.path_for_pi(given, kind);
        let without_at = given.strip_prefix('@').filter(|_| kind != ToolKind::Write && !path.exists());
        without_at.map(|rest| self.path_for_pi(rest, kind)).filter(|other| other.exists()).unwrap_or(path)
    }

    fn absolute(&self, given: &str) -> PathBuf {
        let path = without_dots(&self.env.path(&from_url(given).to_string_lossy(), &real(&self.work_folder)));
        self.copy.as_ref().map(|copy| copy.on_disk(&path)).unwrap_or(path)
    }

    /// Relative to the project, if it is inside.
    pub fn display_path(&self, path: &Path) -> String {
        let in_copy = self.copy.as_ref().and_then(|copy| copy.inside(path));
        in_copy.or(path.strip_prefix(real(&self.work_folder)).ok()).unwrap_or(path).to_string_lossy().into_owned()
    }
}
