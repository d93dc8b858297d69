//! Carries out a plan. The plan is on disk before the first write, so a restore that fails or is killed can be
//! rolled back.

use std::{fs, path::PathBuf};

use super::{
    Buffers, NoBuffers, Plan, Presence, Progress, Project, Restore, Version, lock_path,
    plan::Write,
    working_copy::{FileState, Folders},
};
use crate::{
    error::{Error, ErrorKind, Result},
    store::Lock,
    text::{bom_of, counted, some_of, without_bom},
};

/// A file of this name says that a restore is not finished, without the database being opened.
pub(super) const MARK: &str = "restoring";

/// While it is held, nothing runs in the project and nothing is pruned.
pub struct Writer {
    pub project: Project,
    /// What was done about an earlier restore that had been cut short.
    pub recovered: Option<String>,
    _runs_kept_out: Lock,
    _in_store: Presence,
}

impl Project {
    pub fn begin_writing(&self) -> Result<Writer> {
        let _in_store = self.database.gate().enter()?;
        let busy = || {
            ErrorKind::Busy.because("Files cannot be restored while a session runs in this folder. Stop it, or wait.")
        };
        let _runs_kept_out = self.gate("runs").close()?.ok_or_else(busy)?;
        Ok(Writer { project: self.clone(), recovered: self.recover()?, _runs_kept_out, _in_store })
    }

    /// Rolls back a restore whose process is gone. Returns what the user must be told.
    pub fn recover(&self) -> Result<Option<String>> {
        let mark = self.mark();
        if !mark.exists() {
            return Ok(None);
        }
        let Some(_lock) = Lock::try_acquire(&mark)? else { return Ok(None) };
        let mut report = None;
        if let Some((session, restore)) = self.database.unfinished_restore(&self.name())? {
            let outcome = self.roll_back(&restore.plan, &NoBuffers)?;
            self.database.drop_unfinished_restore(&session)?;
            report = Some(format!("A restore in {} was cut short. {outcome}", self.root.display()));
        }
        let _ = fs::remove_file(mark);
        Ok(report)
    }

    fn mark(&self) -> PathBuf {
        lock_path(&self.database.folder, &self.root, MARK)
    }

    /// Puts back each file that is still as the restore left it. Returns a sentence on that.
    fn roll_back(&self, plan: &Plan, buffers: &dyn Buffers) -> Result<String> {
        let mut changed_since = Vec::new();
        let mut put_back = 0;
        for (path, write) in in_order(plan).into_iter().rev() {
            let now = self.state_of(path, buffers)?;
            // Unsaved text that was overwritten is in no buffer any more.
            let is_open = buffers.text(&self.root.join(path)).is_some();
            let was_overwritten = write.to.unsaved.is_none() && !is_open;
            let before = if was_overwritten { FileState::saved(write.from.seen()) } else { write.from };
            self.tidy_around(path, &plan.folders_before);
            if now == write.from || (now.on_disk == write.from.on_disk && !is_open) {
                continue;
            }
            let is_as_left = now.on_disk == write.to.on_disk || now.seen() == write.to.seen();
            if is_as_left && self.has_room_for(path) {
                self.carry_out(path, Write { from: now, to: before }, &plan.folders_before, buffers)?;
                self.tidy_around(path, &plan.folders_before);
                put_back += 1;
            } else {
                changed_since.push(path);
            }
        }
        let mut outcome = format!("It was rolled back ({}).", counted(put_back, "file", "files"));
        if !changed_since.is_empty() {
            outcome += &format!(" These have changed since, and were left alone: {}.", some_of(&changed_since));
        }
        Ok(outcome)
    }

    fn has_room_for(&self, path: &str) -> bool {
        let is_empty = || fs::read_dir(self.root.join(path)).is_ok_and(|mut inside| inside.next().is_none());
        self.obstacle_above(path).is_none() && (self.folder_mode(path).is_none() || is_empty())
    }

    /// An open file changes through its buffer. The disk then gets the exact bytes, whatever the editor's save made.
    pub(super) fn carry_out(
        &self,
        path: &str,
        Write { from, to }: Write,
        folders: &Folders,
        buffers: &dyn Buffers,
    ) -> Result<()> {
        if to.on_disk != from.on_disk || to.unsaved.is_none() {
            let keeps_unsaved_text = to.on_disk.hash() == from.on_disk.hash() && to.unsaved.is_some();
            if from.on_disk.hash().is_some() && !keeps_unsaved_text && self.show(path, to.on_disk, buffers)? {
                buffers.save(&self.root.join(path));
            }
            if self.state_of(path, &NoBuffers)?.on_disk != to.on_disk {
                self.write(path, to.on_disk, folders)?;
            }
        }
        if to.unsaved.is_some() {
            self.show(path, to.seen(), buffers)?;
        }
        Ok(())
    }

    /// Puts `version` into the file's buffer. False if it has none, or `version` is no text.
    fn show(&self, path: &str, version: Version, buffers: &dyn Buffers) -> Result<bool> {
        let whole = self.root.join(path);
        let (Version::File { hash, .. }, Some((seen, _))) = (version, buffers.text(&whole)) else { return Ok(false) };
        let Ok(text) = String::from_utf8(self.database.get(hash)?) else { return Ok(false) };
        if text.contains('\0') || fs::read_to_string(&whole).is_err() || whole.is_symlink() {
            return Ok(false);
        }
        if buffers.replace(&whole, &seen, &[bom_of(&seen), without_bom(&text)].concat()) {
            return Ok(true);
        }
        Err(ErrorKind::Busy.because(format!("The editor refused the change to {path}.")))
    }
}

/// What goes comes first, so that a file can take a folder's place, or a folder a file's.
fn in_order(plan: &Plan) -> Vec<(&str, Write)> {
    let mut writes: Vec<_> = plan.writes.iter().map(|(path, write)| (path.as_str(), *write)).collect();
    writes.sort_by_key(|(_, write)| write.to.on_disk != Version::Absent);
    writes
}

impl Writer {
    /// Writes all of the plan and moves the session's place, or else leaves all as it was.
    pub fn apply(&self, session: &str, restore: &Restore, buffers: &dyn Buffers, progress: &Progress) -> Result<()> {
        let project = &self.project;
        let mark = project.mark();
        let _alive = Lock::acquire(&mark)?;
        fs::write(&mark, "").map_err(Error::io("write", &mark))?;
        project.database.begin_restore(session, &project.name(), restore)?;
        let written = self.write_all(&restore.plan, buffers, progress);
        let result = match written.and_then(|()| project.database.finish_restore(session, restore)) {
            Ok(()) => Ok(()),
            Err(error) => {
                let again = |cause: Error| {
                    error
                        .kind
                        .because(format!("{error} Rolling back failed too, and is tried at the next start: {cause}"))
                };
                let outcome = project.roll_back(&restore.plan, buffers).map_err(again)?;
                project.database.drop_unfinished_restore(session).map_err(again)?;
                let cause =
                    if error.kind == ErrorKind::Cancelled { "The restore was stopped." } else { &error.message };
                Err(error.kind.because(format!("{}. {outcome}", cause.trim_end_matches('.'))))
            }
        };
        let _ = fs::remove_file(&mark);
        result
    }

    fn write_all(&self, plan: &Plan, buffers: &dyn Buffers, progress: &Progress) -> Result<()> {
        progress.begin(plan.writes.len());
        for (path, write) in in_order(plan) {
            progress.step()?;
            if self.project.state_of(path, buffers)? != write.from {
                return Err(ErrorKind::Busy.because(format!("{path} was changed during the restore.")));
            }
            self.project.carry_out(path, write, &plan.folders_after, buffers)?;
            if write.to.on_disk == Version::Absent {
                self.project.tidy_around(path, &plan.folders_after);
            }
        }
        Ok(())
    }
}
