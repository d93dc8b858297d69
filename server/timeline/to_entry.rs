//! The plan that brings the files to an entry, and what differs from that entry all the same.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Goal, Prepared, RestoreRequest, Timeline, git::GitSince, listed, place::condensed, restore::with_exceptions,
};
use crate::{
    checkpoint::{
        Buffers, Change, Comparison, FileState, FilesPlace, Hash, Left, Notes, Plan, Planner, Progress, Restore, Route,
        Version,
    },
    error::{ErrorKind, Result},
    session::{Ix, Kind, time},
};

fn is_known(change: &Change) -> bool {
    change.before != Version::Unknown && change.after != Version::Unknown
}

/// Where the way to a target begins.
struct Start {
    from: Option<Ix>,
    /// The changes on top of that which are taken back on the way, and those that stay.
    exceptions: Vec<Change>,
    kept: Vec<Change>,
}

impl Timeline<'_> {
    pub(super) fn prepare_entry(
        &self,
        target: Ix,
        request: &RestoreRequest,
        buffers: &dyn Buffers,
        progress: &Progress,
    ) -> Result<Prepared> {
        let tree = self.tree_at(Some(target))?.ok_or_else(|| self.no_checkpoint(target))?;
        let place_before = self.place()?;
        let Start { from, exceptions, kept } = self.start_of_way(&place_before, target, request)?;
        let (undone, applied) = (self.session.only_on(from, Some(target)), self.session.only_on(Some(target), from));
        let mut routes = self.routes(from, &exceptions, target)?;
        self.add_history(&mut routes, target, tree)?;
        for Change { path, .. } in &kept {
            routes.get_mut(path).into_iter().for_each(|route| route.history.clear());
        }
        let is_exact = matches!(request.goal, Goal::Exactly(_));
        if is_exact {
            for change in self.compare_with_now(tree, buffers, progress)?.changes.into_iter().filter(is_known) {
                routes.entry(change.path).or_default().target = change.before;
            }
        }
        routes.retain(|path, _| request.includes(path));
        let named = self.add_named(&mut routes, request, tree)?;

        let git = self.git_since(target, routes.keys())?;
        let mut planner = request.planner(self, buffers);
        planner.saves_nothing = request.keeps_turns_since.is_some();
        let elsewhere = self.notes_off_branch(target)?;
        progress.begin(routes.len());
        for (path, route) in &mut routes {
            progress.step()?;
            let (state, _) = self.project.look_at(path, buffers)?;
            let now = state.seen();
            // The target is what the file would be if git had moved and no later turn had run. One that is named is
            // wanted as it was.
            if git.moves.touches(path) && !named.contains(path) {
                let carried = git.moves.carry(path, route.target, planner.state(path)?.seen())?;
                let Some(carried) = carried else {
                    self.plan_changes_alone(&mut planner, path, route)?;
                    route.target = Version::Unknown;
                    continue;
                };
                route.target = carried;
            }
            let is_asked_for = route.has_changes() || named.contains(path);
            if state.unsaved.is_some() && self.database().follow(route, planner.state(path)?.seen())? == Some(now) {
                self.plan_disk_alone(&mut planner, path, route)?;
            }
            if now.is(route.target) || (now == Version::Unknown && !is_asked_for) {
                continue;
            }
            let now = planner.state(path)?;
            let mut merged = if is_exact { Some(route.target) } else { self.database().follow(route, now.seen())? };
            if named.contains(path) && merged != Some(route.target) {
                let is_of_command = |it: &Change| it.path == *path && it.after == now.seen();
                let loses_nothing = now.seen() == Version::Absent || elsewhere.ignored.iter().any(is_of_command);
                merged = loses_nothing.then_some(route.target);
            }
            planner.decide(path, now, merged, route.target)?;
        }
        let shared = self.guard(&mut planner, &routes, elsewhere, request)?;
        self.move_ignored(&mut planner, &undone, &applied, |path| request.includes(path))?;
        let plan = self.with_folders_at(Some(target), planner.finish()?)?;

        let place_after = match request.paths {
            Some(_) => FilesPlace { exceptions: taken(&place_before, &routes, &plan), ..self.place_at(from) },
            None => {
                FilesPlace { exceptions: [left_behind(&routes, &plan), kept].concat(), ..self.place_at(Some(target)) }
            }
        };
        let mut prepared = Prepared::new(Restore { plan, place_before, place_after, time: time::now() }, request);
        prepared.shared = shared;
        self.note_attempts(&mut prepared, &applied)?;
        prepared.note_git(GitSince { has_moved_on: git.has_moved_on && named.is_empty(), ..git });
        prepared.remarks.extend(self.describe_vanished(&undone)?);
        prepared.remarks.extend(self.describe_unknown(&[undone, applied].concat())?.filter(|_| !is_exact));
        Ok(prepared)
    }

    /// For an attempt, all stays that was done since it began, but for what only took back the work that now makes way.
    fn start_of_way(&self, place: &FilesPlace, target: Ix, request: &RestoreRequest) -> Result<Start> {
        let at = self.entry_of(place);
        let Some(since) = request.keeps_turns_since else {
            return Ok(Start { from: at, exceptions: place.exceptions.clone(), kept: Vec::new() });
        };
        let from =
            self.session.ancestry(at).find(|&it| self.session[it].time < since || self.session[it].is_of_attempt());
        let own = self.session.turn_up_to(target);
        let fork = own.first().and_then(|&prompt| self.session[prompt].parent);
        let mut leaving = self.session.only_on(from, fork);
        leaving.retain(|&entry| self.session[entry].kind != Kind::User);
        let (leaving, carried) = (self.changes_by_path(&leaving)?, self.changes_along(&own[..own.len().min(1)])?);
        let mut start = Start { from, exceptions: Vec::new(), kept: Vec::new() };
        for change in self.changes_to(place, from)? {
            let way_back = leaving.get(&change.path).into_iter().flatten().rev().cloned().map(Change::reversed);
            let way_back = Vec::from_iter(way_back);
            let [before, after] = [change.before, change.after].map(|it| self.database().put_in(&way_back, it));
            let (before, after) = (before?, after?);
            let goes = (before.is_some() && before == after) || carried.contains(&change);
            if goes { &mut start.exceptions } else { &mut start.kept }.push(change);
        }
        Ok(start)
    }

    /// A command may have changed the file under unsaved text, which has nothing of that to take out.
    fn plan_disk_alone(&self, planner: &mut Planner, path: &str, route: &Route) -> Result<()> {
        let now = planner.state(path)?;
        if let Some(on_disk @ Version::File { hash, .. }) = self.database().put_in(&route.changes(), now.on_disk)? {
            planner.write(path, now, FileState { on_disk, unsaved: now.unsaved.filter(|text| *text != hash) });
        }
        Ok(())
    }

    /// For a file whose target cannot be told, since git has changed the lines that differ there.
    fn plan_changes_alone(&self, planner: &mut Planner, path: &str, route: &Route) -> Result<()> {
        let now = planner.state(path)?;
        match self.database().put_in(&route.changes(), now.seen())? {
            Some(merged) => planner.decide(path, now, Some(merged), route.target)?,
            None => planner.leave(path, Left::MovedByGit),
        }
        Ok(())
    }

    /// A file may have lost the work of any turn up to `target`, not only of those on the way there.
    fn add_history(&self, routes: &mut BTreeMap<String, Route>, target: Ix, tree: Hash) -> Result<()> {
        let mut tree = self.database().reader(tree);
        for (path, history) in self.changes_by_path(&self.session.only_on(Some(target), None))? {
            match (routes.get_mut(&path), tree.version(&path)?) {
                (Some(route), _) => route.history = history,
                (None, Version::Unknown) => {}
                (None, target) => drop(routes.insert(path, Route { target, history, ..Route::default() })),
            }
        }
        Ok(())
    }

    /// A file that is named goes to the target even if no turn changed it on the way, or it is ignored. Returns those.
    fn add_named(
        &self,
        routes: &mut BTreeMap<String, Route>,
        request: &RestoreRequest,
        tree: Hash,
    ) -> Result<BTreeSet<String>> {
        let (mut tree, mut named) = (self.database().reader(tree), BTreeSet::new());
        for path in request.paths.iter().flatten().filter(|path| !path.is_empty()) {
            let (target, now) = (tree.version_if_kept(path)?, self.project.root.join(path).symlink_metadata());
            let is_folder = tree.has_folder(path)? || now.as_ref().is_ok_and(|it| it.is_dir());
            let inside = format!("{path}/");
            let holds_route = routes.range(inside.clone()..).next().is_some_and(|(next, _)| next.starts_with(&inside));
            let is_on_the_way = routes.get(path).is_some_and(|it| it.has_changes() && it.target != Version::Unknown);
            if is_folder || holds_route || is_on_the_way {
                continue;
            }
            if target == Version::Absent && now.is_err() && !routes.contains_key(path) {
                return Err(ErrorKind::NotFound
                    .because(format!("{path} exists neither at that entry nor here, so there is nothing to take.")));
            }
            routes.entry(path.clone()).or_default().target = target;
            named.insert(path.clone());
        }
        Ok(named)
    }

    /// The work of any step that `target` does not have may be in the files, brought along by a move that left them alone.
    fn notes_off_branch(&self, target: Ix) -> Result<Notes> {
        let branch = BTreeSet::from_iter(self.session.ancestry(Some(target)));
        self.notes_of(&Vec::from_iter(self.session.all().filter(|entry| !branch.contains(entry))))
    }

    /// Keeps the plan from taking back more than turns have made. Returns the files that it must ask about.
    fn guard(
        &self,
        planner: &mut Planner,
        routes: &BTreeMap<String, Route>,
        Notes { shared, mut arrivals, .. }: Notes,
        request: &RestoreRequest,
    ) -> Result<Vec<String>> {
        let is_exact = matches!(request.goal, Goal::Exactly(_));
        let is_taken_back = |path: &String| !is_exact && routes.get(path).is_some_and(|it| !it.undone.is_empty());
        let shared = request.settle_shared(planner, shared.into_iter().filter(is_taken_back).collect());
        // Another turn may have made a file of the same name.
        let is_in_files = |path: &String, version| {
            let undone = routes.get(path).map_or(&[][..], |route| &route.undone);
            undone.iter().any(|change| change.after == version)
                || planner.plan.writes.get(path).is_none_or(|it| it.from.on_disk == version)
        };
        arrivals.retain(|arrival| !request.insists() && is_in_files(&arrival.path, arrival.version));
        planner.keep_last_copies(&arrivals)?;
        Ok(shared)
    }

    /// From `tree` to the files as they are now.
    fn compare_with_now(&self, tree: Hash, buffers: &dyn Buffers, progress: &Progress) -> Result<Comparison> {
        self.database().compare(tree, self.project.capture(buffers, progress)?.tree)
    }

    /// Looks at all files, to name those that `prepared` does not bring to its entry.
    pub fn find_differing(&self, prepared: &mut Prepared, buffers: &dyn Buffers, progress: &Progress) -> Result<()> {
        let request = prepared.request().clone();
        let (Goal::Entry(id) | Goal::Exactly(id)) = &request.goal else { return Ok(()) };
        let target = self.session.find_end(id)?;
        // Whoever takes an attempt wants the other files to stay.
        let Some(tree) = self.tree_at(Some(target))?.filter(|_| request.keeps_turns_since.is_none()) else {
            return Ok(());
        };
        let Comparison { mut changes, ignored, .. } = match self.compare_with_now(tree, buffers, progress) {
            Err(error) if error.kind == ErrorKind::NoCheckpoint => {
                prepared.remarks.push(format!("Other files may differ from that entry's. {error}"));
                return Ok(());
            }
            result => result?,
        };
        let git = self.git_since(target, changes.iter().map(|change| &change.path))?.moves;
        for change in
            changes.iter_mut().filter(|it| git.touches(&it.path) && prepared.written(&it.path) != Some(it.before))
        {
            change.before = git.carry(&change.path, change.before, change.after)?.unwrap_or(Version::Unknown);
        }
        changes.retain(|change| change.before != change.after);
        let plan = &prepared.restore.plan;
        let stays =
            |it: &&Change| request.includes(&it.path) && prepared.written(&it.path).is_none_or(|new| new != it.before);
        let is_named = |it: &&Change| plan.left.contains_key(&it.path);
        let differing =
            changes.iter().filter(|it| is_known(it) && !is_named(it)).filter(stays).map(|it| it.path.clone());
        // An old build product differs too, and is nobody's loss.
        let overwritten = BTreeSet::from_iter(self.notes_off_branch(target)?.ignored.into_iter().map(|it| it.path));
        let is_lost = |it: &&Change| {
            it.before.hash().is_some() && (it.after == Version::Absent || overwritten.contains(&it.path))
        };
        let lost: Vec<String> = ignored.iter().filter(is_lost).filter(stays).map(|it| it.path.clone()).collect();
        (prepared.differing, prepared.ignored) = (differing.collect(), lost);
        prepared
            .remarks
            .extend(listed(&prepared.ignored).map(|names| {
                format!("Ignored, so not restored: {names}. `pitree restore {id} PATH` brings one back.")
            }));
        Ok(())
    }
}

/// The exceptions after a restore of some files: what it has really written of turns' work.
fn taken(place: &FilesPlace, routes: &BTreeMap<String, Route>, plan: &Plan) -> Vec<Change> {
    let is_of_turns = |path: &str| routes.get(path).is_some_and(Route::has_changes);
    let merged = with_exceptions(place, plan, |path| is_of_turns(path) && !plan.conflicts.contains(path));
    // An edit that was overwritten comes back by an undo alone.
    let overwritten = plan.conflicts.iter().filter(|path| is_of_turns(path) && plan.writes.contains_key(*path));
    let whole = |path: &String| Change { path: path.clone(), before: routes[path].start(), after: routes[path].target };
    condensed(merged.exceptions.into_iter().chain(overwritten.map(whole)))
}

/// The exceptions after a restore of all files: the work of turns that it has not taken out. What may be someone
/// else's counts as a hand edit from now on.
fn left_behind(routes: &BTreeMap<String, Route>, plan: &Plan) -> Vec<Change> {
    let was_left = |path: &String| match plan.left.get(path) {
        Some(cause) => !matches!(cause, Left::Shared | Left::NotKnownNew),
        None => plan.conflicts.contains(path) && !plan.writes.contains_key(path),
    };
    let left = routes.iter().filter(|(path, _)| was_left(path));
    condensed(left.map(|(path, route)| Change { path: path.clone(), before: route.target, after: route.start() }))
}
