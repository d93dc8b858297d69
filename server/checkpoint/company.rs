//! Who else may have changed the project's files during a step: another session's tool, a command of the user's, a save
//! in the editor. Each tells the step, in a folder that outlasts a kill.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    time::{Duration, Instant, SystemTime},
};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{Change, Gate, Hash, NoBuffers, Presence, Progress, Project, Store, lock_path};
use crate::{
    error::{Error, Result},
    platform::{self, CLOCK_TICK},
    text::stable_hash,
};

const TOOLS: &str = "steps";
const USER_COMMANDS: &str = "beside";
/// A file that a command of the user's names, and that changes in so short a time, is taken to be its work.
const BRIEF: Duration = Duration::from_secs(2);
const SAVES: &str = "saves";

/// Who made a change that a step has seen.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Author {
    Step,
    Other,
    /// They cannot be told apart.
    Shared,
}

impl Author {
    /// Where two sources each have a say.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Step, author) | (author, Self::Step) => author,
            (Self::Shared, Self::Shared) => Self::Shared,
            _ => Self::Other,
        }
    }
}

/// The time in which a tool or a command may write.
pub struct Stay {
    project: Project,
    presence: Presence,
    pub inbox: Inbox,
}

/// What one stay was told.
pub struct Inbox(PathBuf);

#[derive(Serialize, Deserialize)]
enum Message {
    Came { id: String, at: SystemTime },
    Left { id: String, own: Vec<Change>, may_have_changed: Vec<String> },
}

/// An inbox as it was read.
#[derive(Default)]
pub struct Company {
    /// When the first of those came who have not said what they changed.
    unreported_since: Option<SystemTime>,
    /// `None` for a path that one of them may have changed.
    reported: HashMap<String, Option<Change>>,
}

/// A `!command`.
pub struct UserCommand {
    stay: Stay,
    /// The files before it, if it began beside a step that would otherwise have to share all its changes.
    before: Option<Hash>,
    began: Instant,
}

impl Project {
    /// Waits for an undo that is under way.
    pub fn begin_step(&self) -> Result<Stay> {
        self.begin_stay(TOOLS).map(|(stay, _)| stay)
    }

    /// It keeps no undo away: it may be a watch loop.
    pub fn begin_user_command(&self) -> Result<UserCommand> {
        let (stay, has_company) = self.begin_stay(USER_COMMANDS)?;
        let before = has_company.then(|| self.capture_on_disk().ok()).flatten();
        Ok(UserCommand { stay, before, began: Instant::now() })
    }

    pub(super) fn tools_gate(&self) -> Gate {
        self.gate(TOOLS)
    }

    /// Also after its process has died.
    pub fn inbox_of(&self, stay: &str) -> Inbox {
        Inbox::of(&self.database.folder, stay)
    }

    fn begin_stay(&self, gate: &str) -> Result<(Stay, bool)> {
        let presence = self.gate(gate).enter()?;
        let stay = Stay { project: self.clone(), inbox: self.inbox_of(&presence.id), presence };
        let others = stay.others(&[TOOLS, USER_COMMANDS])?;
        for other in &others {
            stay.inbox.add(&Message::Came { id: other.clone(), at: SystemTime::UNIX_EPOCH })?;
        }
        stay.tell(&Message::Came { id: stay.id(), at: SystemTime::now() - CLOCK_TICK })?;
        Ok((stay, !others.is_empty()))
    }

    fn capture_on_disk(&self) -> Result<Hash> {
        let _in_store = self.database.enter()?;
        Ok(self.capture(&NoBuffers, &Progress::default())?.on_disk)
    }

    /// When `path` last changed. For one that is gone, that is at the latest when its folder did.
    pub fn last_change(&self, path: &str) -> SystemTime {
        let nearest = self.root.join(path).ancestors().find_map(|path| path.symlink_metadata().ok());
        nearest.map_or_else(SystemTime::now, |it| SystemTime::UNIX_EPOCH + platform::last_change(&it).0)
    }
}

impl Store {
    /// The user has saved `file`, which has no symlinks. Tells each step that is under way in a folder above it, in
    /// whichever process.
    pub fn note_save(&self, file: &Path) -> io::Result<()> {
        self.steps_above(file).filter(|_| file.is_file()).try_for_each(|inbox| inbox.note_save(file))
    }

    /// What the user has last saved as `file`, during each of those steps.
    pub fn last_saves(&self, file: &Path) -> Vec<Vec<u8>> {
        self.steps_above(file).filter_map(|inbox| inbox.last_save(file)).collect()
    }

    fn steps_above(&self, file: &Path) -> impl Iterator<Item = Inbox> {
        let steps = file.ancestors().flat_map(|root| Gate::new(lock_path(&self.folder, root, TOOLS)).glance());
        steps.map(|step| Inbox::of(&self.folder, &step))
    }
}

impl Stay {
    pub fn id(&self) -> String {
        self.presence.id.clone()
    }

    /// Tells the steps that go on what has changed during it: its `own` work for sure, and what may be anyone's.
    pub fn end(self, own: Vec<Change>, may_have_changed: Vec<String>) -> Result<()> {
        self.tell(&Message::Left { id: self.id(), own, may_have_changed })
    }

    fn tell(&self, message: &Message) -> Result<()> {
        self.others(&[TOOLS])?.iter().try_for_each(|other| self.project.inbox_of(other).add(message))
    }

    fn others(&self, gates: &[&str]) -> Result<Vec<String>> {
        let present = gates.iter().map(|gate| self.project.gate(gate).present()).collect::<Result<Vec<_>>>()?;
        Ok(present.into_iter().flatten().filter(|id| *id != self.presence.id).collect())
    }
}

impl UserCommand {
    /// If it cannot tell what has changed, the steps share all that changed since it began.
    pub fn end(self, line: &str) -> Result<()> {
        let was_brief = self.began.elapsed() < BRIEF;
        self.stay.inbox.clear();
        let (project, Some(before)) = (&self.stay.project, self.before) else { return Ok(()) };
        let changes = project.database.compare(before, project.capture_on_disk()?)?.changes;
        let (own, others): (Vec<_>, Vec<_>) = changes.into_iter().partition(|it| was_brief && line.contains(&it.path));
        self.stay.end(own, others.into_iter().map(|change| change.path).collect())
    }
}

impl Inbox {
    fn of(store: &Path, stay: &str) -> Self {
        Self(store.join("steps").join(stay))
    }

    /// A copy is kept, since the step may change the file further.
    fn note_save(&self, file: &Path) -> io::Result<()> {
        let (copy, unfinished) = (self.copy_of(file), self.0.join(format!("saving-{}", std::process::id())));
        platform::create_private_dir(&self.0.join(SAVES))?;
        fs::write(&unfinished, fs::read(file)?)?;
        fs::rename(unfinished, copy)
    }

    pub fn last_save(&self, file: &Path) -> Option<Vec<u8>> {
        fs::read(self.copy_of(file)).ok()
    }

    pub fn forget_saves(&self) {
        let _ = fs::remove_dir_all(self.0.join(SAVES));
    }

    pub fn company(&self) -> Company {
        let text = fs::read_to_string(self.0.join("company")).unwrap_or_default();
        let (mut company, mut came, mut left) = (Company::default(), Vec::new(), Vec::new());
        for message in text.lines().filter_map(|line| serde_json::from_str(line).ok()) {
            match message {
                Message::Came { id, at } => came.push((id, at)),
                Message::Left { id, own, may_have_changed } => {
                    left.push(id);
                    company.reported.extend(may_have_changed.into_iter().map(|path| (path, None)));
                    company.reported.extend(own.into_iter().map(|change| (change.path.clone(), Some(change))));
                }
            }
        }
        company.unreported_since = came.into_iter().filter(|(id, _)| !left.contains(id)).map(|(_, at)| at).min();
        company
    }

    pub fn clear(&self) {
        let _ = fs::remove_dir_all(&self.0);
    }

    fn copy_of(&self, file: &Path) -> PathBuf {
        self.0.join(SAVES).join(format!("{:016x}", stable_hash(file.as_os_str().as_encoded_bytes())))
    }

    fn add(&self, message: &Message) -> Result<()> {
        let append = || {
            platform::create_private_dir(&self.0)?;
            let mut file = fs::File::options().create(true).append(true).open(self.0.join("company"))?;
            file.write_all(format!("{}\n", serde_json::to_string(message)?).as_bytes())
        };
        append().map_err(Error::io("write in", &self.0))
    }
}

impl Company {
    pub fn author_of(&self, change: &Change, project: &Project) -> Author {
        match self.reported.get(&change.path) {
            Some(Some(theirs)) if theirs == change => Author::Other,
            Some(_) => Author::Shared,
            None if self.unreported_since.is_some_and(|since| project.last_change(&change.path) >= since) => {
                Author::Shared
            }
            None => Author::Step,
        }
    }
}
