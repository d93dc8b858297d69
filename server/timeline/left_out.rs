//! What steps did that their lists of changes do not hold, and why an entry has no checkpoint.

use std::collections::BTreeSet;

use super::{Timeline, listed};
use crate::{
    checkpoint::{Arrival, FileState, NoBuffers, Notes, Planner, Version},
    error::{Error, ErrorKind, Result},
    session::{Ix, Kind},
    text::counted,
};

/// Why a turn has no checkpoint, if the store has never heard of it.
pub fn never_recorded(takes_checkpoints: bool) -> &'static str {
    match takes_checkpoints {
        true => {
            "It was made without them: in terminal Pi before `pitree pi-extension --install`, or while they were off."
        }
        false => "They are turned off (pitree.checkpoints.enabled).",
    }
}

pub fn no_checkpoint(reason: &str) -> Error {
    ErrorKind::NoCheckpoint.because(format!("That entry has no checkpoint. {reason}"))
}

impl Timeline<'_> {
    /// `None` if it has one.
    pub fn why_no_checkpoint(&self, entry: Ix) -> Result<Option<String>> {
        const PRUNED: &str = "It was pruned to stay within pitree.checkpoints.maxDiskMegabytes.";
        Ok(match self.source(entry)? {
            Some((_, checkpoint)) if checkpoint.tree.is_some() => None,
            Some((_, checkpoint)) => Some(checkpoint.notes.failure.as_deref().unwrap_or(PRUNED).to_owned()),
            None => Some(never_recorded(self.project.takes_checkpoints).to_owned()),
        })
    }

    pub(super) fn no_checkpoint(&self, entry: Ix) -> Error {
        self.why_no_checkpoint(entry).map_or_else(|error| error, |reason| no_checkpoint(&reason.unwrap_or_default()))
    }

    /// Of all `entries` together, in their order.
    pub(super) fn notes_of(&self, entries: &[Ix]) -> Result<Notes> {
        let mut all = Notes::default();
        for &entry in entries {
            self.checkpoint(entry)?.into_iter().for_each(|checkpoint| all.add(checkpoint.notes.clone()));
        }
        Ok(all)
    }

    /// Plans the moves of ignored files that the `undone` steps made backwards, and those of the `applied` ones forwards.
    pub(super) fn move_ignored(
        &self,
        planner: &mut Planner,
        undone: &[Ix],
        applied: &[Ix],
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let steps = undone.iter().rev().map(|&step| (step, true)).chain(applied.iter().map(|&step| (step, false)));
        for (step, is_undone) in steps {
            let Some(checkpoint) = self.checkpoint(step)? else { continue };
            for Arrival { path, version, origin, is_ignored } in &checkpoint.notes.arrivals {
                let Some(origin) = origin.as_ref().filter(|_| is_wanted(path)) else { continue };
                // If the files that moved with it stay, so does it.
                let folder = &path[..path.rfind('/').map_or(0, |at| at + 1)];
                let mut beside = checkpoint
                    .changes
                    .iter()
                    .filter(|it| !origin.starts_with(folder) && it.path.starts_with(folder))
                    .peekable();
                let stays =
                    beside.peek().is_some() && !beside.any(|change| planner.plan.writes.contains_key(&change.path));
                match (is_ignored, is_undone) {
                    (true, _) if stays => {}
                    (true, true) => planner.move_ignored(path, origin)?,
                    (true, false) => planner.move_ignored(origin, path)?,
                    // A later step may have deleted it.
                    (false, true) if planner.state(path)?.on_disk == Version::Absent => {
                        planner.put_at(origin, *version)?;
                    }
                    (false, false) if planner.plan.writes.get(path).is_some_and(|it| it.to.on_disk == *version) => {
                        let copy = planner.state(origin)?;
                        if copy == FileState::saved(*version) {
                            planner.write(origin, copy, FileState::saved(Version::Absent));
                        }
                    }
                    (false, _) => {}
                }
            }
        }
        Ok(())
    }

    /// For the user: the ignored files that commands among `steps` deleted or overwrote, and that are still so.
    pub(super) fn describe_ignored(&self, steps: &[Ix]) -> Result<Option<String>> {
        let (mut paths, mut source) = (BTreeSet::new(), None);
        for &step in steps {
            let mut lost = self.notes_of(&[step])?.ignored;
            lost.retain(|it| self.project.look_at(&it.path, &NoBuffers).is_ok_and(|now| now.0.on_disk != it.before));
            if let (None, Some(first)) = (source, lost.first()) {
                // The user may have changed it since the prompt.
                let prompt = self.session.prompt_of(step);
                let at_prompt =
                    self.tree_at(prompt)?.map(|tree| self.database().reader(tree).version_if_kept(&first.path));
                source = if at_prompt.transpose()? == Some(first.before) { prompt } else { self.session[step].parent };
            }
            paths.extend(lost.into_iter().map(|change| change.path));
        }
        Ok(listed(&paths).zip(self.session.id(source)).map(|(names, id)| {
            format!(
                "A command deleted or overwrote ignored files: {names}. `pitree restore {id} PATH` brings one back."
            )
        }))
    }

    /// For the user: what commands among `steps` deleted that no checkpoint holds, and that is still gone.
    pub(super) fn describe_vanished(&self, steps: &[Ix]) -> Result<Option<String>> {
        let mut gone = BTreeSet::from_iter(self.notes_of(steps)?.vanished);
        gone.retain(|path| self.project.root.join(path).symlink_metadata().is_err());
        Ok(listed(&gone).map(|names| format!("A command deleted these, and checkpoints do not hold them: {names}.")))
    }

    /// For the user: the commands among `entries` of which it is not known what they changed.
    pub(super) fn describe_unknown(&self, entries: &[Ix]) -> Result<Option<String>> {
        let mut count = 0;
        for &entry in entries.iter().filter(|&&entry| self.session[entry].kind != Kind::User) {
            let names_its_file = self.session.call_of(entry).is_some_and(|call| call.kind.writes_its_file());
            count += usize::from(
                !names_its_file && self.checkpoint(entry)?.map_or(self.is_step(entry), |it| it.is_incomplete),
            );
        }
        let commands = counted(count, "command", "commands");
        Ok((count > 0).then(|| format!("What {commands} changed stays, since it was not recorded.")))
    }
}
