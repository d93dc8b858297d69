//! What git has committed of some files. It only reads objects, so no hook, filter or index is involved.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

/// Each of `files` that is in a repository whose `HEAD` could be read, with its bytes there if it has any.
pub fn committed(git: &Path, files: &[PathBuf]) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let mut repositories = BTreeMap::<&Path, Vec<&PathBuf>>::new();
    for file in files.iter().filter(|file| !file.to_string_lossy().contains(['\n', '\r'])) {
        if let Some(top) = file.ancestors().skip(1).find(|folder| folder.join(".git").exists()) {
            repositories.entry(top).or_default().push(file);
        }
    }
    repositories.into_iter().filter_map(|(top, files)| read_head(git, top, &files)).flatten().collect()
}

fn read_head(git: &Path, top: &Path, files: &[&PathBuf]) -> Option<Vec<(PathBuf, Option<Vec<u8>>)>> {
    let mut command = Command::new(git);
    // With no environment it cannot be led to another repository, and it must fetch nothing.
    command.args(["cat-file", "--batch"]).current_dir(top).env_clear();
    command.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let (mut input, mut output) = (child.stdin.take()?, BufReader::new(child.stdout.take()?));
    let read = |file: &&PathBuf| {
        let names: Vec<_> = file.strip_prefix(top).ok()?.iter().map(|name| name.to_string_lossy()).collect();
        input.write_all(format!("HEAD:{}\n", names.join("/")).as_bytes()).ok()?;
        let mut header = String::new();
        output.read_line(&mut header).ok()?;
        if header.ends_with(" missing\n") {
            return Some(((*file).clone(), None));
        }
        let size: usize = header.split_whitespace().nth(2)?.parse().ok()?;
        let mut bytes = vec![0; size + 1];
        output.read_exact(&mut bytes).ok()?;
        bytes.pop();
        Some(((*file).clone(), Some(bytes)))
    };
    let found = files.iter().map(read).collect();
    drop((input, output));
    child.wait().ok()?;
    found
}
