//! What moves of HEAD have brought into the project between two moments. That is git's work, and no turn's.

use std::{
    cell::{LazyCell, OnceCell, RefCell},
    collections::{BTreeMap, BTreeSet},
    time::SystemTime,
};

use super::{Author, Change, Hash, Project, Version, review::Contents, working_copy::folders_above};
use crate::{
    error::Result,
    git::{Blob, Event, EventKind, Head, Index, Objects, Repository, is_top},
};

/// By the folder of each repository inside the project. The one that the project is in has `""`.
pub type Heads = BTreeMap<String, Head>;

pub struct GitMoves<'a> {
    project: &'a Project,
    moved: BTreeMap<String, Moved>,
}

/// One repository.
struct Moved {
    repository: Repository,
    then: Head,
    events: Vec<Event>,
    /// The events in a row that are no commits, as one each.
    stretches: Vec<Stretch>,
    has_dropped_commits: bool,
    has_begun_merge: bool,
    objects: RefCell<Objects>,
    index: OnceCell<Index>,
}

struct Stretch {
    files: BTreeMap<String, [Option<Blob>; 2]>,
    /// As a reset may.
    may_leave_files: bool,
}

impl Moved {
    fn new(repository: Repository, then: Head, now: &Head, events: Vec<Event>) -> Self {
        let between =
            |from: &str, to: &str| Stretch { files: repository.differences(Some(from), to), may_leave_files: false };
        let commits = Vec::from_iter(events.iter().filter(|event| event.kind == EventKind::Commit));
        let (mut stretches, mut has_dropped_commits) = (Vec::new(), false);
        // What was being merged has been called off, or comes again with the move that concludes it.
        if then.merging != now.merging && commits.is_empty() {
            stretches.extend(then.merging.iter().map(|[base, other]| between(other, base)));
        }
        for row in events.split(|event| event.kind == EventKind::Commit) {
            let (Some(Event { from, .. }), Some(Event { to, .. })) = (row.first(), row.last()) else { continue };
            let has =
                |kinds: &[EventKind]| row.iter().any(|it| kinds.contains(&it.kind) && it.from.as_ref() != Some(&it.to));
            // The work in a commit that is thrown away is nowhere else, like uncommitted work. A rebase makes it anew.
            let is_rebase = has(&[EventKind::Rebase, EventKind::PullByRebase]);
            let base =
                from.as_ref().map(|from| if is_rebase { from.clone() } else { repository.without_dropped(from) });
            has_dropped_commits |= base != *from;
            let files = repository.differences(base.as_deref(), to);
            stretches.push(Stretch { files, may_leave_files: has(&[EventKind::Reset, EventKind::Other]) });
        }
        // A merge with conflicts is concluded by a commit, but its files came in before.
        let concluded = commits.iter().filter(|_| then.merging.is_none()).filter_map(|it| repository.merged_by(&it.to));
        let begun = now.merging.clone().filter(|_| then.merging != now.merging);
        let has_begun_merge = begun.is_some();
        stretches.extend(concluded.chain(begun).map(|[base, other]| between(&base, &other)));
        let (objects, index) = (repository.objects().into(), OnceCell::new());
        Self { repository, then, events, stretches, has_dropped_commits, has_begun_merge, objects, index }
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| self.repository.index())
    }
}

impl Project {
    /// The repository whose head is listed for `folder`.
    pub fn repository(&self, folder: &str) -> Option<Repository> {
        self.git.around(&self.root.join(folder))
    }

    /// Of the repositories of `then`, as far as they are still there, and of those inside the project that hold `paths`.
    pub fn heads_now<'p>(&self, then: &Heads, paths: impl Iterator<Item = &'p String>) -> Heads {
        let mut folders: BTreeSet<&str> = paths.flat_map(|path| folders_above(path)).collect();
        folders.extend(then.keys().map(String::as_str));
        folders.retain(|folder| folder.is_empty() || is_top(&self.root.join(folder)));
        folders.into_iter().filter_map(|folder| Some((folder.to_owned(), self.repository(folder)?.head()))).collect()
    }

    /// `began` is the time of `then`.
    pub fn git_moves(&self, then: &Heads, now: &Heads, began: SystemTime) -> GitMoves<'_> {
        let moved = |(folder, head): (&String, &Head)| {
            let repository = self.repository(folder)?;
            let seconds = began.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
            let events = match then.get(folder) {
                Some(then) => repository.events(then, head),
                None => repository.events_of_new(seconds.cast_signed()),
            };
            Some((folder.clone(), Moved::new(repository, then.get(folder).cloned().unwrap_or_default(), head, events)))
        };
        let differing = now.iter().filter(|(folder, head)| then.get(*folder) != Some(head));
        GitMoves { project: self, moved: differing.filter_map(moved).collect() }
    }
}

/// Git may keep other line endings than the working tree has.
fn with_endings_of(model: &[u8], bytes: Vec<u8>) -> Vec<u8> {
    let count = |text: &[u8], ending: &str| memchr::memmem::find_iter(text, ending).count();
    let is_crlf = count(model, "\r\n") > 0 && count(model, "\r\n") == count(model, "\n");
    if !is_crlf || bytes.contains(&b'\r') || bytes.contains(&0) {
        return bytes;
    }
    Vec::from_iter(bytes.split(|&byte| byte == b'\n')).join(&b"\r\n"[..])
}

impl GitMoves<'_> {
    /// Of the repository that the project is in.
    pub fn events(&self) -> &[Event] {
        self.moved.get("").map_or(&[], |moved| &moved.events)
    }

    pub fn has_begun_merge(&self) -> bool {
        self.moved.get("").is_some_and(|moved| moved.has_begun_merge)
    }

    /// The files that git has surely written. One that is as before all the same was changed back.
    pub fn written(&self) -> BTreeSet<String> {
        let mut paths = BTreeSet::new();
        for moved in self.moved.values() {
            let names =
                moved.stretches.iter().filter(|it| !it.may_leave_files).flat_map(|stretch| stretch.files.keys());
            let names = names.filter(|name| !moved.index().is_skipped(name) && !moved.index().is_unmerged(name));
            paths.extend(names.filter_map(|name| self.project.relative(&moved.repository.top.join(name))));
        }
        paths
    }

    /// Whether git has changed or removed a file that it had at `path`.
    pub fn had(&self, path: &str) -> bool {
        let first =
            self.holder_of(path).and_then(|(moved, name)| moved.stretches.iter().find_map(|it| it.files.get(&name)));
        first.is_some_and(|[old, _]| old.is_some())
    }

    /// The repository that has `path`, and its name there.
    fn holder_of(&self, path: &str) -> Option<(&Moved, String)> {
        let whole = self.project.root.join(path);
        let mut holders = folders_above(path).rev().chain([""]).filter_map(|folder| self.moved.get(folder));
        let moved = holders.next()?;
        Some((moved, moved.repository.name_of(&whole)?))
    }

    pub fn touches(&self, path: &str) -> bool {
        self.holder_of(path).is_some_and(|(moved, name)| moved.stretches.iter().any(|it| it.files.contains_key(&name)))
    }

    /// If commits were made and stand, the commit that `path` is to be compared with to learn what they hold of it.
    pub fn commit_before(&self, path: &str) -> Option<Option<String>> {
        let (moved, _) = self.holder_of(path).filter(|(moved, _)| !moved.has_dropped_commits)?;
        moved.events.iter().find(|event| event.kind == EventKind::Commit).map(|event| event.from.clone())
    }

    /// What is left of a change once git's part is taken out, and whose that is.
    pub fn own_part(&self, change: Change) -> Result<(Change, Author)> {
        let Some((moved, name)) = self.holder_of(&change.path).filter(|_| self.touches(&change.path)) else {
            return Ok((change, Author::Step));
        };
        let database = &self.project.database;
        let (had_markers, has_markers) = (database.has_markers(change.before)?, database.has_markers(change.after)?);
        let before = if had_markers && !has_markers {
            // Git has left a conflict behind.
            Some(change.after)
        } else if has_markers && !had_markers && moved.index().is_unmerged(&name) {
            Some(self.before_edits_beside_conflict(moved, &name, &change)?)
        } else if let Some(carried) = self.carry(&change.path, change.before, change.after)? {
            Some(carried)
        } else {
            // It has merged in a way that only it knows. That is all if there was no uncommitted work to harm.
            (!moved.index().is_unmerged(&name) && self.was_committed(moved, &name, change.before)?)
                .then_some(change.after)
        };
        Ok(match before {
            Some(before) if before == change.after => (change, Author::Other),
            Some(before) => (Change { before, ..change }, Author::Step),
            None if change.before == change.after => (change, Author::Other),
            None => (change, Author::Shared),
        })
    }

    /// The file with git's conflict markers, as it was before the step edited other lines of it.
    fn before_edits_beside_conflict(&self, moved: &Moved, name: &str, change: &Change) -> Result<Version> {
        let mut blobs = moved.stretches.iter().filter_map(|stretch| stretch.files.get(name));
        let (Some([old, new]), None) = (blobs.next(), blobs.next()) else { return Ok(change.after) };
        let (old, new) = (
            self.version_of(moved, old.as_ref(), change.before)?,
            self.version_of(moved, new.as_ref(), change.before)?,
        );
        self.project.database.without_edits_beside_conflict([old, change.before, new], change.after)
    }

    /// What the file would be that was `version` before the moves. `now` is what it is. `None` if that cannot be told.
    pub fn carry(&self, path: &str, mut version: Version, now: Version) -> Result<Option<Version>> {
        let Some((moved, name)) = self.holder_of(path) else { return Ok(Some(version)) };
        let database = &self.project.database;
        for Stretch { files, may_leave_files } in &moved.stretches {
            let Some([old, new]) = files.get(&name) else { continue };
            let before = self.version_of(moved, old.as_ref(), version)?;
            let after = self.version_of(moved, new.as_ref(), if now == Version::Absent { version } else { now })?;
            // What is on disk has passed a filter, or is too large to compare.
            let is_filtered =
                LazyCell::new(|| new.as_ref().is_some_and(|it| after != now && moved.index().has_as(&name, &it.id)));
            if after == Version::Unknown || ((version != before || version == Version::Absent) && *is_filtered) {
                return Ok(Some(now));
            }
            if *may_leave_files && before != after && database.merge(after, now, before)? == Some(now) {
                continue;
            }
            let Some(next) = database.put_in(&[Change { path: String::new(), before, after }], version)? else {
                return Ok(None);
            };
            version = next;
        }
        Ok(Some(version))
    }

    /// Whether the file had no uncommitted work before the moves.
    fn was_committed(&self, moved: &Moved, name: &str, version: Version) -> Result<bool> {
        let commit = moved.then.commit.as_deref().unwrap_or_default();
        let (Ok(read), Some(Contents { bytes, .. })) = (
            moved.objects.borrow_mut().read(&format!("{commit}:{name}"), self.project.limits.file_bytes),
            self.project.database.contents(version)?,
        ) else {
            return Ok(version == Version::Unknown);
        };
        let is_same =
            |(_, stored): (_, Option<Vec<u8>>)| stored.is_some_and(|it| with_endings_of(&bytes, it) == *bytes);
        Ok(read.map_or(version == Version::Absent, is_same))
    }

    /// As it would stand in the working tree, where `model` shows the line endings and the permissions.
    fn version_of(&self, moved: &Moved, blob: Option<&Blob>, model: Version) -> Result<Version> {
        let Some(blob) = blob else { return Ok(Version::Absent) };
        let read = moved.objects.borrow_mut().read(&blob.id, self.project.limits.file_bytes);
        let Ok(Some((_, Some(bytes)))) = read else { return Ok(Version::Unknown) };
        let database = &self.project.database;
        if blob.is_link {
            return Ok(Version::Link { hash: database.put(&bytes)? });
        }
        let mode = match model {
            Version::File { mode, .. } if (mode & 0o100 != 0) == blob.is_executable => mode,
            Version::File { mode, .. } if blob.is_executable => mode | (mode & 0o444) >> 2,
            Version::File { mode, .. } => mode & !0o111,
            _ if blob.is_executable => 0o755,
            _ => 0o644,
        };
        if model.hash() == Some(Hash::of(&bytes)) {
            return Ok(Version::File { hash: Hash::of(&bytes), mode });
        }
        let model = database.contents(model)?.map(|it| it.bytes).unwrap_or_default();
        Ok(Version::File { hash: database.put(&with_endings_of(&model, bytes))?, mode })
    }
}
