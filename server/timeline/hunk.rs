//! Taking one hunk of a comparison into the file as it is now.

use super::{Prepared, RestoreRequest, Timeline, restore::with_exceptions};
use crate::{
    checkpoint::{
        Buffers, Key, Restore,
        review::{LoadedReview, Side, State},
    },
    error::{ErrorKind, Result},
    session::{EntryId, time},
};

#[derive(Clone)]
pub struct ComparedHunk {
    pub path: String,
    pub base: EntryId,
    pub entry: EntryId,
    /// Its place among those from the file at `base` to that at `entry`.
    pub index: usize,
    pub wanted: Side,
}

impl ComparedHunk {
    pub(super) fn source(&self) -> &EntryId {
        if self.wanted == Side::Before { &self.base } else { &self.entry }
    }
}

impl Timeline<'_> {
    pub(super) fn prepare_hunk(
        &self,
        hunk: &ComparedHunk,
        request: &RestoreRequest,
        buffers: &dyn Buffers,
    ) -> Result<Prepared> {
        let ComparedHunk { path, index, wanted, .. } = hunk;
        let stored = |version| {
            let lacking = || ErrorKind::NoCheckpoint.because(format!("Checkpoints do not hold {path} there."));
            self.database().contents(version)?.ok_or_else(lacking)
        };
        let file_at = |id| stored(self.files_at(Some(self.session.find_end(id)?))?.version(path)?);
        let mut compared = LoadedReview::new(Key::default(), path.clone(), file_at(&hunk.base)?, file_at(&hunk.entry)?);
        if *index >= compared.review.parts.len() {
            return Err(ErrorKind::NotFound.because(format!("That comparison of {path} has no such change.")));
        }
        let target = if *wanted == Side::Before { compared.before.version } else { compared.after.version };
        if *wanted == Side::After {
            compared.review.parts.iter_mut().for_each(|part| part.state = State::TakenAway);
        }
        let mut planner = request.planner(self, buffers);
        let now = planner.state(path)?;
        let mut file = stored(now.seen())?;
        if !compared.switch(&mut file, &[*index], *wanted).blocked.is_empty() {
            let why = format!("Those lines of {path} are neither side's now, so nothing was written.");
            return Err(ErrorKind::Conflict.because(format!("{why} Edit them by hand, or take the whole file.")));
        }
        planner.saves_nothing = true;
        planner.decide(path, now, Some(self.database().store(&file)?), target)?;
        let (plan, place_before) = (planner.finish()?, self.place()?);
        let place_after = with_exceptions(&place_before, &plan, |_| true);
        Ok(Prepared::new(Restore { plan, place_before, place_after, time: time::now() }, request))
    }
}
