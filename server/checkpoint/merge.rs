//! What one file becomes when the turns on a way through the tree are taken back and others applied. Whatever no
//! turn did is a hand edit, whenever it was made, and is carried along.

use foldhash::HashSet;

use super::{
    Change, Database, Version,
    patch::{MAX_BYTES_BY_LINES, common_ends},
};
use crate::error::Result;

/// Merging takes time with the square of the lines that differ. Beyond this many, it counts as a conflict.
const MAX_DIFFERENT_LINES: usize = 20_000;

/// One file's way from where the files are to the target, over the entry at which the two branches part.
#[derive(Debug)]
pub struct Route {
    /// The changes to take back, oldest first.
    pub undone: Vec<Change>,
    pub at_parting: Version,
    /// The changes to make, oldest first.
    pub applied: Vec<Change>,
    pub target: Version,
    /// All changes on the target's branch, oldest first. The file may have lost them, as by `git reset --hard`.
    pub history: Vec<Change>,
}

impl Default for Route {
    fn default() -> Self {
        let (undone, applied, history) = Default::default();
        Self { undone, at_parting: Version::Unknown, applied, target: Version::Unknown, history }
    }
}

impl Route {
    /// Whether turns have changed the file between its two ends.
    pub fn has_changes(&self) -> bool {
        !self.undone.is_empty() || !self.applied.is_empty()
    }

    /// In the order to make them, without the hand edits in between.
    pub fn changes(&self) -> Vec<Change> {
        self.undone.iter().rev().cloned().map(Change::reversed).chain(self.applied.iter().cloned()).collect()
    }

    /// Whether a turn on the target's branch found the file so. It then holds no later hand edit.
    fn has_been(&self, version: Version) -> bool {
        self.history.iter().any(|change| change.before.is(version))
    }

    /// The file where the route begins, without later hand edits.
    pub fn start(&self) -> Version {
        let before_applying = || self.applied.first().map_or(self.at_parting, |change| change.before);
        self.undone.last().map_or_else(before_applying, |change| change.after)
    }

    /// The file where the route ends, as the changes alone tell it.
    pub fn end(&self) -> Version {
        let after_undoing = || self.undone.first().map_or(self.at_parting, |change| change.before);
        self.applied.last().map_or_else(after_undoing, |change| change.after)
    }

    /// Each version that the file had from the parting to the target.
    fn versions_ahead(&self) -> Vec<Version> {
        let changed = self.applied.iter().flat_map(|change| [change.before, change.after]);
        let mut versions: Vec<_> = self.at_parting.known().into_iter().chain(changed).chain([self.target]).collect();
        versions.dedup();
        versions
    }
}

/// Changes that follow one another with no hand edit between, as one: `(before, after)`.
fn stretches(changes: &[Change]) -> Vec<(Version, Version)> {
    let chunks = changes.chunk_by(|earlier, later| earlier.after.is(later.before));
    chunks.map(|chunk| (chunk[0].before, chunk[chunk.len() - 1].after)).collect()
}

impl Database {
    /// `None` for a conflict.
    pub fn follow(&self, route: &Route, now: Version) -> Result<Option<Version>> {
        let by_hunks = || self.put_in(&route.changes(), now);
        Ok(match self.cross(route, now)?.map_or_else(by_hunks, |arrived| Ok(Some(arrived)))? {
            // Only what the target is known to lack is deleted.
            Some(Version::Absent) if now != Version::Absent => Some(route.target),
            Some(arrived) => Some(self.bring_back(route, arrived)?),
            None => route.has_been(now).then_some(route.target),
        })
    }

    /// `now` with the work of turns that the target has and it lacks, as far as no hand edit is in the way.
    fn bring_back(&self, route: &Route, now: Version) -> Result<Version> {
        if now == route.target || route.target == Version::Unknown {
            return Ok(now);
        }
        let (mut without, mut is_tangled) = (vec![route.target], false);
        for change in route.history.iter().rev() {
            match self.merge(change.after, without[without.len() - 1], change.before)? {
                Some(version) => without.push(version),
                None => is_tangled = true,
            }
        }
        if without.contains(&now) || (is_tangled && route.target != Version::Absent && route.has_been(now)) {
            return Ok(route.target);
        }
        for &base in without[1..].iter().rev() {
            if let Some(merged) = self.merge(base, now, route.target)? {
                return Ok(merged);
            }
        }
        Ok(now)
    }

    /// `now` with `changes`, which are in the order to make them. They may border on other edits. `None` for a conflict.
    pub fn put_in(&self, changes: &[Change], mut now: Version) -> Result<Option<Version>> {
        for (from, to) in stretches(changes) {
            let by_lines = self.merge(from, now, to)?;
            let Some(next) = by_lines.map_or_else(|| self.merge_by_hunks(from, now, to), |it| Ok(Some(it)))? else {
                return Ok(None);
            };
            now = next;
        }
        Ok(Some(now))
    }

    fn cross(&self, route: &Route, now: Version) -> Result<Option<Version>> {
        let ahead = route.versions_ahead();
        let arrived = match self.take_back(&route.undone, now)? {
            Some(parted) if route.applied.is_empty() => Some(parted),
            Some(parted) => self.go_ahead(&ahead, &route.applied, parted)?,
            None => None,
        };
        // Both branches may have what the parting lacks, such as the file itself.
        if let (None, [(first, last)]) = (arrived, &stretches(&route.undone)[..])
            && ahead.iter().any(|version| version.is(*first))
        {
            return self.merge(*last, now, route.target);
        }
        Ok(arrived)
    }

    /// `now` without `changes`. `None` if a hand edit is in their way.
    pub fn take_back(&self, changes: &[Change], now: Version) -> Result<Option<Version>> {
        self.merge_each(stretches(changes).into_iter().rev().map(|(before, after)| (after, before)), now)
    }

    /// `now` may hold some of the hand edits that were made on the way, or later ones in their place.
    fn go_ahead(&self, versions: &[Version], changes: &[Change], now: Version) -> Result<Option<Version>> {
        let (Some(&first), Some(&target)) = (versions.first(), versions.last()) else { return Ok(Some(now)) };
        if versions.iter().any(|version| version.is(now)) {
            return Ok(Some(target));
        }
        let at_once = vec![(first, target)];
        let one_by_one = versions.windows(2).map(|pair| (pair[0], pair[1])).collect();
        let turns_alone = stretches(changes);
        for steps in [at_once, one_by_one, turns_alone] {
            if let Some(merged) = self.merge_each(steps, now)? {
                return Ok(Some(merged));
            }
        }
        Ok(None)
    }

    fn merge_each(
        &self,
        steps: impl IntoIterator<Item = (Version, Version)>,
        mut now: Version,
    ) -> Result<Option<Version>> {
        for (from, to) in steps {
            let Some(next) = self.merge(from, now, to)? else { return Ok(None) };
            now = next;
        }
        Ok(Some(now))
    }

    /// `ours` with the change from `base` to `theirs`. `None` for a conflict.
    pub fn merge(&self, base: Version, ours: Version, theirs: Version) -> Result<Option<Version>> {
        if ours.is(base) || ours.is(theirs) {
            return Ok(theirs.known());
        }
        if theirs.is(base) {
            return Ok(Some(ours));
        }
        let file = |version| if let Version::File { hash, mode } = version { Some((hash, mode)) } else { None };
        let (Some(base), Some(ours), Some(theirs)) = (file(base), file(ours), file(theirs)) else { return Ok(None) };
        let mode = if ours.1 == base.1 { theirs.1 } else { ours.1 };
        let hash = if ours.0 == base.0 {
            theirs.0
        } else if theirs.0 == base.0 || theirs.0 == ours.0 {
            ours.0
        } else {
            let (Some(base), Some(ours), Some(theirs)) = (self.find(base.0)?, self.find(ours.0)?, self.find(theirs.0)?)
            else {
                return Ok(None);
            };
            let Some(merged) = merge_lines(&base, &ours, &theirs) else { return Ok(None) };
            self.put(&merged)?
        };
        Ok(Some(Version::File { hash, mode }))
    }
}

/// For a large file: each side counts as one change, from its first differing line to its last.
pub(super) fn merge_stretches(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let spliced = |first: &[u8], second: &[u8]| {
        let ((_, after_first), (before_second, _)) = (common_ends(base, first), common_ends(base, second));
        let first_end = base.len() - after_first;
        (first_end < before_second).then(|| [&first[..first.len() - after_first], &second[first_end..]].concat())
    };
    spliced(ours, theirs).or_else(|| spliced(theirs, ours))
}

fn merge_lines(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    if [base, ours, theirs].iter().any(|bytes| bytes.contains(&0)) {
        return None;
    }
    if [base, ours, theirs].iter().any(|bytes| bytes.len() > MAX_BYTES_BY_LINES) {
        return merge_stretches(base, ours, theirs);
    }
    fn line_pairs(text: &[u8]) -> HashSet<[&[u8]; 2]> {
        let lines = text.split(|&byte| byte == b'\n');
        lines.clone().zip(lines.skip(1)).map(Into::into).collect()
    }
    // In pairs, so that lines that were only moved count too.
    let base_pairs = line_pairs(base);
    let is_near = |text| base_pairs.symmetric_difference(&line_pairs(text)).count() <= MAX_DIFFERENT_LINES;
    (is_near(ours) && is_near(theirs)).then(|| diffy::merge_bytes(base, ours, theirs).ok())?
}
