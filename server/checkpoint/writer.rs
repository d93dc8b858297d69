//! The one way in which the project's files change when work is taken back or put in: what is there now is stored, then
//! the plan, and only then a file is written. So a change that fails or is killed can be rolled back.

use std::{
    fs,
    time::{Duration, Instant},
};

use super::{
    Buffers, NoBuffers, Plan, Presence, Progress, Project, Restore, Update, Version, Write,
    review::Reviews,
    runs::RUNS,
    working_copy::{FileState, Folders},
};
use crate::{
    error::{Detail, Error, ErrorKind, Result},
    store::Lock,
    text::{bom_of, counted, some_of, without_bom},
};

/// A file of this name says that a plan is being carried out, or was cut short.
const MARK: &str = "restoring";

/// What must not go on in the project meanwhile.
#[derive(Clone, Copy)]
pub enum Exclusion {
    Runs,
    /// A model may think, but no tool may be taken to have made what is written.
    Tools,
}

/// A project has one at a time, across processes.
pub struct Writer<'a> {
    pub reviews: Reviews<'a>,
    project: &'a Project,
    _kept_out: Lock,
    _in_store: Presence,
}

impl Project {
    pub fn begin_writing(&self, exclusion: Exclusion) -> Result<Writer<'_>> {
        let _in_store = self.database.enter()?;
        let (gate, busy) = match exclusion {
            Exclusion::Runs => {
                (self.gate(RUNS), "Files cannot be restored while a session runs in this folder. Stop it, or wait.")
            }
            Exclusion::Tools => (self.tools_gate(), "A tool is at work in this folder. Wait for it, or stop it."),
        };
        let _kept_out = gate.close()?.ok_or_else(|| ErrorKind::Busy.because(busy))?;
        let reviews = self.reviews()?;
        self.wait_for_whole_files()?;
        Ok(Writer { reviews, project: self, _kept_out, _in_store })
    }

    /// Rolls back a plan whose process is gone. Returns what the user must be told.
    pub fn recover(&self) -> Result<Option<String>> {
        let mark = self.lock_path(MARK);
        let lock = if mark.exists() { Lock::try_acquire(&mark)? } else { None };
        lock.map_or(Ok(None), |_lock| self.roll_back_unfinished())
    }

    /// The same, and it waits for a plan or a rollback that is under way.
    pub fn wait_for_whole_files(&self) -> Result<Option<String>> {
        let mark = self.lock_path(MARK);
        let lock = mark.exists().then(|| Lock::acquire(&mark)).transpose()?;
        lock.map_or(Ok(None), |_lock| self.roll_back_unfinished())
    }

    fn roll_back_unfinished(&self) -> Result<Option<String>> {
        let unfinished = self.database.unfinished_restore(&self.name())?;
        let outcome = unfinished.map(|restore| self.roll_back(&restore.plan, &NoBuffers)).transpose()?;
        let _ = fs::remove_file(self.lock_path(MARK));
        Ok(outcome.map(|outcome| format!("A restore or an undo in {} was cut short. {outcome}", self.root.display())))
    }

    /// Puts back each file that is still as the plan left it, and forgets the plan. Returns a sentence on that. It
    /// stores nothing, since the disk may be full.
    fn roll_back(&self, plan: &Plan, buffers: &dyn Buffers) -> Result<String> {
        let mut changed_since = Vec::new();
        let mut put_back = 0;
        for (path, write) in in_order(plan).into_iter().rev() {
            let (now, contents) = self.look_at(path, buffers)?;
            // Unsaved text that was overwritten is in no buffer any more.
            let is_open = buffers.text(&self.root.join(path)).is_some();
            let was_overwritten = write.to.unsaved.is_none() && !is_open;
            let before = if was_overwritten { FileState::saved(write.from.seen()) } else { write.from };
            self.tidy_around(path, &plan.folders_before);
            let is_unwritten = now.on_disk == write.from.on_disk && (!is_open || now.seen() != write.to.seen());
            if now == write.from || is_unwritten {
                continue;
            }
            let is_as_left = now.seen() == write.to.seen()
                || (now.unsaved.is_none()
                    && (now.on_disk == write.to.on_disk || self.is_torn(&contents.bytes, write)?));
            if is_as_left && self.has_room_for(path) {
                self.carry_out(path, Write { from: now, to: before }, &plan.folders_before, buffers)?;
                self.tidy_around(path, &plan.folders_before);
                put_back += 1;
            } else {
                changed_since.push(path);
            }
        }
        let mut update = Update::default();
        update.end_writing(self);
        self.database.commit_durably(update)?;
        let mut outcome = format!("It was rolled back ({}).", counted(put_back, "file", "files"));
        if !changed_since.is_empty() {
            outcome += &format!(" These have changed since, and were left alone: {}.", some_of(&changed_since));
        }
        Ok(outcome)
    }

    /// Whether a write in place that was cut short, forwards or back, can have left `bytes`.
    fn is_torn(&self, bytes: &[u8], Write { from, to }: Write) -> Result<bool> {
        let (Version::File { hash: from, .. }, Version::File { hash: to, .. }) = (from.on_disk, to.on_disk) else {
            return Ok(false);
        };
        let (from, to) = (self.database.get(from)?, self.database.get(to)?);
        let is_of_either = |(at, byte)| from.get(at) == Some(byte) || to.get(at) == Some(byte);
        Ok(!bytes.is_empty() && bytes.len() >= from.len().min(to.len()) && bytes.iter().enumerate().all(is_of_either))
    }

    fn has_room_for(&self, path: &str) -> bool {
        let is_empty = || fs::read_dir(self.root.join(path)).is_ok_and(|mut inside| inside.next().is_none());
        self.obstacle_above(path).is_none() && (self.folder_mode(path).is_none() || is_empty())
    }

    /// An open file changes through its buffer. The disk then gets the exact bytes, whatever the editor's save made.
    fn carry_out(&self, path: &str, Write { from, to }: Write, folders: &Folders, buffers: &dyn Buffers) -> Result<()> {
        let whole = self.root.join(path);
        let keeps_buffer =
            to.unsaved.is_some() && (to.unsaved == from.unsaved || to.on_disk.hash() == from.on_disk.hash());
        let mut seen = from.seen();
        if !keeps_buffer
            && self.can_write_in_place(path)?
            && let Some(shown) = self.show(path, seen, to.on_disk, buffers)?
        {
            let is_typed_in = |(text, _): (String, bool)| !text.lines().eq(shown.lines());
            // What the user has typed since is in the buffer or on the disk, and must stay in both.
            if buffers.save(&whole) && buffers.text(&whole).is_some_and(is_typed_in) {
                return Ok(());
            }
            seen = to.on_disk;
        }
        if self.look_at(path, &NoBuffers)?.0.on_disk != to.on_disk {
            self.write(path, to.on_disk, folders)?;
        }
        if to.unsaved.is_some() && to.seen().hash() != seen.hash() {
            self.show(path, seen, to.seen(), buffers)?;
        }
        Ok(())
    }

    /// Puts `version` into the file's buffer in the place of `expected`, and returns its text. `None` if the file has no
    /// buffer, or `version` is no text.
    fn show(&self, path: &str, expected: Version, version: Version, buffers: &dyn Buffers) -> Result<Option<String>> {
        let whole = self.root.join(path);
        let (Version::File { hash, .. }, Some((seen, is_saved))) = (version, buffers.text(&whole)) else {
            return Ok(None);
        };
        let Ok(text) = String::from_utf8(self.database.get(hash)?) else { return Ok(None) };
        let Ok(on_disk) = fs::read_to_string(&whole) else { return Ok(None) };
        // An edit cannot change these, so the editor must read the file again, and that is to be its one undo step.
        let form = |text: &str| (bom_of(text).len(), text.contains("\r\n"));
        if text.contains('\0') || (is_saved && form(&text) != form(&on_disk)) {
            return Ok(None);
        }
        let text = [bom_of(&seen), without_bom(&text)].concat();
        if self.look_at(path, buffers)?.0.seen().hash() == expected.hash() && buffers.replace(&whole, &seen, &text) {
            return Ok(Some(text));
        }
        Err(overtaken(path, format!("The editor refused the change to {path}.")))
    }
}

fn overtaken(path: &str, message: String) -> Error {
    ErrorKind::Busy.because(message).with(Detail::Files(vec![path.to_owned()]))
}

/// What goes comes first, so that a file can take a folder's place, or a folder a file's.
fn in_order(plan: &Plan) -> Vec<(&str, Write)> {
    let mut writes: Vec<_> = plan.writes.iter().map(|(path, write)| (path.as_str(), *write)).collect();
    writes.sort_by_key(|(_, write)| write.to.on_disk != Version::Absent);
    writes
}

impl Writer<'_> {
    /// Runs `plan_and_apply` again if the user has typed between its plan and its writes.
    pub fn despite_typing<T>(&self, plan_and_apply: impl Fn() -> Result<T>) -> Result<T> {
        const PATIENCE: Duration = Duration::from_secs(5);
        let began = Instant::now();
        while began.elapsed() < PATIENCE {
            match plan_and_apply() {
                Err(error) if error.kind == ErrorKind::Busy && error.detail.is_some() => {}
                result => return result,
            }
        }
        plan_and_apply()
    }

    /// Writes all of the plan, moves the session's place and commits `records`, or else leaves all as it was.
    pub fn apply(
        &self,
        session: &str,
        restore: &Restore,
        mut records: Update,
        buffers: &dyn Buffers,
        progress: &Progress,
    ) -> Result<()> {
        let project = self.project;
        records.set_place(session, &restore.place_after)?;
        if restore.plan.writes.is_empty() {
            return project.database.commit(records);
        }
        records.end_writing(project);
        let mut beginning = Update::default();
        beginning.begin_writing(session, project, restore)?;
        let mark = project.lock_path(MARK);
        let _alive = Lock::acquire(&mark)?;
        fs::write(&mark, "").map_err(Error::io("write", &mark))?;
        project.database.commit_durably(beginning)?;
        let mut result = self.write_all(&restore.plan, buffers, progress);
        result = result.and_then(|()| project.database.commit_durably(records));
        if let Err(error) = &mut result {
            let again = |cause| format!("{error} Rolling back failed too, and is tried at the next start: {cause}");
            let outcome =
                project.roll_back(&restore.plan, buffers).map_err(|cause| error.kind.because(again(cause)))?;
            let cause = if error.kind == ErrorKind::Cancelled { "The restore was stopped." } else { &error.message };
            error.message = format!("{}. {outcome}", cause.trim_end_matches('.'));
        }
        let _ = fs::remove_file(&mark);
        result
    }

    fn write_all(&self, plan: &Plan, buffers: &dyn Buffers, progress: &Progress) -> Result<()> {
        progress.begin(plan.writes.len());
        for (path, write) in in_order(plan) {
            progress.step()?;
            match self.project.look_at(path, buffers)?.0 {
                now if now == write.from => self.project.carry_out(path, write, &plan.folders_after, buffers)?,
                // It is another name of a file that was just written.
                now if now == write.to => {}
                _ => return Err(overtaken(path, format!("{path} is being changed."))),
            }
            if write.to.on_disk == Version::Absent {
                self.project.tidy_around(path, &plan.folders_after);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
impl Project {
    pub fn is_being_written(&self) -> bool {
        self.lock_path(MARK).exists()
    }
}
