//! Keeping the store small: pruning it, and releasing what a deleted session held.

use std::path::Path;

use foldhash::HashSet;

use super::Timeline;
use crate::{
    checkpoint::{Key, NoBuffers, Project, Pruned, Update},
    error::{ErrorKind, Result},
    session::{Header, Session},
    store::{
        SessionFile,
        folder::{files_in, header_of, real},
    },
};

/// Returns what the user must be told. If the store is busy, the next run that ends prunes it.
pub fn prune_if_over_limit(project: &Project) -> Result<Option<String>> {
    if project.database.size()? <= project.limits.disk_bytes {
        return Ok(None);
    }
    match prune(project) {
        Err(error) if error.kind == ErrorKind::Busy => Ok(None),
        result => result.map(|pruned| pruned.warning()),
    }
}

/// Labels are in the session files, so those are read to learn which checkpoints go last. What was committed is
/// noticed on the way, and is then no longer held for review.
pub fn prune(project: &Project) -> Result<Pruned> {
    let mut labelled = HashSet::default();
    for path in project.database.session_files()? {
        let Ok(file) = SessionFile::open(Path::new(&path)) else { continue };
        let session = file.session();
        let own_project = Project { root: real(&session.header.cwd), copy: None, ..project.clone() };
        let timeline = Timeline::new(&own_project, &session, None);
        timeline.files_under_review(None, &NoBuffers)?;
        for &entry in session.labels.keys() {
            labelled.extend(timeline.source(entry)?.map(|(source, _)| timeline.key(source)));
        }
    }
    project.database.prune(project.limits.disk_bytes, &labelled)
}

/// For `session`, whose file at `path` is about to be deleted. Its forks and its parent share entries with it, and
/// those stay.
pub fn release(project: &Project, session: &Session, path: &Path) -> Result<()> {
    let timeline = Timeline::new(project, session, None);
    let mut own: HashSet<Key> = session.all().map(|entry| timeline.key(entry)).collect();
    let beside = path.parent().map(files_in).unwrap_or_default().into_iter().map(|file| file.path);
    let others: HashSet<_> = beside.chain(project.database.session_files()?.into_iter().map(Into::into)).collect();
    let may_share = |other: &Path| {
        let is_copy = |header: &Header| header.parent_session.is_some();
        real(other) != real(path) && header_of(other).is_some_and(|header| is_copy(&header) || is_copy(&session.header))
    };
    for file in others.iter().filter(|other| may_share(other)).filter_map(|other| SessionFile::open(other).ok()) {
        let other = file.session();
        let timeline = Timeline::new(project, &other, None);
        own.retain(|key| timeline.find(key).is_none());
    }
    let mut update = Update::default();
    update.release_session(&session.header.id, &path.to_string_lossy(), &Vec::from_iter(own))?;
    project.database.commit(update)
}
