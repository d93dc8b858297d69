//! The project's files on disk, as tools name, read and write them.

use std::{
    fs,
    io::{self, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use crate::{
    config::Config,
    error::{Error, ErrorKind, Result},
    session::calls::{ToolKind, as_pi_reads, without_dots},
    store::folder::real,
    text::plain_form,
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
    let plain = |path: &Path| path.to_string_lossy().chars().map(plain_form).collect::<String>();
    let (wanted, beside) = (plain(path), fs::read_dir(path.parent()?).ok()?);
    let mut alike = beside.flatten().map(|entry| entry.path()).filter(|other| plain(other) == wanted);
    alike.next().filter(|_| alike.next().is_none())
}

impl Config {
    /// A path as a model gives it, made absolute and free of symlinks. It must name the file that Pi's tools would
    /// open, since the question whether they may is asked about it.
    pub fn tool_path(&self, given: &str) -> PathBuf {
        real(&self.spelled_path(given))
    }

    /// The same before its symlinks are followed.
    pub fn spelled_path(&self, given: &str) -> PathBuf {
        without_dots(&self.env.path(&as_pi_reads(given).to_string_lossy(), &real(&self.cwd)))
    }

    /// The same for our own tools, which also find a file whose name really has an odd space or a curly quote in it.
    pub fn meant_path(&self, given: &str, kind: ToolKind) -> PathBuf {
        let (literal, spelled) = (without_dots(&self.env.path(given, &real(&self.cwd))), self.spelled_path(given));
        // A new file may go into a folder with such a name.
        let is_other_folder = literal.parent() != spelled.parent() && !spelled.parent().is_some_and(Path::exists);
        match () {
            () if literal.exists() || (is_other_folder && literal.parent().is_some_and(Path::exists)) => literal,
            () if spelled.exists() || kind == ToolKind::Write => spelled,
            () => only_lookalike(&spelled).unwrap_or(spelled),
        }
    }

    /// Relative to the project, if it is inside.
    pub fn display_path(&self, path: &Path) -> String {
        path.strip_prefix(real(&self.cwd)).unwrap_or(path).to_string_lossy().into_owned()
    }
}
