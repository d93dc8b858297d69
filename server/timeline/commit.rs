//! What a commit of turns holds: HEAD with their changes, as far as the files have them, and nothing else.

use std::collections::{BTreeMap, BTreeSet};

use super::{ReviewedFile, Timeline, listed};
use crate::{
    checkpoint::{
        Buffers, Change, Key, Version, folders_above,
        patch::{Content, FileDiff},
        review::{Contents, LoadedReview, Recorded, replay},
    },
    error::{ErrorKind, Result},
    git::commit::{Committer, File, Wanted},
    session::{Ix, Kind},
};

/// Changes are found by their text alone, and the one bit of a mode that git has is followed apart.
const ANY_MODE: u32 = 0o644;

#[derive(Default)]
pub struct CommitPlan {
    pub wanted: Vec<Wanted>,
    pub diffs: Vec<FileDiff>,
    /// The prompts of the turns that have a part in it.
    pub turns: BTreeSet<Ix>,
    /// For the user.
    pub remarks: Vec<String>,
}

/// What one turn did to a file. Without a turn, an undo or a restore did it.
struct Made {
    turn: Option<Ix>,
    steps: Vec<Change>,
}

impl Made {
    fn creates(&self) -> bool {
        self.steps.first().is_some_and(|step| step.before == Version::Absent)
    }

    fn deletes(&self) -> bool {
        self.steps.last().is_some_and(|step| step.after == Version::Absent)
    }
}

/// A file as it is to be committed.
struct NewFile {
    wanted: Wanted,
    in_head: Option<File>,
    turns: Vec<Ix>,
    has_edited_parts: bool,
    is_stuck: bool,
}

fn is_executable(version: Version) -> Option<bool> {
    if let Version::File { mode, .. } = version { Some(mode & 0o100 != 0) } else { None }
}

fn without_mode(contents: Contents) -> Contents {
    match contents.version {
        Version::File { hash, .. } => Contents { version: Version::File { hash, mode: ANY_MODE }, ..contents },
        _ => contents,
    }
}

fn contents_of(file: Option<&File>) -> Contents {
    let text = Contents::text(file.map(|file| file.bytes.clone()).unwrap_or_default(), ANY_MODE);
    match (file, text.version.hash()) {
        (None, _) => Contents { version: Version::Absent, ..text },
        (Some(File { is_link: true, .. }), Some(hash)) => Contents { version: Version::Link { hash }, ..text },
        _ => text,
    }
}

fn file_of(contents: &Contents, is_executable: bool) -> Option<File> {
    let is_link = matches!(contents.version, Version::Link { .. });
    let file = File { bytes: contents.bytes.to_vec(), is_link, is_executable: is_executable && !is_link };
    (contents.version != Version::Absent).then_some(file)
}

impl Timeline<'_> {
    /// By path, oldest first: all that led to the files as they are, and then the `named` turns of other branches.
    fn made_by_path(&self, named: &BTreeMap<Ix, Ix>) -> Result<BTreeMap<String, Vec<Made>>> {
        let place = self.place()?;
        let branch = self.session.branch(self.entry_of(&place));
        let mut by_path = BTreeMap::<String, Vec<Made>>::new();
        let mut add = |turn, path: &String, steps| by_path.entry(path.clone()).or_default().push(Made { turn, steps });
        for entries in branch.chunk_by(|_, &next| self.session[next].kind != Kind::User) {
            let Some((&prompt, steps)) = entries.split_first() else { continue };
            self.changes_of(prompt)?.into_iter().for_each(|change| add(None, &change.path.clone(), vec![change]));
            self.changes_by_path(steps)?.into_iter().for_each(|(path, steps)| add(Some(prompt), &path, steps));
        }
        place.exceptions.iter().for_each(|change| add(None, &change.path, vec![change.clone()]));
        for (&prompt, &entry) in named.iter().filter(|(prompt, _)| branch.binary_search(prompt).is_err()) {
            let steps = self.changes_by_path(&self.session.turn(entry)[1..])?;
            steps.into_iter().for_each(|(path, steps)| add(Some(prompt), &path, steps));
        }
        Ok(by_path)
    }

    /// Of the turns of these entries, or else of all that is kept. The caller is in the store.
    pub fn plan_commit(&self, entries: Option<&[Ix]>, git: &Committer, buffers: &dyn Buffers) -> Result<CommitPlan> {
        let of_turn = |&entry: &Ix| Some((self.session.prompt_of(entry)?, entry));
        let named = entries.map(|entries| BTreeMap::from_iter(entries.iter().filter_map(of_turn)));
        let mut pending =
            BTreeMap::from_iter(self.files_under_review(None, buffers)?.into_iter().map(|it| (it.path.clone(), it)));
        let mut changed = git.changed()?;
        let name_of = |path: &std::path::Path| git.repository.name_of(path);
        changed.extend(buffers.unsaved().iter().filter_map(|file| name_of(file)).filter(|name| git.has(name)));
        let (mut plan, mut edited, mut stuck, mut nested) = (CommitPlan::default(), Vec::new(), Vec::new(), Vec::new());
        let mut files = Vec::new();
        for (path, made) in self.made_by_path(named.as_ref().unwrap_or(&BTreeMap::new()))? {
            let is_wanted =
                |it: &Made| named.as_ref().is_none_or(|named| it.turn.is_some_and(|it| named.contains_key(&it)));
            let name = name_of(&self.project.root.join(&path)).filter(|_| made.iter().any(is_wanted));
            let Some(name) = name else { continue };
            if !changed.contains(&name) {
                let is_repository =
                    |folder: &str| changed.contains(folder) && crate::git::is_top(&git.repository.top.join(folder));
                nested.extend(folders_above(&name).any(is_repository).then_some(path));
                continue;
            }
            let unreviewed = pending.remove(&path).filter(|_| named.is_none());
            files.push((self.new_file(&path, name, &made, &is_wanted, unreviewed, git, buffers)?, path, made));
        }
        // A file that was moved brings along what it had that is not committed.
        let left_deletions = files.iter().filter(|(file, ..)| file.is_stuck).flat_map(|(.., made)| made);
        let moving_turns = BTreeSet::from_iter(left_deletions.filter(|it| it.deletes()).filter_map(|it| it.turn));
        for (file, path, made) in files {
            let may_be_moved = |it: &Made| it.creates() && it.turn.is_some_and(|turn| moving_turns.contains(&turn));
            if file.is_stuck || (file.in_head.is_none() && made.iter().any(may_be_moved)) {
                stuck.push(path);
            } else if file.wanted.committed != file.in_head {
                edited.extend(file.has_edited_parts.then(|| path.clone()));
                let content = |file: Option<File>| file.map(|file| Content::plain(file.bytes));
                plan.diffs.push(FileDiff {
                    path,
                    before: content(file.in_head),
                    after: content(file.wanted.committed.clone()),
                });
                plan.wanted.push(file.wanted);
                plan.turns.extend(file.turns);
            }
        }
        let builds_on = "the changes there build on others that are not committed";
        if let Some(names) = listed(&stuck).filter(|_| named.is_some()) {
            let way_out = "Commit those first, or together with them.";
            return Err(
                ErrorKind::Conflict.because(format!("{names} cannot be committed alone: {builds_on}. {way_out}"))
            );
        }
        plan.remarks.extend(listed(&stuck).map(|names| format!("Left out, since {builds_on}: {names}.")));
        plan.remarks.extend(listed(&nested).map(|names| format!("Left out, as part of another repository: {names}.")));
        plan.remarks
            .extend(listed(&edited).map(|names| format!("Without your later edits to the same lines: {names}.")));
        Ok(plan)
    }

    #[expect(clippy::too_many_arguments)]
    fn new_file(
        &self,
        path: &str,
        name: String,
        made: &[Made],
        is_wanted: &dyn Fn(&Made) -> bool,
        unreviewed: Option<ReviewedFile>,
        git: &Committer,
        buffers: &dyn Buffers,
    ) -> Result<NewFile> {
        // What is pending and cannot be taken out must not pass for kept and edited.
        let blocked = unreviewed.iter().flat_map(|file| {
            let parts = file.pending.hunks.iter().filter(|hunk| hunk.is_blocked).flat_map(|hunk| &hunk.parts);
            parts.filter_map(|&(review, _)| self.find(&file.reviews[review].review.turn))
        });
        let blocked = BTreeSet::from_iter(blocked);
        let working = unreviewed
            .map_or_else(|| self.project.look_at(path, buffers).map(|it| it.1), |it| Ok(it.pending.before))?;
        let in_head = git.in_head(&name)?;
        let mut executable = in_head.as_ref().is_some_and(|file| file.is_executable);
        let (mut history, mut turns) = (Vec::new(), Vec::new());
        for one in made {
            let (Some(first), Some(last)) = (one.steps.first(), one.steps.last()) else { continue };
            let before = self.database().take_back(&one.steps, last.after)?.unwrap_or(first.before);
            let [old, new, now] = [before, last.after, working.version].map(is_executable);
            if is_wanted(one) && old != new && new == now && (old.is_some() || in_head.is_none()) {
                executable = new.unwrap_or_default();
            }
            let [before, after] = [before, last.after].map(|version| self.database().contents(version));
            let Some((before, after)) = before?.zip(after?) else { continue };
            turns.push(one.turn);
            history.push(Recorded {
                change: LoadedReview::new(Key::default(), path.into(), without_mode(before), without_mode(after)),
                is_wanted: is_wanted(one),
                counts_if_edited: working.version != Version::Absent
                    && one.turn.is_none_or(|it| !blocked.contains(&it)),
                is_adjustment: one.turn.is_none(),
            });
        }
        let mut committed = contents_of(in_head.as_ref());
        let replayed = replay(&history, without_mode(working), &mut committed);
        let whole = LoadedReview::new(Key::default(), path.into(), contents_of(in_head.as_ref()), committed.clone());
        let staged = git.staged(&name)?.map(|staged| {
            let mut contents = contents_of(staged.as_ref());
            whole.put_in_what_fits(&mut contents);
            let has_own_mode =
                staged.as_ref().map(|it| it.is_executable) != in_head.as_ref().map(|it| it.is_executable);
            file_of(&contents, staged.filter(|_| has_own_mode).map_or(executable, |it| it.is_executable))
        });
        Ok(NewFile {
            wanted: Wanted { name, committed: file_of(&committed, executable), staged },
            in_head,
            turns: replayed.used.iter().filter_map(|&at| turns[at]).collect(),
            has_edited_parts: replayed.has_edited_parts,
            is_stuck: replayed.is_stuck,
        })
    }
}
