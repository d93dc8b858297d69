//! Replaying on a committed file those changes that the working file has and it lacks, and no hand edit.

use std::collections::BTreeSet;

use super::{Contents, LoadedReview, Side, State};

/// One change in a file's history.
pub struct Recorded {
    pub change: LoadedReview,
    /// Whether it is to be committed.
    pub is_wanted: bool,
    /// A part that was edited by hand since is committed all the same, as it was made.
    pub counts_if_edited: bool,
    /// It is no turn's, but an undo's or a restore's.
    pub is_adjustment: bool,
}

#[derive(Default)]
pub struct Replayed {
    /// The places in the history of the changes that went in.
    pub used: BTreeSet<usize>,
    pub has_edited_parts: bool,
    /// A change could not go in, since it builds on one that does not.
    pub is_stuck: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Found {
    There,
    Edited,
    Absent,
}

impl LoadedReview {
    /// Takes all parts out of `file`, and says how it found each.
    fn take_out(&self, file: &mut Contents) -> Vec<Found> {
        let switched = self.switch(file, &self.parts_that(|_, _| true), Side::Before);
        let mut found = vec![Found::Absent; self.review.parts.len()];
        switched.done.iter().for_each(|&part| found[part] = Found::There);
        switched.blocked.iter().for_each(|&(part, _)| found[part] = Found::Edited);
        found
    }

    /// Gives how many of the parts went in, and whether any could not.
    fn put_in(&self, file: &mut Contents, parts: &[usize], found: &[Found]) -> (usize, bool) {
        let mut change = self.clone();
        for (part, _) in change.review.parts.iter_mut().zip(found).filter(|(_, found)| **found != Found::There) {
            part.state = State::TakenAway;
        }
        let switched = change.switch(file, parts, Side::After);
        (switched.done.len(), !switched.blocked.is_empty())
    }

    /// Puts in the parts whose old lines `file` has.
    pub fn put_in_what_fits(&self, file: &mut Contents) {
        let found = self.take_out(&mut file.clone());
        self.put_in(file, &self.parts_that(|part, _| found[part] == Found::Absent), &found);
    }
}

/// How each part is found in `file`, with the later changes taken out first.
fn find_all(history: &[Recorded], mut file: Contents, with_adjustments: bool) -> Vec<Vec<Found>> {
    let find = |recorded: &Recorded| match recorded.is_adjustment && !with_adjustments {
        true => Vec::new(),
        false => recorded.change.take_out(&mut file),
    };
    let mut found = Vec::from_iter(history.iter().rev().map(find));
    found.reverse();
    found
}

/// `history` is oldest first.
pub fn replay(history: &[Recorded], working: Contents, committed: &mut Contents) -> Replayed {
    let with_adjustments = history.iter().any(|it| it.is_adjustment && it.is_wanted);
    let [in_working, in_commit] = [working, committed.clone()].map(|file| find_all(history, file, with_adjustments));
    let mut replayed = Replayed::default();
    for (at, Recorded { change, counts_if_edited, is_adjustment, .. }) in
        history.iter().enumerate().filter(|(_, it)| it.is_wanted)
    {
        let so_far = change.take_out(&mut committed.clone());
        let was_taken_back = |part: usize| {
            let mut later = history[at + 1..].iter().filter(|it| it.is_adjustment && !it.is_wanted);
            later.any(|it| change.take_out(&mut it.change.after.clone())[part] == Found::Absent)
        };
        let parts = change.parts_that(|part, _| match in_working[at][part] {
            _ if in_commit[at][part] == Found::There => false,
            Found::There => true,
            Found::Edited => *counts_if_edited && so_far[part] == Found::Absent && !was_taken_back(part),
            Found::Absent => false,
        });
        let (count, is_stuck) = change.put_in(committed, &parts, &so_far);
        replayed.is_stuck |= is_stuck && !is_adjustment;
        replayed.has_edited_parts |= parts.iter().any(|&part| in_working[at][part] == Found::Edited);
        replayed.used.extend((count > 0).then_some(at));
    }
    replayed
}
