//! One step of tools that may write: what was there before it, and at its end, who has changed what.

use std::{
    collections::BTreeMap,
    path::Path,
    time::{Duration, SystemTime},
};

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::git::describe;
use crate::{
    checkpoint::{
        Author, Capture, Change, Checkpoint, Comparison, Folders, GitMoves, Hash, Heads, Inbox, NoBuffers, Notes,
        Project, Version, folders_above, review::StepChange,
    },
    error::Result,
    platform::CLOCK_TICK,
    text::{bom_of, without_bom},
};

/// A command is ended a moment after its server, and may write until then.
const DYING: Duration = Duration::from_millis(150);
/// A message names only a few.
const NAMED_VANISHED: usize = 100;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OpenStep {
    /// Its name among the others in the project.
    pub stay: String,
    pub calls: Vec<String>,
    /// `None` in a folder that gets no checkpoints.
    pub before: Option<Trees>,
    /// The files that its calls name, as they were on disk before it, or after the last of `buffer_edits`. They may be
    /// ignored or outside the project.
    named: BTreeMap<String, (Version, Folders)>,
    buffer_edits: Vec<(Change, Folders)>,
    pub has_command: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Trees {
    pub seen: Hash,
    pub on_disk: Hash,
    pub heads: Heads,
    pub ignored_names: Option<Hash>,
    taken: SystemTime,
}

impl From<&Capture> for Trees {
    fn from(capture: &Capture) -> Self {
        Self {
            seen: capture.tree,
            on_disk: capture.on_disk,
            heads: capture.heads.clone(),
            ignored_names: capture.ignored_names,
            taken: SystemTime::now() - CLOCK_TICK,
        }
    }
}

/// How a step came to its end.
#[derive(Clone, Copy)]
pub enum Ending {
    InTime,
    /// Its run died, at this time if that is known. The user may have worked since.
    CutShort(Option<SystemTime>),
}

impl Trees {
    /// `failure` says why there are none.
    pub fn checkpoint(trees: Option<&Self>, project: &Project, failure: &str) -> Checkpoint {
        let heads = trees.map(|trees| trees.heads.clone()).unwrap_or_default();
        let notes = Notes { heads, failure: trees.is_none().then(|| failure.to_owned()), ..Notes::default() };
        Checkpoint { notes, ..Checkpoint::of(project, trees.map(|trees| trees.seen)) }
    }
}

/// A step that has ended.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    /// Those whose result has no checkpoint yet.
    pub calls: Vec<String>,
    pub before: Option<Trees>,
    pub after: Option<Trees>,
    pub changes: Vec<Change>,
    pub is_incomplete: bool,
    pub notes: Notes,
}

pub struct Closed {
    pub step: Step,
    /// In order, with those outside the project.
    pub to_review: Vec<StepChange>,
    /// What its `edit` and `write` calls did, which nobody else can claim.
    pub named: Vec<Change>,
}

impl OpenStep {
    pub fn new(stay: String) -> Self {
        let (calls, named, buffer_edits) = Default::default();
        Self { stay, calls, before: None, named, buffer_edits, has_command: false }
    }

    /// It begins from the files as they are now. None of its calls has run.
    pub fn begin_at(&mut self, project: &Project, capture: Option<&Capture>) -> Result<()> {
        self.before = capture.map(Trees::from);
        std::mem::take(&mut self.named).into_keys().try_for_each(|path| self.name(project, path))
    }

    pub fn name(&mut self, project: &Project, path: String) -> Result<()> {
        let found = (project.state_of(&path, &NoBuffers)?.on_disk, project.folders_of(&path));
        self.named.entry(path).or_insert(found);
        Ok(())
    }

    /// What must not be pruned.
    pub fn versions(&self) -> impl Iterator<Item = Version> {
        let edited = self.buffer_edits.iter().flat_map(|(change, _)| [change.before, change.after]);
        self.named.values().map(|(version, _)| *version).chain(edited)
    }

    /// A call has changed a buffer from `before` to `after`. Only that is the turn's: the user may be typing there.
    pub fn add_buffer_edit(
        &mut self,
        project: &Project,
        path: String,
        texts: [&str; 2],
        was_saved: bool,
    ) -> Result<()> {
        let on_disk @ Version::File { mode, .. } = project.state_of(&path, &NoBuffers)?.on_disk else { return Ok(()) };
        let stored = project.database.contents(on_disk)?.map(|it| it.bytes).unwrap_or_default();
        let version_of = |text: &str| {
            let whole = [bom_of(&String::from_utf8_lossy(&stored)), without_bom(text)].concat();
            project.database.put(whole.as_bytes()).map(|hash| Version::File { hash, mode })
        };
        let (mut before, after) = (version_of(texts[0])?, if was_saved { on_disk } else { version_of(texts[1])? });
        let (version, folders) = self.named.entry(path.clone()).or_insert_with(|| (before, project.folders_of(&path)));
        // The save of an empty buffer may have created the file.
        if std::mem::replace(version, on_disk) == Version::Absent {
            before = Version::Absent;
        }
        self.buffer_edits.push((Change { path, before, after }, folders.clone()));
        Ok(())
    }

    pub fn close(
        self,
        project: &Project,
        after: Option<&Capture>,
        run_began: SystemTime,
        ending: Ending,
    ) -> Result<Closed> {
        let inbox = project.inbox_of(&self.stay);
        let captures = self.before.clone().zip(after);
        let git = match &captures {
            Some((before, after)) => project.git_moves(&before.heads, &after.heads, before.taken),
            None => project.git_moves(&Heads::new(), &Heads::new(), run_began),
        };
        let mut to_review = self.named_changes(project, &inbox, &git, ending)?;
        let named: Vec<Change> = to_review.iter().map(|it| it.change.clone()).collect();
        let mut step = Step { is_incomplete: self.has_command, ..Step::default() };
        if let Some((before, after)) = captures {
            let mut comparison = project.database.compare(before.on_disk, after.on_disk)?;
            comparison.changes.retain(|change| !self.named.contains_key(&change.path));
            comparison.ignored.retain(|change| !self.named.contains_key(&change.path));
            let mut tree_before = project.database.reader(before.on_disk);
            let company = inbox.company();
            let mut changes = std::mem::take(&mut comparison.changes);
            let mut unchanged = git.written();
            changes
                .iter()
                .map(|change| &change.path)
                .chain(self.named.keys())
                .for_each(|path| _ = unchanged.remove(path));
            for path in unchanged {
                let version = tree_before.version(&path)?;
                if version.is(project.look_at(&path, &NoBuffers)?.0.on_disk) {
                    changes.push(Change { path, before: version, after: version });
                }
            }
            for change in changes {
                let Some(change) = since_last_save(project, change, &inbox)? else { continue };
                let (change, beside_git) = git.own_part(change)?;
                let author =
                    company.author_of(&change, project).and(ending.author_of(&change, project)).and(beside_git);
                let Some(is_shared) = self.is_shared(&change, author, &named) else { continue };
                comparison.changes.push(change.clone());
                let folders = tree_before.folders_above(&change.path)?;
                to_review.push(StepChange {
                    folders,
                    commit_before: git.commit_before(&change.path),
                    change,
                    is_shared,
                });
            }
            comparison.ignored.retain(|change| inbox.last_save(&project.root.join(&change.path)).is_none());
            comparison.ignored.retain(|change| !git.had(&change.path));
            let (git_actions, commits) = describe(&git);
            let mut notes = Notes { git_actions, commits, ..self.notes_on(project, comparison, after, run_began) };
            // What a copy has lost, the project still has.
            if project.copy.is_some() {
                (notes.ignored, notes.vanished) = Default::default();
            }
            step = Step { before: Some(before), after: Some(after.into()), notes, ..Step::default() };
        }
        let inside = to_review.iter().filter(|it| Path::new(&it.change.path).is_relative());
        step.changes = inside.clone().map(|it| it.change.clone()).collect();
        step.notes.shared = inside.filter(|it| it.is_shared).map(|it| it.change.path.clone()).collect();
        Ok(Closed { step: Step { calls: self.calls, ..step }, to_review, named })
    }

    fn named_changes(
        &self,
        project: &Project,
        inbox: &Inbox,
        git: &GitMoves,
        ending: Ending,
    ) -> Result<Vec<StepChange>> {
        let own = |(change, folders): &(Change, Folders)| StepChange {
            change: change.clone(),
            folders: folders.clone(),
            is_shared: false,
            commit_before: git.commit_before(&change.path),
        };
        let mut changes: Vec<_> = self.buffer_edits.iter().map(own).collect();
        for (path, (before, folders)) in &self.named {
            let after = project.state_of(path, &NoBuffers)?.on_disk;
            let change = since_last_save(project, Change { path: path.clone(), before: *before, after }, inbox)?;
            let Some(change) = change.filter(|it| it.before != it.after) else { continue };
            let (change, beside_git) = git.own_part(change)?;
            let author = ending.author_of(&change, project).and(beside_git);
            if author != Author::Other {
                changes.push(StepChange { is_shared: author == Author::Shared, ..own(&(change, folders.clone())) });
            }
        }
        Ok(changes)
    }

    /// For a file that no call names. `None` if the change is not this step's at all.
    fn is_shared(&self, change: &Change, author: Author, named: &[Change]) -> Option<bool> {
        let is_other_name = named.iter().any(|it| (it.before, it.after) == (change.before, change.after));
        // An edit that has reached its file is unlikely to have changed another, unless a hook ran with it.
        let is_explained = !self.has_command && !named.is_empty() && !is_other_name;
        match author {
            Author::Step => Some(is_explained),
            Author::Shared => (!is_explained).then_some(true),
            Author::Other => None,
        }
    }

    fn notes_on(&self, project: &Project, comparison: Comparison, after: &Capture, run_began: SystemTime) -> Notes {
        if !self.has_command {
            return Notes::default();
        }
        let arrivals = project.arrivals(&comparison, &after.traces, run_began);
        let has_moved = |change: &Change| arrivals.iter().any(|it| it.origin.as_ref() == Some(&change.path));
        let mut ignored = comparison.ignored.clone();
        ignored.retain(|it| it.before.hash().is_some() && it.before.hash() != it.after.hash() && !has_moved(it));
        let origins = HashSet::from_iter(arrivals.iter().filter_map(|arrival| arrival.origin.as_deref()));
        let (whole, files) = (&comparison.vanished, after.traces.vanished.iter().map(|(path, _)| path));
        let in_whole = |path: &&String| folders_above(path).any(|folder| whole.iter().any(|it| it == folder));
        let has_sent =
            |path: &&String| origins.iter().any(|origin| folders_above(origin).chain([*origin]).any(|it| it == *path));
        let vanished = whole.iter().chain(files.filter(|path| !in_whole(path))).filter(|path| !has_sent(path));
        Notes { ignored, vanished: vanished.take(NAMED_VANISHED).cloned().collect(), arrivals, ..Notes::default() }
    }
}

impl Ending {
    fn author_of(self, change: &Change, project: &Project) -> Author {
        // When a file went cannot be told, and bringing it back costs nobody's work.
        let (Self::CutShort(died), false) = (self, change.after == Version::Absent) else { return Author::Step };
        let Some(died) = died else { return Author::Shared };
        let made = project.root.join(&change.path).symlink_metadata().and_then(|file| file.created());
        match project.last_change(&change.path) {
            changed if changed <= died => Author::Step,
            _ if change.before == Version::Absent && made.is_ok_and(|made| made > died + DYING) => Author::Other,
            _ => Author::Shared,
        }
    }
}

/// What the user saves while a command runs is theirs, so the command's change starts from there.
fn since_last_save(project: &Project, change: Change, inbox: &Inbox) -> Result<Option<Change>> {
    let Some(saved) = inbox.last_save(&project.root.join(&change.path)) else { return Ok(Some(change)) };
    let mode = match (change.before, change.after) {
        (_, Version::Unknown) => return Ok(None),
        (Version::File { mode, .. }, _) | (_, Version::File { mode, .. }) => mode,
        _ => return Ok(Some(change)),
    };
    let before = Version::File { hash: project.database.put(&saved)?, mode };
    Ok((before != change.after).then_some(Change { before, ..change }))
}
