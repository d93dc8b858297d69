//! Histories in which turns and the user commit, pull, switch, rebase and stash, while a colleague pushes. git is the judge.

use std::{collections::BTreeSet, fs, process::Command};

use fastrand::Rng;

use super::*;

const HISTORIES: u64 = 120;
const ACTIONS: usize = 10;
/// The colleague changes its first lines, turns its middle, and the user its end.
const SHARED: &str = "shared";
const GIT_LINES: [&str; 10] = [
    "git add -A && git commit -qm work",
    "git add -A && git commit -qm work",
    "git pull -q --rebase --autostash origin main",
    "git pull -q --no-rebase --no-edit origin main",
    "git fetch -q && git rebase -q origin/main",
    "git stash -qu",
    "git stash pop -q",
    "git checkout -q side",
    "git checkout -q main",
    "git stash -qu && git checkout -q side",
];

struct History {
    random: Rng,
    talk: Talk,
    prompts: Vec<EntryId>,
    /// The files that a turn or the user has edited.
    edited: BTreeSet<String>,
    written: usize,
    seen: BTreeSet<&'static str>,
    scratch: tempfile::TempDir,
}

impl History {
    fn new(seed: u64) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let path = std::env::var("PATH").unwrap();
        let git = Git::new(|name| (name == "PATH").then_some(&path));
        let talk = Talk::new(&Project { git, ..project_in(scratch.path()) });
        let (prompts, edited, written, seen) = Default::default();
        let history = Self { random: Rng::with_seed(seed), talk, prompts, edited, written, seen, scratch };
        let start = "git init -qb main colleague && cd colleague && seq 30 > shared && seq 9 > theirs && seq 9 > turn-0 && \
                     git add -A && git commit -qm start && git checkout -qb side && seq 5 > of-side && sed -i 1d theirs && \
                     git add -A && git commit -qm side && git checkout -q main && git clone -q . ../project";
        history.run("", start).unwrap();
        history
    }

    /// `None` if it fails.
    fn run(&self, folder: &str, line: &str) -> Option<String> {
        let mut shell = Command::new("sh");
        shell.args(["-c", line]).current_dir(self.scratch.path().join(folder)).env_clear();
        shell.env("PATH", std::env::var("PATH").unwrap()).env("HOME", self.scratch.path());
        for name in ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"] {
            shell.env(name, "test");
        }
        let output = shell.output().unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    }

    fn edit(&mut self, author: &str) {
        self.written += 1;
        let (folder, lines) = match author {
            "colleague" => ("colleague", 1..8),
            "turn" => ("project", 12..18),
            _ => ("project", 23..30),
        };
        let (path, line) = match self.random.u8(..3) {
            0 => (
                SHARED.into(),
                format!("sed -i '{}s/.*/{author} {}/' {SHARED}", self.random.usize(lines), self.written),
            ),
            number => (format!("{author}-{number}"), format!("echo {author} {} >> {author}-{number}", self.written)),
        };
        println!("{line}");
        self.run(folder, &line).unwrap();
        match author {
            "colleague" => drop(self.run(folder, "git add -A && git commit -qm theirs").unwrap()),
            _ => drop(self.edited.replace(path)),
        }
    }

    /// What meets a conflict is called off, so that every line keeps one author.
    fn use_git(&mut self) {
        let line = self.random.choice(GIT_LINES).unwrap();
        println!("{line}");
        self.run("project", line);
        self.run(
            "project",
            "git rebase --abort || git merge --abort || [ -z \"$(git ls-files -u)\" ] || git reset -q --hard",
        );
    }

    fn turn(&mut self) {
        let (mut recorder, prompt) = self.talk.begin_turn();
        println!("turn {prompt}");
        self.prompts.push(prompt);
        for _ in 0..self.random.u8(1..4) {
            let call = self.talk.begin_step(&mut recorder);
            println!("step");
            for _ in 0..self.random.u8(1..4) {
                if self.random.bool() { self.use_git() } else { self.edit("turn") }
            }
            self.talk.end_step(&mut recorder, &call);
        }
        self.talk.end_turn(recorder);
        for file in self.talk.ask(|timeline| timeline.files_under_review(None, &NoBuffers)).unwrap() {
            assert!(self.edited.contains(&file.path), "{} is pending", file.path);
            let changed = [&file.pending.before, &file.pending.present].map(|it| lines_by("colleague", &it.bytes));
            assert_eq!(changed[0], changed[1], "a colleague's line in {} is pending", file.path);
        }
    }

    fn take_back(&mut self) {
        const STATE: &str = "git for-each-ref && git rev-parse --abbrev-ref HEAD && git ls-files -s";
        let lines = |history: &Self, author| {
            let root = &history.talk.project.root;
            let texts = fs::read_dir(root).unwrap().flat_map(|entry| fs::read(entry.unwrap().path()));
            BTreeSet::from_iter(texts.flat_map(|text| lines_by(author, &text)))
        };
        let (state, theirs) = (self.run("project", STATE), lines(self, "colleague"));
        let prompt = self.random.choice(&self.prompts).unwrap().clone();
        let way = self.random.choice(["undo", "restore", "exact", "revert"]).unwrap();
        println!("{way} {prompt}");
        let goal = match way {
            "undo" => None,
            "restore" => Some(Goal::Entry(prompt.clone())),
            "exact" => Some(Goal::Exactly(prompt.clone())),
            _ => Some(Goal::Revert(prompt.clone())),
        };
        let conflicts = self.random.choice([Some(Conflicts::Keep), Some(Conflicts::Overwrite)]).unwrap();
        let has_written = self.talk.ask(|timeline| match goal {
            None => {
                let scope = Scope { turn: timeline.session.lookup(&prompt), ..Scope::default() };
                !timeline.undo(&scope, true, &NoBuffers).unwrap().written.is_empty()
            }
            Some(goal) => {
                let request = RestoreRequest { conflicts, ..RestoreRequest::new(goal) };
                timeline.restore(&request, &NoBuffers, &Progress::default()).is_ok_and(|it| !it.files.is_empty())
            }
        });
        self.seen.extend(has_written.then_some(way));
        let status = self.run("project", "git --no-optional-locks status --porcelain -uall").unwrap();
        let shown = BTreeSet::from_iter(status.lines().map(|line| line[3..].to_owned()));
        assert_eq!(&shown - &self.edited, BTreeSet::new());
        assert_eq!((self.run("project", STATE), lines(self, "colleague")), (state, theirs));
    }

    fn live(mut self) -> BTreeSet<&'static str> {
        self.edit("colleague");
        self.turn();
        for _ in 0..ACTIONS {
            match self.random.u8(..10) {
                0 | 1 => self.edit("colleague"),
                2 => self.edit("user"),
                3 => self.use_git(),
                4..7 => self.turn(),
                _ => self.take_back(),
            }
        }
        self.seen
    }
}

fn lines_by(author: &str, text: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(text).lines().filter(|line| line.starts_with(author)).map(Into::into).collect()
}

#[test]
fn taking_a_turn_back_never_takes_back_what_git_brought_in() {
    let ways: BTreeSet<_> = for_each_seed(HISTORIES, |seed| History::new(seed).live()).into_iter().flatten().collect();
    assert!(only_seed().is_some() || ways.len() == 4);
}
