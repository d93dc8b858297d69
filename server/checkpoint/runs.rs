//! A run's row in the store. It keeps what the run needs from being pruned, and lets another process finish the
//! record of a run that has died.

use std::{fs, path::PathBuf, time::SystemTime};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Hash, Key, Presence, Project, Update, records::pack, update::text};
use crate::{
    error::{Error, Result},
    platform::LastWill,
    store::Lock,
};

pub(super) const RUNS: &str = "runs";

/// What pruning must leave.
#[derive(Default, Serialize, Deserialize)]
pub struct Held {
    pub trees: Vec<Hash>,
    pub files: Vec<Hash>,
    /// With their checkpoints and pending changes.
    pub entries: Vec<Key>,
}

/// While it is held, the run counts as alive, and no restore begins in its project.
pub struct RunLife {
    /// Dropped before the presence, so that nobody waits for it while this process lives.
    will: Option<LastWill>,
    presence: Presence,
    time_of_death: PathBuf,
}

impl RunLife {
    pub fn id(&self) -> &str {
        &self.presence.id
    }

    /// From now on, it will be known when the run died.
    pub fn watch_for_death(&mut self) -> Result<()> {
        if self.will.is_none() {
            let failed = Error::io("start a helper for", &self.time_of_death);
            self.will = Some(LastWill::to_note_time(&self.time_of_death).map_err(failed)?);
        }
        Ok(())
    }

    pub fn end(mut self) {
        self.will.as_mut().map(LastWill::revoke);
        let _ = fs::remove_file(&self.time_of_death);
    }
}

impl Project {
    /// Waits for a restore that is under way.
    pub fn begin_run(&self) -> Result<RunLife> {
        let presence = self.gate(RUNS).enter()?;
        Ok(RunLife { will: None, time_of_death: self.time_of_death(&presence.id), presence })
    }

    /// Calls `finish` with the id and the state of each run here that has died, and with when it did, if that is known.
    pub fn for_dead_runs<T: DeserializeOwned>(
        &self,
        mut finish: impl FnMut(&str, T, Option<SystemTime>) -> Result<()>,
    ) -> Result<()> {
        const SQL: &str = "SELECT id, state FROM runs WHERE project = ? AND NOT finished ORDER BY id";
        let unfinished = || self.database.rows::<(String, Vec<u8>)>(SQL, [self.name()]);
        if unfinished()?.is_empty() {
            return Ok(());
        }
        let _one_at_a_time = Lock::acquire(&self.lock_path("dead-runs"))?;
        let mut dead = unfinished()?;
        let alive = self.gate(RUNS).present()?;
        dead.retain(|(id, _)| !alive.contains(id));
        // One that has ended meanwhile has also finished its row.
        for (id, state) in unfinished()?.into_iter().filter(|(id, _)| dead.iter().any(|(dead, _)| dead == id)) {
            let mark = self.time_of_death(&id);
            finish(&id, self.database.unpack(&state)?, LastWill::time_of_death(&mark))?;
            let _ = fs::remove_file(mark);
        }
        Ok(())
    }

    pub fn has_unfinished_run(&self) -> Result<bool> {
        const SQL: &str = "SELECT 1 FROM runs WHERE project = ? AND NOT finished";
        self.database.query(|connection| connection.prepare_cached(SQL)?.exists([self.name()]))
    }

    fn time_of_death(&self, run: &str) -> PathBuf {
        self.lock_path(&format!("died-{run}"))
    }
}

impl Update {
    pub fn save_run(&mut self, id: &str, project: &Project, held: &Held, state: &impl Serialize) -> Result<()> {
        let values = [text(id), project.name().into(), pack(held)?.into(), pack(state)?.into()];
        self.add("INSERT OR REPLACE INTO runs VALUES (?, ?, 0, ?, ?)", values);
        Ok(())
    }

    /// The last run that changed files goes on holding its `entries`: the newest work is never pruned.
    pub fn end_run(&mut self, id: &str, entries: Option<Vec<Key>>) -> Result<()> {
        let Some(entries) = entries else {
            self.add("DELETE FROM runs WHERE id = ?", [text(id)]);
            return Ok(());
        };
        let held = pack(&Held { entries, ..Held::default() })?;
        self.add("DELETE FROM runs WHERE finished", []);
        self.add("UPDATE runs SET finished = 1, held = ?, state = x'' WHERE id = ?", [held.into(), text(id)]);
        Ok(())
    }
}
