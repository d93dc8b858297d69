//! Takes one run's checkpoints: at its prompt, and around each step of tools that may write. A capture comes before
//! its entry is written, so it is held until [`Recorder::attach`] finds that entry. Every method blocks.
//!
//! In a folder that is too large for checkpoints, the files that edits name are still recorded for review.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use super::{Timeline, prune_if_over_limit};
use crate::{
    checkpoint::{
        Buffers, Capture, Change, Checkpoint, FilesPlace, Folders, Hash, Key, Presence, Progress, Project, Running,
        Saves, Version, check_root, review::LoadedReview,
    },
    error::{ErrorKind, Result},
    session::{EntryId, Ix, Kind, Session},
    text::{bom_of, some_of, without_bom},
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
    /// The exceptions among those. An undo during the run adds others.
    carried_exceptions: Vec<Change>,
    note: Option<String>,
    takes_checkpoints: bool,
    at_prompt: Option<Hash>,
    /// More than one if the run was steered.
    prompts: Vec<Key>,
    /// The folders that the run's steps made for their files.
    made_folders: BTreeSet<String>,
    latest: Option<Hash>,
    open_step: Option<OpenStep>,
    steps: Vec<Step>,
    /// What captures have left out, for the user.
    pub warning: Option<String>,
}

#[derive(Default)]
pub struct StepChanges {
    pub files: Vec<PathBuf>,
    /// The text files that its calls named, with all that the turn has done to them.
    pub edited: Vec<(PathBuf, LoadedReview)>,
}

struct OpenStep {
    calls: Vec<String>,
    before: Option<Capture>,
    captured: Instant,
    /// The files that its calls name, as they were on disk before it, or after the last of `buffer_edits`.
    named: BTreeMap<String, (Version, Folders)>,
    buffer_edits: Vec<(Change, Folders)>,
    writes_any_file: bool,
    presence: Presence,
    saves: Saves,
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
        let (mut carried, mut carried_exceptions, mut note) = (Vec::new(), Vec::new(), None);
        if let Some(session) = session {
            let timeline = Timeline::new(&project, session, None);
            let place = timeline.place()?;
            carried = timeline.changes_to(&place, leaf.as_ref().and_then(|id| session.lookup(id)))?;
            note = (place.needs_note && !carried.is_empty()).then(|| note_on(&carried));
            carried_exceptions = place.exceptions;
        }
        Ok(Self {
            project,
            buffers,
            running,
            attached_to: leaf,
            carried,
            carried_exceptions,
            note,
            takes_checkpoints: true,
            at_prompt: None,
            prompts: Vec::new(),
            made_folders: BTreeSet::new(),
            latest: None,
            open_step: None,
            steps: Vec::new(),
            warning: None,
        })
    }

    /// What the model must be told with the prompt.
    pub fn note(&self) -> Option<String> {
        self.note.clone()
    }

    /// `None` in a folder that gets no checkpoints.
    fn capture(&mut self, progress: &Progress) -> Result<Option<Capture>> {
        if !self.takes_checkpoints {
            return Ok(None);
        }
        let Project { root, home, .. } = &self.project;
        match check_root(root, home).and_then(|()| self.project.capture(&*self.buffers, progress)) {
            Ok(capture) => {
                (self.warning, self.latest) = (capture.describe_skipped(), Some(capture.tree));
                Ok(Some(capture))
            }
            Err(error) if error.kind == ErrorKind::NoCheckpoint => {
                self.warning = Some(format!("This turn has no checkpoint, so only its edits can be undone. {error}"));
                (self.takes_checkpoints, self.latest) = (false, None);
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    pub fn capture_prompt(&mut self, progress: &Progress) -> Result<()> {
        self.at_prompt = self.capture(progress)?.map(|capture| capture.tree);
        Ok(())
    }

    /// The calls of one step share its checkpoints.
    pub fn before_call(&mut self, call: Call, progress: &Progress) -> Result<()> {
        let mut step = match self.open_step.take() {
            Some(step) if call.step_has_begun || step.captured.elapsed() < HELD_UP => step,
            Some(mut step) => {
                for (path, (version, _)) in &mut step.named {
                    *version = self.on_disk(path)?;
                }
                // Its earlier calls may run even if this one is stopped.
                OpenStep { before: self.capture(&Progress::default())?, captured: Instant::now(), ..step }
            }
            None => OpenStep {
                presence: self.project.begin_step()?,
                saves: self.buffers.watch_saves(),
                before: self.capture(progress)?,
                captured: Instant::now(),
                calls: Vec::new(),
                named: BTreeMap::new(),
                buffer_edits: Vec::new(),
                writes_any_file: false,
            },
        };
        step.calls.push(call.id);
        step.writes_any_file |= call.file.is_none();
        if let Some(path) = call.file.and_then(|file| self.project.review_path(&file))
            && !step.named.contains_key(&path)
        {
            step.named.insert(path.clone(), (self.on_disk(&path)?, self.project.folders_of(&path)));
        }
        self.open_step = Some(step);
        Ok(())
    }

    fn on_disk(&self, path: &str) -> Result<Version> {
        let (holder, name) = self.project.holder_of(path);
        Ok(holder.state_of(&name, &*self.buffers)?.on_disk)
    }

    /// A call has changed a buffer from `before` to `after`. Only that is the turn's: the user may be typing there.
    pub fn note_buffer_edit(&mut self, file: &Path, before: &str, after: &str, was_saved: bool) -> Result<()> {
        let Some(path) = self.project.review_path(file) else { return Ok(()) };
        let on_disk @ Version::File { mode, .. } = self.on_disk(&path)? else { return Ok(()) };
        let stored = self.project.database.contents(on_disk)?.map(|it| it.bytes).unwrap_or_default();
        let version_of = |text: &str| {
            let whole = [bom_of(&String::from_utf8_lossy(&stored)), without_bom(text)].concat();
            self.project.database.put(whole.as_bytes()).map(|hash| Version::File { hash, mode })
        };
        let (before, after) = (version_of(before)?, if was_saved { on_disk } else { version_of(after)? });
        let Some(step) = &mut self.open_step else { return Ok(()) };
        let Some((version, folders)) = step.named.get_mut(&path) else { return Ok(()) };
        // The save of an empty buffer may have created the file.
        let before = if std::mem::replace(version, on_disk) == Version::Absent { Version::Absent } else { before };
        step.buffer_edits.push((Change { path, before, after }, folders.clone()));
        Ok(())
    }

    /// This cannot be stopped: what a stopped tool has done must be known too.
    pub fn end_step(&mut self) -> Result<StepChanges> {
        let Some(OpenStep { calls, before, named, buffer_edits, writes_any_file, presence, saves, .. }) =
            self.open_step.take()
        else {
            return Ok(StepChanges::default());
        };
        let captures = before.zip(self.capture(&Progress::default())?);
        // What two sessions' commands change at one time cannot be told apart.
        let overlapped = writes_any_file && presence.had_company();
        let mut changes = BTreeMap::new();
        if let Some((before, after)) = captures.as_ref().filter(|_| writes_any_file && !overlapped) {
            let mut tree_before = self.project.database.reader(before.on_disk);
            for change in self.project.database.differences(before.on_disk, after.on_disk)? {
                let Some(change) = self.since_last_save(change, &saves)? else { continue };
                let folders = tree_before.folders_above(&change.path)?;
                changes.insert(change.path.clone(), (change, folders));
            }
        }
        let edited: Vec<String> = named.keys().cloned().collect();
        for (path, (before, folders)) in named {
            changes.remove(&path);
            let change =
                self.since_last_save(Change { path: path.clone(), before, after: self.on_disk(&path)? }, &saves)?;
            changes.extend(change.filter(|it| it.before != it.after).map(|change| (path, (change, folders))));
        }
        let changes: Vec<_> = buffer_edits.into_iter().chain(changes.into_values()).collect();
        if let Some((before, after)) = captures {
            let inside = changes.iter().map(|(change, _)| change).filter(|it| Path::new(&it.path).is_relative());
            let changes = inside.cloned().collect();
            self.steps.push(Step { calls, before: before.tree, after: after.tree, changes, overlapped });
        }
        self.add_to_review(changes, &edited)
    }

    /// What the user saves while a command runs is theirs, so the command's change starts from there.
    fn since_last_save(&self, change: Change, saves: &Saves) -> Result<Option<Change>> {
        let Some(saved) = saves.get(&self.project.root.join(&change.path)) else { return Ok(Some(change)) };
        let mode = match (change.before, change.after) {
            (_, Version::Unknown) => return Ok(None),
            (Version::File { mode, .. }, _) | (_, Version::File { mode, .. }) => mode,
            _ => return Ok(Some(change)),
        };
        let before = Version::File { hash: self.project.database.put(&saved)?, mode };
        Ok((before != change.after).then_some(Change { before, ..change }))
    }

    fn add_to_review(&mut self, mut changes: Vec<(Change, Folders)>, edited: &[String]) -> Result<StepChanges> {
        let Some(turn) = self.prompts.last().filter(|_| !changes.is_empty()) else { return Ok(StepChanges::default()) };
        for (Change { path, .. }, folders) in &mut changes {
            let made = self.project.folders_of(path).into_keys().filter(|folder| !folders.contains_key(folder));
            self.made_folders.extend(made);
            folders.retain(|folder, _| !self.made_folders.contains(folder));
        }
        let paths: BTreeSet<&String> = changes.iter().map(|(change, _)| &change.path).collect();
        let edited: Vec<&String> = edited.iter().filter(|path| paths.contains(path)).collect();
        let files = paths.into_iter().map(|path| self.project.root.join(path)).collect();
        let reviews = self.project.reviews()?;
        reviews.add_step(turn, changes)?;
        let mut step = StepChanges { files, edited: Vec::new() };
        for path in edited {
            let stored = reviews.stored(Some(path), |key| key == turn)?.into_values().flatten().collect();
            let texts = reviews.load(stored)?.into_iter().filter(|loaded| loaded.after.is_text());
            step.edited.extend(texts.map(|loaded| (self.project.root.join(path), loaded)));
        }
        Ok(step)
    }

    /// Gives the entries that the run has written up to `leaf` their checkpoints. The files are there then.
    pub fn attach(&mut self, session: &Session, session_file: Option<&Path>, leaf: Option<&EntryId>) -> Result<()> {
        let leaf = leaf.and_then(|id| session.lookup(id));
        let start = self.attached_to.as_ref().and_then(|id| session.lookup(id));
        let project = self.project.clone();
        let timeline = Timeline::new(&project, session, session_file);
        let (mut added, mut last) = (Vec::new(), None);
        for entry in session.only_on(leaf, start) {
            let is_running =
                |id: &str| self.open_step.as_ref().is_some_and(|step| step.calls.iter().any(|it| it == id));
            if session.call_of(entry).is_some_and(|call| is_running(&call.id)) {
                break;
            }
            let is_prompt = session[entry].kind == Kind::User;
            // An extension of Pi's may start a run with no prompt, and its steps then go on with the turn before.
            let begins_turn = is_prompt || (self.prompts.is_empty() && session[entry].kind == Kind::Assistant);
            self.prompts.extend(begins_turn.then(|| session.prompt_of(entry)).flatten().map(|it| timeline.key(it)));
            if is_prompt || session.call_of(entry).is_some_and(|call| call.kind.may_write()) {
                last = Some(entry);
            }
            added.extend(self.checkpoints_for(&timeline, entry));
            self.attached_to = session.id(Some(entry));
        }
        let Some(last) = last else { return Ok(()) };
        let added: Vec<_> =
            added.into_iter().map(|(entry, checkpoint)| (Some(timeline.key(entry)), checkpoint)).collect();
        let _no_undo_meanwhile = project.reviews()?;
        let mut exceptions = project.database.place(&session.header.id)?.unwrap_or_default().exceptions;
        exceptions.retain(|change| !self.carried_exceptions.contains(change));
        let place = FilesPlace { needs_note: !exceptions.is_empty(), exceptions, ..timeline.place_at(Some(last)) };
        project.database.add_checkpoints(&added, Some((&session.header.id, &place)))
    }

    fn checkpoints_for(&mut self, timeline: &Timeline, entry: Ix) -> Vec<(Ix, Checkpoint)> {
        let of = |tree| Checkpoint::of(timeline.project, tree);
        let Some(latest) = self.latest else { return Vec::new() };
        if timeline.session[entry].kind == Kind::User {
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
        let Self { project, running, prompts, .. } = self;
        if let Some(prompt) = prompts.first().filter(|_| running.in_project.had_company()) {
            project.database.mark_overlapped(&project.name(), prompt)?;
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
        "The user restored files or took changes back, so these are not as this conversation left them: {listed}. Read them before you rely on them."
    )
}
