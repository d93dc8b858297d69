//! Our extension for `pi --mode rpc`, as files that Pi can load.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{
    error::{Error, Result},
    store::write_atomically,
    text::stable_hash,
};

const EXTENSION: [(&str, &str); 4] = [
    ("index.js", include_str!("extension/index.js")),
    ("buffers.js", include_str!("extension/buffers.js")),
    ("commands.js", include_str!("extension/commands.js")),
    ("position.js", include_str!("extension/position.js")),
];

/// Gives the file to load. Pi keeps a compiled copy for each path, so the path is the same for as long as the text is.
pub fn put_in(cache: &Path) -> Result<PathBuf> {
    let version = stable_hash(EXTENSION.map(|(_, source)| source).concat().as_bytes());
    let folder = cache.join(format!("extension-{version:016x}"));
    for (name, source) in EXTENSION {
        let path = folder.join(name);
        if fs::read(&path).ok().as_deref() != Some(source.as_bytes()) {
            write_atomically(&path, true, |file| file.write_all(source.as_bytes()).map_err(Error::io("write", &path)))?;
        }
    }
    Ok(folder.join(EXTENSION[0].0))
}
