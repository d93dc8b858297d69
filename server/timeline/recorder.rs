//! Takes one run's checkpoints: at its prompt, and around each step of tools that may write. A capture comes before
//! its entry is written, so it is held until [`Recorder::attach`] finds that entry. Every method blocks.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use super::{Timeline, prune_if_over_limit};
use crate::{
    checkpoint::{Buffers, Capture, Change, Checkpoint, Hash, Key, Presence, Progress, Project, Running, Version},
    error::Result,
    session::{EntryId, Ix, Kind, Session},
    text::some_of,
};

/// A call that comes this long after its siblings was held up by a question, and the user may have typed meanwhile.
const HELD_UP: Duration = Duration::from_secs(1);

/// A tool call that may write, and is about to run.
pub struct Call {
    pub id: String,
    /// The one file that it writes, without symlinks. `None` if it may write any.
    pub file: Option<PathBuf>,
    /// Whether another call of its step has begun to run.
    pub step_has_begun: bool,
}

pub struct Recorder {
    project: Project,
    buffers: Arc<dyn Buffers>,
    running: Running,
    /// The entries up to this one have been dealt with.
    attached_to: Option<EntryId>,
    /// How the files differ from those of the prompt's parent because of other turns.
    carried: Vec<Change>,
    note: Option<String>,
    at_prompt: Option<Hash>,
    prompt: Option<Key>,
    latest: Option<Hash>,
    open_step: Option<OpenStep>,
    steps: Vec<Step>,
    /// What captures have left out, for the user.
    pub skipped: Option<String>,
}

struct OpenStep {
    calls: Vec<String>,
    before: Capture,
    captured: Instant,
    /// The files that its calls name, as they were.
    named: BTreeMap<String, Version>,
    writes_any_file: bool,
    presence: Presence,
}

struct Step {
    /// Those whose result has no checkpoint yet.
    calls: Vec<String>,
    before: Hash,
    after: Hash,
    changes: Vec<Change>,
    overlapped: bool,
}

impl Recorder {
    /// For a prompt that will hang under `leaf`. A session may have no file yet.
    pub fn begin(
        project: Project,
        buffers: Arc<dyn Buffers>,
        session: Option<&Session>,
        leaf: Option<EntryId>,
    ) -> Result<Self> {
        let running = project.begin_run()?;
        let (mut carried, mut note) = (Vec::new(), None);
        if let Some(session) = session {
            let timeline = Timeline::new(&project, session, None);
            let place = timeline.place()?;
            carried = timeline.changes_to(&place, leaf.as_ref().and_then(|id| session.lookup(id)))?;
            note = (place.needs_note && !carried.is_empty()).then(|| note_on(&carried));
        }
        Ok(Self {
            project,
            buffers,
            running,
            attached_to: leaf,
            carried,
            note,
            at_prompt: None,
            prompt: None,
            latest: None,
            open_step: None,
            steps: Vec::new(),
            skipped: None,
        })
    }

    /// What the model must be told with the prompt.
    pub fn note(&self) -> Option<String> {
        self.note.clone()
    }

    fn capture(&mut self, progress: &Progress) -> Result<Capture> {
        let capture = self.project.capture(&*self.buffers, progress)?;
        self.skipped = capture.describe_skipped();
        self.latest = Some(capture.tree);
        Ok(capture)
    }

    pub fn capture_prompt(&mut self, progress: &Progress) -> Result<()> {
        self.at_prompt = Some(self.capture(progress)?.tree);
        Ok(())
    }

    /// The calls of one step share its checkpoints.
    pub fn before_call(&mut self, call: Call, progress: &Progress) -> Result<()> {
        let mut step = match self.open_step.take() {
            Some(step) if call.step_has_begun || step.captured.elapsed() < HELD_UP => step,
            Some(mut step) => {
                for (path, version) in &mut step.named {
                    *version = self.seen(path)?;
                }
                // Its earlier calls may run even if this one is stopped.
                OpenStep { before: self.capture(&Progress::default())?, captured: Instant::now(), ..step }
            }
            None => OpenStep {
                presence: self.project.begin_step()?,
                before: self.capture(progress)?,
                captured: Instant::now(),
                calls: Vec::new(),
                named: BTreeMap::new(),
                writes_any_file: false,
            },
        };
        step.calls.push(call.id);
        step.writes_any_file |= call.file.is_none();
        if let Some(path) = call.file.and_then(|file| self.project.relative(&file))
            && !step.named.contains_key(&path)
        {
            step.named.insert(path.clone(), self.seen(&path)?);
        }
        self.open_step = Some(step);
        Ok(())
    }

    fn seen(&self, path: &str) -> Result<Version> {
        Ok(self.project.state_of(path, &*self.buffers)?.seen())
    }

    /// This cannot be stopped: what a stopped tool has done must be known too.
    pub fn end_step(&mut self) -> Result<()> {
        let Some(OpenStep { calls, before, named, writes_any_file, presence, .. }) = self.open_step.take() else {
            return Ok(());
        };
        let after = self.capture(&Progress::default())?;
        // What two sessions' commands change at one time cannot be told apart.
        let overlapped = writes_any_file && presence.had_company();
        let mut changes = BTreeMap::new();
        if writes_any_file && !overlapped {
            let on_disk = self.project.database.differences(before.on_disk, after.on_disk)?;
            changes.extend(on_disk.into_iter().map(|change| (change.path.clone(), change)));
        }
        for (path, before) in named {
            let after = self.seen(&path)?;
            if before != after {
                changes.insert(path.clone(), Change { path, before, after });
            }
        }
        let changes = changes.into_values().collect();
        self.steps.push(Step { calls, before: before.tree, after: after.tree, changes, overlapped });
        Ok(())
    }

    /// Gives the entries that the run has written up to `leaf` their checkpoints. The files are there then.
    pub fn attach(&mut self, session: &Session, session_file: Option<&Path>, leaf: Option<&EntryId>) -> Result<()> {
        let leaf = leaf.and_then(|id| session.lookup(id));
        let start = self.attached_to.as_ref().and_then(|id| session.lookup(id));
        let project = self.project.clone();
        let timeline = Timeline::new(&project, session, session_file);
        let mut added = Vec::new();
        for entry in session.only_on(leaf, start) {
            let is_running =
                |id: &str| self.open_step.as_ref().is_some_and(|step| step.calls.iter().any(|it| it == id));
            if session.call_of(entry).is_some_and(|call| is_running(&call.id)) {
                break;
            }
            added.extend(self.checkpoints_for(&timeline, entry));
            self.attached_to = session.id(Some(entry));
        }
        let Some(&(last, _)) = added.last() else { return Ok(()) };
        let added: Vec<_> =
            added.into_iter().map(|(entry, checkpoint)| (Some(timeline.key(entry)), checkpoint)).collect();
        project.database.add_checkpoints(&added, Some((&session.header.id, &timeline.place_at(Some(last)))))
    }

    fn checkpoints_for(&mut self, timeline: &Timeline, entry: Ix) -> Vec<(Ix, Checkpoint)> {
        let of = |tree| Checkpoint::of(timeline.project, tree);
        let Some(latest) = self.latest else { return Vec::new() };
        if timeline.session[entry].kind == Kind::User {
            self.prompt.get_or_insert_with(|| timeline.key(entry));
            let tree = self.at_prompt.take().unwrap_or(latest);
            return vec![(entry, Checkpoint { changes: std::mem::take(&mut self.carried), ..of(tree) })];
        }
        let Some(call) = timeline.session.call_of(entry).filter(|call| call.kind.may_write()) else {
            return Vec::new();
        };
        // Without a step, the call was refused.
        let Some(step) = self.steps.iter_mut().find(|step| step.calls.iter().any(|id| *id == call.id)) else {
            return vec![(entry, of(latest))];
        };
        step.calls.retain(|id| *id != call.id);
        let changes = std::mem::take(&mut step.changes);
        vec![
            (call.caller, of(step.before)),
            (entry, Checkpoint { changes, overlapped: step.overlapped, ..of(step.after) }),
        ]
    }

    /// After the last [`Self::attach`]. Prunes the store if it is over its limit.
    pub fn finish(self) -> Result<()> {
        let Self { project, running, prompt, .. } = self;
        if let Some(prompt) = prompt.filter(|_| running.in_project.had_company()) {
            project.database.mark_overlapped(&project.name(), &prompt)?;
        }
        drop(running);
        prune_if_over_limit(&project)
    }
}

fn note_on(changes: &[Change]) -> String {
    let mut paths: Vec<&str> = changes.iter().map(|change| change.path.as_str()).collect();
    paths.dedup();
    let listed = if paths.len() <= 50 { paths.join(", ") } else { some_of(&paths) };
    format!(
        "The user restored files, so these are not as this conversation left them: {listed}. Read them before you rely on them."
    )
}
