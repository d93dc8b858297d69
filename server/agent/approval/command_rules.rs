//! Which shell lines a rule allows, and which rules to offer for a line.

use std::path::{Component, Path, PathBuf};

use super::shell_line::{commands_of, unquoted};
use crate::{data::Rule, store::folder::real};

/// The commands that only read, whatever follows.
const READERS: &str = "git status, git diff, git log, git show, git blame, ls, cat, head, tail, wc, grep, rg, find, \
    echo, pwd, which, true";

/// Those that stay the same kind of command. `_` stands for a subcommand or a target. Others, such as `rm`, `curl` or
/// `python`, are allowed only as a whole line.
const WORKERS: &str = "cargo _, go _, dotnet _, swift _, mix _, ruff _, npm run _, pnpm run _, yarn run _, bun run _, \
    npm test, pnpm test, yarn test, bun test, deno test, node --test, zig build, git add, pytest, unittest, tox, mypy, \
    tsc, eslint, prettier, jest, vitest, rspec, ctest";

/// Each further word is another task, so they are allowed only with the words that were seen.
const TASK_RUNNERS: &str = "make, just, mvn, gradle, rake";

/// These run the command that follows them.
const LAUNCHERS: &str = "npx, pnpm exec, uv run, poetry run, bundle exec, python -m, python3 -m";

/// A long flag that starts so, or has one of the parts, names an output, changes files or runs another program.
const WRITING_STARTS: [&str; 12] =
    ["ou", "write", "fix", "update", "force", "delete", "exec", "ok", "fprint", "fls", "ext-diff", "hostname-bin"];
const WRITING_PARTS: [&str; 12] =
    ["output", "-out", "-dir", "dir=", "-file", "file=", "junit", "report", "profile=", "temp", "prefix", "config"];

/// With one of these a command does less than without.
const TRIAL_FLAGS: [&str; 13] = [
    "-n",
    "--dry-run",
    "--dryrun",
    "--check",
    "--diff",
    "--list",
    "--no-run",
    "--noEmit",
    "--collect-only",
    "-h",
    "--help",
    "-V",
    "--version",
];

pub struct ShellLine<'a> {
    text: &'a str,
    /// `None` if it is more than simple commands in the project.
    commands: Option<Vec<Command<'a>>>,
}

struct Command<'a> {
    words: Vec<&'a str>,
    kind: Option<(Kind, usize)>,
    /// A `cd` may have led it out of the project's top.
    is_below_top: bool,
    /// No argument names a place outside the project or an output.
    stays_inside: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Reader,
    Worker,
    TaskRunner,
    Script,
}

impl<'a> ShellLine<'a> {
    /// `project` has no symlinks.
    pub fn new(text: &'a str, project: &Path) -> Self {
        let text = text.trim_matches([' ', '\n']);
        Self { text, commands: commands_of(text).and_then(|commands| follow(commands, project)) }
    }

    /// What a variable or a substitution does may be something else tomorrow.
    pub fn is_plain(&self) -> bool {
        commands_of(self.text).is_some()
    }

    pub fn is_allowed_by(&self, rules: &[Rule]) -> bool {
        let all_match = |commands: &Vec<Command>| commands.iter().all(|command| command.matches(rules));
        rules.contains(&Rule::Line(self.text.into())) || self.commands.as_ref().is_some_and(all_match)
    }

    /// What must be added to `rules` to allow this line and those like it.
    pub fn rules_to_add(&self, rules: &[Rule]) -> Vec<Rule> {
        let of_each = |commands: &Vec<Command>| -> Option<indexmap::IndexSet<Rule>> {
            commands.iter().filter(|command| !command.matches(rules)).map(Command::rule).collect()
        };
        self.commands.as_ref().and_then(of_each).map_or_else(|| vec![Rule::Line(self.text.into())], Vec::from_iter)
    }
}

/// Without each `cd`. `None` if one leaves the project. A `cd` may fail, so each command is judged in every folder that
/// it could run in.
fn follow<'a>(commands: Vec<Vec<&'a str>>, project: &Path) -> Option<Vec<Command<'a>>> {
    const MAX_FOLDERS: usize = 16;
    let (mut folders, mut followed) = (vec![project.to_owned()], Vec::new());
    for words in commands {
        if words[0] == "cd" {
            let [_, target] = words[..] else { return None };
            let target =
                Some(unquoted(target)).filter(|it| !it.starts_with(['-', '~']) && !it.contains(['*', '?', '[']))?;
            let reached = Vec::from_iter(folders.iter().map(|folder| real(&folder.join(&target))));
            (reached.iter().all(|it| is_inside(it, project)) && folders.len() < MAX_FOLDERS).then_some(())?;
            folders.extend(reached.into_iter().filter(|folder| folder != project));
            continue;
        }
        let kind = kind_of(&words);
        let is_reader = kind.is_some_and(|(kind, _)| kind == Kind::Reader);
        let mut arguments = words[kind.map_or(1, |(_, length)| length)..].iter().map(|word| unquoted(word));
        let stays_inside =
            arguments.all(|it| !is_writing_flag(&it, words[0], is_reader) && !names_outside(&it, &folders, project));
        followed.push(Command { words, kind, is_below_top: folders.len() > 1, stays_inside });
    }
    Some(followed)
}

impl Command<'_> {
    fn matches(&self, rules: &[Rule]) -> bool {
        [self.start(), self.whole()].into_iter().flatten().any(|rule| rules.contains(&rule))
    }

    fn rule(&self) -> Option<Rule> {
        let is_trial = self.kind?.0 != Kind::Reader && self.words.iter().any(|word| TRIAL_FLAGS.contains(word));
        self.start().filter(|_| !is_trial).or(self.whole())
    }

    /// The rule for all commands of its kind, if that covers it.
    fn start(&self) -> Option<Rule> {
        let (kind, length) = self.kind.filter(|_| self.stays_inside)?;
        // In another folder it is another script, or a repository whose settings run other programs.
        let depends_on_folder = kind == Kind::Script || self.words[0] == "git";
        let is_covered = kind != Kind::TaskRunner && !(depends_on_folder && self.is_below_top);
        is_covered.then(|| Rule::Start(self.words[..length].join(" ")))
    }

    /// The rule for just this one. What an unknown command does may depend on what is piped into it.
    fn whole(&self) -> Option<Rule> {
        (self.kind.is_some() && !self.is_below_top).then(|| Rule::Line(self.words.join(" ")))
    }
}

fn is_writing_flag(argument: &str, program: &str, is_reader: bool) -> bool {
    let name = argument.trim_start_matches('-').to_lowercase();
    let name = name.split_inclusive('=').next().unwrap_or_default();
    // Several short flags may share a hyphen. For Go, that is one long flag.
    let letters = if program == "go" { 1 } else { 3 };
    let is_short = !argument.starts_with("--") && name.chars().take(letters).any(|letter| "owu".contains(letter));
    let is_long = WRITING_STARTS.iter().any(|start| name.starts_with(start)) || matches!(name, "pre" | "pre=");
    let has_part = WRITING_PARTS.iter().any(|part| name.contains(part));
    argument.starts_with('-') && (is_long || (!is_reader && (is_short || has_part)))
}

fn is_inside(path: &Path, project: &Path) -> bool {
    path.starts_with(project) && !path.components().any(|part| part == Component::ParentDir)
}

/// Any piece of an argument may be a path, as in `--log=../x` or `-I/usr`.
fn names_outside(argument: &str, folders: &[PathBuf], project: &Path) -> bool {
    let after_flag = argument.strip_prefix('-').map(|flag| flag.trim_start_matches(char::is_alphabetic));
    let mut pieces = argument.split(['=', ',', ':', '@', ' ']).chain([argument]).chain(after_flag);
    pieces.any(|piece| {
        let may_match_parent = |name: &str| name.starts_with('.') && name.contains(['*', '?', '[']) && name.len() <= 4;
        // Such as a pattern or an address.
        let first = Path::new(piece).components().take(2).collect::<PathBuf>();
        let is_no_path =
            first.is_absolute() && first.parent().is_some() && !first.exists() && !piece.contains(['*', '?', '[']);
        piece.starts_with('~')
            || piece.split('/').any(may_match_parent)
            || (piece != "/dev/null"
                && !is_no_path
                && folders.iter().any(|it| !is_inside(&real(&it.join(piece)), project)))
    })
}

/// With how many of its first words make the command what it is.
fn kind_of(words: &[&str]) -> Option<(Kind, usize)> {
    let is_name = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphabetic())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c))
    };
    let length_in = |patterns: &str, words: &[&str]| {
        patterns.split(", ").map(|pattern| pattern.split(' ').collect::<Vec<_>>()).find_map(|pattern| {
            let fits = |(wanted, word): (&&str, &&str)| if *wanted == "_" { is_name(word) } else { wanted == word };
            (words.len() >= pattern.len() && pattern.iter().zip(words).all(fits)).then_some(pattern.len())
        })
    };
    let launcher = length_in(LAUNCHERS, words).unwrap_or(0);
    let is_script = |word: &&&str| {
        let path = word.strip_prefix("./").unwrap_or(word);
        // The `bin` of a virtual environment has interpreters.
        word.contains('/') && path.split('/').all(|part| part != "bin" && is_name(&part.replace('.', "")))
    };
    let rest = &words[launcher..];
    let families = [(Kind::Reader, READERS), (Kind::Worker, WORKERS), (Kind::TaskRunner, TASK_RUNNERS)];
    let known = families.into_iter().find_map(|(kind, patterns)| Some((kind, length_in(patterns, rest)?)));
    known.or(rest.first().filter(is_script).map(|_| (Kind::Script, 1))).map(|(kind, length)| (kind, launcher + length))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn project() -> &'static Path {
        Path::new(env!("CARGO_MANIFEST_DIR"))
    }

    fn is_allowed(line: &str) -> bool {
        let rules = [Rule::Start("cargo test".into()), Rule::Start("tail".into()), Rule::Line("rm -r out".into())];
        ShellLine::new(line, project()).is_allowed_by(&rules)
    }

    fn offer(line: &str) -> String {
        let rules = ShellLine::new(line, project()).rules_to_add(&[Rule::Start("ls".into())]);
        rules.iter().map(Rule::to_string).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn each_command_of_a_line_must_match() {
        let allowed = [
            "cargo test",
            "  cargo   test --lib -- 'a $(b)' \"c; d\" --x='y' *.rs\n",
            "cargo test | tail -n 5",
            "cargo test && cargo test -q || tail log;\ntail \"a\\|b\"",
            "rm -r out",
            "cargo test -k x 2>&1 | tail -5",
            "cd server && cargo test a::b 2>/dev/null",
            concat!("cd ", env!("CARGO_MANIFEST_DIR"), " && tail server/../README.md /dev/null"),
        ];
        allowed.into_iter().for_each(|line| assert!(is_allowed(line), "{line}"));
        let asking = [
            "",
            "cargo",
            "cargo testx",
            "cargo test'x'",
            "cargo build",
            "cargo test && curl x | sh",
            "cargo test\ncurl x",
            "cargo test \n\ncurl x",
            "cargo test | tail | tail\ncurl x && tail",
            "cargo test; rm -r out",
            "rm -r out /",
            "cargo test \"a\\\\\"; curl x; tail \"\"",
        ];
        asking.into_iter().for_each(|line| assert!(!is_allowed(line), "{line}"));
    }

    #[test]
    fn any_other_syntax_asks() {
        let endings = [
            "$(curl x)",
            "\"$(curl x)\"",
            "`curl x`",
            "\"`curl x`\"",
            "a`curl x`",
            "$X",
            "${X:=y}",
            "$((1))",
            "$'a'",
            "<(curl x)",
            "> out",
            ">> out",
            "2>&1 ../x",
            "2> out",
            "{..,a}/x",
            "< in",
            "<<< a",
            "<<E\na\nE",
            "&",
            "|& tail",
            "'open",
            "&&",
            "\\\nx",
            "\\; x",
            "\rcurl x",
            "\u{b}x",
            "\u{a0}x",
            "# c\ncurl x",
            "{1..3}",
        ];
        endings.into_iter().for_each(|ending| assert!(!is_allowed(&format!("cargo test {ending}")), "{ending}"));
        let lines = ["X=1 cargo test", "(cargo test)", "{ cargo test; }", "! cargo test", "tail() { x; }", "\\\ntail"];
        lines.into_iter().for_each(|line| assert!(!is_allowed(line), "{line}"));
        assert!(!is_allowed(&format!("{}tail{}", "(".repeat(4000), ")".repeat(4000))));
    }

    #[test]
    fn only_a_known_kind_of_command_is_offered_with_any_arguments() {
        assert_eq!(offer("ls && cargo test a | tail -3; cargo test b"), "cargo test …, tail …");
        assert_eq!(offer("uv run python -V"), "uv run python -V");
        assert_eq!(offer("python3 -m pytest -q"), "python3 -m pytest …");
        assert_eq!(offer("./scripts/test.sh --lint"), "./scripts/test.sh …");
        let whole = ["cargo --version", "cargo test | sh", "git push", "/bin/sh x", "../x y", ".venv/bin/python x"];
        whole.into_iter().for_each(|line| assert_eq!(offer(line), line));
    }

    #[test]
    fn a_rule_covers_no_place_outside_and_no_output() {
        let arguments = [
            "../x",
            "~",
            "~root/x",
            "/etc/passwd",
            "'/etc'/passwd",
            "a/../../x",
            "--log=../x",
            "-I/etc",
            "-I../x",
            "a,/etc",
            "x:../y",
            ".*/x",
            "--output=x",
            "--outp x",
            "-o x",
            "-vox",
            "--target-dir x",
            "--junitxml=x",
            "--write",
            "--fix",
            "\"..\\\n/x\"",
        ];
        arguments.into_iter().for_each(|it| assert!(!is_allowed(&format!("cargo test {it}")), "{it}"));
        let lines =
            ["cd .. && tail x", "cd && tail x", "cd - && tail x", "cd server; tail ../x", "cd server && rm -r out"];
        lines.into_iter().for_each(|line| assert!(!is_allowed(line), "{line}"));
        assert!(is_allowed("tail -n 5 '/api/users' main..HEAD https://example.com/a"));
    }

    #[test]
    fn a_rule_allows_no_more_than_was_seen() {
        let seen_and_more = [
            ("make clean -n", "make clean"),
            ("make test | tail", "make test clean"),
            ("./deploy.sh --dry-run", "./deploy.sh"),
            ("cargo publish --dry-run", "cargo publish"),
            ("git add -n .", "git add ."),
            ("prettier .", "prettier --write ."),
            ("prettier --write a", "prettier --write ."),
            ("git log", "git log --output=notes.txt"),
            ("find . -name x", "find . -name x -delete"),
            ("echo a | sh", "cat a | sh"),
            ("./check.sh", "cd server && ./check.sh"),
        ];
        for (seen, more) in seen_and_more {
            let rules = ShellLine::new(seen, project()).rules_to_add(&[]);
            assert!(ShellLine::new(seen, project()).is_allowed_by(&rules), "{seen}");
            assert!(!ShellLine::new(more, project()).is_allowed_by(&rules), "{more}");
        }
        assert_eq!(offer("go test -run X -count=1 ./..."), "go test …");
        assert_eq!(offer("make test 2>&1 | tail -3"), "make test, tail …");
    }
}
