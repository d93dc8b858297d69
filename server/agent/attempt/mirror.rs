//! Copying an attempt's entries into the user's session, also after a kill.

use std::{path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    checkpoint::Store,
    config::{Config, Environment, WorkCopy},
    data::AttemptFolder,
    error::Result,
    session::{
        EntryId, Ix, Kind, Session,
        attempts::{ATTEMPT_FIELD, AttemptEnd, AttemptStart, AttemptState},
        json,
        new_entry::NewEntry,
        time,
    },
    store::{SessionFile, folder::files_in},
    timeline,
};

/// What another process needs to finish an attempt's record.
#[derive(Serialize, Deserialize)]
pub struct About {
    /// `None` if it is ephemeral.
    pub session: Option<(PathBuf, AttemptStart)>,
    pub copy: WorkCopy,
}

#[derive(Clone)]
pub struct Mirror {
    /// It began as a copy of the branch that the attempt goes on from, with the same ids.
    pub from: Option<Arc<SessionFile>>,
    pub to: Arc<SessionFile>,
    pub start: AttemptStart,
    pub copy: WorkCopy,
}

/// Names, labels and positions are the user's.
fn is_copied(kind: Kind) -> bool {
    !matches!(kind, Kind::Name | Kind::Label | Kind::Position | Kind::Damaged)
}

impl Mirror {
    /// Appends what the session lacks. Gives the attempt's leaf there. It blocks.
    pub fn catch_up(&self) -> Result<Option<EntryId>> {
        let (Some(own), mut leaf) = (self.from.as_ref().map(|file| file.session()), None) else {
            return Ok(self.start.start_id.clone());
        };
        self.to.append_aside(|session| {
            let id_in_session = |from: Option<Ix>| {
                let node = &own[own.ancestry(from).find(|&ix| is_copied(own[ix].kind))?];
                let is_taken = session.lookup(&node.id).is_some_and(|other| session[other].time != node.time);
                Some(if is_taken { format!("{}a", node.id).into() } else { node.id.clone() })
            };
            let mut lines = String::new();
            for ix in own.all().filter(|&ix| is_copied(own[ix].kind)) {
                let Some(id) = id_in_session(Some(ix)).filter(|id| session.lookup(id).is_none()) else { continue };
                lines += &self.line(&own, ix, &id, id_in_session(own[ix].parent))?;
            }
            leaf = id_in_session(own.position);
            Ok(lines)
        })?;
        Ok(leaf)
    }

    fn line(&self, own: &Session, ix: Ix, id: &EntryId, parent: Option<EntryId>) -> Result<String> {
        let mut entry = own.entry(ix)?;
        let [copy, original] = [&self.copy.folder, &self.copy.original].map(|path| path.to_string_lossy());
        let mut ahead = vec![&mut entry];
        // The copy will be gone. A provider would refuse thinking that was changed.
        while let Some(value) = ahead.pop() {
            match value {
                Value::String(text) if text.contains(&*copy) => *text = text.replace(&*copy, &original),
                Value::Array(items) => ahead.extend(items),
                Value::Object(fields) => {
                    ahead.extend(fields.iter_mut().filter(|(key, _)| *key != "thinking").map(|it| it.1))
                }
                _ => {}
            }
        }
        json::set(&mut entry, "id", id.to_string());
        json::set(&mut entry, "parentId", parent.map(|id| id.to_string()));
        json::set(&mut entry, ATTEMPT_FIELD, self.start.number);
        Ok(json::line(&entry.to_string()))
    }
}

/// It blocks.
pub fn record_end(file: &SessionFile, leaf: Option<EntryId>, end: &AttemptEnd) -> Result<()> {
    file.append_aside(|session| Ok(NewEntry::attempt_end(end).line(&session.fresh_id(), leaf.as_ref(), time::now())))
}

/// Records what the attempts of killed processes have done, and removes their copies. `open` gives a session's file.
/// Returns what has failed. It blocks.
pub fn recover_attempts(
    env: &Arc<Environment>,
    store: &Store,
    open: impl Fn(&std::path::Path) -> Result<Arc<SessionFile>>,
) -> Vec<String> {
    let recover = |folder: AttemptFolder| {
        let Some(About { session, copy }) = folder.read_about()? else { return folder.remove() };
        let project = timeline::any_project(&Config::load(env, &copy.original).on_copy(copy.clone()), store)?;
        timeline::recover(&project)?;
        folder.remove_files()?;
        project.forget_copy()?;
        if let Some((path, start)) = session.filter(|(path, _)| path.exists()) {
            let from = files_in(&folder.session()).first().map(|own| SessionFile::open(&own.path)).transpose()?;
            let mirror = Mirror { from: from.map(Arc::new), to: open(&path)?, start: start.clone(), copy };
            if !mirror.to.session().ended_attempts().any(|(_, end)| end.start == start) {
                record_end(
                    &mirror.to,
                    mirror.catch_up()?,
                    &AttemptEnd { start, state: AttemptState::CutOff, error: None },
                )?;
            }
        }
        folder.remove()
    };
    let mut failures = Vec::new();
    let waited = AttemptFolder::for_left_behind(&env.data_folder(), |folder| failures.extend(recover(folder).err()));
    failures.extend(waited.err());
    failures.iter().map(|error| format!("An attempt was cut off, and cannot be put in order. {error}")).collect()
}
