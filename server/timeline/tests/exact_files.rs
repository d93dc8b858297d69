//! Random turns, hand edits, moves and kills, beside a plain model of what the files must then be.

use std::{
    collections::BTreeMap,
    fs,
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
};

use fastrand::Rng;

use super::*;
use crate::platform;

/// Some are above others, so that files and folders take each other's place.
const PATHS: [&str; 8] = ["a", "a/b", "a/b/c", "a/d", "with space", "é/木", "é", "deep/er/file"];
/// Turns change its upper lines, and the user its lower ones.
const SHARED: &str = "shared.txt";

#[derive(Debug, Clone, PartialEq)]
enum Item {
    File(String, u32),
    Link(PathBuf),
    Folder,
}

type Files = BTreeMap<String, Item>;

struct World {
    random: Rng,
    project: Project,
    talk: Talk,
    /// The files at each prompt and tool result.
    recorded: Vec<(EntryId, Files)>,
    scratch: tempfile::TempDir,
}

impl World {
    fn new(seed: u64) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().join("project");
        fs::create_dir_all(root.join("mine")).unwrap();
        fs::create_dir(scratch.path().join("outside")).unwrap();
        fs::write(root.join(SHARED), (0..40).map(|line| format!("line {line}\r\n")).collect::<String>()).unwrap();
        let project = project_in(scratch.path());
        Self { random: Rng::with_seed(seed), talk: Talk::new(&project), project, recorded: Vec::new(), scratch }
    }

    fn files(&self) -> Files {
        let item = |entry: walkdir::DirEntry| {
            let item = match entry.file_type() {
                kind if kind.is_dir() => Item::Folder,
                kind if kind.is_symlink() => Item::Link(fs::read_link(entry.path()).unwrap()),
                _ => Item::File(
                    fs::read_to_string(entry.path()).unwrap(),
                    platform::mode_of(&entry.path().metadata().unwrap()),
                ),
            };
            (entry.path().strip_prefix(&self.project.root).unwrap().to_str().unwrap().to_owned(), item)
        };
        walkdir::WalkDir::new(&self.project.root).min_depth(1).into_iter().map(Result::unwrap).map(item).collect()
    }

    fn change_line(&mut self, lines: std::ops::Range<usize>) {
        let path = self.project.root.join(SHARED);
        let mut text: Vec<String> = fs::read_to_string(&path).unwrap().split_inclusive('\n').map(Into::into).collect();
        text[self.random.usize(lines)] = format!("{}\r\n", self.random.u64(..));
        fs::write(path, text.concat()).unwrap();
    }

    fn maybe_edit_by_hand(&mut self) {
        match self.random.u8(..5) {
            0 => self.change_line(25..40),
            1 => fs::write(
                self.project.root.join(format!("mine/{}", self.random.u8(..3))),
                self.random.u64(..).to_string(),
            )
            .unwrap(),
            _ => {}
        }
    }

    /// Removes whatever stands at `path` or in its way, and the folders that this empties.
    fn clear(&self, path: &Path) {
        let mut places: Vec<&Path> = path.ancestors().take_while(|it| *it != self.project.root).collect();
        places.reverse();
        match places.iter().find(|it| it.symlink_metadata().is_ok_and(|it| !it.is_dir())) {
            Some(file) => fs::remove_file(file).unwrap(),
            None => drop(fs::remove_dir_all(path)),
        }
        places.iter().rev().for_each(|folder| drop(fs::remove_dir(folder)));
    }

    fn run_command(&mut self) {
        let path = self.project.root.join(self.random.choice(PATHS).unwrap());
        let operation = self.random.u8(..7);
        if operation == 0 {
            return self.change_line(0..15);
        }
        self.clear(&path);
        if operation == 1 {
            return;
        }
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        if operation == 2 {
            return platform::create_link(self.scratch.path().join("outside").to_str().unwrap(), &path).unwrap();
        }
        fs::write(&path, self.random.choice(["", "same\n", "\u{feff}no end", "a\r\nb\r\n", "\0\x01"]).unwrap())
            .unwrap();
        platform::set_mode(&path, self.random.choice([0o644, 0o600, 0o755, 0o444, 0o2750]).unwrap()).unwrap();
    }

    fn turn(&mut self) {
        let (mut recorder, prompt) = self.talk.begin_turn();
        self.recorded.push((prompt, self.files()));
        for _ in 0..self.random.u8(..4) {
            self.maybe_edit_by_hand();
            let call = self.talk.begin_step(&mut recorder);
            (0..self.random.u8(..5)).for_each(|_| self.run_command());
            let result = self.talk.end_step(&mut recorder, &call);
            self.recorded.push((result, self.files()));
        }
        self.talk.end_turn(recorder);
    }

    /// Without a target it undoes.
    fn restore(
        &self,
        target: Option<&EntryId>,
        conflicts: Option<Conflicts>,
        buffers: &dyn Buffers,
    ) -> Result<Restored> {
        let request =
            RestoreRequest { conflicts, ..RestoreRequest::new(target.cloned().map_or(Goal::Undo, Goal::Entry)) };
        self.talk.ask(|timeline| timeline.restore(&request, buffers, &Progress::default()))
    }

    /// What the turns had made at the target, with all that the user has made by now.
    fn expected(&self, mut at_target: Files) -> Files {
        let now = self.files();
        at_target.retain(|path, _| !path.starts_with("mine"));
        if let (Some(Item::File(then, _)), Item::File(text, _)) = (at_target.get_mut(SHARED), &now[SHARED]) {
            *then = then.split_inclusive('\n').take(20).chain(text.split_inclusive('\n').skip(20)).collect();
        }
        at_target.extend(now.into_iter().filter(|(path, _)| path.starts_with("mine")));
        at_target
    }

    /// Returns what happened, so that the test can tell that each case came up.
    fn go_somewhere(&mut self) -> &'static str {
        let (target, at_target) = self.random.choice(&self.recorded).unwrap().clone();
        let session = self.talk.file.session();
        if self.random.bool() {
            self.talk.leaf = session.id(session.destination(session.find(&target).unwrap()));
        }
        let (expected, before) = (self.expected(at_target), self.files());
        let differs = |(path, item): &(&String, &Item)| match (item, expected.get(*path)) {
            (Item::File(text, _), Some(Item::File(other, _))) => *path != SHARED && text != other,
            (item, _) => matches!(item, Item::File(..)),
        };
        match (self.random.u8(..5), before.iter().find(differs)) {
            (0, _) => "left the files",
            (1, Some((path, _))) => {
                fs::remove_file(self.project.root.join(path)).unwrap();
                fs::write(self.project.root.join(path), "\0by hand").unwrap();
                let edited = self.files();
                let refusal = self.restore(Some(&target), None, &NoBuffers).unwrap_err();
                assert_eq!((refusal.kind, self.files()), (ErrorKind::Conflict, edited.clone()));
                for (target, then) in [(Some(&target), &expected), (None, &edited), (Some(&target), &expected)] {
                    self.restore(target, Some(Conflicts::Overwrite), &NoBuffers).unwrap();
                    assert_eq!(&self.files(), then);
                }
                "conflict"
            }
            (2, _) => {
                let dying = Dying::after(self.random.isize(0..6), &self.project);
                if let Ok(result) = catch_unwind(AssertUnwindSafe(|| self.restore(Some(&target), None, &dying))) {
                    assert_eq!((result.map(drop).map_err(|it| it.message), self.files()), (Ok(()), expected));
                    return "restored";
                }
                let was_under_way = self.files() != before;
                assert!(self.project.recover().unwrap().unwrap().contains("rolled back"));
                assert_eq!(self.files(), before);
                if was_under_way { "killed halfway" } else { "killed at the start" }
            }
            _ => {
                let restored = self.restore(Some(&target), None, &NoBuffers).unwrap();
                assert_eq!(self.files(), expected);
                if restored.files.is_empty() || self.random.bool() {
                    return "restored";
                }
                self.restore(None, None, &NoBuffers).unwrap();
                assert_eq!(self.files(), before);
                "undone"
            }
        }
    }
}

#[test]
fn random_work_ends_with_the_exact_files_or_a_refusal_that_wrote_nothing() {
    let mut outcomes = BTreeMap::<&str, usize>::new();
    for seed in 0..option_env!("PITREE_ROUNDS").and_then(|it| it.parse().ok()).unwrap_or(100) {
        println!("seed {seed}");
        let mut world = World::new(seed);
        world.turn();
        for _ in 0..20 {
            world.maybe_edit_by_hand();
            match world.random.u8(..3) {
                0 => world.turn(),
                _ => *outcomes.entry(world.go_somewhere()).or_default() += 1,
            }
        }
        assert_eq!(fs::read_dir(world.scratch.path().join("outside")).unwrap().count(), 0);
    }
    println!("{outcomes:?}");
    assert_eq!(outcomes.len(), 6);
}
