//! Seeded random work on real folders. This file has what the tests share: a session, and a way to be killed.

mod exact_files;
mod histories;
mod with_git;

use std::{
    panic::{catch_unwind, resume_unwind},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicIsize, Ordering},
    },
};

use serde_json::json;

use super::*;
use crate::{
    checkpoint::{Buffers, Conflicts, NoBuffers, Progress},
    config::CheckpointLimits,
    error::ErrorKind,
    git::Git,
    session::{EntryId, Header, new_entry::NewEntry},
    store::SessionFile,
};

fn only_seed() -> Option<u64> {
    std::env::var("PITREE_SEED").ok()?.parse().ok()
}

/// On several threads, since most of the time goes into waiting for the disk. It names all seeds that fail.
fn for_each_seed<T: Send>(count: u64, live: fn(u64) -> T) -> Vec<T> {
    const THREADS: u64 = 8;
    let seeds = move |thread| {
        (0..count).filter(move |&seed| seed % THREADS == thread && only_seed().is_none_or(|it| it == seed))
    };
    let outcome = move |seed| catch_unwind(|| live(seed)).map_err(|_| seed);
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        let threads =
            Vec::from_iter((0..THREADS).map(|thread| scope.spawn(move || Vec::from_iter(seeds(thread).map(outcome)))));
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    let failed = Vec::from_iter(outcomes.iter().filter_map(|outcome| outcome.as_ref().err()));
    assert!(failed.is_empty(), "PITREE_SEED runs one of these: {failed:?}");
    outcomes.into_iter().flatten().collect()
}

/// Dies when a writer has asked it often enough, as a killed process would: with nothing cleaned up but its locks.
struct Dying(AtomicIsize, Project);

impl Dying {
    fn after(questions: isize, project: &Project) -> Self {
        Self(questions.into(), project.clone())
    }
}

impl Buffers for Dying {
    fn unsaved(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    fn text(&self, _: &Path) -> Option<(String, bool)> {
        if self.1.is_being_written() && self.0.fetch_sub(1, Ordering::Relaxed) == 0 {
            resume_unwind(Box::new("killed"));
        }
        None
    }

    fn replace(&self, _: &Path, _: &str, _: &str) -> bool {
        false
    }

    fn save(&self, _: &Path) -> bool {
        false
    }
}

/// Its root is `project` in `scratch`.
fn project_in(scratch: &Path) -> Project {
    Project {
        root: real(scratch).join("project"),
        copy: None,
        database: Store::new(scratch).database().unwrap(),
        limits: CheckpointLimits { file_bytes: 1 << 20, files: 1000, disk_bytes: 1 << 30 },
        takes_checkpoints: true,
        own_folders: Vec::new(),
        session_folder: PathBuf::new(),
        home: PathBuf::new(),
        git: Git::default(),
    }
}

/// A session whose model runs commands.
struct Talk {
    project: Project,
    file: SessionFile,
    leaf: Option<EntryId>,
}

impl Talk {
    fn new(project: &Project) -> Self {
        let file = SessionFile::create(Header::new(&project.root, None), None, None).unwrap();
        Self { project: project.clone(), file, leaf: None }
    }

    fn ask<T>(&self, work: impl FnOnce(&Timeline) -> T) -> T {
        work(&Timeline::new(&self.project, &self.file.session(), None))
    }

    fn append(&mut self, message: serde_json::Value) -> EntryId {
        let entry = NewEntry::new("message", json!({ "message": message }));
        let parent = |session: &Session| self.leaf.as_ref().and_then(|id| session.lookup(id));
        self.leaf = self.file.append(|session| Ok((parent(session), vec![entry]))).unwrap();
        self.leaf.clone().unwrap()
    }

    fn begin_turn(&mut self) -> (Recorder, EntryId) {
        let (project, session) = (self.project.clone(), self.file.session());
        let mut recorder = Recorder::begin(project, Arc::new(NoBuffers), Some(&session), self.leaf.clone()).unwrap();
        recorder.capture_prompt(&Progress::default()).unwrap();
        (recorder, self.append(json!({ "role": "user", "content": "go" })))
    }

    fn begin_step(&mut self, recorder: &mut Recorder) -> String {
        let id = uuid::Uuid::now_v7().to_string();
        self.append(json!({ "role": "assistant", "content": [{ "type": "toolCall", "id": id, "name": "bash" }] }));
        recorder.before_call(Call { id: id.clone(), file: None, step_has_begun: false }, &Progress::default()).unwrap();
        recorder.attach(&self.file.session(), None, self.leaf.as_ref()).unwrap();
        id
    }

    fn end_step(&mut self, recorder: &mut Recorder, call: &str) -> EntryId {
        recorder.end_step().unwrap();
        self.append(json!({ "role": "toolResult", "toolCallId": call }))
    }

    fn end_turn(&self, mut recorder: Recorder) {
        recorder.attach(&self.file.session(), None, self.leaf.as_ref()).unwrap();
        recorder.finish().unwrap();
    }
}
