//! What moves of HEAD have brought into the project between two moments. That is git's work, and no turn's.

use std::{
    cell::{LazyCell, OnceCell, RefCell},
    collections::{BTreeMap, BTreeSet},
    time::SystemTime,
};

use super::{Change, Hash, Project, Version, review::Contents, working_copy::folders_above};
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
    objects: RefCell<Objects>,
    index: OnceCell<Index>,
}

struct Stretch {
    files: BTreeMap<String, [Option<Blob>; 2]>,
    /// A reset may leave the files as they are.
    is_reset: bool,
    is_step_back: bool,
}

impl Moved {
    fn new(repository: Repository, then: Head, now: &Head, events: Vec<Event>) -> Self {
        let mut stretches = Vec::new();
        let merge = |head: &Head| {
            let (own, other) = (head.commit.as_ref()?, head.merging.as_ref()?);
            Some(repository.differences(repository.merge_base(own, other).as_deref(), other))
        };
        let is_concluded = events.iter().any(|event| event.kind == EventKind::Commit);
        if then.merging != now.merging && !is_concluded {
            let aborted = merge(&then).unwrap_or_default().into_iter().map(|(path, [old, new])| (path, [new, old]));
            stretches.push(Stretch { files: aborted.collect(), is_reset: false, is_step_back: false });
        }
        for row in events.split(|event| event.kind == EventKind::Commit) {
            let (Some(Event { from, .. }), Some(Event { to, .. })) = (row.first(), row.last()) else { continue };
            let is_reset =
                row.iter().any(|event| event.kind == EventKind::Reset && event.from.as_ref() != Some(&event.to));
            let is_step_back =
                is_reset && from.as_ref().and_then(|from| repository.merge_base(from, to)).as_ref() == Some(to);
            stretches.push(Stretch { files: repository.differences(from.as_deref(), to), is_reset, is_step_back });
        }
        // A merge with conflicts is concluded by a commit, but its files came in before.
        for Event { from, to, .. } in events.iter().filter(|it| it.kind == EventKind::Commit && then.merging.is_none())
        {
            let merged = Head::merging(from.clone(), repository.second_parent(to));
            stretches.extend(merge(&merged).map(|files| Stretch { files, is_reset: false, is_step_back: false }));
        }
        if then.merging != now.merging {
            stretches.extend(merge(now).map(|files| Stretch { files, is_reset: false, is_step_back: false }));
        }
        Self { objects: repository.objects().into(), index: OnceCell::new(), repository, then, events, stretches }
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

    /// A reset to an older commit brings nothing in: it takes work away, which a restore may be asked to bring back.
    pub fn without_steps_back(mut self) -> Self {
        self.moved.values_mut().for_each(|moved| moved.stretches.retain(|stretch| !stretch.is_step_back));
        self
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

    /// If commits were made, the commit that `path` is to be compared with to learn what they hold of it.
    pub fn commit_before(&self, path: &str) -> Option<Option<String>> {
        let (moved, _) = self.holder_of(path)?;
        moved.events.iter().find(|event| event.kind == EventKind::Commit).map(|event| event.from.clone())
    }

    /// What is left of a change once git's part is taken out. `None` if nothing is.
    pub fn own_part(&self, change: Change) -> Result<Option<Change>> {
        let Some((moved, name)) = self.holder_of(&change.path).filter(|_| self.touches(&change.path)) else {
            return Ok(Some(change));
        };
        let has_markers = |version| {
            let bytes = self.project.database.contents(version)?.map(|it| it.bytes).unwrap_or_default();
            Ok(["<<<<<<< ", "\n>>>>>>> "]
                .iter()
                .all(|marker| memchr::memmem::find(&bytes, marker.as_bytes()).is_some()))
        };
        // Git has met a conflict, or has left one behind.
        if has_markers(change.before)? != has_markers(change.after)?
            && (has_markers(change.before)? || moved.index().is_unmerged(&name))
        {
            return Ok(None);
        }
        let before = match self.carry(&change.path, change.before, change.after)? {
            Some(before) => before,
            // It has merged in a way that only it knows, and no uncommitted work was there to be harmed.
            None if !moved.index().is_unmerged(&name) && self.was_committed(moved, &name, change.before)? => {
                change.after
            }
            None => change.before,
        };
        Ok((before != change.after).then_some(Change { before, ..change }))
    }

    /// What the file would be that was `version` before the moves. `now` is what it is. `None` if that cannot be told.
    pub fn carry(&self, path: &str, mut version: Version, now: Version) -> Result<Option<Version>> {
        let Some((moved, name)) = self.holder_of(path) else { return Ok(Some(version)) };
        let database = &self.project.database;
        for Stretch { files, is_reset, .. } in &moved.stretches {
            let Some([old, new]) = files.get(&name) else { continue };
            let before = self.version_of(moved, old.as_ref(), version)?;
            let after = self.version_of(moved, new.as_ref(), if now == Version::Absent { version } else { now })?;
            // What is on disk has passed a filter, or is too large to compare.
            let is_filtered =
                LazyCell::new(|| new.as_ref().is_some_and(|it| after != now && moved.index().has_as(&name, &it.id)));
            if after == Version::Unknown
                || (version != before && *is_filtered)
                || (version == Version::Absent && *is_filtered)
            {
                return Ok(Some(now));
            }
            if *is_reset && before != after && database.merge(after, now, before)? == Some(now) {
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
