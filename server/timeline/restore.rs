//! Bringing the files to an entry, and taking that back.

use std::collections::BTreeMap;

use macro_rules_attribute::apply;

use super::{Timeline, no_checkpoint, place::condensed};
use crate::{
    checkpoint::{
        Buffers, Change, Conflicts, FilesPlace, Plan, Progress, Restore, Route, Version, Writer, patch::FileChange,
    },
    error::{Detail, ErrorKind, Result},
    session::Ix,
    text::{counted, some_of},
};

#[derive(Default, Clone)]
pub struct RestoreRequest {
    /// Files or folders, relative to the project. `None` is all.
    pub paths: Option<Vec<String>>,
    pub conflicts: Option<Conflicts>,
    /// The conversation goes to the same entry.
    pub with_conversation: bool,
}

#[apply(wire)]
pub struct Restored {
    /// What is written, from the files as they are now. A dry run with no choice counts conflicts as overwritten.
    pub files: Vec<FileChange>,
    /// The files whose hand edits cannot be merged.
    pub conflicts: Vec<String>,
    /// Left alone, because they are too large, unreadable or pruned, or it is not known what they were.
    pub skipped: Vec<String>,
    /// What was done and what was left, for the user.
    pub message: String,
}

/// A restore that is worked out, and has written nothing.
pub struct Prepared {
    restore: Restore,
    conflicts: Option<Conflicts>,
    files: Vec<FileChange>,
    /// The steps on the way whose commands may have changed more than is known.
    unknown_steps: usize,
    is_undo: bool,
}

fn is_within(path: &str, chosen: &str) -> bool {
    chosen.is_empty() || path.strip_prefix(chosen).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

impl Timeline<'_> {
    /// The folder that the checkpoint of `entry` was taken in, if that is not this one.
    pub fn foreign_folder(&self, entry: Ix) -> Result<Option<String>> {
        let folder = self.source(entry)?.map(|(_, checkpoint)| checkpoint.project.clone());
        Ok(folder.filter(|folder| *folder != self.project.name()))
    }

    pub fn prepare_restore(
        &self,
        target: Ix,
        request: &RestoreRequest,
        buffers: &dyn Buffers,
        progress: &Progress,
    ) -> Result<Prepared> {
        let tree = self.tree_at(Some(target))?.ok_or_else(no_checkpoint)?;
        let place_before = self.place()?;
        let from = self.entry_of(&place_before);
        let mut routes = self.routes(from, &place_before.exceptions, target)?;
        if let Some(paths) = &request.paths {
            self.choose(&mut routes, paths, from, target)?;
        }
        let overwrite_unless_kept = request.conflicts.or(Some(Conflicts::Overwrite));
        let plan = self.project.plan(&routes, tree, overwrite_unless_kept, buffers, progress)?;

        let was_left = |path: &String| {
            plan.skipped.contains(path) || (plan.conflicts.contains(path) && !plan.writes.contains_key(path))
        };
        let change = |(path, route): (&String, &Route)| Change {
            path: path.clone(),
            before: route.start(),
            after: route.target,
        };
        let place_after = if request.paths.is_some() {
            let taken = routes.iter().filter(|(path, _)| !was_left(path)).map(change);
            let exceptions = condensed(place_before.exceptions.iter().cloned().chain(taken));
            FilesPlace { exceptions, needs_note: true, ..self.place_at(from) }
        } else {
            let exceptions =
                condensed(routes.iter().filter(|(path, _)| was_left(path)).map(change).map(Change::reversed));
            let needs_note = !request.with_conversation || !exceptions.is_empty();
            FilesPlace { exceptions, needs_note, ..self.place_at(Some(target)) }
        };
        let on_the_way = [self.session.only_on(from, Some(target)), self.session.only_on(Some(target), from)].concat();
        let restore = Restore { plan, place_before, place_after, can_be_undone: true };
        Ok(Prepared { unknown_steps: self.count_unknown(&on_the_way)?, ..self.prepared(restore, request.conflicts)? })
    }

    /// Keeps the routes within `paths`. A file that is named goes to the target even if no turn changed it.
    fn choose(
        &self,
        routes: &mut BTreeMap<String, Route>,
        paths: &[String],
        from: Option<Ix>,
        target: Ix,
    ) -> Result<()> {
        routes.retain(|path, _| paths.iter().any(|chosen| is_within(path, chosen)));
        let (mut at_start, mut at_target) = (self.files_at(from)?, self.files_at(Some(target))?);
        for path in paths.iter().filter(|path| !path.is_empty()) {
            if routes.keys().any(|known| is_within(known, path)) || self.project.root.join(path).is_dir() {
                continue;
            }
            let change =
                Change { path: path.clone(), before: at_start.version(path)?, after: at_target.version(path)? };
            if change.before == Version::Absent && change.after == Version::Absent {
                return Err(ErrorKind::NotFound
                    .because(format!("{path} exists neither at that entry nor here, so there is nothing to take.")));
            }
            routes.insert(path.clone(), Route { target: change.after, applied: vec![change], ..Route::default() });
        }
        Ok(())
    }

    fn count_unknown(&self, entries: &[Ix]) -> Result<usize> {
        let mut count = 0;
        for &entry in entries.iter().filter(|&&entry| self.is_step(entry)) {
            let names_its_file = self.session.call_of(entry).is_some_and(|call| call.kind.writes_its_file());
            count += usize::from(!names_its_file && self.checkpoint(entry)?.is_none_or(|it| it.overlapped));
        }
        Ok(count)
    }

    pub fn prepare_undo(&self, conflicts: Option<Conflicts>, buffers: &dyn Buffers) -> Result<Prepared> {
        let nothing = || ErrorKind::NothingToDo.because("This session has no restore to undo.");
        let last = self.database().last_restore(&self.session.header.id)?.ok_or_else(nothing)?;
        let plan = self.project.plan_undo(&last, conflicts.or(Some(Conflicts::Overwrite)), buffers)?;
        let place_before = self.place()?;
        let has_stayed =
            (&place_before.entry, &place_before.exceptions) == (&last.place_after.entry, &last.place_after.exceptions);
        let mut place_after = FilesPlace { needs_note: true, ..place_before.clone() };
        if has_stayed {
            (place_after.entry, place_after.exceptions) = (last.place_before.entry, last.place_before.exceptions);
        } else {
            let written = last.plan.writes.iter().filter(|(path, _)| plan.writes.contains_key(*path));
            let undone = written.map(|(path, write)| Change {
                path: path.clone(),
                before: write.to.seen(),
                after: write.from.seen(),
            });
            place_after.exceptions = condensed(place_after.exceptions.into_iter().chain(undone));
        }
        let can_be_undone = plan.conflicts.iter().any(|path| plan.writes.contains_key(path));
        Ok(Prepared {
            is_undo: true,
            ..self.prepared(Restore { plan, place_before, place_after, can_be_undone }, conflicts)?
        })
    }

    fn prepared(&self, restore: Restore, conflicts: Option<Conflicts>) -> Result<Prepared> {
        let mut files = Vec::new();
        for (path, write) in &restore.plan.writes {
            let change = Change { path: path.clone(), before: write.from.seen(), after: write.to.seen() };
            files.push(self.database().file_diff(change)?.summary());
        }
        Ok(Prepared { restore, conflicts, files, unknown_steps: 0, is_undo: false })
    }

    pub fn apply(
        &self,
        writer: &Writer,
        prepared: Prepared,
        buffers: &dyn Buffers,
        progress: &Progress,
    ) -> Result<Restored> {
        prepared.check_conflicts()?;
        let session = &self.session.header.id;
        // One that writes nothing leaves the last restore to be undone.
        if prepared.restore.plan.writes.is_empty() && !prepared.is_undo {
            self.database().set_place(session, &prepared.restore.place_after)?;
        } else {
            writer.apply(session, &prepared.restore, buffers, progress)?;
            self.project.reviews()?.note_restored(prepared.restore.plan.writes.keys(), buffers)?;
        }
        Ok(prepared.report(true))
    }
}

fn listed<'a>(paths: impl IntoIterator<Item = &'a String>) -> Option<String> {
    let paths: Vec<&str> = paths.into_iter().map(String::as_str).collect();
    (!paths.is_empty()).then(|| some_of(&paths))
}

impl Prepared {
    /// Fails if there is a conflict and no choice.
    pub fn check_conflicts(&self) -> Result<()> {
        let conflicts = &self.restore.plan.conflicts;
        let Some(names) = listed(conflicts).filter(|_| self.conflicts.is_none()) else { return Ok(()) };
        let message =
            format!("Your edits to {names} cannot be merged, so nothing was written. Keep them, or overwrite them.");
        Err(ErrorKind::Conflict.because(message).with(Detail::Files(conflicts.iter().cloned().collect())))
    }

    pub fn dry_run(self) -> Restored {
        self.report(false)
    }

    fn report(self, is_done: bool) -> Restored {
        let Plan { writes, conflicts, skipped, .. } = self.restore.plan;
        let count = counted(writes.len(), "file", "files");
        let mut sentences = vec![match (writes.is_empty(), is_done, self.is_undo) {
            (true, false, _) => "No file would change.".to_owned(),
            (true, true, _) => "No file was changed.".to_owned(),
            (false, false, _) => format!("{count} would change."),
            (false, true, false) => format!("Restored {count}."),
            (false, true, true) => format!("Undid the restore of {count}."),
        }];
        let fate = match self.conflicts {
            Some(Conflicts::Keep) => "Kept as you edited them",
            Some(Conflicts::Overwrite) if is_done => "Your edits were overwritten",
            _ => "Your edits cannot be merged",
        };
        sentences.extend(listed(conflicts.difference(&skipped)).map(|names| format!("{fate}: {names}.")));
        sentences
            .extend(listed(&skipped).map(|names| format!("Left alone, since checkpoints do not hold them: {names}.")));
        let unsaved = writes.iter().filter(|(_, write)| is_done && write.to.unsaved.is_some()).map(|(path, _)| path);
        sentences.extend(listed(unsaved).map(|names| format!("Not saved, because of your unsaved text: {names}.")));
        if self.unknown_steps > 0 {
            let commands = counted(self.unknown_steps, "command", "commands");
            sentences.push(format!(
                "What {commands} changed stays: they have no checkpoint, or ran beside another session's."
            ));
        }
        let [conflicts, skipped] = [conflicts, skipped].map(Vec::from_iter);
        Restored { files: self.files, conflicts, skipped, message: sentences.join(" ") }
    }
}
