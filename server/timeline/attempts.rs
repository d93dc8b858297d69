//! The files that attempts begin with, and what of an attempt's work becomes pending when it is taken.

use std::collections::BTreeMap;

use super::{Goal, Prepared, RestoreRequest, Timeline};
use crate::{
    checkpoint::{
        Buffers, Change, Heads, Listing, Progress, Update, Version,
        review::{Reviews, StepChange},
    },
    error::{ErrorKind, Result},
    git::Head,
    session::{Ix, Kind},
};

const MODE_OF_NEW_FILES: u32 = 0o644;

pub struct StartingFiles {
    pub listing: Listing,
    pub heads: Heads,
    /// How they differ from those of the attempts' leaf because of other turns.
    pub carried: Vec<Change>,
    /// For the user.
    pub warning: Option<String>,
}

impl Timeline<'_> {
    /// The files as the user sees them, or as a restore of `entry` would leave them. The caller is in the store.
    pub fn starting_files(
        &self,
        entry: Option<Ix>,
        leaf: Option<Ix>,
        buffers: &dyn Buffers,
        progress: &Progress,
    ) -> Result<StartingFiles> {
        let project = self.project;
        let tree = project.capture(buffers, progress)?.tree;
        let (mut listing, mut captured) = (project.listing(tree)?, self.database().reader(tree));
        for file in buffers.unsaved() {
            // The capture has those that are saved and not ignored.
            if let Some((path, (text, _))) = project.relative(&file).zip(buffers.text(&file))
                && captured.version(&path)?.hash().is_none()
            {
                listing
                    .set(&path, Version::File { hash: self.database().put(text.as_bytes())?, mode: MODE_OF_NEW_FILES });
            }
        }
        let (mut place, mut warning) = (self.place()?, None);
        let restore = |entry: Ix| RestoreRequest::new(Goal::Entry(self.session[entry].id.clone()));
        match entry.map(|entry| self.prepare(&restore(entry), buffers, progress)) {
            Some(Ok(Prepared { restore, .. })) => {
                // First, since a folder may come in a file's place.
                let (gone, written): (Vec<_>, Vec<_>) =
                    restore.plan.writes.iter().partition(|(_, write)| write.to.seen() == Version::Absent);
                gone.into_iter().chain(written).for_each(|(path, write)| listing.set(path, write.to.seen()));
                place = restore.place_after;
            }
            Some(Err(error)) if error.kind == ErrorKind::NoCheckpoint => {
                warning = Some(format!("The attempts begin with the files as they are now. {error}"));
            }
            Some(Err(error)) => return Err(error),
            None => {}
        }
        let own_repository = Heads::from([(String::new(), Head::default())]);
        let heads = project.heads_now(&own_repository, listing.left_out());
        Ok(StartingFiles { heads, carried: self.changes_to(&place, leaf)?, listing, warning })
    }

    /// Notes which of the entries that `prepared` brings in were made on a copy.
    pub(super) fn note_attempts(&self, prepared: &mut Prepared, arriving: &[Ix]) -> Result<()> {
        for &entry in
            arriving.iter().filter(|&&it| self.session[it].is_of_attempt() && self.session[it].kind != Kind::User)
        {
            let Some(prompt) = self.session.prompt_of(entry) else { continue };
            let written = self.changes_of(entry)?.into_iter().filter(|change| prepared.written(&change.path).is_some());
            let written = Vec::from_iter(written);
            prepared.of_attempts.entry(prompt).or_default().extend(written);
        }
        Ok(())
    }

    /// A file that was taken before has its review already.
    pub(super) fn review_attempts(
        &self,
        reviews: &Reviews,
        update: &mut Update,
        by_prompt: &BTreeMap<Ix, Vec<Change>>,
    ) -> Result<()> {
        for (&prompt, changes) in by_prompt {
            let (turn, Some(tree)) = (self.key(prompt), self.tree_at(Some(prompt))?) else { continue };
            let (known, mut before) = (reviews.stored(None, |key| *key == turn)?, self.database().reader(tree));
            let mut to_review = Vec::new();
            for change in changes.iter().filter(|change| !known.contains_key(&change.path)).cloned() {
                let folders = before.folders_above(&change.path)?;
                to_review.push(StepChange { change, folders, is_shared: false, commit_before: None });
            }
            reviews.add_step(update, &turn, to_review)?;
        }
        Ok(())
    }
}

impl Prepared {
    /// The files that get an attempt's changes.
    pub fn files_of_attempts(&self) -> Vec<String> {
        let paths = self.of_attempts.values().flatten().map(|change| change.path.clone());
        Vec::from_iter(std::collections::BTreeSet::from_iter(paths))
    }
}
