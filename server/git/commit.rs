//! The one thing that writes to a repository: a commit that the user has asked for. Their git makes it in their
//! environment, with their filters, hooks, identity and signing, from an index of its own.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{Seek, Write},
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use tokio_util::sync::CancellationToken;

use super::{Blob, Repository};
use crate::{
    error::{Error, ErrorKind, Result},
    text::printable,
};

/// These would lead to another repository or index.
const NOT_PASSED: [&str; 5] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];
const SHOWN_OUTPUT_LINES: usize = 200;
const POLL: Duration = Duration::from_millis(20);
/// Another git may hold the index for a moment.
const POLLS_FOR_THE_INDEX: usize = 250;

pub struct Committer {
    pub repository: Repository,
    variables: Vec<(String, String)>,
    base: Option<String>,
    in_head: BTreeMap<String, [Option<Blob>; 2]>,
    in_index: BTreeMap<String, Blob>,
}

/// As a checkout would write it. A link's bytes are its target.
#[derive(Clone, PartialEq)]
pub struct File {
    pub bytes: Vec<u8>,
    pub is_link: bool,
    pub is_executable: bool,
}

/// What a path is to be in the commit, and in the user's index afterwards if they have staged something else there.
pub struct Wanted {
    pub name: String,
    pub committed: Option<File>,
    pub staged: Option<Option<File>>,
}

pub struct Made {
    pub commit: String,
    /// The paths that a hook has made other than was wanted.
    pub changed_by_hooks: Vec<String>,
}

fn refused(message: impl Into<String>) -> Error {
    ErrorKind::Git.because(message)
}

fn cannot_run(cause: std::io::Error) -> Error {
    refused(format!("Git cannot be run: {cause}"))
}

impl Committer {
    /// Fails where git would make no plain commit now.
    pub fn new(repository: Repository, variables: Vec<(String, String)>) -> Result<Self> {
        let (base, in_head, in_index) = Default::default();
        let mut it = Self { repository, variables, base, in_head, in_index };
        for line in it.text(&["ls-files", "-z", "--stage"])?.split_terminator('\0') {
            let Some((facts, name)) = line.split_once('\t') else { continue };
            let [mode, id, "0"] = Vec::from_iter(facts.split(' '))[..] else {
                return Err(refused(format!("Git has a conflict in {name}. Resolve that first.")));
            };
            it.in_index.extend(Blob::new(mode, id).map(|blob| (name.to_owned(), blob)));
        }
        for (name, what) in [("MERGE_HEAD", "merge"), ("CHERRY_PICK_HEAD", "cherry-pick"), ("REVERT_HEAD", "revert")] {
            if it.commit_named(name).is_some() {
                return Err(refused(format!("Git is in the middle of a {what}. Finish that first.")));
            }
        }
        it.base = it.commit_named("HEAD");
        it.in_head = it.base.as_ref().map(|base| it.repository.differences(None, base)).unwrap_or_default();
        Ok(it)
    }

    fn command(&self, arguments: &[&str]) -> Result<Command> {
        let mut command = Command::new(self.repository.program().ok_or_else(|| refused("Git is not on PATH."))?);
        let passed = self.variables.iter().filter(|(name, _)| !NOT_PASSED.contains(&name.as_str()));
        command.env_clear().envs(passed.cloned()).current_dir(&self.repository.top).args(arguments);
        Ok(command)
    }

    /// The input is a file, so that neither side waits for the other.
    fn run(command: &mut Command, input: &[u8]) -> Result<Vec<u8>> {
        let mut file = tempfile::tempfile().map_err(cannot_run)?;
        file.write_all(input).and_then(|()| file.rewind()).map_err(cannot_run)?;
        let output = command.stdin(file).output().map_err(cannot_run)?;
        let said = || printable(String::from_utf8_lossy(&output.stderr).trim());
        if output.status.success() { Ok(output.stdout) } else { Err(refused(format!("Git has failed: {}", said()))) }
    }

    fn text(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&Self::run(&mut self.command(arguments)?, &[])?).into())
    }

    fn commit_named(&self, name: &str) -> Option<String> {
        self.text(&["rev-parse", "--quiet", "--verify", name]).ok().map(|id| id.trim().to_owned())
    }

    /// The paths that differ from HEAD or are new, and are not ignored. A repository inside counts as one.
    pub fn changed(&self) -> Result<BTreeSet<String>> {
        let arguments = ["--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"];
        let name = |line: &str| Some(line.get(3..)?.trim_end_matches('/').to_owned());
        Ok(self.text(&arguments)?.split_terminator('\0').filter_map(name).collect())
    }

    /// The user's editor for messages, as a line for the shell.
    pub fn editor(&self) -> Result<String> {
        Ok(self.text(&["var", "GIT_EDITOR"])?.trim().to_owned())
    }

    pub fn has(&self, name: &str) -> bool {
        self.in_head.contains_key(name)
    }

    fn head_blob(&self, name: &str) -> Option<&Blob> {
        self.in_head.get(name)?[1].as_ref()
    }

    fn read(&self, name: &str, blob: Option<&Blob>) -> Result<Option<File>> {
        let Some(Blob { id, is_link, is_executable }) = blob.cloned() else { return Ok(None) };
        let path = format!("--path={name}");
        let how = if is_link { &["blob"][..] } else { &["--filters", &path] };
        let bytes = Self::run(&mut self.command(&[&["cat-file"], how, &[&id]].concat())?, &[])?;
        Ok(Some(File { bytes, is_link, is_executable }))
    }

    pub fn in_head(&self, name: &str) -> Result<Option<File>> {
        self.read(name, self.head_blob(name))
    }

    /// `None` if nothing is staged for it.
    pub fn staged(&self, name: &str) -> Result<Option<Option<File>>> {
        let blob = self.in_index.get(name);
        (blob != self.head_blob(name)).then(|| self.read(name, blob)).transpose()
    }

    fn store(&self, name: &str, file: Option<&File>) -> Result<Option<Blob>> {
        let Some(&File { ref bytes, is_link, is_executable }) = file else { return Ok(None) };
        // `git add` converts no line endings in a file that has CRLF in the repository.
        let has_crlf = |blob: &Blob| self.text(&["cat-file", "blob", &blob.id]).is_ok_and(|it| it.contains("\r\n"));
        let is_filtered =
            || !self.text(&["check-attr", "filter", "--", name]).is_ok_and(|it| it.ends_with(" unspecified\n"));
        let is_as_it_is =
            is_link || (bytes.contains(&b'\r') && self.head_blob(name).is_some_and(has_crlf) && !is_filtered());
        let how = if is_as_it_is { "--no-filters".into() } else { format!("--path={name}") };
        let id = Self::run(&mut self.command(&["hash-object", "-w", "--stdin", &how])?, bytes)?;
        Ok(Some(Blob { id: String::from_utf8_lossy(&id).trim().into(), is_link, is_executable }))
    }

    /// Without `index`, the user's.
    fn update_index(&self, index: Option<&Path>, blobs: &BTreeMap<String, Option<Blob>>) -> Result<()> {
        let no_id = "0".repeat(self.base.as_ref().map_or(40, String::len));
        let line = |(name, blob): (&String, &Option<Blob>)| match blob {
            Some(blob) => format!("{} {}\t{name}\0", blob.mode(), blob.id),
            None => format!("0 {no_id}\t{name}\0"),
        };
        let mut command = self.command(&["update-index", "-z", "--index-info"])?;
        command.envs(index.map(|index| ("GIT_INDEX_FILE", index)));
        Self::run(&mut command, String::from_iter(blobs.iter().map(line)).as_bytes()).map(drop)
    }

    /// HEAD with `blobs`. It begins as the user's, so that git need not read every file.
    fn write_own_index(&self, index: &Path, blobs: &BTreeMap<String, Option<Blob>>) -> Result<()> {
        let users = self.repository.top.join(self.text(&["rev-parse", "--git-path", "index"])?.trim_end_matches('\n'));
        let _ = crate::platform::copy_file(&users, index);
        let tree = self.base.as_ref().map_or(vec!["--empty"], |base| vec!["--reset", base]);
        Self::run(self.command(&[&["read-tree"], &tree[..]].concat())?.env("GIT_INDEX_FILE", index), &[])?;
        self.update_index(Some(index), blobs)
    }

    pub fn commit(&self, wanted: &[Wanted], message: &str, cancel: &CancellationToken) -> Result<Made> {
        let (mut committed, mut staged) = (BTreeMap::new(), BTreeMap::new());
        for Wanted { name, committed: file, staged: other } in wanted {
            committed.insert(name.clone(), self.store(name, file.as_ref())?);
            if let Some(other) = other {
                staged.insert(name.clone(), self.store(name, other.as_ref())?);
            }
        }
        let scratch = tempfile::tempdir().map_err(cannot_run)?;
        self.write_own_index(&scratch.path().join("index"), &committed)?;
        if self.commit_named("HEAD") != self.base {
            return Err(refused("HEAD has just moved, so nothing was committed. Try again."));
        }
        let commit = self.run_commit(scratch.path(), message, cancel)?;

        let mut changed_by_hooks = Vec::new();
        for (name, [old, new]) in self.repository.differences(self.base.as_deref(), &commit) {
            changed_by_hooks.extend((committed.get(&name) != Some(&new)).then(|| name.clone()));
            if self.in_index.get(&name) == old.as_ref() {
                staged.insert(name, new);
            }
        }
        let mut updated = self.update_index(None, &staged);
        for _ in 0..POLLS_FOR_THE_INDEX {
            updated = updated.or_else(|_| {
                std::thread::sleep(POLL);
                self.update_index(None, &staged)
            });
        }
        updated.map_err(|error| {
            refused(format!("The commit is made, but `git reset` must bring it into the index. {error}"))
        })?;
        let _ = self.text(&["update-index", "-q", "--refresh"]);
        Ok(Made { commit, changed_by_hooks })
    }

    /// A stop ends git alone, so that a hook can still put back what it has set aside.
    fn run_commit(&self, scratch: &Path, message: &str, cancel: &CancellationToken) -> Result<String> {
        let [message_file, output_file] = ["message", "output"].map(|name| scratch.join(name));
        fs::write(&message_file, message).map_err(cannot_run)?;
        let output = fs::File::create(&output_file).map_err(cannot_run)?;
        let mut command = self.command(&["commit", "--quiet", "--cleanup=whitespace", "--file"])?;
        command.arg(&message_file).env("GIT_INDEX_FILE", scratch.join("index")).stdin(Stdio::null());
        let mut git =
            command.stdout(output.try_clone().map_err(cannot_run)?).stderr(output).spawn().map_err(cannot_run)?;
        let status = loop {
            match git.try_wait().map_err(cannot_run)? {
                Some(status) => break status,
                None if cancel.is_cancelled() => drop(git.kill()),
                None => {}
            }
            std::thread::sleep(POLL);
        };
        let moved = self.commit_named("HEAD").filter(|head| Some(head) != self.base.as_ref());
        // Only a signal can end it after it has made the commit.
        if let Some(commit) = moved.filter(|_| status.code().is_none_or(|code| code == 0)) {
            return Ok(commit);
        }
        if cancel.is_cancelled() {
            return Err(Error::cancelled());
        }
        let said = fs::read(&output_file).map_err(cannot_run)?;
        let said = printable(String::from_utf8_lossy(&said).trim_end());
        let lines = Vec::from_iter(said.lines());
        let last = lines[lines.len().saturating_sub(SHOWN_OUTPUT_LINES)..].join("\n");
        Err(refused(format!("Git or a hook has refused, and nothing was committed.\n{last}").trim_end()))
    }
}
