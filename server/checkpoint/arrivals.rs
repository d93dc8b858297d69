//! What a step has brought in from where checkpoints do not look. Taking the step back must not delete its last copy.

use std::time::SystemTime;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::{
    Change, Project, Version,
    capture::{Likeness, Traces},
    tree::Comparison,
};
use crate::platform;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Arrival {
    pub path: String,
    /// `Unknown` if it is left out where it is now, too.
    pub version: Version,
    /// `None` if it is only not known to be new.
    pub origin: Option<String>,
    /// It is ignored where it is now, so it is no change of the step's.
    pub is_ignored: bool,
}

fn last_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Of what has gone, the one for `key`. Where several are alike, the one with the same name.
fn take<K: std::hash::Hash + Eq>(gone: &mut HashMap<K, Vec<&str>>, key: K, path: &str) -> Option<String> {
    let alike = gone.get_mut(&key).filter(|alike| !alike.is_empty())?;
    let at = alike.iter().position(|origin| last_name(origin) == last_name(path)).unwrap_or(0);
    Some(alike.swap_remove(at).to_owned())
}

fn grouped<'a, K: std::hash::Hash + Eq>(pairs: impl Iterator<Item = (K, &'a String)>) -> HashMap<K, Vec<&'a str>> {
    let mut groups = HashMap::<K, Vec<&str>>::default();
    pairs.for_each(|(key, path)| groups.entry(key).or_default().push(path));
    groups
}

impl Project {
    /// For a step that has just ended. A file that was there before `run_began` and was not captured came from outside.
    pub fn arrivals(&self, step: &Comparison, traces: &Traces, run_began: SystemTime) -> Vec<Arrival> {
        let deleted = step.ignored.iter().filter(|change| change.after == Version::Absent);
        let mut by_bytes = grouped(deleted.filter_map(|change| Some((change.before.hash()?, &change.path))));
        let mut by_likeness = grouped(traces.vanished.iter().map(|(path, likeness)| (*likeness, path)));
        let mut by_name = grouped(step.vanished.iter().map(|path| (last_name(path), path)));
        let mut arrivals = Vec::new();
        let mut add = |path: &str, version, origin, is_ignored| {
            arrivals.push(Arrival { path: path.to_owned(), version, origin, is_ignored });
        };

        for path in &step.appeared {
            let Some(origin) = take(&mut by_name, last_name(path), path) else { continue };
            let inside = format!("{origin}/");
            by_likeness.values_mut().for_each(|paths| paths.retain(|path| !path.starts_with(&inside)));
            add(path, Version::Unknown, Some(origin), true);
        }
        let were_captured: HashSet<_> = step.changes.iter().filter_map(|change| change.before.hash()).collect();
        let captured = step.changes.iter().map(|change| (change, false));
        let mut unexplained = Vec::new();
        for (change, is_ignored) in captured.chain(step.ignored.iter().map(|change| (change, true))) {
            let Some(hash) = change.after.hash().filter(|hash| !were_captured.contains(hash)) else { continue };
            let Ok(file) = self.root.join(&change.path).symlink_metadata() else { continue };
            let origin = take(&mut by_bytes, hash, &change.path);
            match origin.or_else(|| take(&mut by_likeness, Likeness::of(&file), &change.path)) {
                Some(origin) => add(&change.path, change.after, Some(origin), is_ignored),
                None if is_ignored => {}
                None => unexplained.push((change, file)),
            }
        }

        let is_lost = |path: &&str| !traces.listed.contains(*path);
        let has_lost = by_name.values().flatten().any(is_lost) || by_likeness.values().any(|paths| !paths.is_empty());
        for (Change { path, before, after }, file) in unexplained {
            let is_new_here = *before == Version::Absent;
            // After a kill it is not known which files were captured, so one that was replaced cannot be told.
            let can_tell = file.is_file() && (is_new_here || !traces.were_captured.is_empty());
            let is_older = file.created().or(file.modified()).is_ok_and(|made| made < run_began);
            let was_captured = traces.were_captured.contains(&platform::last_change(&file).1);
            let is_moved_in = can_tell && is_older && !platform::has_other_names(&file);
            if !was_captured && (is_moved_in || (is_new_here && has_lost)) {
                add(path, *after, None, false);
            }
        }
        arrivals
    }
}

/// If `changes` remove what has arrived `earlier`, any file that they add may be that under a new name.
pub fn renamed_arrivals(earlier: &[Arrival], changes: &[Change]) -> Vec<Arrival> {
    let removed = HashSet::from_iter(changes.iter().filter(|it| it.after == Version::Absent).map(|it| &it.path));
    let Some(gone) = earlier.iter().find(|it| !it.is_ignored && removed.contains(&it.path)) else { return Vec::new() };
    let renamed = |Change { path, after, .. }: &Change| Arrival {
        path: path.clone(),
        version: if gone.origin.is_some() { gone.version } else { *after },
        ..gone.clone()
    };
    changes.iter().filter(|change| change.before == Version::Absent).map(renamed).collect()
}
