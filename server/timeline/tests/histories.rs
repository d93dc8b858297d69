//! Whole histories of two sessions and a user, judged without any of pitree's own records. Every line is written once and
//! names its author, so the files alone show whose work is there.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    panic::{AssertUnwindSafe, catch_unwind},
};

use fastrand::Rng;

use super::*;
use crate::error::Detail;

const HISTORIES: u64 = 1000;
const ACTIONS: usize = 10;
const PATHS: [&str; 6] = ["a", "b", "src/c", "src/d", "lib/c", "new/deep/e"];

type Files = BTreeMap<String, String>;
type Lines = BTreeSet<String>;

fn is_ignored(path: &str) -> bool {
    path.starts_with("scratch/") || path.ends_with(".env")
}

/// With their indentation, which is work too.
fn lines_in(files: &Files) -> Lines {
    files.values().flat_map(|text| text.lines()).map(str::to_owned).collect()
}

fn differing(one: &Files, other: &Files) -> BTreeSet<String> {
    one.keys().chain(other.keys()).filter(|path| one.get(*path) != other.get(*path)).cloned().collect()
}

struct Turn {
    prompt: EntryId,
    /// The lines that it wrote and left.
    wrote: Lines,
}

struct History {
    random: Rng,
    project: Project,
    talk: Talk,
    other: Talk,
    turns: Vec<Turn>,
    /// The files at entries of `talk`.
    recorded: Vec<(EntryId, Files)>,
    written: usize,
    /// The lines of the user and of the other session. One that a turn has removed may go again with that turn's work.
    precious: Lines,
    seen: BTreeSet<&'static str>,
    _scratch: tempfile::TempDir,
}

impl History {
    fn new(seed: u64) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let project = project_in(scratch.path());
        let (talk, other) = (Talk::new(&project), Talk::new(&project));
        let (turns, recorded, written, precious, seen) = Default::default();
        let random = Rng::with_seed(seed);
        let mut history =
            Self { random, project, talk, other, turns, recorded, written, precious, seen, _scratch: scratch };
        history.write(".gitignore", ".env\n/scratch/\n");
        for path in ["a", "b", "src/c", "src/.env", "scratch/idea"] {
            let text: String = (0..8).map(|_| history.line("user")).collect();
            history.write(path, &text);
        }
        history
    }

    fn files(&self) -> Files {
        let entries = walkdir::WalkDir::new(&self.project.root).into_iter().map(Result::unwrap);
        let file = |entry: walkdir::DirEntry| {
            (self.project.relative(entry.path()).unwrap(), fs::read_to_string(entry.path()).unwrap())
        };
        entries.filter(|entry| entry.file_type().is_file()).map(file).collect()
    }

    fn line(&mut self, author: &str) -> String {
        self.written += 1;
        let line = format!("{author} {}", self.written);
        self.precious.extend((author != "turn").then(|| line.clone()));
        line + "\n"
    }

    fn write(&self, path: &str, text: &str) {
        let whole = self.project.root.join(path);
        fs::create_dir_all(whole.parent().unwrap()).unwrap();
        fs::write(whole, text).unwrap();
    }

    fn edit(&mut self, author: &str) -> &'static str {
        let path = self.random.choice(PATHS).unwrap();
        let text = self.files().remove(path).unwrap_or_default();
        let mut lines: Vec<String> = text.split_inclusive('\n').map(Into::into).collect();
        let at = self.random.usize(..=lines.len());
        match self.random.u8(..5) {
            _ if at == lines.len() => lines.push(self.line(author)),
            0 if author == "user" => {
                self.written += 1;
                lines[at].insert_str(0, &" ".repeat(self.written));
                self.precious.insert(lines[at].trim_end().to_owned());
            }
            1 if author == "turn" => drop(lines.remove(at)),
            2 => lines[at] = self.line(author),
            _ => lines.insert(at, self.line(author)),
        }
        self.write(path, &lines.concat());
        path
    }

    fn run_command(&mut self) {
        let root = self.project.root.clone();
        let [from, to] = [(); 2].map(|()| root.join(self.random.choice(PATHS).unwrap()));
        let rename = |from: &Path, to: &Path| drop((!to.exists()).then(|| fs::rename(from, to)));
        match self.random.u8(..12) {
            0 => drop(fs::remove_file(from)),
            1 => rename(&from, &to),
            2 => rename(&root.join("src"), &root.join("lib")),
            3 => rename(&root.join("scratch/idea"), &to),
            _ => drop(self.edit("turn")),
        }
    }

    /// What is written after this has a later time than all before it.
    fn let_the_clock_tick(&self) {
        let now = || {
            let clock = self.project.root.with_file_name("clock");
            fs::write(&clock, "-").and_then(|()| clock.metadata()?.modified()).unwrap()
        };
        let then = now();
        while now() == then {}
    }

    fn turn(&mut self) {
        let (mut recorder, prompt) = self.talk.begin_turn();
        let (at_prompt, first_line) = (self.files(), self.written);
        self.recorded.push((prompt.clone(), at_prompt.clone()));
        let mut is_alone = true;
        for steps_left in (0..self.random.u8(1..4)).rev() {
            if self.random.u8(..5) == 0 {
                is_alone = false;
                self.edit("user");
            }
            let (call, before) = (self.talk.begin_step(&mut recorder), self.files());
            (0..self.random.u8(1..4)).for_each(|_| self.run_command());
            // A line that moved out of sight, or into another file, is the turn's to take away and to bring back.
            let after = self.files();
            for (path, text) in &before {
                let stays = |line: &str| after.get(path).is_some_and(|now| now.lines().any(|it| it == line));
                self.precious.retain(|line| stays(line) || !text.lines().any(|it| it == line));
            }
            // What a command deletes of a file from an ignored folder, no checkpoint has.
            let of_idea = before.get("scratch/idea").into_iter().flat_map(|text| text.lines().map(str::to_owned));
            is_alone &= Lines::from_iter(of_idea).is_subset(&lines_in(&after));
            if self.random.u8(..8) == 0 {
                is_alone = false;
                self.overlap();
            }
            if steps_left == 0 && self.random.u8(..4) == 0 {
                drop(recorder);
                self.let_the_clock_tick();
                if self.random.u8(..3) == 0 {
                    is_alone = false;
                    self.edit("user");
                }
                recover(&self.project).unwrap();
                self.seen.insert("a run was killed");
                return self.after_turn(prompt, first_line, is_alone.then_some(at_prompt));
            }
            let result = self.talk.end_step(&mut recorder, &call);
            self.recorded.push((result, self.files()));
        }
        self.talk.end_turn(recorder);
        self.after_turn(prompt, first_line, is_alone.then_some(at_prompt));
    }

    /// The other session runs a command while this one's goes on.
    fn overlap(&mut self) {
        let (mut recorder, prompt) = self.other.begin_turn();
        let call = self.other.begin_step(&mut recorder);
        let path = self.edit("other");
        self.other.end_step(&mut recorder, &call);
        self.other.end_turn(recorder);
        let scope = Scope { turn: self.other.file.session().lookup(&prompt), ..Scope::default() };
        assert_eq!(self.other.ask(|timeline| timeline.shared_in(&scope, &NoBuffers)).unwrap(), [path]);
        self.seen.insert("commands overlapped");
    }

    /// A turn that nobody disturbed can be taken back whole, even if it was killed.
    fn after_turn(&mut self, prompt: EntryId, first_line: usize, before: Option<Files>) {
        let after = self.files();
        let is_own =
            |line: &String| line.strip_prefix("turn ").is_some_and(|it| it.parse::<usize>().unwrap() > first_line);
        self.turns.push(Turn { prompt: prompt.clone(), wrote: lines_in(&after).into_iter().filter(is_own).collect() });
        let Some(before) = before.filter(|before| *before != after && self.random.bool()) else { return };
        let scope = Scope { turn: self.talk.file.session().lookup(&prompt), ..Scope::default() };
        let undone = self.talk.ask(|timeline| timeline.undo(&scope, true, &NoBuffers)).unwrap();
        // It has only changed ignored files, which are never pending.
        if undone.is_empty() {
            return assert!(differing(&before, &after).iter().all(|path| is_ignored(path)));
        }
        match undone.report("Undid") {
            Ok(_) => assert_eq!(self.files(), before),
            Err(error) => {
                assert!(error.message.contains("may be the only copy"), "{error}");
                assert!(lines_in(&before).is_subset(&lines_in(&self.files())), "{error}");
            }
        }
        if self.files() != after {
            self.talk.ask(|timeline| timeline.redo(&NoBuffers)).unwrap().report("Redid").unwrap();
            assert_eq!(self.files(), after);
            self.seen.insert("a whole turn was undone");
        }
    }

    /// Runs `work`, which is sometimes killed in its writes. That must leave the files and what is pending as they were.
    fn unless_killed<T>(&mut self, work: impl FnOnce(&Timeline, &dyn Buffers) -> T) -> Option<T> {
        let state = |history: &Self| {
            let files = history.talk.ask(|timeline| timeline.files_under_review(None, &NoBuffers)).unwrap();
            (history.files(), Vec::from_iter(files.into_iter().map(|file| (file.path, file.pending.hunks))))
        };
        let is_doomed = self.random.u8(..5) == 0;
        let dying = Dying::after(if is_doomed { self.random.isize(0..5) } else { -1 }, &self.project);
        let before = is_doomed.then(|| state(self));
        let result = catch_unwind(AssertUnwindSafe(|| self.talk.ask(|timeline| work(timeline, &dying))));
        if let Err(cause) = &result {
            assert_eq!(cause.downcast_ref(), Some(&"killed"));
            assert!(recover(&self.project).unwrap()[0].contains("rolled back"));
            assert_eq!(Some(state(self)), before);
            self.seen.insert("a writer was killed");
        }
        result.ok()
    }

    fn check_nothing_is_lost(&self, before: &Files) {
        let gone = &lines_in(before) - &lines_in(&self.files());
        assert_eq!(&gone & &self.precious, Lines::new(), "from {before:#?} to {:#?}", self.files());
    }

    fn undo(&mut self) {
        let at = self.random.usize(..self.turns.len());
        let paths = self.random.bool().then(|| BTreeSet::from([self.random.choice(PATHS).unwrap().to_owned()]));
        let scope = Scope { turn: self.talk.file.session().lookup(&self.turns[at].prompt), paths, hunks: None };
        if self.random.u8(..6) == 0 {
            return drop(self.talk.ask(|timeline| timeline.keep(&scope, &NoBuffers)).unwrap());
        }
        let before = self.files();
        let Some(undone) = self.unless_killed(|timeline, buffers| timeline.undo(&scope, true, buffers).unwrap()) else {
            return;
        };
        self.check_nothing_is_lost(&before);
        let after = self.files();
        assert_eq!(BTreeSet::from_iter(undone.written.clone()), differing(&before, &after));
        if let Err(error) = undone.report("Undid") {
            assert!(matches!(error.detail.as_deref(), Some(Detail::Files(left)) if !left.is_empty()));
            self.seen.insert("an undo left something");
        }
        if before != after
            && self.random.bool()
            && self.unless_killed(|it, buffers| it.redo(buffers).unwrap()).is_some()
        {
            assert_eq!(self.files(), before);
            self.seen.insert("an undo was redone");
        }
    }

    fn restore(&mut self) {
        let (entry, at_entry) = self.random.choice(&self.recorded).unwrap().clone();
        let turn = self.random.usize(..self.turns.len());
        let goal = match self.random.u8(..8) {
            0 => Goal::Exactly(entry.clone()),
            1 | 2 => Goal::Revert(self.turns[turn].prompt.clone()),
            3 => Goal::Apply(self.turns[turn].prompt.clone()),
            _ => Goal::Entry(entry.clone()),
        };
        let paths =
            (self.random.u8(..3) == 0).then(|| vec![self.random.choice(["a", "b", "src", "lib/c"]).unwrap().into()]);
        let conflicts = self.random.choice([None, Some(Conflicts::Keep), Some(Conflicts::Overwrite)]).unwrap();
        let request = RestoreRequest { paths, conflicts, leaves_shared: true, ..RestoreRequest::new(goal) };
        let before = self.files();
        let work =
            |timeline: &Timeline, buffers: &dyn Buffers| timeline.restore(&request, buffers, &Progress::default());
        let restored = match self.unless_killed(work) {
            Some(Ok(restored)) => restored,
            Some(Err(error)) => {
                assert!(
                    [ErrorKind::Conflict, ErrorKind::NothingToDo, ErrorKind::NotFound].contains(&error.kind),
                    "{error}"
                );
                return assert_eq!(self.files(), before);
            }
            None => return,
        };
        let after = self.files();
        assert_eq!(
            BTreeSet::from_iter(restored.files.iter().map(|file| file.path.clone())),
            differing(&before, &after)
        );
        self.check_claims(&request, &restored, &at_entry, turn);
        let has_overwritten = conflicts == Some(Conflicts::Overwrite) && !restored.conflicts.is_empty();
        let was_asked_to_overwrite = has_overwritten || matches!(request.goal, Goal::Exactly(_));
        if !was_asked_to_overwrite {
            self.check_nothing_is_lost(&before);
        }
        if before != after && (was_asked_to_overwrite || self.random.u8(..4) == 0) {
            let undo = RestoreRequest::new(Goal::Undo);
            self.talk.ask(|timeline| timeline.restore(&undo, &NoBuffers, &Progress::default())).unwrap();
            assert_eq!(self.files(), before);
            self.seen.insert("a restore was undone");
        } else if self.random.bool() {
            let session = self.talk.file.session();
            self.talk.leaf = session.id(session.destination(session.find(&entry).unwrap()));
        }
    }

    fn check_claims(&mut self, request: &RestoreRequest, restored: &Restored, at_entry: &Files, turn: usize) {
        let now = self.files();
        let is_whole = request.paths.is_none() && restored.skipped.is_empty() && restored.conflicts.is_empty();
        match request.goal {
            Goal::Entry(_) | Goal::Exactly(_) => {
                let mut still = differing(at_entry, &now);
                still.retain(|path| request.includes(path) && !is_ignored(path) && !restored.skipped.contains(path));
                assert_eq!(Vec::from_iter(still), restored.differing);
                assert!(matches!(request.goal, Goal::Entry(_)) || restored.differing.is_empty());
                self.seen.insert(if restored.differing.is_empty() {
                    "a restore was exact"
                } else {
                    "files still differed"
                });
            }
            Goal::Revert(_) if is_whole => {
                let own_files =
                    restored.files.iter().filter_map(|file| Some((file.path.clone(), now.get(&file.path)?.clone())));
                assert_eq!(&lines_in(&own_files.collect()) & &self.turns[turn].wrote, Lines::new());
                self.seen.insert("a turn was reverted");
            }
            _ => {}
        }
    }

    /// As `git reset --hard` and `git clean` would, to the files of the first prompt.
    fn wipe_and_restore(&mut self) {
        let (mut recorder, _) = self.talk.begin_turn();
        let (call, before) = (self.talk.begin_step(&mut recorder), self.files());
        let path = self.edit("turn");
        let end = self.talk.end_step(&mut recorder, &call);
        self.talk.end_turn(recorder);
        let after = self.files();
        self.precious = &self.precious - &(&lines_in(&before) - &lines_in(&after));
        match before.get(path) {
            Some(text) => self.write(path, text),
            None => fs::remove_file(self.project.root.join(path)).unwrap(),
        }
        let request = RestoreRequest::new(Goal::Entry(end));
        self.talk.ask(|timeline| timeline.restore(&request, &NoBuffers, &Progress::default())).unwrap();
        assert_eq!(self.files(), after);
        self.seen.insert("lost work came back");
    }

    fn live(mut self) -> BTreeSet<&'static str> {
        self.turn();
        for _ in 0..ACTIONS {
            match self.random.u8(..16) {
                0..3 => drop(self.edit("user")),
                3..6 => self.turn(),
                6..9 => self.undo(),
                9 => self.wipe_and_restore(),
                _ => self.restore(),
            }
        }
        self.seen
    }
}

#[test]
fn no_byte_of_the_users_is_lost_and_no_answer_claims_what_did_not_happen() {
    let mut counts = BTreeMap::<&str, usize>::new();
    for case in for_each_seed(HISTORIES, |seed| History::new(seed).live()).into_iter().flatten() {
        *counts.entry(case).or_default() += 1;
    }
    println!("{counts:#?}");
    assert!(only_seed().is_some() || counts.len() == 11);
}
